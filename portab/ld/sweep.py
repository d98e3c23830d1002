"""The pass over genotypes: block by block, in stretches that threads take in any order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from portab.arrays import Floats, Indices, Mask, groups, run_starts
from portab.ld.batch import Batch, View
from portab.ld.forms import Forms, Rules, counterfactual_values, sample_products, with_own_value
from portab.ld.moments import MomentTable
from portab.ld.narrow import within_blocks
from portab.ld.pace import Pace, stretch_length
from portab.ld.piece import Piece
from portab.ld.population import Population, read_panels
from portab.parallel import Workers

NARROW_VARIANTS = 128  # blocks up to this size are measured together, if enough are in a row
NARROW_BLOCKS = 4
_NARROW_STRETCH = 1024  # whose standardized genotypes stay in the cache
_ONE_BLOCK = np.zeros(1, np.int64)


class Survey(NamedTuple):
    """What a pass saw of every variable. One that it did not read is NaN, and not usable."""

    moments: list[MomentTable]  # for each population
    usable: Mask

    def include(self, other: "Survey") -> None:
        """Take in what another pass over the same populations saw."""
        for own, theirs in zip(self.moments, other.moments, strict=True):
            seen = np.flatnonzero(theirs.seen)
            own.put(seen, theirs.take(seen))
        self.usable[other.usable] = True


class Pulls(NamedTuple):
    scales: Floats  # [a, vectors, variants]
    columns: Floats  # u [a, columns, variants]
    pulls: Floats  # R u [a, b, projected columns, variants]


@dataclass
class BlockSums:
    """One set of forms in one block, or in a run of narrow ones. Lists are by population."""

    rows: Indices  # places in `forms.variables`, ascending
    starts: Indices  # where each block begins, among `rows`
    values: Floats  # [blocks, a, b, entries]
    scores: list[Floats]  # [parts, projected columns, samples]
    survey: Survey  # complete at these rows' variables
    influence: list[Floats] = field(default_factory=list)  # [a, b, entries, samples], uncentred
    stretches: list[Pulls] = field(default_factory=list)  # with `forms.pulls`

    def by_variant(self) -> Pulls:
        """The stretches as one, which takes their place, since a block can be a chromosome."""
        parts = zip(*self.stretches, strict=True)
        self.stretches = [Pulls(*(np.concatenate(part, axis=-1) for part in parts))]
        return self.stretches[0]


class Task(NamedTuple):
    forms: Forms
    receive: Callable[[BlockSums], None]  # called in order, for blocks with usable variants


@dataclass(frozen=True, eq=False)
class Sweep:
    """One population, or a source and a target. `labels` give every variable's block."""

    populations: Sequence[Population]
    labels: Indices
    rules: Rules
    workers: Workers
    earlier: Survey | None = None  # of a pass whose usable variants this one keeps

    def describe(self, variables: Indices) -> Survey:
        """Find the moments alone."""
        return _Pass([(self, [])]).describe(variables)

    def run(self, tasks: Sequence[Task], step: str) -> Survey:
        return run_together([(self, tasks)], step)[0]


def run_together(jobs: Sequence[tuple[Sweep, Sequence[Task]]], step: str) -> list[Survey]:
    """One pass for sweeps that number their variables and blocks alike.

    A cohort is read once for all, and a population that several hold does their common work once.
    """
    return _Pass(jobs).run(step)


class _Span(NamedTuple):
    variables: Indices
    is_narrow: bool  # several blocks, and not one


def _spans(labels: Indices, variables: Indices, most: int) -> Iterator[_Span]:
    """The blocks in order, with narrow neighbours joined up to `most` ascending variables."""
    waiting: list[Indices] = []

    def flush() -> Iterator[_Span]:
        if len(waiting) >= NARROW_BLOCKS:
            yield _Span(np.concatenate(waiting), True)
        else:
            yield from (_Span(block, False) for block in waiting)
        waiting.clear()

    size = 0
    for block in groups(labels, variables):
        is_narrow = len(block) <= NARROW_VARIANTS
        if waiting and not (is_narrow and size + len(block) <= most and waiting[-1][-1] < block[0]):
            yield from flush()
            size = 0
        if is_narrow:
            waiting.append(block)
            size += len(block)
        else:
            yield _Span(block, False)
    yield from flush()


class _Pass:
    """Dictionaries are by the number of a task, counted over all sweeps."""

    def __init__(self, jobs: Sequence[tuple[Sweep, Sequence[Task]]]) -> None:
        sweeps = [sweep for sweep, _ in jobs]
        self._labels, self._workers = sweeps[0].labels, sweeps[0].workers
        self._moments = {
            population: MomentTable(len(self._labels))
            for population in dict.fromkeys(p for sweep in sweeps for p in sweep.populations)
        }
        self._surveys = {
            sweep: Survey(
                [self._moments[population] for population in sweep.populations],
                sweep.earlier.usable if sweep.earlier else np.zeros(len(self._labels), bool),
            )
            for sweep in sweeps
        }
        self._sweeps = [sweep for sweep, tasks in jobs for _ in tasks]
        self._tasks = [task for _, tasks in jobs for task in tasks]
        self._variant_bytes = sum(population.bytes_per_variant for population in self._moments)
        self._stretch = stretch_length(self._variant_bytes, len(self._tasks))

    def describe(self, variables: Indices) -> Survey:
        spans = self._spans(variables)
        stretches = [stretch for span in spans for stretch in self._cut(span.variables)]
        for done, _ in enumerate(self._workers.map(self._read, stretches), 1):
            self._workers.report("Reading genotypes", done, len(stretches))
        (survey,) = self._surveys.values()
        return survey

    def run(self, step: str) -> list[Survey]:
        needed = np.zeros(len(self._labels), bool)
        for task in self._tasks:
            needed[task.forms.variables] = True
        total, threads = np.count_nonzero(needed), self._workers.threads
        complete = (t.forms.variables for t in self._tasks if len(t.forms.variables) == total)
        variables = next(complete, None)  # usually one task has them all, which spares a copy
        spans = self._spans(np.flatnonzero(needed) if variables is None else variables)
        mean_block, done = total / max(1, len(spans)), 0
        pace = Pace.of(threads, mean_block / self._stretch, mean_block * self._variant_bytes)

        def measure(span: _Span) -> dict[int, BlockSums]:
            if span.is_narrow:
                return self._workers.submit(self._narrow_blocks, span.variables).result()
            return self._block(span.variables, pace)

        with Workers(pace.at_once) as steering:
            for span, sums in zip(spans, steering.map(measure, spans, pace.at_once), strict=True):
                done += len(span.variables)
                self._workers.report(step, done, int(total))
                for number in sorted(sums):
                    self._tasks[number].receive(sums.pop(number))
        return list(self._surveys.values())

    def _spans(self, variables: Indices) -> list[_Span]:
        joined = all(population.has_individuals for population in self._moments)
        return list(_spans(self._labels, variables, min(self._stretch, _NARROW_STRETCH) * joined))

    def _cut(self, block: Indices) -> list[Indices]:
        return np.array_split(block, -(-len(block) // self._stretch))

    def _read(self, variables: Indices) -> dict[int, Piece]:
        populations = list(self._moments)
        panels = dict(zip(populations, read_panels(populations, variables), strict=True))
        for population, panel in panels.items():
            self._moments[population].put(variables, panel.moments)
        for sweep, survey in self._surveys.items():
            if not sweep.earlier:
                moments = [panels[population].moments for population in sweep.populations]
                survey.usable[variables] = sweep.rules.usable(moments)
        pieces = {}
        everything = np.arange(len(variables))
        views = {population: View(panel, everything) for population, panel in panels.items()}
        for number, (sweep, (forms, _)) in enumerate(zip(self._sweeps, self._tasks, strict=True)):
            rows, among = _places(forms.variables, variables)
            if len(among):
                own = [views[population].take(among) for population in sweep.populations]
                usable = self._surveys[sweep].usable[variables[among]]
                pieces[number] = Piece(forms, rows, own, usable, sweep.rules)
        return pieces

    def _narrow_blocks(self, variables: Indices) -> dict[int, BlockSums]:
        sums = {}
        pieces = {n: piece for n, piece in self._read(variables).items() if piece.usable.any()}
        with Batch() as batch:
            for number, piece in pieces.items():
                starts = run_starts(self._labels[piece.forms.variables[piece.rows]])
                values, pulls, products = within_blocks(piece, starts)
                sums[number] = BlockSums(
                    piece.rows,
                    starts,
                    piece.diagonal(starts) + values,
                    piece.project(batch),
                    self._surveys[self._sweeps[number]],
                    products,
                )
                if piece.forms.pulls:
                    sums[number].stretches.append(_summed_pulls(piece, pulls))
                    if piece.forms.influence:
                        piece.add_influence(batch, pulls, products)
        return sums

    def _block(self, block: Indices, pace: Pace) -> dict[int, BlockSums]:
        def first_pass(variables: Indices) -> list[tuple[int, Piece, Floats, list[Floats]]]:
            with Batch() as batch:
                return [
                    (number, piece, piece.diagonal(_ONE_BLOCK), piece.project(batch))
                    for number, piece in self._read(variables).items()
                ]

        stretches = self._cut(block)
        sums: dict[int, BlockSums] = {}
        rows: dict[int, list[Indices]] = {}
        kept: list[dict[int, Piece] | None] = []
        with_usable, budget = set(), pace.kept_bytes
        with closing(pace.in_turn(stretches)) as in_turn:
            for results in self._workers.map(first_pass, in_turn, pace.ahead):
                for number, piece, diagonal, scores in results:
                    rows.setdefault(number, []).append(piece.rows)
                    if piece.usable.any():
                        with_usable.add(number)
                    if number in sums:
                        sums[number].values += diagonal
                        _add_to(sums[number].scores, scores)
                    else:
                        survey = self._surveys[self._sweeps[number]]
                        sums[number] = BlockSums(piece.rows, _ONE_BLOCK, diagonal, scores, survey)
                pieces = {number: piece for number, piece, *_ in results if piece.forms.pulls}
                panels = {view.panel for piece in pieces.values() for view in piece.views}
                budget -= sum(panel.nbytes for panel in panels)
                kept.append(pieces if budget >= 0 else None)

        sums = {number: sums[number] for number in with_usable}
        for number, block_sums in sums.items():
            block_sums.rows = np.concatenate(rows[number])
        duals = self._workers.submit(self._finish, block, sums).result()
        if duals:
            self._second_pass(stretches, kept, sums, duals, pace.ahead)
        return sums

    def _finish(self, block: Indices, sums: dict[int, BlockSums]) -> dict[int, list[Floats]]:
        """Add the values from the block's scores. Returns the duals that a second pass needs."""
        needed = {}
        for number, block_sums in sums.items():
            forms, scores = self._tasks[number].forms, block_sums.scores
            duals = [
                population.dual(block, own.reshape(-1, own.shape[-1])).reshape(own.shape)
                for population, own in zip(self._sweeps[number].populations, scores, strict=True)
            ]
            block_sums.values += counterfactual_values(scores, duals, forms.entries)
            if forms.influence:
                block_sums.influence = [
                    with_own_value(sample_products(own, own, forms.entries, p, summed=False))
                    for p, own in enumerate(scores)
                ]
            if forms.pulls:
                needed[number] = duals
        return needed

    def _second_pass(
        self,
        stretches: list[Indices],
        kept: list[dict[int, Piece] | None],
        sums: dict[int, BlockSums],
        duals: dict[int, list[Floats]],
        ahead: int,
    ) -> None:
        def work(index: int) -> dict[int, tuple[Pulls, list[Floats]]]:
            pieces, kept[index] = kept[index], None
            pieces = self._read(stretches[index]) if pieces is None else pieces
            with Batch() as batch:
                pulls = {n: pieces[n].pull(batch, duals[n]) for n in pieces if n in duals}
            results = {}
            with Batch() as batch:
                for number, pulled in pulls.items():
                    influence = [np.zeros(total.shape) for total in sums[number].influence]
                    if influence:
                        pieces[number].add_influence(batch, pulled, influence)
                    results[number] = _summed_pulls(pieces[number], pulled), influence
            return results

        for results in self._workers.map(work, range(len(stretches)), ahead):
            for number, (pulls, influence) in results.items():
                sums[number].stretches.append(pulls)
                _add_to(sums[number].influence, influence)


def _places(ascending: Indices, wanted: Indices) -> tuple[Indices, Indices]:
    """Where the values that both hold are, in each."""
    if not (len(ascending) and len(wanted)):
        return wanted[:0], wanted[:0]
    places = np.searchsorted(ascending, wanted[:1]) + np.arange(len(wanted))
    if places[-1] < len(ascending) and np.array_equal(ascending[places], wanted):
        return places, places - places[0]  # as for a dense score, and without a search
    places = np.searchsorted(ascending, wanted)
    among = np.flatnonzero(ascending.take(places, mode="clip") == wanted)
    return places[among], among


def _summed_pulls(piece: Piece, pulls: Floats) -> Pulls:
    return Pulls(piece.scales, piece.columns, pulls.sum(axis=2))


def _add_to(totals: list[Floats], parts: list[Floats]) -> None:
    for total, part in zip(totals, parts, strict=True):
        total += part
