"""One chromosome's sums: fit the prior on a survey of its windows, then visit the score's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from portab.arrays import Floats, Indices
from portab.model.causal import forms
from portab.model.causal.directions import Observation, find_directions
from portab.model.causal.forms import Effects, Samples
from portab.model.causal.from_gwas import GwasEffects, Map, fit_prior
from portab.model.causal.from_weights import Kind, WeightEffects, Weighting
from portab.model.causal.inputs import (
    Gwas,
    Sample,
    Window,
    divide,
    plan_windows,
    thin,
    window_starts,
)
from portab.model.causal.sums import COVARIANCE, FORMS, IMPLIED, MEASURED, VARIANCE, Sums, total

SURVEYED_WINDOWS = 40
# The median gap between common variants is some 200 bp in sequence, and 1,500 bp in HapMap3.
_SEQUENCE_GAP = 800
_ROWS_A_READ = 4000
_TWIN_ROWS, _TWIN_DISTANCE = 600, 0.05
NO_TWINS = np.zeros(0, np.int64), np.zeros(0, np.int64)


@dataclass(frozen=True)
class Chromosome:
    """The score's variants and all others that pass `are_candidates`, sorted by position."""

    number: int
    positions: Indices
    weights: Floats  # per allele; 0 where unscored
    # The genotypes of a population (0 source, 1 target) at ascending rows. Threads may call it.
    read: Callable[[int, Indices], Sample]
    sizes: tuple[int, int]  # the people that `read` gives
    source_gwas: Gwas | None = None
    target_gwas: Gwas | None = None


@dataclass(frozen=True)
class Evidence:
    """What the source's effects are inferred from."""

    kind: Kind  # from `choose_kind`, on the whole score
    has_gwas: bool = False
    independent: bool = False  # the source's GWAS did not train the score
    cut_down: bool = False  # see `is_cut_down`

    @property
    def uses_gwas(self) -> bool:
        return self.has_gwas and not self.cut_down

    @property
    def uses_weights(self) -> bool:
        return self.independent or not self.uses_gwas


def is_cut_down(rows: int, weak_rows: int, score_rows: int, kind: Kind) -> bool:
    """Whether a whole GWAS table holds only the score's hits, or only rows with a small p-value.

    `weak_rows` have |z| < 1, as two thirds do by chance. Such a table measures Cov(g, S), but says
    neither where the causal variants are nor how much selection has flattered the score.
    """
    return weak_rows < 0.1 * rows or (kind != "dense" and rows < 2 * score_rows)


def chromosome_sums(
    chromosome: Chromosome,
    evidence: Evidence,
    intervals: bool,
    mapped: Map = map,
    progress: Callable[[int, int], None] = lambda done, count: None,
) -> Sums:
    """`mapped` is `map`, or a pool's that keeps the order. It is never called from a worker."""
    positions, scored = chromosome.positions, chromosome.weights != 0
    windows = plan_windows(positions, scored, window_starts(positions[scored]))
    gwas = chromosome.source_gwas if evidence.has_gwas and windows else None
    surveyed, prior = {}, None
    if gwas and evidence.uses_gwas:
        surveyed = _survey(chromosome, gwas, mapped)
        prior = fit_prior(list(surveyed.values()), mapped)
    weighting = _weighting(chromosome, evidence.kind) if evidence.uses_weights and windows else None

    twins = _twins(chromosome) if windows else NO_TWINS

    def visit(window: Window) -> Sums:
        rows = window.rows
        samples = chromosome.read(0, rows), chromosome.read(1, rows)
        sides = [side and side.take(rows) for side in (gwas, chromosome.target_gwas)]
        near, weights = samples[0].take(window.near), chromosome.weights[rows]
        from_gwas = from_weights = None
        if prior and sides[0]:
            observed = surveyed.pop(window.start, None)
            observed = observed or _observe(near, sides[0].take(window.near))
            from_gwas = GwasEffects(near, *observed, prior)
        if weighting and (weights[window.near] * near.sd).any():
            from_weights = WeightEffects(near, weights[window.near], weighting)
        loci = chromosome.number << 32 | positions[rows]
        posteriors = from_gwas, from_weights
        return window_sums(window, loci, samples, weights, posteriors, sides, intervals, twins)

    parts = [Sums.empty(*(size * intervals for size in chromosome.sizes))]
    for done, sums in enumerate(mapped(visit, windows), 1):
        parts = [*parts, sums] if len(parts) < 20 else [total([*parts, sums])]
        progress(done, len(windows))
    return total(parts)


def _observe(source: Sample, gwas: Gwas) -> Observation:
    return find_directions(source, gwas).observe(source, gwas)


def _survey(chromosome: Chromosome, gwas: Gwas, mapped: Map) -> dict[int, Observation]:
    """By start, the windows for the prior. The score's own were chosen for their signal."""
    positions = chromosome.positions
    starts = thin(window_starts(positions[gwas.listed]), SURVEYED_WINDOWS)

    def observe(window: Window) -> Observation:
        return _observe(chromosome.read(0, window.rows), gwas.take(window.rows))

    windows = plan_windows(positions, np.zeros(len(positions), bool), starts)
    return dict(zip(starts.tolist(), mapped(observe, windows), strict=True))


def _twins(chromosome: Chromosome) -> tuple[Indices, Indices]:
    """The places of the people whom both panels hold, known by their genotypes and not their IDs.

    The effects are fitted to them, which flatters the target as it does the source.
    """
    rows = thin(np.arange(len(chromosome.positions)), _TWIN_ROWS)
    samples = chromosome.read(0, rows), chromosome.read(1, rows)
    varying = np.flatnonzero(samples[0].sd * samples[1].sd)
    source, target = (
        (sample.standardized * sample.sd[:, None] + 2 * sample.frequency[:, None])[varying]
        for sample in samples
    )
    nearest, distance = np.empty(target.shape[1], np.int64), np.empty((3, target.shape[1]))
    for part in np.array_split(np.arange(target.shape[1]), target.shape[1] // 500 + 1):
        apart = (source**2).sum(axis=0) - 2 * target[:, part].T @ source
        apart += (target[:, part] ** 2).sum(axis=0)[:, None]
        nearest[part] = apart.argmin(axis=1)
        distance[:, part] = np.partition(apart, [0, 1, source.shape[1] // 2])[
            :, [0, 1, source.shape[1] // 2]
        ].T
    closest, second, typical = distance
    alike = closest < _TWIN_DISTANCE * typical
    # On a short stretch, strangers look alike too, and then like several of the source's people.
    twins = np.flatnonzero(
        alike if alike.all() else alike & (second > 3 * _TWIN_DISTANCE * typical)
    )
    return nearest[twins], twins


def _weighting(chromosome: Chromosome, kind: Kind) -> Weighting:
    if kind == "dense":
        return Weighting(None)
    rows = np.flatnonzero(chromosome.weights)
    parts = np.array_split(rows, len(rows) // _ROWS_A_READ + 1)
    sd = np.concatenate([chromosome.read(0, part).sd for part in parts])
    return Weighting.of_selected(chromosome.positions[rows], chromosome.weights[rows] * sd)


def window_sums(
    window: Window,
    loci: Indices,
    samples: Samples,
    weights: Floats,
    posteriors: tuple[Effects | None, Effects | None],
    sides: list[Gwas | None],
    intervals: bool,
    twins: tuple[Indices, Indices] = NO_TWINS,
) -> Sums:
    """Arrays are at the window's rows. `posteriors` come from the GWAS and from the weights."""
    source = samples[0]
    core = np.zeros(len(weights))
    core[window.core] = weights[window.core]
    values, spread, exposure = np.zeros(len(FORMS)), np.zeros((2, 4, 4)), np.zeros((4, 4))
    influences = [np.zeros((len(FORMS), sample.size * intervals)) for sample in samples]

    def keep(place: slice, form: forms.Form) -> None:
        values[place] = form.values.ravel()
        for influence, own in zip(influences, form.influences, strict=True):
            influence[place] = own.reshape(4, own.shape[-1])

    keep(VARIANCE, forms.form(samples, core, weights, intervals))
    effects = np.zeros(len(weights))
    # The GWAS comes last, so that where there is one its effects stay for what follows.
    for number, place in ((1, IMPLIED), (0, COVARIANCE)):
        if posterior := posteriors[number]:
            effects[window.near] = posterior.mean
            held_out = posterior.held_out, np.zeros(samples[1].size)
            held_out[1][twins[1]] = posterior.held_out[twins[0]]
            keep(place, form := forms.form(samples, core, effects, intervals, held_out))
            if intervals:
                gradients = form.gradients.reshape(4, -1)[:, window.near]
                spread[number], through_fit = posterior.errors(gradients)
                influences[0][place] += through_fit
                shape = divide(source.prior_shape, source.sd**2)[window.near]
                exposure = (gradients * shape) @ gradients.T
    noise, omitted, training = np.zeros(2), np.zeros(2), np.zeros((4, 4))
    for side, (sample, gwas) in enumerate(zip(samples, sides, strict=True)):
        if gwas:
            measured = forms.measured(sample, gwas, weights, window, effects, intervals)
            values[MEASURED][side], noise[side] = measured.value, measured.noise
            influences[side][MEASURED][side], omitted[side] = measured.influence, measured.omitted
    if sides[0]:
        training = forms.training_products(source, sides[0], weights, window)
    gaps = np.diff(np.unique(loci[window.near][source.measurable[window.near]]))
    is_sequence = len(gaps) >= 20 and np.median(gaps) <= _SEQUENCE_GAP
    density = (core**2 @ source.sd**2) * np.array([1, is_sequence])
    return Sums(
        np.array([loci[0] >> 32 << 32 | window.start]), values[None], noise[None],
        influences[0], influences[1], spread, exposure, omitted, training, density,
    )  # fmt: skip
