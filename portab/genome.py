"""Chromosomes, loci and genome builds. A locus is `chromosome << 32 | position`, 1-based."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from portab.arrays import Indices, Mask, Strings
from portab.arrow import encode
from portab.errors import InputError

AUTOSOMES = range(1, 23)
X = 23  # with its pseudoautosomal regions
CHROMOSOMES = range(1, X + 1)
NOT_AUTOSOMAL = 24  # the number of every other chromosome and contig; 0 is unknown
CHROMOSOME_NAMES = ["NA", *map(str, AUTOSOMES), "X", "other"]
LAST_POSITION = 2**31 - 1

_X_NAMES = ("X", "23", "XY", "25", "PAR1", "PAR2")
_MITOCHONDRIAL_LENGTH = 16_569
# The first and last position of each pseudoautosomal region of X.
_PSEUDOAUTOSOMAL = {
    "NCBI36": ((1, 2_709_520), (154_584_238, 154_913_754)),
    "GRCh37": ((60_001, 2_699_520), (154_931_044, 155_260_560)),
    "GRCh38": ((10_001, 2_781_479), (155_701_383, 156_030_895)),
}
_BUILD_NAMES = {
    "NCBI36": r"ncbi36|hg18|b36|^36$",
    "GRCh37": r"grch37|hg19|b37|hs37|g1k_v37|ncbi37|assembly19|^37$",
    "GRCh38": r"grch38|hg38|b38|hs38|assembly38|^38$",
}
# Lengths of chromosomes 1 to 22 and X.
_LENGTHS = {
    "GRCh37": "249250621 243199373 198022430 191154276 180915260 171115067 159138663 146364022 "
    "141213431 135534747 135006516 133851895 115169878 107349540 102531392 90354753 81195210 "
    "78077248 59128983 63025520 48129895 51304566 155270560",
    "GRCh38": "248956422 242193529 198295559 190214555 181538259 170805979 159345973 145138636 "
    "138394717 133797422 135086622 133275309 114364328 107043718 101991189 90338345 83257441 "
    "80373285 58617616 64444167 46709983 50818468 156040895",
    "NCBI36": "247249719 242951149",
}
_BUILD_OF_LENGTH = {
    (number, int(length)): build
    for build, lengths in _LENGTHS.items()
    for number, length in enumerate(lengths.split(), 1)
}


def chromosome_number(name: str) -> int:
    name = name.strip().lower()
    if name in ("", ".", "na", "#na", "nan", "0"):
        return 0
    if name.removeprefix("chrom").removeprefix("chr").lstrip("_0").upper() in _X_NAMES:
        return X
    found = re.fullmatch(r"(?:chr|chrom_?)?0*(\d{1,2})(?:\.0+)?|nc_0000(\d\d)\.\d+", name, re.ASCII)
    number = int(found[1] or found[2]) if found else 0
    return number if number in CHROMOSOMES else NOT_AUTOSOMAL


def chromosome_numbers(names: Strings) -> Indices:
    distinct, places = encode(names)
    return np.array(list(map(chromosome_number, distinct)), np.int64).take(places)


def make_loci(chromosomes: Indices, positions: Indices) -> Indices:
    return chromosomes << 32 | positions


def loci_of(names: Strings, positions: Indices) -> Indices:
    """PLINK's 25 is the pseudoautosomal part of X, but GWAS-SSF's is the mitochondrion."""
    chromosomes = chromosome_numbers(names)
    for row in np.flatnonzero((chromosomes == X) & (positions <= _MITOCHONDRIAL_LENGTH)):
        if "25" in names[row].as_py():
            chromosomes[row] = NOT_AUTOSOMAL
    return make_loci(chromosomes, positions)


def chromosomes_of(loci: Indices) -> Indices:
    return loci >> 32


def chromosomes_among(loci: Indices) -> set[int]:
    return set(np.flatnonzero(np.bincount(chromosomes_of(loci))).tolist())


def positions_of(loci: Indices) -> Indices:
    return loci & 0xFFFFFFFF


def locus_name(locus: int) -> str:
    return f"{CHROMOSOME_NAMES[locus >> 32]}:{locus & 0xFFFFFFFF}"


def pseudoautosomal(loci: Indices, build: str | None) -> tuple[Mask, Mask]:
    """The loci that surely are, and those that may be. The two differ if the build is unknown."""
    by_build = [
        np.any([(loci >= X << 32 | first) & (loci <= X << 32 | last) for first, last in regions], 0)
        for name, regions in _PSEUDOAUTOSOMAL.items()
        if build in (name, None)
    ]
    return np.all(by_build, axis=0), np.any(by_build, axis=0)


def is_placed(loci: Indices) -> Mask:
    """Whether each locus has a position, on an autosome or on X."""
    has_position: Mask = loci.astype(np.int32) != 0
    return (loci > 1 << 32) & (loci < NOT_AUTOSOMAL << 32) & has_position


def build_named(text: str) -> str | None:
    """The one build that the text names, if any."""
    named = [build for build, names in _BUILD_NAMES.items() if re.search(names, text.strip(), re.I)]
    return named[0] if len(named) == 1 else None


def build_of_lengths(lengths: Iterable[tuple[str, int]]) -> str | None:
    builds = {_BUILD_OF_LENGTH.get((chromosome_number(name), size)) for name, size in lengths}
    builds.discard(None)
    return builds.pop() if len(builds) == 1 else None


def build_of_header(lines: Iterable[str]) -> str | None:
    """From the `##` lines of a VCF or .pvar. Contig lengths outrank a name, which may be stale."""
    lengths, named = [], None
    for line in lines:
        if line.startswith("##contig="):
            name, size = re.search(r"ID=([^,>]+)", line), re.search(r"length=(\d+)", line)
            if name and size:
                lengths.append((name[1], int(size[1])))
        if found := re.match(r"##(?:reference|assembly|contig=.*assembly)=(.*)", line):
            named = named or build_named(found[1])
    return build_of_lengths(lengths) or named


def chromosomes_with_files(path: str, suffixes: Sequence[str]) -> list[str]:
    """What to put for `{chrom}` in the path, so that it or its prefix names a file."""
    if "{chrom}" not in path:
        return ["{chrom}"]
    names = [
        name
        for name in (*map(str, AUTOSOMES), *_X_NAMES)
        if any(Path(path.replace("{chrom}", name) + suffix).is_file() for suffix in suffixes)
    ]
    if not names:
        raise InputError(
            f"{path}: no file exists for any chromosome, 1 to 22 or X. Check the path."
        )
    return names


def expand_chromosomes(path: str) -> list[str]:
    """The per-chromosome paths that exist, where the path holds `{chrom}`."""
    return [path.replace("{chrom}", name) for name in chromosomes_with_files(path, [""])]
