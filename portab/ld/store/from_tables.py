"""Check given correlations, block by block, before they go into a store."""

from collections.abc import Iterator

import numpy as np

from portab.arrays import Floats, groups
from portab.arrow import take
from portab.errors import InputError
from portab.ld.store.rows import StoreRows
from portab.tables.ld_tables import FrequencyTable, Pairs

# Rounding r, or dropping missing calls pair by pair, can take an eigenvalue this far below 0.
_LEAST_EIGENVALUE = -0.02


def block_triangles(
    rows: StoreRows, table: FrequencyTable, pairs: Pairs | None, assume_independent: bool
) -> Iterator[Floats]:
    """Each block's packed upper triangle. Pairs between blocks are ignored."""
    row_of, block_of = np.full((2, len(table.loci)), -1)
    row_of[rows.variant] = np.arange(len(rows.variant))
    block_of[rows.variant] = np.repeat(np.arange(len(rows.blocks)), rows.sizes)
    listed = {}
    if pairs:
        within = np.flatnonzero(block_of[pairs.first] == block_of[pairs.second])
        keys = block_of[pairs.first]
        listed = {int(keys[each[0]]): each for each in groups(keys, within)}
    for number, block in enumerate(rows.blocks):
        variants = rows.variant[block]
        matrix = np.full((len(variants),) * 2, 0.0 if assume_independent else np.nan)
        if pairs and number in listed:
            ends = (pairs.first, pairs.second)
            first, second = (row_of[each[listed[number]]] - block.start for each in ends)
            matrix[first, second] = matrix[second, first] = pairs.r[listed[number]]
        fixed = table.variance[variants] == 0
        matrix[fixed], matrix[:, fixed] = 0, 0
        np.fill_diagonal(matrix, 1)
        names = take(table.ids, variants)
        path = pairs.path if pairs else table.path
        if len(missing := np.argwhere(np.isnan(matrix))):
            one, other = (names[int(each)].as_py() for each in missing[0])
            raise InputError(
                f"{path}: no correlation is given for {one} and {other}, which share a block "
                f"({len(missing) // 2:,} such pairs in it). A thresholded file would invent an LD "
                "difference. List every pair with --correlations (in PLINK, --ld-window-r2 0 and "
                "a wide window), or use narrower --blocks. If unlisted pairs are truly 0, give "
                "--assume-independent."
            )
        least = np.linalg.eigvalsh(matrix)[0]
        if least < _LEAST_EIGENVALUE:
            raise InputError(
                f"{path}: the correlations in the block of {names[0].as_py()} are impossible "
                f"together: the matrix is indefinite, with an eigenvalue of {least:.3g}. Check "
                "their signs, and that no threshold has removed pairs."
            )
        yield matrix[np.triu_indices(len(matrix), 1)]
