"""Causal effects, GWAS, trained scores and the true split. Nothing here comes from portab.

A locus is a block with newly drawn effects. Arrays are [loci, variants], and effects per allele.
"""

from dataclasses import dataclass
from itertools import permutations, product

import numba
import numpy as np

from tests.verify.causal_genomes import LEAST_FREQUENCY, People

SIGNAL = 200  # the source GWAS's size times a block's heritability: 1.2 million people at h² 0.5
SCORES = ("dense", "C+T", "array hits", "sequence hits")
TERMS = ("frequency", "ld", "effects")


@dataclass(frozen=True)
class Trait:
    causal: int  # variants a block
    power: float  # an effect's variance per standard deviation goes with (2pq)^power


def draw_effects(source, trait, loci, rng):
    """The source's effects, and others of the same sizes on the same variants."""
    spread = source.sd ** (trait.power - 1)
    spread *= np.sqrt(SIGNAL / trait.causal / np.mean((spread * source.sd) ** 2))
    effects = np.zeros((2, loci, len(spread)), np.float32)
    for locus in range(loci):
        chosen = rng.choice(len(spread), trait.causal, replace=False)
        effects[:, locus, chosen] = rng.normal(0, spread[chosen], (2, trait.causal))
    return effects


def run_gwas(people, effects, rng, size=1.0):
    """Marginal effects and their standard errors; NaN for variants that are too rare.

    `size` is relative to the source's GWAS, whose noise per standard deviation is 1.
    """
    traits = (effects * people.sd).astype(np.float32) @ people.unit
    traits += rng.standard_normal(traits.shape, np.float32) / np.float32(np.sqrt(size))
    sd = np.where(people.minor >= LEAST_FREQUENCY, people.sd, np.nan)
    return traits @ people.unit.T / sd, 1 / (sd * np.sqrt(size))


@numba.njit(cache=True)
def _spike_and_slab(ld, z, share, slab, seed):
    """Posterior mean effects by Gibbs sampling, under the prior that LDpred uses."""
    np.random.seed(seed)
    current, mean, left = np.zeros(len(z)), np.zeros(len(z)), z.copy()
    kept, odds = slab / (slab + 1), (1 - share) / share * np.sqrt(1 + slab)
    for sweep in range(50):
        for j in range(len(z)):
            own = left[j] + current[j]
            chance = 1 / (1 + odds * np.exp(-kept * own * own / 2))
            mean[j] += (sweep >= 10) * chance * kept * own / 40
            drawn = np.random.normal(kept * own, kept**0.5) if np.random.random() < chance else 0.0
            change, current[j] = drawn - current[j], drawn
            if change:
                for other in range(len(z)):
                    left[other] -= change * ld[j, other]
    return mean


class Trainer:
    """Trains scores with the LD of the GWAS's own people."""

    def __init__(self, people: People, array):
        self._sd, self._array, self._unit = people.sd, array, people.unit
        self._array_ld = people.unit[array] @ people.unit[array].T

    def _ld(self, lead, others, on_array):
        if on_array:
            return self._array_ld[self._array.searchsorted(lead), self._array.searchsorted(others)]
        return self._unit[others] @ self._unit[lead]

    def __call__(self, score, gwas, trait):
        z, array = gwas[0] / gwas[1], self._array
        weights = np.zeros(z.shape)
        if score == "dense":
            ld = self._array_ld.astype(np.float64)
            # It takes about two array variants to tag a causal one.
            tags = min(2 * trait.causal, len(ld) // 2)
            for seed, observed in enumerate(z[:, array].astype(np.float64)):
                fitted = _spike_and_slab(ld, observed, tags / len(ld), SIGNAL / tags, seed)
                weights[seed, array] = fitted
        else:
            on_array = score != "sequence hits"
            tested = array if on_array else np.arange(z.shape[1])
            least_z, most_r2 = (1.96, 0.2) if score == "C+T" else (5.45, 0.05)
            for fitted, observed in zip(weights, z, strict=True):
                left = tested[np.abs(observed[tested]) > least_z]
                while len(left):
                    lead = left[np.argmax(np.abs(observed[left]))]
                    fitted[lead] = observed[lead]
                    left = left[self._ld(lead, left, on_array) ** 2 < most_r2]
        return weights / np.where(self._sd > 0, self._sd, 1)


def fine_mapped(people, effects, gwas):
    """The causal variants that the GWAS finds, with their true effects."""
    return effects * (np.abs(gwas[0] / gwas[1]) > 5.45) * (people.minor >= 0.01)


def _times(vectors, people):
    """`vectors @ people.unit`, leaving out the variants that no vector uses."""
    used = np.flatnonzero(vectors.any(axis=0))
    return vectors[:, used].astype(np.float32) @ people.unit[used]


def true_forms(populations, weights, partners):
    """w' D_a R_b D_a x, summed over loci, as [partners, a, b].

    Correlations with a variant that b cannot measure come from a.
    """
    forms = np.zeros((len(partners), 2, 2))
    for a, b in product(range(2), repeat=2):
        sd = populations[a].sd
        shared = sd * populations[b].measurable
        parts = [(1, a, sd), (-1, a, shared), (1, b, shared)] if a != b else [(1, a, sd)]
        for sign, population, scale in parts:
            score = _times(weights * scale, populations[population])
            for form, partner in zip(forms, partners, strict=True):
                values = _times(partner * scale, populations[population])
                form[a, b] += sign * np.sum(score * values, dtype=np.float64)
    return forms


def true_split(variance, source_covariance, target_covariance):
    """Shapley's terms of `explained`, from forms [a, b] with each side's effects."""
    explained = np.stack([source_covariance, target_covariance], axis=-1) ** 2 / variance[..., None]
    terms = dict.fromkeys(TERMS, 0.0)
    for order in permutations(range(3)):
        state = [0, 0, 0]
        for factor in order:
            before, state[factor] = explained[tuple(state)], 1
            terms[TERMS[factor]] += (explained[tuple(state)] - before) / 6
    source, target = explained[0, 0, 0], explained[1, 1, 1]
    return {"source": source, "target": target, **terms, "forecast": explained[1, 1, 0] / source}
