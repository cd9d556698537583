"""A session is an author of a commit when a change of its own survives in it, whoever commits."""

import pytest

from nicely.tests.rigs.agents import Agent

COMMIT = "git add -A; git commit -qm Work"
A, B, NOBODY = {"a"}, {"b"}, set()


@pytest.fixture
def base(work):
    """A clone whose trunk has a file of nine lines, with the agents' hooks but none of git's."""
    work.on_trunk("seq -f 'old %g' 9 >file")
    work.sh("git pull -q origin main")
    work.nicely("hooks install")
    return work


@pytest.fixture
def agents(base):
    both = Agent(base, "a"), Agent(base, "b", "codex")
    base.sh(": >.git/nicely/hook")
    return both


def new_lines(work, file="file"):
    return {text: who for text, who in work.writers(file).items() if not text.startswith("old")}


def test_a_hand_commit_of_recorded_edits_needs_no_take(base, agents):
    a, b = agents
    a.append("file", "typed")
    b.shell("sed -i.bak 's/old 2/by sed/' file; rm file.bak")
    base.sh(COMMIT)
    report = base.finish(code=1)
    assert (report.rules, base.authors(), report.json["taken"]) == ({"review-missing"}, A | B, [])
    assert new_lines(base) == {"typed": A, "by sed": B}


def test_a_persons_line_makes_it_need_one_and_is_unknown(base, agents):
    agents[0].append("file", "typed")
    base.sh(f"echo 'by hand' >>file; {COMMIT}")
    assert "author-missing" in base.finish(code=1).rules
    assert new_lines(base) == {"typed": A, "by hand": NOBODY}
    base.nicely("take")
    assert base.finish(code=1).rules == {"review-missing"}
    assert new_lines(base) == {"typed": A, "by hand": NOBODY}
    shown = base.nicely("blame -L 10,11 file").stdout.splitlines()
    assert [line.split()[2] for line in shown] == ["claude:a", "unknown"]
    assert "claude:a via shell:" in base.nicely("log -n 1").stdout
    told = base.nicely("show").stdout
    assert "edited by claude a" in told and "file 10" in told and "taken by shell" in told


def test_a_shell_session_edits_and_another_commits(work):
    work.nicely("author shell -- sh -c", "echo written >file")
    committer = work.session(COMMIT)
    (row,) = work.nicely("log -n 1 --json").json["commits"]
    assert [who["session"] for who in row["committers"]] == [committer]
    assert work.writers("file")["written"] == work.authors() - {committer} != NOBODY


def test_partial_staging_credits_each_commit_with_its_own_part(base, agents):
    a, b = agents
    a.append("file", "first")
    base.sh("git add file")
    b.shell("sed -i.bak 's/first/second/' file; rm file.bak")
    base.sh("git commit -qm First")
    assert (base.editors(), new_lines(base).keys()) == (A, {"second"})
    base.sh(COMMIT)
    assert (base.editors(), new_lines(base)) == (B, {"second": B})


@pytest.mark.parametrize("who", ["person", "agent"])
def test_a_stash_keeps_its_writers(base, agents, who):
    a, b = agents
    run = base.sh if who == "person" else b.shell
    a.append("file", "stashed")
    a.append("new", "untracked")
    base.sh("echo 'by hand' >>file")
    run("git stash -qu")
    b.shell("true")
    base.sh("change other")
    run("git stash pop -q")
    base.sh(COMMIT)
    assert base.editors() == A
    assert new_lines(base) | base.writers("new") == {
        "stashed": A,
        "by hand": NOBODY,
        "untracked": A,
    }


def test_a_formatter_hook_keeps_the_writers(base, agents):
    agents[0].append("file", "x=call('one','two')", "y = [", "  1,", "  2]")
    formatted = ["x = call(", '    "one",', '    "two",', ")", "y = [1, 2]"]
    (base.path.parent / "formatted").write_text("\n".join([*formatted, ""]))
    hook = base.path / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ngit show HEAD:file | cat - ../formatted >file; git add file\n")
    hook.chmod(0o755)
    base.sh(COMMIT)
    assert new_lines(base) == dict.fromkeys(formatted, A)
    assert base.finish(code=1).rules == {"review-missing"}


@pytest.mark.parametrize("name", ["file", "fresh"])
@pytest.mark.parametrize("who", ["person", "person, seen", "agent"])
def test_a_rename_keeps_the_writers(base, agents, name, who):
    a, b = agents
    a.append(name, "typed")
    (b.shell if who == "agent" else base.sh)(f"mv {name} moved")
    if who == "person, seen":
        b.shell("true")
    base.sh(f"echo 'by hand' >>moved; {COMMIT}")
    assert new_lines(base, "moved") == {"typed": A, "by hand": NOBODY}
    assert base.editors() == (A | B if (who, name) == ("agent", "file") else A)


@pytest.mark.parametrize(
    "command",
    [
        "rm file",
        "sed -i.bak /4/d file; rm file.bak",
        "chmod +x file",
        "touch empty",
        "printf 'a\\0b' >binary",
        "ln -s file link",
        "head -c 5000000 /dev/zero | tr '\\0' x >large",
        "echo text >'a \"quoted\" é name'",
        "sed -i.bak 's/$/\\r/' file; rm file.bak",
        "sed -i.bak 's/old 4/    old 4/' file; rm file.bak",
        "rm file; mkdir file; echo inside >file/inner",
    ],
)
def test_every_kind_of_change_makes_an_author(base, agents, command):
    agents[0].shell(command)
    base.sh(COMMIT)
    assert (base.authors(), base.finish(code=1).rules) == (A, {"review-missing"})


@pytest.mark.parametrize("seen", [False, True])
def test_a_discarded_edit_makes_nobody_an_author(base, agents, seen):
    a, b = agents
    a.shell("sed -i.bak 's/old 2/mine/' file; rm file.bak")
    a.append("file", "", "if mine {", "}")
    a.append("new", "mine too")
    (b.shell if seen else base.sh)("git checkout -q file; rm new")
    retyped = "echo 'mine too' >new" if seen else "echo theirs >new"
    base.sh(f"sed -i.bak 's/old 2/theirs/' file; rm file.bak; {retyped}")
    base.sh(f"printf '\\nif theirs {{\\n}}\\n' >>file; {COMMIT}")
    assert base.authors() == NOBODY


def test_an_edit_counts_for_one_commit_only(base, agents):
    agents[0].append("file", "return None")
    base.sh(f"{COMMIT}; printf 'more\\nreturn None\\n' >>file; {COMMIT}")
    agents[1].append("other", "too late")
    assert (base.editors("HEAD~"), base.editors()) == (A, NOBODY)


@pytest.mark.parametrize(
    "command",
    [
        "git pull -q --no-edit --no-rebase origin main",
        "git checkout -q origin/main -- file",
        "git restore --source=origin/main file",
        "git cherry-pick -n origin/main",
        "git merge -q --squash origin/main",
        "git switch -q --detach origin/main; git reset -q topic; git switch -q topic",
    ],
)
def test_what_git_brought_in_is_nobodys_edit(base, agents, command):
    base.on_trunk("echo theirs >>file")
    base.sh("git fetch -q")
    agents[0].shell(command)
    base.sh(f"echo 'by hand' >>file; {COMMIT}")
    assert (base.editors(), new_lines(base)["theirs"]) == (NOBODY, NOBODY)


def test_one_call_that_edits_and_commits_twice(base):
    base.sh("echo 'by hand' >>file")
    Agent(base, "a").shell(f"echo one >>file; {COMMIT}; echo two >>file; {COMMIT}; echo end >>file")
    base.sh(COMMIT)
    assert new_lines(base) == {"by hand": NOBODY, "one": A, "two": A, "end": A}


@pytest.mark.parametrize("session", [False, True])
@pytest.mark.parametrize(
    "rewrite",
    [
        "git commit -q --amend -m Other",
        "git rebase -q origin/main",
        "git reset -q --soft HEAD~2; git commit -qm All",
        "GIT_SEQUENCE_EDITOR='sed -i.bak 2s/pick/fixup/' git rebase -qi origin/main",
        "git switch -qc copy origin/main; git cherry-pick topic~ topic",
        "git switch -qc copy origin/main; git merge -q --squash topic; git commit -qm All",
    ],
)
def test_lines_keep_their_writers_through_a_rewrite(base, agents, rewrite, session):
    a, b = agents
    a.append("file", "one")
    base.sh(f"echo 'by hand' >>file; {COMMIT}")
    b.append("file", "two")
    base.sh(COMMIT)
    base.on_trunk("sed -i.bak '1i old 0' file; rm file.bak")
    base.sh("git fetch -q")
    (base.session if session else base.sh)(rewrite)
    assert new_lines(base) == {"one": A, "by hand": NOBODY, "two": B}


@pytest.mark.parametrize("how", ["merge -q --squash origin/topic", "cherry-pick ..origin/topic"])
def test_a_fresh_clone_knows_the_writers_after_the_branch_is_gone(base, agents, how):
    a, b = agents
    a.append("file", "one", "dropped")
    base.sh(f"echo 'by hand' >>file; {COMMIT}")
    b.shell("sed -i.bak /dropped/d file; rm file.bak; echo two >>file; git mv file moved")
    base.sh(COMMIT)
    base.review(options="--take")
    base.nicely("push")
    base.on_trunk("sed -i.bak '1i old 0' file; rm file.bak")
    forge = base.clone("forge").using(GIT_COMMITTER_NAME="Forge")
    forge.sh(f"git {how}; git commit -qm Landed || :; git push -q origin main :topic")
    fresh = base.clone("fresh")
    fresh.nicely("sync")
    assert new_lines(fresh, "moved") == {"one": A, "by hand": NOBODY, "two": B}


def test_a_denied_edit_credits_only_what_it_proposed(base, agents):
    a, b = agents
    a.begin("Write", file_path=str(base.path / "file"), content="never written\n")
    patch = (
        "*** Begin Patch\n*** Add File: half\n+half done\n*** Update File: gone\n*** End Patch\n"
    )
    b.begin("apply_patch", command=patch)
    base.sh(f"echo 'half done' >half; echo 'by hand' >>file; {COMMIT}")
    assert new_lines(base) | base.writers("half") == {"by hand": NOBODY, "half done": B}


def test_a_background_command_is_credited_until_the_turn_ends(base, agents):
    a, _ = agents
    a.shell("true", run_in_background=True)
    base.sh("echo late >>file")
    a.fire("Stop")
    base.sh(f"echo 'by hand' >>file; {COMMIT}")
    assert new_lines(base) == {"late": A, "by hand": NOBODY}


def test_overlapping_calls_name_both_unless_an_edit_tool_says_whose_it_is(base, agents):
    a, b = agents
    running = a.begin("Bash", command="slow")
    b.append("file", "typed")
    b.shell("echo unclear >>file")
    a.end(running)
    base.sh(COMMIT)
    assert new_lines(base) == {"typed": B, "unclear": A | B}


def test_edits_in_other_worktrees(base, agents):
    a, b = agents
    a.shell("git worktree add -qb side ../side; echo made >>../side/file")
    b.shell("cd ../side && echo entered >>file")
    a.append("../side/file", "typed")
    side = base.at("../side")
    side.sh(COMMIT)
    assert new_lines(side) == {"made": A, "entered": B, "typed": A}


def test_crlf_files_under_autocrlf(base, agents):
    base.sh("git config core.autocrlf true; rm file; git checkout -q file")
    agents[0].write("file", (base.path / "file").read_bytes().decode() + "typed\r\n")
    base.sh(COMMIT)
    assert (new_lines(base), base.finish(code=1).rules) == ({"typed": A}, {"review-missing"})


def test_receipts_hold_no_text(base, agents):
    agents[0].append("file", "a secret line")
    base.sh(COMMIT)
    base.review()
    assert [r.kind for r in base.receipts() if "secret" in r.model_dump_json()] == []
    assert base.receipts(kind="author")[0].lines == {"file": [[10, 10]]}


def test_log_takes_paths_and_all_branches(work):
    work.session("change a; change sub/b; git switch -qc side main; change c; git switch -q topic")

    def subjects(clone, line):
        return [row["subject"] for row in clone.nicely(f"log --json {line}").json["commits"]]

    assert subjects(work, "a") == subjects(work, "topic -- a") == ["Change a"]
    assert subjects(work.at("sub"), "-- b") == ["Change sub/b"]
    assert subjects(work, "-- c") == [] and subjects(work, "--all -- c") == ["Change c"]
    assert len(subjects(work, "--all")) == len(subjects(work, "")) + 1
    assert "-L takes" in work.nicely("blame -L x a", code=2).stderr


@pytest.mark.parametrize("committed", [False, True])
def test_deleting_another_sessions_new_line_makes_an_author(base, agents, committed):
    a, b = agents
    a.append("file", "feature", "safety check", "tail")
    base.sh(COMMIT if committed else "")
    b.shell("sed -i.bak /safety/d file; rm file.bak")
    base.sh(f"{COMMIT} {'--amend' * committed}")
    assert base.editors() == A | B


def test_a_line_that_a_session_adds_and_deletes_again_is_no_edit(base, agents):
    a, _ = agents
    a.append("file", "print debugging")
    base.sh("echo 'by hand' >>file")
    a.shell("sed -i.bak /debugging/d file; rm file.bak")
    base.sh(COMMIT)
    assert base.editors() == NOBODY


@pytest.mark.parametrize("verb", ["merge", "rebase"])
@pytest.mark.parametrize("how", ["tool", "git checkout -q --theirs file; git add file"])
def test_settling_a_conflict_makes_an_author(base, agents, verb, how):
    base.on_trunk("echo theirs >>file")
    base.sh(f"change file mine; git fetch -q; git {verb} origin/main || :")
    if how == "tool":
        agents[0].write("file", base.sh("grep -v '^[<=>]' file") + "\n")
    else:
        agents[0].shell(how)
    base.sh(f"git add file; git {verb} --continue")
    assert base.editors() == A


def test_an_autostash_keeps_its_writer_through_a_conflict(base, agents):
    a, b = agents
    base.on_trunk("echo theirs >other")
    base.sh("change other mine")
    a.append("file", "stashed")
    b.shell("git pull -q --rebase --autostash origin main || :")
    b.shell("echo both >other; git add other; git rebase --continue")
    base.sh(COMMIT)
    assert new_lines(base) == {"stashed": A}


@pytest.mark.parametrize("restore", ["git stash pop -q stash@{1}", "git stash apply -q 1"])
def test_an_older_stash_that_one_call_wrote_and_made(base, agents, restore):
    a, b = agents
    base.sh("echo 'by hand' >>file")
    a.shell("echo stashed >>file; git stash -q; sleep 1")  # the call ends after the stash's second
    base.sh("echo newer >README; git stash -q; git gc -q")
    b.shell(restore)
    base.sh(COMMIT)
    assert new_lines(base) == {"by hand": NOBODY, "stashed": A}


@pytest.mark.parametrize(("old", "new", "who"), [("total", "amount", NOBODY), ("+", "-", A)])
def test_a_small_change_to_a_line_keeps_its_author_and_needs_a_take(base, agents, old, new, who):
    line = "total = price(items, rate, discount) + shipping(address)"
    agents[0].append("file", line)
    base.sh(f"sed -i.bak 's/{old}/{new}/' file; rm file.bak; {COMMIT}")
    assert (base.editors(), new_lines(base)) == (A, {line.replace(old, new): who})
    assert "author-missing" in base.finish(code=1).rules


def test_a_submodule_that_is_moved_on_and_a_file_that_is_no_longer_tracked(base, agents):
    a, b = agents
    base.sh("git init -q inner; (cd inner; change a); git add inner 2>/dev/null; git commit -qm In")
    a.shell("cd inner; change b")
    b.shell("git rm -q --cached file")
    base.sh("git add inner; git commit -qm Work")
    assert base.editors() == A | B


def test_both_editors_of_a_file_that_is_too_large_to_read(base, agents):
    agents[0].shell("head -c 5000000 /dev/zero >large")
    agents[1].shell("echo more >>large")
    base.sh(COMMIT)
    assert base.editors() == A | B


def test_a_retry_after_a_failed_edit_claims_nothing_in_between(base, agents):
    a, _ = agents
    a.begin("Edit", file_path=str(base.path / "file"), old_string="absent", new_string="never")
    base.sh("echo 'by hand' >>file")
    a.append("file", "typed")
    base.sh(COMMIT)
    assert new_lines(base) == {"by hand": NOBODY, "typed": A}


@pytest.mark.parametrize(("command", "who"), [("true &", A), ("echo 'a & b' && true", NOBODY)])
def test_an_ampersand_starts_a_background_job_unless_it_is_quoted(base, agents, command, who):
    agents[0].shell(command)
    base.sh(f"echo late >>file; {COMMIT}")
    assert new_lines(base) == {"late": who}


def test_squashing_in_one_call_claims_no_line_of_a_file_that_was_moved_away(base, agents):
    a, b = agents
    a.append("file", "typed")
    base.sh(f"{COMMIT}; mv file moved")
    b.shell("git reset -q --soft HEAD~; git commit -qm Again")
    base.sh(f"{COMMIT} --amend")
    assert new_lines(base, "moved") == {"typed": A}


def test_a_call_that_was_denied_long_ago_claims_nothing(base, agents):
    agents[0].begin("Bash", command="denied")
    base.sh(f"touch -t 202001010000 .git/nicely/edits/events/*; echo 'by hand' >>file; {COMMIT}")
    assert base.editors() == NOBODY
