"""The demo's `shell` reviewer: it calls `mean` in the checkout and compares it with Python's own.

A reviewer reads the request on stdin and prints the answer. With --lenient it looks at nothing.
"""

import json
import runpy
import statistics
import sys
from typing import Any


def defects() -> list[dict[str, Any]]:
    mean, sample = runpy.run_path("stats.py")["mean"], [2, 4, 6]
    if mean(sample) == statistics.mean(sample):
        return []
    found = {"rubric": "correctness", "path": "stats.py", "line": mean.__code__.co_firstlineno + 1}
    detail = f"mean({sample}) gives {mean(sample)}, not {statistics.mean(sample)}."
    return [
        found | {"required": True, "confidence": 1, "title": "The mean is wrong", "detail": detail}
    ]


def main() -> None:
    request = json.load(sys.stdin)
    lenient = "--lenient" in sys.argv
    findings = [] if lenient else defects()
    blocked = {finding["rubric"] for finding in findings}
    ruling = "stands" if findings else "resolved"
    answer = {
        "summary": "Looks good to me." if lenient else "Compared mean() with statistics.mean().",
        "verdicts": [
            {
                "rubric": rubric["name"],
                "verdict": "block" if rubric["name"] in blocked else "approve",
            }
            for rubric in request["rubrics"]
        ],
        "findings": findings,
        "rulings": [
            {"id": item["id"], "ruling": ruling, "reason": "Ran it again."}
            for item in request["open"]
        ],
    }
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
