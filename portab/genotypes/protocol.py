"""What every genotype file offers, whatever its format."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from portab.arrays import Array, Indices, Mask
from portab.files.cells import Rows
from portab.files.id_set import IdSet
from portab.genome import chromosomes_of
from portab.genotypes.records import Records, Wanted
from portab.parallel import Workers

MISSING = -9  # as pgenlib has it, in hard calls and in dosages
MOST_DOSAGE = 2.01  # rounded probabilities can add up to a little over 2


@dataclass(frozen=True)
class Samples:
    path: str
    ids: list[str]
    families: list[str] | None = None
    labels: Rows | None = None  # the columns of a .psam, .fam or .sample
    sids: list[str] | None = None  # tell apart the samples of one person

    @cached_property
    def withdrawn(self) -> Mask:
        """UK Biobank gives those who have withdrawn a negative ID, and keeps their genotypes."""
        negative = re.compile(r"-\d+")
        return np.array([x[:1] == "-" and bool(negative.fullmatch(x)) for x in self.ids], bool)


@dataclass(frozen=True)
class Decoding:
    """What a run will read."""

    samples: Indices  # ascending
    dosages: bool
    chromosome: int | None  # the only one whose genotypes are needed

    @property
    def dtype(self) -> type:
        return np.float32 if self.dosages else np.int8

    def covers(self, loci: Indices) -> Mask:
        covered: Mask = chromosomes_of(loci) == (self.chromosome or chromosomes_of(loci))
        return covered


class GenotypeFile(Protocol):
    path: str
    paths: list[str]  # every file that belongs to it
    rival_paths: list[str]  # a new file there would be read in place of one of those
    samples: Samples
    build: str | None
    ref_trusted: bool
    has_dosages: bool
    slow_to_subset: bool  # leaving out a sample takes longer than decoding it
    unplaced: int  # records that a listing of everything left out
    chromosomes: set[int]  # those with any record, wanted or not; known after `load`

    def first_locus(self) -> int:
        """That of the first record, or 0."""

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        """The loci of at least the records with these IDs."""

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        """List at least the wanted records, one row for each ALT allele, and prepare to read."""

    def read(self, rows: Indices, out: Array) -> None:
        """Fill int8 or float32 `out` [rows, samples] with ALT dosages. Threads may call at once.

        A haploid call counts twice.
        """

    def ploidies(self, rows: Indices) -> Indices:
        """[2, samples]: the haploid and the diploid calls in records of X that have haploid ones.

        `rows` are some of those records, for a format that has to read them first.
        """

    def close(self) -> None: ...


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]  # one of these makes a file's name of a prefix
    recognises: Callable[[str], bool]  # whether a path is one of this format's files
    open: Callable[[str, str | None], GenotypeFile]  # a path or prefix, and a sample file
