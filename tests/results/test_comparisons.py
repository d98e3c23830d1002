"""The rows that compare two populations' scores, and a score with the baseline."""

import numpy as np
import pytest

import portab
from portab import UsageError
from portab.model.distribution import share_above
from tests.support import DEMO
from tests.support.studies import (
    ERROR,
    FORECAST,
    GWAS,
    TRAIT,
    read_cohort,
    read_rows,
    score_rows,
    write_covariates,
    write_score,
)

SOURCE, TARGET = slice(400), slice(400, None)
NOBODY = (np.zeros(0, int),) * 2


def scores_of(rows):
    variants, _, calls = read_cohort()
    places = {tuple(variant[:2]): place for place, variant in enumerate(variants)}
    total = 0
    for _, chrom, pos, allele, _, weight in rows:
        place = places[chrom, pos]
        total += float(weight) * (
            calls[place] if allele == variants[place][4] else 2 - calls[place]
        )
    return total


def trait():
    return np.array([row[1] for row in read_rows(TRAIT["phenotypes"])[1:]], float)


def r2(score, values):
    return 1 - (1 - np.corrcoef(score, values)[0, 1] ** 2) * (len(score) - 1) / (len(score) - 2)


def jackknife_variance(statistic, count):
    values = [statistic(np.delete(np.arange(count), left_out)) for left_out in range(count)]
    return np.var(values) * (count - 1)


@pytest.mark.parametrize("has_trait", [False, True])
@pytest.mark.parametrize("has_covariates", [False, True])
def test_the_distribution_is_that_of_the_scores_as_computed(has_trait, has_covariates, tmp_path):
    options = DEMO | (TRAIT if has_trait else {})
    report = portab.decompose(**options, covariates=[write_covariates(tmp_path)] * has_covariates)
    scores = scores_of(score_rows())
    source, target = scores[SOURCE], scores[TARGET]

    def shift(ours, theirs):
        return (theirs.mean() - ours.mean()) / ours.std(ddof=1)

    variance = jackknife_variance(lambda kept: shift(source[kept], target), 400)
    variance += jackknife_variance(lambda kept: shift(source, target[kept]), 400)
    assert report.row("mean_shift").estimate == pytest.approx(shift(source, target))
    assert report.row("mean_shift").se == pytest.approx(np.sqrt(variance), rel=0.02)
    assert report.row("share_above_p90").estimate == np.mean(target > np.quantile(source, 0.9))


def test_scores_that_tie_with_the_threshold_are_not_above_it():
    source = np.repeat([0.0, 0.1, 0.2], [50, 45, 5])
    target = np.repeat([0.1 + 1e-15, 0.2], [70, 30])
    assert share_above([source, target], NOBODY).estimate == 0.3


def test_a_share_of_none_has_an_interval_from_zero():
    rng = np.random.default_rng(1)
    share = share_above([rng.normal(size=200), rng.normal(-9, size=100)], NOBODY)
    assert (share.estimate, share.ci_low) == pytest.approx((0, 0))
    assert share.ci_high == pytest.approx(0.037, abs=0.001)  # Wilson's, for 0 of 100


def test_relative_accuracy_needs_evidence_on_both_sides():
    scores, values = scores_of(score_rows()), trait()
    expected = r2(scores[TARGET], values[TARGET]) / r2(scores[SOURCE], values[SOURCE])
    with_source = ERROR | {name: DEMO[name] for name in ("source", "source_samples")}
    for report in (portab.decompose(**DEMO | TRAIT), portab.error(**with_source | TRAIT)):
        row = report.row("observed", "relative_accuracy")
        assert row.ci_low < row.estimate == pytest.approx(expected)
    tables = portab.decompose(**DEMO, metric="explained")
    ratio = tables.row("target").estimate / tables.row("source").estimate
    assert tables.row("observed", "relative_accuracy").estimate == pytest.approx(ratio)
    assumed = portab.decompose(**DEMO | {"source_effects": "weights"}, metric="explained")
    assert "relative_accuracy" not in {row.metric for row in assumed.rows}


@pytest.fixture
def rivals(tmp_path):
    """A score without the last tenth of the baseline's variants, and a copy of it whole."""
    scores = {"shorter": score_rows()[:54], "copy": score_rows()}
    paths = [write_score(tmp_path / name, rows) for name, rows in scores.items()]
    return ERROR | {"score": [*paths, DEMO["score"]], "baseline": "demo"}


def test_a_paired_difference_has_the_jackknifes_error(rivals):
    report = portab.error(**rivals | TRAIT)
    shorter, whole = (scores_of(score_rows()[:count])[TARGET] for count in (54, None))
    values = trait()[TARGET]

    def difference(kept):
        return r2(shorter[kept], values[kept]) - r2(whole[kept], values[kept])

    row = report.row("target_minus_baseline", "observed_r2", "shorter")
    assert row.estimate == pytest.approx(difference(slice(None)))
    assert row.se == pytest.approx(np.sqrt(jackknife_variance(difference, 400)), rel=0.05)
    assert row.ci_high - row.estimate == pytest.approx(1.96 * row.se, rel=1e-3)
    assert not any(row.score == "demo" and "baseline" in row.term for row in report.rows)


@pytest.mark.parametrize(
    ("changes", "metric"),
    [
        (TRAIT, "observed_r2"),
        (TRAIT | {"bootstrap": 5}, "observed_r2"),
        ({"target_effects": GWAS}, "explained"),
    ],
)
def test_a_copy_of_the_baseline_differs_by_nothing_with_no_doubt(changes, metric, rivals):
    report = portab.error(**rivals | changes)
    row = report.row("target_minus_baseline", metric, "copy")
    assert row.estimate == pytest.approx(0, abs=1e-12)
    assert row.se < 1e-4 * report.row("target", metric, "copy").se


def test_the_split_pairs_the_noise_of_the_targets_gwas(rivals):
    source = {name: DEMO[name] for name in ("source", "source_samples")}
    report = portab.decompose(**rivals | source | {"target_effects": GWAS})
    own = report.row("target", "explained", "copy").se
    assert report.row("target_minus_baseline", "explained", "copy").se < 1e-4 * own
    assert report.row("target_minus_baseline", "explained", "shorter").se > 0.3 * own


def test_no_interval_of_a_relative_accuracy_reaches_below_zero():
    row = portab.forecast(**FORECAST, allow="sparse-panel").row("forecast")
    assert row.estimate - 3 * row.se < row.ci_low == 0


def test_a_baseline_must_be_one_of_several_scores(rivals):
    with pytest.raises(UsageError, match="no score has that name.*shorter, copy, demo"):
        portab.error(**rivals | {"baseline": "dmeo"})
    with pytest.raises(UsageError, match="more than one --score"):
        portab.error(**ERROR, baseline="demo")


def test_an_assumed_accuracy_is_not_compared(rivals):
    source = {name: DEMO[name] for name in ("source", "source_samples")}
    report = portab.decompose(**rivals | source | {"target_effects": GWAS})
    compared = {
        row.term for row in report.rows if row.metric == "explained" and "minus" in row.term
    }
    assert compared == {"target_minus_baseline"}
