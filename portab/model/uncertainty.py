"""Standard errors of any smooth function of estimated quantities, by the delta method."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from portab.arrays import Floats, Indices

Name = TypeVar("Name")
Values = Mapping[Any, Any]
Statistic = Callable[[Values], Mapping[Name, Any]]

NORMAL_975 = 1.959963984540054
# A GWAS's trait variance is read off its standard errors, which mixed models, genomic control and
# imputation move by some per cent. This is an allowance for that, as a share.
IMPLIED_VARIANCE_ERROR = 0.05


@dataclass
class Quantities:
    """Estimates, with each sample's influence on them in each population."""

    values: dict[Hashable, float] = field(default_factory=dict)
    influences: dict[Hashable, Mapping[int, Floats]] = field(default_factory=dict)
    # All the values again, under each end of an assumption that the data cannot settle.
    extremes: list[Values] = field(default_factory=list)
    _covariances: dict[str, tuple[Sequence[Hashable], Floats]] = field(default_factory=dict)

    def add(
        self, key: Hashable, value: float, influence: Mapping[int, Floats] | None = None
    ) -> None:
        """`influence` is by population and need not be centred; the estimate moves by its mean."""
        self.values[key] = value
        self.influences[key] = influence or {}

    def add_covariance(self, cause: str, keys: Sequence[Hashable], matrix: Floats) -> None:
        """Error [keys, keys] that does not come from the samples."""
        self._covariances[cause] = keys, matrix

    def gradients(self, statistic: Statistic[Name]) -> dict[Name, Floats]:
        """Exact, by complex steps: the statistic may use only arithmetic on its values."""
        step = 1e-100
        stepped = np.array(list(self.values.values()))[:, None] + 1j * step * np.eye(
            len(self.values)
        )
        results = evaluate(statistic, dict(zip(self.values, stepped, strict=True)))
        size = len(self.values)
        return {name: np.imag(each) / step * np.ones(size) for name, each in results.items()}

    def sampling_variance(self, gradient: Floats, shared: tuple[Indices, Indices]) -> float:
        """`shared` are the places, in each population, of the samples that both hold."""
        totals: dict[int, Any] = {}
        for slope, influence in zip(gradient, self.influences.values(), strict=True):
            for population, each in influence.items() if slope else ():
                totals[population] = totals.get(population, 0) + slope * each
        parts = {
            key: (each - each.mean()) / np.sqrt(len(each) * (len(each) - 1))
            for key, each in totals.items()
        }
        if parts.keys() >= {0, 1}:
            parts[0][shared[0]] += parts[1][shared[1]]
            parts[1][shared[1]] = 0
        return float(sum(each @ each for each in parts.values()))

    @property
    def causes(self) -> list[str]:
        return list(self._covariances)

    def variance_from(self, cause: str, gradient: Floats) -> float:
        if cause not in self._covariances:
            return 0.0
        keys, matrix = self._covariances[cause]
        slopes = dict(zip(self.values, gradient, strict=True))
        along = np.array([slopes[key] for key in keys])
        return max(float(along @ matrix @ along), 0.0)


def evaluate(statistic: Statistic[Name], values: Values) -> Mapping[Name, Any]:
    """What cannot be computed, such as a ratio to zero, is NaN."""
    with np.errstate(all="ignore"):
        return statistic({key: np.asarray(value) for key, value in values.items()})


def ratio_interval(
    part: float, whole: float, part_se: float, whole_se: float, difference_se: float
) -> tuple[float, float]:
    """The 95% interval of part / whole, where that of `whole` excludes 0 (Fieller's theorem).

    It holds each r for which `part - r * whole` is within 1.96 of its standard errors of 0.
    """
    covariance = (part_se**2 + whole_se**2 - difference_se**2) / 2
    covariance = np.clip(covariance, -part_se * whole_se, part_se * whole_se)
    square = whole**2 - (NORMAL_975 * whole_se) ** 2
    middle = part * whole - NORMAL_975**2 * covariance
    constant = part**2 - (NORMAL_975 * part_se) ** 2
    half = np.sqrt(np.maximum(middle**2 - square * constant, 0))
    return (middle - half) / square, (middle + half) / square


def resample(
    sizes: Sequence[int], shared: tuple[Indices, Indices], generator: np.random.Generator
) -> list[Indices]:
    """One bootstrap draw of each population's samples. A shared sample is drawn for both."""
    both = generator.integers(len(shared[0]), size=len(shared[0])) if len(shared[0]) else shared[0]
    draws = []
    for size, common in zip(sizes, shared, strict=False):
        own = np.setdiff1d(np.arange(size), common)
        draws.append(np.concatenate([common[both], generator.choice(own, len(own))]))
    return draws
