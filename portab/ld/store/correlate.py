"""Each block's correlations from its genotypes, a tile of rows at a time."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

import numpy as np

from portab.arrays import Array, Floats, Mask
from portab.files.archive import ArchiveWriter
from portab.ld import kernels
from portab.ld.moments import Moments, MomentTable
from portab.ld.panels import CallPanel, RawPanel, ResidualPanel, SamplePanel
from portab.ld.population import SamplePopulation
from portab.ld.store.rows import TILE_ROWS, StoreRows
from portab.parallel import Workers

_EXPANDED_BYTES = 256 << 20  # of standardized dosages; a larger block is expanded a slab at a time
_SLAB_SAMPLES = 1024


class _Correlator:
    """Sums are exact or in float64: in float32, r would be wrong by several millionths."""

    def __init__(self, panel: SamplePanel, pooled: Mask) -> None:
        self._adjusted = panel if isinstance(panel, ResidualPanel) else None
        raw = self._adjusted.raw if self._adjusted else panel
        assert isinstance(raw, RawPanel)
        self._raw, self._size = raw, len(pooled)
        self._factors = np.where(pooled, -1.0, 1.0) * (
            self._adjusted.rescale if self._adjusted else 1
        )
        self._planes: Array | None = None
        self._expanded: Floats | None = None
        if isinstance(raw, CallPanel):
            planes = 2 if (raw.moments.called == raw.samples).all() else 3
            shape = (-(-self._size // 8), -(-raw.samples // 64), planes, 8)
            self._planes = np.zeros(shape, np.uint64)
            kernels.matrices.bit_planes(raw.data.view(np.uint64), self._size, self._planes)
        elif 8 * self._size * raw.samples <= _EXPANDED_BYTES:
            self._expanded = raw.standardized().astype(float)

    def upper(self, start: int) -> Array:
        """The packed triangle's rows from `start`, for ALT alleles."""
        count, width, raw = min(TILE_ROWS, self._size - start), self._size - start, self._raw
        tile = np.zeros((count, width))
        if self._planes is not None:
            counting = kernels.matrices.COUNTS_BITS_FAST
            kernels.matrices.correlate_planes(
                self._planes, raw.mean, raw.scale, raw.samples, start, counting, tile
            )
        else:
            for slab in self._slabs(start):
                tile += slab[:count] @ slab.T
            tile /= raw.samples - 1
        if self._adjusted:
            loadings = self._adjusted.loadings[:, start:]
            tile -= loadings[:, :count].T / (raw.samples - 1) @ loadings
        if (self._factors != 1).any():
            tile *= self._factors[start : start + count, None] * self._factors[start:]
        upper = np.empty(count * width - count * (count + 1) // 2, np.float32)
        kernels.matrices.pack_upper(tile, upper)
        return upper

    def _slabs(self, start: int) -> Iterable[Floats]:
        if self._expanded is not None:
            return [self._expanded[start:]]
        return (
            self._raw.standardized(at, at + _SLAB_SAMPLES, start).astype(float)
            for at in range(0, self._raw.samples, _SLAB_SAMPLES)
        )


def add_correlations(
    archive: ArchiveWriter, rows: StoreRows, population: SamplePopulation, workers: Workers
) -> Moments:
    """Write each block's correlations, and return the moments of each row's ALT."""

    def load(block: slice) -> _Correlator:
        panel = population.panel(np.arange(block.start, block.stop))
        moments.put(block, panel.moments.of_other_allele(rows.pooled[block]))
        return _Correlator(panel, rows.pooled[block])

    def tiles() -> Iterator[tuple[int, Future[_Correlator], int]]:
        # The pool is first in, first out, so a block is loading before a tile waits for it.
        loads = (workers.submit(load, block) for block in rows.blocks)
        coming = next(loads, None)
        for number, block in enumerate(rows.blocks):
            loaded, small = coming, block.stop - block.start <= 8 * TILE_ROWS
            coming = next(loads, None) if small else None
            for start in range(0, block.stop - block.start, TILE_ROWS):
                yield number, loaded, start  # type: ignore[misc]
            coming = coming or next(loads, None)

    moments = MomentTable(len(rows.variant))
    ahead = 3 * workers.threads
    pieces = workers.map(lambda tile: (tile[0], tile[1].result().upper(tile[2])), tiles(), ahead)
    for number, parts in itertools.groupby(pieces, key=lambda piece: piece[0]):
        size = rows.blocks[number].stop - rows.blocks[number].start
        shape = (size * (size - 1) // 2,)
        archive.add_pieces(f"r/{number}", np.float32, shape, (upper for _, upper in parts))
        workers.report("Estimating LD", rows.blocks[number].stop, len(rows.variant))
    return moments.whole()
