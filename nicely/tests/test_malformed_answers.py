"""What each malformed answer comes to. Only what is unambiguous is coerced."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nicely.review.answer import check, schema
from nicely.system import limits
from nicely.tests.rigs import gate

OPEN = {"0123456789": "finding"}
FINDING = {
    "rubric": "correctness",
    "path": "a.py",
    "line": 3,
    "required": True,
    "confidence": 0.9,
    "title": "Wrong",
    "detail": "Why.",
}
RULING = {"id": "0123456789", "ruling": "resolved", "reason": "Fixed."}
ABSENT = object()


def changed(record, **fields):
    return {name: value for name, value in (record | fields).items() if value is not ABSENT}


def verdicts(first="approve", **fields):
    one = changed({"rubric": "correctness", "verdict": first}, **fields)
    return [one, {"rubric": "security", "verdict": "approve"}]


def answer(**fields):
    whole = {"summary": "Fine.", "verdicts": verdicts(), "findings": [], "rulings": []}
    return json.dumps(changed(whole, **fields))


def finding(**fields):
    return answer(findings=[changed(FINDING, **fields)])


def outcome(text):
    """What the real gate makes of a review with this answer."""
    checked = check(text, gate.RUBRICS, OPEN, lambda text: text)
    repo = gate.Repository()
    repo.commit({"a.py": ["one"]})
    repo.review(said=checked.answer, changed={"completed": not checked.faults})
    rules = set(repo.rules())
    names = {"review-incomplete": "incomplete", "finding-open": "blocked"}
    return " and ".join(sorted(names[rule] for rule in rules)) or "approved"


GOOD, BLOCKING = answer(), answer(verdicts=verdicts("block"), findings=[FINDING])
TABLE = {
    "approved": {
        "as it should be": GOOD,
        "a BOM and CRLF": "\ufeff" + json.dumps(json.loads(GOOD), indent=1).replace("\n", "\r\n"),
        "one fenced block": f"```json\n{GOOD}\n```",
        "a fenced block amid prose": f"Here it is:\n```\n{GOOD}\n```\nThat is all.",
        "a banner before bare JSON": f"[info] Ready.\nSure: {GOOD}",
        "prose after bare JSON": f"{GOOD} Hope that helps.",
        "a verdict in capitals": answer(verdicts=verdicts("APPROVE")),
        "a rubric in capitals": answer(verdicts=verdicts(rubric="Correctness")),
        "a field name in capitals": GOOD.replace('"summary"', '"Summary"'),
        "a verdict given twice alike": answer(verdicts=verdicts() * 2),
        "an optional finding": finding(required=False),
        "an optional finding that is invalid": finding(required=False, line=-1),
        "a ruling that resolves nothing open": answer(rulings=[changed(RULING, id="ffffffffff")]),
        "a fence inside a string": answer(summary="```json\n{}\n```"),
    },
    "blocked": {
        "a block with its finding": BLOCKING,
        "a bare block": answer(verdicts=verdicts("block")),
        "a block in mixed case": answer(verdicts=verdicts(" Block ")),
        "a required finding under an approval": finding(),
        "confidence as a word": finding(confidence="LOW"),
        "confidence in percent": finding(confidence=85),
        "line zero": finding(line=0),
        "no place": finding(path=None, line=None),
        "a finding both optional and required": answer(
            findings=[FINDING, changed(FINDING, required=False)]
        ),
        "a ruling that stands": answer(rulings=[changed(RULING, ruling="Stands")]),
        "a ruling both ways": answer(rulings=[changed(RULING, ruling="stands"), RULING]),
        "a block whose finding is optional": answer(
            verdicts=verdicts("block"), findings=[changed(FINDING, required=False)]
        ),
    },
    "incomplete": {
        "nothing": "",
        "prose": "Looks good to me!",
        "cut short": GOOD[:-9],
        "two answers": BLOCKING + GOOD,
        "two fenced answers": f"```json\n{BLOCKING}\n```\n```json\n{GOOD}\n```",
        "a fenced answer after a bare one": f"First {BLOCKING}\n```json\n{GOOD}\n```",
        "a list": f"[{GOOD}]",
        "null": "null",
        "an empty object": "{}",
        "single quotes": GOOD.replace('"', "'"),
        "a trailing comma": GOOD[:-1] + ",}",
        "a duplicate field": BLOCKING[:-1] + ', "findings": []}',
        "a duplicate field in another case": finding()[:-1] + ', "Findings": []}',
        "an unknown field": answer(issues=[FINDING]),
        "an overall verdict": answer(verdict="block"),
        "no summary": answer(summary=ABSENT),
        "a summary that is a number": answer(summary=1),
        "no findings list": answer(findings=ABSENT),
        "null findings": answer(findings=None),
        "no verdicts": answer(verdicts=[]),
        "a skipped rubric": answer(verdicts=verdicts()[:1]),
        "verdicts as a map": answer(verdicts={"correctness": "approve", "security": "approve"}),
        "an unknown verdict": answer(verdicts=verdicts("lgtm")),
        "a verdict that is true": answer(verdicts=verdicts(True)),
        "a look-alike verdict": answer(verdicts=verdicts("\u0430pprove")),
        "a finding that is text": answer(findings=["It is broken."]),
        "required as text": finding(required="true"),
        "not required, as text": finding(required="false"),
        "not required, as zero": finding(required=0),
        "required left out": finding(required=ABSENT),
        "a finding under an unknown rubric": finding(rubric="style"),
        "an unknown field in a finding": finding(severity="high"),
        "a required finding inside an optional one": finding(required=False, also=[FINDING]),
        "an empty title": finding(title=" "),
        "a negative line": finding(line=-1),
        "a line as text": finding(line="3"),
        "a line that is true": finding(line=True),
        "confidence out of ten, or in percent": finding(confidence=8),
        "confidence over a hundred": finding(confidence=101),
        "confidence that is not a number": finding(confidence=float("nan")),
        "confidence as another word": finding(confidence="certain"),
        "an absolute path": finding(path="/etc/passwd"),
        "a path that climbs": finding(path="src/../../secret"),
        "a Windows path": finding(path="C:\\secret"),
        "a path into .git": finding(path=".git/config"),
        "an escape in a path": finding(path="a\x1b[2J.py"),
        "an unknown ruling": answer(rulings=[changed(RULING, ruling="maybe")]),
        "a ruling that upholds nothing open": answer(
            rulings=[changed(RULING, id="f" * 10, ruling="stands")]
        ),
        "oversized": answer(summary="x" * limits.ANSWER),
        "nested deeply": answer(summary="@").replace('"@"', "[" * 50_000 + "]" * 50_000),
        "a huge number": finding(line=7).replace("7", "9" * 5000),
    },
    "blocked and incomplete": {
        "approve and block for one rubric": answer(verdicts=verdicts() + verdicts("block")),
        "a block under an unknown rubric": answer(
            verdicts=[*verdicts(), *verdicts("block", rubric="x")[:1]]
        ),
        "a block whose finding is invalid": answer(
            verdicts=verdicts("block"), findings=[changed(FINDING, line=-1)]
        ),
        "one finding in place of a list": answer(findings=FINDING),
    },
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(text, expected, id=name)
        for expected, rows in TABLE.items()
        for name, text in rows.items()
    ],
)
def test_outcome(text, expected):
    assert outcome(text) == expected


def test_what_is_dropped_is_counted_and_the_rest_is_kept():
    text = answer(findings=[changed(FINDING, line=-1), changed(FINDING, path="./src//a.py"), 7])
    checked = check(text, gate.RUBRICS, OPEN, str)
    assert checked.dropped == 2
    assert [found.path for found in checked.answer.findings] == ["src/a.py"]


def test_the_schema_accepts_a_good_answer_and_no_other():
    from jsonschema import Draft202012Validator

    validator = Draft202012Validator(schema(gate.RUBRICS, OPEN))
    assert validator.is_valid(json.loads(answer(findings=[FINDING], rulings=[RULING])))
    for fault in ({"rubric": "style"}, {"line": 0}, {"confidence": 85}, {"title": " "}):
        assert not validator.is_valid(json.loads(finding(**fault)))
    assert not validator.is_valid(json.loads(finding(path="/etc/passwd")))
    assert not validator.is_valid(json.loads(answer(rulings=[changed(RULING, id="f" * 10)])))


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.sampled_from(["", "approve", "security", "../x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(list(FINDING)), inner, max_size=2)
    ),
    max_leaves=4,
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


@settings(max_examples=600)
@given(st.data())
def test_no_corruption_that_leaves_the_block_or_the_finding_in_place_approves(data):
    whole = json.loads(BLOCKING)
    block, required = whole["verdicts"][0], whole["findings"][0]
    for _ in range(data.draw(st.integers(1, 4))):
        target = data.draw(st.sampled_from(list(containers(whole))))
        value = data.draw(
            values | st.sampled_from([copy.deepcopy(c) for c in containers(json.loads(GOOD))])
        )
        keys = list(target) if isinstance(target, dict) else list(range(len(target)))
        action = data.draw(st.sampled_from(["set", "delete", "wrap", "rename", "add"]))
        if action == "add" or not keys:
            target.append(value) if isinstance(target, list) else target.update(extra=value)
            continue
        key = data.draw(st.sampled_from(keys))
        if action == "set":
            target[key] = value
        elif action == "wrap":
            target[key] = [target[key]]
        elif action == "rename" and isinstance(key, str):
            target[data.draw(st.sampled_from([key.upper(), key[:-1]]))] = target.pop(key)
        else:
            del target[key]
    left = list(containers(whole))
    in_place = (any(c is block for c in left) and block.get("verdict") == "block") or (
        any(c is required for c in left) and required.get("required") is True
    )
    text = data.draw(
        st.sampled_from(["{}", "```json\n{}\n```", "{}\n" + "GOOD", "Note {}\n```\nGOOD\n```"])
    )
    if in_place:
        assert outcome(text.format(json.dumps(whole)).replace("GOOD", GOOD)) != "approved"
