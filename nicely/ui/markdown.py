"""Markdown that is safe to post: text from outside goes inside code that it cannot close."""

import re
import textwrap

from nicely.check.grounds import Waived
from nicely.receipts.types import Finding
from nicely.system.text import one_line, plain

_COLUMNS = 78  # what an inline comment shows without scrolling


def brief(finding: Finding) -> str:
    return code(f"{finding.place} {finding.title[:80]}")


def finding(found: Finding) -> str:
    weight = "Required" if found.required else "Optional"
    place = f" at {code(found.place)}" if found.place else ""
    heading = f"**{weight} finding `{found.id}`**{place} ({code(found.rubric)})"
    return heading + "\n\n" + block(f"{found.title}\n\n{found.detail}")


def waiver(said: Waived) -> str:
    return f"**Waived by {code(said.by)}**: {said.what}. This is no review.\n\n{block(said.reason)}"


def code(text: str) -> str:
    return f"`{_inert(one_line(text)).replace('`', chr(39))}`"


def block(text: str) -> str:
    wrapped = (
        part
        for line in _inert(plain(text)).strip().split("\n")
        for part in textwrap.wrap(line, _COLUMNS, break_on_hyphens=False) or [""]
    )
    # The space in front keeps GitLab from ever reading a line as a quick action.
    return "```text\n" + "\n".join(f" {line}".rstrip() for line in wrapped) + "\n```"


def _inert(text: str) -> str:
    """Return the text with nothing that could close a fence, or pass for a marker or mention."""
    return re.sub(
        r"(?<=`)(?=`)|(?<=<)(?=!--)|(?<=nicely)(?=:)|(?<=@)(?=\w)|(?<=!)(?=\[)", "\u2060", text
    )
