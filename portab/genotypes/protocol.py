"""What every genotype file offers, whatever its format."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from portab.arrays import Array, Indices, Mask
from portab.files.cells import Rows
from portab.files.id_set import IdSet
from portab.genome import chromosomes_of
from portab.genotypes.variants import Records, Wanted
from portab.parallel import Workers

MISSING = -9  # as pgenlib has it, in hard calls and in dosages
MOST_DOSAGE = 2.01  # rounded probabilities can add up to a little over 2


@dataclass(frozen=True)
class Samples:
    path: str
    ids: list[str]
    families: list[str] | None = None
    labels: Rows | None = None  # the columns of a .psam or .fam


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
        found: Mask = chromosomes_of(loci) == (self.chromosome or chromosomes_of(loci))
        return found


class GenotypeFile(Protocol):
    path: str
    paths: list[str]  # every file that belongs to it
    samples: Samples
    build: str | None
    ref_trusted: bool
    has_dosages: bool
    off_autosomes: int  # records that a listing of everything left out

    def locate(self, ids: IdSet, workers: Workers) -> Indices:
        """The loci of at least the records with these IDs."""

    def load(self, wanted: Wanted | None, decoding: Decoding, workers: Workers) -> Records:
        """List at least the wanted records, one row for each ALT allele, and prepare to read."""

    def read(self, rows: Indices, out: Array) -> None:
        """Fill int8 or float32 `out` [rows, samples] with ALT dosages. Threads may call at once."""

    def close(self) -> None: ...
