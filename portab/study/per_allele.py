"""Effects that a table gives per standard deviation of the genotype, made per allele."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from portab.align.variables import Located
from portab.arrays import Indices, distinct
from portab.errors import InputError
from portab.genome import AUTOSOMES, chromosomes_of
from portab.ld.sweep import Sweep
from portab.study.inputs import Inputs
from portab.study.needs import SHARED
from portab.tables.effects import EffectTable
from portab.tables.status import Status


def made_per_allele(
    inputs: Inputs, sweeps: Mapping[str, Sweep], loci: Indices
) -> dict[EffectTable, Located]:
    """`sweeps` are by side, and read genotypes only for a table that lacks frequencies."""
    shared = "source" if "source" in sweeps else "target"
    sides = {pairing.score: "source" for pairing in inputs.pairings}
    for pairing in inputs.pairings:
        for role, table in pairing.effects.items():
            if role == SHARED or role in inputs.needs.effects:
                sides[table] = shared if role == SHARED else role
    converted = {
        table: _per_allele(inputs.located[table], sweeps.get(side), loci, inputs.chromosome)
        for table, side in sides.items()
        if table.per_genotype_sd
    }
    return {**inputs.located, **converted}


def _per_allele(located: Located, sweep: Sweep | None, loci: Indices, only: int | None) -> Located:
    """By the table's own frequencies where it has them, since a study is larger than a panel."""
    table, status = located.table, located.status.copy()
    rows, used = table.rows, np.flatnonzero(status == Status.USED)
    sd = np.full(len(rows), np.nan) if rows.stated_sd is None else rows.stated_sd.copy()
    chromosomes = chromosomes_of(loci[located.variable[used]])
    sd[used[chromosomes > AUTOSOMES[-1]]] = np.nan  # on X the variance is not 2pq
    unstated = used[np.isnan(sd[used]) & (only is None or chromosomes == only)]
    if len(unstated):
        if sweep is None:
            raise InputError(
                f"{table.path}: its effects are per standard deviation of the genotype in the "
                "source. Give --source, or name its frequencies with --columns frequency=NAME."
            )
        variables = located.variable[unstated]
        (moments,) = sweep.describe(distinct(variables)).moments
        sd[unstated] = moments.take(variables).sd(sweep.rules.hwe)
    fixed = used[sd[used] == 0]
    # In a GWAS it stays: a variant that does not vary adds nothing to the covariance there.
    if table.kind != "marginal":
        status[fixed] = Status.FIXED
    per_sd = np.where(sd > 0, sd, np.inf)
    rows = replace(
        rows,
        effect=rows.effect / per_sd,
        se=None if rows.se is None else rows.se / per_sd,
        draws=None if rows.draws is None else rows.draws / per_sd[:, None],
    )
    return replace(
        located,
        table=replace(table, rows=rows, per_genotype_sd=False),
        status=status,
        variable=np.where(status == Status.USED, located.variable, -1),
    )
