"""Loops that make, pack and multiply a block's matrix of correlations.

Bit planes [variants / 8, words, 2 or 3, 8] hold a bit a sample: for "1 or missing", for "2" and, if
there is a third plane, for "missing". Eight variants lie side by side, so one vector serves eight
pairs. The padding is 0.

With x = dosage - 1, or 0 if missing, 1 - x x' is 0, 1 or 2. Such a digit is two bits: `one`, and
`two`, which counts only where `one` is clear. Where one instruction counts a vector's bits, that
sums the digits; elsewhere the tables of `digits` do.
"""

from typing import Any

import numpy as np

from portab.arrays import Array, Floats, Indices
from portab.jit import compiles_for, inlined, kernel
from portab.ld.kernels.digits import BAND, sum_by_tables
from portab.ld.kernels.vectors import (
    add,
    both,
    count_bits,
    differ,
    either,
    load,
    repeat,
    store,
    subtract,
)

_BYTES = np.uint64(0x0101010101010101)
COUNTS_BITS_FAST = compiles_for("avx512vpopcntdq")


@kernel
def bit_planes(words: Array, count: int, planes: Array) -> None:
    """Fill zeroed `planes` from the packed codes of `count` variants."""
    width = words.shape[1] // 8
    for variant in range(count):
        shift, codes = np.uint64(2 * (variant % 4)), words[variant // 4]
        own = planes[variant // 8, :, :, variant % 8]
        for at in range(width):
            odd = high = np.uint64(0)
            for bit in range(8):
                odd |= (codes[8 * at + bit] >> shift & _BYTES) << np.uint64(bit)
                high |= (codes[8 * at + bit] >> shift + np.uint64(1) & _BYTES) << np.uint64(bit)
            own[at, 0], own[at, 1] = odd, high & ~odd
            if planes.shape[2] == 3:
                own[at, 2] = high & odd


@inlined
def _add_signs(total: Any, among: Any, negative: Any) -> Any:
    """Add 1 for each bit of `among`, or -1 if `negative` has it too."""
    against = count_bits(both(among, negative))
    return add(total, subtract(count_bits(among), add(against, against)))


@inlined
def _without(bits: Any, unwanted: Any) -> Any:
    return differ(bits, both(bits, unwanted))


@inlined
def _digit(rows: Array, lane: int, columns: Array, at: int) -> Any:
    """1 - x x' in one word of samples, for one variant of `rows` with the eight of `columns`."""
    place = columns.shape[1] * at
    one = either(load(columns, place), repeat(rows[at, 0, lane]))
    return one, differ(load(columns, place + 1), repeat(rows[at, 1, lane]))


@inlined
def _count_digit(total: Any, digit: Any) -> Any:
    one, two = digit
    twos = count_bits(_without(two, one))
    return add(total, add(count_bits(one), add(twos, twos)))


@inlined
def _sum_by_counting(rows: Array, lane: int, columns: Array) -> Any:
    """The sums of 1 - x x' of four variants of one group with the eight of another."""
    a = b = c = d = repeat(np.uint64(0))
    for at in range(len(columns)):
        a = _count_digit(a, _digit(rows, lane, columns, at))
        b = _count_digit(b, _digit(rows, lane + 1, columns, at))
        c = _count_digit(c, _digit(rows, lane + 2, columns, at))
        d = _count_digit(d, _digit(rows, lane + 3, columns, at))
    return a, b, c, d


@inlined
def _sum_over_missing(rows: Array, lane: int, columns: Array, sums: Array, place: int) -> None:
    """Store the sums of -x of each where the other is missing, and the count of both missing."""
    first = second = neither = repeat(np.uint64(0))
    step = sums.shape[1] * sums.shape[2] // 8
    for at in range(len(columns)):
        missing, own_missing = load(columns, 3 * at + 2), repeat(rows[at, 2, lane])
        own_odd, own_two = repeat(rows[at, 0, lane]), repeat(rows[at, 1, lane])
        odd, two = load(columns, 3 * at), load(columns, 3 * at + 1)
        first = _add_signs(first, _without(missing, own_odd), own_two)
        second = _add_signs(second, _without(own_missing, odd), two)
        neither = add(neither, count_bits(both(missing, own_missing)))
    store(sums, place + step, first)
    store(sums, place + 2 * step, second)
    store(sums, place + 3 * step, neither)


@kernel
def correlate_planes(
    planes: Array,
    mean: Floats,
    scale: Floats,
    samples: int,
    start: int,
    counting: bool,
    out: Floats,
) -> None:
    """Fill `out[i, j]` with r between variants `start + i` and `start + j`, for j > i.

    `start` is a multiple of 8. The sums are exact, with a missing call taken as its variant's mean.
    """
    stop = start + len(out)
    any_missing, groups = planes.shape[2] == 3, len(planes)
    sums, centres = np.empty((4, BAND, 8 * groups), np.int64), mean - 1
    for band in range(start, stop, BAND):
        end = min(band + BAND, stop)
        if not counting:
            sum_by_tables(planes, band, sums[0])
        for group in range(band // 8, groups):
            columns = planes[group]
            if counting:
                for i in range(band, end, 4):
                    four = _sum_by_counting(planes[i // 8], i % 8, columns)
                    for offset in range(4):
                        store(sums, (i + offset - band) * groups + group, four[offset])
            if any_missing:
                for i in range(band, end):
                    place = (i - band) * groups + group
                    _sum_over_missing(planes[i // 8], i % 8, columns, sums, place)
        for i in range(band, end):
            row, others, scales = out[i - start, i + 1 - start :], centres[i + 1 :], scale[i + 1 :]
            digits, first = sums[0, i - band, i + 1 :], sums[1, i - band, i + 1 :]
            second, neither = sums[2, i - band, i + 1 :], sums[3, i - band, i + 1 :]
            centre, factor = centres[i], scale[i] / (samples - 1)
            for at in range(len(row)):
                total = samples - digits[at] - samples * centre * others[at]
                if any_missing:
                    total += (neither[at] * centre - first[at]) * others[at] - second[at] * centre
                row[at] = total * scales[at] * factor


@kernel
def pack_upper(rows: Floats, out: Array) -> None:
    """Copy what lies right of the diagonal, row after row. Rounding may pass 1; r may not."""
    place = 0
    for row in range(len(rows)):
        values = rows[row, row + 1 :]
        part = out[place : place + len(values)]
        for at in range(len(values)):
            part[at] = min(1.0, max(-1.0, values[at]))
        place += len(values)


@kernel
def multiply_packed(upper: Array, vectors: Floats, out: Floats) -> None:
    """Fill `out` with `vectors @ R`, where R has a unit diagonal and this packed upper triangle."""
    count, place = vectors.shape[1], 0
    out[:] = vectors
    for row in range(count - 1):
        values = upper[place : place + count - 1 - row]
        place += len(values)
        for lane in range(len(vectors)):
            later, sums, own = vectors[lane, row + 1 :], out[lane, row + 1 :], vectors[lane, row]
            total = 0.0
            for at in range(len(values)):
                total += values[at] * later[at]
                sums[at] += values[at] * own
            out[lane, row] += total


@kernel
def multiply_in_blocks(
    genotypes: Floats,
    edges: Indices,
    weights: Floats,
    pairs: Indices,
    pulls: Floats,
    products: Floats,
) -> None:
    """With S = weights @ genotypes in each block, add `S @ genotypes'` to `pulls`, and the
    products of these `pairs` of S's columns to `products` [terms, pairs, samples]."""
    samples = genotypes.shape[1]
    scores = np.empty((weights.shape[1], samples))
    for block in range(len(edges) - 1):
        first, stop = edges[block], edges[block + 1]
        for term in range(len(weights)):
            for column in range(len(scores)):
                score, row, weight = scores[column], genotypes[first], weights[term, column, first]
                for at in range(samples):
                    score[at] = weight * row[at]
                for variant in range(first + 1, stop):
                    row, weight = genotypes[variant], weights[term, column, variant]
                    for at in range(samples):
                        score[at] += weight * row[at]
                for variant in range(first, stop):
                    row, total = genotypes[variant], 0.0
                    for at in range(samples):
                        total += score[at] * row[at]
                    pulls[term, column, variant] += total
            for pair in range(len(pairs)):
                one, other = scores[pairs[pair, 0]], scores[pairs[pair, 1]]
                sums = products[term, pair]
                for at in range(samples):
                    sums[at] += one[at] * other[at]
