"""`nicely log` and `nicely blame`: who wrote and who reviewed, from what this clone already has."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from nicely.check import snapshot
from nicely.check.host import Host
from nicely.check.snapshot import Question, Snapshot
from nicely.gate.accounts import Account, Accounts
from nicely.gate.case import Case, Round
from nicely.gate.policy import Policy
from nicely.gate.standards import Standards
from nicely.git.repo import ZERO, Repo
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


def local_snapshot(repo: Repo) -> Snapshot:
    """Return this clone as it is. Only a file that a partial clone lacks is fetched."""
    host, question = Host(repo), Question(offline=True)
    frozen = snapshot.freeze(host, question, snapshot.fetch(host, question))
    repo.objects.lazy_fetch = True
    return frozen


def log(repo: Repo, revisions: Sequence[str], most: int) -> list[Row]:
    frozen = local_snapshot(repo)
    try:
        listed = repo.run(
            "rev-list", f"-{most}", "--end-of-options", *(revisions or [frozen.head]), "--"
        ).split()
    except GitFailed:
        raise UsageError(
            "no-such-commit", f"`{' '.join(revisions)}` names no commits here."
        ) from None
    found = rows(frozen, listed, listed[0] if listed else None)
    return [found[commit] for commit in listed]


def blame(repo: Repo, file: Path) -> tuple[list[tuple[int, str, str]], dict[str, Row]]:
    """Return each line's number, commit and text, and the row of each of those commits."""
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
    frozen = local_snapshot(repo)
    found = rows(frozen, {commit for _, commit, _ in lines} - {ZERO}, frozen.head)
    return lines, found | {ZERO: Row(ZERO, "", "uncommitted", [])}


def rows(frozen: Snapshot, commits: Collection[str], head: str | None) -> dict[str, Row]:
    accounts, objects = Accounts(frozen.history, frozen.head, frozen.target), frozen.repo.objects
    by_date = sorted(commits, key=lambda commit: (objects.commit(commit).commit_time, commit))
    found = accounts.locate(by_date, head)
    accounts.evidence.load(commit for commit in commits if found[commit].state != "legacy")
    return {c: row(alone(accounts, c), objects.subject(c), found[c]) for c in commits}


def alone(accounts: Accounts, commit: str) -> Case:
    """Return one commit's receipts, with those of all that it replaces."""
    standards = accounts.trunk.today or Standards(Policy(), {})
    return Case(accounts.evidence, Round(None, commit, "", [commit], standards, standards.policy))


def row(own: Case, subject: str, account: Account) -> Row:
    commit = own.round.head
    if account.state == "legacy":
        return Row(commit, subject, account.state, [])
    landed = [verdict.case for verdict in account.verdicts if account.state == "landed"]
    authors = dict.fromkeys((a.session, a.harness) for case in (*landed, own) for a in case.authors)
    review = account.verdicts[0].review if account.verdicts else None
    return Row(
        commit,
        subject,
        account.state,
        [{"session": session, "harness": harness} for session, harness in authors],
        {"session": review.receipt.session, "harness": review.receipt.harness} if review else None,
        landed[0].round.head if landed else None,
        any(case.taken for case in landed or [own]),
    )
