"""The pass over genotypes against dense matrices, by each of its routes."""

from dataclasses import dataclass

import numpy as np
import pytest

from portab.ld import kernels, pace, sweep
from portab.ld.borrowing import borrows, counterfactual_correlations
from portab.ld.forms import D_OF_COUNTERFACTUAL, Entry, Forms, Rules
from portab.ld.panels import MISSING_STEPS, STEPS, CallPanel, DosagePanel, empty_codes
from portab.ld.population import correlations
from portab.ld.sweep import Sweep, Task, run_together
from portab.parallel import Workers
from tests import reference
from tests.support.cases import Case

COUNT = 48
EVERY = np.arange(COUNT)


def standardize(dosages):
    centred = np.nan_to_num(dosages - np.nanmean(dosages, axis=1, keepdims=True))
    return centred / centred.std(axis=1, ddof=1, keepdims=True)


def dosage_panel(values, ref):
    samples = values.shape[1]
    padded = np.pad(values, [(0, 0), (0, DosagePanel.padded(samples) - samples)])
    return DosagePanel.of_dosages(padded, samples, ref, np.zeros(len(values)))


@dataclass(eq=False)
class InMemory:
    dosages: np.ndarray  # [samples, variants]
    has_individuals = True
    bytes_per_variant = 1

    @property
    def origin(self):
        return self

    def panel(self, variables):
        values = np.nan_to_num(self.dosages[:, variables].T, nan=-9).astype(np.float32, order="C")
        return dosage_panel(values, np.zeros(len(variables), bool))

    def panels(self, alike, variables):
        return [self.panel(variables)]

    def dual(self, variables, scores):
        return scores / (len(self.dosages) - 1)


def populations_of(seed):
    return [
        InMemory(own) for own in Case.random(seed, count=COUNT, rare=True, missing=0.01).dosages
    ]


def forms_of(seed, variables=EVERY):
    vectors = list(np.random.default_rng(seed).normal(size=(2, len(variables))))
    entries = [Entry(0, 0), Entry(0, 1), Entry(0, 1, diagonal=True)]
    return Forms(variables, vectors, [D_OF_COUNTERFACTUAL] * 2, np.eye(2), entries, True, True)


def measured(populations, forms, labels, rules=None):
    blocks = []
    Sweep(populations, labels, rules or Rules(), Workers(1)).run([Task(forms, blocks.append)], "")
    return blocks


def totals(blocks):
    """Everything that the pass gives, in a form that does not depend on how it was cut."""
    return [
        np.concatenate([block.values for block in blocks]),
        np.concatenate([block.by_variant().pulls for block in blocks], axis=-1),
        *(sum(own) for own in zip(*(block.scores for block in blocks), strict=True)),
        *(sum(own) for own in zip(*(block.influence for block in blocks), strict=True)),
    ]


def assert_same(blocks, others):
    for one, other in zip(totals(blocks), totals(others), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-10)


@pytest.mark.parametrize("width", [COUNT, 5])
@pytest.mark.parametrize("seed", range(4))
def test_every_statement_of_the_rule_for_borrowing_ld_agrees(seed, width):
    populations, forms, labels = populations_of(seed), forms_of(seed), EVERY // width
    described = [reference.describe(population.dosages) for population in populations]
    panels = [population.panel(EVERY) for population in populations]
    own = [correlations(p, EVERY, panel) for p, panel in zip(populations, panels, strict=True)]
    dense = counterfactual_correlations(own, [panel.moments.measurable for panel in panels])
    values, pulls, *_ = totals(measured(populations, forms, labels))
    within, (first, second) = np.equal.outer(labels, labels), forms.vectors
    for a, b in np.ndindex(2, 2):
        sd = described[a].sd
        sigma = reference.covariance_matrix(described[a], described[b])
        np.testing.assert_allclose(np.outer(sd, sd) * dense[a, b], sigma, atol=1e-12)
        sigma *= within
        expected = [first @ sigma @ first, first @ sigma @ second, first * sd**2 @ second]
        np.testing.assert_allclose(values[:, a, b].sum(axis=0), expected, atol=1e-10)
        np.testing.assert_allclose(pulls[a, b] * sd, [first @ sigma, second @ sigma], atol=1e-10)
        if a != b:
            borrowed = borrows(panels[a].moments.varies, panels[b].moments.measurable)
            assert borrowed.any()
            kept = (dense[a, b] == dense[a, a]).all(axis=1) & panels[a].moments.varies
            np.testing.assert_array_equal(borrowed, kept)


@pytest.mark.parametrize("hwe", [False, True])
@pytest.mark.parametrize("size", [1, 2])
def test_narrow_blocks_give_together_what_they_give_one_by_one(monkeypatch, size, hwe):
    labels = np.cumsum(np.random.default_rng(0).random(COUNT) < 0.4)
    job = populations_of(5)[:size], forms_of(5), labels, Rules(hwe=hwe)
    monkeypatch.setattr("portab.ld.narrow._TILE_SAMPLES", 100)
    together = measured(*job)
    monkeypatch.setattr(sweep, "NARROW_VARIANTS", 0)
    one_by_one = measured(*job)
    assert len(together) == 1 < len(one_by_one)
    assert_same(together, one_by_one)


@pytest.mark.parametrize("width", [COUNT // 2, 5])
def test_scores_and_targets_of_one_pass_keep_their_own_results(width):
    source, *targets = *populations_of(6), *populations_of(7)
    labels = EVERY // width
    scores = [forms_of(0), forms_of(0), forms_of(1, EVERY[EVERY % 7 > 0]), forms_of(2, EVERY[::9])]
    received = {(target, forms): [] for target in targets for forms in scores}
    jobs = [
        (
            Sweep([source, target], labels, Rules(), Workers(1)),
            [Task(forms, received[target, forms].append) for forms in scores],
        )
        for target in targets
    ]
    surveys = run_together(jobs, "")
    for (target, forms), blocks in received.items():
        assert_same(blocks, measured([source, target], forms, labels))
    for target, survey in zip(targets, surveys, strict=True):
        np.testing.assert_allclose(survey.moments[1].frequency, np.nanmean(target.dosages, 0) / 2)


def test_targets_share_the_work_of_their_source(monkeypatch):
    source, target = populations_of(8)
    projected, project = [], DosagePanel.project

    def counting(panel, weights, squared=False):
        projected.append(len(weights) * (panel.width == len(source.dosages)))
        return project(panel, weights, squared)

    def rows_projected(targets):
        projected.clear()
        sweeps = [Sweep([source, own], EVERY * 0, Rules(), Workers(1)) for own in targets]
        run_together([(own, [Task(forms_of(8), lambda _: None)]) for own in sweeps], "")
        return sum(projected)

    monkeypatch.setattr(DosagePanel, "project", counting)
    assert 0 < rows_projected([target]) == rows_projected([target, InMemory(target.dosages)])


def test_large_blocks_take_turns_and_an_error_ends_the_pass(monkeypatch):
    populations, forms, labels = populations_of(3), forms_of(3), EVERY // 16
    expected = measured(populations, forms, labels)
    monkeypatch.setattr(pace, "STRETCH_VARIANTS", (2, 2))
    monkeypatch.setattr(pace, "KEPT_BYTES", 0)
    with Workers(2) as workers:
        blocks, in_turns = [], Sweep(populations, labels, Rules(), workers)
        in_turns.run([Task(forms, blocks.append)], "")
        assert_same(blocks, expected)
        populations[0].dosages = populations[0].dosages[:, :3]
        with pytest.raises(IndexError):
            in_turns.run([Task(forms, blocks.append)], "")


def test_dosages_in_steps_give_what_they_give_as_floats():
    dosages = Case.random(9, rare=True, missing=0.01, imputed=True).dosages[0].T
    floats = np.nan_to_num(dosages, nan=-9).astype(np.float32, order="C")
    steps = np.empty(floats.shape, np.uint16)
    everyone, gather = np.arange(floats.shape[1], dtype=np.uint32), kernels.dosages.gather_steps
    for columns in (everyone[::-1].copy(), everyone):
        assert not gather(floats + np.float32(0.001), columns, STEPS, MISSING_STEPS, steps)
        assert gather(floats, columns, STEPS, MISSING_STEPS, steps)
        expected = np.where(floats < 0, MISSING_STEPS, floats * STEPS)[:, columns]
        np.testing.assert_array_equal(steps, expected)
    weights = np.random.default_rng(9).normal(size=(5, len(floats)))

    def results(data):
        panel = dosage_panel(data, np.arange(len(data)) % 2 > 0)
        scores, squares = panel.project(weights), panel.project(weights, squared=True)
        moments = panel.moments.called, panel.moments.frequency, panel.moments.variance
        return *moments, scores, squares, panel.back_project(scores), panel.standardized()

    for one, other in zip(results(floats), results(steps), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-12, atol=1e-11)


def call_panel(calls):
    variants, samples = calls.shape
    calls = np.pad(calls.astype(np.int8), [(0, -variants % 4), (0, 0)])
    packed, codes = np.empty((len(calls) // 4, samples), np.uint8), empty_codes(variants, samples)
    counts, zeros = np.zeros((3, len(calls)), np.int64), np.zeros(variants)
    kernels.calls.pack(calls, packed)
    kernels.calls.select(packed, np.arange(samples, dtype=np.uint32), codes, counts, 0)
    return CallPanel.of_counts(codes, samples, counts[:, :variants], zeros > 0, zeros)


PANELS = {
    "calls": call_panel,
    "floats": lambda calls: dosage_panel(calls.astype(np.float32), np.zeros(len(calls), bool)),
    "steps": lambda calls: dosage_panel(
        np.where(calls < 0, MISSING_STEPS, calls * STEPS).astype(np.uint16),
        np.zeros(len(calls), bool),
    ),
}


@pytest.mark.parametrize("kind", PANELS)
@pytest.mark.parametrize("missing", [0, 1, 500])
@pytest.mark.parametrize(("variants", "samples"), [(5, 33_003), (37, 1_029), (48, 70)])
def test_products_equal_the_dense_ones_with_and_without_gaps(kind, missing, variants, samples):
    """The sizes leave a part of the last tile, vector and byte empty."""
    rng = np.random.default_rng(variants)
    calls = rng.integers(0, 3, (variants, samples))
    calls.ravel()[rng.integers(calls.size, size=missing)] = -9
    panel, dense = PANELS[kind](calls), standardize(np.where(calls < 0, np.nan, calls))
    for rows in (3, 5):
        weights, scores = rng.normal(size=(rows, variants)), rng.normal(size=(rows, samples))
        np.testing.assert_allclose(panel.project(weights), weights @ dense, atol=1e-10)
        np.testing.assert_allclose(panel.project(weights, True), weights @ dense**2, atol=1e-10)
        np.testing.assert_allclose(panel.back_project(scores), scores @ dense.T, atol=1e-9)


@pytest.mark.parametrize(("variants", "samples"), [(1, 3), (37, 10_300), (48, 70)])
def test_a_row_of_weights_gives_the_same_bits_among_many_as_alone(variants, samples):
    rng = np.random.default_rng(variants)
    calls = rng.choice([0, 1, 2, -9], (variants, samples), p=[0.4, 0.3, 0.25, 0.05])
    panel = call_panel(calls)
    weights = rng.normal(size=(35, variants))
    together = panel.project(weights)
    np.testing.assert_array_equal(together, [panel.project(row[None])[0] for row in weights])
    standardized = standardize(np.where(calls < 0, np.nan, calls))
    np.testing.assert_allclose(together, weights @ standardized, atol=1e-11)
    scores = rng.normal(size=(14, samples))
    together = panel.back_project(scores)
    np.testing.assert_array_equal(together, [panel.back_project(row[None])[0] for row in scores])
    np.testing.assert_allclose(together, scores @ standardized.T, atol=1e-10)


@pytest.mark.parametrize(("variants", "samples"), [(1, 3), (7, 2051), (12, 1024)])
@pytest.mark.parametrize("rows", [1, 5, 19])
def test_dosages_of_any_shape_give_the_dense_products(variants, samples, rows):
    rng = np.random.default_rng(variants)
    dosages = rng.uniform(0, 2, (variants, samples)).astype(np.float32).astype(float)
    dosages[:, 2:][rng.random((variants, samples - 2)) < 0.05] = np.nan
    floats = np.nan_to_num(dosages, nan=-9).astype(np.float32)
    panel, standardized = dosage_panel(floats, np.zeros(variants, bool)), standardize(dosages)
    weights, scores = rng.normal(size=(rows, variants)), rng.normal(size=(rows, samples))
    np.testing.assert_allclose(panel.project(weights), weights @ standardized, atol=1e-11)
    np.testing.assert_allclose(panel.project(weights, True), weights @ standardized**2, atol=1e-11)
    np.testing.assert_allclose(panel.back_project(scores), scores @ standardized.T, atol=1e-10)
    np.testing.assert_allclose(panel.standardized(dtype=np.float64), standardized, atol=1e-11)
