"""The sums that show whether an effect table belongs with its panel and with the score."""

import numpy as np

from portab.align.scores import AlignedScore, Effects
from portab.arrays import Floats, Indices
from portab.ld.moments import Moments
from portab.ld.sweep import Survey
from portab.measure.checks import usable_places
from portab.model.entries import population_of
from portab.model.sums import FrequencyMatch, NoiseShape
from portab.study.study import Study


def frequency_matches(
    study: Study, score: AlignedScore, survey: Survey
) -> dict[str, FrequencyMatch]:
    """By side, for each GWAS that gives frequencies."""
    matches = {}
    for side, effects in score.effects.items():
        located = effects.located
        if not effects.is_marginal or located.table.rows.frequency is None:
            continue
        stated = np.full(
            study.variable_count + 1, np.nan
        )  # the last place takes the unmatched rows
        stated[located.variable] = located.table.rows.frequency
        variables = score.variables[usable_places(study, score, survey)]
        variables = variables[~np.isnan(stated[variables])]
        panel = survey.moments[population_of(side, len(survey.moments))].take(variables)
        matches[side] = _frequency_match(stated[variables], panel)
    return matches


def _frequency_match(stated: Floats, panel: Moments) -> FrequencyMatch:
    """Hudson's Fst (Bhatia et al. 2013), with the GWAS's sample taken as large.

    It is of minor frequencies, since a table may give those, or the other allele's.
    """
    ours, theirs = panel.minor_frequency, np.minimum(stated, 1 - stated)
    by_chance = ours * (1 - ours) / np.maximum(2 * panel.called - 1, 1)
    return FrequencyMatch(
        variants=len(stated),
        differences=np.sum((ours - theirs) ** 2 - by_chance),
        diversity=np.sum(ours * (1 - theirs) + theirs * (1 - ours)),
    )


def noise_shapes(
    study: Study, score: AlignedScore, survey: Survey, per_sd: bool
) -> dict[str, NoiseShape]:
    """By side, for each table with standard errors."""
    with_se = {side: effects for side, effects in score.effects.items() if effects.se is not None}
    if not with_se:
        return {}
    places = usable_places(study, score, survey)
    variances = [own.variance[score.variables[places]] for own in survey.moments]
    variance = np.ones(len(places)) if per_sd else np.mean(variances, axis=0)
    return {
        side: _noise_shape(score.weights[places], effects, places, variance)
        for side, effects in with_se.items()
    }


def _noise_shape(
    weights: Floats, effects: Effects, places: Indices, variance: Floats
) -> NoiseShape:
    assert effects.se is not None
    se = np.nan_to_num(effects.se[places])
    scored = (weights != 0) & (se > 0)
    effect_z, weight_z = effects.values[places][scored] / se[scored], weights[scored] / se[scored]
    return NoiseShape(
        size=variance @ se**2,
        along_weights=np.sum((variance * weights * se) ** 2),
        variants=len(effect_z),
        effects=effect_z @ effect_z,
        products=effect_z @ weight_z,
        weights=weight_z @ weight_z,
    )
