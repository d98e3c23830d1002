"""The commands in the docs print what the docs say."""

import re
import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import portab
from tests.support import ROOT, examples, option_table
from tests.support.examples import run_bash


def code_blocks(path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)


def test_the_cases_by_hand_print_their_worked_values(tmp_path):
    page = ROOT / "docs" / "by-hand.md"
    printed = run_bash("".join(code_blocks(page, "sh")), tmp_path)
    found, expected = (
        [line.rsplit(" ", 1) for line in text.splitlines()]
        for text in (printed, "".join(code_blocks(page, "text")))
    )
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert [float(x) for _, x in found] == pytest.approx([float(x) for _, x in expected], abs=1e-15)


def test_the_store_is_readable_without_portab(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests" / "stored" / "target.v1.ldstore", tmp_path / "target.ldstore")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code_blocks(ROOT / "docs" / "ld-store.md", "python")[0], names)
    portab.export("target.ldstore", frequencies="rows.tsv", matrix="r.npy", block=0)
    np.testing.assert_array_equal(names["r"], np.load("r.npy"))
    assert list(names["ids"]) == list(pd.read_csv("rows.tsv", sep="\t")["id"])
    assert names["manifest"]["samples"] == 400


def test_the_reference_lists_todays_options():
    assert option_table.PAGE.read_text().endswith(option_table.table()), option_table.__doc__


def test_the_python_example_prints_what_it_says(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(code_blocks(option_table.PAGE, "python")[0], {})
    assert capsys.readouterr().out == code_blocks(option_table.PAGE, "text")[0]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    return examples.with_demo_study(tmp_path_factory.mktemp("examples"))


@pytest.mark.parametrize("page", examples.PAGES, ids=lambda page: page.name)
def test_a_page_shows_real_output(page, demo_folder):
    """After a change of results, `make examples` rewrites the pages."""
    shown, printed = page.read_text().split(), examples.rerun(page, demo_folder).split()
    assert len(printed) == len(shown)
    assert [pair for pair in zip(printed, shown, strict=True) if not same_word(*pair)] == []


def same_word(printed, shown):
    """Sums in single precision can move a number's last digit from one CPU to another."""
    if printed == shown:
        return True
    number = r"\(?(-?\d[\d.]*(?:e-\d+)?)[%).,]*"
    matches = [re.fullmatch(number, word) for word in (printed, shown)]
    if not all(matches):
        return False
    first, second = (Decimal(match[1].rstrip(".")) for match in matches)
    last_digit = Decimal(1).scaleb(second.as_tuple().exponent)
    return abs(first - second) <= max(last_digit, abs(second) / 1000)


def test_the_demo_finds_the_true_terms(demo_folder, monkeypatch):
    monkeypatch.chdir(demo_folder / "demo")
    report = portab.decompose(
        score="score.txt",
        source="panel",
        source_samples="POP=EUR",
        source_effects="gwas.EUR.tsv.gz",
        target="panel",
        target_samples=["POP=AFR", "POP=EAS"],
        target_effects=["AFR=gwas.AFR.tsv.gz", "EAS=gwas.EAS.tsv.gz"],
    )
    truth = pd.read_csv("truth.tsv", sep="\t", index_col=["population", "term"])["explained"]
    for name, group in report.groups.items():
        for term in ("frequency", "ld", "effects"):
            row = group.row(term)
            assert row.ci_low < truth[name, term] < row.ci_high < 0


def test_a_forecast_from_the_demos_weights_holds_the_one_from_its_gwas(demo_folder, monkeypatch):
    """Its array is sparse, so even strong hits are poor tags, which their weights cannot show."""
    monkeypatch.chdir(demo_folder / "demo")
    study = {"score": "score.txt", "source": "panel", "source_samples": "POP=EUR"}
    study |= {"target": "panel", "target_samples": "POP=AFR"}
    alone = portab.forecast(**study).row("forecast")
    informed = portab.forecast(**study, source_effects="gwas.EUR.tsv.gz").row("forecast")
    assert alone.ci_low < informed.estimate < alone.ci_high


def test_make_demo_runs_the_readmes_command():
    command = code_blocks(ROOT / "README.md", "sh")[0]
    assert " ".join(command.split()) in " ".join((ROOT / "Makefile").read_text().split())


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    pages, broken = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], []
    for page in [*pages, ROOT / "CHANGELOG.md"]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
    assert [page for page in pages[1:] if f"(docs/{page.name})" not in pages[0].read_text()] == []
