"""Look up millions of IDs by their hashes, block after block, without a new table for each."""

import numpy as np

from portab.arrays import Array, Mask, Strings, holds, stretches
from portab.files.cells import cell_bytes, cell_lengths, cell_offsets

_WORD = 8
_HASHED_BYTES = 64
_KEPT_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD + 1)], np.uint64)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SLOTS_EACH = 16


def hash_cells(cells: Strings) -> Array:
    """Equal cells get equal hashes; other cells almost never do, within their first 64 bytes."""
    return np.concatenate([_hashes(cells[rows]) for rows in stretches(len(cells))])


def _hashes(cells: Strings) -> Array:
    lengths = cell_lengths(cells)
    hashes = lengths.astype(np.uint64) * _MIXER
    if not lengths.any():
        return hashes
    offsets = cell_offsets(cells)
    text = cell_bytes(cells).tobytes() + bytes(_HASHED_BYTES + _WORD)
    words = np.ndarray(len(text) - _WORD + 1, "<u8", text, strides=(1,))
    starts = offsets[:-1] - offsets[0]
    for done in range(0, min(int(lengths.max()), _HASHED_BYTES), _WORD):
        word = words[starts + done] & _KEPT_BYTES.take(lengths - done, mode="clip")
        mixed = (hashes ^ hashes >> np.uint64(32) ^ word) * _MIXER
        np.copyto(hashes, mixed, where=lengths > done)
    return hashes


class IdSet:
    """Finds every ID that it was given and, where hashes collide, another."""

    def __init__(self, ids: Strings) -> None:
        self._hashes = np.sort(hash_cells(ids))
        bits = (_SLOTS_EACH * (len(ids) + 1)).bit_length()
        self._shift = np.uint64(64 - bits)
        self._taken = np.zeros(1 << bits, bool)
        self._taken[self._hashes >> self._shift] = True

    def may_hold(self, ids: Strings) -> Mask:
        hashes = hash_cells(ids)
        found: Mask = self._taken[(hashes >> self._shift).view(np.int64)]
        found[found] = holds(self._hashes, hashes[found])
        return found
