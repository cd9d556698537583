"""`nicely signoff`."""

import json as jsonlib
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands.common import (
    Base,
    BundleFile,
    Json,
    PullNumber,
    TrailingCommand,
    example,
    opened,
)
from nicely.system import home
from nicely.system.errors import NicelyError, UsageError
from nicely.ui import output
from nicely.ui.output import GOOD, emit, say

if TYPE_CHECKING:
    from nicely.check.report import Report

app = typer.Typer()


@app.command("signoff", epilog=example("nicely signoff --pr 12", "nicely signoff -- make test"))
def signoff(
    check: TrailingCommand = None,
    commit: Annotated[
        str | None, typer.Option(metavar="SHA", help="By default CI's, or HEAD.")
    ] = None,
    base: Base = None,
    pull: PullNumber = None,
    bundle: BundleFile = None,
    every: Annotated[bool, typer.Option("--open", help="Every open pull request.")] = False,
    no_status: Annotated[
        bool, typer.Option("--no-status", help="Publish nothing, where the job itself is the gate.")
    ] = False,
    json: Json = False,
) -> int:
    """Check the published receipts, and publish the result as a status.

    A COMMAND must also pass, in a clean checkout, with tokens and keys out of its environment.
    """
    named = commit or base or pull or bundle
    if every and (named or check):
        raise UsageError("usage", "--open takes no commit, base, pull request, bundle or command.")
    from nicely.check.host import Host
    from nicely.check.signoff import from_ci, open_pulls, signoff, woken_for
    from nicely.check.snapshot import Question
    from nicely.ui import reports

    host = Host(opened())
    run = partial(
        signoff, host, progress=output.progress, command=check or (), publish=not no_status
    )
    woken = None if named or every else woken_for()
    if not (every or woken):
        question, branch = from_ci(host, Question(commit, base, pull=pull, bundle=bundle))
        report = _told(run(question, branch=branch), json)
        if json:
            emit(reports.as_json(report))
        return report.exit_code
    questions, results, codes = open_pulls(host, woken), [], [0]
    for question in questions:  # one pull request's failure does not stop the others
        say((f"Pull request {question.pull}", "bold"), err=json)
        try:
            report = _told(run(question, refresh=every, keep_green=every), json)
            result, code = reports.as_json(report), report.exit_code
        except NicelyError as error:
            output.complain(error)
            result, code = {"ok": False, "problems": [], "error": error.as_json()}, 3
        results.append({"pull": question.pull, **result})
        codes.append(code)
    if json:
        emit({"ok": not max(codes), "pulls": results})
    elif not questions:
        say(GOOD, "There is no open pull request to sign off")
    return max(codes)


def _told(report: "Report", json: bool) -> "Report":
    from nicely.ui import job_summary, reports, verdicts

    if report.error:
        kept = report.snapshot.repo.state / "signoffs" / f"{report.verdict.head}.json"
        home.write(kept, jsonlib.dumps(reports.as_json(report), indent=2).encode())
        report = report.noting(f"The result is kept in {kept}.")
    if not json:
        verdicts.report(report, "Signed off", "Not signed off")
    job_summary.write(report)
    return report
