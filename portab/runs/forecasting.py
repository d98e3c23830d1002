"""The forecast's pass over genotypes: windows around the score's variants."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from portab.align.scores import AlignedScore
from portab.arrays import Array, Indices, Mask, distinct, runs
from portab.errors import InputError
from portab.genome import chromosomes_of, positions_of
from portab.ld.panels import SamplePanel
from portab.ld.population import Population, read_panels
from portab.model import forecast
from portab.runs.evidence import Evidence
from portab.runs.study import Study


def choose_estimator(study: Study, score: AlignedScore) -> forecast.Estimator:
    """From all chromosomes, so that shards agree."""
    loci = study.loci[score.variables]
    order = np.argsort(loci, kind="stable")
    fitting = forecast.choose_estimator(loci[order], score.weights[order])
    asked = study.request.estimator
    if asked != "auto" and asked != "dense" and fitting == "dense":
        raise InputError(
            f"{score.score.table.path}: --estimator {asked} is for independent GWAS hits, but most "
            "of this score's weight has over 10 other variants within 100 kb. Drop the option."
        )
    return fitting if asked == "auto" else asked


def check_samples(study: Study) -> None:
    for each in study.selections:
        if len(each.samples) < forecast.MIN_SAMPLES:
            raise InputError(
                f"{each.origin.name}: the {each.side} has {len(each.samples)} samples, and a "
                f"forecast needs {forecast.MIN_SAMPLES}; some hundreds are better. Select more."
            )


def forecast_sums(
    study: Study,
    populations: Sequence[Population],
    evidence: Evidence,
    usable: Mask,
    estimator: forecast.Estimator,
    intervals: bool,
) -> dict[str, Array]:
    weights = np.zeros(len(study.loci))
    weights[evidence.variables] = evidence.vectors["weights"] * usable[evidence.variables]
    candidates = study.candidates.variable if study.candidates else np.zeros(0, np.int64)
    variables = distinct(np.concatenate([candidates[candidates >= 0], evidence.variables]))
    variables = variables[np.argsort(study.loci[variables], kind="stable")]
    windows: list[tuple[Indices, forecast.Window]] = []
    for run in runs(chromosomes_of(study.loci[variables])):
        own = variables[run]
        if weights[own].any():
            plan = forecast.plan_windows(
                estimator, positions_of(study.loci[own]), weights[own] != 0, study.labels[own]
            )
            windows += [(own[window.rows], window) for window in plan]

    def work(item: tuple[Indices, forecast.Window]) -> forecast.Sums:
        rows, window = item
        panels = cast("list[SamplePanel]", read_panels(populations, rows))
        good = study.rules.usable([each.moments for each in panels]) | window.scored
        samples = []
        for panel in panels:
            values, moments = panel.standardized(), panel.moments
            values[~good] = 0
            sd = moments.sd(study.rules.hwe) * good
            samples.append(
                forecast.Sample(values, sd, moments.frequency, moments.measurable & good)
            )
        positions = positions_of(study.loci[rows])
        return forecast.window_sums(
            estimator, window, samples[0], samples[1], weights[rows], positions, intervals
        )

    count = len(forecast.SUM_NAMES)
    total = forecast.Sums(
        np.zeros(count), *(np.zeros((count, len(x.samples) * intervals)) for x in study.selections)
    )
    for done, sums in enumerate(study.workers.map(work, windows), 1):
        total += sums
        study.workers.report("Forecasting", done, len(windows))
    return {
        "forecast": total.values,
        "forecast_influence.0": total.source_influence,
        "forecast_influence.1": total.target_influence,
    }
