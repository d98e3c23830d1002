"""Answer a question about a study with sums."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from portab.arrays import Array, Floats, Indices, Mask, distinct
from portab.errors import UsageError, about
from portab.ld.moments import MomentTable
from portab.ld.sweep import Survey, Sweep
from portab.measure.accounts import Account, tally_accounts
from portab.measure.belonging import frequency_matches, noise_shapes
from portab.measure.causal_panels import ScoreJob
from portab.measure.checks import tally_checks
from portab.measure.disease import case_controls, resampled, score_everyone
from portab.measure.effects import Vectors, gather
from portab.measure.estimators import ESTIMATORS
from portab.measure.forms import FormsJob, LocalErrors, MeasuredForms, measure_forms
from portab.measure.shelf import kept_like
from portab.measure.trait_variance import trait_variances
from portab.model.disease import add_diseases
from portab.model.quantities import collect
from portab.model.question import Question
from portab.model.sums import Context, People, ScoreFacts, ScoreSums, SolveSums, Sums
from portab.model.uncertainty import resample
from portab.parallel import Workers, release_memory
from portab.study.selection import EVERYONE, shared_samples
from portab.study.study import Study
from portab.tables.status import Status

# Sees how a score's GWAS could be solved, and may refuse before the long pass.
CheckSolving = Callable[[str, SolveSums | None], None]


@dataclass(frozen=True)
class Job:
    """What is asked of one target."""

    study: Study
    question: Question
    context: Context
    accounts: Sequence[Mapping[str, Account]]
    check_solving: CheckSolving
    group: str | None  # its label, if the run has several


@dataclass(frozen=True)
class Measurement:
    """The sums, and what the tables beside a report need. Sequences are by score."""

    sums: Sums
    accounts: Sequence[Mapping[str, Account]]
    vectors: Sequence[Vectors]
    errors: Sequence[LocalErrors]
    moments: Sequence[MomentTable]  # by population, of every variable that was read
    usable: Mask

    def used_rows(self, status: Array, variable: Indices) -> Indices:
        """Of a table whose rows have this status from alignment, and these variables."""
        rows = np.flatnonzero(status == Status.USED)
        return rows[self.usable[variable[rows]]]


def measure(jobs: Sequence[Job], workers: Workers) -> list[Measurement]:
    """All targets in one pass over the genotypes."""
    release_memory()
    prepared, measurements = [], []
    for job in jobs:
        with about(job.group):
            prepared.append(_prepare(job, workers))
    for job, forms_job, result in zip(jobs, prepared, _measure_forms(prepared), strict=True):
        with about(job.group):
            measurements.append(_finish(job, forms_job, *result, workers))
    return measurements


def _prepare(job: Job, workers: Workers) -> FormsJob:
    study, question = job.study, job.question
    sweep = Sweep(study.populations, study.labels, study.rules, workers)
    vectors = [gather(study, question, score, sweep, workers) for score in study.scores]
    for score, own in zip(study.scores, vectors, strict=True):
        _check_mergeable(study, question, own)
        job.check_solving(score.name, own.solving)
    return FormsJob(study, question, sweep, vectors)


def _finish(
    job: Job,
    forms_job: FormsJob,
    survey: Survey,
    measured: Sequence[MeasuredForms],
    workers: Workers,
) -> Measurement:
    study, question, context = job.study, job.question, job.context
    vectors = forms_job.scores
    accounts = [
        {role: account.settled(survey, study.rules) for role, account in by_role.items()}
        for by_role in job.accounts
    ]
    disease_scores = score_everyone(forms_job, survey)
    errors: list[LocalErrors] = []

    def sums_of(number: int) -> ScoreSums:
        score, forms = study.scores[number], measured[number]
        errors.append(forms.errors)
        tallied = ScoreSums(
            tables=tally_accounts(study, question, survey, accounts[number], workers),
            noise_shapes=noise_shapes(study, score, survey, question.per_sd),
            frequency_matches=frequency_matches(study, score, survey),
            checks=tally_checks(study, survey, score, question.per_sd, workers),
            disease_scores=disease_scores[number],
        )
        parts = vectors[number], forms, context.scores[number]
        return _with_estimates(tallied, study, question, survey, number, *parts, workers)

    scores = kept_like(measured, map(sums_of, range(len(study.scores))))
    people = People(
        shared_samples(study.selections), _traits(study, [EVERYONE] * 2), case_controls(study)
    )
    sums = Sums(question, context, people, scores)
    return Measurement(sums, accounts, vectors, errors, *survey)


def _measure_forms(jobs: Sequence[FormsJob]) -> Sequence[tuple[Survey, Sequence[MeasuredForms]]]:
    if jobs[0].question.entries:
        return [
            (survey, kept_like(forms, map(partial(_within_clusters, job), job.scores, forms)))
            for job, (survey, forms) in zip(jobs, measure_forms(jobs), strict=True)
        ]
    (job,) = jobs
    survey = job.sweep.describe(distinct(np.concatenate([own.variables for own in job.scores])))
    return [(survey, [MeasuredForms() for _ in job.scores])]


def _within_clusters(
    job: FormsJob, vectors: Vectors, within_blocks: MeasuredForms
) -> MeasuredForms:
    """A GWAS already holds the chance LD between its clusters, so the forms must not add it."""
    if vectors.blocks is None:
        return within_blocks
    labels = job.sweep.labels.astype(np.int64)
    labels[vectors.variables] = vectors.blocks
    alone = replace(job, sweep=replace(job.sweep, labels=labels), scores=[vectors])
    return measure_forms([alone])[0][1][0]


def _with_estimates(
    sums: ScoreSums,
    study: Study,
    question: Question,
    survey: Survey,
    number: int,
    vectors: Vectors,
    measured: MeasuredForms,
    facts: ScoreFacts,
    workers: Workers,
) -> ScoreSums:
    regions = measured.errors.regions
    sums = replace(
        sums,
        forms=measured.sums,
        draws=measured.draws,
        observed=measured.observed,
        unadjusted=measured.unadjusted,
        regions=np.vstack(regions) if regions else None,
        solving=vectors.solving,
        noise_counts=vectors.noise_counts,
        trait_variance=trait_variances(study, study.scores[number], survey, question.per_sd),
    )
    if not facts.estimator:
        return sums
    job = ScoreJob(study, question, study.scores[number], facts, survey, workers)
    return replace(sums, **ESTIMATORS[facts.estimator].measure(job))


def _traits(study: Study, resamples: Sequence[Indices | slice]) -> dict[int, Floats]:
    paired = zip(study.selections, resamples, strict=False)
    traits = [selection.adjusted_trait(chosen) for selection, chosen in paired]
    return {population: trait for population, trait in enumerate(traits) if trait is not None}


def bootstrap(study: Study, measurement: Measurement, workers: Workers) -> Sums:
    """Measure everything again on resampled individuals, with the same variants."""
    whole = measurement.sums
    question = replace(whole.question, intervals=False, compares_distributions=False)
    earlier = Survey(list(measurement.moments), measurement.usable)
    generator = np.random.default_rng(question.seed)
    values: list[list[list[float]]] = [[] for _ in study.scores]
    for done in range(question.bootstrap):
        workers.report("Bootstrap", done, question.bootstrap)
        draws = resample([size or 0 for size in question.sizes], whole.people.shared, generator)
        everyone = {p: x.resample(draws[p], generator) for p, x in whole.people.diseases.items()}
        populations = [
            selection.population(counted, draw)
            for selection, counted, draw in zip(study.selections, study.counted, draws, strict=True)
        ]
        sweep = Sweep(populations, study.labels, study.rules, workers, earlier)
        vectors = [
            replace(gather(study, question, score, sweep, workers), draws={})
            for score in study.scores
        ]
        ((survey, measured),) = _measure_forms([FormsJob(study, question, sweep, vectors)])
        for number, sums in enumerate(whole.scores):
            own = vectors[number], measured[number], whole.context.scores[number]
            sums = _with_estimates(sums, study, question, survey, number, *own, workers)
            quantities = collect(question, sums, _traits(study, draws))
            drawn = resampled(whole.people.diseases, sums.disease_scores, everyone)
            add_diseases(quantities, question, *drawn)
            values[number].append(list(quantities.values.values()))
    paired = zip(whole.scores, values, strict=True)
    return replace(whole, scores=[replace(sums, bootstrap=np.array(own)) for sums, own in paired])


def _check_mergeable(study: Study, question: Question, vectors: Vectors) -> None:
    """Refuse a shard whose result would need R u over all chromosomes at once."""
    if not question.is_shard or not question.has_individuals:
        return
    causes = {
        "--blocks none": question.one_block,
        "--variance hwe": study.rules.hwe,
        "the standardized scale": study.rules.standardized,
    }
    for cause, present in causes.items():
        if present and question.intervals and not question.estimator:
            raise UsageError(
                f"With {cause}, intervals cannot be merged exactly from shards. Add "
                "--no-intervals, or run all chromosomes in one job."
            )
    needs_pulls = vectors.is_noisy or question.by_block or question.by_variant
    if question.one_block and (needs_pulls or question.estimator):
        raise UsageError(
            "With --blocks none, forecasts, noise corrections and tables by block or variant "
            "cannot be merged from shards. Use --blocks chrom, or run all chromosomes in one job."
        )
