"""What one population's genotypes say about each variable on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from portab.arrays import Array, Floats, Mask

RARE_ALLELES = 5
RARE_FREQUENCY = 0.01


@dataclass(frozen=True)
class Moments:
    """`table` [6, variables] holds the rows that the properties below name, in their order."""

    table: Floats

    @staticmethod
    def of_sums(called: Array, mean: Floats, squares: Floats, samples: int) -> "Moments":
        """`squares` are summed about the mean."""
        table = np.empty((6, len(called)))
        table[0], table[1], table[2] = called, called / samples, mean / 2
        table[3] = table[4] = squares / np.maximum(called - 1, 1)
        table[5] = np.sqrt(squares / (samples - 1))
        return Moments(table)

    @staticmethod
    def unknown(count: int) -> "Moments":
        return Moments(np.full((6, count), np.nan))

    @property
    def called(self) -> Floats:
        """Infinite where a frequency table gave no sample size."""
        return self.table[0]  # type: ignore[no-any-return]

    @property
    def call_rate(self) -> Floats:
        return self.table[1]  # type: ignore[no-any-return]

    @property
    def frequency(self) -> Floats:
        return self.table[2]  # type: ignore[no-any-return]

    @property
    def variance(self) -> Floats:
        """Of the called genotypes, after any covariates."""
        return self.table[3]  # type: ignore[no-any-return]

    @property
    def known_variance(self) -> Floats:
        """NaN where no one is called."""
        return np.where(self.called > 0, self.variance, np.nan)

    @property
    def unadjusted_variance(self) -> Floats:
        return self.table[4]  # type: ignore[no-any-return]

    @property
    def filled_sd(self) -> Floats:
        """After filling missing calls with the mean; this is what standardizes them."""
        return self.table[5]  # type: ignore[no-any-return]

    @cached_property
    def varies(self) -> Mask:
        return self.variance > 0

    @property
    def minor_frequency(self) -> Floats:
        return np.minimum(self.frequency, 1 - self.frequency)

    @cached_property
    def measurable(self) -> Mask:
        """Whether there are enough carriers to say anything about LD."""
        # The margins keep rounding from deciding at exactly 5 alleles or 1%.
        limit = np.minimum(RARE_FREQUENCY, RARE_ALLELES / 2 / np.maximum(self.called, 1))
        return self.varies & (self.minor_frequency >= limit * (1 - 1e-9))

    @property
    def hwe_variance(self) -> Floats:
        return 2 * self.frequency * (1 - self.frequency) * self.varies

    @property
    def hwe_slope(self) -> Floats:
        """How a standardized genotype moves log D under HWE: linearly, through the frequency."""
        slope = (1 - 2 * self.frequency) * self.filled_sd
        return slope / np.where(self.varies, self.hwe_variance, np.inf)

    def sd(self, hwe: bool) -> Floats:
        """The design's D."""
        return np.sqrt(self.hwe_variance if hwe else self.variance)

    def take(self, rows: Array) -> "Moments":
        return Moments(self.table.take(rows, axis=1))

    def of_other_allele(self, where: Mask) -> "Moments":
        if not where.any():
            return self
        table = self.table.copy()
        table[2] = np.where(where, 1 - table[2], table[2])
        return Moments(table)
