"""Times the installed CLI beside its baselines, and prints a Markdown table.

Arguments name the sections to run. BENCH_FOLDER keeps the large repositories between runs.
"""

import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import agents
import histories
from timing import Job, at_most, faster, medians, row, within

from nicely.tests.rigs import forges
from nicely.tests.rigs.project import TESTDATA, Clone, adopted

TOP = Path(os.environ.get("BENCH_FOLDER") or tempfile.mkdtemp(prefix="nicely-bench-"))
FLOOR = Job(Clone(TOP), [sys.executable, str(Path(__file__).with_name("floor.py"))])
# A child's peak memory starts at its parent's, so a small parent measures it.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def job(clone: Clone, line: str, **options) -> Job:
    return Job(clone, shlex.split(line), **options)


def beside_floor(work: str, timed: Job, goal: float | None = None, runs: int = 11) -> None:
    floor, ms = medians(FLOOR, timed, runs=runs)
    at_most(work, ms, floor, "the floor", goal)


def fresh(name: str) -> Path:
    shutil.rmtree(TOP / name, ignore_errors=True)
    return TOP / name


@cache
def noted(commits: int, squash: bool = False) -> Clone:
    """On a reviewed 20-commit branch off that much noted history."""
    name = f"{'squashed' if squash else 'history'}-{commits}"
    if not (TOP / name / "built").exists():
        print(f"Building {name}", file=sys.stderr)
        histories.branch(histories.history(fresh(name), commits, squash=squash), "small", 20)
        (TOP / name / "built").touch()
    return Clone(TOP / name / "work")


@cache
def stock_ms_a_commit() -> float:
    signed = histories.signed_commits(fresh("signed"), 1000)
    assert signed.sh("git log -1 --format=%G?") == "G"
    ms = job(signed, "git log --format=%G?")()
    row("*Stock Git*, 1,000 signed commits", ms, "baseline")
    return ms / 1000


def start() -> None:
    row("*The floor*", medians(FLOOR)[0], "baseline")
    work = noted(1000)
    for line in ("--version", "--help"):
        beside_floor(f"`{line}`", job(work, f"nicely {line}"))


def finish() -> None:
    jobs = [job(noted(commits), "nicely finish") for commits in (1000, 100_000)]
    floor, small, large = medians(FLOOR, *jobs, runs=21)
    at_most("`finish`, 20 commits", small, floor, "the floor", 1.3)
    at_most("The same on 100,000 commits of history", large, small, "that on 1,000", 1.15)
    long = histories.history(fresh("long"), 1000)
    histories.branch(long, "long", 1000)
    faster(
        "`finish`, 1,000 commits",
        medians(job(long, "nicely finish"))[0],
        1000 * stock_ms_a_commit(),
        20,
    )


def fewer_reviews() -> None:
    chain = histories.chained(fresh("chain"), 50)
    beside_floor("`finish`, a chain of 50 rounds", job(chain, "nicely finish"), 1.5, runs=21)
    entries = histories.with_path_entries(fresh("entries"), 1000)
    beside_floor("`finish`, 1,000 path entries", job(entries, "nicely finish"), 1.5, runs=21)
    chain.on_trunk(carry_approval=True)
    chain.sh("git pull -q --rebase origin main")
    beside_floor("`finish`, that chain carried through a rebase", job(chain, "nicely finish"))


def branches() -> None:
    work = histories.history(fresh("branches"), 1000)
    for number in range(50):
        work.sh(f"git switch -qc b{number} main~{10 * (number % 5)}")
        word = "BUG" if number % 5 == 1 else "Line"
        work.session(
            "; ".join(f"change src/m{n}/b{number}.txt '{word} {number}.{n}'" for n in range(3))
        )
        if number % 5:
            work.review(code=None)
    beside_floor("`status`, 50 branches", job(work, "nicely status"), 2, runs=21)


def stops() -> None:
    work = agents.with_stopping_agent(histories.wide(fresh("wide"), 1000))

    def each_stop(options: str) -> float:
        return float(work.sh(f"nicely author claude {options} 2>/dev/null", code=None))

    loop = "--until-finished --review-command reviewer"
    plain, ours = medians(lambda: each_stop(""), lambda: each_stop(loop), runs=3)
    added = ours - plain
    row(
        "A stop with nothing new to review",
        ours,
        f"{added:.1f} ms added",
        "at most 20 ms",
        added <= 20,
    )


def audit() -> None:
    jobs = [job(noted(commits), "nicely audit") for commits in (10_000, 100_000)]
    small, large = medians(*jobs, runs=3)
    faster("`audit`, 100,000 commits", large, 100_000 * stock_ms_a_commit(), 50)
    at_most("The same", large, small, "that of 10,000", 11)
    peak = int(noted(100_000).sh(shlex.join([sys.executable, "-c", PEAK, "nicely", "audit"])))
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    row("The same", large, f"{megabytes:.0f} MB at its peak", "under 300 MB", megabytes < 300)
    (squashed,) = medians(job(noted(10_000, squash=True), "nicely audit"), runs=3)
    faster(
        "`audit`, 10,000 commits landed as 1,000 squashes", squashed, 10_000 * stock_ms_a_commit()
    )


def reading() -> None:
    work, file = noted(100_000), "src/m7/f7.txt"
    beside_floor("`log`, on 100,000 commits", job(work, "nicely log main"), 1.3)
    beside_floor("`show`, a recent commit there", job(work, "nicely show main~15"), 1.3)
    old = work.sha("main~90005")
    beside_floor("`show`, one 90,000 commits back", job(work, f"nicely show {old}"), 1.3, runs=5)
    floor, plain, ours = medians(
        FLOOR, job(work, f"git blame {file}"), job(work, f"nicely blame {file}"), runs=5
    )
    at_most("`blame` there", ours, plain + 1.3 * floor, "`git blame` plus 1.3 floors", 1)


def signoff() -> None:
    small, large = noted(1000), noted(100_000)
    beside_floor("`signoff`, warm, on 1,000 commits", job(small, "nicely signoff"))
    few, many = medians(job(small, "nicely signoff"), job(large, "nicely signoff"))
    at_most("The same on 100,000", many, few, "that on 1,000", 1.3)

    def fresh_signoff(work: Clone, options: str) -> Job:
        def clone_again() -> None:
            shutil.rmtree(work.path.with_name("ci"), ignore_errors=True)
            work.clone("ci", options)

        line = f"nicely signoff --commit {work.sha('small')}"
        return job(Clone(work.path.with_name("ci")), line, before=clone_again)

    for name, options in (
        ("a fresh clone", "--branch small"),
        ("the workflow's clone", "--bare --single-branch --no-tags --filter=blob:none"),
    ):
        few, many = medians(fresh_signoff(small, options), fresh_signoff(large, options), runs=3)
        at_most(f"`signoff` in {name}, 100,000 commits", many, few, "that on 1,000", 2)


def blockers() -> None:
    for piling_up, how in ((False, "one finding"), (True, "a new finding each")):
        few, many = (
            histories.blocked(fresh(f"blocked-{reviews}"), reviews, piling_up=piling_up)
            for reviews in (20, 200)
        )
        small, large = medians(*(job(work, "nicely signoff", code=1) for work in (few, many)))
        at_most(f"`signoff`, 200 blocking reviews, {how}", large, small, "that of 20", 3)
        said = [
            line for commit in many.sh("git rev-list main..").split() for line in many.note(commit)
        ]
        answers = sum(
            len(json.dumps(json.loads(line)["receipt"].get("answer", ""))) for line in said
        )
        stored = int(many.sh("du -sk .git").split()[0]) * 1024
        row(
            "The same",
            large,
            f"`.git` is {stored / 1e6:.0f} MB, for {answers / 1e6:.2f} MB of answers",
        )


def authoring() -> None:
    work = adopted(fresh("authoring"))
    stamp = work.path.parent / "stamp"

    def until_started() -> float:
        started = time.time()
        work.sh(f"exec nicely author shell -- touch {stamp}")
        return 1000 * (stamp.stat().st_mtime - started)

    floor, ms = medians(FLOOR, until_started)
    at_most("`author`, until the harness starts", ms, floor, "the floor", 1.3)

    hooked = adopted(fresh("hooked"))
    hooked.nicely("hooks install")
    commits = "for n in $(seq 200); do git commit -q --allow-empty -m $n; done"
    timed = f"touch {stamp}.0; {commits}; touch {stamp}"

    def each(run) -> float:
        run(timed)
        return 1000 * (stamp.stat().st_mtime - stamp.with_suffix(".0").stat().st_mtime) / 200

    plain, *others = medians(
        *(lambda run=run: each(run) for run in (work.sh, work.session, hooked.sh)), runs=5
    )
    for name, ms, goal in zip(
        ("in a session", "with `hooks install`"), others, (2, 8), strict=True
    ):
        row(
            f"A commit {name}",
            ms,
            f"{ms - plain:.1f} ms added",
            f"at most {goal} ms",
            ms - plain <= goal,
        )


def rebase() -> None:
    work = histories.history(fresh("rebase"), 1000)
    histories.branch(work, "long", 200)
    tip = work.sha()

    def move_trunk() -> None:
        work.sh(f"git switch -q main; change moved.txt; git switch -qC long {tip}")

    lines = (
        "git rebase -q main",
        "nicely author shell -- true",
        "nicely author shell -- git rebase -q main",
    )
    plain, empty, ours = medians(*(job(work, line, before=move_trunk) for line in lines), runs=5)
    at_most(
        "A 200-commit rebase in a session",
        ours,
        1.5 * plain + empty,
        "1.5 plain ones plus an empty launch",
        1,
    )


def tool_hooks() -> None:
    for files in (1000, 50_000):
        work = histories.wide(fresh("wide"), files)
        agent = agents.TimedAgent(work)
        status = Job(work, ["git", "--no-optional-locks", "status", "--porcelain"])
        plain, edit, shell = medians(status, agent.edit, agent.shell, runs=21)
        size = f"{files:,} files"
        within(f"Both hooks of an edit tool, {size}", edit, 10)
        if files == 1000:
            within(f"Both hooks of a shell command, {size}", shell, 35)
        else:
            at_most(f"Both hooks of a shell command, {size}", shell, plain, "`git status`", 3)


def recording() -> None:
    work = histories.wide(fresh("wide"), 1000)
    agent = agents.TimedAgent(work)
    for number in range(2000):
        (agent.shell if number % 2 else agent.edit)()
    work.sh("git commit -qam Work")
    started = time.perf_counter()
    peak = int(work.sh(shlex.join([sys.executable, "-c", PEAK, "nicely", "log"]))) / 1024
    ms = 1000 * (time.perf_counter() - started)
    within("Recording 2,000 tool calls", ms, 2000)
    row("The same", ms, f"{peak:.0f} MB at its peak", "at most 150 MB", peak <= 150)
    assert all(work.writers(agent.files[0], "-L 200,").values())
    beside_floor("`log`, the next time", job(work, "nicely log"))


def review() -> None:
    for files in (100, 50_000):
        work = histories.wide(fresh("wide"), files)
        work.review("--approve --run 'reviewer --approve < ../stdin > $HOME/answer'")
        plain = job(
            work,
            "git worktree add -q --detach ../extra",
            before=lambda work=work: work.sh("rm -rf ../extra; git worktree prune"),
        )
        ours = job(work, f"nicely review shell --again -- cat {Path.home()}/answer")
        floor, checkout, ms = medians(FLOOR, plain, ours, runs=5)
        at_most(
            f"`review`, own share, {files:,} files",
            ms,
            checkout + 2 * floor,
            "`git worktree add` plus 2 floors",
            1,
        )


def pulls() -> None:
    with forges.start("github", live=False) as world:
        user = world.user("dev")
        repo = world.repository(user)
        work = adopted(
            fresh("pulls"),
            repo.url_for(user),
            world.env(user),
            posting=True,
            publishers=[user.identity],
        )
        work.session("change a.txt")
        work.nicely("push")
        number = repo.open_pull(user, "topic")
        work.review(options=f"--pr {number} --post")
        for index in range(999):
            repo.comment(user, number, f"Remark {index}")
        work.sh("git push -q origin $(seq -f topic:refs/heads/b%g 199)")
        for index in range(199):
            repo.open_pull(user, f"b{index + 1}", draft=True)
        watch = "nicely watch shell --once -- reviewer"
        work.sh(watch)
        for name, line in (
            ("`records`, 1,000 comments", f"nicely records {number}"),
            ("`watch --once`, idle, 200 open", watch),
        ):
            floor, ms = medians(FLOOR, job(work, line, before=world.reset), runs=5)
            asked = [request for request in world.requests() if ".git/" not in request.path]
            row(name, ms, f"{ms / floor:.1f}x the floor, {len(asked)} API requests")


def others() -> None:
    for commits in (1000, 100_000):
        for line in ("sync", "push", f"export {TOP}/bundle", "take", "doctor", "trust", "adopt"):
            beside_floor(
                f"`{line.split()[0]}`, on {commits:,} commits",
                job(noted(commits), f"nicely {line}"),
                runs=3,
            )


def main() -> None:
    (TOP / "home").mkdir(parents=True, exist_ok=True)
    (TOP / "home/.gitconfig").write_text(
        "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"
        "[gc]\nauto = 0\n"
    )
    path = os.pathsep.join(
        [str(Path(sys.executable).parent), str(TESTDATA / "bin"), os.environ["PATH"]]
    )
    os.environ.clear()
    os.environ.update(HOME=str(TOP / "home"), PATH=path, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
    print("| Work | ms | Measured | Goal | |\n|---|--:|---|---|---|")
    for section in (
        start,
        finish,
        fewer_reviews,
        branches,
        stops,
        audit,
        reading,
        signoff,
        blockers,
        authoring,
        rebase,
        tool_hooks,
        recording,
        review,
        pulls,
        others,
    ):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()


keep = "BENCH_FOLDER" in os.environ
try:
    main()
finally:
    if not keep:
        shutil.rmtree(TOP)
