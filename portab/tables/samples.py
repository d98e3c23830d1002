"""Tables of samples: keep files, labels, covariates and phenotypes. IDs are text."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from portab.arrays import Floats, Indices, Mask
from portab.arrow import encode
from portab.errors import InputError
from portab.files.cells import Rows, is_any, is_missing
from portab.files.delimited import TextTable, plain_name
from portab.tables.missing_codes import PLINK_MISSING, likely_codes, may_hold_plinks_code

ID_NAMES = (
    *("iid", "sample_id", "sampleid", "sample", "sample_name", "individual_id", "individual"),
    *("eid", "f.eid", "participant_id", "person_id", "subject_id", "id", "s"),
)
PARENT_NAMES = (
    ("pat", "fatherid", "father_id", "paternal_id"),
    ("mat", "motherid", "mother_id", "maternal_id"),
)
_FAM = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]
_EXPECTED = "A header needs a column of sample IDs called IID, and may have one called FID."
_MOST_CATEGORIES = 200


def plain_label(text: str) -> str:
    """A label without the case, spacing and full stop that vary where people type it."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def fam_columns(cells: list[str]) -> list[str] | None:
    return _FAM[: len(cells)] if len(cells) >= 5 else None


@dataclass(frozen=True)
class SampleTable:
    path: str
    sha256: str | None
    ids: list[str]
    families: list[str] | None
    rows: Rows  # the columns that were asked for
    header: Sequence[str]
    sids: list[str] | None = None  # PLINK's source IDs, which tell one person's samples apart

    def find(self, *names: str) -> str | None:
        plain = {plain_name(column): column for column in self.rows.columns}
        return next((plain[name] for name in map(plain_name, names) if name in plain), None)

    def column(self, name: str, remedy: str = "Name one of them.") -> str:
        found = self.find(name)
        if found is None:
            raise InputError(
                f"{self.path}: no column of values is called {name!r}. "
                f"The columns are: {', '.join(self.header[:40])}. {remedy}"
            )
        return found

    def rows_for(
        self, ids: Sequence[str], families: Sequence[str] | None, sids: Sequence[str] | None = None
    ) -> tuple[Indices, Indices]:
        """Each sample's row or -1, and the rows that are no sample's, without repeats.

        FID and SID count only if an ID alone is ambiguous, since programs make them up.
        """
        ours: Sequence[object] = self.ids
        theirs: Sequence[object] = ids
        for our_part, their_part in ((self.families, families), (self.sids, sids)):
            if our_part and their_part:
                longer = [list(zip(our_part, ours, strict=True))]
                longer += [list(zip(their_part, theirs, strict=True))]
                if len(set(longer[0])) > len(set(ours)) or len(set(longer[1])) > len(set(theirs)):
                    ours, theirs = longer
        known = set(theirs)
        row_of = {key: row for row, key in enumerate(ours)}
        for key, count in Counter(theirs).items() if len(known) < len(ids) else ():
            if count > 1 and key in row_of:
                raise InputError(
                    f"{self.path}: sample {self.ids[row_of[key]]!r} fits {count} samples of the "
                    "genotypes. Give FID, IID and SID as they do, or make the IDs unique."
                )
        for row, key in enumerate(ours) if len(row_of) < len(ours) else ():
            if row_of[key] != row and key in known and self._cells(row) != self._cells(row_of[key]):
                raise InputError(
                    f"{self.path}, line {self.rows.lines[row_of[key]]}: sample {self.ids[row]!r} "
                    "is listed again with other values. Keep one row."
                )
        absent = [row for key, row in row_of.items() if key not in known]
        return np.array([row_of.get(key, -1) for key in theirs], int), np.array(absent, int)

    def _cells(self, row: int) -> list[str]:
        return [cells[row].as_py() for cells in self.rows.columns.values()]

    def trait(self, name: str) -> Floats:
        """NaN where missing."""
        column = self.column(name)
        return np.where(self.missing(column), np.nan, self._measurements(column))

    def missing(self, column: str) -> Mask:
        missing = is_missing(self.rows[column]) | is_any(self.rows[column], [str(PLINK_MISSING)])
        if missing.all():
            raise InputError(f"{self.path}: column {column} has no values. Check the table.")
        return missing

    def _measurements(self, column: str) -> Floats:
        """NaN where missing, which PLINK also writes as -9."""
        values = self.rows.numbers(column)
        self.rows.require(~np.isinf(values), column, "is infinite. Correct it, or write NA.")
        remedy = "Write NA where it is missing; if it is a value, add a constant to the column."
        coded = values == PLINK_MISSING
        if may_hold_plinks_code(values):
            self.rows.require(~coded, column, f"may be a value or PLINK's code. {remedy}")
        values = np.where(coded, np.nan, values)
        for code, sign in likely_codes(values):
            problem = f"{sign}, and looks like a code for missing. {remedy}"
            self.rows.require(values != code, column, problem)
        return values

    def covariate(self, name: str) -> Floats:
        """[rows, 1], or for words [rows, categories] of indicators. NaN where missing."""
        missing = self.missing(name)
        if not np.isnan(self.rows.numbers(name, lenient=True)[~missing]).all():
            return self._measurements(name)[:, None]
        distinct, places = encode(self.rows[name])
        _, codes = np.unique(list(map(plain_label, distinct)), return_inverse=True)
        words = codes[places]
        levels = np.unique(words[~missing])
        if len(levels) > min(_MOST_CATEGORIES, len(words) / 2):
            raise InputError(
                f"{self.path}: column {name} holds text with {len(levels):,} different values, "
                "too many for categories. Write plain numbers, or remove the column."
            )
        return np.where(missing[:, None], np.nan, words[:, None] == levels)


def _has_id(cells: list[str]) -> bool:
    # A spreadsheet pads a title such as "Sample list" with separators.
    is_title = cells[0] == "#" or cells[-1].endswith((",", ";"))
    return not is_title and not set(ID_NAMES).isdisjoint(map(plain_name, cells))


def _read(table: TextTable, wanted: Collection[str] | None) -> SampleTable:
    id_column, family_column = table.column(*ID_NAMES), table.find("fid", "family_id", "familyid")
    sid_column = table.find("sid")
    keys = [name for name in (family_column, id_column, sid_column) if name]
    if wanted is None:
        wanted = [name for name in table.columns if name not in keys]
    names = list(dict.fromkeys(filter(None, map(table.find, filter(None, wanted)))))
    rows = table.read(dict.fromkeys([*keys, *names]))
    return SampleTable(
        path=table.path,
        sha256=table.source.sha256,
        ids=rows[id_column].to_pylist(),
        families=rows[family_column].to_pylist() if family_column else None,
        rows=Rows(rows.path, rows.lines, {name: rows[name] for name in names}),
        header=table.columns,
        sids=rows[sid_column].to_pylist() if sid_column else None,
    )


def read_sample_table(path: str, wanted: Collection[str] | None) -> SampleTable:
    """Only the `wanted` columns that it has, as a biobank's table can have thousands."""

    def plink_columns(cells: list[str]) -> list[str] | None:
        # PLINK 1 writes these without a header.
        if path.endswith(".eigenvec") and len(cells) > 2 and cells[-1][-1].isdigit():
            return ["FID", "IID", *(f"PC{number}" for number in range(1, len(cells) - 1))]
        return fam_columns(cells) if path.endswith(".fam") else None

    return _read(TextTable(path, _has_id, _EXPECTED, plink_columns, checksum=True), wanted)


def read_keep_file(path: str, ids: Sequence[str], families: Sequence[str] | None) -> SampleTable:
    """One ID a line, or FID and IID as PLINK has them. The known `ids` tell a title from a row."""
    known = set(ids)

    def name_columns(cells: list[str]) -> list[str] | None:
        return None if known.isdisjoint(cells[:2]) else ["FID", "IID"][-len(cells) :]

    def is_header(cells: list[str]) -> bool:
        return known.isdisjoint(cells) and _has_id(cells)

    expected = "None of its IDs is among the genotypes' samples. List one IID a line."
    table = TextTable(
        path, is_header, expected, name_columns, checksum=True, surplus_cells=True, titles=None
    )
    found = _read(table, [])
    if table.has_header:
        return found
    # Lines above the first known ID are unknown IDs, which must be reported like any other.
    above = [table.cells_of(line) for line in table.preamble if not line.startswith("#")]
    above = [cells for cells in above if sum(map(bool, cells)) >= len(table.columns)]
    if found.families is None:
        return replace(found, ids=[cells[0] for cells in above] + found.ids)
    first = [cells[0] for cells in above] + found.families
    second = [cells[1] for cells in above] + found.ids
    in_first, in_second = known.intersection(first), known.intersection(second)
    pairs = set(zip(first, second, strict=True))
    if in_first <= in_second or (
        families and not pairs.isdisjoint(zip(families, ids, strict=True))
    ):
        return replace(found, ids=second, families=first)
    if in_second <= in_first:
        return replace(found, ids=first, families=None)
    raise InputError(
        f"{path}: its first two columns both hold sample IDs. List one ID a line, or add a header "
        "that calls the right column IID."
    )
