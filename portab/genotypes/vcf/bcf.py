"""The header and the records of a BCF."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from portab.arrays import Array, Indices
from portab.arrow import strings, take
from portab.errors import InputError
from portab.files.reading import BLOCK_BYTES, damaged, opened
from portab.genome import loci_of
from portab.genotypes.records import Records, is_failure
from portab.genotypes.vcf.encoding import (
    DEPTH_FIELDS,
    DOSAGE_FIELDS,
    Decoder,
    Parsed,
    sample_ids,
    split_columns,
)
from portab.genotypes.vcf.pieces import Piece, Span, bgzf_pieces


class BinaryEncoding:
    def __init__(self, path: str, head: bytes) -> None:
        """`head` is the first nine bytes, inflated."""
        import cyvcf2

        self._path, self._header_bytes = path, 9 + int.from_bytes(head[5:9], "little")
        cyvcf2.cyvcf2.set_htslib_log_level(0)  # htslib would print beside our one message
        try:
            file = cyvcf2.VCF(os.path.abspath(path))  # which cannot be taken for a URL
            self.header: list[str] = file.raw_header.strip().split("\n")
            entries = [each.info(extra=True) for each in file.header_iter()]
            file.close()
        except Exception:  # cyvcf2 raises nothing narrower
            raise InputError(
                f"{path}: its BCF header is damaged, names a sample twice or is of a version "
                "before 2.2. Make the file again with bcftools."
            ) from None
        self.contigs, fields, filters = (
            {int(x[b"IDX"]): x["ID"] for x in entries if x["HeaderType"] == kind}
            for kind in ("CONTIG", "FORMAT", "FILTER")
        )
        keys = {name: key for key, name in fields.items()}
        self._keys = np.array(
            [keys.get(x, -1) for x in ("GT", *DOSAGE_FIELDS, *DEPTH_FIELDS, "FT")]
        )
        self._passes = np.array([0, *(key for key, x in filters.items() if not is_failure(x))])
        self._samples = len(sample_ids(self.header))
        self.has_dosages = not keys.keys().isdisjoint(DOSAGE_FIELDS)

    def pieces(self, blocked: bool, spans: list[Span] | None) -> Iterator[Piece]:
        left = self._header_bytes if spans is None else 0
        for piece in bgzf_pieces(self._path, spans) if blocked else self._plain_pieces():
            yield replace(piece, start=min(left, piece.stop)) if left else piece
            left -= min(left, piece.stop)

    def _plain_pieces(self) -> Iterator[Piece]:
        with opened(self._path) as file:
            yield from map(Piece.plain, iter(lambda: file.read(BLOCK_BYTES), b""))

    def find_ends(self, data: Array) -> Indices:
        from portab.genotypes.vcf import bcf_kernels

        return bcf_kernels.record_ends(data)

    def parse(self, data: Array, ends: Indices, before: int | None) -> Parsed:
        from portab.genotypes.vcf import bcf_kernels

        facts, names = np.empty((len(ends), 3), np.int64), np.empty(2 * len(data), np.uint8)
        fields = np.full((len(ends), len(self._keys), 3), -1)
        size = bcf_kernels.describe(
            data, ends, self._keys, self._passes, self._samples, facts, fields, names
        )
        contigs, which = np.unique(facts[:, 0], return_inverse=True)
        if size < 0 or any(each not in self.contigs for each in contigs.tolist()):
            raise damaged(self._path, "a record does not fit the header")
        ids, ref, alt = split_columns(self._path, names[:size], 3)
        chromosomes = take(strings(self.contigs[key] for key in contigs.tolist()), which)
        loci = loci_of(chromosomes, np.maximum(facts[:, 1], 0))
        dosage_field, dosages = _first_present(fields[:, 1 : 1 + len(DOSAGE_FIELDS)])
        _, depths = _first_present(fields[:, 1 + len(DOSAGE_FIELDS) : -1])
        records = Records(
            np.arange(len(ends)), loci, ids, ref, alt, facts[:, 2] > 0, dosage_field >= 0
        )
        layout = np.hstack([fields[:, 0], dosages, depths, fields[:, -1]])
        return Parsed(records, fields[:, 0, 0] >= 0, dosage_field, layout)

    def decoder(self, dosages: bool) -> Decoder:
        from portab.genotypes.vcf import bcf_kernels

        return bcf_kernels.decode_dosages if dosages else bcf_kernels.decode_calls


def _first_present(fields: Indices) -> tuple[Indices, Indices]:
    """Which of the alternatives [records, fields, 3] each record has, or -1, and that field."""
    present = fields[:, :, 0] >= 0
    first = present.argmax(axis=1)
    return np.where(present.any(axis=1), first, -1), fields[np.arange(len(fields)), first]
