#!/bin/sh
# Builds the wheel from the sdist, installs it outside the checkout with an empty home, adopts a
# scratch project, and runs a round through the recipes that adopt wrote.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd) extras=dev
. "$root/scripts/venv.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log; exit 1; }
python - dist/*.whl <<'STRAYS'
import re, sys, zipfile

source = r"nicely/(?!tests/).*\.py|nicely/(capture/tool_hook\.sh|harnesses/plugin\.js|ui/audit_page\.(html|js))"
template = r"nicely/install/templates/[\w/-]+\.(just|md|sh|toml|yml)"
expected = re.compile(f"{source}|{template}|[^/]+\\.dist-info/.*")
if strays := [n for n in zipfile.ZipFile(sys.argv[1]).namelist() if not expected.fullmatch(n)]:
    sys.exit(f"The wheel holds files that are no part of nicely: {', '.join(strays)}")
STRAYS
python -m venv installed
installed/bin/pip install --quiet --disable-pip-version-check dist/*.whl
cp -R "$root/testdata/bin" helpers
mkdir home project

env -i HOME="$scratch/home" LANG=C.UTF-8 GIT_CONFIG_NOSYSTEM=1 \
    PATH="$scratch/installed/bin:$scratch/helpers:$(dirname "$(command -v git)"):/usr/bin:/bin" sh -eux <<'ROUND'
git config --global user.name Dev
git config --global user.email dev@example.com
git init -q --bare -b main remote.git
cd project
git init -q -b main
git remote add origin ../remote.git
change main.rs
nicely adopt --reviewers shell
git push -q origin main
git switch -qc topic
just author shell -- change one.rs
just author shell -- change two.rs
if just finish; then exit 1; fi
just review shell -- reviewer
just finish
nicely push
git clone -q ../remote.git ../ci
cd ../ci
git switch -q --detach origin/topic
just signoff
nicely audit --html ../audit.html --csv ../audit.csv
nicely status
nicely leave --yes
ROUND
