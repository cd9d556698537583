"""An audit as one self-contained page, with no script and nothing to load."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from string import Template

from nicely.check.audit import Audit
from nicely.system.text import count, one_line, short

_MOST_ROUNDS = 1000
_MOST_BARS = 62


def render(audit: Audit, name: str) -> str:
    rounds, total = audit.rounds, audit.states.total()
    costs = [round.cost_usd for round in rounds if round.cost_usd is not None]
    covered = 1 - len(audit.gaps) / total if total else 1
    required = sum(round.required_findings for round in rounds)
    figures = {
        "Covered": f"{int(covered * 1000) / 10:g}%",  # rounded down, so 100% means no gap
        "Commits": f"{total:,}",
        "Rounds": f"{len(rounds):,}",
        "Exempt": f"{audit.states['exempt']:,}",
        "Gaps": f"{len(audit.gaps):,}",
        "Findings (required)": f"{sum(round.findings for round in rounds):,} ({required:,})",
        "Reported cost": f"${sum(costs):,.2f}" if costs else "none",
    }
    wrote = Counter(harness for round in rounds for harness in round.authors)
    reviewed = Counter(round.reviewer for round in rounds if round.reviewer)
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).substitute(
        name=_text(name),
        tone="bad" if audit.gaps else "good",
        headline=count(len(audit.gaps), "gap") if audit.gaps else "No gaps",
        span=f"{short(audit.boundary)}..{short(audit.trunk)}",
        receipt_set=audit.receipt_set or "none",
        figures="".join(
            f"<div><dt>{label}</dt><dd>{value}</dd></div>" for label, value in figures.items()
        ),
        coverage=_coverage(audit),
        gaps=_table(
            ["Commit", "Date", "Subject", "Why"],
            ((short(gap.commit), gap.date, gap.subject, gap.reason) for gap in audit.gaps),
        ),
        unchanged=_table(
            ["Commit", "Finding", "Subject"],
            (
                (short(round.commit), id, title)
                for round in rounds
                for id, title in round.resolved_unchanged.items()
            ),
        ),
        exceptions=_table(["Commit", "Date", "What", "Why"], _exceptions(audit)),
        harnesses=_table(
            ["Harness", "Rounds written in", "Rounds reviewed"],
            ((harness, wrote[harness], reviewed[harness]) for harness in sorted(wrote | reviewed)),
        ),
        rounds_title=f"Rounds (the latest {_MOST_ROUNDS:,})" if rounds[_MOST_ROUNDS:] else "Rounds",
        rounds=_table(
            [
                "Commit",
                "Date",
                "Subject",
                "Landed from",
                "Commits",
                "Authors",
                "Reviewer",
                "Findings",
                "Cost",
            ],
            (
                (
                    short(round.commit),
                    round.date,
                    round.subject,
                    short(round.landed_from or ""),
                    f"{round.commits} ({round.taken} taken)" if round.taken else round.commits,
                    ", ".join(round.authors),
                    round.reviewer or "waived",
                    round.findings,
                    "" if round.cost_usd is None else f"${round.cost_usd:.2f}",
                )
                for round in rounds[:_MOST_ROUNDS]
            ),
        ),
    )


def _exceptions(audit: Audit) -> Iterator[tuple[str, str, str, str]]:
    for round in audit.rounds:
        where = short(round.commit), round.date
        yield from ((*where, "Waived", str(waived)) for waived in round.waivers)
        if round.late:
            yield *where, "Reviewed late", round.subject
        if round.carried_from:
            yield *where, "Carried", f"From {short(round.carried_from)}"
    for move in audit.moves:
        yield (
            short(move.commit),
            move.date,
            "Boundary moved",
            f"{short(move.old)} to {short(move.new)}",
        )


def _coverage(audit: Audit) -> str:
    """Return a bar for each day with commits, or each month or year if there are too many."""
    days = {day for day, _ in audit.days}
    length = next((n for n in (10, 7) if len({day[:n] for day in days}) <= _MOST_BARS), 4)
    counts: Counter[tuple[str, bool]] = Counter()
    for (day, covered), commits in audit.days.items():
        counts[day[:length], covered] += commits
    periods = sorted({period for period, _ in counts})
    if not periods:
        return "<p>None.</p>"
    tallest = max(counts[period, True] + counts[period, False] for period in periods)
    bars = "".join(
        f'<li title="{period}: {counts[period, True]} covered, {counts[period, False]} not">'
        + "".join(
            f'<i class="{tone}" style="height:{100 * counts[period, covered] / tallest:.1f}%"></i>'
            for tone, covered in (("bad", False), ("good", True))
            if counts[period, covered]
        )
        + "</li>"
        for period in periods
    )
    labels = (periods[0], f"tallest: {count(tallest, 'commit')}", periods[-1])
    axis = "".join(f"<span>{label}</span>" for label in labels)
    return f'<ol class="bars">{bars}</ol><p class="axis">{axis}</p>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    classes = [' class="prose"' if heading in ("Subject", "Why") else "" for heading in headings]
    body = "".join(
        "<tr>"
        + "".join(f"<td{kind}>{_text(cell)}</td>" for kind, cell in zip(classes, row, strict=True))
        + "</tr>\n"
        for row in rows
    )
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    return (
        f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>'
        if body
        else "<p>None.</p>"
    )


def _text(value: object) -> str:
    text = one_line(str(value))
    return html.escape(text if len(text) <= 200 else f"{text[:200]}…")
