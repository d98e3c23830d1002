"""What a report says about how it was made, and what tells one run's shards from another's."""

import platform
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from typing import Any

from portab.align.scores import AlignedScore
from portab.align.variables import Located
from portab.measure.accounts import chromosomes_needed, roles
from portab.measure.causal import is_gwas_cut_down
from portab.measure.effects import is_corrected
from portab.measure.estimators import choose_estimator
from portab.measure.fingerprints import fingerprints, times_written
from portab.model.question import Question
from portab.model.sums import Context, EffectFacts, ScoreFacts
from portab.options import DEFAULTS, Options, flag, with_role
from portab.study.inputs import Inputs
from portab.study.sample_choice import names_people
from portab.study.selection import shared_samples
from portab.study.study import Study
from portab.version import VERSION

_LIBRARIES = ("numpy", "numba", "pyarrow", "pgenlib", "cyvcf2")


def provenance(
    options: Options, checksums: Iterable[tuple[str, str | None]], always: Sequence[str] = ()
) -> dict[str, Any]:
    """Of the options, those that differ from their defaults and those named in `always`."""
    changed = [name for name, default in DEFAULTS.items() if getattr(options, name) != default]
    used = [name for name in _LIBRARIES if name in sys.modules]
    recorded = options.as_json(["command", *changed, *always])
    for name in ("samples", "source_samples", "target_samples"):
        if recorded.get(name):
            recorded[name] = _naming_no_one(recorded[name])
    return {
        "versions": {
            "portab": VERSION,
            "python": platform.python_version(),
            **{name: metadata.version(name) for name in used},
        },
        "options": recorded,
        "inputs": [{"path": path, "sha256": sha256} for path, sha256 in dict(checksums).items()],
    }


def _naming_no_one(choice: str) -> str:
    column, _, values = choice.partition("=")
    return f"{column}=..." if values and names_people(column) else choice


def make_context(inputs: Inputs, study: Study, question: Question) -> Context:
    options, by_group = inputs.options, inputs.options.by_group_as_json()
    if "target_samples" in by_group:
        by_group["target_samples"] = list(map(_naming_no_one, by_group["target_samples"]))
    made = provenance(options, inputs.checksums, with_role("decides")) | {
        "populations": {selection.side: selection.describe() for selection in study.selections},
        "shared_samples": len(shared_samples(study.selections)[0]),
        "seed": options.seed if options.bootstrap else None,
        "blocks": study.blocks_name,
    }
    if options.has_groups:
        made["grouping"] = {"options": by_group, **inputs.roster.describe()}
    return Context(
        scores=[_score_facts(study, question, score) for score in study.scores],
        identity=_identity(options, inputs, study, question) if question.is_shard else {},
        chromosome=study.chromosome,
        provenance=made,
        warnings=study.warnings,
        notes=[note for table in inputs.located for note in table.notes],
        times_written=times_written([selection.origin.paths for selection in study.selections]),
    )


def _identity(options: Options, inputs: Inputs, study: Study, question: Question) -> dict[str, Any]:
    deciding = options.as_json(["command", *with_role("decides")])
    return {
        **{flag(name): value for name, value in deciding.items()},
        "--blocks": study.blocks.sha256 or study.blocks.width or options.blocks or "chrom",
        **{f"the source's {flag(name)}": value for name, value in options.source_values.items()},
        "portab version": VERSION,
        "tables": [sha256 for _, sha256 in inputs.checksums],
        "kinds of effects": question.entries,
        "--source-effects weights": question.source_is_weights,
        "samples": [selection.digest() for selection in study.selections],
        "covariates": [list(selection.covariate_names) for selection in study.selections],
        "genotype files": [fingerprints(x.origin.paths) for x in study.selections],
        "chromosomes": chromosomes_needed(study),
    }


def _table_facts(study: Study, located: Located) -> dict[str, Any]:
    table = located.table
    harmonized = any(match.is_harmonized for match in located.matches)
    facts: dict[str, Any] = {
        "path": table.path,
        "layout": table.layout.name,
        "columns": dict(table.columns),
        "kind": table.kind,
        "scale": table.scale,
        "has_cases": table.rows.cases is not None,
        "build": table.harmonized_build if harmonized else table.build,
    }
    if table.name in table.kept_shares:
        facts["share_kept_when_aligned"] = table.kept_shares[table.name]
    for selection, match in zip(study.selections, located.matches, strict=True):
        facts[selection.side] = {
            "build": selection.origin.build,
            "matched_by": match.route,
            "same_strand": match.strand_known,
            "restricted_store": selection.is_restricted,
        }
    return facts


def _score_facts(study: Study, question: Question, score: AlignedScore) -> ScoreFacts:
    tables = {role: _table_facts(study, located) for role, located in roles(score).items()}
    tables["score"]["kind"] = None
    effects = {
        side: EffectFacts(
            kind=str(own.located.table.kind),
            has_se=own.se is not None,
            corrected=is_corrected(question, side, score),
            draws=0 if own.draws is None else len(own.draws),
        )
        for side, own in score.effects.items()
    }
    estimator = choose_estimator(study, question, score)
    is_cut_down = bool(estimator) and is_gwas_cut_down(study, score, estimator)
    return ScoreFacts(score.name, tables, effects, estimator, is_cut_down)
