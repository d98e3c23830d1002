"""A list of variants: any score or effect table, or one ID a line."""

from collections.abc import Mapping

import numpy as np

from portab.errors import InputError
from portab.files.cells import blanks
from portab.files.delimited import TextTable, plain_name
from portab.files.reading import LineBlocks
from portab.parallel import Workers
from portab.tables.effect_reader import EffectReader
from portab.tables.effects import EffectRows, EffectTable, TableFile
from portab.tables.layouts import COMMON_NAMES, GENERIC
from portab.tables.line_numbers import LineNumbers


def read_variant_list(
    path: str, mapping: Mapping[str, str], build: str | None, workers: Workers
) -> EffectTable:
    if "{chrom}" in path:
        return EffectReader(path, mapping, build=build).read(workers, is_score=False)
    source = LineBlocks(path, checksum=True)
    lines = [
        line.strip(b" \t,;") for line in source.peek().splitlines() if not line.startswith(b"#")
    ]
    listed = [line for line in lines if line]
    # A title may hold spaces, but nearly every line of an ID list is a single word.
    if (
        sum(len(line.replace(b",", b" ").replace(b";", b" ").split()) > 2 for line in listed)
        > len(listed) / 2
    ):
        return EffectReader(path, mapping, build=build, source=source).read(workers, is_score=False)
    table = TextTable(
        source,
        lambda cells: plain_name(cells[0]) in COMMON_NAMES["id"].split(),
        "List one variant ID a line, or give a score or effect table.",
        lambda cells: ["id"] if len(cells[0].split()) == len(cells) == 1 else None,
        surplus_cells=True,
    )
    rows = table.read(table.columns[:1])
    if not (count := len(rows)):
        raise InputError(f"{path}: it lists no variants. Check the file.")
    listing = EffectRows(
        LineNumbers.of(rows.lines),
        np.zeros(count, np.uint8),
        rows[table.columns[0]],
        blanks(count),
        blanks(count),
        np.zeros(count),
    )
    files = [TableFile(path, source.sha256, count, np.zeros(0, np.uint32))]
    return EffectTable(path, path, GENERIC, None, None, None, listing, files)
