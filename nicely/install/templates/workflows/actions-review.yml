- name: Install the reviewer
  run: command -v __HARNESS__ || npm install --global __PACKAGE__
- name: Take, review and sign off
  working-directory: nicely-job/repo
  env:
    __KEY_VARIABLE__: ${{ secrets.__KEY_VARIABLE__ }}
    NICELY_SIGNING_KEY: ${{ secrets.NICELY_SIGNING_KEY }}
    NICELY_BUDGET_USD: ${{ vars.NICELY_BUDGET_USD }}
    NICELY_TOKEN: __TOKEN__
  run: |
    : "${NICELY_SIGNING_KEY:?Add this secret, as no review would count without it}"
    __REVIEW__
    nicely signoff --pr "$PR" || test $? -eq 1
    exit $code
