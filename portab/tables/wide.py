"""A table with a column of weights for each score. An empty cell is no variant of that score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from portab.arrays import Floats, Indices, Mask
from portab.arrow import take
from portab.files.cells import Rows, cell_lengths, first_bytes, is_missing

LARGEST_EFFECT = 1e30  # keeps finite the squares of squares that intervals need


@dataclass(frozen=True)
class ScoreColumn:
    filled: Mask | Indices  # its rows of the table, in the smaller of the two forms
    weights: Floats

    @property
    def rows(self) -> Indices:
        return np.flatnonzero(self.filled) if self.filled.dtype == bool else self.filled.astype(int)


def filled_cells(rows: Rows, column: str) -> tuple[Mask, Rows]:
    """Which cells are not missing, and those cells."""
    cells = Rows(rows.path, rows.lines, {column: rows[column]})
    filled = cell_lengths(cells[column]) > 0
    # Only a cell that starts with no digit or sign needs a closer look.
    first = first_bytes(cells[column])
    unusual = np.flatnonzero(filled & (first - ord("0") > 9) & (first != ord("-")))
    if len(unusual):
        filled[unusual] = ~is_missing(take(cells[column], unusual))
    return filled, cells if filled.all() else cells.take(np.flatnonzero(filled))


def read_column(rows: Rows, column: str) -> ScoreColumn:
    filled, cells = filled_cells(rows, column)
    weights = cells.numbers(column)
    problem = "is infinite or absurdly large. Correct it, or empty the cell."
    cells.require(np.abs(weights) < LARGEST_EFFECT, column, problem)
    sparse = 8 * len(weights) < len(filled)
    return ScoreColumn(np.flatnonzero(filled) if sparse else filled, weights)


def join_column(parts: Sequence[ScoreColumn], lengths: Sequence[int]) -> ScoreColumn:
    """`lengths` are the numbers of rows in the blocks that the parts come from."""
    starts = np.cumsum([0, *lengths])
    weights = np.concatenate([part.weights for part in parts])
    rows = np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)])
    if 8 * len(rows) < starts[-1]:
        return ScoreColumn(rows, weights)
    filled = np.zeros(starts[-1], bool)
    filled[rows] = True
    return ScoreColumn(filled, weights)
