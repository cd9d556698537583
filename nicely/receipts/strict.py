"""Read JSON with one meaning: no duplicate or unknown field, no coercion, no deep nesting."""

import json
import re
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from nicely.system import limits

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.S)
_BRACKET = re.compile(r"[\[\]{}]")


class Strict(BaseModel):
    # Building a validator costs start-up time, so each is built on first use.
    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )


def dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def loads(text: str) -> Any:
    """Return the parsed JSON. Raise ValueError if it is invalid, too deep or repeats a field."""
    if text.count("[") + text.count("{") > limits.NESTING:
        depth = 0
        for bracket in _BRACKET.finditer(_STRING.sub("", text)):
            depth += 1 if bracket[0] in "[{" else -1
            if depth > limits.NESTING:
                raise ValueError(f"nested deeper than {limits.NESTING} levels")
    return _DECODER.decode(text)


def reason(error: ValueError) -> str:
    """Return the error as one line that names the field at fault."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    message = "unknown field" if first["type"] == "extra_forbidden" else first["msg"]
    place = ".".join(str(part)[:60] for part in first["loc"])
    return f"{place}: {message}".removeprefix(": ").replace("Value error, ", "")


def _no_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a field appears twice")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_no_duplicates)
