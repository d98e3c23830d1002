"""What a report says about how it was made, and what tells one run's shards from another's."""

import hashlib
import os
import platform
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from portab.align.scores import AlignedScore
from portab.align.variables import Located
from portab.files.delimited import plain_name
from portab.ld.store import Store
from portab.model.spec import Spec
from portab.runs.accounts import roles
from portab.runs.evidence import is_corrected
from portab.runs.request import Request, flag
from portab.runs.study import Study
from portab.tables.samples import ID_NAMES, PARENT_NAMES
from portab.version import VERSION

_PIECES, _PIECE_BYTES = 16, 1 << 16
_NAMING_COLUMNS = {*ID_NAMES, "fid", "sid"}.union(*PARENT_NAMES)
_LIBRARIES = ("numpy", "numba", "pyarrow", "pgenlib", "cyvcf2")
# Shards must agree on these. Paths may differ, since jobs often work on local copies.
_DECISIVE = (
    "command", "effects_kind", "columns", "trait", "genotype_field", "palindromic", "min_call_rate",
    "min_overlap", "metric", "method", "factors", "scale", "per_sd", "variance", "estimator",
    "source_r2", "effect_correlation", "intervals", "effect_errors", "source_effects_independent",
    "score_build", "source_effects_build", "target_effects_build", "source_build", "target_build",
)  # fmt: skip


def provenance(request: Request, checksums: Iterable[tuple[str, str | None]]) -> dict[str, Any]:
    """Only the options that differ from their defaults, beside those that decide the numbers."""
    defaults = {name: field.default for name, field in Request.__dataclass_fields__.items()}
    changed = [name for name, value in asdict(request).items() if value != defaults[name]]
    used = [name for name in _LIBRARIES if name in sys.modules]
    options = request.options([*changed, *(() if request.command == "ldmat" else _DECISIVE)])
    for name in ("samples", "source_samples", "target_samples"):
        column, _, values = (options.get(name) or "").partition("=")
        if values and plain_name(column) in _NAMING_COLUMNS:
            options[name] = f"{column}=..."  # a report names no one
    return {
        "versions": {
            "portab": VERSION,
            "python": platform.python_version(),
            **{name: getattr(sys.modules[name], "__version__", None) for name in used},
        },
        "options": options,
        "inputs": [{"path": path, "sha256": sha256} for path, sha256 in dict(checksums).items()],
    }


def _checksums(study: Study) -> list[tuple[str, str | None]]:
    files: list[Any] = [file for table in study.tables for file in table.files]
    files += [*study.chains, *(table for each in study.selections for table in each.tables)]
    found = [(each.path, each.sha256) for each in files]
    return [*found, *study.blocks.checksums]


def _fingerprint(path: str) -> str:
    """Of the size and of pieces spread over the file, as a shard has no time to read it all."""
    size = os.path.getsize(path)
    digest = hashlib.sha256(str(size).encode())
    if os.path.isfile(path):  # a pipe has been read already
        with open(path, "rb") as file:
            last = max(0, size - _PIECE_BYTES)
            for start in sorted({last * piece // (_PIECES - 1) for piece in range(_PIECES)}):
                digest.update(os.pread(file.fileno(), _PIECE_BYTES, start))
    return digest.hexdigest()


def table_facts(study: Study, located: Located) -> dict[str, Any]:
    table = located.table
    harmonized = any(match.is_harmonized for match in located.matches)
    facts: dict[str, Any] = {
        "path": table.path,
        "layout": table.layout.name,
        "kind": table.kind,
        "build": table.harmonized_build if harmonized else table.build,
    }
    if table.name in table.kept_shares:
        facts["share_kept_when_aligned"] = table.kept_shares[table.name]
    for each, match in zip(study.selections, located.matches, strict=True):
        facts[each.side] = {
            "build": each.origin.build,
            "matched_by": match.route,
            "same_strand": match.strand_known,
            "restricted_store": isinstance(each.origin, Store) and each.origin.is_restricted,
        }
    return facts


def score_facts(study: Study, score: AlignedScore) -> dict[str, Any]:
    tables = {role: table_facts(study, located) for role, located in roles(score).items()}
    tables["score"]["kind"] = None
    effects = {
        side: {
            "kind": each.located.table.kind,
            "has_se": each.se is not None,
            "corrected": is_corrected(study, side, score),
            "draws": 0 if each.draws is None else len(each.draws),
        }
        for side, each in score.effects.items()
    }
    return {"name": score.name, "tables": tables, "effects": effects}


def make_context(study: Study, spec: Spec, needed: Sequence[int], shared: int) -> dict[str, Any]:
    request, checksums = study.request, _checksums(study)
    made = provenance(request, checksums)
    made["populations"] = {each.side: each.describe() for each in study.selections}
    made["shared_samples"] = shared
    made["seed"] = request.seed if request.bootstrap else None
    stores = [each.origin for each in study.selections if isinstance(each.origin, Store)]
    made["blocks"] = " and ".join(
        dict.fromkeys(
            [each.manifest["blocks_name"] for each in stores]
            + ([study.blocks.name] if request.blocks or not stores else [])
        )
    )
    identity = {
        **{flag(name): value for name, value in request.options(_DECISIVE).items()},
        "--blocks": study.blocks.sha256 or study.blocks.width or request.blocks or "chrom",
        "portab version": VERSION,
        "tables": [sha256 for _, sha256 in checksums],
        "kinds of effects": spec.entries,
        "--source-effects weights": request.source_effects == "weights",
        "samples": [each.digest() for each in study.selections],
        "covariates": [each.covariate_names for each in study.selections],
        "genotype files": [
            list(map(_fingerprint, each.origin.paths)) for each in study.selections if request.shard
        ],
        "chromosomes": list(needed),
    }
    return {
        "spec": asdict(spec),
        "identity": identity,
        "chromosome": study.chromosome,
        "provenance": made,
        "scores": [score_facts(study, score) for score in study.scores],
        "warnings": study.warnings,
        "notes": [note for table in study.tables for note in table.notes],
    }
