"""One pass over the genotypes for all scores, giving sums that shards can add."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from portab.arrays import Array, Floats, Indices, distinct
from portab.genome import positions_of
from portab.ld.forms import FILLED_SD, Forms, own_scores, symmetric_product
from portab.ld.sweep import BlockSums, Sweep
from portab.model import borrowed
from portab.model.noise import BlockNoise, clusters_by_block, within_solved
from portab.model.questions import SIDES, error_of, make_forms
from portab.model.spec import Spec
from portab.runs.evidence import Evidence
from portab.runs.study import Study

REGION_BP = 1_000_000
_DRAWS_AT_ONCE = 32


@dataclass
class Measurement:
    """One score's sums. Errors are [a, b, sides with effects, ...], net of noise."""

    evidence: Evidence
    sums: dict[str, Array] = field(default_factory=dict)
    block_rows: list[Indices] = field(default_factory=list)  # the usable places of each block
    block_errors: list[Floats] = field(default_factory=list)
    variant_errors: list[Floats] = field(default_factory=list)  # like `block_rows`, if asked for
    regions: list[Floats] = field(default_factory=list)  # rows of first, last, variants, errors

    def located_errors(self) -> list[Floats]:
        return [*self.block_errors, *self.variant_errors, *(each[:, 3:] for each in self.regions)]

    def add(self, name: str, value: Array | float) -> None:
        if name in self.sums:
            self.sums[name] += value
        else:
            self.sums[name] = np.array(value, float)


class _Collector:
    def __init__(
        self, study: Study, spec: Spec, sweep: Sweep, evidence: Evidence, *, plain: bool
    ) -> None:
        """A `plain` one finds values alone, as draws and resamples need."""
        request = study.request
        self.study, self.spec, self.sweep = study, spec, sweep
        self.result = Measurement(evidence)
        self.forms = make_forms(
            spec.entries,
            evidence.variables,
            evidence.vectors,
            request.scale_name,
            spec.populations,
            pulls=evidence.is_noisy or bool(request.per_variant),
            influence=spec.intervals and spec.has_individuals and not plain,
        )
        self._clusters = clusters_by_block(evidence.clusters, sweep.labels[evidence.variables])
        self._sides = [x for x in SIDES if {f"error:{x}", f"genetic:{x}"} & set(spec.entries)]
        size, add = spec.populations, self.result.add
        add("blocks", 0)
        add("within", np.zeros((size, size, len(spec.entries))))
        for p, samples in enumerate(spec.sizes) if spec.has_individuals else ():
            add(
                f"scores.{p}", np.zeros((1 if size == 1 else 3, self.forms.projected, samples or 0))
            )
            if self.forms.influence:
                add(f"influence.{p}", np.zeros((size, size, len(spec.entries), samples or 0)))

    def add(self, block: BlockSums) -> None:
        result, variables = self.result, self.forms.variables[block.rows]
        result.add("blocks", 1)
        result.add("within", block.values)
        for p, scores in enumerate(block.scores) if self.spec.has_individuals else ():
            result.add(f"scores.{p}", scores)
        for p, influence in enumerate(block.influence):
            result.add(f"influence.{p}", influence)
        values, shares = block.values, None
        if self.forms.pulls:
            scales, columns, pulls = block.by_variant()
            shares = np.zeros((*values.shape, len(variables)))
            for number, entry in enumerate(self.forms.entries):
                if not entry.diagonal:
                    shares[:, :, number] = symmetric_product(columns[:, None], pulls, entry)
            if self.forms.influence and self.spec.populations == 2:
                self._add_borrowed(block, columns, shares)
            if result.evidence.is_noisy:
                bias = self._noise(block.rows, scales, columns, pulls)
                values, shares = values - bias.sum(axis=-1), shares - bias
        if self._sides:
            self._locate(
                block.rows, self._errors(values), None if shares is None else self._errors(shares)
            )

    def _add_borrowed(self, block: BlockSums, columns: Floats, shares: Floats) -> None:
        variables = self.forms.variables[block.rows]
        moments = [each.take(variables) for each in self.sweep.moments]
        measurable = [self.sweep.rules.measurable(each) for each in moments]
        thin = np.flatnonzero(~(measurable[0] & measurable[1]) & self.sweep.usable[variables])
        if not len(thin):
            return
        columns, own_shares = columns[..., thin], shares[..., thin][[0, 1], [0, 1]]
        links = borrowed.links(self.forms.entries, columns, own_shares, block.scores)
        varies = [each.varies[thin] for each in moments]
        for name, value in borrowed.tally(*links, varies, [x[thin] for x in measurable]).items():
            self.result.add(name, value)

    def _errors(self, values: Floats) -> Floats:
        named = {name: values[:, :, number] for number, name in enumerate(self.spec.entries)}
        return np.stack([error_of(named, side) for side in self._sides], axis=2)

    def _noise(self, rows: Indices, scales: Floats, columns: Floats, pulls: Floats) -> Floats:
        result, evidence, request = self.result, self.result.evidence, self.study.request
        clusters = self._clusters.get(self.sweep.labels[evidence.variables[rows[0]]], [])
        pulls = within_solved(clusters, rows, columns[:, : self.forms.projected], pulls)
        noise = BlockNoise(self.forms, list(evidence.vectors), rows, scales, pulls)
        for each in evidence.independent:
            noise.add_independent(each)
        for cluster in clusters:
            noise.add_cluster(cluster)
            for side, solution in cluster.solutions.items() if self.forms.influence else ():
                population = self.sweep.populations[solution.population]
                panel = population.panel(evidence.variables[cluster.rows])
                hwe = self.sweep.rules.hwe
                influence = noise.solve_influence(side, cluster, panel, hwe, request.per_sd)
                result.add(f"solve.{solution.population}", influence)
        result.add("bias", noise.bias.sum(axis=-1))
        result.add("noise_linear", noise.linear)
        result.add("noise_quadratic", noise.quadratic)
        return noise.bias

    def _locate(self, rows: Indices, errors: Floats, shares: Floats | None) -> None:
        """Keep where the error lies: by megabase if variants' shares are known, else by block."""
        result, request, variables = self.result, self.study.request, self.forms.variables[rows]
        usable, loci = self.sweep.usable[variables], self.study.loci[variables]
        if request.per_block or request.per_variant:
            result.block_rows.append(rows[usable])
            result.block_errors.append(errors)
        if request.per_variant and shares is not None:
            result.variant_errors.append(shares[..., usable])
        if shares is None and self.spec.one_block and self.spec.has_individuals:
            return  # the whole genome is no region
        starts = loci - (positions_of(loci) - 1) % REGION_BP
        if shares is None:
            edges = [starts[usable].min(), starts[usable].max() + REGION_BP - 1]
            result.regions.append(np.array([[*edges, usable.sum(), *errors.ravel()]]))
            return
        windows = distinct(starts)
        places = np.searchsorted(windows, starts)
        totals = [np.bincount(places, each) for each in (usable, *shares.reshape(-1, len(rows)))]
        result.regions.append(
            np.column_stack([windows, windows + REGION_BP - 1, *totals])[totals[0] > 0]
        )


def _run(
    sweep: Sweep, collectors: Sequence[_Collector], step: str, extra: Sequence[Forms] = ()
) -> list[list[Floats]]:
    """Returns each population's whole score under each of the `extra` forms."""
    totals = [[np.zeros(size or 0) for size in collectors[0].spec.sizes] for _ in extra]
    for block in sweep.blocks([*(each.forms for each in collectors), *extra], step):
        for number, sums in block.items():
            if number < len(collectors):
                collectors[number].add(sums)
                continue
            for total, scores in zip(totals[number - len(collectors)], sums.scores, strict=True):
                total += own_scores(scores)[0]
    return totals


def measure(
    study: Study, spec: Spec, sweep: Sweep, evidence: Sequence[Evidence], *, plain: bool = False
) -> list[Measurement]:
    request = study.request
    collectors = [_Collector(study, spec, sweep, each, plain=plain) for each in evidence]
    observed = []
    for each in evidence if request.phenotypes else ():
        forms = make_forms(
            ["score"],
            each.variables,
            {"weights": each.vectors["weights"]},
            request.scale_name,
            spec.populations,
        )
        # A measured trait meets the score as people compute it, with missing calls filled.
        observed.append(
            replace(forms, scaled_by=[FILLED_SD]) if request.scale_name == "raw" else forms
        )
    scores = _run(sweep, collectors, "Reading genotypes", observed)
    results = [each.result for each in collectors]
    for result, totals in zip(results, scores, strict=False):
        result.sums |= {f"observed.{p}": total for p, total in enumerate(totals)}
    if not plain:
        _add_whole_influence(study, spec, sweep, collectors)
        for result in results:
            _add_draws(study, spec, sweep, result)
    return results


def _add_whole_influence(
    study: Study, spec: Spec, sweep: Sweep, collectors: Sequence[_Collector]
) -> None:
    """Where D is not the sample's own, whole-sample influence needs R u over all blocks at once."""
    several = [
        each for each in collectors if each.forms.influence and each.result.sums["blocks"] > 1
    ]
    if not several or not (sweep.rules.hwe or sweep.rules.standardized):
        return
    whole = Sweep(
        sweep.populations, np.zeros_like(sweep.labels), sweep.rules, study.workers, sweep.usable
    )
    for block in whole.blocks([each.forms for each in several], "Whole-sample intervals"):
        for number, sums in block.items():
            for p, influence in enumerate(sums.influence):
                several[number].result.add(f"whole_influence.{p}", influence)


def _add_draws(study: Study, spec: Spec, sweep: Sweep, result: Measurement) -> None:
    """Measure each posterior draw. The errors by block, variant and region become their means."""
    evidence = result.evidence
    count = max(map(len, evidence.draws.values()), default=0)
    found: dict[str, list[Array]] = {}
    for errors in result.located_errors() if count else ():
        errors[...] = 0
    for start in range(0, count, _DRAWS_AT_ONCE):
        collectors = []
        for number in range(start, min(count, start + _DRAWS_AT_ONCE)):
            vectors = evidence.vectors | {
                side: each[number] for side, each in evidence.draws.items()
            }
            collectors.append(
                _Collector(study, spec, sweep, replace(evidence, vectors=vectors), plain=True)
            )
        _run(sweep, collectors, f"Posterior draws from {start + 1} of {count}")
        for draw in (each.result for each in collectors):
            for name, value in draw.sums.items():
                found.setdefault(f"draws.{name}", []).append(value)
            for mean, part in zip(result.located_errors(), draw.located_errors(), strict=True):
                mean += part / count
    result.sums |= {name: np.array(values) for name, values in found.items()}
