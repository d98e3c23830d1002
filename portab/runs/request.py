"""The options of every command, checked at the door. This module imports nothing heavy."""

import os
from collections.abc import Callable, Mapping, Sequence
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
Estimator = Literal["auto", "hits", "dense", "wang"]
SignedFor = Literal["effect", "ref", "major"]

WEIGHTS = "weights"  # as the source effects: the score is exact in the source
REPORT_SUFFIXES = (".tsv", ".json", ".html", ".png", ".svg", ".pdf")
MOST_BOOTSTRAPS = 100_000
MOST_THREADS = 1024
_MAPPED_ROLES = (
    "chrom", "pos", "id", "effect_allele", "other_allele", "effect", "odds_ratio", "se", "n",
    "frequency",
)  # fmt: skip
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
        given = {}
        for each in fields(Request):
            value = options.get(each.name)
            if value is None:
                continue
            if get_origin(each.type) is tuple:
                value = as_paths(value)
            elif isinstance(value, os.PathLike) or each.name == "chrom":
                value = str(value)
            given[each.name] = value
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
        for problem, message in self._rules():
            if problem:
                raise UsageError(message)
        if self.command in ("decompose", "error", "forecast"):
            check_report_paths(self.out)

    def _rules(self) -> list[tuple[object, str]]:
        factors = sorted(
            set(self.factor_list) | ({"effects"} if self.command == "forecast" else set())
        )
        tables = [*self.score, self.effects, self.source_effects, self.target_effects]
        return [
            (not 0 <= self.min_call_rate <= 1, "--min-call-rate must be from 0 to 1."),
            (not 0 <= self.min_overlap <= 1, "--min-overlap must be from 0 to 1."),
            (not 0 <= self.effect_correlation <= 1, "--effect-correlation must be from 0 to 1."),
            (
                self.source_r2 is not None and not 0 < self.source_r2 <= 1,
                "--source-r2 must be over 0, up to 1.",
            ),
            (self.seed < 0, "--seed must not be negative."),
            (
                self.bootstrap and not 2 <= self.bootstrap <= MOST_BOOTSTRAPS,
                f"--bootstrap must be from 2 to {MOST_BOOTSTRAPS:,}.",
            ),
            (
                self.bootstrap and not self.intervals,
                "Give --bootstrap or --no-intervals, not both.",
            ),
            (
                factors not in (["effects", "frequency", "ld"], ["covariance", "effects"])
                or len(set(self.factor_list)) < len(self.factor_list),
                "--factors must be frequency,ld,effects or covariance,effects, in any order.",
            ),
            (
                self.command != "ldmat" and not (self.score and self.target),
                "Give --score and --target.",
            ),
            (self.command in ("decompose", "forecast") and not self.source, "Give --source."),
            (self.source_samples and not self.source, "--source-samples needs --source."),
            (
                self.source_genotypes_out and not self.source,
                "--source-genotypes-out needs --source.",
            ),
            (
                self.effects and (self.source_effects or self.target_effects),
                "--effects is for both populations. Drop it, or --source-effects and --target-effects.",
            ),
            (
                self.target_effects == WEIGHTS or self.effects == WEIGHTS,
                "Only --source-effects may be `weights`. For a file of that name, write ./weights.",
            ),
            (
                self.command == "forecast" and self.source_effects == WEIGHTS,
                "The weights are no evidence of accuracy. Give a source GWAS, or --source-r2.",
            ),
            (tables.count("-") > 1, "Only one table can come from standard input."),
            (bool(self.phenotypes) != bool(self.trait), "Give --phenotypes and --trait together."),
            (
                max(map(len, (self.sample_table, self.covariates, self.phenotypes)))
                > 1 + bool(self.source),
                "Give --sample-table, --covariates and --phenotypes once, or once for each population.",
            ),
            (
                self.covariates and self.variance == "hwe",
                "--variance hwe would undo --covariates, as 2p(1-p) includes the structure. Drop one.",
            ),
            (
                self.scale == "standardized" and not self.per_sd and not self.source,
                "--scale standardized scales the weights by the source's standard deviations. "
                "Give --source, or --per-sd if the tables are per standard deviation already.",
            ),
            (self.shard and not self.chrom, "--shard needs --chrom."),
            (
                self.shard and self.out,
                "A shard is not a result. Give --out to portab merge instead.",
            ),
            (
                self.shard and self.bootstrap,
                "Bootstrap intervals cannot be merged. Drop --bootstrap, or run without shards.",
            ),
            (
                self.command == "harmonize"
                and any(x.lower().endswith(REPORT_SUFFIXES[1:]) for x in self.out),
                "harmonize writes a table: --out must end in .tsv, .tsv.gz or .tsv.zst.",
            ),
        ]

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
                    f"--columns {pair}: write ROLE=COLUMN, where ROLE is one of {', '.join(_MAPPED_ROLES)}."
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


def check_report_paths(paths: Sequence[str]) -> None:
    for path in paths:
        if not path.lower().endswith(REPORT_SUFFIXES):
            raise UsageError(
                f"--out {path}: the extension picks the format. Use one of {', '.join(REPORT_SUFFIXES)}."
            )


def as_paths(value: Paths | None) -> tuple[str, ...]:
    if value is None:
        return ()
    return tuple(map(os.fspath, [value] if isinstance(value, str | os.PathLike) else value))
