"""The command line's options, made from the signatures in `api` so that the two cannot drift."""

import inspect
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, Literal, get_args, get_origin

import typer

from portab.runs.request import Paths, flag

# The placeholder and the help of each argument of the API.
HELP = {
    "score": ("FILE", "Score weights; - is standard input. May repeat."),
    "source": (
        "POP",
        "Genotypes (PLINK, VCF, BCF) or LD store of the source. Repeat it, or use {chrom}.",
    ),
    "target": (
        "POP",
        "Genotypes (PLINK, VCF, BCF) or LD store of the target. Repeat it, or use {chrom}.",
    ),
    "source_effects": ("FILE", "Effects in the source, or `weights` if the score is exact there."),
    "target_effects": ("FILE", "Effects in the target."),
    "effects": ("FILE", "One effect table for both populations."),
    "effects_kind": ("", "For the effect tables whose layout does not say; else it overrides."),
    "columns": (
        "ROLE=NAME,...",
        "Columns of an unknown layout, such as effect_allele=A1,effect=B.",
    ),
    "source_samples": ("SEL", "A keep file, or COLUMN=VALUE[,VALUE]. Default: everyone."),
    "target_samples": ("SEL", "A keep file, or COLUMN=VALUE[,VALUE]. Default: everyone."),
    "samples": ("SEL", "A keep file, or COLUMN=VALUE[,VALUE]. Default: everyone."),
    "sample_table": ("FILE", "Labels for COLUMN=VALUE. Twice: the source's, then the target's."),
    "genotype_field": ("", "Hard calls (GT) or dosages (DS); auto takes dosages if there are any."),
    "covariates": (
        "FILE",
        "Regress these out of the genotypes and the trait. Twice: source, target.",
    ),
    "phenotypes": ("FILE", "Measured traits. Twice: the source's, then the target's."),
    "trait": ("COLUMN", "The quantitative trait in --phenotypes."),
    "chain": ("FILE", "Chain file between genome builds. May repeat."),
    "score_build": ("BUILD", "Genome build of the scores, if their headers do not say."),
    "source_effects_build": ("BUILD", "Genome build of the source effects."),
    "target_effects_build": ("BUILD", "Genome build of the target effects, or of --effects."),
    "source_build": ("BUILD", "Genome build of the source."),
    "target_build": ("BUILD", "Genome build of the target."),
    "build": ("BUILD", "Genome build of the genotypes or frequencies."),
    "palindromic": ("", "A/T and C/G SNPs; auto keeps them if the other SNPs show one strand."),
    "min_call_rate": ("RATE", "Leave out variants called less often in either population."),
    "min_overlap": ("SHARE", "Stop if less of the score's rows or variance is usable."),
    "metric": ("", "Var(score - genetic value), or the trait variance explained."),
    "method": ("", "Average over all orders of the factors, or take that of --factors."),
    "factors": ("LIST", "Factors in order; `covariance` stands for frequency and ld together."),
    "scale": ("", "Per allele, or per standard deviation."),
    "per_sd": ("", "The tables are per standard deviation already; implies --scale standardized."),
    "variance": ("", "Genotype variance: the sample's (default) or 2p(1-p)."),
    "blocks": (
        "BLOCKS",
        "chrom, none, a width such as 2Mb, or a BED file. Default: chrom; 2Mb in ldmat.",
    ),
    "estimator": ("", "auto picks hits, clumped or dense; wang is Wang et al. 2020."),
    "source_r2": ("R2", "The score's known R-squared in the source, for `observed`."),
    "effect_correlation": ("R", "Assumed correlation of causal effects between the populations."),
    "intervals": ("", "Compute standard errors and 95% intervals."),
    "bootstrap": ("N", "Take the intervals from N resamples of the individuals."),
    "seed": ("N", "Seed of the bootstrap."),
    "effect_errors": (
        "",
        "How the errors of joint or causal effects correlate; ignore takes effects as exact.",
    ),
    "source_effects_independent": (
        "",
        "The source effects did not train the score, so correct their noise too.",
    ),
    "genotypes": ("FILE", "PLINK fileset, VCF or BCF. Repeat it, or use {chrom}."),
    "variants": (
        "FILE",
        "Keep only the variants of this score, effect table or ID list. May repeat.",
    ),
    "frequencies": ("FILE", "Frequency table: what ldmat reads (also .afreq) and export writes."),
    "correlations": ("FILE", "Table of id_a, id_b and r, or PLINK 2's .vcor."),
    "assume_independent": ("", "Take unlisted pairs as uncorrelated."),
    "signed_for": ("", "The alleles that the signs of r refer to, where the file does not say."),
    "out": (
        "FILE",
        "Where to write. A report may be .tsv, .json, .html, .png, .svg or .pdf, and may repeat.",
    ),
    "match_log": ("FILE", "Write one status for every row of every table."),
    "per_block": ("FILE", "Write the terms of the error by block."),
    "per_variant": ("FILE", "Write the terms of the error by variant."),
    "source_genotypes_out": (
        "PREFIX",
        "Write the source's matched genotypes as a PLINK 2 fileset.",
    ),
    "target_genotypes_out": (
        "PREFIX",
        "Write the target's matched genotypes as a PLINK 2 fileset.",
    ),
    "chrom": ("C", "Work on this chromosome alone; it fills {chrom} in outputs."),
    "shard": ("FILE", "Write the sums of --chrom, for portab merge."),
    "threads": ("N", "Default: what the scheduler allows."),
    "shards": ("SHARD...", "One shard for each chromosome."),
    "report": ("REPORT", "A JSON report."),
    "store": ("STORE...", "An LD store, or its shards."),
    "matrix": ("FILE", "Write the correlations, as .npy or TSV."),
    "block": ("N", "The block, as numbered in the frequency table."),
    "region": ("C:START-END", "A region within one block."),
    "format": ("", "What goes to standard output. Default: a table on a terminal, else TSV."),
}

Format = Literal["table", "tsv", "json"]


def _command_line_type(name: str, annotation: Any) -> Any:
    for each in (annotation, *get_args(annotation)):
        if get_origin(each) is Literal:
            return Enum(name, {choice: choice for choice in get_args(each)}, type=str)
    if annotation in (Paths, str | Sequence[str]):
        return list[str]
    return next(
        (kind for kind in (str, bool, int, float) if kind in (annotation, *get_args(annotation))),
        str,
    )


def command_line_signature(function: Callable[..., Any], *, prints: bool) -> inspect.Signature:
    parameters = [
        each for each in inspect.signature(function).parameters.values() if each.name != "progress"
    ]
    if prints:
        parameters.append(
            inspect.Parameter(
                "format", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Format
            )
        )
    converted = []
    for each in parameters:
        placeholder, text = HELP[each.name]
        default = (
            ... if each.default is each.empty else None if each.default == () else each.default
        )
        settings: dict[str, Any] = {
            "help": text,
            "metavar": placeholder or None,
            "show_default": bool(default) and default is not ...,
        }
        if each.kind is each.KEYWORD_ONLY:
            names = flag(each.name) + (f"/{flag('no_' + each.name)}" if default is True else "")
            default = typer.Option(default, names, case_sensitive=False, **settings)
        else:
            default = typer.Argument(default, **settings)
        converted.append(
            each.replace(default=default, annotation=_command_line_type(each.name, each.annotation))
        )
    return inspect.Signature(converted)
