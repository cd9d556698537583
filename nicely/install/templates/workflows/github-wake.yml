# A pull request can change this file, so it has no permissions and does nothing. Its end starts
# trunk's copy of nicely.yml, which may publish a status, for forks and bots too.
name: nicely wake

on:
  pull_request:
    types: [opened, reopened, synchronize, edited, ready_for_review]

permissions: {}

jobs:
  wake:
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: "true"
