"""Standardized genotypes Z [variants, samples] of a few variants, as products with Z."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from portab.arrays import Array, Floats, Indices, Mask
from portab.ld import compiled
from portab.ld.moments import Moments

LANES = 4


class Panel(ABC):
    moments: Moments

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @abstractmethod
    def take(self, rows: Indices) -> Self: ...

    @abstractmethod
    def project(self, weights: Floats, squared: bool = False) -> Floats:
        """`weights @ Z`, or with the squares of Z: [k, variants] to [k, samples]."""

    @abstractmethod
    def back_project(self, scores: Floats) -> Floats:
        """`scores @ Z'`: [k, samples] to [k, variants]."""


class SamplePanel(Panel):
    """A panel that holds individuals."""

    @abstractmethod
    def standardized(self, start: int = 0, stop: int | None = None, first: int = 0) -> Array:
        """Some columns of Z as float32, from variant `first` on, which is a multiple of 4."""


def empty_codes(variants: int, samples: int) -> Array:
    codes = np.empty((-(-variants // 16) * 4, -(-samples // 64) * 64), np.uint8)
    codes[variants // 4 :] = 0
    return codes


@dataclass(frozen=True)
class _RawPanel(SamplePanel):
    """Genotypes as read. `mean` is theirs; `scale` is negative where the other allele counts."""

    data: Array
    samples: int
    mean: Floats
    scale: Floats
    moments: Moments

    @classmethod
    def of_sums(
        cls, data: Array, samples: int, called: Array, mean: Floats, squares: Floats, ref: Mask
    ) -> Self:
        moments = Moments.of_sums(called, mean, squares, samples)
        scale = (1.0 - 2 * ref) / np.where(moments.varies, moments.filled_sd, np.inf)
        return cls(data, samples, mean, scale, moments.of_other_allele(ref))

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    def _taken(self, data: Array, rows: Indices) -> Self:
        moments = self.moments.take(rows)
        return replace(
            self, data=data, mean=self.mean[rows], scale=self.scale[rows], moments=moments
        )

    def _in_lanes(self, run: Callable[..., None], rows: Floats, width: int, *more: bool) -> Floats:
        rows, out = np.ascontiguousarray(rows), np.empty((len(rows), width))
        for start in range(0, len(rows), LANES):
            lanes = slice(start, start + LANES)
            run(self.data, self.mean, self.scale, *more, rows[lanes], out[lanes])
        return out


class CallPanel(_RawPanel):
    @classmethod
    def of_counts(cls, codes: Array, samples: int, counts: Indices, ref: Mask) -> Self:
        one, two, missing = counts
        called, total = samples - missing, one + 2 * two
        divisor = np.maximum(called, 1)
        squares = (called * (one + 4 * two) - total * total) / divisor
        return cls.of_sums(codes, samples, called, total / divisor, squares, ref)

    def take(self, rows: Indices) -> Self:
        codes = empty_codes(len(rows), self.samples)
        codes[:] = 0
        compiled.take_codes(self.data.view(np.uint64), rows, codes.view(np.uint64))
        return self._taken(codes, rows)

    def project(self, weights: Floats, squared: bool = False) -> Floats:
        return self._in_lanes(compiled.project_codes, weights, self.samples, squared)

    def back_project(self, scores: Floats) -> Floats:
        return self._in_lanes(compiled.back_project_codes, scores, len(self.mean))

    def standardized(self, start: int = 0, stop: int | None = None, first: int = 0) -> Array:
        mean, scale = self.mean[first:], self.scale[first:]
        out = np.empty((len(mean), len(range(self.samples)[start:stop])), np.float32)
        compiled.expand_codes(self.data[first // 4 :], mean, scale, start, out)
        return out


class DosagePanel(_RawPanel):
    @classmethod
    def of_dosages(cls, dosages: Array, ref: Mask) -> Self:
        sums = np.empty((3, len(dosages)))
        compiled.dosage_moments(dosages, sums)
        return cls.of_sums(dosages, dosages.shape[1], sums[0], sums[1], sums[2], ref)

    def take(self, rows: Indices) -> Self:
        return self._taken(self.data[rows], rows)

    def project(self, weights: Floats, squared: bool = False) -> Floats:
        return self._in_lanes(compiled.project_dosages, weights, self.samples, squared)

    def back_project(self, scores: Floats) -> Floats:
        return self._in_lanes(compiled.back_project_dosages, scores, len(self.mean))

    def standardized(self, start: int = 0, stop: int | None = None, first: int = 0) -> Array:
        dosages = self.data[first:, start:stop]
        values = dosages - self.mean[first:, None].astype(np.float32)
        values *= self.scale[first:, None].astype(np.float32)
        values[dosages < 0] = 0
        return values


@dataclass(frozen=True)
class ResidualPanel(SamplePanel):
    """Genotypes with covariates regressed out."""

    values: Floats
    moments: Moments

    @classmethod
    def of_dosages(cls, dosages: Array, ref: Mask, basis: Floats) -> Self:
        """`basis` [covariates, samples] is orthonormal and centred."""
        raw = DosagePanel.of_dosages(dosages, ref)
        values = (dosages - raw.mean[:, None]) * raw.scale[:, None]
        values[dosages < 0] = 0
        values -= values @ basis.T @ basis
        freedom = raw.samples - 1
        kept = np.einsum("ij,ij->i", values, values) / freedom
        kept[kept < 1e-12] = 0
        values /= np.sqrt(np.where(kept > 0, kept, np.inf))[:, None]
        table = raw.moments.table.copy()
        # Without the lost degrees of freedom, the smaller sample would seem to vary less.
        table[3] *= kept * freedom / (freedom - len(basis))
        table[5] *= np.sqrt(kept)
        return cls(values, Moments(table))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def take(self, rows: Indices) -> Self:
        return replace(self, values=self.values[rows], moments=self.moments.take(rows))

    def project(self, weights: Floats, squared: bool = False) -> Floats:
        return weights @ (self.values**2 if squared else self.values)

    def back_project(self, scores: Floats) -> Floats:
        return scores @ self.values.T

    def standardized(self, start: int = 0, stop: int | None = None, first: int = 0) -> Array:
        return self.values[first:, start:stop].astype(np.float32)
