"""`nicely contest`: dispute a finding. The gate holds until a review rules on it."""

from nicely.check.snapshot import Host, Question, Survey
from nicely.gate import rules
from nicely.git.repo import Repo
from nicely.receipts import lines
from nicely.receipts.lines import Signed
from nicely.receipts.types import Contest
from nicely.store import local, signing
from nicely.system import limits, secrets
from nicely.system.errors import Denied, UsageError
from nicely.system.text import plain


def contest(repo: Repo, finding: str, text: str) -> tuple[Signed[Contest], str]:
    """The contest, and the command that gets it ruled on."""
    text = plain(secrets.redact(text)).strip()
    if not 0 < len(text) <= limits.CONTEST:
        raise UsageError(
            "usage", f"Give a reason of at most {limits.show(limits.CONTEST)} with -m."
        )
    judged = Survey(Host(repo), Question()).read(landed=False).judged
    case, prefix = judged.case, finding.strip().lower()
    matches = [id for id in judged.verdict.findings if len(prefix) >= 4 and id.startswith(prefix)]
    if len(matches) != 1:
        raise UsageError(
            "no-such-finding", f"`{finding}` names no one finding of this round.", "nicely finish"
        )
    signer = signing.signer()
    if signer.key not in case.entitled:
        raise Denied(
            "not-entitled", "Only an author of the round or an enrolled reviewer can contest."
        )
    receipt = Contest(
        commit=judged.head,
        key=signer.key,
        first=case.round.commits[0],
        finding=matches[0],
        text=text,
        saw=sorted(signed.id for signed in case.reviews),
    )
    signed = lines.sign(receipt, signer)
    places = {commit: {signed.line} for commit in (receipt.commit, receipt.first)}
    local.add(repo, places, "Record a contest")
    return signed, rules.review_fix(case)
