"""The records of a genotype file, and which of them a run wants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Array, Indices, Mask, Strings, distinct, holds, spread
from portab.arrow import choose, encode, take, to_numpy
from portab.files.cells import cell_lengths, join_strings
from portab.genome import chromosomes_among, is_placed

# Imputation servers say in FILTER where a record came from.
_NO_FAILURE = {
    "",
    ".",
    "0",
    "PASS",
    "GENOTYPED",
    "GENOTYPED_ONLY",
    "TYPED",
    "TYPED_ONLY",
    "IMPUTED",
}


def is_failure(filters: str) -> bool:
    """Whether a FILTER cell names a filter that the record failed."""
    return not _NO_FAILURE.issuperset(filters.upper().split(";"))


def failures(filters: Strings) -> Mask:
    distinct, places = encode(filters)
    return np.array(list(map(is_failure, distinct)), bool).take(places)


class Wanted:
    """The loci that a run needs: those within `flank` bp of the given ones."""

    def __init__(self, loci: Sequence[Indices], flank: int = 0) -> None:
        self._parts, self.flank = loci, flank
        self.count = max(map(len, loci), default=0)

    @cached_property
    def loci(self) -> Indices:
        return distinct(np.concatenate([np.zeros(0, np.int64), *self._parts]))

    def covers(self, loci: Indices, ref: Strings) -> Mask:
        """Trimming can move a record's position anywhere within its REF allele."""
        return holds(self.loci, loci - self.flank, loci + self.flank + cell_lengths(ref) - 1)


@dataclass(frozen=True)
class Records:
    """Some records of one file. `alt` may list several alleles."""

    numbers: Array
    loci: Indices
    ids: Strings
    ref: Strings
    alt: Strings
    failed: Mask  # by FILTER
    has_dosages: Mask  # as far as the format tells for each record

    def __len__(self) -> int:
        return len(self.loci)

    def take(self, rows: Indices) -> "Records":
        ids, ref, alt = (take(column, rows) for column in (self.ids, self.ref, self.alt))
        flags = self.failed[rows], self.has_dosages[rows]
        return Records(self.numbers[rows], self.loci[rows], ids, ref, alt, *flags)

    def select(self, wanted: Wanted | None) -> "Records":
        keep = is_placed(self.loci)
        if wanted:
            keep &= wanted.covers(self.loci, self.ref)
        return self if keep.all() else self.take(np.flatnonzero(keep))

    @property
    def chromosomes(self) -> set[int]:
        return chromosomes_among(self.loci)

    @cached_property
    def alt_counts(self) -> Indices:
        counts = np.ones(len(self), np.int64)
        longer = np.flatnonzero(cell_lengths(self.alt) > 1)
        counts[longer] += to_numpy(pc.count_substring(take(self.alt, longer), ","))
        return counts

    def split(self) -> "tuple[Records, Indices]":
        """One row for each ALT allele, and that allele's number, from 1."""
        counts = self.alt_counts
        if not (counts > 1).any():
            return self, counts
        rows = self.take(np.repeat(np.arange(len(self)), counts))
        split = replace(rows, alt=pc.split_pattern(self.alt, ",").flatten())
        return split, spread(np.ones(len(self), np.int64), counts)

    def exchanged(self, where: Mask) -> "Records":
        """With REF and ALT in each other's place."""
        if not where.any():
            return self
        ref, alt = choose(where, self.alt, self.ref), choose(where, self.ref, self.alt)
        return replace(self, ref=ref, alt=alt)

    @staticmethod
    def join(parts: "Sequence[Records]") -> "Records":
        if len(parts) == 1:
            return parts[0]
        no_numbers, no_flags = np.zeros(0, np.int64), np.zeros(0, bool)
        return Records(
            np.concatenate([no_numbers, *(part.numbers for part in parts)]),
            np.concatenate([no_numbers, *(part.loci for part in parts)]),
            join_strings(part.ids for part in parts),
            join_strings(part.ref for part in parts),
            join_strings(part.alt for part in parts),
            np.concatenate([no_flags, *(part.failed for part in parts)]),
            np.concatenate([no_flags, *(part.has_dosages for part in parts)]),
        )
