"""Many products with the same genotypes at once, for many scores or many targets.

A kernel serves several rows of weights for the price of one, and equal rows are computed once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np

from portab.arrays import Floats, Indices, Mask
from portab.ld.moments import Moments
from portab.ld.panels import LANES, MOST_LANES, Panel

Kind = Literal["linear", "squared", "back"]


@dataclass(frozen=True, eq=False)
class View:
    """Some variants of a panel, not yet copied out of it."""

    panel: Panel
    among: Indices  # ascending
    _parts: dict[bytes, "View"] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return len(self.among) == len(self.panel.moments)

    @cached_property
    def moments(self) -> Moments:
        return self.panel.moments if self.is_whole else self.panel.moments.take(self.among)

    def take(self, rows: Indices) -> "View":
        """The same rows give the same view, so that its products are batched."""
        return self._parts.setdefault(rows.tobytes(), View(self.panel, self.among[rows]))

    def copy(self) -> Panel:
        return self.panel if self.is_whole else self.panel.take(self.among)


@dataclass(frozen=True)
class _Product:
    values: Floats  # one row of weights, or of scores
    into: Floats
    where: Mask | bool = True


_Member = tuple[Indices | None, _Product]  # with the panel's variants that it is among, or all


class Batch:
    """Collects products. When its `with` block ends, each is added to its array `into`."""

    def __init__(self) -> None:
        self._asked: dict[tuple[Kind, View], list[_Product]] = {}

    def project(self, view: View, weights: Floats, into: Floats, *, squared: bool = False) -> None:
        """As `Panel.project`, with any number of leading dimensions."""
        self._ask("squared" if squared else "linear", view, weights, into, True)

    def back_project(
        self, view: View, scores: Floats, into: Floats, where: Mask | bool = True
    ) -> None:
        self._ask("back", view, scores, into, where)

    def _ask(self, kind: Kind, view: View, rows: Floats, into: Floats, where: Mask | bool) -> None:
        for place in zip(*np.nonzero((rows != 0).any(axis=-1)), strict=True):
            product = _Product(rows[place], into[place], where)
            self._asked.setdefault((kind, view), []).append(product)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            for kind, panel, products in self._by_panel():
                _compute(kind, panel, products)

    def _by_panel(self) -> Iterator[tuple[Kind, Panel, list[_Member]]]:
        """A view shares its panel's lanes if that costs less than filling lanes of its own."""
        shared: dict[tuple[Kind, Panel], list[_Member]] = {}
        for (kind, view), products in self._asked.items():
            own_lanes = -(-len(products) // LANES) * LANES  # copying costs one more
            if (own_lanes + 1) * len(view.among) < len(products) * len(view.panel.moments):
                yield kind, view.copy(), [(None, product) for product in products]
            else:
                among = None if view.is_whole else view.among
                shared.setdefault((kind, view.panel), []).extend((among, x) for x in products)
        for (kind, panel), members in shared.items():
            yield kind, panel, members


@dataclass(frozen=True)
class _Row:
    values: Floats
    askers: list[_Member] = field(default_factory=list)


def _distinct_rows(kind: Kind, panel: Panel, products: list[_Member]) -> list[_Row]:
    by_sum: dict[float, list[_Row]] = {}  # a sum is far cheaper than a hash
    for among, product in products:
        values = product.values
        if among is not None and kind != "back":
            values = np.zeros(len(panel.moments))
            values[among] = product.values
        alike = by_sum.setdefault(values.sum(), [])
        row = next((row for row in alike if (row.values == values).all()), None)
        if row is None:
            alike.append(row := _Row(values))
        row.askers.append((among, product))
    return [row for alike in by_sum.values() for row in alike]


def _compute(kind: Kind, panel: Panel, products: list[_Member]) -> None:
    distinct = _distinct_rows(kind, panel, products)
    for start in range(0, len(distinct), MOST_LANES):
        rows = distinct[start : start + MOST_LANES]
        values = np.array([row.values for row in rows])
        if kind == "back":
            results = panel.back_project(values)
        else:
            results = panel.project(values, kind == "squared")
        for row, result in zip(rows, results, strict=True):
            for among, product in row.askers:
                own = result[among] if among is not None and kind == "back" else result
                np.add(product.into, own, out=product.into, where=product.where)
