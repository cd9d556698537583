# Publishes the commit status nicely/signoff on Gitea. Require that status, not this job.
# This runs with a token that can write. Never add a step that runs a pull request's code.
#
# For a fork's pull request the job's own token cannot write, so the status waits for the
# schedule. With a secret NICELY_TOKEN that may write to the repository, it comes at once.
name: nicely

on:
  pull_request_target:
    types: [opened, reopened, synchronize, edited]
  push:
    branches: __TRUNK__
  issue_comment:
    types: [created, edited, deleted]
  schedule:
    - cron: "*/15 * * * *"
  workflow_dispatch:
    inputs:
      pr:
        description: Pull request number (empty checks the branch)
        required: false
        type: string

env:
  NICELY_API_URL: ${{ github.server_url }}/api/v1

jobs:
  publish:
    if: >-
      github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && contains(github.event.comment.body, 'nicely:contest'))
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write # Gitea files statuses under the repository's code
      issues: read
      pull-requests: read
    steps:
      __ACTIONS_SETUP__
      __ACTIONS_SIGNOFF__
