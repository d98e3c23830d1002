"""Each command as one function. An argument has the name and meaning of its option.

A function returns the report, writes the files that its arguments name, prints nothing, and raises
`PortabError` on bad input. `progress(step, done, total)` is called during long work.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from portab.runs.request import (
    EffectErrors,
    EffectsKind,
    Estimator,
    GenotypeField,
    Method,
    Metric,
    Palindromic,
    PathLike,
    Paths,
    Progress,
    Request,
    Scale,
    SignedFor,
    Variance,
    as_paths,
)

if TYPE_CHECKING:
    from portab.report.document import Report


def decompose(
    *,
    score: Paths,
    source: Paths,
    target: Paths,
    source_effects: PathLike | None = None,
    target_effects: PathLike | None = None,
    effects: PathLike | None = None,
    effects_kind: EffectsKind | None = None,
    columns: str | Sequence[str] = (),
    source_samples: PathLike | None = None,
    target_samples: PathLike | None = None,
    sample_table: Paths = (),
    genotype_field: GenotypeField = Request.genotype_field,
    covariates: Paths = (),
    phenotypes: Paths = (),
    trait: str | None = None,
    chain: Paths = (),
    score_build: str | None = None,
    source_effects_build: str | None = None,
    target_effects_build: str | None = None,
    source_build: str | None = None,
    target_build: str | None = None,
    palindromic: Palindromic = Request.palindromic,
    min_call_rate: float = Request.min_call_rate,
    min_overlap: float = Request.min_overlap,
    metric: Metric = Request.metric,
    method: Method = Request.method,
    factors: str = Request.factors,
    scale: Scale = Request.scale,
    per_sd: bool = False,
    variance: Variance | None = None,
    blocks: PathLike | None = None,
    intervals: bool = True,
    bootstrap: int = 0,
    seed: int = Request.seed,
    effect_errors: EffectErrors = Request.effect_errors,
    source_effects_independent: bool = False,
    out: Paths = (),
    match_log: PathLike | None = None,
    per_block: PathLike | None = None,
    per_variant: PathLike | None = None,
    chrom: str | int | None = None,
    shard: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Report":
    """Split a change in error into frequency, LD and effects."""
    request = Request.of("decompose", locals())
    from portab.runs import commands

    return commands.analyse(request, progress)


def error(
    *,
    score: Paths,
    target: Paths,
    target_effects: PathLike | None = None,
    effects: PathLike | None = None,
    effects_kind: EffectsKind | None = None,
    columns: str | Sequence[str] = (),
    source: Paths = (),
    source_samples: PathLike | None = None,
    target_samples: PathLike | None = None,
    sample_table: Paths = (),
    genotype_field: GenotypeField = Request.genotype_field,
    covariates: Paths = (),
    phenotypes: Paths = (),
    trait: str | None = None,
    chain: Paths = (),
    score_build: str | None = None,
    target_effects_build: str | None = None,
    source_build: str | None = None,
    target_build: str | None = None,
    palindromic: Palindromic = Request.palindromic,
    min_call_rate: float = Request.min_call_rate,
    min_overlap: float = Request.min_overlap,
    scale: Scale = Request.scale,
    per_sd: bool = False,
    variance: Variance | None = None,
    blocks: PathLike | None = None,
    intervals: bool = True,
    bootstrap: int = 0,
    seed: int = Request.seed,
    effect_errors: EffectErrors = Request.effect_errors,
    source_effects_independent: bool = False,
    out: Paths = (),
    match_log: PathLike | None = None,
    per_block: PathLike | None = None,
    per_variant: PathLike | None = None,
    chrom: str | int | None = None,
    shard: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Report":
    """Measure a score's error and accuracy in one population."""
    request = Request.of("error", locals())
    from portab.runs import commands

    return commands.analyse(request, progress)


def forecast(
    *,
    score: Paths,
    source: Paths,
    target: Paths,
    source_effects: PathLike | None = None,
    target_effects: PathLike | None = None,
    effects_kind: EffectsKind | None = None,
    columns: str | Sequence[str] = (),
    source_samples: PathLike | None = None,
    target_samples: PathLike | None = None,
    sample_table: Paths = (),
    genotype_field: GenotypeField = Request.genotype_field,
    covariates: Paths = (),
    phenotypes: Paths = (),
    trait: str | None = None,
    chain: Paths = (),
    score_build: str | None = None,
    source_effects_build: str | None = None,
    target_effects_build: str | None = None,
    source_build: str | None = None,
    target_build: str | None = None,
    palindromic: Palindromic = Request.palindromic,
    min_call_rate: float = Request.min_call_rate,
    min_overlap: float = Request.min_overlap,
    estimator: Estimator = Request.estimator,
    source_r2: float | None = None,
    effect_correlation: float = Request.effect_correlation,
    method: Method = Request.method,
    factors: str = "frequency,ld",
    variance: Variance | None = None,
    blocks: PathLike | None = None,
    intervals: bool = True,
    bootstrap: int = 0,
    seed: int = Request.seed,
    effect_errors: EffectErrors = Request.effect_errors,
    source_effects_independent: bool = False,
    out: Paths = (),
    match_log: PathLike | None = None,
    chrom: str | int | None = None,
    shard: PathLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Report":
    """Forecast relative accuracy from genotypes alone."""
    request = Request.of("forecast", locals())
    from portab.runs import commands

    return commands.analyse(request, progress)


def harmonize(
    *,
    score: Paths,
    target: Paths,
    source_effects: PathLike | None = None,
    target_effects: PathLike | None = None,
    effects: PathLike | None = None,
    effects_kind: EffectsKind | None = None,
    columns: str | Sequence[str] = (),
    source: Paths = (),
    source_samples: PathLike | None = None,
    target_samples: PathLike | None = None,
    sample_table: Paths = (),
    genotype_field: GenotypeField = Request.genotype_field,
    chain: Paths = (),
    score_build: str | None = None,
    source_effects_build: str | None = None,
    target_effects_build: str | None = None,
    source_build: str | None = None,
    target_build: str | None = None,
    palindromic: Palindromic = Request.palindromic,
    min_call_rate: float = Request.min_call_rate,
    min_overlap: float = Request.min_overlap,
    out: Paths = (),
    match_log: PathLike | None = None,
    source_genotypes_out: PathLike | None = None,
    target_genotypes_out: PathLike | None = None,
    chrom: str | int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Report":
    """Align scores and effects to the populations, and save them."""
    request = Request.of("harmonize", locals())
    from portab.runs import commands

    return commands.analyse(request, progress)


def ldmat(
    *,
    out: PathLike,
    genotypes: Paths = (),
    samples: PathLike | None = None,
    sample_table: Paths = (),
    genotype_field: GenotypeField = Request.genotype_field,
    covariates: Paths = (),
    variants: Paths = (),
    columns: str | Sequence[str] = (),
    chain: Paths = (),
    score_build: str | None = None,
    build: str | None = None,
    blocks: PathLike | None = None,
    frequencies: PathLike | None = None,
    correlations: PathLike | None = None,
    assume_independent: bool = False,
    signed_for: SignedFor | None = None,
    chrom: str | int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "Report":
    """Store frequencies and LD, which stand in for genotypes."""
    request = Request.of("ldmat", locals())
    from portab.runs import commands

    return commands.ldmat(request, progress)


def merge(shards: Paths, *, out: Paths = (), threads: int | None = None) -> "Report":
    """Join the shards of one run into its result."""
    from portab.runs import commands

    return commands.merge(as_paths(shards), as_paths(out), threads)


def show(report: PathLike, *, out: Paths = ()) -> "Report":
    """Print a saved JSON report, or write it in another form."""
    from portab.runs import commands

    return commands.show(os.fspath(report), as_paths(out))


def export(
    store: Paths,
    *,
    frequencies: PathLike | None = None,
    matrix: PathLike | None = None,
    block: int | None = None,
    region: str | None = None,
) -> None:
    """Write an LD store's frequencies, or a block's correlations."""
    from portab.runs import commands

    paths = [None if path is None else os.fspath(path) for path in (frequencies, matrix)]
    commands.export(as_paths(store), paths[0], paths[1], block, region)
