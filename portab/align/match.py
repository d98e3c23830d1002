"""Match one table's rows to one population's variants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from portab.align.placement import (
    HARMONIZED,
    LONG_REF,
    SHORT_REF,
    Placement,
    placings,
    unplaced_status,
)
from portab.alleles import EMPTY, UNKNOWN, AllelePairs, complement
from portab.arrays import (
    Array,
    Indices,
    Mask,
    ascends,
    holds,
    repeated,
    run_starts,
    runs,
    spread,
    stretches,
)
from portab.files.cells import index_in, is_missing
from portab.genome import chromosomes_of, is_placed
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.status import Status

BY_ID = "ID"
# How well a row fits a variant; lower is better.
_EXACT, _PARTLY, _FLIPPED, PARTLY_FLIPPED, _UNLIKE = range(5)
Reading = tuple[int, bool]  # a variant, and whether the row counts its REF


@dataclass(frozen=True, eq=False)
class Match:
    """One entry for each of the table's rows."""

    route: str
    build: str | None  # the population's build, if the route shows it
    lifted: bool
    status: Array
    variant: Array  # the row of `Variants`, or -1; kept for a palindromic SNP that is left out
    counts_ref: Mask  # the effect allele is REF: a swap
    fit: Array
    ties: dict[int, list[Reading]]  # the rows that fit in several ways, until they are settled
    strand_known: bool = False

    @property
    def flipped(self) -> Mask:
        found: Mask = (self.fit == _FLIPPED) | (self.fit == PARTLY_FLIPPED)
        return found

    @property
    def is_harmonized(self) -> bool:
        return self.route.startswith(HARMONIZED)

    @property
    def used(self) -> Mask:
        used: Mask = self.status == Status.USED.value  # NumPy would widen an enum to int64
        return used

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.used))


def match_positions(
    table: EffectTable, placement: Placement, variants: Variants, among: Mask | None, ordered: bool
) -> Match:
    """Only the variants `among` some count. `ordered` says that their REF is the genome's."""
    status = np.where(placement.status == Status.USED, np.uint8(Status.ABSENT), placement.status)
    match = _empty(placement.route, placement.build, placement.lifted, status)
    lookup, seconds = _Lookup(variants.pairs.loci, among), placement.second_rows
    for rows in _stretches(len(table)):
        candidates = rows
        if len(more := np.arange(*np.searchsorted(seconds, [rows[0], rows[-1] + 1]))):
            order = np.argsort(rows := np.append(rows, seconds[more]), kind="stable")
            rows, candidates = rows[order], np.append(candidates, len(table) + more)[order]
        places, entries = lookup.find(placement.pairs.loci[candidates])
        if ordered and placement.ref_form is not None:
            unfit = np.where(variants.pairs.first[entries] == EMPTY, LONG_REF, SHORT_REF)
            keep = placement.ref_form[candidates[places]] != unfit
            places, entries = places[keep], entries[keep]
        _best(variants, match, rows[places], placement.pairs, candidates[places], entries)
    return match


def match_ids(
    table: EffectTable, variants: Variants, among: Mask | None, chosen: Mask | None = None
) -> Match:
    """Of all rows, or of the `chosen`."""
    keys = index_in(table.rows.ids, variants.ids)
    nameless = is_missing(table.rows.ids)
    keys[nameless] = -1
    status = np.where(nameless, Status.NO_POSITION, Status.ABSENT)
    if table.rows.loci is not None:
        status[unplaced_status(table.rows.loci) == Status.NOT_AUTOSOMAL] = Status.NOT_AUTOSOMAL
    match = _empty(BY_ID, None, False, status)
    lookup = _Lookup(index_in(variants.ids, variants.ids), among)
    for rows in _stretches(len(table), chosen):
        places, entries = lookup.find(keys[rows])
        keep = _may_lie_at(table, rows[places], variants.loci[entries])
        rows, entries = rows[places[keep]], entries[keep]
        _best(variants, match, rows, table.shifts, rows, entries)
    return match


def _may_lie_at(table: EffectTable, rows: Indices, loci: Indices) -> Mask:
    """An ID cannot take a row to another chromosome, whose shard has not read it."""
    written = [placing[rows] for placing in placings(table.rows)]
    fits = [~is_placed(own) | (chromosomes_of(own) == chromosomes_of(loci)) for own in written]
    anywhere: Mask = np.any(fits, axis=0) if fits else np.ones(len(rows), bool)
    return anywhere


def overlaid(match: Match, other: Match, rows: Mask) -> Match:
    """With the other's outcome for these rows."""
    names = ("status", "variant", "counts_ref", "fit")
    arrays = {name: np.where(rows, getattr(other, name), getattr(match, name)) for name in names}
    ties = {row: tied for row, tied in match.ties.items() if not rows[row]}
    ties |= {row: tied for row, tied in other.ties.items() if rows[row]}
    return replace(match, ties=ties, **arrays)


def unmatched(match: Match, rows: Indices, reason: Status) -> Match:
    """With these rows left out."""
    if not len(rows):
        return match
    status, variant = match.status.copy(), match.variant.copy()
    status[rows], variant[rows] = reason, -1
    return replace(match, status=status, variant=variant)


def same_id(table: EffectTable, row: int, variants: Variants, entry: int) -> bool:
    name = table.rows.ids[row].as_py()
    return name not in ("", ".") and bool(name == variants.ids[entry].as_py())


def _empty(route: str, build: str | None, lifted: bool, status: Array) -> Match:
    count = len(status)
    variant, fit = np.full(count, -1, np.int32), np.full(count, _UNLIKE, np.uint8)
    swaps = np.zeros(count, bool)
    return Match(route, build, lifted, status.astype(np.uint8), variant, swaps, fit, {})


def _stretches(count: int, chosen: Mask | None = None) -> Iterator[Indices]:
    for stretch in stretches(count):
        rows = np.arange(*stretch.indices(count))
        if len(rows := rows if chosen is None else rows[chosen[stretch]]):
            yield rows


class _Lookup:
    def __init__(self, listed: Indices, among: Mask | None) -> None:
        self._among, self._order, self._starts = among, None, None
        if not ascends(listed):
            self._order = np.argsort(listed, kind="stable")
            listed = listed[self._order]
        if (listed[1:] == listed[:-1]).any():
            self._starts = np.append(run_starts(listed), len(listed))
            listed = listed[self._starts[:-1]]
        self._keys = listed if len(listed) else np.array([-2])

    def find(self, keys: Indices) -> tuple[Indices, Indices]:
        """Every pair of places, in `keys` and in the list, with equal keys; the first ascend."""
        low, high = np.searchsorted(self._keys, [keys.min(), keys.max()])
        entries = low + np.searchsorted(self._keys[low:high], keys)
        places = np.flatnonzero(self._keys.take(entries, mode="clip") == keys)
        entries = entries[places]
        if self._starts is not None:
            counts = self._starts[entries + 1] - self._starts[entries]
            places, entries = np.repeat(places, counts), spread(self._starts[entries], counts)
        entries = entries if self._order is None else self._order[entries]
        keep = slice(None) if self._among is None else self._among[entries]
        return places[keep], entries[keep]


def _compare(ours: AllelePairs, variants: Variants, entries: Indices) -> tuple[Array, Mask]:
    """The fit of each pair that is not an exact one, and whether its effect allele is REF."""
    theirs = variants.pairs.take(entries)
    partly = (ours.second == UNKNOWN) | (theirs.second == UNKNOWN)
    effect, other, ref, alt = (
        np.where(partly, written, trimmed)
        for pairs in (ours, theirs)
        for written, trimmed in (
            (pairs.first_written, pairs.first),
            (pairs.second_written, pairs.second),
        )
    )
    fit, counts_ref = np.full(len(entries), _UNLIKE, np.uint8), np.zeros(len(entries), bool)
    for flip in (True, False):
        one, two = (complement(effect), complement(other)) if flip else (effect, other)
        possible = (one != UNKNOWN) & (one != two) & (ours.is_snp & theirs.is_snp if flip else True)
        is_ref = possible & (one == ref) & ((two == alt) | partly)
        is_alt = possible & ((one == alt) & ((two == ref) | partly) | (two == ref) & partly)
        # Where neither side names a second allele, a site without ALT has none of any other base.
        if not flip:
            unnamed = (two == UNKNOWN) & (alt == UNKNOWN) & (ref != UNKNOWN)
            unnamed &= ours.is_snp & theirs.is_snp
            is_alt |= possible & unnamed & (one != ref)
        found = is_ref | is_alt
        fit[found] = (partly + flip * _FLIPPED)[found]
        counts_ref[found] = is_ref[found]
    # A row may set one ALT against another; it still counts its own effect allele.
    for pair in np.flatnonzero(variants.multiallelic[entries] & (effect == alt) & ~partly):
        siblings = variants.site_rows[variants.site[entries[pair]]]
        if other[pair] != alt[pair] and other[pair] in variants.pairs.second[siblings]:
            fit[pair], counts_ref[pair] = _PARTLY, False
    return fit, counts_ref


def _best(
    variants: Variants,
    match: Match,
    rows: Indices,
    pairs: AllelePairs,
    candidates: Indices,
    entries: Indices,
) -> None:
    """Fill in `match` from pairs of `rows` (ascending) and `entries` of the variants."""
    effect, other = pairs.first[candidates], pairs.second[candidates]
    ref, alt = variants.pairs.first[entries], variants.pairs.second[entries]
    counts_ref = (effect == ref) & (other == alt)
    exact = (counts_ref | (effect == alt) & (other == ref)) & (effect != other)
    fit = np.zeros(len(rows), np.uint8)
    rest = np.flatnonzero(~exact | (effect == UNKNOWN) | (other == UNKNOWN))
    if len(rest):
        ours = pairs.take(candidates[rest])
        fit[rest], counts_ref[rest] = _compare(ours, variants, entries[rest])

    match.status[rows] = Status.ALLELE_MISMATCH
    rivals = (rows[1:] == rows[:-1]).any()
    if rivals and (blank := alt == UNKNOWN).any():
        # Beside a SNP, as in G,<NON_REF>, a missing ALT does not say that the site is fixed.
        fit[blank & holds(rows[~blank & variants.pairs.is_snp[entries]], rows)] = _UNLIKE
    good = fit != _UNLIKE
    if rivals:
        starts = run_starts(rows)
        good &= fit == np.repeat(np.minimum.reduceat(fit, starts), np.diff(starts, append=len(fit)))
    if not good.all():
        rows, entries, counts_ref, fit = rows[good], entries[good], counts_ref[good], fit[good]
    match.status[rows], match.variant[rows] = Status.USED, entries
    match.counts_ref[rows], match.fit[rows] = counts_ref, fit
    if rivals:
        tied = np.flatnonzero(repeated(rows))
        readings = list(zip(entries[tied].tolist(), counts_ref[tied].tolist(), strict=True))
        match.ties.update((int(rows[tied[run.start]]), readings[run]) for run in runs(rows[tied]))
