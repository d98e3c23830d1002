"""`decompose` and `error` against the dense reference, on seeded random studies."""

import numpy as np
import pytest

import portab
from portab.ld import pace, population
from tests import reference
from tests.support import estimates
from tests.support.cases import Case, assert_close, write_rows

CHOICES = {
    "metric": ["error", "explained"],
    "method": ["shapley", "sequential"],
    "factors": ["frequency,ld,effects", "effects,ld,frequency", "ld,effects,frequency"]
    + ["covariance,effects", "effects,covariance"],
    "variance": ["empirical", "hwe"],
    "scale": ["raw", "raw", "standardized"],
    "blocks": ["chrom", "none", "7kb", "1kb"],
}


def random_study(seed):
    rng = np.random.default_rng([seed, 1])
    case = Case.random(
        seed,
        count=int(rng.integers(25, 90)),
        rare=rng.random() < 0.6,
        missing=rng.choice([0, 0.01]),
        imputed=rng.random() < 0.3,
        kind=rng.choice(["joint", "causal"]),
    )
    options = {name: str(rng.choice(values)) for name, values in CHOICES.items()}
    options["per_sd"] = options["scale"] == "standardized" and bool(rng.random() < 0.5)
    if options["variance"] == "empirical" and rng.random() < 0.3:
        case.covariates = [rng.normal(size=(len(each), 2)) for each in case.dosages]
    return case, options, rng


@pytest.mark.parametrize("seed", range(120))
def test_decompose_equals_the_dense_reference(tmp_path, seed):
    case, options, rng = random_study(seed)
    report = portab.decompose(**case.write(tmp_path, rng), **options, intervals=seed % 2 == 0)
    expected = case.expected(**options)
    assert_close(estimates(report), expected)
    for each in report.scores[0]["counterfactuals"]:
        key = tuple(int(each[name] == "target") for name in ("frequency", "ld", "effects"))
        assert each["value"] == pytest.approx(case.counterfactuals[key], rel=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_error_equals_the_dense_reference(tmp_path, seed):
    case, options, rng = random_study(seed)
    files = case.write(tmp_path, rng)
    del files["source"], files["source_effects"]
    chosen = {name: options[name] for name in ("variance", "scale", "per_sd")}
    if options["scale"] == "standardized" and not options["per_sd"]:
        files["source"] = files["target"]
    report = portab.error(**files, **chosen, blocks=options["blocks"])
    used = case.used([1])
    expected = reference.error(
        case.dosages[1][:, used],
        np.nan_to_num(case.weights[used]),
        np.nan_to_num(case.effects[1][used]),
        covariates=case.covariates and case.covariates[1],
        **chosen,
    )
    metrics = {row.metric: row.estimate for row in report.rows if row.term == "target"}
    assert metrics == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("imputed", [False, True])
def test_chunks_and_threads_change_nothing(tmp_path, monkeypatch, imputed):
    case = Case.random(1, count=300, rare=True, missing=0.01, imputed=imputed)
    files = case.write(tmp_path) | {"variance": "empirical"}
    whole = portab.decompose(**files, threads=1)
    monkeypatch.setattr(pace, "STRETCH_VARIANTS", (7, 7))
    monkeypatch.setattr(pace, "KEPT_BYTES", 30_000)
    monkeypatch.setattr(population, "_PIECE_BYTES", 1)
    cut = [portab.decompose(**files, threads=threads) for threads in (1, 2, 5)]
    assert cut[0].to_tsv() == cut[1].to_tsv() == cut[2].to_tsv()
    assert_close(estimates(cut[0]), case.expected())
    assert [row.se for row in cut[0].rows] == pytest.approx([row.se for row in whole.rows])


def test_each_gap_in_a_bed_file_is_a_block(tmp_path):
    case = Case.random(2)
    intervals = [(chrom, *ends) for chrom in (1, 2, 17) for ends in [(5000, 9000), (20000, 33000)]]
    bed = write_rows(tmp_path / "blocks.bed", intervals)
    labels = [
        10 * chrom + sum(pos > edge for edge in (5000, 9000, 20000, 33000))
        for chrom, pos, *_ in case.variants
    ]
    report = portab.decompose(**case.write(tmp_path), blocks=bed)
    assert_close(estimates(report), case.expected(np.array(labels)))


def test_each_score_has_the_result_that_it_has_alone(tmp_path):
    case = Case.random(3, count=80, rare=True, missing=0.01, kind="joint")
    files = case.write(tmp_path)
    case.weights = np.where(np.arange(80) % 3, np.nan, 1.0)
    other = case.write(tmp_path / "other")["score"].rename(tmp_path / "other.tsv")
    scores = [files["score"], other]
    together = portab.decompose(**files | {"score": scores}).rows
    alone = [row for score in scores for row in portab.decompose(**files | {"score": score}).rows]
    assert [(row.score, row.term) for row in together] == [(row.score, row.term) for row in alone]
    for name in ("estimate", "se"):
        found, expected = ([getattr(row, name) or 0 for row in rows] for rows in (together, alone))
        assert found == pytest.approx(expected, rel=1e-9)


def test_identical_populations_have_no_frequency_or_ld_term(tmp_path):
    files = Case.random(4, rare=True, missing=0.01).write(tmp_path)
    terms = estimates(portab.decompose(**files | {"source": files["target"]}))
    assert terms["frequency"] == terms["ld"] == 0
    assert abs(terms["effects"]) > 0.1


def test_weights_as_source_effects_make_the_source_exact(tmp_path):
    case = Case.random(5)
    files = case.write(tmp_path) | {"source_effects": "weights"}
    case.effects[0] = case.weights
    terms = estimates(portab.decompose(**files))
    assert terms["source"] == 0
    assert_close(terms, case.expected())


def test_one_effect_table_serves_both_populations(tmp_path):
    case = Case.random(6)
    files = case.write(tmp_path)
    files |= {"effects": files.pop("target_effects"), "source_effects": None}
    case.effects[0] = case.effects[1]
    terms = estimates(portab.decompose(**files))
    assert terms["effects"] == 0
    assert_close(terms, case.expected())


def test_a_counterfactual_without_score_variance_gives_covariance_alone(tmp_path):
    case = Case.random(7)
    rng = np.random.default_rng(0)
    tag, other = rng.binomial(2, 0.5, (2, 300)).astype(float)
    case.variants, case.weights = case.variants[:3], np.array([1.0, 1.0, -1.9])
    case.variants = [(1, *each[1:]) for each in case.variants]
    case.effects = [np.array([1.0, 0.5, 0.0]), np.array([1.0, 0.2, 0.1])]
    case.dosages = [
        np.column_stack([tag, np.where(np.arange(300) < 290, tag, other), tag]),
        np.column_stack([tag, other, np.zeros(300)]),
    ]
    report = portab.decompose(**case.write(tmp_path), metric="explained")
    expected = case.expected(metric="explained")
    assert np.isnan(expected["frequency"]) and "covariance" in expected
    assert_close(estimates(report), expected)
    assert any("not positive" in note for note in report.notes)


def test_unequal_imputation_quality_needs_a_choice_of_variance(tmp_path):
    case = Case.random(8)
    shrunk = 0.875 * case.dosages[0] + 0.125 * case.dosages[0].mean(axis=0)
    case.dosages[1] = np.round(shrunk * 16384) / 16384
    case.effects[1] = case.effects[0]
    files = case.write(tmp_path)
    with pytest.raises(portab.InputError, match="--variance hwe"):
        portab.decompose(**files)
    assert portab.decompose(**files, variance="empirical").row("gap").estimate < -0.1
    assert abs(portab.decompose(**files, variance="hwe").row("gap").estimate) < 1e-3
