"""Dense algebra on a few neighbouring variants: joint effects from marginal ones, and noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from portab.arrays import Floats, Indices, Mask, groups

INDEPENDENT_BP = 1_000_000  # variants further apart than this are taken to be in no LD
# A direction with less variance is left to the anchor: a panel cannot estimate it, and what it
# adds to the error is at most this share of what the same effects would add without LD.
EIGENVALUE_CUT = 0.02
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Solution:
    """One population's joint effects: `solved + unresolved @ anchor`, per allele."""

    population: int
    marginal: Floats
    solved: Floats
    unresolved: Floats  # projects onto the effects that this population's LD cannot tell apart
    inverse: Floats  # of the genotype covariance
    factor: Floats  # the noise in `solved` is `factor @ standard normals`
    weak: int  # directions that are nearly, but not exactly, without variance


@dataclass(frozen=True)
class Cluster:
    rows: Indices
    correlations: Floats  # [a, b, rows, rows], for each counterfactual
    factors: Mapping[str, Floats]  # by side, over the same standard normals
    solutions: Mapping[str, Solution] = field(default_factory=dict)


def find_clusters(
    loci: Indices, labels: Indices, among: Indices, gap: int | None, most: int, least_gap: int
) -> list[Indices]:
    """Cut blocks at each gap over `gap` bp, and parts over `most` variants at their widest gap.

    A part stays too large if it has no gap of `least_gap`.
    """
    pending = []
    for block in groups(labels, among):
        block = block[np.argsort(loci[block], kind="stable")]
        pending += np.split(block, np.flatnonzero(np.diff(loci[block]) > (gap or 1 << 31)) + 1)
    found = []
    pending.reverse()
    while pending:
        part = pending.pop()
        gaps = np.diff(loci[part])
        if len(part) <= most or gaps.max() < least_gap:
            found.append(np.sort(part))
            continue
        # Of the widest gaps, the middle one: evenly spaced variants are then halved.
        widest = np.flatnonzero(gaps == gaps.max())
        cut = widest[len(widest) // 2] + 1
        pending += [part[cut:], part[:cut]]
    return found


def counterfactual_correlations(own: Sequence[Floats], measurable: Sequence[Mask]) -> Floats:
    """R of population b, but from a wherever a variant is unmeasurable in b."""
    return np.array(
        [
            [
                np.where(np.outer(known, known), theirs, ours)
                for theirs, known in zip(own, measurable, strict=True)
            ]
            for ours in own
        ]
    )


def solve(
    population: int,
    correlations: Floats,
    sd: Floats,
    marginal: Floats,
    se: Floats,
    n: Floats | None,
) -> Solution:
    """Solve `covariance @ joint = variance * marginal`."""
    sizes, vectors = np.linalg.eigh(correlations)
    kept = vectors[:, sizes > EIGENVALUE_CUT]
    per_allele = 1 / np.where(sd > 0, sd, np.inf)
    inverse = per_allele[:, None] * (kept / sizes[sizes > EIGENVALUE_CUT] @ kept.T) * per_allele
    unresolved = np.eye(len(sd)) - per_allele[:, None] * (kept @ kept.T) * sd
    overlap: Floats | float = 1.0
    if n is not None and (n > 0).all():
        # A variant with fewer samples is taken to have a subset of the other's.
        overlap = np.minimum.outer(n, n) / np.sqrt(np.outer(n, n))
    factor = inverse * (sd**2 * se) @ _root(correlations * overlap)
    weak = np.count_nonzero((sizes > _ROUNDING) & (sizes <= EIGENVALUE_CUT))
    solved = inverse @ (sd**2 * marginal)
    return Solution(population, marginal, solved, unresolved, inverse, factor, int(weak))


def combine(
    solutions: Mapping[str, Solution], known: Mapping[str, Floats], weights: Floats
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Each solved side's joint effects and noise factor.

    What one population cannot resolve comes from the other side's effects, and what neither can
    from the weights. So a variant that is fixed, or in perfect LD, shows no difference in effects.
    """
    alone = {**known, **{side: x.solved + x.unresolved @ weights for side, x in solutions.items()}}
    effects, factors = {}, {}
    for side, each in solutions.items():
        anchor = next((values for other, values in alone.items() if other != side), weights)
        effects[side] = each.solved + each.unresolved @ anchor
        factors[side] = np.hstack(
            [x.factor if x is each else each.unresolved @ x.factor for x in solutions.values()]
        )
    return effects, factors


def regression_noise(correlations: Floats, se: Floats) -> tuple[Floats, Floats]:
    """The noise factor of a multiple regression's effects, and their variance inflation."""
    sizes, vectors = np.linalg.eigh(correlations + np.diag(np.diag(correlations) == 0))
    root = vectors / np.sqrt(np.maximum(sizes, 1e-3))
    inflation = (root**2).sum(axis=1)
    return (se / np.sqrt(inflation))[:, None] * root, inflation


def looks_like_regression(standardized_se: Floats, inflation: Floats) -> bool:
    """In one regression, se² * variance / inflation is the same for every variant."""
    known = standardized_se > 0
    if np.count_nonzero(known) < 2:
        return False
    plain = 2 * np.log(standardized_se[known])
    return bool(np.std(plain - np.log(inflation[known])) < np.std(plain) / 2)


def _root(matrix: Floats) -> Floats:
    sizes, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(sizes, 0))  # type: ignore[no-any-return]
