"""A signoff's result on the job's page in GitHub or Gitea Actions."""

import contextlib

from nicely.check.grounds import grounds, waivers
from nicely.check.report import Report
from nicely.forges import ci
from nicely.system.text import count, short
from nicely.ui import reports
from nicely.ui.markdown import block, code, waiver

_MOST_PROBLEMS = 50


def write(outcome: Report) -> None:
    if (file := ci.summary_file()) is None:
        return
    report = reports.as_json(outcome)
    title = code(grounds(outcome.verdict)) if outcome.ok else "not signed off"
    sessions = [("Author", who) for who in report["authors"]] + [("Reviewer", report["reviewer"])]
    facts = [
        f"- Head {code(report['head'])}, {count(report['commits'], 'commit')}",
        f"- Receipt set {code(report['receipt_set'] or 'none')}",
        *(
            f"- {role}: {code(who['harness'])} {code(who['session'])}"
            for role, who in sessions
            if who
        ),
        *(f"- Taken: {code(short(sha))}" for sha in report["taken"][:_MOST_PROBLEMS]),
        *(f"- {code(notice)}" for notice in report["notices"]),
    ]
    parts = [f"## nicely: {title}", "\n".join(facts), *map(waiver, waivers(outcome.verdict))]
    for problem in report["problems"][:_MOST_PROBLEMS]:
        heading = f"**{problem['rule']}** at {code(short(problem['commit']))}."
        parts += [f"{heading} Fix: {code(problem['fix'])}", block(problem["message"])]
    parts += [block(outcome.error.message)] if outcome.error else []
    # The verdict is out already, and a page that cannot be written must not change it.
    with contextlib.suppress(OSError), open(file, "a", encoding="utf-8") as summary:
        summary.write("\n\n".join(parts) + "\n")
