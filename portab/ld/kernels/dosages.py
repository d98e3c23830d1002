"""Loops over dosages [variants, samples]: float32, or whole numbers of steps as uint16.

`missing` is the value, of the same type, that stands for no call.
"""

from typing import Any

import numpy as np

from portab.arrays import Array, Floats
from portab.jit import inlined, kernel, kernel_by_dtype
from portab.ld.kernels.calls import first_of_run

_TILE = 4000  # samples, whose four lanes stay in the cache


@kernel
def to_steps(dosages: Array, per_allele: int, missing: Any, out: Array) -> bool:
    """Fill `out` from float32, which is negative if missing. Returns whether that lost nothing."""
    rounded, factor = 0, np.float32(per_allele)
    for variant in range(len(dosages)):
        row, steps = dosages[variant], out[variant]
        for at in range(len(row)):
            scaled = row[at] * factor
            whole = np.int32(scaled)
            rounded |= (np.float32(whole) != scaled) | (whole >= missing)
            steps[at] = whole if whole >= 0 else missing
    return not rounded


@kernel_by_dtype
def gather(dosages: Array, columns: Array, out: Array) -> None:
    """Copy some columns of `dosages`."""
    first = first_of_run(columns)
    for variant in range(len(dosages)):
        row, chosen = dosages[variant, max(first, 0) :], out[variant]
        if first >= 0:
            for at in range(len(chosen)):
                chosen[at] = row[at]
        else:
            for at in range(len(chosen)):
                chosen[at] = row[columns[at]]


@kernel_by_dtype
def dosage_moments(dosages: Array, missing: Any, out: Floats) -> None:
    """Fill `out` [3, variants] with the number called, the mean and the sum of squares about it."""
    for variant in range(len(dosages)):
        row, first = dosages[variant], 0
        while first < len(row) - 1 and row[first] == missing:
            first += 1
        # Measured from one of its own values, a constant row has a variance of exactly 0.
        origin, called, total, squares = np.float64(row[first]), 0, 0.0, 0.0
        for at in range(len(row)):
            value = np.float64(row[at]) - origin if row[at] != missing else 0.0
            called += row[at] != missing
            total += value
            squares += value * value
        out[0, variant] = called
        out[1, variant] = origin + total / called if called else 0.0
        out[2, variant] = squares - total * total / called if called else 0.0


@inlined
def _centred(dosage: Any, missing: Any, mean: float) -> Any:
    return np.float64(dosage) - mean if dosage != missing else 0.0


@inlined
def _four(values: Array, first: int) -> Any:
    """Past the end, the last one stands in."""
    last = len(values) - 1
    second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
    return values[first], values[second], values[third], values[fourth]


@inlined
def _dot(weights: Any, values: Any) -> Any:
    """Of two fours."""
    first_half = weights[0] * values[0] + weights[1] * values[1]
    return first_half + weights[2] * values[2] + weights[3] * values[3]


@kernel_by_dtype
def project_dosages(
    dosages: Array,
    mean: Floats,
    scale: Floats,
    missing: Any,
    squared: bool,
    weights: Floats,
    out: Floats,
) -> None:
    """As `project_codes`. Each step takes four variants to all four lanes."""
    count, samples = dosages.shape
    scaled = np.zeros((4, count + 3))
    for lane in range(len(weights)):
        for j in range(count):
            scaled[lane, j] = weights[lane, j] * scale[j] * (scale[j] if squared else 1.0)
    # In one array, the compiler can see that the lanes do not overlap.
    sums = np.empty(4 * _TILE)
    for start in range(0, samples, _TILE):
        sums[:] = 0
        width = min(_TILE, samples - start)
        for j in range(0, count, 4):
            rows, means = _four(dosages, j), _four(mean, j)
            a, b, c, d = rows[0][start:], rows[1][start:], rows[2][start:], rows[3][start:]
            w0, w1 = _four(scaled[0], j), _four(scaled[1], j)
            w2, w3 = _four(scaled[2], j), _four(scaled[3], j)
            for at in range(width):
                z0, z1 = _centred(a[at], missing, means[0]), _centred(b[at], missing, means[1])
                z2, z3 = _centred(c[at], missing, means[2]), _centred(d[at], missing, means[3])
                z = (z0 * z0, z1 * z1, z2 * z2, z3 * z3) if squared else (z0, z1, z2, z3)
                sums[at] += _dot(w0, z)
                sums[_TILE + at] += _dot(w1, z)
                sums[2 * _TILE + at] += _dot(w2, z)
                sums[3 * _TILE + at] += _dot(w3, z)
        for lane in range(len(out)):
            for at in range(width):
                out[lane, start + at] = sums[lane * _TILE + at]


@kernel_by_dtype
def back_project_dosages(
    dosages: Array, mean: Floats, scale: Floats, missing: Any, scores: Floats, out: Floats
) -> None:
    """As `back_project_codes`. Each step takes two variants to all four lanes."""
    count, samples = dosages.shape
    sums, lanes = np.zeros((4, count + 1)), _four(scores, 0)
    for start in range(0, samples, _TILE):
        a, b, c, d = lanes[0][start:], lanes[1][start:], lanes[2][start:], lanes[3][start:]
        for j in range(0, count, 2):
            k = min(j + 1, count - 1)
            one, other = dosages[j, start : start + _TILE], dosages[k, start : start + _TILE]
            one_mean, other_mean = mean[j], mean[k]
            a0 = b0 = c0 = d0 = a1 = b1 = c1 = d1 = 0.0
            for at in range(len(one)):
                z0, z1 = (
                    _centred(one[at], missing, one_mean),
                    _centred(other[at], missing, other_mean),
                )
                a0, b0, c0, d0 = a0 + z0 * a[at], b0 + z0 * b[at], c0 + z0 * c[at], d0 + z0 * d[at]
                a1, b1, c1, d1 = a1 + z1 * a[at], b1 + z1 * b[at], c1 + z1 * c[at], d1 + z1 * d[at]
            for lane in range(4):
                sums[lane, j] += (a0, b0, c0, d0)[lane]
                sums[lane, j + 1] += (a1, b1, c1, d1)[lane]
    for lane in range(len(out)):
        for j in range(count):
            out[lane, j] = sums[lane, j] * scale[j]
