"""From the probabilities of an inflated BGEN record to dosages.

A record holds: samples (4 bytes), alleles (2), least and most ploidy (1 each), each sample's ploidy
with a top bit for missing, phased (1), bits (1), and then the probabilities, less each last one.
"""

import numpy as np

from portab.arrays import Array, Indices
from portab.genotypes.protocol import MISSING
from portab.jit import inlined, kernel

PLOIDIES_AT = 8
MISSING_BIT = 0x80
_ROUNDING = 1.01  # some writers round each probability by itself


@inlined
def _usual(values: Array, flags: Array, phased: bool, most: int, out: Array) -> bool:
    """Two alleles and diploid samples, in a loop that vectorises."""
    good, first_weight = True, np.float32(1 if phased else 2)
    limit = np.float32(2 * most if phased else _ROUNDING * most)
    for sample in range(len(out)):
        one, other = np.float32(values[2 * sample]), np.float32(values[2 * sample + 1])
        missing = flags[sample] >= MISSING_BIT
        good &= (missing | (one + other <= limit)) & (flags[sample] & 63 == 2)
        second = max(np.float32(2 * most) - first_weight * one - other, np.float32(0))
        out[sample] = np.float32(MISSING) if missing else second / np.float32(most)
    return good


@inlined
def _bits(data: Array, place: int, bits: int) -> int:
    """The value in that place."""
    first, value = place * bits, 0
    for byte in range((first + bits - 1 >> 3) - (first >> 3) + 1):
        value |= np.int64(data[(first >> 3) + byte]) << 8 * byte  # type: ignore[assignment]
    return value >> (first & 7) & (1 << bits) - 1


@inlined
def _any(
    data: Array, flags: Array, phased: bool, bits: int, alleles: int, allele: int, out: Array
) -> bool:
    """A haplotype's states are its alleles; a genotype's run 00, 01, 11, 02, 12 and so on."""
    place, most = 0, (1 << bits) - 1
    for sample in range(len(out)):
        ploidy, carried = flags[sample] & 63, 0
        pairs = ploidy == 2 and not phased
        states, draws = (alleles * (alleles + 1) // 2, 1) if pairs else (alleles, ploidy)
        if ploidy > 2 or (place + draws * (states - 1)) * bits > 8 * len(data):
            return False
        for _ in range(draws):
            left, one, other = most, 0, 0
            for state in range(states):
                probability = _bits(data, place + state, bits) if state < states - 1 else left
                left -= probability
                carried += max(probability, 0) * ((one == allele) + (other == allele))
                if pairs and one < other:
                    one += 1
                else:
                    one, other = (0 if pairs else other + 1), other + 1
            if probability < (1 - _ROUNDING) * most and flags[sample] < MISSING_BIT:
                return False
            place += states - 1
        # Each draw has counted two alleles, so a haploid sample counts twice.
        known = draws > 0 and flags[sample] < MISSING_BIT
        out[sample] = min(carried / (most * draws), 2.0) if known else MISSING
    return (place * bits + 7) // 8 == len(data)


@inlined
def _decode(record: Array, alleles: int, allele: int, out: Array) -> bool:
    """Fill float32 `out` with each sample's dosage of `allele`. Return whether all was well."""
    samples = len(out)
    start = PLOIDIES_AT + samples + 2
    if len(record) < start or _bits(record, 0, 32) != samples or _bits(record, 2, 16) != alleles:
        return False
    flags, data = record[PLOIDIES_AT : start - 2], record[start:]
    phased, bits = record[start - 2] == 1, np.int64(record[start - 1])
    if record[start - 2] > 1 or not 1 <= bits <= 32:
        return False
    usual = alleles == 2 and record[6] == 2 and 8 * len(data) == 2 * samples * bits
    if usual and bits == 8 and _usual(data, flags, phased, 0xFF, out):
        return True
    if usual and bits == 16 and _usual(data.copy().view(np.uint16), flags, phased, 0xFFFF, out):
        return True
    return _any(data, flags, phased, bits, alleles, allele, out)  # type: ignore[arg-type]


@kernel
def decode(data: Array, edges: Indices, alts: Indices, alleles: Indices, out: Array) -> int:
    """A row of `out` from each record between `edges`. Returns how many were well in a row."""
    for row in range(len(out)):
        record = data[edges[row] : edges[row + 1]]
        # A record with one allele is listed with an ALT that nobody carries.
        is_lone = len(record) >= 6 and _bits(record, 2, 16) == 1
        if not _decode(record, 1 if is_lone else alts[row] + 1, alleles[row], out[row]):
            return row
    return len(out)
