# Publishes the commit status nicely/signoff. Require that status, not this job.
name: nicely

on:
  # Runs the target branch's copy of this file, for forks too.
  # Never add a step that checks out or runs the pull request's code.
  pull_request_target:
    types: [opened, reopened, synchronize, edited]
    branches: __TARGET_PATTERNS__
  push:
    branches: __TRUNK_PATTERN__
  issue_comment:
    types: [created, edited, deleted]
  workflow_dispatch:
    inputs:
      pr:
        description: Pull request number (empty checks the branch)
        required: false
        type: string

jobs:
  publish:
    if: >-
      github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && contains(github.event.comment.body, 'nicely:contest'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write # Gitea files statuses under the repository's code
      issues: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v4
        with:
          ref: __TRUNK_REF__
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install nicely
        env:
          REQUIREMENT: __REQUIREMENT__
        run: python3 -I -m pip install --quiet "$REQUIREMENT"
      - name: Sign off
        env:
          # Set the secret if the job's own token may not write statuses on your server.
          NICELY_TOKEN: ${{ secrets.NICELY_TOKEN || github.token }}
        # A denial (exit 1) shows in the status. A red job would outlive a later review.
        run: nicely signoff || test $? -eq 1
