"""The pass over genotypes: block by block, in stretches that threads take in any order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from portab.arrays import Floats, Indices, Mask, distinct, groups
from portab.ld.forms import (
    Forms,
    Piece,
    Rules,
    counterfactual_values,
    sample_products,
    with_own_value,
)
from portab.ld.moments import Moments
from portab.ld.population import Population, read_panels
from portab.parallel import Workers

STRETCH_BYTES = 16 << 20
STRETCH_VARIANTS = (64, 8192)
KEPT_BYTES = 320 << 20  # panels held for the second pass; the rest are read again


@dataclass
class BlockSums:
    """One set of forms in one block. Lists have an item for each population."""

    rows: Indices  # places in `forms.variables`, ascending
    values: Floats  # [a, b, entries]
    scores: list[Floats]  # [parts, projected columns, samples]
    influence: list[Floats] = field(default_factory=list)  # [a, b, entries, samples], uncentred
    # With `forms.pulls`, for each stretch: scales [a, vectors, variants],
    # columns [a, columns, variants] and R u [a, b, projected columns, variants].
    stretches: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)

    def by_variant(self) -> list[Floats]:
        return [np.concatenate(each, axis=-1) for each in zip(*self.stretches, strict=True)]


Pieces = dict[int, tuple[Indices, Piece]]  # by the number of the forms


class Sweep:
    """`labels` give every variable's block. `moments` and `usable` fill as blocks are visited."""

    def __init__(
        self,
        populations: Sequence[Population],
        labels: Indices,
        rules: Rules,
        workers: Workers,
        usable: Mask | None = None,
    ) -> None:
        self.populations, self.labels, self.rules, self._workers = (
            populations,
            labels,
            rules,
            workers,
        )
        self.moments = [Moments.unknown(len(labels)) for _ in populations]
        self._given = usable is not None
        self.usable = np.zeros(len(labels), bool) if usable is None else usable
        size = STRETCH_BYTES // max(1.0, sum(each.bytes_per_variant for each in populations))
        self._stretch = max(1, int(np.clip(size, *STRETCH_VARIANTS)))

    def describe(self, variables: Indices) -> None:
        """Find the moments alone."""
        stretches = [part for block in groups(self.labels, variables) for part in self._cut(block)]
        for done, _ in enumerate(self._workers.map(lambda x: self._read(x, []), stretches), 1):
            self._workers.report("Reading genotypes", done, len(stretches))

    def blocks(self, forms: Sequence[Forms], step: str) -> Iterator[dict[int, BlockSums]]:
        """For each block in order, the sums of the forms that have usable variants in it."""
        lists = {id(each.variables): each.variables for each in forms}
        variables = distinct(np.concatenate(list(lists.values())))
        blocks, threads = groups(self.labels, variables), self._workers.threads
        # Blocks are steered from threads of their own, so that the workers never wait at the end
        # of one. Few large blocks need few of them.
        stretches = max(1.0, len(variables) / max(1, len(blocks)) / self._stretch)
        at_once = min(threads, int(threads / stretches) + 2)
        ahead, budget, done = -(-threads // at_once) + 1, KEPT_BYTES // at_once, 0
        with Workers(at_once) as steering:
            results = steering.map(lambda x: self._block(x, forms, ahead, budget), blocks)
            for block, sums in zip(blocks, results, strict=True):
                done += len(block)
                self._workers.report(step, done, len(variables))
                yield sums

    def _cut(self, block: Indices) -> list[Indices]:
        return np.array_split(block, -(-len(block) // self._stretch))

    def _read(self, variables: Indices, forms: Sequence[Forms]) -> Pieces:
        panels = read_panels(self.populations, variables)
        for whole, panel in zip(self.moments, panels, strict=True):
            whole.table[:, variables] = panel.moments.table
        if not self._given:
            self.usable[variables] = self.rules.usable([each.moments for each in panels])
        pieces = {}
        for number, each in enumerate(forms):
            if not len(each.variables):
                continue
            rows = np.searchsorted(each.variables, variables)
            among = np.flatnonzero(each.variables.take(rows, mode="clip") == variables)
            if len(among):
                own = panels if len(among) == len(rows) else [x.take(among) for x in panels]
                usable = self.usable[variables[among]]
                pieces[number] = rows[among], Piece(each, rows[among], own, usable, self.rules)
        return pieces

    def _block(
        self, block: Indices, forms: Sequence[Forms], ahead: int, budget: int
    ) -> dict[int, BlockSums]:
        def first_pass(variables: Indices) -> tuple[Pieces, list[tuple[Floats, list[Floats]]]]:
            pieces = self._read(variables, forms)
            return pieces, [(piece.diagonal(), piece.project()) for _, piece in pieces.values()]

        stretches = self._cut(block)
        sums: dict[int, BlockSums] = {}
        rows: dict[int, list[Indices]] = {}
        kept: list[Pieces | None] = []
        for pieces, projections in self._workers.map(first_pass, stretches, ahead):
            for (number, (places, _)), (diagonal, scores) in zip(
                pieces.items(), projections, strict=True
            ):
                rows.setdefault(number, []).append(places)
                values = np.repeat(diagonal[:, None], len(diagonal), axis=1)
                if number not in sums:
                    sums[number] = BlockSums(places, values, scores)
                    continue
                sums[number].values += values
                _add_to(sums[number].scores, scores)
            pieces = {number: each for number, each in pieces.items() if forms[number].pulls}
            budget -= sum(x.nbytes for _, piece in pieces.values() for x in piece.panels)
            kept.append(pieces if budget >= 0 else None)

        for number, parts in rows.items():
            sums[number].rows = np.concatenate(parts)
        sums = {n: x for n, x in sums.items() if self.usable[forms[n].variables[x.rows]].any()}
        duals = self._workers.submit(self._finish, block, forms, sums).result()
        if any(forms[number].pulls for number in sums):
            self._second_pass(stretches, kept, forms, sums, duals, ahead)
        return sums

    def _finish(
        self, block: Indices, forms: Sequence[Forms], sums: dict[int, BlockSums]
    ) -> dict[int, list[Floats]]:
        duals = {}
        for number, each in sums.items():
            duals[number] = [
                population.dual(block, scores.reshape(-1, scores.shape[-1])).reshape(scores.shape)
                for population, scores in zip(self.populations, each.scores, strict=True)
            ]
            entries = forms[number].entries
            each.values += counterfactual_values(each.scores, duals[number], entries)
            if forms[number].influence:
                each.influence = [
                    with_own_value(sample_products(scores, scores, entries, own, summed=False))
                    for own, scores in enumerate(each.scores)
                ]
        return duals

    def _second_pass(
        self,
        stretches: list[Indices],
        kept: list[Pieces | None],
        forms: Sequence[Forms],
        sums: dict[int, BlockSums],
        duals: dict[int, list[Floats]],
        ahead: int,
    ) -> None:
        def work(index: int) -> dict[int, tuple[tuple[Floats, Floats, Floats], list[Floats]]]:
            pieces, kept[index], found = kept[index], None, {}
            if pieces is None:
                pieces = self._read(stretches[index], forms)
            for number, (_, piece) in pieces.items():
                if number in sums and piece.forms.pulls:
                    pulls = piece.pull(duals[number])
                    influence = piece.influence(pulls) if piece.forms.influence else []
                    found[number] = (piece.scales, piece.columns, pulls.sum(axis=2)), influence
            return found

        for found in self._workers.map(work, range(len(stretches)), ahead):
            for number, (stretch, influence) in found.items():
                sums[number].stretches.append(stretch)
                _add_to(sums[number].influence, influence)


def _add_to(totals: list[Floats], parts: list[Floats]) -> None:
    for total, part in zip(totals, parts, strict=True):
        total += part
