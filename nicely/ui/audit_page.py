"""An audit as one page that loads nothing. Its only script is the filter."""

import base64
import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import jinja2

from nicely.check.audit import Audit
from nicely.check.audited import NOT_RECORDED
from nicely.system.text import count, plain, short

_MOST_BARS = 62
_TITLES = {
    "late review": "Reviewed late",
    "waiver": "Waived",
    "exemption": "Exempt by their paths",
    "carry": "Carried approvals",
    "resolved": "Findings resolved with no change of code",
    "policy": "Changes to the policy",
    "key": "Changes to the keys",
    "boundary": "Moves of the boundary",
}


class Bar(NamedTuple):
    period: str
    covered: int
    gaps: int


class Harness(NamedTuple):
    name: str
    lines: int
    wrote: int
    reviewed: int


def render(audit: Audit, name: str, commit_url: str | None) -> str:
    """`commit_url` gives a commit's page on the forge, once its ID is added."""
    here = Path(__file__)
    templates = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"short": short, "count": count, "number": "{:,}".format}
    script = here.with_suffix(".js").read_text(encoding="utf-8")
    total, findings = audit.states.total(), [f for round in audit.rounds for f in round.findings]
    return templates.from_string(here.with_suffix(".html").read_text(encoding="utf-8")).render(
        audit=audit,
        name=name,
        commit_url=commit_url,
        # Rounded down, so that 100% means no gap.
        covered=f"{int(1000 * (1 - len(audit.gaps) / total)) / 10:g}%" if total else "100%",
        findings=findings,
        bars=_bars(audit),
        harnesses=_harnesses(audit),
        apart={_TITLES[kind]: noted for kind, noted in audit.apart.items()},
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _bars(audit: Audit) -> list[Bar]:
    """Return a bar for each day with commits, or each month or year if there are too many."""
    days = {day for day, _ in audit.days}
    length = next((n for n in (10, 7) if len({day[:n] for day in days}) <= _MOST_BARS), 4)
    counts: Counter[tuple[str, bool]] = Counter()
    for (day, covered), commits in audit.days.items():
        counts[day[:length], covered] += commits
    periods = sorted({period for period, _ in counts})
    return [Bar(period, counts[period, True], counts[period, False]) for period in periods]


def _harnesses(audit: Audit) -> list[Harness]:
    wrote = Counter(harness for round in audit.rounds for harness in round.harnesses)
    reviewed = Counter(h for round in audit.rounds for h in {r.harness for r in round.reviewers})
    names = sorted(
        wrote | reviewed | audit.lines, key=lambda n: (n == NOT_RECORDED, -audit.lines[n])
    )
    return [Harness(name, audit.lines[name], wrote[name], reviewed[name]) for name in names]
