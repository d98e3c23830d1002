"""Numbers and match summaries in words, for the terminal, logs and the page."""

import re
from collections.abc import Mapping
from typing import Any

from portab.report.document import Report, Row

TOTAL_KEYS = ("chrom", "start", "end", "variants", "source", "target", "gap")


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def number(value: float | None) -> str:
    return "NA" if value is None else f"{value:.4g}"


def percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def interval(row: Row) -> str:
    return "NA" if row.se is None else f"{number(row.ci_low)} to {number(row.ci_high)}"


def region_name(region: Mapping[str, Any]) -> str:
    if region["chrom"] is None:
        return "whole genome"
    return f"{region['chrom']}:{(region['start'] - 1) // 10**6}-{region['end'] // 10**6} Mb"


def top_regions(score: Mapping[str, Any], count: int) -> list[Mapping[str, Any]]:
    """Those that add most to the gap or, without one, to the error; none if there is only one."""
    regions = score.get("regions", [])
    ranked = sorted(regions, key=lambda each: -abs(each.get("gap", each["target"])))
    return ranked[:count] if len(ranked) > 1 else []


def match_lines(report: Report, *, full: bool) -> list[str]:
    """One line for each table; if `full`, also the heaviest lost variants."""
    lines = []
    for score in report.scores:
        for role, table in score["match"]["tables"].items():
            name = score["name"] if role == "score" else table["path"]
            kind = f"{table['kind']} {role.replace('_', ' ')}" if table["kind"] else role
            line = f"{name} ({kind}; {table['layout']}): {table['used']:,} of {table['rows']:,} rows used"
            if table.get("share_of_variance_used") is not None:
                line += f", with {table['share_of_variance_used']:.1%} of the variance"
            lost = [
                f"{each['rows']:,} {each['status']}"
                + (f" ({', '.join(each['lacking'])})" if each["lacking"] else "")
                for each in table["left_out"]
            ]
            lines.append(line + (f". Left out: {', '.join(lost)}." if lost else "."))
            for side in ("source", "target"):
                each = table.get(side)
                if each and (full or each["strand_flips"] or each["matched_by"] != "position"):
                    lines.append(
                        f"  {side}: matched by {each['matched_by']}, with {each['swaps']:,} allele "
                        f"swaps and {each['strand_flips']:,} strand flips."
                    )
            for each in table.get("heaviest_lost", [])[:5] if full else ():
                lines.append(
                    f"  lost: {each['id'] or each['position'] or each['effect_allele']} "
                    f"({each['status']}), {each['share_of_variance']:.2%} of the variance."
                )
    return lines
