"""Account for every row of a score's tables: what was used, what was lost, and what it weighs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from portab.align.scores import AlignedScore
from portab.align.variables import Counted, Located
from portab.arrays import Array, Floats, Indices, Mask, stretches
from portab.genome import chromosomes_of, is_placed, locus_name
from portab.ld.forms import UNIT, Entry, Forms, Rules
from portab.ld.sweep import BlockSums, Survey, Sweep, Task
from portab.measure.checks import opposed
from portab.measure.coverage import by_chromosome, by_rarity
from portab.model.entries import population_of
from portab.model.question import Question
from portab.model.sums import HEAVIEST, Share, TableSums
from portab.parallel import Workers
from portab.study.study import Study
from portab.tables.status import LACKED, NOT_A_LOSS, Status

CELLS = (len(Status), 4)  # by status, and by the bits of the inputs that caused it
_IS_READ = np.isin(list(Status), (Status.USED, Status.LOW_CALL_RATE, Status.FIXED))


def roles(score: AlignedScore) -> dict[str, Located]:
    tables = {f"{side}_effects": each.located for side, each in score.effects.items()}
    if len(set(tables.values())) < len(tables):
        tables = {"effects": tables["target_effects"]}
    return {"score": score.score, **tables}


def homes(study: Study, located: Located) -> Indices:
    """The chromosome on which each row is counted: where it matched, else where it claims to be."""
    found = chromosomes_of(located.table.written_loci(located.matches[-1].is_harmonized))
    for search, match in zip(study.searches, located.matches, strict=True):
        matched = np.flatnonzero(match.variant >= 0)
        found[matched] = chromosomes_of(search.variants.loci[match.variant[matched]])
    return found


def chromosomes_needed(study: Study) -> list[int]:
    """Those on which any row matched, in any population."""
    matched = (
        search.chromosomes_in(match)
        for score in study.scores
        for located in score.status
        for search, match in zip(study.searches, located.matches, strict=True)
    )
    return sorted(set().union(*matched))


@dataclass(frozen=True)
class Account:
    """One table's rows, for one score. `own` are those that this run answers for."""

    located: Located
    status: Array
    lacking: Array
    own: Mask
    skipped: int  # rows of a GWAS that lie far from the score
    coverage: Floats

    @staticmethod
    def open(
        study: Study, score: AlignedScore, located: Located, needed: Sequence[int]
    ) -> "Account":
        """`needed` are the chromosomes of any shards; the first takes the homeless rows."""
        status, lacking, skipped = score.status[located], located.lacking, located.table.skipped
        own = np.ones(len(status), bool)
        if located is score.score:
            lacking = lacking | score.missed_by * (status == Status.NO_EFFECT)
        if study.chromosome:
            home = homes(study, located)
            if needed:
                home[~np.isin(home, needed)] = needed[0]
            own = home == study.chromosome
            if needed and located.table.kind == "marginal" and located is not score.score:
                # A shard may not know what the others keep. The first counts every row as
                # skipped, and each takes off its own.
                every_row = (len(own) + skipped) * (study.chromosome == needed[0])
                skipped = every_row - int(own.sum())
        return Account(located, status, lacking, own, skipped, by_chromosome(located, own))

    def counts(self) -> Floats:
        counts = self._by_cell(self.own)
        counts[Status.NOT_IN_SCORE, 0] += self.skipped
        return counts

    def unweighed(self) -> TableSums:
        """What is known before the genotypes are read, as if all rows had one variance."""
        squares = self._by_cell(self.own * self.located.table.rows.effect**2)
        return TableSums(self.counts(), coverage=self.coverage, known=0 * squares, unknown=squares)

    def _by_cell(self, weights: Array) -> Floats:
        cells = self.status * CELLS[1] + self.lacking
        # Nearly all rows share one cell, where a plain sum is several times as fast.
        usual = Status.USED * CELLS[1]
        is_usual = cells == usual
        others = np.flatnonzero(~is_usual)
        sums = np.bincount(cells[others], weights[others], CELLS[0] * CELLS[1]).astype(float)
        sums[usual] = np.sum(weights, where=is_usual)
        return sums.reshape(CELLS)

    def settled(self, survey: Survey, rules: Rules) -> "Account":
        """With what the genotypes have ruled out left out."""
        unusable = ~np.append(survey.usable, False)[self.located.variable]  # the last is for -1
        if not len(rows := np.flatnonzero(self.own & (self.status == Status.USED) & unusable)):
            return self
        moments = [each.take(self.located.variable[rows]) for each in survey.moments]
        uncalled, fixed = np.zeros((2, len(rows)), np.uint8)
        for p, each in enumerate(moments):
            uncalled |= (~rules.well_called(each)).view(np.uint8) << p
            fixed |= (~each.varies).view(np.uint8) << p
        status, lacking = self.status.copy(), self.lacking.copy()
        status[rows] = np.where(uncalled, Status.LOW_CALL_RATE, Status.FIXED)
        lacking[rows] = np.where(uncalled, uncalled, fixed)
        return replace(self, status=status, lacking=lacking)

    def tally(self, frequency: Floats) -> TableSums:
        """`frequency` is each variable's, in the population that the table is about."""
        located, used = self.located, self.own & (self.status == Status.USED)
        changes = [
            [np.count_nonzero(used & changed) for changed in (match.counts_ref, match.flipped)]
            for match in located.matches
        ]
        sums = TableSums(self.counts(), np.array(changes, float), coverage=self.coverage)
        if located.table.rows.frequency is None:
            return sums
        rows = np.flatnonzero(used)
        seen = frequency[located.variable[rows]]
        seen = np.where(located.sign[rows] < 0, 1 - seen, seen)
        return replace(sums, opposed=opposed(seen, located.table.rows.frequency[rows]))

    def weigh(
        self, sums: TableSums, variance: Floats, lost_part: Floats, rarity: Floats
    ) -> TableSums:
        """Add what the rows weigh, given each one's variance or NaN, which it overwrites."""
        located, used = self.located, self.own & (self.status == Status.USED)
        known, squares = ~np.isnan(variance) & self.own, located.table.rows.effect**2
        variance[~known] = 0
        lost = np.flatnonzero(self.own & ~used)
        lost = lost[~np.isin(self.status[lost], NOT_A_LOSS)]
        heaviest = []
        # Without a variance a row cannot be ranked among the others until the mean is known.
        for group in (lost[known[lost]], lost[~known[lost]]):
            sizes = squares[group] * np.where(known[group], variance[group], 1)
            for row in group[np.argsort(-sizes, kind="stable")[:HEAVIEST]].tolist():
                heaviest.append(self._describe(row, float(variance[row]) if known[row] else None))
        variances = Share(variance.sum(), np.count_nonzero(known))
        variance *= squares
        squares *= self.own & ~known
        return replace(
            sums,
            known=self._by_cell(variance),
            unknown=self._by_cell(squares),
            variances=variances,
            lost_part=lost_part,
            rarity=rarity,
            heaviest_lost=heaviest,
        )

    def variances(
        self, study: Study, survey: Survey, per_sd: bool, workers: Workers
    ) -> tuple[Floats, Floats, Floats]:
        """Each row's variance, averaged over the populations that have it, or NaN; the sums for the
        variance of the lost part; and the rows by rarity."""
        located = self.located
        # Only what this score uses counts as measured, or another score could change its result.
        seen = self.own & _IS_READ.take(self.status)
        variance, seen_by_rarity = self._surveyed(survey, seen & (located.variable >= 0), workers)
        unseen, parts, rarity = np.flatnonzero(self.own & ~seen), [], []
        alone = np.full((len(located.matches), len(unseen)), np.nan)
        for p, match in enumerate(located.matches):
            has = match.variant[unseen] >= 0
            rows = unseen[has]
            lacked = np.isin(self.status[rows], LACKED) & (match.status[rows] == Status.USED)
            counted = Counted(match.variant[rows], match.counts_ref[rows])
            weights = located.table.rows.effect[rows] * lacked
            alone[p, has], part = _measure_alone(study, p, counted, weights, per_sd, workers)
            parts.append(part)
            rarity.append([seen_by_rarity[p], by_rarity(alone[p, has][lacked])])
        variance[unseen] = _mean_of_known(alone)
        if per_sd:
            variance[:] = 1
        return variance, np.concatenate(parts), np.array(rarity)

    def _surveyed(self, survey: Survey, chosen: Mask, workers: Workers) -> tuple[Floats, Floats]:
        """The mean variance of each chosen row, and those rows by rarity in each population."""
        variance = np.full(len(chosen), np.nan)

        def fill(rows: slice) -> Floats:
            variables = self.located.variable[rows][chosen[rows]].astype(np.int64)
            measured = [moments.known_variance(variables) for moments in survey.moments]
            variance[rows][chosen[rows]] = _mean_of_known(measured)
            return np.array(list(map(by_rarity, measured)))

        return variance, np.sum(list(workers.map(fill, stretches(len(chosen)))), axis=0)

    def _describe(self, row: int, variance: float | None) -> dict[str, Any]:
        rows, files = self.located.table.rows, self.located.table.files
        file = int(np.searchsorted(np.cumsum([own.rows for own in files]), row, "right"))
        locus = self.located.table.written_loci(self.located.matches[-1].is_harmonized)[[row]]
        return {
            "row": file << 32 | int(rows.lines.at(np.array(row))),  # only to order equal weights
            "id": rows.ids[row].as_py() or None,
            "position": locus_name(locus[0]) if is_placed(locus)[0] else None,
            "effect_allele": rows.effect_allele[row].as_py(),
            "weight": float(rows.effect[row]),
            "variance": variance,
            "status": Status(self.status[row]).label,
        }


def _measure_alone(
    study: Study, p: int, counted: Counted, weights: Floats, per_sd: bool, workers: Workers
) -> tuple[Floats, Floats]:
    """The variances of some of one population's alleles, and their weighted sum for each sample.

    A store gives that sum's variance within blocks instead.
    """
    selection = study.selections[p]
    part = np.zeros(len(selection.samples) if selection.has_individuals else 1)
    if not len(counted):
        return np.zeros(0), part
    labels = selection.block_labels(counted)
    labels = np.zeros(len(counted), np.int64) if labels is None else labels
    sweep = Sweep([selection.population(counted)], labels, Rules(), workers)
    forms = Forms(
        np.arange(len(counted)),
        [weights],
        [UNIT if per_sd else 0],
        np.ones((1, 1)),
        [Entry(0, 0)],
    )

    def add(block: BlockSums) -> None:
        part[:] += block.scores[0][0, 0] if selection.has_individuals else block.values.sum()

    survey = sweep.run([Task(forms, add)], "Reading lost variants")
    return survey.moments[0].known_variance(forms.variables), part


def _mean_of_known(rows: Sequence[Floats] | Floats) -> Floats:
    """Of one or two populations' values, where NaN is unknown."""
    mean: Floats = (np.fmin(rows[0], rows[-1]) + np.fmax(rows[0], rows[-1])) / 2
    return mean


def open_accounts(study: Study, question: Question) -> list[dict[str, Account]]:
    needed = chromosomes_needed(study) if question.is_shard else []
    return [
        {
            role: Account.open(study, score, located, needed)
            for role, located in roles(score).items()
        }
        for score in study.scores
    ]


def tally_accounts(
    study: Study,
    question: Question,
    survey: Survey,
    accounts: Mapping[str, Account],
    workers: Workers,
) -> dict[str, TableSums]:
    tables = {}
    for role, account in accounts.items():
        side = "target" if role in ("target_effects", "effects") else "source"
        sums = account.tally(survey.moments[population_of(side, len(survey.moments))].frequency)
        if role == "score" or account.located.table.kind != "marginal":
            sums = account.weigh(sums, *account.variances(study, survey, question.per_sd, workers))
        tables[role] = sums
    return tables
