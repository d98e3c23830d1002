"""The records of a BGEN file that a run wants, from its .bgi index, which is an SQLite file."""

import os
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from portab.arrays import Indices, distinct
from portab.arrow import strings
from portab.errors import InputError
from portab.files.cells import is_missing
from portab.files.id_set import IdSet
from portab.files.reading import opened
from portab.genome import chromosome_number, loci_of, positions_of
from portab.genotypes.bgen.header import Header
from portab.genotypes.bgen.listing import RECORDS_AT_ONCE
from portab.genotypes.records import Wanted


class Index:
    def __init__(self, path: str, bgen_path: str, header: Header) -> None:
        self.path, self._bgen_path = path, bgen_path
        size = os.path.getsize(bgen_path)
        with self._database() as database, opened(bgen_path) as file:
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'Metadata'").fetchone():
                facts = "SELECT file_size, first_1000_bytes FROM Metadata"
            else:
                facts = "SELECT max(file_start_position + size_in_bytes), x'' FROM Variant"
            their_size, start = database.execute(facts).fetchone() or (size, b"")
            (count,) = database.execute("SELECT count(*) FROM Variant").fetchone()
            fits = (their_size, count) == (size, header.variants)
            if not (fits and start == file.read(len(start))):
                raise self.misfit()
            names = database.execute("SELECT DISTINCT chromosome FROM Variant")
            self.chromosomes = {chromosome_number(str(name)) for (name,) in names}

    def misfit(self) -> InputError:
        return InputError(
            f"{self.path} is damaged or does not fit {self._bgen_path}, which may be truncated or "
            "have changed. Copy both again, or remake the index: bgenix -index -clobber -g "
            + shlex.quote(self._bgen_path)
        )

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        # Without locks, which a cluster's file system may lack.
        address = Path(self.path).resolve().as_uri() + "?immutable=1"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                yield database
        except (sqlite3.Error, TypeError):
            raise self.misfit() from None

    def locate(self, ids: IdSet) -> Indices:
        """A record without an rsID goes by an ID that the index lacks, and so may be any."""
        located = [np.zeros(0, np.int64)]
        with self._database() as database:
            rows = database.execute("SELECT chromosome, position, rsid FROM Variant")
            for loci, (rsids,) in _batches(rows):
                names = strings(rsids)
                located.append(loci[ids.may_hold(names) | is_missing(names)])
        return np.concatenate(located)

    def find(self, wanted: Wanted) -> Indices:
        """[records, 3]: the offset, end and locus of at least the wanted ones, in file order."""
        width, positions = max(1, wanted.flank), positions_of(wanted.loci)
        edges = (positions - wanted.flank, positions, positions + wanted.flank)
        bins = distinct(np.concatenate(edges) // width)
        records = [np.zeros((0, 3), np.int64)]
        with self._database() as database:
            database.execute("PRAGMA temp_store = MEMORY")
            database.execute("CREATE TEMP TABLE bins (bin INTEGER PRIMARY KEY)")
            database.executemany("INSERT INTO bins VALUES (?)", zip(bins.tolist()))
            rows = database.execute(
                "SELECT chromosome, position, allele1, file_start_position, size_in_bytes "
                "FROM Variant WHERE length(allele1) > 1 OR position / ? IN bins",
                [width],
            )
            for loci, (alleles, starts, sizes) in _batches(rows):
                table = np.column_stack([starts, np.add(starts, sizes), loci])
                records.append(table[wanted.covers(loci, strings(alleles))])
        listed = np.concatenate(records)
        return listed[np.argsort(listed[:, 0])]


def _batches(rows: sqlite3.Cursor) -> Iterator[tuple[Indices, list[Any]]]:
    """The loci, from the first two columns, and the other columns."""
    while batch := rows.fetchmany(RECORDS_AT_ONCE):
        chromosomes, positions, *others = zip(*batch, strict=True)
        yield loci_of(strings(chromosomes), np.array(positions, np.int64)), others
