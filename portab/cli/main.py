"""The entry point, and the one place where errors become messages and exit statuses."""

import gc
import inspect
import os
import re
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import typer

from portab import api
from portab.cli import display
from portab.cli.help import GroupedHelp
from portab.cli.options import as_arguments, command_line_signature
from portab.cli.process import tune_process
from portab.errors import PortabError
from portab.files import drafts
from portab.version import VERSION

# Schedulers announce the end of a job's time with any of the last three.
_STOP_SIGNALS = (
    signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2,
)  # fmt: skip

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"portab {VERSION}")
        raise typer.Exit


@app.callback()
def _portab(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Say how much of a polygenic score's change in accuracy between two populations is due to
    allele frequencies, LD and effects."""


def _run(function: Callable[..., Any], options: dict[str, Any]) -> None:
    form = options.pop("format", None)
    unnamed = not (form or {"out", "match_log"} & options.keys())
    if function is api.harmonize and unnamed and not sys.stdout.isatty():
        options["out"] = "/dev/stdout"
    if "out" in options:
        _prepare_matplotlib()
    with display.progress_bar() as progress:
        if "progress" in inspect.signature(function).parameters:
            options["progress"] = progress
        report = function(**options)
    if report:
        display.show(report, form, "out" in options)


def _prepare_matplotlib() -> None:
    from portab.cache import cache_directory

    # A notebook names a backend that may not be installed here, and figures need none.
    os.environ.pop("MPLBACKEND", None)
    if directory := cache_directory("matplotlib"):
        os.environ["MPLCONFIGDIR"] = str(directory)


def _register(function: Callable[..., Any]) -> None:
    def command(**given: Any) -> None:
        try:
            _run(function, as_arguments(given))
        except BrokenPipeError:  # the reader has all it wants, as `head` soon does
            _stop(signal.SIGPIPE, None)

    signature = command_line_signature(function, prints=function not in (api.ldmat, api.export))
    command.__signature__ = signature  # type: ignore[attr-defined]
    command.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    app.command(function.__name__, cls=GroupedHelp, help=function.__doc__)(command)


def _stop(number: int, _: object) -> NoReturn:
    """Without unwinding, which would wait for busy threads, and which libraries can swallow."""
    drafts.discard(drafts.unfinished)
    display.restore_terminal()
    if number == signal.SIGINT:  # a shell ends its loop only if the child dies of the signal
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)


def _prepare_process() -> None:
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _stop)
    tune_process()


def _fail(message: str, status: int) -> NoReturn:
    print("portab: error:", re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", message), file=sys.stderr)
    # What standard output still holds cannot be written, or must not be.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)


def main() -> None:
    _prepare_process()
    # Typer builds every option of every command that it knows.
    for name in api.COMMANDS.keys() & sys.argv[1:2] or api.COMMANDS:
        _register(api.COMMANDS[name])
    try:
        app(prog_name="portab")
    except Exception as error:
        if os.environ.get("PORTAB_DEBUG"):
            raise
        if isinstance(error, PortabError):
            _fail(str(error), error.exit_status)
        if isinstance(error, MemoryError):
            _fail("out of memory. Ask for more, use fewer --threads, or run by chromosome.", 1)
        if isinstance(error, OSError):
            _fail(f"{error.filename or 'output'}: {error.strerror or error}.", 1)
        fault = f"{type(error).__name__}: {error}"
        _fail(f"a fault in portab ({fault}). Set PORTAB_DEBUG=1 for the traceback.", 1)
    finally:
        gc.freeze()  # collecting at exit would only delay it
