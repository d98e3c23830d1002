"""However a table is saved, it gives the clean file's rows; a cut file is refused."""

import gzip
import os
import subprocess
import threading

import numpy as np
import pyarrow as pa
import pytest

from portab.arrow import strings
from portab.errors import InputError
from portab.files import reading
from portab.files.delimited import TextTable
from portab.files.id_set import IdSet
from portab.parallel import Workers
from portab.tables.effect_reader import EffectReader
from tests.support import TESTDATA, needs

CATALOG = (TESTDATA / "score.txt").read_text()
HEADER = "rsID\tchr_name\tchr_position\teffect_allele\tother_allele\teffect_weight\tnote\n"
CLEAN = HEADER + "rs1\t1\t20041\tT\tC\t0.15\tx\nrs2\t2\t1062112\tA\tG\t-0.0112\ty\n"


def read(path):
    return EffectReader(str(path), {}).read(Workers(1), is_score=False)


def content(table):
    rows = table.rows
    texts = (x.to_pylist() for x in (rows.ids, rows.effect_allele, rows.other_allele))
    return list(zip(rows.loci.tolist(), rows.effect.tolist(), *texts, strict=True))


def saved(folder, data):
    (folder / "table").write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / "table"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "aligned with spaces": CLEAN.replace("\t", "   ").replace("rs", " rs"),
    "padded cells": CLEAN.replace("\t", " \t "),
    "quotes": "".join('"' + x.replace("\t", '","') + '"\n' for x in CLEAN.splitlines()),
    "titles": "Height score\nExported:\ttoday\n\n" + CLEAN,
    "empty rows": CLEAN.replace("x\n", "x\n\n  \n") + "\t" * 6 + "\n",
    "trailing tabs": CLEAN.replace("\n", "\t\n"),
    "stripped last cell": CLEAN.replace("\tx", ""),
    "header as words": CLEAN.replace(HEADER, HEADER.replace("_", " ").title()),
    "joined with cat": CLEAN.replace("x\n", "x\n#pgs_id=P\n" + HEADER),
    "thousands": CLEAN.replace("20041", "20,041").replace("1062112", "1,062,112"),
    "floats for integers": CLEAN.replace("1\t20041", "1.0\t2.0041e4"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "line breaks in a cell": CLEAN.replace("x", '"one\nand\ttwo\nthree"'),
    "stray quotes": CLEAN.replace("x", '"x').replace("y", 'y"'),
    "code fence": f"```\n{CLEAN}```\n",
    "gzip members": gzip.compress(CLEAN[:90].encode()) + gzip.compress(CLEAN[90:].encode()),
    "zstd frames": zstd(CLEAN[:90].encode()) + zstd(CLEAN[90:].encode()),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_may_be_saved_in_many_ways(tmp_path, how):
    assert content(read(saved(tmp_path, SAVED[how]))) == [
        ((1 << 32) + 20041, 0.15, "rs1", "T", "C"),
        ((2 << 32) + 1062112, -0.0112, "rs2", "A", "G"),
    ]


def test_rows_and_line_numbers_run_on_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1001)
    text = HEADER + "".join(f"rs{k}\t1\t{k}\tA\tG\t{k}\t\r\n" for k in range(2, 4000))
    rows = read(saved(tmp_path, text)).rows
    assert rows.lines.to_array().tolist() == rows.effect.tolist() == list(range(2, 4000))


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd])
def test_a_table_may_come_from_a_pipe(tmp_path, compress):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[compress(CATALOG.encode())])
    writer.start()
    assert content(read(pipe)) == content(read(TESTDATA / "score.txt"))
    writer.join()


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
@pytest.mark.parametrize("kept", [20, 500, -5, -1])
def test_a_cut_compressed_file_is_refused(tmp_path, compress, kept):
    with pytest.raises(InputError, match="truncated"):
        read(saved(tmp_path, compress(CATALOG.encode())[:kept]))


@needs("bgzip")
def test_bgzf_cut_between_blocks_is_refused(tmp_path):
    whole = subprocess.run(["bgzip"], input=CLEAN.encode(), capture_output=True).stdout
    assert len(read(saved(tmp_path, whole))) == 2
    with pytest.raises(InputError, match="no BGZF end marker"):
        read(saved(tmp_path, whole[:-28]))


def test_a_catalog_file_cut_anywhere_in_a_row_is_refused(tmp_path):
    start = CATALOG.index("rs1000466")
    for end in range(start + 1, CATALOG.index("\n", start) + 1):
        with pytest.raises(InputError, match="truncated"):
            read(saved(tmp_path, CATALOG[:end]))


def test_a_deliberate_subset_of_a_catalog_file_is_read(tmp_path):
    table = read(saved(tmp_path, CATALOG[: CATALOG.index("rs1000466")]))
    assert len(table) == 4
    assert "holds 4 of the 60 rows" in table.notes[0]


def test_a_gwas_that_ends_in_mid_row_is_refused(tmp_path):
    text = (TESTDATA / "gwas.target.tsv").read_text()
    with pytest.raises(InputError, match="ends in mid-row"):
        read(saved(tmp_path, text[: text.index("0.00865606") + 5]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no rows"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04", "spreadsheet workbook"),
        (CLEAN.replace("rs2", "r\xe9").encode("latin-1"), "line 3: this is not UTF-8"),
        (CLEAN.replace("\tC\t", "\tC\t9\t"), "line 2: 8 cells"),
        (CLEAN.replace("\tC\t", "\t").replace("\t", " "), "line 2: 6 cells"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, data))


def test_an_id_set_agrees_with_a_python_set():
    rng = np.random.default_rng(0)
    ids = [f"{'chr1:' * rng.integers(4)}{x}{':A' * (x % 3)}" for x in rng.integers(9999, size=9000)]
    held = set(ids[:3000])
    found = IdSet(strings(held)).may_hold(strings(["", *ids])[1000:])
    assert found.tolist() == [each in held for each in ids[999:]]


def test_a_look_at_the_first_rows_does_not_use_them_up(monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 1000)
    source = reading.TextInMemory("numbers")
    source.data = ("title\nn\n" + "".join(f"{n}\n" for n in range(30_000)) + "-nan\n").encode()
    table = TextTable(source, lambda cells: cells == ["n"], "")
    first, rows = table.head(["n"], 70_000), table.read(["n"])
    assert 13_000 < len(first) < 14_000
    assert (first.numbers("n") == first.lines - 3).all()
    np.testing.assert_array_equal(rows.numbers("n"), [*range(30_000), np.nan])


def test_zstd_may_start_with_a_frame_to_skip(tmp_path):
    skipped = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    (path := tmp_path / "x.zst").write_bytes(skipped + pa.compress(b"a\nb\n", "zstd", asbytes=True))
    assert b"".join(reading.LineBlocks(str(path))) == b"a\nb\n"
