"""`nicely finish`."""

import typer

from nicely.commands.common import Base, BundleFile, Json, Offline, example, opened
from nicely.ui.output import emit

app = typer.Typer()


@app.command(
    "finish", epilog=example("nicely finish", "nicely finish --bundle round.jsonl --offline")
)
def finish(
    base: Base = None, bundle: BundleFile = None, offline: Offline = False, json: Json = False
) -> int:
    """Check that a different recorded session reviewed this round."""
    from nicely.check.finish import finish
    from nicely.check.snapshot import Question
    from nicely.ui import reports, verdicts

    report = finish(opened(), Question(base=base, bundle=bundle, offline=offline))
    if report.verdict.problem("review-missing"):
        from nicely.review import lock

        if report.verdict.head in lock.running_heads(report.snapshot.repo):
            running = "A review of head is running. The fix waits for it, and pays for no other."
            report = report.rewording("review-missing", running)
    emit(reports.as_json(report)) if json else verdicts.report(report, "Finished", "Not finished")
    return report.exit_code
