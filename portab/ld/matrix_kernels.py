"""Loops that make, pack and multiply a block's matrix of correlations."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from portab.arrays import Array, Floats
from portab.jit import inlined, kernel

_BYTES = np.uint64(0x0101010101010101)


def _count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


_popcount = intrinsic(_count_bits)


@kernel
def bit_planes(words: Array, planes: Array) -> None:
    """Fill zeroed `planes` [variants, 2 or 3, words] from the packed codes of `kernels`.

    Each has a bit a sample: for "0 or 2", for "2" and, if there is a third, for "missing".
    """
    width = planes.shape[2]
    for variant in range(len(planes)):
        shift, hom, two = np.uint64(2 * (variant % 4)), planes[variant, 0], planes[variant, 1]
        for bit in range(8):
            part = words[variant // 4, bit * width : (bit + 1) * width]
            for at in range(width):
                hom[at] |= (~part[at] >> shift & _BYTES) << np.uint64(bit)
                two[at] |= (part[at] >> shift + np.uint64(1) & _BYTES) << np.uint64(bit)
        if planes.shape[1] == 3:
            missing = planes[variant, 2]
            for at in range(width):
                missing[at] = two[at] & ~hom[at]
                two[at] &= hom[at]


@inlined
def _over_missing(one: Array, other: Array, one_centre: float, other_centre: float) -> float:
    """What the sum of products gains if a missing x counts as its variant's centre, not as 0."""
    hom, two, missing, hom_2, two_2, missing_2 = (
        one[0],
        one[1],
        one[2],
        other[0],
        other[1],
        other[2],
    )
    first = second = both = 0
    for at in range(len(hom)):
        first += 2 * _popcount(two[at] & missing_2[at]) - _popcount(hom[at] & missing_2[at])
        second += 2 * _popcount(two_2[at] & missing[at]) - _popcount(hom_2[at] & missing[at])
        both += _popcount(missing[at] & missing_2[at])
    return first * other_centre + (second + both * other_centre) * one_centre


@kernel
def correlate_planes(
    planes: Array, mean: Floats, scale: Floats, samples: int, start: int, out: Floats
) -> None:
    """Fill `out[i, j]` with r between variants `start + i` and `start + j`, for j > i.

    With x = dosage - 1, a product is 0 unless both are homozygous, and is then -1 if they differ:
    two bit counts give the sum exactly.
    """
    count, padding = len(planes), 64 * planes.shape[2] - samples
    stop = start + len(out)
    for band in range(start, stop, 32):  # rows that stay in the cache
        for j in range(band + 1, count):
            hom, two = planes[j, 0], planes[j, 1]
            end = min(band + 32, stop, j)
            for i in range(band, end, 2):
                k = min(i + 1, end - 1)
                i_hom, i_two, k_hom, k_two = planes[i, 0], planes[i, 1], planes[k, 0], planes[k, 1]
                first = second = -padding
                for at in range(len(hom)):
                    both = hom[at] & i_hom[at]
                    first += _popcount(both) - 2 * _popcount(both & (two[at] ^ i_two[at]))
                    both = hom[at] & k_hom[at]
                    second += _popcount(both) - 2 * _popcount(both & (two[at] ^ k_two[at]))
                out[i - start, j - start], out[k - start, j - start] = first, second
            for i in range(band, end if planes.shape[1] == 3 else band):
                out[i - start, j - start] += _over_missing(
                    planes[i], planes[j], mean[i] - 1, mean[j] - 1
                )
    for i in range(start, stop):
        centre, factor = samples * (mean[i] - 1), scale[i] / (samples - 1)
        row, means, scales = out[i - start, i + 1 - start :], mean[i + 1 :], scale[i + 1 :]
        for at in range(len(row)):
            row[at] = (row[at] - centre * (means[at] - 1)) * scales[at] * factor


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
