"""Decode GT and DS from VCF text. htslib parses every field of every sample, and holds the GIL
while its result is converted; these read the one field needed, in any number of threads."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from portab.arrays import Array, Indices
from portab.genotypes.protocol import MISSING, MOST_DOSAGE
from portab.jit import inlined, kernel

_TAB, _NEWLINE, _COLON, _COMMA, _DOT, _SLASH, _BAR, _ZERO = b"\t\n:,./|0"
_PLUS, _MINUS, _LOWER_E, _SPACE = b"+-e "
_BAD = -1
_STRIDE = 256
_ALT_COLUMN, _FORMAT_COLUMN = 4, 8


def _define_pointer(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


# An array's bytes, to index without reference counts or checks for negative places.
_pointer = intrinsic(_define_pointer)


@inlined
def _count(text: Array, byte: int) -> int:
    count = np.uint32(0)
    for at in range(len(text)):
        count = np.uint32(count + (text[at] == byte))
    return np.int64(count)  # type: ignore[return-value]


@kernel
def line_ends(text: Array) -> Indices:
    """The offset after each newline."""
    ends = [0]
    for start in range(0, len(text), _STRIDE):
        part, found = text[start : start + _STRIDE], False
        for at in range(len(part)):
            found |= part[at] == _NEWLINE
        if found:
            for at in range(len(part)):
                if part[at] == _NEWLINE:
                    ends.append(start + at + 1)
    return np.array(ends)[1:]


@kernel
def measure_lines(text: Array, ends: Indices, lines: Indices) -> None:
    """Fill `lines` [lines] with: start, first sample's offset, end, number of samples.

    The end is that of the content, and gets a newline, so that CR and trailing blanks vanish.
    """
    for line in range(len(ends)):
        start, end = (ends[line - 1] if line else 0), ends[line] - 1
        while end > start and text[end - 1] <= _SPACE:
            end -= 1
        text[end] = _NEWLINE
        at, tabs = start, 0
        while tabs <= _FORMAT_COLUMN and at < end:
            tabs += text[at] == _TAB
            at += 1
        lines[line, 0], lines[line, 1], lines[line, 2] = start, at, end
        lines[line, 3] = _count(text[at:end], _TAB) + 1 if at < end else 0


@kernel
def copy_fixed_columns(text: Array, lines: Indices, out: Array) -> int:
    """Copy CHROM to ALT and FORMAT, each with its tab, to `out`; return their size."""
    size = 0
    for line in range(len(lines)):
        column = 0
        for at in range(lines[line, 0], lines[line, 1]):
            if column <= _ALT_COLUMN or column == _FORMAT_COLUMN:
                out[size] = text[at]
                size += 1
            column += text[at] == _TAB
    return size


@inlined
def _ends_field(byte: int) -> bool:
    return (byte == _TAB) | (byte == _COLON) | (byte == _NEWLINE)


@inlined
def _call(text: Array, at: int, allele: int, alts: int) -> tuple[int, int, int]:
    """The count of `allele`, the ploidy, and the offset after the field."""
    count, ploidy, missing = 0, 0, False
    if text[at] == _SLASH or text[at] == _BAR:  # VCF 4.4 may give the first allele's phase
        at += 1
    while True:
        ploidy += 1
        if text[at] == _DOT:
            missing = True
            at += 1
        else:
            first, number = at, 0
            while _ZERO <= text[at] <= _ZERO + 9 and number <= alts:
                number = 10 * number + text[at] - _ZERO
                at += 1
            if at == first or number > alts:
                return _BAD, ploidy, at
            count += number == allele
        if text[at] != _SLASH and text[at] != _BAR:
            break
        at += 1
    if ploidy > 2 or not _ends_field(text[at]):
        return _BAD, ploidy, at
    # A half call is missing, and a haploid call counts twice, as in PLINK.
    return (MISSING if missing else count * (3 - ploidy)), ploidy, at


@inlined
def _number(text: Array, at: int) -> tuple[float, int]:
    """A decimal number, or -1 if it is none, and the offset after it."""
    scale = -1.0 if text[at] == _MINUS else 1.0  # -0.000 occurs
    at += text[at] == _MINUS
    first, value = at, 0.0
    while _ZERO <= text[at] <= _ZERO + 9:
        value = 10 * value + (text[at] - _ZERO)
        at += 1
    if text[at] == _DOT:
        at += 1
        while _ZERO <= text[at] <= _ZERO + 9:
            value, scale = 10 * value + (text[at] - _ZERO), 10 * scale
            at += 1
    if at > first and text[at] | 32 == _LOWER_E:
        sign, power = (1.0 if text[at + 1] == _MINUS else -1.0), 0.0
        at += 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        while _ZERO <= text[at] <= _ZERO + 9:
            power = 10 * power + (text[at] - _ZERO)
            at += 1
        scale *= 10.0 ** (sign * power)
    whole = at > first and (_ends_field(text[at]) or text[at] == _COMMA)
    return (value / scale if whole else -1.0), at


@inlined
def _plain_calls(text: Array, allele: int, alts: int, out: Array) -> bool:
    """The usual record, four bytes a sample, in a loop that vectorises."""
    good = True
    wanted, most = np.uint8(_ZERO + allele), np.uint8(min(alts, 9))
    for sample in range(len(out)):
        one, between, other = text[4 * sample], text[4 * sample + 1], text[4 * sample + 2]
        good &= (np.uint8(one - _ZERO) <= most) | (one == _DOT)
        good &= (np.uint8(other - _ZERO) <= most) | (other == _DOT)
        good &= (between == _SLASH) | (between == _BAR)
        good &= np.uint8(text[4 * sample + 3] - _TAB) <= 1
        count = np.int8(one == wanted) + np.int8(other == wanted)
        out[sample] = MISSING if (one == _DOT) | (other == _DOT) else count
    return good


@inlined
def _ends_sample(byte: int) -> bool:
    return (byte == _TAB) | (byte == _NEWLINE)


@inlined
def _skip_fields(text: Array, at: int, count: int) -> tuple[bool, int]:
    """Whether the sample has `count` more colons, and the offset after them or at its end."""
    while count and not _ends_sample(text[at]):
        count -= text[at] == _COLON
        at += 1
    return count == 0, at


@inlined
def _next_sample(text: Array, at: int) -> int:
    while not _ends_sample(text[at]):
        at += 1
    return at + 1


@inlined
def _dosage(text: Array, at: int, allele: int, alts: int) -> tuple[float, int]:
    """The allele's value in a DS field, and the offset after the field.

    A field with fewer values than ALT alleles does not say whose they are, and is missing.
    """
    found, values = float(MISSING), 0
    while True:
        value = float(MISSING)
        if text[at] == _DOT and (_ends_field(text[at + 1]) or text[at + 1] == _COMMA):
            at += 1
        elif not _ends_field(text[at]):
            value, at = _number(text, at)
            if not value >= 0:
                return float(_BAD), at
        values += 1
        if values == allele:
            found = value
        if text[at] != _COMMA:
            break
        at += 1
    if values > max(alts, 1):
        return float(_BAD), at
    return (found if values >= alts else float(MISSING)), at


@kernel
def decode_calls(data: Array, plan: Indices, out: Array) -> int:
    """Fill int8 `out` [rows, samples]. Return -1, or the first row that is malformed.

    `plan` [rows] holds: allele, number of ALTs, GT's field, DS's field (each -1 if absent), first
    sample's offset, end. The lines have the right number of samples.
    """
    text, samples = _pointer(data), out.shape[1]
    for row in range(len(plan)):
        allele, alts, call_field, _, at, end = plan[row]
        plain = call_field == 0 and end + 1 - at == 4 * samples
        if plain and _plain_calls(data[at:], allele, alts, out[row]):
            continue
        for sample in range(samples):
            count = MISSING
            present, at = _skip_fields(text, at, call_field)
            if present:
                count, _, at = _call(text, at, allele, alts)
            if count == _BAD:
                return row
            out[row, sample] = count
            at = _next_sample(text, at)
    return -1


@kernel
def decode_dosages(data: Array, plan: Indices, out: Array) -> int:
    """As `decode_calls`, to float32. A sample without DS has its hard call."""
    text = _pointer(data)
    for row in range(len(plan)):
        allele, alts, call_field, dosage_field, start, _ = plan[row]
        for sample in range(out.shape[1]):
            at, count, ploidy, dosage = start, MISSING, 2, float(MISSING)
            if call_field >= 0:
                present, at = _skip_fields(text, at, call_field)
                if present:
                    count, ploidy, at = _call(text, at, allele, alts)
            if dosage_field >= 0:
                passed = call_field if 0 <= call_field < dosage_field else -1
                if passed < 0:
                    at, passed = start, 0
                present, at = _skip_fields(text, at, dosage_field - passed)
                if present:
                    dosage, at = _dosage(text, at, allele, alts)
            if count == _BAD or dosage == _BAD:
                return row
            if dosage == MISSING:
                dosage = count
            elif ploidy == 1 and count != MISSING:
                dosage *= 2
            if dosage > MOST_DOSAGE:
                return row
            out[row, sample] = min(dosage, 2.0)
            start = _next_sample(text, at)
    return -1
