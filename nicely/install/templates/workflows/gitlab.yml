# Include this from .gitlab-ci.yml, and turn on "Pipelines must succeed": the job is the gate.
# It needs a masked CI/CD variable NICELY_TOKEN (Developer, scope api), as the job's own token
# cannot post a status. After a later review or contest, retry the job.
#
# GitLab reads a merge request's pipeline from its source branch, which can therefore change this
# job and read the token. To hold the definition to trunk, set Settings > CI/CD > General
# pipelines > "CI/CD configuration file" to .gitlab-ci.yml@GROUP/PROJECT:TRUNK.
nicely:
  stage: test
  needs: []
  image: python:3.13
  timeout: 10 minutes
  inherit:
    default: false
    variables: false
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: none
    GIT_LFS_SKIP_SMUDGE: "1"
    NICELY_REQUIREMENT: __REQUIREMENT__
  rules:
    - if: __IF_TARGET__
    # Also a pipeline run by hand on trunk, where NICELY_PR may name a merge request.
    - if: __IF_TRUNK__
  script:
    # -I keeps the checked-out files off Python's import path.
    - python3 -I -m venv /tmp/nicely
    - env -u NICELY_TOKEN /tmp/nicely/bin/pip install --quiet "$NICELY_REQUIREMENT"
    - /tmp/nicely/bin/nicely signoff
