"""Make an LD store, from genotypes or from tables."""

import re
from contextlib import closing
from typing import Any, cast

import numpy as np

from portab.align.chain import read_chain
from portab.align.search import Search
from portab.arrays import Indices, distinct, repeated
from portab.errors import InputError, UsageError
from portab.files.archive import ArchiveWriter
from portab.files.writing import Outputs
from portab.genome import is_placed, positions_of
from portab.genotypes.cohort import Cohort
from portab.genotypes.variants import Variants
from portab.ld.blocks import Blocks
from portab.ld.correlate import add_correlations
from portab.ld.moments import Moments
from portab.ld.population import SamplePopulation
from portab.ld.store_writer import StoreRows
from portab.ld.table_store import block_triangles
from portab.parallel import Workers
from portab.report.document import Report
from portab.runs.context import provenance
from portab.runs.populations import (
    named_build,
    named_chromosome,
    open_origin,
    prepare_reading,
    select,
)
from portab.runs.request import Request
from portab.tables.ld_tables import FrequencyTable, Pairs, read_correlations, read_frequencies
from portab.tables.variant_lists import read_variant_list

DEFAULT_BLOCKS = "2Mb"


def make_store(request: Request, outputs: Outputs, workers: Workers) -> Report:
    of_tables = request.correlations or request.assume_independent or request.signed_for
    of_genotypes = request.samples or request.variants or request.covariates or request.chrom
    if bool(request.genotypes) == bool(request.frequencies):
        raise UsageError("Give ldmat either --genotypes or --frequencies.")
    if of_genotypes if request.frequencies else of_tables:
        raise UsageError(
            "--samples, --variants, --covariates and --chrom go with --genotypes; --correlations, "
            "--assume-independent and --signed-for go with --frequencies."
        )
    if request.frequencies:
        return _from_tables(request, request.frequencies, outputs, workers)
    origin = open_origin(request.genotypes, request.genotype_field, named_build(request, "build"))
    with closing(origin), workers:
        return _from_genotypes(request, origin, outputs, workers)


def _report(
    request: Request,
    rows: StoreRows,
    manifest: dict[str, Any],
    warnings: list[str],
    notes: list[str],
) -> Report:
    sizes = [block.stop - block.start for block in rows.blocks]
    variants = int(np.count_nonzero(~rows.pooled))
    samples = f" of {manifest['samples']:,} samples" if manifest["samples"] else ""
    line = (
        f"{request.out[0]}: {variants:,} variants{samples} in {len(sizes):,} blocks; the largest "
        f"has {max(sizes, default=0):,}."
    )
    return Report.of(
        "ldmat", warnings=warnings, notes=[*notes, line], provenance=manifest["provenance"]
    )


def _from_genotypes(request: Request, origin: Any, outputs: Outputs, workers: Workers) -> Report:
    blocks, chromosome = (
        Blocks.parse(request.blocks or DEFAULT_BLOCKS),
        named_chromosome(request.chrom),
    )
    if blocks.name == "none" and chromosome:
        raise UsageError("--blocks none spans the chromosomes, so it cannot go with --chrom.")
    selection = select("selected", origin, request.samples, request, {})
    cohort: Cohort = origin
    prepare_reading([selection], chromosome)
    tables = [
        read_variant_list(path, request.mapping, named_build(request, "score_build"), workers)
        for path in request.variants
    ]
    chains = [read_chain(path) for path in request.chain]
    files: list[Any] = [
        *(file for each in tables for file in each.files),
        *chains,
        *selection.tables,
    ]
    checksums = [(each.path, each.sha256) for each in files] + [
        (blocks.name, blocks.sha256)
    ] * bool(blocks.sha256)
    outputs.protect([*cohort.paths, *(path for path, _ in checksums)])

    notes = []
    if tables:
        search = Search(cohort, tables, chains, "keep", workers)
        variants, found = search.variants, [search.rows_near(table) for table in tables]
        chosen = distinct(np.concatenate([rows for rows, _ in found]))
        for table, (_, count) in zip(tables, found, strict=True):
            if not count:
                raise InputError(
                    f"{table.path}: none of its variants is in {cohort.name}. Check the genome build."
                )
            notes.append(
                f"{table.path}: {count:,} of its {len(table):,} rows are in the genotypes."
            )
    else:
        variants = cohort.variants(None, workers)
        chosen = np.arange(len(variants))
        if skipped := sum(file.off_autosomes for file in cohort.files):
            notes.append(
                f"{skipped:,} records without a position on chromosomes 1 to 22 are left out."
            )
    chosen = chosen[cohort.decoding.covers(variants.loci[chosen])]
    if not len(chosen) and not (chromosome and len(variants)):
        raise InputError(
            f"{cohort.name}: it has no variants on chromosomes 1 to 22. Check the file."
        )

    rows = StoreRows.plan(variants, chosen, blocks)
    population = cast("SamplePopulation", selection.population(rows.counted))
    draft = outputs.draft(request.out[0])
    rows.check_room(draft, cohort.name, 3 * population.bytes_per_variant, workers.threads)
    manifest = {
        "build": cohort.build,
        "samples": selection.size,
        "samples_sha256": selection.digest(),
        "field": selection.field,
        "covariates": selection.covariate_count,
        "ref_trusted": cohort.ref_trusted,
        "blocks_name": blocks.name,
        "provenance": provenance(request, checksums) | {"population": selection.describe()},
    }
    with ArchiveWriter(draft) as archive:
        rows.write(archive, add_correlations(archive, rows, population, workers), manifest)
    return _report(request, rows, manifest, selection.warnings, notes)


def _table_loci(table: FrequencyTable, pairs: Pairs | None) -> Indices:
    """A plain .afreq has no positions; the correlations or IDs such as 1:1234 may."""
    loci = table.loci.copy()
    for row in np.flatnonzero(positions_of(loci) == 0).tolist():
        named = re.match(r"(?:chr)?\d+[:_](\d{1,9})(?!\d)", table.ids[row].as_py())
        loci[row] += (pairs.positions[row] if pairs else 0) or (int(named[1]) if named else 0)
    # PLINK lists no pair for a fixed variant, but dropping it would hide a frequency difference.
    if not is_placed(loci).all():
        name = table.ids[int(np.argmin(is_placed(loci)))].as_py()
        raise InputError(
            f"{table.path}: {name} has no position. With PLINK 2, use --freq cols=+pos."
        )
    return loci


def _default_blocks(loci: Indices, pairs: Pairs | None) -> Blocks:
    """The narrowest of the usual blocks that loses no listed pair."""
    for name in (DEFAULT_BLOCKS, "chrom"):
        labels = Blocks.parse(name).labels(loci)
        if not pairs or not pairs.r[labels[pairs.first] != labels[pairs.second]].any():
            return Blocks.parse(name)
    return Blocks.parse("none")


def _from_tables(request: Request, path: str, outputs: Outputs, workers: Workers) -> Report:
    table = read_frequencies(path)
    pairs = (
        read_correlations(request.correlations, table, request.signed_for)
        if request.correlations
        else None
    )
    loci = _table_loci(table, pairs)
    blocks = Blocks.parse(request.blocks) if request.blocks else _default_blocks(loci, pairs)
    checksums = [(each.path, each.sha256) for each in (table, pairs) if each]
    checksums += [(blocks.name, blocks.sha256)] * bool(blocks.sha256)
    outputs.protect(name for name, _ in checksums)
    variants = Variants(
        loci, table.ids, table.other_allele, table.effect_allele, np.arange(len(loci))
    )
    _refuse_repeats(table, variants)
    rows = StoreRows.plan(variants, np.arange(len(loci)), blocks)
    independent = request.assume_independent and not pairs
    draft = outputs.draft(request.out[0])
    if not independent:
        # The check for an indefinite matrix holds a block several times over, as float64.
        largest = max(block.stop - block.start for block in rows.blocks)
        rows.check_room(draft, path, 32 * largest, 1)
    known = np.isfinite(table.called).all()
    samples = int(table.called.max()) if known else None
    columns = [table.called, table.call_rate, table.frequency, table.variance, table.variance]
    manifest = {
        "build": named_build(request, "build"),
        "samples": samples,
        "samples_sha256": None,
        "field": "table",
        "covariates": 0,
        "ref_trusted": False,
        "blocks_name": blocks.name,
        "independent": independent,
        "provenance": provenance(request, checksums),
    }
    with ArchiveWriter(draft) as archive:
        triangles = (
            () if independent else block_triangles(rows, table, pairs, request.assume_independent)
        )
        for number, upper in enumerate(triangles):
            archive.add(f"r/{number}", upper)
        rows.write(archive, Moments(np.array(columns)[:, rows.variant]), manifest)
    labels = blocks.labels(loci)
    counts = {
        f"rows of {path} are off the autosomes, multiallelic or uncalled": len(table.left_out),
        "correlations are missing or belong to such rows": pairs.left_out if pairs else 0,
        "correlations are between blocks": np.count_nonzero(
            labels[pairs.first] != labels[pairs.second]
        )
        if pairs
        else 0,
    }
    return _report(
        request,
        rows,
        manifest,
        [f"{n:,} {what}, and are left out." for what, n in counts.items() if n],
        [],
    )


def _refuse_repeats(table: FrequencyTable, variants: Variants) -> None:
    pairs = variants.pairs
    seen = set()
    for row in np.flatnonzero(repeated(pairs.loci)).tolist():
        key = (pairs.loci[row], frozenset((pairs.first[row], pairs.second[row])))
        if key in seen:
            raise InputError(
                f"{table.path}: {table.ids[row].as_py()} repeats an earlier variant. Keep one row."
            )
        seen.add(key)
