"""Which allele of a row is REF, and what that settles: ties, and mirror indels.

`A>AT` and `AT>A` at one position are two variants, but a row's `AT/A` fits both.
"""

from dataclasses import dataclass, replace

import numpy as np

from portab.align.match import Match, Reading, same_id, unmatched
from portab.align.parts import at_least, excess
from portab.arrays import Array, Mask
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.layouts import ALIGNED
from portab.tables.status import Status

WITNESSES = 20  # the SNPs that must match before a table's strand or allele order is trusted
EXCEPTIONS = 0.01  # the share of SNPs that may go against either, where it is to count as proven
_HABIT_EXCEPTIONS = 0.1  # the same, where it only has to settle a tie
_UNTOLD = -1


@dataclass(frozen=True)
class Order:
    """For each row, whether its effect allele should be the population's REF."""

    expected: Array  # 1, 0 or _UNTOLD
    declared: Mask  # by the row itself, not by the table's habit

    def contradicts(self, match: Match) -> Mask:
        against: Mask = (self.expected != _UNTOLD) & (match.counts_ref != self.expected)
        against &= match.used
        return against


def expected_order(table: EffectTable, variants: Variants, match: Match, ordered: bool) -> Order:
    """Nothing is expected of a population whose alleles are not `ordered` as REF and ALT."""
    order = Order(np.full(len(table), _UNTOLD, np.int8), np.zeros(len(table), bool))
    if not (ordered and match.found):
        return order
    snps = _matched_snps(variants, match)
    order.expected[:] = _habit(table, snps, match.counts_ref)
    if (stated := table.rows.effect_is_ref) is None or (stated == _UNTOLD).all():
        return order
    # A column called REF may hold the major allele, or the population's REF may be wrong.
    checked = snps & (stated != _UNTOLD) & ~table.shifts.is_palindromic
    if excess(table, checked & (match.counts_ref != stated), _HABIT_EXCEPTIONS, checked) > 0:
        return order
    return Order(np.where(stated != _UNTOLD, stated, order.expected), stated != _UNTOLD)


def _habit(table: EffectTable, snps: Mask, counts_ref: Mask) -> int:
    if not at_least(table, snps, WITNESSES):
        return _UNTOLD if (snps & counts_ref).any() else 0
    for habit in (0, 1):
        if excess(table, snps & (counts_ref != habit), _HABIT_EXCEPTIONS, snps) < 0:
            return habit
    return _UNTOLD


def _matched_snps(variants: Variants, match: Match) -> Mask:
    snps: Mask = match.used & variants.pairs.is_snp.take(match.variant)
    return snps


def settle_ties(table: EffectTable, variants: Variants, match: Match, order: Order) -> Match:
    """Choose where a row fits several variants: by its ID, then by its order of alleles."""
    if not match.ties:
        return match
    variant, counts_ref, undecided = match.variant.copy(), match.counts_ref.copy(), []
    for row, tied in match.ties.items():
        if match.status[row] != Status.USED:
            continue
        tied = _without_failed_copies(variants, tied)
        named = [reading for reading in tied if same_id(table, row, variants, reading[0])]
        readings = _distinct(variants, named or tied)
        if len(readings) > 1 and all(variants.pairs.is_indel[entry] for entry, _ in readings):
            readings = [(entry, ref) for entry, ref in readings if ref == order.expected[row]]
        if len(readings) == 1:
            variant[row], counts_ref[row] = readings[0]
        else:
            undecided.append(row)
    match = replace(match, variant=variant, counts_ref=counts_ref, ties={})
    return unmatched(match, np.array(undecided, np.int64), Status.AMBIGUOUS)


def _without_failed_copies(variants: Variants, readings: list[Reading]) -> list[Reading]:
    """A failed record yields to a usable one of the same alleles, but not to its mirror."""

    def alleles(entry: int) -> tuple[int, int]:
        return variants.pairs.first[entry], variants.pairs.second[entry]

    usable = {alleles(entry) for entry, _ in readings if variants.usable[entry]}
    return [
        (entry, ref)
        for entry, ref in readings
        if variants.usable[entry] or alleles(entry) not in usable
    ]


def _distinct(variants: Variants, readings: list[Reading]) -> list[Reading]:
    """The records of a site have one REF allele between them."""
    first: dict[Reading, Reading] = {}
    for entry, ref in readings:
        first.setdefault((variants.site[entry] if ref else entry, ref), (entry, ref))
    return list(first.values())


def drop_contested(table: EffectTable, variants: Variants, match: Match, order: Order) -> Match:
    """Of rows that fit one indel from opposite sides, some mean its mirror."""
    if not variants.pairs.is_indel.any():
        return match
    rows = np.flatnonzero(match.used & variants.pairs.is_indel[match.variant])
    entries, swapped = match.variant[rows], match.counts_ref[rows]
    contested = rows[np.isin(entries, np.intersect1d(entries[swapped], entries[~swapped]))].tolist()
    named = {row for row in contested if same_id(table, row, variants, match.variant[row])}
    claimed = {match.variant[row] for row in named}
    mirrors = [
        row
        for row in contested
        if row not in named
        and (match.variant[row] in claimed or match.counts_ref[row] != order.expected[row])
    ]
    return unmatched(match, np.array(mirrors, np.int64), Status.MIRROR_INDEL)


def against_proven_order(
    table: EffectTable, variants: Variants, match: Match, order: Order
) -> Mask:
    """The rows whose REF is not the population's, in a table whose other SNPs show that it is.

    A habit needs enough witnesses, and a declared REF only that they agree. An aligned table
    declares no more than the order of the genotypes that it was made for.
    """
    against = order.contradicts(match)
    if not against.any():
        return against
    snps = _matched_snps(variants, match) & (order.expected != _UNTOLD)
    wrong = snps & against & ~table.shifts.is_palindromic
    if excess(table, wrong, EXCEPTIONS, snps) >= 0 and wrong.any():
        return np.zeros(len(table), bool)
    if at_least(table, snps, WITNESSES):
        return against
    return against & order.declared & (table.layout is not ALIGNED)


def drop_mirrors(
    table: EffectTable, variants: Variants, match: Match, order: Order, against: Mask
) -> Match:
    """An indel that goes `against` the proven order is the mirror of the population's.

    An ID outranks a habit but not a declared REF, since one rsID often names both.
    """
    mirrors = [
        row
        for row in np.flatnonzero(against & table.shifts.is_indel).tolist()
        if order.declared[row] or not same_id(table, row, variants, match.variant[row])
    ]
    return unmatched(match, np.array(mirrors, np.int64), Status.MIRROR_INDEL)
