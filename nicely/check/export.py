"""`nicely export`: a round's receipts as one file."""

from dataclasses import replace

from nicely.check.history import Consulted
from nicely.check.snapshot import Snapshot
from nicely.gate.judge import judge
from nicely.receipts import bundle
from nicely.store import signing


def export(snapshot: Snapshot) -> bytes:
    """Return a bundle of every note that the gate reads. On trunk, that includes earlier ones."""
    keys: set[str] = set()
    judge(replace(snapshot.history, consulted=Consulted(keys)), snapshot.head, snapshot.target)
    notes = {key: snapshot.history.note(key) for key in keys}
    return bundle.write(snapshot.head, snapshot.receipt_set, notes, signing.signer())
