"""Layouts that pack several values into one cell. Each value becomes a column of its own."""

import re
from collections.abc import Collection, Mapping
from typing import Protocol

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Strings
from portab.arrow import as_mask, encode, from_numpy, scalar, to_numpy
from portab.errors import InputError
from portab.files.cells import Rows
from portab.files.delimited import TextTable


class Packing(Protocol):
    names: list[str]  # of the values
    populations: list[str]

    def sources(self, population: str) -> list[str]:
        """The columns that hold the values."""

    def unpack(self, rows: Rows, names: Collection[str], population: str) -> dict[str, Strings]: ...


class VariantPacking:
    """The Neale lab's `variant`, CHROM:POS:REF:ALT."""

    _PARTS = ("variant:chrom", "variant:pos", "variant:ref", "variant:alt")
    _FREQUENCY = "variant:alt_frequency"

    def __init__(self, table: TextTable) -> None:
        self._variant = table.column("variant")
        self._minor = list(filter(None, map(table.find, ("minor_allele", "minor_af"))))
        self.names = [*self._PARTS, *([self._FREQUENCY] if len(self._minor) == 2 else [])]
        self.populations: list[str] = []

    def sources(self, population: str) -> list[str]:
        return [self._variant, *self._minor]

    def unpack(self, rows: Rows, names: Collection[str], population: str) -> dict[str, Strings]:
        parts = pc.split_pattern(rows[self._variant], ":")
        whole = to_numpy(pc.list_value_length(parts)) == len(self._PARTS)
        rows.require(
            whole, self._variant, "is not CHROM:POS:REF:ALT. Correct it, or remove the row."
        )
        values = {
            name: pc.list_element(parts, scalar(place))
            for place, name in enumerate(self._PARTS)
            if name in names
        }
        if self._FREQUENCY in names:
            minor = rows.numbers(self._minor[1], lenient=True)
            is_alt = as_mask(pc.equal(rows[self._minor[0]], pc.list_element(parts, scalar(3))))
            values[self._FREQUENCY] = from_numpy(np.where(is_alt, minor, 1 - minor)).cast("string")
        return values


class VcfPacking:
    """GWAS-VCF has a column for each study, whose fields FORMAT names."""

    def __init__(self, table: TextTable) -> None:
        declared = (re.match(r"##FORMAT=<ID=(\w+)", line) for line in table.preamble)
        self.names = [match[1] for match in declared if match and match[1] != "ID"]
        self._format = table.column("format")
        self.populations = table.columns[table.columns.index(self._format) + 1 :]
        if not ({"ES", "EZ"} & set(self.names) and self.populations):
            raise InputError(
                f"{table.path}: this VCF declares no FORMAT field ES, so it is no GWAS-VCF. "
                "Genotypes go with --source or --target."
            )

    def sources(self, population: str) -> list[str]:
        return [self._format, population]

    def unpack(self, rows: Rows, names: Collection[str], population: str) -> dict[str, Strings]:
        formats, which = encode(rows[self._format])
        keys = [text.split(":") for text in formats]
        fields = pc.split_pattern(rows[population], ":")
        starts, values = to_numpy(fields.offsets), {}
        for name in names:
            of_format = np.array([key.index(name) if name in key else -1 for key in keys], int)
            place = of_format[which]
            absent = (place < 0) | (place >= np.diff(starts))
            cells = fields.values.take(from_numpy(starts[:-1] + place, absent)).fill_null(
                scalar("")
            )
            # A list has a value for each ALT, and such rows are left out.
            values[name] = pc.if_else(pc.match_substring(cells, ","), scalar(""), cells)
        return values


PACKINGS: Mapping[str | None, type[VariantPacking] | type[VcfPacking]] = {
    "variant": VariantPacking,
    "vcf": VcfPacking,
}
