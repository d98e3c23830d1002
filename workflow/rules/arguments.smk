"""From the config to portab's options for one score in one target, and the files that they name."""

import os

FILESET_SUFFIXES = (".pgen", ".pvar", ".pvar.zst", ".pvar.gz", ".psam", ".bed", ".bim", ".fam")
ALWAYS_FILES = (
    "score", "source", "target", "effects", "source_effects", "target_effects", "sample_table",
    "covariates", "phenotypes", "chain",
)  # fmt: skip
SOMETIMES_FILES = ("source_samples", "target_samples", "blocks")


def options_of(wildcards):
    """Each value is a list. The target's options override the score's, and those the common ones."""
    score, target = config["scores"][wildcards.score], config["targets"][wildcards.target]
    source, target_effects = config.get("source", {}), score.get("target_effects")
    if isinstance(target_effects, dict):
        if wildcards.target not in target_effects:
            raise WorkflowError(
                f"scores: {wildcards.score}: target_effects has no file for {wildcards.target}."
            )
        target_effects = target_effects[wildcards.target]
    options = {
        "score": score["file"],
        "effects": score.get("effects"),
        "source_effects": score.get("source_effects"),
        "target_effects": target_effects,
        "source": source.get("genotypes"),
        "source_samples": source.get("samples"),
        "target": target["genotypes"],
        "target_samples": target.get("samples"),
        **config.get("options", {}),
        **score.get("options", {}),
        **target.get("options", {}),
    }
    return {
        name: value if isinstance(value, list) else [value]
        for name, value in options.items()
        if value is not None
    }


def command_line(wildcards):
    words = [config["command"]]
    for name, values in options_of(wildcards).items():
        flag = name.replace("_", "-")
        for value in values:
            if not isinstance(value, bool):
                words.append(f"--{flag}={value}")
            elif name == "intervals":
                words.append("--intervals" if value else "--no-intervals")
            elif value:
                words.append(f"--{flag}")
    return words


def input_files(wildcards):
    """All chromosomes' files, since every shard reads all the lists of variants."""
    found = []
    for name, values in options_of(wildcards).items():
        for value in map(str, values):
            if name in SOMETIMES_FILES and os.path.isfile(value):
                found.append(value)
            elif name in ALWAYS_FILES and value != "weights":
                found += files_named(value, is_population=name in ("source", "target"))
    return list(dict.fromkeys(found))


def files_named(path, is_population):
    """If there are none, one that Snakemake can make or report as missing."""
    paths = list(dict.fromkeys(path.replace("{chrom}", str(x)) for x in range(1, 23)))
    candidates = list(paths)
    for each in paths if is_population else ():
        prefix = next((each[: -len(x)] for x in FILESET_SUFFIXES if each.endswith(x)), each)
        candidates += [prefix + suffix for suffix in FILESET_SUFFIXES]
    return list(filter(os.path.isfile, candidates)) or paths[:1]
