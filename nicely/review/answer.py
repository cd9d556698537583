"""A reviewer's answer is hostile input. Whatever is dropped from it can never approve."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nicely.gate.policy import inside_repository
from nicely.receipts import strict
from nicely.receipts.types import Answer, Finding, RubricVerdict, Ruling
from nicely.system import limits
from nicely.system.text import one_line, plain

_CONFIDENCE = {"high": 0.9, "medium": 0.6, "low": 0.3}
_SURELY_PERCENT = 11  # a lower number may be out of five or ten
_FIELDS = ("summary", "verdicts", "findings", "rulings")


@dataclass
class Checked:
    summary: str = ""
    verdicts: dict[str, RubricVerdict] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    rulings: dict[str, Ruling] = field(default_factory=dict)
    dropped: int = 0
    faults: list[str] = field(default_factory=list)
    """Any of these makes the review incomplete."""

    @property
    def answer(self) -> Answer:
        return Answer(
            summary=self.summary,
            verdicts=list(self.verdicts.values()),
            findings=list(self.findings.values()),
            rulings=list(self.rulings.values()),
        )


def schema(rubrics: Sequence[str], open_items: Collection[str] = ()) -> dict[str, Any]:
    """Return the answer's schema, which forbids what `check` would reject, as far as one can.

    It keeps to what strict structured output allows: every field required, and none extra.
    """

    def record(**fields: object) -> dict[str, Any]:
        closed = {"required": list(fields), "additionalProperties": False}
        return {"type": "object", "properties": fields, **closed}

    def listing(**fields: object) -> dict[str, Any]:
        return {"type": "array", "items": record(**fields)}

    def choice(*values: str) -> dict[str, Any]:
        return {"type": "string", "enum": list(values)}

    text = {"type": "string"}
    return record(
        summary=text,
        verdicts=listing(rubric=choice(*rubrics), verdict=choice("approve", "block")),
        findings=listing(
            rubric=choice(*rubrics),
            path={"type": ["string", "null"], "pattern": r"^[^/\\]"},
            line={"type": ["integer", "null"], "minimum": 1, "maximum": 2**31},
            required={"type": "boolean"},
            confidence={"type": "number", "minimum": 0, "maximum": 1},
            title={"type": "string", "pattern": r"\S"},
            detail=text,
        ),
        rulings=listing(
            id=choice(*open_items) if open_items else text,
            ruling=choice("resolved", "stands"),
            reason=text,
        )
        | {"maxItems": len(open_items)},
    )


def check(
    text: str, rubrics: Sequence[str], open_items: Mapping[str, str], redact: Callable[[str], str]
) -> Checked:
    """`open_items` maps each ID that may be ruled on to its kind."""
    checker = _Checker(rubrics, open_items, redact)
    try:
        checker.read(_fields(_document(text)))
    except ValueError as error:
        checker.fault(f"The answer is not usable: {error}.")
    return checker.checked


def _document(text: str) -> object:
    if len(text.encode(errors="replace")) > limits.ANSWER:
        raise ValueError(f"it is larger than {limits.show(limits.ANSWER)}")
    text = text.removeprefix("\ufeff").strip()
    if not text:
        raise ValueError("it is empty")
    # A sentence, a banner or a fence may stand around the object, if it holds nothing like one.
    if 0 <= (start := text.find("{")) < (end := text.rfind("}") + 1):
        if re.search(r'[{}]|\[\s*\0|"(verdict|required)"', f"{text[:start]}\0{text[end:]}"):
            raise ValueError("it is not just one answer")
        text = text[start:end]
    try:
        return strict.loads(text)
    except ValueError as error:
        raise ValueError(f"it is not one JSON object ({error})") from None


def _fields(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    fields = {name.lower(): inner for name, inner in value.items()}
    if len(fields) != len(value):
        raise ValueError("a field appears twice")
    return fields


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


class _Checker:
    def __init__(
        self, rubrics: Sequence[str], open_items: Mapping[str, str], redact: Callable[[str], str]
    ) -> None:
        self.checked = Checked()
        self._rubrics = {name.lower(): name for name in rubrics} | {name: name for name in rubrics}
        self._names = rubrics
        self._open = open_items
        self._redact = redact

    def fault(self, message: str) -> None:
        message = one_line(self._redact(message))[:300]
        if len(self.checked.faults) < 10 and message not in self.checked.faults:
            self.checked.faults.append(message)

    def read(self, fields: dict[str, Any]) -> None:
        for name in fields.keys() - _FIELDS:
            self.fault(f"The answer has an unknown field, `{name[:40]}`.")
        if isinstance(summary := fields.get("summary"), str):
            self.checked.summary = plain(self._redact(summary))
        else:
            self.fault("The answer's `summary` is not text.")
        readers = {"verdict": self._verdict, "finding": self._finding, "ruling": self._ruling}
        for kind, reader in readers.items():
            items = fields.get(f"{kind}s")
            if not isinstance(items, list):
                self.fault(f"The answer's `{kind}s` is not a list.")
                items = [items] if isinstance(items, dict) else []
            for item in items:
                try:
                    reader(_fields(item))
                except ValueError as error:
                    self._drop(kind, item, strict.reason(error))
        if skipped := [name for name in self._names if name not in self.checked.verdicts]:
            self.fault(f"There is no verdict on {', '.join(skipped)}.")

    def _drop(self, kind: str, item: object, why: str) -> None:
        self.checked.dropped += 1
        if kind != "finding":
            self.fault(f"A {kind} is invalid ({why}).")
        elif not (
            isinstance(item, dict)
            and {v is False for name, v in item.items() if name.lower() == "required"} == {True}
            and not any(isinstance(value, dict | list) for value in item.values())
        ):
            self.fault(f"A finding that may have been required is invalid ({why}).")

    def _rubric(self, fields: dict[str, Any]) -> str:
        name = fields.get("rubric")
        if isinstance(name, str) and (
            known := self._rubrics.get(name) or self._rubrics.get(name.strip().lower())
        ):
            return known
        raise ValueError("rubric: not one of the policy's")

    def _verdict(self, fields: dict[str, Any]) -> None:
        verdicts = self.checked.verdicts
        fields["verdict"] = _word(fields.get("verdict"))
        try:
            verdict = RubricVerdict.model_validate(fields | {"rubric": self._rubric(fields)})
        except ValueError:
            if fields["verdict"] == "block":  # kept, or a retry would wash it out
                verdicts["unnamed"] = RubricVerdict(rubric="unnamed", verdict="block")
            raise
        earlier = verdicts.setdefault(verdict.rubric, verdict)
        if earlier != verdict:
            verdicts[verdict.rubric] = RubricVerdict(rubric=verdict.rubric, verdict="block")
            raise ValueError(f"{verdict.rubric} is both approved and blocked")

    def _finding(self, fields: dict[str, Any]) -> None:
        fields["rubric"] = self._rubric(fields)
        if isinstance(confidence := _word(fields.get("confidence")), str):
            fields["confidence"] = _CONFIDENCE.get(confidence, confidence)
        elif isinstance(confidence, int | float) and _SURELY_PERCENT <= confidence <= 100:
            fields["confidence"] = confidence / 100
        if type(fields.get("line")) is int and fields["line"] == 0:
            fields["line"] = None
        if isinstance(path := fields.get("path"), str):
            fields["path"] = inside_repository(self._redact(path)) if path else None
        for name, tidy in (("title", one_line), ("detail", plain)):
            if isinstance(fields.get(name), str):
                fields[name] = tidy(self._redact(fields[name]))
        finding = Finding.model_validate(fields)
        earlier = self.checked.findings.get(finding.id, finding)
        self.checked.findings[finding.id] = max(
            earlier, finding, key=lambda f: (f.required, f.confidence)
        )

    def _ruling(self, fields: dict[str, Any]) -> None:
        id, decision = _word(fields.get("id")), _word(fields.get("ruling"))
        if not isinstance(id, str) or id not in self._open:
            if decision == "resolved" and fields.keys() == {"id", "ruling", "reason"}:
                self.checked.dropped += 1
                return
            raise ValueError("id: nothing open has it")
        if isinstance(fields.get("reason"), str):
            fields["reason"] = plain(self._redact(fields["reason"]))
        ruling = Ruling.model_validate(
            fields | {"id": id, "ruling": decision, "kind": self._open[id]}
        )
        if id not in self.checked.rulings or ruling.ruling == "stands":
            self.checked.rulings[id] = ruling
