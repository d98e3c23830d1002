"""Open a population and choose its samples."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from portab.align.variables import Counted
from portab.arrays import Floats, Indices, Mask, distinct
from portab.errors import InputError, UsageError
from portab.genome import AUTOSOMES, build_named, chromosome_number, expand_chromosomes
from portab.genotypes import plink
from portab.genotypes.cohort import Cohort
from portab.ld.population import Population, SamplePopulation, covariate_basis
from portab.ld.store import Store, StorePopulation, is_store
from portab.runs.request import Request, flag
from portab.runs.sample_choice import (
    Chosen,
    by_keep_file,
    by_label,
    has_chosen_parent,
    label_column,
)
from portab.tables.samples import PARENT_NAMES, SampleTable, read_sample_table

_IDS_SHOWN = 10


def named_build(request: Request, option: str) -> str | None:
    text = getattr(request, option)
    if text and not build_named(text):
        raise UsageError(
            f"{flag(option)} {text}: use GRCh37 (hg19), GRCh38 (hg38) or NCBI36 (hg18)."
        )
    return build_named(text or "")


def named_chromosome(text: str | None) -> int | None:
    if text and chromosome_number(text) not in AUTOSOMES:
        raise UsageError(f"--chrom {text}: portab works on chromosomes 1 to 22. Name one of them.")
    return chromosome_number(text) if text else None


@dataclass(eq=False)
class Selection:
    """One side's population. A store has no `samples`."""

    side: str
    origin: Cohort | Store
    samples: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    covariates: Floats | None = None  # [samples, k]
    covariate_names: list[str] = field(default_factory=list)
    trait: Floats | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    tables: list[SampleTable] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    private_warnings: list[str] = field(default_factory=list)  # name samples, so enter no file

    @property
    def size(self) -> int | None:
        return (
            self.origin.manifest["samples"] if isinstance(self.origin, Store) else len(self.samples)
        )

    @property
    def field(self) -> str:
        if isinstance(self.origin, Store):
            return str(self.origin.manifest["field"])
        return "DS" if self.origin.dosages else "GT"

    @property
    def covariate_count(self) -> int:
        if isinstance(self.origin, Store):
            return int(self.origin.manifest["covariates"])
        return 0 if self.covariates is None else len(covariate_basis(self.covariates))

    def population(self, counted: Counted, resample: Indices | slice = slice(None)) -> Population:
        if isinstance(self.origin, Store):
            return StorePopulation(self.origin, counted)
        columns = np.searchsorted(self.origin.decoding.samples, self.samples[resample])
        basis = None if self.covariates is None else covariate_basis(self.covariates[resample])
        return SamplePopulation(self.origin, columns, basis, counted)

    def adjusted_trait(self, resample: Indices | slice = slice(None)) -> Floats | None:
        if self.trait is None:
            return None
        trait: Floats = self.trait[resample] - self.trait[resample].mean()
        if self.covariates is not None:
            basis = covariate_basis(self.covariates[resample])
            trait -= basis @ trait @ basis
        return trait

    def ids(self) -> list[str]:
        return (
            []
            if isinstance(self.origin, Store)
            else [self.origin.samples.ids[x] for x in self.samples]
        )

    def digest(self) -> str:
        """Tells two selections apart without naming anyone."""
        return hashlib.sha256("\n".join(self.ids()).encode()).hexdigest()

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.origin.name,
            "kind": "LD store" if isinstance(self.origin, Store) else "genotypes",
            "files": [{"path": path, "bytes": os.path.getsize(path)} for path in self.origin.paths],
            "build": self.origin.build,
            "genotype_field": self.field,
            "samples": self.size,
            "samples_left_out": self.left_out,
            "covariates": self.covariate_count,
            "covariate_columns": self.covariate_names,
        }

    def choose(self, chosen: Chosen) -> None:
        self.samples, absent, path = chosen.samples, chosen.absent, chosen.table.path
        if absent:
            self.left_out["chosen but not in the genotypes"] = len(absent)
            self.warnings.append(
                f"{len(absent):,} {self.side} samples of {path} are not in {self.origin.name}."
            )
            more = f" and {len(absent) - _IDS_SHOWN:,} more" * (len(absent) > _IDS_SHOWN)
            self.private_warnings.append(
                f"{path}: IDs not found: {', '.join(absent[:_IDS_SHOWN])}{more}."
            )

    def keep(self, kept: Mask, reason: str) -> None:
        if not kept.all():
            self.left_out[reason] = int(np.count_nonzero(~kept))
            self.warnings.append(
                f"{self.left_out[reason]:,} {self.side} samples are left out: {reason}."
            )
        self.samples = self.samples[kept]
        self.covariates = None if self.covariates is None else self.covariates[kept]
        self.trait = None if self.trait is None else self.trait[kept]


def open_origin(paths: Sequence[str], field: str, build: str | None) -> Cohort | Store:
    name = ", ".join(paths)
    files = [each for path in paths for each in expand_chromosomes(path, ("", *plink.SUFFIXES))]
    stores = list(map(is_store, files))
    if any(stores) and not all(stores):
        raise InputError(f"{name}: one population mixes LD stores and genotypes. Give one kind.")
    return Store(name, files, build) if stores[0] else Cohort(name, files, field, build)


def select_populations(request: Request) -> list[Selection]:
    """Source and target share one reader if they name the same files."""
    selections: list[Selection] = []
    tables: dict[str, SampleTable] = {}
    builds = [named_build(request, f"{side}_build") for side in request.sides]
    same = request.source == request.target
    if same and None not in builds and builds[0] != builds[-1]:
        raise UsageError("--source-build and --target-build differ, but the files are the same.")
    for number, side in enumerate(request.sides):
        if selections and same:
            origin = selections[0].origin
        else:
            build = (builds[0] or builds[-1]) if same else builds[number]
            origin = open_origin(getattr(request, side), request.genotype_field, build)
        selections.append(
            select(side, origin, getattr(request, f"{side}_samples"), request, tables)
        )
    if request.command == "decompose" and not (request.variance or request.per_sd):
        _check_variances([each.origin for each in selections])
    prepare_reading(selections, named_chromosome(request.chrom))
    return selections


def _check_variances(origins: Sequence[Cohort | Store]) -> None:
    lacking = [each for each in origins if isinstance(each, Store) and each.lacks_variances]
    if len(lacking) == 1:
        raise InputError(
            f"{lacking[0].name} has only frequencies, so its variances are 2p(1-p), while the "
            "other population's are measured. The difference would pass for one of frequency. "
            "Choose --variance hwe to remove it, or --variance empirical to keep it."
        )


def prepare_reading(selections: Sequence[Selection], chromosome: int | None) -> None:
    for origin in {each.origin for each in selections}:
        if isinstance(origin, Cohort):
            chosen = [each.samples for each in selections if each.origin is origin]
            origin.decode(distinct(np.concatenate(chosen)), chromosome)


def select(
    side: str,
    origin: Cohort | Store,
    choice: str | None,
    request: Request,
    read: dict[str, SampleTable],
) -> Selection:
    """`read` holds the sample tables read so far, since a pipe can be read only once."""
    selection = Selection(side, origin)
    if isinstance(origin, Store):
        _check_store_options(origin, choice, request)
        return selection

    def table(paths: Sequence[str]) -> SampleTable:
        path = paths[0 if side == "source" else -1]
        if path not in read:
            read[path] = read_sample_table(path, _columns_needed(request, path))
        selection.tables.append(read[path])
        return read[path]

    def values_from(found: SampleTable, columns: Iterable[Floats]) -> list[Floats]:
        rows = found.rows_for(samples.ids, samples.families)[0][selection.samples]
        return [np.append(x, np.full((1, *x.shape[1:]), np.nan), axis=0)[rows] for x in columns]

    samples = origin.samples
    selection.samples = np.arange(len(samples.ids))
    labels = table(request.sample_table) if request.sample_table else None
    if choice and label_column(choice) is not None:
        selection.choose(by_label(samples, choice, labels))
    elif choice:
        selection.choose(chosen := by_keep_file(samples, choice))
        selection.tables.append(chosen.table)
    if request.covariates:
        found = table(request.covariates)
        names = selection.covariate_names = found.covariate_names(request.trait)
        selection.covariates = np.hstack(values_from(found, map(found.covariate, names)))
        complete = ~np.isnan(selection.covariates.sum(axis=1))
        selection.keep(complete, f"no covariates in {found.path}")
        if found.path in (*request.phenotypes, *request.sample_table):
            selection.warnings.append(
                f"These columns of {found.path} are all taken as covariates: {', '.join(names)}."
            )
    if request.phenotypes and request.trait:
        found = table(request.phenotypes)
        (trait,) = values_from(found, [found.trait(request.trait)])
        if not _accuracy_is_stated(request, side):
            selection.trait = trait
            selection.keep(~np.isnan(trait), f"no {request.trait} in {found.path}")
    related = has_chosen_parent(samples, selection.samples, labels)
    selection.keep(~related, "a parent is also selected")
    _check_size(selection, choice)
    if selection.trait is not None and not np.ptp(selection.trait):
        raise InputError(
            f"{found.path}: all {side} samples have the same {request.trait}. Check the table."
        )
    return selection


def _columns_needed(request: Request, path: str) -> list[str] | None:
    if path in request.covariates:
        return None
    choices = (request.source_samples, request.target_samples, request.samples)
    labels = [*map(label_column, choices), *PARENT_NAMES[0], *PARENT_NAMES[1]]
    names = labels * (path in request.sample_table) + [request.trait] * (path in request.phenotypes)
    return list(filter(None, names))


def _accuracy_is_stated(request: Request, side: str) -> bool:
    """A forecast needs the trait only where nothing else gives the accuracy."""
    source = request.source_r2 or request.source_effects
    return request.command == "forecast" and bool(
        request.target_effects if side == "target" else source
    )


def _check_store_options(store: Store, choice: str | None, request: Request) -> None:
    needs_individuals = {
        "a choice of samples": choice,
        "--phenotypes": request.phenotypes,
        "--bootstrap": request.bootstrap,
        "--covariates": request.covariates and not store.manifest["covariates"],
        "forecast": request.command == "forecast",
        "ldmat": request.command == "ldmat",
    }
    for what, asked in needs_individuals.items():
        if asked:
            raise UsageError(
                f"{store.name} is an LD store, which holds no individuals, and {what} needs them. "
                "Give the genotypes instead."
            )
    if store.manifest["covariates"] and request.variance == "hwe":
        raise UsageError(
            f"{store.name} is adjusted for covariates, which --variance hwe would undo."
        )


def _check_size(selection: Selection, choice: str | None) -> None:
    count = len(selection.samples)
    least = 2 + (selection.covariate_count if count > 1 else 0) + (selection.trait is not None)
    if count < least:
        lost = "".join(f"; {n:,} left out: {why}" for why, n in selection.left_out.items())
        raise InputError(
            f"{selection.origin.name}: the selection {choice or 'of all samples'} leaves {count} "
            f"sample{'s' * (count != 1)}{lost}. A variance needs at least {least}; select more."
        )


def shared_samples(selections: Sequence[Selection]) -> tuple[Indices, Indices]:
    """The places in each population of the samples that both hold."""
    first, last = selections[0], selections[-1]
    if first is last:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    same_files = first.origin is last.origin
    keys = [each.samples if same_files else np.array(each.ids(), str) for each in (first, last)]
    _, in_first, in_last = np.intersect1d(keys[0], keys[1], return_indices=True)
    return in_first, in_last
