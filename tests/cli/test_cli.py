"""The command line: exit statuses, messages and what goes where."""

import json
import shutil
import subprocess
import sys

import pytest

import portab
from tests.support import DEMO, TESTDATA, flags, run_portab


def test_a_pipe_gets_the_tsv_of_the_api_and_messages_go_to_standard_error():
    done = run_portab("decompose", *flags(DEMO))
    assert (done.returncode, done.stdout) == (0, portab.decompose(**DEMO).to_tsv())
    assert done.stdout.startswith("score\tmetric\tterm\testimate\tse\tci_low\tci_high\tshare\t")
    assert "60 of 60 rows used" in done.stderr


def test_out_may_repeat_and_the_extension_picks_the_format(tmp_path):
    paths = [tmp_path / "result.tsv", tmp_path / "result.JSON"]
    done = run_portab("decompose", *flags(DEMO | {"out": paths}), "--format", "json")
    assert json.loads(done.stdout) == json.loads(paths[1].read_text())
    assert portab.show(paths[1]).to_tsv() == paths[0].read_text()


@pytest.mark.parametrize("words", [["--help"], ["--version"], ["decompose", "--help"]])
def test_help_loads_no_heavy_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "portab", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"numpy", "numba", "pyarrow", "matplotlib"}
    assert "portab" in done.stdout


def test_only_a_data_frame_loads_pandas(tmp_path):
    demo = {name: str(value) for name, value in DEMO.items()}
    program = f"""
import sys, portab
demo = {demo}
portab.decompose(**demo, match_log="log.tsv.gz", per_variant="variants.tsv")
portab.decompose(**demo, chrom="1", match_log="chr1.tsv")
portab.harmonize(**demo, out="aligned.tsv")
portab.ldmat(genotypes=demo["target"], samples="POP=TARGET", out="all.ldstore")
report = portab.error(
    score=demo["score"], target_effects=demo["target_effects"], target="all.ldstore"
)
assert "pandas" not in sys.modules
report.to_pandas()
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def with_weight(text):
    def spoil(folder):
        lines = DEMO["score"].read_text().splitlines()
        column = next(x for x in lines if not x.startswith("#")).split("\t").index("effect_weight")
        cells = lines[-1].split("\t")
        cells[column] = text
        (folder / "bad.txt").write_text("\n".join([*lines[:-1], "\t".join(cells), ""]))
        return {"score": folder / "bad.txt"}, f"bad.txt, line {len(lines)}"

    return spoil


def with_cut(suffix):
    def spoil(folder):
        for each in ("pgen", "pvar", "psam"):
            shutil.copy(TESTDATA / f"cohort.{each}", folder / f"cut.{each}")
        data = (folder / f"cut.{suffix}").read_bytes()
        (folder / f"cut.{suffix}").write_bytes(data[: data.rindex(b"\n", 0, -300) + 1])
        return {"target": folder / "cut"}, "cut.p"

    return spoil


def with_one_sample(folder):
    name = (TESTDATA / "cohort.psam").read_text().splitlines()[1].split()[0]
    (folder / "one.keep").write_text(f"{name}\n")
    return {"target_samples": folder / "one.keep"}, "1 sample"


def with_moved_variants(folder):
    (folder / "moved.tsv").write_text(DEMO["target_effects"].read_text().replace("\n1\t", "\n9\t"))
    return {"target_effects": folder / "moved.tsv"}, "moved.tsv"


@pytest.mark.parametrize(
    "spoil",
    [
        *map(with_weight, ("heavy", "inf")),
        *map(with_cut, ("pgen", "pvar", "psam")),
        with_one_sample,
        with_moved_variants,
        lambda folder: ({"target_samples": "POP=MARS"}, "POP=MARS"),
        lambda folder: ({"score": folder / "absent.txt"}, "absent.txt"),
    ],
)
def test_bad_input_gets_status_3_one_message_and_no_output(tmp_path, spoil):
    changes, named = spoil(tmp_path)
    (tmp_path / "out").mkdir()
    done = run_portab("decompose", *flags(DEMO | changes), "--out", tmp_path / "out" / "x.tsv")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (3, "", 1)
    assert named in done.stderr
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("words", [["--metric", "beauty"], ["--factors", "ld"], ["--nonsense"]])
def test_a_wrong_call_gets_status_2(words):
    done = run_portab("decompose", *flags(DEMO), *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert words[0] in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source_effects": None}, "needs the source effects"),
        ({"target_effects": None}, "evidence from the target"),
        ({"effects": DEMO["target_effects"]}, "--effects is for both"),
        ({"metric": "beauty"}, "--metric must be one of"),
        ({"factors": "frequency,ld,ld,effects"}, "--factors must be"),
        ({"min_overlap": float("nan")}, "--min-overlap must be from 0 to 1"),
        ({"threads": 0}, "--threads must be"),
        ({"blocks": "0kb"}, "at least 1 bp"),
        ({"bootstrap": 10, "intervals": False}, "not both"),
        ({"trait": "height"}, "--phenotypes and --trait together"),
        ({"out": "result.xlsx"}, "the extension picks the format"),
        ({"target_samples": ""}, "--target-samples is empty"),
        ({"out": "chr{chrom}.tsv"}, "needs --chrom"),
        ({"chrom": "Y"}, "1 to 22"),
    ],
)
def test_the_api_raises_a_usage_error_for_a_wrong_call(changes, message):
    with pytest.raises(portab.UsageError, match=message):
        portab.decompose(**DEMO | changes)
