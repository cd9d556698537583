
# Runs on the schedule, so that no merge request's pipeline is given a key.
nicely-review:
  extends: .nicely
  image: node:22-trixie
  timeout: 60 minutes
  resource_group: nicely-review
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $NICELY_TOKEN && $NICELY_SIGNING_KEY
  script:
    - command -v __HARNESS__ || npm install --global __PACKAGE__
    - |
      PR=
      git config --unset "credential.$CI_SERVER_URL.helper" # the job's own token cannot push
      __REVIEW__
      nicely signoff --open || test $? -eq 1
      exit $code
