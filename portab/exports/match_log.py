"""The match log: one line for every row of every table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from portab.align.parts import whole_of
from portab.arrays import Array, Mask, as_index
from portab.arrow import from_numpy, take
from portab.files.writing import Columns, Outputs, constant, labels, write_table
from portab.genome import CHROMOSOME_NAMES, chromosomes_of, positions_of
from portab.measure.accounts import CELLS, Account
from portab.measure.run import Measurement
from portab.options import Options
from portab.parallel import Workers
from portab.results.matching import causes
from portab.study.study import Study
from portab.tables.effects import EffectTable
from portab.tables.status import Status

_MATCHES = ["same", "swap", "flip", "flip_swap", "NA"]
_SKIPPED_AT_ONCE = 1_000_000


def write(
    options: Options,
    targets: Sequence[tuple[Study, Measurement]],
    outputs: Outputs,
    workers: Workers,
) -> None:
    assert options.match_log
    parts = (
        with_group(columns, options, study)
        for study, measurement in targets
        for columns in _parts(study, measurement.accounts)
    )
    write_table(options.match_log, outputs.draft(options.match_log), parts, workers)


def with_group(columns: Columns, options: Options, study: Study) -> Columns:
    """A run with groups lists each one's rows in turn."""
    if not options.has_groups:
        return columns
    count = len(next(iter(columns.values())))
    return {**columns, "population": constant(study.selections[-1].label, count)}


def _parts(study: Study, accounts: Sequence[Mapping[str, Account]]) -> Iterator[Columns]:
    tables: dict[EffectTable, tuple[str, list[Account]]] = {}
    for by_role in accounts:
        for role, account in by_role.items():
            tables.setdefault(whole_of(account.located.table)[0], (role, []))[1].append(account)
    for table, (role, own) in tables.items():
        for account in _one_for_each_row(table, own):
            columns = _columns(study, role, account)
            yield columns if account.own.all() else _take(columns, account.own)
        if own[0].skipped > 0:
            yield from _skipped(study, role, table, list(columns))


def _one_for_each_row(table: EffectTable, accounts: Sequence[Account]) -> Iterator[Account]:
    """Of the scores that share an effect table, one that uses a row answers for it."""
    status, lacking = np.zeros((2, len(table)), np.uint8)
    rank, holder = np.zeros(len(table), np.uint8), np.zeros(len(table), np.int32)
    distinct = {account.located: account for account in accounts}
    numbers = {located: number for number, located in enumerate(distinct)}
    for account in accounts:
        places = whole_of(account.located.table)[1]
        own = (
            np.uint8(1) + (account.status != Status.NOT_IN_SCORE) + (account.status == Status.USED)
        )
        better = as_index(own > rank[places])
        places = places[better]
        rank[places], holder[places] = own[better], numbers[account.located]
        status[places], lacking[places] = account.status[better], account.lacking[better]
    for located, number in numbers.items():
        places = whole_of(located.table)[1]
        answers = distinct[located].own & (holder[places] == number)
        yield replace(
            distinct[located], status=status[places], lacking=lacking[places], own=answers
        )


def _take(columns: Columns, chosen: Mask) -> Columns:
    rows = np.flatnonzero(chosen)
    return {name: take(cells, rows) for name, cells in columns.items()}


def _columns(study: Study, role: str, account: Account) -> Columns:
    located, sides = account.located, study.sides
    table, rows = located.table, located.table.rows
    loci = table.written_loci(located.matches[-1].is_harmonized)
    files = np.repeat(
        np.arange(len(table.files), dtype=np.uint8), [file.rows for file in table.files]
    )
    columns = {
        "input": constant(role, len(rows)),
        "file": labels((file.path for file in table.files), files),
        "line": rows.lines.to_array(),
        "id": rows.ids,
        "chrom": labels(CHROMOSOME_NAMES, chromosomes_of(loci)),
        "pos": from_numpy(positions_of(loci), missing=positions_of(loci) == 0),
        "effect_allele": rows.effect_allele,
        "other_allele": rows.other_allele,
        **_outcome(account.status, account.lacking, sides),
    }
    for side, match in zip(sides, located.matches, strict=True):
        columns[f"{side}_match"] = labels(
            _MATCHES, np.where(match.variant < 0, 4, match.counts_ref + np.uint8(2) * match.flipped)
        )
    return columns


def _skipped(
    study: Study, role: str, table: EffectTable, names: Sequence[str]
) -> Iterator[Columns]:
    for file in table.files:
        for start in range(0, len(file.skipped_lines), _SKIPPED_AT_ONCE):
            lines = file.skipped_lines[start : start + _SKIPPED_AT_ONCE]
            status = np.full(len(lines), Status.NOT_IN_SCORE, np.uint8)
            yield {
                **dict.fromkeys(names, constant("NA", len(lines))),
                "input": constant(role, len(lines)),
                "file": constant(file.path, len(lines)),
                "line": lines,
                **_outcome(status, 0 * status, study.sides),
            }


def _outcome(status: Array, lacking: Array, sides: Sequence[str]) -> dict[str, Any]:
    named = (",".join(causes(each, bits, sides)) or "NA" for each, bits in np.ndindex(CELLS))
    return {
        "status": labels((each.label for each in Status), status),
        "lacking": labels(named, status * CELLS[1] + lacking),
        "reason": labels((each.reason for each in Status), status),
    }
