"""Variant lists, and the score, effect, GWAS and block tables that go with them."""

import gzip
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

MEGABASES = (249, 243, 198, 191, 180, 171, 159, 146, 141, 135, 135)
MEGABASES += (133, 115, 107, 102, 90, 81, 78, 59, 63, 48, 51)
CHROMOSOME_LENGTHS = {number: size * 10**6 for number, size in enumerate(MEGABASES, start=1)}
BASES = pa.array(list("ACGT"))
REF_EFFECT_SHARE = 0.4


def share_out(total, lengths):
    """Split `total` over the chromosomes in proportion to their lengths."""
    ends = np.cumsum(list(lengths.values())) / sum(lengths.values())
    return dict(zip(lengths, np.diff(np.rint(ends * total).astype(int), prepend=0), strict=True))


def scattered_positions(rng, length, count):
    """Return distinct sorted positions, with dense and sparse stretches as in a real genome."""
    density = np.repeat(rng.gamma(6, size=count // 200 + 1), 200)[:count]
    places = np.cumsum(rng.exponential(size=count) / density)
    return (places / places[-1] * (length - count)).astype(np.int64) + np.arange(1, count + 1)


def variant_table(rng, chromosome, positions, first_id):
    count = len(positions)
    ref = rng.integers(4, size=count)
    # Two steps along ACGT is a transition, which makes up two thirds of human SNPs.
    alt = (ref + np.array([1, 2, 2, 2, 2, 3])[rng.integers(6, size=count)]) % 4
    numbers = pa.array(np.arange(first_id, first_id + count)).cast(pa.string())
    return pa.table(
        {
            "#CHROM": np.full(count, chromosome, dtype=np.int8),
            "POS": positions,
            "ID": pc.binary_join_element_wise("rs", numbers, ""),
            "REF": BASES.take(ref),
            "ALT": BASES.take(alt),
        }
    )


def write_header(file, names, preamble=()):
    file.write("".join(f"{line}\n" for line in [*preamble, "\t".join(names)]).encode())


def write_rows(file, table):
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pa.csv.write_csv(table, file, options)


def write_table(path, table, preamble=()):
    with open(path, "wb") as file:
        write_header(file, table.column_names, preamble)
        write_rows(file, table)


def effect_columns(rng, variants, alt_effects):
    for_ref = rng.random(len(variants)) < REF_EFFECT_SHARE
    return {
        "chromosome": variants["#CHROM"],
        "base_pair_location": variants["POS"],
        "effect_allele": pc.if_else(for_ref, variants["REF"], variants["ALT"]),
        "other_allele": pc.if_else(for_ref, variants["ALT"], variants["REF"]),
        "beta": np.where(for_ref, -alt_effects, alt_effects).astype(np.float32),
    }


def write_score_and_effects(rng, folder, variants):
    shared, score_noise, target_noise = rng.normal(0, len(variants) ** -0.5, (3, len(variants)))
    score = pa.table(
        [variants["ID"], *effect_columns(rng, variants, 0.7 * shared + 0.3 * score_noise).values()],
        ["rsID", "chr_name", "chr_position", "effect_allele", "other_allele", "effect_weight"],
    )
    preamble = [
        "###PGS CATALOG SCORING FILE - simulated, not from the Catalog",
        "#format_version=2.0",
        "#pgs_id=bench",
        "#pgs_name=bench",
        "#trait_reported=Simulated trait",
        "#weight_type=beta",
        "#genome_build=GRCh37",
        f"#variants_number={len(score)}",
    ]
    write_table(folder / "score.txt", score, preamble)
    for population, effects in ("source", shared), ("target", 0.8 * shared + 0.6 * target_noise):
        table = pa.table(effect_columns(rng, variants, effects))
        write_table(folder / f"effects.{population}.tsv", table, ["#effects_kind=joint"])


def read_variants(pvar):
    return pa.csv.read_csv(
        pvar, pa.csv.ReadOptions(skip_rows=1), pa.csv.ParseOptions(delimiter="\t")
    )


def gwas_rows(rng, variants, study_size=100_000):
    frequency = rng.uniform(0.01, 0.99, len(variants))
    standard_error = (2 * frequency * (1 - frequency) * study_size) ** -0.5
    beta = rng.normal(0, standard_error).round(6)
    return pa.table(
        effect_columns(rng, variants, beta)
        | {
            "standard_error": standard_error.round(6),
            "effect_allele_frequency": frequency.round(4),
            "p_value": rng.uniform(1e-4, 1, len(variants)).round(4),
            "n": np.full(len(variants), study_size),
        }
    )


def write_gwas(rng, path, variants, rows):
    """Write a GWAS-SSF table of `rows` rows that holds `variants` among many others."""
    with gzip.open(path, "wb", compresslevel=1) as file:
        for chromosome, count in share_out(rows, CHROMOSOME_LENGTHS).items():
            own = variants.filter(pc.field("#CHROM") == chromosome)
            positions = scattered_positions(rng, CHROMOSOME_LENGTHS[chromosome], count)
            free = positions[~np.isin(positions, own["POS"].to_numpy())]
            others = variant_table(rng, chromosome, rng.permutation(free)[: count - len(own)], 1)
            table = gwas_rows(rng, pa.concat_tables([own, others.cast(own.schema)]).sort_by("POS"))
            if chromosome == 1:
                write_header(file, table.column_names)
            write_rows(file, table)


def write_blocks(rng, path, total):
    with open(path, "w") as file:
        for chromosome, count in share_out(total, CHROMOSOME_LENGTHS).items():
            edges = np.cumsum([0, *rng.gamma(6, size=count)])
            edges = (edges / edges[-1] * CHROMOSOME_LENGTHS[chromosome]).astype(int)
            for start, end in pairwise(edges):
                print(f"chr{chromosome}", start, end, sep="\t", file=file)
