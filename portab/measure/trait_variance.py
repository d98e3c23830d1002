"""The variance of a GWAS's trait, which its standard errors and sample sizes reveal."""

import numpy as np

from portab.align.scores import AlignedScore
from portab.ld.sweep import Survey
from portab.measure.checks import usable_places
from portab.model.entries import population_of
from portab.model.sums import Share
from portab.study.study import Study


def trait_variances(
    study: Study, score: AlignedScore, survey: Survey, per_sd: bool
) -> dict[int, Share]:
    """By population, two sums for each GWAS with sample sizes, whose ratio is that variance.

    At each variant it is var · (N se² + effect²). For log odds this is instead 1 / (φ (1 − φ)),
    with φ the share of cases.
    """
    sums = {}
    for side, effects in score.effects.items():
        if not effects.is_marginal or effects.se is None or effects.n is None:
            continue
        p = population_of(side, len(survey.moments))
        usable = usable_places(study, score, survey)
        rows = usable[(effects.n * effects.se > 0)[usable]]
        variance = survey.moments[p].variance[score.variables[rows]]
        per_variance = effects.n[rows] * effects.se[rows] ** 2 + effects.values[rows] ** 2
        parts = np.column_stack([np.ones(len(rows)) if per_sd else variance, 1 / per_variance])
        sums[p] = Share(*score.weights[rows] ** 2 @ parts)
    return sums
