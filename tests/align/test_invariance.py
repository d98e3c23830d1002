"""One study, written in many ways, has one result: that of the dense reference."""

from collections import Counter

import numpy as np
import pytest

from portab import api, arrays
from tests import reference
from tests.support import estimates
from tests.support.alignment import COMPLEMENT, read_tsv, write_vcf
from tests.support.cases import assert_close, write_rows

KINDS = [
    ("A", "G"),
    ("C", "T"),
    ("G", "T"),
    ("C", "CTG"),
    ("GAA", "G"),
    ("A", "C,G"),
    ("T", "C,TA"),
]
SITES = [(1 + k // 21, 100 * (k + 1), *KINDS[k % len(KINDS)]) for k in range(42)]
ALTS = [(site, number) for site, x in enumerate(SITES) for number in range(1, 2 + x[3].count(","))]


def padded(rng, pos, alleles):
    """The same variant with bases around it."""
    before, after = ("".join(rng.choice(list("ACGT"), rng.integers(2) * 2)) for _ in range(2))
    # A base after an indel could make it part of a repeat, and so move it.
    after = after and ("N" if len(set(map(len, alleles))) > 1 else after)
    return pos - len(before), [before + allele + after for allele in alleles]


def write_population(rng, path, calls):
    prefix, records, alleles = rng.choice(["", "chr"]), [], []
    for (chrom, pos, ref, alt), numbers in zip(SITES, calls, strict=True):
        pos, (ref, *alts) = padded(rng, pos, [ref, *alt.split(",")])
        forms = [(ref, ",".join(alts), numbers)]
        if len(alts) > 1 and rng.random() < 0.5:
            forms = [(ref, each, 1 * (numbers == k)) for k, each in enumerate(alts, 1)]
        elif len(alts) == 1 and len(ref) == len(alts[0]) and rng.random() < 0.5:
            forms = [(alts[0], ref, 1 - numbers)]
        records += [(f"{prefix}{chrom}", pos, ".", *form[:2]) for form in forms]
        alleles += [form[2] for form in forms]
    return write_vcf(path, records, alleles)


def write_table(rng, path, values):
    rows = [(x, 5, "A", "G", 1.0) for x in ("Y", 1)]  # neither can be used
    for (site, number), value in zip(ALTS, values, strict=True):
        chrom, pos, ref, alt = SITES[site]
        pair, plain = [alt.split(",")[number - 1], ref], "," not in alt
        if plain and rng.random() < 0.5:
            pair, value = pair[::-1], -value
        if plain and len(ref + alt) == 2 and rng.random() < 0.3:
            pair = [each.translate(COMPLEMENT) for each in pair]
        else:
            pos, pair = padded(rng, pos, pair)
        case = [str.upper, str.lower][rng.integers(2)]
        row = (rng.choice(["", "chr", "Chr"]) + str(chrom), pos, *map(case, pair), value)
        rows += [row] * (1 + (rng.random() < 0.1))
    header = ("chr", "pos", "effect_allele", "other_allele", "beta")
    write_rows(path, [header, *(rows[k] for k in rng.permutation(len(rows)))])
    return len(rows)


@pytest.mark.parametrize("seed", range(12))
def test_the_spelling_of_variants_changes_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(arrays, "ROWS_AT_ONCE", 7 + 10 * seed)
    rng = np.random.default_rng(seed)
    options, dosages, sizes = {}, [], {}
    for side in ("source", "target"):
        calls = [rng.integers(2 + site[3].count(","), size=(60, 2)) for site in SITES]
        dosages.append(np.column_stack([(calls[s] == k).sum(axis=1) for s, k in ALTS]) * 1.0)
        options[side] = write_population(rng, tmp_path / f"{side}.vcf", calls)
    vectors = rng.normal(size=(3, len(ALTS)))
    for role, values in zip(("score", "source_effects", "target_effects"), vectors, strict=True):
        options[role] = tmp_path / f"{role}.tsv"
        sizes[role] = write_table(rng, options[role], values)

    report = api.decompose(**options, effects_kind="joint", match_log=tmp_path / "log.tsv")

    blocks = np.array([SITES[site][0] for site, _ in ALTS])
    expected = reference.decompose(*dosages, *vectors, blocks=blocks)
    del expected["counterfactuals"]
    assert_close(estimates(report), expected)
    log = read_tsv(tmp_path / "log.tsv")
    for role, size in sizes.items():
        rows = [row for row in log if row["input"] == role]
        assert [int(row["line"]) for row in rows] == list(range(2, size + 2))
        counts = {
            "used": len(ALTS),
            "absent": 1,
            "not_autosomal": 1,
            "duplicate": size - len(ALTS) - 2,
        }
        assert Counter(row["status"] for row in rows) == +Counter(counts)
        summary = report.scores[0]["match"]["tables"][role]
        reported = {each["status"]: each["rows"] for each in summary["left_out"]}
        assert reported | {"used": summary["used"]} == +Counter(counts)
