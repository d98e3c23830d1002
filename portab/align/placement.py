"""Where a table's rows may lie on a population's build."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from portab.align.chain import Chain
from portab.alleles import (
    AllelePairs,
    allele_code,
    clean_allele,
    complement,
    reverse_complement,
    trim,
)
from portab.arrays import Array, Indices, Mask, distinct, is_among, repeated
from portab.genome import NOT_AUTOSOMAL, chromosomes_of, is_placed
from portab.tables.effects import EffectRows, EffectTable
from portab.tables.status import Status

ANY_REF, SHORT_REF, LONG_REF = 0, 1, 2
HARMONIZED = "harmonized position"


@dataclass(frozen=True)
class Placement:
    """Candidates: one for each row, in order, and then any second ones."""

    route: str  # for reports
    build: str | None  # of the candidates' loci
    certain: bool  # the builds are known to agree
    pairs: AllelePairs  # effect allele first
    status: Array  # [rows]: why a row has no position
    by_id: Mask  # [rows]: those to look up by ID if the position fails
    second_rows: Indices  # the rows of the second candidates
    ref_form: Array | None = None  # [candidates]: which allele of an indel must be REF
    inverted: Mask | None = None  # [rows], if a chain was used: those that it turned round
    # Of the Catalog's positions: the author's, lifted to the same build, which show the strand.
    authors: "Placement | None" = None

    @property
    def lifted(self) -> bool:
        return self.inverted is not None


def placings(rows: EffectRows) -> list[Indices]:
    """The loci of each pair of columns that the table has: the author's, and the Catalog's."""
    return [loci for loci in (rows.loci, rows.harmonized_loci) if loci is not None]


def unplaced_status(loci: Indices) -> Array:
    status = np.zeros(len(loci), np.uint8)
    bad = np.flatnonzero(~is_placed(loci))
    elsewhere = chromosomes_of(loci[bad]) == NOT_AUTOSOMAL
    status[bad] = np.where(elsewhere, Status.NOT_AUTOSOMAL, Status.NO_POSITION)
    return status


def placements(table: EffectTable, build: str | None, chains: Sequence[Chain]) -> list[Placement]:
    """Every reading of the positions that no known build contradicts, the surest first."""
    written = []
    for route, loci, their_build in (
        (HARMONIZED, table.rows.harmonized_loci, table.harmonized_build),
        ("position", table.rows.loci, table.build),
    ):
        if loci is not None and (status := unplaced_status(loci)).min(initial=1) == Status.USED:
            # Where the Catalog could not map a row, its ID is in doubt as well.
            by_id = (status == Status.NO_POSITION) & (route != HARMONIZED)
            moves = table.shifts.loci
            pairs = replace(table.shifts, loci=loci + moves if moves.any() else loci)
            certain = build is not None and build == their_build
            written.append(
                Placement(route, their_build, certain, pairs, status, by_id, np.zeros(0, np.int64))
            )
    if len(written) == 2 and table.build != table.harmonized_build:
        for chain in _fitting(chains, table.build, table.harmonized_build)[:1]:
            written[0] = replace(written[0], authors=_lifted(table, written[1], chain, build))
    if certain_ones := [each for each in written if each.certain]:
        return [_with_anchors(certain_ones[0])]
    found = [_with_anchors(each) for each in written if None in (each.build, build)]
    for each in written:
        for chain in _fitting(chains, each.build, build):
            found.append(_lifted(table, each, chain, build))
    return sorted(found, key=lambda each: not each.certain)


def _with_anchors(written: Placement) -> Placement:
    """The Catalog often puts an indel at its first changed base, where a VCF has the one before."""
    if written.route != HARMONIZED or not written.pairs.is_indel.any():
        return written
    indels = written.pairs.is_indel & (written.status == Status.USED)
    rows = np.flatnonzero(indels)
    pairs = written.pairs.take(np.concatenate([np.arange(len(indels)), rows]))
    pairs.loci[len(indels) :] -= 1
    ref_form = np.full(len(pairs.loci), ANY_REF, np.int8)
    return replace(written, pairs=pairs, by_id=indels, second_rows=rows, ref_form=ref_form)


def _fitting(chains: Sequence[Chain], old: str | None, new: str | None) -> list[Chain]:
    """The chains that may lead from one build to the other; run backwards if none leads there."""

    def fits(chain: Chain) -> bool:
        ends = ((chain.from_build, old), (chain.to_build, new))
        return all(None in pair or pair[0] == pair[1] for pair in ends)

    both_ways = [*chains, *(chain.inverse for chain in chains)]
    if None in (old, new) or any(chain.from_build is None for chain in chains):
        return list(filter(fits, both_ways))
    return list(filter(fits, both_ways))[:1]


def _lifted(table: EffectTable, written: Placement, chain: Chain, build: str | None) -> Placement:
    old = written.pairs
    loci, minus, status = chain.lift(old.loci)
    status = np.where(written.status == Status.USED, status, written.status)
    landed = chain.lift(distinct(old.loci))[0]
    collided = is_among(loci, landed[repeated(landed)]) & (status == Status.USED)
    status[collided] = Status.LIFT_COLLISION
    loci[status != Status.USED] = 0
    codes = (old.first, old.second, old.first_written, old.second_written)
    pairs = AllelePairs(loci, *(np.where(minus, complement(each), each) for each in codes))

    # On the minus strand the base before an indel is another one, and which depends on whether
    # the genome holds the longer allele.
    longer = np.flatnonzero(minus & ~old.is_snp & (status == Status.USED))
    indels = longer[old.is_indel[longer]]
    pairs = pairs.take(np.concatenate([np.arange(len(loci)), indels]))
    ref_form = np.full(len(pairs.loci), ANY_REF, np.int8)
    second_of = dict(zip(indels.tolist(), range(len(loci), len(pairs.loci)), strict=True))
    for row in longer.tolist():
        texts = (table.rows.effect_allele[row].as_py(), table.rows.other_allele[row].as_py())
        alleles = [x and reverse_complement(x) for x in trim(*map(clean_allele, texts))[1:]]
        length = max(len(allele or "") for allele in alleles)
        moves = {row: (length - 1, ANY_REF)}
        if row in second_of:
            moves = {row: (1, SHORT_REF), second_of[row]: (length + 1, LONG_REF)}
        for place, (back, ref_form[place]) in moves.items():  # noqa: B020
            pairs.loci[place] -= back
            pairs.first[place], pairs.second[place] = map(allele_code, alleles)
    by_id = written.by_id.copy()
    by_id[longer] = True
    route = f"{written.route}, lifted from {chain.from_build or 'another build'}"
    certain = None not in (written.build, build, chain.from_build)
    return Placement(route, chain.to_build, certain, pairs, status, by_id, indels, ref_form, minus)
