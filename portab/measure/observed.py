"""Each sample's score as people compute it, with missing calls filled."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from portab.arrays import Floats, as_index
from portab.ld.forms import FILLED_SD
from portab.ld.population import Population
from portab.ld.sweep import BlockSums, Survey, Sweep, Task
from portab.measure.effects import Vectors
from portab.model.entries import make_forms
from portab.model.question import Question
from portab.model.sums import ByPopulation


@dataclass(frozen=True)
class Observer:
    """One score in one sweep: centred, and less any covariates of the sweep's populations."""

    question: Question
    vectors: Vectors
    totals: dict[int, Floats] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        question, vectors = self.question, self.vectors
        weights, count = {"weights": vectors.weights}, len(question.populations)
        forms = make_forms(["score"], vectors.variables, weights, question.scale, count)
        scaled_by = [FILLED_SD] if question.scale == "raw" else forms.scaled_by
        return Task(replace(forms, scaled_by=scaled_by, entries=[]), self._add)

    def _add(self, block: BlockSums) -> None:
        for p in self._sizes:
            self.totals[p] = self.totals.get(p, 0) + block.scores[p][0, 0]

    @property
    def _sizes(self) -> dict[int, int]:
        """By population. A store has no one to score."""
        sides = enumerate(self.question.populations)
        return {p: side.size or 0 for p, side in sides if side.has_individuals}

    def centred(self) -> ByPopulation:
        return {p: self.totals.get(p, np.zeros(size)) for p, size in self._sizes.items()}

    def with_means(self, survey: Survey) -> ByPopulation:
        usable = as_index(survey.usable[self.vectors.variables])
        weights, variables = self.vectors.weights[usable], self.vectors.variables[usable]
        return {
            p: scores + 2 * (weights @ survey.moments[p].frequency[variables])
            for p, scores in self.centred().items()
        }


@dataclass(frozen=True)
class Observers:
    """Of one target's scores. A trait meets them adjusted, and a threshold as they are."""

    for_trait: Sequence[Observer]
    for_threshold: Sequence[Observer]
    in_sweep: Sequence[Task]
    beside: Sequence[tuple[Sweep, Sequence[Task]]]  # for the same pass

    @staticmethod
    def of(
        question: Question,
        scores: Sequence[Vectors],
        sweep: Sweep,
        has_trait: bool,
        unadjusted: dict[Population, Population],
    ) -> "Observers":
        """`unadjusted` keeps one copy of a population for all the targets that share it."""
        for_trait = [Observer(question, vectors) for vectors in scores if has_trait]
        tasks = [observer.task for observer in for_trait]
        is_adjusted = any(side.covariates for side in question.populations)
        if not question.compares_distributions:
            return Observers(for_trait, [], tasks, [])
        if has_trait and not is_adjusted:
            return Observers(for_trait, for_trait, tasks, [])
        raw = [Observer(question, vectors) for vectors in scores]
        raw_tasks = [observer.task for observer in raw]
        if not is_adjusted:
            return Observers([], raw, raw_tasks, [])
        for population in sweep.populations:
            unadjusted.setdefault(population, population.unadjusted())
        raw_sweep = replace(sweep, populations=[unadjusted[own] for own in sweep.populations])
        return Observers(for_trait, raw, tasks, [(raw_sweep, raw_tasks)])

    def results(self, number: int, survey: Survey) -> tuple[ByPopulation, ByPopulation]:
        """One score's `observed` and `unadjusted` sums."""
        return (
            self.for_trait[number].centred() if self.for_trait else {},
            self.for_threshold[number].with_means(survey) if self.for_threshold else {},
        )
