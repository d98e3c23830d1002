"""The causal split from arrays. tests/verify/causal.py measures its error and coverage."""

from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np
import pytest

from portab.model import causal
from portab.model.causal import forms
from portab.model.uncertainty import Quantities
from tests.support.causal_arrays import NOBODY, as_sample, chromosome_of, estimates
from tests.verify.causal_genomes import People
from tests.verify.causal_traits import run_gwas, true_forms, true_split

LOCI, VARIANTS, PANEL = 24, 120, 250
POSITIONS = (np.arange(LOCI)[:, None] * 3_000_000 + np.arange(1, VARIANTS + 1) * 400).ravel()
TRAINED = causal.Evidence("hits", has_gwas=True)
EVIDENCE = [
    TRAINED,
    causal.Evidence("hits", has_gwas=True, independent=True),
    causal.Evidence("hits", has_gwas=True, cut_down=True),
    *(causal.Evidence(kind) for kind in ("hits", "clumped", "dense")),
]


def draw(rng, size, decay, frequency):
    """Each haplotype copies one uniform number along a locus, and redraws it at `decay`."""
    rows = np.arange(len(frequency))[:, None]
    shape = (len(rows), 2 * size)
    redrawn = np.where((rng.random(shape) < decay) | (rows % VARIANTS == 0), rows, 0)
    uniform = np.take_along_axis(rng.random(shape), np.maximum.accumulate(redrawn), axis=0)
    haplotypes = (uniform < frequency[:, None]).astype(np.int8)
    return haplotypes[:, ::2] + haplotypes[:, 1::2]


@dataclass(frozen=True)
class Case:
    """One causal variant a locus, equal in both populations; the best of every sixth is scored."""

    panels: list
    weights: np.ndarray
    gwas: list
    small_gwas: causal.Gwas
    truth: dict

    def sums(self, evidence, rows=slice(None), number=1, intervals=True):
        samples = [as_sample(panel[rows]) for panel in self.panels]
        sides = (gwas.take(rows) for gwas in self.gwas)
        chromosome = chromosome_of(samples, POSITIONS[rows], self.weights[rows], *sides, number)
        return causal.chromosome_sums(chromosome, evidence, intervals)

    def estimates(self, evidence=TRAINED, rows=slice(None)):
        return estimates(self.sums(evidence, rows), evidence)


@cache
def simulated():
    rng = np.random.default_rng(1)
    frequency = np.repeat(rng.uniform(0.15, 0.5, LOCI * VARIANTS // 20), 20)
    drifted = np.clip(frequency + np.repeat(rng.normal(0, 0.1, len(frequency) // 20), 20), 0.05, 1)
    dosages = [draw(rng, 2000, 0.03, frequency), draw(rng, 2000, 0.12, drifted)]
    people = [People.of(own[:, PANEL:]) for own in dosages]
    # The loci are apart, so that chance LD between them stays out of the GWAS and the truth.
    results, true, weights = [], 0, []
    for rows in np.split(np.arange(len(frequency)), LOCI):
        sides = [own.take(rows) for own in people]
        effects = np.zeros((1, VARIANTS))
        effects[0, rng.integers(VARIANTS)] = rng.choice([-1, 1]) * rng.uniform(15, 25)
        studies = (sides[0], 1), (sides[1], 1), (sides[0], 0.1)
        results.append([np.vstack(run_gwas(own, effects, rng, size)) for own, size in studies])
        marginal, errors = results[-1][0]
        lead = 6 * np.argmax(np.abs(marginal / errors)[::6])
        weights.append(marginal * (np.arange(VARIANTS) == lead))
        true += true_forms(sides, weights[-1][None], [weights[-1][None], effects, effects])
    *gwas, small = (causal.Gwas(*own) for own in np.concatenate(results, axis=-1))
    panels = [own[:, :PANEL] for own in dosages]
    return Case(panels, np.concatenate(weights), gwas, small, true_split(*true))


def assert_holds_truth(found, truth, tolerance):
    """Within 3.3 standard errors, since one draw must pass for every term."""
    for term in ("source", "target", "frequency", "ld", "effects"):
        error, width = abs(found[term].value - truth[term]), found[term].high - found[term].low
        assert error < min(width * 3.3 / 3.92, tolerance * truth["source"]), term


def test_lost_tagging_is_ld_and_not_effects():
    case = simulated()
    assert case.truth["ld"] < -0.2 * case.truth["source"]
    found = case.estimates()
    assert_holds_truth(found, case.truth, 0.1)
    assert found["slope"].low < 1 < found["slope"].high


def test_smaller_effects_in_the_target_halve_the_slope_and_leave_the_forecast():
    case = simulated()
    halved = causal.Gwas(case.gwas[1].effects / 2, case.gwas[1].standard_errors / 2)
    before, after = case.estimates(), replace(case, gwas=[case.gwas[0], halved]).estimates()
    assert after["slope"].value == pytest.approx(before["slope"].value / 2)
    assert after["forecast"] == pytest.approx(before["forecast"])
    assert after["effects"].high < 0


def test_a_gwas_that_lacks_most_variants_still_finds_the_tagging():
    case = simulated()
    kept = np.where(np.arange(len(POSITIONS)) % 3 == 0, 1, np.nan)
    thinned = [causal.Gwas(gwas.effects * kept, gwas.standard_errors) for gwas in case.gwas]
    assert_holds_truth(replace(case, gwas=thinned).estimates(), case.truth, 0.15)


def test_score_variants_that_the_target_gwas_omits_are_not_lost_effects():
    case = simulated()
    effects = case.gwas[1].effects.copy()
    effects[np.flatnonzero(case.weights)[::3]] = np.nan
    omitting = replace(case, gwas=[case.gwas[0], replace(case.gwas[1], effects=effects)])
    assert_holds_truth(omitting.estimates(), case.truth, 0.15)


def test_an_independent_gwas_is_questioned_and_once_declared_holds_the_truth():
    case = simulated()
    assert causal.training_verdict(case.sums(TRAINED), TRAINED) == "trained"
    small = replace(case, gwas=[case.small_gwas, case.gwas[1]])
    assert causal.training_verdict(small.sums(TRAINED), TRAINED) == "ask"
    found = small.estimates(EVIDENCE[1])
    assert all(found[term].low < true < found[term].high for term, true in case.truth.items())


def test_a_gwas_of_the_hits_alone_gives_the_weights_forecast_at_its_own_level():
    case = simulated()
    assert causal.is_cut_down(rows=24, weak_rows=5, score_rows=24, kind="hits")
    assert causal.is_cut_down(rows=9000, weak_rows=0, score_rows=24, kind="dense")
    assert not causal.is_cut_down(rows=9000, weak_rows=5000, score_rows=9000, kind="dense")
    found = case.estimates(EVIDENCE[2])
    assert found["forecast"] == pytest.approx(case.estimates(causal.Evidence("hits"))["forecast"])
    assert found["source"].value == pytest.approx(case.truth["source"], rel=0.05)


@pytest.mark.parametrize("copies", [1, 2])
def test_a_strong_rare_variant_with_few_proxies_keeps_its_effect(copies):
    rng, rare = np.random.default_rng(4), np.arange(copies) + 700
    calls = rng.binomial(2, 0.3, (1500, 600))
    calls[rare] = np.arange(600) < 8
    sample, effects = as_sample(calls), np.eye(1500)[rare[:1]]
    marginal, errors = run_gwas(People.of(calls), 300 * effects, rng)
    gwas, positions = causal.Gwas(marginal[0], errors), np.arange(1, 1501) * 500
    chromosome = chromosome_of([sample, sample], positions, effects[0], gwas, gwas)
    totals = causal.chromosome_sums(chromosome, TRAINED, intervals=False).totals
    assert totals["covariance_00"] == pytest.approx(totals["measured_0"], rel=0.03)


def test_the_panels_error_around_very_strong_signals_is_not_taken_for_more_effects():
    rng, frequency, ratios = np.random.default_rng(8), np.full(VARIANTS, 0.3), []
    effects, weights = 100 * np.eye(VARIANTS)[[60, 66]]
    for _ in range(12):
        dosages = [draw(rng, 3000, decay, frequency) for decay in (0.03, 0.12)]
        marginal, errors = run_gwas(People.of(dosages[0][:, PANEL:]), effects[None], rng)
        samples = tuple(as_sample(own[:, :PANEL]) for own in dosages)
        gwas = causal.Gwas(marginal[0], errors)
        chromosome = chromosome_of(samples, POSITIONS[:VARIANTS], weights, gwas)
        inferred = causal.chromosome_sums(chromosome, TRAINED, False).totals["covariance_11"]
        ratios.append(inferred / forms.form(samples, weights, effects, False).values[1, 1])
    assert np.mean(np.abs(np.subtract(ratios, 1))) < 0.07  # 0.13 if the panel's LD is trusted


def test_weights_alone_allow_for_hits_that_are_causal_and_for_tags():
    case = simulated()
    forecast = case.estimates(causal.Evidence("hits"))["forecast"]
    scored = np.flatnonzero(case.weights)
    source, target = (
        np.var(own[scored], axis=1) @ case.weights[scored] ** 2 for own in case.panels
    )
    assert forecast.low < case.truth["forecast"] < target / source < forecast.high


@pytest.mark.parametrize("evidence", EVIDENCE)
def test_coding_order_and_units_change_nothing(evidence):
    case, rng, rows = simulated(), np.random.default_rng(2), slice(6 * VARIANTS)
    if evidence.kind != "hits":
        case = replace(case, weights=case.gwas[0].effects * (np.arange(len(POSITIONS)) % 3 == 0))
    sign = rng.choice([-1, 1], len(POSITIONS))
    recoded = replace(
        case,
        panels=[(1 + sign[:, None] * (own - 1))[:, rng.permutation(PANEL)] for own in case.panels],
        weights=case.weights * sign * 1e-25,
        gwas=[
            causal.Gwas(own.effects * sign * 1e3, own.standard_errors * 1e3) for own in case.gwas
        ],
    )
    before, after = case.estimates(evidence, rows), recoded.estimates(evidence, rows)
    assert after["forecast"] == pytest.approx(before["forecast"], rel=2e-5)
    if evidence.has_gwas:
        scale = 1e6 * before["source"].value
        for term in ("source", "frequency", "ld", "effects"):
            assert after[term] == pytest.approx(1e6 * np.array(before[term]), abs=2e-5 * scale)


def test_chromosomes_add_in_any_order_and_regions_add_to_the_whole():
    case = simulated()
    first, second = (case.sums(TRAINED, slice(n * 600, n * 600 + 600), n + 1) for n in range(2))
    whole = first + second
    for field in fields(whole):
        np.testing.assert_array_equal(
            getattr(second + first, field.name), getattr(whole, field.name)
        )
    assert whole.loci.tolist() == [(1 + n // 5) << 32 | 3_000_000 * n + 1 for n in range(10)]
    causal.add_quantities(quantities := Quantities(), whole, TRAINED)
    regions = causal.region_values(whole, TRAINED)
    assert {key: own.sum() for key, own in regions.items()} == pytest.approx(quantities.values)
    bare = case.sums(TRAINED, slice(600), intervals=False)
    np.testing.assert_array_equal(bare.values, first.values)


@pytest.mark.parametrize("evidence", EVIDENCE)
def test_the_same_people_in_another_order_lose_nothing(evidence):
    case = simulated()
    if evidence.kind != "hits":
        case = replace(case, weights=case.gwas[0].effects * (np.arange(len(POSITIONS)) % 3 == 0))
    same = replace(case, panels=[case.panels[0], case.panels[0][:, ::-1]])
    assert same.estimates(evidence, slice(600))["forecast"].value == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("kind", ["clumped", "dense"])
@pytest.mark.parametrize("shared", [0, 60])
def test_other_people_of_one_population_lose_nothing(kind, shared):
    case = simulated()
    panels = [case.panels[0][:, :125], case.panels[0][:, 125 - shared : 250 - shared]]
    weights = case.gwas[0].effects * (np.arange(len(POSITIONS)) % 6 == 0)
    halves = (replace(case, panels=panels[::step], weights=weights) for step in (1, -1))
    # The halves' chance difference in variance cancels in the product of both directions.
    there, back = (half.estimates(causal.Evidence(kind))["forecast"].value for half in halves)
    assert np.sqrt(there * back) == pytest.approx(1, abs=0.02)


def test_only_a_dense_panel_identifies_effects():
    case = simulated()
    assert causal.is_sequence(case.sums(TRAINED, slice(600)))
    assert not causal.is_sequence(case.sums(TRAINED, slice(0, 600, 3)))


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("lacking", ["score", "gwas", "source variation", "neighbours"])
def test_a_chromosome_with_nothing_to_fit_gives_finite_sums(evidence, lacking):
    case, rows = simulated(), np.arange(2 * VARIANTS)
    if lacking == "score":
        case = replace(case, weights=0 * case.weights)
    elif lacking == "gwas":
        case = replace(case, gwas=[replace(own, effects=own.effects * np.nan) for own in case.gwas])
    elif lacking == "source variation":
        case = replace(case, panels=[0 * case.panels[0], case.panels[1]])
    else:
        rows = np.flatnonzero(case.weights)[:1]
    sums = case.sums(evidence, rows)
    assert all(np.isfinite(getattr(sums, field.name)).all() for field in fields(sums))
    assert (sums.totals["variance_11"] > 0) == (lacking != "score")


def test_forms_and_their_influences_match_dense_matrices():
    rng = np.random.default_rng(3)
    calls = [draw(rng, 400, decay, np.full(12, p)) for decay, p in ((0.1, 0.3), (0.4, 0.2))]
    calls[1][4] = 0
    score, partner = rng.normal(size=(2, 12))

    def dense(panels):
        return true_forms([People.of(own) for own in panels], score[None], [partner[None]])[0]

    found = forms.form(tuple(map(as_sample, calls)), score, partner, intervals=True)
    np.testing.assert_allclose(found.values, dense(calls), atol=1e-5)
    for side, influence in enumerate(found.influences):
        centred = influence - influence.mean(axis=-1, keepdims=True)
        for person in range(5):
            fewer = [np.delete(own, person, 1) if n == side else own for n, own in enumerate(calls)]
            jackknife = 399 * (found.values - dense(fewer))
            np.testing.assert_allclose(centred[..., person], jackknife, atol=0.04 * centred.std())


def test_the_kind_of_score_follows_where_its_weight_lies():
    loci, normal = np.arange(1000) * 3000, np.random.default_rng(1).normal(size=1000)
    assert causal.choose_kind(loci, normal) == "dense"
    assert causal.choose_kind(loci, np.round(normal**5)) == "dense"
    assert causal.choose_kind(loci, normal * (abs(normal) > 0.67)) == "clumped"
    assert causal.choose_kind(loci, 1.0 * (np.arange(1000) % 100 == 0)) == "hits"
    assert causal.choose_kind(np.arange(1000) << 32, np.ones(1000)) == "hits"


@pytest.mark.parametrize("sizes", [(1, -1, 1, -1), (0.002, -0.003, 0.004, 1, -0.001, 0.3, 0.002)])
def test_joint_weights_of_hits_in_ld_are_not_taken_for_marginal_ones(sizes):
    rng, frequency, weights = np.random.default_rng(7), np.full(VARIANTS, 0.3), np.zeros(VARIANTS)
    samples = [as_sample(draw(rng, 400, decay, frequency)) for decay in (0.03, 0.1)]
    weights[50 + 3 * np.arange(len(sizes))] = sizes
    chromosome = chromosome_of(samples, POSITIONS[:VARIANTS], weights)
    hits, dense = (
        causal.chromosome_sums(chromosome, causal.Evidence(kind), False).values
        for kind in ("hits", "dense")
    )
    np.testing.assert_allclose(hits, dense)


def test_weights_alone_recover_the_accuracy_of_a_best_linear_predictor():
    rng, frequency, tags = np.random.default_rng(5), np.full(VARIANTS, 0.3), slice(3, None, 6)
    source, target = (draw(rng, 1500, decay, frequency) for decay in (0.03, 0.15))
    matrices = np.cov(source), np.cov(target)
    effects, weights = rng.normal(size=(VARIANTS, 60)), np.zeros((VARIANTS, 60))
    weights[tags] = np.linalg.solve(matrices[0][tags, tags], matrices[0][tags] @ effects)
    before, after = (
        np.vdot(weights, own @ effects) ** 2 / np.vdot(weights, own @ weights) for own in matrices
    )
    samples, dense = [as_sample(own) for own in (source, target)], causal.Evidence("dense")
    chromosomes = (chromosome_of(samples, POSITIONS[:VARIANTS], own) for own in weights.T)
    parts = [causal.chromosome_sums(chromosome, dense, True) for chromosome in chromosomes]
    forecast = estimates(sum(parts[1:], parts[0]), dense)["forecast"]
    assert forecast.value == pytest.approx(after / before, abs=0.04)


@pytest.mark.parametrize("kind", ["hits", "dense"])
def test_sampling_errors_from_weights_match_new_panels(kind):
    rng, frequency = np.random.default_rng(6), np.repeat([0.2, 0.4, 0.3, 0.25], VARIANTS // 4)
    spacing, evidence, results = 40 if kind == "hits" else 6, causal.Evidence(kind), []
    weights = rng.uniform(1, 2, VARIANTS) * (np.arange(VARIANTS) % spacing == 3)
    weights *= rng.choice([-1, 1], VARIANTS)

    def forecast(values):
        return {0: causal.counterfactuals(values, 1.0)(1, 1, 0)}

    for _ in range(80):
        panels = draw(rng, 300, 0.03, frequency), draw(rng, 250, 0.06, frequency[::-1])
        chromosome = chromosome_of([*map(as_sample, panels)], POSITIONS[:VARIANTS], weights)
        sums = causal.chromosome_sums(chromosome, evidence, True)
        causal.add_quantities(quantities := Quantities(), sums, evidence)
        variance = quantities.sampling_variance(quantities.gradients(forecast)[0], NOBODY)
        results.append((forecast(quantities.values)[0], np.sqrt(variance)))
    values, errors = np.transpose(results)
    assert 0.75 < errors.mean() / values.std(ddof=1) < 1.33  # the spread has an error of 8%
