"""The command line. Each verb is a module that holds its options and its steps.

A verb imports what it needs when it runs, so `--help` loads no heavy library.
"""

import errno
import gc
import importlib
import os
import signal
import sys
from typing import Annotated

import typer

from nicely import __version__
from nicely.system.errors import NicelyError, Unavailable, UsageError
from nicely.ui import output

VERBS = (
    *("author", "review", "contest", "waive", "take"),
    *("finish", "signoff", "sync", "push", "export"),
    *("records", "watch"),
    *("status", "log", "blame", "show", "audit"),
    *("adopt", "trust", "doctor", "demo", "hooks", "auth", "leave"),
)


def _version(wanted: bool) -> None:
    if wanted:
        output.say(f"nicely {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks.")] = False,
) -> None:
    """Check from Git alone that a different recorded session reviewed every commit.

    Start with `nicely demo`, then `nicely adopt`.
    """


def build(only: str | None = None) -> typer.Typer:
    """Return the program. Loading a verb takes time, so a known one is loaded alone."""
    chosen = [verb for verb in VERBS if verb == only]
    app = typer.Typer(
        callback=_options,
        add_completion=not chosen,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        pretty_exceptions_enable=False,
    )
    for verb in chosen or VERBS:
        app.add_typer(importlib.import_module(f"{__name__}.{verb}").app)
    return app


def main() -> None:
    args = sys.argv[1:] or ["--help"]
    ours = args[: args.index("--")] if "--" in args else args
    debug = args[0] == "--debug"
    verb = next(iter(args[debug:]), "")
    output.wants_json = "--json" in ours and verb != "author"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(100_000)  # collecting during imports costs a tenth of a short run
    try:
        code = build(verb)(args, prog_name="nicely", standalone_mode=False)
    except Exception as error:
        if debug:
            sys.excepthook(type(error), error, error.__traceback__)
        code = output.fail(_explained(error, verb))
    sys.exit(code or 0)


def _explained(error: Exception, command: str) -> NicelyError:
    if isinstance(error, NicelyError):
        return error
    if isinstance(error, typer.TyperException):
        return UsageError(
            "usage",
            error.format_message(),
            f"nicely {command} --help" if command in VERBS else "nicely --help",
        )
    if isinstance(error, typer.Abort):
        return Unavailable("interrupted", "Interrupted.")
    if isinstance(error, OSError):
        place = (
            f": {os.fsdecode(error.filename)}" if isinstance(error.filename, str | bytes) else ""
        )
        return Unavailable(
            errno.errorcode.get(error.errno or 0, "io").lower(), f"{error.strerror or error}{place}"
        )
    message = f"nicely itself failed: {error!r}. For a traceback, put --debug before the command."
    return Unavailable("internal", message)
