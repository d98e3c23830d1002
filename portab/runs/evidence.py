"""Turn a score's effect tables into joint effects, with the noise that they carry."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from portab.align.scores import AlignedScore, Effects
from portab.arrays import Array, Floats, Indices, Mask, groups
from portab.errors import InputError
from portab.genome import chromosomes_of
from portab.ld.population import correlations, read_panels
from portab.ld.store import Store
from portab.ld.sweep import Sweep
from portab.model import clusters, forecast
from portab.model.clusters import Cluster, Marginal
from portab.model.noise import IndependentNoise
from portab.model.questions import SIDES, population_of
from portab.runs.populations import shared_samples
from portab.runs.request import WEIGHTS
from portab.runs.study import Study

MOST_SOLVED = 100  # variants in one cluster, and at most a tenth of the samples
_LEAST_GAP = 250_000  # a cluster that is too large may still be cut at such a gap
_MOST_REGRESSED = 200
_MOST_TESTED = 200_000  # a table with more variants is not one multiple regression
_LINKED_R2 = 0.2
_EDGE_BP = 100_000  # within this, variants in different blocks of a store may be in LD
MOST_AT_EDGES = 0.2  # of the score
SOLVE_COUNTS = "solve.counts"


class SolveCounts(NamedTuple):
    """How well marginal effects could be solved. Shards add these."""

    variants: int
    clusters: int
    oversized: int
    weak: int  # directions with too little variance
    linked: int  # variants in LD with another cluster


@dataclass
class Evidence:
    """A score's variables on this run's chromosomes, and the vectors that `questions` names."""

    variables: Indices
    vectors: dict[str, Floats]
    draws: dict[str, Floats] = field(default_factory=dict)  # [draws, variables] by side
    independent: list[IndependentNoise] = field(default_factory=list)
    clusters: list[Cluster] = field(default_factory=list)
    sums: dict[str, Array] = field(default_factory=dict)

    @property
    def is_noisy(self) -> bool:
        return bool(self.independent or self.clusters)


def is_corrected(study: Study, side: str, score: AlignedScore) -> bool:
    """Effects that trained the score share its noise, and subtracting that has the wrong sign."""
    request, effects = study.request, score.effects[side]
    if effects.se is None or request.effect_errors == "ignore":
        return False
    is_source = request.command != "error" and effects is score.effects.get("source")
    return request.source_effects_independent or not is_source


def gather(study: Study, score: AlignedScore, sweep: Sweep) -> Evidence:
    """Reads the genotypes of the score's variables only if the effects need their LD."""
    return _Gatherer(study, score, sweep).evidence


class _Gatherer:
    def __init__(self, study: Study, score: AlignedScore, sweep: Sweep) -> None:
        self.study, self.score, self.sweep, self.request = study, score, sweep, study.request
        self.scope = study.in_scope(score.variables)
        self.variables = score.variables[self.scope]
        self.evidence = Evidence(self.variables, {"weights": score.weights[self.scope]})
        vectors = self.evidence.vectors
        if self.request.source_effects == WEIGHTS:
            vectors["source"] = vectors["weights"]
        for side, effects in score.effects.items():
            vectors[side] = effects.values[self.scope]
            if effects.draws is not None:
                self.evidence.draws[side] = effects.draws[:, self.scope]
        if self.request.command == "harmonize":
            return
        self._check_tables()
        marginal = [side for side, effects in score.effects.items() if effects.is_marginal]
        if marginal:
            self._add_marginal(marginal)
        noisy = [x for x in score.effects if x not in marginal and is_corrected(study, x, score)]
        shared = len(noisy) == 2 and score.effects["source"] is score.effects["target"]
        for sides in [noisy] if shared else [[side] for side in noisy]:
            self._add_joint_noise(sides, score.effects[sides[-1]])

    def _check_tables(self) -> None:
        tables = {each.located.table.path: each for each in self.score.effects.values()}
        if len({len(each) for each in self.evidence.draws.values()}) > 1:
            raise InputError(
                f"{' and '.join(tables)} have different numbers of draws. Give each as many."
            )
        for path, each in tables.items():
            if each.is_marginal and each.draws is not None:
                raise InputError(
                    f"{path}: posterior draws are joint or causal effects, never marginal ones. "
                    "Correct --effects-kind or the #effects_kind line."
                )
            if each.is_marginal and each.se is None and self.request.effect_errors != "ignore":
                raise InputError(
                    f"{path}: marginal effects need standard errors, or their noise passes for "
                    "signal. Name the column with --columns se=NAME or, if they are exact, give "
                    "--effect-errors ignore."
                )

    def _population(self, side: str) -> int:
        return population_of(side, len(self.sweep.populations))

    @cached_property
    def _usable(self) -> Indices:
        """Finding them also fills the sweep's moments."""
        self.sweep.describe(self.variables)
        return np.flatnonzero(self.sweep.usable[self.variables])

    @cached_property
    def _loci(self) -> Indices:
        return self.study.loci[self.variables]

    @cached_property
    def _freedom(self) -> list[float]:
        """Of each population's LD."""
        return [(x.size or np.inf) - 1 - x.covariate_count for x in self.study.selections]

    @cached_property
    def _overlaps(self) -> Floats:
        """[p, b]: the share of b's samples that p holds."""
        selections = self.study.selections
        shares = [len(shared_samples(selections)[0]) / (x.size or np.inf) for x in selections]
        return np.maximum(np.eye(len(selections)), shares)

    @cached_property
    def _store_blocks(self) -> list[str]:
        origins = [each.origin for each in self.study.selections]
        return [x.manifest["blocks_name"].strip().lower() for x in origins if isinstance(x, Store)]

    def _sd(self, side: str) -> Floats:
        moments = self.sweep.moments[self._population(side)].take(self.variables)
        return clusters.solving_sd(moments, self.sweep.rules.hwe, self.request.per_sd)

    def _clusters(self, among: Indices, most: int, least_gap: int) -> list[Indices]:
        study = self.study
        blocks_suffice = study.blocks.follows_ld or set(self._store_blocks) - {"chrom", "none"}
        gap = None if blocks_suffice else clusters.INDEPENDENT_BP
        labels = study.labels[self.variables]
        return clusters.find_clusters(self._loci, labels, among, gap, most, least_gap)

    def _limit(self, most: int, samples_each: int) -> int:
        sizes = [each.size for each in self.study.selections if each.size]
        return max(4, min([most, *(size // samples_each for size in sizes)]))

    def _correlations(self, rows: Indices) -> Floats:
        variables, populations = self.variables[rows], self.sweep.populations
        panels = read_panels(populations, variables)
        own = [
            correlations(x, variables, panel) for x, panel in zip(populations, panels, strict=True)
        ]
        measurable = [self.sweep.rules.measurable(panel.moments) for panel in panels]
        return clusters.counterfactual_correlations(own, measurable)

    def _gwas(self, side: str) -> Marginal:
        effects = self.score.effects[side]
        values, se = effects.values[self.scope], np.zeros(len(self.variables))
        if effects.se is not None and is_corrected(self.study, side, self.score):
            se = effects.se[self.scope]
        return Marginal(values, se, None if effects.n is None else effects.n[self.scope])

    def _add_marginal(self, sides: Sequence[str]) -> None:
        usable, vectors = self._usable, self.evidence.vectors
        studies = {side: self._gwas(side) for side in sides}
        for side, gwas in studies.items():
            weight_sd = self._sd(side if self.request.scale_name == "raw" else "source")
            vectors[f"noise_{side}"] = vectors["weights"] * weight_sd * self._sd(side) * gwas.se
            vectors[f"gwas_{side}"], vectors[side] = gwas.effects, vectors["weights"].copy()
        if self.request.command == "forecast":
            return
        most = self._limit(MOST_SOLVED, 10)
        parts = self._clusters(usable, most, _LEAST_GAP)
        largest = max(map(len, parts), default=0)
        oversized = largest > most
        if largest > MOST_SOLVED:
            self.evidence.sums["solve.dense"] = np.ones(())
        if any(re.fullmatch(r"[0-9. ]+[kmbp]*", name) for name in self._store_blocks):  # a width
            self.evidence.sums["solve.edges"] = self._at_edges(sides[-1])
        weak = linked = 0
        if not oversized:
            weak, linked = self._solve(parts, studies), self._linked_across(parts, sides)
        counts = SolveCounts(len(usable), len(parts), oversized, weak, linked)
        self.evidence.sums[SOLVE_COUNTS] = np.array(counts, float)

    def _at_edges(self, side: str) -> Floats:
        """Σ var·w² of the variants with a neighbour across a block's edge, and of all."""
        order = self._usable[np.argsort(self._loci[self._usable])]
        loci, labels = self._loci[order], self.study.labels[self.variables[order]]
        first = np.searchsorted(loci, loci - _EDGE_BP)
        last = np.searchsorted(loci, loci + _EDGE_BP, "right") - 1
        sizes = (self.evidence.vectors["weights"] * self._sd(side))[order] ** 2
        return np.array([sizes @ (labels[first] != labels[last]), sizes.sum()])

    def _solve(self, parts: Sequence[Indices], studies: Mapping[str, Marginal]) -> int:
        """Put joint effects in the vectors, and count the directions too weak to solve."""
        vectors, sd = self.evidence.vectors, {side: self._sd(side) for side in studies}
        freedom, overlaps = self._freedom, self._overlaps

        def solve(rows: Indices) -> tuple[Cluster, dict[str, Floats]]:
            matrices, solutions = self._correlations(rows), {}
            for side, gwas in studies.items():
                p = self._population(side)
                solutions[side] = clusters.solve(
                    p, matrices[p, p], sd[side][rows], gwas.take(rows), freedom[p]
                )
            known = {x: vectors[x][rows] for x in SIDES if x in vectors and x not in studies}
            effects = clusters.combine(solutions, known, vectors["weights"][rows])
            return clusters.solved_cluster(rows, matrices, solutions, overlaps), effects

        weak = 0
        for cluster, effects in self.study.workers.map(solve, parts):
            self.evidence.clusters.append(cluster)
            weak += max(each.weak for each in cluster.solutions.values())
            for side, values in effects.items():
                vectors[side][cluster.rows] = values
        return weak

    def _linked_across(self, parts: Sequence[Indices], sides: Sequence[str]) -> int:
        """How many variants are in LD with the cluster before theirs: both claim the signal."""
        loci, labels = self._loci, self.study.labels[self.variables]
        pairs = [
            (one, other)
            for one, other in zip(parts, parts[1:], strict=False)
            if loci[other].min() - loci[one].max() <= clusters.INDEPENDENT_BP
        ]
        if self._store_blocks and any(labels[x[0]] != labels[y[0]] for x, y in pairs):
            # A store has no LD between blocks; the density of the score must do.
            order = np.argsort(loci)
            crowded = forecast.is_crowded(loci[order], self.evidence.vectors["weights"][order])
            return len(loci) * crowded
        least = max(_LINKED_R2, 30 / min(self._freedom))

        def count(pair: tuple[Indices, Indices]) -> int:
            matrices, size = self._correlations(np.concatenate(pair)), len(pair[0])
            across = np.array([matrices[p, p, size:, :size] for p in map(self._population, sides)])
            return int(np.count_nonzero((across**2).max(axis=(0, 2)) > least))

        return sum(self.study.workers.map(count, pairs))

    def _add_joint_noise(self, sides: Sequence[str], effects: Effects) -> None:
        stated = np.nan_to_num(effects.se[self.scope] if effects.se is not None else np.zeros(0))
        table, choice = effects.located.table, self.request.effect_errors
        if choice == "auto" and (table.regression_errors or len(table) > _MOST_TESTED):
            choice = "regression" if table.regression_errors else "independent"
        se = stated.copy()
        if choice != "independent":
            se[self._add_regression_noise(sides, stated, tested=choice == "auto")] = 0
        self.evidence.independent.append(IndependentNoise(sides, se))
        unstated = np.count_nonzero(effects.listed[self.scope] & (stated == 0))
        counts = [np.count_nonzero(se), np.count_nonzero(stated) - np.count_nonzero(se), unstated]
        self.evidence.sums[f"noise.counts.{sides[-1]}"] = np.array(counts, float)

    def _add_regression_noise(self, sides: Sequence[str], se: Floats, *, tested: bool) -> Mask:
        """Returns the variables that it covers; if `tested`, only where their errors fit."""
        usable, p, sd = self._usable, self._population(sides[-1]), self._sd(sides[-1])
        panel, covered = (self._overlaps, self._freedom[p]), np.zeros(len(se), bool)

        def regress(rows: Indices) -> tuple[Cluster, Floats]:
            matrices = self._correlations(rows)
            return clusters.regression_cluster(rows, matrices, sides, p, se[rows], *panel)

        # Chromosome by chromosome, so that shards decide as a single run does.
        for among in groups(chromosomes_of(self._loci), usable[se[usable] > 0]):
            parts = self._clusters(among, self._limit(_MOST_REGRESSED, 4), 0)
            found = list(self.study.workers.map(regress, parts))
            rows, inflation = np.concatenate(parts), np.concatenate([each for _, each in found])
            if not tested or clusters.looks_like_regression(se[rows], sd[rows], inflation):
                self.evidence.clusters += [cluster for cluster, _ in found]
                covered[rows] = True
        return covered


def solve_counts(sums: Mapping[str, Array]) -> SolveCounts | None:
    return SolveCounts(*map(int, sums[SOLVE_COUNTS])) if SOLVE_COUNTS in sums else None


def share_at_edges(sums: Mapping[str, Array]) -> float:
    """Of the score, in variants whose LD a store's blocks of fixed width may cut."""
    near, total = sums.get("solve.edges", (0, 0))
    return float(near / total) if total else 0.0


def why_unidentified(sums: Mapping[str, Array]) -> str | None:
    """Why the marginal effects, if there are any, give no joint ones."""
    if not (counts := solve_counts(sums)):
        return None
    dense = "the score is too dense for marginal (GWAS) effects to identify its error"
    if share_at_edges(sums) > MOST_AT_EDGES:
        return (
            f"{share_at_edges(sums):.0%} of the score lies near its other variants across the edge "
            "of a block, where the LD store lacks the LD that marginal effects hold; make the "
            "store with --blocks chrom --variants, or with a file of LD blocks"
        )
    if "solve.dense" in sums:
        return f"{dense}: a block holds more than {MOST_SOLVED} of its variants"
    if counts.oversized:
        return f"{dense} with so small a panel, which needs 10 samples for each variant of a block"
    if counts.weak > 0.1 * counts.variants and counts.variants > 10 * counts.clusters:
        return f"{dense}: many of its variants are in nearly perfect LD"
    if counts.linked > max(2, 0.1 * counts.variants):
        return f"{dense}: many of its variants are in LD across the edges of the blocks"
    return None
