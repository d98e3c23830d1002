"""The commands give what tests/verify/causal.py measures, which works on arrays."""

from dataclasses import replace

import numpy as np
import pytest

import portab
from portab.model import causal
from tests.support.cases import write_fileset, write_rows
from tests.support.causal_arrays import as_sample, chromosome_of, estimates
from tests.verify import causal_studies
from tests.verify.causal_traits import Trait

STUDY = causal_studies.Study(Trait(4, 0.75), "array hits", "AFR")
STUDIES = [replace(STUDY, evidence=name) for name in ("gwas", "independent gwas", "weights")]
SITE = ("chrom", "pos", "effect_allele", "other_allele")


@pytest.fixture(scope="module")
def simulated():
    """One block, with one locus for each chromosome."""
    count = causal_studies.CHROMOSOMES
    places = causal_studies.simulate_loci("coalescent", STUDIES, 1, blocks=1, panels=1, loci=count)
    return causal_studies.run_studies(places, STUDIES), places[0][0]


def studies_of(loci, study, locus):
    ((effects, errors),) = loci.target_gwas[study]
    source = None if study.evidence == "weights" else loci.gwas(study, locus)
    return source, causal.Gwas(effects[locus], errors)


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.evidence)
def test_the_simulations_measure_what_a_chromosome_gives(simulated, study):
    result, loci = simulated[0][study], simulated[1]
    samples, parts = (loci.samples["EUR"], loci.samples["AFR"]), []
    for locus, weights in enumerate(loci.weights[study]):
        chromosome = causal.Chromosome(
            locus,
            loci.positions + 1,
            weights,
            lambda side, rows: samples[side].take(rows),
            (samples[0].size, samples[1].size),
            *studies_of(loci, study, locus),
        )
        parts.append(causal.chromosome_sums(chromosome, result.evidence, True))
    expected = estimates(result.sums[1.0], result.evidence)["forecast"]
    assert estimates(sum(parts[1:], parts[0]), result.evidence)["forecast"] == pytest.approx(
        tuple(expected), abs=1e-4
    )


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.evidence)
def test_the_command_gives_what_the_simulations_measure(tmp_path, simulated, study):
    evidence, loci = simulated[0][study].evidence, simulated[1]
    positions = loci.positions + 1
    locus = int(np.argmax(np.count_nonzero(loci.weights[study], axis=1)))
    weights, gwas = loci.weights[study][locus], studies_of(loci, study, locus)
    panels = loci.panels["EUR"], loci.panels["AFR"]
    chromosome = chromosome_of([*map(as_sample, panels)], positions, weights, *gwas)
    expected = estimates(causal.chromosome_sums(chromosome, evidence, True), evidence)

    def table(name, kept, **columns):
        cells = zip(positions[kept], *(values[kept] for values in columns.values()), strict=True)
        rows = [(1, position, "G", "A", *map(float, values)) for position, *values in cells]
        return write_rows(tmp_path / name, [(*SITE, *columns), *rows])

    options = {"score": table("score.tsv", weights != 0, weight=weights), "threads": 1}
    variants = [(1, position, f"rs{position}", "A", "G") for position in positions]
    for side, panel, own in zip(("source", "target"), panels, gwas, strict=True):
        names = [f"{side}{number:04}" for number in range(panel.shape[1])]
        options[side] = write_fileset(tmp_path / side, variants, panel.T.astype(float), names)
        if gwas[0]:
            columns = {"beta": own.effects, "se": own.standard_errors}
            options[f"{side}_effects"] = table(f"{side}.tsv", own.listed, **columns)
    if gwas[0]:
        report = portab.decompose(
            **options, effects_kind="marginal", source_effects_independent=evidence.independent
        )
        for term in ("source", "target", "frequency", "ld", "effects"):
            row = report.row(term, "explained")
            assert row.estimate == pytest.approx(expected[term].value, rel=1e-3), term
    else:
        row = portab.forecast(**options).row("forecast")
        value, low, high = expected["forecast"]
        found = row.estimate, row.ci_low, row.ci_high
        assert found == pytest.approx((value, max(low, 0), high), 1e-3)
