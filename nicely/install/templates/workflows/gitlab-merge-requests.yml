
# With these, the jobs that you add run beside `nicely` in the pipeline that gates a merge.
# Rules for `workflow` in .gitlab-ci.yml replace them.
workflow:
  rules:
    - if: $CI_MERGE_REQUEST_IID
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always
