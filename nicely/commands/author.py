"""`nicely author`."""

import contextlib
import shlex
import sys
import termios
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands import common
from nicely.commands.common import Yes, example
from nicely.system.errors import UsageError
from nicely.system.text import count
from nicely.ui import output
from nicely.ui.output import GOOD, complain, notes, say

if TYPE_CHECKING:
    from nicely.capture.session import Authored
    from nicely.git.repo import Repo
    from nicely.review.loop import Loop

app = typer.Typer()
_FLAGS = ("--until-finished", "--yes")
_OPTIONS = ("--max-reviews", "--budget-usd", "--reviewer", "--review-command")
_USUAL_REVIEWS = 3


@app.command(
    "author",
    epilog=example(
        "nicely author claude",
        'nicely author codex --until-finished -- exec "Fix the parser"',
        "nicely author shell -- git commit",
    ),
    context_settings={"allow_interspersed_args": False},
)
def author(
    context: typer.Context,
    harness: Annotated[
        str, typer.Argument(metavar="HARNESS", help="A coding agent's command, or shell.")
    ],
    args: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS]")] = None,
    until_finished: Annotated[
        bool,
        typer.Option("--until-finished", help="Review at each stop, and hand the findings back."),
    ] = False,
    max_reviews: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Give up after this many. Usually 3.")
    ] = None,
    budget_usd: Annotated[
        float | None,
        typer.Option(metavar="N", min=0.01, max=1e6, help="The most that all reviews may cost."),
    ] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="HARNESS", help="By default, one that the policy allows.")
    ] = None,
    review_command: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Review with this, as `shell` does.")
    ] = None,
    yes: Yes = False,
) -> int:
    """Run a session, and record every commit that it makes."""
    from nicely.capture.session import author
    from nicely.git.repo import Repo

    ours, args = _own_options(args or [])
    if ours:  # the parser stops at the harness, so that the agent's own options need no `--`
        before = sys.argv[sys.argv.index("author") + 1 : -len(context.params["args"]) - 1]
        with context.command.make_context(
            "author", [*before, *ours, harness, "--", *args]
        ) as again:
            return int(context.command.invoke(again))
    if not until_finished:
        if max_reviews or budget_usd or reviewer or review_command or yes:
            raise UsageError("usage", "The options for reviews need --until-finished.")
        return _told(repo := Repo.open(), author(repo, harness, args))
    from nicely import harnesses
    from nicely.review.loop import Loop
    from nicely.review.reviewer import ReviewOptions

    try:
        command = shlex.split(review_command or "")
    except ValueError as error:
        raise UsageError(
            "usage", f"--review-command cannot be split into words: {error}."
        ) from None
    if not command:
        harnesses.require_network()
    agree, repo = common.agreement(yes, may_ask=False), common.opened()
    options = ReviewOptions(reviewer, command, budget_usd=budget_usd, agree=agree)
    loop = Loop(repo, options, max_reviews or _USUAL_REVIEWS, _progress)
    code = _told(repo, done := author(repo, harness, args, loop))
    with contextlib.redirect_stdout(sys.stderr):  # stdout is the agent's
        return (
            _outcome(loop, repo, {each.id for each in done.sessions}) or code
            if code < 128
            else code
        )


def _own_options(args: list[str]) -> tuple[list[str], list[str]]:
    """Return our options that follow the harness, and the agent's. Ours begin with the loop's."""
    end = 0
    while args[:1] and args[0].partition("=")[0] in (_FLAGS[0], _OPTIONS[0]) and args[end:]:
        name, has_value, _ = args[end].partition("=")
        if name not in (*_FLAGS, *_OPTIONS):
            break
        end += 2 if name in _OPTIONS and not has_value else 1
    return args[:end], args[end + (args[end : end + 1] == ["--"]) :]


def _progress(text: str) -> None:
    """Say it, unless the agent's own interface has taken over the terminal."""
    if not sys.stderr.isatty() or termios.tcgetattr(sys.stderr)[3] & termios.ICANON:
        output.progress(text)


def _told(repo: "Repo", done: "Authored") -> int:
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


def _outcome(loop: "Loop", launched_in: "Repo", sessions: set[str]) -> int:
    """Check each branch that the agent added to, or else the one that it ended on."""
    from nicely.check.finish import finish
    from nicely.check.snapshot import Question
    from nicely.git.repo import Repo
    from nicely.ui import verdicts

    own = loop.own_work(sessions)
    reports = [report for report in own if report.snapshot.question.revision]
    if not own or len(reports) < len(own):
        here = Repo.open(loop.folder) if loop.folder.is_dir() else launched_in
        reports.append(finish(here, Question()))
    for report in reports:
        if branch := report.snapshot.question.revision:
            say((branch.removeprefix("refs/heads/"), "bold"))
        verdicts.report(report, "Finished", "Not finished")
    spent = filter(None, [count(loop.reviews, "review"), str(loop.spend)])
    verdicts.table([("spent", ", ".join(spent))])
    if all(report.ok for report in reports):
        return 0
    notes(filter(None, [loop.limit_reached]))
    if loop.trouble:
        complain(loop.trouble)
    return 3 if loop.trouble and loop.trouble.exit_code != 1 else 1
