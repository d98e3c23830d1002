"""Parts of a table, and counts over a whole table of which only a part is in memory."""

import math
from dataclasses import dataclass, fields

import numpy as np

from portab.arrays import Array, Mask
from portab.tables.effects import EffectTable

_STANDARD_ERRORS = 5


class UndecidedError(Exception):
    """The sample of a thinned table cannot tell what the whole table would show."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TablePart(EffectTable):
    """Some of a table's rows, which are matched as a table of their own."""

    whole: EffectTable  # the rows that were read
    places: Array  # of these rows among those
    # If rows of other chromosomes were dropped: those that stand for them, by a fair draw.
    sample: Mask | None = None

    @property
    def skipped(self) -> int:
        return self.whole.skipped + len(self.whole) - len(self)


def part_of(table: EffectTable, chosen: Mask, sample: Mask | None = None) -> TablePart:
    part = table.part(table.name, np.flatnonzero(chosen))
    return TablePart(
        **{field.name: getattr(part, field.name) for field in fields(EffectTable)},
        whole=table,
        places=np.flatnonzero(chosen).astype(np.int32),
        sample=None if sample is None else sample[chosen],
    )


def whole_of(table: EffectTable) -> tuple[EffectTable, Array]:
    """The table that was read, and the places of these rows in it."""
    if isinstance(table, TablePart):
        return table.whole, table.places
    return table, np.arange(len(table))


def sample_of(table: EffectTable) -> Mask | None:
    return table.sample if isinstance(table, TablePart) else None


def excess(table: EffectTable, rows: Mask, times: float, others: Mask) -> float:
    """The count of `rows` less `times` that of the `others`. Only its sign may be used."""
    if (sample := sample_of(table)) is None:
        return float(np.count_nonzero(rows) - times * np.count_nonzero(others))
    expected = times * np.count_nonzero(others & sample)
    difference = float(np.count_nonzero(rows & sample) - expected)
    # That of two independent Poisson counts on the boundary; rows that both hold only lower it.
    if abs(difference) <= _STANDARD_ERRORS * math.sqrt((1 + expected) * (1 + times)):
        raise UndecidedError
    return difference


def at_least(table: EffectTable, rows: Mask, count: int) -> bool:
    if (sample := sample_of(table)) is None:
        return bool(np.count_nonzero(rows) >= count)
    if np.count_nonzero(rows & sample) < count:
        raise UndecidedError
    return True


def require_whole(table: EffectTable) -> None:
    if sample_of(table) is not None:
        raise UndecidedError
