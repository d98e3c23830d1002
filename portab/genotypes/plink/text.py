"""The text files of a PLINK fileset: .psam or .fam, and .pvar or .bim."""

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Mask, Strings
from portab.arrow import as_mask, take
from portab.errors import InputError
from portab.files.cells import Rows, cell_bytes, cell_lengths, first_bytes, is_missing
from portab.files.delimited import TextTable, plain_name
from portab.genome import positions_of
from portab.genotypes.protocol import Samples
from portab.genotypes.records import Records, failures
from portab.tables.samples import fam_columns

_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
_NEEDED = ("chrom", "pos", "id", "ref", "alt")
_DAMAGED = "is empty or damaged. Correct the line, or make the fileset again."
# Any word may name an allele: arrays have I and D, or 1 and 2, and HLA panels have P and A.
_ALLELE = r"[^\x00-\x20\x7f,]+"
_IS_ALLELE = np.isin(np.arange(256), list(b".*-+")) | [bytes([x]).isalnum() for x in range(256)]


def _is_cut_short(cells: list[str]) -> bool:
    """PLINK parts cells at any mix of spaces and tabs, so one of the two may not be enough."""
    return len(cells) < 6 and any(len(cell.split()) > 1 for cell in cells)


def _require_text(rows: Rows, name: str) -> None:
    cells = rows[name]
    rows.require(cell_lengths(cells) > 0, name, _DAMAGED)
    if (cell_bytes(cells) < ord(" ")).any():
        rows.require(~as_mask(pc.match_substring_regex(cells, r"[\x00-\x1f]")), name, _DAMAGED)


def _are_alleles(cells: Strings, pattern: str) -> Mask:
    good: Mask = _IS_ALLELE[first_bytes(cells)]
    longer = np.flatnonzero(cell_lengths(cells) > 1)
    good[longer] = as_mask(pc.match_substring_regex(take(cells, longer), f"^{pattern}$"))
    return good


def read_samples(path: str) -> Samples:
    table = TextTable(
        path,
        lambda cells: plain_name(cells[0]) in ("fid", "iid") and "iid" in map(plain_name, cells),
        "It needs a header that starts with #FID or #IID, or the six columns of a .fam file.",
        lambda cells: None if _is_cut_short(cells) else fam_columns(cells),
        surplus_cells=True,
        titles=0,
    )
    rows = table.read(dict.fromkeys(name for name in table.columns if name))
    if not len(rows):
        raise InputError(f"{path}: the file lists no samples. Make the fileset again.")
    _require_text(rows, table.column("iid"))
    # In a .fam, a line that has lost a cell has its parent's ID in place of its own.
    if not table.has_header and len(table.columns) == len(_BIM):
        _require_text(rows, table.columns[-1])
    ids, families, sids = (
        rows[column].to_pylist() if column else None
        for column in map(table.find, ("iid", "fid", "sid"))
    )
    return Samples(path, ids or [], families, rows, sids)


def _bim_columns(cells: list[str]) -> list[str] | None:
    if len(cells) < 5 or _is_cut_short(cells) or len(cells[0].split()) > 1:
        return None
    if len(cells) == 5:
        return [name for name in _BIM if name != "CM"]
    return [*_BIM, *(f"column {number + 1}" for number in range(len(_BIM), len(cells)))]


def _is_pvar_header(cells: list[str]) -> bool:
    parted = not any(len(cell.split()) > 1 for cell in cells)
    return plain_name(cells[0]) == "chrom" and parted


class VariantFile:
    def __init__(self, path: str) -> None:
        self.table = TextTable(
            path,
            _is_pvar_header,
            "It needs a header that starts with #CHROM, or the six columns of a .bim file.",
            _bim_columns,
            titles=0,
        )
        self._filter = self.table.find("filter")
        self.names = [*map(self.table.column, _NEEDED), *filter(None, [self._filter])]

    def records(self, rows: Rows, has_dosages: bool) -> Records:
        """Numbered from 0 within `rows`."""
        chrom, pos, ids, ref, alt = self.names[: len(_NEEDED)]
        _require_text(rows, chrom)
        rows.require(_are_alleles(rows[ref], _ALLELE), ref, _DAMAGED)
        rows.require(_are_alleles(rows[alt], f"{_ALLELE}(,{_ALLELE})*"), alt, _DAMAGED)
        loci = rows.loci(chrom, pos)
        # PLINK writes an unknown position as 0, and one to skip as negative.
        unplaced = rows.take(np.flatnonzero(positions_of(loci) == 0))
        unplaced.require(~is_missing(unplaced[pos]), pos, _DAMAGED)
        failed = failures(rows[self._filter]) if self._filter else np.zeros(len(rows), bool)
        texts = rows[ids], rows[ref], rows[alt]
        return Records(np.arange(len(rows)), loci, *texts, failed, np.full(len(rows), has_dosages))
