"""Timing whole commands side by side, and printing each as a ratio to its baseline."""

import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

from nicely.tests.rigs.project import Clone


@dataclass
class Job:
    clone: Clone
    argv: list[str]
    before: Callable[[], object] | None = None
    """Not timed."""
    code: int = 0

    def __call__(self) -> float:
        if self.before:
            self.before()
        quiet = subprocess.DEVNULL
        started = time.perf_counter()
        child = subprocess.Popen(
            self.argv,
            cwd=self.clone.path,
            env=self.clone.environment,
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
        )
        child.wait()
        elapsed = time.perf_counter() - started
        assert child.returncode == self.code, f"{self.argv} exited with {child.returncode}"
        return 1000 * elapsed


def medians(*jobs: Callable[[], float], runs: int = 11, warm: bool = True) -> list[float]:
    """Milliseconds. The jobs take turns, so that a busy moment slows them alike."""
    times = [[job() for job in jobs] for _ in range(runs + warm)][warm:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def row(work: str, ms: float, measured: str, goal: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "**missed**"
    print(f"| {work} | {ms:,.0f} | {measured} | {goal} | {verdict} |", flush=True)


def at_most(work: str, ms: float, baseline: float, name: str, goal: float | None = None) -> None:
    ratio = ms / baseline
    wanted = f"at most {goal:g}x" if goal else ""
    row(work, ms, f"{ratio:.2f}x {name}", wanted, ratio <= goal if goal else None)


def faster(work: str, ms: float, baseline: float, goal: float | None = None) -> None:
    ratio = baseline / ms
    wanted = f"at least {goal:g}x" if goal else ""
    row(work, ms, f"{ratio:.0f}x as fast as stock Git", wanted, ratio >= goal if goal else None)


def within(work: str, ms: float, goal: float) -> None:
    row(work, ms, f"{ms / goal:.2f}x its budget", f"at most {goal:,} ms", ms <= goal)
