"""BGEN files. A record is inflated and decoded when it is read, by whichever thread reads it."""

import os
from collections.abc import Iterator
from typing import Any

import deflate
import numpy as np
import pyarrow as pa

from portab.arrays import Array, Indices, runs
from portab.errors import InputError
from portab.files.id_set import IdSet
from portab.files.reading import damaged, opened
from portab.genome import is_placed, locus_name
from portab.genotypes.bgen.header import MAGIC, UNCOMPRESSED, ZLIB, find_samples, read_header
from portab.genotypes.bgen.index import Index
from portab.genotypes.bgen.listing import Listed, list_records
from portab.genotypes.protocol import MISSING, Decoding, Format
from portab.genotypes.records import Records, Wanted
from portab.parallel import Workers

_DAMAGE: Any = (deflate.DeflateError, ValueError, OSError, pa.ArrowException)
_SUFFIX = ".bgen"
_MOST_DOUBT = 0.1  # how far from a whole number a dosage still gives a hard call, as in PLINK 2
_MOST_PROBABILITY_BYTES = 4
_MOST_GAP = 4096  # bytes between two records of one read
_CALLS_AT_ONCE = 1 << 18

Inflated = bytearray | memoryview


class BgenFile:
    build: str | None = None
    ref_trusted = False  # the format does not say which allele is REF
    has_dosages = True
    slow_to_subset = False
    unplaced = 0

    def __init__(self, path: str, sample_path: str | None) -> None:
        self.path = path if _is_bgen(path) else path + _SUFFIX
        prefix = self.path.removesuffix(_SUFFIX)
        sample_paths = [prefix + ".sample", self.path + ".sample"]
        index_paths = [self.path + ".bgi", prefix + ".bgi"]
        self._header = read_header(self.path)
        sample_path = sample_path or next(filter(os.path.isfile, sample_paths), None)
        self.samples = find_samples(self.path, self._header, sample_path)
        index_path = next(filter(os.path.isfile, index_paths), None)
        self._index = Index(index_path, self.path, self._header) if index_path else None
        self.chromosomes = set(self._index.chromosomes if self._index else ())
        self.paths = list(filter(None, (self.path, sample_path, index_path)))
        hiding = [] if path == self.path else [path, path + ".pgen", path + ".bed"]
        self.rival_paths = [*sample_paths, *index_paths, *hiding]

    def first_locus(self) -> int:
        offsets = [self._header.first_record][: self._header.variants]
        listed = list_records(self.path, self._header, offsets)
        return next((int(part.records.loci[0]) for part in listed), 0)

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        if self._index:
            return self._index.locate(ids)
        parts = (part.records for part in self._list(None, workers))
        located = [records.loci[ids.may_hold(records.ids)] for records in parts]
        return np.concatenate([np.zeros(0, np.int64), *located])

    def _list(self, wanted: Wanted | None, workers: Workers) -> Iterator[Listed]:
        index, done = self._index if wanted else None, 0
        expected = index.find(wanted) if index and wanted else None
        offsets = None if expected is None else expected[:, 0].tolist()
        try:
            for part in list_records(self.path, self._header, offsets):
                rows = slice(done, done := done + len(part.ends))
                facts = np.column_stack([part.ends, part.records.loci])
                if expected is not None and not np.array_equal(facts, expected[rows, 1:]):
                    raise damaged(self.path, "a record is not the one that was indexed")
                workers.report(
                    "Reading variants", done, len(offsets or ()) or self._header.variants
                )
                yield part
        except InputError:
            if index:
                raise index.misfit() from None
            raise

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        parts, ends, self.unplaced = [], [np.zeros(0, np.int64)], 0
        for part in self._list(wanted, workers):
            self.chromosomes |= part.records.chromosomes
            parts.append(part.records.select(wanted))
            ends.append(part.ends[np.searchsorted(part.records.numbers, parts[-1].numbers)])
            self.unplaced += int(np.count_nonzero(~is_placed(part.records.loci)))
        joined = Records.join(parts)
        records, self._alleles = joined.split()
        self._starts, self._loci = records.numbers, records.loci
        self._ends = np.repeat(np.concatenate(ends), joined.alt_counts)
        self._alts = np.repeat(joined.alt_counts, joined.alt_counts)
        self._subset = None if len(decoding.samples) == len(self.samples.ids) else decoding.samples
        return records

    def _stored(self, rows: Indices) -> Iterator[memoryview]:
        """Neighbouring records are read at once."""
        starts, ends = self._starts[rows], self._ends[rows]
        gaps = starts - np.roll(ends, 1)
        with opened(self.path) as file:
            for run in runs(np.cumsum((gaps < 0) | (gaps > _MOST_GAP))):
                first = starts[run.start]
                data = memoryview(os.pread(file.fileno(), ends[run.stop - 1] - first, first))
                for start, end in (np.column_stack([starts[run], ends[run]]) - first).tolist():
                    yield data[start:end]

    def _inflated(self, rows: Indices) -> Iterator[Inflated]:
        per_sample = 1 + _MOST_PROBABILITY_BYTES * (self._alts[rows].astype(np.int64) + 2) ** 2
        limits = 10 + per_sample * self._header.samples
        return map(self._inflate, self._stored(rows), rows.tolist(), limits.tolist())

    def _inflate(self, data: memoryview, row: int, limit: int) -> Inflated:
        if self._header.compression == UNCOMPRESSED:
            return data
        size, packed = int.from_bytes(data[:4], "little"), data[4:]
        if size > limit:
            raise self._refusal(row)
        try:
            if self._header.compression == ZLIB:
                return deflate.zlib_decompress(packed, size)  # a quarter faster than isal
            return memoryview(pa.decompress(packed, size, "zstd"))
        except _DAMAGE:
            raise self._refusal(row) from None

    def _refusal(self, row: int) -> InputError:
        return InputError(
            f"{self.path}: the record at {locus_name(self._loci[row])} is damaged, or has a "
            "polyploid sample. Copy the file again, or remove the record."
        )

    def read(self, rows: Indices, out: Array) -> None:
        # Small records go in batches, or threads would spend their time passing the GIL around.
        step = max(1, _CALLS_AT_ONCE // self._header.samples)
        direct = self._subset is None and out.dtype == np.float32
        spare = np.empty((0 if direct else step, self._header.samples), np.float32)
        for start in range(0, len(rows), step):
            own = out[start : start + step]
            dosages = own if direct else spare[: len(own)]
            self._decode(rows[start : start + step], dosages)
            if not direct:
                dosages = dosages if self._subset is None else dosages.take(self._subset, axis=1)
                own[:] = dosages if out.dtype == np.float32 else _hard_calls(dosages)

    def _decode(self, rows: Indices, out: Array) -> None:
        from portab.genotypes.bgen.kernels import decode

        records = list(self._inflated(rows))
        data, edges = bytearray().join(records), np.cumsum([0, *map(len, records)])
        alts, alleles = (own[rows].astype(np.int64) for own in (self._alts, self._alleles))
        decoded = decode(np.frombuffer(data, np.uint8), edges, alts, alleles, out)
        if decoded < len(rows):
            raise self._refusal(rows[decoded])

    def ploidies(self, rows: Indices) -> Indices:
        from portab.genotypes.bgen.kernels import PLOIDIES_AT

        counts = np.zeros((2, self._header.samples), np.int64)
        for record in self._inflated(rows):
            flags = np.frombuffer(record, np.uint8)[PLOIDIES_AT:][: self._header.samples]
            if len(flags) == self._header.samples and (flags == 1).any():
                counts += [flags == 1, flags == 2]
        return counts if self._subset is None else counts[:, self._subset]

    def close(self) -> None:
        """No file stays open between reads."""


def _hard_calls(dosages: Array) -> Array:
    calls = np.rint(dosages)
    return np.where(abs(dosages - calls) <= _MOST_DOUBT, calls, MISSING)


def _is_bgen(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with opened(path) as file:
        return path.lower().endswith(_SUFFIX) or file.read(20)[16:] == MAGIC


BGEN = Format("a BGEN", (_SUFFIX,), _is_bgen, BgenFile)
