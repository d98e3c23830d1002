"""Turn a score's effect tables into joint effects, with the noise that they carry."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from portab.align.scores import AlignedScore, Effects
from portab.arrays import Array, Floats, Indices, groups
from portab.errors import InputError
from portab.genome import chromosomes_of
from portab.ld.population import correlations, read_panels
from portab.ld.sweep import Sweep
from portab.model import clusters, forecast
from portab.model.clusters import Cluster
from portab.model.noise import IndependentNoise
from portab.model.questions import SIDES, population_of
from portab.runs.request import WEIGHTS
from portab.runs.study import Study

MOST_SOLVED = 100  # variants in one cluster, and at most a tenth of the samples
_LEAST_GAP = 250_000  # a cluster that is too large may still be cut at such a gap
_MOST_REGRESSED = 200
_MOST_TESTED = 200_000  # a table with more variants is not one multiple regression
_LINKED_R2 = 0.2


@dataclass
class Evidence:
    """A score's variables on the chromosomes of this run, and the vectors that `questions` names."""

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
    trained = (
        side == "source"
        or (request.command != "error" and effects is score.effects.get("source"))
        or bool(request.effects)
    )
    return request.source_effects_independent or not trained


def gather(study: Study, score: AlignedScore, sweep: Sweep) -> Evidence:
    """Reads the genotypes of the score's variables only if the effects need their LD."""
    return _Gatherer(study, score, sweep).evidence


class _Gatherer:
    def __init__(self, study: Study, score: AlignedScore, sweep: Sweep) -> None:
        self.study, self.score, self.sweep, self.request = study, score, sweep, study.request
        self.scope = study.in_scope(score.variables)
        self.variables = score.variables[self.scope]
        self.evidence = Evidence(self.variables, {"weights": score.weights[self.scope]})
        self._described = False
        vectors = self.evidence.vectors
        if self.request.source_effects == WEIGHTS:
            vectors["source"] = vectors["weights"]
        for side, effects in score.effects.items():
            vectors[side] = effects.values[self.scope]
            if effects.draws is not None:
                self.evidence.draws[side] = effects.draws[:, self.scope]
        if len({len(each) for each in self.evidence.draws.values()}) > 1:
            paths = " and ".join(each.located.table.path for each in score.effects.values())
            raise InputError(f"{paths} have different numbers of draws. Give each the same number.")
        if self.request.command == "harmonize":
            return
        marginal = [side for side, effects in score.effects.items() if effects.is_marginal]
        if marginal:
            self._add_marginal(marginal)
        noisy = [x for x in score.effects if x not in marginal and is_corrected(study, x, score)]
        shared = len(noisy) == 2 and score.effects["source"] is score.effects["target"]
        for sides in [noisy] if shared else [[side] for side in noisy]:
            self._add_joint_noise(sides, score.effects[sides[-1]])

    def _population(self, side: str) -> int:
        return population_of(side, len(self.sweep.populations))

    def _usable(self) -> Indices:
        if not self._described:
            self.sweep.describe(self.variables)
            self._described = True
        return np.flatnonzero(self.sweep.usable[self.variables])

    def _sd(self, side: str) -> Floats:
        moments = self.sweep.moments[self._population(side)].take(self.variables)
        return 1.0 * moments.varies if self.request.per_sd else moments.sd(self.sweep.rules.hwe)

    def _clusters(self, among: Indices, most: int, least_gap: int) -> list[Indices]:
        study = self.study
        gap = (
            None
            if study.blocks.follows_ld or not study.has_individuals
            else clusters.INDEPENDENT_BP
        )
        loci, labels = study.loci[self.variables], study.labels[self.variables]
        return clusters.find_clusters(loci, labels, among, gap, most, least_gap)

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

    def _add_marginal(self, sides: Sequence[str]) -> None:
        usable, vectors = self._usable(), self.evidence.vectors
        sd, se = {side: self._sd(side) for side in sides}, {}
        for side in sides:
            effects = self.score.effects[side]
            if effects.se is None and self.request.effect_errors != "ignore":
                raise InputError(
                    f"{effects.located.table.path}: marginal effects need standard errors, or their "
                    "noise passes for signal. Name the column with --columns se=NAME or, if they "
                    "are exact, give --effect-errors ignore."
                )
            corrected = effects.se is not None and is_corrected(self.study, side, self.score)
            se[side] = (
                effects.se[self.scope] if corrected and effects.se is not None else 0 * sd[side]
            )
            weight_sd = sd[side] if self.request.scale_name == "raw" else self._sd("source")
            vectors[f"noise_{side}"] = vectors["weights"] * weight_sd * sd[side] * se[side]
            vectors[f"gwas_{side}"], vectors[side] = vectors[side], vectors["weights"].copy()
        if self.request.command == "forecast":
            return
        most = self._limit(MOST_SOLVED, 10)
        parts = self._clusters(usable, most, _LEAST_GAP)
        largest = max(map(len, parts), default=0)
        counts = self.evidence.sums["solve.counts"] = np.array(
            [len(usable), len(parts), largest > most, 0, 0], float
        )
        if largest > most:
            return

        def solve(rows: Indices) -> tuple[Cluster, dict[str, Floats]]:
            matrices, solutions = self._correlations(rows), {}
            for side in sides:
                p, n = self._population(side), self.score.effects[side].n
                marginal, n = (
                    vectors[f"gwas_{side}"][rows],
                    None if n is None else n[self.scope][rows],
                )
                solutions[side] = clusters.solve(
                    p, matrices[p, p], sd[side][rows], marginal, se[side][rows], n
                )
            known = {x: vectors[x][rows] for x in SIDES if x in vectors and x not in sides}
            effects, factors = clusters.combine(solutions, known, vectors["weights"][rows])
            return Cluster(rows, matrices, factors, solutions), effects

        for cluster, effects in self.study.workers.map(solve, parts):
            self.evidence.clusters.append(cluster)
            counts[3] += max(each.weak for each in cluster.solutions.values())
            for side, values in effects.items():
                vectors[side][cluster.rows] = values
        counts[4] = self._linked_across(parts, sides)

    def _linked_across(self, parts: Sequence[Indices], sides: Sequence[str]) -> int:
        """How many variants are in LD with the cluster before theirs; both would claim the signal."""
        loci = self.study.loci[self.variables]
        if not self.study.has_individuals:
            # A store cannot tell; the density of the score must do.
            order = np.argsort(loci)
            crowded = (
                forecast.choose_estimator(loci[order], self.evidence.vectors["weights"][order])
                == "dense"
            )
            return len(loci) * (crowded and len(parts) > 1)
        least = max(_LINKED_R2, *(30 / (each.size or np.inf) for each in self.study.selections))

        def count(pair: tuple[Indices, Indices]) -> int:
            if loci[pair[1]].min() - loci[pair[0]].max() > clusters.INDEPENDENT_BP:
                return 0
            matrices, size = self._correlations(np.concatenate(pair)), len(pair[0])
            across = np.array([matrices[p, p, size:, :size] for p in map(self._population, sides)])
            return int(np.count_nonzero((across**2).max(axis=(0, 2)) > least))

        return sum(self.study.workers.map(count, zip(parts, parts[1:], strict=False)))

    def _add_joint_noise(self, sides: Sequence[str], effects: Effects) -> None:
        stated = np.nan_to_num(effects.se[self.scope] if effects.se is not None else np.zeros(0))
        table, choice = effects.located.table, self.request.effect_errors
        if choice == "auto" and (table.regression_errors or len(table) > _MOST_TESTED):
            choice = "regression" if table.regression_errors else "independent"
        se, p = stated.copy(), self._population(sides[-1])
        if choice != "independent":
            usable, sd = self._usable(), self._sd(sides[-1])

            def regress(rows: Indices) -> tuple[Cluster, Floats]:
                matrices = self._correlations(rows)
                factor, inflation = clusters.regression_noise(matrices[p, p], stated[rows])
                return Cluster(rows, matrices, dict.fromkeys(sides, factor)), inflation

            # Chromosome by chromosome, so that shards decide as a single run does.
            for among in groups(
                chromosomes_of(self.study.loci[self.variables]), usable[se[usable] > 0]
            ):
                parts = self._clusters(among, self._limit(_MOST_REGRESSED, 4), 0)
                found = list(self.study.workers.map(regress, parts))
                rows, inflation = np.concatenate(parts), np.concatenate([each for _, each in found])
                if choice == "regression" or clusters.looks_like_regression(
                    (se * sd)[rows], inflation
                ):
                    self.evidence.clusters += [cluster for cluster, _ in found]
                    se[rows] = 0
        self.evidence.independent.append(IndependentNoise(sides, se))
        unstated = np.count_nonzero(effects.listed[self.scope] & (stated == 0))
        counts = [np.count_nonzero(se), np.count_nonzero(stated) - np.count_nonzero(se), unstated]
        self.evidence.sums[f"noise.counts.{sides[-1]}"] = np.array(counts, float)


def why_unidentified(counts: Floats) -> str | None:
    """Why the marginal effects give no joint ones, from the sums `solve.counts`."""
    variants, parts, oversized, weak, linked = counts
    if oversized:
        return f"a block holds more of its variants than can be solved ({MOST_SOLVED}, or a tenth of the samples)"
    if weak > 0.1 * variants and variants > 10 * parts:
        return "many of its variants are in nearly perfect LD, so the answer depends on an arbitrary cut"
    if linked > max(2, 0.1 * variants):
        return "many of its variants are in LD across the edges of the blocks"
    return None
