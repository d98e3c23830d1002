"""The variants along the genome that may be causal, as variables of their own.

They can be ten million, so they are numbered apart from the variables of a score's forms.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from portab.align.absent import as_table
from portab.align.search import Search
from portab.align.variables import Counted, Located, locate
from portab.arrays import Floats, Indices, Mask, is_among
from portab.genotypes.variants import Variants
from portab.model.causal.inputs import FLANK
from portab.parallel import Workers, release_memory
from portab.tables.effect_reader import EffectReader, Needed
from portab.tables.effects import EffectTable
from portab.tables.status import Status


@dataclass(frozen=True, eq=False)
class WholeGwas:
    """By variable. NaN where it has no row, or several: marginal estimates do not add up."""

    effects: Floats
    standard_errors: Floats
    per_genotype_sd: bool
    rows: int
    weak_rows: int  # within a standard error of 0


@dataclass(frozen=True, eq=False)
class Nearby:
    counted: Sequence[Counted]  # by side
    loci: Indices  # of each variable, in the target
    is_variant: Mask  # by variable: it is the ALT of one of the source's variants
    lacked: Indices  # the source's variants that the target's file lacks
    scores: Mapping[EffectTable, Located]
    source_gwas: WholeGwas | None


def locate_nearby(
    scores: Sequence[EffectTable],
    source_gwas: EffectTable | None,
    searches: Sequence[Search],
    workers: Workers,
) -> Nearby:
    tables = [*scores] if source_gwas is None else [*scores, source_gwas]
    if searches[0] is searches[-1]:
        counted, located = locate(tables, searches, workers)
        own, is_variant = _with_other_variants(counted[0], searches[0].variants)
        counted, lacked = [own, own], np.zeros(0, np.int64)
    else:
        listed = as_table(searches[0], searches[0].match(scores[0]).build)
        counted, (variants, *located) = locate([listed, *tables], searches, workers)
        is_variant = np.zeros(len(counted[0]), bool)
        is_variant[variants.variable[variants.variable >= 0]] = True
        lacked = np.flatnonzero(variants.status == Status.ABSENT)
    for search in searches:  # ten million rows would outlive their use
        search.forget(source_gwas)
    release_memory()
    return Nearby(
        counted,
        searches[-1].variants.loci[counted[-1].variant],
        is_variant,
        lacked,
        dict(zip(scores, located, strict=False)),
        None if source_gwas is None else _by_variable(located[-1], len(counted[0])),
    )


def weak_rows(table: EffectTable) -> int:
    rows = table.rows
    return 0 if rows.se is None else int(np.count_nonzero(np.abs(rows.effect) < rows.se))


def _by_variable(located: Located, count: int) -> WholeGwas:
    table, used = located.table, located.status == Status.USED
    used &= (np.bincount(located.variable + 1) == 1)[located.variable + 1]
    effects, errors = np.full((2, count + 1), np.nan)  # the last place takes the other rows
    variable = np.where(used, located.variable, count)
    effects[variable] = table.rows.effect * located.sign
    errors[variable] = np.nan if table.rows.se is None else table.rows.se
    return WholeGwas(effects[:-1], errors[:-1], table.per_genotype_sd, len(table), weak_rows(table))


def _with_other_variants(counted: Counted, variants: Variants) -> tuple[Counted, Mask]:
    """Where both sides share a file, its variants need no matching."""
    others = variants.usable.copy()
    others[counted.variant[~counted.ref]] = False
    variant = np.append(counted.variant, np.flatnonzero(others))
    ref = np.append(counted.ref, np.zeros(np.count_nonzero(others), bool))
    return Counted(variant, ref), ~ref


def within_source_gwas(score: Located, loci: Indices, nearby: Nearby | None) -> Located:
    """Without the rows in stretches of which the source's GWAS says nothing, as X often is.

    They would add to the score's variance and not to its covariance. `loci` are by variable.
    """
    if not (nearby and nearby.source_gwas):
        return score
    tested = nearby.loci[~np.isnan(nearby.source_gwas.effects)]
    rows = np.flatnonzero(score.variable >= 0)
    far = rows[~is_among(loci[score.variable[rows]], tested, within=FLANK)]
    status, variable, lacking = score.status.copy(), score.variable.copy(), score.lacking.copy()
    status[far], variable[far], lacking[far] = Status.NO_EFFECT, -1, 1  # the source's bit
    return replace(score, status=status, variable=variable, lacking=lacking)


def _cut_down(gwas: EffectTable, kept: Mask) -> EffectTable:
    """As if only those rows had been needed when it was read."""
    edges = np.cumsum([file.rows for file in gwas.files])[:-1]
    by_file = np.split(gwas.rows.lines.to_array().astype(np.uint32), edges)
    parts = zip(gwas.files, np.split(kept, edges), by_file, strict=True)
    files = [
        replace(file, rows=int(own.sum()), skipped_lines=lines[~own]) for file, own, lines in parts
    ]
    return replace(gwas, rows=gwas.rows.take(np.flatnonzero(kept)), files=files)


def read_whole_gwas(
    reader: EffectReader,
    needed: Needed,
    scores: Sequence[EffectTable],
    searches: Sequence[Search],
    workers: Workers,
) -> tuple[Nearby, EffectTable]:
    """The nearby variants with the source's GWAS at each, and its rows that the scores need."""
    release_memory()
    gwas = reader.read(workers, is_score=False)
    near_scores = _cut_down(gwas, needed(gwas.rows))
    # Away from the scores, only the effects and their standard errors are read.
    rows = replace(gwas.rows, n=None, frequency=None, cases=None, controls=None)
    gwas = replace(gwas, rows=rows)
    release_memory()
    return locate_nearby(scores, gwas, searches, workers), near_scores
