"""What `sync` and `push` did."""

from nicely.check.sync import Refreshed, Synced
from nicely.system.text import count, short
from nicely.ui.output import GOOD, complain, emit, notes, say


def tell(synced: Synced, pushed: dict[str, str], refreshed: Refreshed, json: bool) -> int:
    """Say what was done, and return the exit code."""
    notices, error = refreshed
    tip, restored = synced.notes.tip, synced.restored
    if json:
        done = {"published": synced.published, "restored": restored, "pushed": pushed}
        ended = {"ok": error is None, "error": error and error.as_json(), "notices": notices}
        emit({"receipt_set": tip, **done, "private": sorted(synced.private), **ended})
        return 3 if error else 0
    state = (
        "Published" if synced.published else "In sync at" if synced.before else "No remote; kept"
    )
    healed = f", with {count(restored, 'receipt')} restored" if restored else ""
    say(GOOD, f"{state} receipt set {(tip or 'none')[:12]}{healed}")
    for ref, sha in pushed.items():
        say(GOOD, f"Pushed {ref.removeprefix('refs/heads/')} at {short(sha)}")
    if synced.private:
        say(
            (f"  The receipts of {count(len(synced.private), 'unpushed commit')} stay here.", "dim")
        )
    notes(notices)
    if error:
        complain(error)
    return 3 if error else 0
