"""How close `forecast` comes to the truth: `python -m tests.verify.forecast`.

A trait has causal variants with equal effects in both populations. A GWAS in the source trains a
score, whose true relative accuracy comes from the causal effects and the truth samples. The
estimators see only the weights and reference samples, which share nobody with the truth samples.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msprime
import numpy as np
import pgenlib
from numpy.typing import NDArray

from portab.model import forecast
from portab.model.forecast import Estimator, Sample, Sums

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Dosages = NDArray[np.int8]

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
SEED = 2
BLOCK_LENGTH = 1_000_000
REFERENCE_SIZE = 500
# GWAS size times the heritability of a block: 1.2 million people at a heritability of 0.5.
SIGNAL = 200.0
GENOME_WIDE_Z = 5.45


def as_sample(dosages: Dosages) -> Sample:
    """Standardise hard calls [variants, samples]."""
    centred = dosages.astype(np.float32)
    frequency = dosages.mean(axis=1) / 2
    centred -= 2 * frequency[:, None].astype(np.float32)
    sd = dosages.std(axis=1, ddof=1)
    centred /= np.where(sd > 0, sd, 1)[:, None].astype(np.float32)
    minor = np.minimum(frequency, 1 - frequency)
    measurable = (sd > 0) & ((minor * 2 * dosages.shape[1] > 4.5) | (minor >= 0.01))
    return Sample(centred, sd, frequency, measurable)


@dataclass
class Block:
    """One stretch of genome: the people behind the GWAS, the truth and the references."""

    positions: Indices
    training: Dosages
    truth: dict[str, Dosages]
    reference: dict[str, Sample]
    seed: int

    @cached_property
    def minor_frequency(self) -> Floats:
        frequency = self.training.mean(axis=1) / 2
        return np.asarray(np.minimum(frequency, 1 - frequency))

    @cached_property
    def common(self) -> Indices:
        return np.flatnonzero(self.minor_frequency >= 0.01)

    @cached_property
    def gwas(self) -> Sample:
        """The common variants in the people whose LD the GWAS has."""
        return as_sample(self.training[self.common])

    @cached_property
    def array(self) -> Indices:
        """A HapMap-like subset of `common`: minor frequency over 5%, one variant in 3 kb."""
        eligible = np.flatnonzero(self.minor_frequency[self.common] >= 0.05)
        count = min(len(eligible) // 2, int(np.ptp(self.positions)) // 3000)
        return np.sort(np.random.default_rng(self.seed).choice(eligible, count, replace=False))

    @cached_property
    def array_ld(self) -> Floats:
        genotypes = self.gwas.standardized[self.array].astype(np.float64)
        return np.asarray(genotypes @ genotypes.T / (genotypes.shape[1] - 1))


def out_of_africa() -> msprime.Demography:
    """Three populations with a shared bottleneck outside Africa and growth after it."""
    demography = msprime.Demography()
    demography.add_population(name="AFR", initial_size=14_000, initially_active=True)
    demography.add_population(name="EUR", initial_size=30_000, growth_rate=0.0038)
    demography.add_population(name="EAS", initial_size=40_000, growth_rate=0.0047)
    demography.add_population(name="OOA", initial_size=2_000)
    demography.add_population_split(time=900, derived=["EUR", "EAS"], ancestral="OOA")
    demography.add_population_split(time=2_000, derived=["OOA"], ancestral="AFR")
    return demography


def coalescent_block(seed: int) -> Block:
    rng = np.random.default_rng(seed)
    edges = np.linspace(0, BLOCK_LENGTH, 201)
    # Skewed rates put most recombination in hotspots, as in people.
    rates = msprime.RateMap(position=edges, rate=rng.gamma(0.2, 1.2e-8 / 0.2, len(edges) - 1))
    sizes = {"EUR": 4000, "AFR": 1500, "EAS": 1500}
    trees = msprime.sim_ancestry(
        sizes, demography=out_of_africa(), recombination_rate=rates, random_seed=seed
    )
    trees = msprime.sim_mutations(
        trees, rate=1.25e-8, model=msprime.BinaryMutationModel(), random_seed=seed
    )
    positions, rows = [], []
    for variant in trees.variants(copy=False):
        haplotypes = variant.genotypes
        if np.count_nonzero(haplotypes) >= 10:
            positions.append(int(variant.site.position))
            rows.append((haplotypes[::2] + haplotypes[1::2]).astype(np.int8))
    people = dict(zip(sizes, np.split(np.array(rows), [4000, 5500], axis=1), strict=True))
    reference = {name: as_sample(each[:, :REFERENCE_SIZE]) for name, each in people.items()}
    truth = {name: each[:, REFERENCE_SIZE:] for name, each in people.items()}
    reference["EUR2"] = as_sample(truth["EUR"][:, :REFERENCE_SIZE])
    training, truth["EUR"] = np.split(truth["EUR"][:, REFERENCE_SIZE:], [2000], axis=1)
    return Block(np.array(positions), training, truth, reference, seed)


def chr20_blocks(seed: int, splits: int) -> Iterator[Block]:
    """Both halves of the region, with each population split anew into truth and reference."""
    prefix = DATA / "chr20" / "chr20"

    def table(path: Path) -> list[list[str]]:
        return [line.split() for line in path.read_text().splitlines() if line[0] != "#"]

    labels = {row[0]: row[1] for row in table(DATA / "1kg_all_labels.tsv")}
    groups = np.array([labels[row[0]] for row in table(prefix.with_suffix(".psam"))])
    positions = np.array([int(row[1]) for row in table(prefix.with_suffix(".pvar"))])
    dosages = np.empty((len(positions), len(groups)), np.int8)
    with pgenlib.PgenReader(bytes(prefix.with_suffix(".pgen"))) as reader:
        reader.read_range(0, len(positions), dosages)
    used = np.flatnonzero(dosages[:, np.isin(groups, ["EUR", "AFR", "EAS"])].sum(axis=1) >= 5)
    rng = np.random.default_rng(seed)
    for _ in range(splits):
        halves = {
            name: np.array_split(rng.permutation(np.flatnonzero(groups == name)), 2)
            for name in ("EUR", "AFR", "EAS")
        }
        for rows in np.array_split(used, 2):
            truth = {name: dosages[np.ix_(rows, half[0])] for name, half in halves.items()}
            reference = {
                name: as_sample(dosages[np.ix_(rows, half[1])]) for name, half in halves.items()
            }
            reference["EUR2"] = as_sample(truth["EUR"])
            training, truth["EUR"] = np.split(truth["EUR"], [170], axis=1)
            yield Block(positions[rows], training, truth, reference, int(rng.integers(1 << 30)))


def simulate_gwas(
    block: Block, causal_count: int, alpha: float, signal: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Per-allele effects [variants], with variance (2pq)^alpha, and z scores [common]."""
    gwas = block.gwas
    causal = rng.choice(len(block.common), causal_count, replace=False)
    variance = gwas.sd ** (2 + 2 * alpha)
    per_sd = rng.normal(size=causal_count) * np.sqrt(
        variance[causal] / variance.mean() * signal / causal_count
    )
    size = gwas.standardized.shape[1]
    trait = per_sd @ gwas.standardized[causal] + rng.normal(size=size) * np.sqrt(size - 1)
    effects = np.zeros(len(block.positions))
    effects[block.common[causal]] = per_sd / gwas.sd[causal]
    return effects, (gwas.standardized @ trait.astype(np.float32)).astype(np.float64) / (size - 1)


def ridge(block: Block, z: Floats, shrinkage: float = 1.0) -> Floats:
    """BLUP on the array; like every trainer, it returns weights per sd [common]."""
    count = len(block.array)
    weights = np.zeros(len(z))
    penalty = shrinkage * count / SIGNAL * np.eye(count)
    weights[block.array] = np.linalg.solve(block.array_ld + penalty, z[block.array])
    return weights


def reweighted_ridge(block: Block, z: Floats, floor: float) -> Floats:
    """Ridge with a variance learnt for each variant, which gives the weights heavy tails."""
    variance = np.full(len(block.array), SIGNAL / len(block.array))
    weights = np.zeros(len(z))
    for _ in range(8):
        fitted = np.linalg.solve(block.array_ld + np.diag(1 / variance), z[block.array])
        variance = np.hypot(fitted, floor) / 2
    weights[block.array] = fitted
    return weights


def lasso(block: Block, z: Floats) -> Floats:
    """Proximal gradient descent with momentum; a little ridge makes the solution unique."""
    matrix = block.array_ld + 0.01 * np.eye(len(block.array))
    step = 1 / np.abs(matrix).sum(axis=1).max()
    fitted = ahead = np.zeros(len(matrix))
    for iteration in range(300):
        moved = ahead + step * (z[block.array] - matrix @ ahead)
        updated = np.sign(moved) * np.maximum(np.abs(moved) - 2 * step, 0)
        fitted, ahead = updated, updated + iteration / (iteration + 3) * (updated - fitted)
    weights = np.zeros(len(z))
    weights[block.array] = fitted
    return weights


def clump(block: Block, z: Floats, tested: Indices, least_z: float, most_r2: float) -> Floats:
    genotypes = block.gwas.standardized
    weights = np.zeros(len(z))
    left = tested[np.abs(z[tested]) > least_z]
    while len(left):
        lead = left[np.argmax(np.abs(z[left]))]
        weights[lead] = z[lead]
        left = left[(genotypes[left] @ genotypes[lead] / (genotypes.shape[1] - 1)) ** 2 < most_r2]
    return weights


TRAINERS: dict[str, Callable[[Block, Floats], Floats]] = {
    "ridge": ridge,
    "ridge, 10 times the penalty": lambda block, z: ridge(block, z, 10),
    "heavy-tailed shrinkage": lambda block, z: reweighted_ridge(block, z, 0.05),
    "lasso": lasso,
    "C+T, p < 0.05, r² < 0.2": lambda block, z: clump(block, z, block.array, 1.96, 0.2),
    "C+T, p < 0.05, r² < 0.8": lambda block, z: clump(block, z, block.array, 1.96, 0.8),
    "array hits": lambda block, z: clump(block, z, block.array, GENOME_WIDE_Z, 0.05),
    "sequence hits": lambda block, z: clump(block, z, np.arange(len(z)), GENOME_WIDE_Z, 0.05),
}


@dataclass(frozen=True)
class Locus:
    """The causal effects and the score's weights in one block, both per allele."""

    block: Block
    effects: Floats
    weights: Floats


def simulate_trait(
    blocks: list[Block],
    score: str,
    causal_count: int,
    rng: np.random.Generator,
    alpha: float = -0.4,
    signal: float = SIGNAL,
) -> list[Locus]:
    loci = []
    for block in blocks:
        effects, z = simulate_gwas(block, causal_count, alpha, signal, rng)
        weights = np.zeros(len(effects))
        weights[block.common] = TRAINERS[score](block, z) / block.gwas.sd
        loci.append(Locus(block, effects, weights))
    return loci


def true_accuracy(loci: list[Locus], target: str) -> float:
    def explained(population: str) -> float:
        moments = np.zeros((2, 2))
        for locus in loci:
            columns = np.stack([locus.weights, locus.effects])
            used = columns.any(axis=0)
            moments += np.cov(columns[:, used] @ locus.block.truth[population][used])
        return float(moments[0, 1] ** 2 / moments[0, 0])

    return explained(target) / explained("EUR")


def rows_of(sample: Sample, rows: Indices) -> Sample:
    return Sample(
        sample.standardized[rows], sample.sd[rows], sample.frequency[rows], sample.measurable[rows]
    )


def forecast_sums(
    loci: list[Locus], estimator: Estimator, target: str, intervals: bool = False, keep: int = 1
) -> Sums:
    """Add up all windows, on a panel with the score's variants and one in `keep` of the rest."""
    parts = []
    for locus in loci:
        scored = locus.weights != 0
        panel = np.flatnonzero(scored | (np.arange(len(scored)) % keep == 0))
        positions, reference = locus.block.positions, locus.block.reference
        for window in forecast.plan_windows(
            estimator, positions[panel], scored[panel], np.zeros_like(panel)
        ):
            rows = panel[window.rows]
            samples = rows_of(reference["EUR"], rows), rows_of(reference[target], rows)
            parts.append(
                forecast.window_sums(
                    estimator, window, *samples, locus.weights[rows], positions[rows], intervals
                )
            )
    return sum(parts[1:], parts[0])


def relative_accuracy(estimator: Estimator, sums: Sums) -> tuple[float, float]:
    """The forecast and its standard error, by the delta method with a numerical gradient."""

    def ratio(values: Floats) -> float:
        named = dict(zip(forecast.SUM_NAMES, values.tolist(), strict=True))
        explained = forecast.counterfactuals(estimator, named)
        return float(explained[1, 1] / explained[0, 0])

    estimate = ratio(sums.values)
    steps = np.diag(1e-6 * np.where(sums.values != 0, sums.values, 1))
    gradient = np.array([(ratio(sums.values + step) - estimate) / step.sum() for step in steps])
    influence = gradient @ np.hstack([sums.source_influence, sums.target_influence])
    return estimate, float(np.linalg.norm(influence))


def chosen_estimator(loci: list[Locus]) -> Estimator:
    keys = [index << 32 | each.block.positions for index, each in enumerate(loci)]
    weights = np.concatenate([each.weights for each in loci])
    return forecast.choose_estimator(np.concatenate(keys)[weights != 0], weights[weights != 0])
