"""`nicely signoff`."""

import json as jsonlib
from typing import Annotated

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
from nicely.ui import output
from nicely.ui.output import emit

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
    json: Json = False,
) -> int:
    """Check the published receipts, and publish the result as a status.

    A COMMAND must also pass, in a clean checkout, with tokens and keys out of its environment.
    """
    from nicely.check.host import Host
    from nicely.check.signoff import from_ci, signoff
    from nicely.check.snapshot import Question
    from nicely.ui import job_summary, reports, verdicts

    host = Host(opened())
    question, branch = from_ci(host, Question(commit, base, pull=pull, bundle=bundle))
    report = signoff(host, question, output.progress, check or (), branch)
    if report.error:
        kept = host.repo.state / "signoffs" / f"{report.verdict.head}.json"
        home.write(kept, jsonlib.dumps(reports.as_json(report), indent=2).encode())
        report = report.noting(f"The result is kept in {kept}.")
    emit(reports.as_json(report)) if json else verdicts.report(
        report, "Signed off", "Not signed off"
    )
    job_summary.write(report)
    return report.exit_code
