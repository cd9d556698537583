"""How one commit changed the policy, in words: its keys apart from its other settings."""

import json
from collections.abc import Iterator
from typing import Any

from nicely.gate.policy import FILE, Policy, Reviewer
from nicely.gate.standards import Policies


def described(policies: Policies, parent: str | None, commit: str) -> tuple[list[str], list[str]]:
    """Return what the commit did to the keys, and what to the rest. The boundary is left out."""
    before = policies.in_force(parent) if parent else None
    if (after := policies.valid_at(commit)) is None:
        return [], [f"{'Broke' if policies.file(commit) else 'Deleted'} {FILE}"]
    old, new = before.policy if before else Policy(), after.policy
    settings = list(_settings(old, new) if before else _first_settings(new))
    if parent is None or policies.valid_at(parent) is None:
        settings.insert(0, f"{'Mended' if before else 'Added'} {FILE}")
    return list(_keys(old.reviewers, new.reviewers)), settings


def _keys(old: dict[str, Reviewer], new: dict[str, Reviewer]) -> Iterator[str]:
    for name in dict.fromkeys([*old, *new]):
        was, now = old.get(name), new.get(name)
        if now is None:
            yield f"Removed the key {name}"
        elif was is None:
            yield f"Added the key {name} ({_roles(now)}): {now.public_key}"
        else:
            if was.public_key != now.public_key:
                yield f"Replaced the key {name}: {now.public_key}"
            if _roles(was) != _roles(now):
                yield f"Changed the key {name} from {_roles(was)} to {_roles(now)}"


def _roles(entry: Reviewer) -> str:
    return (
        "review-only" if entry.review_only else "reviewer"
    ) + " and maintainer" * entry.maintainer


def _settings(old: Policy, new: Policy) -> Iterator[str]:
    was, now = (each.model_dump(exclude={"reviewers", "boundary"}) for each in (old, new))
    for name in (name for name in now if was[name] != now[name]):
        if isinstance(now[name], list | dict):
            gone, come = _entries(was[name]), _entries(now[name])
            told = [f"Removed from {name}: {entry}" for entry in gone if entry not in come]
            told += [f"Added to {name}: {entry}" for entry in come if entry not in gone]
            yield from told or [f"Reordered {name}"]
        else:
            yield f"Set {name} to {json.dumps(now[name])}; it was {json.dumps(was[name])}"


def _first_settings(policy: Policy) -> Iterator[str]:
    chosen = policy.model_dump(exclude={"reviewers", "boundary"}, exclude_defaults=True)
    return (
        f"Set {name} to {json.dumps(value, ensure_ascii=False)}" for name, value in chosen.items()
    )


def _entries(value: list[Any] | dict[str, Any]) -> dict[str, None]:
    entries = [{key: inner} for key, inner in value.items()] if isinstance(value, dict) else value
    return dict.fromkeys(json.dumps(entry, ensure_ascii=False) for entry in entries)
