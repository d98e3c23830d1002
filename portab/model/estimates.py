"""One score's rows: estimates, standard errors, intervals and shares."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from portab.arrays import Array
from portab.model.metrics import Metrics
from portab.model.quantities import collect
from portab.model.spec import Spec
from portab.model.uncertainty import NORMAL_975, Values, evaluate

Name = tuple[str, str]  # a row's metric and term

_TOTALS = ("source", "target", "forecast", "observed")


class Estimates:
    """With posterior draws, `values` hold one item for each draw and an estimate is their mean."""

    def __init__(
        self,
        spec: Spec,
        metrics: Metrics,
        sums: Mapping[str, Array],
        constants: Mapping[str, Array],
    ) -> None:
        traits = {p: constants[f"trait.{p}"] for p in range(2) if f"trait.{p}" in constants}
        quantities = collect(spec, sums, traits)
        self.values: Values = quantities.values
        if "draws.within" in sums:
            drawn = {k.removeprefix("draws."): x for k, x in sums.items() if k.startswith("draws.")}
            plain = {key: each for key, each in sums.items() if "influence" not in key}
            draws = [
                collect(spec, plain | {k: x[number] for k, x in drawn.items()}, traits).values
                for number in range(len(drawn["within"]))
            ]
            self.values = {key: np.array([each[key] for each in draws]) for key in draws[0]}
        found = evaluate(metrics, self.values)
        self._estimates = {name: float(np.mean(each)) for name, each in found.items()}
        for (metric, term), estimate in self._estimates.items():
            if term not in _TOTALS and abs(estimate) < self._rounding(metric):
                self._estimates[metric, term] = 0.0
        self._sampling: dict[Name, float] = {}
        self._other: dict[Name, float] = {}
        self._quadratic: dict[Name, float] = {}
        self._bootstrap: dict[Name, float] = {}
        self._resamples = len(sums.get("bootstrap", ()))
        if not (spec.intervals and spec.has_individuals):
            return
        shared = constants["shared.0"], constants["shared.1"]
        for name, gradient in quantities.gradients(metrics).items():
            self._sampling[name] = quantities.sampling_variance(gradient, shared)
            between_draws = np.var(found[name], ddof=1) if np.size(found[name]) > 1 else 0.0
            linear, squared, borrowed, chance, self._quadratic[name] = (
                quantities.variance_from(cause, gradient)
                for cause in ("linear", "squared", "borrowed", "chance", "quadratic")
            )
            # Borrowed chance LD is among the samples' influences, except in `ld`, where it cancels.
            widening = borrowed if name[1] == "ld" else max(borrowed - chance, 0.0)
            self._other[name] = linear + squared + widening + float(between_draws)
        if self._resamples:
            resamples = dict(zip(quantities.values, sums["bootstrap"].T, strict=True))
            resampled = evaluate(metrics, resamples)
            for name in found:
                each = np.ravel(resampled.get(name, np.nan)) * np.ones(self._resamples)
                finite = each[np.isfinite(each)]
                self._bootstrap[name] = float(np.var(finite, ddof=1)) if len(finite) > 1 else np.nan

    def _se(self, name: Name, sampling: Mapping[Name, float]) -> float:
        if name not in sampling or not np.isfinite(self._estimates[name]):
            return np.nan
        # The linear parts, taken at the noisy effects, count the quadratic part twice over.
        quadratic = self._quadratic[name]
        variance = sampling[name] + self._other[name] - quadratic
        se = float(np.sqrt(np.maximum(variance, quadratic)))
        return 0.0 if self._estimates[name] == 0 and se < self._rounding(name[0]) else se

    def _rounding(self, metric: str) -> float:
        """The size under which a term of this metric is rounding error."""
        totals = [abs(self._estimates.get((metric, term), 0.0)) for term in _TOTALS]
        return 1e-12 * float(np.nanmax([0.0, *totals]))

    def z(self, name: Name) -> float | None:
        """How many standard errors an estimate lies from 0."""
        se = self._se(name, self._bootstrap or self._sampling)
        return self._estimates[name] / se if se > self._rounding(name[0]) else None

    def rows(self) -> Iterator[dict[str, Any]]:
        sampling = self._bootstrap or self._sampling
        for (metric, term), estimate in self._estimates.items():
            se, gap = self._se((metric, term), sampling), self._estimates.get((metric, "gap"), 0.0)
            doubt = np.fmax(
                NORMAL_975 * self._se((metric, "gap"), sampling), self._rounding(metric)
            )
            cells = {
                "estimate": estimate,
                "se": se,
                "ci_low": estimate - NORMAL_975 * se,
                "ci_high": estimate + NORMAL_975 * se,
                "share": estimate / gap if term not in _TOTALS and abs(gap) > doubt else np.nan,
            }
            # Adding 0.0 turns -0.0 into 0.0.
            numbers = {key: float(x) + 0.0 if np.isfinite(x) else None for key, x in cells.items()}
            yield {"metric": metric, "term": term, **numbers}

    def bootstrap_check(self, warnings: list[str]) -> list[dict[str, Any]]:
        """Both standard errors of each row. Warns where they differ by more than chance."""
        # The log of a standard error from N resamples has a standard deviation of 1 / sqrt(2N).
        found, leeway = [], 0.2 + 3 / np.sqrt(2 * self._resamples)
        for name in self._estimates:
            influence, bootstrap = self._se(name, self._sampling), self._se(name, self._bootstrap)
            errors = {"influence_se": influence, "bootstrap_se": bootstrap}
            found.append({"metric": name[0], "term": name[1], **errors})
            ratio = bootstrap / influence if influence > self._rounding(name[0]) else 1.0
            if max(ratio, 1 / max(ratio, 1e-9)) > np.exp(leeway):
                warnings.append(
                    f"The bootstrap's standard error for {' '.join(name)} is {ratio:.2f} times "
                    "that from influence functions; the table has the bootstrap's."
                )
        return found
