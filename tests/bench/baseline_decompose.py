"""The decomposition as an expert would script it today, with pandas and PLINK 2.

Usage: baseline_decompose.py PANEL_FOLDER FILESET_PREFIX THREADS. Writes result.tsv.

It takes the quickest route that the tools offer: Arrow for text, integer join keys, and one
`--geno-counts` and one four-column `--score` a population. On complete calls of variants that are
common in both populations, it gives what `portab decompose --blocks none` gives.
"""

import subprocess
import sys
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

POPULATIONS = ("SOURCE", "TARGET")
FACTORS = ("frequency", "ld", "effects")
EFFECT_COLUMNS = ["chromosome", "base_pair_location", "effect_allele", "other_allele", "beta"]
SCORE_COLUMNS = ["chr_name", "chr_position", "effect_allele", "other_allele", "effect_weight"]
COUNT_COLUMNS = ["HOM_REF_CT", "HET_REF_ALT_CTS", "TWO_ALT_GENO_CTS"]


def read(path, columns, comment="##"):
    with open(path) as file:
        header = next(number for number, line in enumerate(file) if not line.startswith(comment))
    return pd.read_csv(path, sep="\t", header=header, usecols=columns, engine="pyarrow")


def site_key(chromosome, position):
    return chromosome.to_numpy() << 32 | position.to_numpy()


def read_variants(prefix):
    if Path(f"{prefix}.pvar").exists():
        return read(f"{prefix}.pvar", ["#CHROM", "POS", "ID", "REF", "ALT"])
    names = ["#CHROM", "ID", "CM", "POS", "ALT", "REF"]
    return pd.read_csv(f"{prefix}.bim", sep="\t", names=names, engine="pyarrow")


def alt_effects(variants, path, columns):
    """Return a table's effects for each variant's ALT allele, NaN where it has none."""
    table = read(path, columns, comment="#")
    chromosome, position, effect_allele, other_allele, effect = columns
    table.index = site_key(table[chromosome], table[position])
    table = table.reindex(variants.index)
    for_alt = (table[effect_allele] == variants["ALT"]) & (table[other_allele] == variants["REF"])
    for_ref = (table[effect_allele] == variants["REF"]) & (table[other_allele] == variants["ALT"])
    return table[effect].to_numpy() * np.select([for_alt, for_ref], [1, -1], np.nan)


def standard_deviations(plink):
    plink("--geno-counts", "cols=homref,refalt,altxy")
    counts = read("plink2.gcount", COUNT_COLUMNS).to_numpy(float)
    called, total, squares = (counts @ [[1, 0, 0], [1, 1, 1], [1, 2, 4]]).T
    return np.sqrt((squares - total**2 / called) / (called - 1))


def score_variances(plink, variants, columns):
    weights = {str(number): column.astype(np.float32) for number, column in enumerate(columns)}
    table = pa.table({"ID": variants["ID"].array, "ALT": variants["ALT"].array} | weights)
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pa.csv.write_csv(table, "weights.tsv", options)
    plink("--score", "weights.tsv", "1", "2", "cols=scoresums", "--score-col-nums", "3-6")
    return pd.read_csv("plink2.sscore", sep="\t").filter(like="SCORE").var().to_numpy()


def shapley(counterfactuals):
    terms = dict.fromkeys(FACTORS, 0.0)
    for order in permutations(range(3)):
        state = [0, 0, 0]
        for place in order:
            before = counterfactuals[tuple(state)]
            state[place] = 1
            terms[FACTORS[place]] += (counterfactuals[tuple(state)] - before) / 6
    return terms


def plink_runner(prefix, keep, threads):
    fileset = "--pfile" if Path(f"{prefix}.pgen").exists() else "--bfile"
    command = ["plink2", fileset, prefix, "--keep", keep, "--threads", threads, "--silent"]
    return lambda *options: subprocess.run([*command, *options], check=True)


def main(panel, prefix, threads):
    variants = read_variants(prefix)
    variants.index = site_key(variants["#CHROM"], variants["POS"])
    weights = alt_effects(variants, panel / "score.txt", SCORE_COLUMNS)
    effects = [
        alt_effects(variants, panel / f"effects.{name.lower()}.tsv", EFFECT_COLUMNS)
        for name in POPULATIONS
    ]
    differences = weights - np.array(effects)
    differences[:, np.isnan(differences).any(axis=0)] = 0

    plinks = [plink_runner(prefix, panel / f"{name}.keep", threads) for name in POPULATIONS]
    sds = [standard_deviations(plink) for plink in plinks]
    counterfactuals = {}
    for r, plink in enumerate(plinks):
        keys = list(product((0, 1), [r], (0, 1)))
        inverse_sd = np.divide(1, sds[r], out=np.zeros(len(variants)), where=sds[r] > 0)
        columns = [differences[e] * sds[d] * inverse_sd for d, _, e in keys]
        counterfactuals.update(zip(keys, score_variances(plink, variants, columns), strict=True))

    source, target = counterfactuals[0, 0, 0], counterfactuals[1, 1, 1]
    terms = {"source": source, "target": target, "gap": target - source} | shapley(counterfactuals)
    pd.Series(terms, name="estimate").to_csv("result.tsv", sep="\t", index_label="term")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
