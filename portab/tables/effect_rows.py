"""Turn the cells of a score or effect table into numbers and statuses, a block at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from portab.alleles import reverse_complement
from portab.arrays import Array, Floats, Indices, Mask, Strings
from portab.arrow import as_mask, choose, encode, scalar, strings, take
from portab.errors import InputError
from portab.files.cells import Rows, blanks, compact, is_any, is_missing
from portab.genome import chromosome_numbers, make_loci, positions_of
from portab.tables.association_tests import CONDITIONAL
from portab.tables.effect_file import EffectFile
from portab.tables.effects import EffectRows
from portab.tables.line_numbers import LineNumbers
from portab.tables.roles import EFFECT_ROLES
from portab.tables.status import Status
from portab.tables.wide import LARGEST_EFFECT, ScoreColumn, join_column, read_column

Needed = Callable[[EffectRows], Mask]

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
_EVIDENCE = ("z", "log_p", "ci_low", "ci_high", "raw_effect", "pip", "maf")
_ONLY_OF_EFFECTS = ("se", "p", "log_p", "ci_low", "ci_high")
_SIZES = ("n", "effective_n", "cases", "controls")
_PLACE_IN_ID = r"(?i)^(?:chr)?(?P<chrom>\d{1,2}|[XY]|MT?)[:_](?P<pos>\d{1,9})(?:[:_]|$)"
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_MINUS_STRAND = ("-", "\u2212", "-1", "r", "rev", "reverse", "minus")


@dataclass(frozen=True)
class Block:
    """Rows as the file states them, before what only the whole table can tell."""

    rows: EffectRows
    evidence: Mapping[str, Floats]  # further numbers by role; `log_p` is the natural log of p
    scores: Mapping[str, ScoreColumn]
    skipped_lines: Array
    tests: frozenset[str]
    took_logs: bool

    @staticmethod
    def join(blocks: "Sequence[Block]") -> "Block":
        first, lengths = blocks[0], [len(block.rows) for block in blocks]
        return Block(
            EffectRows.join([block.rows for block in blocks]),
            {
                role: np.concatenate([block.evidence[role] for block in blocks])
                for role in first.evidence
            },
            {
                name: join_column([block.scores[name] for block in blocks], lengths)
                for name in first.scores
            },
            np.concatenate([block.skipped_lines for block in blocks]),
            frozenset().union(*(block.tests for block in blocks)),
            any(block.took_logs for block in blocks),
        )


class Converter:
    """`columns` and `draws` default to the file's own."""

    def __init__(
        self,
        file: EffectFile,
        *,
        is_score: bool,
        is_gwas: bool,
        columns: Mapping[str, str] | None = None,
        draws: Sequence[str] | None = None,
    ) -> None:
        self._file, self._is_score, self._is_gwas = file, is_score, is_gwas and not is_score
        self._draws = file.roles.draws if draws is None else draws
        self.columns = dict(file.columns if columns is None else columns)
        # Only in a score does an empty cell of the chosen column mean that a variant is absent.
        self._scores = file.roles.scores if is_score or "effect" not in self.columns else []
        if is_score:
            sized = "effect_per_sd" in self.columns or not self.columns.keys() & EFFECT_ROLES
            for role in (*_ONLY_OF_EFFECTS, *(() if sized else (*_SIZES, "z"))):
                self.columns.pop(role, None)
        # Read now, since the threads that convert must not touch the stream.
        self._additive, self._totals = file.additive_tests, {} if is_score else file.totals
        if self._additive is None:
            self.columns.pop("test", None)
        self.names = [*self.columns.values(), *self._draws, *self._scores]

    def convert(self, rows: Rows, needed: Needed | None = None) -> Block:
        """Rows that are not `needed` cost no more than their place."""
        placed = self._placed(rows)
        if needed is None:
            block = self._convert(rows, placed)
        else:
            keep = needed(placed)
            kept = np.flatnonzero(keep)
            try:
                block = self._convert(rows.take(kept), placed.take(kept))
            except InputError:
                # The other rows may show that the comma of 1,023 is a decimal one.
                block = self._convert(rows, placed)
                evidence = {role: values[kept] for role, values in block.evidence.items()}
                block = replace(block, rows=block.rows.take(kept), evidence=evidence)
            block = replace(block, skipped_lines=rows.lines[~keep].astype(np.uint32))
        tests = rows[self.columns["test"]].unique().to_pylist() if "test" in self.columns else ()
        return replace(block, tests=frozenset(tests))

    def _convert(self, rows: Rows, placed: EffectRows) -> Block:
        columns = self.columns
        rows = self._file.text.unpack(rows, self.names, self._file.roles.population)
        status = self._status(rows)
        draws = (
            np.column_stack([rows.numbers(name) for name in self._draws]) if self._draws else None
        )
        effect, took_logs = self._effect(rows, status, draws)
        effect_allele, other_allele = placed.effect_allele, self._other_allele(rows)
        if "strand" in columns:
            minus = is_any(rows[columns["strand"]], _MINUS_STRAND)
            effect_allele, other_allele = _flip(effect_allele, minus), _flip(other_allele, minus)
        n, cases, controls = self._sizes(rows)
        converted = replace(
            placed,
            status=status,
            effect_allele=compact(effect_allele),
            other_allele=compact(other_allele),
            effect=effect,
            se=self._se(rows) if draws is None else None,
            frequency=self._optional(rows, "frequency"),
            draws=None if self._is_score else draws,
            effect_is_ref=self._effect_is_ref(rows, effect_allele, other_allele),
            group=rows[columns["group"]] if "group" in columns else None,
            n=n,
            cases=cases,
            controls=controls,
        )
        scores = {name: read_column(rows, name) for name in self._scores}
        return Block(
            converted, self._evidence(rows), scores, np.zeros(0, np.uint32), frozenset(), took_logs
        )

    def _placed(self, rows: Rows) -> EffectRows:
        """Only what tells where the rows are."""
        names = [self.columns.get(role, "") for role in ("chrom", "pos", "effect_allele")]
        rows = self._file.text.unpack(rows, names, self._file.roles.population)
        ids, effect_allele = self._first_filled(rows, "id", "author_id"), rows[names[-1]]
        return EffectRows(
            lines=LineNumbers.of(rows.lines),
            status=np.zeros(len(rows), np.uint8),
            ids=ids,
            effect_allele=effect_allele,
            other_allele=effect_allele,
            effect=np.zeros(len(rows)),
            loci=self._author_loci(rows, ids),
            harmonized_loci=self._loci(rows, "harmonized_chrom", "harmonized_pos"),
        )

    def _status(self, rows: Rows) -> Array:
        status, columns = np.zeros(len(rows), np.uint8), self.columns
        if "low_confidence" in columns and not self._is_score:
            status[_flag(rows, columns["low_confidence"])] = Status.LOW_CONFIDENCE
        if "failure" in columns:
            cells = rows[columns["failure"]]
            # REGENIE's EXTRA also carries harmless notes.
            if self._file.layout.name == "REGENIE":
                status[is_any(cells, ["test_fail"])] = Status.NO_ESTIMATE
            else:
                status[~(is_missing(cells) | is_any(cells, ["pass"]))] = Status.NO_ESTIMATE
        # PLINK 2 fits the alleles of one record together, against the one that it omits.
        packed = self._file.text.packing is not None
        if "fitted_alts" in columns and (self._is_gwas or packed):
            status[as_mask(pc.match_substring(rows[columns["fitted_alts"]], ","))] = (
                Status.SEVERAL_ALTS
            )
        if self._additive is not None:
            cells = rows[columns["test"]]
            other = ~is_any(cells, self._additive)
            status[other] = Status.OTHER_TEST
            status[other & is_any(cells, [CONDITIONAL])] = Status.NOT_MARGINAL
        for role in _FILLED.keys() & columns.keys():
            status[~is_missing(rows[columns[role]])] = _FILLED[role]
        if "effect_type" in columns:
            for word, reason in _EFFECT_TYPES.items():
                status[is_any(rows[columns["effect_type"]], [word, f"is_{word}"])] = reason
        for role, reason in _FLAGS.items():
            if role in columns:
                status[_flag(rows, columns[role])] = reason
        if self._is_score and "scored" in columns:
            status[~_flag(rows, columns["scored"])] = Status.NOT_IN_SCORE
        return status

    def _effect(self, rows: Rows, status: Array, draws: Floats | None) -> tuple[Floats, bool]:
        """Also whether any is the log of a ratio. A table of z-scores alone gives those."""
        columns, took_logs = self.columns, False
        if self._scores:
            return np.zeros(len(rows)), took_logs
        role = next((role for role in (*EFFECT_ROLES, "z") if role in columns), "dosage_1_weight")
        if draws is not None:
            name, effect = self._draws[0], draws.mean(axis=1)
        elif role in ("odds_ratio", "dosage_1_weight"):
            name, effect = columns[role], np.full(len(rows), np.nan)
        else:
            name, effect = columns[role], rows.numbers(columns[role])
        # Some files have a column of each kind, and fill only one.
        if "odds_ratio" in columns and (empty := np.isnan(effect) & (status == Status.USED)).any():
            some = rows.take(np.flatnonzero(empty))
            ratios, effect = some.numbers(columns["odds_ratio"]), effect.copy()
            # A GWAS may round a ratio to 0, but only a log is negative.
            problem = "is not a positive ratio. If it is a log already, give --columns effect="
            wrong = ratios < 0 if self._is_gwas else ratios <= 0
            some.require(~wrong, columns["odds_ratio"], f"{problem}{columns['odds_ratio']}.")
            effect[empty] = np.log(np.where(ratios > 0, ratios, np.nan))
            took_logs = bool((ratios > 0).any())
        finite = np.abs(effect) < LARGEST_EFFECT
        if finite.all():
            return effect, took_logs
        # A GWAS reports failed tests as NA; in any other table a missing value is a fault.
        if self._is_gwas:
            status[~finite & (status == Status.USED)] = Status.NO_ESTIMATE
        problem = "is missing, infinite or absurdly large. Correct it, or remove the row."
        rows.require(finite | (status != Status.USED), name, problem)
        return np.where(finite, effect, 0.0), took_logs

    def _se(self, rows: Rows) -> Floats | None:
        if "se" not in self.columns:
            return None
        name = self.columns["se"]
        se = rows.numbers(name)
        rows.require(~(se < 0), name, "is negative, which a standard error cannot be. Correct it.")
        return np.where(np.isfinite(se), se, np.nan)

    def _optional(self, rows: Rows, role: str) -> Floats | None:
        if role in self.columns:
            return rows.numbers(self.columns[role], counts=role in _SIZES, lenient=True)
        return None

    def _sizes(self, rows: Rows) -> tuple[Floats | None, Floats | None, Floats | None]:
        """All people, cases and controls: a row's own numbers, else the study's."""

        def size(role: str) -> Floats | None:
            own, total = self._optional(rows, role), self._totals.get(role)
            if total is None:
                return own
            return np.full(len(rows), total) if own is None else np.nan_to_num(own, nan=total)

        n, cases, controls = size("n"), size("cases"), size("controls")
        if cases is not None and controls is None and n is not None:
            controls = n - cases
        if cases is None or controls is None:
            n = self._optional(rows, "effective_n") if n is None else n
            return n, None, None
        n = cases + controls if n is None else np.where(np.isnan(n), cases + controls, n)
        return n, cases, controls

    def _evidence(self, rows: Rows) -> dict[str, Floats]:
        evidence = {
            role: rows.numbers(self.columns[role], lenient=True)
            for role in _EVIDENCE
            if role in self.columns
        }
        if "log_p" in evidence:
            # Programs differ on the sign of log10 p, which leaves no doubt.
            evidence["log_p"] = -np.log(10) * np.abs(evidence["log_p"])
        elif "p" in self.columns:
            evidence["log_p"] = _log_of_p(rows, self.columns["p"])
        return evidence

    def _author_loci(self, rows: Rows, ids: Strings) -> Indices | None:
        """A table without positions may have them in IDs such as 1:12345:A:G."""
        loci = self._loci(rows, "chrom", "pos")
        if "harmonized_pos" in self.columns or {"chrom", "pos"} <= set(self.columns):
            return loci
        places = rows[self.columns["place"]] if "place" in self.columns else ids
        parts = pc.extract_regex(places, _PLACE_IN_ID).flatten()
        cells = {name: part.fill_null(scalar("0")) for name, part in zip("cp", parts, strict=True)}
        named = Rows(rows.path, rows.lines, cells).loci("c", "p")
        return named if loci is None else np.where(named > 0, named, loci)

    def _loci(self, rows: Rows, chrom: str, pos: str) -> Indices | None:
        columns = self.columns
        if chrom not in columns:
            return None
        if pos not in columns:
            return make_loci(chromosome_numbers(rows[columns[chrom]]), np.zeros(len(rows), int))
        loci = rows.loci(columns[chrom], columns[pos])
        return loci + (positions_of(loci) > 0) if self._file.zero_based else loci

    def _first_filled(self, rows: Rows, role: str, fallback: str) -> Strings:
        cells = rows[self.columns[role]] if role in self.columns else blanks(len(rows))
        if self.columns.get(fallback) in (None, self.columns.get(role)):
            return cells
        return choose(is_missing(cells), rows[self.columns[fallback]], cells)

    def _other_allele(self, rows: Rows) -> Strings:
        columns = self.columns
        other = self._first_filled(rows, "other_allele", "inferred_allele")
        if "other_allele" not in columns and {"ref", "alt"} <= set(columns):
            ref, alt = rows[columns["ref"]], rows[columns["alt"]]
            other = choose(_same(rows[columns["effect_allele"]], ref), alt, ref)
        if {"inferred_allele", "alt"} & set(columns):
            # A list of other alleles names none.
            other = pc.if_else(pc.match_substring_regex(other, "[/,]"), scalar(""), other)
        return other

    def _effect_is_ref(self, rows: Rows, effect: Strings, other: Strings) -> Array | None:
        if "effect_is_ref" in self.columns:
            return _flag(rows, self.columns["effect_is_ref"]).astype(np.int8)
        if "ref" not in self.columns:
            return None
        # GWAS-SSF writes EA or OA for the allele.
        ref = rows[self.columns["ref"]]
        is_effect = _same(effect, ref) | is_any(ref, ["ea"])
        is_other = _same(other, ref) | is_any(ref, ["oa"])
        if "alt" in self.columns:
            is_other |= ~is_missing(ref)
        stated: Array = np.where(is_effect, 1, np.where(is_other, 0, -1)).astype(np.int8)
        stated[is_missing(ref)] = -1
        return stated


def _same(alleles: Strings, others: Strings) -> Mask:
    return as_mask(pc.equal(pc.ascii_upper(alleles), pc.ascii_upper(others)))


def _flag(rows: Rows, name: str) -> Mask:
    true = is_any(rows[name], _TRUE)
    known = true | is_any(rows[name], _FALSE) | is_missing(rows[name])
    rows.require(known, name, "is neither TRUE nor FALSE. Correct it.")
    return true


def _flip(alleles: Strings, minus: Mask) -> Strings:
    """The alleles on the plus strand."""
    distinct, places = encode(alleles)
    texts = map(str.upper, distinct)
    flipped = strings(text if text.strip("ACGT") else reverse_complement(text) for text in texts)
    return choose(minus, take(flipped, places), alleles)


def _log_of_p(rows: Rows, name: str) -> Floats:
    """From the text where p is too small for a double; NaN where it is no probability."""
    p = rows.numbers(name, lenient=True)
    with np.errstate(divide="ignore"):
        log_p: Floats = np.log(np.where((p >= 0) & (p <= 1), p, np.nan))
    tiny = np.flatnonzero((p >= 0) & (p < 1e-300))
    for row, cell in zip(tiny, take(rows[name], tiny).to_pylist(), strict=True):
        mantissa, _, exponent = cell.lower().replace(",", ".").replace("\u2212", "-").partition("e")
        if exponent and float(mantissa) > 0:
            log_p[row] = np.log(float(mantissa)) + float(exponent) * np.log(10)
    return log_p
