"""Every trust decision, taken over the `History` protocol with no I/O. Start at judge.py."""
