"""The readable table."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from portab.report import text
from portab.report.document import Report

_TOP_LOCI = 5


def _table(title: str, labels: list[str], numbers: list[str]) -> Table:
    table = Table(
        title=Text(text.printable(title)),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for name in labels:
        table.add_column(name, overflow="fold")
    for name in numbers:
        table.add_column(name, justify="right", overflow="fold")
    return table


def print_report(report: Report, console: Console) -> None:
    for score in report.scores:
        rows = [row for row in report.rows if row.score == score["name"]]
        columns = {"estimate": [text.number(row.estimate) for row in rows]}
        if any(row.se is not None for row in rows):
            columns["95% interval"] = [text.interval(row) for row in rows]
        if any(row.share is not None for row in rows):
            columns["share of gap"] = [text.percent(row.share) for row in rows]
        table = _table(
            f"{score['name']}: {score['match']['variants']:,} variants",
            ["metric", "term"],
            list(columns),
        )
        for place, row in enumerate(rows):
            repeated = place and rows[place - 1].metric == row.metric
            table.add_row(
                "" if repeated else row.metric,
                row.term,
                *(cells[place] for cells in columns.values()),
            )
        console.print(table, "")
        if regions := text.top_regions(score, _TOP_LOCI):
            terms = [key for key in regions[0] if key not in text.TOTAL_KEYS]
            terms = ["gap", *terms] if "gap" in regions[0] else ["target"]
            table = _table("Top loci for the error", ["region"], ["variants", *terms])
            for region in regions:
                table.add_row(
                    text.region_name(region),
                    f"{region['variants']:,}",
                    *(text.number(region[x]) for x in terms),
                )
            console.print(table, "")
