# Publishes the commit status nicely/signoff. Require that status, not this job.
# This runs with a token that can write. Never add a step that runs a pull request's code.
name: nicely

on:
  workflow_run:
    workflows: [nicely wake]
    types: [completed]
  push:
    branches: __TRUNK__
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
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: read
      statuses: write
    concurrency:
      group: nicely-${{ github.event.workflow_run.head_sha || github.event.issue.number || inputs.pr || github.sha }}
    steps:
      __ACTIONS_SETUP__
      __ACTIONS_SIGNOFF__
