"""The variants of a population, and the protocol through which genotypes and stores offer them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow.compute as pc

from portab.alleles import AllelePairs, clean_allele, encode_pairs
from portab.arrays import Indices, Mask, Strings, groups, holds, repeated, spread
from portab.files.cells import as_mask, cell_lengths, join_strings
from portab.genome import is_placed
from portab.parallel import Workers

_MOST_SITES = 64  # at one position; a file without true positions must not take quadratic time


class Wanted:
    """The loci that a run needs: those within `flank` bp of the given ones."""

    def __init__(self, loci: Sequence[Indices], flank: int = 0) -> None:
        self._parts, self.flank = loci, flank
        self.count = max(map(len, loci), default=0)

    @cached_property
    def loci(self) -> Indices:
        return np.sort(np.concatenate([np.zeros(0, np.int64), *self._parts]), kind="stable")

    def covers(self, loci: Indices, ref: Strings) -> Mask:
        """Trimming can move a record's position anywhere within its REF allele."""
        return holds(self.loci, loci - self.flank, loci + self.flank + cell_lengths(ref) - 1)


@dataclass(frozen=True)
class Records:
    """Some records of one file. `alt` may list several alleles."""

    numbers: Indices
    loci: Indices
    ids: Strings
    ref: Strings
    alt: Strings

    def __len__(self) -> int:
        return len(self.loci)

    def take(self, rows: Indices) -> "Records":
        texts = (column.take(rows) for column in (self.ids, self.ref, self.alt))
        return Records(self.numbers[rows], self.loci[rows], *texts)

    def select(self, wanted: Wanted | None) -> "Records":
        keep = is_placed(self.loci)
        if wanted:
            keep &= wanted.covers(self.loci, self.ref)
        return self if keep.all() else self.take(np.flatnonzero(keep))

    @cached_property
    def alt_counts(self) -> Indices:
        counts = np.ones(len(self), np.int64)
        longer = np.flatnonzero(cell_lengths(self.alt) > 1)
        counts[longer] += pc.count_substring(self.alt.take(longer), ",").to_numpy()
        return counts

    def split(self) -> "tuple[Records, Indices]":
        """One row for each ALT allele, and that allele's number, from 1."""
        counts = self.alt_counts
        if not (counts > 1).any():
            return self, counts
        rows = self.take(np.repeat(np.arange(len(self)), counts))
        alt = pc.split_pattern(self.alt, ",").flatten()
        split = Records(rows.numbers, rows.loci, rows.ids, rows.ref, alt)
        return split, spread(np.ones(len(self), np.int64), counts)

    @staticmethod
    def join(parts: "Sequence[Records]") -> "Records":
        if len(parts) == 1:
            return parts[0]
        empty = np.zeros(0, np.int64)
        return Records(
            np.concatenate([empty, *(part.numbers for part in parts)]),
            np.concatenate([empty, *(part.loci for part in parts)]),
            join_strings(part.ids for part in parts),
            join_strings(part.ref for part in parts),
            join_strings(part.alt for part in parts),
        )


@dataclass(frozen=True, eq=False)
class Variants:
    """Autosomal variants, one row for each ALT allele, in the order of the files."""

    loci: Indices
    ids: Strings
    ref: Strings
    alt: Strings
    site: Indices  # the first row of the site, whose rows share one REF allele

    def __len__(self) -> int:
        return len(self.loci)

    @cached_property
    def pairs(self) -> AllelePairs:
        """REF first."""
        return encode_pairs(self.loci, self.ref, self.alt)

    @cached_property
    def multiallelic(self) -> Mask:
        found: Mask = self.site != np.arange(len(self))
        found[self.site[found]] = True
        return found

    @cached_property
    def site_rows(self) -> dict[int, Indices]:
        """The rows of each multiallelic site."""
        return {int(rows[0]): rows for rows in groups(self.site, np.flatnonzero(self.multiallelic))}

    @cached_property
    def unique_ids(self) -> Strings:
        """The IDs, with chrom:pos:ref:alt for those that are missing or repeated."""
        encoded = self.ids.dictionary_encode().indices.to_numpy()
        bad = (np.bincount(encoded)[encoded] > 1) | as_mask(pc.equal(self.ids, "."))
        if not bad.any():
            return self.ids
        place = (pc.cast(each, "string") for each in (self.loci >> 32, self.loci & 0xFFFFFFFF))
        return pc.if_else(
            bad, pc.binary_join_element_wise(*place, self.ref, self.alt, ":"), self.ids
        )


def shared_loci(loci: Indices) -> list[Indices]:
    """The rows of each locus that has several."""
    if (loci[1:] > loci[:-1]).all():
        return []
    return groups(loci, np.flatnonzero(repeated(loci)))


def find_sites(records: Records) -> Indices:
    """Group the rows at one position that a joined file would hold in one record.

    They have the same REF, or are indels whose REFs trimming has cut to different lengths.
    """
    site = np.arange(len(records))
    for rows in shared_loci(records.loci):
        sites: list[tuple[int, str, bool, set[tuple[str, str]]]] = []
        for row in rows.tolist():
            ref, alt = records.ref[row].as_py().upper(), clean_allele(records.alt[row].as_py())
            if alt is None:
                continue
            indel = len(ref) != len(alt)
            for first, their_ref, their_indel, seen in sites[:_MOST_SITES]:
                nested = ref.startswith(their_ref) or their_ref.startswith(ref)
                # A repeated record must not be subtracted from REF twice.
                if (ref, alt) not in seen and (
                    ref == their_ref or nested and indel and their_indel
                ):
                    site[row] = first
                    seen.add((ref, alt))
                    break
            else:
                sites.append((row, ref, indel, {(ref, alt)}))
    return site


class VariantSource(Protocol):
    """What alignment needs of a population."""

    name: str
    build: str | None
    ref_trusted: bool  # REF is the genome's allele, not merely the major one

    def locate(self, ids: Strings, workers: Workers) -> Indices:
        """The loci of the variants with these IDs."""

    def variants(self, wanted: Wanted | None, workers: Workers) -> Variants:
        """At least the wanted variants. Later reads refer to the rows of the last listing."""
