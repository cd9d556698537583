- name: Sign off
  working-directory: nicely-job/repo
  env:
    NICELY_TOKEN: __TOKEN__
  # A denial (exit 1) shows in the status. A red job would outlive a later review.
  run: |
    case $GITHUB_EVENT_NAME in schedule) ;; *) nicely signoff || test $? -eq 1 ;; esac
    case $GITHUB_EVENT_NAME in schedule | push) nicely signoff --open || test $? -eq 1 ;; esac
