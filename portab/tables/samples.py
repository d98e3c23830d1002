"""Tables of samples: keep files, labels, covariates and phenotypes. IDs are text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from portab.arrays import Floats, Indices
from portab.errors import InputError
from portab.files.cells import Rows, is_missing
from portab.files.delimited import TextTable, plain_name

_ID_NAMES = ("iid", "sample_id", "sampleid", "sample", "sample_name", "id", "eid", "individual")
_EXPECTED = "A header needs a column of sample IDs called IID, and may have one called FID."
_MISSING_PHENOTYPE = -9


def _has_id(cells: list[str]) -> bool:
    return not set(_ID_NAMES).isdisjoint(map(plain_name, cells)) and cells[0] != "#"


@dataclass(frozen=True)
class SampleTable:
    path: str
    sha256: str | None
    ids: list[str]
    families: list[str] | None
    rows: Rows  # the columns other than IDs

    def has(self, name: str) -> bool:
        return plain_name(name) in map(plain_name, self.rows.columns)

    def column(self, name: str) -> str:
        for same in (str, plain_name):
            for column in self.rows.columns:
                if same(column) == same(name):
                    return column
        raise InputError(
            f"{self.path}: no column is called {name!r}. "
            f"It has: {', '.join(list(self.rows.columns)[:40]) or 'only IDs'}. Labels from another "
            "file need --sample-table."
        )

    def rows_for(
        self, ids: Sequence[str], families: Sequence[str] | None, *, repeats: bool = False
    ) -> Indices:
        """Each sample's row, or -1. Family IDs count only where an ID alone is ambiguous."""
        ours: Sequence[object] = self.ids
        theirs: Sequence[object] = ids
        if len(set(ids)) < len(ids) or len(set(ours)) < len(ours):
            if self.families and families:
                ours = list(zip(self.families, self.ids, strict=True))
                theirs = list(zip(families, ids, strict=True))
            listed = set(ours)
            for key, count in Counter(theirs).items():
                if count > 1 and key in listed:
                    raise InputError(
                        f"{self.path}: sample {key!r} fits {count} samples of the genotypes. "
                        "Give FID and IID, or make the IDs unique."
                    )
        row_of = {key: row for row, key in enumerate(ours)}
        if not repeats:
            for row, key in enumerate(ours):
                if row_of[key] != row and self._cells(row) != self._cells(row_of[key]):
                    raise InputError(
                        f"{self.path}, line {self.rows.lines[row_of[key]]}: sample {key!r} is "
                        "listed again with other values. Keep one row."
                    )
        return np.array([row_of.get(key, -1) for key in theirs], np.int64)

    def _cells(self, row: int) -> list[str]:
        return [cells[row].as_py() for cells in self.rows.columns.values()]

    def trait(self, name: str) -> Floats:
        """NaN where missing, which PLINK also writes as -9."""
        column = self.column(name)
        present = set(self.rows[column].filter(~is_missing(self.rows[column])).to_pylist())
        values = self.rows.numbers(column, lenient=len(present) <= 2)
        self.rows.require(~np.isinf(values), column, "is infinite. Correct it, or write NA.")
        values = np.where(values == _MISSING_PHENOTYPE, np.nan, values)
        levels = set(values[~np.isnan(values)].tolist())
        # PLINK codes controls 1, cases 2 and missing 0.
        if len(levels) <= 2 or levels == {0, 1, 2}:
            raise InputError(
                f"{self.path}: {column} is binary or constant. portab's model is for quantitative "
                "traits: a binary trait's error depends on its prevalence. Give a quantitative one."
            )
        return values

    def covariates(self) -> Floats:
        """[rows, covariates], NaN where missing. A column of words becomes indicator columns."""
        columns = []
        for name, cells in self.rows.columns.items():
            missing = is_missing(cells)
            if not np.isnan(self.rows.numbers(name, lenient=True)).all():
                values = self.rows.numbers(name)
                self.rows.require(~np.isinf(values), name, "is infinite. Correct it, or write NA.")
                columns.append(np.where(values == _MISSING_PHENOTYPE, np.nan, values))
                continue
            words = np.array(cells.to_pylist())
            levels = np.unique(words[~missing])
            if not 0 < len(levels) <= 200:
                raise InputError(
                    f"{self.path}: column {name} has {len(levels):,} categories; a covariate may "
                    "have 1 to 200. Remove the column."
                )
            columns += [np.where(missing, np.nan, words == level) for level in levels]
        if not columns:
            raise InputError(f"{self.path}: the table has IDs but no covariates. Add them.")
        return np.column_stack(columns)


def _read(table: TextTable) -> SampleTable:
    id_column, family_column = table.column(*_ID_NAMES), table.find("fid")
    names = [name for name in table.columns if name and table.find(name)]
    rows = table.read(names)
    skipped = (id_column, family_column, table.find("sid"))
    return SampleTable(
        path=table.path,
        sha256=table.source.sha256,
        ids=rows[id_column].to_pylist(),
        families=rows[family_column].to_pylist() if family_column else None,
        rows=Rows(rows.path, rows.lines, {n: rows[n] for n in names if n not in skipped}),
    )


def read_sample_table(path: str) -> SampleTable:
    def eigenvectors(cells: list[str]) -> list[str] | None:
        # PLINK 1 writes its principal components without a header.
        if path.endswith(".eigenvec") and len(cells) > 2:
            return ["FID", "IID", *(f"PC{number}" for number in range(1, len(cells) - 1))]
        return None

    return _read(TextTable(path, _has_id, _EXPECTED, eigenvectors, checksum=True))


def read_keep_file(path: str, known: set[str]) -> SampleTable:
    """One ID a line, or FID and IID as PLINK has them. `known` IDs tell a title from a row."""

    def name_columns(cells: list[str]) -> list[str] | None:
        if len(cells) > 1 and cells[1] in known:
            return ["FID", "IID"]
        return ["IID"] if cells[0] in known else None

    def is_header(cells: list[str]) -> bool:
        return len(cells[0].split()) == 1 and known.isdisjoint(cells) and _has_id(cells[:2])

    expected = "None of its first IDs is among the genotypes' samples. List one IID a line."
    table = TextTable(
        path, is_header, expected, name_columns, checksum=True, surplus_cells=True, titles=None
    )
    found = _read(table)
    if table.has_header:
        return found
    # Lines above the first known ID are unknown IDs, which must be reported like any other.
    above = [line.split() for line in table.preamble if not line.startswith("#")]
    above = [cells for cells in above if len(cells) == len(table.columns)]
    families = found.families and [*found.families, *(cells[0] for cells in above)]
    ids = [*found.ids, *(cells[-1] for cells in above)]
    return SampleTable(path, found.sha256, ids, families, found.rows)
