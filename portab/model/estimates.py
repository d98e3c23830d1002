"""One score's rows: estimates, standard errors, intervals and shares."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from portab.arrays import Array
from portab.model.metrics import Metrics
from portab.model.quantities import collect
from portab.model.spec import Spec
from portab.model.uncertainty import NORMAL_975, Values, evaluate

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
        self._sampling: dict[tuple[str, str], float] = {}
        self._other: dict[tuple[str, str], float] = {}
        self._quadratic: dict[tuple[str, str], float] = {}
        self._bootstrap: dict[tuple[str, str], float] = {}
        if not (spec.intervals and spec.has_individuals):
            return
        shared = constants["shared.0"], constants["shared.1"]
        for name, gradient in quantities.gradients(metrics).items():
            self._sampling[name] = quantities.sampling_variance(gradient, shared)
            between_draws = np.var(found[name], ddof=1) if np.size(found[name]) > 1 else 0.0
            linear, self._quadratic[name] = quantities.noise_variances(gradient)
            self._other[name] = linear + float(between_draws)
        if "bootstrap" in sums:
            # The log of a standard error from N resamples has a standard deviation of 1 / sqrt(2N).
            self._leeway = 0.2 + 3 / np.sqrt(2 * len(sums["bootstrap"]))
            resampled = evaluate(
                metrics, dict(zip(quantities.values, sums["bootstrap"].T, strict=True))
            )
            for name in found:
                finite = np.extract(
                    np.isfinite(resampled.get(name, np.nan)), resampled.get(name, np.nan)
                )
                self._bootstrap[name] = float(np.var(finite, ddof=1)) if len(finite) > 1 else np.nan

    def _se(self, name: tuple[str, str], sampling: Mapping[tuple[str, str], float]) -> float:
        if name not in sampling or not np.isfinite(self._estimates[name]):
            return np.nan
        # The linear parts, taken at the noisy effects, count the quadratic part twice over.
        quadratic = max(self._quadratic[name], 0.0)
        variance = sampling[name] + self._other[name] - quadratic
        return float(np.sqrt(np.maximum(variance, quadratic)))

    def rows(self) -> Iterator[dict[str, Any]]:
        sampling = self._bootstrap or self._sampling
        for (metric, term), estimate in self._estimates.items():
            se, share = self._se((metric, term), sampling), np.nan
            gap = self._estimates.get((metric, "gap"), np.nan)
            # A gap that is rounding error is 0.
            rounding = 1e-12 * abs(self._estimates.get((metric, "source"), 1.0))
            if term not in _TOTALS and abs(gap) > rounding:  # noqa: SIM102
                if not abs(gap) <= NORMAL_975 * self._se((metric, "gap"), sampling):
                    share = estimate / gap
            cells = {
                "estimate": estimate,
                "se": se,
                "ci_low": estimate - NORMAL_975 * se,
                "ci_high": estimate + NORMAL_975 * se,
                "share": share,
            }
            # Adding 0.0 turns -0.0 into 0.0.
            numbers = {key: float(x) + 0.0 if np.isfinite(x) else None for key, x in cells.items()}
            yield {"metric": metric, "term": term, **numbers}

    def bootstrap_check(self, warnings: list[str]) -> list[dict[str, Any]]:
        """Both standard errors of each row; warns where they differ beyond the bootstrap's noise."""
        found = []
        for name in self._estimates:
            influence, bootstrap = self._se(name, self._sampling), self._se(name, self._bootstrap)
            found.append(
                {
                    "metric": name[0],
                    "term": name[1],
                    "influence_se": influence,
                    "bootstrap_se": bootstrap,
                }
            )
            if (
                influence > 1e-9 * abs(self._estimates[name])
                and abs(np.log(bootstrap / influence + 1e-300)) > self._leeway
            ):
                warnings.append(
                    f"The bootstrap's standard error for {' '.join(name)} is {bootstrap / influence:.2f} "
                    "times that from influence functions; the table has the bootstrap's."
                )
        return found
