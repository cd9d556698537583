"""This package holds the files that `adopt` and `hooks install` write."""

import json
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from nicely import __version__

DISTRIBUTION = "nicely-sessions"


def read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def requirement(notices: list[str]) -> str:
    """Return the pip requirement with which CI can install the nicely that is running."""
    try:
        origin = json.loads(
            metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}"
        )
    except metadata.PackageNotFoundError:
        origin = {}
    url, commit = urlsplit(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    if commit and url.scheme == "https":
        return f"{DISTRIBUTION} @ git+https://{url.netloc.rpartition('@')[2]}{url.path}@{commit}"
    pinned = f"{DISTRIBUTION}=={__version__}"
    if origin:
        notices.append(
            f"This nicely was installed from local files, so the workflow pins {pinned}. Unless "
            "your package index has that, set REQUIREMENT in the workflow to a git URL and commit."
        )
    return pinned
