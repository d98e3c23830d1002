"""Judge single matches by how the table's other rows matched: strand and chance."""

from dataclasses import replace

import numpy as np

from portab.align.inversions import beside_a_flip, in_known_inversion
from portab.align.match import PARTLY_FLIPPED, Match, unmatched
from portab.align.order import EXCEPTIONS, WITNESSES
from portab.align.parts import at_least, excess, require_whole
from portab.alleles import UNKNOWN
from portab.arrays import Mask, distinct, is_among
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.layouts import ALIGNED
from portab.tables.status import Status

_LEAST_HITS = 10
# Unrelated SNPs at one position differ in alleles 30% to 50% of the time, and half of the rest
# look like strand flips. A real table may show one of the two, but not both.
_CHANCE_SHARE = 0.2


def apply_strand_rule(
    table: EffectTable, variants: Variants, match: Match, policy: str, suspect: Mask
) -> Match:
    """Decide on palindromic SNPs from the strand of the table's other SNPs, never by frequency.

    The `suspect` rows may be on the other strand whatever the rest of the table is on.
    """
    if not match.found:
        return match
    palindromic, witnesses = _palindromes_and_witnesses(table, variants, match)
    flipped = witnesses & match.flipped
    known = (
        at_least(table, witnesses, WITNESSES) and excess(table, flipped, EXCEPTIONS, witnesses) < 0
    )
    flips = np.count_nonzero(flipped)
    if known or (flips == 1 and at_least(table, witnesses, WITNESSES + 1)):
        # With one allele to go by, a lone flip is more likely another ALT that the file lacks.
        match = unmatched(
            match, np.flatnonzero(match.fit == PARTLY_FLIPPED), Status.ALLELE_MISMATCH
        )
    # An aligned table has passed this rule already.
    trusted = known or (table.layout is ALIGNED and not flips)
    status = match.status.copy()
    if policy != "keep":
        status[palindromic & (suspect | (policy == "drop" or not trusted))] = Status.PALINDROMIC
    return replace(match, status=status, strand_known=known)


def _palindromes_and_witnesses(
    table: EffectTable, variants: Variants, match: Match
) -> tuple[Mask, Mask]:
    """The matched SNPs whose letters hide their strand, and those whose letters show it."""
    ours, theirs = table.shifts, variants.pairs
    used = match.used
    palindromic = ours.is_palindromic
    if (ours.second == UNKNOWN).any():
        palindromic = palindromic | (ours.second == UNKNOWN) & theirs.is_palindromic[match.variant]
    return used & palindromic, used & ~palindromic & ours.is_snp & theirs.is_snp.take(match.variant)


def may_be_inverted(
    table: EffectTable, variants: Variants, match: Match, build: str | None, followed: Mask
) -> Mask:
    """The palindromic SNPs that came from another build into a stretch that may be inverted.

    `build` is the population's. A chain has `followed` some rows there, and has seen their strand.
    """
    suspect = np.zeros(len(table), bool)
    if not match.found or (build is not None and build == table.build):
        return suspect
    palindromic, witnesses = _palindromes_and_witnesses(table, variants, match)
    rows = np.flatnonzero(palindromic & ~followed)
    if table.rows.loci is not None:
        written = table.rows.loci[rows] + table.shifts.loci[rows]
        rows = rows[written != variants.pairs.loci[match.variant[rows]]]
    if len(rows):
        loci, around = (variants.loci[match.variant[chosen]] for chosen in (rows, witnesses))
        suspect[rows] = in_known_inversion(loci, build or match.build)
        suspect[rows] |= beside_a_flip(loci, around, match.flipped[witnesses])
    return suspect


def drop_chance_matches(table: EffectTable, match: Match) -> Match:
    """On the wrong build, dense genotypes still have some variant at a few of the positions."""
    if not match.found or excess(table, match.flipped, _CHANCE_SHARE, match.used) <= 0:
        return match
    require_whole(table)
    used = np.flatnonzero(match.used)
    unlike = np.flatnonzero((match.status == Status.ALLELE_MISMATCH) & table.shifts.is_snp)
    loci = table.written_loci(match.is_harmonized)
    # A further ALT allele at a site that matched says nothing of the build.
    sites = np.count_nonzero(~is_among(distinct(loci[unlike]), loci[used]))
    hits = len(used) + sites
    if hits < _LEAST_HITS or sites < _CHANCE_SHARE * hits:
        return match
    return unmatched(match, used, Status.CHANCE_MATCH)
