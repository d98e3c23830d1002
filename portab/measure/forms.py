"""One pass over the genotypes for the forms of all scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from portab.arrays import Floats, Indices, Mask, as_index, distinct
from portab.genome import positions_of
from portab.ld.forms import Forms, symmetric_product
from portab.ld.population import Population
from portab.ld.sweep import BlockSums, Survey, Sweep, Task, run_together
from portab.measure.effects import Vectors
from portab.measure.observed import Observers
from portab.measure.shelf import Shelf
from portab.model import borrowed
from portab.model.entries import error_of, make_forms
from portab.model.noise import BlockNoise, clusters_by_block
from portab.model.question import Question
from portab.model.sums import ByPopulation, FormSums, NoiseSums
from portab.study.study import Study

REGION_BP = 1_000_000
_DRAWS_AT_ONCE = 32
SAMPLE_SUMS_BYTES = (64 << 20, 1 << 30)  # of one pass's scores, which needs some five times that
_GENOTYPES_A_BYTE = 32


@dataclass(frozen=True)
class LocalErrors:
    """Where one score's error lies. Errors are [a, b, sides with effects, ...], net of noise."""

    block_rows: list[Indices] = field(default_factory=list)  # the usable places of each block
    by_block: list[Floats] = field(default_factory=list)
    by_variant: list[Floats] = field(default_factory=list)  # like `block_rows`, if asked for
    regions: list[Floats] = field(default_factory=list)  # rows of first, last, variants, errors

    def views(self) -> list[Floats]:
        return [*self.by_block, *self.by_variant, *(rows[:, 3:] for rows in self.regions)]


@dataclass(frozen=True)
class MeasuredForms:
    sums: FormSums | None = None
    draws: FormSums | None = None
    observed: ByPopulation = field(default_factory=dict)
    unadjusted: ByPopulation = field(default_factory=dict)
    errors: LocalErrors = field(default_factory=LocalErrors)


@dataclass
class _Collector:
    """Adds up one score's blocks, in place, since there can be many."""

    study: Study
    question: Question
    sweep: Sweep
    vectors: Vectors
    forms: Forms
    totals: FormSums
    errors: LocalErrors = field(default_factory=LocalErrors)

    def __post_init__(self) -> None:
        labels = self.sweep.labels[self.vectors.variables]
        self._clusters = clusters_by_block(self.vectors.clusters, labels)
        self._sides = self.question.sides_with_error

    def _add_part(self, **part: Any) -> None:
        """One of those that only some blocks have."""
        self.totals += FormSums(np.zeros(()), np.zeros(()), **part)

    @property
    def task(self) -> Task:
        return Task(self.forms, self._add)

    def _add(self, block: BlockSums) -> None:
        usable = block.survey.usable[self.forms.variables[block.rows]]
        blocks = np.count_nonzero(np.logical_or.reduceat(usable, block.starts))
        self.totals += FormSums(np.array(float(blocks)), block.values.sum(axis=0))
        for population, total in self.totals.scores.items():
            total += block.scores[population]
        for population, total in self.totals.influence.items():
            total += block.influence[population]
        values, shares = np.moveaxis(block.values, 0, -1), None
        if self.forms.pulls:
            scales, columns, pulls = block.by_variant()
            shares = np.zeros((*values.shape[:-1], len(block.rows)))
            for number, entry in enumerate(self.forms.entries):
                if not entry.diagonal:
                    shares[:, :, number] = symmetric_product(columns[:, None], pulls, entry)
            if self.forms.influence and len(self.question.populations) == 2:
                self._add_borrowed(block, usable, columns, pulls[[0, 1], [0, 1]])
            if self.vectors.is_noisy:
                bias = self._add_noise(block, scales, columns, pulls)
                values = values - np.add.reduceat(bias, block.starts, axis=-1)
                shares = shares - bias
        if self._sides:
            by_variant = None if shares is None else self._errors_of(shares)
            self._locate(block, usable, self._errors_of(values), by_variant)

    def _add_borrowed(self, block: BlockSums, usable: Mask, columns: Floats, pulls: Floats) -> None:
        """`pulls` are each population's own."""
        moments = [whole.take(self.forms.variables[block.rows]) for whole in block.survey.moments]
        measurable = list(map(self.sweep.rules.measurable, moments))
        thin = np.flatnonzero(~(measurable[0] & measurable[1]) & usable)
        if not len(thin):
            return
        sizes = np.array(self.question.sizes, float)
        spreads = borrowed.chance_spreads(columns, pulls, block.starts, sizes)
        spreads = spreads[..., np.searchsorted(block.starts, thin, "right") - 1]
        links = borrowed.links(self.forms.entries, columns[..., thin], pulls[..., thin], spreads)
        varies = [own.varies[thin] for own in moments]
        self._add_part(borrowed=borrowed.tally(*links, varies, [own[thin] for own in measurable]))

    def _errors_of(self, values: Floats) -> Floats:
        named = {name: values[:, :, number] for number, name in enumerate(self.question.entries)}
        return np.stack([error_of(named, side) for side in self._sides], axis=2)

    def _add_noise(
        self, block: BlockSums, scales: Floats, columns: Floats, pulls: Floats
    ) -> Floats:
        """Returns the bias [a, b, entries, variants]."""
        vectors, hwe, per_sd = self.vectors, self.sweep.rules.hwe, self.question.per_sd
        rows, labels = block.rows, self.sweep.labels[vectors.variables[block.rows[block.starts]]]
        clusters = [cluster for label in labels for cluster in self._clusters.get(label, [])]
        noise = BlockNoise(self.forms, list(vectors.named), rows, scales, pulls)
        for independent in vectors.independent:
            noise.add_independent(independent)
        for cluster in clusters:
            noise.add_cluster(cluster)
            if not self.forms.influence:
                continue
            for side, solution in cluster.solutions.items():
                population = self.sweep.populations[solution.population]
                panel = population.panel(vectors.variables[cluster.rows])
                influence = noise.solve_influence(side, cluster, panel, hwe, per_sd)
                self._add_part(solve_influence={solution.population: influence})
        part = NoiseSums(noise.bias.sum(axis=-1), noise.linear, noise.quadratic)
        self._add_part(noise=part)
        return noise.bias

    def _locate(
        self, block: BlockSums, usable: Mask, errors: Floats, shares: Floats | None
    ) -> None:
        """Keep where the error lies: by megabase if variants' shares are known, else by block."""
        kept, question, rows = self.errors, self.question, block.rows[as_index(usable)]
        counts = np.add.reduceat(usable, block.starts, dtype=np.int64)
        errors, counts = errors[..., counts > 0], counts[counts > 0]
        starts = np.cumsum(counts) - counts
        shares = None if shares is None else shares[..., as_index(usable)]
        if question.by_block or question.by_variant:
            kept.block_rows.extend(np.split(rows, starts[1:]))
            kept.by_block.extend(np.moveaxis(errors, -1, 0))
        if question.by_variant and shares is not None:
            kept.by_variant.extend(np.split(shares, starts[1:], axis=-1))
        if shares is None and question.one_block and question.has_individuals:
            return  # the whole genome is no region
        loci = self.study.loci(self.forms.variables[rows])
        windows = loci - (positions_of(loci) - 1) % REGION_BP
        if shares is None:
            first, last = np.minimum.reduceat(windows, starts), np.maximum.reduceat(windows, starts)
            totals = [counts, *errors.reshape(-1, len(counts))]
        else:
            first = last = distinct(windows)
            places = np.searchsorted(first, windows)
            parts = [None, *shares.reshape(-1, len(rows))]
            totals = [np.bincount(places, part) for part in parts]
        kept.regions.append(np.column_stack([first, last + REGION_BP - 1, *totals]))


def _collector(study: Study, question: Question, sweep: Sweep, vectors: Vectors) -> _Collector:
    count, entries = len(question.populations), len(question.entries)
    forms = make_forms(
        question.entries,
        vectors.variables,
        vectors.named,
        question.scale,
        count,
        pulls=vectors.is_noisy or question.by_variant,
        influence=question.intervals and question.has_individuals,
    )
    own_sd = count == 1 and not (sweep.rules.hwe or sweep.rules.standardized)
    if own_sd and list(question.entries) == ["score"]:
        # The influences through D and through R cancel, and there is no error to place.
        forms = replace(forms, pulls=False)
    sizes = {p: size or 0 for p, size in enumerate(question.sizes) if question.has_individuals}
    parts = 1 if count == 1 else 3
    totals = FormSums(
        blocks=np.zeros(()),
        within=np.zeros((count, count, entries)),
        scores={p: np.zeros((parts, forms.projected, size)) for p, size in sizes.items()},
        influence={
            p: np.zeros((count, count, entries, size))
            for p, size in sizes.items()
            if forms.influence
        },
    )
    return _Collector(study, question, sweep, vectors, forms, totals)


@dataclass(frozen=True)
class FormsJob:
    """Some scores of one study."""

    study: Study
    question: Question
    sweep: Sweep
    scores: Sequence[Vectors]

    @property
    def has_trait(self) -> bool:
        return any(selection.trait is not None for selection in self.study.selections)


def measure_forms(jobs: Sequence[FormsJob]) -> Sequence[tuple[Survey, Sequence[MeasuredForms]]]:
    """For studies that number their variables and blocks alike.

    One pass serves all, unless the scores' values for each sample would take too much memory.
    """
    count, step = max(len(job.scores) for job in jobs), _scores_at_once(jobs)
    if count <= step:
        return _in_one_pass(jobs)
    surveys: list[Survey] = []
    shelves: list[Shelf[MeasuredForms]] = [Shelf() for _ in jobs]
    for start in range(0, count, step):
        results = _in_one_pass([replace(job, scores=job.scores[start:][:step]) for job in jobs])
        surveys = surveys or [survey for survey, _ in results]
        for total, shelf in zip(surveys, shelves, strict=True):
            survey, measured = results.pop(0)
            total.include(survey)
            shelf.extend(measured)
            del measured  # before the next pass needs the room
    return list(zip(surveys, shelves, strict=True))


def _scores_at_once(jobs: Sequence[FormsJob]) -> int:
    """The more genotypes a pass has to read, the more memory it is worth."""
    score_bytes = genotypes = 0
    for job in jobs:
        question, count = job.question, len(job.question.populations)
        people = sum(size or 0 for size in question.sizes) * question.has_individuals
        # About as many rows of scores and influences as its collector and observers keep.
        score_bytes += 8 * people * (1 + len(question.entries) * (2 * count - 1 + count**2))
        genotypes += people * max((len(vectors.variables) for vectors in job.scores), default=0)
    least, most = SAMPLE_SUMS_BYTES
    return max(1, min(max(genotypes // _GENOTYPES_A_BYTE, least), most) // max(1, score_bytes))


def _in_one_pass(jobs: Sequence[FormsJob]) -> list[tuple[Survey, list[MeasuredForms]]]:
    collectors = [
        [_collector(job.study, job.question, job.sweep, vectors) for vectors in job.scores]
        for job in jobs
    ]
    unadjusted: dict[Population, Population] = {}
    observers = [
        Observers.of(job.question, job.scores, job.sweep, job.has_trait, unadjusted) for job in jobs
    ]
    tasks: list[tuple[Sweep, Sequence[Task]]] = [
        (job.sweep, [*(collector.task for collector in own), *observing.in_sweep])
        for job, own, observing in zip(jobs, collectors, observers, strict=True)
    ]
    tasks += [beside for observing in observers for beside in observing.beside]
    results = []
    surveys = run_together(tasks, "Reading genotypes")[: len(jobs)]
    for job, survey, own, observing in zip(jobs, surveys, collectors, observers, strict=True):
        wholes = _whole_influences(replace(job.sweep, earlier=survey), own)
        measured = [
            MeasuredForms(
                replace(collector.totals, whole_influence=whole),
                _measure_draws(collector),
                *observing.results(number, survey),
                collector.errors,
            )
            for number, (collector, whole) in enumerate(zip(own, wholes, strict=True))
        ]
        results.append((survey, measured))
    return results


def _whole_influences(sweep: Sweep, collectors: Sequence[_Collector]) -> list[dict[int, Floats]]:
    """Where D is not the sample's own, whole-sample influence needs R u over all blocks at once."""
    wholes: list[dict[int, Floats]] = [{} for _ in collectors]

    def keep(whole: dict[int, Floats], block: BlockSums) -> None:
        whole.update(enumerate(block.influence))

    tasks = [
        Task(collector.forms, partial(keep, whole))
        for collector, whole in zip(collectors, wholes, strict=True)
        if collector.forms.influence and collector.totals.blocks > 1
    ]
    if tasks and (sweep.rules.hwe or sweep.rules.standardized):
        replace(sweep, labels=np.zeros_like(sweep.labels)).run(tasks, "Whole-sample intervals")
    return wholes


def _measure_draws(mean: _Collector) -> FormSums | None:
    """Measure each posterior draw. The errors by block, variant and region become their means."""
    vectors, question = mean.vectors, replace(mean.question, intervals=False)
    if not (count := max(map(len, vectors.draws.values()), default=0)):
        return None
    for errors in mean.errors.views():
        errors[...] = 0
    draws = []
    for start in range(0, count, _DRAWS_AT_ONCE):
        collectors = []
        for number in range(start, min(count, start + _DRAWS_AT_ONCE)):
            named = {**vectors.named, **{side: x[number] for side, x in vectors.draws.items()}}
            drawn = replace(vectors, named=named)
            collectors.append(_collector(mean.study, question, mean.sweep, drawn))
        mean.sweep.run(
            [collector.task for collector in collectors],
            f"Posterior draws from {start + 1} of {count}",
        )
        for collector in collectors:
            draws.append(collector.totals)
            for total, part in zip(mean.errors.views(), collector.errors.views(), strict=True):
                total += part / count
    return FormSums.of_draws(draws)
