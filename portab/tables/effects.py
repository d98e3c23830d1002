"""A score or effect table in memory."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from portab.alleles import AllelePairs, encode_pairs
from portab.arrays import Array, Floats, Indices, Strings, groups
from portab.arrow import encode, take
from portab.errors import InputError
from portab.files.cells import is_any, join_strings
from portab.tables.layouts import EffectScale, Kind, Layout
from portab.tables.line_numbers import LineNumbers
from portab.tables.wide import ScoreColumn

_JOINS: Mapping[type, Any] = {np.ndarray: np.concatenate, LineNumbers: LineNumbers.join}


@dataclass(frozen=True)
class EffectRows:
    """One entry per row; None where the table has no such column."""

    lines: LineNumbers
    status: Array  # USED unless the row rules itself out
    ids: Strings
    effect_allele: Strings  # both may be `compact`
    other_allele: Strings
    effect: Floats  # per copy of the effect allele; 0 where the row has none
    loci: Indices | None = None
    harmonized_loci: Indices | None = None
    se: Floats | None = None  # sampling standard error
    n: Floats | None = None
    frequency: Floats | None = None
    draws: Floats | None = None  # [rows, posterior draws]; `effect` is their mean
    effect_is_ref: Array | None = None  # 1, 0, or -1 where the row does not say
    group: Strings | None = None  # the score that a row belongs to
    cases: Floats | None = None
    controls: Floats | None = None
    stated_sd: Floats | None = None  # of the genotype, where the effects are per SD

    def __len__(self) -> int:
        return len(self.lines)

    def _columns(self) -> dict[str, Any]:
        columns = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: column for name, column in columns.items() if column is not None}

    def take(self, rows: Indices) -> "EffectRows":
        columns = self._columns()
        lines = columns.pop("lines").take(rows)
        return EffectRows(lines=lines, **{name: take(own, rows) for name, own in columns.items()})

    def shifts(self) -> AllelePairs:
        """The trimmed alleles; `loci` hold only how far trimming moves each position."""
        unmoved = np.broadcast_to(np.int32(0), len(self))
        return encode_pairs(unmoved, self.effect_allele, self.other_allele)

    @staticmethod
    def join(parts: "list[EffectRows]") -> "EffectRows":
        joined = {}
        for name, first in parts[0]._columns().items():
            join = _JOINS.get(type(first), join_strings)
            joined[name] = join([getattr(part, name) for part in parts])
        return EffectRows(**joined)


@dataclass(frozen=True)
class TableFile:
    path: str
    sha256: str | None
    rows: int  # how many of the table's rows came from it
    skipped_lines: Array  # the rows of a GWAS that the scores do not need


@dataclass(frozen=True, eq=False)
class EffectTable:
    path: str
    name: str
    layout: Layout
    kind: Kind | None
    build: str | None
    harmonized_build: str | None
    rows: EffectRows
    files: list[TableFile]
    notes: list[str] = field(default_factory=list)
    regression_errors: bool = False  # its standard errors are known to be a multiple regression's
    # Of an aligned table: for each score, the share of the original's variance that it holds.
    kept_shares: Mapping[str, float] = field(default_factory=dict)
    scale: EffectScale = "unknown"
    columns: Mapping[str, str] = field(default_factory=dict)  # the column read for each role
    per_genotype_sd: bool = False  # its effects are per standard deviation, not yet per allele
    score_columns: Mapping[str, ScoreColumn] = field(default_factory=dict)  # of a wide table

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def skipped(self) -> int:
        return sum(len(file.skipped_lines) for file in self.files)

    @property
    def numbered_alleles(self) -> int:
        """How many rows code the effect allele 1 to 4, which only genotypes so coded match."""
        return int(np.count_nonzero(is_any(self.rows.effect_allele, "1234")))

    @cached_property
    def shifts(self) -> AllelePairs:
        return self.rows.shifts()

    def forget_shifts(self) -> None:
        """Free their memory, once the table is matched."""
        vars(self).pop("shifts", None)

    def written_loci(self, harmonized: bool) -> Indices:
        """As the file gives them, on the one build or the other; 0 where it gives none."""
        rows = self.rows
        loci = rows.harmonized_loci if harmonized or rows.loci is None else rows.loci
        return np.zeros(len(rows), np.int64) if loci is None else loci

    def _refuse_misspelt(self, names: list[str]) -> None:
        """A slip in one row's name would take that row out of its score."""
        seen: dict[str, str] = {}
        for name in names:
            first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().strip("."), name)
            if first != name or not name:
                problem = (
                    f"{first!r} and {name!r} look like one score" if name else "a row has no score"
                )
                raise InputError(f"{self.path}: {problem}. Give each score one name in every row.")

    def by_group(self) -> "dict[str, EffectTable]":
        """The part for each score, where one file holds several."""
        if self.score_columns:
            return self._by_column()
        if self.rows.group is None:
            return {self.name: self}
        names, places = encode(self.rows.group)
        if len(names) == 1:
            name = names[0] or self.name
            return {name: replace(self, name=name)}
        self._refuse_misspelt(names)
        members = groups(places)
        return {name: self.part(name, rows) for name, rows in zip(names, members, strict=True)}

    def part(self, name: str, rows: Indices) -> "EffectTable":
        ends = np.searchsorted(rows, np.cumsum([file.rows for file in self.files]))
        counts = np.diff(ends, prepend=0).tolist()
        files = [replace(file, rows=n) for file, n in zip(self.files, counts, strict=True)]
        taken = self.rows if len(rows) == len(self) else self.rows.take(rows)
        return replace(self, name=name, rows=taken, files=files)

    def _by_column(self) -> "dict[str, EffectTable]":
        """Scores of the same variants share the columns that describe those."""
        parts = {}
        shared: dict[bytes, EffectTable] = {}
        for name, score in self.score_columns.items():
            if not len(score.weights):
                raise InputError(f"{self.path}: its column {name} is empty. Remove it.")
            if (key := score.filled.tobytes()) not in shared:
                shared[key] = self.part(name, score.rows)
            parts[name] = replace(
                shared[key],
                name=name,
                rows=replace(shared[key].rows, effect=score.weights),
                columns={**self.columns, "effect": name},
                score_columns={},
            )
            vars(parts[name])["shifts"] = shared[key].shifts
        return parts
