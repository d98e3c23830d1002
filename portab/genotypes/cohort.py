"""The genotypes of one set of samples, in one file or in one file per chromosome."""

import os
from collections.abc import Sequence

import numpy as np

from portab.arrays import Array, Indices, Mask, Strings, runs
from portab.errors import InputError
from portab.files.reading import opened
from portab.genotypes import plink
from portab.genotypes.protocol import MISSING, Decoding, GenotypeFile
from portab.genotypes.variants import Records, Variants, Wanted, find_sites
from portab.genotypes.vcf import VcfFile
from portab.parallel import Workers


def open_genotypes(path: str) -> GenotypeFile:
    if members := plink.find_fileset(path):
        return plink.PlinkFile(members)
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise InputError(f"{path}: genotypes must be a file, not a pipe or a directory. Save them.")
    if "://" not in path and not os.path.exists(path):
        raise InputError(f"{path}: no such file, and no {path}.pgen or {path}.bed. Check the path.")
    with opened(path):
        return VcfFile(path)


class Cohort:
    """Call `decode`, then `variants`, then `read`."""

    def __init__(self, name: str, paths: Sequence[str], field: str, build: str | None) -> None:
        self.name = name
        self.files = [open_genotypes(path) for path in paths]
        first = self.files[0]
        self.samples = first.samples
        builds = {file.build: file.path for file in self.files if file.build}
        for file in self.files[1:]:
            if file.samples.ids != first.samples.ids:
                raise InputError(
                    f"{file.samples.path} and {first.samples.path} differ in their samples or in "
                    "their order. Give files with the same samples (plink2 --keep --indiv-sort)."
                )
        if len(builds) > 1 and not build:
            listed = " and ".join(f"{path} on {each}" for each, path in builds.items())
            raise InputError(f"One population's files are on two builds: {listed}. Use one build.")
        self.build = build or next(iter(builds), None)
        self.ref_trusted = all(file.ref_trusted for file in self.files)
        has_dosages = any(file.has_dosages for file in self.files)
        if field == "DS" and not has_dosages:
            raise InputError(f"{name}: the file has no dosages. Leave out --genotype-field DS.")
        self.dosages = has_dosages and field != "GT"
        self.paths = [path for file in self.files for path in file.paths]

    def decode(self, samples: Indices, chromosome: int | None) -> None:
        """Say which samples will be needed; `decoding.samples` are then the columns of a read."""
        everyone = len(self.samples.ids)
        # pgenlib takes longer to leave out a sample than to decode it.
        if isinstance(self.files[0], plink.PlinkFile) and len(samples) > everyone / 4:
            samples = np.arange(everyone)
        self.decoding = Decoding(samples, self.dosages, chromosome)

    def locate(self, ids: Strings, workers: Workers) -> Indices:
        return np.concatenate([file.locate(ids, workers) for file in self.files])

    def variants(self, wanted: Wanted | None, workers: Workers) -> Variants:
        parts = [file.load(wanted, self.decoding, workers) for file in self.files]
        self._first_rows = np.cumsum([0, *map(len, parts)])
        records = Records.join(parts)
        self.listing = Variants(
            records.loci, records.ids, records.ref, records.alt, find_sites(records)
        )
        return self.listing

    def read(self, rows: Indices, pooled: Mask, out: Array) -> None:
        """ALT dosages [rows, decoded samples]; where `pooled`, of all the site's ALTs together."""
        self._read_rows(rows, out)
        for place in np.flatnonzero(pooled):
            site_rows = self.listing.site_rows[self.listing.site[rows[place]]]
            alleles = np.empty((len(site_rows), out.shape[1]), out.dtype)
            self._read_rows(site_rows, alleles)
            total = alleles.sum(axis=0)
            # Separately called records can claim more than two alleles; REF is then unknown.
            unknown = (alleles == MISSING).any(axis=0) | (total > 2.1)
            out[place] = np.where(unknown, MISSING, np.minimum(total, 2))

    def _read_rows(self, rows: Indices, out: Array) -> None:
        if len(self.files) == 1:
            return self.files[0].read(rows, out)
        numbers = np.searchsorted(self._first_rows, rows, "right") - 1
        for run in runs(numbers):
            number = numbers[run.start]
            self.files[number].read(rows[run] - self._first_rows[number], out[run])
        return None

    def close(self) -> None:
        for file in self.files:
            file.close()
