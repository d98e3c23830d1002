"""Made-up people whose correlations are a store's, for estimators that need genotypes.

A block of n people has rank under n, so R = F F' with F = R Ω (Ω' R Ω)^(-1/2) for a random Ω of
that many columns (Nyström). F times orthonormal, centred rows is then a panel with that R.
"""

import numpy as np

from portab.arrays import Array, Floats, Indices, groups
from portab.ld.moments import Moments, MomentTable
from portab.ld.population import Population

_ROUNDING = 1e-6  # of an eigenvalue, against the largest: stores hold float32


def stand_ins(
    population: Population, variables: Indices, labels: Indices, people: int
) -> tuple[Array, Moments]:
    """Standardized genotypes [variables, people] as float32, and their moments.

    `labels` give each variable's block. Blocks are uncorrelated while their ranks add up to under
    `people`, and else have the chance LD that real people would.
    """
    generator = np.random.default_rng(0)
    standardized = np.zeros((len(variables), people), np.float32)
    moments, used = MomentTable(len(variables)), 0
    for rows in groups(labels):
        panel = population.panel(variables[rows])
        moments.put(rows, panel.moments)
        count = min(len(rows), people - 1)
        probes = np.eye(count) if count == len(rows) else generator.normal(size=(count, len(rows)))
        pulled = panel.back_project(population.dual(variables[rows], panel.project(probes)))
        sizes, vectors = np.linalg.eigh(probes @ pulled.T)
        kept = sizes > _ROUNDING * max(sizes[-1], 0)
        factor = pulled.T @ (vectors[:, kept] / np.sqrt(sizes[kept]))
        # With more people in the store than here, the factor misses a little of each variance.
        lengths = np.linalg.norm(factor, axis=1, keepdims=True)
        factor /= np.where(lengths > 0, lengths, 1)
        if used + factor.shape[1] < people:
            waves = _waves(used, factor.shape[1], people)
        else:
            waves = _waves(0, factor.shape[1], people)[:, generator.permutation(people)]
        standardized[rows], used = factor @ waves, used + factor.shape[1]
    return standardized, moments.whole()


def _waves(first: int, count: int, people: int) -> Floats:
    """Rows of the cosine transform: orthogonal, centred, and of variance 1."""
    angles = np.outer(np.arange(first, first + count) + 1, np.arange(people) + 0.5) * np.pi / people
    return np.asarray(np.cos(angles) * np.sqrt(2 * (people - 1) / people))
