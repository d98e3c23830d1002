"""Do the intervals hold the value in the whole population 95% of the time?

Each replicate draws 500 people a population with replacement, so no finite-population correction
applies. Every tenth replicate has a new trait and a new score.
"""

import numpy as np

import portab
from tests import reference
from tests.verify.simulation import SIDES, coalescent, tagged_trait
from tests.verify.tally import SEED, Tally, run_check, show, show_header

TERMS = ("source", "target", "gap", "frequency", "ld", "effects", "covariance", "between_blocks")
STUDIES = {
    "common or fixed": ("error", "explained"),
    "down to 0.1%": ("error", "explained"),
    "all under 1% in one population": ("error",),
}
SAMPLES = 500
_PER_TRAIT = 10


def eligible(world, variants):
    """Which variants may be causal, and which may be in the score."""
    minor = world.minor_frequencies()
    if variants == "common or fixed":
        causal = ((minor >= 0.05) | (minor == 0)).all(axis=0) & minor.any(axis=0)
    elif variants == "down to 0.1%":
        causal = minor.max(axis=0) >= 0.001
    else:
        causal = (minor.max(axis=0) >= 0.03) & (minor.min(axis=0) < 0.01)
    return causal, causal & (minor[0] >= 0.001)


def measure(whole, variants, metrics, replicates, folder, rng):
    tally, masks = Tally(), eligible(whole, variants)
    for _ in range(replicates // _PER_TRAIT):
        weights, effects = tagged_trait(whole, rng, *masks)
        used = np.flatnonzero((weights != 0) | effects.any(axis=0))
        world, weights, effects = whole.take(used), weights[used], effects[:, used]
        files = {"score": world.write_table(folder / "score.tsv", weights)}
        for side, each in zip(SIDES, effects, strict=True):
            files[f"{side}_effects"] = world.write_table(folder / f"{side}.tsv", each, "causal")
        truths = {}
        for metric in metrics:
            truth = reference.decompose(
                *world.people, weights, *effects, blocks=world.chromosomes, metric=metric
            )
            paired = ("covariance", "effects")
            truths[metric] = (
                reference.attribute(truth["counterfactuals"], paired, "shapley") | truth
            )
        for _ in range(_PER_TRAIT):
            chosen = [rng.integers(len(each), size=SAMPLES) for each in world.people]
            files |= world.write_panels(folder, chosen)
            for metric, truth in truths.items():
                split = portab.decompose(**files, metric=metric, threads=1)
                joined = portab.decompose(
                    **files, metric=metric, factors="covariance,effects", threads=1
                )
                for term in TERMS:
                    row = (joined if term == "covariance" else split).row(term)
                    tally.add((metric, term), row, truth[term])
    return tally


def check(folder, seed):
    show_header("Variants", "Metric", *(f"`{term}`" for term in TERMS))
    for number, (variants, metrics) in enumerate(STUDIES.items()):
        rng = np.random.default_rng([seed, 1, number])
        tally = measure(coalescent(seed), variants, metrics, 500, folder, rng)
        for metric in metrics:
            coverage = {term: tally.coverage((metric, term)) for term in TERMS}
            show(variants, f"`{metric}`", *(f"{each:.1%}" for each in coverage.values()))
            for term, each in coverage.items():
                widened = number and term in ("frequency", "ld", "effects")
                low, high = (0.9, 1) if widened else (0.92, 0.98)
                if not low <= each <= high:
                    yield f"{variants}, {metric} {term}: coverage of {each:.1%}"


def main(seed=SEED):
    return run_check(check, seed)
