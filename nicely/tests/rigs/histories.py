"""Random histories of ordinary Git use, with planted defects, against what must always hold.

1. A head that holds a reported, unfixed defect never passes.
2. A head that holds none passes after one review.
3. What passed before landing passes after, and every command agrees.
4. The reviewer's diff is what merging would change on the target, beyond a passing round below.
5. Code that needs a review passes only once that many reviewers were shown it, or it was waived.

Each history runs under one of `POLICIES`. A maintainer may waive a defect, which then counts as
unreported on the branches that follow from the waived head.

The state machine drives a world, which is either the gate in memory or the real command line on a
real repository. Both offer the same few operations on files and commits.
"""

import itertools
import os
import random
from collections import Counter, defaultdict
from fnmatch import fnmatch

from hypothesis import Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

FULL = bool(os.environ.get("TEST_SOAK"))
STYLES = ("fast-forward", "merge", "squash", "rebase")
SLOTS = 5
# A defect is a line that says BUG, or a missing guard. Fixed lines stand between the places that
# commits write to, so that most merges are clean.
FILES = {
    path: (
        *(f"{path} {slot}.{n}" for slot in range(SLOTS) for n in range(3)),
        *(f"guard of {path}", f"{path} ends", f"{path} has ended"),
    )
    for path in ("one.txt", "two.txt")
}
POLICIES = (
    {},
    {"carry_approval": True},
    {
        "paths": [
            {"match": ["two.txt"], "reviews": 2, "owners": ["alice"]},
            {"match": ["doc*"], "reviews": 0},
        ]
    },
    {
        "carry_approval": True,
        "paths": [{"match": ["two.txt"], "reviews": 2}, {"match": ["doc*"], "reviews": 0}],
    },
)
# Reviews and fixes come often, since little of interest happens to a branch without them.
WEIGHTS = {
    "commit": 6,
    "fix": 5,
    "split": 2,
    "cherry_pick": 2,
    "revert": 3,
    "rewrite": 3,
    "merge": 2,
    "review": 6,
    "land": 6,
    "waive": 1,
    "document": 1,
}


def defects(files):
    """Return the path and line number of each defect, by its name."""
    found = {
        line: (path, number)
        for path, lines in files.items()
        for number, line in enumerate(lines, 1)
        if line.startswith("BUG")
    }
    for path in FILES:
        if f"guard of {path}" not in files[path]:
            found[f"No guard in {path}"] = path, files[path].index(f"{path} ends") + 1
    return found


def net(old, new):
    """Return the lines that a change adds and removes, each with its path."""
    before, after = (
        Counter((path, line) for path, lines in files.items() for line in lines)
        for files in (old, new)
    )
    return after - before, before - after


def inserted(lines, before, new):
    at = lines.index(before)
    return (*lines[:at], *new, *lines[at:])


class Histories(RuleBasedStateMachine):
    new_world = None
    policy = None
    counts = Counter()

    def __init__(self):
        super().__init__()
        self.world = self.new_world(self.policy)
        self.readers, self.waived = defaultdict(list), set()
        self.branches, self.reported, self.unguarded = [], set(), set()
        self.numbers = itertools.count()
        self.counts["histories"] += 1

    def teardown(self):
        self.world.close()

    @rule(choices=st.binary(min_size=8, max_size=8))
    def step(self, choices):
        """One rule with weights: left to itself, Hypothesis seldom gets a branch to land."""
        self.chance = random.Random(choices)
        (name,) = self.chance.choices(list(WEIGHTS), WEIGHTS.values())
        if not any(map(self.world.commits, self.branches)):
            name, self.branches = "commit", [self.world.trunk]
        # The newest branch is the likeliest, and one that has landed is the least likely.
        weights = [
            (1 + n) * (4 if self.world.commits(b) else 1) for n, b in enumerate(self.branches)
        ]
        (self.current,) = self.chance.choices(range(len(self.branches)), weights)
        note(f"{name} on {self.branches[self.current][:7]}")
        getattr(self, name)(self.branches[self.current])

    @invariant()
    def no_known_defect_passes(self):
        for head in set(self.branches):
            merged = self.world.merged(head)
            if merged and self.brought(merged) & self.reported - self.waived_in(head):
                assert not self.world.passes(head), f"1: a reported defect passes at {head[:7]}"
                self.counts["denials"] += 1

    @invariant()
    def nothing_passes_unread(self):
        world = self.world
        for head in set(self.branches) - self.waived:
            if (merged := world.merged(head)) and world.commits(head):
                added, removed = net(world.files(world.trunk), merged)
                changed = [*((True, *x) for x in added), *((False, *x) for x in removed)]
                if unread := [line for line in changed if not self.was_read(line)]:
                    assert not world.passes(head), f"5: {head[:7]} passes with {unread} unread"

    def was_read(self, line):
        entries = [e for e in self.policy.get("paths", ()) if fnmatch(line[1], e["match"][0])]
        entry, keys = next(iter(entries), {"reviews": 1}), self.readers[line]
        return len(keys) >= entry["reviews"] and ("owners" not in entry or "first" in keys)

    def waived_in(self, head):
        """Return the defects for which the gate shows a waiver, if they really were waived."""
        return self.world.waived(head) & self.waived if self.waived else set()

    def brought(self, merged):
        """Return the defects that a merge would bring to trunk."""
        return defects(merged).keys() - defects(self.world.files(self.world.trunk)).keys()

    def either(self, *options):
        return self.chance.choice(options)

    def point(self, head, *, new_branch=False):
        """Move the branch to the result of an operation, unless that conflicted, or start one."""
        if head:
            note(f"  gives {head[:7]}")
            self.counts["operations"] += 1
            if new_branch:
                self.branches = [*self.branches[-4:], head]
            else:
                self.branches[self.current] = head

    def commit(self, head):
        """Add a clean line, a defect or both, on this branch, stacked on it, or on a new one."""
        where = self.either("on", "on", "on", "above", "apart")
        parent = self.world.trunk if where == "apart" else head
        files, number = self.world.files(parent), next(self.numbers)
        clean, defect, path = f"clean {number}", f"BUG {number}", self.either(*FILES)
        lines = self.either([clean], [clean], [clean], [defect], [clean, defect])
        if self.chance.random() < 0.08 and path not in self.unguarded:
            self.unguarded.add(path)
            edits = {path: tuple(line for line in files[path] if not line.startswith("guard"))}
        elif self.chance.random() < 0.3:
            edits = {f"new{number}.txt": tuple(lines)}
        else:
            edits = {path: inserted(files[path], f"{path} {self.chance.randrange(SLOTS)}.1", lines)}
        self.point(self.world.commit(parent, edits), new_branch=where != "on")

    def document(self, head):
        parent, number = self.either(head, self.world.trunk), next(self.numbers)
        made = self.world.commit(parent, {f"doc{number}.txt": (f"words {number}",)})
        self.point(made, new_branch=parent != head)

    def waive(self, head):
        """Waive the open findings, or else the missing reviews."""
        world = self.world
        if world.commits(head) and world.merged(head) and not world.passes(head):
            names = world.waive(head, findings=self.either(True, False))
            self.waived |= {head} if names is None else names
            self.counts["waivers"] += 1
            note(f"  waives {names or head[:7]}")

    def fix(self, head):
        files, edits = self.world.files(head), {}
        for name, (path, _) in sorted(defects(files).items()):
            lines = edits.get(path, files[path])
            if name.startswith("BUG"):
                edits[path] = tuple(line for line in lines if line != name)
            else:
                edits[path] = inserted(lines, f"{path} ends", [f"guard of {path}"])
        if edits:
            if self.either(True, True, False):  # most fixes answer a review
                self.review(head)
            amend = self.either(False, False, True) and head in self.world.commits(head)
            self.point(self.world.commit(head, edits, amend=amend))

    def split(self, head):
        if commits := self.world.commits(head):
            self.point(self.either(*commits), new_branch=True)

    def cherry_pick(self, head):
        if commits := self.world.commits(self.either(*self.branches)):
            onto = self.either(self.world.trunk, head)
            self.point(self.world.pick(onto, self.either(*commits)), new_branch=onto != head)

    def revert(self, head):
        onto = self.either(head, head, self.world.trunk)
        if commits := self.world.commits(onto, since_adoption=True):
            self.point(self.world.revert(onto, self.either(*commits[-3:])), new_branch=onto != head)

    def rewrite(self, head):
        world = self.world
        if world.commits(head):
            how = self.either(
                world.squash, world.rebase, lambda head: world.merge(head, world.trunk)
            )
            self.point(how(head), new_branch=self.either(False, False, True))

    def merge(self, head):
        self.point(self.world.merge(head, self.either(*self.branches)))

    def review(self, head):
        """The reviewer reports each defect only the first time, and rules honestly."""
        world = self.world
        if (merged := world.merged(head)) is None or not world.commits(head):
            return
        present, brought, new = defects(world.files(head)), self.brought(merged), {}
        for name in sorted(brought - self.reported):
            path, line = present.get(name, (None, None))
            new[name] = self.either((path, line), (path, None), (None, None), ("README", 1))
        note(f"  reviews {head[:7]}: raises {new}, and finds {sorted(brought)}")
        self.ask(head, self.either("first", "second"), new, brought)
        self.reported |= brought
        if not brought:
            for _ in range(2):
                if world.lacks_reviews(head):
                    self.ask(head, "first", {}, brought)
            assert world.passes(head), f"2: clean code is denied: {world.explain(head)}"
            self.counts["passes"] += 1
        assert world.gaps() == [], "3: a review has unsettled what had landed"

    def ask(self, head, key, new, upholds):
        world = self.world
        lower, shown = world.review(head, key, new, upholds, again=self.chance.random() < 0.15)
        self.counts["reviews"] += 1
        self.counts["chained reviews"] += bool(lower)
        before = world.merged(lower) if lower else world.files(world.trunk)
        assert shown == net(before, world.merged(head)), "4: the diff is not the merge"
        for added, lines in zip((True, False), shown, strict=True):
            for line in lines:
                self.readers[added, *line].append(key)

    def land(self, head):
        world, style = self.world, self.either(*STYLES)
        if (merged := world.merged(head)) is None or not world.commits(head):
            return
        if not world.passes(head):
            self.review(head)
        grounds = world.passes(head) and world.grounds(head)
        if grounds and world.land(head, style, merged):
            self.counts[f"{grounds} landings"] += 1
            note(f"  lands by {style} as {world.trunk[:7]}")
            assert world.passes(world.trunk), f"3: {style}: {world.explain(world.trunk)}"
            assert world.gaps() == [], f"3: a landing by {style} is not covered"
            self.counts[f"landings by {style}"] += 1


def run(new_world, policy, histories, steps, first_seed):
    """Run that many histories, and return how often each thing happened in them."""
    fields = {"new_world": staticmethod(new_world), "policy": policy, "counts": Counter()}
    machine = type("Machine", (Histories,), fields)
    phases = [Phase.generate, *([Phase.shrink] if os.environ.get("TEST_SHRINK") else [])]
    limits = settings(max_examples=histories, stateful_step_count=steps, phases=phases)
    run_state_machine_as_test(seed(first_seed)(machine), settings=limits)
    print(dict(machine.counts))
    return machine.counts
