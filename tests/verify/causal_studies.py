"""Run portab's estimators on simulated loci, each of which is one window of a chromosome.

This is `chromosome_sums` with its loops turned inside out, so that the loci of one panel share
its directions, and the scores of one locus its posterior. A test holds the two together.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from portab.model import causal
from portab.model.causal import forms
from portab.model.causal.chromosome import SURVEYED_WINDOWS, window_sums
from portab.model.causal.directions import find_directions
from portab.model.causal.from_gwas import GwasEffects, fit_prior
from portab.model.causal.from_weights import WeightEffects, Weighting
from portab.model.causal.inputs import Window
from portab.model.causal.sums import MEASURED, total
from tests.support.causal_arrays import as_sample
from tests.support.forecast_arrays import accuracy, wang_sums
from tests.verify import causal_traits as traits
from tests.verify.causal_genomes import PANELS, People, block

CHROMOSOMES = 4
TARGET_SIZE, INDEPENDENT_SIZE = 0.5, 0.1  # of a GWAS, against the one that trains the scores


@dataclass(frozen=True)
class Study:
    trait: traits.Trait
    score: str
    target: str  # a panel's name
    # "gwas", "HapMap3 gwas", "independent gwas", "gwas of the panel" or "weights"
    evidence: str = "gwas"
    correlations: tuple = (1.0,)  # of the two populations' effects

    @property
    def is_compared_with_wang(self):
        return (
            self.score.endswith("hits") and self.evidence == "gwas" and PANELS[self.target] != "EUR"
        )


@dataclass
class Result:
    evidence: causal.Evidence = None
    sums: dict = field(default_factory=dict)  # by correlation
    truth: dict = field(default_factory=dict)
    wang: float = np.nan  # the comparator's forecast


class Stretch:
    """A block's populations, which its panels share."""

    def __init__(self, genotypes, number):
        self.block, self.key = block(genotypes, number), (genotypes, number)
        self.population = cache(self.block.population)


class Loci:
    """The loci of some studies that share a stretch and panels: their GWAS, scores and true forms.

    A real panel's chance LD differs from locus to locus, so only a few loci share one.
    """

    def __init__(self, stretch, number, studies, count, seed):
        self.positions, self._array = stretch.block.positions, stretch.block.array
        self.directions = cache(self._directions)
        self.source_gwas, self.target_gwas, self.weights, self.forms = {}, {}, {}, {}
        trainer = cache(lambda name: traits.Trainer(people(name), self._array))

        @cache
        def people(name):
            panel = name.removeprefix("panel ")
            return stretch.population(name) if panel == name else People.of(self.panels[panel])

        def stream(*key):
            """So that a study's draws do not depend on which others are run."""
            words = repr((stretch.key, number, *key)).encode()
            return np.random.default_rng([seed, *words])

        @cache
        def effects(trait, correlation=1.0):
            own, other = traits.draw_effects(people("EUR"), trait, count, stream(trait))
            return correlation * own + np.sqrt(1 - correlation**2) * other

        @cache
        def gwas(trait, name, size, correlation=1.0):
            rng = stream(trait, name, size, correlation)
            return traits.run_gwas(people(name), effects(trait, correlation), rng, size)

        @cache
        def weights(trait, name, score):
            if score == "fine-mapped":
                return traits.fine_mapped(people(name), effects(trait), gwas(trait, name, 1.0))
            return trainer(name)(score, gwas(trait, name, 1.0), trait)

        self.panels = stretch.block.panels(stream("panels"))
        for study in studies:
            trait, names = study.trait, ["EUR", PANELS[study.target]]
            if study.evidence == "gwas of the panel":
                names = ["panel EUR", f"panel {study.target}"]
            size = INDEPENDENT_SIZE if study.evidence == "independent gwas" else 1.0
            self.source_gwas[study] = gwas(trait, names[0], size)
            self.weights[study] = weights(trait, names[0], study.score)
            partners = [self.weights[study], effects(trait)]
            partners += [effects(trait, correlation) for correlation in study.correlations]
            self.forms[study] = traits.true_forms([*map(people, names)], partners[0], partners)
            self.target_gwas[study] = [
                gwas(trait, names[1], TARGET_SIZE, correlation)
                for correlation in study.correlations
            ]

    @cached_property
    def samples(self):
        return {name: as_sample(dosages) for name, dosages in self.panels.items()}

    def free_memory(self):
        vars(self).pop("samples", None)
        self.directions.cache_clear()

    def gwas(self, study, locus):
        effects, errors = self.source_gwas[study]
        if study.evidence == "HapMap3 gwas":
            errors = np.where(np.isin(np.arange(len(errors)), self._array), errors, np.nan)
        return causal.Gwas(effects[locus], errors)

    def _directions(self, errors):
        errors = np.frombuffer(errors, np.float32).astype(float)
        return find_directions(self.samples["EUR"], causal.Gwas(0 * errors, errors))

    def observe(self, study, locus):
        gwas = self.gwas(study, locus)
        directions = self.directions(gwas.standard_errors.astype(np.float32).tobytes())
        return directions.observe(self.samples["EUR"], gwas)


def _kind(places, study):
    loci, weights = [], []
    for number, (own, locus) in enumerate(places):
        loci.append(number << 32 | own.positions)
        weights.append(own.weights[study][locus])
    return causal.choose_kind(np.concatenate(loci), np.concatenate(weights))


def _weighting(places, study, kind):
    if kind == "dense":
        return Weighting(None)
    positions, per_sd = [], []
    for number, (own, locus) in enumerate(places):
        weights = own.weights[study][locus]
        positions.append(own.positions[weights != 0] + 1 + number * 3 * causal.WIDTH)
        per_sd.append((weights * own.samples["EUR"].sd)[weights != 0])
    return Weighting.of_selected(np.concatenate(positions), np.concatenate(per_sd))


def _locus_sums(own, locus, number, study, from_gwas, weighting):
    """For each of the study's correlations."""
    weights, positions = own.weights[study][locus], own.positions
    samples = own.samples["EUR"], own.samples[study.target]
    window = Window(1, np.arange(len(positions)), slice(None), slice(None))
    from_weights = None
    if weighting and (weights * samples[0].sd).any():
        from_weights = WeightEffects(samples[0], weights, weighting)
    targets = [causal.Gwas(effects[locus], errors) for effects, errors in own.target_gwas[study]]
    sides = [own.gwas(study, locus) if from_gwas else None, targets[0]]
    loci, posteriors = number << 32 | positions, (from_gwas, from_weights)
    yield (sums := window_sums(window, loci, samples, weights, posteriors, sides, True))
    for gwas in targets[1:]:
        measured = forms.measured(samples[1], gwas, weights, window, 0 * weights, True)
        values, influence = sums.values.copy(), sums.target_influence.copy()
        values[0, MEASURED][1], influence[MEASURED][1] = measured.value, measured.influence
        yield replace(sums, values=values, target_influence=influence)


def _chromosome_sums(places, evidence):
    """For studies that share a trait and a source GWAS, the parts of each correlation's sums."""
    first, parts = next(iter(evidence)), {study: [] for study in evidence}
    if has_gwas := evidence[first].has_gwas:
        surveyed = causal.thin(np.arange(len(places)), SURVEYED_WINDOWS)
        prior = fit_prior([own.observe(first, i) for own, i in (places[n] for n in surveyed)])
    weightings = {
        study: _weighting(places, study, own.kind)
        for study, own in evidence.items()
        if own.uses_weights
    }
    for number, (own, locus) in enumerate(places):
        scored = [study for study in evidence if own.weights[study][locus].any()]
        from_gwas = None
        if has_gwas and scored:
            from_gwas = GwasEffects(own.samples["EUR"], *own.observe(first, locus), prior)
        for study in scored:
            sums = _locus_sums(own, locus, number, study, from_gwas, weightings.get(study))
            parts[study].append(list(sums))
    return {study: [*map(total, zip(*own, strict=True))] for study, own in parts.items() if own}


def _wang_values(places, study):
    return sum(
        wang_sums(
            own.samples["EUR"], own.samples[study.target], weights, own.positions, False
        ).values
        for own, locus in places
        if (weights := own.weights[study][locus]).any()
    )


def simulate_loci(genotypes, studies, seed, blocks=20, panels=5, loci=5):
    """The `Loci` and the number in it of each locus."""
    places = []
    for stretch in (Stretch(genotypes, number) for number in range(blocks)):
        for own in [Loci(stretch, number, studies, loci, seed) for number in range(panels)]:
            places += [(own, locus) for locus in range(loci)]
    return places


def run_studies(places, studies):
    """Each study's `Result`."""
    results, groups = {}, {}
    for study in studies:
        has_gwas, independent = study.evidence != "weights", study.evidence == "independent gwas"
        results[study] = Result(causal.Evidence(_kind(places, study), has_gwas, independent))
        groups.setdefault((study.trait, study.evidence), {})[study] = results[study].evidence
    parts = {study: [] for study in studies}
    wang = {study: 0 for study in studies if study.is_compared_with_wang}
    size = len(places) // CHROMOSOMES
    for chromosome in (places[start : start + size] for start in range(0, len(places), size)):
        for group in groups.values():
            for study, sums in _chromosome_sums(chromosome, group).items():
                parts[study].append(sums)
        for study in wang:
            wang[study] += _wang_values(chromosome, study)
        for own, _ in chromosome:
            own.free_memory()
    for study, result in results.items():
        by_correlation = map(total, zip(*parts[study], strict=True))
        result.sums = dict(zip(study.correlations, by_correlation, strict=True))
        variance, source, *targets = sum(own.forms[study] for own, locus in places if not locus)
        for correlation, target in zip(study.correlations, targets, strict=True):
            result.truth[correlation] = traits.true_split(variance, source, target)
        if study in wang:
            result.wang = accuracy(wang[study])
    return results
