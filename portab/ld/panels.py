"""Standardized genotypes Z [variants, samples] of a few variants, as products with Z."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from portab.arrays import Array, Floats, Indices, Mask
from portab.genotypes.protocol import MISSING
from portab.ld import kernels
from portab.ld.moments import Moments

LANES, WIDE_LANES, MOST_LANES = 4, 8, 16  # rows of weights that a kernel takes at once
STEPS, MISSING_STEPS = 16384, 65535  # of an allele, in which a .pgen holds its dosages
_ROUNDING = 1e-10  # of a variance: what covariates leave of a variant that they explain wholly
_TILE = 1024  # rows of 64 samples, which stay in the cache


class Panel(ABC):
    moments: Moments

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of samples."""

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
    def standardized(
        self, start: int = 0, stop: int | None = None, first: int = 0, dtype: type = np.float32
    ) -> Array:
        """Some columns of Z, from variant `first` on, which is a multiple of 4."""


def empty_codes(variants: int, samples: int) -> Array:
    codes = np.empty((-(-variants // 16) * 4, -(-samples // 64) * 64), np.uint8)
    codes[variants // 4 :] = 0
    return codes


@dataclass(frozen=True, eq=False)
class RawPanel(SamplePanel):
    """Genotypes as read. `mean` is theirs; `scale` is negative where the other allele counts."""

    data: Array
    samples: int
    mean: Floats
    scale: Floats
    moments: Moments

    @classmethod
    def of(cls, data: Array, samples: int, moments: Moments, ref: Mask) -> Self:
        """`moments` are those of the data; `ref` says where the other allele is to count."""
        scale = (1.0 - 2 * ref) / np.where(moments.varies, moments.filled_sd, np.inf)
        return cls(data, samples, 2 * moments.frequency, scale, moments.of_other_allele(ref))

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    @property
    def width(self) -> int:
        return self.samples

    @property
    def _complete(self) -> bool:
        return bool((self.moments.called == self.samples).all())

    def _taken(self, data: Array, rows: Indices) -> Self:
        moments = self.moments.take(rows)
        return replace(
            self, data=data, mean=self.mean[rows], scale=self.scale[rows], moments=moments
        )

    def _in_lanes(
        self, by_lanes: Mapping[int, Callable[..., None]], rows: Floats, width: int, *more: object
    ) -> Floats:
        """Each step takes the narrowest kernel that holds the rest of the rows, or the widest."""
        rows, out, start = np.ascontiguousarray(rows), np.empty((len(rows), width)), 0
        while start < len(rows):
            lanes = min((n for n in by_lanes if start + n >= len(rows)), default=max(by_lanes))
            step = slice(start, start + lanes)
            by_lanes[lanes](self.data, self.mean, self.scale, *more, rows[step], out[step])
            start += lanes
        return out


class CallPanel(RawPanel):
    @classmethod
    def of_counts(
        cls, codes: Array, samples: int, counts: Indices, ref: Mask, male_share: Floats
    ) -> Self:
        one, two, missing = counts
        called, total = samples - missing, one + 2 * two
        divisor = np.maximum(called, 1)
        squares = (called * (one + 4 * two) - total * total) / divisor
        moments = Moments.of_sums(called, total / divisor, squares, samples, male_share)
        return cls.of(codes, samples, moments, ref)

    def take(self, rows: Indices) -> Self:
        codes = empty_codes(len(rows), self.samples)
        codes[:] = 0
        kernels.calls.take_codes(self.data.view(np.uint64), rows, codes.view(np.uint64))
        return self._taken(codes, rows)

    def project(self, weights: Floats, squared: bool = False) -> Floats:
        calls = kernels.calls
        by_lanes = {LANES: calls.project_codes, WIDE_LANES: calls.project_codes_wide}
        return self._in_lanes(by_lanes, weights, self.samples, self._complete, squared)

    def back_project(self, scores: Floats) -> Floats:
        calls = kernels.calls
        by_lanes = {LANES: calls.back_project_codes, WIDE_LANES: calls.back_project_codes_wide}
        return self._in_lanes(by_lanes, scores, len(self.mean), self._complete)

    def standardized(
        self, start: int = 0, stop: int | None = None, first: int = 0, dtype: type = np.float32
    ) -> Array:
        mean, scale = self.mean[first:], self.scale[first:]
        out: Array = np.empty((len(mean), len(range(self.samples)[start:stop])), dtype)
        calls = kernels.calls
        expand = calls.expand_codes if dtype == np.float32 else calls.expand_exactly
        expand(self.data[first // 4 :], mean, scale, start, out)
        return out


def _missing_in(dosages: Array) -> float:
    return float(MISSING_STEPS if dosages.dtype == np.uint16 else MISSING)


class DosagePanel(RawPanel):
    """Its data are float32, or uint16 in steps; `mean` and `scale` are in the same unit."""

    @staticmethod
    def padded(samples: int) -> int:
        """The number of columns that its data need."""
        return -(-samples // 8) * 8

    @classmethod
    def of_dosages(cls, dosages: Array, samples: int, ref: Mask, male_share: Floats) -> Self:
        """This fills the padding of `dosages`."""
        assert dosages.shape[1] == cls.padded(samples)
        dosages[:, samples:] = _missing_in(dosages)
        sums, unit = np.empty((3, len(dosages))), STEPS if dosages.dtype == np.uint16 else 1
        kernels.dosages.dosage_moments(dosages, _missing_in(dosages), sums)
        called, mean, squares = sums
        moments = Moments.of_sums(called, mean / unit, squares / unit**2, samples, male_share)
        panel = cls.of(dosages, samples, moments, ref)
        return replace(panel, mean=mean, scale=panel.scale / unit)

    def take(self, rows: Indices) -> Self:
        return self._taken(self.data[rows], rows)

    @property
    def _gaps(self) -> tuple[float, bool]:
        return _missing_in(self.data), self._complete

    def project(self, weights: Floats, squared: bool = False) -> Floats:
        by_lanes = {MOST_LANES: kernels.dosages.project_dosages}
        return self._in_lanes(by_lanes, weights, self.samples, *self._gaps, squared)

    def back_project(self, scores: Floats) -> Floats:
        by_lanes = {LANES: kernels.dosages.back_project_dosages}
        return self._in_lanes(by_lanes, scores, len(self.mean), *self._gaps)

    def standardized(
        self, start: int = 0, stop: int | None = None, first: int = 0, dtype: type = np.float32
    ) -> Array:
        dosages = self.data[first:, : self.samples][:, start:stop]
        values: Array = dosages - self.mean[first:, None].astype(dtype)
        values *= self.scale[first:, None].astype(dtype)
        values[dosages == _missing_in(dosages)] = 0
        return values


@dataclass(frozen=True, eq=False)
class ResidualPanel(SamplePanel):
    """Genotypes with covariates regressed out: Z is `(raw - loadings' @ basis) * rescale`."""

    raw: RawPanel
    basis: Floats  # [covariates, samples], orthonormal and centred
    loadings: Floats  # [covariates, variants]
    rescale: Floats
    moments: Moments

    @classmethod
    def of(cls, raw: RawPanel, basis: Floats) -> Self:
        loadings, freedom = raw.back_project(basis), raw.samples - 1
        kept = raw.moments.varies - np.einsum("ij,ij->j", loadings, loadings) / freedom
        kept[kept < _ROUNDING] = 0
        moments = replace(
            raw.moments,
            # Without the lost degrees of freedom, the smaller sample would seem to vary less.
            variance=raw.moments.variance * (kept * freedom / (freedom - len(basis))),
            filled_sd=raw.moments.filled_sd * np.sqrt(kept),
        )
        return cls(raw, basis, loadings, np.where(kept > 0, kept, np.inf) ** -0.5, moments)

    @property
    def nbytes(self) -> int:
        return self.raw.nbytes + self.loadings.nbytes

    @property
    def width(self) -> int:
        return self.raw.samples

    def take(self, rows: Indices) -> Self:
        raw, moments = self.raw.take(rows), self.moments.take(rows)
        return type(self)(raw, self.basis, self.loadings[:, rows], self.rescale[rows], moments)

    def _residual(self, scores: Floats) -> Floats:
        return scores - scores @ self.basis.T @ self.basis

    def project(self, weights: Floats, squared: bool = False) -> Floats:
        if not squared:
            return self._residual(self.raw.project(weights * self.rescale))
        # Only standard errors need the squares, and float32 is enough for them.
        scaled = (weights * self.rescale**2).astype(np.float32)
        loadings, basis = self.loadings.T.astype(np.float32), self.basis.astype(np.float32)
        out, step = np.empty((len(weights), self.raw.samples)), 64 * (1 + _TILE // len(loadings))
        for start in range(0, self.raw.samples, step):
            tile = self.raw.standardized(start, start + step)
            tile -= loadings @ basis[:, start : start + step]
            out[:, start : start + step] = scaled @ np.square(tile, out=tile)
        return out

    def back_project(self, scores: Floats) -> Floats:
        return self.raw.back_project(self._residual(scores)) * self.rescale

    def standardized(
        self, start: int = 0, stop: int | None = None, first: int = 0, dtype: type = np.float32
    ) -> Array:
        values = self.raw.standardized(start, stop, first, dtype)
        values -= self.loadings[:, first:].T @ self.basis[:, start:stop]
        values *= self.rescale[first:, None]
        return values
