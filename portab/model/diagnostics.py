"""Checks on whether the numbers can be trusted: sums that shards can add, and their reading."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from portab.arrays import Array, Floats, Mask
from portab.ld.moments import RARE_FREQUENCY, Moments

DOSAGE_RATIO_LIMIT = 0.05
FREQUENCY_BINS = 40
_POOR_CALL_RATE = 0.98
_FEW_SAMPLES = 100
_ENOUGH_VARIANTS = 10  # below this, a pattern may well be chance


def opposed(one: Floats, other: Floats) -> Floats:
    """How many frequencies are far from one half in both, and how many on opposite sides."""
    telling = (np.abs(one - 0.5) > 0.2) & (np.abs(other - 0.5) > 0.2)
    return np.array(
        [np.count_nonzero(x) for x in (telling, telling & ((one > 0.5) != (other > 0.5)))], float
    )


def tally(
    moments: Sequence[Moments],
    weights: Floats,
    effects: Mapping[str, Floats],
    palindromic: Mask,
    per_sd: bool,
) -> dict[str, Array]:
    """For the variants that a score uses."""
    squares = weights**2
    typical = np.ones(len(weights)) if per_sd else sum(x.variance for x in moments) / len(moments)
    sizes = typical * squares
    sums: dict[str, Any] = {"size": sizes.sum(), "variants": len(weights)}
    for p, each in enumerate(moments):
        sums[f"population.{p}"] = [
            squares @ each.unadjusted_variance,
            squares @ each.hwe_variance,
            sizes @ ~each.varies,
            sizes @ ~each.measurable,
            sizes @ (each.call_rate < _POOR_CALL_RATE),
            np.count_nonzero(~each.varies),
            np.count_nonzero(~each.measurable),
        ]
    vectors = np.array([weights, *effects.values()])
    sums["products"] = vectors * typical @ vectors.T
    sums["shared_variants"] = [np.count_nonzero(weights * each) for each in effects.values()]
    if len(moments) == 2:
        rare = np.logical_or(*(x.varies & (x.minor_frequency < RARE_FREQUENCY) for x in moments))
        misses = typical * ((weights - vectors[1:]) ** 2).sum(axis=0) if effects else sizes
        sums["rare"] = [misses @ rare, misses.sum(), sizes @ rare]
        source, target = (each.frequency for each in moments)
        sums["opposed"] = [
            opposed(source, target),
            opposed(source[palindromic], target[palindromic]),
        ]
        bins = [
            np.minimum(x * FREQUENCY_BINS, FREQUENCY_BINS - 1).astype(int) for x in (source, target)
        ]
        counts = np.bincount(bins[0] * FREQUENCY_BINS + bins[1], minlength=FREQUENCY_BINS**2)
        sums["frequencies"] = counts.reshape(FREQUENCY_BINS, FREQUENCY_BINS)
    return {f"check.{name}": np.asarray(value, float) for name, value in sums.items()}


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole > 0 else None


def variance_ratios(sums: Mapping[str, Array], populations: int) -> list[float | None]:
    """Empirical over HWE variance of the score, in each population."""
    return [_ratio(*sums[f"check.population.{p}"][:2]) for p in range(populations)]


class Diagnostics:
    """`found` is for the JSON report; each of `warnings` is one line."""

    def __init__(self, sums: Mapping[str, Array], sides: Sequence[str]) -> None:
        self._sums = {key.removeprefix("check."): x for key, x in sums.items()}
        self._sides, self._ratios = sides, variance_ratios(sums, len(sides))
        self.found: dict[str, Any] = {}
        self.warnings: list[str] = []

    def populations(self, sizes: Sequence[int | None], fields: Sequence[str]) -> None:
        total = self._sums["size"]
        for p, side in enumerate(self._sides):
            _, _, fixed, unmeasurable, poor, *counts = self._sums[f"population.{p}"]
            ratio, size = self._ratios[p], sizes[p]
            self.found[side] = {
                "samples": size,
                "genotype_field": fields[p],
                "empirical_over_hwe_variance": ratio,
                "fixed_variants": int(counts[0]),
                "unmeasurable_variants": int(counts[1]),
                "share_fixed": _ratio(fixed, total),
                "share_unmeasurable": _ratio(unmeasurable, total),
                "share_poorly_called": _ratio(poor, total),
            }
            if size is not None and size < _FEW_SAMPLES:
                self.warnings.append(
                    f"The {side} has only {size} samples; its LD is noisy and intervals may be "
                    "too narrow."
                )
            # The ratio for one common variant has a standard deviation of 1 / sqrt(n).
            if ratio and abs(ratio - 1) > max(0.1, 3 / np.sqrt(size or np.inf)):
                self.warnings.append(
                    f"The {side}'s genotype variance is {ratio:.2f} times that under "
                    "Hardy-Weinberg: a sign of structure, inbreeding or imputation."
                )
            if fixed > 0.1 * total:
                self.warnings.append(
                    f"{fixed / total:.0%} of the score is in variants fixed in the {side}."
                )
            if poor > 0.1 * total:
                self.warnings.append(
                    f"{poor / total:.0%} of the score is in variants called in under "
                    f"{_POOR_CALL_RATE:.0%} of the {side}; filling them weakens its LD."
                )
        if set(fields) == {"GT", "DS"}:
            self.warnings.append(
                "One population has dosages and the other hard calls, which can pass for a "
                "difference in frequency or LD. Compare with --genotype-field GT."
            )
        first, last = self._ratios[0], self._ratios[-1]
        if len(self._sides) == 2 and "DS" in fields and first and last:
            difference = self.found["imputation_quality_difference"] = last - first
            if abs(difference) > DOSAGE_RATIO_LIMIT:
                self.warnings.append(
                    f"Empirical over HWE variance differs by {abs(difference):.2f} between the "
                    "populations: their imputation quality may differ."
                )

    def frequencies(self, tables: Mapping[str, Floats]) -> None:
        """`tables` hold `opposed` for a table's own frequencies against the genotypes'."""
        counts = {f"{role} table and genotypes": each for role, each in tables.items()}
        if "opposed" in self._sums:
            everywhere, palindromic = self._sums["opposed"]
            counts |= {"populations": everywhere, "populations at palindromic SNPs": palindromic}
        self.found["mirrored_frequency_share"] = {k: _ratio(x[1], x[0]) for k, x in counts.items()}
        for name, (telling, opposite) in counts.items():
            if telling >= _ENOUGH_VARIANTS and opposite > 0.4 * telling:
                self.warnings.append(
                    f"Allele frequencies look mirrored between the {name} ({opposite:.0f} of "
                    f"{telling:.0f} clear cases). Check the effect alleles, REF/ALT and the strand."
                )
                break

    def effects(self, sides: Sequence[str], dense: Sequence[str]) -> None:
        """`dense` are the sides with marginal effects that give no joint ones."""
        products, names = self._sums["products"], ["weights", *(f"{x} effects" for x in sides)]
        sizes = np.sqrt(np.diag(products))
        enough = [self._sums["variants"], *self._sums["shared_variants"]]
        correlations = self.found["effect_correlations"] = {}
        scales = self.found["effects_over_weights_scale"] = {}
        for one, other in combinations(range(len(names)), 2):
            pair = f"{names[one]} and {names[other]}"
            r = correlations[pair] = _ratio(products[one, other], sizes[one] * sizes[other])
            count = enough[0 if one else other]
            if r and count >= _ENOUGH_VARIANTS and r < -min(0.5, max(0.1, 3 / np.sqrt(count))):
                self.warnings.append(
                    f"The {pair} look mirrored (correlation {r:.2f}). Check the effect alleles."
                )
            scale = _ratio(sizes[other], sizes[one])
            if one == 0:
                scales[sides[other - 1]] = scale
            # Where a dense score shares one signal out, marginal effects are rightly far larger.
            least, most = (0.2, 5) if one else (0.1, 1000 if sides[other - 1] in dense else 10)
            if scale and not least < scale < most:
                remedy = "Put them on one" if one else "`error` needs one; `explained` does not"
                self.warnings.append(
                    f"The {names[other]} are {scale:.3g} times the size of the {names[one]}, so "
                    f"they seem to be on different scales. {remedy}."
                )

    def lost(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        """`tables` are the match summaries by role."""
        used = tables["score"]["share_of_variance_used"]
        lost = self.found["share_lost"] = None if used is None else 1 - used
        if lost and lost > 0.05:
            self.warnings.append(
                f"{lost:.0%} of the score's variance is in variants that are left out."
            )
        for role, each in tables.items():
            used = each.get("share_of_variance_used")
            if role != "score" and used is not None and used < 0.95:
                self.warnings.append(
                    f"{1 - used:.0%} of the variance of {each['path']} is in variants that are "
                    "left out; the genetic value lacks them."
                )

    def rare_variants(self, metric: str, covariance: float, split: bool) -> None:
        misses, total, sizes = self._sums["rare"]
        share = _ratio(misses, total) if metric == "error" else _ratio(sizes, self._sums["size"])
        self.found["rare_variants"] = {"share": share, "covariance": covariance}
        if share and share > 0.1 and split:
            self.warnings.append(
                f"{share:.0%} of what is split between frequency and ld is in rare variants, whose "
                f"LD is poorly known. Their joint term, covariance, is firmer: {covariance:.4g}."
            )

    def orders(self, orders: Mapping[str, Mapping[str, float]], gap: float) -> None:
        ranges = self.found["range_over_orders"] = {}
        for factor in next(iter(orders.values())):
            values = [terms[factor] for terms in orders.values()]
            ranges[factor] = low, high = float(np.min(values)), float(np.max(values))
            if low < -0.1 * abs(gap) and high > 0.1 * abs(gap) and gap:
                self.warnings.append(
                    f"The sign of {factor} depends on the order of the factors: it runs from "
                    f"{low:.3g} to {high:.3g}."
                )

    def negative_errors(self, rows: Sequence[Mapping[str, Any]]) -> None:
        for row in rows:
            is_total = row["metric"] == "error" and row["term"] in self._sides
            if is_total and (row["ci_high"] or 0) < -1e-9 * self._sums["size"]:
                self.warnings.append(
                    f"The {row['term']} error is negative beyond chance, so too much noise was "
                    "removed. Did the effects train the score, or are their standard errors "
                    "posterior ones? See --effect-errors."
                )

    def trait_scale(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """In the source if there is one, since a score is calibrated there."""
        row = next((each for each in rows if each["metric"] == "observed_slope"), None)
        if not row or row["estimate"] is None:
            return
        slope, margin = abs(row["estimate"]), 2 * (row["se"] or 0)
        if slope - margin > 2.5 or slope + margin < 0.2:
            self.warnings.append(
                f"The trait's slope on the score is {row['estimate']:.3g} in the {row['term']}, so "
                "they seem to be on different scales. observed_mse and its split need one; "
                "observed_r2 does not."
            )

    def between_blocks(self, z: float | None) -> None:
        self.found["between_blocks_z"] = z
        if z and abs(z) > 3:
            self.warnings.append(
                f"between_blocks is {abs(z):.1f} standard errors from 0: a sign of structure or "
                "admixture, or of blocks that cut through LD. Try --covariates or wider --blocks."
            )
