"""Put a score beside its effects: which variables it uses, and with what values."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from portab.align.variables import Located
from portab.arrays import Array, Floats, Indices, Mask, as_index
from portab.errors import InputError
from portab.tables.status import Status


@dataclass(frozen=True)
class Effects:
    """One table's values for a score's variables; 0 where it lists none."""

    located: Located
    values: Floats
    listed: Mask
    se: Floats | None
    n: Floats | None
    draws: Floats | None

    @property
    def is_marginal(self) -> bool:
        return self.located.table.kind == "marginal"


@dataclass(frozen=True, eq=False)
class AlignedScore:
    name: str
    variables: Indices  # ascending
    weights: Floats
    in_score: Mask
    effects: Mapping[str, Effects]  # under "source" and "target"; one object if they share a table
    score: Located
    status: Mapping[Located, Array]  # of the rows of each table, for this score
    missed_by: Array  # [score rows]: bit 0 if the source effects lack it, bit 1 if the target's do


def align_score(
    name: str,
    score: Located,
    tables: Mapping[str, Located],
    variables: int,
    variants: int,
    *,
    keeps_unestimated: bool = False,
    rare: Mapping[Located, Indices] | None = None,
) -> AlignedScore:
    """`variables` and `variants` are how many there are, the latter in the last population.

    With `keeps_unestimated`, a score row stays even if a GWAS gives no estimate for it.
    Without, it does only if it is among the score's rows that are `rare` where that GWAS was done.
    """
    effect_tables = list(dict.fromkeys(tables.values()))
    status = {each: each.status.copy() for each in (score, *effect_tables)}

    def marked(located: Located, rows: Mask) -> Mask:
        marks = np.zeros(variants + 1, bool)  # the spare last place takes the rows without one
        marks[located.variant[as_index(rows)]] = True
        marks[-1] = False
        return marks

    listed = {each: marked(each, each.status == Status.USED) for each in status}
    # A row that is there but unusable gives an unknown value, which is not the same as zero.
    spoiled = {
        each: marked(each, (each.status != Status.USED) & (each.status != Status.NOT_IN_SCORE))
        & ~listed[each]
        for each in status
    }
    unknown = {
        each: spoiled[each] | (listed[score] & ~listed[each] & (each.table.kind != "causal"))
        for each in effect_tables
    }
    for each in effect_tables:
        if each.table.kind == "marginal":
            unestimated, status[each] = _pair_marginal(score, each, listed[score], variables)
            unknown[each] |= marked(score, unestimated)
            excused = np.full(variants + 1, keeps_unestimated)
            excused[score.variant[(rare or {}).get(each, [])]] = True
            surplus = (excused & marked(score, unestimated))[each.variant]
            status[each][surplus & (status[each] == Status.USED)] = Status.CONFLICTING
            unknown[each] &= ~excused
    no_effect = np.logical_or.reduce([np.zeros(variants + 1, bool), *unknown.values()])
    missed_by = np.zeros(len(score.status), np.uint8)
    for side, each in tables.items():
        if unknown[each].any():
            missed_by |= unknown[each][score.variant].view(np.uint8) << (side == "target")

    def leave_out(located: Located, marks: Mask, reason: Status) -> None:
        if marks.any():
            status[located][marks[located.variant] & (status[located] == Status.USED)] = reason

    leave_out(score, no_effect, Status.NO_EFFECT)
    for each in effect_tables:
        leave_out(each, spoiled[score] | (no_effect & listed[score]), Status.LEFT_SCORE)
        leave_out(each, no_effect, Status.NO_EFFECT)
    # Where a joint table is silent the effect is unknown, and zero would pass for a difference.
    for ours, theirs in itertools.permutations(effect_tables, 2):
        if theirs.table.kind == "joint":
            leave_out(ours, listed[ours] & ~listed[theirs], Status.ONE_TABLE_ONLY)

    rows = {each: as_index(status[each] == Status.USED) for each in status}
    used = np.zeros(variables, bool)
    for each in status:
        used[each.variable[rows[each]]] = True
    place, count = np.cumsum(used) - 1, int(np.count_nonzero(used))
    aligned = {each: _effects(each, rows[each], place, count) for each in status}
    if not keeps_unestimated:
        _refuse_mixed_kinds([aligned[each] for each in effect_tables], aligned[score])
    effects = {side: aligned[each] for side, each in tables.items()}
    weights, in_score = aligned[score].values, aligned[score].listed
    return AlignedScore(
        name, np.flatnonzero(used), weights, in_score, effects, score, status, missed_by
    )


def _pair_marginal(
    score: Located, gwas: Located, in_score: Mask, variables: int
) -> tuple[Mask, Array]:
    """The score's rows that lack exactly one estimate, and the status of the GWAS's rows.

    Marginal estimates do not add up, and at a multiallelic site one for ALT is not one for REF.
    """
    scored = np.zeros(variables + 1, bool)
    scored[score.variable] = True
    usable = gwas.status == Status.USED
    paired = usable & in_score[gwas.variant] & scored[gwas.variable]
    estimates = np.bincount(gwas.variable[paired], minlength=variables + 1)
    status = np.where(usable & ~paired, Status.NOT_IN_SCORE, gwas.status).astype(np.uint8)
    return (score.status == Status.USED) & (estimates[score.variable] != 1), status


def _effects(located: Located, rows: Mask | slice, place: Indices, count: int) -> Effects:
    table, places, sign = located.table.rows, place.take(located.variable[rows]), located.sign[rows]

    def total(values: Floats) -> Floats:
        # Rows that set REF against different ALTs count the same allele, and add up.
        return np.bincount(places, values, count).astype(np.float64, copy=False)

    listed = np.zeros(count, bool)
    listed[places] = True
    se = n = draws = None
    if table.se is not None:
        se = np.sqrt(total(table.se[rows] ** 2))
    if table.n is not None:
        n = np.full(count, np.nan)
        n[places] = table.n[rows]
    if table.draws is not None:
        draws = np.array([total(draw[rows] * sign) for draw in table.draws.T])
    return Effects(located, total(table.effect[rows] * sign), listed, se, n, draws)


def _refuse_mixed_kinds(effects: list[Effects], score: Effects) -> None:
    marginal = [each for each in effects if each.is_marginal]
    for each in effects:
        if marginal and not each.is_marginal and (each.listed & ~score.listed).any():
            raise InputError(
                f"{each.located.table.path} gives effects outside the score, but the marginal "
                f"effects of {marginal[0].located.table.path} reach only the score's variants, so "
                "the two genetic values would not be comparable. Give a GWAS for both "
                "populations, or use --source-effects weights."
            )
