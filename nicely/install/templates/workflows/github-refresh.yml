# Brings every open pull request's status up to date. It has a file of its own, because GitHub
# switches off a whole workflow with a schedule when a public repository is idle for 60 days.
name: nicely refresh

on:
  schedule:
    - cron: "17 */6 * * *"

permissions: {}

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: read
      statuses: write
    steps:
      __ACTIONS_SETUP__
      __ACTIONS_SIGNOFF__
