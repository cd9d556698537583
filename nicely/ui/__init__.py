"""How results are worded and shown. Only this package and the commands print."""
