"""Write a store's frequencies, and the correlations of a block or region, for other tools."""

import re

import numpy as np

from portab.arrays import Indices
from portab.arrow import take
from portab.errors import InputError, UsageError
from portab.files.writing import Outputs, write_table
from portab.genome import LAST_POSITION, X, chromosome_number, chromosomes_of, positions_of
from portab.ld.store.format import unpack
from portab.ld.store.reader import Store
from portab.parallel import Workers, allowed_memory


def choose_rows(store: Store, block: int | None, region: str | None) -> Indices:
    if block is not None and region:
        raise UsageError("Give --block or --region, not both.")
    chosen = store.is_variant.copy()
    if block is not None:
        chosen &= store.block == block
    if region:
        found = re.fullmatch(r"([^:]+)(?::(\d{1,10})-(\d{1,10}))?", region.replace(",", "").strip())
        if not found:
            raise UsageError(f"--region {region}: write it as 22:16000001-18000000.")
        positions = positions_of(store.loci)
        chosen &= chromosomes_of(store.loci) == chromosome_number(found[1])
        chosen &= (positions >= int(found[2] or 1)) & (positions <= int(found[3] or LAST_POSITION))
    if not len(chosen):
        raise InputError(f"{store.name}: it holds no variants. Export another chromosome's shard.")
    if not chosen.any():
        raise InputError(
            f"{store.name}: no variant is in that block or region. "
            "--frequencies alone lists them all."
        )
    return np.flatnonzero(chosen)


def write_frequencies(
    store: Store, rows: Indices, path: str, outputs: Outputs, workers: Workers
) -> None:
    """In the layout that `ldmat --frequencies` reads."""
    moments = store.moments.take(rows)
    columns = {
        "chrom": chromosomes_of(store.loci[rows]),
        "pos": positions_of(store.loci[rows]),
        "id": take(store.ids, rows),
        "effect_allele": take(store.alt, rows),
        "other_allele": take(store.ref, rows),
        "frequency": np.where(moments.called > 0, moments.frequency, np.nan),
        "variance": moments.variance,
        "call_rate": moments.call_rate,
        "hwe_f": store.hwe_f[rows],
        "hwe_chi2": store.hwe_f[rows] ** 2 * moments.called,
        "block": store.block[rows],
    }
    if (columns["chrom"] == X).any():
        columns["male_share"] = moments.male_share
    write_table(path, outputs.draft(path), [columns], workers)


def write_matrix(
    store: Store, rows: Indices, path: str, outputs: Outputs, workers: Workers
) -> None:
    """Signed for the effect alleles of the frequency table, and in its order."""
    first, last = store.block[rows[[0, -1]]].tolist()
    if first != last:
        raise InputError(
            f"{store.name}: those variants span blocks {first} to {last}, and the store holds no "
            "correlations between blocks. Choose one with --block or a smaller --region."
        )
    if (size := 24 * len(rows) ** 2) > allowed_memory():
        raise InputError(
            f"{store.name}: that matrix would need {size / 1e9:,.1f} GB of memory. "
            "Choose a smaller --region."
        )
    start, stop = store.block_starts[first : first + 2]
    upper = store.upper(first)
    matrix = unpack(upper, stop - start, rows - start)
    if path.lower().endswith(".npy"):
        with open(outputs.draft(path, private=True), "wb") as file:
            np.save(file, matrix)
        return
    names = store.listing(rows, np.arange(len(rows))).unique_ids
    if len(set(names.to_pylist()) | {"id"}) <= len(rows):
        raise InputError(
            f"{store.name}: variants are repeated, so they cannot name columns. Write .npy."
        )
    printed = (
        matrix.astype(np.float32) if upper is not None and upper.dtype == np.float32 else matrix
    )
    write_table(
        path,
        outputs.draft(path, private=True),
        [{"id": names, **dict(zip(names.to_pylist(), printed, strict=True))}],
        workers,
    )
