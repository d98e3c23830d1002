"""The variants of a population, and the protocol through which genotypes and stores offer them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow.compute as pc

from portab.alleles import AllelePairs, encode_pairs
from portab.arrays import Array, Indices, Mask, Strings, groups, is_among
from portab.arrow import choose, equals, from_numpy, scalar, strings, take, to_numpy
from portab.genome import CHROMOSOME_NAMES, chromosomes_of, positions_of
from portab.genotypes.records import Records, Wanted
from portab.genotypes.sites import find_overlaps
from portab.parallel import Workers
from portab.tables.status import Status


@dataclass(frozen=True, eq=False)
class Variants:
    """One row for each ALT allele, in the order of the files."""

    loci: Indices
    ids: Strings
    ref: Strings
    alt: Strings
    site: Array  # the first row of the site, whose rows share one REF allele
    statuses: Array | None = None  # None if every row is usable

    def __len__(self) -> int:
        return len(self.loci)

    @cached_property
    def status(self) -> Array:
        """USED, or why the row's genotypes cannot be."""
        return np.full(len(self), Status.USED, np.uint8) if self.statuses is None else self.statuses

    @cached_property
    def usable(self) -> Mask:
        usable: Mask = self.status == Status.USED
        return usable

    @cached_property
    def pairs(self) -> AllelePairs:
        """REF first."""
        return encode_pairs(self.loci, self.ref, self.alt)

    @cached_property
    def _overlaps(self) -> dict[int, list[int]]:
        return find_overlaps(self.loci, self.ref, self.alt, self.usable, self.site)

    @cached_property
    def multiallelic(self) -> Mask:
        """Where REF is not simply the opposite of the row's ALT."""
        several: Mask = self.site != np.arange(len(self), dtype=np.int32)
        several[self.site[several]] = True
        several[list(self._overlaps)] = True
        return several

    @cached_property
    def site_rows(self) -> dict[int, Indices]:
        """For each multiallelic site, the rows whose ALT alleles add up to 2 minus its REF."""
        members = groups(self.site, np.flatnonzero(self.multiallelic))
        sites = {int(rows[0]): rows for rows in members}
        return sites | {head: np.append(sites[head], x) for head, x in self._overlaps.items()}

    def whole_sites(self, rows: Indices) -> Indices:
        """The usable rows at the positions of these, from which their REF alleles follow."""
        return np.flatnonzero(is_among(self.loci, self.loci[rows]) & self.usable)

    @property
    def chromosome_names(self) -> Strings:
        return take(strings(CHROMOSOME_NAMES), chromosomes_of(self.loci))

    @cached_property
    def unique_ids(self) -> Strings:
        """The IDs, with chrom:pos:ref:alt for those that are missing or repeated."""
        encoded = to_numpy(self.ids.dictionary_encode().indices)
        bad = (np.bincount(encoded)[encoded] > 1) | equals(self.ids, ".")
        if not bad.any():
            return self.ids
        place = self.chromosome_names, from_numpy(positions_of(self.loci)).cast("string")
        return choose(
            bad, pc.binary_join_element_wise(*place, self.ref, self.alt, scalar(":")), self.ids
        )


class VariantSource(Protocol):
    """What alignment needs of a population."""

    name: str
    build: str | None
    ref_trusted: bool  # REF is the genome's allele, not merely the major one

    @property
    def chromosomes(self) -> set[int]:
        """Those on which it has any variant, wanted or not. Call `variants` first."""

    def locate(self, ids: Strings, workers: Workers) -> Indices:
        """The loci of the variants with these IDs."""

    def variants(self, wanted: Wanted | None, workers: Workers) -> Variants:
        """At least the wanted variants. Later reads refer to the rows of the last listing."""

    def add_fixed(self, records: Records) -> Variants:
        """The last listing and these, for which everyone has two REF alleles. A store refuses."""
