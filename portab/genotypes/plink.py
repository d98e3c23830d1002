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
from portab.genotypes.pgen_header import read_header
from portab.genotypes.plink_text import VariantFile, read_samples, restore_ref
from portab.genotypes.protocol import MISSING, Decoding
from portab.genotypes.variants import Records, Wanted
from portab.parallel import Workers

_PLINK2 = ((".pgen",), (".pvar", ".pvar.zst", ".pvar.gz", ".bim"), (".psam", ".fam"))
_PLINK1 = ((".bed",), (".bim", ".bim.zst"), (".fam",))
SUFFIXES = (".pgen", ".bed")
# Each reader holds about 17 bytes for every variant of the file.
_INDEXED_VARIANTS = 60_000_000
_MOST_READERS = 16


def find_fileset(path: str) -> list[str] | None:
    """The genotype, variant and sample files, from their prefix or from any one of them."""
    plink1, plink2 = (path.endswith(sum(layout, ())) for layout in (_PLINK1, _PLINK2))
    if os.path.isfile(path) and not (plink1 or plink2):
        return None
    for layout in (_PLINK1, _PLINK2) if plink1 else (_PLINK2, _PLINK1):
        named = [suffix for group in layout for suffix in group if path.endswith(suffix)]
        prefix = path.removesuffix(named[0]) if named else path
        if not os.path.isfile(prefix + layout[0][0]):
            continue
        members = []
        for group in layout:
            choices = [prefix + suffix for suffix in [s for s in named if s in group] or group]
            members.append(next(filter(os.path.isfile, choices), ""))
            if not members[-1]:
                raise InputError(f"{choices[0]} is missing. Put it beside {members[0]}.")
        return members
    if os.path.isfile(path):
        raise InputError(f"{path}: its {'.bed' if plink1 else '.pgen'} file is missing. Add it.")
    return None


class PlinkFile:
    off_autosomes = 0

    def __init__(self, members: list[str]) -> None:
        self.paths = members
        self.path, self._variant_path, sample_path = members
        self.samples = read_samples(sample_path)
        self._header = read_header(self.path, len(self.samples.ids), sample_path)
        self.has_dosages, self.ref_trusted = self._header.has_dosages, self._header.ref_trusted
        self.build = build_of_header(VariantFile(self._variant_path).table.preamble)
        self._idle: list[pgenlib.PgenReader] = []
        readers = min(_MOST_READERS, _INDEXED_VARIANTS // max(1, self._header.variants))
        self._turns = threading.Semaphore(max(1, readers))

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        file = VariantFile(self._variant_path)

        def find(rows: Rows) -> Indices:
            records = file.records(rows)
            return records.loci[ids.may_hold(records.ids)]

        return np.concatenate(list(file.table.map(file.names, find, workers)))

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        self.close()
        if wanted and wanted.count > self._header.variants // 2 and not wanted.flank:
            wanted = None  # choosing would cost more than it saves
        records, self._alleles = self._list(wanted, workers).split()
        self._numbers = records.numbers.astype(np.uint32)
        self._several_called = holds(self._header.multiallelic, records.numbers)
        self._exchanged = np.zeros(len(records), bool)
        if not self.ref_trusted and not (self._alleles > 1).any():
            records, self._exchanged = restore_ref(records)
        everyone = len(decoding.samples) == len(self.samples.ids)
        self._subset = None if everyone else decoding.samples.astype(np.uint32)
        # A truncated file opens, and fails only where the lost part is read.
        with self._reader() as reader:
            reader.read(self._header.variants - 1, np.empty(len(decoding.samples), np.int8))
        return records

    def _list(self, wanted: Wanted | None, workers: Workers) -> Records:
        file = VariantFile(self._variant_path)

        def select(rows: Rows) -> tuple[Records, Array]:
            records = file.records(rows)
            return records.select(wanted), np.minimum(records.alt_counts, 254).astype(np.uint8)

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
        self.off_autosomes = listed - sum(map(len, parts))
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
            # pgenlib has no dosages for a multiallelic record.
            for place in np.flatnonzero(self._several_called[rows]):
                calls = np.empty(out.shape[1], np.int8)
                reader.read(numbers[place], calls, allele_idx=self._alleles[rows[place]])
                out[place] = calls
        # It can crash when asked for a further allele of a record in which no one has any.
        for place in np.flatnonzero((self._alleles[rows] > 1) & ~self._several_called[rows]):
            out[place] = np.where(out[place] == MISSING, MISSING, 0)
        for place in np.flatnonzero(self._exchanged[rows]):
            out[place] = np.where(out[place] == MISSING, MISSING, 2 - out[place])

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
