"""The policy file, which is untrusted input: it names who may review, never what to run."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nicely.gate import pathspecs
from nicely.receipts import strict
from nicely.receipts.signatures import KEY_PATTERN
from nicely.receipts.types import Word, digest
from nicely.system import limits
from nicely.system.errors import UPGRADE, Unavailable

FILE = ".nicely.toml"
EDIT = f"${{EDITOR:-vi}} {FILE}"
VERSION = 1
_MOST_REVIEWS = 10

BUILT_IN_RUBRICS = {
    "correctness": "The change does what it sets out to do for every input that can reach it. "
    "Look for logic errors, unhandled failures, races, data loss and callers that it breaks.",
    "security": "Untrusted input is validated and stays data. Look for injection, missing "
    "authorization, leaked secrets, unsafe defaults and weakened checks.",
    "tests": "Where the project has tests, changed behaviour has one that would fail without the "
    "change, and no test was weakened, skipped or made to assert nothing.",
}

_FORBIDDEN = re.compile(
    r"(.*[_-])?(models?|urls?|endpoint|host|forge|provider|keys?|token|secret|commands?|cmd|run|env)",
    re.I,
)
_DEEP_KEY = re.compile(
    r"""(?:^|[{,])[ \t\[]*+"""
    r"""(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){32}""",
    re.M,
)


def public_key(text: str) -> str:
    """A key as ssh-keygen writes it, less its comment."""
    key = " ".join(text.split()[:2])
    if not re.fullmatch(KEY_PATTERN, key):
        raise ValueError("not an Ed25519 public key (`ssh-ed25519 AAAA...`)")
    return key


def inside_repository(path: str) -> str:
    """A path from the top of the repository, which cannot lead out of it."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    outside = ".." in re.split(r"[/\\]", path) or re.match(r"[/\\]|~/|[A-Za-z]:[/\\]", path)
    if outside or not parts or not path.isprintable() or parts[0].lower() == ".git":
        raise ValueError(f"{path[:80]!r} is not a path inside the repository")
    return "/".join(parts)


def _full_sha(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}", text):
        raise ValueError("not a full 40-digit commit ID")
    return text


def _publisher(text: str) -> str:
    if not re.fullmatch(r"(user|app):-?[0-9]+", text):
        raise ValueError("not `user:ID` or `app:ID` with the forge's numeric ID")
    return text


_Lowered = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Reviewer(strict.Strict):
    public_key: Annotated[str, AfterValidator(public_key)]
    review_only: bool = False
    maintainer: bool = False


class PathEntry(strict.Strict):
    """One `[[paths]]` table."""

    match: Annotated[list[Annotated[str, AfterValidator(pathspecs.normal)]], Field(min_length=1)]
    reviews: Annotated[int, Field(ge=0, le=_MOST_REVIEWS)] = 1
    owners: list[str] = []

    @model_validator(mode="after")
    def _an_owner_needs_a_review(self) -> Self:
        if self.owners and not self.reviews:
            raise ValueError("`owners` needs a review, so it cannot stand with `reviews = 0`")
        return self


class Policy(strict.Strict):
    version: Annotated[int, Field(ge=VERSION, le=VERSION)] = VERSION
    boundary: Annotated[str, _Lowered, AfterValidator(_full_sha)] | None = None
    harnesses: Annotated[list[Annotated[Word, _Lowered]], Field(min_length=1)] = ["claude", "codex"]
    reviewers: dict[str, Reviewer] = {}
    rubrics: dict[Word, Annotated[str, Field(min_length=1)]] = {}
    context: list[Annotated[str, AfterValidator(inside_repository)]] = []
    exclude: list[str] = []
    min_confidence: Annotated[float, Field(ge=0, le=1)] = 0
    distinct_keys: bool = False
    distinct_harness: bool = False
    carry_approval: bool = False
    paths: list[PathEntry] = []
    release_branches: list[Annotated[str, Field(max_length=255)]] = []
    posting: bool = False
    publishers: list[Annotated[str, _Lowered, AfterValidator(_publisher)]] = []

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each enrolled key's name."""
        return {entry.public_key: name for name, entry in self.reviewers.items()}

    @cached_property
    def approving_keys(self) -> set[str]:
        """The keys whose reviews can count."""
        general = {entry.public_key for entry in self.reviewers.values() if not entry.review_only}
        return self.keys.keys() - (general if self.distinct_keys else set())

    @cached_property
    def maintainers(self) -> dict[str, str]:
        """The name of each key that may waive."""
        return {e.public_key: name for name, e in self.reviewers.items() if e.maintainer}

    @cached_property
    def path_entries(self) -> pathspecs.Table[PathEntry]:
        return pathspecs.Table((spec, entry) for entry in self.paths for spec in entry.match)

    @cached_property
    def exempts_paths(self) -> bool:
        return any(entry.reviews == 0 for entry in self.paths)

    @cached_property
    def rubrics_digest(self) -> str | None:
        """None for the built-in rubrics, or an upgrade of nicely would stale every review."""
        return digest(sorted(self.rubrics.items())) if self.rubrics else None

    def lists_branch(self, branch: str) -> bool:
        return any(fnmatchcase(branch, pattern) for pattern in self.release_branches)


_SETTINGS, _PATH_SETTINGS = [*Policy.model_fields], [*PathEntry.model_fields]


def parse(data: bytes, origin: str) -> Policy:
    try:
        return _parsed(data)
    except ValueError as error:
        message = f"{FILE} {origin} is not valid: {strict.reason(error)}."
        raise Unavailable("bad-policy", message) from None


@lru_cache(maxsize=8)
def _parsed(data: bytes) -> Policy:
    return Policy.model_validate(_fields(data))


def _fields(data: bytes) -> dict[str, Any]:
    if len(data) > limits.POLICY:
        raise ValueError(f"it is larger than {limits.show(limits.POLICY)}")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not saved as UTF-8") from None
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        fields = tomllib.loads(text)
        _check_depth(fields, 0)
    except RecursionError:
        raise ValueError(f"it is nested deeper than {limits.NESTING} levels") from None
    if type(version := fields.get("version")) is int and version > VERSION:
        message = f"{FILE} is of version {version}; this nicely reads up to version {VERSION}."
        raise Unavailable("newer-format", message, UPGRADE)
    for name in fields:
        if name not in _SETTINGS:
            raise ValueError(_unknown(name, fields[name], _SETTINGS))
    if not isinstance(paths := fields.get("paths", []), list):
        raise ValueError("each entry of `paths` starts with [[paths]], in double brackets")
    tables = [(f"[{name}]", fields.get(name)) for name in ("reviewers", "rubrics")]
    for table, entries in [*tables, *(("[[paths]]", entry) for entry in paths)]:
        for name, value in entries.items() if isinstance(entries, dict) else ():
            if name in _SETTINGS and not isinstance(value, str | dict):
                raise ValueError(f"`{name}` stands under {table}; move it above the first table")
            if table == "[[paths]]" and name not in _PATH_SETTINGS:
                raise ValueError(f"under [[paths]], {_unknown(name, value, _PATH_SETTINGS)}")
    return fields


def _check_depth(value: object, depth: int) -> None:
    if depth > limits.NESTING:
        raise RecursionError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, depth + 1)


def _unknown(name: str, value: object, known: list[str]) -> str:
    for key in (name, *(value if isinstance(value, dict) else ())):
        if _FORBIDDEN.fullmatch(key):
            return f"`{key}` is refused, as a repository never chooses a model, URL, key or command"
    import difflib

    if near := difflib.get_close_matches(name.lower(), known, 1, 0.8):
        return f"`{name}` is unknown; did you mean `{near[0]}`"
    return f"`{name}` is unknown"
