"""Turn matches into variables: dosages of one allele that every population can count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from portab.align.match import Match
from portab.align.search import Search
from portab.alleles import UNKNOWN
from portab.arrays import Array, Floats, Indices, Mask
from portab.parallel import Workers
from portab.tables.effects import EffectTable
from portab.tables.status import Status

NOWHERE = 0


@dataclass(frozen=True)
class Counted:
    """Alleles of one population: a variant's ALT or, where `ref`, its site's REF."""

    variant: Indices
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
    variable: Indices  # -1 unless USED
    sign: Floats  # -1 where the row counts the variable's other allele

    @property
    def variant(self) -> Indices:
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
    partner = np.full(2 * len(distinct[-1].variants), -1)
    for _, _, _, _, keys in parts:
        partner[keys[-1]] = keys[0]
    taken = np.flatnonzero(partner >= 0)
    number = np.full(len(partner), -1)
    number[taken] = np.arange(len(taken))
    others: dict[tuple[int, int], int] = {}

    def finish(table: EffectTable, part: tuple[Array, ...]) -> Located:
        status, lacking, rows, sign, keys = part
        variable = np.full(len(table), -1)
        variable[rows] = number[keys[-1]]
        if len(distinct) > 1:
            for odd in np.flatnonzero(partner[keys[-1]] != keys[0]):
                pair = (keys[0][odd], keys[-1][odd])
                variable[rows[odd]] = others.setdefault(pair, len(taken) + len(others))
        if len(distinct) < len(searches):
            lacking *= 3
        matches = [search.match(table) for search in searches]
        return _without_duplicates(Located(table, matches, status, lacking, variable, sign))

    located = [finish(table, part) for table, part in zip(tables, parts, strict=True)]
    extra = np.array(list(others), np.int64).reshape(-1, 2).T
    keys = [np.append(partner[taken], extra[0]), np.append(taken, extra[1])]
    return [Counted(each >> 1, (each & 1) == 1) for each in keys[-len(searches) :]], located


def _keys(table: EffectTable, searches: Sequence[Search]) -> tuple[Any, ...]:
    """Status, lacking, the usable rows, sign, and each population's `2 * variant + ref`."""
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

    rows = np.flatnonzero(status == Status.USED)
    variants = [match.variant[rows] for match in matches]
    joint = np.logical_or.reduce(
        [each.variants.multiallelic[found] for each, found in zip(searches, variants, strict=True)]
    )
    negated = matches[-1].counts_ref[rows] & ~joint
    sign = np.ones(len(table))
    sign[rows] -= 2 * negated
    keys = []
    for search, match, found in zip(searches, matches, variants, strict=True):
        ref = match.counts_ref[rows] ^ negated
        found[ref] = search.variants.site[found[ref]]
        keys.append(2 * found + ref)
    return status, lacking, rows, sign, keys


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


def _without_duplicates(located: Located) -> Located:
    """Of rows for the same alleles, keep the first if they agree, and none if they do not.

    Terms of one model that count the two alleles of a site do not disagree: they add up.
    """
    rows = np.flatnonzero(located.variable >= 0)
    variables = located.variable[rows]
    rows = rows[np.bincount(variables)[variables] > 1]
    if not len(rows):
        return located
    keys = located.variable[rows] << 31 | located.variant[rows]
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
