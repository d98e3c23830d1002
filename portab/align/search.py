"""Find the tables' rows in one population, by position, by lifted position or by ID."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from portab.align.chain import Chain
from portab.align.match import Match, match_ids, match_positions, overlaid
from portab.align.order import (
    against_proven_order,
    drop_contested,
    drop_mirrors,
    expected_order,
    settle_ties,
)
from portab.align.parts import at_least, excess
from portab.align.placement import Placement, placements
from portab.align.rules import apply_strand_rule, drop_chance_matches, may_be_inverted
from portab.align.spellings import reread_indels
from portab.arrays import Indices, Mask, Strings, is_among
from portab.arrow import as_mask, from_numpy, take
from portab.errors import InputError
from portab.files.cells import is_missing, join_strings
from portab.genome import chromosomes_among
from portab.genotypes.records import Wanted
from portab.genotypes.variants import Variants, VariantSource
from portab.parallel import Workers
from portab.tables.effects import EffectTable
from portab.tables.status import Status

_GOOD_SHARE = 0.75  # with fewer rows found, other readings of the table are tried
_CLEARLY_MORE = 1.25  # how many times the rows a less certain reading must find


class _Route(NamedTuple):
    match: Match
    place: Placement
    finds_enough: bool


_Placements = dict[EffectTable, list[Placement]]
_Routes = dict[EffectTable, _Route | None]  # None for a table without a position on this build


class Search:
    """Lists the population's variants on construction: those of the tables, and `flank` bp more.

    A table on another build is refused, unless it is `spared` so that the others can go on.
    """

    def __init__(
        self,
        source: VariantSource,
        tables: Sequence[EffectTable],
        chains: Sequence[Chain],
        palindromic: str,
        workers: Workers,
        flank: int = 0,
        spared: Collection[EffectTable] = (),
    ) -> None:
        self.source, self._chains, self._palindromic = source, chains, palindromic
        self._flank, self._spared = flank, set(spared)
        self._tables = list(dict.fromkeys(tables))
        by_table = self._placements()
        self._loci = [
            place.pairs.loci
            for places in by_table.values()
            for candidate in places
            for place in filter(None, (candidate, candidate.authors))
        ]
        ids = [_ids_needed(table, places) for table, places in by_table.items()]
        self._loci.append(self._locate(ids, workers))
        routes = self._by_positions_in(self._list(workers), by_table, workers)
        # Looking for IDs costs another scan, so it waits until the positions have failed.
        doubtful = [table for table, route in routes.items() if route and not route.finds_enough]
        located = self._locate([named(table.rows.ids) for table in doubtful], workers)
        if len(located) and not is_among(located, self.variants.loci).all():
            self._loci.append(located)
            routes = self._by_positions_in(self._list(workers), by_table, workers)
        self._finish(routes, workers)

    def _placements(self) -> _Placements:
        return {table: placements(table, self.source.build, self._chains) for table in self._tables}

    def _locate(self, ids: list[Strings], workers: Workers) -> Indices:
        if not sum(map(len, ids)):
            return np.zeros(0, np.int64)
        return self.source.locate(join_strings(ids), workers)

    def _list(self, workers: Workers) -> Variants:
        self.wanted = Wanted(list(self._loci), self._flank)
        return self.source.variants(self.wanted, workers)

    def _by_positions_in(
        self, variants: Variants, places: _Placements, workers: Workers
    ) -> _Routes:
        self.variants = variants
        variants.pairs  # noqa: B018  (once, before the threads need it)
        routes = workers.map(lambda item: self._by_positions(*item), places.items())
        return dict(zip(places, routes, strict=True))

    def _finish(self, routes: _Routes, workers: Workers) -> None:
        matches = workers.map(lambda table: self._match(table, routes.pop(table)), self._tables)
        self._matches = dict(zip(self._tables, matches, strict=True))

    def match_again(self, variants: Variants, workers: Workers) -> None:
        """Match the first tables with the source's new listing."""
        self._finish(self._by_positions_in(variants, self._placements(), workers), workers)

    def widen(self, table: EffectTable, workers: Workers) -> None:
        """List the variants at another table's positions, too."""
        for place in placements(table, self.source.build, self._chains):
            loci = place.pairs.loci[: len(table)] - table.shifts.loci
            listed = self.wanted.covers(loci, table.rows.other_allele)
            if (missed := ~listed & (place.status == Status.USED)).any():
                self._loci.append(loci[missed])
                self.match_again(self._list(workers), workers)

    def match(self, table: EffectTable, among: Mask | None = None) -> Match:
        """A table that came after the listing can match only what the first tables wanted.

        Its first match can be held to be `among` fewer of the variants.
        """
        if table not in self._matches:
            places = placements(table, self.source.build, self._chains)
            self._matches[table] = self._match(
                table, self._by_positions(table, places, among), among
            )
        return self._matches[table]

    def chromosomes_in(self, match: Match) -> set[int]:
        return chromosomes_among(self.variants.loci[match.variant[match.variant >= 0]])

    def forget(self, table: EffectTable | None) -> None:
        if table is not None:
            self._matches.pop(table, None)

    def rows_near(self, table: EffectTable) -> tuple[Indices, int]:
        """The variants that a table or a bare list of IDs names, and how many of its rows do."""
        if not table.shifts.first.any():
            ids = table.rows.ids
            found = np.count_nonzero(as_mask(pc.is_in(ids, self.variants.ids)))
            return np.flatnonzero(as_mask(pc.is_in(self.variants.ids, named(ids)))), int(found)
        # With the rivals at each position, the store will match as the genotypes do.
        found = np.count_nonzero(self.match(table).variant >= 0)
        return np.flatnonzero(self.around(table)), int(found)

    def around(self, table: EffectTable) -> Mask:
        """The variants at the positions where the table matched."""
        matched, loci = self.match(table).variant, self.variants.pairs.loci
        return is_among(loci, loci[matched[matched >= 0]])

    def _match(self, table: EffectTable, route: _Route | None, among: Mask | None = None) -> Match:
        variants = self.variants
        match, place = self._or_by_ids(table, route, among)
        match, followed = self._follow_chain(table, match, place, among)
        match = reread_indels(table, variants, match)
        order = expected_order(table, variants, match, self.source.ref_trusted)
        match = settle_ties(table, variants, match, order)
        match = drop_contested(table, variants, match, order)
        suspect = may_be_inverted(table, variants, match, self.source.build, followed)
        # Between builds, REF and ALT may have changed places.
        as_authored = not match.is_harmonized or table.build == table.harmonized_build
        if place and as_authored and not place.lifted:
            against = against_proven_order(table, variants, match, order)
            match = drop_mirrors(table, variants, match, order, against)
            suspect |= against & order.declared
        match = apply_strand_rule(table, variants, match, self._palindromic, suspect)
        return _with_faults_of(variants, match)

    def _by_positions(
        self, table: EffectTable, places: list[Placement], among: Mask | None = None
    ) -> _Route | None:
        """The surest reading of the positions that finds enough rows, or else the best."""
        best = None
        for place in places:
            match = drop_chance_matches(table, self._at(table, place, among))
            if (missed := place.by_id & ~match.used).any():
                by_id = match_ids(table, self.variants, among, missed)
                match = overlaid(match, by_id, by_id.used)
            if best is None or _finds_more(table, match, best.match):
                best = _Route(match, place, places[0].certain or _finds_enough(table, match))
            if best.finds_enough:
                break
        return best

    def _or_by_ids(
        self, table: EffectTable, route: _Route | None, among: Mask | None
    ) -> tuple[Match, Placement | None]:
        if route and route.finds_enough:
            return route.match, route.place
        # IDs such as 1:12345 belong to a build, too.
        match = drop_chance_matches(table, match_ids(table, self.variants, among))
        if route and not _finds_more(table, match, route.match):
            return route.match, route.place
        if not (route or at_least(table, match.used, 1) or table in self._spared):
            self._refuse_other_build(table)
        return match, None

    def _at(self, table: EffectTable, place: Placement, among: Mask | None) -> Match:
        return match_positions(table, place, self.variants, among, self.source.ref_trusted)

    def _follow_chain(
        self, table: EffectTable, match: Match, place: Placement | None, among: Mask | None
    ) -> tuple[Match, Mask]:
        """Also the rows whose variant a chain leads to from the author's position."""
        lifted = place and (place.authors if match.is_harmonized else place)
        if lifted is None or lifted.inverted is None or not match.found:
            return match, np.zeros(len(table), bool)
        if lifted is not place and lifted.inverted.any():
            # The Catalog moves a row into an inverted stretch without complementing it.
            moved = table.written_loci(False) != table.written_loci(True)
            turned = self._at(table, lifted, among)
            better = table.shifts.is_snp | (turned.status == Status.USED)
            match = overlaid(match, turned, lifted.inverted & moved & better)
        return match, lifted.pairs.loci[: len(table)] == self.variants.pairs.loci[match.variant]

    def _refuse_other_build(self, table: EffectTable) -> None:
        builds = sorted({table.build or "", table.harmonized_build or ""} - {""})
        if builds and self.source.build and self.source.build not in builds:
            raise InputError(
                f"{table.path} is on build {' and '.join(builds)}, but {self.source.name} is on "
                f"{self.source.build}, and they share no variant IDs. Give a chain file between "
                "the builds with --chain."
            )


def named(ids: Strings) -> Strings:
    return ids.filter(from_numpy(~is_missing(ids)))


def _ids_needed(table: EffectTable, places: list[Placement]) -> Strings:
    if not places:
        return named(table.rows.ids)
    rows = np.flatnonzero(np.logical_or.reduce([each.by_id for each in places]))
    return named(take(table.rows.ids, rows))


def _finds_enough(table: EffectTable, match: Match) -> bool:
    return excess(table, match.variant >= 0, _GOOD_SHARE, match.status != Status.NOT_AUTOSOMAL) >= 0


def _finds_more(table: EffectTable, match: Match, best: Match) -> bool:
    return excess(table, match.used, _CLEARLY_MORE, best.used) > 0


def _with_faults_of(variants: Variants, match: Match) -> Match:
    """A record that cannot be used, such as one that failed its filter, lends its status."""
    if variants.usable.all():
        return match
    faulty = (match.variant >= 0) & ~variants.usable[match.variant]
    return replace(match, status=np.where(faulty, variants.status[match.variant], match.status))


def matched_chromosomes(tables: Collection[EffectTable], searches: Sequence[Search]) -> set[int]:
    """Those on which a row matched in any population."""
    matched = (
        search.chromosomes_in(search.match(table)) for search in searches for table in tables
    )
    return set().union(*matched)
