"""Read a project's GitLab pipeline, so that nicely's job joins the one that gates a merge.

A job whose rules match a merge request creates a merge request pipeline. Only that one then gates,
and jobs without rules are not in it. So nicely allows one only if the project has them already.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from nicely.forges.workflow_paths import GITLAB
from nicely.system.errors import UsageError

FILE = ".gitlab-ci.yml"
_INCLUDE = f"- local: {GITLAB}"
_WORKFLOW = (
    "workflow: {rules: [{if: $CI_MERGE_REQUEST_IID}, "
    "{if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS, when: never}, {when: always}]}"
)
_ANY_MERGE_REQUEST = re.compile(
    r"""\$CI_MERGE_REQUEST_I?ID|\$CI_PIPELINE_SOURCE *== *["']merge_request_event["']"""
)
_NO_MERGE_REQUEST = re.compile(
    r"""(\$CI_COMMIT_(BRANCH|TAG)( *=[=~] *(?!null|""|'')[^|]*)?"""
    r"""|\$CI_PIPELINE_SOURCE *== *["'](?!merge_request)\w+["'])( *&&[^|]*)?"""
)


@dataclass(frozen=True)
class Fit:
    stage: str = "test"
    pipelines: Literal["branches", "merge-requests"] | None = None
    """The kind of pipeline that is to gate, or None where the project has chosen already."""
    edited: bytes | None = None
    """The pipeline's file with nicely's included, if that is safe and still to do."""
    advice: str | None = None


def fit(root: Path) -> Fit:
    if not (root / FILE).exists():
        advice = (
            f"There was no {FILE}. If this project uses Auto DevOps or keeps its pipeline "
            f"elsewhere, delete the new one and add `{_INCLUDE}` to that pipeline's `include`."
        )
        return Fit(
            pipelines="merge-requests", edited=f"include:\n  {_INCLUDE}\n".encode(), advice=advice
        )
    documents, read_all = _documents(root)
    stages = next((d["stages"] for d in documents if isinstance(d.get("stages"), list)), None)
    own = [stage for stage in stages or () if isinstance(stage, str) and stage[:1] != "."]
    stage = own[-1] if own else "test" if read_all and not stages else ".post"
    jobs = [job for document in documents for name, job in document.items() if name != "include"]
    answers = {_runs_for_merge_requests(job) for job in jobs if isinstance(job, dict)}
    # Where `workflow` has rules, they choose the pipelines, and every job may be in any.
    if any("rules" in document.get("workflow", ()) for document in documents) or True in answers:
        fitting = Fit(stage)
    elif read_all and None not in answers:
        fitting = Fit(stage, "branches" if answers else "merge-requests")
    else:
        advice = (
            f"{FILE} and its local files do not tell which pipeline gates a merge. Unless a file "
            f"from elsewhere has `workflow: rules`, add this to it: `{_WORKFLOW}`. "
            f"Then have `{_INCLUDE}` under `include`."
        )
        return Fit(stage, advice=advice)
    if GITLAB in _included(documents[0]):
        return fitting
    if edited := _with_include((root / FILE).read_bytes(), documents[0]):
        return replace(fitting, edited=edited)
    return replace(fitting, advice=f"In {FILE}, make `include` a list and add `{_INCLUDE}` to it.")


def _documents(root: Path) -> tuple[list[dict[str, Any]], bool]:
    """Return the pipeline's file and the local ones that it includes, and whether that is all."""
    files, documents, read_all = [root / FILE], [], True
    for file in files:
        documents.append(_parsed(file.read_bytes(), file.name))
        for name in _included(documents[-1]):
            found = sorted(root.glob(re.sub(r"\*\*(?!/)", "**/*", name))) if name else []
            read_all &= bool(found) or name == GITLAB
            files += [f for f in found if f not in files and f != root / GITLAB and f.is_file()]
    return documents, read_all


def _runs_for_merge_requests(job: dict[str, Any]) -> bool | None:
    """Return True if the job runs for every merge request, False if for none, or else None."""
    if "rules" not in job:
        only = job.get("only", [])
        if "merge_requests" not in (only.get("refs", []) if isinstance(only, dict) else only):
            return False
        return True if isinstance(only, list) and "except" not in job else None
    may_be_left_out = False
    for rule in job["rules"]:
        if not isinstance(rule, dict):
            return None  # a reference to rules elsewhere
        condition, never = str(rule.get("if", "")).strip(), rule.get("when") == "never"
        if _ANY_MERGE_REQUEST.fullmatch(condition) and not {"changes", "exists"} & set(rule):
            return False if never else None if may_be_left_out else True
        if not _NO_MERGE_REQUEST.fullmatch(condition):
            if not never:
                return None
            may_be_left_out = True
    return False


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
