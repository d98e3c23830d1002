"""The genotypes of one set of samples, in one file or in one file per chromosome."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from portab.arrays import Array, Indices, Mask, Strings, runs
from portab.errors import InputError
from portab.files.id_set import IdSet
from portab.genotypes import plink
from portab.genotypes.protocol import MISSING, Decoding, GenotypeFile, Samples
from portab.genotypes.variants import Records, Variants, Wanted, find_sites
from portab.genotypes.vcf import VcfFile
from portab.parallel import Workers


def open_genotypes(path: str) -> GenotypeFile:
    if "://" not in path:  # which `VcfFile` refuses before any library sees it
        if members := plink.find_fileset(path):
            return plink.PlinkFile(members)
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise InputError(
                f"{path}: genotypes must be a file, not a pipe or a directory. Give a saved file."
            )
        if not os.path.exists(path):
            raise InputError(
                f"{path}: no such file, nor a .pgen or .bed of that name. Check the path."
            )
    return VcfFile(path)


def _places(first: Samples, other: Samples) -> Indices | None:
    """Where another file has each of the first's samples; None if in the same order."""
    unique = len(set(first.ids)) == len(first.ids)
    ours, theirs = (
        x.ids if unique or not x.families else list(zip(x.families, x.ids, strict=True))
        for x in (first, other)
    )
    if first.ids == other.ids and (ours == theirs or not (first.families and other.families)):
        return None
    place_of: dict[object, int] = {key: place for place, key in enumerate(theirs)}
    if strays := len(place_of.keys() ^ set(ours)):
        raise InputError(
            f"{other.path} and {first.path} belong to one population, but {strays:,} samples are "
            "in only one of them. Give files with the same samples (plink2 --keep)."
        )
    if not len(ours) == len(theirs) == len(place_of):
        raise InputError(
            f"{other.path} and {first.path} differ in their samples' order, and repeat IDs. "
            "Make the IDs unique."
        )
    return np.array([place_of[key] for key in ours])


class Cohort:
    """Call `decode`, then `variants`, then `read`."""

    def __init__(self, name: str, paths: Sequence[str], field: str, build: str | None) -> None:
        self.name = name
        self.files = [open_genotypes(path) for path in paths]
        first = self.files[0]
        self.samples = first.samples
        builds = {file.build: file.path for file in self.files if file.build}
        self._places = [None, *(_places(first.samples, x.samples) for x in self.files[1:])]
        for path, count in Counter(os.path.realpath(x.path) for x in self.files).items():
            if count > 1:
                raise InputError(f"{name}: {os.path.basename(path)} is given twice. Give it once.")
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
        wanted = IdSet(ids)
        return np.concatenate([file.locate(wanted, workers) for file in self.files])

    def variants(self, wanted: Wanted | None, workers: Workers) -> Variants:
        parts, self._columns = [], []
        for file, places in zip(self.files, self._places, strict=True):
            own = self.decoding.samples if places is None else places[self.decoding.samples]
            parts.append(file.load(wanted, replace(self.decoding, samples=np.sort(own)), workers))
            self._columns.append(None if places is None else np.argsort(np.argsort(own)))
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
            if (columns := self._columns[number]) is not None:
                out[run] = out[run].take(columns, axis=1)
        return None

    def close(self) -> None:
        for file in self.files:
            file.close()
