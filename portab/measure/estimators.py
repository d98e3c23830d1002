"""The one table of the estimators of what a score tags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from portab.align.scores import AlignedScore
from portab.errors import InputError
from portab.measure.causal import measure_causal
from portab.measure.causal_panels import ScoreJob
from portab.measure.forecast import measure_wang
from portab.model.causal.from_weights import CROWDED_NEIGHBOURS, choose_kind
from portab.model.question import Answer, Question
from portab.study.study import Study


@dataclass(frozen=True)
class Estimator:
    measure: Callable[[ScoreJob], Mapping[str, Any]]  # gives fields of `ScoreSums`
    forecast: Answer  # what reads them
    is_for_crowded: bool  # scores, rather than sparse ones


ESTIMATORS = {
    "hits": Estimator(measure_causal, "causal_forecast", is_for_crowded=False),
    "clumped": Estimator(measure_causal, "causal_forecast", is_for_crowded=True),
    "dense": Estimator(measure_causal, "causal_forecast", is_for_crowded=True),
    "wang": Estimator(measure_wang, "forecast", is_for_crowded=False),
}


def forecast_answer(asked: str) -> Answer:
    return ESTIMATORS["hits" if asked == "auto" else asked].forecast


def choose_estimator(study: Study, question: Question, score: AlignedScore) -> str | None:
    """From all chromosomes, so that shards agree."""
    if not (asked := question.estimator):
        return None
    loci = study.loci(score.variables)
    order = np.argsort(loci, kind="stable")
    fitting = choose_kind(loci[order], score.weights[order])
    if asked == "auto":
        return fitting
    is_crowded = ESTIMATORS[fitting].is_for_crowded
    if ESTIMATORS[asked].is_for_crowded != is_crowded:
        raise InputError(
            f"{score.score.table.path}: --estimator {asked} does not fit this score, whose "
            f"variants have {'over' if is_crowded else 'at most'} {CROWDED_NEIGHBOURS} others "
            "within 100 kb on average. `hits` and `wang` are for sparse scores, `clumped` and "
            "`dense` for crowded ones. Drop the option."
        )
    return asked
