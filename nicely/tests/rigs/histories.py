"""Random histories of ordinary Git use, with planted defects, against what must always hold.

`Histories` is the state machine. It drives a world, which is either the gate in memory or the real
command line on a real repository. A world offers the same few operations on files and branches.
"""

import itertools
import os
from collections import Counter

from hypothesis import Phase, settings
from hypothesis import seed as seeded
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

FULL = bool(os.environ.get("TEST_SOAK"))
SLOTS = 6
# Fixed lines stand between the places that commits write to, so that most merges are clean.
FILES = {
    name: tuple(f"{name} {slot}.{n}" for slot in range(SLOTS) for n in range(3))
    for name in ("one.txt", "two.txt")
}
STYLES = ("fast-forward", "merge", "squash", "rebase")
PICK = st.integers(0, 23)


def defects(files):
    """Return the path and line number of each defect, by its text."""
    return {
        line: (path, number)
        for path, lines in files.items()
        for number, line in enumerate(lines, 1)
        if line.startswith("BUG")
    }


def net(old, new):
    """Return the lines that a change adds and removes, each with its path."""
    before, after = (
        Counter((path, line) for path, lines in files.items() for line in lines)
        for files in (old, new)
    )
    return after - before, before - after


class Histories(RuleBasedStateMachine):
    new_world = None
    counts = Counter()

    def __init__(self):
        super().__init__()
        self.world = self.new_world()
        self.branches = []
        self.reported = set()
        self.numbers = itertools.count()
        self.counts["histories"] += 1

    def teardown(self):
        self.world.close()

    def branch(self, pick):
        return self.branches[pick % len(self.branches)]

    def some_commit(self, head, pick):
        commits = self.world.commits(head)
        return commits[pick % len(commits)] if commits else None

    def move(self, pick, head):
        """Point a branch at the result of an operation, unless that conflicted."""
        if head:
            self.branches[pick % len(self.branches)] = head
            self.counts["operations"] += 1

    def start(self, head):
        if head:
            self.branches = [*self.branches[-3:], head]
            self.counts["operations"] += 1

    def written(self, parent, place, kind):
        """Return a commit that adds a clean line, a defect, or a defect beside a clean line."""
        files, number = self.world.files(parent), next(self.numbers)
        new = {"clean": [f"clean {number}"], "defect": [f"BUG {number}"]}
        lines = new.get(kind, [f"clean {number}", f"BUG {number}"])
        if place >= 2 * SLOTS:
            return self.world.commit(parent, {f"new{number}.txt": tuple(lines)})
        path = list(FILES)[place % 2]
        at = files[path].index(f"{path} {place // 2}.1")
        return self.world.commit(parent, {path: (*files[path][:at], *lines, *files[path][at:])})

    KINDS = st.sampled_from(["clean", "defect", "both"])
    PLACES = st.integers(0, 2 * SLOTS + 3)

    @initialize(commits=st.lists(st.tuples(PLACES, KINDS), min_size=1, max_size=3))
    def begin(self, commits):
        head = self.world.trunk
        for place, kind in commits:
            head = self.written(head, place, kind)
        self.start(head)

    @rule(pick=PICK, place=PLACES, kind=KINDS, where=st.sampled_from(["on", "on", "above", "new"]))
    def commit(self, pick, place, kind, where):
        head = self.written(self.world.trunk if where == "new" else self.branch(pick), place, kind)
        self.move(pick, head) if where == "on" else self.start(head)

    @rule(pick=PICK, amend=st.booleans(), then_review=st.booleans())
    def fix(self, pick, amend, then_review):
        head = self.branch(pick)
        files = self.world.files(head)
        if found := defects(files):
            edits = {
                path: tuple(line for line in files[path] if line not in found)
                for path, _ in found.values()
            }
            amend = amend and head in self.world.commits(head)
            self.move(pick, self.world.commit(head, edits, amend=amend))
            if then_review:
                self.review(pick, "line", "first")

    @rule(pick=PICK, which=PICK)
    def split(self, pick, which):
        self.start(self.some_commit(self.branch(pick), which))

    @rule(pick=PICK, source=PICK, which=PICK, onto_trunk=st.booleans())
    def cherry_pick(self, pick, source, which, onto_trunk):
        if commit := self.some_commit(self.branch(source), which):
            onto = self.world.trunk if onto_trunk else self.branch(pick)
            head = self.world.pick(onto, commit)
            self.start(head) if onto_trunk else self.move(pick, head)

    @rule(pick=PICK, back=st.integers(0, 3), from_trunk=st.booleans())
    def revert(self, pick, back, from_trunk):
        head = self.world.trunk if from_trunk else self.branch(pick)
        if commits := self.world.commits(head, since_adoption=True):
            reverted = self.world.revert(head, commits[-1 - back % len(commits)])
            self.start(reverted) if from_trunk else self.move(pick, reverted)

    @rule(pick=PICK, how=st.sampled_from(["squash", "rebase", "merge trunk"]), keep=st.booleans())
    def rewrite(self, pick, how, keep):
        head, world = self.branch(pick), self.world
        if world.commits(head):
            if how == "merge trunk":
                head = world.merge(head, world.trunk)
            else:
                head = world.squash(head) if how == "squash" else world.rebase(head)
            self.start(head) if keep else self.move(pick, head)

    @rule(pick=PICK, other=PICK)
    def merge(self, pick, other):
        self.move(pick, self.world.merge(self.branch(pick), self.branch(other)))

    @rule(
        pick=PICK,
        located=st.sampled_from(["line", "file", "nowhere", "elsewhere"]),
        key=st.sampled_from(["first", "second"]),
    )
    def review(self, pick, located, key):
        """The reviewer reports each defect only the first time, and rules honestly."""
        head, world = self.branch(pick), self.world
        merged = world.merged(head)
        if merged is None or not world.commits(head):
            return
        present = defects(world.files(head))
        brought = self.brought(merged)
        places = {"file": lambda path, line: (path, None), "line": lambda *place: place}
        places |= {"nowhere": lambda *_: (None, None), "elsewhere": lambda *_: ("README", 1)}
        new = {text: places[located](*present[text]) for text in brought - self.reported}
        shown = world.review(head, key, new, upholds=brought)
        self.reported |= brought
        self.counts["reviews"] += 1
        assert shown == net(world.files(world.trunk), merged), "4: the diff is not the merge"
        if not brought:
            assert world.passes(head), f"2: clean code is denied: {world.explain(head)}"
            self.counts["passes"] += 1

    @rule(pick=PICK, style=st.sampled_from(STYLES), review=st.booleans())
    def land(self, pick, style, review):
        if review:
            self.review(pick, "line", "first")
        head, world = self.branch(pick), self.world
        merged = world.merged(head)
        if merged is not None and world.commits(head) and world.passes(head):
            if world.land(head, style, merged):
                assert world.passes(world.trunk), f"3: {style}: {world.explain(world.trunk)}"
                self.counts[f"landings by {style}"] += 1
                self.trunk_stays_covered()

    @rule()
    def trunk_stays_covered(self):
        assert self.world.passes(self.world.trunk) or not self.world.landed
        assert self.world.gaps() == [], "3: a landed round is no longer covered"

    @invariant()
    def no_known_defect_passes(self):
        for head in set(self.branches):
            merged = self.world.merged(head)
            holds = self.brought(self.world.files(head) if merged is None else merged)
            if merged is not None and holds & self.reported and self.world.commits(head):
                assert not self.world.passes(head), "1: a reported defect passes"
                self.counts["denials"] += 1

    def brought(self, merged):
        """Return the defects that a merge would bring to trunk."""
        return defects(merged).keys() - defects(self.world.files(self.world.trunk)).keys()


def run(new_world, histories, steps, seed=0):
    """Run that many histories, and return how often each thing happened in them."""
    machine = type("Machine", (Histories,), {"new_world": new_world, "counts": Counter()})
    shrink = [Phase.shrink] if os.environ.get("TEST_SHRINK") else []
    limits = settings(
        max_examples=histories,
        stateful_step_count=steps,
        phases=[Phase.generate, *shrink],
        derandomize=False,
    )
    run_state_machine_as_test(seeded(seed)(machine), settings=limits)
    print(dict(machine.counts))
    return machine.counts
