"""The rows of an LD store: their plan, the room that they need, and their columns."""

import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from portab.align.variables import Counted
from portab.arrays import Indices, Mask, runs
from portab.arrow import choose, take
from portab.errors import InputError
from portab.files.archive import ArchiveWriter
from portab.genome import chromosomes_of, positions_of
from portab.genotypes.variants import Variants
from portab.ld.blocks import Blocks
from portab.ld.moments import Moments
from portab.ld.store.format import ALL_ALTS, KIND, MOMENT_NAMES, VERSION, Manifest, encode_text
from portab.parallel import allowed_memory

TILE_ROWS = 256
MOST_IN_DEFAULT_BLOCK = 25_000  # variants, which take 1.25 GB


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
        chosen = variants.whole_sites(chosen)
        heads = chosen[variants.multiallelic[chosen] & (variants.site[chosen] == chosen)]
        variant = np.concatenate([chosen, heads])
        order = np.argsort(variants.loci[variant], kind="stable")
        labels = blocks.labels(variants.loci[variant[order]])
        return StoreRows(variants, variant[order], order >= len(chosen), runs(labels))

    @property
    def counted(self) -> Counted:
        """A pooled row is read as its REF, and turned round afterwards."""
        return Counted(self.variant, self.pooled)

    @property
    def sizes(self) -> list[int]:
        return [block.stop - block.start for block in self.blocks]

    @property
    def summary(self) -> str:
        sizes = [np.count_nonzero(~self.pooled[block]) for block in self.blocks]
        if len(sizes) == 1:
            return f"{sizes[0]:,} variant{'s' * int(sizes[0] != 1)} in one block"
        largest = max(sizes, default=0)
        return f"{sum(sizes):,} variants in {len(sizes):,} blocks of at most {largest:,}"

    def check_default_size(self, name: str) -> None:
        """Narrower blocks change the terms, so only the user may choose them."""
        if (largest := max(self.sizes, default=0)) > MOST_IN_DEFAULT_BLOCK:
            raise InputError(
                f"{name}: a chromosome has {largest:,} variants, and all their correlations would "
                f"take {2 * largest**2 / 1e9:,.1f} GB. Keep only the variants of your scores and "
                "effects with --variants. Or give --blocks a file of LD blocks or a width such as "
                "2Mb: all results then leave out the LD between those blocks."
            )

    def check_room(self, draft: Path, name: str, bytes_per_variant: float, threads: int) -> None:
        sizes = np.array(self.sizes, np.int64)
        triangles = 2 * sizes * (sizes - 1)
        largest = int(sizes.max(initial=0))
        remedy = "Use narrower --blocks, or keep only a score's variants with --variants."
        # A block that cannot be loaded later is of no use, even though it is written in pieces.
        memory = triangles.max(initial=0) + largest * (bytes_per_variant + 24 * TILE_ROWS * threads)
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

    def write(self, archive: ArchiveWriter, moments: Moments, manifest: Manifest) -> None:
        """Add the rows and finish the archive; `moments` are those of each row's ALT."""
        variants, loci = self.variants, self.variants.loci[self.variant]
        row_of = np.zeros(len(variants), np.int64)
        row_of[self.variant[~self.pooled]] = np.flatnonzero(~self.pooled)
        sizes = self.sizes
        # Under inbreeding F the variance, with divisor n, is 2p(1 - p)(1 + F).
        observed = moments.unadjusted_variance * (1 - 1 / np.maximum(moments.called, 1))
        expected = 2 * moments.frequency * (1 - moments.frequency) * (1 + moments.male_share)
        hwe_f = observed / np.where(expected > 0, expected, np.nan) - 1
        alt = choose(self.pooled, ALL_ALTS, take(variants.alt, self.variant))
        columns = {
            "chrom": chromosomes_of(loci).astype(np.uint8),
            "pos": positions_of(loci).astype(np.int32),
            "id": encode_text(take(variants.ids, self.variant)),
            "ref": encode_text(take(variants.ref, self.variant)),
            "alt": encode_text(alt),
            "site": row_of[variants.site[self.variant]],
            "block": np.repeat(np.arange(len(sizes)), sizes),
            **{name: getattr(moments, name) for name in MOMENT_NAMES},
            "hwe_f": hwe_f if manifest.field != "table" else np.full(len(loci), np.nan),
        }
        if moments.male_share.any():
            columns["male_share"] = moments.male_share
        for name, column in columns.items():
            archive.add(name, column)
        manifest = replace(manifest, has_male_share="male_share" in columns)
        archive.finish(KIND, VERSION, asdict(manifest))
