"""The aligned table, which `harmonize` saves."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from portab.align.scores import AlignedScore, Effects
from portab.alleles import UNKNOWN, clean_allele, reverse_complement
from portab.arrays import Floats, Indices, Mask, Strings, repeated, stretches
from portab.arrow import choose, equals, from_numpy, strings, take
from portab.files.id_set import hash_cells
from portab.files.writing import Columns, Outputs, constant, labels, write_table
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
    if not options.out:
        return
    ids = workers.submit(partial(_ids, exported=exported), study.variants)
    for path in options.out:
        parts = (
            part
            for each in zip(study.scores, sums.context.scores, sums.scores, strict=True)
            for part in _parts(study, measurement, ids, *each, is_lifted=bool(options.chain))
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


def _parts(
    study: Study,
    measurement: Measurement,
    ids: Future[Strings],
    score: AlignedScore,
    facts: ScoreFacts,
    sums: ScoreSums,
    *,
    is_lifted: bool,
) -> Iterator[Columns]:
    """A stretch at a time. The first three columns are those that `plink2 --score` reads."""
    usable = np.flatnonzero(measurement.usable[score.variables])
    oriented: Sequence[Any] = _orient(study, measurement, score, score.variables[usable])
    build = study.selections[-1].origin.build or score.score.matches[-1].build
    places_source = not is_lifted and _is_source_on_other_build(study)  # nothing else finds it
    effects = dict(score.effects)
    if len(effects) == 2 and effects["source"] is effects["target"]:
        effects = {SHARED: effects["target"]}
    people = {role: _people(study, score, each) for role, each in effects.items()}

    @cache
    def kept(role: str) -> str:
        share = share_of_variance_used(facts.tables[role], sums.tables[role])
        return f"{1 if share is None else share:.6g}"

    for rows in stretches(len(usable)):
        places = usable[rows]
        variables, count = score.variables[places], len(places)
        variant, ref, sign, alt_allele = (whole[rows] for whole in oriented)
        ref_allele, loci = take(study.variants.ref, variant), study.loci(variables)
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
            "weight_share_kept": constant(kept("score"), count),
        }
        if places_source:
            columns |= _source_places(study, score, variables, variant)
        if measurement.sums.question.source_is_weights:
            columns["source_effect"] = columns["weight"]
            columns["source_kind"] = constant("joint", count)
        for role, each in effects.items():
            table = "effects" if role == SHARED else f"{role}_effects"
            share = None if each.is_marginal else kept(table)
            sizes = {name: whole[variables] for name, whole in people[role].items()}
            own = _effect_columns(each, places, sign, share, sizes)
            columns |= {f"{role}_{name}": column for name, column in own.items()}
        for side, moments in zip(study.sides, measurement.moments, strict=True):
            frequency = moments.frequency[variables]
            np.subtract(1, frequency, out=frequency, where=sign < 0)
            columns[f"{side}_frequency"] = frequency.astype(np.float32)
        yield columns


def _source_places(
    study: Study, score: AlignedScore, variables: Indices, variant: Indices
) -> Columns:
    source, target = (search.variants for search in study.searches)
    padding = target.pairs.loci[variant] - target.loci[variant]
    loci = source.pairs.loci[study.counted[0].variant[variables]] - padding
    build = study.selections[0].origin.build or score.score.matches[0].build
    return {
        "source_chrom": chromosomes_of(loci),
        "source_pos": positions_of(loci),
        "source_build": constant(build or "NA", len(loci)),
    }


def _people(study: Study, score: AlignedScore, effects: Effects) -> dict[str, Floats]:
    """The cases and controls of each variable, where the table has them."""
    located, by_variable = effects.located, {}
    used, rows = score.status[located] == Status.USED, located.table.rows
    for name, people in {"cases": rows.cases, "controls": rows.controls}.items():
        if people is not None:
            by_variable[name] = np.full(study.variable_count, np.nan)
            by_variable[name][located.variable[used]] = people[used]
    return by_variable


def _effect_columns(
    effects: Effects, places: Indices, sign: Floats, share_kept: str | None, people: Columns
) -> Columns:
    table, count = effects.located.table, len(places)
    gaps = np.where(effects.is_marginal & ~effects.listed[places], np.nan, 0.0)
    columns = {
        "effect": effects.values[places] * sign + gaps,
        "kind": constant(f"{table.kind}{'_regression' * table.regression_errors}", count),
    }
    if share_kept:
        columns["share_kept"] = constant(share_kept, count)
    for name, values in {"se": effects.se, "n": effects.n}.items():
        if values is not None:
            columns[name] = values[places] + gaps
    if table.scale != "unknown":
        columns["scale"] = constant(table.scale, count)
    columns |= people
    for number, draw in enumerate(() if effects.draws is None else effects.draws, 1):
        columns[f"draw_{number}"] = draw[places] * sign
    return columns
