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
from portab.model.forecast_hits import DIFFUSE, SHARP, HitsFit, correlations, wang_terms

Estimator = Literal["hits", "dense", "wang"]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Number = TypeVar("Number")

FLANK: Mapping[Estimator, int] = {"hits": 100_000, "dense": 150_000, "wang": 100_000}
MIN_SAMPLES = 20

# The digits are the populations (0 source, 1 target) that give the frequencies and the LD.
# `sharp` is for `hits` alone: the covariance if each hit is a close proxy of one causal variant.
_KINDS = ("covariance", "variance", "sharp")
SUM_NAMES = (
    *(f"{kind}_{a}{b}" for kind in _KINDS for a, b in np.ndindex(2, 2)),
    "marginal_sd",  # sum of sd * |w| in the source
    "marginal_variance",  # sum of var * w² in the source
    "linked_variance",  # its part from variants in strong LD with another of the score; not `dense`
    "score_variants",  # with a weight, and varying in the source
    "candidates",  # unscored, measurable in the source and within `span`
    "span",  # bp that the windows answer for
)

_CORE_WIDTH: Mapping[Estimator, int] = {"hits": 100_000, "dense": 500_000, "wang": 100_000}
_MOST_SCORED: Mapping[Estimator, int] = {"hits": 200, "dense": 1000, "wang": 200}
_MOST_UNSCORED: Mapping[Estimator, int] = {"hits": 6000, "dense": 6000, "wang": 20_000}
_MOST_TAGS = 400
_HEAVIEST_TAGS = 100
_FOLDS = 4
# Per-allele effects have variance (2pq + floor)^power: larger when rare, but bounded.
_PRIOR_POWER = -0.4
_PRIOR_FLOOR = 0.02
_NEGLIGIBLE_R2 = 0.03
_STRONG_R2 = 0.5
_DENSE_NEIGHBOURS = 10.0
_SEQUENCE_SPACING = 400  # bp between usable variants in sequence data
# A few hits say little about how even their sizes are, so some of typical evenness are added.
_PRIOR_HITS = 3.0
_PRIOR_EVENNESS = 0.9
_EVENNESS_POWER = 6.0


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
    core = np.flatnonzero(window.core & (weights != 0))
    marginal = np.abs(weights[core]) * source.sd[core]
    sizes = [sample.standardized.shape[1] if intervals else 0 for sample in (source, target)]
    values = np.zeros(len(SUM_NAMES))
    influences = [np.zeros((len(SUM_NAMES), size)) for size in sizes]
    linked = 0.0
    if len(core):
        # Selecting rows by both populations alike keeps the source's noise out of the ratio.
        keep = source.measurable | target.measurable
        if estimator != "dense":
            near = np.abs(positions - positions[core, None]) <= FLANK[estimator]
            r2 = near * correlations(source.standardized, core) ** 2
            linked = marginal**2 @ ((r2[:, weights != 0] > _STRONG_R2).sum(axis=1) > 1)
        if estimator == "hits":
            r2 = np.maximum(r2, near * correlations(target.standardized, core) ** 2)
            keep &= r2.max(axis=0) > _NEGLIGIBLE_R2
        if estimator == "wang":
            terms, by_sample = wang_terms(source, target, weights, core, near, intervals)
        else:
            rows = np.flatnonzero(keep & (source.sd > 0) | (weights != 0))
            terms, by_sample = _implied_terms(
                estimator, window, rows, (source, target), weights, positions, intervals
            )
        values[: terms.size] = terms.ravel()
        for influence, each, size in zip(influences, by_sample, sizes, strict=True):
            influence[: terms.size] = each.reshape(terms.size, size)

    first = SUM_NAMES.index("marginal_sd")
    values[first:] = (
        marginal.sum(),
        marginal @ marginal,
        linked,
        np.count_nonzero(marginal),
        *_coverage(estimator, window, source, positions),
    )
    if intervals:
        by_square = np.stack([marginal / 2, marginal**2]).astype(np.float32)
        influences[0][first : first + 2] = by_square @ source.standardized[core] ** 2
        for influence, size in zip(influences, sizes, strict=True):
            influence -= influence.mean(axis=1, keepdims=True)
            influence /= size - 1
    return Sums(values, *influences)


def _coverage(
    estimator: Estimator, window: Window, source: Sample, positions: Indices
) -> tuple[float, float]:
    """The window's `candidates` and `span`."""
    ends = positions[window.core][[0, -1]]
    # Dense windows overlap, so they count their cores alone, unless the core is nearly a point.
    if estimator != "dense" or window.core.sum() < _DENSE_NEIGHBOURS:
        ends += np.array([-1, 1]) * FLANK[estimator]
    usable = (positions >= ends[0]) & (positions <= ends[1]) & source.measurable & ~window.scored
    return float(usable.sum()) * window.thinning, float(ends[1] - ends[0])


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
    squares = (weights[rows] * source.sd) ** 2
    dense = estimator == "dense" and squares.any()
    tags = _dense_tags(squares) if dense else np.flatnonzero(core)
    covariance, variance = _training_moments(source.standardized, tags)
    prior = source.sd**2 * (source.sd**2 * variance + _PRIOR_FLOOR) ** _PRIOR_POWER
    # On a sparse panel each unscored variant also stands for those that were not genotyped.
    usable = int(np.count_nonzero(samples[0].measurable & ~window.scored))
    expected = float(np.ptp(positions) / _SEQUENCE_SPACING - window.scored.sum())
    prior *= np.where(window.scored[rows], 1.0, max(window.thinning, expected / max(usable, 1)))
    fits: list[DenseFit | HitsFit]
    if dense:
        shares = squares[tags] / squares.sum()
        fits = [DenseFit(covariance, variance, prior, core * source.sd, shares, tags)]
    else:
        near = np.abs(positions[rows] - positions[rows[tags], None]) <= FLANK[estimator]
        fits = [
            HitsFit(covariance, variance, prior, core * source.sd, tags, near, power)
            for power in (DIFFUSE, SHARP)
        ]
    per_allele = 1 / np.where(source.sd > 0, source.sd, np.inf)
    partners = [fit.effects * per_allele for fit in fits]
    partners.insert(_KINDS.index("variance"), np.tile(core, (_FOLDS, 1)))
    values, influences, gradients = _measure((source, target), score, np.stack(partners), intervals)
    if intervals:
        for fit, influence in zip(fits, influences[0][::2], strict=True):
            through_fit = fit.influence(source.standardized, gradients.reshape(4, -1) * per_allele)
            influence += through_fit.reshape(2, 2, -1)
    return values, influences


def _dense_tags(squares: Floats) -> Indices:
    """The variants with the largest var * w², and an even spread of the score's others."""
    order = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)]
    others = _thin(np.sort(order[_HEAVIEST_TAGS:]), _MOST_TAGS - _HEAVIEST_TAGS)
    return np.sort(np.concatenate([order[:_HEAVIEST_TAGS], others]))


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
    samples: tuple[Sample, Sample], score: Floats, partners: Floats, intervals: bool
) -> tuple[Floats, list[Floats], Floats]:
    """The score's covariance with each of `partners` [kinds, folds, variants], all per allele.

    Sample i of either population is scored with fold `i % folds`, whose effects were fitted
    without source sample i. The source therefore gains nothing from having been fitted to.

    Returns values [kinds, 2, 2], indexed by (kind, population of D, population of R); each
    population's influences times n [kinds, 2, 2, samples], up to a constant; and the values'
    gradients in a partner [2, 2, variants].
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
    kinds, _, variants = partners.shape
    values = np.zeros((kinds, 2, 2))
    influences = [np.zeros((kinds, 2, 2, size if intervals else 0)) for size in sizes]
    gradients = np.zeros((2, 2, variants))
    by_log_sd = np.zeros((2, kinds, 2, 2, variants))
    columns = np.vstack([score, *partners]).astype(np.float32)
    mean_partners = partners.mean(axis=1)
    for index, (sample, size) in enumerate(zip(samples, sizes, strict=True)):
        own = [term for term in terms if term[2] == index]
        stacked = np.concatenate([columns * term[4].astype(np.float32) for term in own])
        projected = (stacked @ sample.standardized).reshape(len(own), len(columns), size)
        people = np.arange(size)
        by_kind = 1 + _FOLDS * np.arange(kinds)[:, None] + people % _FOLDS
        # [term, the score and then each partner, sample]
        scores = np.concatenate([projected[:, :1], projected[:, by_kind, people]], axis=1)
        if intervals:
            back = scores.reshape(-1, size) @ sample.standardized.T
            back = back.reshape(len(own), kinds + 1, variants)
        for number, (a, b, _, sign, sd) in enumerate(own):
            products = sign * scores[number, 0].astype(np.float64) * scores[number, 1:]
            values[:, a, b] += products.sum(axis=1) / (size - 1)
            if intervals:
                influences[index][:, a, b] += products
                with_variants = sign * sd * back[number] / (size - 1)
                gradients[a, b] += with_variants[0]
                # D from a scales up what standardising in this population scaled down.
                change = mean_partners * with_variants[0] + score * with_variants[1:]
                by_log_sd[a, :, a, b] += change
                by_log_sd[index, :, a, b] -= change
    if intervals:
        for influence, sample, gradient in zip(influences, samples, by_log_sd, strict=True):
            halves = (gradient.reshape(-1, variants) / 2).astype(np.float32)
            influence += (halves @ sample.standardized**2).reshape(influence.shape)
    return values, influences, gradients


def counterfactuals(
    estimator: Estimator, sums: Mapping[str, Number]
) -> dict[tuple[int, int], Number]:
    """Expected `explained` with frequencies from a and LD from b, keyed (a, b).

    The effects are rescaled to make the score calibrated in the source, so (0, 0) is its variance
    there. The result means nothing unless the variances and the source's covariance are positive.
    """
    named = cast("Mapping[str, Any]", sums)
    covariance = {(a, b): named[f"covariance_{a}{b}"] for a in (0, 1) for b in (0, 1)}
    if estimator == "hits":
        # Hits of one size all lie just past the threshold, as when many small effects add up by
        # chance. Where sizes vary, the score's variance is in strong hits, which are well placed.
        even = named["marginal_sd"] ** 2.0 / named["marginal_variance"]
        evenness = (even + _PRIOR_HITS * _PRIOR_EVENNESS) / (named["score_variants"] + _PRIOR_HITS)
        for (a, b), diffuse in covariance.items():
            sharp = named[f"sharp_{a}{b}"]
            covariance[a, b] = sharp + (diffuse - sharp) * evenness**_EVENNESS_POWER
    scale = named["variance_00"] / covariance[0, 0]
    return {
        (a, b): (scale * value) ** 2.0 / named[f"variance_{a}{b}"]
        for (a, b), value in covariance.items()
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
