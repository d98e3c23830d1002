"""How the populations cover a table: by chromosome, and by how rare its variants are."""

import numpy as np

from portab.align.match import Match
from portab.align.variables import Located
from portab.alleles import UNKNOWN
from portab.arrays import Floats, Indices, Mask
from portab.arrow import take
from portab.files.cells import is_any
from portab.genome import NOT_AUTOSOMAL, chromosomes_of
from portab.model.sums import Outcome
from portab.tables.effects import EffectTable
from portab.tables.status import Status

# Of a genotype's variance. The first bin is for fixed variants.
_VARIANCE_EDGES = [1e-12, *0.5 ** np.arange(10, 3, -1), 0.09, 0.125, 0.18, 0.25, 0.33, 0.42]
_IGNORED = len(Outcome)
_OUTCOME_OF_STATUS = np.full(len(Status), Outcome.FOUND, np.uint8)
_OUTCOME_OF_STATUS[[Status.ALLELE_MISMATCH, Status.CHANCE_MATCH]] = Outcome.OTHER_ALLELES
_OUTCOME_OF_STATUS[[Status.ABSENT, Status.NO_POSITION]] = Outcome.ABSENT
_OUTCOME_OF_STATUS[Status.NOT_LIFTED : Status.LIFT_COLLISION + 1] = _IGNORED
_OUTCOME_OF_STATUS[Status.NOT_AUTOSOMAL] = _IGNORED


def by_chromosome(located: Located, own: Mask) -> Floats:
    """[populations, chromosomes, outcomes] of the `own` rows, on the chromosome that they state."""
    counts = {match: _outcomes(located.table, match, own) for match in set(located.matches)}
    return np.array([counts[match] for match in located.matches], float)


def _outcomes(table: EffectTable, match: Match, own: Mask) -> Indices:
    outcome, shape = _OUTCOME_OF_STATUS.take(match.status), (NOT_AUTOSOMAL + 1, _IGNORED + 1)
    # Nearly any base fits some strand, so such a flip says nothing of the build.
    flipped = np.flatnonzero(match.flipped)
    outcome[flipped[table.rows.take(flipped).shifts().second == UNKNOWN]] = Outcome.OTHER_ALLELES
    unlike = np.flatnonzero(match.status == Status.ALLELE_MISMATCH)
    outcome[unlike[is_any(take(table.rows.effect_allele, unlike), "1234")]] = Outcome.NUMBERED
    outcome[~own | (table.rows.status != Status.USED)] = _IGNORED
    cells = chromosomes_of(table.written_loci(match.is_harmonized)) * shape[1] + outcome
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)[:, :_IGNORED]


def by_rarity(variances: Floats) -> Floats:
    """[bins] of the variances that are known."""
    up_to = [np.count_nonzero(variances <= edge) for edge in (*_VARIANCE_EDGES, np.inf)]
    return np.diff(np.array(up_to, float), prepend=0)
