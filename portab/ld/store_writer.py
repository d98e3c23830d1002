"""Write LD stores, from genotypes or from given correlations."""

import itertools
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from portab.align.variables import Counted
from portab.arrays import Array, Indices, Mask, runs
from portab.errors import InputError
from portab.files.archive import ArchiveWriter
from portab.genome import chromosomes_of, positions_of
from portab.genotypes.variants import Variants
from portab.ld import compiled, store
from portab.ld.blocks import Blocks
from portab.ld.moments import Moments
from portab.ld.panels import CallPanel, SamplePanel
from portab.ld.population import SamplePopulation
from portab.parallel import Workers, allowed_memory

_TILE_ROWS = 256
_EXPANDED_BYTES = 256 << 20  # of float32 genotypes; a larger block is expanded a slab at a time


@dataclass(frozen=True)
class StoreRows:
    """The rows of a store, in order: each a variant, or all the ALTs of that variant's site."""

    variants: Variants
    variant: Indices
    pooled: Mask
    blocks: list[slice]

    @staticmethod
    def plan(variants: Variants, chosen: Indices, blocks: Blocks) -> "StoreRows":
        """Sites stay whole, and a multiallelic one gets a row from which its REF follows."""
        chosen = np.flatnonzero(np.isin(variants.site, variants.site[chosen]))
        heads = chosen[variants.multiallelic[chosen] & (variants.site[chosen] == chosen)]
        variant = np.concatenate([chosen, heads])
        order = np.argsort(variants.loci[variant], kind="stable")
        labels = blocks.labels(variants.loci[variant[order]])
        return StoreRows(variants, variant[order], order >= len(chosen), runs(labels))

    @property
    def counted(self) -> Counted:
        """A pooled row is read as its REF, and turned round afterwards."""
        return Counted(self.variant, self.pooled)

    def check_room(self, draft: Path, name: str, bytes_per_variant: float, threads: int) -> None:
        sizes = np.array([block.stop - block.start for block in self.blocks], np.int64)
        triangles = 2 * sizes * (sizes - 1)
        largest = int(sizes.max(initial=0))
        remedy = "Use narrower --blocks, or keep only a score's variants with --variants."
        # A block that cannot be loaded later is of no use, even though it is written in pieces.
        memory = triangles.max(initial=0) + largest * (bytes_per_variant + 8 * _TILE_ROWS * threads)
        if memory > allowed_memory():
            raise InputError(
                f"{name}: its largest block has {largest:,} variants and would need "
                f"{memory / 1e9:,.1f} GB of memory; {allowed_memory() / 1e9:,.1f} GB are allowed. "
                + remedy
            )
        disk, free = triangles.sum() + 100 * sizes.sum(), shutil.disk_usage(draft).free
        if disk > free:
            raise InputError(
                f"{name}: the store would need {disk / 1e9:,.1f} GB of disk, and "
                f"{free / 1e9:,.1f} GB are free. " + remedy
            )

    def write(self, archive: ArchiveWriter, moments: Moments, manifest: dict[str, Any]) -> None:
        """Add the rows and finish the archive; `moments` are those of each row's ALT."""
        variants, loci = self.variants, self.variants.loci[self.variant]
        row_of = np.zeros(len(variants), np.int64)
        row_of[self.variant[~self.pooled]] = np.flatnonzero(~self.pooled)
        sizes = [block.stop - block.start for block in self.blocks]
        # Under inbreeding F the variance, with divisor n, is 2p(1 - p)(1 + F).
        observed = moments.unadjusted_variance * (1 - 1 / np.maximum(moments.called, 1))
        expected = 2 * moments.frequency * (1 - moments.frequency)
        hwe_f = observed / np.where(expected > 0, expected, np.nan) - 1
        alt = pc.if_else(self.pooled, store.ALL_ALTS, variants.alt.take(self.variant))
        columns = {
            "chrom": chromosomes_of(loci).astype(np.uint8),
            "pos": positions_of(loci).astype(np.int32),
            "id": store.encode_text(variants.ids.take(self.variant)),
            "ref": store.encode_text(variants.ref.take(self.variant)),
            "alt": store.encode_text(alt),
            "site": row_of[variants.site[self.variant]],
            "block": np.repeat(np.arange(len(sizes)), sizes),
            **dict(zip(store.MOMENT_NAMES, moments.table, strict=False)),
            "hwe_f": hwe_f if manifest["field"] != "table" else np.full(len(loci), np.nan),
        }
        for name, column in columns.items():
            archive.add(name, column)
        archive.finish(
            store.KIND,
            store.VERSION,
            {"rows": len(loci), "blocks": len(sizes), "independent": False, **manifest},
        )


class _Correlator:
    """One block's genotypes, in the form from which its correlations are quickest to get."""

    def __init__(self, panel: SamplePanel, samples: int, pooled: Mask) -> None:
        self.moments, self._panel, self._samples = panel.moments, panel, samples
        self._signs, self.size = np.where(pooled, -1, 1).astype(np.float32), len(pooled)
        self._planes: Array | None = None
        self._expanded: Array | None = None
        if isinstance(panel, CallPanel) and (panel.moments.called == samples).all():
            self._planes = np.zeros((self.size, 2, panel.data.shape[1] // 64), np.uint64)
            compiled.bit_planes(panel.data.view(np.uint64), self._planes)
        elif 4 * self.size * samples <= _EXPANDED_BYTES:
            self._expanded = panel.standardized()

    def upper(self, start: int) -> Array:
        """The packed triangle's rows from `start`, for ALT alleles."""
        count, width = min(_TILE_ROWS, self.size - start), self.size - start
        tile = np.zeros((count, width), np.float32)
        if self._planes is not None and isinstance(panel := self._panel, CallPanel):
            compiled.correlate_planes(
                self._planes, panel.mean, panel.scale, self._samples, start, tile
            )
        else:
            for slab in self._slabs(start):
                tile += slab[:count] @ slab.T
            tile /= self._samples - 1
        if (self._signs < 0).any():
            tile *= self._signs[start : start + count, None] * self._signs[start:]
        upper = np.empty(count * width - count * (count + 1) // 2, np.float32)
        compiled.pack_upper(tile, upper)
        return upper

    def _slabs(self, start: int) -> Iterable[Array]:
        if self._expanded is not None:
            return [self._expanded[start:]]
        return (
            self._panel.standardized(at, at + 1024, start) for at in range(0, self._samples, 1024)
        )


def add_correlations(
    archive: ArchiveWriter, rows: StoreRows, population: SamplePopulation, workers: Workers
) -> Moments:
    """Write each block's correlations, and return the moments of each row's ALT."""

    def load(block: slice) -> _Correlator:
        panel = population.panel(np.arange(block.start, block.stop))
        moments.table[:, block] = panel.moments.of_other_allele(rows.pooled[block]).table
        return _Correlator(panel, len(population.columns), rows.pooled[block])

    def tiles() -> Iterator[tuple[int, Future[_Correlator], int]]:
        # The pool is first in, first out, so a block is loading before a tile waits for it.
        loads = (workers.submit(load, block) for block in rows.blocks)
        coming = next(loads, None)
        for number, block in enumerate(rows.blocks):
            loaded, small = coming, block.stop - block.start <= 8 * _TILE_ROWS
            coming = next(loads, None) if small else None
            for start in range(0, block.stop - block.start, _TILE_ROWS):
                yield number, loaded, start  # type: ignore[misc]
            coming = coming or next(loads, None)

    moments = Moments.unknown(len(rows.variant))
    ahead = 3 * workers.threads
    pieces = workers.map(lambda tile: (tile[0], tile[1].result().upper(tile[2])), tiles(), ahead)
    for number, parts in itertools.groupby(pieces, key=lambda piece: piece[0]):
        size = rows.blocks[number].stop - rows.blocks[number].start
        shape = (size * (size - 1) // 2,)
        archive.add_pieces(f"r/{number}", np.float32, shape, (upper for _, upper in parts))
        workers.report("Estimating LD", rows.blocks[number].stop, len(rows.variant))
    return moments
