"""Loops over hard calls.

They are packed: one byte holds a sample's codes (0, 1, 2, or 3 if missing) at four variants.
Rows of codes come in multiples of 4 and columns in multiples of 64; the padding is 0.
A standardized genotype is `(dosage - mean) * scale`, or 0 if missing.
`complete` says that no call is missing, so that only 81 of the 256 bytes occur.
Rows of weights come up to four at a time, or eight in a wide kernel; the width changes no bit.
"""

from typing import Any

import numpy as np

from portab.arrays import Array, Floats, Indices
from portab.jit import hot_loop, inlined, kernel
from portab.ld.kernels.vectors import add, load, store

_BYTES = np.uint64(0x0101010101010101)
_TILE = 32_768  # samples that one filling of the tables serves
_TABLES = 8  # in use at once
STRIDE = 267  # between tables; at 256, their commonest entries would share a few lines of cache
_SPACE = 16 + 16 + _TABLES * STRIDE  # vectors for single variants, for pairs and for the tables
_BACK_SPACE = 1 + 33 + 4 * STRIDE  # vectors for zeros, for pairs and for four tables


@inlined
def _aligned(size: int) -> Floats:
    """Zeros that begin a cache line, so that no vector straddles two."""
    space = np.zeros(size + 8)
    start = (64 - space.ctypes.data % 64) % 64 // 8
    return space[start : start + size]


@inlined
def _vectors(count: int) -> Floats:
    return _aligned(4 * count).reshape(count, 4)


@inlined
def wide_vectors(count: int) -> Floats:
    return _aligned(8 * count).reshape(count, 2, 4)


@inlined
def first_of_run(columns: Array) -> int:
    """The first column if the columns are consecutive, else -1."""
    first, in_a_row = np.int64(columns[0]), True
    for at in range(len(columns)):
        in_a_row &= columns[at] == first + at
    return int(first) if in_a_row else -1


@inlined
def _sum_bytes(word: Any) -> Any:
    even = np.uint64(0x00FF00FF00FF00FF)
    pairs = (word & even) + (word >> np.uint64(8) & even)
    return np.int64(pairs * np.uint64(0x0001000100010001) >> np.uint64(48))


@inlined
def _count_codes(words: Array, counts: Indices, variant: int) -> None:
    # A byte can count to 255 before it overflows.
    for start in range(0, len(words), 224):
        part = words[start : start + 224]
        for field in range(4):
            low = high = both = np.uint64(0)
            shift = np.uint64(2 * field)
            for at in range(len(part)):
                odd, upper = part[at] >> shift & _BYTES, part[at] >> shift + np.uint64(1)
                low += odd
                high += upper & _BYTES
                both += upper & odd
            missing = _sum_bytes(both)
            counts[0, variant + field] += _sum_bytes(low) - missing
            counts[1, variant + field] += _sum_bytes(high) - missing
            counts[2, variant + field] += missing


@kernel
def pack(calls: Array, codes: Array) -> None:
    """Pack int8 `calls`, in which -9 & 3 is 3."""
    for group in range(len(codes)):
        a, b = calls[4 * group], calls[4 * group + 1]
        c, d = calls[4 * group + 2], calls[4 * group + 3]
        row = codes[group]
        for at in range(len(row)):
            row[at] = (a[at] & 3) | (b[at] & 3) << 2 | (c[at] & 3) << 4 | (d[at] & 3) << 6


@kernel
def select(packed: Array, columns: Array, codes: Array, counts: Indices, variant: int) -> None:
    """Copy some columns of `packed` to `codes`, from `variant` on, and pad them.

    The numbers of codes 1, 2 and 3 are added to `counts` [3, variants].
    """
    count, first = len(columns), first_of_run(columns)
    for group in range(len(packed)):
        everyone, row = packed[group, max(first, 0) :], codes[variant // 4 + group]
        if first >= 0:
            for at in range(count):
                row[at] = everyone[at]
        else:
            for at in range(count):
                row[at] = everyone[columns[at]]
        row[count:] = 0
        _count_codes(row.view(np.uint64), counts, variant + 4 * group)


@kernel
def take_codes(words: Array, rows: Indices, out: Array) -> None:
    """Repack some variants into `out`, which is zero."""
    for place, row in enumerate(rows):
        old, new = words[row // 4], out[place // 4]
        down, up = np.uint64(2 * (row % 4)), np.uint64(2 * (place % 4))
        for at in range(len(new)):
            new[at] |= (old[at] >> down & np.uint64(3) * _BYTES) << up


@inlined
def _has_missing(two_codes: int) -> bool:
    return two_codes & 3 == 3 or two_codes >> 2 == 3


@inlined
def _fill_table(tables: Floats, table: int, singles: Floats, pairs: Floats, complete: bool) -> None:
    """The sums that a byte can stand for, from `singles` [variant and code]."""
    for low in range(16):
        store(pairs, low, add(load(singles, low & 3), load(singles, 4 + (low >> 2))))
    for high in range(16):
        if complete and _has_missing(high):
            continue
        upper = add(load(singles, 8 + (high & 3)), load(singles, 12 + (high >> 2)))
        for low in range(16):
            if not (complete and _has_missing(low)):
                store(tables, STRIDE * table + 16 * high + low, add(upper, load(pairs, low)))


@inlined
def _four_words(words: Array, first: int, at: int) -> Any:
    """Eight samples' codes in each of four rows. One load for all is faster than eight."""
    row, column = np.uint64(first), np.uint64(at)
    a, b = words[row, column], words[row + np.uint64(1), column]
    return a, b, words[row + np.uint64(2), column], words[row + np.uint64(3), column]


@inlined
def _entries(four_words: Any, sample: int) -> Any:
    """The places of one of those samples in four tables."""
    (a, b, c, d), shift = four_words, 8 * sample
    one, two = a >> shift & 255, STRIDE + (b >> shift & 255)
    return one, two, 2 * STRIDE + (c >> shift & 255), 3 * STRIDE + (d >> shift & 255)


@inlined
def _look_up(tables: Floats, first: int, entries: Any) -> Any:
    one = add(load(tables, first + entries[0]), load(tables, first + entries[1]))
    return add(one, add(load(tables, first + entries[2]), load(tables, first + entries[3])))


@hot_loop
def _add_look_ups(
    words: Array, first: int, start: int, count: int, tables: Floats, sums: Floats
) -> None:
    """For `count` words from `start` on, in the eight rows from `first` on."""
    later = min(first + 4, len(words) - 4)  # past the end, the tables are 0
    for word in range(count):
        early = _four_words(words, first, start + word)
        late = _four_words(words, later, start + word)
        for sample in range(8):
            at = 8 * word + sample
            total = add(load(sums, at), _look_up(tables, 0, _entries(early, sample)))
            store(sums, at, add(total, _look_up(tables, 4 * STRIDE, _entries(late, sample))))


@inlined
def _project(
    codes: Array,
    mean: Floats,
    scale: Floats,
    complete: bool,
    squared: bool,
    weights: Floats,
    out: Floats,
    space: Floats,
) -> None:
    """`space` is zero. It holds `_SPACE` vectors, and then the sums of a tile of samples."""
    singles, pairs, tables, sums = space[:16], space[16:32], space[32:_SPACE], space[_SPACE:]
    single_lanes, sum_lanes = singles.reshape(16, -1), sums.reshape(len(sums), -1)
    zero, words = load(space, 0), codes.view(np.int64)
    for start in range(0, out.shape[1], len(sums)):
        samples = min(len(sums), out.shape[1] - start)
        for first in range(0, len(codes), _TABLES):
            for table in range(_TABLES):
                for field in range(4):
                    variant = min(4 * (first + table) + field, len(mean) - 1)
                    is_padding = variant < 4 * (first + table) + field
                    for code in range(3):
                        value = 0.0 if is_padding else (code - mean[variant]) * scale[variant]
                        value *= value if squared else 1.0
                        for lane in range(len(weights)):
                            single_lanes[4 * field + code, lane] = value * weights[lane, variant]
                _fill_table(tables, table, singles, pairs, complete)
            _add_look_ups(words, first, start // 8, -(-samples // 8), tables, sums)
        for at in range(samples):
            for lane in range(len(out)):
                out[lane, start + at] = sum_lanes[at, lane]
            store(sums, at, zero)


@kernel
def project_codes(
    codes: Array,
    mean: Floats,
    scale: Floats,
    complete: bool,
    squared: bool,
    weights: Floats,
    out: Floats,
) -> None:
    """Fill `out` [k, samples] with the weighted sums over variants, for `weights` [k, variants].

    A table of the 256 sums that a byte can stand for turns 16 multiplications into one addition.
    """
    space = _vectors(_SPACE + min(_TILE, codes.shape[1]))
    _project(codes, mean, scale, complete, squared, weights, out, space)


@kernel
def project_codes_wide(
    codes: Array,
    mean: Floats,
    scale: Floats,
    complete: bool,
    squared: bool,
    weights: Floats,
    out: Floats,
) -> None:
    space = wide_vectors(_SPACE + min(_TILE, codes.shape[1]))
    _project(codes, mean, scale, complete, squared, weights, out, space)


@inlined
def _empty_table(tables: Floats, table: int, zero: Any, pairs: Floats, complete: bool) -> None:
    """Move it to `pairs`: 16 sums by the codes of its first two variants, and 16 by the others'."""
    for low in range(16):
        store(pairs, low, zero)
    for high in range(16):
        total = zero
        for low in range(0 if complete and _has_missing(high) else 16):
            if complete and _has_missing(low):
                continue
            cell = load(tables, STRIDE * table + 16 * high + low)
            store(tables, STRIDE * table + 16 * high + low, zero)
            store(pairs, low, add(load(pairs, low), cell))
            total = add(total, cell)
        store(pairs, 16 + high, total)


@hot_loop
def _add_to_tables(words: Array, first: int, count: int, by_sample: Floats, tables: Floats) -> None:
    """For the first `count` words of the four rows from `first` on."""
    for word in range(count):
        four_words = _four_words(words, first, word)
        for sample in range(8):
            score = load(by_sample, 8 * word + sample)
            one, two, three, four = _entries(four_words, sample)
            store(tables, one, add(load(tables, one), score))
            store(tables, two, add(load(tables, two), score))
            store(tables, three, add(load(tables, three), score))
            store(tables, four, add(load(tables, four), score))


@inlined
def _back_project(
    codes: Array,
    mean: Floats,
    scale: Floats,
    complete: bool,
    scores: Floats,
    out: Floats,
    space: Floats,
) -> None:
    """`space` holds `_BACK_SPACE` vectors, and then one for each column of `codes`."""
    zero, pairs, tables = load(space, 0), space[1:34], space[34:_BACK_SPACE]
    by_sample, words = space[_BACK_SPACE:], codes.view(np.int64)
    pair_lanes, sample_lanes = pairs.reshape(33, -1), by_sample.reshape(len(by_sample), -1)
    for lane in range(len(scores)):
        for at in range(scores.shape[1]):
            sample_lanes[at, lane] = scores[lane, at]
    out[:] = 0
    for first in range(0, len(codes), 4):
        _add_to_tables(words, first, -(-scores.shape[1] // 8), by_sample, tables)
        for table in range(4):
            _empty_table(tables, table, zero, pairs, complete)
            for field in range(min(4, len(mean) - 4 * (first + table))):
                variant = 4 * (first + table) + field
                own, other = (4, 1) if field % 2 else (1, 4)
                for code in range(3):
                    at = 16 * (field // 2) + own * code
                    near = add(load(pairs, at), load(pairs, at + other))
                    far = add(load(pairs, at + 2 * other), load(pairs, at + 3 * other))
                    store(pairs, 32, add(near, far))
                    value = (code - mean[variant]) * scale[variant]
                    for lane in range(len(out)):
                        out[lane, variant] += value * pair_lanes[32, lane]


@kernel
def back_project_codes(
    codes: Array, mean: Floats, scale: Floats, complete: bool, scores: Floats, out: Floats
) -> None:
    """Fill `out` [k, variants] with the sums over samples, weighted by `scores` [k, samples]."""
    _back_project(codes, mean, scale, complete, scores, out, _vectors(_BACK_SPACE + codes.shape[1]))


@kernel
def back_project_codes_wide(
    codes: Array, mean: Floats, scale: Floats, complete: bool, scores: Floats, out: Floats
) -> None:
    _back_project(
        codes, mean, scale, complete, scores, out, wide_vectors(_BACK_SPACE + codes.shape[1])
    )


@kernel
def expand_codes(codes: Array, mean: Floats, scale: Floats, start: int, out: Array) -> None:
    """Fill float32 `out` [variants, samples] with standardized genotypes from sample `start`."""
    for variant in range(len(out)):
        row, values, shift = codes[variant // 4, start:], out[variant], 2 * (variant % 4)
        step, base = np.float32(scale[variant]), np.float32(mean[variant])
        for at in range(len(values)):
            code = np.uint8(row[at] >> shift & 3)
            values[at] = (np.float32(code) - base) * step if code != 3 else np.float32(0)


@kernel
def expand_exactly(codes: Array, mean: Floats, scale: Floats, start: int, out: Floats) -> None:
    """As `expand_codes`, in float64."""
    for variant in range(len(out)):
        row, values, shift = codes[variant // 4, start:], out[variant], 2 * (variant % 4)
        step, base = scale[variant], mean[variant]
        for at in range(len(values)):
            code = np.uint8(row[at] >> shift & 3)
            values[at] = (np.float64(code) - base) * step if code != 3 else 0.0
