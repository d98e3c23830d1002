"""The difference between two scores in one row, whose errors go together."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from portab.arrays import Floats, Indices
from portab.ld.forms import own_scores
from portab.model import causal
from portab.model.distribution import Estimate
from portab.model.entries import SIDES, population_of
from portab.model.quantities import entries_of
from portab.model.question import Question
from portab.model.sums import ScoreSums
from portab.model.uncertainty import IMPLIED_VARIANCE_ERROR, NORMAL_975, Quantities, Values


@dataclass(frozen=True)
class Spread:
    """One score's row, and where its error comes from."""

    row: Estimate
    quantities: Quantities
    gradient: Floats
    by_draw: Any  # its value under each posterior draw
    resampled: Any  # its value in each bootstrap resample, or None

    def slope(self, key: Hashable) -> float:
        return float(dict(zip(self.quantities.values, self.gradient, strict=True)).get(key, 0))


def difference(
    ours: Spread, theirs: Spread, shared: tuple[Indices, Indices], noise: Mapping[Hashable, float]
) -> Estimate:
    """Its variance is the sum of theirs, less twice their covariance from

        the people     the same influences, or the same resamples
        the draws      the same posterior draws
        `noise`        the covariance between the scores' errors in each of these quantities

    Any other error counts as independent, which is too much for scores that correlate.
    """
    covariance = _sampling_covariance(ours, theirs, shared)
    covariance += _covariance(ours.by_draw, theirs.by_draw)
    covariance += sum(ours.slope(key) * theirs.slope(key) * value for key, value in noise.items())
    one, other = ours.row, theirs.row
    se = float(np.sqrt(np.maximum(one.se**2 + other.se**2 - 2 * covariance, 0)))
    # An interval that reaches past its standard errors holds doubt about an assumption.
    slack = NORMAL_975 * (one.se + other.se - se)
    low, high = one.ci_low - other.ci_high + slack, one.ci_high - other.ci_low - slack
    return Estimate(one.estimate - other.estimate, se, low, high)


def _covariance(ours: Any, theirs: Any) -> float:
    pairs = np.array(np.broadcast_arrays(np.ravel(ours), np.ravel(theirs)))
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    return float(np.cov(pairs)[0, 1]) if pairs.shape[1] > 1 else 0.0


def _sampling_covariance(ours: Spread, theirs: Spread, shared: tuple[Indices, Indices]) -> float:
    if ours.resampled is not None:
        return _covariance(ours.resampled, theirs.resampled)
    both = Quantities()
    for number, spread in enumerate((ours, theirs)):
        for key, influence in spread.quantities.influences.items():
            both.add((number, key), 0.0, influence)
    of_sum, of_difference = (
        both.sampling_variance(np.append(ours.gradient, sign * theirs.gradient), shared)
        for sign in (1, -1)
    )
    return (of_sum - of_difference) / 4


def noise_covariances(
    question: Question, ours: ScoreSums, theirs: ScoreSums, values: Sequence[Values]
) -> dict[Hashable, float]:
    """Between two scores' errors that do not come from the samples' influences, by quantity."""
    covariances: dict[Hashable, float] = {}
    for p in ours.observed:
        # What chance adds to each R² is a χ², and two of those correlate as the scores' square.
        freedom = len(ours.observed[p]) - 2 - question.populations[p].covariates
        with np.errstate(all="ignore"):
            correlation = np.corrcoef(ours.observed[p], theirs.observed[p])[0, 1]
            covariances["chance_r2", p] = float(np.nan_to_num(2 * (correlation / freedom) ** 2))
    entries = dict(zip(question.entries, entries_of(question), strict=True))
    for side in SIDES:
        entry, p = entries.get(f"direct_noise:{side}"), population_of(side, len(question.sides))
        if entry and ours.forms and theirs.forms and question.has_individuals:
            # A GWAS's errors correlate as the genotypes do, for two scores as for one.
            columns = [own_scores(x.scores[p])[entry.first] for x in (ours.forms, theirs.forms)]
            covariance = float(columns[0] @ columns[1]) / (len(columns[0]) - 1)
            covariances[f"direct:{side}", p] = covariance
            covariances["noise", (f"direct:{side}", p)] = 2 * covariance**2
        if ours.causal and question.levels.get(side) == "gwas" and p in ours.unadjusted:
            scores = ours.unadjusted[p], theirs.unadjusted[p]
            covariances |= causal.shared_noise(values, scores, p)
            implied = np.prod([own.get(("trait_variance", p), np.nan) for own in values])
            if np.isfinite(implied):
                covariances["trait_variance", p] = IMPLIED_VARIANCE_ERROR**2 * implied
    return covariances
