"""Walk BCF records, and decode GT and DS by the rules of the text decoder. Through cyvcf2, every
call is widened to 32 bits in one thread, which takes ten times as long as inflating it."""

import numpy as np

from portab.arrays import Array, Indices
from portab.genotypes.protocol import MISSING, MOST_DOSAGE
from portab.jit import inlined, kernel

_INT8, _FLOAT, _TEXT = 1, 5, 7
_TYPE_BYTES = (0, 1, 2, 4, 0, 4, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0)
_FLOAT_END = 0x7F800002  # pads a vector that is shorter than the record's longest
_TAB, _COMMA, _DOT, _SPACE = b"\t,. "
_FIXED_BYTES = 32
_BAD = -1


@inlined
def _unsigned(data: Array, at: int, size: int) -> int:
    value = 0
    for byte in range(size):
        value |= np.int64(data[at + byte]) << 8 * byte  # type: ignore[assignment]
    return value


@inlined
def _signed(data: Array, at: int, size: int) -> int:
    value = _unsigned(data, at, size)
    return value - (value >> 8 * size - 1 << 8 * size)


@inlined
def _typed_integer(data: Array, at: int, end: int) -> tuple[int, int]:
    """A count or a key, and the offset after it, which lies past `end` if it is malformed."""
    kind = data[at] & 15 if at < end else 0
    size = _TYPE_BYTES[kind]
    if not 1 <= kind <= 3 or at + 1 + size > end or data[at + size] > 127:
        return 0, end + 1
    return _unsigned(data, at + 1, size), at + 1 + size


@inlined
def _vector(data: Array, at: int, end: int) -> tuple[int, int, int]:
    """Type, length and offset of the values, which lies past `end` if they are malformed."""
    if at >= end:
        return 0, 0, end + 1
    kind, length, at = np.int64(data[at] & 15), np.int64(data[at] >> 4), at + 1
    if length == 15:
        length, at = _typed_integer(data, at, end)  # type: ignore[assignment]
    return kind, length, at  # type: ignore[return-value]


@kernel
def record_ends(data: Array) -> Indices:
    """The offset after each whole record."""
    ends = [0]
    while ends[-1] + 8 <= len(data):
        end = ends[-1] + 8 + _unsigned(data, ends[-1], 4) + _unsigned(data, ends[-1] + 4, 4)
        if end > len(data):
            break
        ends.append(end)
    return np.array(ends)[1:]


@inlined
def _copy_names(data: Array, at: int, end: int, alleles: int, out: Array, size: int) -> int:
    """Append ID, REF and ALT, each with a tab; return the new size, or -1."""
    for name in range(1 + max(2, alleles)):
        first = size
        if name <= alleles:
            kind, length, at = _vector(data, at, end)
            if at + length > end or (length and kind != _TEXT):
                return -1
            for byte in data[at : at + length]:
                out[size] = byte
                size += byte >= _SPACE
            at += length
        if size == first:
            out[size] = _DOT
            size += 1
        out[size] = _TAB if name < 2 else _COMMA
        size += 1
    out[size - 1] = _TAB
    return size


@kernel
def describe(
    data: Array, ends: Indices, keys: Indices, samples: int, facts: Indices, names: Array
) -> int:
    """Write ID, REF and ALT to `names`, and return their size, or -1 if a record is malformed.

    `keys` are GT's and DS's in the header. `facts` [records] gets: contig, position, GT's offset,
    DS's offset (each -1 if absent), GT's type, DS's type, GT's length, DS's length.
    """
    size = 0
    for record in range(len(ends)):
        start, end, own = (ends[record - 1] if record else 0), ends[record], facts[record]
        at = start + 8 + _unsigned(data, start, 4)
        if at < start + _FIXED_BYTES or _unsigned(data, start + 28, 3) != samples:
            return -1
        own[:] = -1
        own[0], own[1] = _signed(data, start + 8, 4), _signed(data, start + 12, 4) + 1
        size = _copy_names(
            data, start + _FIXED_BYTES, at, _unsigned(data, start + 26, 2), names, size
        )
        for _ in range(data[start + 31]):
            key, at = _typed_integer(data, at, end)
            kind, length, at = _vector(data, at, end)
            for field in range(2):
                if key == keys[field] and length:
                    own[2 + field], own[4 + field], own[6 + field] = at, kind, length
            at += length * _TYPE_BYTES[kind] * samples
        if size < 0 or at != end:
            return -1
    return size


@inlined
def _call(data: Array, at: int, kind: int, length: int, allele: int, alts: int) -> tuple[int, bool]:
    """The count of `allele`, and whether it is that of a haploid call.

    A code is (allele + 1) * 2 + phase: 0 or 1 if missing, and negative after a call's end.
    """
    count, ploidy, missing, size = 0, 0, False, _TYPE_BYTES[kind]
    for place in range(length):
        number = (_signed(data, at + place * size, size) >> 1) - 1
        if number < -1:
            break
        if number > alts:
            return _BAD, False
        count, ploidy, missing = count + (number == allele), ploidy + 1, missing | (number < 0)
    if ploidy > 2:
        return _BAD, False
    if missing or not ploidy:
        return MISSING, False
    return count * (3 - ploidy), ploidy == 1


@inlined
def _plain_calls(codes: Array, allele: int, alts: int, out: Array) -> bool:
    """The usual record, two bytes a sample, in a loop that vectorises."""
    good, wanted, most = True, np.uint8(allele + 1), np.uint8(alts + 1)
    for sample in range(len(out)):
        one, other = np.uint8(codes[2 * sample] >> 1), np.uint8(codes[2 * sample + 1] >> 1)
        good &= (one <= most) & (other <= most)  # type: ignore[assignment]
        count = np.int8(one == wanted) + np.int8(other == wanted)
        out[sample] = MISSING if (one == 0) | (other == 0) else count
    return good


@inlined
def _calls(data: Array, plan: Indices, out: Array, haploid: Array) -> bool:
    allele, alts, at, _, kind, _, length, _ = plan
    if not 1 <= kind <= 3:
        return False
    if kind == _INT8 and length == 2 and alts < 62 and _plain_calls(data[at:], allele, alts, out):
        return True
    for sample in range(len(out)):
        start = at + sample * length * _TYPE_BYTES[kind]
        count, haploid[sample] = _call(data, start, kind, length, allele, alts)
        if count == _BAD:
            return False
        out[sample] = count
    return True


@kernel
def decode_calls(data: Array, plan: Indices, out: Array) -> int:
    """Fill int8 `out` [rows, samples]. Return -1, or the first row that is malformed.

    `plan` [rows] holds the allele, the number of ALTs, and the last six `facts`.
    """
    haploid = np.empty(out.shape[1], np.bool_)
    for row in range(len(plan)):
        if not _calls(data, plan[row], out[row], haploid):
            return row
    return -1


@inlined
def _dosages(data: Array, at: int, kind: int, count: int) -> Array:
    """As float32, with NaN where missing."""
    if kind == _FLOAT:
        return data[at : at + 4 * count].copy().view(np.float32)
    values, size = np.empty(count, np.float32), _TYPE_BYTES[kind]
    missing = -1 << 8 * size - 1
    for place in range(count):
        value = _signed(data, at + place * size, size)
        values[place] = np.nan if value <= missing + 1 else value
    return values


@kernel
def decode_dosages(data: Array, plan: Indices, out: Array) -> int:
    """As `decode_calls`, to float32. A sample without DS has its hard call."""
    samples = out.shape[1]
    calls, haploid = np.empty(samples, np.int8), np.empty(samples, np.bool_)
    for row in range(len(plan)):
        allele, alts, calls_at, at, _, kind, _, length = plan[row]
        calls[:], haploid[:], own = MISSING, False, out[row]
        if calls_at >= 0 and not _calls(data, plan[row], calls, haploid):
            return row
        for sample in range(samples):
            own[sample] = calls[sample]
        if at < 0 or length < alts:
            continue
        if length > max(alts, 1) or not (1 <= kind <= 3 or kind == _FLOAT):
            return row
        values, good = _dosages(data, at, kind, samples * length), True
        bits = values.view(np.uint32)
        for sample in range(samples):
            first = np.uint64(sample * length)
            dosage = values[first + np.uint64(allele - 1)] * np.float32(1 + haploid[sample])
            present = (dosage == dosage) & (bits[first + np.uint64(length - 1)] != _FLOAT_END)
            good &= (not present) | ((dosage >= 0) & (dosage <= MOST_DOSAGE))
            own[sample] = min(dosage, np.float32(2)) if present else own[sample]
        if not good:
            return row
    return -1
