"""A repository on a forge that has adopted nicely, and the people and the CI around it."""

import itertools
import json
import os

from nicely.tests.rigs.project import NOTES, adopted

CONTEXT = "nicely/signoff"


class Team:
    """Alice maintains and publishes, in the clone `work`. Bob opens the pull requests."""

    def __init__(self, world, folder, private=False, **policy):
        self.world, self.folder = world, folder
        self.alice, self.bob, self.bot = world.user("alice"), world.user("bob"), world.app("ci")
        self.repo = world.repository(self.alice, writers=[self.bob, self.bot], private=private)
        policy = {"posting": True, "publishers": [self.alice.identity, self.bot.identity]} | policy
        self.work = adopted(folder, self.repo.url_for(self.alice), world.env(self.alice), **policy)
        self.log = folder / "requests.jsonl"
        self.log.touch()
        self._names = (f"clone{n}" for n in itertools.count())

    def propose(self, script="change a.txt", branch="topic", *, reviewed=False, **pull):
        """Write a branch in one session, publish it, and return its pull request's number."""
        self.work.sh(f"git switch -q --no-track -C {branch} origin/{pull.get('target', 'main')}")
        self.work.session(script)
        if reviewed:
            self.work.review()
        self.work.nicely("push")
        return self.repo.open_pull(self.bob, branch, **pull)

    def amend(self, number, script):
        self.work.session(script)
        self.work.nicely("push -- --force-with-lease")
        self.repo.await_head(number, self.work.sha())

    def fork(self, name="carol"):
        """An outsider's fork, and their clone of it on the branch `theirs`."""
        user = self.world.user(name)
        fork = self.repo.fork(user)
        clone = self.clone(url=fork.url_for(user)).as_user(name).using(**self.world.env(user))
        clone.sh("git switch -qc theirs")
        return user, fork, clone

    def clone(self, options="", url=None):
        return self.work.clone(next(self._names), options, url)

    def ci(self, options="--depth 1", **event):
        """A fresh clone as a job gets it: no login in its URL, no key, and the bot's token."""
        job = self.clone(options)
        job.sh(f"git remote set-url origin {self.repo.url}")
        job = job.as_user("ci").using(CI="true", **self.world.env(self.bot))
        return self.during(job, **event) if event else job

    def during(self, job, *, pull=None, head, branch="topic", queue=False):
        """With this forge's variables for a pull request, a merge queue or else a push to trunk."""
        if self.world.kind == "gitlab":
            if pull is None:
                return job.using(GITLAB_CI="true", CI_COMMIT_SHA=head, CI_COMMIT_BRANCH="main")
            return job.using(
                GITLAB_CI="true",
                CI_MERGE_REQUEST_IID=pull,
                CI_MERGE_REQUEST_EVENT_TYPE="merged_result",
                CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=head,
                CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=branch,
            )
        name, payload = "push", {}
        if queue:
            ref = f"refs/heads/gh-readonly-queue/main/pr-{pull}-{head}"
            group = {"head_sha": head, "head_ref": ref, "base_ref": "refs/heads/main"}
            name, payload = "merge_group", {"merge_group": group}
        elif pull:
            sides = {"head": {"sha": head, "ref": branch}, "base": {"ref": "main"}}
            name, payload = "pull_request_target", {"pull_request": {"number": pull, **sides}}
        (file := self.folder / f"event-{os.urandom(4).hex()}.json").write_text(json.dumps(payload))
        return job.using(
            GITHUB_EVENT_NAME=name,
            GITHUB_EVENT_PATH=file,
            GITHUB_SHA=head,
            GITHUB_REF="refs/heads/main",
        )

    def post(self, number, reviewer="", options="", code=0, clone=None):
        clone = clone or self.work
        return clone.review(f"--log {self.log} {reviewer}", f"--pr {number} --post {options}", code)

    @property
    def asked(self):
        """The requests that reviewers got through `post` and `watch`."""
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def watch(self, options="", reviewer="", code=0):
        line = f"watch shell --once --json {options} -- reviewer --log {self.log} {reviewer}"
        return [(e["pull"], e["state"]) for e in self.work.nicely(line, code=code).json["events"]]

    def reasons(self, number, code=1):
        report = self.work.nicely(f"records {number} --json", code=code).json
        assert (report["review_safe"], report["merge_eligible"]) == (not code, False)
        return " ".join(report["reasons"])

    def records(self, number):
        return [c for c in self.repo.comments(number) if c["body"].startswith("<!-- nicely:record")]

    def inlines(self, number):
        return [(c["path"], c["line"]) for r in self.repo.reviews(number) for c in r["inlines"]]

    def states(self, sha=None, context=CONTEXT):
        statuses = self.repo.statuses(sha or self.work.sha())
        return [status["state"] for status in statuses if status["context"] == context]

    def receipt_set(self):
        return self.work.sh(f"git ls-remote origin {NOTES}")[:40]
