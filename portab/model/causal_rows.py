"""The rows of the split at the level of causal variants. docs/causal.md derives them.

With C and V the score's covariance with the source's effects and its variance, D from a, R from b:

    explained(a, b, c) = (θ_c C(a, b))² / V(a, b)

θ_c scales the effects so that side c's own value is its measured level.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from portab.arrays import Floats
from portab.model import causal
from portab.model.attribution import Counterfactual, attribute
from portab.model.disease import observed_rows
from portab.model.entries import SIDES
from portab.model.estimates import divisor_of, root_of
from portab.model.levels import Level, measured_levels
from portab.model.metrics import (
    Metrics,
    Rows,
    gap_terms,
    observed_gaps,
    positive,
    rows_of,
    split_gap,
    without_effects,
)
from portab.model.uncertainty import IMPLIED_VARIANCE_ERROR, Quantities, Values


@dataclass(frozen=True)
class CausalRows:
    metrics: Metrics
    evidence: causal.Evidence
    sums: causal.Sums
    holds_causal_variants: bool  # the panel does, so that `ld` has all the loss of tagging
    doubts_training: bool = False  # the source's GWAS may or may not have trained the score

    @property
    def is_flattered(self) -> bool:
        """Whether the source's level keeps the winner's curse, which only a posterior removes."""
        is_from_gwas = self.metrics.question.levels.get("source") == "gwas"
        return is_from_gwas and self.evidence.cut_down and not self.evidence.independent

    @property
    def knows_source(self) -> bool:
        return "source" in self.metrics.question.levels and not self.is_flattered

    @property
    def fits_target(self) -> bool:
        """Whether θ is estimated: it needs a measured level on both sides, and a factor."""
        return self.knows_source and "effects" in self.metrics.question.factors

    @property
    def factors(self) -> list[str]:
        factors = self.metrics.question.factors
        return list(factors) if self.fits_target else without_effects(factors)

    @property
    def last_term(self) -> str:
        return "effects" if self.fits_target and self.holds_causal_variants else "unexplained"

    def extend(self, quantities: Quantities) -> None:
        causal.add_quantities(quantities, self.sums, self.evidence)
        implied = [("trait_variance", p) for p in range(2)]
        implied = [key for key in implied if np.isfinite(quantities.values.get(key, np.nan))]
        errors = np.array([IMPLIED_VARIANCE_ERROR * quantities.values[key] for key in implied])
        if implied:
            quantities.add_covariance("implied trait variance", implied, np.diag(errors**2))
        quantities.extremes += causal.extremes(quantities.values, self.sums, self.evidence)
        if self.doubts_training:  # if it did not, the level is the measured one
            values = quantities.values
            factor = causal.measured_covariance(values, 0) / causal.posterior_covariance(values)
            covariances = [("causal covariance", *pair) for pair in np.ndindex(2, 2)]
            quantities.extremes.append({key: values[key] * factor for key in covariances})

    def _levels(self, values: Values) -> tuple[Level, Level | None]:
        """Without evidence, the score is taken to be calibrated in the source."""
        source, target = measured_levels(self.metrics, self.evidence, values)
        if source is None or not np.isfinite(source.explained).all():
            variance = causal.score_variance(values, 0)
            return Level(variance, variance).on_liability(values, 0), target
        return source, target

    def counterfactual(self, values: Values) -> Counterfactual:
        source, target = self._levels(values)
        fitted = target.explained if target and self.fits_target else None
        value = causal.counterfactuals(values, source.explained, fitted)
        # Borrowed LD can make a mixed counterfactual's variance negative.
        return lambda a, b, c: value(a, b, c) + 0 * positive(values["causal variance", a, b])

    def _terms(self, value: Counterfactual, source: Any, target: Any) -> dict[str, Any]:
        """Without θ, the rest of the gap comes last, so that none of it leaks into the others."""
        terms = split_gap(value, self.factors, self.metrics.question.method)
        if self.fits_target:
            return {self.last_term if x == "effects" else x: term for x, term in terms.items()}
        return {**terms, "unexplained": target - value(1, 1, 0)}

    def decomposition(self, values: Values) -> Rows:
        (source, target), value = self._levels(values), self.counterfactual(values)
        assert target
        terms = self._terms(value, source.explained, target.explained)
        rows = _explained_rows(source.explained, target.explained, terms)
        spread = np.sqrt(causal.score_variance(values, 1))
        rows[root_of(("explained", "target"))] = target.covariance / spread
        forecast = value(1, 1, 0) / value(0, 0, 0) if self.holds_causal_variants else np.nan
        relative, slope = {"forecast": forecast, "observed": np.nan}, np.nan
        if self.fits_target:
            relative |= _relative_terms(source, target, terms)
        if self.last_term == "effects":
            slope = causal.effect_slope(values, source.covariance, target.covariance)
        rows |= rows_of("relative_accuracy", relative) | {("effect_slope", "target"): slope}
        rows |= observed_gaps(values) | observed_rows(values, dict(enumerate(SIDES)))
        return rows | _divisors(rows, source)

    def forecast(self, values: Values) -> Rows:
        question, value = self.metrics.question, self.counterfactual(values)
        source, equal_effects = value(0, 0, 0), value(1, 1, 0)
        target = equal_effects * question.effect_correlation**2
        terms = split_gap(value, self.factors, question.method)
        if question.effect_correlation != 1:
            terms["assumed_correlation"] = target - equal_effects
        relative = {"forecast": target / source, "observed": np.nan}
        measured, seen = measured_levels(self.metrics, self.evidence, values)
        if measured and seen and self.knows_source:
            with_rest = {**terms, "unexplained": seen.explained - target}
            relative |= _relative_terms(measured, seen, with_rest)
        rows = _explained_rows(source, target, terms) | rows_of("relative_accuracy", relative)
        rows |= observed_rows(values, dict(enumerate(SIDES)))
        return rows | _divisors(rows, measured) if measured else rows

    def by_window(self, values: Values) -> dict[str, Floats]:
        """Each window's part of each row of `explained`. The parts add up to the rows.

        With the levels tied to the covariances, a row is homogeneous of degree 1 in the windows'
        sums. By Euler's theorem it is then the sum of each window's times the row's gradient.
        """
        source, target = self._levels(values)
        has_gwas = self.metrics.question.levels.get("target") == "gwas"

        def shapes(varied: Values) -> tuple[Any, Any]:
            own = causal.posterior_covariance(varied) ** 2 / causal.score_variance(varied, 0)
            if has_gwas:
                covariance = causal.measured_covariance(varied, 1)
                return own, covariance**2 / causal.score_variance(varied, 1)
            return own, causal.counterfactuals(varied, own)(1, 1, 0)

        def rows(varied: Values) -> Mapping[str, Any]:
            in_source, in_target = np.divide(shapes(varied), np.array(shapes(values))[:, None])
            first = source.explained * in_source
            if target is None or "effects" not in self.metrics.question.factors:
                value = causal.counterfactuals(varied, first)
                terms = attribute(value, self.factors, self.metrics.question.method)
                return gap_terms(first, value(1, 1, 0)) | terms
            last = target.explained * in_target
            value = causal.counterfactuals(varied, first, last if self.fits_target else None)
            return gap_terms(first, last) | self._terms(value, first, last)

        windows = causal.region_values(self.sums, self.evidence)
        totals = Quantities({key: float(values[key]) for key in windows})
        parts = np.array(list(windows.values()))
        return {name: slopes @ parts for name, slopes in totals.gradients(rows).items()}


def _explained_rows(source: Any, target: Any, terms: Mapping[str, Any]) -> Rows:
    # LD between distant variants is taken to be absent, so nothing is left over.
    return rows_of(
        "explained", {**gap_terms(source, target), **terms, "between_blocks": 0 * source}
    )


def _divisors(rows: Rows, source: Level) -> Rows:
    """What is measured against the source's level needs that to be clearly over 0."""
    relative = ("relative_accuracy", "effect_slope")
    ratios = [name for name in rows if name[0] in relative and name[1] != "forecast"]
    return dict.fromkeys(map(divisor_of, ratios), source.explained)


def _relative_terms(source: Level, target: Level, terms: Mapping[str, Any]) -> dict[str, Any]:
    """The ratio of the two R², less 1, as the terms of `explained` and the traits' variances."""
    base = positive(source.explained)
    observed = target.explained / base
    shares = {name: term / base for name, term in terms.items()}
    if source.trait_variance is not None and target.trait_variance is not None:
        shares["trait_variance"] = observed * (source.trait_variance / target.trait_variance - 1)
        observed = observed + shares["trait_variance"]
    return {"observed": observed, "gap": observed - 1, **shares}
