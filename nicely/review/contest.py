"""`nicely contest`: dispute a finding. The gate holds until a review rules on it."""

from nicely.check.host import Host
from nicely.check.report import check_again, check_even_offline
from nicely.check.snapshot import Question
from nicely.gate import rules
from nicely.git.repo import Repo
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.types import Contest
from nicely.store import local, signing
from nicely.system import limits, secrets
from nicely.system.errors import Denied, UsageError
from nicely.system.text import plain
from nicely.ui import remedies


def contest(repo: Repo, finding: str, text: str) -> tuple[Signed[Contest], str]:
    """Return the contest, and the command that gets it ruled on."""
    text = plain(secrets.redact(text)).strip()
    if not 0 < len(text) <= limits.CONTEST:
        message = f"Give a reason of at most {limits.show(limits.CONTEST)} with -m."
        raise UsageError("usage", message)
    report = check_again(check_even_offline(Host(repo), Question()).snapshot, afresh=True)
    prefix = finding.strip().lower()
    case = report.verdict.case
    matches = [id for id in report.verdict.findings if len(prefix) >= 4 and id.startswith(prefix)]
    if len(matches) != 1:
        message = f"`{finding}` names no one finding of this round."
        raise UsageError("no-such-finding", message, "nicely finish")
    signer = signing.signer()
    if signer.key not in case.entitled:
        message = "Only an author of the round or an enrolled reviewer can contest."
        raise Denied("not-entitled", message)
    receipt = Contest(
        commit=case.round.head,
        key=signer.key,
        first=case.round.commits[0],
        finding=matches[0],
        text=text,
        saw=sorted(signed.id for signed in case.reviews),
    )
    signed = lines.sign(receipt, signer)
    places = {commit: {signed.line} for commit in (receipt.commit, receipt.first)}
    local.add(repo, places, f"Record a contest of {receipt.commit}")
    return signed, remedies.command(rules.another_review(case), report.snapshot)
