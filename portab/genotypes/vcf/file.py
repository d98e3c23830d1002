"""VCF and BCF files. The records needed are decoded once, in parallel, into a spool."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from portab.arrays import Array, Indices
from portab.arrow import equals
from portab.errors import InputError
from portab.files.id_set import IdSet
from portab.files.reading import LineBlocks, check_complete, damaged, is_bgzf, opened
from portab.genome import X, build_of_header, chromosomes_of, is_placed, locus_name
from portab.genotypes.protocol import Decoding, Format, Samples
from portab.genotypes.records import Records, Wanted
from portab.genotypes.vcf import index
from portab.genotypes.vcf.bcf import BinaryEncoding
from portab.genotypes.vcf.encoding import (
    HAPLOID_OVER_1,
    HARD_CALLED,
    MALFORMED,
    READ,
    Encoding,
    Parsed,
    sample_ids,
)
from portab.genotypes.vcf.pieces import INFLATE_ERRORS, Result, Span, map_records
from portab.genotypes.vcf.spool import Spool
from portab.genotypes.vcf.text import TextEncoding
from portab.parallel import Workers

_START = re.compile(rb"\ABCF|^##fileformat=VCF|^#CHROM\b", re.I | re.M)
_DECODED_AT_ONCE = 1 << 20  # bytes
_DOSAGE_FAULTS = (
    ", or a DS that is not one number from 0 to 2 for each ALT allele",
    ", or an HDS that is not one number from 0 to 1 for each haplotype",
    ", or a GP that is not one probability for each genotype (--genotype-field GT ignores it)",
)


class _HaploidOver1(Exception):
    """The file gives the DS of haploid calls from 0 to 2, so none of them must be doubled."""


class _Part(NamedTuple):
    records: Records
    slots: Indices  # in the spool, or -1
    unplaced: int
    ploidies: Indices


class VcfFile:
    ref_trusted = True
    slow_to_subset = False
    unplaced = 0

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
        self.rival_paths = [path + suffix for suffix in index.SUFFIXES]
        self.paths = [path, *filter(os.path.isfile, self.rival_paths)]
        self.chromosomes: set[int] = set()
        self._haploid_factor = 2
        self._spool: Spool | None = None

    def _scan(
        self, spans: list[Span] | None, work: Callable[[Array, Parsed], Result], workers: Workers
    ) -> Iterator[Result]:
        encoding = self._encoding
        pieces = encoding.pieces(self._blocked, spans)

        def parse(data: Array, ends: Indices, before: int) -> Result:
            return work(data, encoding.parse(data, ends, before if spans is None else None))

        return map_records(self.path, pieces, encoding.find_ends, parse, workers)

    def first_locus(self) -> int:
        pieces = self._scan(None, lambda _, parsed: parsed.records.loci, Workers(1))
        return next((int(loci[0]) for loci in pieces if len(loci)), 0)

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        def find(_: Array, parsed: Parsed) -> Indices:
            return parsed.records.loci[ids.may_hold(parsed.records.ids)]

        return np.concatenate(list(self._scan(None, find, workers)))

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        spans = None
        if wanted and self._blocked:
            chunks = index.read_index(self.path, self._encoding.contigs)
            spans = chunks.wanted(wanted) if chunks else None
            self.chromosomes = chunks.chromosomes if chunks else set()
        while True:
            try:
                return self._load(wanted, spans, decoding, workers)
            except _HaploidOver1:
                self._haploid_factor = 1
            except InputError:
                # The fault may be the index's. If it is the file's, a whole pass names its line.
                if spans is None:
                    raise
                spans, self.chromosomes = None, set()

    def _load(
        self, wanted: Wanted | None, spans: list[Span] | None, decoding: Decoding, workers: Workers
    ) -> Records:
        # Tasks of a failed pass may still write to its spool, which closes when they let go of it.
        spool = self._spool = Spool(self.path, decoding)
        samples = len(self.samples.ids)
        step = max(1, _DECODED_AT_ONCE // samples // decoding.dtype().itemsize)

        def work(data: Array, parsed: Parsed) -> _Part:
            self.chromosomes.update(parsed.records.chromosomes)
            records, alleles = parsed.records.select(wanted).split()
            rows = np.flatnonzero(decoding.covers(records.loci))
            slots, has_dosages = np.full(len(records), -1), records.has_dosages.copy()
            plan = _plan(parsed, records, alleles, self._haploid_factor)
            ploidies = np.zeros((2, samples * bool(plan[:, -1].any())), np.int64)
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                numbers = records.numbers[some]
                out, outcomes = self._decode(data, parsed, numbers, plan[some], decoding, ploidies)
                slots[some] = spool.add(out)
                has_dosages[some[outcomes == HARD_CALLED]] = False
            unplaced = int(np.count_nonzero(~is_placed(parsed.records.loci)))
            return _Part(replace(records, has_dosages=has_dosages), slots, unplaced, ploidies)

        listed, slots = [], []
        self.unplaced, self._ploidies = 0, np.zeros((2, len(decoding.samples)), np.int64)
        for part in self._scan(spans, work, workers):
            listed.append(part.records)
            slots.append(part.slots)
            self.unplaced += part.unplaced
            if part.ploidies.size:
                self._ploidies += part.ploidies[:, decoding.samples]
        self._slots = np.concatenate(slots)
        return Records.join(listed)

    def _decode(
        self,
        data: Array,
        parsed: Parsed,
        numbers: Indices,
        plan: Indices,
        decoding: Decoding,
        ploidies: Indices,
    ) -> tuple[Array, Array]:
        """The genotypes and the outcomes. A record that failed a filter is not even checked."""
        failed = parsed.records.failed[numbers]
        has_dosages = parsed.records.has_dosages[numbers] & decoding.dosages
        lacking = ~(parsed.has_calls[numbers] | has_dosages | failed)
        if lacking.any():
            cause = "has no GT field. Check --genotype-field, or remove the record."
            raise self._refusal(parsed, numbers[lacking.argmax()], cause)
        out: Array = np.empty((len(plan), len(self.samples.ids)), decoding.dtype)
        outcomes, decode = np.full(len(plan), MALFORMED), self._encoding.decoder(decoding.dosages)
        decode(data, plan, parsed.layout[numbers], out, outcomes, ploidies)
        outcomes[failed] = READ
        if (outcomes == HAPLOID_OVER_1).any():
            raise _HaploidOver1
        for bad in np.flatnonzero(outcomes == MALFORMED)[:1]:
            cause = "has a genotype that is malformed, polyploid or beyond ALT"
            if has_dosages[bad]:
                cause += _DOSAGE_FAULTS[parsed.dosage_field[numbers[bad]]]
            raise self._refusal(parsed, numbers[bad], f"{cause}. Correct or remove the record.")
        everyone = len(decoding.samples) == out.shape[1]
        return (out if everyone else out.take(decoding.samples, axis=1)), outcomes

    def _refusal(self, parsed: Parsed, number: int, cause: str) -> InputError:
        line = "" if parsed.lines is None else f", line {parsed.lines[number]}"
        locus = parsed.records.loci[number]
        place = locus_name(locus)
        return InputError(f"{self.path}{line}: the record at {place} {cause}")

    def read(self, rows: Indices, out: Array) -> None:
        if self._spool is None:
            raise ValueError("read before load")
        self._spool.read(self._slots[rows], out)

    def ploidies(self, rows: Indices) -> Indices:
        return self._ploidies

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


def _plan(parsed: Parsed, records: Records, alleles: Indices, haploid_factor: int) -> Indices:
    """A `rules.Plan` for each of the split records."""
    # A record without ALT may hold no allele 1.
    alts = parsed.records.alt_counts - equals(parsed.records.alt, ".")
    factors, on_x = np.full(len(records), haploid_factor), chromosomes_of(records.loci) == X
    fields = parsed.dosage_field[records.numbers]
    return np.column_stack([alleles, alts[records.numbers], fields, factors, on_x])


def _is_vcf(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    name = path.lower().removesuffix(".gz").removesuffix(".zst")
    if name.endswith((".vcf", ".bcf")):
        return True
    # A .pvar has the header of a VCF, up to the samples.
    return not name.endswith(".pvar") and bool(_START.search(LineBlocks(path).peek()))


VCF = Format("a VCF, a BCF", (), _is_vcf, lambda path, _: VcfFile(path))
