"""What the two encodings of a VCF, text and binary, each offer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from portab.arrays import Array, Indices, Mask, Strings
from portab.arrow import split_text, take
from portab.errors import InputError
from portab.genotypes.records import Records
from portab.genotypes.vcf.pieces import Piece, Span

# Fills `out` [rows, samples] and `outcomes` [rows], and adds to `ploidies` [2, samples], from the
# arguments (data, plan, layout, out, outcomes, ploidies). A row of the plan is a `rules.Plan`.
Decoder = Callable[[Array, Indices, Indices, Array, Array, Indices], None]

# By preference.
DOSAGE_FIELDS = ("DS", "HDS", "GP")
DEPTH_FIELDS = ("DP", "AD")
DS, HDS, GP = range(3)
# What became of a record.
READ, HARD_CALLED, MALFORMED, HAPLOID_OVER_1 = range(4)


@dataclass(frozen=True)
class Parsed:
    records: Records  # numbered from 0
    has_calls: Mask
    dosage_field: Indices  # the place in DOSAGE_FIELDS of the first that the record has, or -1
    layout: Indices  # [records, ...]: where the encoding's kernel finds the fields
    lines: Indices | None = None


class Encoding(Protocol):
    header: list[str]  # its lines
    contigs: dict[int, str]  # by the numbers that stand for them in records
    has_dosages: bool

    def pieces(self, blocked: bool, spans: list[Span] | None) -> Iterator[Piece]:
        """The whole file or, if it is BGZF (`blocked`), perhaps only these `spans`."""

    def find_ends(self, data: Array) -> Indices:
        """The offset after each whole record."""

    def parse(self, data: Array, ends: Indices, before: int | None) -> Parsed:
        """`before` counts the ends before these, unless an index has skipped some."""

    def decoder(self, dosages: bool) -> Decoder: ...


def split_columns(path: str, text: Array, width: int) -> list[Strings]:
    """Rows of `width` cells that each end in a tab. A CSV reader takes longer to start."""
    try:
        cells = split_text(text, "\t")
    except pa.ArrowInvalid:
        raise InputError(f"{path}: a record is not UTF-8 text. Make the file again.") from None
    return [take(cells, np.arange(place, len(cells) - 1, width)) for place in range(width)]


def sample_ids(header: list[str]) -> list[str]:
    return header[-1].rstrip().split("\t")[9:]
