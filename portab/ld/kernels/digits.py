"""Sums over samples of 1 - x x', for processors that count a vector's bits slowly.

`matrices` describes the bit planes. A band of 64 variants fills a vector with one byte each. Four
samples of any other variant have one of 81 patterns, so a table holds the band's sums for each, and
one addition serves 256 pairs of calls: the method of the Four Russians.
"""

from typing import Any

import numpy as np

from portab.arrays import Array, Indices
from portab.jit import inlined
from portab.ld.kernels.calls import STRIDE, wide_vectors
from portab.ld.kernels.vectors import add, both, load, prefetch, repeat, shift_down, store, subtract

BAND = 64
_BYTES, _NIBBLES = np.uint64(0x0101010101010101), np.uint64(0x0F0F0F0F0F0F0F0F)
_EVEN_BYTES = np.uint64(0x00FF00FF00FF00FF)
_PATTERN = (0, 1, 16)  # a sample's bits in a pattern, for dosages 0, 1 and 2
_WORDS = 511  # whose sums fit in 16 bits
_GROUPS = 192  # of eight other variants, whose sums stay in the cache
_AHEAD = 12  # groups; their words lie too far apart for the processor to foresee


@inlined
def _words(vectors: int) -> Array:
    return wide_vectors(vectors).view(np.uint64)


@inlined
def _digits(band_bytes: Array, byte: int, bit: int) -> Any:
    """1 - x x' of the band in one sample, for each dosage of the other variant."""
    one, down = repeat(_BYTES), repeat(np.uint64(bit))
    odd = both(shift_down(load(band_bytes, byte), down), one)
    two = both(shift_down(load(band_bytes, 8 + byte), down), one)
    dosage = add(odd, add(two, two))
    return dosage, one, subtract(add(one, one), dosage)


@inlined
def _fill_tables(band: Array, at: int, band_bytes: Array, tables: Array) -> None:
    """One for each half of each byte of this word of samples."""
    for variant in range(8 * len(band)):
        for plane in range(2):
            word = band[variant // 8, at, plane, variant % 8]
            for byte in range(8):
                band_bytes[plane, byte, variant] = word >> np.uint64(8 * byte)
    for table in range(16):
        byte, bit = table % 8, table // 8 * 4
        first, second = _digits(band_bytes, byte, bit), _digits(band_bytes, byte, bit + 1)
        third, fourth = _digits(band_bytes, byte, bit + 2), _digits(band_bytes, byte, bit + 3)
        for a in range(3):
            for b in range(3):
                near, place = (
                    add(first[a], second[b]),
                    STRIDE * table + _PATTERN[a] + 2 * _PATTERN[b],
                )
                for c in range(3):
                    for d in range(3):
                        pattern = place + 4 * _PATTERN[c] + 8 * _PATTERN[d]
                        store(tables, pattern, add(add(near, third[c]), fourth[d]))


@inlined
def _look_up(tables: Array, patterns: Array, variant: int) -> Any:
    """The band's sums with another variant, over one word of samples."""
    total = repeat(np.uint64(0))
    for table in range(16):
        total = add(total, load(tables, STRIDE * table + patterns[variant, table]))
    return total


@inlined
def _find_patterns(others: Array, at: int, patterns: Array) -> None:
    """A byte for each table. In a loop of their own, no look-up waits for their memory."""
    four = np.uint64(4)
    for group in range(len(others)):
        for plane in range(2):
            prefetch(others, ((group + _AHEAD) * others.shape[1] + at) * others.shape[2] + plane)
        for lane in range(8):
            odd, two = others[group, at, 0, lane], others[group, at, 1, lane]
            patterns[8 * group + lane, 0] = odd & _NIBBLES | (two & _NIBBLES) << four
            patterns[8 * group + lane, 1] = odd >> four & _NIBBLES | two & ~_NIBBLES


@inlined
def sum_by_tables(planes: Array, band: int, sums: Indices) -> None:
    """Fill `sums` [BAND, variants] for the variants from `band` on, which is a multiple of 8."""
    groups, words = planes.shape[:2]
    own, band_bytes = planes[band // 8 : (band + BAND) // 8], np.zeros((2, 8, BAND), np.uint8)
    tables, even, eight = _words(16 * STRIDE), repeat(_EVEN_BYTES), repeat(np.uint64(8))
    sums[:, band:] = 0
    for first in range(band // 8, groups, _GROUPS):
        others = planes[first : first + _GROUPS]
        patterns = np.empty((8 * len(others), 2), np.uint64)
        by_table = patterns.view(np.uint8)
        for start in range(0, words, _WORDS):
            halves = _words(16 * len(others))  # for each variant, the band's even and odd bytes
            for at in range(start, min(words, start + _WORDS)):
                _fill_tables(own, at, band_bytes, tables)
                _find_patterns(others, at, patterns)
                for j in range(8 * len(others)):
                    total = _look_up(tables, by_table, j)
                    store(halves, 2 * j, add(load(halves, 2 * j), both(total, even)))
                    upper = both(shift_down(total, eight), even)
                    store(halves, 2 * j + 1, add(load(halves, 2 * j + 1), upper))
            counts = halves.view(np.uint16).reshape(-1, 2, BAND // 2)
            for i in range(BAND):
                for j in range(len(counts)):
                    sums[i, 8 * first + j] += counts[j, i % 2, i // 2]
