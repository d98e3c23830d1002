"""Panels from genotype files."""

import numpy as np
import pytest

from portab.align.variables import Counted
from portab.genotypes.cohort import Cohort
from portab.ld import population
from portab.parallel import Workers
from tests.support.formats import Site, write_bgen

NAMES = [f"s{number}" for number in range(11)]


@pytest.mark.parametrize(("whole", "dtype"), [(0, np.float32), (6, np.float32), (10, np.uint16)])
def test_dosages_are_kept_in_steps_only_if_all_fit_them(tmp_path, monkeypatch, whole, dtype):
    dosages = np.random.default_rng(whole).integers(1, 255, (10, len(NAMES))) / 255
    dosages[:whole] = dosages[:whole].round()
    calls = np.zeros((len(NAMES), 2), int)
    sites = [Site(1, pos, ("A", "C"), calls, row) for pos, row in enumerate(dosages, 1)]
    cohort = Cohort("x", [str(write_bgen(tmp_path / "x", sites, NAMES))], "DS", None)
    everyone = np.arange(len(NAMES))
    cohort.decode(everyone, None)
    cohort.variants(None, Workers(1))
    monkeypatch.setattr(population, "_PIECE_BYTES", 1)  # four variants
    counted = Counted(np.arange(10), np.zeros(10, bool))
    panel = population.SamplePopulation(cohort, everyone, None, counted).panel(np.arange(10))
    assert panel.data.dtype == dtype
    np.testing.assert_allclose(panel.moments.variance, dosages.var(axis=1, ddof=1), atol=1e-6)
