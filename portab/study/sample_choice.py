"""Which of a cohort's samples a label or a keep file names, and which have a parent among them."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Indices, Mask, Strings
from portab.arrow import from_numpy, strings
from portab.errors import InputError
from portab.files.cells import index_in, is_missing
from portab.files.delimited import plain_name
from portab.genotypes.protocol import Samples
from portab.tables.samples import ID_NAMES, PARENT_NAMES, SampleTable, plain_label, read_keep_file

_NAMING_COLUMNS = {*ID_NAMES, "fid", "sid"}.union(*PARENT_NAMES)
_NO_PARENT = {"0", "", ".", "NA", "-9"}

# Each sample's row in a table, and the rows that are no sample's.
FindRows = Callable[[Samples, SampleTable], tuple[Indices, Indices]]


@dataclass(frozen=True)
class Chosen:
    samples: Indices
    table: SampleTable
    absent: list[str]  # the IDs that the table chooses and the genotypes lack


def label_column(choice: str | None) -> str | None:
    """The COLUMN of COLUMN=VALUE."""
    is_label = choice and "=" in choice and not os.path.exists(choice)
    return choice.partition("=")[0].strip() if choice and is_label else None


def names_people(column: str) -> bool:
    return plain_name(column) in _NAMING_COLUMNS


def _own_table(samples: Samples) -> SampleTable | None:
    if samples.labels is None:
        return None
    header = list(samples.labels.columns)
    return SampleTable(samples.path, None, samples.ids, samples.families, samples.labels, header)


def rows_in(samples: Samples, table: SampleTable) -> tuple[Indices, Indices]:
    if table.rows is samples.labels:
        return np.arange(len(samples.ids)), np.zeros(0, np.int64)
    return table.rows_for(samples.ids, samples.families, samples.sids)


def by_keep_file(samples: Samples, path: str) -> Chosen:
    table = read_keep_file(path, samples.ids, samples.families)
    rows, absent = rows_in(samples, table)
    return Chosen(np.flatnonzero(rows >= 0), table, [table.ids[row] for row in absent])


def _label_cells(
    samples: Samples, name: str, given: SampleTable | None
) -> tuple[SampleTable, Strings]:
    tables = [table for table in (given, _own_table(samples)) if table]
    if not tables:
        raise InputError(
            f"{samples.path} has no sample labels for {name}. Give them with --sample-table, or "
            "give a keep file."
        )
    table = next((table for table in tables if table.find(name)), tables[0])
    remedy = "Name one, or give another table with --sample-table."
    return table, table.rows[table.column(name, remedy)]


def label_values(samples: Samples, name: str, given: SampleTable | None) -> tuple[str, list[str]]:
    """The table that has this column, and the column's values."""
    table, cells = _label_cells(samples, name, given)
    values = pc.unique(cells)
    return table.path, values.filter(from_numpy(~is_missing(values))).to_pylist()


def by_label(
    samples: Samples, choice: str, given: SampleTable | None, find_rows: FindRows = rows_in
) -> Chosen:
    name, _, listed = map(str.strip, choice.partition("="))
    table, cells = _label_cells(samples, name, given)
    labels = _labels(table.path, name, listed, pc.unique(cells).to_pylist())
    # The spare last place is for samples without a row.
    chosen = np.append(index_in(cells, strings(labels)) >= 0, False)
    rows, absent = find_rows(samples, table)
    return Chosen(
        np.flatnonzero(chosen[rows]), table, [table.ids[x] for x in absent[chosen[absent]]]
    )


def _labels(path: str, name: str, listed: str, known: list[str]) -> list[str]:
    """The table's spellings of the listed values."""
    values = [listed] if listed in known else list(filter(None, map(str.strip, listed.split(","))))
    labels = []
    for value in values or [""]:
        spellings = sorted(each for each in known if plain_label(each) == plain_label(value))
        if not spellings:
            raise InputError(
                f"{path}: no sample has {name}={value}. "
                f"The values are: {', '.join(sorted(known)[:30])}."
            )
        if len(spellings) > 1 and not set(spellings) <= set(values):
            raise InputError(
                f"{path}: {name} has the values {' and '.join(spellings)}, which may be one "
                "label. List each, or correct the table."
            )
        labels += spellings
    return labels


def has_chosen_parent(samples: Samples, chosen: Indices, given: SampleTable | None) -> Mask:
    """By the .psam or .fam, and by the `given` table."""
    found = np.zeros(len(chosen), bool)
    for table in filter(None, (given, _own_table(samples))):
        for column in filter(None, (table.find(*names) for names in PARENT_NAMES)):
            if _NO_PARENT.issuperset(pc.unique(table.rows[column]).to_pylist()):
                continue
            parents, rows = (
                [*table.rows[column].to_pylist(), ""],
                rows_in(samples, table)[0][chosen],
            )
            # Family IDs count only where sample IDs repeat.
            families = samples.families if len(set(samples.ids)) < len(samples.ids) else None
            keys = [(families[x] if families else "", samples.ids[x]) for x in chosen.tolist()]
            present = {key for key in keys if key[1] not in _NO_PARENT}
            found[:] |= np.fromiter(
                (
                    parents[row] != name and (family, parents[row]) in present
                    for row, (family, name) in zip(rows.tolist(), keys, strict=True)
                ),
                bool,
            )
    return found
