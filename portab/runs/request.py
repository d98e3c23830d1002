"""The options of every command, checked at the door. This module imports nothing heavy."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, get_args, get_origin

from portab.errors import UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
Progress = Callable[[str, int, int], None]  # step, done, total (0 if unknown)

Metric = Literal["error", "explained"]
Method = Literal["shapley", "sequential"]
Scale = Literal["raw", "standardized"]
Variance = Literal["empirical", "hwe"]
EffectsKind = Literal["joint", "causal", "marginal"]
EffectErrors = Literal["auto", "independent", "regression", "ignore"]
Palindromic = Literal["auto", "keep", "drop"]
GenotypeField = Literal["auto", "GT", "DS"]
Estimator = Literal["auto", "hits", "clumped", "dense", "wang"]
SignedFor = Literal["effect", "ref", "major"]

WEIGHTS = "weights"  # as the source effects: the score is exact in the source
REPORT_SUFFIXES = (".tsv", ".json", ".html", ".png", ".svg", ".pdf")
MOST_BOOTSTRAPS = 100_000
MOST_THREADS = 1024
_MAPPED_ROLES = (
    "chrom", "pos", "id", "effect_allele", "other_allele", "effect", "odds_ratio", "se", "n",
    "frequency",
)  # fmt: skip
_OUTPUTS = {
    "out", "match_log", "per_block", "per_variant", "shard", "source_genotypes_out",
    "target_genotypes_out",
}  # fmt: skip
_ROLE_ALIASES = {"weight": "effect", "effect_weight": "effect", "beta": "effect", "rsid": "id"}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Request:
    command: str
    # Tables
    score: tuple[str, ...] = ()
    effects: str | None = None
    source_effects: str | None = None
    target_effects: str | None = None
    effects_kind: EffectsKind | None = None
    columns: tuple[str, ...] = ()
    # Populations
    source: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    source_samples: str | None = None
    target_samples: str | None = None
    sample_table: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    phenotypes: tuple[str, ...] = ()
    trait: str | None = None
    genotype_field: GenotypeField = "auto"
    # Alignment
    chain: tuple[str, ...] = ()
    score_build: str | None = None
    source_effects_build: str | None = None
    target_effects_build: str | None = None
    source_build: str | None = None
    target_build: str | None = None
    palindromic: Palindromic = "auto"
    min_call_rate: float = 0.95
    min_overlap: float = 0.75
    # Model
    metric: Metric = "error"
    method: Method = "shapley"
    factors: str = "frequency,ld,effects"
    scale: Scale = "raw"
    per_sd: bool = False
    variance: Variance | None = None
    blocks: str | None = None
    estimator: Estimator = "auto"
    source_r2: float | None = None
    effect_correlation: float = 1.0
    # Uncertainty
    intervals: bool = True
    bootstrap: int = 0
    seed: int = 1
    effect_errors: EffectErrors = "auto"
    source_effects_independent: bool = False
    # Stores
    genotypes: tuple[str, ...] = ()
    samples: str | None = None
    variants: tuple[str, ...] = ()
    build: str | None = None
    frequencies: str | None = None
    correlations: str | None = None
    assume_independent: bool = False
    signed_for: SignedFor | None = None
    # Outputs and resources
    out: tuple[str, ...] = ()
    match_log: str | None = None
    per_block: str | None = None
    per_variant: str | None = None
    source_genotypes_out: str | None = None
    target_genotypes_out: str | None = None
    chrom: str | None = None
    shard: str | None = None
    threads: int | None = None

    @staticmethod
    def of(command: str, options: Mapping[str, Any]) -> "Request":
        """From an API function's arguments, where one path may stand for a list of them."""
        given: dict[str, Any] = {}
        for each in fields(Request):
            value = options.get(each.name)
            if value is None:
                continue
            if get_origin(each.type) is tuple:
                value = as_paths(value)
            elif isinstance(value, os.PathLike) or each.name == "chrom":
                value = str(value)
            given[each.name] = value
        for name in given.keys() & _OUTPUTS:
            paths = tuple(_on_chromosome(x, given.get("chrom")) for x in as_paths(given[name]))
            given[name] = paths if name == "out" else paths[0]
        return Request(**{**given, "command": command})

    def __post_init__(self) -> None:
        for each in fields(self):
            literals = [x for x in (each.type, *get_args(each.type)) if get_origin(x) is Literal]
            value = getattr(self, each.name)
            if literals and value not in (None, *get_args(literals[0])):
                raise UsageError(
                    f"{flag(each.name)} must be one of {', '.join(get_args(literals[0]))}."
                )
            if value == "" or (isinstance(value, tuple) and "" in value):
                raise UsageError(f"{flag(each.name)} is empty. Give it a value.")
        for message in itertools.chain(_out_of_range(self), _contradictions(self)):
            raise UsageError(message)
        if self.command in ("decompose", "error", "forecast"):
            check_report_paths(self.out)

    @property
    def factor_list(self) -> list[str]:
        return [factor.strip().lower() for factor in self.factors.split(",")]

    @property
    def scale_name(self) -> str:
        return "per_sd" if self.per_sd else self.scale

    @property
    def sides(self) -> tuple[str, ...]:
        return ("source", "target") if self.source else ("target",)

    @property
    def mapping(self) -> dict[str, str]:
        """The user's column for each role."""
        found = {}
        for pair in (pair for text in self.columns for pair in text.split(",")):
            role, _, column = (part.strip() for part in pair.partition("="))
            role = _ROLE_ALIASES.get(role.lower(), role.lower())
            if role not in _MAPPED_ROLES or not column:
                raise UsageError(
                    f"--columns {pair}: write ROLE=COLUMN, where ROLE is one of "
                    f"{', '.join(_MAPPED_ROLES)}."
                )
            found[role] = column
        return found

    @property
    def side_outputs(self) -> list[str | None]:
        return [self.match_log, self.per_block, self.per_variant, self.shard]

    def options(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items() if k in names
        }


def _on_chromosome(path: str, chrom: str | None) -> str:
    """Taken literally, `{chrom}` would have the jobs of an array replace each other's output."""
    if "{chrom}" in path and not chrom:
        raise UsageError(f"{path}: an output with {{chrom}} in its name needs --chrom.")
    return path.replace("{chrom}", (chrom or "").lower().removeprefix("chr").lstrip("0"))


def _out_of_range(given: Request) -> Iterator[str]:
    for name in ("min_call_rate", "min_overlap", "effect_correlation"):
        if not 0 <= getattr(given, name) <= 1:
            yield f"{flag(name)} must be from 0 to 1."
    if given.source_r2 is not None and not 0 < given.source_r2 <= 1:
        yield "--source-r2 must be over 0, up to 1."
    if given.seed < 0:
        yield "--seed must not be negative."
    if given.bootstrap and not 2 <= given.bootstrap <= MOST_BOOTSTRAPS:
        yield f"--bootstrap must be from 2 to {MOST_BOOTSTRAPS:,}."
    factors = sorted(given.factor_list + ["effects"] * (given.command == "forecast"))
    if factors not in (["effects", "frequency", "ld"], ["covariance", "effects"]):
        last = "" if given.command == "forecast" else ",effects"
        yield f"--factors must be frequency,ld{last} or covariance{last}, in any order."


def _contradictions(given: Request) -> Iterator[str]:
    if given.command == "ldmat":
        yield from _store_contradictions(given)
    elif not (given.score and given.target):
        yield "Give --score and --target."
    if given.command in ("decompose", "forecast") and not given.source:
        yield "Give --source."
    for name in ("source_samples", "source_genotypes_out", "source_build"):
        if getattr(given, name) and not given.source:
            yield f"{flag(name)} needs --source."
    if given.effects and (given.source_effects or given.target_effects):
        yield "--effects is for both populations. Drop it, or the options for one population."
    if WEIGHTS in (given.target_effects, given.effects):
        yield "Only --source-effects may be `weights`. For a file of that name, write ./weights."
    if given.command == "forecast" and given.source_effects == WEIGHTS:
        yield "The weights are no evidence of accuracy. Give a source GWAS, or --source-r2."
    if given.source_r2 and given.source_effects:
        yield "Give --source-r2 or --source-effects, not both."
    stated = given.target_effects and (given.source_r2 or given.source_effects)
    if given.command == "forecast" and stated and given.phenotypes:
        yield "Both populations' accuracy is already given. Drop --phenotypes, or other evidence."
    if [*given.score, given.effects, given.source_effects, given.target_effects].count("-") > 1:
        yield "Only one table can come from standard input."
    if bool(given.phenotypes) != bool(given.trait):
        yield "Give --phenotypes and --trait together."
    for name in ("sample_table", "covariates", "phenotypes"):
        if len(getattr(given, name)) > len(given.sides):
            yield f"Give {flag(name)} once, or once for each population."
    if given.covariates and given.variance == "hwe":
        yield "--variance hwe would undo --covariates, as 2p(1-p) includes the structure. Drop one."
    if given.scale_name == "standardized" and not given.source:
        yield (
            "--scale standardized scales the weights by the source's standard deviations. "
            "Give --source, or --per-sd if the tables are per standard deviation already."
        )
    if given.bootstrap and not given.intervals:
        yield "Give --bootstrap or --no-intervals, not both."
    if given.shard and not given.chrom:
        yield "--shard needs --chrom."
    if given.shard and given.out:
        yield "A shard is not a result. Give --out to portab merge instead."
    if given.shard and given.bootstrap:
        yield "Bootstrap intervals cannot be merged. Drop --bootstrap, or run without shards."
    if given.command == "harmonize" and any(
        path.lower().endswith(REPORT_SUFFIXES[1:]) for path in given.out
    ):
        yield "harmonize writes a table: --out must end in .tsv, .tsv.gz or .tsv.zst."


def _store_contradictions(given: Request) -> Iterator[str]:
    if bool(given.genotypes) == bool(given.frequencies):
        yield "Give ldmat either --genotypes or --frequencies."
    for needed, names in {
        "genotypes": ("samples", "sample_table", "variants", "covariates", "chain", "chrom"),
        "frequencies": ("correlations", "assume_independent", "signed_for"),
    }.items():
        for name in names:
            if getattr(given, name) and not getattr(given, needed):
                yield f"{flag(name)} goes with {flag(needed)}."


def check_report_paths(paths: Sequence[str]) -> None:
    for path in paths:
        if not path.lower().endswith(REPORT_SUFFIXES):
            raise UsageError(
                f"--out {path}: the extension picks the format. "
                f"Use one of {', '.join(REPORT_SUFFIXES)}."
            )


def as_paths(value: Paths | None) -> tuple[str, ...]:
    if value is None:
        return ()
    paths = [value] if isinstance(value, str | os.PathLike) else value
    return tuple(os.fspath(path) for path in paths)
