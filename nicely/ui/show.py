"""What `show` found, for a program and for a person."""

from typing import Any

from nicely.check import grounds
from nicely.check.show import Shown
from nicely.check.snapshot import Snapshot
from nicely.check.spend import Spend
from nicely.receipts.types import Authorship, Contest, Lines, Review, Waiver
from nicely.system.text import one_line, short
from nicely.ui import remedies, verdicts
from nicely.ui.output import say
from nicely.ui.reports import span, spent, unread
from nicely.ui.verdicts import paragraph, session


def as_json(frozen: Snapshot, shown: Shown) -> dict[str, Any]:
    tracked = shown.finding
    return {
        "commit": shown.row and shown.row.as_json(),
        "finding": tracked
        and tracked.finding
        and {"id": tracked.id, "open": tracked.open, **tracked.finding.model_dump()},
        "receipts": [{"id": signed.id, **signed.receipt.model_dump()} for signed in shown.receipts],
        "damaged": [{"id": damaged.id, "reason": damaged.reason} for damaged in shown.damaged],
        "problems": remedies.as_json(shown.problems, frozen),
    }


def tell(frozen: Snapshot, shown: Shown) -> None:
    if row := shown.row:
        say((row.commit, "yellow"), f" {one_line(row.subject)}")
        state = (
            f"{row.state} from {row.landed_from}"
            if row.state in ("landed", "carried")
            else row.state
        )
        say(
            "  ",
            (state, "bold"),
            " late" * row.late,
            ", taken from an unrecorded commit" * row.taken,
        )
        for excused in row.waivers:
            say(f"  Waived: {excused}")
        if row.state != "legacy" and not row.editors:
            say("  Who wrote it is unknown: no recorded edit is in it.")
    if (tracked := shown.finding) and tracked.finding:
        state = "open" if tracked.open else "resolved" if tracked.finding.required else "optional"
        state = "waived" if tracked.waived_by else state
        verdicts.finding(tracked.id, tracked.finding, state)
    for signed in shown.receipts:
        receipt = signed.receipt
        say(
            "\n",
            (f"{receipt.kind} {signed.id[:10]}", "bold"),
            f" on {verdicts.commit(frozen.repo.objects, receipt.commit)}",
        )
        if isinstance(receipt, Authorship):
            _author(receipt)
        elif isinstance(receipt, Review):
            _review(receipt, with_findings=tracked is None)
        elif isinstance(receipt, Waiver):
            say(f"  of {grounds.what(receipt)}, by the key {receipt.key}")
            paragraph(receipt.reason, 4)
        elif isinstance(receipt, Contest):
            say(f"  of finding {receipt.finding}, by the key {receipt.key}")
            paragraph(receipt.text, 4)
    for damaged in shown.damaged:
        say("\n", (f"damaged {damaged.id[:10]}", "red"), f": {damaged.reason}")
    if shown.problems:
        verdicts.problems(frozen, shown.problems)


def _author(author: Authorship) -> None:
    say(
        f"  {_role(author)} by {session(author.harness, author.session)}",
        f", version {author.harness_version}, through the {author.capture}",
    )
    _lines(author.lines)
    if author.partial:
        say("  Somebody who was not recorded had a part in this commit too.")
    for verb, commits in (
        ("replaces", author.replaces),
        ("drops", author.drops),
        ("resembles", author.resembles),
    ):
        if commits:
            say(f"  {verb} {', '.join(verdicts.capped([short(sha) for sha in commits]))}")
    for carried in author.carried:
        if carried.session == author.session and not carried.lines:
            continue
        say(f"  carries {session(carried.harness, carried.session)}")
        _lines(carried.lines)


def _role(author: Authorship) -> str:
    if author.role == "editor":
        return "edited"
    verb = "taken" if author.role == "taker" else "committed"
    return f"edited and {verb}" if author.lines else verb


def _lines(lines: Lines | None) -> None:
    listed = []
    for path, runs in (lines or {}).items():
        spans = [f"{first}-{last}" if first < last else str(first) for first, last in runs]
        listed.append(f"{one_line(path)} {', '.join(verdicts.capped(spans))}".rstrip())
    for line in verdicts.capped(listed):
        say(f"    {line}")


def _review(review: Review, *, with_findings: bool) -> None:
    part = f"part {review.part_of.number} of {review.part_of.of}" if review.part_of else None
    facts = [session(review.harness, review.session), span(review), part, spent(Spend.on([review]))]
    say("  ", ", ".join(filter(None, facts)))
    say(
        "  "
        + ", ".join(f"{verdict.rubric}: {verdict.verdict}" for verdict in review.answer.verdicts)
    )
    for label, paths in unread([review]):
        say(f"  {label}: {paths}")
    for shortfall in review.shortfalls:
        say(("  does not count: ", "red"), shortfall)
    paragraph(review.answer.summary, 4)
    for finding in review.answer.findings if with_findings else ():
        verdicts.finding(finding.id, finding, "required" if finding.required else "optional")
    for ruling in review.answer.rulings:
        say(f"  {ruling.kind} {ruling.id} {ruling.ruling}: {one_line(ruling.reason)}")
