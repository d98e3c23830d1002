"""The terms of `error` by block and by variant."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from portab.arrays import Floats
from portab.arrow import choose, take
from portab.errors import InputError
from portab.exports.match_log import with_group
from portab.files.writing import Columns, Outputs, constant, write_table
from portab.genome import chromosomes_of, positions_of
from portab.measure.run import Measurement
from portab.model.question import Question
from portab.model.sums import Sums
from portab.options import Options
from portab.parallel import Workers
from portab.results.answers import ANSWERS
from portab.results.findings import Case
from portab.results.regions import error_terms
from portab.results.solving import why_unidentified
from portab.study.study import Study

Table = Callable[[Study, Measurement, int], dict[str, Any]]  # of the score with that number


def write(
    options: Options,
    targets: Sequence[tuple[Study, Measurement]],
    outputs: Outputs,
    workers: Workers,
) -> None:
    def parts(table: Table) -> Iterator[Columns]:
        for study, measurement in targets:
            for number, score in enumerate(study.scores):
                if reason := why_unidentified(measurement.vectors[number].solving):
                    raise InputError(f"{score.name}: {reason}. Drop --per-block and --per-variant.")
                columns = table(study, measurement, number)
                columns = {"score": constant(score.name, len(columns["chrom"])), **columns}
                yield with_group(columns, options, study)

    for path, table in ((options.per_block, _by_block), (options.per_variant, _by_variant)):
        if path:
            # A rare variant's covariance with its neighbours is its carrier's genotypes.
            write_table(path, outputs.draft(path, private=True), parts(table), workers)


def _terms(question: Question, errors: Sequence[Floats]) -> dict[str, Floats]:
    size = len(question.populations)
    nowhere = np.zeros((size, size, len(question.sides_with_error), 0))
    return error_terms(question, np.concatenate([nowhere, *errors], axis=-1))


def _by_window(sums: Sums, number: int) -> dict[str, Any]:
    """The causal split's blocks are its windows."""
    case = Case(sums.question, sums.context.scores[number], sums.scores[number], sums.people)
    regions = ANSWERS[sums.question.answer].findings(case).details["regions"]
    return {name: np.array([region[name] for region in regions]) for name in regions[0]}


def _by_block(study: Study, measurement: Measurement, number: int) -> dict[str, Any]:
    if measurement.sums.scores[number].causal:
        return _by_window(measurement.sums, number)
    vectors, errors = measurement.vectors[number], measurement.errors[number]
    blocks = [vectors.variables[rows] for rows in errors.block_rows]
    first = np.array([study.loci(each).min() for each in blocks], np.int64)
    last = np.array([study.loci(each).max() for each in blocks], np.int64)
    one_chromosome = chromosomes_of(first) == chromosomes_of(last)
    columns = {
        "chrom": np.where(one_chromosome, chromosomes_of(first), np.nan),
        "start": positions_of(first),
        "end": positions_of(last),
        "variants": np.array(list(map(len, blocks)), np.int64),
    }
    for side, moments in zip(study.sides, measurement.moments, strict=True):
        frequencies = [moments.frequency[each] for each in blocks]
        columns[f"{side}_minor_frequency"] = np.array(
            [np.minimum(p, 1 - p).mean() for p in frequencies]
        )
    by_block = [block[..., None] for block in errors.by_block]
    return columns | _terms(measurement.sums.question, by_block)


def _by_variant(study: Study, measurement: Measurement, number: int) -> dict[str, Any]:
    vectors, errors = measurement.vectors[number], measurement.errors[number]
    rows = np.concatenate([np.zeros(0, np.int64), *errors.block_rows])
    order = np.argsort(study.loci(vectors.variables[rows]), kind="stable")
    rows = rows[order]
    variables = vectors.variables[rows]
    variants, counted = study.variants, study.counted[-1].take(variables)
    ref, alt = take(variants.ref, counted.variant), take(variants.alt, counted.variant)
    columns = {
        "chrom": chromosomes_of(study.loci(variables)),
        "pos": positions_of(study.loci(variables)),
        "id": take(variants.ids, counted.variant),
        "effect_allele": choose(counted.ref, ref, alt),
        "other_allele": choose(counted.ref, alt, ref),
        "weight": vectors.weights[rows],
    }
    for side, moments in zip(study.sides, measurement.moments, strict=True):
        if side in vectors.named:
            columns[f"{side}_effect"] = vectors.named[side][rows]
        columns[f"{side}_frequency"] = moments.frequency[variables]
    terms = _terms(measurement.sums.question, errors.by_variant)
    return columns | {name: values[order] for name, values in terms.items()}
