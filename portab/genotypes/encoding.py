"""What the two encodings of a VCF, text and binary, each offer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from portab.arrays import Array, Indices, Strings
from portab.errors import InputError
from portab.genotypes.pieces import Piece, Span
from portab.genotypes.variants import Records


@dataclass(frozen=True)
class Parsed:
    records: Records  # numbered from 0
    layout: Indices  # [records]: where GT and DS are, or -1; then what else the kernels need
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

    def decoder(self, dosages: bool) -> Callable[[Array, Indices, Array], int]:
        """A kernel for rows of allele, number of ALTs and `layout`; it returns a bad row or -1."""


def split_columns(path: str, text: Array, width: int) -> list[Strings]:
    """Rows of `width` cells that each end in a tab. A CSV reader takes longer to start."""
    try:
        cells = pc.split_pattern(pa.array([text.tobytes()]).cast(pa.string()), "\t").flatten()
    except pa.ArrowInvalid:
        raise InputError(f"{path}: a record is not UTF-8 text. Make the file again.") from None
    return [cells.take(np.arange(place, len(cells) - 1, width)) for place in range(width)]


def sample_ids(header: list[str]) -> list[str]:
    return header[-1].rstrip().split("\t")[9:]
