"""Genotypes for the simulations of the split, cached on disk. Nothing here comes from portab.

A population is a pool of haplotypes that pair at random. The truth, and a GWAS of very many people,
have exactly its frequencies and LD. A reference panel is 500 other people, drawn from it.
"""

import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msprime
import numpy as np
import pgenlib

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
CACHE = Path(tempfile.gettempdir()) / "portab-verify-genomes-3"
HAPLOTYPES = {"EUR": 6000, "AFR": 4000, "EAS": 4000}
PANEL = 500
# A second panel of the source's population serves as a target that differs in nothing.
PANELS = {"EUR": "EUR", "AFR": "AFR", "EAS": "EAS", "EUR again": "EUR"}
LEAST_FREQUENCY = 0.005


def minor_frequency(dosages):
    return 0.5 - np.abs(dosages.mean(axis=1) / 2 - 0.5)


@dataclass(frozen=True)
class People:
    """Genotypes [variants, people], scaled so that `unit @ unit.T` is their correlation."""

    unit: np.ndarray
    sd: np.ndarray
    minor: np.ndarray
    measurable: np.ndarray

    @staticmethod
    def of(dosages, size=None):
        """What is measurable is as in a panel of `size`, by default these people."""
        centred = dosages - dosages.mean(axis=1, keepdims=True).astype(np.float32)
        length = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        centred /= np.where(length > 0, length, 1)[:, None]
        minor, count = minor_frequency(dosages), dosages.shape[1]
        measurable = (minor >= 0.01) | (minor * 2 * (size or count) > 4.5)
        return People(centred, length / np.sqrt(count - 1), minor, measurable)

    def take(self, rows):
        return People(self.unit[rows], self.sd[rows], self.minor[rows], self.measurable[rows])


@dataclass(frozen=True)
class Block:
    """About 1 Mb."""

    positions: np.ndarray
    haplotypes: dict  # by population, [variants, haplotypes]

    def population(self, name):
        # Two independent haplotypes have half the variance of one that is doubled.
        doubled = People.of(2 * self.haplotypes[name], PANEL)
        return replace(doubled, sd=doubled.sd / np.sqrt(2))

    def panels(self, rng):
        """Dosages [variants, people] of newly drawn people."""
        panels = {}
        for panel, name in PANELS.items():
            pool = self.haplotypes[name]
            first, second = rng.integers(pool.shape[1], size=(2, PANEL))
            panels[panel] = pool.take(first, axis=1) + pool.take(second, axis=1)
        return panels

    @cached_property
    def array(self):
        """Like HapMap3: minor frequency over 5%, one variant in 3 kb."""
        common = np.flatnonzero(minor_frequency(2 * self.haplotypes["EUR"]) >= 0.05)
        count = min(len(common) // 2, int(np.ptp(self.positions)) // 3000)
        return np.sort(np.random.default_rng(len(common)).choice(common, count, replace=False))


def _coalescent(rng):
    """Three populations, with a shared bottleneck outside Africa and growth after it."""
    demography = msprime.Demography()
    demography.add_population(name="AFR", initial_size=14_000, initially_active=True)
    demography.add_population(name="EUR", initial_size=30_000, growth_rate=0.0038)
    demography.add_population(name="EAS", initial_size=40_000, growth_rate=0.0047)
    demography.add_population(name="OOA", initial_size=2_000)
    demography.add_population_split(time=900, derived=["EUR", "EAS"], ancestral="OOA")
    demography.add_population_split(time=2_000, derived=["OOA"], ancestral="AFR")
    # Skewed rates put most recombination in hotspots, as in people.
    rates = msprime.RateMap(position=np.linspace(0, 1e6, 201), rate=rng.gamma(0.2, 6e-8, 200))
    sizes, seed = {name: count // 2 for name, count in HAPLOTYPES.items()}, rng.integers(1, 1 << 30)
    trees = msprime.sim_ancestry(
        sizes, demography=demography, recombination_rate=rates, random_seed=seed
    )
    trees = msprime.sim_mutations(trees, rate=1.25e-8, model="binary", random_seed=seed)
    positions, rows = [], []
    for variant in trees.variants(copy=False):
        haplotypes = variant.genotypes
        if np.count_nonzero(haplotypes) >= 20:
            positions.append(int(variant.site.position))
            rows.append(haplotypes.astype(np.int8))
    pools = np.split(np.array(rows), np.cumsum([*HAPLOTYPES.values()])[:-1], axis=1)
    return np.array(positions), dict(zip(HAPLOTYPES, pools, strict=True))


def _chr20(rng):
    """A megabase of 1000 Genomes. Its people are too few to stand for a population, so each
    haplotype is a mosaic of its population's real ones, with one switch on average."""

    def table(name):
        return [line.split() for line in (DATA / name).read_text().splitlines() if line[0] != "#"]

    labels = {row[0]: row[1] for row in table("1kg_all_labels.tsv")}
    groups = np.repeat([labels[row[0]] for row in table("chr20/chr20.psam")], 2)
    positions = np.array([int(row[1]) for row in table("chr20/chr20.pvar")])
    start = rng.integers(positions[0], positions[-1] - 1_000_000)
    first, last = np.searchsorted(positions, [start, start + 1_000_000])
    real = np.empty((last - first, len(groups)), np.int32)
    with pgenlib.PgenReader(bytes(DATA / "chr20" / "chr20.pgen")) as reader:
        reader.read_alleles_range(first, last, real)
    used = np.flatnonzero(np.ptp(real[:, groups == "EUR"], axis=1))
    positions, pools = positions[first:last][used] - start, {}
    for name, count in HAPLOTYPES.items():
        own = real[np.ix_(used, groups == name)].astype(np.int8)
        haplotypes = np.empty((count, len(used)), np.int8)
        for haplotype in haplotypes:
            for switch in [0, *np.sort(positions.searchsorted(rng.random(rng.poisson()) * 1e6))]:
                haplotype[switch:] = own[switch:, rng.integers(own.shape[1])]
        pools[name] = haplotypes.T
    return positions, pools


def block(genotypes, number):
    """The same block whatever a study's seed, which draws everything else."""
    path = CACHE / f"{genotypes}-{number}.npz"
    if not path.exists():
        make = {"coalescent": _coalescent, "chr20": _chr20}[genotypes]
        positions, pools = make(np.random.default_rng(number))
        kept = minor_frequency(2 * pools["EUR"]) >= LEAST_FREQUENCY
        arrays = {name: np.ascontiguousarray(pool[kept]) for name, pool in pools.items()}
        CACHE.mkdir(exist_ok=True)
        np.savez(path.with_suffix(".part.npz"), positions=positions[kept], **arrays)
        path.with_suffix(".part.npz").replace(path)
    with np.load(path) as stored:
        arrays = dict(stored)
    return Block(arrays.pop("positions"), arrays)
