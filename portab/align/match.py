"""Match one table's rows to one population's variants."""

from dataclasses import dataclass, replace

import numpy as np

from portab.align.placement import HARMONIZED, LONG_REF, SHORT_REF, Placement, unplaced_status
from portab.alleles import EMPTY, UNKNOWN, AllelePairs, complement
from portab.arrays import Array, Indices, Mask, run_starts, spread
from portab.files.cells import index_in, is_missing
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.status import Status

WITNESSES = 20  # the SNPs that must match before a table's strand or allele order is trusted
BY_ID = "ID"
# How well a row fits a variant; lower is better.
_EXACT, _PARTLY, _FLIPPED, PARTLY_FLIPPED, _UNLIKE = range(5)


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
    rows = np.concatenate([np.arange(len(table)), placement.second_rows])
    candidates, entries = _same_key(placement.pairs.loci, variants.pairs.loci)
    if placement.ref_form is not None:
        form, short = placement.ref_form[candidates], variants.pairs.first[entries] == EMPTY
        keep = np.flatnonzero(form != np.where(short, LONG_REF, SHORT_REF))
        keep = keep[np.argsort(rows[candidates[keep]], kind="stable")]
        candidates, entries = candidates[keep], entries[keep]
    status = np.where(placement.status == Status.USED, Status.ABSENT, placement.status)
    unmatched = _unmatched(placement.route, placement.build, placement.lifted, status)
    return _best(table, variants, unmatched, rows[candidates], placement.pairs, candidates, entries)


def match_ids(table: EffectTable, variants: Variants) -> Match:
    keys = index_in(table.rows.ids, variants.ids)
    nameless = is_missing(table.rows.ids)
    keys[nameless] = -1
    rows, entries = _same_key(keys, index_in(variants.ids, variants.ids))
    status = np.where(nameless, Status.NO_POSITION, Status.ABSENT)
    if table.rows.loci is not None:
        status[unplaced_status(table.rows.loci) == Status.NOT_AUTOSOMAL] = Status.NOT_AUTOSOMAL
    unmatched = _unmatched(BY_ID, None, False, status)
    return _best(table, variants, unmatched, rows, table.shifts, rows, entries)


def fill_in(match: Match, by_id: Match, allowed: Mask) -> Match:
    use = allowed & (match.status != Status.USED) & (by_id.status == Status.USED)
    names = ("status", "variant", "counts_ref", "fit")
    filled = {name: np.where(use, getattr(by_id, name), getattr(match, name)) for name in names}
    return replace(match, **filled)


def _unmatched(route: str, build: str | None, lifted: bool, status: Array) -> Match:
    count = len(status)
    variant, fit = np.full(count, -1), np.full(count, _UNLIKE, np.uint8)
    return Match(route, build, lifted, status.astype(np.uint8), variant, np.zeros(count, bool), fit)


def _same_key(keys: Indices, listed: Indices) -> tuple[Indices, Indices]:
    """Every pair of places with equal keys, by ascending place in `keys`."""
    if len(listed) and (listed[1:] > listed[:-1]).all():
        places = (
            np.arange(len(keys)) if np.array_equal(keys, listed) else np.searchsorted(listed, keys)
        )
        found = np.flatnonzero(listed.take(places, mode="clip") == keys)
        return found, places[found]
    order = np.argsort(listed, kind="stable")
    first = np.searchsorted(listed[order], keys)
    counts = np.searchsorted(listed[order], keys + 1) - first
    return np.repeat(np.arange(len(keys)), counts), order[spread(first, counts)]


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
    table: EffectTable,
    variants: Variants,
    match: Match,
    rows: Indices,
    pairs: AllelePairs,
    candidates: Indices,
    entries: Indices,
) -> Match:
    """Fill in `match` from pairs of `rows` (ascending) and `entries` of the variants."""
    effect, other = pairs.first[candidates], pairs.second[candidates]
    ref, alt = variants.pairs.first[entries], variants.pairs.second[entries]
    counts_ref = (effect == ref) & (other == alt)
    exact = (counts_ref | (effect == alt) & (other == ref)) & (effect != other)
    fit = np.zeros(len(rows), np.uint8)
    rest = np.flatnonzero(~exact | (effect == UNKNOWN) | (other == UNKNOWN))
    fit[rest], counts_ref[rest] = _compare(pairs.take(candidates[rest]), variants, entries[rest])

    match.status[rows] = Status.ALLELE_MISMATCH
    good = fit != _UNLIKE
    starts = run_starts(rows)
    if len(starts) < len(rows):
        good &= fit == np.repeat(np.minimum.reduceat(fit, starts), np.diff(starts, append=len(fit)))
    if not good.all():
        rows, entries, counts_ref, fit = rows[good], entries[good], counts_ref[good], fit[good]
    match.status[rows], match.variant[rows] = Status.USED, entries
    match.counts_ref[rows], match.fit[rows] = counts_ref, fit
    if len(starts) < len(good) or variants.pairs.is_indel.any():
        _settle_rivals(table, variants, match, rows, entries, counts_ref)
    return match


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


def _settle_rivals(
    table: EffectTable,
    variants: Variants,
    match: Match,
    rows: Indices,
    entries: Indices,
    counts_ref: Mask,
) -> None:
    """Choose where a row fits several variants, or two rows fit one indel from opposite sides."""
    expected, indel = expected_refs(table, variants, match), variants.pairs.is_indel
    starts = run_starts(rows)
    sizes = np.diff(starts, append=len(rows))
    for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
        row, tied = rows[start], list(range(start, start + size))
        if counts_ref[tied].all() and len(set(variants.site[entries[tied]])) == 1:
            tied = tied[:1]  # each counts the one REF allele of the site
        tied = [each for each in tied if same_id(table, row, variants, entries[each])] or tied
        if len(tied) > 1 and indel[entries[tied]].all():
            tied = [each for each in tied if counts_ref[each] == expected[row]]
        if len(tied) == 1:
            match.variant[row], match.counts_ref[row] = entries[tied[0]], counts_ref[tied[0]]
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
