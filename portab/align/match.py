"""Match one table's rows to one population's variants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from portab.align.placement import HARMONIZED, LONG_REF, SHORT_REF, Placement, unplaced_status
from portab.alleles import EMPTY, UNKNOWN, AllelePairs, complement
from portab.arrays import Array, Indices, Mask, repeated, run_starts, runs, spread
from portab.files.cells import index_in, is_missing
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.status import Status

WITNESSES = 20  # the SNPs that must match before a table's strand or allele order is trusted
BY_ID = "ID"
ROWS_AT_ONCE = 1 << 15
# How well a row fits a variant; lower is better.
_EXACT, _PARTLY, _FLIPPED, PARTLY_FLIPPED, _UNLIKE = range(5)
_Tie = tuple[int, list[tuple[int, bool]]]  # a row, and its variants with whether it counts REF


@dataclass(frozen=True)
class Match:
    """One entry for each of the table's rows."""

    route: str
    build: str | None  # the population's build, if the route shows it
    lifted: bool
    status: Array
    variant: Indices  # the row of `Variants`, or -1; kept for a palindromic SNP that is left out
    counts_ref: Mask  # the effect allele is REF: a swap
    fit: Array
    strand_known: bool = False

    @property
    def flipped(self) -> Mask:
        found: Mask = (self.fit == _FLIPPED) | (self.fit == PARTLY_FLIPPED)
        return found

    @property
    def is_harmonized(self) -> bool:
        return self.route.startswith(HARMONIZED)

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.status == Status.USED))


def match_positions(table: EffectTable, placement: Placement, variants: Variants) -> Match:
    status = np.where(placement.status == Status.USED, np.uint8(Status.ABSENT), placement.status)
    match = _unmatched(placement.route, placement.build, placement.lifted, status)
    lookup, seconds, ties = _Lookup(variants.pairs.loci), placement.second_rows, []
    for rows in _stretches(table):
        candidates = rows
        if len(more := np.arange(*np.searchsorted(seconds, [rows[0], rows[-1] + 1]))):
            order = np.argsort(rows := np.append(rows, seconds[more]), kind="stable")
            rows, candidates = rows[order], np.append(candidates, len(table) + more)[order]
        places, entries = lookup.find(placement.pairs.loci[candidates])
        if placement.ref_form is not None:
            unfit = np.where(variants.pairs.first[entries] == EMPTY, LONG_REF, SHORT_REF)
            keep = placement.ref_form[candidates[places]] != unfit
            places, entries = places[keep], entries[keep]
        ties += _best(variants, match, rows[places], placement.pairs, candidates[places], entries)
    return _settle(table, variants, match, ties)


def match_ids(table: EffectTable, variants: Variants) -> Match:
    keys = index_in(table.rows.ids, variants.ids)
    nameless = is_missing(table.rows.ids)
    keys[nameless] = -1
    status = np.where(nameless, Status.NO_POSITION, Status.ABSENT)
    if table.rows.loci is not None:
        status[unplaced_status(table.rows.loci) == Status.NOT_AUTOSOMAL] = Status.NOT_AUTOSOMAL
    match = _unmatched(BY_ID, None, False, status)
    lookup, ties = _Lookup(index_in(variants.ids, variants.ids)), []
    for rows in _stretches(table):
        places, entries = lookup.find(keys[rows])
        ties += _best(variants, match, rows[places], table.shifts, rows[places], entries)
    return _settle(table, variants, match, ties)


def fill_in(match: Match, by_id: Match, allowed: Mask) -> Match:
    use = allowed & (match.status != Status.USED) & (by_id.status == Status.USED)
    names = ("status", "variant", "counts_ref", "fit")
    filled = {name: np.where(use, getattr(by_id, name), getattr(match, name)) for name in names}
    return replace(match, **filled)


def _unmatched(route: str, build: str | None, lifted: bool, status: Array) -> Match:
    count = len(status)
    variant, fit = np.full(count, -1), np.full(count, _UNLIKE, np.uint8)
    return Match(route, build, lifted, status.astype(np.uint8), variant, np.zeros(count, bool), fit)


def _stretches(table: EffectTable) -> Iterator[Indices]:
    """Few enough rows at a time for their temporaries to stay in the cache."""
    for start in range(0, len(table), ROWS_AT_ONCE):
        yield np.arange(start, min(start + ROWS_AT_ONCE, len(table)))


class _Lookup:
    def __init__(self, listed: Indices) -> None:
        self._order = self._starts = None
        if not (listed[1:] >= listed[:-1]).all():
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
        return places, entries if self._order is None else self._order[entries]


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
) -> list[_Tie]:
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
    good = fit != _UNLIKE
    rivals = (rows[1:] == rows[:-1]).any()
    if rivals:
        starts = run_starts(rows)
        good &= fit == np.repeat(np.minimum.reduceat(fit, starts), np.diff(starts, append=len(fit)))
    if not good.all():
        rows, entries, counts_ref, fit = rows[good], entries[good], counts_ref[good], fit[good]
    match.status[rows], match.variant[rows] = Status.USED, entries
    match.counts_ref[rows], match.fit[rows] = counts_ref, fit
    if not rivals:
        return []
    tied = np.flatnonzero(repeated(rows))
    options = list(zip(entries[tied].tolist(), counts_ref[tied].tolist(), strict=True))
    return [(int(rows[tied[run.start]]), options[run]) for run in runs(rows[tied])]


def expected_refs(table: EffectTable, variants: Variants, match: Match) -> Array:
    """For each row 1, 0, or -1 if unknown: from its REF column, else from the table's habit."""
    if table.rows.effect_is_ref is not None:
        return table.rows.effect_is_ref.astype(np.int8)
    matched = np.flatnonzero(match.status == Status.USED)
    swaps = match.counts_ref[matched[variants.pairs.is_snp[match.variant[matched]]]]
    share = swaps.mean() if len(swaps) >= WITNESSES else 0.5 * swaps.any()
    return np.full(len(table), 0 if share < 0.1 else 1 if share > 0.9 else -1, np.int8)


def same_id(table: EffectTable, row: int, variants: Variants, entry: int) -> bool:
    name = table.rows.ids[row].as_py()
    return name not in ("", ".") and bool(name == variants.ids[entry].as_py())


def _settle(table: EffectTable, variants: Variants, match: Match, ties: list[_Tie]) -> Match:
    """Choose where a row fits several variants, or two rows fit one indel from opposite sides."""
    indel = variants.pairs.is_indel
    if not (ties or indel.any()):
        return match
    expected = expected_refs(table, variants, match)
    for row, tied in ties:
        if all(ref for _, ref in tied) and len({variants.site[entry] for entry, _ in tied}) == 1:
            tied = tied[:1]  # each counts the one REF allele of the site
        else:
            tied = [each for each in tied if same_id(table, row, variants, each[0])] or tied
        if len(tied) > 1 and all(indel[entry] for entry, _ in tied):
            tied = [(entry, ref) for entry, ref in tied if ref == expected[row]]
        if len(tied) == 1:
            match.variant[row], match.counts_ref[row] = tied[0]
        else:
            match.status[row], match.variant[row] = Status.AMBIGUOUS, -1

    on_indel = np.flatnonzero(match.status == Status.USED)
    on_indel = on_indel[indel[match.variant[on_indel]]]
    entries, swapped = match.variant[on_indel], match.counts_ref[on_indel]
    contested = on_indel[np.isin(entries, np.intersect1d(entries[swapped], entries[~swapped]))]
    named = {x for x in contested.tolist() if same_id(table, x, variants, match.variant[x])}
    claimed = {match.variant[row] for row in named}
    for row in contested.tolist():
        by_habit = match.variant[row] not in claimed and match.counts_ref[row] == expected[row]
        if row not in named and not by_habit:
            match.status[row], match.variant[row] = Status.MIRROR_INDEL, -1
    return match
