"""Between Arrow's columns and NumPy's arrays, through their buffers.

Given anything but its own objects, pyarrow imports pandas where that is installed, and so does its
`to_numpy`. That takes a third of a small run's time, and 35 MB.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from portab.arrays import Array, Indices, Mask, Strings

Column = Any  # a pyarrow array of any type


def _bits(mask: Mask) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def from_numpy(values: Array, missing: Mask | None = None) -> Column:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    present = None if missing is None else _bits(~missing)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def to_numpy(numbers: Column) -> Array:
    """A view, which must not be written to. Nulls are an error."""
    return np.from_dlpack(numbers)


def as_mask(booleans: Column) -> Mask:
    return to_numpy(booleans.cast(pa.uint8())).astype(bool)


def _cells(data: bytes | Array, lengths: Sequence[int]) -> Strings:
    """The cast checks that they are UTF-8, and that 32 bits can count their bytes."""
    ends = pa.py_buffer(np.cumsum([0, *lengths], dtype=np.int64))
    cells = pa.Array.from_buffers(pa.large_binary(), len(lengths), [None, ends, pa.py_buffer(data)])
    return cells.cast(pa.string())


def strings(values: Iterable[str]) -> Strings:
    encoded = [value.encode() for value in values]
    return _cells(b"".join(encoded), list(map(len, encoded)))


def split_text(data: Array, separator: str) -> Strings:
    return pc.split_pattern(_cells(data, [data.nbytes]), separator).flatten()


def scalar(value: str | float) -> Any:
    return (strings([value]) if isinstance(value, str) else from_numpy(np.array([value])))[0]


def take(cells: Column, rows: Indices) -> Column:
    """Of a column of either library."""
    return cells[rows] if isinstance(cells, np.ndarray) else cells.take(from_numpy(rows))


def equals(cells: Strings, text: str) -> Mask:
    return as_mask(pc.equal(cells, scalar(text)))


def choose(where: Mask, these: Strings | str, others: Strings) -> Strings:
    return pc.if_else(from_numpy(where), scalar(these) if isinstance(these, str) else these, others)


def encode(cells: Strings) -> tuple[list[str], Array]:
    """The distinct texts as they first occur, and each cell's place among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices)
