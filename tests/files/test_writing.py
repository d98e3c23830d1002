"""Outputs appear whole or not at all, and never in place of an input."""

import contextlib
import os
import resource
import shutil
import stat
import subprocess

import numpy as np
import pyarrow as pa
import pytest

import portab
from portab import InputError, PortabError, UsageError, arrays
from portab.files import writing
from portab.files.writing import Outputs
from portab.parallel import Workers
from tests.support import DEMO, TESTDATA, needs
from tests.support.cases import write_rows
from tests.support.studies import ERROR, read_rows, score_rows, write_score


@contextlib.contextmanager
def full_disk(free_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "option", "name", "others"),
    [
        (portab.decompose, "out", "r.json", DEMO),
        (portab.decompose, "out", "r.pdf", DEMO),
        (portab.decompose, "match_log", "log.tsv", DEMO),
        (portab.decompose, "per_variant", "terms.tsv.gz", DEMO),
        (portab.decompose, "shard", "1.shard", DEMO | {"chrom": 1}),
        (portab.harmonize, "out", "aligned.tsv", DEMO),
        (portab.harmonize, "target_genotypes_out", "subset", DEMO),
        (
            portab.ldmat,
            "out",
            "x.ldstore",
            {"genotypes": DEMO["target"], "variants": DEMO["score"]},
        ),
    ],
)
def test_a_full_disk_leaves_the_old_files_and_no_others(command, option, name, others, tmp_path):
    command(**others, **{option: tmp_path / name})
    before = contents(tmp_path)
    with pytest.raises(PortabError, match=f"{name}.* could not be written"), full_disk(1500):
        command(**others, **{option: tmp_path / name})
    assert contents(tmp_path) == before


def test_one_failed_output_withholds_the_others(tmp_path):
    with pytest.raises(PortabError, match="/dev/full could not be written: No space"):
        portab.decompose(**DEMO, out=tmp_path / "r.tsv", match_log="/dev/full")
    assert not contents(tmp_path)


def test_bad_input_writes_nothing(tmp_path):
    with pytest.raises(InputError):
        portab.error(**ERROR | {"target_samples": "POP=NONE"}, out=tmp_path / "r.tsv")
    assert not contents(tmp_path)


@pytest.fixture
def study(tmp_path, monkeypatch):
    shutil.copytree(TESTDATA, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    os.symlink("score.txt", "link.tsv")
    os.link("score.txt", "hard.tsv")
    write_rows("keep.tsv", [row[:1] for row in read_rows("cohort.psam")[1:200]])
    options = {name: getattr(value, "name", value) for name, value in DEMO.items()}
    return options | {"source_samples": "keep.tsv"}


@pytest.mark.parametrize(
    "outputs",
    [
        {"out": "./effects.target.tsv"},
        {"out": "link.tsv"},
        {"out": "hard.tsv"},
        {"out": "keep.tsv"},
        {"match_log": "cohort.pvar"},
        {"per_block": "blocks.bed", "blocks": "blocks.bed"},
        {"out": "phenotypes.tsv", "phenotypes": "phenotypes.tsv", "trait": "trait"},
        {"shard": "cohort.pgen", "chrom": 1},
        {"target_genotypes_out": "cohort"},
    ],
)
def test_no_output_replaces_an_input(study, outputs, tmp_path):
    before = contents(tmp_path)
    command = portab.harmonize if "target_genotypes_out" in outputs else portab.decompose
    with pytest.raises(UsageError, match="is an input of this run"):
        command(**study, **outputs)
    assert contents(tmp_path) == before


def test_merge_and_show_keep_their_inputs(study):
    for chromosome in (1, 2, 3):
        portab.decompose(**study, chrom=chromosome, shard=f"{chromosome}.json")
    for path in ("2.json", "effects.source.tsv"):
        with pytest.raises(UsageError, match="is an input"):
            portab.merge("{chrom}.json", out=path)
    portab.merge("{chrom}.json", out="r.json")
    with pytest.raises(UsageError, match="is an input"):
        portab.show("r.json", out="r.json")


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["r.tsv", "./r.tsv"], "twice"),
        (["score.txt", "link.tsv"], "twice"),
        (["absent/r.tsv"], "directory is missing"),
        (["score.txt/r.tsv"], "directory is missing"),
        (["."], "is a directory"),
        (["results/"], "is a directory"),
        (["r" * 300], "too long"),
    ],
)
def test_unusable_paths_are_refused_before_any_work(study, paths, cause):
    with pytest.raises(UsageError, match=cause):
        Outputs(paths)


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    real, link = write_rows(tmp_path / "real.tsv", []), tmp_path / "link.tsv"
    real.chmod(0o600)
    link.symlink_to(real)
    report = portab.error(**ERROR, out=link)
    assert link.is_symlink() and real.read_text() == report.to_tsv()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_a_name_stays_one_cell_and_is_no_formula(tmp_path):
    score = write_score(tmp_path / '=1+"2"\t3.txt', score_rows())
    paths = {name: tmp_path / f"{name}.tsv" for name in ("out", "per_block", "per_variant")}
    portab.error(**ERROR | {"score": score}, **paths)
    for path in paths.values():
        assert {row[0] for row in read_rows(path)} == {"score", "'=1+_2__3"}


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", "gzip"), (".zst", "zstd")])
def test_pieces_compressed_apart_make_one_file(tmp_path, monkeypatch, suffix, codec):
    monkeypatch.setattr(arrays, "ROWS_AT_ONCE", 7)
    paths = [tmp_path / f"{threads}.tsv{suffix}" for threads in (1, 3)]
    for threads, path in zip((1, 3), paths, strict=True):
        with Workers(threads) as workers:
            writing.write_table(str(path), path, [{"n": np.arange(50)}], workers, "#title\n")
    expected = "#title\nn\n" + "".join(f"{number}\n" for number in range(50))
    assert pa.input_stream(paths[0], compression=codec).read().decode() == expected
    assert paths[0].read_bytes() == paths[1].read_bytes()


@needs("plink2")
@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_plink_reads_every_piece(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(arrays, "ROWS_AT_ONCE", 7)
    portab.harmonize(**DEMO, out=(path := tmp_path / f"aligned.tsv{suffix}"))
    words = ["--pfile", DEMO["target"], "--score", path, "header", "--out", tmp_path / "scores"]
    printed = subprocess.run(["plink2", "--threads", "1", *words], capture_output=True, text=True)
    rows = pa.input_stream(path).read().count(b"\n") - 1
    assert rows > 7 and f"{rows} variants processed" in printed.stdout
