"""The sums that the diagnostics read."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from portab.align.scores import AlignedScore
from portab.arrays import Floats, Indices, Mask, stretches
from portab.ld.moments import RARE_FREQUENCY, Moments
from portab.ld.sweep import Survey
from portab.model.entries import population_of
from portab.model.sums import (
    FREQUENCY_BINS,
    POOR_CALL_RATE,
    Checks,
    OutsideScore,
    PopulationChecks,
    RareChecks,
    Share,
)
from portab.parallel import Workers
from portab.study.study import Study

_TELLING_DISTANCE = 0.2  # of a frequency from one half


def opposed(one: Floats, other: Floats) -> Floats:
    """How many frequencies are far from one half in both, and how many on opposite sides."""
    telling = np.minimum(np.abs(one - 0.5), np.abs(other - 0.5)) > _TELLING_DISTANCE
    opposite = telling & ((one > 0.5) != (other > 0.5))
    return np.array([np.count_nonzero(telling), np.count_nonzero(opposite)], float)


def usable_places(study: Study, score: AlignedScore, survey: Survey) -> Indices:
    """Of those of the score's variables that this run measured."""
    chosen, scope = np.zeros(len(score.variables), bool), study.in_scope(score.variables)
    chosen[scope] = survey.usable[score.variables[scope]]
    return np.flatnonzero(chosen)


def tally_checks(
    study: Study, survey: Survey, score: AlignedScore, per_sd: bool, workers: Workers
) -> Checks:
    places, palindromic = usable_places(study, score, survey), study.variants.pairs.is_palindromic

    def tally(stretch: slice) -> Checks:
        rows = places[stretch]
        variables = score.variables[rows]
        checks = _tally(
            [whole.take(variables) for whole in survey.moments],
            score.weights[rows],
            {side: effects.values[rows] for side, effects in score.effects.items()},
            palindromic[study.counted[-1].variant[variables]],
            per_sd,
            _outside_score(score, rows),
        )
        hard_called = [
            selection.hard_called(counted.variant[variables])
            for selection, counted in zip(study.selections, study.counted, strict=True)
        ]
        return replace(checks, hard_called=np.array(hard_called, float))

    checks = reduce(operator.add, workers.map(tally, stretches(len(places))))
    unestimated = {}
    for side, effects in score.effects.items():
        if effects.is_marginal:
            moments = survey.moments[population_of(side, len(survey.moments))]
            variance = 1 if per_sd else moments.variance[score.variables[places]]
            sizes = variance * score.weights[places] ** 2
            unestimated[side] = Share(sizes @ ~effects.listed[places], sizes.sum())
    return replace(checks, unestimated=unestimated)


def _outside_score(score: AlignedScore, rows: Indices) -> OutsideScore:
    outside = ~score.in_score[rows]
    listed = [effects.listed[rows] for effects in score.effects.values()]
    in_one = outside & (listed[0] != listed[-1]) if listed else outside
    return OutsideScore(np.count_nonzero(outside), np.count_nonzero(in_one))


def _tally(
    moments: Sequence[Moments],
    weights: Floats,
    effects: Mapping[str, Floats],
    palindromic: Mask,
    per_sd: bool,
    outside_score: OutsideScore,
) -> Checks:
    squares = weights**2
    typical = np.ones(len(weights)) if per_sd else sum(x.variance for x in moments) / len(moments)
    sizes = typical * squares
    vectors = np.array([weights, *effects.values()])
    checks = Checks(
        size=sizes.sum(),
        variants=np.array(len(weights), float),
        populations={p: _population(own, squares, sizes) for p, own in enumerate(moments)},
        products=vectors * typical @ vectors.T,
        shared_variants=np.count_nonzero(weights * vectors[1:], axis=1).astype(float),
        outside_score=outside_score,
    )
    if len(moments) == 1:
        return checks
    rare = np.logical_or(*(x.varies & (x.minor_frequency < RARE_FREQUENCY) for x in moments))
    misses = typical * ((weights - vectors[1:]) ** 2).sum(axis=0) if effects else sizes
    source, target = (own.frequency for own in moments)
    bins = [
        np.minimum(p * FREQUENCY_BINS, FREQUENCY_BINS - 1).astype(int) for p in (source, target)
    ]
    counts = np.bincount(bins[0] * FREQUENCY_BINS + bins[1], minlength=FREQUENCY_BINS**2)
    return replace(
        checks,
        rare=RareChecks(float(misses @ rare), misses.sum(), float(sizes @ rare)),
        opposed=np.array(
            [opposed(source, target), opposed(source[palindromic], target[palindromic])]
        ),
        frequencies=counts.reshape(FREQUENCY_BINS, FREQUENCY_BINS).astype(float),
        males=_males(moments, sizes),
    )


def _males(moments: Sequence[Moments], sizes: Floats) -> Floats:
    shares = np.array([own.male_share for own in moments])
    among_females = sizes / (1 + shares.mean(axis=0)) * shares.any(axis=0)
    return np.append(among_females.sum(), shares @ among_females)


def _population(moments: Moments, squares: Floats, sizes: Floats) -> PopulationChecks:
    return PopulationChecks(
        empirical_variance=float(squares @ moments.unadjusted_variance),
        hwe_variance=float(squares @ moments.hwe_variance),
        fixed=float(sizes @ ~moments.varies),
        unmeasurable=float(sizes @ ~moments.measurable),
        poorly_called=float(sizes @ (moments.call_rate < POOR_CALL_RATE)),
        fixed_variants=np.count_nonzero(~moments.varies),
        unmeasurable_variants=np.count_nonzero(~moments.measurable),
    )
