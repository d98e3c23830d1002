"""Read a score or effect table from one file, or from one file per chromosome."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from portab.arrays import Array, Mask
from portab.errors import InputError, UsageError
from portab.files.cells import Rows, index_in, is_missing
from portab.files.reading import LineBlocks
from portab.genome import AUTOSOMES, build_named, expand_chromosomes
from portab.parallel import Workers
from portab.tables.effect_file import EffectFile
from portab.tables.effects import EffectRows, EffectTable, TableFile
from portab.tables.layouts import ALIGNED, CATALOG, GENERIC, Kind

Needed = Callable[[EffectRows], Mask]
_RATIO = re.compile(r"(or|hr|or/hr|odds ratio|hazard ratio)", re.IGNORECASE)


class EffectReader:
    """Reads the headers at once and the rows on request, each only once, so that pipes work."""

    def __init__(
        self,
        path: str,
        mapping: Mapping[str, str],
        build: str | None = None,
        source: LineBlocks | None = None,
    ) -> None:
        self.path, self._given_build = path, build
        sources = [source or LineBlocks(each, checksum=True) for each in expand_chromosomes(path)]
        self.files = [EffectFile(each, mapping) for each in sources]
        first = self.files[0]
        for file in self.files:
            if (file.table.columns, file.kind) != (first.table.columns, first.kind):
                raise InputError(
                    f"{file.path}: its columns or kind differ from those of {first.path}. "
                    "Files for one table must have one layout."
                )
        self.is_aligned = first.layout is ALIGNED

    @property
    def kind(self) -> Kind | None:
        return self.files[0].kind

    def read(
        self, workers: Workers, *, is_score: bool, needed: Needed | None = None
    ) -> EffectTable:
        """`needed` picks the rows to keep, so that a large GWAS never has to fit in memory."""
        parts, files, notes = [], [], []
        for file in self.files:

            def convert(rows: Rows, file: EffectFile = file) -> tuple[EffectRows, Array]:
                converted = file.convert(rows, is_score=is_score)
                keep = needed(converted) if needed else None
                if keep is None:
                    return converted, np.zeros(0, np.uint32)
                return converted.take(np.flatnonzero(keep)), rows.lines[~keep].astype(np.uint32)

            unused = {"se", "n", "cases", "controls"} if is_score else set()
            names = [name for role, name in file.roles.items() if role not in unused] + file.draws
            blocks = list(file.table.map(names, convert, workers))
            parts += [rows for rows, _ in blocks]
            skipped = np.concatenate([lines for _, lines in blocks])
            kept = sum(len(rows) for rows, _ in blocks)
            notes += _check_row_count(file, kept + len(skipped), whole=len(self.files) == 1)
            files.append(TableFile(file.path, file.table.source.sha256, kept, skipped))
        if "{chrom}" in self.path and len(self.files) < len(AUTOSOMES):
            paths = {file.path for file in self.files}
            absent = [
                x for x in map(str, AUTOSOMES) if self.path.replace("{chrom}", x) not in paths
            ]
            notes.append(f"{self.path}: no file exists for chromosome {', '.join(absent)}.")
        if any(file.took_logs for file in self.files):
            ratio = self.files[0].roles["odds_ratio"]
            notes.append(f"{self.path}: the effect is the natural log of its column {ratio}.")
        rows = EffectRows.join(parts)
        _refuse_ratios(self.files[0], rows)
        return self._table(rows, files, notes)

    def read_aligned(self) -> dict[str, EffectTable]:
        """The tables within an aligned table, under "score", "source", "target", "shared"."""
        file = self.files[0]
        if len(self.files) > 1:
            raise InputError(f"{self.path}: give an aligned table as one file. Join them with cat.")
        rows = file.table.read(name for name in file.table.columns if name)
        _check_row_count(file, len(rows), whole=True)
        files = [TableFile(file.path, file.table.source.sha256, len(rows), np.zeros(0, np.uint32))]
        file.build = build_named(rows[file.table.column("build")][0].as_py())
        if name := file.table.find("source_build"):
            file.harmonized_build = build_named(rows[name][0].as_py())
        draws, file.draws = file.table.columns, []
        score = self._table(file.convert(rows, is_score=True), files, [])
        tables = {"score": replace(score, kept_shares=_kept_shares(file, rows, "weight"))}
        for side in ("source", "target", "shared"):
            if not file.table.find(f"{side}_effect"):
                continue
            for role in ("effect", "se", "n"):
                file.roles[role] = file.table.find(f"{side}_{role}") or ""
                if not file.roles[role] or is_missing(rows[file.roles[role]]).all():
                    del file.roles[role]
            file.draws = [name for name in draws if name.lower().startswith(f"{side}_draw_")]
            kind = rows[file.table.column(f"{side}_kind")][0].as_py().lower()
            file.metadata["effects_kind"] = kind.removesuffix("_regression")
            file.kind = file.stated_kind()
            tables[side] = replace(
                self._table(file.convert(rows, is_score=False), files, []),
                regression_errors=kind.endswith("_regression"),
                kept_shares=_kept_shares(file, rows, side),
            )
        return tables

    def _table(self, rows: EffectRows, files: list[TableFile], notes: list[str]) -> EffectTable:
        first = self.files[0]
        return EffectTable(
            path=self.path,
            name=first.metadata.get("pgs_id") or stem(self.path),
            layout=first.layout,
            kind=first.kind,
            build=self._given_build or first.build,
            harmonized_build=first.harmonized_build
            or (None if "pos" in first.roles else self._given_build),
            rows=rows,
            files=files,
            notes=notes,
            regression_errors=first.layout.regression_errors,
        )


def _refuse_ratios(file: EffectFile, rows: EffectRows) -> None:
    """`weight_type` is a loose label, so it counts only where the values bear it out."""
    label, column = file.metadata.get("weight_type", ""), file.roles.get("effect")
    doubtful = (
        _RATIO.fullmatch(label) and len(rows) and not (file.took_logs or "effect" in file.mapped)
    )
    if doubtful and rows.effect.min() >= 0 and 0.8 < np.median(rows.effect) < 2:
        raise InputError(
            f"{file.path}: the weights look like ratios (weight_type={label}), which do not add "
            f"up. Give --columns odds_ratio={column} to take their logs, or --columns "
            f"effect={column} to use them as they are."
        )


def _kept_shares(file: EffectFile, rows: Rows, prefix: str) -> dict[str, float]:
    if not (column := file.table.find(f"{prefix}_share_kept")):
        return {}
    names, shares = rows[file.table.column("score")], rows.numbers(column)
    rows.require((shares >= 0) & (shares <= 1), column, "is not from 0 to 1. Correct it.")
    distinct = names.unique()
    return dict(zip(distinct.to_pylist(), shares[index_in(distinct, names)].tolist(), strict=True))


def settle_kinds(readers: Sequence[EffectReader], given: Kind | None) -> list[str]:
    """Apply --effects-kind and return warnings. A table that needs it keeps it from the others."""
    tables = [reader for reader in readers if not reader.is_aligned]
    unknown = [reader for reader in tables if reader.kind is None]
    if unknown and not given:
        raise InputError(
            f"{unknown[0].path}: its layout does not tell whether the effects are joint, causal or "
            "marginal (from a GWAS), and they cannot stand for each other. Give --effects-kind, or "
            "a first line such as #effects_kind=joint."
        )
    warnings = []
    for reader in (unknown or tables) if given else ():
        if reader.kind not in (None, given) and "marginal" in (reader.kind, given):
            warnings.append(
                f"{reader.path} looks like {reader.kind} effects, but --effects-kind takes them as "
                f"{given}. If that is not so, every number is wrong."
            )
        for file in reader.files:
            file.kind = given
    return warnings


def share_mapping(readers: Sequence[EffectReader], mapping: Mapping[str, str]) -> None:
    """What names a column of an unknown layout must not redirect a known one in the same run."""
    files = [file for reader in readers for file in reader.files]
    reserved = {role for file in files if file.layout is GENERIC for role in file.mapped}
    for file in files:
        file.assign_roles(reserved)
    for role in mapping.keys() - {role for file in files for role in file.mapped}:
        known = [file for file in files if file.table.find(mapping[role])]
        cause = "no table has that column. Check its name"
        if known:
            cause = (
                f"{known[0].path} has the {known[0].layout.name} layout, in which that is "
                f"{known[0].roles[role]}. Drop the option, or rename the file's columns"
            )
        raise UsageError(f"--columns {role}={mapping[role]}: {cause}.")


def stem(path: str) -> str:
    """A file's name without its directory and its usual extensions."""
    if path == "-" or path.startswith("/dev/"):
        return "score"
    name = re.sub(r"[._-]?(chr)?\{chrom\}", "", Path(path).name)
    return re.sub(r"(\.(txt|tsv|csv))?(\.(b?gz|zst))?$", "", name, flags=re.IGNORECASE) or "score"


def _check_row_count(file: EffectFile, count: int, *, whole: bool) -> list[str]:
    if not count and whole:
        raise InputError(f"{file.path}: the table has a header but no rows. Check the file.")
    # People leave off the empty cells at the end of a row; programs do not.
    if file.table.last_row_is_short and file.layout.name not in (CATALOG.name, GENERIC.name):
        raise InputError(f"{file.path}: the file is truncated: it ends in mid-row. Copy it again.")
    declared = file.metadata.get("variants_number") or file.metadata.get("number_of_variants", "")
    if not declared.isdecimal() or count >= int(declared):
        return []
    if not file.table.source.ends_in_newline:
        raise InputError(
            f"{file.path}: the file is truncated: it ends in mid-row after {count:,} of the "
            f"{int(declared):,} rows that it declares. Download it again or, if it is a subset, "
            "end its last line with a newline."
        )
    note = f"{file.path}: holds {count:,} of the {int(declared):,} rows that its header declares."
    return [note] if whole else []
