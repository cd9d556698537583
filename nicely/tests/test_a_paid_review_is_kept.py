"""A review that cannot be filed is kept, or else shown with how to keep it."""

import re
import shlex
from pathlib import Path

from nicely.tests.rigs.prepared import prepared
from nicely.tests.rigs.steps import fix_for
from nicely.tests.rigs.variants import variants


@prepared
def written(work):
    work.session("change a.txt; change bug.txt 'a BUG'")


def unfiled_review(work, meanwhile="true"):
    """Return the error of a review during which the notes became impossible to write.

    A file in the place of each free folder of objects stands in for a full disk, even for root.
    """
    objects = shlex.quote(str(work.path / ".git/objects"))
    work.sh("git repack -qad; git prune")
    fill = f"cd {objects}; touch $(printf '%02x ' $(seq 0 255))"
    error = work.review(f"--run {shlex.quote(f'{fill}; {meanwhile}')}", code=3).json["error"]
    work.sh(f"find {objects} -maxdepth 1 -type f -delete")
    assert error["code"] == "unfiled" and "which blocks" in error["message"]
    return error


@variants(
    "then",
    {"its fix": "true"},
    {"from another branch": "git switch -q main; nicely log; git switch -q topic"},
)
def test_the_next_command_files_it(written, then):
    error = unfiled_review(written)
    written.sh(then)
    denial = written.nicely(error["fix"].removeprefix("nicely "), "--json", code=1)
    assert "Marked: a BUG" in denial.text
    assert not list(written.path.glob(".git/nicely/unfiled/*"))
    written.session("git switch -qc part main; git cherry-pick topic")
    fix = fix_for(written.finish(code=1), "finding-open")
    written.session("echo mended > bug.txt; git commit -qam Mend")
    written.nicely(fix, "--", "reviewer")


def test_with_nowhere_to_keep_it_the_error_holds_it(written):
    folder = shlex.quote(str(written.path / ".git/nicely/unfiled"))
    message = unfiled_review(written, f"rm {folder}/*")["message"]
    file, line = re.search(r"save this line as (.*):\n(.*)", message).groups()
    Path(file).write_text(line + "\n")
    written.review("--approve --silent", "--again", code=1)
    assert "Marked: a BUG" in written.finish(code=1).text
