"""What a report says in words: the assumptions and limits that apply to this run."""

from collections.abc import Mapping
from typing import Any

from portab.arrays import Array, Floats
from portab.model.spec import Spec

_WIDE_SPACING = 2000


def intervals(spec: Spec, context: Mapping[str, Any]) -> dict[str, Any]:
    if spec.command == "harmonize":
        return {"method": None, "covers": None}
    if not spec.intervals:
        return {"method": None, "covers": "Intervals were not computed (--no-intervals)."}
    if not spec.has_individuals:
        reason = "Intervals are NA: they need each individual's influence, and an LD store holds no individuals."
        return {"method": None, "covers": reason}
    effects = [each for score in context["scores"] for each in score["effects"].values()]
    covered = [
        "the sampling of individuals in "
        + ("both populations" if spec.populations == 2 else "the target")
    ]
    covered += ["the effects' standard errors"] * any(each["corrected"] for each in effects)
    covered += ["the posterior draws"] * any(each["draws"] for each in effects)
    fixed = "the weights" if len(covered) > 1 or not effects else "the weights and effects"
    text = f"95% intervals cover {' and '.join(covered)}; they take {fixed} as given."
    if spec.command == "forecast":
        text += " They do not cover the error of the forecast's assumptions."
    if shared := context["provenance"]["shared_samples"]:
        text += f" They allow for the {shared:,} samples that are in both populations."
    count = context["provenance"]["options"].get("bootstrap")
    return {
        "method": f"bootstrap of {count:,} resamples" if count else "influence functions",
        "level": 0.95,
        "covers": text,
    }


def general(spec: Spec, context: Mapping[str, Any]) -> list[str]:
    found = []
    if context["chromosome"] and "shards" not in context["provenance"]:
        found.append(f"Only chromosome {context['chromosome']} is analysed and counted (--chrom).")
    if spec.command == "harmonize":
        return found
    if not spec.has_individuals:
        found.append(
            "With an LD store the totals are within blocks only; covariance between blocks is unknown."
        )
    if spec.command == "forecast":
        found.append(
            "The forecast assumes equal trait variance, and "
            + (
                "equal causal effects"
                if spec.effect_correlation == 1
                else f"an effect correlation of {spec.effect_correlation:g}"
            )
            + ". `explained` is on the scale on which the score is calibrated in the source."
        )
        if spec.source_r2 and any(score["effects"] for score in context["scores"]):
            found.append(
                "Beside --source-r2, the target's effects are taken to be for a trait of variance 1."
            )
    if spec.command != "error":
        found.append(
            "The terms are an accounting for these populations, variants and score. They do not prove a cause."
        )
    return found


def effects(
    spec: Spec,
    tables: Mapping[str, Mapping[str, Any]],
    sums: Mapping[str, Array],
    warnings: list[str],
) -> list[str]:
    """Notes on how the effects were treated; what needs action is added to `warnings`."""
    found = []
    if any(each["kind"] == "marginal" for each in tables.values()):
        found.append(
            "A GWAS that trained the score flatters it: its accuracy then comes out too high."
        )
        if spec.command != "forecast" and sums["solve.counts"][2] == 0:
            found.append(
                "Joint effects are solved from marginal ones at the score's variants alone, so they "
                "absorb differences in tagging, and the error is that of the part those variants tag."
            )
    for side, each in tables.items():
        if each["corrected"] and each["kind"] == "marginal":
            found.append(
                f"The bias from noise in the {side} GWAS is removed, taking its errors to correlate as the genotypes do."
            )
        elif (counts := sums.get(f"noise.counts.{side}")) is not None:
            independent, regression, unstated = map(int, counts)
            assumptions = [f"independent at {independent:,} variants"] * bool(independent)
            assumptions += [
                f"correlated as in a multiple regression at {regression:,} variants"
            ] * bool(regression)
            if assumptions:
                found.append(
                    f"The bias from noise in the {side} effects is removed, taking their errors to be "
                    f"{' and '.join(assumptions)} (--effect-errors)."
                )
            if unstated and assumptions:
                warnings.append(
                    f"{unstated:,} {side} effects have no standard error, and are taken as exact."
                )
        elif each["has_se"] and not each["corrected"]:
            warnings.append(
                f"Noise in the {side} effects is neither removed nor in the intervals. Unless they "
                "trained the score, give --source-effects-independent, without --effect-errors ignore."
            )
        if each["draws"]:
            found.append(
                f"Each estimate is the mean over {each['draws']:,} posterior draws of the {side} effects."
            )
    return found


def why_missing(
    spec: Spec, row: Mapping[str, Any], tables: Mapping[str, Any], unidentified: str | None
) -> str:
    needs_effects = row["metric"] in (
        "error",
        "rmse",
        "genetic_variance",
        "r2",
        "residual_variance",
    )
    if row["term"] == "between_blocks" and not spec.has_individuals:
        return "an LD store holds no covariance between blocks."
    if row["term"] == "observed":
        return "it needs a GWAS or phenotypes for the target, and either of those or --source-r2 for a source where the score predicts."
    if needs_effects and unidentified:
        return f"the score is too dense for marginal effects to identify the error: {unidentified}."
    if needs_effects and not tables:
        return "without an effect table the genetic value is unknown."
    if row["term"] in ("frequency", "ld"):
        return "the score's variance is not positive in a counterfactual, so only their joint term, covariance, exists."
    return "a variance that it needs is not positive."


def forecast_warnings(spacing: float, linked: float, candidates: Floats) -> list[str]:
    found = []
    if spacing > _WIDE_SPACING:
        found.append(
            f"The genotypes have one usable variant in {spacing / 1000:.1f} kb, so they miss most "
            "causal variants, and the forecast may be too high. Use sequenced or imputed genotypes."
        )
    if linked > 0.2:
        found.append(
            f"{linked:.0%} of the score is in strong LD with its other variants; the estimator expects independent hits."
        )
    if candidates[1] > 0.1 * candidates[0]:
        found.append(
            f"{candidates[1] / candidates[0]:.0%} of the target's variants near the score are not "
            "usable in the source, and are left out. Files that omit fixed sites raise the forecast."
        )
    return found
