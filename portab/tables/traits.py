"""A column of a sample table as a trait: a measurement, or a disease with cases and controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from portab.arrays import Array, Floats
from portab.arrow import encode
from portab.errors import InputError
from portab.files.cells import is_missing
from portab.tables.missing_codes import PLINK_MISSING
from portab.tables.samples import SampleTable, plain_label

_CONTROL_WORDS = {
    *("control", "controls", "ctrl", "unaffected", "healthy", "noncase", "non-case"),
    *("no", "n", "false", "negative", "absent"),
}
_NUMBERED_CASES = {("0", "1"): "1", ("1", "2"): "2"}
_PLINKS_CODES = ["0", "1", "2"]  # missing, control, case
_MOST_LEVELS = 5  # of a disease together with its codes for no answer
_LEAST_CODE = 7  # questionnaires give no answer a negative number, or one from 7 up


@dataclass(frozen=True)
class Trait:
    values: Floats  # by row, NaN where missing; of a disease, 1 for a case and 0 for a control
    case: str | None = None  # what marks a case, if it is a disease


def read_trait(table: SampleTable, name: str, case: str | None) -> Trait:
    """`case` is the value that the user says marks a case."""
    column = table.column(name)
    where, cells = f"{table.path}: {column}", table.rows[column]
    numbers = table.rows.numbers(column, lenient=True)
    known = ~is_missing(cells) & (numbers != PLINK_MISSING)
    levels = np.unique(numbers[known & ~np.isnan(numbers)])
    if not known.any() or (len(levels) > _MOST_LEVELS and case is None):
        return Trait(table.trait(name))
    distinct, places = encode(cells)
    labels = np.array(list(map(_label, distinct)))[places]
    if np.unique(labels[known]).tolist() == _PLINKS_CODES:
        _check_plinks_codes(where, labels, case)
        known &= labels != "0"
    present = np.unique(labels[known]).tolist()
    if len(present) == 1:
        raise InputError(f"{where} is {present[0]} for everyone. Check the table.")
    if len(present) == 2:
        case = _case_among(where, present, case)
        return Trait(np.where(known, labels == case, np.nan), case)
    if case is not None or not len(levels) or _is_disease_with_codes(levels):
        shown = ", ".join(present[:_MOST_LEVELS]) + ", ..." * (len(present) > _MOST_LEVELS)
        remedy = ", or add 10 to a trait that is a measurement" * (len(levels) > 0 and not case)
        raise InputError(
            f"{where} has {len(present):,} values ({shown}), and a disease has two. Write NA for "
            f"those that mark neither a case nor a control{remedy}."
        )
    return Trait(table.trait(name))


def _label(text: str) -> str:
    """One spelling for 1 and 1.0, and for Case and case."""
    try:
        return f"{float(text) + 0.0:.15g}"
    except ValueError:
        return plain_label(text)


def _check_plinks_codes(where: str, labels: Array, case: str | None) -> None:
    """Where 0 is the commonest it is more likely a control, or the lowest of three grades."""
    counts = [np.count_nonzero(labels == code) for code in _PLINKS_CODES]
    if (case is None and counts[0] < counts[1]) or (case is not None and _label(case) == "2"):
        return
    raise InputError(
        f"{where} has the values 0, 1 and 2, {counts[0]:,}, {counts[1]:,} and {counts[2]:,} times. "
        "If they are PLINK's codes for missing, control and case, give --case 2. Otherwise leave "
        "two values and write NA for the third, or add 10 to a trait that is a measurement."
    )


def _case_among(where: str, labels: Sequence[str], case: str | None) -> str:
    first, second = labels
    if case is not None and _label(case) in labels:
        return _label(case)
    if case is None and (first, second) in _NUMBERED_CASES:
        return _NUMBERED_CASES[first, second]
    if case is None and (first in _CONTROL_WORDS) != (second in _CONTROL_WORDS):
        return second if first in _CONTROL_WORDS else first
    problem = "it is unclear which marks a case" if case is None else f"neither is {case!r}"
    raise InputError(
        f"{where} has two values, {first!r} and {second!r}, and {problem}. Give the one that does "
        "as --case."
    )


def _is_disease_with_codes(levels: Floats) -> bool:
    answers = levels[(levels >= 0) & (levels < _LEAST_CODE)].tolist()
    return np.array_equal(levels, levels.round()) and answers in ([0, 1], [1, 2], [0, 1, 2])
