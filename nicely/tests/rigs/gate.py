"""A repository in memory whose receipts are really signed, filed and judged by the product."""

import itertools
import json
from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from nicely.gate import filing
from nicely.gate.accounts import Accounts
from nicely.gate.judge import Target, judge, judge_gap
from nicely.receipts import lines
from nicely.receipts.signatures import Signer
from nicely.receipts.types import (
    Answer,
    Authorship,
    Contest,
    Cost,
    Finding,
    Paths,
    RubricVerdict,
    Ruling,
)
from nicely.tests.rigs.memory import MemoryHistory

RUBRICS = ["correctness", "security"]
ALICE, BOB, CI, STRANGER = (
    Signer(Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32)) for n in range(4)
)


def finding(title="Bug", path=None, line=None, **fields):
    usual = {"rubric": "correctness", "required": True, "confidence": 0.5, "detail": ""}
    return Finding(title=title, path=path, line=line, **usual | fields)


def answer(finds=(), resolves=(), upholds=()):
    """Findings are ruled on by themselves or by ID, and contests by their signed receipts."""
    rulings = [
        Ruling(
            id=item if isinstance(item, str) else item.id[:10],
            kind="contest" if isinstance(item, lines.Signed) else "finding",
            ruling=ruling,
            reason="",
        )
        for ruling, items in (("resolved", resolves), ("stands", upholds))
        for item in items
    ]
    verdicts = [RubricVerdict(rubric=name, verdict="approve") for name in RUBRICS]
    return Answer(summary="", verdicts=verdicts, findings=list(finds), rulings=rulings)


@cache
def _authorship(commit, session, by, replaces, fields):
    usual = {"harness": "claude", "harness_version": "1", "capture": "launcher", "drops": []}
    fields = usual | {"carried": []} | json.loads(fields)
    receipt = Authorship(commit=commit, key=by.key, session=session, replaces=[*replaces], **fields)
    return lines.sign(receipt, by)


class Repository:
    """It starts as a trunk that has adopted nicely, with `head` at its tip."""

    def __init__(self, files=None, **settings):
        self.history = MemoryHistory()
        self.objects = self.history.objects
        self._sessions = (f"reviewer-{number}" for number in itertools.count())
        self.boundary = self.objects.commit(self.objects.write_tree(files or {}), [])
        self.trunk = self.head = self.boundary
        self.trunk = self.commit({".nicely.toml": self.policy(**settings)}, recorded=False)

    def policy(self, keys=None, maintainers=("alice",), paths=(), **settings):
        keys = keys or {"alice": ALICE, "bob": BOB, "ci": CI}
        return [
            *(f"{k} = {json.dumps(v)}" for k, v in {"boundary": self.boundary, **settings}.items()),
            "[reviewers]",
            *(
                f'{name} = {{public_key = "{key.key}", review_only = {str(key is CI).lower()},'
                f" maintainer = {str(name in maintainers).lower()}}}"
                for name, key in keys.items()
            ),
            *(
                line
                for entry in paths
                for line in ("[[paths]]", *(f"{k} = {json.dumps(v)}" for k, v in entry.items()))
            ),
        ]

    def files(self, commit=None):
        return self.objects.read_tree(self.history.tree(commit or self.head))

    def commit(self, edits=None, on=None, *, merging=(), recorded=True, **authorship):
        """Move head to a new commit. An edit is a file's new lines, or None to delete it."""
        parent = on or self.head
        files = {
            p: text for p, text in (self.files(parent) | (edits or {})).items() if text is not None
        }
        self.head = self.objects.commit(self.objects.write_tree(files), [parent, *merging])
        if recorded:
            self.record(self.head, **authorship)
        return self.head

    def land(self, edits=None, *merged):
        """Move trunk and head to a new commit that has no receipt, as a forge's has none."""
        self.trunk = self.commit(edits, on=self.trunk, merging=merged, recorded=False)
        return self.trunk

    def record(self, commit, session=None, by=ALICE, replaces=(), **fields):
        session = session or f"wrote-{commit[:8]}"
        signed = _authorship(commit, session, by, tuple(replaces), json.dumps(fields))
        self.history.add({commit: {signed.line}})
        return signed

    def verdict(self, head=None, history=None, afresh=False, **target):
        target = Target(self.trunk, **target)
        return judge(history or self.history, head or self.head, target, afresh=afresh)

    def rules(self, head=None, **options):
        return [problem.rule for problem in self.verdict(head, **options).problems]

    def audit(self, *commits):
        """Return the state that `audit` gives each of these trunk commits."""
        newest_first = self.history.range([self.trunk], [self.boundary])[::-1]
        accounts = Accounts(self.history, self.trunk, Target(self.trunk)).walk(newest_first)
        states = {commit: account.state for account in accounts for commit in account.commits}
        return [states[commit] for commit in commits]

    def review(
        self,
        head=None,
        said=None,
        by=ALICE,
        changed=None,
        file=True,
        base=None,
        again=False,
        **items,
    ):
        """Review as the pipeline does. `changed` overrides fields of the receipt before signing."""
        verdict = self.verdict(
            head, afresh=True, base=base, lower=(head or self.head) if again else None
        )
        nothing = Paths(listed=[], total=0)
        circumstances = {"made_at": 0, "target": self.trunk, "part": None, "receipt_set": None}
        receipt = filing.review_receipt(
            verdict,
            said or answer(**items),
            circumstances | {"excluded": nothing, "unreadable": nothing},
            key=by.key,
            base_named=base is not None,
            session=next(self._sessions),
            harness="codex",
            harness_version="1",
            source="startup",
            completed=True,
            shortfalls=[],
            nicely="1",
            rubrics=RUBRICS,
            description_digest=None,
            dropped=0,
            cost=Cost(usd=None, input_tokens=None, output_tokens=None),
        )
        signed = lines.sign(receipt.model_copy(update=changed), by)
        entries = filing.entries(verdict, signed, by)
        if file:
            self.history.add(entries)
        return signed if file else (signed, entries)

    def waive(self, *findings, head=None, by=ALICE, gap=False):
        """Waive as the command does: those findings, or else what head or a gap lacks."""
        head = head or self.head
        if gap:
            verdict = judge_gap(self.history, head, Target(self.trunk))
        else:
            verdict = self.verdict(head, afresh=True, lower=head)
        receipt = filing.waiver_receipt(
            verdict,
            {"made_at": 0, "target": self.trunk, "receipt_set": None},
            key=by.key,
            waives="gap" if gap else "findings" if findings else "head",
            findings=[each if isinstance(each, str) else each.id for each in findings],
            reason="Because.",
        )
        signed = lines.sign(receipt, by)
        self.history.add(filing.entries(verdict, signed, by))
        return signed

    def add_review(self, like, changed, by=ALICE):
        """Put a review on its head alone, even one that the product could never have made."""
        signed = lines.sign(like.receipt.model_copy(update=changed), by)
        self.history.add({signed.receipt.commit: {signed.line}})
        return signed

    def review_in_version_1(self, by=ALICE, changed=None, **items):
        like, _ = self.review(by=by, changed=changed, file=False, **items)
        older = {"version": 1, "circumstances": None, "chain": [], "anchors": {}, "upheld": []}
        return self.add_review(like, older, by)

    def remove(self, signed, key=None):
        """Take a receipt out of the notes after it was published."""
        key = key or signed.receipt.commit
        self.history.notes[key].remove(signed.line)
        self.history.gone[key].add(signed.line)

    def contest(self, finding, by=ALICE):
        first = self.verdict().round.commits[0]
        receipt = Contest(
            commit=self.head, key=by.key, first=first, finding=finding.id, text="No.", saw=[]
        )
        signed = lines.sign(receipt, by)
        self.history.add({self.head: {signed.line}})
        return signed

    def fresh_clone(self, *tips):
        return MemoryHistory(self.objects, self.history.notes, [self.trunk, *tips])


BUG = finding(path="b", line=1)


def written(**settings):
    """A round of two commits, the second of which holds the defect that `BUG` is about."""
    repo = Repository(**settings)
    repo.a, repo.b = repo.commit({"a": ["one"]}, session="wrote-a"), repo.commit({"b": ["bug"]})
    return repo
