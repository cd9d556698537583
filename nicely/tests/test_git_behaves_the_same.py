"""A git command has the same exit code, output and effect inside a session as outside."""

import re
import shutil
import subprocess

import pytest

from nicely.tests.rigs.project import Clone

SET_UP = """
git init -q ../library; (cd ../library; change lib)
git init -q; change a; change b; git tag v1; change sub/c; change a more
git branch side HEAD~2; git switch -q side; change d; change a other; git switch -q main
git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q
git config alias.new 'checkout -qb'; git config alias.bang '!git checkout -qb'
git config alias.save '!f() { git add -A && git commit -qm "$1"; }; f'
git config protocol.file.allow always
cat >.git/hooks/pre-commit <<'END'
#!/usr/bin/env bash
echo "hook: $value $word $verb $rest $PATH ${BASH_ENV-none} $(greet) $(command -v git)"
git branch -f from-hook HEAD~
test ! -e veto
END
printf '#!/bin/sh\\necho "$0 $*" >>.git/hooks-ran; cat >>.git/hooks-ran\\n' >.git/hooks/post-rewrite
printf '#!/bin/sh\\necho "$0 $*" >>%s/.git/hooks-ran\\n' "$PWD" >.git/hooks/post-checkout
chmod +x .git/hooks/pre-commit .git/hooks/post-*
"""
# Each group starts from the same repository, and its commands run one after another.
GROUPS = {
    "branches": """
        git checkout -qfb old $(git rev-parse HEAD~2)
        git commit -a -m Nothing
        $(command -v git) switch -c older $(git rev-parse main~3)
        git bang aliased main~
        git new short main~2
        git checkout -
        git switch -C old v1
        git checkout -B older side~
        git branch one main~
        git branch -f one $(git rev-parse side)
        git branch --track two origin/side
        git branch -m two three
        git branch -c three four
        git branch -d four
        git branch -D one
        git switch --detach main~
        git checkout --orphan orphan
        git checkout -f main
        git -C sub -c a.b=c switch -c deep HEAD~
        git=$(command -v git); PATH= $git branch bare HEAD~
        bash -lc 'echo $PATH; type git'
        git switch nowhere
        git tag -a v2 -m Two main~
        git tag -d v1
        git symbolic-ref HEAD
        git update-ref -m Moved refs/heads/old main
    """,
    "commits": """
        echo x >>a; git commit -am Hooked
        echo y >>a; git commit -am Unhooked --no-verify
        git commit --amend -m Amended
        git commit --allow-empty --allow-empty-message -m ''
        git commit --dry-run
        touch veto; git commit --allow-empty -m Vetoed
        rm veto; echo z >e; git save Saved
        echo w >>a; echo w >>b; git commit -m Only a
        git add -p </dev/null
        git commit -a --fixup HEAD~
        GIT_SEQUENCE_EDITOR=: git rebase -i --autosquash HEAD~3
        git mv a moved
        git rm -q b
        git commit -s -m Moved
        git revert --no-edit HEAD
        git reset --soft HEAD~
        git restore --staged .
        git reset --hard HEAD~
        git commit-tree -m Plumbing -p HEAD 'HEAD^{tree}'
        GIT_REFLOG_ACTION=mine git commit --allow-empty -m Named
        GIT_INDEX_FILE=.git/other git read-tree side
        git notes add -m Noted
        git clean -fd
    """,
    "rewrites": """
        git merge side
        git status
        git merge --abort
        git merge -X ours --no-edit side
        git reset --hard HEAD~
        git merge --squash side~
        git commit -m Squashed
        git cherry-pick side
        git cherry-pick --abort
        git cherry-pick -n -X theirs side
        git commit -m Picked
        git switch side
        git rebase main
        git rebase --skip
        git rebase --abort
        git rebase --onto v1 main~ main
        git rebase -f --exec 'git branch -f at HEAD~' HEAD~
        git rebase -f --apply HEAD~
        git format-patch -1 --stdout origin/side~ >../patch
        git am ../patch
        git checkout origin/main -- a
        git stash
        git stash show -p
        git stash branch from-stash
        git stash push -u -m Again
        git stash pop
        git checkout -- .
        git bisect start origin/main v1
        git bisect run test ! -e sub/c
        git bisect reset
    """,
    "others": """
        git worktree add -b linked ../linked HEAD~
        git -C ../linked commit --allow-empty -m Linked
        git worktree list
        git worktree remove ../linked
        git -c protocol.file.allow=always submodule add -q $PWD/../library library
        git commit -m Submodule
        git -C library switch -c inner $(git -C library rev-parse HEAD)
        git -C library commit --allow-empty -m Inner
        git submodule status
        git submodule foreach 'git branch each HEAD~'
        git submodule update
        git submodule deinit -f library
        git push -q origin main:pushed
        git push origin side:main
        git fetch --prune
        git pull --no-rebase --no-edit origin main
        git ls-remote origin
        git clone -q ../remote.git ../cloned
        git bundle create -q ../bundle main~..main
        git sparse-checkout set sub
        git sparse-checkout disable
        git config --list --show-scope
        git rev-parse --git-path hooks --git-dir
        git log --oneline --graph --all
        git diff v1 --stat
        git blame a
        git grep line
        git describe --tags
        git gc -q
        git fsck
        git no-such-command
        printenv value word verb rest PATH
    """,
}
STATE = """
git for-each-ref; git rev-parse --symbolic-full-name HEAD; git log -g --all --format='%gD %H %gs'
git ls-files -s; git status --porcelain; cat .git/hooks-ran
find . -name .git -prune -o -type f -exec cksum {} + | sort
"""


def commands(group):
    return [line.strip() for line in GROUPS[group].strip().splitlines()]


def test_there_are_over_a_hundred():
    assert sum(len(commands(group)) for group in GROUPS) > 100


@pytest.mark.parametrize("group", GROUPS)
def test_inside_a_session_as_outside(tmp_path, group):
    dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "@1700000000 +0000")
    exported = {name: f"my {name}" for name in ("value", "word", "verb", "rest")}
    exported["BASH_FUNC_greet%%"] = "() { echo hello; }"
    work = Clone(tmp_path / "place/work", dates | exported)
    script = "".join(
        f"echo '=== {number}'\n({command}) 2>&1; echo \"exit $?\"\n({STATE}) 2>&1\n"
        for number, command in enumerate(commands(group))
    )
    seen = []
    for launcher in ([], ["nicely", "author", "shell", "--"]):
        work.path.mkdir(parents=True)
        work.sh(SET_UP)
        done = subprocess.run(
            [*launcher, "bash", "-c", script],
            cwd=work.path,
            env=work.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        seen.append(done.stdout.split("=== ")[1:])
        shutil.rmtree(work.path.parent)
    for command, outside, inside in zip(commands(group), *seen, strict=True):
        assert inside == outside, command
    assert sum("\nexit 0\n" in step for step in seen[0]) > 0.6 * len(seen[0])
    assert group != "commits" or re.search("my value my word my verb .* none hello", seen[1][0])
