"""Forecast a score's accuracy in the target from its weights and two reference samples.

`hits` and `dense` infer the causal effects that the score implies in the source, window by window,
and measure how the score covaries with them in both populations. `wang` is a closed formula.
All three reduce a window to the same additive sums, named in `SUM_NAMES`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from portab.model.forecast_dense import DenseFit
from portab.model.forecast_hits import HitsFit, correlations, wang_terms

Estimator = Literal["hits", "dense", "wang"]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Number = TypeVar("Number")

FLANK: Mapping[Estimator, int] = {"hits": 100_000, "dense": 150_000, "wang": 100_000}
MIN_SAMPLES = 20

# The digits are the populations (0 source, 1 target) that give the frequencies and the LD.
SUM_NAMES = (
    *(f"{kind}_{a}{b}" for kind in ("covariance", "variance") for a, b in np.ndindex(2, 2)),
    "score_variants",  # with a weight, and varying in the source
    "candidates",  # unscored, measurable in the source and within `span`
    "span",  # bp that the windows answer for
    "marginal_variance",  # sum of var * w² in the source
    "linked_variance",  # its part from variants in strong LD with another of the score; not `dense`
)

_CORE_WIDTH: Mapping[Estimator, int] = {"hits": 100_000, "dense": 500_000, "wang": 100_000}
_MOST_SCORED: Mapping[Estimator, int] = {"hits": 200, "dense": 1000, "wang": 200}
_MOST_UNSCORED: Mapping[Estimator, int] = {"hits": 6000, "dense": 6000, "wang": 20_000}
_MOST_TAGS = 400
_FOLDS = 4
# Per-allele effects have variance (2pq + floor)^power: larger when rare, but bounded.
_PRIOR_POWER = -0.4
_PRIOR_FLOOR = 0.02
_NEGLIGIBLE_R2 = 0.03
_STRONG_R2 = 0.5
_DENSE_NEIGHBOURS = 10.0


@dataclass(frozen=True)
class Sample:
    """One population's genotypes at a window's rows. Both populations count the same allele."""

    standardized: Singles  # [variants, samples]: centred, filled, unit variance; 0 where fixed
    sd: Floats  # D; 0 where fixed
    frequency: Floats
    measurable: Mask  # whether the variant's LD can be measured here


@dataclass(frozen=True)
class Window:
    """The variants to read for some of the score's variants."""

    rows: Indices  # ascending indices into the chromosome's variants
    scored: Mask  # [rows]
    core: Mask  # [rows]: the score variants that this window, and no other, answers for
    block: Mask  # [rows]: in the same block as the core
    thinning: float  # how many of the panel's unscored variants each unscored row stands for


@dataclass(frozen=True)
class Sums:
    """Values [SUM_NAMES] and influences [SUM_NAMES, samples], additive over windows.

    A value's sampling variance is the sum of its squared influences in both populations.
    """

    values: Floats
    source_influence: Floats
    target_influence: Floats

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            self.values + other.values,
            self.source_influence + other.source_influence,
            self.target_influence + other.target_influence,
        )


def choose_estimator(loci: Indices, weights: Floats) -> Estimator:
    """`dense` if the score's weight lies among many other score variants, else `hits`.

    `loci` [m] are sorted `chromosome << 32 | position`. The measure is the number of other
    weighted variants within 100 kb, averaged in proportion to |w|.
    """
    loci, sizes = loci[weights != 0], np.abs(weights[weights != 0])
    reach = FLANK["hits"]
    others = np.searchsorted(loci, loci + reach, "right") - np.searchsorted(loci, loci - reach) - 1
    return "dense" if sizes @ others > _DENSE_NEIGHBOURS * sizes.sum() else "hits"


def plan_windows(
    estimator: Estimator, positions: Indices, scored: Mask, block_ids: Indices
) -> list[Window]:
    """Cut one chromosome into windows; the arguments are [variants], sorted by position.

    Every score variant is in the core of one window, and no core crosses a block boundary.
    Candidates may lie across one, since a boundary does not move a causal variant.
    """
    score_rows = np.flatnonzero(scored)
    breaks = np.flatnonzero(np.diff(block_ids[score_rows])) + 1
    windows = []
    for run in np.split(score_rows, breaks):
        run_positions, start = positions[run], 0
        while start < len(run):
            stop = np.searchsorted(run_positions, run_positions[start] + _CORE_WIDTH[estimator])
            core = run[start : min(int(stop), start + _MOST_SCORED[estimator])]
            windows.append(_window(estimator, core, positions, scored, block_ids))
            start += len(core)
    return windows


def _window(
    estimator: Estimator, core: Indices, positions: Indices, scored: Mask, block_ids: Indices
) -> Window:
    first = np.searchsorted(positions, positions[core[0]] - FLANK[estimator])
    last = np.searchsorted(positions, positions[core[-1]] + FLANK[estimator], "right")
    reach = np.arange(first, last, dtype=np.int64)
    unscored = reach[~scored[reach]]
    kept = _thin(unscored, _MOST_UNSCORED[estimator])
    rows = np.sort(np.concatenate([reach[scored[reach]], kept]))
    return Window(
        rows=rows,
        scored=scored[rows],
        core=scored[rows] & (rows >= core[0]) & (rows <= core[-1]),
        block=block_ids[rows] == block_ids[core[0]],
        thinning=len(unscored) / len(kept) if len(kept) else 1.0,
    )


def _thin(rows: Indices, most: int) -> Indices:
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def window_sums(
    estimator: Estimator,
    window: Window,
    source: Sample,
    target: Sample,
    weights: Floats,
    positions: Indices,
    intervals: bool,
) -> Sums:
    """One window's sums. `weights` are per allele; each sample needs `MIN_SAMPLES` people."""
    sizes = [sample.standardized.shape[1] for sample in (source, target)]
    core = np.flatnonzero(window.core & (weights != 0))
    marginal = (weights * source.sd) ** 2
    values = np.zeros((2, 2, 2))
    influences = [np.zeros((2, 2, 2, size if intervals else 0)) for size in sizes]
    linked = 0.0
    if len(core):
        # Selecting rows by both populations alike keeps the source's noise out of the ratio.
        keep = source.measurable | target.measurable
        if estimator != "dense":
            near = np.abs(positions - positions[core, None]) <= FLANK[estimator]
            r2 = near * correlations(source.standardized, core) ** 2
            linked = marginal[core] @ ((r2[:, weights != 0] > _STRONG_R2).sum(axis=1) > 1)
        if estimator == "hits":
            r2 = np.maximum(r2, near * correlations(target.standardized, core) ** 2)
            keep &= r2.max(axis=0) > _NEGLIGIBLE_R2
        if estimator == "wang":
            values, influences = wang_terms(source, target, weights, core, near, intervals)
        else:
            rows = np.flatnonzero(keep & (source.sd > 0) | (weights != 0))
            values, influences = _implied_terms(
                estimator, window, rows, (source, target), weights, positions, intervals
            )

    ends = positions[window.core][[0, -1]] + np.array([-1, 1]) * FLANK[estimator]
    # Dense windows overlap, so they count their cores alone, unless the core is nearly a point.
    if estimator == "dense" and window.core.sum() >= _DENSE_NEIGHBOURS:
        ends = positions[window.core][[0, -1]]
    inside = (positions >= ends[0]) & (positions <= ends[1])
    counts = [
        np.count_nonzero(marginal[core]),
        np.count_nonzero(inside & source.measurable & ~window.scored) * window.thinning,
        ends[1] - ends[0],
        marginal[core].sum(),
        linked,
    ]
    scaled = [np.zeros((len(SUM_NAMES), each.shape[-1])) for each in influences]
    if intervals:
        for result, each, size in zip(scaled, influences, sizes, strict=True):
            result[:8] = (each - each.mean(axis=-1, keepdims=True)).reshape(8, size) / (size - 1)
    return Sums(np.concatenate([values.ravel(), counts]), *scaled)


def _implied_terms(
    estimator: Estimator,
    window: Window,
    rows: Indices,
    samples: tuple[Sample, Sample],
    weights: Floats,
    positions: Indices,
    intervals: bool,
) -> tuple[Floats, list[Floats]]:
    """Fit the effects that the core's weights imply, and measure them as `_measure` does."""
    source, target = (
        Sample(each.standardized[rows], each.sd[rows], each.frequency[rows], each.measurable[rows])
        for each in samples
    )
    core, score = (weights * window.core)[rows], (weights * window.block)[rows]
    if estimator == "dense":
        tags = _thin(np.flatnonzero(weights[rows] * source.sd), _MOST_TAGS)
    else:
        tags = np.flatnonzero(core)
    covariance, variance = _training_moments(source.standardized, tags)
    prior = source.sd**2 * (source.sd**2 * variance + _PRIOR_FLOOR) ** _PRIOR_POWER
    prior *= np.where(window.scored[rows], 1.0, window.thinning)
    fit: DenseFit | HitsFit
    if estimator == "dense" and len(tags):
        fit = DenseFit(covariance, prior, core * source.sd, tags)
    else:
        near = np.abs(positions[rows] - positions[rows[tags], None]) <= FLANK[estimator]
        fit = HitsFit(covariance, variance, prior, core * source.sd, tags, near)
    per_allele = 1 / np.where(source.sd > 0, source.sd, np.inf)
    values, influences, gradients = _measure(
        (source, target), score, core, fit.effects * per_allele, intervals
    )
    if intervals:
        through_fit = fit.influence(source.standardized, gradients.reshape(4, -1) * per_allele)
        influences[0][0] += through_fit.reshape(2, 2, -1)
    return values, influences


def _training_moments(genotypes: Singles, tags: Indices) -> tuple[Singles, Floats]:
    """Covariances [folds, tags, variants] and variances [folds, variants] without each fold."""
    variants, size = genotypes.shape
    products = np.empty((_FOLDS, len(tags), variants), np.float32)
    sums, squares = np.empty((2, _FOLDS, variants), np.float32)
    for fold in range(_FOLDS):
        part = np.ascontiguousarray(genotypes[:, fold::_FOLDS])
        np.matmul(part[tags], part.T, out=products[fold])
        sums[fold] = part @ np.ones(part.shape[1], np.float32)
        squares[fold] = np.einsum("ij,ij->i", part, part)
    counts = (size - np.bincount(np.arange(size) % _FOLDS)).astype(np.float32)[:, None]
    means = (sums.sum(axis=0) - sums) / counts
    np.subtract(products.sum(axis=0), products, out=products)
    for product, mean, count in zip(products, means, counts, strict=True):
        product /= count
        product -= mean[tags, None] * mean
    variance = ((squares.sum(axis=0) - squares) / counts - means**2).astype(np.float64)
    # What is left of a variant whose carriers are all in the fold is rounding error.
    return products, np.where(variance > 1e-4, variance, 0.0)


def _measure(
    samples: tuple[Sample, Sample], score: Floats, core: Floats, effects: Floats, intervals: bool
) -> tuple[Floats, list[Floats], Floats]:
    """The score's covariance with the effects and with its own core, in each counterfactual.

    Sample i of either population is scored with `effects[i % folds]`, which were fitted without
    source sample i. The source therefore gains nothing from having been fitted to.

    Returns values [2, 2, 2], indexed by (covariance or variance, population of D, population of
    R); each population's influences times n [2, 2, 2, samples], up to a constant; and the
    gradients of the covariances in the effects [2, 2, variants].
    """
    # (a, b, the population whose correlations count, signed standard deviations): where b cannot
    # measure a variant, R_b = R_a - R_a[P, P] + R_b[P, P], with P the variants that it can.
    terms = []
    for a, b in np.ndindex(2, 2):
        terms.append((a, b, a, 1, samples[a].sd))
        if a != b:
            shared = samples[a].sd * samples[b].measurable
            terms += [(a, b, a, -1, shared), (a, b, b, 1, shared)]
    sizes = [sample.standardized.shape[1] for sample in samples]
    values = np.zeros((2, 2, 2))
    influences = [np.zeros((2, 2, 2, size if intervals else 0)) for size in sizes]
    gradients = np.zeros((2, 2, len(score)))
    by_log_sd = np.zeros((2, 2, 2, 2, len(score)))
    columns = np.vstack([score, core, effects])
    partners = np.stack([effects.mean(axis=0), core])
    for index, (sample, size) in enumerate(zip(samples, sizes, strict=True)):
        own = [term for term in terms if term[2] == index]
        stacked = np.concatenate([columns * term[4] for term in own]).astype(np.float32)
        projected = (stacked @ sample.standardized).reshape(len(own), len(columns), size)
        people = np.arange(size)
        # [term, (score, genetic value, core), sample]
        scores = np.stack(
            [projected[:, 0], projected[:, 2 + people % _FOLDS, people], projected[:, 1]], axis=1
        )
        if intervals:
            back = (scores.reshape(-1, size) @ sample.standardized.T).reshape(len(own), 3, -1)
        for number, (a, b, _, sign, sd) in enumerate(own):
            products = sign * scores[number, 0].astype(np.float64) * scores[number, 1:]
            values[:, a, b] += products.sum(axis=1) / (size - 1)
            if intervals:
                influences[index][:, a, b] += products
                with_variants = sign * sd * back[number] / (size - 1)
                gradients[a, b] += with_variants[0]
                # D from a scales up what standardising in this population scaled down.
                change = partners * with_variants[0] + score * with_variants[1:]
                by_log_sd[a, :, a, b] += change
                by_log_sd[index, :, a, b] -= change
    if intervals:
        for influence, sample, gradient in zip(influences, samples, by_log_sd, strict=True):
            halves = (gradient.reshape(8, -1) / 2).astype(np.float32)
            influence += (halves @ sample.standardized**2).reshape(influence.shape)
    return values, influences, gradients


def counterfactuals(
    estimator: Estimator, sums: Mapping[str, Number]
) -> dict[tuple[int, int], Number]:
    """Expected `explained` with frequencies from a and LD from b, keyed (a, b).

    The effects are rescaled to make the score calibrated in the source, so (0, 0) is its variance
    there. The formula is the same for every estimator. It means nothing unless the variances and
    the source's covariance are positive.
    """
    del estimator
    named = cast("Mapping[str, Any]", sums)
    scale = named["variance_00"] / named["covariance_00"]
    return {
        (a, b): (scale * named[f"covariance_{a}{b}"]) ** 2.0 / named[f"variance_{a}{b}"]
        for a in (0, 1)
        for b in (0, 1)
    }


def too_sparse(values: Floats | Sequence[float]) -> bool:
    """Whether the genotypes hold under one usable unscored variant for every two of the score."""
    named = dict(zip(SUM_NAMES, values, strict=True))
    return bool(named["candidates"] == 0 or named["candidates"] < named["score_variants"] / 2)


def candidate_spacing(values: Floats | Sequence[float]) -> float:
    """Mean bp between the usable variants around the score; a few hundred in sequence data."""
    named = dict(zip(SUM_NAMES, values, strict=True))
    return float(named["span"] / max(named["candidates"] + named["score_variants"], 1))


def linked_share(values: Floats | Sequence[float]) -> float:
    """The share of the score's sum of var * w² at r² over 0.5 with another of its variants."""
    named = dict(zip(SUM_NAMES, values, strict=True))
    total = named["marginal_variance"]
    return float(named["linked_variance"] / total) if total > 0 else 0.0
