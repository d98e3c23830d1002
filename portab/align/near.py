"""The rows of a GWAS that lie near a score, since the whole may not fit in memory."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

from portab.align.chain import Chain, lifted_both_ways
from portab.align.parts import TablePart, part_of, sample_of
from portab.align.placement import placings
from portab.align.search import Search, named
from portab.arrays import Indices, Mask, Strings, distinct
from portab.arrow import take
from portab.files.cells import join_strings
from portab.files.id_set import IdSet
from portab.genome import is_placed
from portab.genotypes.records import Wanted
from portab.tables.effect_reader import Needed
from portab.tables.effects import EffectRows, EffectTable


def near_scores(
    scores: Sequence[EffectTable], searches: Sequence[Search], chains: Sequence[Chain]
) -> Needed:
    """A filter for the rows of a GWAS that could match a score's variants, on any build."""
    return _filter([key for score in scores for key in _keys(score, searches)], chains)


def parts_for_scores(
    gwas: EffectTable,
    scores: Sequence[EffectTable],
    searches: Sequence[Search],
    chains: Sequence[Chain],
) -> list[TablePart]:
    """For each score the rows that it would have kept alone, matched as they would be then.

    Strand and build are judged from all of a table's rows, so rows kept for another score could
    change this one's result. Scores of the same variants share a part.
    """
    parts, made = [], dict[bytes, TablePart]()
    for score in scores:
        chosen, sample = np.ones(len(gwas), bool), None
        if len(scores) > 1:
            chosen = near_scores([score], searches, chains)(gwas.rows)
        if (drawn := sample_of(score)) is not None:
            sample = _filter(list(_keys(score, searches, np.flatnonzero(drawn))), chains)(gwas.rows)
        among = [search.around(score) for search in searches]
        masks = [chosen, *among] if sample is None else [chosen, *among, sample]
        key = hashlib.sha256(np.packbits(np.concatenate(masks)).data).digest()
        if key not in made:
            made[key] = part_of(gwas, chosen, sample)
            for search, variants in zip(searches, among, strict=True):
                search.match(made[key], variants)
        parts.append(made[key])
    return parts


def _keys(
    score: EffectTable, searches: Sequence[Search], chosen: Indices | None = None
) -> Iterator[tuple[list[Indices], Strings]]:
    """The loci and IDs of the score's rows, and those of the variants that they match."""
    rows = score.rows if chosen is None else score.rows.take(chosen)
    yield placings(rows), rows.ids
    for search in searches:
        matched = search.match(score).variant[slice(None) if chosen is None else chosen]
        matched, variants = matched[matched >= 0], search.variants
        yield [variants.loci[matched], variants.pairs.loci[matched]], take(variants.ids, matched)


def _filter(keys: Sequence[tuple[list[Indices], Strings]], chains: Sequence[Chain]) -> Needed:
    loci = np.concatenate([np.zeros(0, np.int64), *(part for parts, _ in keys for part in parts)])
    loci = np.concatenate([loci, *lifted_both_ways(loci, chains)])
    wanted = Wanted([distinct(loci[is_placed(loci)])])
    wanted.loci  # noqa: B018  (once, before the threads need it)
    names = IdSet(named(join_strings(ids for _, ids in keys)))

    def needed(rows: EffectRows) -> Mask:
        keep = names.may_hold(rows.ids)
        for placing in placings(rows):
            keep |= wanted.covers(placing, rows.effect_allele)
        return keep

    return needed
