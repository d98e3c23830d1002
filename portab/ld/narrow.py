"""Many narrow blocks in one step. One by one, each would cost far more than its arithmetic."""

from typing import NamedTuple, cast

import numpy as np

from portab.arrays import Floats, Indices
from portab.ld import kernels
from portab.ld.forms import by_counterfactual, with_own_value
from portab.ld.panels import SamplePanel
from portab.ld.piece import Piece

_TILE_SAMPLES = 512


class WithinBlocks(NamedTuple):
    values: Floats  # [blocks, a, b, entries]; 0 for diagonal entries
    pulls: Floats  # as from `Piece.pull`
    products: list[Floats]  # for each population [a, b, entries, samples], summed over the blocks


def within_blocks(piece: Piece, starts: Indices) -> WithinBlocks:
    """The forms in the blocks that begin at `starts`, among the piece's variants."""
    forms, columns = piece.forms, piece.columns[:, : piece.forms.projected]
    if not forms.entries:
        return WithinBlocks(piece.diagonal(starts), piece.no_pulls(), [])
    needs_ld = [number for number, entry in enumerate(forms.entries) if not entry.diagonal]
    pairs = np.array([(forms.entries[n].first, forms.entries[n].second) for n in needs_ld])
    pulls, values, products = piece.no_pulls(), [], []
    for own, view in enumerate(piece.views):
        other, weights = 1 - own, [columns[own]]
        if len(piece.views) == 2:
            shared, cross = piece.measurable[other], piece.measurable[own]
            weights += [columns[own] * shared, columns[other] * cross]
        terms, panel = np.array(weights), cast("SamplePanel", view.copy())
        pulled, multiplied = _products(
            panel, terms, starts, pairs if forms.influence else pairs[:0]
        )
        pulls[own, own, own] = pulled[0]
        if len(piece.views) == 2:
            pulls[own, other, own] = pulled[0] - pulled[1] * shared
            pulls[other, own, own] = pulled[2] * cross
        by_block = np.zeros((len(terms), len(forms.entries), len(starts)))
        shares = terms[:, pairs[:, 0]] * pulled[:, pairs[:, 1]]
        by_block[:, needs_ld] = np.add.reduceat(shares, starts, axis=-1)
        values.append(by_counterfactual(own, list(by_block)))
        if forms.influence:
            by_sample = np.zeros((len(terms), len(forms.entries), view.panel.width))
            by_sample[:, needs_ld] = multiplied
            products.append(with_own_value(by_counterfactual(own, list(by_sample))))
    return WithinBlocks(np.moveaxis(with_own_value(np.sum(values, axis=0)), -1, 0), pulls, products)


def _products(
    panel: SamplePanel, weights: Floats, starts: Indices, pairs: Indices
) -> tuple[Floats, Floats]:
    """For `weights` [terms, columns, variants]: R u within each block, in the same shape, and each
    sample's products [terms, pairs, samples] of two columns' scores, summed over the blocks."""
    pulls, edges, tiles = np.zeros(weights.shape), np.append(starts, weights.shape[-1]), []
    for start in range(0, panel.width, _TILE_SAMPLES):
        genotypes = panel.standardized(start, start + _TILE_SAMPLES, dtype=np.float64)
        tiles.append(np.zeros((len(weights), len(pairs), genotypes.shape[1])))
        kernels.matrices.multiply_in_blocks(genotypes, edges, weights, pairs, pulls, tiles[-1])
    return pulls / (panel.width - 1), np.concatenate(tiles, axis=-1)
