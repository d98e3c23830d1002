"""A GWAS omits the variants that are rare in its people. Their loss is one of frequency."""

from collections.abc import Mapping

import numpy as np

from portab.align.variables import Located
from portab.arrays import Indices, distinct, is_among
from portab.genome import chromosomes_of
from portab.ld.sweep import Sweep
from portab.tables.status import Status

_RARE = 0.01  # the minor frequency under which studies commonly leave a variant out


def rare_and_unestimated(
    score: Located,
    effects: Mapping[str, Located],
    sweeps: Mapping[str, Sweep],
    loci: Indices,
    chromosome: int | None,
) -> dict[Located, Indices]:
    """For each GWAS, the score's rows that it lacks and that are rare in its side's population."""
    rare = {}
    for side, gwas in effects.items():
        if gwas.table.kind != "marginal" or side not in sweeps:
            continue
        rows = np.flatnonzero(score.status == Status.USED)
        rows = rows[~is_among(score.variant[rows], gwas.variant[gwas.status == Status.USED])]
        if chromosome:
            rows = rows[chromosomes_of(loci[score.variable[rows]]) == chromosome]
        if len(rows):
            (moments,) = sweeps[side].describe(distinct(score.variable[rows])).moments
            rare[gwas] = rows[moments.take(score.variable[rows]).minor_frequency < _RARE]
    return rare
