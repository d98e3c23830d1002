"""Do the intervals that compare scores and populations hold the value in the whole population?

Every tenth replicate has a new trait and new scores.
"""

import numpy as np

import portab
from tests.support.cases import write_rows
from tests.verify.simulation import SIDES, coalescent
from tests.verify.tally import SEED, Tally, run_check, show, show_header

HERITABILITY, VARIANTS, GWAS_SIZE = 0.4, 150, 5000
RIVALS = {"close": 0.15, "distant": 1.0}  # their further noise, in the effects' standard deviations


def new_trait(whole, rng):
    """Common variants, all causal, with scores that are noisy copies of their effects."""
    common = np.flatnonzero(whole.minor_frequencies().min(axis=0) >= 0.05)
    world = whole.take(np.sort(rng.choice(common, min(VARIANTS, len(common)), replace=False)))
    effects = rng.normal(size=len(world.locus))
    effects *= np.sqrt(HERITABILITY) / (world.people[0] @ effects).std()
    noise = rng.normal(0, effects.std(), (1 + len(RIVALS), len(effects)))
    baseline = effects + noise[0]
    rivals = {
        name: baseline + size * own
        for (name, size), own in zip(RIVALS.items(), noise[1:], strict=True)
    }
    return world, effects, {"baseline": baseline, **rivals}


def true_values(world, effects, scores):
    """By score, metric and term."""
    truth = {}
    for name, weights in scores.items():
        source, target = (people @ weights for people in world.people)
        explained, r2 = [], []
        for people in world.people:
            (variance, covariance), (_, genetic) = np.cov(
                people @ weights, people @ effects, ddof=0
            )
            explained.append(covariance**2 / variance)
            r2.append(explained[-1] / (genetic + 1 - HERITABILITY))
        truth[name] = {
            ("explained", "target"): explained[1],
            ("observed_r2", "target"): r2[1],
            ("relative_accuracy", "observed"): r2[1] / r2[0],
            ("score_distribution", "mean_shift"): (target.mean() - source.mean()) / source.std(),
            ("score_distribution", "share_above_p90"): np.mean(target > np.quantile(source, 0.9)),
        }
    return truth


def write_gwas(world, effects, path, rng):
    people = world.people[1][rng.integers(len(world.people[1]), size=GWAS_SIZE)].astype(float)
    people -= people.mean(axis=0)
    trait = people @ effects + rng.normal(0, np.sqrt(1 - HERITABILITY), GWAS_SIZE)
    squares = (people**2).sum(axis=0)
    estimates = trait @ people / squares
    se = np.sqrt((trait.var() * GWAS_SIZE / squares - estimates**2) / (GWAS_SIZE - 2))
    return world.write_table(path, estimates, "marginal", se=se)


def measure(whole, size, replicates, folder, rng):
    tally = Tally()
    for replicate in range(replicates):
        if replicate % 10 == 0:
            world, effects, scores = new_trait(whole, rng)
            truth = true_values(world, effects, scores)
            paths = [world.write_table(folder / name, weights) for name, weights in scores.items()]
        chosen = [rng.integers(len(people), size=size) for people in world.people]
        options = world.write_panels(folder, chosen) | {"score": paths, "baseline": "baseline"}
        traits = [["IID", "y"]]
        for side, people, rows in zip(SIDES, world.people, chosen, strict=True):
            values = people[rows] @ effects + rng.normal(0, np.sqrt(1 - HERITABILITY), size)
            traits += [[f"{side}{number}", value] for number, value in enumerate(values)]
        phenotypes = write_rows(folder / "traits", traits)
        measured = portab.error(**options, phenotypes=phenotypes, trait="y", threads=1)
        gwas = write_gwas(world, effects, folder / "gwas", rng)
        implied = portab.error(**options, target_effects=gwas, threads=1)
        split = portab.decompose(**options, target_effects=gwas, threads=1)
        for rival in RIVALS:
            own, baseline = (truth[name]["explained", "target"] for name in (rival, "baseline"))
            row = split.row("target_minus_baseline", "explained", rival)
            tally.add(
                f"`explained` in `decompose`, a {rival} score less the baseline",
                row,
                own - baseline,
            )
        for (metric, term), value in truth["baseline"].items():
            report = implied if metric == "explained" else measured
            rows = {(x.score, x.term): x for x in report.rows if x.metric == metric and x.se}
            if metric in ("relative_accuracy", "score_distribution") and ("baseline", term) in rows:
                tally.add(f"`{metric}`, `{term}`", rows["baseline", term], value)
            # A ratio is withheld where the source's accuracy may be 0, and has no difference then.
            for rival in RIVALS:
                if row := rows.get((rival, f"{term}_minus_baseline")):
                    difference = truth[rival][metric, term] - value
                    tally.add(f"`{metric}`, a {rival} score less the baseline", row, difference)
    return tally


def check(folder, seed):
    sizes = (500, 2000)
    tallies = [
        measure(coalescent(seed), size, 400, folder, np.random.default_rng([seed, 7, size]))
        for size in sizes
    ]
    show_header("Row", *(f"{size:,} people" for size in sizes))
    for name in tallies[0].names:
        show(name, *(f"{tally.coverage(name):.1%}" for tally in tallies))
        for size, tally in zip(sizes, tallies, strict=True):
            if not 0.91 <= tally.coverage(name) <= 0.99:
                yield f"{name}, {size} people: {tally.coverage(name):.1%}"


def main(seed=SEED):
    return run_check(check, seed)
