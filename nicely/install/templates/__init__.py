"""This package holds the files that `adopt` and `hooks install` write."""

from pathlib import Path


def read(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")
