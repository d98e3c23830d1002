"""The steps that `harmonize`, `error`, `decompose` and `forecast` share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from portab.align.scores import AlignedScore
from portab.arrays import Array, Floats, Indices, distinct
from portab.errors import UsageError
from portab.files.writing import Outputs
from portab.ld.sweep import Sweep
from portab.model import diagnostics
from portab.model.quantities import collect
from portab.model.questions import SIDES
from portab.model.spec import Spec
from portab.model.uncertainty import resample
from portab.report.document import Report
from portab.runs import aligned_table, details, forecasting, match_log
from portab.runs.accounts import chromosomes_needed, open_accounts, tally_accounts
from portab.runs.context import make_context
from portab.runs.evidence import Evidence, gather
from portab.runs.measure import Measurement, measure
from portab.runs.overlap import check_overlap, is_gated, summarise_table
from portab.runs.populations import shared_samples
from portab.runs.request import WEIGHTS
from portab.runs.shards import LISTED, Partial
from portab.runs.study import Study
from portab.runs.summary import refuse_unidentified

_TALLIED_AT_ONCE = 1 << 15


class Analysis:
    """`partial` holds the sums; `write` adds the tables that were asked for."""

    def __init__(self, study: Study) -> None:
        self.study, request = study, study.request
        self.spec = _spec(study)
        needed = chromosomes_needed(study) if request.shard else []
        shared = shared_samples(study.selections)
        context = make_context(study, self.spec, needed, len(shared[0]))
        self.accounts = open_accounts(study, needed)
        if not request.shard:
            self._gate_early(context["scores"])
        if request.command == "forecast":
            forecasting.check_samples(study)
            for facts, score in zip(context["scores"], study.scores, strict=True):
                facts["estimator"] = forecasting.choose_estimator(study, score)
        self._estimators = [facts.get("estimator") for facts in context["scores"]]

        self.sweep = Sweep(study.populations, study.labels, study.rules, study.workers)
        self.measurements = self._measure(self.sweep, plain=False)
        constants: dict[str, Array] = {"shared.0": shared[0], "shared.1": shared[1]}
        constants |= {f"trait.{p}": each for p, each in self._traits([slice(None)] * 2).items()}
        self.partial = Partial(context, constants, [], [])
        for score, measured, accounts in zip(
            study.scores, self.measurements, self.accounts, strict=True
        ):
            sums, records = tally_accounts(study, self.sweep, accounts)
            sums |= (
                measured.sums | measured.evidence.sums | self._diagnose(score, measured.evidence)
            )
            if measured.regions:
                sums[f"{LISTED}regions"] = np.vstack(measured.regions)
            self.partial.sums.append(sums)
            self.partial.records.append(records)

    def _gate_early(self, facts: Sequence[Mapping[str, Any]]) -> None:
        """Too few rows are known before any genotype is read."""
        for score, accounts in zip(facts, self.accounts, strict=True):
            for role, account in accounts.items():
                if is_gated(role, score["tables"][role]):
                    counts = {"counts": account.counts()}
                    summary = summarise_table(score["tables"][role], counts, [], self.spec.sides)
                    check_overlap(
                        summary, self.study.request.min_overlap, self.spec.sides, self.spec.command
                    )

    def _measure(self, sweep: Sweep, *, plain: bool) -> list[Measurement]:
        study, spec = self.study, self.spec
        evidence = [gather(study, score, sweep) for score in study.scores]
        for score, each in zip(study.scores, evidence, strict=True):
            if not plain:
                _check_mergeable(study, spec, each)
            if spec.command == "decompose" and not study.request.shard and not plain:
                refuse_unidentified(score.name, each.sums)
        if spec.entries:
            measurements = measure(study, spec, sweep, evidence, plain=plain)
        else:
            sweep.describe(distinct(np.concatenate([each.variables for each in evidence])))
            measurements = [Measurement(each) for each in evidence]
        for score, measured, estimator in zip(
            study.scores, measurements, self._estimators, strict=True
        ):
            if estimator:
                measured.sums |= forecasting.trait_variances(study, score, sweep)
                measured.sums |= forecasting.forecast_sums(
                    study,
                    sweep.populations,
                    measured.evidence,
                    sweep.usable,
                    estimator,
                    spec.intervals and not plain,
                )
        return measurements

    def _traits(self, resamples: Sequence[Indices | slice]) -> dict[int, Floats]:
        traits = [
            each.adjusted_trait(x)
            for each, x in zip(self.study.selections, resamples, strict=False)
        ]
        return {p: each for p, each in enumerate(traits) if each is not None}

    def _diagnose(self, score: AlignedScore, evidence: Evidence) -> dict[str, Array]:
        study, scope = self.study, self.study.in_scope(score.variables)
        rows = np.flatnonzero(self.sweep.usable[evidence.variables])
        palindromic = study.searches[-1].variants.pairs.is_palindromic
        effects = {side: each.values[scope] for side, each in score.effects.items()}

        def tally(start: int) -> dict[str, Array]:
            some = rows[start : start + _TALLIED_AT_ONCE]
            variant = study.counted[-1].variant[evidence.variables[some]]
            return diagnostics.tally(
                [each.take(evidence.variables[some]) for each in self.sweep.moments],
                evidence.vectors["weights"][some],
                {side: each[some] for side, each in effects.items()},
                palindromic[variant],
                study.request.per_sd,
            )

        parts = list(study.workers.map(tally, range(0, len(rows) + 1, _TALLIED_AT_ONCE)))
        sums = {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}
        outside = ~score.in_score[scope][rows]
        listed = [each.listed[scope][rows] for each in score.effects.values()]
        in_one = outside & (listed[0] != listed[-1]) if listed else outside
        sums["outside_score"] = np.array(
            [np.count_nonzero(outside), np.count_nonzero(in_one)], float
        )
        return sums

    def bootstrap(self) -> None:
        """Measure everything again on resampled individuals, with the same variants."""
        study, spec, request = self.study, self.spec, self.study.request
        generator = np.random.default_rng(request.seed)
        shared = self.partial.constants["shared.0"], self.partial.constants["shared.1"]
        values: list[list[list[float]]] = [[] for _ in study.scores]
        for done in range(request.bootstrap):
            study.workers.report("Bootstrap", done, request.bootstrap)
            draws = resample([len(each.samples) for each in study.selections], shared, generator)
            populations = [
                each.population(counted, draw)
                for each, counted, draw in zip(study.selections, study.counted, draws, strict=True)
            ]
            sweep = Sweep(populations, study.labels, study.rules, study.workers, self.sweep.usable)
            for found, measured in zip(values, self._measure(sweep, plain=True), strict=True):
                found.append(
                    list(collect(spec, measured.sums, self._traits(draws)).values.values())
                )
        for sums, found in zip(self.partial.sums, values, strict=True):
            sums["bootstrap"] = np.array(found)

    def write(self, report: Report, outputs: Outputs) -> None:
        study, request = self.study, self.study.request
        if request.match_log:
            match_log.write(study, self.accounts, outputs)
        if request.per_block or request.per_variant:
            details.write(study, self.spec, self.sweep, self.measurements, outputs)
        if request.command == "harmonize":
            matches = [score["match"]["tables"] for score in report.scores]
            aligned_table.write(study, self.sweep, matches, outputs)


def _spec(study: Study) -> Spec:
    request, effects = study.request, study.scores[0].effects
    kinds = []
    if request.command == "decompose":
        kinds = ["error"] if request.metric == "error" else ["covariance", "genetic"]
    elif request.command == "error":
        kinds = ["covariance", "genetic", "error"]
    entries = [] if request.command == "harmonize" or kinds == ["error"] else ["score"]
    for side in SIDES:
        if side in effects or (side == "source" and request.source_effects == WEIGHTS):
            marginal = (
                side in effects and effects[side].is_marginal and request.command != "decompose"
            )
            own = (
                ["direct", "direct_noise"]
                if marginal
                else ["covariance"] * (request.command == "forecast")
            )
            entries += [f"{kind}:{side}" for kind in kinds + own if request.command != "harmonize"]
    if (request.per_block or request.per_variant) and request.command == "error" and not effects:
        raise UsageError("--per-block and --per-variant need --target-effects.")
    return Spec(
        command=request.command,
        metric=request.metric if request.command == "decompose" else "explained",
        method=request.method,
        factors=request.factor_list,
        entries=entries,
        sides=list(request.sides),
        sizes=[each.size for each in study.selections],
        covariates=[each.covariate_count for each in study.selections],
        has_individuals=study.has_individuals,
        one_block=study.blocks.name == "none",
        intervals=request.intervals,
        source_r2=request.source_r2,
        effect_correlation=request.effect_correlation,
    )


def _check_mergeable(study: Study, spec: Spec, evidence: Evidence) -> None:
    """Refuse a shard whose result would need R u over all chromosomes at once."""
    request = study.request
    if not request.shard or not spec.has_individuals:
        return
    causes = {
        "--blocks none": spec.one_block,
        "--variance hwe": study.rules.hwe,
        "the standardized scale": study.rules.standardized,
    }
    for cause, present in causes.items():
        if present and spec.intervals:
            raise UsageError(
                f"With {cause}, intervals cannot be merged exactly from shards. Add "
                "--no-intervals, or run all chromosomes in one job."
            )
    needs_pulls = evidence.is_noisy or request.per_block or request.per_variant
    if spec.one_block and (needs_pulls or request.command == "forecast"):
        raise UsageError(
            "With --blocks none, forecasts, noise corrections and tables by block or variant "
            "cannot be merged from shards. Use --blocks chrom, or run all chromosomes in one job."
        )
