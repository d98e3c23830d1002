"""On which scale each side's evidence is, and what takes a disease's to the liability scale."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from portab.errors import InputError, UsageError
from portab.model.entries import SIDES, population_of
from portab.model.liability import per_log_hazard, per_log_odds
from portab.model.question import Side
from portab.model.uncertainty import IMPLIED_VARIANCE_ERROR, Quantities
from portab.results.findings import Case

_ZERO_ONE = "zero_one"  # a linear regression of a disease
_NAMES = {
    "log_odds": "log odds ratios",
    "log_hazard": "log hazard ratios",
    "trait_sd": "effects in standard deviations of the trait",
    "linear": "effects of a linear model",
    _ZERO_ONE: "effects of a linear model of 0 and 1",
}
_PER_LOG_RATIO = {"log_odds": per_log_odds, "log_hazard": per_log_hazard}
# With a share P of cases, var · N · se² is P(1 − P) for 0 and 1, and its inverse for log odds.
# That is at least 4, or 2 where N is half the effective size.
_MOST_OF_ZERO_ONE, _LEAST_OF_LOG_ODDS = 0.3, 1.5


def to_liability(case: Case) -> dict[int, float]:
    """By population, what turns its GWAS's effects, or the weights in its stead, into liability's.

    Raises where the evidence cannot be put on one scale. NaN withholds a relative accuracy.
    """
    question, levels = case.question, _levels(case)
    target = len(question.populations) - 1
    has_only_gwas = case.facts.marginal_sides and not case.people.diseases
    if not question.aim.compares and has_only_gwas and _side(case, "target").prevalence:
        return {target: _factor(case, "target")}
    if not levels:
        _check_as_given(case)
        is_compared = question.aim.takes_effects and not case.people.diseases
        return {target: np.nan} if is_compared and _sign_of_disease(case) else {}
    if not (sign := _sign_of_disease(case)):
        return {}
    _refuse_other_scales(case, sign)
    is_forecast = question.aim.is_forecast
    needing = [side for side in SIDES if levels.get(side) != "r2"]
    needing = [side for side in needing if side in levels or not is_forecast]
    if lacking := [side for side in needing if not _side(case, side).prevalence]:
        if is_forecast and not any(side.prevalence for side in question.populations):
            return {target: np.nan} if len(levels) == 2 else {}
        raise UsageError(
            f"{sign}, and a disease's accuracy is compared on the liability scale, which needs its "
            f"prevalence in the {' and the '.join(lacking)}. Give --prevalence K, or for each "
            "population --prevalence source=K --prevalence target=K."
        )
    return {SIDES.index(x): _factor(case, x) for x in needing if levels.get(x) != "trait"}


def add_factors(quantities: Quantities, case: Case, factors: Mapping[int, float]) -> None:
    """A linear model's rests on the variance that its standard errors imply."""
    for p, factor in factors.items():
        key, side = ("to_liability", p), case.question.sides[p]
        quantities.add(key, factor)
        is_gwas = side in case.facts.effects and np.isfinite(factor)
        if is_gwas and _scale_if_disease(case, side) == _ZERO_ONE:
            variance = np.array([[(IMPLIED_VARIANCE_ERROR * factor) ** 2]])
            quantities.add_covariance(f"variance of 0 and 1:{p}", [key], variance)


def compares_liability(case: Case) -> bool:
    """If so, the scale of each side's evidence is settled here, and their units may differ."""
    return bool(_levels(case) and _sign_of_disease(case))


def _levels(case: Case) -> Mapping[str, str]:
    """Whence each side's accuracy comes, where accuracies are compared."""
    question = case.question
    if not question.aim.is_formula:
        return question.levels
    return {
        **{SIDES[p]: "trait" for p in (*case.people.traits, *case.people.diseases)},
        **{x: "gwas" if x in case.facts.marginal_sides else "table" for x in case.facts.effects},
        **({"source": "r2"} if question.source_r2 else {}),
    }


def _side(case: Case, side: str) -> Side:
    return case.question.populations[population_of(side, len(case.question.populations))]


def _table(case: Case, side: str) -> Mapping[str, Any]:
    """Its facts, which always have a scale."""
    facts = case.effect_table(side)
    if facts.get("scale", "unknown") != "unknown":
        return facts
    return {**facts, "scale": case.question.effects_scale or "unknown"}


def _trait_variance(case: Case, side: str) -> float:
    sums = case.sums.trait_variance.get(population_of(side, len(case.question.populations)))
    return float(sums.part / sums.whole) if sums and sums.part > 0 else np.nan


def _scale_if_disease(case: Case, side: str) -> str:
    """Of a GWAS. Its standard errors and sample sizes settle what its layout does not."""
    scale, variance = _table(case, side)["scale"], _trait_variance(case, side)
    if scale in ("unknown", "linear") and variance < _MOST_OF_ZERO_ONE:
        return _ZERO_ONE
    return "log_odds" if scale == "unknown" and variance > _LEAST_OF_LOG_ODDS else str(scale)


def _sign_of_disease(case: Case) -> str | None:
    """What shows that the evidence is of a disease."""
    if case.question.allowed is None:  # a version 1 shard knew of none
        return None
    if case.people.diseases:
        return "The trait has cases and controls"
    for side in case.facts.effects:
        table = _table(case, side)
        if table["scale"] in _PER_LOG_RATIO:
            return f"{table['path']} holds {_NAMES[table['scale']]}"
        if table.get("has_cases"):
            return f"{table['path']} counts cases and controls"
    if any(side.prevalence for side in case.question.populations):
        return "A prevalence is given"
    weights = case.facts.tables["score"].get("scale")
    scales = {_scale_if_disease(case, side) for side in case.facts.marginal_sides}
    if (
        weights in _PER_LOG_RATIO
        and scales - {"linear", "trait_sd"}
        and case.question.asks("units")
    ):
        return f"The weights are {_NAMES[weights]} (for a GWAS of a measurement, --allow units)"
    return None


def _refuse_other_scales(case: Case, sign: str) -> None:
    if case.people.traits:
        raise InputError(
            f"{sign}, but --trait is a measurement, and the two scales cannot be compared. Give "
            "evidence of one trait."
        )
    for side, level in _levels(case).items():
        if level == "table":
            raise InputError(
                f"{sign}, and the joint effects of {_table(case, side)['path']} cannot be put on "
                f"the liability scale. Give the {side} a GWAS, cases and controls, or --{side}-r2."
            )


def _factor(case: Case, side: str) -> float:
    prevalence = _side(case, side).prevalence
    assert prevalence
    if side not in case.facts.effects:
        weights = case.facts.tables["score"].get("scale", "")
        return _PER_LOG_RATIO.get(weights, per_log_odds)(prevalence)
    scale, variance = _scale_if_disease(case, side), _trait_variance(case, side)
    if scale == _ZERO_ONE:  # a slope is the log odds ratio times the variance of 0 and 1
        return per_log_odds(prevalence) / variance
    if scale in _PER_LOG_RATIO:
        return _PER_LOG_RATIO[scale](prevalence)
    path = _table(case, side)["path"]
    if np.isnan(variance) and scale != "trait_sd":
        named = "If they are log odds ratios, give --effects-scale log_odds. " * (scale != "linear")
        raise InputError(
            f"{path}: without sample sizes, its effects cannot be put on the liability scale. "
            f"{named}For a linear model, name the sizes with --columns n=NAME."
        )
    raise InputError(
        f"{path}: its effects are neither log odds ratios nor slopes of 0 and 1 (its trait has a "
        f"variance of {np.nan_to_num(variance, nan=1):.2g}), so they cannot be put on the "
        "liability scale. Give a GWAS of the disease with log odds ratios; if this is one, add "
        "the line #effects_scale=log_odds above its header."
    )


def _check_as_given(case: Case) -> None:
    """Effects that enter the formulas as they are need one scale, and no prevalence."""
    question = case.question
    if any(side.prevalence for side in question.populations) and not case.people.diseases:
        raise UsageError(
            "--prevalence has no use here: it puts cases and controls, or the variance that a "
            "GWAS shows to be explained, on the liability scale. Drop it, or give such evidence."
        )
    tables = [_table(case, side) for side in case.facts.effects]
    scales = {table["path"]: table["scale"] for table in tables}
    scales |= {"--trait": "linear"} if case.people.traits else {}
    ratios = [name for name, scale in scales.items() if scale in _PER_LOG_RATIO]
    linear = [name for name, scale in scales.items() if scale in ("linear", "trait_sd")]
    if ratios and linear and question.asks("units"):
        raise InputError(
            f"{ratios[0]} holds {_NAMES[scales[ratios[0]]]} and {linear[0]} is on a linear scale, "
            "which would pass for a difference in effects. Give evidence on one scale, or --allow "
            "units if it is."
        )


def why_missing(case: Case, factors: Mapping[int, float], row: Mapping[str, Any]) -> str | None:
    lacking = [p for p in case.people.diseases if not case.question.populations[p].prevalence]
    lacking += [p for p, factor in factors.items() if np.isnan(factor)]
    if row["metric"] != "relative_accuracy" or row["term"] == "forecast" or not lacking:
        return None
    reason = "a disease's accuracy is compared on the liability scale, which needs --prevalence"
    if _levels(case) or case.people.diseases:
        return f"{reason}."
    return f"{reason}, and a GWAS or cases and controls."


def notes(case: Case, factors: Mapping[int, float]) -> Iterator[str]:
    question = case.question
    converted = [question.populations[p] for p, factor in factors.items() if np.isfinite(factor)]
    for side in converted:
        if side.side in case.facts.effects:
            what = f"The {side.side}'s GWAS is read as {_NAMES[_scale_if_disease(case, side.side)]}"
        else:
            what = "The weights are read as log ratios of risk"
        yield f"{what}, and put on the liability scale at a prevalence of {side.prevalence:g}."
    if question.aim.fits_levels and any(side.prevalence for side in question.populations):
        stated = ", as a stated R² must be" * ("r2" in question.levels.values())
        yield f"`explained` is a share of the variance of liability{stated}."
    elif any(_table(case, side)["scale"] in _PER_LOG_RATIO for side in case.facts.effects):
        yield (
            "Errors and variances are in squared log ratios of risk. Equal effects on liability "
            "give larger ratios where a disease is rarer."
        )
