"""Simulate the files in this folder: `python testdata/make.py [FOLDER]`."""

import sys
from math import erfc
from pathlib import Path

import msprime
import numpy as np
import pandas as pd
import pgenlib

SEED = 2024
CHROMOSOMES = (1, 2, 3)
CHROMOSOME_LENGTH = 1_000_000
BLOCK_WIDTH = 250_000
COHORT_SIZE = 400
# The GWAS take their LD from other people than the cohort, as real ones do.
GWAS_PANEL_SIZE = 2_000
RARE_SHARE_KEPT = 0.1
CAUSAL_COUNT = 45
SCORE_COUNT = 60
EFFECT_CORRELATION = 0.8
HERITABILITY = 0.4
SOURCE_GWAS_SIZE = 100_000
TARGET_GWAS_SIZE = 50_000
CLUMP_R2 = 0.2


def simulate_chromosome(chromosome):
    demography = msprime.Demography()
    demography.add_population(name="SOURCE", initial_size=20_000, growth_rate=0.0012)
    demography.add_population(name="TARGET", initial_size=14_000)
    demography.add_population(name="ANCESTOR", initial_size=10_000)
    # Looking back in time, the source shrinks to a bottleneck of about 1,800 at the split.
    demography.add_population_split(time=2_000, derived=["SOURCE", "TARGET"], ancestral="ANCESTOR")
    size = COHORT_SIZE + GWAS_PANEL_SIZE
    ancestry = msprime.sim_ancestry(
        {"SOURCE": size, "TARGET": size},
        demography=demography,
        sequence_length=CHROMOSOME_LENGTH,
        recombination_rate=1.2e-8,
        random_seed=SEED + chromosome,
    )
    mutated = msprime.sim_mutations(
        ancestry, rate=1.25e-8, model=msprime.BinaryMutationModel(), random_seed=SEED + chromosome
    )
    positions, dosages = [], []
    for site in mutated.variants():
        positions.append(int(site.site.position) + 1)
        dosages.append(site.genotypes.reshape(2, size, 2).sum(axis=2).astype(np.int8))
    return pd.DataFrame({"chrom": chromosome, "pos": positions}), np.array(dosages)


def simulate_genotypes(rng):
    """Return the variant table and ALT dosages as [variant, population, sample]."""
    tables, parts = zip(*map(simulate_chromosome, CHROMOSOMES), strict=True)
    variants, dosages = pd.concat(tables), np.concatenate(parts)
    frequency = dosages[:, :, :COHORT_SIZE].mean(axis=(1, 2)) / 2
    minor = np.minimum(frequency, 1 - frequency)
    kept = (minor >= 0.02) | ((minor > 0) & (rng.random(len(minor)) < RARE_SHARE_KEPT))
    variants, dosages = variants[kept].reset_index(drop=True), dosages[kept]

    # A reference genome is one haplotype, so it carries a derived allele as often as anyone.
    derived_is_ref = rng.random(len(variants)) < frequency[kept]
    dosages[derived_is_ref] = 2 - dosages[derived_is_ref]
    bases = np.array(list("ACGT"))
    ref = rng.integers(4, size=len(variants))
    # Two steps along ACGT is a transition, which makes up two thirds of human SNPs.
    step = rng.choice([1, 2, 3], size=len(variants), p=[1 / 6, 2 / 3, 1 / 6])
    variants["id"] = [f"rs{1_000_001 + index}" for index in variants.index]
    variants["ref"], variants["alt"] = bases[ref], bases[(ref + step) % 4]
    return variants, dosages


def minor_frequency(dosages):
    frequency = dosages.mean(axis=1) / 2
    return np.minimum(frequency, 1 - frequency)


def draw_effects(rng, panels):
    """Return the causal variants and their ALT effects as [population, variant]."""
    common_somewhere = np.maximum(*map(minor_frequency, panels)) > 0.05
    causal = np.sort(rng.choice(np.flatnonzero(common_somewhere), CAUSAL_COUNT, replace=False))
    shared, private = rng.standard_normal((2, CAUSAL_COUNT))
    # With so few variants, only an orthogonal draw gives the intended correlation.
    private -= shared * (private @ shared) / (shared @ shared)
    private *= np.linalg.norm(shared) / np.linalg.norm(private)
    effects = np.zeros((2, len(panels[0])))
    effects[0, causal] = shared
    effects[1, causal] = EFFECT_CORRELATION * shared + np.sqrt(1 - EFFECT_CORRELATION**2) * private
    effects *= np.sqrt(HERITABILITY / np.var(effects[0, causal] @ panels[0][causal]))
    return causal, effects.round(6)


def run_gwas(rng, dosages, genetic_value, size):
    """Return marginal effects and standard errors for a study of `size` people."""
    panel_size = dosages.shape[1]
    trait_variance = genetic_value.var() + 1 - HERITABILITY
    # Shrunken noise on the panel has the size, and the LD, of the larger study's noise.
    noise = rng.normal(0, np.sqrt(trait_variance * panel_size / size), panel_size)
    centred = dosages - dosages.mean(axis=1, keepdims=True)
    variance = centred.var(axis=1)
    beta = centred @ (genetic_value + noise) / (panel_size * variance)
    return beta, np.sqrt(trait_variance / (size * variance))


def build_score(rng, panels, genetic_value):
    """Clump a source GWAS on an array of common SNPs, then fit the hits jointly."""
    on_array = (minor_frequency(panels[0]) > 0.05) & (minor_frequency(panels[1]) > 0.005)
    array = np.flatnonzero(on_array & (rng.random(len(on_array)) < 0.5))
    dosages = panels[0][array]
    beta, standard_error = run_gwas(rng, dosages, genetic_value, SOURCE_GWAS_SIZE)
    r2 = np.corrcoef(dosages) ** 2
    hits = []
    for candidate in np.argsort(-np.abs(beta / standard_error), kind="stable"):
        if len(hits) < SCORE_COUNT and (r2[candidate, hits] < CLUMP_R2).all():
            hits.append(candidate)
    hits.sort()
    covariance = np.cov(dosages[hits])
    return array[hits], np.linalg.solve(covariance, np.diag(covariance) * beta[hits])


def effect_table(rng, variants, alt_effects):
    """State each effect for REF or ALT at random, as published tables do."""
    for_ref = rng.random(len(variants)) < 0.35
    return pd.DataFrame(
        {
            "chromosome": variants["chrom"],
            "base_pair_location": variants["pos"],
            "effect_allele": np.where(for_ref, variants["ref"], variants["alt"]),
            "other_allele": np.where(for_ref, variants["alt"], variants["ref"]),
            "beta": np.where(for_ref, -alt_effects, alt_effects),
        }
    )


def write_table(path, table, preamble=(), header=True):
    with open(path, "w") as file:
        file.writelines(f"{line}\n" for line in preamble)
        table.to_csv(file, sep="\t", index=False, header=header, float_format="%.6g")


def write_cohort(rng, folder, variants, cohort):
    dosages = np.ascontiguousarray(np.hstack(cohort))
    path = bytes(folder / "cohort.pgen")
    with pgenlib.PgenWriter(path, dosages.shape[1], len(dosages), nonref_flags=False) as writer:
        writer.append_biallelic_batch(dosages)
    pvar = variants.set_axis(["#CHROM", "POS", "ID", "REF", "ALT"], axis=1)
    write_table(folder / "cohort.pvar", pvar, ["##reference=GRCh37"])
    names = [f"{letter}{number + 1:03}" for letter in "ST" for number in range(COHORT_SIZE)]
    samples = {
        "#IID": names,
        "SEX": rng.integers(1, 3, len(names)),
        "POP": np.repeat(["SOURCE", "TARGET"], COHORT_SIZE),
    }
    write_table(folder / "cohort.psam", pd.DataFrame(samples))
    return names


def write_score(rng, folder, variants, weights):
    names = {"chromosome": "chr_name", "base_pair_location": "chr_position"}
    table = effect_table(rng, variants, weights).rename(columns=names | {"beta": "effect_weight"})
    table.insert(0, "rsID", variants["id"])
    preamble = [
        "###PGS CATALOG SCORING FILE - simulated, not from the Catalog",
        "#format_version=2.0",
        "#pgs_id=demo",
        "#trait_reported=Simulated trait",
        "#weight_type=beta",
        "#genome_build=GRCh37",
        f"#variants_number={len(table)}",
    ]
    write_table(folder / "score.txt", table, preamble)


def write_target_gwas(rng, folder, variants, dosages, genetic_value):
    beta, standard_error = run_gwas(rng, dosages, genetic_value, TARGET_GWAS_SIZE)
    table = effect_table(rng, variants, beta)
    frequency = dosages.mean(axis=1) / 2
    for_alt = table["effect_allele"] == variants["alt"]
    table["standard_error"] = standard_error
    table["effect_allele_frequency"] = np.where(for_alt, frequency, 1 - frequency)
    table["p_value"] = [max(erfc(abs(z) / np.sqrt(2)), 1e-300) for z in beta / standard_error]
    table["n"] = TARGET_GWAS_SIZE
    write_table(folder / "gwas.target.tsv", table)


def write_phenotypes(rng, folder, names, cohort, effects):
    genetic_value = np.concatenate([effects[0] @ cohort[0], effects[1] @ cohort[1]])
    trait = genetic_value + rng.normal(0, np.sqrt(1 - HERITABILITY), len(names))
    pooled = np.hstack(cohort).astype(float)
    pooled -= pooled.mean(axis=1, keepdims=True)
    components = np.linalg.svd(pooled, full_matrices=False)[2][:2]
    # The sign of a singular vector differs between LAPACK builds.
    components *= np.sign(components[:, :1])
    table = pd.DataFrame({"#IID": names, "trait": trait, "PC1": components[0]})
    write_table(folder / "phenotypes.tsv", table.assign(PC2=components[1]).round(5))


def write_blocks(folder):
    blocks = [
        (f"chr{chromosome}", start, start + BLOCK_WIDTH)
        for chromosome in CHROMOSOMES
        for start in range(0, CHROMOSOME_LENGTH, BLOCK_WIDTH)
    ]
    write_table(folder / "blocks.bed", pd.DataFrame(blocks), header=False)


def main(folder):
    rng = np.random.default_rng(SEED)
    variants, dosages = simulate_genotypes(rng)
    cohort = [dosages[:, population, :COHORT_SIZE] for population in (0, 1)]
    panels = [dosages[:, population, COHORT_SIZE:] for population in (0, 1)]
    causal, effects = draw_effects(rng, panels)
    genetic_values = [effects[index, causal] @ panels[index][causal] for index in (0, 1)]
    tags, weights = build_score(rng, panels, genetic_values[0])

    names = write_cohort(rng, folder, variants, cohort)
    write_score(rng, folder, variants.iloc[tags], weights)
    for population, alt_effects in zip(("source", "target"), effects, strict=True):
        table = effect_table(rng, variants.iloc[causal], alt_effects[causal])
        write_table(folder / f"effects.{population}.tsv", table, ["#effects_kind=causal"])
    write_target_gwas(rng, folder, variants.iloc[tags], panels[1][tags], genetic_values[1])
    write_phenotypes(rng, folder, names, cohort, effects)
    write_blocks(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
