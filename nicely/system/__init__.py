"""What is not particular to nicely: errors, limits, locks, the user's folder, secrets and text."""

from collections.abc import Callable

Progress = Callable[[str], None]
"""Tells the user, in a few words, what a slow step is doing."""
