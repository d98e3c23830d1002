"""Read the accounts: the match summary, and the gate on too little overlap."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from portab.arrays import Array, Floats
from portab.errors import InputError
from portab.model.questions import SIDES
from portab.report.text import loss_name
from portab.runs.accounts import HEAVIEST, NOT_A_LOSS
from portab.tables.status import Status

_UNPLACED = [Status.ABSENT, Status.ALLELE_MISMATCH, Status.NO_POSITION, Status.CHANCE_MATCH]


def causes(status: int, bits: int, sides: Sequence[str]) -> list[str]:
    """The inputs that are the cause of a status."""
    names = ["source_effects", "target_effects"] if status == Status.NO_EFFECT else sides
    return [name for place, name in enumerate(names) if bits >> place & 1]


def _share_used(cells: Floats) -> float | None:
    total = cells.sum() - cells[NOT_A_LOSS].sum()
    return float(cells[Status.USED].sum() / total) if total > 0 else None


def summarise_table(
    facts: Mapping[str, Any],
    sums: Mapping[str, Array],
    lost: Sequence[Mapping[str, Any]],
    sides: Sequence[str],
) -> dict[str, Any]:
    """`sums` are one table's, as `Account.tally` names them; only `counts` must be there."""
    counts = sums["counts"]
    summary = {
        **facts,
        "rows": int(counts.sum()),
        "used": int(counts[Status.USED].sum()),
        "share_of_rows_used": _share_used(counts),
    }
    sizes, total = None, 0.0
    if "known" in sums:
        variance, known = sums["variances"]
        mean = variance / known if known else 1.0
        sizes = sums["known"] + mean * sums["unknown"]
        total = sizes.sum() - sizes[NOT_A_LOSS].sum()
        used = _share_used(sizes)
        summary["share_of_variance_used"] = used and used * facts.get("share_kept_when_aligned", 1)
        weighed = [
            (x["weight"] ** 2 * (mean if x["variance"] is None else x["variance"]), x) for x in lost
        ]
        summary["heaviest_lost"] = [
            {key: value for key, value in each.items() if key != "row"}
            | {"share_of_variance": size / total}
            for size, each in sorted(weighed, key=lambda pair: (-pair[0], pair[1]["row"]))[
                :HEAVIEST
            ]
            if size > 0
        ]
    summary["left_out"] = [
        {
            "status": Status(status).label,
            "reason": Status(status).reason,
            "lacking": causes(status, bits, sides),
            "rows": int(counts[status, bits]),
            "share_of_variance": float(sizes[status, bits] / total)
            if sizes is not None and total and status not in NOT_A_LOSS
            else None,
        }
        for status, bits in np.argwhere(counts).tolist()
        if status != Status.USED
    ]
    for side, (swaps, flips) in zip(sides, sums.get("changes", ()), strict=False):
        summary[side] = {**facts[side], "swaps": int(swaps), "strand_flips": int(flips)}
    return summary


def lost_part_variances(
    part: Floats, lengths: Sequence[int], sides: Sequence[str]
) -> dict[str, float]:
    """For each population, the variance of the part of the score that the other lacks."""
    parts = np.split(part, np.cumsum(lengths)[:-1])
    return {
        side: float(each[0] if len(each) == 1 else each @ each / (len(each) - 1))
        for side, each in zip(sides, parts, strict=True)
    }


def _restricted(facts: Mapping[str, Any]) -> list[str]:
    """The sides whose store was made with `ldmat --variants`."""
    return [side for side in SIDES if facts.get(side, {}).get("restricted_store")]


def is_gated(role: str, facts: Mapping[str, Any]) -> bool:
    """A joint table may cover more than the genotypes, but a store must not have cut it down."""
    kind = facts["kind"]
    return role == "score" or kind == "causal" or (kind == "joint" and bool(_restricted(facts)))


def check_overlap(
    summary: Mapping[str, Any], least: float, sides: Sequence[str], command: str
) -> None:
    shares = {
        "rows": summary["share_of_rows_used"] or 0.0,
        "variance": summary.get("share_of_variance_used"),
    }
    failed = [name for name, share in shares.items() if share is not None and share < least - 1e-12]
    # harmonize may show that nothing matches, but nothing can be estimated from it.
    if not failed and (summary["used"] or command == "harmonize"):
        return
    if not summary["rows"]:
        raise InputError(f"{summary['path']} has no rows on that chromosome. Check --chrom.")
    counts = "; ".join(f"{each['rows']:,} {loss_name(each)}" for each in summary["left_out"])
    amount = f"only {summary['used']:,} of its {summary['rows']:,} rows are usable"
    if failed == ["variance"]:
        amount = f"the usable rows hold only {shares['variance']:.1%} of its variance"
        if summary.get("share_kept_when_aligned", 1) < 1:
            amount += ", counting what harmonize left out"
        for heaviest in summary["heaviest_lost"][:1]:
            amount += f", and the heaviest lost variant is {heaviest['id'] or heaviest['position']}"
    raise InputError(
        f"{summary['path']}: too little overlap for --min-overlap {least:g}: {amount}. "
        f"Left out: {counts or 'none'}. {_remedy(summary, sides)}"
    )


def _remedy(summary: Mapping[str, Any], sides: Sequence[str]) -> str:
    lost = summary["rows"] - summary["used"]

    def rows(*statuses: Status) -> int:
        labels = [status.label for status in statuses]
        return sum(each["rows"] for each in summary["left_out"] if each["status"] in labels)

    general = "To see every row, run harmonize with --min-overlap 0 and --match-log."
    if rows(Status.ABSENT) and (restricted := _restricted(summary)):
        return (
            f"The LD store of the {' and the '.join(restricted)} holds only the variants given to "
            f"ldmat --variants: make it again with this table among them. {general}"
        )
    if rows(*_UNPLACED) > summary["rows"] / 2:
        builds = [f"the table: {summary['build'] or 'not stated'}"]
        builds += [f"the {side}: {summary[side]['build'] or 'not stated'}" for side in sides]
        if not all(summary[side]["build"] == summary["build"] is not None for side in sides):
            return (
                f"Unless the genotypes cover only part of it, the likely cause is a different "
                f"genome build ({'; '.join(builds)}); give --chain. {general}"
            )
        return (
            "Check that the genotypes cover its chromosomes, and that they and the table are "
            f"truly on genome build {summary['build']}. {general}"
        )
    if rows(Status.NO_EFFECT) > lost / 2:
        return (
            "The effect tables lack most of them: check their genome build. If they are true "
            f"effects of every causal variant, not a GWAS, give --effects-kind causal. {general}"
        )
    if rows(Status.PALINDROMIC) > lost / 2:
        return f"If table and genotypes are on one strand, give --palindromic keep. {general}"
    return general
