"""Files that list only the sites that vary: what the other population has is REF in everyone."""

from collections.abc import Sequence

import numpy as np

from portab.align.chain import Chain
from portab.align.placement import placements
from portab.align.search import Search
from portab.alleles import UNKNOWN
from portab.arrays import Mask
from portab.arrow import choose
from portab.errors import InputError
from portab.genome import chromosomes_of
from portab.genotypes.records import Records
from portab.parallel import Workers
from portab.tables.effects import EffectRows, EffectTable
from portab.tables.layouts import GENERIC
from portab.tables.line_numbers import LineNumbers
from portab.tables.status import Status

_LACKED = (Status.ABSENT, Status.ALLELE_MISMATCH, Status.MIRROR_INDEL)


def as_table(search: Search, build: str | None, chosen: Mask | None = None) -> EffectTable:
    """A population's variants as a table, to be matched with another's like any other."""
    variants, count = search.variants, len(search.variants)
    no_alt = variants.pairs.second == UNKNOWN
    rows = EffectRows(
        lines=LineNumbers.of(np.arange(count)),
        status=np.zeros(count, np.uint8),
        ids=variants.ids,
        effect_allele=choose(no_alt, variants.ref, variants.alt),
        other_allele=choose(no_alt, "", variants.ref),
        effect=np.zeros(count),
        loci=variants.loci,
        effect_is_ref=np.zeros(count, bool),
    )
    rows = rows if chosen is None else rows.take(np.flatnonzero(chosen))
    return EffectTable(
        search.source.name, "", GENERIC, None, search.source.build or build, None, rows, []
    )


def fill_absent(
    searches: Sequence[Search], fills: Sequence[bool], chains: Sequence[Chain], workers: Workers
) -> None:
    """Give each of two populations that `fills` the other's variants that it lacks, as fixed."""
    others = {
        search: _wanted_of(other)
        for search, other, fill in zip(searches, reversed(searches), fills, strict=True)
        if fill
    }
    for search, table in others.items():
        search.widen(table, workers)
        search.match_again(search.source.add_fixed(_lacked(table, search, chains)), workers)


def _wanted_of(search: Search) -> EffectTable:
    variants = search.variants
    chosen = search.wanted.covers(variants.loci, variants.ref) & variants.usable
    return as_table(search, None, chosen & (variants.pairs.second != UNKNOWN))


def _lacked(table: EffectTable, search: Search, chains: Sequence[Chain]) -> Records:
    """A chromosome of which the files hold nothing is missing, not fixed."""
    match, source = search.match(table), search.source
    places = [x for x in placements(table, source.build, chains) if x.route == match.route]
    if not places and len(table):
        raise InputError(
            f"{table.path} and {source.name} are on different builds, so a variant that the second "
            "lacks has no position there. Give a chain file between the builds with --chain."
        )
    loci, lacked = np.zeros(0, np.int64), np.isin(match.status, _LACKED)
    for place in places[:1]:
        loci = place.pairs.loci[: len(table)] - table.shifts.loci
        lacked &= np.isin(chromosomes_of(loci), list(source.chromosomes))
        if place.inverted is not None:
            lacked &= ~place.inverted
    rows, count = table.rows.take(np.flatnonzero(lacked)), np.count_nonzero(lacked)
    return Records(
        numbers=np.arange(count),
        loci=loci[lacked],
        ids=rows.ids,
        ref=rows.other_allele,
        alt=rows.effect_allele,
        failed=np.zeros(count, bool),
        has_dosages=np.ones(count, bool),  # exact, so never counted as hard calls
    )
