"""What the user sees: results on standard output, everything else on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from portab.runs.request import Progress

if TYPE_CHECKING:
    from portab.report.document import Report

_PATIENCE = 1.0  # seconds of work before a bar is worth drawing


@contextmanager
def progress_bars() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    started, bars, tasks = time.monotonic(), list[Any](), dict[str, Any]()
    with ExitStack() as stack:

        def update(step: str, done: int, total: int) -> None:
            if time.monotonic() - started < _PATIENCE:
                return
            if not bars:
                import rich.console
                import rich.progress

                console = rich.console.Console(stderr=True)
                bars.append(
                    stack.enter_context(rich.progress.Progress(console=console, transient=True))
                )
            if step not in tasks:
                tasks[step] = bars[0].add_task(step)
            bars[0].update(tasks[step], completed=done, total=total or None)

        yield update


def show(report: "Report", form: str | None, wrote_files: bool) -> None:
    from portab.report.text import match_lines, printable

    def say(lines: list[str]) -> None:
        sys.stderr.writelines(f"{printable(line)}\n" for line in lines)

    say(match_lines(report, full=report.command == "harmonize"))
    if form is None and report.rows:
        form = "table" if sys.stdout.isatty() else None if wrote_files else "tsv"
    if form == "table" and report.rows:
        from rich.console import Console

        from portab.report.terminal import print_report

        say([""])
        print_report(report, Console(highlight=False))
    elif form == "json" or (form == "tsv" and report.rows):
        sys.stdout.write(report.to_tsv() if form == "tsv" else report.to_json())
    sys.stdout.flush()
    say([*(f"warning: {x}" for x in report.warnings), *(f"note: {x}" for x in report.notes)])
