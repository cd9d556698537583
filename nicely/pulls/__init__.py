"""Reviews on pull requests: posting them, reading them back, and watching for new heads."""
