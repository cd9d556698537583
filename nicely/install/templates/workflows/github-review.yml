
  review:
    # The list is empty for a fork, whose pull requests a maintainer takes first.
    if: github.event.workflow_run.pull_requests[0].number || inputs.pr
    runs-on: ubuntu-latest
    timeout-minutes: 60
    environment: nicely-review
    permissions:
      contents: write # for the receipts
      pull-requests: read
      statuses: write
    concurrency:
      group: nicely-review-${{ github.event.workflow_run.pull_requests[0].number || inputs.pr }}
    env:
      PR: ${{ github.event.workflow_run.pull_requests[0].number || inputs.pr }}
    steps:
      __ACTIONS_SETUP__
      __ACTIONS_REVIEW__
