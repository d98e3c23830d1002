"""Frequencies and correlations in plain tables, or as PLINK 2 writes them."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from portab.arrays import Floats, Indices, Mask, Strings
from portab.arrow import as_mask, from_numpy, scalar, take
from portab.errors import InputError
from portab.files.cells import Rows, index_in
from portab.files.delimited import TextTable, plain_name
from portab.genome import X, chromosome_numbers, chromosomes_of, is_placed, make_loci
from portab.tables.layouts import COMMON_NAMES

_FREQUENCY = ("frequency", "effect_allele_frequency", "alt_freqs", "alt1_freq")
_SIGN_COLUMNS = {"major": ("maj", "nonmaj"), "ref": ("ref", "alt")}


@dataclass(frozen=True)
class FrequencyTable:
    path: str
    sha256: str | None
    loci: Indices  # position 0 where the table gives none
    ids: Strings
    effect_allele: Strings
    other_allele: Strings
    frequency: Floats
    variance: Floats
    called: Floats  # infinite where unknown
    call_rate: Floats
    male_share: Floats
    left_out: Strings  # the IDs of the rows that cannot be used
    from_plink: bool


def read_frequencies(path: str) -> FrequencyTable:
    table = TextTable(
        path,
        lambda cells: len(cells) > 3 and not set(_FREQUENCY).isdisjoint(map(plain_name, cells)),
        "It needs the columns chrom, pos, effect_allele, other_allele and frequency, or those of "
        "PLINK 2's .afreq.",
        checksum=True,
    )
    from_plink = table.find("effect_allele") is None and table.find("ref") is not None
    chrom, frequency_name = table.column(*COMMON_NAMES["chrom"].split()), table.column(*_FREQUENCY)
    effect = table.column("alt", "alt1") if from_plink else table.column("effect_allele")
    other = table.column("ref" if from_plink else "other_allele")
    pos = (table.find if from_plink else table.column)("pos", *COMMON_NAMES["pos"].split())
    name = table.find(*COMMON_NAMES["id"].split())
    variance_name, alleles, rate_name = map(table.find, ("variance", "obs_ct", "call_rate"))
    males = table.find("male_share")
    optional = filter(None, (pos, name, variance_name, alleles, rate_name, males))
    rows = table.read([chrom, frequency_name, effect, other, *optional])
    positions = rows.positions(pos) if pos else np.zeros(len(rows), np.int64)
    loci = make_loci(chromosome_numbers(rows[chrom]), positions)
    place = (from_numpy(each).cast("string") for each in (loci >> 32, positions))
    ids = rows[name] if name else pc.binary_join_element_wise(*place, scalar(":"))

    # On X a frequency does not give the variance, which depends on the share of males.
    male_share = rows.numbers(males) if males else np.full(len(rows), np.nan)
    male_share = np.where(chromosomes_of(loci) == X, male_share, 0)
    if males:
        rows.require(
            ~(male_share < 0) & ~(male_share > 1), males, "is not from 0 to 1. Correct it."
        )
    usable = is_placed(loci | 1) & ~np.isnan(male_share)
    usable &= ~as_mask(pc.match_substring(rows[effect], ","))
    for calls in filter(None, (alleles, rate_name)):
        usable &= rows.numbers(calls, counts=calls == alleles) != 0
    keep = np.flatnonzero(usable)
    if not len(keep):
        raise InputError(
            f"{path}: no row is a biallelic variant on chromosomes 1 to 22, or on X with a "
            "male_share. Check it."
        )
    rows = rows.take(keep)
    frequency = rows.numbers(frequency_name)
    rows.require(
        (frequency >= 0) & (frequency <= 1), frequency_name, "is not from 0 to 1. Correct it."
    )
    variance = 2 * frequency * (1 - frequency) * (1 + male_share[keep])
    if variance_name:
        given = rows.numbers(variance_name)
        rows.require(~(given < 0) & ~(given > 2), variance_name, "is not from 0 to 2. Correct it.")
        fixed = (variance == 0) & (given > 0)
        rows.require(~fixed, variance_name, "is not 0, though the variant is fixed. Correct it.")
        variance = np.where(np.isnan(given), variance, given)
    called = rows.numbers(alleles, counts=True) / 2 if alleles else np.full(len(rows), np.inf)
    call_rate = called / called.max() if alleles else np.ones(len(rows))
    if rate_name:
        call_rate = rows.numbers(rate_name)
    if column := rate_name or alleles:
        good = (call_rate > 0) & (call_rate <= 1)
        rows.require(good, column, "is missing or out of range. Correct it.")
    return FrequencyTable(
        path,
        table.source.sha256,
        loci[keep],
        take(ids, keep),
        rows[effect],
        rows[other],
        frequency,
        variance,
        called,
        call_rate,
        male_share[keep],
        ids.filter(from_numpy(~usable)),
        from_plink,
    )


@dataclass(frozen=True)
class Pairs:
    """Correlations between rows of a frequency table, signed for its effect alleles."""

    path: str
    sha256: str | None
    first: Indices  # less than `second`
    second: Indices
    r: Floats
    positions: Indices  # [frequency rows], where the file gives them; else 0
    left_out: int


def read_correlations(path: str, table: FrequencyTable, signed_for: str | None) -> Pairs:
    file = TextTable(
        path,
        lambda cells: not {"id_a", "snp_a"}.isdisjoint(map(plain_name, cells)),
        "It needs the columns id_a, id_b and r, or those of PLINK 2's .vcor.",
        checksum=True,
    )
    if not (r_name := file.find("r", "unphased_r", "phased_r")):
        raise InputError(
            f"{path}: it has no column r. A squared correlation has lost its sign; with PLINK 2, "
            "use --r-unphased."
        )
    rows = file.read(name for name in file.columns if name)
    r = rows.numbers(r_name)
    rows.require(~(np.abs(r) > 1 + 1e-6), r_name, "is not from -1 to 1. Correct it.")
    convention = signed_for or _convention(file)
    repeated = np.bincount(index_in(table.ids, table.ids), minlength=len(table.ids)) > 1
    ends, positions, usable = [], np.zeros(len(table.ids), np.int64), ~np.isnan(r)
    for side in "ab":
        name = file.column(f"id_{side}", f"snp_{side}")
        found = index_in(rows[name], table.ids)
        known = (found >= 0) | (index_in(rows[name], table.left_out) >= 0)
        rows.require(known, name, f"is not an ID of {table.path}. List every variant there.")
        rows.require(
            (found < 0) | ~repeated[found], name, f"is repeated in {table.path}. Rename it."
        )
        usable &= found >= 0
        if position := file.find(f"pos_{side}", f"bp_{side}"):
            positions[found[found >= 0]] = rows.positions(position)[found >= 0]
        r = np.where(_for_other_allele(file, rows, side, convention, table, found), -r, r)
        ends.append(found)
    same = usable & (ends[0] == ends[1])
    rows.require(~same | (np.abs(r - 1) < 1e-4), r_name, "is a variant's own, so it must be 1.")
    keep = np.flatnonzero(usable & ~same)
    first, second = np.minimum(*ends)[keep], np.maximum(*ends)[keep]
    _, once, each = np.unique(first << 31 | second, return_index=True, return_inverse=True)
    agree = np.abs(r[keep] - r[keep][once][each]) < 1e-6
    rows.take(keep).require(agree, r_name, "differs from this pair's earlier row. Keep one.")
    values, skipped = np.clip(r[keep][once], -1, 1), int(np.count_nonzero(~usable))
    return Pairs(path, file.source.sha256, first[once], second[once], values, positions, skipped)


def _convention(file: TextTable) -> str:
    # PLINK 2 names the alleles that it signed r for: the major ones, or REF under `ref-based`.
    named = [key for key, names in _SIGN_COLUMNS.items() if file.find(*(f"{x}_a" for x in names))]
    if not named and file.find("id_a") and file.find("r"):
        return "effect"
    if len(named) != 1:
        raise InputError(
            f"{file.path}: its columns do not tell which alleles the signs of r refer to. Write it "
            "with plink2 --r-unphased ref-based, or state it with --signed-for."
        )
    return named[0]


def _for_other_allele(
    file: TextTable, rows: Rows, side: str, convention: str, table: FrequencyTable, found: Indices
) -> Mask:
    if convention == "effect":
        return np.zeros(len(rows), bool)
    known = np.maximum(found, 0)
    for opposite, prefix in enumerate(_SIGN_COLUMNS[convention]):
        if name := file.find(f"{prefix}_{side}"):
            cells = pc.ascii_upper(rows[name])
            effect, other = (
                as_mask(pc.equal(cells, pc.ascii_upper(take(alleles, known))))
                for alleles in (table.effect_allele, table.other_allele)
            )
            problem = f"is not an allele of this variant in {table.path}. Check the files."
            rows.require(effect | other | (found < 0), name, problem)
            return effect if opposite else other
    if convention == "ref" and table.from_plink:
        return np.ones(len(rows), bool)
    if convention == "major" and not (table.frequency[found[found >= 0]] == 0.5).any():
        return np.less(table.frequency[known], 0.5)
    raise InputError(
        f"{file.path}: it does not name each variant's {convention} allele. Write it with "
        "plink2 --r-unphased, which does."
    )
