"""The terms of `error` by place."""

from typing import Any

import numpy as np

from portab.arrays import Floats, run_starts
from portab.genome import chromosomes_of, positions_of
from portab.model.attribution import attribute
from portab.model.question import Question


def error_terms(question: Question, errors: Floats) -> dict[str, Floats]:
    """From `errors` [a, b, sides with effects, places]."""
    if len(question.sides_with_error) == 1:
        return {"target": errors[-1, -1, -1]}
    source, target = errors[0, 0, 0], errors[1, 1, 1]
    terms = attribute(lambda a, b, e: errors[a, b, e], question.factors, question.method)
    named = {question.named(factor): term for factor, term in terms.items()}
    return {"source": source, "target": target, "gap": target - source, **named}


def along_genome(question: Question, rows: Floats) -> list[dict[str, Any]]:
    """From `ScoreSums.regions`. Blocks that start in one megabase are joined."""
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    starts, size = run_starts(rows[:, 0]), len(question.populations)
    totals = np.add.reduceat(rows[:, 2:], starts).T
    first = rows[starts, 0].astype(np.int64)
    last = np.maximum.reduceat(rows[:, 1], starts).astype(np.int64)
    columns = {
        "chrom": chromosomes_of(first),
        "start": positions_of(first),
        "end": positions_of(last),
        "variants": totals[0].astype(np.int64),
        **error_terms(question, totals[1:].reshape(size, size, -1, len(starts))),
    }
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, region, strict=True)) for region in cells]
