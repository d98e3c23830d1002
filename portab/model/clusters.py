"""Dense algebra on a few neighbouring variants: joint effects from marginal ones, and noise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from portab.arrays import Floats, Indices, Mask, groups
from portab.ld.moments import Moments

INDEPENDENT_BP = 1_000_000  # variants further apart than this are taken to be in no LD
# A direction with less variance is left to the anchor: a panel cannot estimate it, and what it
# adds to the error is at most this share of what the same effects would add without LD.
EIGENVALUE_CUT = 0.02
_ROUNDING = 1e-5
_EXACT_Z = 1000  # effects this many standard errors from 0 were computed, not estimated
_CLEARLY_BETTER = 0.7


@dataclass(frozen=True)
class Marginal:
    """One GWAS at a cluster's variants, per allele."""

    effects: Floats
    se: Floats  # 0 where the effects are taken as exact
    n: Floats | None

    def take(self, rows: Indices) -> "Marginal":
        return Marginal(self.effects[rows], self.se[rows], None if self.n is None else self.n[rows])


@dataclass(frozen=True)
class Solution:
    """One population's joint effects: `solved + unresolved @ anchor`, per allele."""

    population: int
    marginal: Floats
    solved: Floats
    unresolved: Floats  # projects onto the effects that this population's LD cannot tell apart
    inverse: Floats  # of the genotype covariance
    factor: Floats  # the GWAS noise in `solved` is `factor @ standard normals`
    panel_factor: Floats  # likewise for the noise from the panel's LD
    drift: Floats  # the mean error of `solved`, from inverting noisy LD
    weak: int  # directions that are nearly, but not exactly, without variance


@dataclass(frozen=True)
class Cluster:
    rows: Indices
    correlations: Floats  # [a, b, rows, rows], for each counterfactual
    factors: Mapping[str, Floats]  # by side, over the same standard normals
    panel_factors: Mapping[str, Floats] = field(default_factory=dict)
    solutions: Mapping[str, Solution] = field(default_factory=dict)
    drifts: Mapping[str, Floats] = field(default_factory=dict)  # [b, rows] by side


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


def solving_sd(moments: Moments, hwe: bool, per_sd: bool) -> Floats:
    """The standard deviation of the unit that the tables' effects are for."""
    return moments.varies.astype(float) if per_sd else moments.sd(hwe)


def solve(
    population: int, correlations: Floats, sd: Floats, gwas: Marginal, freedom: float
) -> Solution:
    """Solve `covariance @ joint = variance * marginal`. `freedom` is that of the panel's LD."""
    sizes, vectors = np.linalg.eigh(correlations)
    kept = vectors[:, sizes > EIGENVALUE_CUT]
    per_allele = 1 / np.where(sd > 0, sd, np.inf)
    inverse = per_allele[:, None] * (kept / sizes[sizes > EIGENVALUE_CUT] @ kept.T) * per_allele
    resolved = per_allele[:, None] * (kept @ kept.T) * sd
    solved = inverse @ (sd**2 * gwas.effects)
    overlap: Floats | float = 1.0
    chance = 1 / freedom  # the variance of a correlation's error, where there is no LD
    if gwas.n is not None and (gwas.n > 0).all():
        # A variant with fewer samples is taken to have a subset of the other's.
        overlap = np.minimum.outer(gwas.n, gwas.n) / np.sqrt(np.outer(gwas.n, gwas.n))
        # A panel as large as the GWAS is taken to be its own sample.
        chance = max(0.0, chance - 1 / gwas.n.max())
    if gwas.se.max() * _EXACT_Z <= np.abs(gwas.effects).max():
        chance = 0.0
    mismatch = chance * _mismatch_covariance(correlations, sd * solved)
    return Solution(
        population,
        gwas.effects,
        solved,
        np.eye(len(sd)) - resolved,
        inverse,
        factor=inverse * (sd**2 * gwas.se) @ _root(correlations * overlap),
        panel_factor=inverse * sd @ _root(mismatch),
        drift=chance * ((kept.shape[1] + 1) * solved - 2 * resolved @ gwas.effects),
        weak=int(np.count_nonzero((sizes > _ROUNDING) & (sizes <= EIGENVALUE_CUT))),
    )


def _mismatch_covariance(correlations: Floats, joint: Floats) -> Floats:
    """Of `z * (z' joint) - z² * marginal`, by which one sample upsets the solved equations.

    For normal z, so that an LD store gives what its genotypes give.
    """
    marginal = correlations @ joint
    products, squares = np.outer(marginal, marginal), np.add.outer(marginal**2, marginal**2)
    found: Floats = correlations * (joint @ marginal - 2 * squares)
    return found + products * (1 + 2 * correlations**2)


def combine(
    solutions: Mapping[str, Solution], known: Mapping[str, Floats], weights: Floats
) -> dict[str, Floats]:
    """Each solved side's joint effects.

    What one population cannot resolve comes from the other side's effects, and what neither can
    from the weights. So a variant that is fixed, or in perfect LD, shows no difference in effects.
    """
    alone = {**known, **{side: x.solved + x.unresolved @ weights for side, x in solutions.items()}}
    effects = {}
    for side, each in solutions.items():
        anchor = next((values for other, values in alone.items() if other != side), weights)
        effects[side] = each.solved + each.unresolved @ anchor
    return effects


def solved_cluster(
    rows: Indices, correlations: Floats, solutions: Mapping[str, Solution], overlaps: Floats
) -> Cluster:
    """The noise of the effects that `combine` gives."""

    def combined(factor: Callable[[Solution], Floats]) -> dict[str, Floats]:
        return {
            side: np.hstack(
                [factor(x) if x is own else own.unresolved @ factor(x) for x in solutions.values()]
            )
            for side, own in solutions.items()
        }

    # The LD that solved the effects undoes their drift; any other LD shows it.
    drifts = {
        side: np.outer(1 - _shared_chance(correlations, x.population, overlaps), x.drift)
        for side, x in solutions.items()
    }
    factors = combined(lambda x: x.factor), combined(lambda x: x.panel_factor)
    return Cluster(rows, correlations, *factors, solutions, drifts)


def _shared_chance(correlations: Floats, population: int, overlaps: Floats) -> Floats:
    """How far each population's chance LD is that of `population`.

    `overlaps[p, b]` is the share of b's samples that p holds; a store does not name its samples.
    """
    own = np.array([correlations[b, b] for b in range(len(correlations))])
    return np.where(np.abs(own - own[population]).max(axis=(1, 2)) < 1e-4, 1, overlaps[population])


def regression_cluster(
    rows: Indices,
    correlations: Floats,
    sides: Sequence[str],
    population: int,
    se: Floats,
    overlaps: Floats,
    freedom: float,
) -> tuple[Cluster, Floats]:
    """The noise of a multiple regression's effects, and their variance inflation."""
    own = correlations[population, population]
    sizes, vectors = np.linalg.eigh(own + np.diag(np.diag(own) == 0))
    root = vectors / np.sqrt(np.maximum(sizes, 1e-3))
    inflation = (root**2).sum(axis=1)
    factor = (se / np.sqrt(inflation))[:, None] * root
    # Noise modelled on a panel's chance LD cancels under that LD, which the real noise does not.
    cancelled = (len(se) - 1) / max(freedom - len(se), len(se))
    restored = 1 + cancelled * _shared_chance(correlations, population, overlaps)
    cluster = Cluster(rows, correlations * restored[:, None, None], dict.fromkeys(sides, factor))
    return cluster, inflation


def looks_like_regression(se: Floats, sd: Floats, inflation: Floats) -> bool:
    """In one regression, se² * variance / inflation is the same for every variant.

    That must fit clearly better than a constant se² * variance or a constant se.
    """
    known = se * sd > 0
    if np.count_nonzero(known) < 2:
        return False
    per_allele, per_sd = 2 * np.log(se[known]), 2 * np.log((se * sd)[known])
    misfit = np.std(per_sd - np.log(inflation[known]))
    return bool(misfit < _CLEARLY_BETTER * min(np.std(per_sd), np.std(per_allele)))


def _root(matrix: Floats) -> Floats:
    sizes, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(sizes, 0))  # type: ignore[no-any-return]
