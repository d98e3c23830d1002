"""Forecast a score's accuracy in the target from its weights and two reference samples.

`hits`, `clumped` and `dense` infer the causal effects that the score implies in the source, window
by window, and measure how the score covaries with them in both populations. `wang` is a closed
formula. All reduce a window to the same additive sums, named in `SUM_NAMES`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

import numpy as np

from portab.arrays import Floats, Indices, Mask
from portab.model.forecast_dense import JOINT, MARGINAL, Weighting
from portab.model.forecast_hits import correlations, wang_terms
from portab.model.forecast_implied import implied_terms
from portab.model.forecast_inputs import Sample, Window, thin

Estimator = Literal["hits", "clumped", "dense", "wang"]
Number = TypeVar("Number")

FLANK: Mapping[Estimator, int] = {
    "hits": 100_000,
    "clumped": 150_000,
    "dense": 150_000,
    "wang": 100_000,
}
MIN_SAMPLES = 20
# With more people, time and memory would grow while the error stayed that of the assumptions.
MOST_SAMPLES = 5000

# The digits are the populations (0 source, 1 target) that give the frequencies and the LD.
# `sharp` is for `hits` alone: the covariance if each hit is a close proxy of one causal variant.
_KINDS = ("covariance", "variance", "sharp")
SUM_NAMES = (
    *(f"{kind}_{a}{b}" for kind in _KINDS for a, b in np.ndindex(2, 2)),
    "marginal_sd",  # sum of sd * |w| in the source
    "marginal_variance",  # sum of var * w² in the source
    "linked_variance",  # its part from variants in strong LD with another of the hits
    "score_variants",  # with a weight, and varying in the source
    "candidates",  # unscored, measurable in the source and within `span`
    "span",  # bp that the windows answer for
)

# The estimators for crowded scores, which fit a whole window at once.
WEIGHTINGS: Mapping[Estimator, Weighting] = {"clumped": MARGINAL, "dense": JOINT}
CROWDED_NEIGHBOURS = 10
MOST_CANDIDATES = {"hits": 6000, "clumped": 6000, "dense": 6000, "wang": 20_000}  # in one window

_SMALL_SHARE = 0.095
_NEGLIGIBLE_R2 = 0.03
_STRONG_R2 = 0.5
# A few hits say little about how even their sizes are, so some of typical evenness are added.
_PRIOR_HITS = 3.0
_PRIOR_EVENNESS = 0.9
_EVENNESS_POWER = 6.0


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


def is_crowded(loci: Indices, weights: Floats) -> bool:
    """Whether the score's weight lies among many other score variants.

    `loci` [m] are sorted `chromosome << 32 | position`. The measure is the number of other
    weighted variants within 100 kb, averaged in proportion to |w|.
    """
    loci, sizes = loci[weights != 0], np.abs(weights[weights != 0])
    reach = FLANK["hits"]
    others = np.searchsorted(loci, loci + reach, "right") - np.searchsorted(loci, loci - reach) - 1
    return bool(sizes @ others > CROWDED_NEIGHBOURS * sizes.sum())


def choose_estimator(loci: Indices, weights: Floats) -> Estimator:
    """`hits`, or for a crowded score `clumped` if selection has removed its small weights.

    Shrunken weights are commonest near 0, which puts at least a tenth under a fifth of the median.
    """
    if not is_crowded(loci, weights):
        return "hits"
    sizes = np.abs(weights[weights != 0])
    # Rounding can remove the smallest weights too; the mean is then far above the median.
    small = np.mean(sizes < max(0.2 * float(np.median(sizes)), 0.1 * sizes.mean()))
    by_chance = 3 * np.sqrt(_SMALL_SHARE / len(sizes))
    return "clumped" if small < _SMALL_SHARE - by_chance else "dense"


def are_candidates(estimator: Estimator, varies: Mask, measurable: Sequence[Mask]) -> Mask:
    """Which unscored variants may be causal, from whether they vary in the source.

    Selecting by both populations' `measurable` alike keeps the source's noise out of the ratio.
    """
    return varies if estimator == "wang" else varies & (measurable[0] | measurable[1])


def plan_windows(
    estimator: Estimator, positions: Indices, scored: Mask, block_ids: Indices
) -> list[Window]:
    """Cut one chromosome into windows; the arguments are [variants], sorted by position.

    The variants are the score's and those for which `are_candidates` holds.
    Every score variant is in the core of one window, and no core crosses a block boundary.
    Candidates may lie across one, since a boundary does not move a causal variant.
    """
    score_rows = np.flatnonzero(scored)
    breaks = np.flatnonzero(np.diff(block_ids[score_rows])) + 1
    width, most = (500_000, 1000) if estimator in WEIGHTINGS else (100_000, 200)
    windows = []
    for run in np.split(score_rows, breaks):
        run_positions, start = positions[run], 0
        while start < len(run):
            stop = np.searchsorted(run_positions, run_positions[start] + width)
            core = run[start : min(int(stop), start + most)]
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
    kept = thin(unscored, MOST_CANDIDATES[estimator])
    rows = np.sort(np.concatenate([reach[scored[reach]], kept]))
    return Window(
        rows=rows,
        scored=scored[rows],
        core=scored[rows] & (rows >= core[0]) & (rows <= core[-1]),
        block=block_ids[rows] == block_ids[core[0]],
        thinning=len(unscored) / len(kept) if len(kept) else 1.0,
    )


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
        samples, rows = (source, target), np.arange(len(weights))
        if estimator not in WEIGHTINGS:
            near = np.abs(positions - positions[core, None]) <= FLANK[estimator]
            r2 = near * correlations(source.standardized, core) ** 2
            linked = marginal**2 @ ((r2[:, weights != 0] > _STRONG_R2).sum(axis=1) > 1)
        if estimator == "hits":
            r2 = np.maximum(r2, near * correlations(target.standardized, core) ** 2)
            rows = np.flatnonzero((r2.max(axis=0) > _NEGLIGIBLE_R2) | (weights != 0))
        if estimator == "wang":
            terms, by_sample = wang_terms(source, target, weights, core, near, intervals)
        else:
            model = WEIGHTINGS.get(estimator, FLANK[estimator])
            terms, by_sample = implied_terms(
                window, rows, samples, weights, positions, model, intervals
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
    if estimator not in WEIGHTINGS or window.core.sum() < CROWDED_NEIGHBOURS:
        ends += np.array([-1, 1]) * FLANK[estimator]
    usable = (positions >= ends[0]) & (positions <= ends[1]) & source.measurable & ~window.scored
    return float(usable.sum()) * window.thinning, float(ends[1] - ends[0])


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
