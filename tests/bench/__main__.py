"""Time portab and its baselines, and print one Markdown table."""

import argparse
import sys
import tempfile
from pathlib import Path

from .benchmarks import BENCHMARKS
from .inputs import Inputs, InputUnavailable
from .measure import CHECKOUT, Row, Timer
from .report import markdown


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.bench",
        description=__doc__,
        epilog="benchmarks:\n"
        + "\n".join(f"  {name:22}{function.__doc__}" for name, function in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every benchmark")
    parser.add_argument(
        "--work",
        type=Path,
        default=CHECKOUT / ".bench",
        metavar="DIR",
        help="keeps the generated inputs, about 30 GB (default: .bench)",
    )
    parser.add_argument(
        "--repeats", type=int, default=3, metavar="N", help="runs after the first (default: 3)"
    )
    parser.add_argument(
        "--skip-portab", action="store_true", help="only make the inputs and time the baselines"
    )
    parser.add_argument("--avx2", action="store_true", help="hold numba, NumPy and BLAS to AVX2")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in BENCHMARKS]:
        parser.error(f"unknown benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    return arguments


def main():
    arguments = parse_arguments()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    rows, tables = {}, []
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="outputs-", dir=work) as outputs:
            timer = Timer(Path(outputs), arguments.repeats, arguments.skip_portab, arguments.avx2)
            try:
                BENCHMARKS[name](timer, Inputs(work))
            except InputUnavailable as problem:
                timer.rows.append(Row("making the inputs", failure=str(problem)))
        rows[name] = timer.rows
        tables += timer.tables
    print(markdown(rows, arguments.repeats, arguments.avx2), *tables, sep="\n\n")
    return int(any(row.failure for own_rows in rows.values() for row in own_rows))


if __name__ == "__main__":
    sys.exit(main())
