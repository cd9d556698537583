"""Three sessions and a person edit one checkout in turn, against who really wrote each line.

Every new line is unique. TEST_SOAK=1 runs many more seeds.
"""

import os
import random

import pytest

from nicely.tests.rigs.agents import Agent

pytestmark = pytest.mark.soak
SEEDS = range(120 if os.environ.get("TEST_SOAK") else 6)
STEPS = {"edit": 12, "stage": 2, "commit": 4, "stash": 1, "discard": 1, "rename": 1, "rewrite": 1}


class Checkout:
    def __init__(self, work, seed):
        self.work, self.chance, self.wrote, self.stashed = work, random.Random(seed), {}, False
        names = {"one": "claude", "two": "codex", "three": "claude"}
        self.agents = {name: Agent(work, name, harness) for name, harness in names.items()}

    def run(self, command):
        """Have anyone run a command."""
        agent = self.chance.choice([*self.agents.values(), None])
        print(agent and agent.session, command)
        (agent.shell if agent else self.work.sh)(command)

    def file(self):
        return self.chance.choice(sorted(file.name for file in self.work.path.glob("*.txt")))

    def edit(self):
        chance, who = self.chance, self.chance.choice([*self.agents, None])
        name = self.file() if chance.random() < 0.9 else f"new{len(self.wrote)}.txt"
        file = self.work.path / name
        lines = file.read_text().splitlines() if file.exists() else []
        new = [f"text{len(self.wrote) + n}" for n in range(chance.choice([0, 1, 1, 2, 3]))]
        self.wrote |= dict.fromkeys(new, who)
        at = chance.randint(0, len(lines))
        lines[at : at + chance.choice([0, 0, 1])] = new + chance.choice([[], [], [""], ["}"]])
        text, by_tool = "".join(f"{line}\n" for line in lines), chance.random() < 0.5
        print(who, "tool" if by_tool else "shell", name, lines)
        if who and by_tool:
            self.agents[who].write(name, text)
        else:
            (self.agents[who].shell if who else self.work.sh)(f"printf %s '{text}' >{name}")

    def stage(self):
        self.run(f"git add {self.file()}")

    def commit(self):
        self.run(
            f"git add {self.chance.choice(['-A', '-u', '--'])}; git commit -qm Work --allow-empty"
        )

    def stash(self):
        if self.stashed:
            self.commit_all()
            self.run("git stash pop -q || { git reset -q --hard; git stash drop -q; }")
        else:
            self.run("git stash -qu")
        self.stashed = bool(self.work.sh("git stash list"))

    def discard(self):
        self.run(f"git checkout -q -- {self.file()} || :")

    def rename(self):
        self.run(f"mv {self.file()} moved{self.chance.randrange(10**6)}.txt")

    def rewrite(self):
        if int(self.work.sh("git rev-list --count origin/main..")) > 1:
            self.run(
                self.chance.choice(
                    [
                        "git add -A; git commit -qm Again --amend",
                        "git reset -q --soft HEAD~2; git commit -qm Both",
                    ]
                )
                + " --allow-empty"
            )

    def commit_all(self):
        self.run("git add -A; git commit -qm Everything --allow-empty")


@pytest.mark.parametrize("seed", SEEDS)
def test_no_writer_is_missed_and_each_line_is_rightly_named(work, seed):
    work.on_trunk("seq -f 'first%g' 8 >a.txt; seq -f 'second%g' 8 >b.txt")
    work.sh("git pull -q origin main")
    work.nicely("hooks install")
    checkout = Checkout(work, seed)
    if seed % 2:  # then no commit is recorded, only edits
        work.sh(": >.git/nicely/hook")
    for step in checkout.chance.choices(list(STEPS), STEPS.values(), k=30):
        getattr(checkout, step)()
        if checkout.chance.random() < 0.1:
            work.nicely("log")
    checkout.commit_all()
    named = {}
    for file in work.path.glob("*.txt"):
        named |= {text: who for text, who in work.writers(file).items() if text.isalnum()}
    truth = {text: set(filter(None, [checkout.wrote.get(text)])) for text in named}
    assert named == truth
    assert set().union(*truth.values()) <= work.authors()
