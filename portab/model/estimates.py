"""One score's rows: estimates, standard errors, intervals and shares."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from portab.model.disease import add_diseases
from portab.model.distribution import Estimate
from portab.model.paired import Spread
from portab.model.quantities import collect
from portab.model.question import Question
from portab.model.sums import People, ScoreSums
from portab.model.uncertainty import (
    NORMAL_975,
    Quantities,
    Statistic,
    Values,
    evaluate,
    ratio_interval,
)

Name = tuple[str, str]  # a row's metric and term

_TOTALS = ("source", "target", "forecast", "observed")
_RATIOS_OF_SQUARES = ("relative_accuracy", "forecast"), ("relative_accuracy", "observed")
_CAUSES = ("linear", "squared", "borrowed", "chance", "quadratic")
_LESS_GAP = " less the gap"
_DIVISOR, _ROOT = " divisor", " root"
_HIDDEN = (_LESS_GAP, _DIVISOR, _ROOT)
_LEEWAY = 0.2  # in log, between two ways to a standard error


def divisor_of(name: Name) -> Name:
    """A statistic gives a ratio's divisor under this name, which is no row of the report."""
    return name[0], name[1] + _DIVISOR


def root_of(name: Name) -> Name:
    """Likewise the signed root of a square. Near 0 it is normal, and the square far from it."""
    return name[0], name[1] + _ROOT


def estimate(
    question: Question,
    rows: Statistic[Name],
    sums: ScoreSums,
    people: People,
    extend: Callable[[Quantities], None] = lambda _: None,
) -> "Estimates":
    """The value of each row: with posterior draws, its mean over them.

    A row's variance is the sum of

        sampling    the people's, from their influences by the delta method, or by the bootstrap
        linear      noise in the effects, through the row's gradient
        squared     the spread of a squared noise about the mean that was taken off
        widening    doubt about borrowed LD (`borrowed.py`)
        draws       the spread between posterior draws
        others      any causes that `extend` adds to the quantities

    less the noise's quadratic part: the linear part is taken at the noisy effects, and so counts
    that twice over. It is at least the quadratic part. Its interval also spans its values at the
    quantities' `extremes`.
    """
    quantities = collect(question, sums, people.traits)
    add_diseases(quantities, question, people.diseases, sums.disease_scores)
    extend(quantities)
    metrics = _with_differences(rows)
    values = {
        **quantities.values,
        **(_values_by_draw(question, sums, people) if sums.draws else {}),
    }
    by_draw = evaluate(metrics, values)
    means = {name: float(np.mean(drawn)) for name, drawn in by_draw.items()}
    points = {
        (metric, term): 0.0
        if term not in _TOTALS and abs(mean) < _rounding(means, metric)
        else mean
        for (metric, term), mean in means.items()
    }
    sampling, other, quadratic = {}, {}, {}
    gradients = quantities.gradients(metrics)
    for name, gradient in gradients.items():
        sampling[name] = quantities.sampling_variance(gradient, people.shared)
        between_draws = np.var(by_draw[name], ddof=1) if np.size(by_draw[name]) > 1 else 0.0
        linear, squared, borrowed, chance, quadratic[name] = (
            quantities.variance_from(cause, gradient) for cause in _CAUSES
        )
        others = [cause for cause in quantities.causes if cause not in _CAUSES]
        # Borrowed chance LD is among the samples' influences, except in `ld`, where it cancels.
        widening = borrowed if name[1] in ("ld", "ld" + _LESS_GAP) else max(borrowed - chance, 0.0)
        other[name] = linear + squared + widening + float(between_draws)
        other[name] += sum(quantities.variance_from(cause, gradient) for cause in others)
    ends = [evaluate(metrics, {**values, **extreme}) for extreme in quantities.extremes]
    extremes = [{name: float(np.mean(value)) for name, value in end.items()} for end in ends]
    estimates = Estimates(values, points, sampling, other, quadratic, extremes)
    estimates = replace(estimates, _quantities=quantities, _gradients=gradients, _by_draw=by_draw)
    if question.corrects_chance:  # without intervals, by the noise in the effects alone
        estimates = replace(estimates, doubtful=estimates.with_doubtful_divisor())
        estimates = estimates.without(estimates.doubtful)
    if not (question.intervals and question.has_individuals):
        return replace(estimates, _sampling={})
    if sums.bootstrap is None:
        return estimates
    resampled = evaluate(metrics, dict(zip(quantities.values, sums.bootstrap.T, strict=True)))
    count = len(sums.bootstrap)
    variances = {name: _finite_variance(resampled.get(name, np.nan), count) for name in points}
    return replace(estimates, _bootstrap=variances, _resamples=count, _resampled=resampled)


def _with_differences(rows: Statistic[Name]) -> Statistic[Name]:
    """Also each term less its gap. That variance gives their covariance, which a share needs."""

    def statistic(values: Values) -> Mapping[Name, Any]:
        named = rows(values)
        differences = {
            (metric, term + _LESS_GAP): value - named[metric, "gap"]
            for (metric, term), value in named.items()
            if term not in _TOTALS and (metric, "gap") in named
        }
        return {**named, **differences}

    return statistic


def _values_by_draw(question: Question, sums: ScoreSums, people: People) -> Values:
    assert sums.draws
    draws = [
        collect(question, replace(sums, forms=sums.draws.of_draw(number)), people.traits).values
        for number in range(len(sums.draws.within))
    ]
    return {key: np.array([draw[key] for draw in draws]) for key in draws[0]}


def _finite_variance(resampled: Any, count: int) -> float:
    values = np.ravel(resampled) * np.ones(count)
    finite = values[np.isfinite(values)]
    return float(np.var(finite, ddof=1)) if len(finite) > 1 else np.nan


def _rounding(estimates: Mapping[Name, float], metric: str) -> float:
    """The size under which a term of this metric is rounding error."""
    totals = [abs(estimates.get((metric, term), 0.0)) for term in _TOTALS]
    return 1e-12 * float(np.nanmax([0.0, *totals]))


@dataclass(frozen=True)
class Estimates:
    """`values` are the quantities'; with posterior draws they hold one item for each draw."""

    values: Values
    _estimates: Mapping[Name, float]
    _sampling: Mapping[Name, float] = field(default_factory=dict)
    _other: Mapping[Name, float] = field(default_factory=dict)
    _quadratic: Mapping[Name, float] = field(default_factory=dict)
    _extremes: Sequence[Mapping[Name, float]] = ()
    _bootstrap: Mapping[Name, float] = field(default_factory=dict)
    _resamples: int = 0
    # For `spread`:
    _quantities: Quantities = field(default_factory=Quantities)
    _gradients: Mapping[Name, Any] = field(default_factory=dict)
    _by_draw: Mapping[Name, Any] = field(default_factory=dict)
    _resampled: Mapping[Name, Any] = field(default_factory=dict)
    doubtful: Sequence[Name] = ()  # ratios that are NaN, as their divisor may be 0

    def without(self, names: Iterable[Name]) -> "Estimates":
        """With NaN for those of these rows that it has."""
        missing = {name: np.nan for name in names if name in self._estimates}
        return replace(self, _estimates={**self._estimates, **missing})

    def with_doubtful_divisor(self) -> list[Name]:
        """The ratios whose divisor is known, and has an interval that reaches 0."""
        ratios = [name for name in self.names if divisor_of(name) in self._estimates]
        return [name for name in ratios if self.interval(divisor_of(name))[0] <= 0]

    def _se(self, name: Name, sampling: Mapping[Name, float]) -> float:
        if name not in sampling or not np.isfinite(self._estimates[name]):
            return np.nan
        quadratic = self._quadratic[name]
        variance = sampling[name] + self._other[name] - quadratic
        se = float(np.sqrt(np.maximum(variance, quadratic)))
        return (
            0.0 if self._estimates[name] == 0 and se < _rounding(self._estimates, name[0]) else se
        )

    def z(self, name: Name) -> float | None:
        """How many standard errors an estimate lies from 0."""
        se = self._error(name)
        return self._estimates[name] / se if se > _rounding(self._estimates, name[0]) else None

    @property
    def names(self) -> list[Name]:
        return [name for name in self._estimates if not name[1].endswith(_HIDDEN)]

    def _error(self, name: Name) -> float:
        return self._se(name, self._bootstrap or self._sampling)

    def interval(self, name: Name) -> tuple[float, float]:
        """NaN without intervals."""
        if root_of(name) in self._estimates and np.isfinite(self._error(name)):
            low, high = self.interval(root_of(name))
            nearest = np.maximum(np.maximum(low, -high), 0)
            return np.minimum(nearest**2, self._estimates[name]), np.maximum(low**2, high**2)
        low, high = self._normal_interval(name)
        if name in _RATIOS_OF_SQUARES:  # only an estimate, corrected for chance, can be negative
            low = np.maximum(low, np.minimum(self._estimates[name], 0))
        return low, high

    def _normal_interval(self, name: Name) -> tuple[float, float]:
        values = [end[name] for end in (self._estimates, *self._extremes)]
        margin = NORMAL_975 * self._error(name)
        return min(values) - margin, max(values) + margin

    def spread(self, name: Name) -> Spread:
        """What it takes to compare this row with another score's."""
        row = Estimate(self._estimates[name], self._error(name), *self._normal_interval(name))
        errors = self._gradients[name], self._by_draw[name], self._resampled.get(name)
        return Spread(row, self._quantities, *errors)

    def _share(self, metric: str, term: str) -> tuple[float, float, float]:
        """Of the gap, with its interval; NaN unless the gap is known not to be 0."""
        name, gap = (metric, term), (metric, "gap")
        if term in _TOTALS or gap not in self._estimates:
            return np.nan, np.nan, np.nan
        low, high = self.interval(gap)
        if low <= 0 <= high or not abs(self._estimates[gap]) > _rounding(self._estimates, metric):
            return np.nan, np.nan, np.nan
        errors = [self._error(own) for own in (name, gap, (metric, term + _LESS_GAP))]
        ends = [
            ratio_interval(end[name], end[gap], *errors) if term != "gap" else (1 + 0 * low,) * 2
            for end in (self._estimates, *self._extremes)
        ]
        return self._estimates[name] / self._estimates[gap], np.min(ends), np.max(ends)

    def rows(self) -> Iterator[dict[str, Any]]:
        for name in self.names:
            cells = {
                "estimate": self._estimates[name],
                "se": self._error(name),
                **dict(zip(("ci_low", "ci_high"), self.interval(name), strict=True)),
                **dict(zip(("share", "share_low", "share_high"), self._share(*name), strict=True)),
            }
            # Adding 0.0 turns -0.0 into 0.0.
            numbers = {key: float(x) + 0.0 if np.isfinite(x) else None for key, x in cells.items()}
            yield {"metric": name[0], "term": name[1], **numbers}

    def both_errors(self) -> list[dict[str, Any]]:
        """Each row's standard error from influence functions and from the bootstrap."""
        return [
            {
                "metric": name[0],
                "term": name[1],
                "influence_se": self._se(name, self._sampling),
                "bootstrap_se": self._se(name, self._bootstrap),
            }
            for name in self.names
        ]

    def discordant(self) -> Iterator[tuple[Name, float]]:
        """Rows whose two standard errors differ by more than chance, with their ratio."""
        # The log of a standard error from N resamples has a standard deviation of 1 / sqrt(2N).
        leeway = _LEEWAY + 3 / np.sqrt(2 * self._resamples)
        for name in self.names:
            influence, bootstrap = self._se(name, self._sampling), self._se(name, self._bootstrap)
            is_known = influence > _rounding(self._estimates, name[0])
            ratio = bootstrap / influence if is_known else 1.0
            if max(ratio, 1 / max(ratio, 1e-9)) > np.exp(leeway):
                yield name, ratio
