"""Which rows at one position form a site, and which alleles must be taken from 2 to count its REF.

A SNP's REF is lost to every allele that changes or deletes its base. An indel or a structural
variant that is only anchored on that base leaves it in place, and is a site of its own.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from portab.alleles import clean_allele
from portab.arrays import Array, Indices, Mask, Strings, groups, repeated
from portab.arrow import take

_MOST_SITES = 64  # at one position; a file without true positions must not take quadratic time
_EVERY_BASE = -1


class _Kind(Enum):
    SUBSTITUTION = auto()
    INDEL = auto()
    SYMBOLIC = auto()  # <DEL> and the like, or a breakend
    SPANNING = auto()  # `*`: a deletion that starts further up


@dataclass(frozen=True)
class _Allele:
    row: int
    ref: str
    kind: _Kind
    bases: int  # bit k is set if it changes or deletes base k of REF
    change: tuple[int, str, str]  # the same however it is padded


def shared_loci(loci: Indices, among: Mask | None = None) -> list[Indices]:
    """The rows, of all or `among` some, of each locus that has several."""
    if (loci[1:] > loci[:-1]).all():
        return []
    rows = np.arange(len(loci)) if among is None else np.flatnonzero(among)
    return groups(loci, rows[repeated(loci[rows])])


def texts_at(shared: list[Indices], ref: Strings, alt: Strings) -> Iterator[list[tuple[str, str]]]:
    """For each group of rows their two alleles, in upper case, and empty where unknown."""
    rows = np.concatenate([np.zeros(0, np.int64), *shared])
    columns = (take(column, rows).to_pylist() for column in (ref, alt))
    pairs = zip(*([clean_allele(text) or "" for text in column] for column in columns), strict=True)
    for group in shared:
        yield [next(pairs) for _ in range(len(group))]


def nested(one: str, other: str) -> bool:
    """Whether two REF alleles can start at one position of the genome."""
    return one.startswith(other) or other.startswith(one)


def _allele(row: int, ref: str, alt: str) -> _Allele:
    if alt == "*":
        return _Allele(row, ref, _Kind.SPANNING, _EVERY_BASE, (0, "", alt))
    if not set(alt).isdisjoint("<[]."):
        return _Allele(row, ref, _Kind.SYMBOLIC, 0, (0, "", alt))
    # An indel lies as far left as it can, but after its anchor.
    anchor = int(ref[:1] == alt[:1])
    end = len(os.path.commonprefix([ref[anchor:][::-1], alt[anchor:][::-1]]))
    old, new = ref[: len(ref) - end], alt[: len(alt) - end]
    start = len(os.path.commonprefix([old, new]))
    change = start, old[start:], new[start:]
    if len(ref) != len(alt):
        return _Allele(row, ref, _Kind.INDEL, (1 << len(old)) - (1 << start), change)
    bases = sum(1 << place for place in range(start, len(old)) if old[place] != new[place])
    return _Allele(row, ref, _Kind.SUBSTITUTION, bases, change)


def _alleles(shared: list[Indices], ref: Strings, alt: Strings) -> Iterator[list[_Allele]]:
    for rows, pairs in zip(shared, texts_at(shared, ref, alt), strict=True):
        listed = zip(rows.tolist(), pairs, strict=True)
        yield [_allele(row, *pair) for row, pair in listed if pair[1]]


def _belongs(allele: _Allele, first: _Allele) -> bool:
    if allele.kind is _Kind.SPANNING:
        return allele.ref == first.ref
    alike = allele.kind is not _Kind.SUBSTITUTION or allele.bases == first.bases
    return allele.kind is first.kind and alike and nested(allele.ref, first.ref)


def find_sites(loci: Indices, ref: Strings, alt: Strings, usable: Mask) -> Array:
    """Each row's site, as that site's first row. Split and joined records give the same sites."""
    site = np.arange(len(loci), dtype=np.int32)
    for alleles in _alleles(shared_loci(loci, usable), ref, alt):
        sites: list[tuple[_Allele, dict[object, int]]] = []
        for allele in sorted(alleles, key=lambda allele: allele.kind is _Kind.SPANNING):
            for first, rows in sites[:_MOST_SITES]:
                # A repeated record must not be subtracted from REF twice.
                if allele.change not in rows and _belongs(allele, first):
                    rows[allele.change] = allele.row
                    break
            else:
                sites.append((allele, {allele.change: allele.row}))
        for _, rows in sites:
            if len(rows) > 1:
                site[list(rows.values())] = min(rows.values())
    return site


def find_overlaps(
    loci: Indices, ref: Strings, alt: Strings, usable: Mask, site: Indices
) -> dict[int, list[int]]:
    """For a site, the rows of other sites at its position that also take its REF away."""
    heads = shared_loci(loci, usable & (site == np.arange(len(site))))
    mixed = np.isin(loci, [loci[rows[0]] for rows in heads if len(rows) <= _MOST_SITES])
    overlaps: dict[int, list[int]] = {}
    for alleles in _alleles(shared_loci(loci, usable & mixed), ref, alt) if heads else ():
        for head in {int(site[allele.row]) for allele in alleles}:
            own = [allele for allele in alleles if site[allele.row] == head]
            first = next((x for x in own if x.kind is not _Kind.SPANNING), own[0])
            bases = first.bases if first.kind is _Kind.SUBSTITUTION else 0
            counted = {allele.change for allele in own}
            for allele in alleles:
                removes = allele.bases & bases or allele.kind is _Kind.SPANNING
                if removes and allele.change not in counted and nested(allele.ref, first.ref):
                    counted.add(allele.change)
                    overlaps.setdefault(head, []).append(allele.row)
    return overlaps
