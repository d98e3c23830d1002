"""From sums to the report, in the same way for a single run and for merged shards."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from portab.arrays import Array, Floats, groups
from portab.errors import InputError
from portab.genome import chromosomes_of, positions_of
from portab.model.attribution import attribute, every_order, two_factors
from portab.model.diagnostics import DOSAGE_RATIO_LIMIT, Diagnostics, variance_ratios
from portab.model.estimates import Estimates
from portab.model.metrics import Metrics, forecast_factors
from portab.model.quantities import is_one_block
from portab.model.questions import SIDES
from portab.model.spec import Spec
from portab.model.uncertainty import evaluate
from portab.report.document import Report
from portab.runs import forecast_checks, remarks
from portab.runs.details import error_terms
from portab.runs.evidence import MOST_AT_EDGES, share_at_edges, solve_counts, why_unidentified
from portab.runs.overlap import check_overlap, is_gated, lost_part_variances, summarise_table
from portab.runs.shards import LISTED, Partial


def refuse_unidentified(name: str, sums: Mapping[str, Array]) -> None:
    if reason := why_unidentified(sums):
        raise InputError(
            f"{name}: {reason}. For a dense score, use portab forecast for frequency and LD, and "
            "portab error for what the GWAS does identify. A clumped score may only need --blocks "
            "with a file of LD blocks."
        )


def summarise(partial: Partial) -> Report:
    context = partial.context
    spec = Spec(**context["spec"])
    scores = [_Summary(partial, spec, number) for number in range(len(partial.sums))]
    warnings, notes = list(context["warnings"]), list(context["notes"])
    for each in scores:
        prefix = f"{each.name}: " if len(scores) > 1 else ""
        warnings += [prefix + line for line in each.warnings]
        notes += each.notes
    return Report.of(
        spec.command,
        rows=[row for each in scores for row in each.rows],
        scores=[each.details for each in scores],
        intervals=remarks.intervals(spec, context),
        warnings=warnings,
        notes=list(dict.fromkeys(notes + remarks.general(spec, context))),
        provenance=context["provenance"],
    )


class _Summary:
    def __init__(self, partial: Partial, spec: Spec, number: int) -> None:
        self.spec, self.sums, self.facts = (
            spec,
            partial.sums[number],
            partial.context["scores"][number],
        )
        self.name, self._provenance = self.facts["name"], partial.context["provenance"]
        self.rows: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.details: dict[str, Any] = {
            "name": self.name,
            "match": self._match(partial.records[number]),
        }
        self._checks = Diagnostics(self.sums, spec.sides)
        self.warnings = self._checks.warnings
        self._diagnose()
        if spec.command != "harmonize":
            self._estimate(partial.constants)
            options, effects = self._provenance["options"], self.facts["effects"]
            self.notes += remarks.effect_notes(effects, self.sums)
            self.warnings += remarks.effect_warnings(effects, self.sums, options["effect_errors"])
        self.details["diagnostics"] = self._checks.found

    def _match(self, records: Mapping[str, list[Any]]) -> dict[str, Any]:
        spec, tables = self.spec, {}
        for role, facts in self.facts["tables"].items():
            sums = {
                k.removeprefix(f"{role}."): x
                for k, x in self.sums.items()
                if k.startswith(f"{role}.")
            }
            tables[role] = summarise_table(facts, sums, records[f"lost.{role}"], spec.sides)
            if is_gated(role, facts):
                check_overlap(
                    tables[role],
                    self._provenance["options"]["min_overlap"],
                    spec.sides,
                    spec.command,
                )
            if "lost_part" in sums:
                kinds = [self._provenance["populations"][side]["kind"] for side in spec.sides]
                lengths = [
                    size or 0 if kind == "genotypes" else 1
                    for size, kind in zip(spec.sizes, kinds, strict=True)
                ]
                tables[role]["variance_of_lost_part"] = lost_part_variances(
                    sums["lost_part"], lengths, spec.sides
                )
        outside, in_one = map(int, self.sums["outside_score"])
        return {
            "variants": int(self.sums["check.variants"]),
            "variants_outside_score": outside,
            "outside_score_in_one_table": in_one,
            "tables": tables,
        }

    def _diagnose(self) -> None:
        spec, checks, options = self.spec, self._checks, self._provenance["options"]
        populations = [self._provenance["populations"][side] for side in spec.sides]
        fields = [each["genotype_field"] for each in populations]
        ratios = variance_ratios(self.sums, spec.populations)
        undecided = not (options["variance"] or options["per_sd"]) and spec.command != "harmonize"
        difference = ratios[0] - ratios[-1] if ratios[0] and ratios[-1] else 0.0
        if "DS" in fields and undecided and abs(difference) > DOSAGE_RATIO_LIMIT:
            raise InputError(
                f"{self.name}: the dosages vary {ratios[0]:.3f} times as much as Hardy-Weinberg "
                f"predicts in the source ({populations[0]['name']}) and {ratios[-1]:.3f} times in "
                f"the target ({populations[-1]['name']}). Unequal imputation quality would pass "
                "for a frequency difference. Choose --variance hwe to remove it, or --variance "
                "empirical to keep it."
            )
        checks.populations(spec.sizes, fields)
        roles = self.facts["tables"]
        checks.frequencies(
            {x: self.sums[f"{x}.opposed"] for x in roles if f"{x}.opposed" in self.sums}
        )
        effects = self.facts["effects"]
        marginal = [side for side, each in effects.items() if each["kind"] == "marginal"]
        solved = solve_counts(self.sums) and not why_unidentified(self.sums)
        checks.effects(list(effects), dense=[] if solved else marginal)
        checks.lost(self.details["match"]["tables"])
        if "check.frequencies" in self.sums:
            self.details["frequency_histogram"] = (
                self.sums["check.frequencies"].astype(int).tolist()
            )

    def _estimate(self, constants: Mapping[str, Array]) -> None:
        spec, sums = self.spec, self.sums
        if spec.command == "decompose":
            refuse_unidentified(self.name, sums)
        unidentified = why_unidentified(sums)
        metrics = Metrics(
            spec,
            identified=not unidentified,
            comparable=share_at_edges(sums) <= MOST_AT_EDGES,
            one_block=is_one_block(spec, sums),
            estimator=self.facts.get("estimator", "hits"),
            least_variance=float(sums["check.size"]) * (1e-12 if spec.has_individuals else 1e-6),
        )
        if spec.command == "forecast":
            self._check_forecast()
        estimates = Estimates(spec, metrics, sums, constants)
        self.rows = [{"score": self.name, **row} for row in estimates.rows()]
        self._checks.negative_errors(self.rows)
        self._checks.trait_scale(self.rows)
        reasons = {
            f"{row['metric']} {row['term']}": remarks.why_missing(
                spec, row, self.facts["effects"], unidentified
            )
            for row in self.rows
            if row["estimate"] is None
        }
        self.details["not_available"] = reasons
        for reason in dict.fromkeys(reasons.values()):
            self.notes.append(
                f"NA for {', '.join(k for k in reasons if reasons[k] == reason)}: {reason}"
            )
        self.details["blocks"] = (
            1 if spec.one_block and spec.has_individuals else int(sums["blocks"])
        )
        if "bootstrap" in sums:
            self.details["bootstrap"] = estimates.bootstrap_check(self.warnings)
        if f"{LISTED}regions" in sums and not unidentified:
            self.details["regions"] = self._regions(sums[f"{LISTED}regions"])
        if spec.command != "error":
            self._explain(metrics, estimates)

    def _check_forecast(self) -> None:
        review = forecast_checks.review(self.spec, self.facts, self.sums, self._provenance)
        self.details["estimator"] = self.facts["estimator"]
        self._checks.found |= review.found
        self.notes += review.notes
        self.warnings += review.warnings

    def _explain(self, metrics: Metrics, estimates: Estimates) -> None:
        """All counterfactuals and orders, averaged over any posterior draws like the rows."""
        spec = self.spec
        states = list(np.ndindex(2, 2, 2 if spec.command == "decompose" else 1))
        found = evaluate(
            lambda x: {s: metrics.counterfactual(x)(*s) for s in states}, estimates.values
        )
        values = {state: float(np.mean(each)) for state, each in found.items()}
        factors = spec.factors if spec.command == "decompose" else forecast_factors(spec.factors)
        names = ("frequency", "ld", "effects")[: 2 + (spec.command == "decompose")]
        self.details["counterfactuals"] = [
            {
                **{name: SIDES[each] for name, each in zip(names, state, strict=False)},
                "value": value,
            }
            for state, value in values.items()
        ]
        orders = self.details["orders"] = every_order(lambda *state: values[state], factors)
        rows = {row["term"]: row for row in self.rows if row["metric"] == spec.metric}
        self._checks.orders(orders, rows["gap"]["estimate"] or 0.0)
        paired = attribute(lambda *state: values[state], two_factors(factors), spec.method)
        self._checks.rare_variants(spec.metric, paired["covariance"], "ld" in factors)
        self._checks.between_blocks(estimates.z((spec.metric, "between_blocks")))

    def _regions(self, rows: Floats) -> list[dict[str, Any]]:
        """The terms of `error` along the genome; blocks that start in one megabase are joined."""
        parts = groups(rows[:, 0])
        totals = np.array([rows[part, 2:].sum(axis=0) for part in parts]).T
        size = self.spec.populations
        terms = error_terms(self.spec, totals[1:].reshape(size, size, -1, len(parts)))
        edges = np.array([(rows[part[0], 0], rows[part, 1].max()) for part in parts], np.int64)
        places = zip(chromosomes_of(edges[:, 0]), positions_of(edges), strict=True)
        return [
            {
                "chrom": int(chrom),
                "start": int(start),
                "end": int(end),
                "variants": int(totals[0, number]),
                **{name: float(each[number]) for name, each in terms.items()},
            }
            for number, (chrom, (start, end)) in enumerate(places)
        ]
