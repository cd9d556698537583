"""Cases for the pure gate, made of really signed lines."""

import hashlib

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from nicely.gate.case import Case, Note, Round
from nicely.gate.policy import Policy
from nicely.receipts import lines
from nicely.receipts.signatures import Signer
from nicely.receipts.types import (
    Answer,
    Authorship,
    Contest,
    Cost,
    Finding,
    Review,
    RubricVerdict,
    Ruling,
)

RUBRICS = ["correctness", "security"]
ALICE, BOB, CI, STRANGER = (
    Signer(Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32)) for n in range(4)
)
FINDING = Finding(
    rubric="correctness", path="a.py", line=1, required=True, confidence=0.5, title="Bug", detail=""
)


def sha(name):
    return hashlib.sha1(name.encode()).hexdigest()


def policy(**settings):
    reviewers = {"alice": {"public_key": ALICE.key}, "bob": {"public_key": BOB.key}}
    reviewers["ci"] = {"public_key": CI.key, "review_only": True}
    return Policy.model_validate({"boundary": sha("base"), "reviewers": reviewers} | settings)


def author(commit, session=None, by=ALICE, replaces="", drops="", **fields):
    usual = {"harness": "claude", "harness_version": "1", "capture": "launcher", "carried": []}
    receipt = Authorship(
        commit=sha(commit),
        key=by.key,
        session=session or f"wrote-{commit}",
        replaces=[sha(name) for name in replaces],
        drops=[sha(name) for name in drops],
        **usual | fields,
    )
    return lines.sign(receipt, by)


def review(commits="ab", by=ALICE, finds=(), resolves=(), upholds=(), saw=(), **fields):
    """Commits are named by single letters, and a commit's tree is named for it."""
    decided = [("resolved", item) for item in resolves] + [("stands", item) for item in upholds]
    answer = Answer(
        summary="",
        verdicts=[RubricVerdict(rubric=name, verdict="approve") for name in RUBRICS],
        findings=list(finds),
        rulings=[
            Ruling(
                id=item.id[:10],
                kind="finding" if isinstance(item, Finding) else "contest",
                ruling=ruling,
                reason="",
            )
            for ruling, item in decided
        ],
    )
    usual = {
        "version": 1,
        "commit": sha(commits[-1]),
        "key": by.key,
        "base": sha("base"),
        "base_named": False,
        "tree": sha(f"tree {commits[-1]}"),
        "commits": [sha(name) for name in commits],
        "session": "reviewer",
        "harness": "codex",
        "harness_version": "1",
        "source": "startup",
        "completed": True,
        "shortfalls": [],
        "nicely": "1",
        "rubrics": RUBRICS,
        "rubrics_digest": None,
        "context_digest": None,
        "description_digest": None,
        "answer": answer,
        "dropped": 0,
        "cost": Cost(usd=None, input_tokens=None, output_tokens=None),
        "saw": [item.id for item in saw],
    }
    return lines.sign(Review(**usual | fields), by)


def contest(by=ALICE):
    receipt = Contest(
        commit=sha("b"), key=by.key, first=sha("a"), finding=FINDING.id, text="No.", saw=[]
    )
    return lines.sign(receipt, by)


def filed(receipts):
    """Each commit's lines, as nicely files them."""
    notes = {}
    for signed in receipts:
        receipt = signed.receipt
        blocks = receipt.kind == "review" and (
            receipt.answer.findings or any(r.ruling == "stands" for r in receipt.answer.rulings)
        )
        for commit in {receipt.commit, *(receipt.commits[:1] if blocks else [])}:
            notes.setdefault(commit, []).append(signed.line)
    return notes


def from_lines(notes, commits="ab", tree=None, **settings):
    read = {
        commit: Note(
            [
                e
                for e in map(lines.read, note)
                if isinstance(e, lines.Damaged) or e.receipt.belongs_on(commit)
            ]
        )
        for commit, note in notes.items()
    }
    round = Round(
        sha("base"),
        sha(commits[-1]),
        sha(f"tree {tree or commits[-1]}"),
        [sha(name) for name in commits],
    )
    return Case(round, read, policy(**settings))


def case(*receipts, commits="ab", **settings):
    """Every commit of the round has an author, beside those given."""
    return from_lines(filed([*map(author, commits), *receipts]), commits, **settings)
