"""Bins of people by their distance from the source's centre on principal components."""

import re
from dataclasses import replace

import numpy as np

from portab.arrays import Floats, Indices
from portab.errors import InputError
from portab.files.delimited import plain_name
from portab.study.selection import Selection
from portab.tables.samples import SampleTable

_NEEDED_BY = "--groups distance"
_COMPONENT = re.compile(r"pc_?\d+(_avg)?")  # the latter from plink2 --score


def with_distances(
    source: Selection, target: Selection, source_table: SampleTable, target_table: SampleTable
) -> tuple[Selection, Selection]:
    """Euclidean, on the components as they are given. Target people without them join no bin."""
    names = component_names(source_table)
    of_source = _components(source_table, names)
    of_target = of_source if target_table is source_table else _components(target_table, names)
    components = [
        of_source[_rows(source, source_table)],
        of_target[_rows(target, target_table)],
    ]
    own = components[0][source.samples]
    own = own[~np.isnan(own.sum(axis=1))]
    if not len(own):
        raise InputError(
            f"{source_table.path}: no source sample has principal components, so the source has "
            "no centre. Give those of both populations, from one analysis or projection."
        )
    distances = [np.linalg.norm(values - own.mean(axis=0), axis=1) for values in components]
    source = replace(source, distances=distances[0], tables=[*source.tables, source_table])
    target = replace(target, distances=distances[1], tables=[*target.tables, target_table])
    has_components = ~np.isnan(distances[1][target.samples])
    return source, target.keeping(has_components, f"no PCs in {target_table.path}")


def component_names(table: SampleTable) -> list[str]:
    names = [name for name in table.rows.columns if _COMPONENT.fullmatch(plain_name(name))]
    if not names:
        raise InputError(
            f"{table.path}: no column is a principal component. Call them PC1, PC2 and so on. "
            f"The columns are: {', '.join(table.header[:40])}."
        )
    return names


def _components(table: SampleTable, names: list[str]) -> Floats:
    """[the table's rows, components], and a last row of NaN for the samples that have none."""
    values = np.column_stack([table.rows.numbers(table.column(name)) for name in names])
    values = np.vstack([values, np.full(len(names), np.nan)])
    values[np.isinf(values)] = np.nan
    return values


def _rows(selection: Selection, table: SampleTable) -> Indices:
    """For every sample of the genotypes, or -1."""
    samples = selection.cohort(_NEEDED_BY).samples
    return table.rows_for(samples.ids, samples.families, samples.sids)[0]


def bins(target: Selection, count: int, least: int) -> list[Selection]:
    """Of equal sizes, the nearest first."""
    assert target.distances is not None
    if len(target.samples) < count * least:
        raise InputError(
            f"{target.origin.name}: {len(target.samples):,} target samples have principal "
            f"components, too few for {count} bins of {least}. Give fewer --bins, or more samples."
        )
    ranked = target.samples[np.argsort(target.distances[target.samples], kind="stable")]
    return [
        replace(target, samples=np.sort(samples), label=f"bin{number}")
        for number, samples in enumerate(np.array_split(ranked, count), 1)
    ]
