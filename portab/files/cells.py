"""Columns of text cells, and their conversion to numbers with errors that name the line."""

import mmap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from portab.arrays import Array, Floats, Indices, Mask, Strings
from portab.arrow import as_mask, from_numpy, scalar, strings, take, to_numpy
from portab.errors import InputError
from portab.genome import LAST_POSITION, loci_of

_MISSING = ["", ".", "na", "#na", "#n/a", "n/a", "<na>", "nan", "-nan", "+nan", "null", "none"]
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}([, '\x{a0}\x{202f}]\d{3})+$"


def compact(cells: Strings) -> Strings:
    """Each distinct text once, and for each cell the smallest integer that can point to it.

    Of the functions here, only `join_strings` and those marked `_also_compact` take the result.
    """
    if not _is_compact(cells) and (cell_lengths(cells) == 1).all():
        # A lone byte is ASCII and can be its own index, which is far faster than hashing.
        return pa.DictionaryArray.from_arrays(from_numpy(first_bytes(cells)), _ascii(), safe=False)
    encoded = cells.dictionary_encode()
    index_type = pa.from_numpy_dtype(np.min_scalar_type(len(encoded.dictionary)))
    return encoded.cast(pa.dictionary(index_type, pa.string()))


@cache
def _ascii() -> Strings:
    return strings(map(chr, range(128)))


def expanded(cells: Strings) -> Strings:
    return cells.cast(pa.string())


def _is_compact(cells: Strings) -> bool:
    return bool(pa.types.is_dictionary(cells.type))


def _also_compact(by_cell: Callable[..., Array]) -> Callable[..., Array]:
    @wraps(by_cell)
    def by_distinct(cells: Strings, *arguments: Any) -> Array:
        if not _is_compact(cells):
            return by_cell(cells, *arguments)
        values: Array = by_cell(cells.dictionary, *arguments).take(to_numpy(cells.indices))
        return values

    return by_distinct


def cell_offsets(cells: Strings) -> Array:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def cell_bytes(cells: Strings) -> Array:
    """Of these cells alone, though a slice shares the buffer of its whole column."""
    if not (len(cells) and (data := cells.buffers()[2])):
        return np.zeros(0, np.uint8)
    offsets = cell_offsets(cells)
    return np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]


@_also_compact
def cell_lengths(cells: Strings) -> Array:
    return np.diff(cell_offsets(cells)) if len(cells) else np.zeros(0, np.int32)


@_also_compact
def first_bytes(cells: Strings) -> Array:
    """0 for an empty cell."""
    data, lengths = cell_bytes(cells), cell_lengths(cells)
    if not len(data):
        return np.zeros(len(cells), np.uint8)
    if (lengths == 1).all():
        return data
    offsets = cell_offsets(cells)
    found: Array = data.take(offsets[:-1] - offsets[0], mode="clip")
    found[lengths == 0] = 0
    return found


def blanks(count: int) -> Strings:
    """Their offsets are pages of zeros, which take no memory while nothing writes to them."""
    offsets = mmap.mmap(-1, 4 * (count + 1), mmap.MAP_PRIVATE)
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(b""))


def join_strings(parts: Iterable[Strings]) -> Strings:
    """Compact if the parts are."""
    parts = list(parts)
    if parts and _is_compact(parts[0]):
        roomy = pa.dictionary(pa.int32(), pa.string())
        return compact(pa.concat_arrays([part.cast(roomy) for part in parts]))
    if not any(cell_lengths(part).any() for part in parts):
        return blanks(sum(map(len, parts)))
    return pa.concat_arrays(parts)


@_also_compact
def is_any(cells: Strings, words: Iterable[str]) -> Mask:
    """Compares in lower case."""
    return as_mask(pc.is_in(pc.ascii_lower(cells), strings(words)))


def is_missing(cells: Strings) -> Mask:
    return is_any(cells, _MISSING)


def index_in(cells: Strings, listed: Strings) -> Indices:
    """The first place of each cell in `listed`, or -1."""
    places = pc.index_in(cells, listed)
    return to_numpy(places.fill_null(scalar(-1).cast(places.type))).astype(np.int64)


@dataclass(frozen=True)
class Rows:
    """Some rows of a table."""

    path: str
    lines: Indices
    columns: Mapping[str, Strings]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Strings:
        return self.columns[name]

    def take(self, rows: Indices) -> "Rows":
        taken = {name: take(cells, rows) for name, cells in self.columns.items()}
        return Rows(self.path, self.lines[rows], taken)

    def require(self, good: Mask, name: str, problem: str) -> None:
        if not good.all():
            self.refuse(int(np.argmin(good)), name, problem)

    def refuse(self, row: int, name: str, problem: str) -> NoReturn:
        value = self[name][row].as_py()[:60]
        raise InputError(f"{self.path}, line {self.lines[row]}: {name} {value!r} {problem}")

    def numbers(self, name: str, *, counts: bool = False, lenient: bool = False) -> Floats:
        """NaN where missing and, if `lenient`, where not a number.

        In `counts`, such as positions, a comma groups thousands; elsewhere it is a decimal mark.
        """
        try:
            values = pc.cast(self[name], pa.float64())
        except pa.ArrowInvalid:
            values = self._typed_numbers(name, counts, lenient)
        return to_numpy(values.fill_null(scalar(np.nan)) if values.null_count else values)

    def _typed_numbers(self, name: str, counts: bool, lenient: bool) -> Strings:
        cells = pc.replace_substring(pc.ascii_lower(self[name]), "\u2212", "-")
        grouped = pc.match_substring_regex(cells, _THOUSANDS)
        if counts:
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, r"[^\d-]", ""), cells)
        else:
            with_comma = as_mask(pc.match_substring(cells, ","))
            if not lenient and not (with_comma & ~as_mask(grouped)).any():
                problem = "may have a decimal or a thousands comma. Write it with a decimal point."
                self.require(~with_comma, name, problem)
            cells = pc.replace_substring(cells, ",", ".")
        numeric = pc.match_substring_regex(cells, _NUMBER)
        if not lenient:
            problem = "is not a number. Correct it, or remove the row."
            self.require(as_mask(numeric) | is_missing(cells), name, problem)
        return pc.cast(pc.if_else(numeric, cells, pa.nulls(1, pa.string())[0]), pa.float64())

    def positions(self, name: str) -> Indices:
        """0 where missing. PLINK marks a variant to skip with a negative position."""
        try:
            values = to_numpy(pc.cast(self[name], pa.int32()))
        except pa.ArrowInvalid:
            values = np.nan_to_num(self.numbers(name, counts=True))
            good = (values == np.floor(values)) & (values <= LAST_POSITION)
            self.require(good, name, "is not a base-pair position. Correct it, or remove the row.")
        found: Indices = np.maximum(values, 0).astype(np.int64)
        return found

    def loci(self, chromosome: str, position: str) -> Indices:
        return loci_of(self[chromosome], self.positions(position))
