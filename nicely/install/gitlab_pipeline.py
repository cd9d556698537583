"""Read a project's GitLab pipeline, so that nicely's job joins the one that gates a merge.

A job with a merge request rule creates a merge request pipeline. Only that one then gates, and
jobs without such a rule are not in it. So nicely's job may have one only if others do.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from nicely.forges.workflow_paths import GITLAB
from nicely.system.errors import UsageError

FILE = ".gitlab-ci.yml"
_INCLUDE = f"- local: {GITLAB}"
_WORKFLOW = (
    "workflow: {rules: [{if: $CI_MERGE_REQUEST_IID}, "
    "{if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS, when: never}, {when: always}]}"
)


@dataclass(frozen=True)
class Fit:
    stage: str = "test"
    merge_requests: bool = True
    branches: bool = False
    edited: bytes | None = None
    """The pipeline's file with nicely's included, if that is safe and still to do."""
    advice: str | None = None


def fit(root: Path) -> Fit:
    if not (root / FILE).exists():
        return Fit(edited=f"include:\n  {_INCLUDE}\n".encode())
    files, read_all = [root / FILE], True
    documents, words = list[dict[str, Any]](), list[str]()
    for file in files:
        documents.append(_parsed(file.read_bytes(), file.name))
        tokens = yaml.scan(file.read_bytes(), yaml.BaseLoader)
        words += [token.value for token in tokens if isinstance(token, yaml.ScalarToken)]
        for name in _included(documents[-1]):
            found = (
                sorted(root.glob(name.replace("**", "**/*").replace("*/*/", "*/"))) if name else []
            )
            read_all &= bool(found) or name == GITLAB
            files += [f for f in found if f not in files and f != root / GITLAB and f.is_file()]
    stages = next((d["stages"] for d in documents if isinstance(d.get("stages"), list)), None)
    own = [stage for stage in stages or () if isinstance(stage, str) and stage[:1] != "."]
    stage = own[-1] if own else "test" if read_all and not stages else ".post"
    if read_all and not any(set(document) - {"include"} for document in documents):
        merge_requests, branches = True, False  # there are no other jobs
    else:
        # Where `workflow` has rules, they choose the pipelines, and every job may be in any.
        chosen = any("rules" in document.get("workflow", ()) for document in documents)
        asked = any(
            re.search(r"merge_request_event|CI_MERGE_REQUEST_|^merge_requests$", w) for w in words
        )
        merge_requests, branches = chosen or asked, True
    if not (merge_requests or read_all):
        advice = (
            f"{FILE} includes files from elsewhere, so it is not known which pipeline gates a "
            f"merge. Unless they have `workflow: rules`, add this to {FILE}: `{_WORKFLOW}`. "
            f"Then add `{_INCLUDE}` under `include`."
        )
        included = GITLAB in _included(documents[0])
        return Fit(stage, True, True, advice=None if included else advice)
    if GITLAB in _included(documents[0]):
        return Fit(stage, merge_requests, branches)
    edited = _with_include((root / FILE).read_bytes(), documents[0])
    advice = f"In {FILE}, make `include` a list and add `{_INCLUDE}` to it."
    return Fit(stage, merge_requests, branches, edited, None if edited else advice)


def _parsed(data: bytes, name: str) -> dict[str, Any]:
    """Return the last document, as a `spec` may come first. GitLab's own tags are passed over."""
    try:
        last = [None, *yaml.load_all(data, yaml.BaseLoader)][-1]
    except (yaml.YAMLError, RecursionError) as error:
        why = " ".join(str(error).split())
        raise UsageError("pipeline", f"{name} is not valid YAML: {why}") from None
    return last if isinstance(last, dict) else {}


def _included(document: dict[str, Any]) -> list[str | None]:
    """Return the path of each included file, or None for one that is not in the repository."""
    entries = document.get("include") or []
    names = [
        entry.get("local") if isinstance(entry, dict) else entry
        for entry in (entries if isinstance(entries, list) else [entries])
    ]
    return [n.lstrip("/") if isinstance(n, str) and "://" not in n else None for n in names]


def _with_include(data: bytes, document: dict[str, Any]) -> bytes | None:
    end, line = b"\r\n" if b"\r\n" in data else b"\n", _INCLUDE.encode()
    if "include" not in document:
        edited = end.join([data.rstrip(b"\r\n"), b"", b"include:", b"  " + line, b""])
    else:
        start = rb"(?m)^(?:\xef\xbb\xbf)?include:(?:[ \t]*(?:#.*)?\r?\n)+( *)(?=- )"
        edited = re.sub(start, lambda found: found[0] + line + end + found[1], data, count=1)
    try:
        return (
            edited if _included(_parsed(edited, FILE)) == [GITLAB, *_included(document)] else None
        )
    except UsageError:
        return None
