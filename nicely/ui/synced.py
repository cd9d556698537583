"""What `sync` and `push` did."""

from nicely.check.sync import Synced
from nicely.system.text import count, short
from nicely.ui.output import GOOD, emit, notes, say


def tell(synced: Synced, pushed: dict[str, str], notices: list[str], json: bool) -> None:
    tip, restored = synced.notes.tip, synced.restored
    if json:
        done = {"published": synced.published, "restored": restored, "pushed": pushed}
        emit({"receipt_set": tip, **done, "private": sorted(synced.private), "notices": notices})
        return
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
