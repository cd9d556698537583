"""Keeping text from users, commits and models as text."""

import re

# Control characters, bidirectional overrides, line separators and lone surrogates.
_ACTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` with nothing left in it that a terminal would act on."""
    return _ACTIVE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def short(sha: str) -> str:
    return sha[:7]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
