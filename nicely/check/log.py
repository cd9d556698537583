"""`nicely log`: who wrote and who reviewed each commit, from what this clone already has."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from nicely.check import snapshot
from nicely.check.grounds import Waived, waivers
from nicely.check.host import Host
from nicely.check.snapshot import Question, Snapshot
from nicely.gate.accounts import Account, Accounts
from nicely.gate.case import Case, Round
from nicely.gate.policy import Policy
from nicely.gate.standards import Standards
from nicely.git.repo import Repo
from nicely.git.run import GitFailed
from nicely.receipts.lines import Signed
from nicely.receipts.types import Review
from nicely.system.errors import UsageError

Sessions = list[dict[str, str]]


@dataclass(frozen=True)
class Row:
    commit: str
    subject: str
    state: str
    authors: Sessions
    reviewer: dict[str, str] | None = None
    landed_from: str | None = None
    taken: bool = False
    editors: Sessions = field(default_factory=list)
    """The authors with recorded edits in it."""
    committers: Sessions = field(default_factory=list)
    """The sessions that committed it, or the round that it landed."""
    recorded: bool = False
    untracked: Sessions = field(default_factory=list)
    """The authors whose edits were not recorded, and which may so have written any line."""
    late: bool = False
    """Whether it was on trunk before it was reviewed."""
    waivers: Sequence[Waived] = ()

    def as_json(self) -> dict[str, Any]:
        fields = {k: v for k, v in vars(self).items() if k not in ("recorded", "untracked")}
        return fields | {"waivers": [waived._asdict() for waived in self.waivers]}


def local_snapshot(repo: Repo) -> Snapshot:
    """Return this clone as it is. Only a file that a partial clone lacks is fetched."""
    host, question = Host(repo), Question(offline=True)
    fetched = snapshot.with_whole_clone(host, question, lambda: snapshot.fetch(host, question))
    frozen = snapshot.freeze(host, question, fetched)
    repo.objects.lazy_fetch = True
    return frozen


def log(
    repo: Repo, revisions: Sequence[str], paths: Sequence[str], most: int, every_branch: bool
) -> list[Row]:
    """Return the newest commits. A revision that names no commit but a file is taken as a path."""
    frozen = local_snapshot(repo)
    files = [word for word in revisions if os.path.lexists(word) and not repo.find(word)]
    tips = [word for word in revisions if word not in files] or [frozen.head]
    # Git's own --all would add the notes, whose commits are nobody's work.
    flags = [f"-{most}", *(["--branches", "--remotes", "--tags"] if every_branch else [])]
    here = ["-C", os.getcwd()] if files or paths else []
    try:
        listed = repo.run(
            *here, "rev-list", *flags, "--end-of-options", *tips, "--", *files, *paths
        ).split()
    except GitFailed as error:
        if "outside repository" in error.stderr:
            raise UsageError("no-such-file", error.message) from None
        message = f"`{' '.join(tips)}` names no commits here. Put a deleted file's path after `--`."
        raise UsageError("no-such-commit", message) from None
    heads = [*filter(None, map(repo.find, tips if files or paths else ())), *listed[:1]]
    found = rows(frozen, listed, heads[0] if heads else None)
    return [found[commit] for commit in listed]


def accounted(
    frozen: Snapshot, commits: Collection[str], head: str | None
) -> dict[str, tuple[Case, Account]]:
    """Return each commit's own receipts, and how it is accounted for."""
    accounts, objects = Accounts(frozen.history, frozen.head, frozen.target), frozen.repo.objects
    by_date = sorted(commits, key=lambda commit: (objects.commit(commit).commit_time, commit))
    found = accounts.locate(by_date, head)
    accounts.evidence.load(commit for commit in commits if found[commit].state != "legacy")
    return {commit: (alone(accounts, commit), found[commit]) for commit in commits}


def rows(frozen: Snapshot, commits: Collection[str], head: str | None) -> dict[str, Row]:
    found, subject = accounted(frozen, commits, head), frozen.repo.objects.subject
    return {commit: row(own, subject(commit), account) for commit, (own, account) in found.items()}


def named(sessions: Iterable[tuple[str, str]]) -> Sessions:
    return [
        {"session": session, "harness": harness} for session, harness in dict.fromkeys(sessions)
    ]


def alone(accounts: Accounts, commit: str) -> Case:
    """Return one commit's receipts, with those of all that it replaces."""
    standards = accounts.trunk.today or Standards(Policy(), {})
    return Case(accounts.evidence, Round(None, commit, "", [commit], standards, standards.policy))


def row(own: Case, subject: str, account: Account) -> Row:
    commit = own.round.head
    if account.state == "legacy":
        return Row(commit, subject, account.state, [])
    landed = [verdict.case for verdict in account.verdicts if account.replayed]
    cases, review = [*landed, own], _review_of(commit, account)
    direct = [
        a for case in cases for c in case.round.commits for a in case.evidence.note(c).authorships
    ]
    tracked = {a.session for case in cases for a in case.authorships if a.lines is not None}
    writers = [(a.session, a.harness) for case in cases for a in case.writers]
    return Row(
        commit,
        subject,
        account.state,
        named((a.session, a.harness) for case in cases for a in case.authors),
        {"session": review.receipt.session, "harness": review.receipt.harness} if review else None,
        account.verdicts[0].carried_from
        if account.state == "carried"
        else landed[0].round.head
        if landed
        else None,
        any(case.taken for case in landed or [own]),
        named((w.session, w.harness) for a in direct for w in a.sessions if w.lines),
        named((a.session, a.harness) for a in direct if a.role == "committer"),
        own.evidence.note(commit).is_recorded,
        named(who for who in writers if who[0] not in tracked),
        any(verdict.is_late for verdict in account.verdicts),
        [waived for verdict in account.verdicts for waived in waivers(verdict)],
    )


def _review_of(commit: str, account: Account) -> Signed[Review] | None:
    """Return the review that read a commit. In a chain, that is the one of its own round."""
    for verdict in account.verdicts[:1]:
        if commit in verdict.replayed:
            return next(round.reviews[0] for round in verdict.rounds if round.carried_from)
        lower = (signed for round in verdict.rounds[:-1] for signed in round.reviews[:1])
        top = verdict.review if verdict.counts else None
        return next((signed for signed in lower if commit in signed.receipt.commits), top)
    return None
