"""VCF and BCF files. The records needed are decoded once, in parallel, into a spool."""

import os
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow.compute as pc
from isal import isal_zlib

from portab.arrays import Array, Indices
from portab.errors import InputError
from portab.files.cells import as_mask
from portab.files.id_set import IdSet
from portab.files.reading import check_complete, damaged, is_bgzf, opened
from portab.genome import build_of_header, chromosomes_of, is_placed, positions_of
from portab.genotypes import vcf_index
from portab.genotypes.bcf import BinaryEncoding
from portab.genotypes.encoding import Encoding, Parsed, sample_ids
from portab.genotypes.pieces import INFLATE_ERRORS, Result, map_records
from portab.genotypes.protocol import Decoding, Samples
from portab.genotypes.spool import Spool
from portab.genotypes.variants import Records, Wanted
from portab.genotypes.vcf_text import TextEncoding
from portab.parallel import Workers

_DECODED_AT_ONCE = 1 << 20  # bytes


class VcfFile:
    ref_trusted = True
    off_autosomes = 0

    def __init__(self, path: str) -> None:
        self.path = path
        check_complete(path)
        head, self._blocked = _read_head(path)
        self._encoding: Encoding = (
            BinaryEncoding(path, head) if head.startswith(b"BCF") else TextEncoding(path)
        )
        ids = sample_ids(self._encoding.header)
        if not ids:
            raise InputError(
                f"{path}: the header names no samples. Give a tab-separated VCF with genotypes."
            )
        if len(set(ids)) < len(ids):
            name, count = Counter(ids).most_common(1)[0]
            raise InputError(f"{path}: sample {name!r} occurs {count} times. Rename the copies.")
        self.samples = Samples(path, ids)
        self.build = build_of_header(self._encoding.header)
        self.has_dosages = self._encoding.has_dosages
        self.paths = [path, *filter(os.path.isfile, (path + x for x in vcf_index.SUFFIXES))]
        self._spool: Spool | None = None

    def _scan(
        self, wanted: Wanted | None, work: Callable[[Array, Parsed], Result], workers: Workers
    ) -> Iterator[Result]:
        encoding, spans = self._encoding, None
        if wanted and self._blocked:
            spans = vcf_index.wanted_spans(self.path, encoding.contigs, wanted)
        pieces = encoding.pieces(self._blocked, spans)

        def parse(data: Array, ends: Indices, before: int) -> Result:
            return work(data, encoding.parse(data, ends, before if spans is None else None))

        return map_records(self.path, pieces, encoding.find_ends, parse, workers)

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        def find(_: Array, parsed: Parsed) -> Indices:
            return parsed.records.loci[ids.may_hold(parsed.records.ids)]

        return np.concatenate(list(self._scan(None, find, workers)))

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        self.close()
        spool = self._spool = Spool(self.path, decoding)

        def work(data: Array, parsed: Parsed) -> tuple[Records, Indices, int]:
            records, alleles = parsed.records.select(wanted).split()
            slots, rows = np.full(len(records), -1), np.flatnonzero(decoding.covers(records.loci))
            step = max(1, _DECODED_AT_ONCE // len(self.samples.ids) // decoding.dtype().itemsize)
            plan = _plan(parsed, records.numbers, alleles)
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                slots[some] = spool.add(
                    self._decode(data, parsed, records.numbers[some], plan[some], decoding)
                )
            return records, slots, int((~is_placed(parsed.records.loci)).sum())

        parts, slots, skipped = zip(*self._scan(wanted, work, workers), strict=True)
        self._slots, self.off_autosomes = np.concatenate(slots), sum(skipped)
        return Records.join(parts)

    def _decode(
        self, data: Array, parsed: Parsed, numbers: Indices, plan: Indices, decoding: Decoding
    ) -> Array:
        lacking = (plan[:, 2] < 0) & ((plan[:, 3] < 0) | (not decoding.dosages))
        if lacking.any():
            cause = "has no GT field. Check --genotype-field, or remove the record."
            raise self._refusal(parsed, numbers[lacking.argmax()], cause)
        out: Array = np.empty((len(plan), len(self.samples.ids)), decoding.dtype)
        if (bad := self._encoding.decoder(decoding.dosages)(data, plan, out)) >= 0:
            cause = "has a genotype that is malformed, polyploid or beyond ALT"
            if decoding.dosages and plan[bad, 3] >= 0:
                cause += ", or a DS that is not one number from 0 to 2 for each ALT allele"
            raise self._refusal(parsed, numbers[bad], f"{cause}. Correct or remove the record.")
        return out if len(decoding.samples) == out.shape[1] else out.take(decoding.samples, axis=1)

    def _refusal(self, parsed: Parsed, number: int, cause: str) -> InputError:
        line = "" if parsed.lines is None else f", line {parsed.lines[number]}"
        locus = parsed.records.loci[number]
        place = f"{chromosomes_of(locus)}:{positions_of(locus)}"
        return InputError(f"{self.path}{line}: the record at {place} {cause}")

    def read(self, rows: Indices, out: Array) -> None:
        if self._spool is None:
            raise ValueError("read before load")
        self._spool.read(self._slots[rows], out)

    def close(self) -> None:
        if self._spool:
            self._spool.close()


def _read_head(path: str) -> tuple[bytes, bool]:
    """The first bytes, inflated if the file is BGZF, and whether it is."""
    with opened(path) as file:
        head = file.read(1 << 16)
    if not is_bgzf(head):
        return head, False
    try:
        return isal_zlib.decompressobj(31).decompress(head), True
    except INFLATE_ERRORS as error:
        raise damaged(path, error) from None


def _plan(parsed: Parsed, numbers: Indices, alleles: Indices) -> Indices:
    # A record without ALT may hold no allele 1.
    alts = parsed.records.alt_counts - as_mask(pc.equal(parsed.records.alt, "."))
    return np.column_stack([alleles, alts[numbers], parsed.layout[numbers]])
