"""One source and one target, with the scores and effects aligned to both."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

import numpy as np

from portab.align.scores import AlignedScore, align_score
from portab.align.search import Search
from portab.align.variables import Counted, Located
from portab.arrays import Array, Indices, ranks
from portab.genome import chromosomes_of
from portab.genotypes.variants import Variants
from portab.ld.blocks import Blocks, refine
from portab.ld.forms import Rules
from portab.ld.population import Population
from portab.ld.sweep import Sweep
from portab.model.entries import SIDES
from portab.parallel import Workers
from portab.study.evidence import Pairing, score_names
from portab.study.inputs import Inputs
from portab.study.nearby import Nearby, within_source_gwas
from portab.study.needs import SHARED
from portab.study.per_allele import made_per_allele
from portab.study.selection import Selection
from portab.study.unestimated import rare_and_unestimated


@dataclass(frozen=True, eq=False)
class Study:
    """`scores` refer to the variables, which `populations` can count.

    `selections`, `searches`, `counted` and `populations` have an item for each side.
    """

    selections: Sequence[Selection]
    searches: Sequence[Search]
    counted: Sequence[Counted]
    populations: Sequence[Population]
    labels: Array  # of each variable's block
    scores: Sequence[AlignedScore]
    nearby: Nearby | None
    nearby_rows: Mapping[str, Located]  # each score's rows among the nearby variables, by its name
    blocks: Blocks
    blocks_name: str
    rules: Rules
    chromosome: int | None
    warnings: Sequence[str]

    @property
    def sides(self) -> list[str]:
        return [selection.side for selection in self.selections]

    @property
    def variants(self) -> Variants:
        """The target's."""
        return self.searches[-1].variants

    @property
    def has_individuals(self) -> bool:
        return all(selection.has_individuals for selection in self.selections)

    @property
    def variable_count(self) -> int:
        return len(self.labels)

    def loci(self, variables: Array | slice) -> Indices:
        """In the target."""
        return self.variants.loci[self.counted[-1].variant[variables]]

    def in_scope(self, variables: Indices) -> Indices | slice:
        """The places of the variables on the chromosome asked for."""
        if self.chromosome is None:
            return slice(None)
        return np.flatnonzero(chromosomes_of(self.loci(variables)) == self.chromosome)


def align_targets(targets: Sequence[Inputs], workers: Workers) -> list[Study]:
    """Their studies share the source's population and, with equal evidence, the aligned scores."""
    studies: list[Study] = []
    populations: dict[Selection, Population] = {}
    for number, inputs in enumerate(targets):
        for selection, counted in zip(inputs.selections, inputs.counted, strict=True):
            if selection not in populations:
                populations[selection] = selection.population(counted)
        own = [populations[selection] for selection in inputs.selections]
        needs_genotypes = any(
            table.per_genotype_sd
            or (table.kind == "marginal" and not inputs.needs.keeps_unestimated)
            for table in inputs.located
        )
        if number and inputs.pairings == targets[number - 1].pairings and not needs_genotypes:
            warnings = list(dict.fromkeys(_warnings(inputs, inputs.selections)))
            people = inputs.selections
            studies.append(
                replace(studies[-1], selections=people, populations=own, warnings=warnings)
            )
        else:
            studies.append(_align(inputs, own, workers))
    return studies


def _align(inputs: Inputs, populations: Sequence[Population], workers: Workers) -> Study:
    selections = inputs.selections
    variants = inputs.searches[-1].variants
    loci = variants.loci[inputs.counted[-1].variant]
    paired = list(zip(selections, inputs.counted, strict=True))
    bound = [selection.block_labels(counted) for selection, counted in paired]
    labelings = [labels for labels in bound if labels is not None]
    names = [selection.blocks_name for selection in selections if selection.blocks_name]
    if inputs.blocks_are_given or not labelings:
        labelings.append(inputs.blocks.labels(loci))
        names.append(inputs.blocks.name)

    labels = ranks(refine(labelings))
    sweeps = {
        selection.side: Sweep([population], labels, inputs.rules, workers)
        for selection, population in zip(selections, populations, strict=True)
    }
    located = inputs.located if inputs.per_sd else made_per_allele(inputs, sweeps, loci)

    def aligner(name: str, pairing: Pairing) -> Callable[[], AlignedScore]:
        """Reading genotypes takes the workers, so it comes before the work that they are given."""
        effects = {role: located[table] for role, table in pairing.effects.items()}
        if shared := effects.pop(SHARED, None):
            effects = dict.fromkeys(SIDES, shared) | effects
        effects = {side: table for side, table in effects.items() if side in inputs.needs.effects}
        score = within_source_gwas(located[pairing.score], loci, inputs.nearby)
        keeps = inputs.needs.keeps_unestimated
        rare = (
            {} if keeps else rare_and_unestimated(score, effects, sweeps, loci, inputs.chromosome)
        )
        sizes = len(loci), len(variants)
        return partial(
            align_score, name, score, effects, *sizes, keeps_unestimated=keeps, rare=rare
        )

    named = list(zip(score_names(inputs.pairings), inputs.pairings, strict=True))
    nearby = inputs.nearby
    return Study(
        selections=selections,
        searches=inputs.searches,
        counted=inputs.counted,
        populations=populations,
        labels=labels,
        scores=list(workers.map(operator.call, list(starmap(aligner, named)))),
        nearby=inputs.nearby,
        nearby_rows={name: nearby.scores[pairing.score] for name, pairing in named if nearby},
        blocks=inputs.blocks,
        blocks_name=" and ".join(dict.fromkeys(names)),
        rules=inputs.rules,
        chromosome=inputs.chromosome,
        warnings=list(dict.fromkeys(_warnings(inputs, selections))),
    )


def _warnings(inputs: Inputs, selections: Sequence[Selection]) -> Iterator[str]:
    for selection in selections:
        yield from selection.warnings
    yield from inputs.warnings
    for selection in selections:
        if selection.assumes_independence:
            yield (
                f"{selection.origin.name} was made with --assume-independent, so its unlisted "
                "correlations are assumed to be 0. Real LD there makes the totals and ld wrong."
            )
