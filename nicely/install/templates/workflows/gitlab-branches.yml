
# This project's jobs run in branch pipelines. A merge request pipeline would gate in their place,
# so none is made. Rules for `workflow` in .gitlab-ci.yml replace these.
workflow:
  rules:
    - if: $CI_MERGE_REQUEST_IID
      when: never
    - when: always
