"""The variants of a BGEN file, read from the heads of its records."""

import os
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from portab.arrays import Indices
from portab.arrow import strings
from portab.files.reading import LONGEST_LINE, damaged, opened
from portab.genome import loci_of
from portab.genotypes.bgen.header import Header
from portab.genotypes.records import Records

RECORDS_AT_ONCE = 1 << 14
_SHORT, _LONG, _POSITION_AND_ALLELES = map(struct.Struct, ("<H", "<I", "<IH"))


class _Head(NamedTuple):
    chromosome: str
    position: int
    name: str
    first_allele: str
    other_alleles: str
    start: int  # of its genotypes
    end: int


@dataclass(frozen=True)
class Listed:
    records: Records  # numbered by the offset of their genotypes
    ends: Indices


def _text(file: IO[bytes], length: struct.Struct = _SHORT) -> str:
    (size,) = length.unpack(file.read(length.size))
    if size > LONGEST_LINE:
        raise ValueError("too long")
    return file.read(size).decode()


def _read_head(file: IO[bytes], offset: int) -> _Head:
    file.seek(offset)
    variant_id, rsid, chromosome = _text(file), _text(file), _text(file)
    position, count = _POSITION_AND_ALLELES.unpack(file.read(_POSITION_AND_ALLELES.size))
    first, *others = (_text(file, _LONG).replace(",", ";") or "." for _ in range(count))
    (size,) = _LONG.unpack(file.read(_LONG.size))
    name, start = (variant_id if rsid in ("", ".", "NA") else rsid) or ".", file.tell()
    return _Head(chromosome, position, name, first, ",".join(others) or ".", start, start + size)


def _heads(path: str, header: Header, offsets: Sequence[int] | None) -> Iterator[_Head]:
    """Those at the given offsets, or all."""
    size, offset = os.path.getsize(path), header.first_record
    with opened(path) as file:
        for number in range(header.variants if offsets is None else len(offsets)):
            offset = offset if offsets is None else offsets[number]
            try:
                head = _read_head(file, offset)
            except (struct.error, ValueError):
                raise damaged(path, f"no whole record at byte {offset:,}") from None
            if (offset := head.end) > size:
                raise damaged(path, "its last record is incomplete")
            yield head
    if offsets is None and offset != size:
        raise damaged(path, f"it goes on after the header's {header.variants:,} records")


def list_records(
    path: str, header: Header, offsets: Sequence[int] | None = None
) -> Iterator[Listed]:
    """In batches, so that the unwanted ones never add up."""
    heads = _heads(path, header, offsets)
    while batch := list(islice(heads, RECORDS_AT_ONCE)):
        chromosomes, positions, *texts, starts, ends = zip(*batch, strict=True)
        ids, ref, alt = map(strings, texts)
        loci = loci_of(strings(chromosomes), np.array(positions, np.int64))
        flags = np.zeros(len(batch), bool), np.ones(len(batch), bool)
        yield Listed(Records(np.array(starts), loci, ids, ref, alt, *flags), np.array(ends))
