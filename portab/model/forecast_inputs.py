"""What the forecast's estimators are given: a window of variants, and genotypes there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from portab.arrays import Floats, Indices, Mask

Singles = NDArray[np.float32]

FOLDS = 4


@dataclass(frozen=True)
class Sample:
    """One population's genotypes at a window's rows. Both populations count the same allele."""

    standardized: Singles  # [variants, samples]: centred, filled, unit variance; 0 where fixed
    sd: Floats  # D; 0 where fixed
    frequency: Floats
    measurable: Mask  # whether the variant's LD can be measured here
    edges: Indices  # [FOLDS + 1]: the samples are sorted by fold, and these bound the folds

    @property
    def folds(self) -> list[slice]:
        return [slice(*self.edges[fold : fold + 2]) for fold in range(FOLDS)]

    @cached_property
    def squares(self) -> Singles:
        return np.square(self.standardized)

    def take(self, rows: Indices) -> "Sample":
        """`rows` ascend."""
        if len(rows) == len(self.sd):
            return self
        moments = self.sd[rows], self.frequency[rows], self.measurable[rows]
        return Sample(self.standardized[rows], *moments, self.edges)


@dataclass(frozen=True)
class Window:
    """The variants to read for some of the score's variants."""

    rows: Indices  # ascending indices into the chromosome's variants
    scored: Mask  # [rows]
    core: Mask  # [rows]: the score variants that this window, and no other, answers for
    block: Mask  # [rows]: in the same block as the core
    thinning: float  # how many of the panel's unscored variants each unscored row stands for


def thin(rows: Indices, most: int) -> Indices:
    """An even spread of at most `most`."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def as_singles(values: Floats) -> Singles:
    """For a product with genotypes, which subnormal numbers would slow severalfold."""
    return np.where(np.abs(values) > 1e-32, values, 0).astype(np.float32)
