"""What a pass rests on, in the words that every report shares."""

from typing import NamedTuple

from nicely.gate.verdict import CLAIM, Verdict
from nicely.receipts.types import Waiver
from nicely.system.text import one_line, short


class Waived(NamedTuple):
    id: str
    by: str
    """The name of the maintainer's key."""
    reason: str
    waives: str
    findings: list[str]
    commit: str
    what: str

    def __str__(self) -> str:
        return one_line(f"{self.what}, by {self.by}: {self.reason}")


def waivers(verdict: Verdict) -> list[Waived]:
    names = verdict.case.policy.keys
    return [told(s.id, s.receipt, names.get(s.receipt.key, s.receipt.key)) for s in verdict.waivers]


def told(id: str, waiver: Waiver, by: str) -> Waived:
    return Waived(
        id[:10], by, waiver.reason, waiver.waives, waiver.findings, waiver.commit, what(waiver)
    )


def what(waiver: Waiver) -> str:
    whole = {"head": "the missing reviews and receipts of", "gap": "the gap at"}.get(waiver.waives)
    parts = [f"{whole} {short(waiver.commit)}"] if whole else []
    return " and ".join([*parts, *(f"finding {id}" for id in waiver.findings)])


def grounds(verdict: Verdict, *, with_reasons: bool = False) -> str:
    """Return why a head passes. Only a pass that rests on reviews alone is called reviewed."""
    if waived := waivers(verdict):
        reasons = ": " + " / ".join(each.reason for each in waived) if with_reasons else ""
        return one_line(
            f"waived by {', '.join(dict.fromkeys(each.by for each in waived))}{reasons}"
        )
    if verdict.exempt:
        return "exempt from review by its paths"
    if verdict.round.copies:
        return f"carried from {short(verdict.round.head)}, reviewed by {CLAIM}"
    below = f", in part carried from {short(verdict.carried_from)}" if verdict.carried_from else ""
    return f"reviewed by {CLAIM}{below}"
