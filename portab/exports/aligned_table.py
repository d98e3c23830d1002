"""The aligned table, which `harmonize` saves."""

from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from portab.align.scores import AlignedScore
from portab.alleles import UNKNOWN, clean_allele, reverse_complement
from portab.arrays import Floats, Indices, Mask, Strings, repeated
from portab.arrow import choose, equals, from_numpy, strings, take
from portab.files.id_set import hash_cells
from portab.files.writing import Outputs, constant, labels, write_table
from portab.genome import chromosomes_of, positions_of
from portab.genotypes.variants import Variants
from portab.measure.run import Measurement
from portab.model.sums import ScoreFacts, ScoreSums
from portab.options import Options
from portab.parallel import Workers
from portab.results.matching import share_of_variance_used
from portab.study.needs import SHARED
from portab.study.study import Study
from portab.tables.status import Status


def write(
    options: Options, study: Study, measurement: Measurement, outputs: Outputs, workers: Workers
) -> None:
    sums, exported = measurement.sums, bool(options.target_genotypes_out)
    for path in options.out:
        ids = workers.submit(partial(_ids, exported=exported), study.variants)
        parts = (
            _columns(study, measurement, score, ids, facts, own, is_lifted=bool(options.chain))
            for score, facts, own in zip(
                study.scores, sums.context.scores, sums.scores, strict=True
            )
        )
        write_table(path, outputs.draft(path), parts, workers)


def _ids(variants: Variants, *, exported: bool) -> Strings:
    """The IDs by which PLINK will find the variants: in the exported fileset, or else in the
    target's own, where the ALT alleles of one record share its ID."""
    hashes = hash_cells(variants.ids)
    shared = repeated(hashes)
    nameless = equals(variants.ids, ".")
    if not (shared | nameless).any():
        return variants.ids
    if exported:
        return variants.unique_ids
    sites = np.unique([hashes[shared].view(np.int64), variants.site[shared]], axis=1)[0]
    elsewhere = np.isin(hashes.view(np.int64), sites[repeated(sites)])
    return choose(nameless | elsewhere, variants.unique_ids, variants.ids)


def _orient(
    study: Study, measurement: Measurement, score: AlignedScore, variables: Indices
) -> tuple[Indices, Mask, Floats, Strings]:
    """Each variable's variant in the target, whether its row counts REF, its sign, and its ALT.

    A row keeps the effect allele of its table, the score's first, so that sums are unchanged.
    """
    variants = study.variants
    variant, ref = np.zeros(study.variable_count, np.int64), np.zeros(study.variable_count, bool)
    sign, lacks_alt = np.zeros(study.variable_count), variants.pairs.second == UNKNOWN
    unlisted: dict[int, str] = {}
    for located, status in reversed(list(score.status.items())):
        rows, match = measurement.used_rows(status, located.variable), located.matches[-1]
        own = located.variable[rows]
        variant[own], ref[own] = match.variant[rows], match.counts_ref[rows]
        sign[own] = located.sign[rows]
        # Where the target has no ALT allele, the table's stands in.
        for row in rows[lacks_alt[match.variant[rows]]].tolist():
            table = located.table.rows
            column = table.other_allele if match.counts_ref[row] else table.effect_allele
            text = clean_allele(column[row].as_py()) or "."
            unlisted[located.variable[row]] = (
                reverse_complement(text) if match.flipped[row] else text
            )
    alt = take(variants.alt, variant[variables])
    if (where := np.isin(variables, list(unlisted))).any():
        stand_ins = strings(unlisted[x] for x in variables[where])
        alt = pc.replace_with_mask(alt, from_numpy(where), stand_ins)
    return variant[variables], ref[variables], sign[variables], alt


def _is_source_on_other_build(study: Study) -> bool:
    """Whether the source is on another build."""
    if study.searches[0] is study.searches[-1]:
        return False
    builds = {search.source.build for search in study.searches}
    if None not in builds:
        return len(builds) > 1
    moved = study.searches[0].variants.loci[study.counted[0].variant] != study.loci(slice(None))
    return bool(2 * np.count_nonzero(moved) > len(moved))


def _columns(
    study: Study,
    measurement: Measurement,
    score: AlignedScore,
    ids: Future[Strings],
    facts: ScoreFacts,
    sums: ScoreSums,
    *,
    is_lifted: bool,
) -> dict[str, Any]:
    """The first three columns are those that `plink2 --score` reads by default."""
    places = np.flatnonzero(measurement.usable[score.variables])
    variables, count = score.variables[places], len(places)
    variant, ref, sign, alt_allele = _orient(study, measurement, score, variables)

    def kept(role: str) -> Strings:
        share = share_of_variance_used(facts.tables[role], sums.tables[role])
        return constant(f"{1 if share is None else share:.6g}", count)

    ref_allele, loci = take(study.variants.ref, variant), study.loci(variables)
    build = study.selections[-1].origin.build or score.score.matches[-1].build
    columns = {
        "id": take(ids.result(), variant),
        "effect_allele": choose(ref, ref_allele, alt_allele),
        "weight": score.weights[places] * sign + 0.0,
        "chrom": chromosomes_of(loci),
        "pos": positions_of(loci),
        "other_allele": choose(ref, alt_allele, ref_allele),
        "effect_is_ref": labels(["FALSE", "TRUE"], ref),
        "in_score": labels(["FALSE", "TRUE"], score.in_score[places]),
        "score": constant(score.name, count),
        "build": constant(build or "NA", count),
        "weight_share_kept": kept("score"),
    }
    if not is_lifted and _is_source_on_other_build(study):  # nothing else finds it again
        source, target = (search.variants for search in study.searches)
        padding = target.pairs.loci[variant] - target.loci[variant]
        loci = source.pairs.loci[study.counted[0].variant[variables]] - padding
        source_build = study.selections[0].origin.build or score.score.matches[0].build
        columns |= {
            "source_chrom": chromosomes_of(loci),
            "source_pos": positions_of(loci),
            "source_build": constant(source_build or "NA", count),
        }
    if measurement.sums.question.source_is_weights:
        columns |= {"source_effect": columns["weight"], "source_kind": constant("joint", count)}
    effects = dict(score.effects)
    if len(effects) == 2 and effects["source"] is effects["target"]:
        effects = {SHARED: effects["target"]}
    for role, each in effects.items():
        table = each.located.table
        gaps = np.where(each.is_marginal & ~each.listed[places], np.nan, 0.0)
        columns[f"{role}_effect"] = each.values[places] * sign + gaps
        columns[f"{role}_kind"] = constant(
            f"{table.kind}{'_regression' * table.regression_errors}", count
        )
        if table.kind != "marginal":
            columns[f"{role}_share_kept"] = kept("effects" if role == SHARED else f"{role}_effects")
        for name, values in {"se": each.se, "n": each.n}.items():
            if values is not None:
                columns[f"{role}_{name}"] = values[places] + gaps
        if table.scale != "unknown":
            columns[f"{role}_scale"] = constant(table.scale, count)
        used = np.flatnonzero(score.status[each.located] == Status.USED)
        for name, people in {"cases": table.rows.cases, "controls": table.rows.controls}.items():
            if people is not None:
                by_variable = np.full(study.variable_count, np.nan)
                by_variable[each.located.variable[used]] = people[used]
                columns[f"{role}_{name}"] = by_variable[variables]
        for number, draw in enumerate(() if each.draws is None else each.draws, 1):
            columns[f"{role}_draw_{number}"] = draw[places] * sign
    for side, moments in zip(study.sides, measurement.moments, strict=True):
        frequency = moments.frequency[variables]
        np.subtract(1, frequency, out=frequency, where=sign < 0)
        columns[f"{side}_frequency"] = frequency.astype(np.float32)
    return columns
