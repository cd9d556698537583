"""Write a sample of each stored format, made by the real commands, to testdata/frozen/v2.

Run it as: scripts/test scripts/freeze-samples.py
Pytest supplies the sealed home and the GitHub stand-in. Keys and IDs differ on every run.
"""

import os

from nicely.receipts import lines
from nicely.tests.conftest import sealed  # noqa: F401
from nicely.tests.rigs.old_release import stored
from nicely.tests.rigs.project import ROOT, TESTDATA
from nicely.tests.rigs.team_fixtures import new_team, world  # noqa: F401


def test_freeze(new_team, tmp_path):  # noqa: F811
    paths = [{"match": ["docs/"], "reviews": 0}, {"match": [".nicely.toml"], "owners": ["dev"]}]
    team = new_team(carry_approval=True, paths=paths)
    work, number = team.work, team.propose("change a; change b 'a BUG'")
    [finding] = work.review(code=1).json["findings"]
    work.nicely(f"contest {finding['id']} -m 'It is only a word.'")
    work.session("git switch -qc private; change c")
    work.review(code=1)
    work.nicely("sync")  # which publishes an excerpt of that review
    work = team.clone("-b topic")
    work.session("git reset -q --soft origin/main; git commit -qm Squashed")
    work.nicely("push -- --force-with-lease")
    team.post(number, code=1, clone=work)  # which upholds the finding in another round
    work.nicely("export ../bundle.jsonl")
    head = work.sha()
    work.session("git switch -qc edited origin/main; echo written >e")
    work.sh("echo 'by hand' >>e; git add e; git commit -qm Edited")
    work.review(options="--take")
    work.sh("git commit -q --amend -m Reworded")
    work.session("change f")
    work.review()  # which rests on a carried approval
    work.nicely(f"waive {finding['id']} --pr {number} --yes -m 'It is only a word.'")

    receipts = lines.join(line.encode() for _, line in stored(work))
    samples = {
        "receipts.jsonl": receipts.decode(),
        "bundle.jsonl": (tmp_path / "bundle.jsonl").read_text(),
        "record.md": team.records(number)[0]["body"],
        "waiver.md": team.repo.comments(number)[-1]["body"],
        "policy.toml": (work.path / ".nicely.toml").read_text(),
        "head": f"{head}\n",
    }
    kinds = {lines.heading(line)[0] for line in receipts.splitlines()}
    assert kinds == {"author", "review", "anchor", "pointer", "contest", "lines", "waiver"}
    assert all(
        f'"{name}":'.encode() in receipts
        for name in ("anchors", "upheld", "excerpt_of", "partial", "carried_from")
    )
    local = (str(tmp_path.parent), str(ROOT), os.environ["HOME"])
    assert not any(path in text for path in local for text in samples.values())
    (folder := TESTDATA / "frozen" / "v2").mkdir(exist_ok=True)
    for name, text in samples.items():
        (folder / name).write_text(text)
