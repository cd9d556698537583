"""Who wrote these commits, and did a different recorded session review exactly them?"""

__version__ = "0.2.0.dev0"
