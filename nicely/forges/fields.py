"""Read a forge's JSON without trusting its shape."""

import functools
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import ParamSpec, TypeVar

import httpx

from nicely.forges.http import JsonObject
from nicely.system import secrets
from nicely.system.errors import Unavailable

_P = ParamSpec("_P")
_R = TypeVar("_R")


def parsing(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """Report a missing or mistyped field as the forge's failure."""

    @functools.wraps(method)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return method(*args, **kwargs)
        except (LookupError, TypeError, ValueError, AttributeError, httpx.InvalidURL) as error:
            cause = secrets.redact(f"{type(error).__name__}: {error}")[:200]
            message = f"The forge's reply is not what its API promises ({cause})."
            raise Unavailable("forge-reply", message) from None

    return guarded


def text(value: object) -> str:
    if not isinstance(value, str | None):
        raise TypeError("expected text")
    return value or ""


def integer(value: object) -> int:
    if type(value) is not int:
        raise TypeError("expected an integer")
    return value


def sha(value: object) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text(value)):
        raise ValueError("expected a commit ID")
    return text(value)


def has_moved(item: JsonObject) -> bool:
    """Return whether the item was updated. GitHub and Gitea record times only to the second."""
    created, updated = (datetime.fromisoformat(item[key]) for key in ("created_at", "updated_at"))
    return abs(updated - created) >= timedelta(seconds=1)
