"""Allele pairs in a form that compares as integers, however a file spells or pads them."""

import zlib
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from portab.arrays import Array, Indices, Mask, Strings
from portab.arrow import take
from portab.files.cells import cell_lengths, expanded, first_bytes

UNKNOWN = 0
_BASES = {"A": 1, "C": 2, "G": 3, "T": 4}
_CODE_OF_BYTE = np.full(256, -1, np.int8)
for _base, _code in _BASES.items():
    _CODE_OF_BYTE[[ord(_base), ord(_base.lower())]] = _code
_CODE_OF_BYTE[[0, ord("."), ord("0")]] = UNKNOWN
# The last three stand in a gVCF for whatever allele was not seen.
_NO_ALLELE = {"", ".", "0", "NA", "#NA", "<NON_REF>", "<*>", "<X>"}
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


@dataclass(frozen=True)
class AllelePairs:
    """Trimmed pairs. A base is 1 to 4, an unknown allele 0, and any other a hash above 4.

    An indel keeps the locus of the base before it, and its shorter allele is the empty string, so
    that it compares without that base. An allele whose partner is unknown cannot be trimmed, and
    is compared with the `written` codes.
    """

    loci: Indices
    first: Array
    second: Array
    first_written: Array
    second_written: Array

    def take(self, rows: Array) -> "AllelePairs":
        return AllelePairs(*(getattr(self, each.name)[rows] for each in fields(self)))

    @cached_property
    def is_snp(self) -> Mask:
        return (self.first <= 4) & (self.second <= 4)

    @cached_property
    def is_palindromic(self) -> Mask:
        """A and T are 1 and 4, C and G are 2 and 3."""
        found: Mask = self.first + self.second == 5
        return found

    @cached_property
    def is_indel(self) -> Mask:
        found: Mask = (self.first == EMPTY) | (self.second == EMPTY)
        return found


def clean_allele(text: str) -> str | None:
    text = text.upper()
    if text in _NO_ALLELE:
        return None
    # R and spreadsheets read a lone T as a logical value.
    return "T" if text == "TRUE" else text


def allele_code(allele: str | None) -> int:
    if allele is None:
        return UNKNOWN
    return _BASES.get(allele) or (zlib.crc32(allele.encode()) >> 2) + 8


EMPTY = allele_code("")


def complement(codes: Array) -> Array:
    return np.where((codes >= 1) & (codes <= 4), 5 - codes, codes)


def allele_set(pairs: AllelePairs) -> Indices:
    """One number for each pair, whatever its order and, for a SNP, its strand."""

    def unordered(first: Array, second: Array) -> Indices:
        number: Indices = np.minimum(first, second).astype(np.int64) << 32
        return number | np.maximum(first, second)

    other_strand = unordered(complement(pairs.first), complement(pairs.second))
    return np.minimum(unordered(pairs.first, pairs.second), other_strand)


def reverse_complement(allele: str) -> str:
    return allele.translate(_COMPLEMENT)[::-1]


def trim_ends(first: str, second: str) -> tuple[str, str]:
    """Drop the last bases that both alleles share, as splitting a joined record does."""
    while len(first) > 1 and len(second) > 1 and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    return first, second


def trim(first: str | None, second: str | None) -> tuple[int, str | None, str | None]:
    """Drop the bases that both alleles share; also return how far that moves the position."""
    if first is None or second is None or first == second or (first + second).strip("ACGTN"):
        return 0, first, second
    first, second = trim_ends(first, second)
    shared = 0
    while shared < min(len(first), len(second)) and first[shared] == second[shared]:
        shared += 1
    first, second = first[shared:], second[shared:]
    return shared - (not first or not second), first, second


def encode_pairs(loci: Array, first: Strings, second: Strings) -> AllelePairs:
    """The codes take one byte each, unless there are hashes among them."""
    codes: list[Array] = [_CODE_OF_BYTE.take(first_bytes(column)) for column in (first, second)]
    longer = (cell_lengths(first) > 1) | (cell_lengths(second) > 1)
    rows = np.flatnonzero(longer | ((codes[0] | codes[1]) < 0))
    if not len(rows):
        return AllelePairs(loci, *codes, *codes)
    texts = [
        list(map(clean_allele, expanded(take(column, rows)).to_pylist()))
        for column in (first, second)
    ]
    shifts, *trimmed = zip(*map(trim, *texts), strict=True)
    codes = [column.astype(np.int32) for column in codes]
    loci, written = loci.copy(), [column.copy() for column in codes]
    loci[rows] += shifts
    for column, alleles in zip((*codes, *written), (*trimmed, *texts), strict=True):
        column[rows] = list(map(allele_code, alleles))
    return AllelePairs(loci, *codes, *written)
