"""A quick subset of `make verify`. With few replicates, the limits are wide."""

import numpy as np
import pytest

from tests.support import needs_shared
from tests.verify import comparisons, gwas, halves, intervals, noise
from tests.verify.simulation import coalescent


@pytest.fixture
def world():
    return coalescent(1, loci=9, people=2500)


def mean_coverage(tally, names):
    return np.mean([tally.coverage(name) for name in names])


def test_intervals_hold_the_value_in_the_whole_population(tmp_path, world):
    rng = np.random.default_rng(1)
    tally = intervals.measure(world, "common or fixed", ["error"], 30, tmp_path, rng)
    assert 0.88 <= mean_coverage(tally, tally.names) < 1


def test_borrowed_ld_widens_the_split(tmp_path, world):
    rng = np.random.default_rng(2)
    tally = intervals.measure(world, "all under 1% in one population", ["error"], 20, tmp_path, rng)
    assert tally.coverage(("error", "ld")) >= 0.8


def test_noisy_effects_show_no_difference(tmp_path, world):
    tally = noise.measure(
        world, "identical", "regression", 6, 20, tmp_path, np.random.default_rng(3)
    )
    mean, error = tally.bias("corrected")
    assert abs(mean) < 3 * error < tally.bias("plain")[0]


def test_a_gwas_gives_the_error_without_bias(tmp_path, world):
    tally = gwas.measure(world, gwas.Design(), 2, 1, 10, tmp_path, np.random.default_rng(4))
    mean, error = tally.bias("target")
    assert abs(mean) < 3 * error
    assert mean_coverage(tally, gwas.TERMS) >= 0.85


@needs_shared
def test_two_halves_of_one_population_hold_zero(tmp_path):
    tally = halves.measure("genomewide", "EUR", 10, tmp_path, np.random.default_rng(5))
    assert mean_coverage(tally, halves.TERMS) >= 0.8


def test_comparisons_hold_the_value_in_the_whole_population(tmp_path, world):
    tally = comparisons.measure(world, 500, 10, tmp_path, np.random.default_rng(6))
    assert len(tally.names) == 11 and mean_coverage(tally, tally.names) >= 0.85
