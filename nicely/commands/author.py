"""`nicely author`."""

from typing import Annotated

import typer

from nicely.commands.common import example
from nicely.system.text import count
from nicely.ui.output import GOOD, complain, say

app = typer.Typer()


@app.command(
    "author",
    epilog=example(
        "nicely author claude",
        'nicely author codex -- exec "Fix the parser"',
        "nicely author shell -- git commit",
    ),
    context_settings={"allow_interspersed_args": False},
)
def author(
    harness: Annotated[
        str, typer.Argument(metavar="HARNESS", help="claude, codex, gemini, copilot or shell.")
    ],
    args: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS]")] = None,
) -> int:
    """Run a session, and record every commit that it makes."""
    from nicely.capture.session import author
    from nicely.git.repo import Repo

    args, repo = args or [], Repo.open()
    done = author(repo, harness, args[1:] if args[:1] == ["--"] else args)
    if done.recorded:
        who = ", ".join(f"{session.harness} {session.id}" for session in done.sessions)
        say(GOOD, f"Recorded {count(len(done.recorded), 'commit')} by {who}", err=True)
    if done.trouble:
        from nicely.ui import verdicts

        for line in verdicts.capped(
            [verdicts.commit(repo.objects, sha) for sha in done.unrecorded]
        ):
            say(("unrecorded ", "red"), line, err=True)
        complain(done.trouble)
    return done.exit_code
