"""Loops over dosages [variants, samples]: float32, or whole numbers of steps as uint16.

`missing` is the value that stands for no call. It pads a panel's columns to a multiple of 8.
`complete` says that only the padding has it.
"""

from typing import Any

import numpy as np

from portab.arrays import Array, Floats
from portab.jit import inlined, kernel, kernel_by_dtype
from portab.ld.kernels.calls import first_of_run, wide_vectors
from portab.ld.kernels.vectors import (
    load,
    multiply,
    multiply_add,
    prefetch,
    repeat,
    store,
    subtract,
    widen,
    zero_where_equal,
)

_TILE = 64  # vectors of eight samples, whose lanes stay in a first-level cache of 32 KB


@inlined
def _put_steps(dosage: Any, per_allele: int, missing: int, out: Array, at: int) -> Any:
    scaled, no_call = dosage * np.float32(per_allele), np.float32(missing)
    out[at] = np.int32(scaled if scaled >= 0 else no_call)
    return (np.float32(np.int32(scaled)) == scaled) & (scaled < no_call)


@kernel
def gather_steps(dosages: Array, columns: Array, per_allele: int, missing: int, out: Array) -> bool:
    """As `gather`, from float32 that is negative if missing. Returns whether that lost nothing."""
    is_exact, first = True, first_of_run(columns)
    for variant in range(len(dosages)):
        row, steps = dosages[variant, max(first, 0) :], out[variant]
        if first >= 0:
            for at in range(len(columns)):
                is_exact &= _put_steps(row[at], per_allele, missing, steps, at)
        else:
            for at in range(len(columns)):
                is_exact &= _put_steps(row[columns[at]], per_allele, missing, steps, at)
    return is_exact


@kernel
def gather(dosages: Array, columns: Array, out: Array) -> None:
    """Copy some columns of `dosages` to the first ones of `out`."""
    first = first_of_run(columns)
    for variant in range(len(dosages)):
        row, chosen = dosages[variant, max(first, 0) :], out[variant]
        if first >= 0:
            for at in range(len(columns)):
                chosen[at] = row[at]
        else:
            for at in range(len(columns)):
                chosen[at] = row[columns[at]]


@inlined
def _centred(dosage: Any, missing: float, mean: float) -> Any:
    value = np.float64(dosage)  # compared in its own type, it would need a mask of another width
    return value - mean if value != missing else 0.0


@kernel_by_dtype
def dosage_moments(dosages: Array, missing: float, out: Floats) -> None:
    """Fill `out` [3, variants] with the number called, the mean and the sum of squares about it."""
    for variant in range(len(dosages)):
        row, first = dosages[variant], 0
        while first < len(row) - 1 and row[first] == missing:
            first += 1
        # Measured from one of its own values, a constant row has a variance of exactly 0.
        origin, called, total, squares = np.float64(row[first]), 0, 0.0, 0.0
        for at in range(len(row)):
            value = _centred(row[at], missing, origin)
            called += np.float64(row[at]) != missing
            total += value
            squares += value * value
        out[0, variant] = called
        out[1, variant] = origin + total / called if called else 0.0
        out[2, variant] = squares - total * total / called if called else 0.0


@inlined
def _eight_centred(dosages: Array, place: int, missing: Any, complete: bool, mean: float) -> Any:
    values = widen(dosages, place)
    centred = subtract(values, repeat(mean))
    return centred if complete else zero_where_equal(centred, values, repeat(missing))


@inlined
def _four(first: int, count: int) -> Any:
    """Past the end, the last one stands in."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@kernel_by_dtype
def project_dosages(
    dosages: Array,
    mean: Floats,
    scale: Floats,
    missing: float,
    complete: bool,
    squared: bool,
    weights: Floats,
    out: Floats,
) -> None:
    """As `project_codes`. Each step takes eight samples of four variants to every lane."""
    count, width, lanes = len(dosages), dosages.shape[1] // 8, len(weights)
    scaled, sums = np.zeros((-(-count // 4), lanes, 4)), wide_vectors(lanes * _TILE)
    for lane in range(lanes):
        for j in range(count):
            scaled[j // 4, lane, j % 4] = weights[lane, j] * scale[j] ** (1 + squared)
    for start in range(0, width, _TILE):
        sums[:] = 0
        for first in range(0, count, 4):
            a, b, c, d = _four(first, count)
            means = mean[a], mean[b], mean[c], mean[d]
            w = scaled[first // 4]
            for at in range(min(_TILE, width - start)):
                # The processor does not foresee the next four rows. Two steps share a cache line.
                prefetch(dosages, (first + 4 + at % 2) * width + start + at)
                prefetch(dosages, (first + 6 + at % 2) * width + start + at)
                z0 = _eight_centred(dosages, a * width + start + at, missing, complete, means[0])
                z1 = _eight_centred(dosages, b * width + start + at, missing, complete, means[1])
                z2 = _eight_centred(dosages, c * width + start + at, missing, complete, means[2])
                z3 = _eight_centred(dosages, d * width + start + at, missing, complete, means[3])
                if squared:
                    z0, z1 = multiply(z0, z0), multiply(z1, z1)
                    z2, z3 = multiply(z2, z2), multiply(z3, z3)
                for lane in range(lanes):
                    total = multiply_add(z0, repeat(w[lane, 0]), load(sums, at * lanes + lane))
                    total = multiply_add(z1, repeat(w[lane, 1]), total)
                    total = multiply_add(z2, repeat(w[lane, 2]), total)
                    store(sums, at * lanes + lane, multiply_add(z3, repeat(w[lane, 3]), total))
        by_lane = sums.reshape(_TILE, lanes, 8)
        for lane in range(lanes):
            for at in range(min(8 * _TILE, out.shape[1] - 8 * start)):
                out[lane, 8 * start + at] = by_lane[at // 8, lane, at % 8]


@kernel_by_dtype
def back_project_dosages(
    dosages: Array,
    mean: Floats,
    scale: Floats,
    missing: float,
    complete: bool,
    scores: Floats,
    out: Floats,
) -> None:
    """As `back_project_codes`. Each step takes eight samples of one variant to all four lanes."""
    count, width = len(dosages), dosages.shape[1] // 8
    tile, sums = wide_vectors(4 * _TILE), wide_vectors(4 * count)
    by_lane = tile.reshape(_TILE, 4, 8)
    for start in range(0, width, _TILE):
        tile[:] = 0  # what meets the padding
        for lane in range(len(scores)):
            for at in range(min(8 * _TILE, scores.shape[1] - 8 * start)):
                by_lane[at // 8, lane, at % 8] = scores[lane, 8 * start + at]
        for j in range(count):
            a, b = load(sums, 4 * j), load(sums, 4 * j + 1)
            c, d = load(sums, 4 * j + 2), load(sums, 4 * j + 3)
            for at in range(min(_TILE, width - start)):
                prefetch(dosages, (j + 4) * width + start + at)
                z = _eight_centred(dosages, j * width + start + at, missing, complete, mean[j])
                a = multiply_add(z, load(tile, 4 * at), a)
                b = multiply_add(z, load(tile, 4 * at + 1), b)
                c = multiply_add(z, load(tile, 4 * at + 2), c)
                d = multiply_add(z, load(tile, 4 * at + 3), d)
            for lane, total in enumerate((a, b, c, d)):
                store(sums, 4 * j + lane, total)
    for lane in range(len(out)):
        for j in range(count):
            out[lane, j] = sums[4 * j + lane].sum() * scale[j]
