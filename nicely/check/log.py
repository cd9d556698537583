"""`nicely log` and `nicely blame`: who wrote and who reviewed, from what this clone already has."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from nicely.check.snapshot import Host, Question, Survey
from nicely.gate.case import Case, Round
from nicely.gate.policy import Policy
from nicely.git.ledger import Entry, Ledger
from nicely.git.repo import ZERO, Repo
from nicely.git.rounds import Rounds
from nicely.git.run import GitFailed
from nicely.system.errors import UsageError

_BLAMED = re.compile(r"^([0-9a-f]{40}) \d+ (\d+)[ \d]*\n(?:[^\t\n][^\n]*\n)*\t([^\n]*)", re.M)


@dataclass(frozen=True)
class Row:
    commit: str
    subject: str
    state: str
    authors: list[dict[str, str]]
    reviewer: dict[str, str] | None = None
    landed_from: str | None = None
    taken: bool = False


def local_rounds(repo: Repo) -> Rounds:
    rounds = Survey(Host(repo), Question(offline=True)).rounds()
    repo.objects.lazy_fetch = True
    return rounds


def log(repo: Repo, revisions: Sequence[str], most: int) -> list[Row]:
    head = repo.resolve("HEAD")
    try:
        listed = repo.run(
            "rev-list", f"-{most}", "--end-of-options", *(revisions or [head]), "--"
        ).split()
    except GitFailed:
        raise UsageError(
            "no-such-commit", f"`{' '.join(revisions)}` names no commits here."
        ) from None
    found = rows(local_rounds(repo), listed, listed[0] if listed else None)
    return [found[commit] for commit in listed]


def blame(repo: Repo, file: Path) -> tuple[list[tuple[int, str, str]], dict[str, Row]]:
    """Each line's number, commit and text; and each of those commits' row."""
    repo.work_tree()
    try:
        # Skipping revisions, as a repository may ask, would credit their lines to another commit.
        out = repo.run(
            "blame",
            "--porcelain",
            "--ignore-revs-file=",
            "--",
            str(file.parent.resolve() / file.name),
        )
    except GitFailed as error:
        raise UsageError("no-such-file", error.message) from None
    lines = [
        (int(number), commit, text.rstrip("\r")) for commit, number, text in _BLAMED.findall(out)
    ]
    found = rows(
        local_rounds(repo), {commit for _, commit, _ in lines} - {ZERO}, repo.resolve("HEAD")
    )
    return lines, found | {ZERO: Row(ZERO, "", "uncommitted", [])}


def rows(rounds: Rounds, commits: Collection[str], head: str | None) -> dict[str, Row]:
    entries = Ledger(rounds).locate(commits, head)
    rounds.evidence.load(commit for commit in commits if entries[commit].state != "legacy")
    return {commit: row(rounds, commit, entries[commit]) for commit in commits}


def alone(rounds: Rounds, commit: str) -> Case:
    """One commit's receipts, with all that it replaces."""
    return Case(Round(None, commit, "", [commit]), rounds.evidence.load([commit]), Policy())


def row(rounds: Rounds, commit: str, entry: Entry) -> Row:
    subject, landing = rounds.repo.objects.subject(commit), entry.landing
    if entry.state == "legacy":
        return Row(commit, subject, entry.state, [])
    own = alone(rounds, commit)
    whole = landing.verdict.case if landing and entry.state == "landed" else None
    writers = [*(whole.writers if whole else ()), *own.writers]
    sessions = dict.fromkeys((writer.session, writer.harness) for writer in writers)
    review = landing.verdict.review if landing else None
    return Row(
        commit,
        subject,
        entry.state,
        [{"session": session, "harness": harness} for session, harness in sessions],
        {"session": review.receipt.session, "harness": review.receipt.harness} if review else None,
        whole.round.head if whole else None,
        bool((whole or own).taken),
    )
