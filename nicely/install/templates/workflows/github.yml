# Publishes the commit status nicely/signoff. Require that status, not this job.
name: nicely

on:
  # Runs trunk's copy of this file with a token that can write, for forks too.
  # Never add a step that checks out or runs the pull request's code.
  pull_request_target:
    types: [opened, reopened, synchronize, edited, ready_for_review]
    branches: __TARGET_PATTERNS__
  push:
    branches: __TRUNK_PATTERN__
  merge_group:
  issue_comment:
    types: [created, edited, deleted]
  workflow_dispatch:
    inputs:
      pr:
        description: Pull request number (empty checks the branch)
        required: false
        type: string

permissions: {}

jobs:
  publish:
    if: >-
      github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request &&
      (contains(github.event.comment.body, 'nicely:contest') ||
      contains(github.event.changes.body.from, 'nicely:contest')))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: read
      statuses: write
    concurrency:
      group: nicely-${{ github.event.pull_request.number || github.event.issue.number || inputs.pr || github.sha }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: __TRUNK_REF__
          fetch-depth: 0
          persist-credentials: false
      - name: Install nicely
        env:
          REQUIREMENT: __REQUIREMENT__
        run: |
          python3 -I -m venv "$RUNNER_TEMP/nicely"
          "$RUNNER_TEMP/nicely/bin/pip" install --quiet "$REQUIREMENT"
          echo "$RUNNER_TEMP/nicely/bin" >> "$GITHUB_PATH"
      - name: Sign off
        env:
          NICELY_TOKEN: ${{ github.token }}
        # A denial (exit 1) shows in the status. A red job would outlive a later review.
        run: nicely signoff || test $? -eq 1
