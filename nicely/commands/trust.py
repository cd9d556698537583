"""`nicely trust`."""

from typing import Annotated

import typer

from nicely.commands.common import Json, example, opened
from nicely.ui.output import GOOD, emit, notes, say, steps

app = typer.Typer()


@app.command(
    "trust", epilog=example("nicely trust alice", "nicely trust ci ci-key.pub --review-only")
)
def trust(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, from your e-mail.")
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PUBLIC KEY]", help="The key or its file. By default, yours."),
    ] = None,
    review_only: Annotated[
        bool, typer.Option("--review-only", help="For `distinct_keys`.")
    ] = False,
    maintainer: Annotated[bool, typer.Option("--maintainer", help="Let this key waive.")] = False,
    json: Json = False,
) -> None:
    """Add a reviewer's key to the policy file."""
    from nicely.install.trust import trust

    given = " ".join(key) if key else None
    name, public, changed = trust(
        opened(), name, given, review_only=review_only, maintainer=maintainer
    )
    if json:
        emit({"name": name, "public_key": public, "changed": changed})
        return
    say(GOOD, f"{'Added' if changed else 'Already listed:'} {name}, {public}")
    notes(["It counts once it is on trunk. A key that is there already must review that change."])
    steps(
        ['nicely author shell -- git commit -m "Enrol a reviewer" .nicely.toml'] if changed else []
    )
