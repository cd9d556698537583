"""Who will review. Whatever is known to void a review is refused here, before it costs anything."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from nicely import __version__, harnesses
from nicely.capture import identity
from nicely.capture.journal import SHELL, Session
from nicely.check.report import Report
from nicely.gate import counting, paths, rules
from nicely.gate.case import Case, Round
from nicely.gate.chains import ReviewedRound
from nicely.gate.policy import FILE
from nicely.gate.standards import Policies
from nicely.gate.verdict import Action, Remedy, Verdict
from nicely.review.result import awaits_a_reviewer
from nicely.review.reviewer import ReviewOptions
from nicely.system.errors import Denied, NicelyError, Unavailable, UsageError
from nicely.ui import remedies

_WITH_A_COMMAND = "nicely review shell -- COMMAND"


def admit(report: Report, options: ReviewOptions, key: str) -> Session:
    """Return the reviewer. A harness's session ID is left for its start hook to report."""
    case = report.verdict.case
    another = remedies.command(rules.another_review(case), report.snapshot)
    name = options.harness or (SHELL if options.command else _installed(case, options))
    harness = None if name == SHELL else harnesses.reviewer(name)
    if name != SHELL and options.command:
        raise UsageError("usage", f"Only the `shell` reviewer takes a command; {name} does not.")
    if options.budget_usd is not None and not (harness and harness.enforces_budget):
        message = f"{name} cannot enforce --budget-usd. Limit it with --timeout, or use claude."
        raise UsageError("budget", message)
    if options.model and name == SHELL:
        raise UsageError("usage", "The `shell` reviewer takes no --model.")
    if name != SHELL and not harness:
        raise UsageError("author-only", f"{name} cannot be isolated as a reviewer.", another)
    lacks = report.verdict.rounds[-1].lacks
    is_owner = any(case.policy.keys.get(key) in owners for owners, _ in lacks.owners)
    if key not in case.policy.keys:
        raise _not_enrolled(report, key)
    for flaw in (
        *counting.reviewer_unauthorized(case, key, name),
        *counting.reviewer_is_author(case, key, None),
    ):
        if not (is_owner and flaw.still_an_owner):
            raise Denied(flaw.rule, flaw.message, another if flaw.field == "harness" else None)
    if not (is_owner or options.again):
        _refuse_if_only_an_owner_helps(report)
    if harness:
        return Session("", name, harness.version())
    if not (options.command or options.person):
        message = "With no command, `shell` asks a person, and that needs a terminal."
        raise UsageError("no-terminal", message, _WITH_A_COMMAND)
    return _shell(report, options)


def admit_for_later(report: Report, options: ReviewOptions, key: str) -> None:
    """Raise what would refuse every review of commits that are still to be made."""
    head, case = report.verdict.head, report.verdict.case
    today = Policies(case.history).in_force(report.snapshot.target.trunk) or case.round.standards
    empty = Case(case.evidence, Round(None, head, "", [], today, today.policy))
    verdict = Verdict(head, empty, [], rounds=[ReviewedRound(head, head, [])])
    admit(replace(report, verdict=verdict), options, key)


def others(report: Report, options: ReviewOptions, key: str, first: Session) -> Iterator[Session]:
    """Yield the other harnesses that could review in the place of `first`, best first."""
    for name in counting.best_harnesses(report.verdict.case):
        if name not in (first.harness, SHELL):
            with contextlib.suppress(NicelyError):
                yield admit(report, replace(options, harness=name), key)


def _not_enrolled(report: Report, key: str) -> Denied:
    policy, message = (
        report.verdict.case.policy,
        f"The reviewer's key is not in trunk's policy: {key}",
    )
    if not _is_proposed(report, key):
        return Denied(
            "reviewer-unauthorized", message, None if policy.distinct_keys else "nicely trust"
        )
    owners = [name for names, _ in paths.needs(policy, [FILE]).owners for name in names]
    message += (
        f"\nYour {FILE} adds it, but it counts only once that change is on trunk. Commit and push "
        f"the change, and have it reviewed with the key {' or '.join(owners or policy.reviewers)}."
    )
    return Denied("reviewer-unauthorized", message, "nicely push")


def _is_proposed(report: Report, key: str) -> bool:
    file = (report.snapshot.repo.root or report.snapshot.repo.git_dir) / FILE
    return file.is_file() and key.encode() in file.read_bytes()


def _refuse_if_only_an_owner_helps(report: Report) -> None:
    """An owner's review is one of those that a round needs, so another's may add nothing."""
    verdict, policy = report.verdict, report.verdict.case.policy
    missing, lacks = verdict.problem("owner-missing"), verdict.rounds[-1].lacks
    approving = {policy.keys[key] for key in policy.approving_keys}
    by_owners = int(any(approving.issuperset(owners) for owners, _ in lacks.owners))
    if missing and lacks.reviews <= by_owners and not awaits_a_reviewer(verdict):
        message = f"{missing.message} A review with your key would add nothing, so none was run."
        step = "ask an owner to review it" if report.snapshot.pull else "push, and ask an owner"
        fix = None if report.snapshot.pull else "nicely push"
        raise Denied(missing.rule, f"{message} Now {step}; --again reviews all the same.", fix)


def _shell(report: Report, options: ReviewOptions) -> Session:
    """Return whose review `shell` would be. Nobody may approve their own work through it."""
    repo, case = report.snapshot.repo, report.verdict.case
    around, wrote = identity.surrounding(repo), {author.session for author in case.authors}
    others = tuple(name for name in counting.best_harnesses(case) if name != SHELL)
    another = (
        remedies.command(Remedy(Action.REVIEW, harnesses=others), report.snapshot)
        if others
        else None
    )
    if identity.unrecorded_agent(around):
        message = (
            "This runs inside an agent whose session is not recorded, so a `shell` review could be"
            " its own. Review with a harness, or from a terminal outside the agent."
        )
        raise Denied("reviewer-is-author", message, another)
    if not options.command and identity.person(repo).id in wrote:
        message = (
            "You made some of these commits by hand in this clone, so you cannot approve them."
        )
        raise Denied("reviewer-is-author", message, another or _WITH_A_COMMAND)
    around = around or [identity.fresh() if options.command else identity.person(repo)]
    worst = max(around, key=lambda session: (session.id in wrote, session.source != "startup"))
    return Session(worst.id, SHELL, __version__, worst.source)


def _installed(case: Case, options: ReviewOptions) -> str:
    """Return the best of the allowed harnesses that can review on this machine."""
    refusals: list[Unavailable] = []
    known = (name for name in counting.best_harnesses(case) if name in harnesses.NAMES)
    able = {name: harness for name in known if (harness := harnesses.reviewer(name))}
    for name in sorted(
        able, key=lambda n: bool(options.budget_usd and not able[n].enforces_budget)
    ):
        try:
            able[name].version()
            return name
        except Unavailable as error:
            refusals.append(error)
    if refusals and SHELL not in case.policy.harnesses:
        raise refusals[0]
    return SHELL
