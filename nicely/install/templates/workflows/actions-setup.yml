- name: Fetch trunk
  env:
    NICELY_TOKEN: __TOKEN__
  run: |
    rm -rf nicely-job && mkdir nicely-job && cd nicely-job
    # shellcheck disable=SC2016 # git expands the token, so that it is never stored
    login='!f() { echo username=x-access-token; echo "password=$NICELY_TOKEN"; }; f'
    git clone --quiet --bare --single-branch --no-tags --filter=blob:none \
      --config "credential.$GITHUB_SERVER_URL.helper=$login" \
      "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" repo
    git --git-dir=repo --work-tree=. checkout --quiet HEAD -- .nicely
- name: Install trunk's build of nicely
  working-directory: nicely-job
  run: |
    __INSTALL__
    echo "$PWD/env/bin" >> "$GITHUB_PATH"
