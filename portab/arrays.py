"""Array types, and the few set operations that NumPy does slowly or not at all."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Strings = Any  # a pyarrow string array without nulls; pyarrow ships no types

ROWS_AT_ONCE = 1 << 15


class Scratch(threading.local):
    """Memory that each thread reuses, since fresh pages cost more than decoding into them."""

    _space: Array = np.empty(0, np.uint8)

    def array(self, shape: tuple[int, ...], dtype: type = np.uint8) -> Array:
        """Valid until this thread asks again."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if len(self._space) < size:
            self._space = np.empty(size + size // 2, np.uint8)
        return self._space[:size].view(dtype).reshape(shape)


def distinct(values: Array) -> Array:
    """Sorted distinct values. A stable sort is near linear on the sorted runs that files hold."""
    ordered = np.sort(values, kind="stable")
    return ordered[run_starts(ordered)]


def ranks(values: Array) -> Array:
    """Each value's place among the distinct ones, in the smallest type that holds it."""
    ordered = distinct(values)
    return np.searchsorted(ordered, values).astype(np.min_scalar_type(len(ordered)))


def ascends(values: Array) -> bool:
    """Whether they are sorted already."""
    return bool((values[1:] >= values[:-1]).all())


def as_index(chosen: Mask) -> Mask | slice:
    """Choosing everything needs no copy."""
    return slice(None) if chosen.all() else chosen


def stretches(count: int) -> list[slice]:
    """Few enough rows at a time for their temporaries to stay in the cache. Never empty."""
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, max(1, count), ROWS_AT_ONCE)]


def run_starts(values: Array) -> Indices:
    """Where each run of equal values begins."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return np.flatnonzero(starts)


def runs(values: Array) -> list[slice]:
    """The runs of equal values."""
    edges = [*run_starts(values).tolist(), len(values)]
    return [slice(start, stop) for start, stop in zip(edges, edges[1:], strict=False)]


def groups(keys: Array, among: Indices | None = None) -> list[Indices]:
    """The indices, of all or `among` some, that share each key, by ascending key."""
    among = np.arange(len(keys)) if among is None else among
    keys = keys[among]
    if not ascends(keys):
        order = np.argsort(keys, kind="stable")
        keys, among = keys[order], among[order]
    return [among[run] for run in runs(keys)]


def repeated(keys: Array) -> Mask:
    """Which keys occur more than once."""
    ordered = np.sort(keys)
    return holds(ordered[1:][ordered[1:] == ordered[:-1]], keys)


def holds(ordered: Array, low: Array, high: Array | None = None) -> Mask:
    """Whether the sorted array holds each value, or any value from `low` to `high`."""
    if not len(ordered):
        return np.zeros(len(low), bool)
    nearest = ordered.take(np.searchsorted(ordered, low), mode="clip")
    found: Mask = (nearest >= low) & (nearest <= (low if high is None else high))
    return found


def is_among(values: Array, others: Array, within: int = 0) -> Mask:
    """Whether each value is one of the `others`, in any order, or lies `within` so much of one."""
    ordered = np.sort(others)
    parts = (values[rows] for rows in stretches(len(values)))
    return np.concatenate([holds(ordered, part - within, part + within) for part in parts])


def spread(starts: Indices, counts: Indices) -> Indices:
    """The ranges `start, start + 1, ...` of the given lengths, joined."""
    offsets: Indices = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return offsets + np.arange(len(offsets))
