"""A population as the pass sees it: variables to panels, whether from genotypes or a store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol, Self

import numpy as np

from portab.align.variables import Counted
from portab.arrays import Array, Floats, Indices, Scratch
from portab.genotypes.cohort import Cohort
from portab.ld import kernels
from portab.ld.panels import (
    MISSING_STEPS,
    STEPS,
    CallPanel,
    DosagePanel,
    Panel,
    RawPanel,
    ResidualPanel,
    SamplePanel,
    empty_codes,
)
from portab.ld.recycling import Recycler

# Of one read. Smaller ones pass the GIL to and fro; larger ones leave the cache before packing.
_PIECE_BYTES = 4 << 20
_scratch, _packed_scratch = Scratch(), Scratch()


class Population(Protocol):
    @property
    def origin(self) -> object:
        """What it is read from."""

    @property
    def has_individuals(self) -> bool: ...

    @property
    def counted(self) -> Counted:
        """Its allele for each variable."""

    @property
    def bytes_per_variant(self) -> float:
        """Of a panel."""

    def unadjusted(self) -> "Population":
        """With no covariates regressed out, as far as it can undo that."""

    def panel(self, variables: Indices) -> Panel: ...

    def panels(self, alike: Sequence[Self], variables: Indices) -> Sequence[Panel]:
        """Those of several populations with this one's origin and alleles."""

    def dual(self, variables: Indices, scores: Floats) -> Floats:
        """For the projections of one block's weights U, what back-projects to `U @ R`.

        Its product with the projections is then `U @ R @ U'`.
        """


@dataclass(frozen=True, eq=False)
class SamplePopulation:
    origin: Cohort
    columns: Indices  # among the samples that the cohort decodes; a resample repeats some
    basis: Floats | None  # [covariates, samples], orthonormal and centred
    counted: Counted
    memory: Recycler = field(default_factory=Recycler)

    has_individuals = True

    @property
    def bytes_per_variant(self) -> float:
        return (4 if self.origin.dosages else 0.25) * len(self.columns)

    def unadjusted(self) -> Self:
        return replace(self, basis=None)

    def panel(self, variables: Indices) -> SamplePanel:
        return self.panels([self], variables)[0]

    def panels(self, alike: Sequence[Self], variables: Indices) -> list[SamplePanel]:
        read = partial(_read_dosages, memory=self.memory) if self.origin.dosages else _read_calls
        columns = [population.columns.astype(np.uint32) for population in alike]
        raw_panels = read(self.origin, self.counted.take(variables), columns)
        return [
            raw if population.basis is None else ResidualPanel.of(raw, population.basis)
            for population, raw in zip(alike, raw_panels, strict=True)
        ]

    def dual(self, variables: Indices, scores: Floats) -> Floats:
        return scores / (len(self.columns) - 1)


def read_panels(populations: Sequence[Population], variables: Indices) -> list[Panel]:
    """Selections from one cohort share one read."""
    panels: dict[Population, Panel] = {}
    for population in populations:
        if population not in panels:
            alike = [other for other in populations if other.origin is population.origin]
            panels |= zip(alike, population.panels(alike, variables), strict=True)
    return [panels[population] for population in populations]


def _pieces(cohort: Cohort, counted: Counted) -> Iterator[tuple[slice, Array]]:
    """Rows, and their values [rows, decoded samples] with zeros up to a multiple of 4 rows."""
    pooled = counted.ref & cohort.listing.multiallelic[counted.variant]
    count, width, dtype = len(pooled), len(cohort.decoding.samples), cohort.decoding.dtype
    step = max(1, _PIECE_BYTES // (4 * width * np.dtype(dtype).itemsize)) * 4
    for start in range(0, count, step):
        rows, size = slice(start, start + step), min(step, count - start)
        piece = _scratch.array((-(-size // 4) * 4, width), dtype)
        cohort.read(counted.variant[rows], pooled[rows], piece[:size])
        piece[size:] = 0
        yield rows, piece


def _read_calls(cohort: Cohort, counted: Counted, selections: list[Array]) -> list[RawPanel]:
    count = len(counted.variant)
    codes = [empty_codes(count, len(columns)) for columns in selections]
    counts = np.zeros((len(selections), 3, count + 3), np.int64)
    for rows, piece in _pieces(cohort, counted):
        packed = _packed_scratch.array((len(piece) // 4, piece.shape[1]))
        kernels.calls.pack(piece, packed)
        for columns, own_codes, own_counts in zip(selections, codes, counts, strict=True):
            kernels.calls.select(packed, columns, own_codes, own_counts, rows.start)
    return [
        CallPanel.of_counts(
            own_codes,
            len(columns),
            own_counts[:, :count],
            counted.ref,
            cohort.male_share(counted.variant, columns),
        )
        for columns, own_codes, own_counts in zip(selections, codes, counts, strict=True)
    ]


def _gathered(
    cohort: Cohort, counted: Counted, selections: list[Array], memory: Recycler, in_steps: bool
) -> list[Array]:
    """`in_steps` if that is exact: at half the size, more stay in the cache and in memory."""

    def empty(dtype: type) -> list[Array]:
        widths = (DosagePanel.padded(len(columns)) for columns in selections)
        return [memory.empty((len(counted), width), dtype) for width in widths]

    dosages = empty(np.uint16 if in_steps else np.float32)
    for rows, padded in _pieces(cohort, counted):
        piece = padded[: len(counted) - rows.start]
        if in_steps and not all(
            kernels.dosages.gather_steps(piece, columns, STEPS, MISSING_STEPS, own[rows])
            for columns, own in zip(selections, dosages, strict=True)
        ):
            dosages.clear()
            if rows.start:
                return _gathered(cohort, counted, selections, memory, in_steps=False)
            # As for most formats, which need not be read again.
            dosages, in_steps = empty(np.float32), False
        if not in_steps:
            for columns, own in zip(selections, dosages, strict=True):
                kernels.dosages.gather(piece, columns, own[rows])
    return dosages


def _read_dosages(
    cohort: Cohort, counted: Counted, selections: list[Array], memory: Recycler
) -> list[RawPanel]:
    dosages = _gathered(cohort, counted, selections, memory, in_steps=True)
    return [
        DosagePanel.of_dosages(
            own, len(columns), counted.ref, cohort.male_share(counted.variant, columns)
        )
        for columns, own in zip(selections, dosages, strict=True)
    ]


def correlations(population: Population, variables: Indices, panel: Panel) -> Floats:
    """Dense R among a few variables of one block; 0 for those that do not vary."""
    scores = panel.project(np.diag(panel.moments.varies.astype(float)))
    return scores @ population.dual(variables, scores).T


def covariate_basis(covariates: Floats) -> Floats:
    """Orthonormal rows that span the centred columns of `covariates` [samples, k]."""
    centred = covariates - covariates.mean(axis=0)
    centred = centred[:, np.ptp(covariates, axis=0) > 0]
    vectors, sizes, _ = np.linalg.svd(
        centred / np.linalg.norm(centred, axis=0), full_matrices=False
    )
    return np.ascontiguousarray(vectors[:, sizes > 1e-8].T)
