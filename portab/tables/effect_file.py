"""One file of weights or effects: what its header says, and its rows as numbers."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import cast, get_args

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Array, Floats, Indices, Mask, Strings
from portab.errors import InputError
from portab.files.cells import Rows, as_mask, blanks, is_any, is_missing
from portab.files.delimited import TextTable, plain_name
from portab.files.reading import LineBlocks
from portab.genome import build_named, chromosome_numbers, make_loci, positions_of
from portab.tables import layouts
from portab.tables.effects import EffectRows
from portab.tables.layouts import Kind, Layout
from portab.tables.status import Status

_EXPECTED = (
    "A header needs an effect_allele column, an effect_weight or beta column, and an rsID or a "
    "chromosome and position. Name other columns with --columns."
)
_FLAGS = {
    "is_dominant": Status.DOMINANT,
    "is_recessive": Status.RECESSIVE,
    "is_haplotype": Status.HAPLOTYPE,
    "is_diplotype": Status.HAPLOTYPE,
    "is_interaction": Status.INTERACTION,
}
_FILLED = {"dosage_1_weight": Status.PER_DOSAGE, "inclusion_criteria": Status.CONDITIONAL}
_EFFECT_TYPES = {role.removeprefix("is_"): reason for role, reason in _FLAGS.items()} | {
    "nonadditive": Status.PER_DOSAGE,
}
_PLACE_IN_ID = r"(?i)^(?:chr)?(?P<chrom>\d{1,2}|[XY]|MT?)[:_](?P<pos>\d{1,9})(?:[:_]|$)"
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


class EffectFile:
    """`mapping` gives the user's column for a role; it applies where the file has that column."""

    def __init__(self, source: LineBlocks, mapping: Mapping[str, str]) -> None:
        self.path = path = source.path
        self._mapping = mapping
        self.table = TextTable(source, self._is_header, _EXPECTED, self._name_columns)
        self._refuse_unread_header()
        self.metadata = _metadata(self.table.preamble)
        self.layout = self._layout()
        self.assign_roles(reserved=())
        self.draws = [c for c in self.table.columns if layouts.DRAW.fullmatch(plain_name(c))]
        self.took_logs = False
        self._check_columns()
        self.kind = self.stated_kind() or self.layout.kind
        side = _side_file(path) if self.layout.name == "GWAS-SSF" else {}
        stated = ("genome_build", "original_genome_build", "build", "genome_assembly")
        self.build = build_named(" ".join((self.metadata | side).get(key, "") for key in stated))
        self.harmonized_build = build_named(self.metadata.get("hmpos_build", ""))
        self._zero_based = side.get("coordinate_system", "").startswith("0")

    def _is_header(self, cells: list[str]) -> bool:
        # Comments such as "# Effect allele is ALT" must not pass for a header.
        if len(cells) < 3 or (cells[0] == "#" or "=" in cells[0]):
            return False
        named = plain_name(self._mapping.get("effect_allele", "0"))
        if not named.isdecimal() and named in map(plain_name, cells):
            return True
        located = Layout("", "|".join(layouts.GENERIC.names_for("id")) + "|pos|bp|position", None)
        known = any(layout.fits(cells) for layout in layouts.LAYOUTS)
        return known or (layouts.BARE_ALLELES.fits(cells) and located.fits(cells))

    def _name_columns(self, cells: list[str]) -> list[str] | None:
        effect = self._mapping.get("effect") or self._mapping.get("odds_ratio", "")
        numbered = layouts.numbered_columns(cells, int(effect)) if effect.isdecimal() else None
        return numbered or layouts.headerless_columns(cells)

    def _refuse_unread_header(self) -> None:
        """A line that is as wide as the rows, or has an allele, is no title to pass over."""
        table = self.table
        if table.has_header:
            return
        for number, line in enumerate(table.preamble, 1):
            cells = [] if line.startswith("#") else list(filter(None, table.cells_of(line)))
            if len(cells) >= len(table.columns) or any(map(layouts.is_bases, cells[1:])):
                raise InputError(
                    f"{self.path}, line {number}: {line[:80]!r} is neither a known header nor a "
                    f"row like the rest. {_EXPECTED}"
                )

    def _layout(self) -> Layout:
        columns = self.table.columns
        if not self.table.has_header:
            by_first = {"id": layouts.PLINK_SCORE, "chrom": layouts.PRS_CS}
            return by_first.get(columns[0], layouts.GENERIC)
        if "pgs_id" in self.metadata and layouts.GENERIC.fits(columns):
            return layouts.CATALOG
        if len(columns) == 3 and layouts.PLINK_SCORE.fits(columns):
            return layouts.PLINK_SCORE
        return next((each for each in layouts.LAYOUTS if each.fits(columns)), layouts.GENERIC)

    def assign_roles(self, reserved: Collection[str]) -> None:
        """A known layout keeps its own column for the `reserved` roles, and for its alleles."""
        find, layout = self.table.find, self.layout
        roles = {
            role: find(*layout.names_for(role)) for role in (*layouts.COMMON_NAMES, *layout.names)
        }
        roles |= {name: find(name) for name in (*_FLAGS, *_FILLED, "effect_type")}
        mapped = {role: column for role, name in self._mapping.items() if (column := find(name))}
        if layout is not layouts.GENERIC:
            for role in ("effect_allele", "other_allele", *reserved):
                if roles.get(role) not in (None, mapped.get(role)):
                    mapped.pop(role, None)
        self.mapped = set(mapped)
        # A column that the user gave one role has no other.
        found = {role: name for role, name in roles.items() if name and name not in mapped.values()}
        if "odds_ratio" in mapped:
            found.pop("effect", None)
        elif "effect" in mapped:
            found.pop("odds_ratio", None)
        self.roles = found | mapped

    def _check_columns(self) -> None:
        roles, listed = self.roles, ", ".join(self.table.columns[:20])
        if "effect_allele" not in roles:
            raise InputError(
                f"{self.path}: which column is the effect allele? Programs differ on A1 and A2, "
                f"and this layout is unknown ({listed}). Say so with, for example, "
                "--columns effect_allele=A1,other_allele=A2."
            )
        if not ({"effect", "odds_ratio", "dosage_1_weight"} & set(roles) or self.draws):
            z_only = self.table.find("zscore", "z_score", "z")
            raise InputError(
                f"{self.path}: it has z-scores but no effect per allele. Give a table of betas."
                if z_only
                else f"{self.path}: no column of weights or effects among {listed}. "
                "Name it with --columns effect=NAME."
            )
        rivals = list(filter(None, map(self.table.find, self.layout.names_for("effect"))))
        chosen = {"effect", "odds_ratio"} & self.mapped
        if len(rivals) > 1 and self.layout is layouts.GENERIC and not chosen:
            raise InputError(
                f"{self.path}: both {rivals[0]} and {rivals[1]} could be the effect. "
                "Choose with --columns effect=NAME."
            )
        if not ("id" in roles or {"chrom", "pos"} <= set(roles) or "harmonized_pos" in roles):
            raise InputError(
                f"{self.path}: no variant ID, and no chromosome and position, among {listed}. "
                "Name them with --columns id=NAME or --columns chrom=NAME,pos=NAME."
            )

    def stated_kind(self) -> Kind | None:
        stated = self.metadata.get("effects_kind", "").lower()
        if stated and stated not in get_args(Kind):
            raise InputError(
                f"{self.path}: #effects_kind={stated} is unknown. Use joint, causal or marginal."
            )
        return cast("Kind", stated) if stated else None

    def convert(self, rows: Rows, *, is_score: bool) -> EffectRows:
        status = self._status(rows, is_score)
        draws = np.column_stack([rows.numbers(name) for name in self.draws]) if self.draws else None
        # A GWAS reports failed tests as NA; in any other table a missing value is a fault.
        gaps_allowed = self.kind == "marginal" and not is_score
        effect = self._effect(rows, status, draws, gaps_allowed)
        se = None if is_score or draws is not None else self._se(rows)
        if se is not None and gaps_allowed:
            status[np.isnan(se) & (status == Status.USED)] = Status.NO_ESTIMATE
        effect_allele = rows[self.roles["effect_allele"]]
        n = None if is_score else self._optional(rows, "n")
        if n is None and not is_score and {"cases", "controls"} <= set(self.roles):
            counts = (self.roles[role] for role in ("cases", "controls"))
            n = np.add(*(rows.numbers(name, counts=True, lenient=True) for name in counts))
        ids = self._first_filled(rows, "id", "author_id")
        return EffectRows(
            lines=rows.lines,
            status=status,
            ids=ids,
            effect_allele=effect_allele,
            other_allele=self._other_allele(rows, effect_allele),
            effect=effect,
            loci=self._author_loci(rows, ids),
            harmonized_loci=self._loci(rows, "harmonized_chrom", "harmonized_pos"),
            se=se,
            n=n,
            frequency=self._optional(rows, "frequency"),
            draws=None if is_score else draws,
            effect_is_ref=self._effect_is_ref(rows, effect_allele),
            group=rows[self.roles["group"]] if "group" in self.roles else None,
        )

    def _status(self, rows: Rows, is_score: bool) -> Array:
        status, roles = np.zeros(len(rows), np.uint8), self.roles
        if "failure" in roles:
            cells = rows[roles["failure"]]
            # REGENIE's EXTRA also carries harmless notes.
            failed = is_any(cells, ["test_fail"]) if self.layout.name == "REGENIE" else None
            status[~is_missing(cells) if failed is None else failed] = Status.NO_ESTIMATE
        if "test" in roles:
            additive = is_any(rows[roles["test"]], ["add", "add-wgr-lr", "add-wgr-firth"])
            status[~additive] = Status.OTHER_TEST
        for role in _FILLED.keys() & roles.keys():
            status[~is_missing(rows[roles[role]])] = _FILLED[role]
        if "effect_type" in roles:
            for word, reason in _EFFECT_TYPES.items():
                status[is_any(rows[roles["effect_type"]], [word, f"is_{word}"])] = reason
        for role, reason in _FLAGS.items():
            if role in roles:
                status[self._flag(rows, roles[role])] = reason
        if is_score and "scored" in roles:
            status[~self._flag(rows, roles["scored"])] = Status.NOT_IN_SCORE
        return status

    @staticmethod
    def _flag(rows: Rows, name: str) -> Mask:
        true = is_any(rows[name], _TRUE)
        known = true | is_any(rows[name], _FALSE) | is_missing(rows[name])
        rows.require(known, name, "is neither TRUE nor FALSE. Correct it.")
        return true

    def _effect(self, rows: Rows, status: Array, draws: Floats | None, gaps: bool) -> Floats:
        roles, effect = self.roles, np.full(len(rows), np.nan)
        name = roles.get("effect") or roles.get("odds_ratio") or roles.get("dosage_1_weight", "")
        if draws is not None:
            name, effect = self.draws[0], draws.mean(axis=1)
        elif "effect" in roles:
            effect = rows.numbers(name)
        # Some files have a column of each kind, and fill only one.
        if "odds_ratio" in roles and (empty := np.isnan(effect) & (status == Status.USED)).any():
            some = rows.take(np.flatnonzero(empty))
            ratios, effect = some.numbers(roles["odds_ratio"]), effect.copy()
            if not gaps:
                problem = "is not a positive ratio. Is it a log already?"
                some.require(~(ratios <= 0), roles["odds_ratio"], problem)
            effect[empty] = np.log(np.where(ratios > 0, ratios, np.nan))
            if (ratios > 0).any():
                self.took_logs = True
        # The bound keeps the squares of squares that intervals need finite.
        finite = np.abs(effect) < 1e30
        if finite.all():
            return effect
        if gaps:
            status[~finite & (status == Status.USED)] = Status.NO_ESTIMATE
        problem = "is missing, infinite or absurdly large. Correct it, or remove the row."
        rows.require(finite | (status != Status.USED), name, problem)
        return np.where(finite, effect, 0.0)

    def _se(self, rows: Rows) -> Floats | None:
        if "se" not in self.roles:
            return None
        name = self.roles["se"]
        se = rows.numbers(name)
        rows.require(~(se < 0), name, "is negative, which a standard error cannot be. Correct it.")
        return np.where(np.isfinite(se), se, np.nan)

    def _optional(self, rows: Rows, role: str) -> Floats | None:
        if role not in self.roles:
            return None
        return rows.numbers(self.roles[role], counts=role == "n", lenient=True)

    def _author_loci(self, rows: Rows, ids: Strings) -> Indices | None:
        """A table without positions may have them in IDs such as 1:12345:A:G."""
        loci = self._loci(rows, "chrom", "pos")
        if "harmonized_pos" in self.roles or {"chrom", "pos"} <= set(self.roles):
            return loci
        parts = pc.extract_regex(ids, _PLACE_IN_ID).flatten()
        cells = {name: part.fill_null("0") for name, part in zip("cp", parts, strict=True)}
        named = Rows(self.path, rows.lines, cells).loci("c", "p")
        return named if loci is None else np.where(named > 0, named, loci)

    def _loci(self, rows: Rows, chrom: str, pos: str) -> Indices | None:
        if chrom not in self.roles:
            return None
        if pos not in self.roles:
            return make_loci(chromosome_numbers(rows[self.roles[chrom]]), np.zeros(len(rows), int))
        loci = rows.loci(self.roles[chrom], self.roles[pos])
        return loci + (positions_of(loci) > 0) if self._zero_based else loci

    def _first_filled(self, rows: Rows, role: str, fallback: str) -> Strings:
        cells = rows[self.roles[role]] if role in self.roles else blanks(len(rows))
        if self.roles.get(fallback) in (None, self.roles.get(role)):
            return cells
        return pc.if_else(is_missing(cells), rows[self.roles[fallback]], cells)

    def _other_allele(self, rows: Rows, effect_allele: Strings) -> Strings:
        other = self._first_filled(rows, "other_allele", "inferred_allele")
        if "other_allele" not in self.roles and {"ref", "alt"} <= set(self.roles):
            ref, alt = rows[self.roles["ref"]], rows[self.roles["alt"]]
            other = pc.if_else(
                pc.equal(pc.ascii_upper(effect_allele), pc.ascii_upper(ref)), alt, ref
            )
        if {"inferred_allele", "ref"} & set(self.roles):
            # A list of other alleles names none.
            other = pc.if_else(pc.match_substring_regex(other, "[/,]"), "", other)
        return other

    def _effect_is_ref(self, rows: Rows, effect_allele: Strings) -> Mask | None:
        if "effect_is_ref" in self.roles:
            return self._flag(rows, self.roles["effect_is_ref"])
        if "ref" in self.roles:
            return as_mask(pc.equal(effect_allele, rows[self.roles["ref"]]))
        return None


def _metadata(lines: list[str]) -> dict[str, str]:
    """`#key=value` lines, which a spreadsheet may have quoted or padded with separators."""
    found = (
        re.match(r'\s*"?#+\s*([\w ]+?)\s*[=:]\s*(.*?)[\s",;|]*$', line[:500]) for line in lines
    )
    return {plain_name(each[1]): each[2] for each in found if each}


def _side_file(path: str) -> dict[str, str]:
    """GWAS-SSF keeps its build and its coordinate system in a YAML file beside the table."""
    side = Path(f"{path}-meta.yaml")
    lines = side.read_text(errors="replace").splitlines() if side.is_file() else []
    return {key: value.strip("'\"") for key, value in _metadata([f"#{x}" for x in lines]).items()}
