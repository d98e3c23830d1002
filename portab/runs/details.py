"""The terms of `error` by block and by variant."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Floats
from portab.errors import InputError
from portab.files.writing import Columns, Outputs, constant, write_table
from portab.genome import chromosomes_of, positions_of
from portab.ld.sweep import Sweep
from portab.model.attribution import attribute
from portab.model.spec import Spec
from portab.runs.evidence import why_unidentified
from portab.runs.measure import Measurement
from portab.runs.study import Study


def error_terms(spec: Spec, errors: Floats) -> dict[str, Floats]:
    """From `errors` [a, b, sides with effects, places]."""
    if spec.command == "error":
        return {"target": errors[-1, -1, -1]}
    source, target = errors[0, 0, 0], errors[1, 1, 1]
    terms = attribute(lambda a, b, e: errors[a, b, e], spec.factors, spec.method)
    return {"source": source, "target": target, "gap": target - source, **terms}


def write(
    study: Study, spec: Spec, sweep: Sweep, measurements: Sequence[Measurement], outputs: Outputs
) -> None:
    request = study.request
    for score, each in zip(study.scores, measurements, strict=True):
        if reason := why_unidentified(each.evidence.sums):
            raise InputError(f"{score.name}: {reason}. Drop --per-block and --per-variant.")

    def parts(make: Any) -> Iterator[Columns]:
        for score, each in zip(study.scores, measurements, strict=True):
            columns = make(study, spec, sweep, each)
            yield {"score": constant(score.name, len(columns["chrom"])), **columns}

    for path, make in ((request.per_block, _by_block), (request.per_variant, _by_variant)):
        if path:
            write_table(path, outputs.draft(path), parts(make), study.workers)


def _joined(spec: Spec, errors: Sequence[Floats]) -> Floats:
    size = spec.populations
    return np.concatenate(
        [np.zeros((size, size, 1 + (spec.command == "decompose"), 0)), *errors], axis=-1
    )


def _by_block(study: Study, spec: Spec, sweep: Sweep, measured: Measurement) -> dict[str, Any]:
    blocks = [measured.evidence.variables[rows] for rows in measured.block_rows]
    first = np.array([study.loci[each].min() for each in blocks], np.int64)
    last = np.array([study.loci[each].max() for each in blocks], np.int64)
    one_chromosome = chromosomes_of(first) == chromosomes_of(last)
    columns = {
        "chrom": np.where(one_chromosome, chromosomes_of(first), np.nan),
        "start": positions_of(first),
        "end": positions_of(last),
        "variants": np.array(list(map(len, blocks)), np.int64),
    }
    for side, moments in zip(spec.sides, sweep.moments, strict=True):
        frequencies = [moments.frequency[each] for each in blocks]
        columns[f"{side}_minor_frequency"] = np.array(
            [np.minimum(p, 1 - p).mean() for p in frequencies]
        )
    return columns | error_terms(
        spec, _joined(spec, [each[..., None] for each in measured.block_errors])
    )


def _by_variant(study: Study, spec: Spec, sweep: Sweep, measured: Measurement) -> dict[str, Any]:
    evidence = measured.evidence
    rows = np.concatenate([np.zeros(0, np.int64), *measured.block_rows])
    order = np.argsort(study.loci[evidence.variables[rows]], kind="stable")
    rows = rows[order]
    variables = evidence.variables[rows]
    variants, counted = study.searches[-1].variants, study.counted[-1].take(variables)
    ref, alt = variants.ref.take(counted.variant), variants.alt.take(counted.variant)
    columns = {
        "chrom": chromosomes_of(study.loci[variables]),
        "pos": positions_of(study.loci[variables]),
        "id": variants.ids.take(counted.variant),
        "effect_allele": pc.if_else(counted.ref, ref, alt),
        "other_allele": pc.if_else(counted.ref, alt, ref),
        "weight": evidence.vectors["weights"][rows],
    }
    for side, moments in zip(spec.sides, sweep.moments, strict=True):
        if side in evidence.vectors:
            columns[f"{side}_effect"] = evidence.vectors[side][rows]
        columns[f"{side}_frequency"] = moments.frequency[variables]
    return columns | error_terms(spec, _joined(spec, measured.variant_errors)[..., order])
