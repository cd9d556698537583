"""Remotes, upstreams and settings as people really have them."""

import pytest

from nicely.tests.rigs.project import NOTES, adopted

pytest_plugins = ["nicely.tests.rigs.team_fixtures"]

SETTINGS = {
    "output": """color.ui=always column.ui=always core.abbrev=4 core.quotePath=false
        core.pager=false format.pretty=oneline log.decorate=full log.abbrevCommit=true
        log.showSignature=true log.date=relative log.follow=true log.mailmap=false
        log.showRoot=false log.diffMerges=combined notes.displayRef=refs/notes/*
        i18n.logOutputEncoding=UTF-16 status.short=true status.branch=true status.showStash=true
        status.relativePaths=false status.renames=copies grep.lineNumber=true branch.sort=-refname
        blame.showEmail=true blame.blankBoundary=true blame.coloring=highlightRecent
        blame.markUnblamableLines=true blame.ignoreRevsFile=absent""",
    "diffs": """diff.noprefix=true diff.mnemonicPrefix=true diff.external=false diff.context=0
        diff.renames=copies diff.algorithm=patience diff.relative=true diff.orderFile=/dev/null
        diff.ignoreSubmodules=all diff.suppressBlankEmpty=true diff.interHunkContext=99
        diff.renameLimit=1 diff.submodule=log core.bigFileThreshold=1 core.whitespace=tab-in-indent
        apply.whitespace=error merge.renames=false merge.conflictStyle=zdiff3 merge.ff=only
        core.autocrlf=input core.safecrlf=warn core.notesRef=refs/notes/other""",
    "transport": """fetch.prune=true fetch.pruneTags=true fetch.writeCommitGraph=true
        fetch.recurseSubmodules=true fetch.output=compact fetch.all=true fetch.unpackLimit=1
        transfer.fsckObjects=true protocol.version=0 push.default=current push.followTags=true
        push.recurseSubmodules=check push.negotiate=true push.useForceIfIncludes=true
        remote.origin.tagOpt=--tags remote.origin.prune=true submodule.recurse=true gc.auto=1
        gc.autoDetach=false core.logAllRefUpdates=always core.splitIndex=true
        index.version=4 core.untrackedCache=true user.useConfigOnly=true""",
}


def a_round(work):
    """Block, mend, publish and land a round. Return all that a user or a program learns."""
    work.session("mkdir é; change é/a one; change b 'a BUG'")
    blocked = work.review(code=1).json
    work.session("echo mended >b; git commit -qam Mend")
    inside = work.at("é")
    told = [sorted(inside.finish(code=1).rules), [f["path"] for f in blocked["findings"]]]
    keep = f"cp ../material/round.diff {work.path}/.. && exec reviewer"
    inside.nicely("review shell -- sh -c", keep)
    told.append((work.path / "../round.diff").read_text())
    assert "+mended" in told[-1]
    inside.nicely("push")
    told.append(work.clone("ci", "-b topic").nicely("signoff --json").json["ok"])
    work.sh("git push -q origin HEAD:main; git fetch -q")
    audit, log = (inside.nicely(f"{name} --json").json for name in ("audit", "log"))
    told += [audit["gaps"], [(row["subject"], row["state"]) for row in log["commits"]]]
    told.append({text: len(who) for text, who in inside.writers("a").items()})
    return told


@pytest.mark.parametrize("group", SETTINGS)
def test_a_round_goes_the_same_way(tmp_path, group):
    expected, work = a_round(adopted(tmp_path / "plain")), adopted(tmp_path / "set")
    for setting in SETTINGS[group].split():
        work.sh("git config --global '{}' '{}'".format(*setting.split("=")))
    assert a_round(work) == expected


def test_the_status_goes_where_git_fetches_from_and_not_to_a_mirror(team):
    team.propose(reviewed=True)
    mirror = team.world.repository(team.alice)
    team.work.sh(f"git remote set-url --add origin {mirror.url_for(team.alice)}")
    team.work.nicely("signoff")
    assert team.states() == ["success"] and mirror.posted == {}


def test_a_push_url_gets_both_the_branch_and_its_receipts(work):
    work.sh("git clone -q --bare ../remote.git ../fork.git")
    work.sh(f"git remote set-url --push origin file://{work.path}/../fork.git")
    work.session("change a")
    work.nicely("push")
    fork = work.at("../fork.git")
    assert fork.sha("topic") == work.sha() and fork.note("topic") == work.note()


def test_a_branch_goes_to_its_upstream_as_with_git_push(work):
    work.sh("git push -qu origin topic:feature; git config push.default upstream")
    work.session("change a")
    work.nicely("push")
    assert work.sh("git ls-remote --heads origin topic") == ""
    assert work.sha("@{upstream}") == work.sha("origin/feature") == work.sha()


def test_trunk_as_a_base_means_the_remotes_trunk(work):
    trunk = work.on_trunk("echo 1 >theirs")
    work.sh("git pull -q origin main")
    work.session("change a")
    assert work.review(options="--base main").json["base"] == trunk != work.sha("main")


def test_a_branch_may_be_named_below_one_that_was_deleted(work):
    for name in ("fix", "fix/parser"):
        work.sh(f"git switch -qc {name}")
        work.session("change a")
        work.nicely("push")
        work.sh(f"git switch -q topic; git branch -qD {name}; git push -q origin :{name}")


def test_published_notes_meet_a_servers_rules_for_the_users_commits(work, openssh):
    hook = work.path / "../remote.git/hooks/update"
    hook.write_text(
        '#!/bin/sh\nfor c in $(git rev-list "$3" --not --all); do\n'
        'test "$(git log -1 --format=%ae%ce $c)" = dev@example.comdev@example.com || exit 1\n'
        "git cat-file commit $c | grep -q ^gpgsig || exit 1\ndone\n"
    )
    hook.chmod(0o755)
    work.sh(
        "ssh-keygen -q -t ed25519 -N '' -f ../key; git config gpg.format ssh;"
        'git config user.signingKey "$PWD/../key"; git config commit.gpgSign true'
    )
    for name in "ab":
        work.session(f"change {name}")
        work.review()
        work.nicely("push")
    assert work.sh(f"git ls-remote origin {NOTES}") and work.nicely("signoff").code == 0


def test_a_user_name_in_a_url_is_no_secret(team):
    team.propose()
    work = team.work.using(GREETING="/home/alexander")
    work.sh(
        f"git remote set-url origin {team.repo.url_for(team.alice)}".replace("user:", "alexander:")
    )
    work.nicely("review shell -- sh -c", 'test -n "$GREETING" && exec reviewer')


def test_a_path_stays_whole_though_a_secret_is_part_of_it(work):
    work.session("mkdir db; change db/postgres.py 'a BUG'")
    [finding] = work.using(POSTGRES_PASSWORD="postgres").review(code=1).json["findings"]
    assert finding["path"] == "db/postgres.py"
