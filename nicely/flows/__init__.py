"""One file for each use. A flow gathers what the gate needs and acts on its answer; none prints."""
