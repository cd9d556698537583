"""What nicely puts into a repository or a clone, and checking that it works."""
