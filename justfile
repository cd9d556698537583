# List the recipes
default:
    @just --list

# The quick suite; arguments go to pytest
[positional-arguments]
test *args:
    @scripts/test "$@"

# The real harnesses, a real Gitea, real hook managers, and the current git
live:
    @scripts/test-live

# ruff, strict mypy, and the direction of imports
lint:
    @scripts/lint

# Every soak test in full
soak:
    @TEST_SOAK=1 scripts/test -m soak

# Fuzz one parser: receipt, journal, snapshot, policy or bundle
fuzz parser seconds="600":
    @root=$PWD extras=dev,fuzz; . scripts/venv.sh; python scripts/fuzz.py {{ parser }} {{ seconds }}

# Time the installed CLI beside its baselines; arguments name sections
bench *sections:
    @root=$PWD extras=dev; . scripts/venv.sh; python scripts/bench {{ sections }}
