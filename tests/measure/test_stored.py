"""Shards and reports of every format version still open, and the docs describe them."""

import re
from operator import itemgetter

import pytest

import portab
from tests.support import DEMO, ROOT, TESTDATA
from tests.support.studies import (
    ERROR,
    FORECAST,
    GWAS,
    TRAIT,
    assert_same,
    read_rows,
    score_rows,
    write_score,
)
from tests.test_docs import code_blocks, run_bash

STORED = ROOT / "tests" / "stored"
# How far weights may mislead is no sum of a shard: `merge` allows for more than these reports did,
# though for no ratio under 0.
WIDENED = ("causal-split.v2", "forecast-intervals.v2")
BOUNDS = ("ci_low", "ci_high"), ("share_low", "share_high")
# It runs each job at once, as SLURM would in time.
SBATCH = """
sbatch() {
  case "$2" in
    --array=*) for n in $(seq $(echo "${2#*=}" | tr - ' ')); do
                 SLURM_ARRAY_TASK_ID=$n bash "$3" || return; done; echo 1;;
    --wrap) sh -c "$3";;
  esac
}
"""


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.json")))
def test_stored_shards_merge_to_the_stored_report(name):
    merged = portab.merge(STORED / f"{name}.{{chrom}}.shard")
    stored = portab.show(STORED / f"{name}.json")
    keys = [key for key in ("metric", "term", "population") if key in stored.document["rows"][0]]
    key_of = itemgetter(*keys)
    now = {key_of(row): row for row in merged.document["rows"]}
    for row in stored.document["rows"]:  # later releases may add rows and columns
        merged_row = {column: now[key_of(row)][column] for column in row}
        for low, high in BOUNDS if name in WIDENED else ():
            if row[low] is not None:
                least = max(row[low], 0) if row["term"] in ("forecast", "observed") else row[low]
                assert merged_row[low] <= least + 1e-9 and row[high] - 1e-9 <= merged_row[high]
                merged_row |= {low: row[low], high: row[high]}
        assert_same(merged_row, row)
    assert_same(merged.scores[0]["match"], stored.scores[0]["match"])


def test_a_stored_report_is_written_in_every_form(tmp_path):
    starts = {
        "tsv": b"score\tmetric",
        "json": (STORED / "decompose.v1.json").read_bytes(),
        "html": b"<!DOCTYPE html>",
        "png": b"\x89PNG",
        "svg": b"<?xml",
        "pdf": b"%PDF",
    }
    report = portab.show(STORED / "decompose.v1.json", out=[tmp_path / f"r.{x}" for x in starts])
    for form, start in starts.items():
        assert (tmp_path / f"r.{form}").read_bytes().startswith(start)
    assert report.row("gap").estimate == pytest.approx(portab.decompose(**DEMO).row("gap").estimate)


def keys_of(value):
    """Less the keys that are data, or that another page defines."""
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if not isinstance(value, dict):
        return set()
    opaque = ("diagnostics", "options", "versions", "orders", "not_available", "samples_left_out")
    return set(value).union(*(keys_of(x) for key, x in value.items() if key not in opaque))


def test_every_key_column_metric_and_term_is_documented(tmp_path):
    tables = {name: tmp_path / f"{name}.tsv" for name in ("per_block", "per_variant")}
    score = write_score(tmp_path / "score.txt", [*score_rows(), ["rs1", 1, 5, "A", "C", 0.1]])
    reports = [
        portab.decompose(**DEMO | TRAIT | tables | {"score": score}, bootstrap=2),
        portab.error(**ERROR | TRAIT),
        portab.error(**ERROR | {"target_effects": GWAS}),
        portab.decompose(**FORECAST | TRAIT),
        portab.forecast(**FORECAST, target_effects=GWAS, source_r2=0.2, effect_correlation=0.9),
        portab.merge(STORED / "decompose.v1.{chrom}.shard"),
    ]
    names = keys_of([each.document for each in reports])
    names |= {x for each in reports for row in each.rows for x in (row.metric, row.term)}
    names |= {column for path in tables.values() for column in read_rows(path)[0]}
    assert not names - set(re.findall(r"`(\w+)`", (ROOT / "docs" / "outputs.md").read_text()))


def test_the_array_and_the_pipe_in_the_docs_run(tmp_path):
    (tmp_path / "testdata").symlink_to(TESTDATA)
    printed = run_bash(SBATCH + "".join(code_blocks(ROOT / "docs" / "cluster.md", "sh")), tmp_path)
    merged = portab.show(tmp_path / "report.json")
    assert_same(merged.document["rows"], portab.decompose(**DEMO).document["rows"])
    score = write_score(tmp_path / "fewer.txt", [x for x in score_rows() if x[0] != "rs1000466"])
    expected = portab.error(**ERROR | {"score": score}).rows[0].estimate
    assert float(printed) == pytest.approx(expected)
