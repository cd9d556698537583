git config user.name "nicely in CI" && git config user.email ci@nicely.invalid
# A review that was paid for is published, whatever else fails.
code=0
nicely watch __HARNESS__ --once --take __LIMIT__ ${PR:+--pr "$PR"} || code=$?
nicely sync || code=$?
