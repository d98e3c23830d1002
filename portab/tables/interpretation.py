"""What only a table's numbers tell: ratios, standard errors, units and scale."""

import re
from dataclasses import dataclass, replace

import numpy as np

from portab.arrays import Floats, Mask, as_index
from portab.errors import InputError
from portab.files.delimited import plain_name
from portab.tables import significance
from portab.tables.effect_file import EffectFile
from portab.tables.effect_rows import Block
from portab.tables.effects import EffectRows
from portab.tables.layouts import EffectScale
from portab.tables.roles import EFFECT_ROLES
from portab.tables.status import Status

_RATIO_LABEL = re.compile(r"((or|hr|rr|(odds|hazard)[ _]ratio|relative[ _]risk)/?)+", re.IGNORECASE)
_LEAST_WITNESSES = 5  # the values that can show a column not to hold what its name says


@dataclass(frozen=True)
class Reading:
    rows: EffectRows  # with effects that add up
    scale: EffectScale
    per_genotype_sd: bool = False
    notes: tuple[str, ...] = ()

    def changed(self, note: str, **columns: Floats | None) -> "Reading":
        rows = replace(self.rows, **columns)  # type: ignore[arg-type]
        return replace(self, rows=rows, notes=(*self.notes, note))


def interpret(file: EffectFile, table: Block, sample: Block, *, is_gwas: bool) -> Reading:
    """`sample` decides: the whole table, or the first rows of one that is not kept whole."""
    columns = file.columns
    reading = Reading(table.rows, file.stated_scale)
    if table.rows.effect_is_ref is not None and (table.rows.effect_is_ref < 0).all():
        reading = replace(reading, rows=replace(table.rows, effect_is_ref=None))
    for column, score in {} if "effect" in file.roles.mapped else table.scores.items():
        if _look_like_ratios(score.weights, labelled=False):
            raise _ask_about_ratios(file, column, labelled=False)
    if table.scores or file.roles.draws:
        return reading
    if "z" in columns and not columns.keys() & EFFECT_ROLES:
        return _from_z(reading, columns["z"])
    if "effect_per_sd" in columns and _is_per_genotype_sd(file, sample):
        reading = _per_genotype_sd(reading, table.evidence.get("maf", table.rows.frequency))
    if "raw_effect" in sample.evidence:
        reading = _signed_as_raw(file, reading, sample)

    ratio = columns.get("odds_ratio") if table.took_logs or sample.took_logs else None
    if not ratio and "effect" in columns and _holds_ratios(file, sample):
        ratio = columns["effect"]
        table, sample = _logged(table), _logged(sample)
        reading = replace(reading, rows=replace(reading.rows, effect=table.rows.effect))
    if ratio:
        reading = _of_ratios(reading, sample, ratio, file.weight_type)

    if is_gwas:
        if not ratio and "se" not in columns and "effect" not in file.roles.mapped:
            _refuse_directions(file, sample)
        reading = _with_errors(reading, table, sample, is_ratio=bool(ratio))
    elif "se" not in file.roles.mapped and _errors_are_posterior(sample):
        note = f"its column {columns['se']} is a posterior SD, and is not used as a standard error."
        reading = reading.changed(note, se=None)
    if not ratio and "effects_scale" not in file.metadata:
        reading = replace(reading, scale=_scale_of_disease(sample.rows) or reading.scale)
    return reading


def is_gwas_by_values(sample: Block) -> bool:
    rows, used = sample.rows, _used(sample.rows)
    z = significance.stated_z(sample.evidence, len(rows))[used]
    effect, se = rows.effect[used], None if rows.se is None else rows.se[used]
    if len(effect) >= significance.LEAST_GWAS_ROWS and _look_like_ratios(effect, labelled=False):
        effect = np.log(np.where(effect > 0, effect, 1))
    return significance.looks_like_gwas(effect, se, z)


def _used(rows: EffectRows) -> Mask:
    used: Mask = rows.status == Status.USED
    return used


def _from_z(reading: Reading, column: str) -> Reading:
    """The correlation of genotype and trait is z / sqrt(N + z²)."""
    rows = reading.rows
    assert rows.n is not None
    se = 1 / np.sqrt(np.where(rows.n > 0, rows.n, np.nan) + rows.effect**2)
    rows.status[np.isnan(se) & _used(rows)] = Status.NO_ESTIMATE
    note = f"its effects, in standard deviations of the trait, come from {column} and N."
    reading = reading.changed(note, effect=np.nan_to_num(rows.effect * se), se=se)
    return _per_genotype_sd(replace(reading, scale="trait_sd"), rows.frequency)


def _per_genotype_sd(reading: Reading, frequency: Floats | None) -> Reading:
    rows = reading.rows
    if frequency is not None:
        variance = 2 * frequency * (1 - frequency)
        rows = replace(rows, stated_sd=np.sqrt(np.where(variance > 0, variance, np.nan)))
    return replace(reading, rows=rows, per_genotype_sd=True)


def _is_per_genotype_sd(file: EffectFile, sample: Block) -> bool:
    """PolyFun can have made its effects per allele only if it had the column MAF."""
    evidence, rows = sample.evidence, sample.rows
    if "effect_per_sd" in file.roles.mapped or "maf" not in evidence:
        return True
    if rows.n is not None and evidence.keys() >= {"z", "pip"}:
        # A variant that is surely causal has about its marginal effect, z / sqrt(N) for each SD.
        maf, z = evidence["maf"], np.abs(evidence["z"])
        sure = (evidence["pip"] > 0.9) & (z > 5) & (maf > 0) & (maf < 1) & (rows.effect != 0)
        sure &= rows.n > 0
        if sure.any():
            excess = np.log(np.abs(rows.effect[sure]) * np.sqrt(rows.n[sure]) / z[sure])
            per_allele = -np.log(2 * maf[sure] * (1 - maf[sure])) / 2
            return bool(np.median(excess / per_allele) < 0.5)
    column = file.columns["effect_per_sd"]
    raise InputError(
        f"{file.path}: {column} is per standard deviation of the genotype, unless PolyFun ran with "
        f"--adjust-beta-freq. If it did, give --columns effect={column}; if not, --columns "
        f"effect_per_sd={column}."
    )


def _signed_as_raw(file: EffectFile, reading: Reading, sample: Block) -> Reading:
    """Shrinkage keeps most signs, so weights that oppose the raw effects count the other allele."""
    if np.nansum(sample.rows.effect * sample.evidence["raw_effect"]) >= 0:
        return reading
    columns = file.columns
    note = (
        f"its weights oppose {columns['raw_effect']}, so they are taken to be for "
        f"{columns.get('other_allele', 'the other allele')}."
    )
    return reading.changed(note, effect=0.0 - reading.rows.effect)


def _look_like_ratios(values: Floats, *, labelled: bool) -> bool:
    """All positive and around 1. Counts and points are whole, and other weights reach toward 0."""
    if not len(values) or values.min() < 0 or not 0.8 < (median := np.median(values)) < 2:
        return False
    if labelled:
        return True
    if len(np.unique(values)) < _LEAST_WITNESSES or (2 * values == np.round(2 * values)).all():
        return False
    return bool(np.quantile(values, 0.1) > 0.5 or (len(values) >= 100 and abs(median - 1) < 0.03))


def _holds_ratios(file: EffectFile, sample: Block) -> bool:
    """Whether a column with a name for betas does. Where no p-value tells, the user must."""
    rows, used = sample.rows, as_index(_used(sample.rows))
    values, column = rows.effect[used], file.columns["effect"]
    if "effect" in file.roles.mapped and plain_name(column) in file.layout.names_for("effect"):
        return False
    labelled = bool(_RATIO_LABEL.fullmatch(file.weight_type))
    if not _look_like_ratios(values, labelled=labelled):
        return False
    if rows.se is not None:
        z, se = significance.stated_z(sample.evidence, len(rows))[used], rows.se[used]
        if significance.agree(values, se, z):
            return False
        if significance.agree(_logged(sample).rows.effect[used], se, z):
            return True
    if "effect" in file.roles.mapped:
        return False
    raise _ask_about_ratios(file, column, labelled=labelled)


def _ask_about_ratios(file: EffectFile, column: str, *, labelled: bool) -> InputError:
    label = f"weight_type={file.weight_type}" if labelled else "all positive, and near 1"
    return InputError(
        f"{file.path}: the weights look like ratios ({label}), which do not add up. Give --columns "
        f"odds_ratio={column} to take their logs, or --columns effect={column} to use them as "
        "they are."
    )


def _logged(block: Block) -> Block:
    rows = block.rows
    positive = rows.effect > 0
    rows.status[~positive & _used(rows)] = Status.NO_ESTIMATE
    return replace(block, rows=replace(rows, effect=np.log(np.where(positive, rows.effect, 1))))


def _of_ratios(reading: Reading, sample: Block, column: str, label: str) -> Reading:
    reading = reading.changed(f"the effect is the natural log of its column {column}.")
    is_hazard = re.search(r"\bhr\b|hazard", f"{column} {label}", re.IGNORECASE)
    is_either = re.search(r"or/hr|hr/or", label, re.IGNORECASE)
    if reading.scale in ("unknown", "linear") or is_hazard:
        scale: EffectScale = "unknown" if is_either else "log_hazard" if is_hazard else "log_odds"
        reading = replace(reading, scale=scale)
    rows, se = sample.rows, reading.rows.se
    if rows.se is None or se is None:
        return reading
    # The standard error of a ratio is the ratio times that of its log.
    telling = np.flatnonzero(_used(rows) & (np.abs(rows.effect) > 0.05))
    evidence = {role: values[telling] for role, values in sample.evidence.items()}
    effect, z = rows.effect[telling], significance.stated_z(evidence, len(telling))
    as_ratio = significance.misfit(effect, rows.se[telling] * np.exp(-effect), z)
    if (
        len(telling) >= _LEAST_WITNESSES
        and as_ratio < significance.misfit(effect, rows.se[telling], z) / 3
    ):
        note = "its p-values show that the standard errors are those of the ratios, not the logs."
        return reading.changed(note, se=se * np.exp(-reading.rows.effect))
    return reading


def _refuse_directions(file: EffectFile, sample: Block) -> None:
    """PRS-CS uses only the sign of BETA, so its input may hold z-scores, or 1 and -1, there."""
    used = np.flatnonzero(_used(sample.rows))[: significance.LEAST_GWAS_ROWS]
    if "effect" not in file.columns or len(used) < _LEAST_WITNESSES:
        return
    evidence = {role: values[used] for role, values in sample.evidence.items()}
    size, z = np.abs(sample.rows.effect[used]), significance.stated_z(evidence, len(used))
    if (size == 1).all() or significance.misfit(size, np.ones(len(used)), z) < 0.02:
        column = file.columns["effect"]
        raise InputError(
            f"{file.path}: its column {column} holds z-scores or only signs, not effects. Give a "
            f"table of effects or, for z-scores, add a column N and give --columns z={column}."
        )


def _with_errors(reading: Reading, table: Block, sample: Block, *, is_ratio: bool) -> Reading:
    """A standard error for every row that has the means to one."""
    rows = reading.rows
    has_limits = is_ratio and table.evidence.keys() >= {"ci_low", "ci_high"}
    if rows.se is None and not (has_limits or table.evidence.keys() & {"z", "log_p"}):
        return reading
    se = np.full(len(rows), np.nan) if rows.se is None else rows.se.copy()
    lacking = np.flatnonzero(_used(rows) & ~(se > 0))
    evidence = {role: values[lacking] for role, values in table.evidence.items()}
    effect, z = rows.effect[lacking], significance.stated_z(evidence, len(lacking))
    errors = significance.implied_errors(effect, z)
    if has_limits:
        of_limits = significance.errors_of_limits(evidence["ci_low"], evidence["ci_high"])
        errors = np.where(np.isnan(errors), of_limits, errors)
    if (open_ := np.isnan(errors) & ~np.isnan(z)).any():
        errors[open_] = significance.typical_errors(effect[open_], z[open_], _typical_error(sample))
    derived = ~np.isnan(errors)
    se[lacking[derived]] = errors[derived]
    rows.status[np.isnan(se) & _used(rows)] = Status.NO_STANDARD_ERROR
    if derived.any():
        return reading.changed(
            "missing standard errors come from the effect and its p-value.", se=se
        )
    return replace(reading, rows=replace(rows, se=se))


def _typical_error(sample: Block) -> float:
    rows = sample.rows
    errors = rows.se
    if errors is None or not (errors > 0).any():
        z = significance.stated_z(sample.evidence, len(rows))
        errors = significance.implied_errors(rows.effect, z)
    known = errors[errors > 0]
    return float(np.median(known)) if len(known) else np.nan


def _errors_are_posterior(sample: Block) -> bool:
    rows, used = sample.rows, _used(sample.rows)
    if rows.se is None:
        return False
    effect, se = rows.effect[used], rows.se[used]
    if "pip" in sample.evidence:
        z = significance.stated_z(sample.evidence, len(rows))[used]
        return not significance.agree(effect, se, z)
    return significance.looks_like_posterior(effect, se)


def _scale_of_disease(rows: EffectRows) -> EffectScale | None:
    """With a share φ of cases, se² · 2pq · N is 1 / φ(1 − φ) for log odds, and φ(1 − φ) for 0/1."""
    if rows.cases is None or rows.controls is None or rows.se is None or rows.frequency is None:
        return None
    spread = rows.se**2 * 2 * rows.frequency * (1 - rows.frequency) * (rows.cases + rows.controls)
    known = _used(rows) & (spread > 0) & (rows.cases > 0) & (rows.controls > 0)
    if not known.any():
        return None
    return "log_odds" if np.median(spread[known]) > 1 else "linear"
