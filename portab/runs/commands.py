"""Each command from start to finish."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from portab.errors import UsageError
from portab.files.writing import Outputs
from portab.genome import expand_chromosomes
from portab.ld.compiled import warm_up
from portab.ld.store import Store
from portab.report.document import Report
from portab.report.files import write_report
from portab.runs import store_export
from portab.runs.aligned_table import fileset_paths
from portab.runs.analysis import Analysis
from portab.runs.ldmat import store_genotypes
from portab.runs.ldmat_tables import store_tables
from portab.runs.request import Progress, Request, check_report_paths
from portab.runs.resources import running
from portab.runs.shards import merge_shards
from portab.runs.study import Study
from portab.runs.summary import summarise


def analyse(request: Request, progress: Progress | None) -> Report:
    filesets = [path for paths in fileset_paths(request).values() for path in paths]
    with (
        Outputs([*request.out, *request.side_outputs, *filesets]) as outputs,
        running(request.threads, progress) as workers,
        Study(request, outputs, workers) as study,
    ):
        if workers.threads > 1:
            workers.submit(warm_up)
        study.align()
        analysis = Analysis(study)
        context = analysis.partial.context
        if request.shard:
            analysis.partial.save(outputs.draft(request.shard, private=True))
            notes = [f"{request.shard}: chromosome {study.chromosome}, for portab merge."]
            report = Report.of(
                request.command,
                warnings=context["warnings"],
                notes=notes,
                provenance=context["provenance"],
            )
        else:
            report = summarise(analysis.partial)
        if request.bootstrap:  # only now, when nothing can refuse the result any more
            analysis.bootstrap()
            report = summarise(analysis.partial)
        analysis.write(report, outputs)
        if request.command != "harmonize":
            write_report(report, request.out, outputs)
    private = [line for each in study.selections for line in each.private_warnings]
    return replace(report, private_warnings=private)


def ldmat(request: Request, progress: Progress | None) -> Report:
    with Outputs(request.out) as outputs, running(request.threads, progress) as workers:
        if request.frequencies:
            return store_tables(request, request.frequencies, outputs)
        return store_genotypes(request, outputs, workers)


def merge(shards: Sequence[str], out: Sequence[str], threads: int | None) -> Report:
    check_report_paths(out)
    paths = [each for path in shards for each in expand_chromosomes(path)]
    if not paths:
        raise UsageError("Give merge the shards.")
    with Outputs(out) as outputs, running(threads, None):
        outputs.protect(paths)
        partial = merge_shards(paths)
        outputs.protect(each["path"] for each in partial.context["provenance"]["inputs"])
        report = summarise(partial)
        write_report(report, out, outputs)
    return report


def show(path: str, out: Sequence[str]) -> Report:
    check_report_paths(out)
    with Outputs(out) as outputs:
        outputs.protect([path])
        report = Report.read(path)
        write_report(report, out, outputs)
    return report


def export(
    stores: Sequence[str],
    frequencies: str | None,
    matrix: str | None,
    block: int | None,
    region: str | None,
) -> None:
    if not (frequencies or matrix):
        raise UsageError("Give --frequencies, --matrix or both.")
    paths = [each for path in stores for each in expand_chromosomes(path)]
    with (
        Outputs([frequencies, matrix]) as outputs,
        running(1, None) as workers,
        closing(Store(", ".join(stores), paths)) as store,
    ):
        outputs.protect(paths)
        rows = store_export.choose_rows(store, block, region)
        if matrix:
            store_export.write_matrix(store, rows, matrix, outputs, workers)
        if frequencies:
            store_export.write_frequencies(store, rows, frequencies, outputs, workers)
