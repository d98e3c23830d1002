"""The text files of a PLINK fileset: .psam or .fam, and .pvar or .bim."""

import numpy as np
import pyarrow.compute as pc

from portab.alleles import clean_allele
from portab.arrays import Mask
from portab.errors import InputError
from portab.files.cells import Rows, as_mask, strings
from portab.files.delimited import TextTable, plain_name
from portab.genotypes.protocol import Samples
from portab.genotypes.variants import Records, shared_loci
from portab.tables.samples import fam_columns

_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]


def read_samples(path: str) -> Samples:
    table = TextTable(
        path,
        lambda cells: plain_name(cells[0]) in ("fid", "iid") and "iid" in map(plain_name, cells),
        "It needs a header that starts with #FID or #IID, or the six columns of a .fam file.",
        fam_columns,
        surplus_cells=True,
        titles=0,
    )
    rows = table.read(dict.fromkeys(name for name in table.columns if name))
    family = table.find("fid")
    if not len(rows):
        raise InputError(f"{path}: the file lists no samples. Make the fileset again.")
    families = rows[family].to_pylist() if family else None
    return Samples(path, rows[table.column("iid")].to_pylist(), families, rows)


class VariantFile:
    def __init__(self, path: str) -> None:
        self.table = TextTable(
            path,
            lambda cells: plain_name(cells[0]) == "chrom",
            "It needs a header that starts with #CHROM, or the six columns of a .bim file.",
            lambda cells: {6: _BIM, 5: [name for name in _BIM if name != "CM"]}.get(len(cells)),
            titles=0,
        )
        self.names = [self.table.column(name) for name in ("chrom", "pos", "id", "ref", "alt")]

    def records(self, rows: Rows) -> Records:
        """Numbered from 0 within `rows`."""
        chrom, pos, *texts = self.names
        return Records(np.arange(len(rows)), rows.loci(chrom, pos), *(rows[name] for name in texts))


def restore_ref(records: Records) -> tuple[Records, Mask]:
    """Exchange REF and ALT where minor/major order plainly hides REF; also return where.

    That is where REF is missing, and where the SNPs split from one site share an allele.
    """
    exchange = as_mask(pc.is_in(records.ref, strings(["0", "."]))).copy()
    for rows in shared_loci(records.loci):
        pairs = {
            row: [clean_allele(column[row].as_py()) or "" for column in (records.ref, records.alt)]
            for row in rows.tolist()
        }
        snps = {row: pair for row, pair in pairs.items() if len(pair[0]) == len(pair[1]) == 1}
        if len(snps) > 1 and len(shared := set.intersection(*map(set, snps.values()))) == 1:
            exchange[[row for row, pair in snps.items() if pair[1] in shared]] = True
    if not exchange.any():
        return records, exchange
    ref = pc.if_else(exchange, records.alt, records.ref)
    alt = pc.if_else(exchange, records.ref, records.alt)
    return Records(records.numbers, records.loci, records.ids, ref, alt), exchange
