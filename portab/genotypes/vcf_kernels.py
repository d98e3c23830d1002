"""Decode GT and DS from VCF text. htslib parses every field of every sample, and holds the GIL
while its result is converted; these read the one field needed, in any number of threads."""

import numpy as np

from portab.arrays import Array, Indices
from portab.jit import inlined, kernel

_TAB, _NEWLINE, _COLON, _COMMA, _DOT, _SLASH, _BAR, _ZERO = b"\t\n:,./|0"
_PLUS, _MINUS, _LOWER_E = b"+-e"
_MISSING, _BAD = -9, -1
FIXED_COLUMNS = 9


@kernel
def cut_fixed_columns(text: Array, ends: Indices, starts: Indices, out: Array) -> int:
    """Copy each line's first nine columns, less INFO's content, to `out`, and return their size.

    `starts` gets the offset of each line's first sample. A line that has none gives -1 - line.
    """
    size = 0
    for line in range(len(ends)):
        at, tabs = (ends[line - 1] + 1 if line else 0), 0
        while tabs < FIXED_COLUMNS and at < ends[line]:
            if text[at] == _TAB or tabs != 7:
                out[size] = text[at]
                size += 1
            tabs += text[at] == _TAB
            at += 1
        if tabs == FIXED_COLUMNS:
            size -= 1
        elif at > (ends[line - 1] + 1 if line else 0):
            return -1 - line
        starts[line] = at
        out[size] = _NEWLINE
        size += 1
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
    return (_MISSING if missing else count * (3 - ploidy)), ploidy, at


@inlined
def _number(text: Array, at: int) -> tuple[float, int]:
    """A decimal number without a sign, or -1, and the offset after it."""
    first, value, scale = at, 0.0, 1.0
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
        out[sample] = _MISSING if (one == _DOT) | (other == _DOT) else count
    return good


@kernel
def decode_calls(text: Array, plan: Indices, out: Array) -> int:
    """Fill int8 `out` [rows, samples]. Return -1, or the first row that is malformed.

    `plan` [rows] holds: start, end, allele, number of ALTs, whether GT is there, DS's field or -1.
    """
    samples = out.shape[1]
    for row in range(len(plan)):
        at, end, allele, alts, has_calls, _ = plan[row]
        if not has_calls:
            return row
        if end + 1 - at == 4 * samples and _plain_calls(text[at:], allele, alts, out[row]):
            continue
        for sample in range(samples):
            if at > end:
                return row
            count, _, at = _call(text, at, allele, alts)
            if count == _BAD:
                return row
            out[row, sample] = count
            while text[at] != _TAB and text[at] != _NEWLINE:
                at += 1
            at += 1
        if at < end:
            return row
    return -1


@kernel
def decode_dosages(text: Array, plan: Indices, out: Array) -> int:
    """As `decode_calls`, to float32. A sample without DS has its hard call."""
    for row in range(len(plan)):
        at, end, allele, alts, has_calls, field = plan[row]
        if not has_calls and field < 0:
            return row
        for sample in range(out.shape[1]):
            if at > end:
                return row
            count, ploidy = _MISSING, 2
            if has_calls:
                count, ploidy, at = _call(text, at, allele, alts)
            dosage, colons, commas = float(count), 0, 0
            while colons < field and text[at] != _TAB and text[at] != _NEWLINE:
                colons += text[at] == _COLON
                at += 1
            while colons == field and commas < allele - 1 and not _ends_field(text[at]):
                commas += text[at] == _COMMA
                at += 1
            if colons == field and commas == allele - 1:  # noqa: SIM102
                if text[at] != _DOT or _ZERO <= text[at + 1] <= _ZERO + 9:
                    dosage, at = _number(text, at)
                    dosage *= 2 if ploidy == 1 and count != _MISSING else 1
                    if not 0 <= dosage <= 2.01:
                        return row
            if count == _BAD:
                return row
            out[row, sample] = min(dosage, 2.0)
            while text[at] != _TAB and text[at] != _NEWLINE:
                at += 1
            at += 1
        if at < end:
            return row
    return -1
