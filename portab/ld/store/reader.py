"""Read LD stores."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow.compute as pc

from portab.align.variables import Counted
from portab.arrays import Array, Indices, Strings, distinct, run_starts
from portab.arrow import as_mask, equals, take
from portab.errors import InputError, UsageError
from portab.files.archive import Archive
from portab.files.cells import join_strings
from portab.genome import chromosomes_among, make_loci
from portab.genotypes.records import Records, Wanted
from portab.genotypes.variants import Variants
from portab.ld.moments import Moments
from portab.ld.store.format import ALL_ALTS, KIND, MOMENT_NAMES, VERSION, Manifest, decode_text
from portab.parallel import Workers

_SHARED_KEYS = ("build", "samples_sha256", "field", "covariates", "blocks_name")


class Store:
    """One store, or its shards read together. Rows are in the order of their blocks."""

    def __init__(self, name: str, paths: Sequence[str], build: str | None = None) -> None:
        self.name, self.paths = name, list(paths)
        self._archives = [Archive(path, KIND, VERSION) for path in paths]
        self._manifests = [Manifest.of(archive) for archive in self._archives]
        self.manifest = self._manifests[0]
        self._check_shards()
        self.build = build or self.manifest.build
        self.ref_trusted = self.manifest.ref_trusted
        shards = list(zip(self._archives, self._manifests, strict=True))

        def column(name: str) -> Array:
            return np.concatenate([archive[name] for archive in self._archives])

        self.loci = make_loci(column("chrom").astype(np.int64), column("pos").astype(np.int64))
        self.ids, self.ref, self.alt = (
            join_strings(decode_text(archive[name]) for archive, own in shards if own.rows)
            for name in ("id", "ref", "alt")
        )
        stored = {name: column(name) for name in MOMENT_NAMES}
        male_share = [
            archive["male_share"] if own.has_male_share else np.zeros(own.rows)
            for archive, own in shards
        ]
        self.moments = Moments(
            **stored, filled_sd=np.sqrt(stored["variance"]), male_share=np.concatenate(male_share)
        )
        self.hwe_f = column("hwe_f")
        sizes = np.cumsum([0, *(manifest.rows for manifest in self._manifests)])
        counts = np.cumsum([0, *(manifest.blocks for manifest in self._manifests)])
        self._site = column("site") + np.repeat(sizes[:-1], np.diff(sizes))
        self.block: Indices = column("block") + np.repeat(counts[:-1], np.diff(sizes))
        self.block_starts = np.append(run_starts(self.block), len(self.block))
        self._first_blocks = counts
        self.is_variant = ~equals(self.alt, ALL_ALTS)
        self.upper = lru_cache(maxsize=2)(self._upper)

    @property
    def chromosomes(self) -> set[int]:
        return chromosomes_among(self.loci)

    @property
    def distant_share(self) -> float:
        return max(manifest.distant_share for manifest in self._manifests)

    @property
    def is_restricted(self) -> bool:
        return self._made_with("variants")

    @property
    def assumes_independence(self) -> bool:
        """Whether correlations may have been set to 0 rather than measured."""
        return self._made_with("assume_independent") and len(self.block_starts) <= len(self.block)

    @property
    def lacks_variances(self) -> bool:
        """Whether it comes from frequencies alone, so that its variances are 2p(1-p)."""
        from_table = self.manifest.field == "table"
        return from_table and np.array_equal(self.moments.variance, self.moments.hwe_variance)

    def _made_with(self, option: str) -> bool:
        return any(manifest.provenance["options"].get(option) for manifest in self._manifests)

    def _check_shards(self) -> None:
        first, seen = self._archives[0], dict[int, str]()
        for archive, manifest in zip(self._archives, self._manifests, strict=True):
            for key in _SHARED_KEYS:
                if getattr(manifest, key) != getattr(self.manifest, key):
                    raise InputError(
                        f"{archive.path} and {first.path} differ in {key}, so they are not parts "
                        "of one store. Make them with the same samples and options."
                    )
            for chromosome in distinct(archive["chrom"]).tolist():
                if chromosome in seen:
                    raise InputError(
                        f"{archive.path} and {seen[chromosome]} both hold chromosome {chromosome}. "
                        "Give each chromosome once."
                    )
                seen[chromosome] = archive.path

    def locate(self, ids: Strings, workers: Workers) -> Indices:
        return self.loci[as_mask(pc.is_in(self.ids, ids))]

    def variants(self, wanted: Wanted | None, workers: Workers) -> Variants:
        rows = np.flatnonzero(self.is_variant)
        site = (np.cumsum(self.is_variant) - 1)[self._site[rows]]
        return self.listing(rows, site)

    def add_fixed(self, records: Records) -> Variants:
        raise UsageError(
            f"{self.name} is an LD store, which cannot take on the variants that it lacks. "
            "Give its genotypes, or make it from a file that keeps its fixed sites."
        )

    def listing(self, rows: Indices, site: Indices) -> Variants:
        ids, ref, alt = (take(column, rows) for column in (self.ids, self.ref, self.alt))
        return Variants(self.loci[rows], ids, ref, alt, site)

    def rows_of(self, counted: Counted) -> Indices:
        """The row whose dosage, or whose opposite, each allele is."""
        rows = np.flatnonzero(self.is_variant)[counted.variant]
        pooled = np.arange(len(self.loci))
        pooled[self._site[~self.is_variant]] = np.flatnonzero(~self.is_variant)
        return np.where(counted.ref, pooled[rows], rows)

    def _upper(self, block: int) -> Array | None:
        shard = np.searchsorted(self._first_blocks, block, "right") - 1
        name = f"r/{block - self._first_blocks[shard]}"
        archive, size = self._archives[shard], np.diff(self.block_starts[block : block + 2])[0]
        if self._manifests[shard].independent:
            return None
        upper = archive[name]
        if upper.shape != (size * (size - 1) // 2,):
            raise InputError(f"{archive.path}: block {name} is damaged. Make the store again.")
        return upper

    def close(self) -> None:
        for archive in self._archives:
            archive.close()
