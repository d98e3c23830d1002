"""Dense LD among a few neighbouring variables of one score, for solving and for noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from portab.arrays import Floats, Indices
from portab.ld.borrowing import counterfactual_correlations
from portab.ld.population import correlations, read_panels
from portab.ld.sweep import Survey, Sweep
from portab.model import clusters
from portab.model.entries import population_of
from portab.parallel import Workers
from portab.study.selection import shared_samples
from portab.study.study import Study

_SMALLEST_LIMIT = 4


@dataclass(frozen=True)
class LocalLd:
    """Rows are places in `variables`. Genotypes are read only once something is asked."""

    study: Study
    sweep: Sweep
    variables: Indices
    per_sd: bool
    workers: Workers
    labels: Indices  # of each variable's block

    def population(self, side: str) -> int:
        return population_of(side, len(self.study.selections))

    @cached_property
    def _survey(self) -> Survey:
        return self.sweep.describe(self.variables)

    @cached_property
    def usable(self) -> Indices:
        return np.flatnonzero(self._survey.usable[self.variables])

    @cached_property
    def loci(self) -> Indices:
        return self.study.loci(self.variables)

    @cached_property
    def freedom(self) -> list[float]:
        """Of each population's LD."""
        return [(x.size or np.inf) - 1 - x.covariate_count for x in self.study.selections]

    @cached_property
    def overlaps(self) -> Floats:
        """[p, b]: the share of b's samples that p holds."""
        selections = self.study.selections
        shares = [len(shared_samples(selections)[0]) / (x.size or np.inf) for x in selections]
        return np.maximum(np.eye(len(selections)), shares)

    @cached_property
    def store_blocks(self) -> list[str]:
        names = (selection.blocks_name for selection in self.study.selections)
        return [name.strip().lower() for name in names if name]

    def sd(self, side: str) -> Floats:
        moments = self._survey.moments[self.population(side)].take(self.variables)
        return clusters.solving_sd(moments, self.study.rules.hwe, self.per_sd)

    def clusters(self, among: Indices, most: int, least_gap: int) -> list[Indices]:
        blocks_suffice = self.study.blocks.follows_ld or set(self.store_blocks) - {"chrom", "none"}
        gap = None if blocks_suffice else clusters.INDEPENDENT_BP
        return clusters.find_clusters(self.loci, self.labels, among, gap, most, least_gap)

    def limit(self, most: int, samples_each: int) -> int:
        """The size of a cluster whose LD the panels can estimate."""
        sizes = [selection.size for selection in self.study.selections if selection.size]
        return max(_SMALLEST_LIMIT, min([most, *(size // samples_each for size in sizes)]))

    def correlations(self, rows: Indices) -> Floats:
        """[a, b, rows, rows], for each counterfactual."""
        variables, populations = self.variables[rows], self.sweep.populations
        panels = read_panels(populations, variables)
        own = [
            correlations(population, variables, panel)
            for population, panel in zip(populations, panels, strict=True)
        ]
        measurable = [self.study.rules.measurable(panel.moments) for panel in panels]
        return counterfactual_correlations(own, measurable)
