"""Cheap genotypes with LD: every haplotype copies one of a few founders, segment by segment."""

import numpy as np

FOUNDERS = 64
FOUNDER_GROUPS = 8
CLADES_PER_SEGMENT = 12
SLOTS = 1024
SWITCH_RATE = 0.3
FOUNDER_MUTATION_RATE = 0.02
UNCERTAIN_DOSAGE_SHARE = 0.2
MISSING = -9


def founder_alleles(rng, count, sequenced):
    """Return [variant, founder] alleles. Variants on one clade are in strong LD."""
    # Array SNPs are chosen for being common; most sequenced variants are rare.
    fewest, shape = (1, (0.25, 1.5)) if sequenced else (3, (0.8, 1.2))
    sizes = fewest + rng.beta(*shape, CLADES_PER_SEGMENT) * (FOUNDERS - 2 * fewest)
    starts = rng.integers(FOUNDERS, size=CLADES_PER_SEGMENT)
    clade = rng.integers(CLADES_PER_SEGMENT, size=count)
    place = (np.arange(FOUNDERS) - starts[clade, None]) % FOUNDERS
    alleles = place < sizes[clade, None].astype(int)
    mutated = rng.random(alleles.shape, dtype=np.float32) < FOUNDER_MUTATION_RATE
    alleles ^= mutated & (place >= fewest) & (place < FOUNDERS - fewest)
    return alleles.view(np.int8)


def founder_of_slot(rng, sequenced):
    """Draw one population's founder frequencies, which sets its allele frequencies and LD."""
    drift = np.repeat(rng.gamma(0.8, size=FOUNDER_GROUPS), FOUNDERS // FOUNDER_GROUPS)
    drift *= rng.gamma(0.5, size=FOUNDERS)
    even_share = 0.02 if sequenced else 0.25
    frequencies = even_share / FOUNDERS + (1 - even_share) * drift / drift.sum()
    return np.searchsorted(np.cumsum(frequencies), (np.arange(SLOTS) + 0.5) / SLOTS)


def linked_calls(rng, design, count):
    """Yield int8 ALT counts [variant, sample] for `count` variants of one chromosome."""
    segment = 256 if design.sequenced else 64
    slots = rng.integers(SLOTS, size=(design.populations, 2, design.samples))
    for start in range(0, count, segment):
        alleles = founder_alleles(rng, min(segment, count - start), design.sequenced)
        switched = rng.random(slots.shape, dtype=np.float32) < SWITCH_RATE
        slots[switched] = rng.integers(SLOTS, size=switched.sum())
        first, second = np.hstack([founder_of_slot(rng, design.sequenced)[own] for own in slots])
        # Copying whole rows and transposing once is several times faster than picking columns.
        haplotypes = np.ascontiguousarray(alleles.T)
        yield np.ascontiguousarray((haplotypes[first] + haplotypes[second]).T)


def unlinked_calls(rng, design, count, chunk=100_000):
    for start in range(0, count, chunk):
        shape = (min(chunk, count - start), design.populations * design.samples)
        yield np.bitwise_count(rng.integers(4, size=shape, dtype=np.uint8)).view(np.int8)


def add_flaws(rng, design, calls):
    by_population = calls.reshape(len(calls), design.populations, design.samples)
    fixed = np.flatnonzero(rng.random(len(calls)) < design.fixed_share)
    by_population[fixed, rng.integers(design.populations, size=len(fixed))] = 0
    calls.ravel()[rng.integers(calls.size, size=int(calls.size * design.missing_share))] = MISSING


def as_dosages(rng, calls):
    dosages = calls.astype(np.float32)
    uncertain = rng.integers(calls.size, size=int(calls.size * UNCERTAIN_DOSAGE_SHARE))
    doubt = rng.random(len(uncertain), dtype=np.float32) ** 3 / 2
    dosages.ravel()[uncertain] = np.abs(calls.ravel()[uncertain] - doubt)
    return dosages


def append_genotypes(rng, design, count, writer):
    for calls in (linked_calls if design.linked else unlinked_calls)(rng, design, count):
        if design.dosages:
            writer.append_dosages_batch(as_dosages(rng, calls))
        else:
            add_flaws(rng, design, calls)
            writer.append_biallelic_batch(calls)
