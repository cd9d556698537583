"""This package holds general tools: errors, limits, threads, the user's folder, secrets, text."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""A Progress callback tells the user, in a few words, what a slow step is doing."""
