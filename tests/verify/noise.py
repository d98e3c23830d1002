"""With noisy effects and no true difference, is the mean `effects` term 0?

The true effects are the same in both populations, and the weights are not. Each table has noise of
its own: independent, or that of one multiple regression a locus.
"""

import numpy as np

import portab
from tests.verify.simulation import SIDES, Gwas, coalescent
from tests.verify.tally import SEED, Tally, run_check, show, show_header

SIZES = (300_000, 10_000)
SAMPLES = 500
_PER_TRAIT = 10


def make_trait(whole, hits, rng):
    common, chosen = whole.minor_frequencies().min(axis=0) >= 0.03, []
    for columns in whole.loci():
        own = []
        for column in rng.permutation(columns[common[columns]])[: 3 * hits]:
            matrices = [np.corrcoef(x[:1000, [*own, column]].T) for x in whole.people]
            # No regression can fit variants that are collinear.
            if (
                len(own) < hits
                and np.linalg.eigvalsh(list(map(np.atleast_2d, matrices))).min() > 0.05
            ):
                own.append(column)
        chosen += sorted(own)
    effects = rng.normal(0, 0.02, len(chosen))
    return whole.take(chosen), effects + rng.normal(0, 0.007, len(chosen)), effects


def noisy_effects(world, people, effects, size, errors, rng):
    """Estimates and their standard errors."""
    if errors == "independent":
        se = 1 / np.sqrt(size * people.var(axis=0))
        return rng.normal(effects, se), se
    loci = [people[:, columns] for columns in world.loci()]
    genetic = [calls @ effects[columns] for calls, columns in zip(loci, world.loci(), strict=True)]
    return np.hstack([Gwas(rng, *each, size).joint() for each in zip(loci, genetic, strict=True)])


def measure(whole, populations, errors, hits, replicates, folder, rng):
    tally = Tally()
    for _ in range(replicates // _PER_TRAIT):
        world, weights, effects = make_trait(whole, hits, rng)
        if populations == "identical":
            world.people[0] = world.people[1]
        files = {"score": world.write_table(folder / "score.tsv", weights), "threads": 1}
        for _ in range(_PER_TRAIT):
            chosen = [rng.integers(len(each), size=SAMPLES) for each in world.people]
            files |= world.write_panels(folder, chosen)
            for side, people, size in zip(SIDES, world.people, SIZES, strict=True):
                found, se = noisy_effects(world, people, effects, size, errors, rng)
                files[f"{side}_effects"] = world.write_table(folder / f"{side}.tsv", found, se=se)
            corrected = portab.decompose(**files, source_effects_independent=True)
            tally.add("corrected", corrected.row("effects"), 0)
        plain = portab.decompose(**files, effect_errors="ignore", intervals=False)
        tally.add("plain", plain.row("effects"), 0)
    return tally


def check(folder, seed):
    show_header(
        "Populations", "Errors", "Variants a locus", "Plain", "Corrected", "Simulation error",
        "Intervals that hold 0",
    )  # fmt: skip
    for number, (populations, errors, hits) in enumerate(
        [
            ("identical", "independent", 6),
            ("identical", "regression", 6),
            ("different", "regression", 6),
        ]
    ):
        rng = np.random.default_rng([seed, 3, number])
        tally = measure(coalescent(seed), populations, errors, hits, 200, folder, rng)
        (plain, _), (mean, error) = tally.bias("plain"), tally.bias("corrected")
        cells = (f"{x:.5f}" for x in (plain, mean, error))
        show(populations, errors, hits, *cells, f"{tally.coverage('corrected'):.1%}")
        if not abs(mean) <= 2 * error:
            yield f"{populations}, {errors}: the mean is {mean / error:.1f} errors from 0"


def main(seed=SEED):
    return run_check(check, seed)
