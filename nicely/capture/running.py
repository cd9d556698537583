"""Running the agent of one launch: once or, with an attendant, for as long as that has work."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nicely import harnesses
from nicely.capture import journal, launcher, pending, snapshots
from nicely.capture.journal import SHELL
from nicely.capture.launcher import Ended
from nicely.capture.snapshots import Event
from nicely.capture.stops import FEEDBACK, Attendant, Reply, Stops
from nicely.git import worktrees
from nicely.git.repo import Repo
from nicely.harnesses.base import Command

_INTERRUPTED = 130
_POLL_SECONDS = 0.05


@dataclass
class Launch:
    repo: Repo
    path: Path
    """Its journal."""
    harness: str
    args: Sequence[str]

    def run(self) -> int:
        hooks = launcher.hooks(self.repo, self.path, self.harness)
        command = launcher.command(self.path, self.harness, self.args, hooks)
        return self._once(command, self.repo.root or self.repo.git_dir, None)[0].code

    def run_attended(self, attendant: Attendant) -> int:
        """Run until the attendant has no more tasks. They go by the stop hook, or by a rerun."""
        args, task = self.args, attendant.begin(self.path)
        with Stops(pending.scratch(self.path)) as stops:
            server = _Server(self, stops, attendant)
            while True:
                ended, event = self._once(self._command(args, task, stops), None, server)
                if ended.code or ended.signalled:
                    return max(ended.code, _INTERRUPTED) if ended.signalled else ended.code
                try:
                    task = attendant.at_stop(event, can_go_on=self._next("") is not None).task
                except KeyboardInterrupt:
                    return _INTERRUPTED
                if task is None or (following := self._next(task)) is None:
                    return 0
                args, task = following, task if self.harness == SHELL else None

    def _next(self, task: str) -> Sequence[str] | None:
        """Return the arguments that give the same agent a task once it has exited, if any can."""
        if self.harness == SHELL:
            return self.args
        sessions = journal.read(self.path).sessions
        return (
            harnesses.get(self.harness).resume(self.args, sessions[-1].id, task)
            if sessions
            else None
        )

    def _command(self, args: Sequence[str], briefing: str | None, stops: Stops) -> Command:
        if (hooks := launcher.hooks(self.repo, self.path, self.harness)) is not None:
            told = harnesses.get(self.harness).briefing(briefing) if briefing else None
            return launcher.command(self.path, self.harness, args, stops.added_to(hooks, told))
        command = launcher.command(self.path, self.harness, args, None)
        file = pending.scratch(self.path) / "feedback.txt"
        file.write_text(f"{briefing}\n" if briefing else "", encoding="utf-8")
        return replace(command, env=command.env | {FEEDBACK: str(file)})

    def _once(
        self, command: Command, folder: Path | None, server: "_Server | None"
    ) -> tuple[Ended, Event | None]:
        """Run the command. `shell` has no tool hooks, so all of it counts as one tool call."""
        repo, launch = self.repo, self.path.stem
        if self.harness != SHELL:
            ended = launcher.run(command, server.serve if server else None)
            where = server.attendant.folder if server else folder
            return ended, snapshots.take(repo, "stop", "", launch, str(where))
        (session,) = journal.read(self.path).sessions
        here, existing = str(repo.root or repo.git_dir), set(worktrees.worktrees(repo).values())
        mentioned = re.findall(r"/\S+", " ".join(self.args))
        snapshots.take(repo, "before", session.id, launch, here, " ".join(mentioned))
        try:
            ended = launcher.run(command, None)
        finally:
            mentioned += map(str, set(worktrees.worktrees(repo).values()) - existing)
            event = snapshots.take(repo, "after", session.id, launch, here, " ".join(mentioned))
        return ended, event


class _Server:
    """Answers the stop hooks of a running agent."""

    def __init__(self, launch: Launch, stops: Stops, attendant: Attendant) -> None:
        self._launch, self._stops, self.attendant = launch, stops, attendant
        self._sessions: set[str] = set()

    def serve(self) -> None:
        for process in self._stops.waiting(_POLL_SECONDS):
            reply = Reply()
            try:
                event = snapshots.of_process(self._launch.repo, process, self._launch.path.stem)
                if event is None or self._is_root(event.session):
                    with launcher.interruptible():
                        reply = self.attendant.at_stop(event, can_go_on=True)
            finally:
                with contextlib.suppress(OSError):
                    self._stops.answer(process, reply)

    def _is_root(self, session: str) -> bool:
        """A subagent may stop too, but its work is not done until its root session stops."""
        if session not in self._sessions:
            self._sessions = {each.id for each in journal.read(self._launch.path).sessions}
        return session in self._sessions
