"""The split from a GWAS, and the forecast, against the split of the true causal effects.

`python -m tests.verify.causal [SEED]`. A study has 500 loci. The whole grid has 128 of them, each
with two effect correlations, so a seed runs a quarter in which every level of every factor is
equally frequent. Any four consecutive seeds run it all.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from portab.model import causal
from tests.support.causal_arrays import estimates
from tests.verify.causal_studies import Study, run_studies, simulate_loci
from tests.verify.causal_traits import SCORES, TERMS, Trait
from tests.verify.tally import has_real_data, show, show_header

SEED = 409  # the constants were tuned on others
DENSITIES, POWERS, TARGETS = (1, 4, 20, 100), (0.75, 0.0), ("AFR", "EAS")
# The mean error of release 0.1's forecast from weights, over 16 cells of this grid for each score.
EARLIER_ERROR = {"dense": 0.036, "C+T": 0.040, "array hits": 0.048, "sequence hits": 0.170}


def plan(genotypes, seed):
    turn = seed + (genotypes == "chr20")
    for row, density in enumerate(DENSITIES):
        trait = Trait(density, POWERS[(row + turn) % 2])
        grid = [
            Study(trait, score, TARGETS[(column + row // 2 + turn // 2) % 2], "gwas", (1.0, 0.7))
            for column, score in enumerate(SCORES)
        ]
        yield from grid
        equal = [replace(study, correlations=(1.0,)) for study in grid]
        if (row + turn // 2) % 2:
            yield from (replace(study, evidence="weights") for study in equal)
            if density <= 4:
                yield replace(equal[0], evidence="weights", score="fine-mapped")
        if genotypes == "coalescent" and row == seed % 4:
            yield from (replace(study, target="EUR again") for study in equal)
            for evidence in ("gwas of the panel", "HapMap3 gwas", "independent gwas"):
                yield from (replace(study, evidence=evidence) for study in equal[::2])


@dataclass(frozen=True)
class Cell:
    genotypes: str
    study: Study
    correlation: float
    found: dict
    truth: dict
    verdict: str
    wang: float

    def error(self, term):
        """As a share of the source's true accuracy."""
        unit = 1 if term == "forecast" else self.truth["source"]
        return (self.found[term].value - self.truth[term]) / unit

    def half_width(self, term):
        unit = 1 if term == "forecast" else self.truth["source"]
        return (self.found[term].high - self.found[term].low) / 2 / unit

    def holds(self, term):
        return self.found[term].low <= self.truth[term] <= self.found[term].high


def cells_of(genotypes, results):
    for study, result in results.items():
        for correlation, sums in result.sums.items():
            found, truth = estimates(sums, result.evidence), result.truth[correlation]
            verdict = causal.training_verdict(sums, result.evidence) if sums.training.any() else ""
            yield Cell(genotypes, study, correlation, found, truth, verdict, result.wang)


def show_cells(cells):
    """Each error with its interval's half-width, and a star where the interval misses."""
    names = "Genotypes", "Causal", "Power", "Score", "Target", "Evidence", "Correlation"
    show_header(*names, "source", *TERMS, "forecast", "True forecast")
    for cell in cells:
        study = cell.study
        errors = [
            f"{cell.error(term):+.3f} ± {cell.half_width(term):.3f}{'*' * (not cell.holds(term))}"
            if study.evidence != "weights" or term == "forecast"
            else ""
            for term in ("source", *TERMS, "forecast")
        ]
        design = study.trait.causal, study.trait.power, study.score, study.target, study.evidence
        show(cell.genotypes, *design, cell.correlation, *errors, f"{cell.truth['forecast']:.2f}")


def check_terms(cells):
    grid = [x for x in cells if x.study.evidence == "gwas" and x.study.target in TARGETS]
    groups = {"Two GWAS": grid} | {
        score: [cell for cell in grid if cell.study.score == score] for score in SCORES
    }
    groups["One population"] = [cell for cell in cells if cell.study.target not in TARGETS]
    for evidence in ("gwas of the panel", "HapMap3 gwas", "independent gwas"):
        groups[evidence] = [cell for cell in cells if cell.study.evidence == evidence]
    held = (f"Holds `{term}`" for term in TERMS)
    show_header("Studies", "Cells", "Mean error", "Worst", *held, "Half-width of `effects` (most)")
    for name, group in groups.items():
        errors = np.abs([[cell.error(term) for term in TERMS] for cell in group])
        coverage = np.mean([[cell.holds(term) for term in TERMS] for cell in group], axis=0)
        widths = [cell.half_width("effects") for cell in group]
        show(
            name, len(group), f"{errors.mean():.3f}", f"{errors.max():.3f}",
            *(f"{share:.0%}" for share in coverage), f"{np.median(widths):.2f} ({max(widths):.2f})",
        )  # fmt: skip
        if name == "Two GWAS":
            if errors.mean() > 0.03:
                yield f"a mean error of {errors.mean():.3f}"
            if coverage.min() < 0.9:
                yield f"a term's coverage is {coverage.min():.0%}"
            if np.median(widths) >= 0.15:
                yield f"`effects` has a half-width of {np.median(widths):.2f}"
        elif name in SCORES and coverage.mean() < 0.85:
            yield f"{name}: coverage of {coverage.mean():.0%}"
        elif name == "One population":
            worst = max(
                abs(x.found[term].value) / x.truth["source"] for x in group for term in TERMS
            )
            if worst > 0.05:
                yield f"one population on both sides has a term of {worst:.3f}"
    for cell in cells:
        if cell.study.evidence == "weights":
            continue
        if any(abs(cell.error(term)) > 0.1 and not cell.holds(term) for term in TERMS):
            yield f"{cell.genotypes}, {cell.study}: an error over 0.1 that its interval misses"
        if (cell.verdict == "trained") == (cell.study.evidence == "independent gwas"):
            yield f"{cell.genotypes}, {cell.study}: the test of training says '{cell.verdict}'"


def check_forecasts(cells):
    cells = [cell for cell in cells if cell.correlation == 1 and cell.study.target in TARGETS]
    show_header("Evidence", "Score", "Cells", "Mean error", "Worst", "Holds", "Width", "`wang`")
    for evidence in ("gwas", "weights"):
        own = [cell for cell in cells if cell.study.evidence == evidence]
        for score in (*SCORES, "fine-mapped"):
            if group := [cell for cell in own if cell.study.score == score]:
                errors = np.abs([cell.error("forecast") for cell in group])
                wang = np.mean([abs(cell.wang - cell.truth["forecast"]) for cell in group])
                show(
                    evidence, score, len(group), f"{errors.mean():.3f}", f"{errors.max():.3f}",
                    f"{np.mean([cell.holds('forecast') for cell in group]):.0%}",
                    f"{2 * np.median([cell.half_width('forecast') for cell in group]):.2f}",
                    "" if np.isnan(wang) else f"{wang:.3f}",
                )  # fmt: skip
    hits = [cell for cell in cells if not np.isnan(cell.wang)]
    wang = sum(abs(cell.wang - cell.truth["forecast"]) for cell in hits)
    if sum(abs(cell.error("forecast")) for cell in hits) > wang / 3:
        yield "the forecast from a GWAS has over a third of `wang`'s error"
    alone = [cell for cell in cells if cell.study.evidence == "weights"]
    if (coverage := np.mean([cell.holds("forecast") for cell in alone])) < 0.9:
        yield f"the forecast from weights has a coverage of {coverage:.0%}"
    known = [cell for cell in alone if cell.study.score in EARLIER_ERROR]
    if sum(abs(x.error("forecast")) - EARLIER_ERROR[x.study.score] for x in known) > 0:
        yield "the forecast from weights is worse than it was"


def simulate(seed):
    cells = []
    for genotypes in ("coalescent", "chr20")[: 1 + has_real_data()]:
        studies = list(plan(genotypes, seed))
        cells += cells_of(genotypes, run_studies(simulate_loci(genotypes, studies, seed), studies))
    return cells


def judge(cells):
    missed = []
    for check in (check_terms, check_forecasts):
        print()
        missed += check(cells)
    print("", *(f"Missed: {target}" for target in missed), sep="\n")
    return 1 if missed else 0


def main(seed=SEED):
    cells = simulate(seed)
    show_cells(cells)
    return judge(cells)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
