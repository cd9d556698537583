"""Large repositories with real receipts, written through git fast-import."""

import random
import subprocess
import uuid
from pathlib import Path

from nicely import __version__
from nicely.check.history import GitHistory
from nicely.gate import index
from nicely.gate.policy import BUILT_IN_RUBRICS
from nicely.git.repo import Repo
from nicely.receipts import lines
from nicely.receipts.types import (
    Answer,
    Authorship,
    Circumstances,
    Cost,
    Paths,
    Pointer,
    Review,
    RubricVerdict,
)
from nicely.store import signing
from nicely.store.notes import Notes
from nicely.tests.rigs.project import NOTES, Clone, adopted

ROUND = 10
FILES = 400
_WHO = "Dev <dev@example.com>"
_START = 1_600_000_000


def history(folder: Path, commits: int, *, squash: bool = False) -> Clone:
    """A published trunk of passing rounds, each of ten commits by two sessions."""
    # Git walks by date, so commits that were dated in the future would slow every later fetch.
    work = Clone(adopted(folder, env={"GIT_COMMITTER_DATE": f"{_START} +0000"}).path)
    _receipts(work, _rounds(work, "refs/heads/main", commits // ROUND, ROUND, squash=squash))
    work.sh(f"git push -q origin main {NOTES}; git switch -qC topic main")
    work.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    work.sh("git -C ../remote.git gc -q")
    return work


def branch(work: Clone, name: str, commits: int) -> None:
    """Switch to a new branch that holds one recorded, reviewed and published round."""
    work.sh(f"git switch -q main; git branch {name}")
    _receipts(work, _rounds(work, f"refs/heads/{name}", 1, commits))
    work.sh(f"git switch -q {name}")
    work.nicely("push")


def signed_commits(folder: Path, commits: int) -> Clone:
    """For the baseline: commits that stock Git signed with an SSH key."""
    folder.mkdir()
    work = Clone(folder)
    work.sh(
        "git init -q; ssh-keygen -q -t ed25519 -N '' -f .git/key;"
        'echo "dev@example.com $(cat .git/key.pub)" > .git/signers;'
        "git config gpg.format ssh; git config user.signingKey $PWD/.git/key;"
        "git config gpg.ssh.allowedSignersFile $PWD/.git/signers;"
        f"for n in $(seq {commits}); do git commit -qS --allow-empty -m $n; done"
    )
    return work


def blocked(folder: Path, reviews: int, *, piling_up: bool) -> Clone:
    """A published branch on which each commit was followed by a real review that blocks.

    Either every review upholds the one defect, or each commit adds another to the pile.
    """
    work = adopted(folder)
    for number in range(reviews):
        work.session(f"change f{number % 20}.txt '{'BUG' * (piling_up or not number)} {number}.'")
        work.review(code=1)
    work.nicely("push")
    return work


def chained(folder: Path, rounds: int) -> Clone:
    """A published branch on which each commit is a round of its own, with a real review."""
    work = history(folder, 1000)
    work.sh("git switch -qc chain main")
    for number in range(rounds):
        work.session(f"change src/m{number % 20}/new.txt 'Line {number}.'")
        work.review()
    work.nicely("push")
    return work


def with_path_entries(folder: Path, entries: int) -> Clone:
    """On a reviewed 20-commit branch, under a policy with folders, globs and suffixes to match."""
    work = history(folder, 1000)
    forms = ("lib/p{}/", "src/m{}/*.sql", "*.ext{}", "src/*/gen{}_[a-z]*.txt")
    lists = ([forms[n % 4].format(n // 4)] for n in range(entries))
    work.on_trunk(paths=[{"match": match, "reviews": 2 * (len(match[0]) % 2)} for match in lists])
    work.sh("git switch -q main; git pull -q")
    branch(work, "small", 20)
    return work


def wide(folder: Path, files: int) -> Clone:
    """A checkout with ten files in each folder, and ten such folders in each above them."""
    work = adopted(folder)
    listed = (
        _file(f"d{n // 100}/e{n // 10 % 10}/{n}.txt", f"File {n}\n" * 40) for n in range(files)
    )
    start = _header("refs/heads/main", 0, "Files") + f"from {work.sha('main')}\n"
    _import(work, [start, *listed])
    work.sh("git push -q origin main; git switch -qC topic main")
    work.session("change d0/e0/0.txt")
    return work


def _rounds(work: Clone, ref: str, count: int, size: int, squash: bool = False) -> list[list[str]]:
    """Each round's base, then its commits. Once squashed, those are on no branch."""
    chance, script, rounds = random.Random(count * size), [], []
    start = max(int(work.sh(f"git log -1 --format=%ct {ref}")) - _START, 0)
    texts: dict[str, list[str]] = {}

    def commit(parent: str, files: list[str]) -> str:
        number = len(script) + 1
        header = _header(ref, start + number, f"Change {number}").replace(
            "\n", f"\nmark :{number}\n", 1
        )
        script.append("".join([header, f"from {parent}\n", *files]))
        return f":{number}"

    tip = work.sha(ref)
    for _ in range(count):
        round, files = [tip], []
        for _ in range(size):
            which = chance.randrange(FILES)
            path = f"src/m{which % 20}/f{which}.txt"
            text = texts.setdefault(path, [f"line {n}\n" for n in range(30)])
            text[chance.randrange(30)] = f"change {len(script)} on {ref}\n"
            files.append(_file(path, "".join(text)))
            round.append(commit(round[-1], files[-1:]))
        tip = commit(tip, files) if squash else round[-1]
        rounds.append(round)
    _import(work, script)
    marks = dict(line.split() for line in (work.path / ".git/marks").read_text().splitlines())
    return [[marks.get(name, name) for name in round] for round in rounds]


def _receipts(work: Clone, rounds: list[list[str]]) -> None:
    """One notes commit for each session and each review, as real use makes them."""
    repo, signer, script = Repo.open(work.path), signing.signer(), []
    history, none = GitHistory(repo, Notes(repo.objects, None)), Paths(listed=[], total=0)
    published = work.sha(NOTES)
    common = {"key": signer.key, "harness_version": __version__}
    verdicts = [RubricVerdict(rubric=name, verdict="approve") for name in BUILT_IN_RUBRICS]
    for base, *commits in rounds:
        notes, half = {}, len(commits) // 2
        for part in (commits[:half], commits[half:]):
            session = str(uuid.uuid4())
            script.append(_header(NOTES, len(script), "Record authors"))
            for commit in part:
                fields = {"capture": "launcher", "replaces": [], "drops": [], "carried": []}
                author = Authorship(
                    commit=commit, session=session, harness="claude", **common, **fields
                )
                notes[commit] = lines.sign(author, signer).line
                script.append(_note(commit, [notes[commit]]))
        review = Review(
            **common,
            **dict.fromkeys(("rubrics_digest", "context_digest", "description_digest")),
            commit=commits[-1],
            base=base,
            base_named=False,
            tree=history.tree(commits[-1]),
            commits=commits,
            session=str(uuid.uuid4()),
            harness="shell",
            source="startup",
            completed=True,
            shortfalls=[],
            nicely=__version__,
            rubrics=list(BUILT_IN_RUBRICS),
            answer=Answer(summary="No defect. " * 20, verdicts=verdicts, findings=[], rulings=[]),
            dropped=0,
            cost=Cost(usd=0.25, input_tokens=40_000, output_tokens=900),
            saw=[],
            circumstances=Circumstances(
                **dict.fromkeys(("merged", "part")),
                **dict.fromkeys(("late", "idle_commits"), False),
                made_at=_START,
                target=base,
                diff_from=history.tree(base),
                code=["0" * 64] * 2,
                asked=[],
                excluded=none,
                unreadable=none,
                receipt_set=published,
            ),
        )
        line = lines.sign(review, signer).line
        script += [
            _header(NOTES, len(script), "Record a review"),
            _note(commits[-1], [notes[commits[-1]], line]),
        ]
        pointer = lines.sign(Pointer(commit=review.commit, key=signer.key), signer).line
        whole = index.change_key(history, history.tree(base), review.tree)
        script += [_note(key, [pointer]) for key in {whole, index.commit_key(history, commits[-1])}]
    script.insert(1, f"from {published}\n")
    _import(work, script)


def _header(ref: str, number: int, message: str) -> str:
    return (
        f"commit {ref}\ncommitter {_WHO} {_START + number} +0000\ndata {len(message)}\n{message}\n"
    )


def _file(path: str, text: str) -> str:
    return f"M 100644 inline {path}\ndata {len(text)}\n{text}\n"


def _note(key: str, note: list[bytes]) -> str:
    folder = f"{key[:2]}/{key[2:4]}" if len(key) > 40 else key[:2]
    return _file(f"{folder}/{key[-38:]}", lines.join(note).decode())


def _import(work: Clone, script: list[str]) -> None:
    argv = ["git", "fast-import", "--quiet", "--export-marks=.git/marks"]
    subprocess.run(argv, cwd=work.path, input="".join(script).encode(), check=True)
