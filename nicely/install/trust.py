"""Enrol a reviewer's key for `nicely trust`, leaving the rest of the policy file as written."""

import getpass
import os
import re
from collections.abc import Callable
from pathlib import Path

import tomlkit
from tomlkit import TOMLDocument

from nicely.gate import policy
from nicely.git.repo import Repo
from nicely.store import signing
from nicely.system.errors import UsageError


def trust(
    repo: Repo, name: str | None, key: str | None, *, review_only: bool, maintainer: bool
) -> tuple[str, str, bool]:
    """Enrol the key. Return the name and key as enrolled, and whether the file changed."""
    file = repo.work_tree() / policy.FILE
    if not file.exists():
        raise UsageError("not-adopted", f"There is no {policy.FILE} here.", "nicely adopt")
    if key and os.path.isfile(key):
        key = Path(key).read_text("utf-8-sig", "replace")
    try:
        public = policy.public_key(key) if key is not None else signing.signer().key
    except ValueError as error:
        raise UsageError(
            "bad-key", f"That is {error if key and key.strip() else 'empty'}."
        ) from None
    before = file.read_bytes()
    current = policy.parse(before, "here")
    known = current.keys.get(public)
    name = known or name or own_name(repo)
    if not known and name in current.reviewers:
        raise UsageError(
            "name-taken", f"`{name}` has another key already.", f"nicely trust {name}-2"
        )
    wanted = {"review_only": review_only, "maintainer": maintainer}
    had = {role: bool(known and getattr(current.reviewers[known], role)) for role in wanted}
    roles = [role for role in wanted if wanted[role] or had[role]]
    if known and all(had[role] for role in roles):
        return name, public, False
    file.write_bytes(edited(before, lambda document: enrol(document, name, public, *roles)))
    return name, public, True


def own_name(repo: Repo) -> str:
    name = repo.config.get("user.email", "").partition("@")[0] or getpass.getuser()
    return re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-") or "me"


def enrol(document: TOMLDocument, name: str, key: str, *roles: str) -> None:
    entry = tomlkit.inline_table()
    entry.update({"public_key": key} | dict.fromkeys(roles, True))
    document.setdefault("reviewers", tomlkit.table())[name] = entry


def edited(data: bytes, change: Callable[[TOMLDocument], None]) -> bytes:
    """Return the policy with one change, keeping its comments and line endings."""
    document = tomlkit.parse(data.decode("utf-8-sig").replace("\r\n", "\n"))
    change(document)
    result = document.as_string().replace("\n", "\r\n" if b"\r\n" in data else "\n").encode()
    policy.parse(result, "as edited")
    return result
