"""`nicely sync`."""

from functools import cache
from typing import Annotated

import typer

from nicely.commands.common import (
    Json,
    example,
    opened,
)
from nicely.ui import output

app = typer.Typer()


@app.command("sync", epilog=example("nicely sync", "nicely sync --commit HEAD"))
def sync(
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default remote.pushDefault, or trunk's.")
    ] = None,
    commits: Annotated[
        list[str] | None,
        typer.Option(
            "--commit", metavar="REV", help="Also publish this unpushed commit's receipts."
        ),
    ] = None,
    trim: Annotated[
        str | None,
        typer.Option(metavar="SHA", help="Cut an oversized note down to its valid receipts."),
    ] = None,
    json: Json = False,
) -> int:
    """Exchange receipts with the remote, and restore removed ones.

    Receipts for code that the remote does not have stay in this clone.
    """
    from nicely.check import sync
    from nicely.check.host import Host
    from nicely.git import push
    from nicely.git.remote import Remote
    from nicely.store.notes import key_of
    from nicely.ui import synced

    repo = opened()
    host = Host(repo, Remote.for_receipts(repo, remote))
    named = {revision: repo.resolve(revision) for revision in commits or ()}
    pushing = push.running_above() if remote else None  # the pre-push hook names the remote
    if pushing and pushing.dry_run:
        return 0
    given = cache(lambda: named | (push.would_send(repo, pushing) if pushing else {}))
    done = sync.sync(host, given, trim and (key_of(trim) or repo.resolve(trim)))
    return synced.tell(done, {}, sync.refresh(host, done, output.progress), json)
