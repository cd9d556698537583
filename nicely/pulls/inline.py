"""Which findings can stand on a line of the diff, and have not been posted there before."""

from collections.abc import Sequence

from pygit2.enums import DiffOption

from nicely.forges.base import Actor, Inline, PostedInline
from nicely.git.objects import Objects, reading
from nicely.receipts import record
from nicely.receipts.types import Finding
from nicely.ui import markdown

_NEAR = 3
# Forges show three lines of context. One line outside a hunk fails GitHub's whole review.
_CONTEXT = 2


def unposted(
    findings: Sequence[Finding], posted: Sequence[PostedInline], me: Actor
) -> list[Finding]:
    ours = (
        each.body for each in posted if (each.author.id, each.author.login) == (me.id, me.login)
    )
    earlier = list(filter(None, map(record.read_inline, ours)))
    return [
        finding
        for finding in findings
        if finding.line
        and not any(
            place == record.place(finding) and abs(line - finding.line) <= _NEAR
            for place, line in earlier
        )
    ]


@reading
def placed(objects: Objects, base: str, head: str, findings: Sequence[Finding]) -> list[Inline]:
    """Return those on a line that the forge's diff shows. The rest stand in the record alone."""
    if not findings:
        return []
    flags = DiffOption.INDENT_HEURISTIC
    diff = objects.tree(base).diff_to_tree(objects.tree(head), flags, _CONTEXT)
    diff.find_similar()
    inlines = []
    for index, delta in enumerate(diff.deltas):
        here = [f for f in findings if f.path and f.path.encode() == delta.new_file.raw_path]
        if not here or not (patch := diff[index]):
            continue
        shown = {line.new_lineno: line.old_lineno for hunk in patch.hunks for line in hunk.lines}
        for finding in here:
            if finding.path and finding.line and finding.line in shown:
                body = f"{record.inline_marker(finding)}\n\n{markdown.finding(finding)}"
                old_line = shown[finding.line] if shown[finding.line] > 0 else None
                inlines.append(
                    Inline(finding.path, finding.line, old_line, delta.old_file.path, body)
                )
    return inlines
