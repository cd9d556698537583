# Check that a different recorded session reviewed this round
[no-cd, no-exit-message, positional-arguments]
finish *args:
    @nicely finish "$@"

# Check the published receipts, and publish the result as a status
[no-cd, no-exit-message, positional-arguments]
signoff *args:
    @nicely signoff "$@"

# Run a coding agent, or `shell`, and record the commits that it makes
[no-cd, no-exit-message, positional-arguments]
author *args:
    @nicely author "$@"

# Have a fresh session review this round
[no-cd, no-exit-message, positional-arguments]
review *args:
    @nicely review "$@"
