"""The header and the records of a BCF."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from portab.arrays import Array, Indices
from portab.errors import InputError
from portab.files.reading import BLOCK_BYTES, damaged, opened
from portab.genome import chromosome_number, make_loci
from portab.genotypes.encoding import Parsed, sample_ids, split_columns
from portab.genotypes.pieces import Piece, Span, bgzf_pieces
from portab.genotypes.variants import Records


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
        self.contigs, fields = (
            {int(x[b"IDX"]): x["ID"] for x in entries if x["HeaderType"] == kind}
            for kind in ("CONTIG", "FORMAT")
        )
        keys = {name: key for key, name in fields.items()}
        self._keys = np.array([keys.get("GT", -1), keys.get("DS", -1)])
        self._samples = len(sample_ids(self.header))
        self.has_dosages = "DS" in keys

    def pieces(self, blocked: bool, spans: list[Span] | None) -> Iterator[Piece]:
        left = self._header_bytes if spans is None else 0
        for piece in bgzf_pieces(self._path, spans) if blocked else self._plain_pieces():
            yield replace(piece, start=min(left, piece.stop)) if left else piece
            left -= min(left, piece.stop)

    def _plain_pieces(self) -> Iterator[Piece]:
        with opened(self._path) as file:
            yield from map(Piece.plain, iter(lambda: file.read(BLOCK_BYTES), b""))

    def find_ends(self, data: Array) -> Indices:
        from portab.genotypes import bcf_kernels

        return bcf_kernels.record_ends(data)

    def parse(self, data: Array, ends: Indices, before: int | None) -> Parsed:
        from portab.genotypes import bcf_kernels

        facts, names = np.empty((len(ends), 8), np.int64), np.empty(2 * len(data), np.uint8)
        size = bcf_kernels.describe(data, ends, self._keys, self._samples, facts, names)
        contigs, which = np.unique(facts[:, 0], return_inverse=True)
        if size < 0 or any(each not in self.contigs for each in contigs.tolist()):
            raise damaged(self._path, "a record does not fit the header")
        texts = split_columns(self._path, names[:size], 3)
        numbers = [chromosome_number(self.contigs[each]) for each in contigs.tolist()]
        loci = make_loci(np.array(numbers, np.int64)[which], np.maximum(facts[:, 1], 0))
        return Parsed(Records(np.arange(len(ends)), loci, *texts), facts[:, 2:])

    def decoder(self, dosages: bool) -> Callable[[Array, Indices, Array], int]:
        from portab.genotypes import bcf_kernels

        return bcf_kernels.decode_dosages if dosages else bcf_kernels.decode_calls
