"""PLINK 2 and PLINK 1 filesets, through pgenlib."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pgenlib

from portab.arrays import Array, Indices, holds
from portab.errors import InputError
from portab.files.cells import Rows
from portab.files.id_set import IdSet
from portab.genome import build_of_header
from portab.genotypes.plink.fileset import find_fileset, is_member
from portab.genotypes.plink.header import read_header
from portab.genotypes.plink.text import VariantFile, read_samples
from portab.genotypes.protocol import MISSING, Decoding, Format
from portab.genotypes.records import Records, Wanted
from portab.parallel import Workers

# Each reader holds about 17 bytes for every variant of the file.
_INDEXED_VARIANTS = 60_000_000
_MOST_READERS = 16
_MOST_ALTS = 254  # of a record in a .pgen


class PlinkFile:
    slow_to_subset = True
    unplaced = 0

    def __init__(self, path: str) -> None:
        fileset = find_fileset(path)
        self.paths, self.rival_paths = fileset.members, fileset.rival_paths
        self.path, self._variant_path, sample_path = fileset.members
        self.samples = read_samples(sample_path)
        if fileset.hidden and set(read_samples(f"{path}.fam").ids) != set(self.samples.ids):
            raise InputError(
                f"{path} is the prefix of two filesets with different samples. Name the one that "
                f"you mean: {self.path} or {fileset.hidden}."
            )
        self._header = read_header(self.path, len(self.samples.ids), sample_path)
        self.has_dosages, self.ref_trusted = self._header.has_dosages, self._header.ref_trusted
        self.build = build_of_header(VariantFile(self._variant_path).table.preamble)
        self.chromosomes: set[int] = set()
        self._idle: list[pgenlib.PgenReader] = []
        readers = min(_MOST_READERS, _INDEXED_VARIANTS // max(1, self._header.variants))
        self._turns = threading.Semaphore(max(1, readers))

    def first_locus(self) -> int:
        file = VariantFile(self._variant_path)
        blocks = file.table.map(file.names, lambda rows: rows.loci(*file.names[:2]), Workers(1))
        return next((int(loci[0]) for loci in blocks if len(loci)), 0)

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        file = VariantFile(self._variant_path)

        def find(rows: Rows) -> Indices:
            records = file.records(rows, self.has_dosages)
            return records.loci[ids.may_hold(records.ids)]

        return np.concatenate(list(file.table.map(file.names, find, workers)))

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        self.close()
        if wanted and wanted.count > self._header.variants // 2 and not wanted.flank:
            wanted = None  # choosing would cost more than it saves
        records, alleles = self._list(wanted, workers).split()
        self._numbers, self._alleles = records.numbers.astype(np.uint32), alleles.astype(np.uint8)
        self._several_called = holds(self._header.multiallelic, records.numbers)
        everyone = len(decoding.samples) == len(self.samples.ids)
        self._subset = None if everyone else decoding.samples.astype(np.uint32)
        # A truncated file opens, and fails only where the lost part is read.
        with self._reader() as reader:
            reader.read(self._header.variants - 1, np.empty(len(decoding.samples), np.int8))
        return replace(records, numbers=self._numbers)

    def _list(self, wanted: Wanted | None, workers: Workers) -> Records:
        file = VariantFile(self._variant_path)

        def select(rows: Rows) -> tuple[Records, Array]:
            records = file.records(rows, self.has_dosages)
            self.chromosomes.update(records.chromosomes)
            problem = f"lists over {_MOST_ALTS} alleles, which no .pgen holds. Correct the line."
            rows.require(records.alt_counts <= _MOST_ALTS, file.table.column("alt"), problem)
            return records.select(wanted), records.alt_counts.astype(np.uint8)

        parts, counts, listed = [], [], 0
        for records, alt_counts in file.table.map(file.names, select, workers):
            parts.append(replace(records, numbers=records.numbers + listed))
            counts.append(alt_counts)
            listed += len(alt_counts)
            workers.report("Reading variants", listed, self._header.variants)
        if listed != self._header.variants:
            raise InputError(
                f"{self.path} holds {self._header.variants:,} variants, but {self._variant_path} "
                f"lists {listed:,}. The files are truncated or do not belong together; "
                "make the fileset again."
            )
        alt_counts = np.concatenate(counts)
        if (alt_counts[self._header.multiallelic] < 2).any():
            raise InputError(
                f"{self.path} has multiallelic records for which {self._variant_path} lists one "
                "ALT allele. The files do not belong together; make the fileset again."
            )
        # Without the offsets, pgenlib silently adds up all the ALT alleles of a site.
        self._offsets = None
        if alt_counts.max(initial=0) > 1:
            self._offsets = np.zeros(listed + 1, np.uintp)
            self._offsets[1:] = alt_counts + 1
            np.cumsum(self._offsets, out=self._offsets)
        self.unplaced = listed - sum(map(len, parts))
        return Records.join(parts)

    def _open(self) -> pgenlib.PgenReader:
        return pgenlib.PgenReader(
            os.fsencode(self.path),
            raw_sample_ct=len(self.samples.ids),
            variant_ct=self._header.variants,
            sample_subset=self._subset,
            allele_idx_offsets=self._offsets,
        )

    @contextmanager
    def _reader(self) -> Iterator[pgenlib.PgenReader]:
        """Two threads on one reader get wrong genotypes without an error."""
        with self._turns:
            try:
                try:
                    reader = self._idle.pop()
                except IndexError:
                    reader = self._open()
                yield reader
            except RuntimeError as error:
                cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
                raise InputError(
                    f"{self.path}: the file is truncated or damaged, or does not belong with "
                    f"{self._variant_path} ({str(cause).strip()}). Copy or make it again."
                ) from None
            self._idle.append(reader)

    def read(self, rows: Indices, out: Array) -> None:
        numbers = self._numbers[rows]
        with self._reader() as reader:
            (reader.read_list if out.dtype == np.int8 else reader.read_dosages_list)(numbers, out)
            if self._offsets is None:
                return
            # pgenlib has no dosages for a multiallelic record.
            for place in np.flatnonzero(self._several_called[rows]):
                calls = np.empty(out.shape[1], np.int8)
                reader.read(numbers[place], calls, allele_idx=self._alleles[rows[place]])
                out[place] = calls
        # It can crash when asked for a further allele of a record in which no one has any.
        for place in np.flatnonzero((self._alleles[rows] > 1) & ~self._several_called[rows]):
            out[place] = np.where(out[place] == MISSING, MISSING, 0)

    def ploidies(self, rows: Indices) -> Indices:
        """PLINK stores a haploid call as a homozygous one."""
        return np.zeros((2, len(self.samples.ids if self._subset is None else self._subset)), int)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


PLINK = Format("a PLINK fileset", (".pgen", ".bed"), is_member, lambda path, _: PlinkFile(path))
