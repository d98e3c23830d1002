"""The pass over a score's surroundings that infers the source's causal effects."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import cast

import numpy as np

from portab.align.scores import AlignedScore
from portab.align.variables import Counted
from portab.arrays import Array, Floats, Indices, is_among, runs
from portab.genome import chromosomes_of, positions_of
from portab.measure.causal_panels import Reader, ScoreJob, readers_of, screen
from portab.model import causal
from portab.model.causal.inputs import FLANK
from portab.model.entries import SIDES
from portab.model.sums import CausalSums, Share
from portab.parallel import release_memory
from portab.study.nearby import Nearby, weak_rows
from portab.study.needs import WHOLE_CHROMOSOMES
from portab.study.study import Study
from portab.tables.status import Status

REACH = causal.WIDTH + FLANK  # from a score's variant to the farthest that a window holds


@dataclass(frozen=True)
class Surroundings:
    """One score among the nearby variables, on this run's chromosomes."""

    loci: Indices  # by variable
    readers: Sequence[Reader]
    variables: Indices  # the score's and the candidates, by locus
    weights: Floats  # by variable; 0 where it is unscored or left out
    source_sd: Array  # by variable; 0 outside `variables`
    lost_candidates: Share  # the source's that the target's file lacks, among all
    # By variable: its place in the score's own arrays, and 1, or -1 where those count the other
    # allele, or 0 where it is not the score's.
    places: Array
    signs: Array

    def chromosomes(self) -> list[Indices]:
        """The variables of each chromosome that has any of the score's."""
        parts = runs(chromosomes_of(self.loci[self.variables]))
        return [self.variables[x] for x in parts if self.weights[self.variables[x]].any()]


def surroundings(job: ScoreJob, reach: int) -> Surroundings:
    """With the candidates within `reach` bp of the score."""
    study, score, nearby = job.study, job.score, job.study.nearby
    assert nearby
    own, located, count = score.score, study.nearby_rows[score.name], len(nearby.loci)
    rows = np.flatnonzero((score.status[own] == Status.USED) & (located.variable >= 0))
    rows = rows[job.survey.usable[own.variable[rows]]]
    rows = rows[study.in_scope(own.variable[rows])]
    scored, weights, source_sd = (
        located.variable[rows],
        np.zeros(count),
        np.zeros(count, np.float32),
    )
    places, signs = np.zeros(count, np.int32), np.zeros(count, np.int8)
    places[scored] = np.searchsorted(score.variables, own.variable[rows])
    signs[scored] = located.sign[rows] * own.sign[rows]
    weights[scored] = score.weights[places[scored]] * signs[scored]
    source_sd[scored] = job.survey.moments[0].take(own.variable[rows]).sd(study.rules.hwe)
    weighted, readers = np.flatnonzero(weights), readers_of(study, nearby.counted)

    release_memory()
    # A reach past a chromosome's ends does not come near the next one's loci.
    near = np.flatnonzero(
        nearby.is_variant & (weights == 0) & is_among(nearby.loci, nearby.loci[weighted], reach)
    )
    candidates, candidate_sd = screen(study, readers, near, job.workers)
    source_sd[candidates] = candidate_sd
    variables = np.concatenate([weighted, candidates])
    del near, candidate_sd
    release_memory()
    # At one locus by the file's order, since the variables' own depends on the run's other tables.
    variables = variables[np.argsort(nearby.counted[-1].variant[variables], kind="stable")]
    variables = variables[np.argsort(nearby.loci[variables], kind="stable")]
    lost = _lost_candidates(job, nearby, weighted, reach)
    share = Share(lost, lost + len(candidates))
    return Surroundings(nearby.loci, readers, variables, weights, source_sd, share, places, signs)


def _lost_candidates(job: ScoreJob, nearby: Nearby, scored: Indices, reach: int) -> int:
    if not len(nearby.lacked):
        return 0
    loci = job.study.searches[0].variants.loci
    of_score = loci[nearby.counted[0].variant[scored]]
    rows = nearby.lacked[is_among(loci[nearby.lacked], of_score, reach)]
    source = readers_of(job.study, [Counted(rows, np.zeros(len(rows), bool))])
    return len(screen(job.study, source, np.arange(len(rows)), job.workers)[0])


def _gwas_at(
    job: ScoreJob, side: str, around: Surroundings, variables: Indices
) -> causal.Gwas | None:
    """The source's at every variant, if it was read whole; else at the score's alone."""
    if side not in job.facts.marginal_sides:
        return None
    if side == "source" and job.study.nearby and (whole := job.study.nearby.source_gwas):
        sd = around.source_sd[variables] if whole.per_genotype_sd else np.ones(1)
        unit = np.where(sd > 0, sd, np.nan)
        return causal.Gwas(whole.effects[variables] / unit, whole.standard_errors[variables] / unit)
    effects, places, signs = (
        job.score.effects[side],
        around.places[variables],
        around.signs[variables],
    )
    assert effects.se is not None
    known = np.where(effects.listed[places] & (signs != 0), 1, np.nan)
    return causal.Gwas(effects.values[places] * signs * known, effects.se[places] * known)


def is_gwas_cut_down(study: Study, score: AlignedScore, estimator: str | None) -> bool:
    """From the source's whole table, so that shards agree."""
    effects = score.effects.get("source")
    if not (effects and effects.is_marginal and study.nearby):
        return False
    whole, table = study.nearby.source_gwas, effects.located.table
    rows, weak = (whole.rows, whole.weak_rows) if whole else (len(table), weak_rows(table))
    return causal.is_cut_down(rows, weak, len(score.variables), cast("causal.Kind", estimator))


def measure_causal(job: ScoreJob) -> dict[str, CausalSums]:
    question, workers, evidence = job.question, job.workers, job.facts.causal_evidence(job.question)
    # The prior of a GWAS is fitted all along the chromosome.
    around = surroundings(job, WHOLE_CHROMOSOMES if evidence.uses_gwas else REACH)
    readers = around.readers
    intervals = question.intervals and question.has_individuals
    sizes = readers[0].size, readers[1].size

    def on_chromosome(variables: Indices) -> causal.Sums:
        release_memory()
        loci = around.loci[variables]
        number = int(chromosomes_of(loci[:1])[0])
        chromosome = causal.Chromosome(
            number,
            positions_of(loci),
            around.weights[variables],
            lambda side, rows: readers[side].sample(variables[rows]),
            sizes,
            *(_gwas_at(job, side, around, variables) for side in SIDES),
        )

        def progress(done: int, count: int) -> None:
            workers.report(f"Causal effects on chromosome {number}", done, count)

        return causal.chromosome_sums(chromosome, evidence, intervals, workers.map, progress)

    nothing = causal.Sums.empty(*(size * intervals for size in sizes))
    total = reduce(operator.add, map(on_chromosome, around.chromosomes()), nothing)
    everyone = [size or 0 for size in question.sizes]
    total = replace(
        total,
        source_influence=readers[0].for_everyone(total.source_influence, everyone[0]),
        target_influence=readers[1].for_everyone(total.target_influence, everyone[1]),
    )
    return {"causal": CausalSums(total, around.lost_candidates)}
