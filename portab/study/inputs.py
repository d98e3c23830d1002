"""Open every input once, and find the tables' rows in the populations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from portab.align.absent import fill_absent
from portab.align.chain import Chain, read_chain
from portab.align.near import near_scores, parts_for_scores
from portab.align.search import Search, matched_chromosomes
from portab.align.variables import Counted, Located, locate
from portab.errors import UsageError
from portab.ld.blocks import Blocks
from portab.ld.forms import Rules
from portab.options import Options
from portab.parallel import Workers
from portab.study.chromosome_files import refuse_missing_files
from portab.study.evidence import Pairing, read_evidence, tables_of
from portab.study.groups import find_groups
from portab.study.names import named_build, named_chromosome
from portab.study.nearby import Nearby, locate_nearby, read_whole_gwas
from portab.study.needs import WHOLE_CHROMOSOMES, Needs, Plan
from portab.study.people import SampleTables, prepare_reading
from portab.study.selection import Selection, open_population
from portab.study.targets import Roster, Target, settle_targets
from portab.study.thinned import Thinner, align_thinned
from portab.tables.effect_reader import EffectReader
from portab.tables.effects import EffectTable


@dataclass(frozen=True, eq=False)
class Inputs:
    """Of one target. `searches` and `counted` have an item for each side, the target's last.

    The targets of a run share those two, and so number their variables alike.
    """

    options: Options  # as in a run of its own
    roster: Roster
    needs: Needs
    source: Selection | None
    target: Selection
    pairings: Sequence[Pairing]
    located: Mapping[EffectTable, Located]  # every table, the scores' and the effects'
    nearby: Nearby | None  # every variant within `needs.flank` of a score
    searches: Sequence[Search]
    counted: Sequence[Counted]
    chains: Sequence[Chain]
    blocks: Blocks
    blocks_are_given: bool
    rules: Rules
    per_sd: bool  # the tables stay per standard deviation
    chromosome: int | None
    warnings: Sequence[str]

    @property
    def selections(self) -> list[Selection]:
        return [selection for selection in (self.source, self.target) if selection]

    @property
    def checksums(self) -> list[tuple[str, str | None]]:
        """The path and SHA-256 of every file but the genotypes."""
        return [
            *((file.path, file.sha256) for table in self.located for file in table.files),
            *((chain.path, chain.sha256) for chain in self.chains),
            *((table.path, table.sha256) for side in self.selections for table in side.tables),
            *self.blocks.checksums,
        ]

    @property
    def paths(self) -> list[str]:
        genotypes = [path for selection in self.selections for path in selection.origin.paths]
        of_groups = self.options.labelled.get("target_effects", {}).values()  # skipped ones too
        return [*(path for path, _ in self.checksums), *genotypes, *of_groups]


class _Searched(NamedTuple):
    targets: Sequence[Target]
    roster: Roster
    pairings: list[list[Pairing]]  # by target
    searches: list[Search]  # by side
    nearby: Nearby | None

    def chromosomes(self) -> set[int]:
        return matched_chromosomes(tables_of(*self.pairings), self.searches)


@contextmanager
def read_inputs(options: Options, plan: Plan, workers: Workers) -> Iterator[list[Inputs]]:
    """Those of each target."""
    with ExitStack() as opened:
        blocks = Blocks.parse(options.blocks or "chrom")
        chromosome = named_chromosome(options.chrom)
        everyone = _open_populations(options, opened)
        # Threads may still be reading, and pgenlib crashes if its file closes under them.
        opened.callback(workers.stop)
        chains = [read_chain(path) for path in options.chain]
        sample_tables = SampleTables(options)
        source, groups = find_groups(everyone, options, sample_tables)
        labels = [group.chosen.label for group in groups]

        def search(thinner: Thinner) -> _Searched:
            evidence = read_evidence([group.options for group in groups], labels, thinner, workers)
            targets, roster = settle_targets(source, groups, evidence, plan, sample_tables)
            # Both need to know of every row that lies far from the score.
            logs_gwas = options.match_log and any(own.unread for own in evidence)
            if logs_gwas or any(target.needs.flank for target in targets):
                thinner.require_whole()
            prepare_reading([side for target in targets for side in target.selections], chromosome)
            return _Searched(targets, roster, *_search(targets, chains, options, workers))

        targets, roster, pairings, searches, nearby = align_thinned(
            options, chromosome, chains, search, _Searched.chromosomes
        )
        refuse_missing_files(options, [pairing for own in pairings for pairing in own], searches)
        tables = tables_of(*pairings)
        counted, located = locate(tables, searches, workers)
        for table in tables:
            table.forget_shifts()
        by_table = dict(zip(tables, located, strict=True))
        rules = Rules(options.variance == "hwe", options.scale_name != "raw", options.min_call_rate)
        yield [
            Inputs(
                options=target.options,
                roster=roster,
                needs=target.needs,
                source=target.selections[0] if options.source else None,
                target=target.selections[-1],
                pairings=own,
                located={table: by_table[table] for table in tables_of(own)},
                nearby=nearby,
                searches=searches,
                counted=counted,
                chains=chains,
                blocks=blocks,
                blocks_are_given=bool(options.blocks),
                rules=rules,
                per_sd=options.per_sd,
                chromosome=chromosome,
                warnings=[*roster.warnings, *target.evidence.warnings],
            )
            for target, own in zip(targets, pairings, strict=True)
        ]


def _open_populations(options: Options, opened: ExitStack) -> dict[str, Selection]:
    """Source and target share one reader if they name the same files."""
    builds = {side: named_build(options, f"{side}_build") for side in options.sides}
    sample_paths = options.bgen_sample or (None,)
    same = options.source == options.target and sample_paths[0] == sample_paths[-1]
    if same and len(set(builds.values()) - {None}) > 1:
        raise UsageError("--source-build and --target-build differ, but the files are the same.")
    everyone: dict[str, Selection] = {}
    for side in options.sides:
        if same and everyone:
            everyone[side] = everyone["source"]
            continue
        build = (builds[side] or builds["target"]) if same else builds[side]
        paths, sample_path = getattr(options, side), sample_paths[0 if side == "source" else -1]
        everyone[side] = open_population(paths, options.genotype_field, build, sample_path)
        opened.callback(everyone[side].origin.close)
    return everyone


def _search(
    targets: Sequence[Target], chains: Sequence[Chain], options: Options, workers: Workers
) -> tuple[list[list[Pairing]], list[Search], Nearby | None]:
    """List each population's variants, and then read the GWAS's rows among them.

    Also gives the variants around the scores, if a flank is needed.
    """
    pairings = [
        [
            pairing
            if target.needs.takes_weights_as_effects
            else pairing.without_weights_as_effects()
            for pairing in target.evidence.pairings
        ]
        for target in targets
    ]
    origins = [selection.origin for selection in targets[0].selections]
    flank = max(target.needs.flank for target in targets)
    scores, tables = [pairing.score for pairing in pairings[0]], tables_of(*pairings)
    spared = scores if len(scores) > 1 else []
    searches = {
        origin: Search(origin, tables, chains, options.palindromic, workers, flank, spared)
        for origin in dict.fromkeys(origins)
    }
    distinct = list(searches.values())
    if len(distinct) == 2:
        fills = [options.source_absent == "ref", options.target_absent == "ref"]
        fill_absent(distinct, fills, chains, workers)

    sides, nearby = [searches[origin] for origin in origins], None
    whole = targets[0].evidence.unread.get("source") if flank == WHOLE_CHROMOSOMES else None
    if whole:
        needed = near_scores(scores, distinct, chains)
        nearby, near_the_scores = read_whole_gwas(whole, needed, scores, sides, workers)
    elif flank:
        nearby = locate_nearby(scores, None, sides, workers)

    @cache
    def parts_of(reader: EffectReader) -> Sequence[EffectTable]:
        if reader is whole:
            gwas = near_the_scores
        else:
            needed = near_scores(scores, distinct, chains)
            gwas = reader.read(workers, is_score=False, needed=needed)
        return parts_for_scores(gwas, scores, distinct, chains)

    for target, own in zip(targets, pairings, strict=True):
        for role, reader in target.evidence.unread.items():
            paired = zip(own, parts_of(reader), strict=True)
            own[:] = [pairing.plus({role: part}) for pairing, part in paired]
    return pairings, sides, nearby
