"""The command line: Typer commands and rendering, nothing else.

Commands import their flows when they run, so `--help` loads no heavy library.
"""

import errno
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from nicely import __version__
from nicely.cli import checks, everyday, history, pulls, setup
from nicely.system.errors import NicelyError, Unavailable, UsageError
from nicely.ui import output

_GROUPS = (everyday.app, checks.app, pulls.app, history.app, setup.app)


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
    """Typer inspects every command that it is given, so a known one is given alone."""
    commands = [command for group in _GROUPS for command in group.registered_commands]
    chosen = [command for command in commands if command.name == only]
    app = typer.Typer(
        callback=_options,
        add_completion=not chosen,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        pretty_exceptions_enable=False,
    )
    app.registered_commands = chosen or commands
    app.registered_groups = [] if chosen else setup.app.registered_groups
    return app


def main() -> None:
    args = sys.argv[1:] or ["--help"]
    ours = args[: args.index("--")] if "--" in args else args
    output.wants_json = "--json" in ours and args[0] != "author"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(100_000)  # collecting during imports costs a tenth of a short run
    try:
        code = build(args[0])(args, prog_name="nicely", standalone_mode=False)
    except Exception as error:
        if args[0] == "--debug":
            raise
        code = output.fail(_explained(error, args[0]))
    sys.exit(code or 0)


def _explained(error: Exception, command: str) -> NicelyError:
    if isinstance(error, NicelyError):
        return error
    if isinstance(error, typer.TyperException):
        known = any(c.name == command for group in _GROUPS for c in group.registered_commands)
        return UsageError(
            "usage",
            error.format_message(),
            f"nicely {command} --help" if known else "nicely --help",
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
