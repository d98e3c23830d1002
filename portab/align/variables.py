"""Turn matches into variables: dosages of one allele that every population can count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from portab.align.match import Match
from portab.align.search import Search
from portab.alleles import UNKNOWN, allele_set
from portab.arrays import Array, Floats, Indices, Mask
from portab.parallel import Workers
from portab.tables.effects import EffectTable
from portab.tables.status import Status

NOWHERE = 0


@dataclass(frozen=True)
class Counted:
    """Alleles of one population: a variant's ALT or, where `ref`, its site's REF."""

    variant: Array
    ref: Mask

    def __len__(self) -> int:
        return len(self.variant)

    def take(self, rows: Array | slice) -> "Counted":
        return Counted(self.variant[rows], self.ref[rows])


@dataclass(frozen=True, eq=False)
class Located:
    """A table's rows among the variables."""

    table: EffectTable
    matches: list[Match]  # one for each population
    status: Array
    lacking: Array  # bit p is set if population p is the cause of the status
    variable: Array  # -1 unless USED
    sign: Array  # -1 where the row counts the variable's other allele

    @property
    def variant(self) -> Array:
        """The last population's variant, which tells whether two tables list the same alleles."""
        return self.matches[-1].variant


def locate(
    tables: Sequence[EffectTable], searches: Sequence[Search], workers: Workers
) -> tuple[list[Counted], list[Located]]:
    """The variables, as each population counts them, and every table's rows among them.

    At a site that is biallelic everywhere, a variable is the last population's ALT. At any other,
    a row counts its own effect allele, since REF is then not the opposite of one ALT.
    """
    distinct = list(dict.fromkeys(searches))
    parts = list(workers.map(lambda table: _keys(table, distinct), tables))
    # The last population's key nearly always settles the first's, so no sorting is needed.
    # The spare last place takes the key -1.
    partner = np.full(2 * len(distinct[-1].variants) + 1, -1, np.int32)
    for part in parts:
        partner[part.keys[-1]] = part.keys[0]
    taken = np.flatnonzero(partner >= 0).astype(np.int32)
    number = np.full(len(partner), -1, np.int32)
    number[taken] = np.arange(len(taken), dtype=np.int32)
    others: dict[tuple[int, int], int] = {}

    def finish(table: EffectTable, part: _Keyed) -> Located:
        first, last = part.keys[0], part.keys[-1]
        variable = number.take(last)
        if len(distinct) > 1:
            for row in np.flatnonzero(partner[last] != first):
                variable[row] = others.setdefault((first[row], last[row]), len(taken) + len(others))
        lacking = part.lacking * np.uint8(3 if len(distinct) < len(searches) else 1)
        matches = [search.match(table) for search in searches]
        return Located(table, matches, part.status, lacking, variable, part.sign)

    located = list(workers.map(_without_duplicates, map(finish, tables, parts)))
    extra = np.array(list(others), np.int32).reshape(-1, 2).T
    keys = [np.append(partner[taken], extra[0]), np.append(taken, extra[1])]
    counted = [Counted(each >> 1, (each & 1) == 1) for each in keys[-len(distinct) :]]
    return [counted[distinct.index(search)] for search in searches], located


class _Keyed(NamedTuple):
    status: Array
    lacking: Array
    sign: Array
    keys: list[Array]  # for each population `2 * variant + ref`, or -1 unless the row is usable


def _keys(table: EffectTable, searches: Sequence[Search]) -> _Keyed:
    matches = [search.match(table) for search in searches]
    status, lacking = table.rows.status.copy(), np.zeros(len(table), np.uint8)
    status[(status == Status.USED) & (table.shifts.first == UNKNOWN)] = Status.NO_ALLELE
    open_rows = status == Status.USED
    for index, match in enumerate(matches):
        failed = np.flatnonzero(open_rows & (match.status != Status.USED))
        # Absence from one population says more than an unknown strand in the other.
        first = failed[np.isin(status[failed], (Status.USED, Status.PALINDROMIC))]
        lacking[first[status[first] != match.status[first]]] = NOWHERE
        status[first] = match.status[first]
        lacking[failed[status[failed] == match.status[failed]]] |= 1 << index
    lacking[status == Status.NOT_AUTOSOMAL] = NOWHERE
    if len(searches) > 1:
        status[_mirrored(searches, matches) & (status == Status.USED)] = Status.MIRROR_INDEL
        lone = np.flatnonzero((table.shifts.second == UNKNOWN) & (status == Status.USED))
        status[_on_different_variants(lone, searches, matches)] = Status.OTHER_VARIANTS

    usable = status == Status.USED
    negated = matches[-1].counts_ref & usable
    for search, match in zip(searches, matches, strict=True):
        if search.variants.multiallelic.any():
            negated &= ~search.variants.multiallelic[match.variant]
    keys = []
    for search, match in zip(searches, matches, strict=True):
        ref, key = (match.counts_ref ^ negated) & usable, match.variant.astype(np.int32)
        key[ref] = search.variants.site[key[ref]]
        keys.append(np.where(usable, 2 * key + ref, np.int32(-1)))
    return _Keyed(status, lacking, 1 - 2 * negated.view(np.int8), keys)


def _mirrored(searches: Sequence[Search], matches: Sequence[Match]) -> Mask:
    """Rows that are an insertion in one population and a deletion in the other.

    Between builds, or where REF is only the major allele, that is one variant after all.
    """
    builds = {
        search.source.build or match.build for search, match in zip(searches, matches, strict=True)
    }
    comparable = len(builds - {None}) < 2 and matches[0].route == matches[1].route
    if not (comparable and matches[0].found and all(x.source.ref_trusted for x in searches)):
        return np.zeros(len(matches[0].status), bool)
    indel = searches[0].variants.pairs.is_indel[matches[0].variant]
    mirrored: Mask = indel & (matches[0].counts_ref != matches[1].counts_ref)
    return mirrored


def _on_different_variants(
    rows: Indices, searches: Sequence[Search], matches: Sequence[Match]
) -> Indices:
    """Those whose one allele is set against another in each population, as in A>G and A>AT."""
    pairs = [
        search.variants.pairs.take(match.variant[rows])
        for search, match in zip(searches, matches, strict=True)
    ]
    differ = np.logical_and.reduce([pair.second != UNKNOWN for pair in pairs])
    differ &= allele_set(pairs[0]) != allele_set(pairs[1])

    def alternatives(row: int, search: Search, match: Match) -> set[int]:
        variants, entry = search.variants, match.variant[row]
        site = variants.site_rows.get(variants.site[entry]) if match.counts_ref[row] else None
        return set(allele_set(variants.pairs.take(np.array([entry]) if site is None else site)))

    # REF at a multiallelic site stands against any of its ALT alleles.
    disjoint = [
        not set.intersection(*map(partial(alternatives, row), searches, matches))
        for row in rows[differ].tolist()
    ]
    return np.compress(disjoint, rows[differ])


def _without_duplicates(located: Located) -> Located:
    """Of rows for the same alleles, keep the first if they agree, and none if they do not.

    Terms of one model that count the two alleles of a site do not disagree: they add up.
    """
    usable, seen = located.variable >= 0, np.zeros(located.variable.max(initial=0) + 2, bool)
    seen[located.variable] = True
    if np.count_nonzero(seen[:-1]) == np.count_nonzero(usable):
        return located
    rows = np.flatnonzero(usable)
    variables = located.variable[rows]
    rows = rows[np.bincount(variables)[variables] > 1]
    keys = located.variable[rows].astype(np.int64) << 31 | located.variant[rows]
    values = located.table.rows.effect[rows] * located.sign[rows]
    status = _repeats(keys, values)
    if located.table.kind != "marginal":
        by_allele = _repeats(2 * keys + (located.sign[rows] < 0), values)
        added = ~np.isin(keys, keys[by_allele == Status.CONFLICTING])
        status = np.where(added & (status == Status.CONFLICTING), by_allele, status)
    located.status[rows] = status
    located.variable[rows[status != Status.USED]] = -1
    return located


def _repeats(keys: Indices, values: Floats) -> Array:
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    status = np.full(len(keys), Status.DUPLICATE, np.uint8)
    status[first] = Status.USED
    status[np.isin(group, group[values != values[first][group]])] = Status.CONFLICTING
    return status
