
  review:
    # A maintainer takes a fork's pull request first.
    if: >-
      (github.event_name == 'pull_request_target' &&
      github.event.pull_request.head.repo.full_name == github.repository) ||
      github.event.inputs.pr
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      issues: read
      pull-requests: read
    env:
      PR: ${{ github.event.pull_request.number || github.event.inputs.pr }}
    steps:
      __ACTIONS_SETUP__
      __ACTIONS_REVIEW__
