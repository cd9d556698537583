# The job `nicely` is the gate, once "Pipelines must succeed" is on. It needs no secret.
#
# GitLab reads a merge request's pipeline from its source branch, which can therefore change this
# job. To hold the definition to trunk, set Settings > CI/CD > General pipelines >
# "CI/CD configuration file" to .gitlab-ci.yml@GROUP/PROJECT:TRUNK.
.nicely:
  stage: __STAGE__
  needs: []
  image: python:3.13
  timeout: 20 minutes
  inherit:
    default: [tags]
    variables: false
  variables:
    GIT_STRATEGY: none
    NICELY_PROJECT: __PROJECT__ # named here, because a fork's pipeline runs in the fork
  before_script:
    - |
      cd "$(mktemp -d)"
      login='!f() { echo username=gitlab-ci-token; echo "password=$CI_JOB_TOKEN"; }; f'
      git clone --quiet --bare --single-branch --no-tags --filter=blob:none \
        --config "credential.$CI_SERVER_URL.helper=$login" "$CI_SERVER_URL/$NICELY_PROJECT.git" repo
      git -C repo fetch --quiet --no-tags "$CI_SERVER_URL/$CI_PROJECT_PATH.git" "$CI_COMMIT_SHA"
      # Only the merge request that adopts nicely brings its own build.
      build=$(git -C repo cat-file -e HEAD:.nicely 2>/dev/null && echo HEAD || echo "$CI_COMMIT_SHA")
      git --git-dir=repo --work-tree=. checkout --quiet "$build" -- .nicely
      __INSTALL__
      export PATH="$PWD/env/bin:$PATH"
      cd repo

nicely:
  extends: .nicely
  rules:
    - if: $CI_MERGE_REQUEST_IID
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PROJECT_PATH == $NICELY_PROJECT
      allow_failure: true # what is on trunk has been merged already
    - if: $CI_COMMIT_BRANCH
  script:
    - nicely signoff --no-status

# Runs the gate again wherever later receipts change its result. It needs a pipeline schedule on
# trunk, and a protected, masked variable NICELY_TOKEN (Developer, scope api).
nicely-refresh:
  extends: .nicely
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $NICELY_TOKEN
  script:
    - code=0; nicely signoff --open || code=$?; test $code -le 1
