"""Seeded histories, judged by the gate in memory. TEST_SOAK=1 runs four thousand of them."""

from functools import lru_cache

import pytest
from hypothesis.internal.conjecture import providers

from nicely.gate import changes, filing, replay
from nicely.gate.accounts import Accounts
from nicely.gate.judge import Target
from nicely.gate.verdict import CLAIM
from nicely.receipts import lines
from nicely.tests.rigs import histories
from nicely.tests.rigs.gate import ALICE, BOB, Repository, finding
from nicely.tests.rigs.histories import FILES, FULL, POLICIES, STYLES

pytestmark = pytest.mark.soak


class MemoryWorld:
    """Git's operations on trees in memory. Each records the sources that capture would."""

    def __init__(self, policy):
        self.repo = Repository({**FILES, "README": ("Read me",)}, **policy)
        self.history, self.objects = self.repo.history, self.repo.objects
        self.adoption, self._passes = self.repo.trunk, {}

    def close(self):
        pass

    @property
    def trunk(self):
        return self.repo.trunk

    def files(self, commit):
        return self.repo.files(commit)

    def commits(self, head, since_adoption=False):
        return self.history.range([head], [self.adoption if since_adoption else self.trunk])

    def merged(self, head):
        tree = changes.merged_tree(self.history, self.trunk, head)
        return tree and self.objects.read_tree(tree)

    def _commit(self, tree, parents, replaces=None):
        """`replaces` is None for a commit that the forge makes, which has no receipt."""
        commit = self.objects.commit(tree, parents)
        if replaces is not None:
            self.repo.record(commit, replaces=replaces)
        return commit

    def commit(self, parent, edits, amend=False):
        tree = self.objects.write_tree(self.files(parent) | edits)
        return self._commit(
            tree, self.history.parents(parent) if amend else [parent], [parent] * amend
        )

    def _replay(self, onto, old, new, replaces):
        trees = map(self.history.tree, (old, onto, new))
        tree = self.objects.merge(*trees)
        if tree == self.history.tree(onto):
            return onto
        return tree and self._commit(tree, [onto], replaces)

    def pick(self, onto, commit):
        parents = self.history.parents(commit)
        return len(parents) == 1 and self._replay(onto, parents[0], commit, [commit])

    def revert(self, head, commit):
        return self._replay(head, commit, self.history.parents(commit)[0], [])

    def squash(self, head):
        commits = self.commits(head)
        base = self.history.merge_base(head, self.trunk)
        return self._commit(
            self.history.tree(head), [base], self.history.range([head], [base]) or commits
        )

    def rebase(self, head, recorded=True):
        """Like Git, it leaves out merges, and commits whose patch trunk has gained since."""
        tip, upstream = self.trunk, [*map(self._patch, self.history.range([self.trunk], [head]))]
        for commit in self.commits(head):
            if tip and (patch := self._patch(commit)) and patch not in upstream:
                (parent,) = self.history.parents(commit)
                tip = self._replay(tip, parent, commit, [commit] if recorded else None)
        return tip

    def _patch(self, commit):
        parent, *others = self.history.parents(commit)
        return not others and histories.net(self.files(parent), self.files(commit))

    def merge(self, head, other):
        if not self.history.range([head], [other]):
            return other
        if not self.history.range([other], [head]):
            return head
        tree = changes.merged_tree(self.history, head, other)
        return tree and self._commit(tree, [head, other], [])

    def review(self, head, key, new, upholds, again):
        verdict = self.repo.verdict(head, afresh=True, lower=head if again else None)
        asked = filing.askable(verdict)
        self.repo.review(
            head,
            again=again,
            by=ALICE if key == "first" else BOB,
            finds=[finding(text, *place) for text, place in sorted(new.items())],
            upholds=[id for id, found in asked.items() if found.title in upholds],
            resolves=[id for id, found in asked.items() if found.title not in upholds],
        )
        self._passes = {}
        diff, chain = replay.shown_diff(verdict.case), verdict.round.chain
        return chain and chain[-1].head, histories.net(*map(self.objects.read_tree, diff[:2]))

    def waive(self, head, findings):
        """Return the titles of the findings that were waived, or None if it was head."""
        named = filing.askable(self.repo.verdict(head)) if findings else {}
        self.repo.waive(*named, head=head)
        self._passes = {}
        return {found.title for found in named.values()} or None

    def waived(self, head):
        tracked = self.repo.verdict(head).findings.values()
        return {each.finding.title for each in tracked if each.waived_by and each.finding}

    def lacks_reviews(self, head):
        return bool(self.repo.verdict(head).problem("reviews-too-few", "owner-missing"))

    def grounds(self, head):
        verdict = self.repo.verdict(head)
        usual = "carried" if verdict.carried_from else "chained" if verdict.rounds[1:] else "plain"
        return usual if verdict.claim == CLAIM else verdict.claim

    def passes(self, head):
        """The author's clone, which has every commit ever made, agrees with a fresh one."""
        if (head, self.trunk) not in self._passes:
            here = self.repo.verdict(head).ok
            assert here == self.repo.verdict(head, self.repo.fresh_clone(head)).ok, self.explain(
                head
            )
            self._passes[head, self.trunk] = here
        return self._passes[head, self.trunk]

    def explain(self, head):
        clones = (self.history, self.repo.fresh_clone(head))
        return [[(p.rule, p.message) for p in self.repo.verdict(head, c).problems] for c in clones]

    def land(self, head, style, merged):
        tree, trunk = self.objects.write_tree(merged), self.trunk
        if style in ("squash", "rebase") and tree == self.history.tree(trunk):
            return False  # there is nothing to land
        if style == "fast-forward":
            tip = not self.history.range([trunk], [head]) and head
        elif style == "merge":
            tip = self._commit(tree, [trunk, head])
        elif style == "squash":
            tip = self._commit(tree, [trunk])
        else:
            tip = self.rebase(head, recorded=False)
        # A rebase that ends on another tree than the merge would has not landed what was reviewed.
        if tip and tip != trunk and self.history.tree(tip) == tree:
            assert self.repo.verdict(tip, checked_out=True).ok, f"3: {style}, before the push"
            self.repo.trunk = tip
            return True
        return False

    def gaps(self):
        """Return what `audit` and `log` call gaps, here and in a fresh clone."""
        commits, found = self.commits(self.trunk, since_adoption=True), []
        for history in (self.history, self.repo.fresh_clone()):
            audit, log = (Accounts(history, self.trunk, Target(self.trunk)) for _ in range(2))
            accounts = [*audit.walk(commits[::-1]), *log.locate(commits, self.trunk).values()]
            found += [audit.why_a_gap(a.commits[0]) for a in accounts if a.state == "gap"]
        return found


@pytest.mark.parametrize("seed", range(8))
def test_findings_hold_and_landings_stay_covered(seed, monkeypatch):
    monkeypatch.setattr(lines, "verify", lru_cache(4096)(lines.verify))  # each is read many times
    # Despite its seed, Hypothesis also draws from constants in whichever modules are loaded.
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    policy = POLICIES[seed % len(POLICIES)]
    examples = 500 if FULL else 70
    counts = histories.run(MemoryWorld, policy, examples, steps=25, first_seed=seed)
    happened = ["passes", "denials", *(f"landings by {style}" for style in STYLES)]
    happened += ["chained landings", "waivers"]
    if FULL:  # these are too rare for a short run
        happened += ["waived landings", *["exempt landings"] * ("paths" in policy)]
        happened += ["carried landings"] * ("carry_approval" in policy)
    assert [name for name in happened if not counts[name]] == []
