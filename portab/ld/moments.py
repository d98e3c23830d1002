"""What one population's genotypes say about each variable on its own."""

import threading
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from portab.arrays import Array, Floats, Indices, Mask

RARE_ALLELES = 5
RARE_FREQUENCY = 0.01


@dataclass(frozen=True, eq=False)
class Moments:
    """Every field has one value for each variable."""

    called: Floats  # samples; infinite where a frequency table gave no sample size
    call_rate: Floats
    frequency: Floats
    variance: Floats  # of the called genotypes, after any covariates
    unadjusted_variance: Floats
    filled_sd: Floats  # after filling missing calls with the mean; this standardizes them
    male_share: Floats  # of the samples that count 0 or 2, as on X; else 0

    @staticmethod
    def of_sums(
        called: Array, mean: Floats, squares: Floats, samples: int, male_share: Floats
    ) -> "Moments":
        """`squares` are summed about the mean."""
        variance = squares / np.maximum(called - 1, 1)
        return Moments(
            called=called.astype(float),
            call_rate=called / samples,
            frequency=mean / 2,
            variance=variance,
            unadjusted_variance=variance,
            filled_sd=np.sqrt(squares / (samples - 1)),
            male_share=male_share,
        )

    def __len__(self) -> int:
        return len(self.called)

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
        """2p(1 - p), and twice that among males who count 0 or 2."""
        return 2 * self.frequency * (1 - self.frequency) * (1 + self.male_share) * self.varies

    @property
    def hwe_slope(self) -> Floats:
        """How a standardized genotype moves log D under HWE: linearly, through the frequency."""
        slope = (1 - 2 * self.frequency) * (1 + self.male_share) * self.filled_sd
        return slope / np.where(self.varies, self.hwe_variance, np.inf)

    def sd(self, hwe: bool) -> Floats:
        """The design's D."""
        return np.sqrt(self.hwe_variance if hwe else self.variance)

    def take(self, rows: Array) -> "Moments":
        return Moments(*(getattr(self, field.name).take(rows) for field in fields(self)))

    def of_other_allele(self, where: Mask) -> "Moments":
        return replace(self, frequency=np.where(where, 1 - self.frequency, self.frequency))


class _MostlyEqual:
    """Values that take no memory until two of them differ."""

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        self._first = np.nan  # stands for them all while there are no `_values`
        self._values: Floats | None = None

    def put(self, rows: Indices | slice, values: Floats) -> None:
        with self._lock:
            if self._values is None:
                if np.isnan(self._first) and len(values):
                    self._first = values[0]
                if (values == self._first).all():
                    return
                self._values = np.full(self._count, self._first, float)
            self._values[rows] = values

    def __getitem__(self, rows: Indices) -> Floats:
        if self._values is None:
            return np.full(len(rows), self._first, float)
        return self._values[rows]


class MomentTable:
    """The moments of many variables, which threads fill in. Those not yet `seen` are NaN.

    Without missing calls, covariates or X, only the frequency and the variance take memory.
    `filled_sd` serves a panel's own arithmetic, and is not kept.
    """

    _UNADJUSTED = -1.0  # in place of a variance that covariates left as it was

    def __init__(self, count: int) -> None:
        self.seen = np.zeros(count, bool)
        self.frequency, self.variance = np.full(count, np.nan), np.full(count, np.nan)
        self._called, self._call_rate = _MostlyEqual(count), _MostlyEqual(count)
        self._before_covariates, self._male_share = _MostlyEqual(count), _MostlyEqual(count)

    def put(self, rows: Indices | slice, moments: Moments) -> None:
        self.seen[rows] = True
        self.frequency[rows], self.variance[rows] = moments.frequency, moments.variance
        self._called.put(rows, moments.called)
        self._call_rate.put(rows, moments.call_rate)
        self._male_share.put(rows, moments.male_share)
        before = moments.unadjusted_variance
        self._before_covariates.put(
            rows, np.where(before == moments.variance, self._UNADJUSTED, before)
        )

    def take(self, rows: Indices) -> Moments:
        variance, before = self.variance[rows], self._before_covariates[rows]
        called, call_rate, male_share = (
            column[rows] for column in (self._called, self._call_rate, self._male_share)
        )
        unseen = ~self.seen[rows]
        called[unseen], call_rate[unseen], male_share[unseen] = np.nan, np.nan, 0
        return Moments(
            called=called,
            call_rate=call_rate,
            frequency=self.frequency[rows],
            variance=variance,
            unadjusted_variance=np.where(unseen | (before == self._UNADJUSTED), variance, before),
            filled_sd=np.broadcast_to(np.nan, len(variance)),
            male_share=male_share,
        )

    def whole(self) -> Moments:
        return self.take(np.arange(len(self.seen)))

    def known_variance(self, rows: Indices) -> Floats:
        """NaN where no one is called."""
        return np.where(self._called[rows] > 0, self.variance[rows], np.nan)
