"""What a run asks, as far as turning its sums into results needs to know."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Spec:
    command: str
    metric: str
    method: str
    factors: Sequence[str]
    entries: Sequence[str]  # the forms measured; see `questions`
    sides: Sequence[str]  # the populations: "target" alone, or "source" and "target"
    sizes: Sequence[int | None]  # samples; None for a store made from a table without them
    covariates: Sequence[int]  # degrees of freedom that they take
    has_individuals: bool  # no population is a store
    one_block: bool  # --blocks none
    intervals: bool
    source_r2: float | None = None
    effect_correlation: float = 1.0

    @property
    def populations(self) -> int:
        return len(self.sides)
