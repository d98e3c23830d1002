"""The line of its file on which each of a table's rows stands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from portab.arrays import Array, Indices, run_starts


@dataclass(frozen=True)
class LineNumbers:
    """Kept as runs of consecutive lines, of which most files have one."""

    count: int
    first_rows: Array  # of each run
    leads: Array  # of each run: its lines less its rows

    @staticmethod
    def of(lines: Indices) -> "LineNumbers":
        leads = lines - np.arange(len(lines))
        first_rows = run_starts(leads)
        return LineNumbers(
            len(lines), first_rows.astype(np.int32), leads[first_rows].astype(np.int32)
        )

    @staticmethod
    def join(parts: "Sequence[LineNumbers]") -> "LineNumbers":
        *starts, count = np.cumsum([0, *map(len, parts)]).tolist()
        placed = list(zip(parts, starts, strict=True))
        first_rows = np.concatenate([part.first_rows + start for part, start in placed])
        leads = np.concatenate([part.leads - start for part, start in placed])
        return LineNumbers(count, first_rows, leads)

    def __len__(self) -> int:
        return self.count

    def at(self, rows: Indices) -> Indices:
        lines: Indices = rows + self.leads[np.searchsorted(self.first_rows, rows, "right") - 1]
        return lines

    def take(self, rows: Indices) -> "LineNumbers":
        return LineNumbers.of(self.at(rows))

    def to_array(self) -> Indices:
        lengths = np.diff(self.first_rows, append=self.count)
        lines: Indices = np.arange(self.count) + np.repeat(self.leads, lengths)
        return lines
