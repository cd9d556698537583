"""`nicely leave` takes out what nicely put in a clone, and loses no receipt."""

EVERYTHING = (
    "find . -type f ! -path './.git/objects/*' ! -path './.git/logs/*' ! -name index"
    " ! -name '*_HEAD' ! -name COMMIT_EDITMSG | sort | xargs cksum"
)


def test_the_clone_is_as_it_was_and_the_remote_is_untouched(work):
    work.session("change a.txt")
    work.review()
    work.nicely("push")
    clone = work.clone("second", "-b topic")
    clone.sh("printf '#!/bin/sh\\necho mine\\n' >.git/hooks/post-commit; chmod +x .git/hooks/*it")
    before, remote = clone.sh(EVERYTHING), work.sh("git ls-remote")
    clone.nicely("hooks install")
    clone.sh("git config nicely.trunk main")
    clone.nicely("finish")

    refused = clone.nicely("leave", code=2).stderr
    assert ".claude/settings.local.json" in refused and "nicely.trunk" in refused
    assert "warning" not in refused and clone.sh(EVERYTHING) != before
    assert clone.nicely("leave --yes --json").json["saved"] is None

    assert (clone.sh(EVERYTHING), work.sh("git ls-remote")) == (before, remote)
    assert "nothing" in clone.nicely("leave").stdout


def test_unpublished_receipts_are_warned_of_and_can_be_brought_back(work):
    work.session("change a.txt")
    work.review()
    ran = work.nicely("leave --yes")
    assert "the remote lacks" in ran.stderr
    work.finish(code=1)
    work.sh(ran.stdout.partition("run: ")[2])
    work.finish()


def test_it_is_refused_inside_a_running_session(work):
    work.session("change a.txt; ! nicely leave --yes")
    assert len(work.authors()) == 1
