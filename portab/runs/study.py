"""Everything up to the genotypes themselves: tables read, populations listed, alleles aligned."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow.compute as pc

from portab.align.chain import Chain, read_chain
from portab.align.scores import AlignedScore, align_score
from portab.align.search import Search, near_scores
from portab.align.variables import Counted, Located, locate
from portab.alleles import UNKNOWN
from portab.arrays import Indices
from portab.errors import InputError, UsageError
from portab.files.writing import Outputs
from portab.genome import build_named, chromosomes_of
from portab.ld.blocks import Blocks, refine
from portab.ld.forms import Rules
from portab.ld.population import Population
from portab.ld.store import Store, StorePopulation
from portab.model import forecast
from portab.parallel import Workers
from portab.runs.populations import Selection, named_build, named_chromosome, select_populations
from portab.runs.request import WEIGHTS, Request
from portab.tables.effect_reader import EffectReader, settle_kinds, share_mapping, stem
from portab.tables.effects import EffectRows, EffectTable
from portab.tables.layouts import GENERIC

SHARED = "shared"  # the role of a table that both populations use


@dataclass(frozen=True)
class _Pairing:
    score: EffectTable
    effects: dict[str, EffectTable]  # by role: source, target or shared


class Study:
    """`scores` refer to the variables, which `populations` can count."""

    def __init__(self, request: Request, outputs: Outputs, workers: Workers) -> None:
        self.request, self.workers = request, workers
        self.chromosome = named_chromosome(request.chrom)
        self.rules = Rules(
            request.variance == "hwe", request.scale_name != "raw", request.min_call_rate
        )
        self.selections: list[Selection] = []
        self._outputs = outputs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Threads may still be reading, and pgenlib crashes if its file closes under them.
        self.workers.stop()
        for each in self.selections:
            each.origin.close()

    def align(self) -> None:
        request, workers = self.request, self.workers
        self.blocks = Blocks.parse(request.blocks or "chrom")
        self.selections = select_populations(request)
        self.chains: list[Chain] = [read_chain(path) for path in request.chain]
        score_readers, effect_readers = self._open_tables()
        readers = [*score_readers, *effect_readers.values()]
        self._outputs.protect(
            [
                *request.chain,
                *(path for path, _ in self.blocks.checksums),
                *(file.path for reader in readers for file in reader.files),
                *(path for each in self.selections for path in each.origin.paths),
                *(table.path for each in self.selections for table in each.tables),
            ]
        )
        pairings = [
            each for reader in score_readers for each in self._read_score(reader, effect_readers)
        ]
        # A GWAS is read last, so that only the rows near a score's variants are kept.
        late = {
            role: x
            for role, x in effect_readers.items()
            if x.kind == "marginal" and not x.is_aligned
        }
        early = {
            role: self._read_effects(role, x)
            for role, x in effect_readers.items()
            if role not in late
        }
        for pairing in pairings:
            pairing.effects.update(early)
        self._check_evidence(pairings, late)

        tables = list(
            dict.fromkeys(x for each in pairings for x in (each.score, *each.effects.values()))
        )
        flank = max(forecast.FLANK.values()) if request.command == "forecast" else 0
        searches = {
            origin: Search(origin, tables, self.chains, request.palindromic, workers, flank)
            for origin in dict.fromkeys(each.origin for each in self.selections)
        }
        self.searches = [searches[each.origin] for each in self.selections]
        for role, reader in late.items():
            needed = near_scores(
                [each.score for each in pairings], list(searches.values()), self.chains
            )
            tables.append(reader.read(workers, is_score=False, needed=needed))
            for pairing in pairings:
                pairing.effects[role] = tables[-1]
        self.tables = tables
        candidates = [self._candidate_table(tables[0])] if flank else []
        self.counted, located = locate([*tables, *candidates], self.searches, workers)
        self.candidates: Located | None = located[-1] if flank else None
        self._combine(pairings, dict(zip(tables, located, strict=False)))

    def _open_tables(self) -> tuple[list[EffectReader], dict[str, EffectReader]]:
        request, mapping = self.request, self.request.mapping
        build = named_build(request, "score_build")
        scores = [EffectReader(path, mapping, build=build) for path in request.score]
        paths = {
            "source": request.source_effects,
            "target": request.target_effects,
            SHARED: request.effects,
        }
        if paths["source"] and paths["source"] == paths["target"]:
            paths = {SHARED: paths["source"]}
        builds = {
            side: named_build(request, f"{side}_effects_build") for side in ("source", "target")
        }
        builds[SHARED] = builds["target"] or builds["source"]
        effects = {
            role: EffectReader(path, mapping, builds[role])
            for role, path in paths.items()
            if path and path != WEIGHTS
        }
        self._kind_warnings = settle_kinds(list(effects.values()), request.effects_kind)
        share_mapping([*scores, *effects.values()], mapping)
        return scores, effects

    def _read_score(self, reader: EffectReader, given: dict[str, EffectReader]) -> list[_Pairing]:
        if not reader.is_aligned:
            scores = reader.read(self.workers, is_score=True).by_group()
            return [_Pairing(score, {}) for score in scores.values()]
        tables = reader.read_aligned()
        parts = {role: table.by_group() for role, table in tables.items()}
        stated = set(given) | ({"source"} if self.request.source_effects else set())
        stated |= {"source", "target"} if SHARED in stated else set()
        if self.request.command == "forecast" and _source_is_weights(tables):
            del parts["source"]  # the weights are no evidence of accuracy
        if SHARED in parts and stated:
            parts |= dict.fromkeys(("source", "target"), parts.pop(SHARED))
        return [
            _Pairing(
                score, {role: parts[role][name] for role in parts if role not in {"score", *stated}}
            )
            for name, score in parts["score"].items()
        ]

    def _read_effects(self, role: str, reader: EffectReader) -> EffectTable:
        if not reader.is_aligned:
            table = reader.read(self.workers, is_score=False)
            if len(table.by_group()) > 1:
                raise InputError(f"{reader.path}: it holds several scores. Keep one accession.")
            return table
        tables = reader.read_aligned()
        found = tables.get(role) or tables.get(SHARED)
        if found is None:
            raise InputError(
                f"{reader.path}: this aligned table has no {role} effects. Give another."
            )
        return found

    def _check_evidence(self, pairings: Sequence[_Pairing], late: dict[str, EffectReader]) -> None:
        request = self.request
        kinds = [
            {role: table.kind for role, table in (each.effects | late).items()} for each in pairings
        ]
        roles = set(kinds[0]) | ({"source"} if request.source_effects else set())
        if any(each != kinds[0] for each in kinds):
            raise UsageError("The scores come with different kinds of effects. Run them apart.")
        if request.command == "decompose" and not roles & {"source", SHARED}:
            raise UsageError(
                "decompose needs the source effects: give --source-effects a table, or `weights` "
                "to assume that the score is exact in the source. With no effects, use forecast."
            )
        needs_target = request.command == "decompose" or (
            request.command == "error" and not request.phenotypes
        )
        if needs_target and not roles & {"target", SHARED}:
            raise UsageError(
                f"{request.command} needs --target-effects. With no effects, use forecast."
            )
        if kinds[0].get(SHARED) == "marginal" and request.command in ("decompose", "forecast"):
            raise InputError(
                f"{request.effects or request.target_effects}: marginal effects hold the LD of "
                "the population that they come from, so one GWAS cannot serve both. Give it as "
                "--target-effects, with --source-effects weights or a source GWAS."
            )

    def _candidate_table(self, score: EffectTable) -> EffectTable:
        """The target's variants as a table, to be matched with the source's like any other."""
        search = self.searches[-1]
        variants, count = search.variants, len(search.variants)
        rows = EffectRows(
            lines=np.arange(count),
            status=np.zeros(count, np.uint8),
            ids=variants.ids,
            effect_allele=pc.if_else(variants.pairs.second == UNKNOWN, variants.ref, variants.alt),
            other_allele=pc.if_else(variants.pairs.second == UNKNOWN, "", variants.ref),
            effect=np.zeros(count),
            loci=variants.loci,
            effect_is_ref=np.zeros(count, bool),
        )
        build = search.source.build or search.match(score).build
        return EffectTable(search.source.name, "", GENERIC, None, build, None, rows, [])

    def _combine(self, pairings: Sequence[_Pairing], located: dict[EffectTable, Located]) -> None:
        variants = self.searches[-1].variants
        self.loci = variants.loci[self.counted[-1].variant]
        self.populations = self.count(self.counted)
        stores = [each.labels for each in self.populations if isinstance(each, StorePopulation)]
        self.has_individuals = not stores
        own = [self.blocks.labels(self.loci)] if self.request.blocks or not stores else []
        self.labels = refine([*stores, *own])

        def align(named: tuple[str, _Pairing]) -> AlignedScore:
            name, pairing = named
            effects = {role: located[table] for role, table in pairing.effects.items()}
            if shared := effects.pop(SHARED, None):
                effects = {"source": shared, "target": shared} | effects
            if self.request.command == "error":
                effects.pop("source", None)
            return align_score(name, located[pairing.score], effects, len(self.loci), len(variants))

        self.scores = list(self.workers.map(align, zip(_names(pairings), pairings, strict=True)))

    def count(self, counted: Sequence[Counted]) -> list[Population]:
        return [each.population(x) for each, x in zip(self.selections, counted, strict=True)]

    def in_scope(self, variables: Indices) -> Indices | slice:
        """The places of the variables on the chromosome asked for."""
        if self.chromosome is None:
            return slice(None)
        return np.flatnonzero(chromosomes_of(self.loci[variables]) == self.chromosome)

    @cached_property
    def warnings(self) -> list[str]:
        found = [line for each in self.selections for line in each.warnings] + self._kind_warnings
        adjusted = {bool(each.covariate_count) for each in self.selections}
        if len(adjusted) > 1:
            found.append(
                "Only one population is adjusted for covariates, which can pass for a "
                "difference in LD."
            )
        for origin in dict.fromkeys(each.origin for each in self.selections):
            if isinstance(origin, Store) and origin.assumes_independence:
                found.append(
                    f"{origin.name} was made with --assume-independent, so its unlisted "
                    "correlations are assumed to be 0. Real LD there makes the totals and ld wrong."
                )
        named = build_named(os.path.basename(self.blocks.name)) if self.blocks.sha256 else None
        build = self.selections[-1].origin.build
        if named and build and named != build:
            found.append(
                f"By its name, {self.blocks.name} is on {named}, but blocks are laid on "
                f"the target's {build}."
            )
        return list(dict.fromkeys(found))


def _source_is_weights(aligned: dict[str, EffectTable]) -> bool:
    source = aligned.get("source")
    return source is not None and np.array_equal(source.rows.effect, aligned["score"].rows.effect)


def _names(pairings: Sequence[_Pairing]) -> list[str]:
    """Each score's own name or, where that is taken, its file's."""
    names = [each.score.name for each in pairings]
    stems = [stem(each.score.path) for each in pairings]
    numbered = [f"{name}.{number}" for number, name in enumerate(names, 1)]
    for fallbacks in (stems, numbered):
        taken = Counter(names)
        names = [new if taken[old] > 1 else old for old, new in zip(names, fallbacks, strict=True)]
    return names
