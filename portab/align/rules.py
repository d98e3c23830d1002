"""Judge single matches by how the table's other rows matched: strand, mirror indels, chance."""

from dataclasses import replace

import numpy as np

from portab.align.match import PARTLY_FLIPPED, WITNESSES, Match, expected_refs, same_id
from portab.alleles import UNKNOWN
from portab.arrays import Array, distinct, holds
from portab.genotypes.variants import Variants
from portab.tables.effects import EffectTable
from portab.tables.layouts import ALIGNED
from portab.tables.status import Status

_EXCEPTIONS = 0.01  # the share of SNPs that may go against a table's strand or allele order
_LEAST_HITS = 10
# Unrelated SNPs at one position differ in alleles 30% to 50% of the time, and half of the rest
# look like strand flips. A real table may show one of the two, but not both.
_CHANCE_SHARE = 0.2


def apply_strand_rule(table: EffectTable, variants: Variants, match: Match, policy: str) -> Match:
    """Decide on palindromic SNPs from the strand of the table's other SNPs, never by frequency."""
    if not match.found:
        return match
    ours, theirs = table.shifts, variants.pairs
    used = match.status == Status.USED
    palindromic = ours.is_palindromic
    if (ours.second == UNKNOWN).any():
        palindromic = palindromic | (ours.second == UNKNOWN) & theirs.is_palindromic[match.variant]
    witnesses = used & ~palindromic & ours.is_snp & theirs.is_snp[match.variant]
    count, flips = np.count_nonzero(witnesses), np.count_nonzero(witnesses & match.flipped)
    known = bool(count >= WITNESSES and flips < _EXCEPTIONS * count)
    if known or (flips == 1 and count > WITNESSES):
        # With one allele to go by, a lone flip is more likely another ALT that the file lacks.
        match = _unmatch(match, np.flatnonzero(match.fit == PARTLY_FLIPPED), Status.ALLELE_MISMATCH)
    status = match.status
    # An aligned table has passed this rule already.
    if policy == "drop" or (
        policy == "auto" and not known and (flips or table.layout is not ALIGNED)
    ):
        status = status.copy()
        status[used & palindromic] = Status.PALINDROMIC
    return replace(match, status=status, strand_known=known)


def drop_mirrors(table: EffectTable, variants: Variants, match: Match) -> Match:
    """Where the SNPs prove which allele the table takes for REF, an indel cannot be swapped.

    It holds only within one build, and where the population's REF is the genome's.
    """
    if not (match.found and variants.pairs.is_indel.any()):
        return match
    used = np.flatnonzero(match.status == Status.USED)
    against = (match.counts_ref != expected_refs(table, variants, match))[used]
    snps = against[variants.pairs.is_snp[match.variant[used]]]
    if len(snps) < WITNESSES or snps.mean() >= _EXCEPTIONS:
        return match
    whole = table.shifts.is_indel[used]
    rows = [x for x in used[against & whole] if not same_id(table, x, variants, match.variant[x])]
    return _unmatch(match, np.array(rows, np.int64), Status.MIRROR_INDEL)


def drop_chance_matches(table: EffectTable, match: Match) -> Match:
    """On the wrong build, dense genotypes still have some variant at a few of the positions."""
    flips = np.count_nonzero(match.flipped)
    if flips <= _CHANCE_SHARE * match.found:
        return match
    used = np.flatnonzero(match.status == Status.USED)
    unlike = np.flatnonzero((match.status == Status.ALLELE_MISMATCH) & table.shifts.is_snp)
    loci = table.written_loci(match.is_harmonized)
    # A further ALT allele at a site that matched says nothing of the build.
    sites = np.count_nonzero(~holds(distinct(loci[used]), distinct(loci[unlike])))
    hits = len(used) + sites
    if hits < _LEAST_HITS or sites < _CHANCE_SHARE * hits:
        return match
    return _unmatch(match, used, Status.CHANCE_MATCH)


def _unmatch(match: Match, rows: Array, reason: Status) -> Match:
    if not len(rows):
        return match
    status, variant = match.status.copy(), match.variant.copy()
    status[rows], variant[rows] = reason, -1
    return replace(match, status=status, variant=variant)
