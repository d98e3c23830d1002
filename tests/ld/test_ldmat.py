"""LD stores made from genotypes: their contents, and that they stand in for the genotypes."""

import json
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest

import portab
from portab.ld import kernels
from portab.ld.store import correlate
from portab.ld.store import rows as store_rows
from tests import reference
from tests.support import DEMO, ROOT, SHARED, TESTDATA, estimates, needs, needs_shared
from tests.support.cases import Case, assert_close, write_rows

WITHIN = ("frequency", "ld", "effects")


def stored(files, side, folder, **options):
    path = folder / f"{side}.ldstore"
    portab.ldmat(genotypes=files[side], covariates=files.get("covariates"), out=path, **options)
    return path


def within_blocks(case, blocks, **options):
    expected = case.expected(blocks, **options)
    totals = {"source": case.counterfactuals[0, 0, 0], "target": case.counterfactuals[1, 1, 1]}
    return totals | {term: expected[term] for term in WITHIN}


def exported(store, folder, **where):
    portab.export(store, frequencies=folder / "rows.tsv", matrix=folder / "r.npy", **where)
    return pd.read_csv(folder / "rows.tsv", sep="\t"), np.load(folder / "r.npy")


@pytest.mark.parametrize("seed", range(24))
def test_stores_give_the_terms_of_their_genotypes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    case = Case.random(seed, count=60, rare=True, missing=0.01 * (seed % 2), imputed=seed % 3 == 0)
    options = {
        "metric": str(rng.choice(["error", "explained"])),
        "scale": str(rng.choice(["raw", "raw", "standardized"])),
        "variance": "hwe" if seed % 4 == 1 else "empirical",
    }
    if seed % 4 == 2:
        case.covariates = [rng.normal(size=(len(each), 2)) for each in case.dosages]
    files = case.write(tmp_path, rng)
    for side in [("source", "target"), ("source",), ("target",)][rng.integers(3)]:
        files[side] = stored(files, side, tmp_path, blocks="13kb")
    report = portab.decompose(**files, **options)
    assert_close(estimates(report), within_blocks(case, "13kb", **options), 1e-5)
    assert report.row("between_blocks").estimate is None
    assert any("within blocks" in note for note in report.notes)


def test_different_blocks_give_their_common_refinement(tmp_path):
    case = Case.random(1, count=60)
    files = case.write(tmp_path)
    for side, blocks in (("source", "13kb"), ("target", "20kb")):
        files[side] = stored(files, side, tmp_path, blocks=blocks)
    labels = case.labels("13kb") * 10**9 + case.labels("20kb")
    assert_close(estimates(portab.decompose(**files)), within_blocks(case, labels), 1e-5)


@pytest.mark.parametrize("adjusted", [False, True])
@pytest.mark.parametrize(
    ("missing", "imputed", "expanded_bytes"),
    [(0, False, 0), (0.01, False, 0), (0.01, True, 0), (0.01, True, 1 << 28)],
)
def test_a_block_of_many_tiles_holds_the_dense_matrix(
    tmp_path, monkeypatch, adjusted, missing, imputed, expanded_bytes
):
    monkeypatch.setattr(correlate, "_EXPANDED_BYTES", expanded_bytes)
    case = Case.random(2, count=601, rare=True, missing=missing, imputed=imputed)
    case.dosages[1] = np.vstack([case.dosages[1]] * 5 + [case.dosages[0]])
    if adjusted:
        case.covariates = [np.nan_to_num(each[:, :4] @ np.eye(4, 2, -1)) for each in case.dosages]
    store = stored(case.write(tmp_path), "target", tmp_path, blocks="none")
    rows, matrix = exported(store, tmp_path, block=0)
    dense = reference.describe(case.dosages[1], covariates=case.covariates and case.covariates[1])
    np.fill_diagonal(dense.correlation, 1)
    np.testing.assert_allclose(matrix, dense.correlation, atol=5e-7)
    np.testing.assert_allclose(rows["variance"], dense.sd**2, atol=1e-12)
    np.testing.assert_allclose(rows["call_rate"], np.mean(case.dosages[1] >= 0, axis=0))


@pytest.mark.parametrize("counting", [False, True])
@pytest.mark.parametrize("copies", [1, 9])
def test_counting_bits_and_looking_up_give_the_dense_matrix(
    tmp_path, monkeypatch, counting, copies
):
    monkeypatch.setattr(kernels.matrices, "COUNTS_BITS_FAST", counting)
    case = Case.random(5, count=37, rare=True, missing=0.01)
    case.dosages[1] = np.vstack([case.dosages[1]] * copies + [case.dosages[0]])
    store = stored(case.write(tmp_path), "target", tmp_path, blocks="none")
    dense = reference.describe(case.dosages[1]).correlation
    np.fill_diagonal(dense, 1)
    np.testing.assert_allclose(exported(store, tmp_path, block=0)[1], dense, atol=5e-7)


@pytest.mark.parametrize("counting", [False, True])
@pytest.mark.parametrize(("variants", "samples"), [(72, 33_024), (4200, 128)])
def test_long_and_wide_blocks_give_the_dense_correlations(counting, variants, samples):
    calls = np.random.default_rng(variants).integers(3, size=(variants, samples), dtype=np.int8)
    calls[0, 1:], calls[1, 2:] = 0, 2  # the largest sum that a pair can have, nearly
    calls[0, 0], calls[1, :2] = 1, 1
    codes = np.empty((variants // 4, samples), np.uint8)
    planes, rows = (
        np.zeros((variants // 8, samples // 64, 2, 8), np.uint64),
        np.zeros((72, variants)),
    )
    kernels.calls.pack(calls, codes)
    kernels.matrices.bit_planes(codes.view(np.uint64), variants, planes)
    mean, scale = calls.mean(axis=1), 1 / calls.std(axis=1, ddof=1)
    kernels.matrices.correlate_planes(planes, mean, scale, samples, 0, counting, rows)
    standardized = (calls - mean[:, None]) * scale[:, None]
    dense = standardized[:72] @ standardized.T / (samples - 1)
    np.testing.assert_allclose(rows, np.triu(dense, 1), atol=1e-10)


def test_the_hardy_weinberg_statistic_is_pearsons(tmp_path):
    case = Case.random(3, missing=0.01)
    rows, _ = exported(stored(case.write(tmp_path), "target", tmp_path), tmp_path, block=0)
    for calls, found in zip(case.dosages[1].T, rows["hwe_chi2"], strict=False):
        observed = np.array([np.sum(calls == code) for code in range(3)])
        p = np.nanmean(calls) / 2
        expected = observed.sum() * np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2])
        assert found == pytest.approx(np.sum((observed - expected) ** 2 / expected), abs=1e-9)


def test_shards_are_read_together(tmp_path):
    files = Case.random(4).write(tmp_path)
    whole = portab.decompose(**files | {"target": stored(files, "target", tmp_path)})
    for chrom in (1, 2, 3, 17):
        portab.ldmat(genotypes=files["target"], chrom=chrom, out=tmp_path / "{chrom}.ldstore")
    joined = portab.decompose(**files | {"target": tmp_path / "{chrom}.ldstore"})
    assert joined.rows == whole.rows
    portab.ldmat(genotypes=files["source"], chrom=2, out=tmp_path / "2.ldstore")
    with pytest.raises(portab.InputError, match="not parts of one store"):
        portab.decompose(**files | {"target": tmp_path / "{chrom}.ldstore"})
    with pytest.raises(portab.InputError, match="both hold chromosome 1"):
        portab.decompose(**files | {"target": [tmp_path / "1.ldstore"] * 2})


def demo_store(path, side, **options):
    lists = [DEMO["score"], DEMO["target_effects"]]
    options = {"variants": lists, "blocks": TESTDATA / "blocks.bed", **options}
    portab.ldmat(genotypes=DEMO[side], samples=DEMO[f"{side}_samples"], out=path, **options)
    return path


def test_variants_restricts_to_tables_and_id_lists(tmp_path):
    names = pd.read_csv(TESTDATA / "cohort.pvar", sep="\t", comment="#", header=None)[2]
    scored = pd.read_csv(DEMO["score"], sep="\t", comment="#")["rsID"]
    ids = write_rows(tmp_path / "ids.txt", [(name,) for name in [*names[:3], "rs0"]])
    store = demo_store(tmp_path / "few.ldstore", "target", variants=[DEMO["score"], ids])
    portab.export(store, frequencies=tmp_path / "rows.tsv")
    assert set(pd.read_csv(tmp_path / "rows.tsv", sep="\t")["id"]) == {*names[:3], *scored}


def test_the_version_1_store_opens():
    store = ROOT / "tests" / "stored" / "target.v1.ldstore"
    found = portab.decompose(**DEMO | {"target": store, "target_samples": None})
    expected = portab.decompose(**DEMO, blocks=TESTDATA / "blocks.bed")
    for term in WITHIN:
        assert found.row(term).estimate == pytest.approx(expected.row(term).estimate, abs=1e-6)


def test_a_store_is_repeatable_and_names_nobody(tmp_path):
    path = tmp_path / "target.ldstore"
    one, three = (demo_store(path, "target", threads=n).read_bytes() for n in (1, 3))
    assert one[: one.index(b"manifest.json") - 30] == three[: three.index(b"manifest.json") - 30]
    names = pd.read_csv(TESTDATA / "cohort.psam", sep="\t").iloc[:, 0]
    assert not any(name.encode() in one for name in names)
    with np.load(path) as arrays:
        assert all(400 not in arrays[name].shape for name in arrays if name != "manifest.json")


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def flip_a_correlation(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"\x93NUMPY") + 130] ^= 1
    path.write_bytes(data)


def with_manifest(**changes):
    def change(members):
        document = json.loads(members["manifest.json"]) | changes
        members["manifest.json"] = json.dumps({k: v for k, v in document.items() if v is not ...})

    return lambda path: rewritten(path, change)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged or unfinished"),
        (lambda path: path.write_bytes(b""), "damaged or unfinished"),
        (flip_a_correlation, "damaged"),
        (lambda path: rewritten(path, lambda x: x.pop("manifest.json")), "unfinished"),
        (lambda path: rewritten(path, lambda x: x.pop("r/3.npy")), "damaged"),
        (with_manifest(format_version=2), "Upgrade portab"),
        (with_manifest(format="portab shard"), "not a portab LD store"),
    ],
)
def test_a_damaged_or_newer_store_is_refused_by_name(tmp_path, damage, cause):
    store = demo_store(tmp_path / "target.ldstore", "target")
    damage(store)
    with pytest.raises(portab.InputError, match=f"target.ldstore: .*{cause}"):
        portab.decompose(**DEMO | {"target": store, "target_samples": None})


def test_an_interrupted_run_leaves_nothing(tmp_path):
    def interrupt(step, done, total):
        if step == "Estimating LD":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        demo_store(tmp_path / "target.ldstore", "target", progress=interrupt)
    assert not list(tmp_path.iterdir())


def test_a_block_too_large_for_memory_is_refused_with_its_size(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    with pytest.raises(
        portab.InputError, match=r"7,244 variants and would need 0.[12] GB.*--blocks"
    ):
        demo_store(tmp_path / "all.ldstore", "target", variants=(), blocks="none")
    assert not list(tmp_path.iterdir())


def test_a_store_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    usage = store_rows.shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(store_rows.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(portab.InputError, match="GB of disk.*--variants"):
        demo_store(tmp_path / "all.ldstore", "target", variants=())


def test_a_region_is_exported_as_a_table_and_never_across_blocks(tmp_path):
    store = demo_store(tmp_path / "all.ldstore", "target", variants=())
    rows, block = exported(store, tmp_path, block=0)
    portab.export(store, matrix=tmp_path / "r.tsv", region="chr1:10,000-20,000")
    found = pd.read_csv(tmp_path / "r.tsv", sep="\t", index_col="id")
    inside = rows["pos"].between(10_000, 20_000).to_numpy()
    assert list(found.index) == list(found.columns) == list(rows["id"][inside])
    np.testing.assert_allclose(found, block[np.ix_(inside, inside)], atol=1e-7)
    with pytest.raises(portab.InputError, match="span blocks 0 to 3"):
        portab.export(store, matrix=tmp_path / "r.tsv", region="1")


@needs_shared
@pytest.mark.parametrize("name", ["EUR", "EAS"])
def test_frequencies_are_those_of_plink(tmp_path, name):
    store, height = tmp_path / "store.ldstore", SHARED / "height"
    portab.ldmat(genotypes=height / "ref.chr22", samples=f"SuperPop={name}", out=store)
    rows = pd.read_csv(height / f"ref.{name}.chr22.afreq", sep=" ")
    portab.export(store, frequencies=tmp_path / "rows.tsv")
    found = pd.read_csv(tmp_path / "rows.tsv", sep="\t")
    assert list(found["effect_allele"]) == list(rows["ALT"])
    np.testing.assert_allclose(found["frequency"], rows["ALT_FREQS"], rtol=1e-5)


@needs("plink2")
@needs("plink1.9")
def test_correlations_are_those_of_plink(tmp_path):
    for command in (
        [
            "plink2",
            "--pfile",
            TESTDATA / "cohort",
            "--chr",
            "2",
            "--thin-count",
            "500",
            "--seed",
            "1",
        ]
        + ["--make-bed", "--out", "few"],
        ["plink1.9", "--bfile", "few", "--keep-allele-order", "--r", "square", "bin"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    portab.ldmat(genotypes=tmp_path / "few", out=tmp_path / "few.ldstore")
    _, matrix = exported(tmp_path / "few.ldstore", tmp_path, block=0)
    expected = np.fromfile(tmp_path / "plink.ld.bin").reshape(500, 500)
    np.testing.assert_allclose(matrix, expected, atol=1e-7)


@pytest.mark.parametrize("kind", ["joint", "causal"])
def test_a_store_cut_down_to_the_score_cannot_lose_large_effects(tmp_path, kind):
    case = Case.random(7, kind=kind)
    case.effects[1][np.isnan(case.weights)] = 100
    files = case.write(tmp_path)
    job = {name: files[name] for name in ("score", "target_effects")}
    store = stored(files, "target", tmp_path, variants=files["score"])
    with pytest.raises(portab.InputError, match="ldmat --variants"):
        portab.error(**job, target=store)
    report = portab.error(**job, target=store, min_overlap=0)
    assert any("the genetic value lacks them" in line for line in report.warnings)
