"""`nicely waive`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from nicely.commands.common import Base, Json, PullNumber, example, opened
from nicely.system.errors import Denied, NicelyError, UsageError
from nicely.system.text import one_line
from nicely.ui import output
from nicely.ui.output import GOOD, complain, emit, notes, say

if TYPE_CHECKING:
    from nicely.check.grounds import Waived
    from nicely.check.report import Report
    from nicely.review.waiver import Proposal

app = typer.Typer()


@app.command(
    "waive",
    epilog=example(
        'nicely waive -m "Hotfix; the reviewer is down."',
        'nicely waive 3fa9c1d2e0 --pr 12 -m "The caller checks this."',
        'nicely waive --commit 71ac9e0 -m "Pushed during the outage."',
    ),
)
def waive(
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="Why.")],
    findings: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Findings. With none, head's missing review."),
    ] = None,
    commit: Annotated[str | None, typer.Option(metavar="REV", help="A gap on trunk.")] = None,
    pull: PullNumber = None,
    base: Base = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    json: Json = False,
) -> int:
    """As a maintainer, overrule findings or do without a review. It stays on the record."""
    if commit and (pull or base):
        raise UsageError("usage", "--commit refuses --pr and --base.")
    from nicely.check.host import Host
    from nicely.check.snapshot import Question
    from nicely.review import waiver
    from nicely.ui import remedies, verdicts

    proposal = waiver.propose(
        Host(opened()), Question(commit, base, pull=pull), findings or (), message
    )
    if not yes:
        _confirm(proposal)
    waived, left = waiver.sign(proposal)
    frozen, notices, posted, error = (
        proposal.report.snapshot,
        [*proposal.report.notices],
        None,
        None,
    )
    try:
        posted = _publish(proposal.report, waived, notices)
    except NicelyError as failure:
        error = failure
        error.message = f"The waiver is signed and kept, but not all is published. {error.message}"
    if json:
        outcome = {"ok": error is None, "posted": posted, "error": error and error.as_json()}
        rest = {"problems": remedies.as_json(left, frozen), "notices": notices}
        emit(waived._asdict() | outcome | rest)
    else:
        say(GOOD, ("Waived", "bold"), f" {waived}")
        verdicts.table([("waiver", waived.id), ("posted", posted)])
        if left:
            say("\nIt does not excuse these:")
            verdicts.problems(frozen, left)
        notes(notices)
        if error:
            complain(error)
    return error.exit_code if error else 0


def _confirm(proposal: "Proposal") -> None:
    from nicely.ui import verdicts

    if not sys.stdin.isatty():
        raise UsageError("no-terminal", "A waiver must be confirmed at a terminal, or with --yes.")
    objects = proposal.report.snapshot.repo.objects
    say("For these commits:", err=True)
    for line in verdicts.capped([verdicts.commit(objects, c) for c in proposal.waiver.commits]):
        say(f"  {line}", err=True)
    say("you would waive:", err=True)
    for rule in dict.fromkeys(problem.rule for problem in proposal.excused):
        say(f"  {rule}", err=True)
    for tracked in proposal.findings:
        say(f"  finding {tracked.id} {one_line(tracked.title)}", err=True)
    if not typer.confirm("Your name and reason stay on the record. Sign it?", err=True):
        raise Denied("not-confirmed", "Nothing was waived.")


def _publish(report: "Report", waived: "Waived", notices: list[str]) -> str | None:
    """Publish the waiver if its code is published, and return the URL of its comment."""
    from nicely.check import sync

    frozen, progress = report.snapshot, output.progress
    host, pull = frozen.host, frozen.pull
    if host.remote is None or frozen.question.offline:
        notices += ["Publish it later with `nicely sync`."] if host.remote else []
        return None
    synced = sync.sync(host)
    notices += sync.refresh(host, synced, progress, done=pull.number if pull else None).notices
    if frozen.head in synced.private:
        notices.append("It is published with its commits, by `nicely push`.")
    if pull is None:
        return None
    from nicely.pulls.post import post_waiver

    told, failure = sync.sign_off_again(host, frozen.question, progress, create=True)
    notices += told
    posted = post_waiver(report, waived)
    if failure:
        raise failure
    return posted
