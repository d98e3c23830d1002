"""What a report says in words: the assumptions and limits that apply to this run."""

from collections.abc import Mapping
from typing import Any

from portab.arrays import Array
from portab.model.spec import Spec
from portab.report.text import listed
from portab.runs.evidence import MOST_AT_EDGES, share_at_edges, solve_counts, why_unidentified

Tables = Mapping[str, Mapping[str, Any]]  # the facts of each side's effect table
_NEEDS_GENETIC_VALUE = ("error", "rmse", "genetic_variance", "r2", "residual_variance")


def intervals(spec: Spec, context: Mapping[str, Any]) -> dict[str, Any]:
    if spec.command == "harmonize":
        return {"method": None, "covers": None}
    if not spec.intervals:
        return {"method": None, "covers": "Intervals were not computed (--no-intervals)."}
    if not spec.has_individuals:
        reason = "they need each individual's influence, and an LD store holds no individuals."
        return {"method": None, "covers": f"Intervals are NA: {reason}"}
    effects = [each for score in context["scores"] for each in score["effects"].items()]
    sampled = "both populations" if spec.populations == 2 else "the target"
    covered, fixed = [f"the sampling of individuals in {sampled}"], ["the weights"]
    for side, each in effects:
        if each["corrected"] or each["draws"]:
            what = "posterior draws" if each["draws"] else "standard errors"
            covered.append(f"the {side} effects' {what}")
        else:
            fixed.append(f"the {side} effects")
    inside, outside = (listed(dict.fromkeys(each)) for each in (covered, fixed))
    text = f"95% intervals cover {inside}; they take {outside} as given."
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
            "With an LD store the totals are within blocks only; covariance between blocks is "
            "unknown."
        )
    if spec.command == "forecast":
        assumed = f"an effect correlation of {spec.effect_correlation:g}"
        found.append(
            "The forecast assumes equal trait variance, and "
            f"{'equal causal effects' if spec.effect_correlation == 1 else assumed}. "
            "`explained` is on the scale on which the score is calibrated in the source."
        )
    if spec.command != "error":
        found.append(
            "The terms are an accounting for these populations, variants and score. They do not "
            "prove a cause."
        )
    return found


def _noise_counts(sums: Mapping[str, Array], side: str) -> list[int]:
    """Effects with independent errors, with a regression's errors, and without any."""
    return [int(each) for each in sums.get(f"noise.counts.{side}", (0, 0, 0))]


def effect_notes(tables: Tables, sums: Mapping[str, Array]) -> list[str]:
    found = []
    if any(each["kind"] == "marginal" for each in tables.values()):
        found.append(
            "A GWAS that trained the score flatters it: its accuracy then comes out too high."
        )
    if solve_counts(sums) and not why_unidentified(sums):
        found.append(
            "Joint effects are solved from marginal ones at the score's variants alone, so they "
            "absorb differences in tagging, and the error is that of the part those variants tag."
        )
    for side, each in tables.items():
        independent, regression, _ = _noise_counts(sums, side)
        assumed = [f"independent at {independent:,} variants"] * bool(independent)
        if regression:
            assumed.append(f"correlated as in a multiple regression at {regression:,} variants")
        if each["corrected"] and each["kind"] == "marginal":
            found.append(
                f"The bias from noise in the {side} GWAS is removed, taking its errors to "
                "correlate as the genotypes do."
            )
        elif assumed:
            found.append(
                f"The bias from noise in the {side} effects is removed, taking their errors to be "
                f"{listed(assumed)} (--effect-errors). They must be sampling standard errors, "
                "not posterior standard deviations."
            )
        if each["draws"]:
            found.append(
                f"Each estimate is the mean over {each['draws']:,} posterior draws of the {side} "
                "effects."
            )
    return found


def effect_warnings(tables: Tables, sums: Mapping[str, Array], effect_errors: str) -> list[str]:
    found = []
    for side in tables:
        independent, regression, unstated = _noise_counts(sums, side)
        if unstated and independent + regression:
            found.append(
                f"{unstated:,} {side} effects have no standard error, and are taken as exact."
            )
    noisy = [side for side, each in tables.items() if each["has_se"] and not each["corrected"]]
    if noisy and effect_errors != "ignore":
        found.append(
            f"Noise in the {listed(noisy)} effects is neither removed nor in the intervals. "
            "Unless they trained the score, give --source-effects-independent."
        )
    if 0 < share_at_edges(sums) <= MOST_AT_EDGES:
        found.append(
            f"{share_at_edges(sums):.1%} of the score lies near its other variants across the edge "
            "of a block. The marginal effects hold that LD and the store does not; a store with "
            "--blocks chrom --variants, or with LD blocks, avoids that."
        )
    counts = solve_counts(sums)
    if counts and counts.linked and not why_unidentified(sums):
        found.append(
            f"At {counts.linked:,} of the score's variants, LD crosses the edge of a block, so the "
            "joint effects count one signal twice. Give --blocks that follow LD."
        )
    return found


def why_missing(
    spec: Spec, row: Mapping[str, Any], tables: Tables, unidentified: str | None
) -> str:
    if row["term"] == "between_blocks" and not spec.has_individuals:
        return "an LD store holds no covariance between blocks."
    if row["metric"] == "relative_accuracy" and row["term"] in ("observed", "gap", "unexplained"):
        return (
            "it needs a GWAS or phenotypes for the target, and either of those or --source-r2 for "
            "a source where the score predicts. Beside an R², a GWAS needs a column of sample "
            "sizes to give the trait's variance."
        )
    if unidentified:
        return f"{unidentified}."
    if row["metric"] in _NEEDS_GENETIC_VALUE and not tables:
        return "without an effect table the genetic value is unknown."
    if row["metric"] == "rmse":
        return "the estimate of the error is negative."
    if row["term"] in ("frequency", "ld"):
        return (
            "the score's variance is not positive in a counterfactual, so only their joint term, "
            "covariance, exists."
        )
    return "a variance that it needs is not positive."
