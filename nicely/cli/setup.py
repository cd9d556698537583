"""Setting up: a repository, a key, a forge token, hooks."""

import os
import sys
from typing import Annotated

import typer

from nicely.commands.common import example, opened
from nicely.system.errors import UsageError
from nicely.system.text import count, short
from nicely.ui.output import BAD, GOOD, Json, emit, notes, say, steps

app = typer.Typer()


@app.command("adopt", epilog=example("nicely adopt", "nicely adopt --reviewers claude,codex,shell"))
def adopt(
    reviewers: Annotated[
        str | None, typer.Option(metavar="LIST", help="What may review. [default: claude,codex]")
    ] = None,
    boundary: Annotated[
        str | None, typer.Option(metavar="REV", help="The last legacy commit.")
    ] = None,
    pin: Annotated[
        str | None, typer.Option(metavar="REQUIREMENT", help="What the CI workflow gives to pip.")
    ] = None,
    json: Json = False,
) -> None:
    """Start using nicely in this repository."""
    from nicely.install.adopt import adopt

    names = reviewers.lower().replace(",", " ").split() if reviewers else None
    adopted = adopt(opened(), names, boundary, pin)
    if json:
        emit(vars(adopted))
        return
    if adopted.commit:
        say(
            GOOD,
            ("Adopted", "bold"),
            f" in {short(adopted.commit)}; history up to {short(adopted.boundary)} is legacy",
        )
    else:
        say(GOOD, f"Already adopted, at boundary {short(adopted.boundary)}; nothing changed")
    for name in adopted.files:
        say(f"  {name}")
    notes(adopted.notices)
    steps(adopted.next)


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
    json: Json = False,
) -> None:
    """Add a reviewer's key to the policy file."""
    from nicely.install.trust import trust

    name, public, changed = trust(opened(), name, " ".join(key or ()), review_only=review_only)
    if json:
        emit({"name": name, "public_key": public, "changed": changed})
        return
    say(GOOD, f"{'Added' if changed else 'Already listed:'} {name}, {public}")
    notes(["It counts once it is on trunk, and an enrolled key must review that change."])
    steps(
        ['nicely author shell -- git commit -m "Enrol a reviewer" .nicely.toml'] if changed else []
    )


@app.command("doctor", epilog=example("nicely doctor"))
def doctor(json: Json = False) -> int:
    """Check the set-up, and say how to mend it."""
    from nicely.install.doctor import doctor

    marks = {"ok": GOOD, "failed": BAD, "info": ("- ", "dim")}
    checks = []
    for check in doctor(opened()):
        checks.append(check)
        if not json:
            say(marks[check.state], f"{check.name:<12} {check.message}")
        if check.fix and not json:
            say(" " * 15, "fix: " if check.state == "failed" else "try: ", (check.fix, "cyan"))
    ok = all(check.state != "failed" for check in checks)
    if json:
        emit({"ok": ok, "checks": [vars(check) for check in checks]})
    return int(not ok)


@app.command("demo", epilog=example("nicely demo"))
def demo() -> None:
    """See the whole loop on a scratch repository, with no account."""
    from nicely.install.demo import demo

    left = demo(
        lambda text: say("\n", (f"== {text}", "bold")), lambda line: say((f"$ {line}", "cyan"))
    )
    say(
        "\nThe repository is in ", (str(left), "bold"), ". Try `nicely log` or `nicely show` there."
    )


hooks = typer.Typer(
    help="Record sessions that no launcher starts.", epilog=example("nicely hooks install")
)
app.add_typer(hooks, name="hooks")


@hooks.command("install", epilog=example("nicely hooks install"))
def install(json: Json = False) -> None:
    """Record plain agents and commits by hand, in this repository only."""
    from nicely.install.hooks import install

    done = install(opened())
    if json:
        by_hand = [{"where": where, "add": text} for where, text in done.by_hand]
        emit({"files": done.files, "by_hand": by_hand, "notices": done.notices})
        return
    say(
        GOOD,
        "Installed, in part"
        if done.by_hand
        else "Installed"
        if done.files
        else "Already installed",
    )
    for name in done.files:
        say(f"  {os.path.relpath(name)}")
    for where, text in done.by_hand:
        say(f"Add this to {where}:\n  ", (text, "cyan"))
    notes(done.notices)


@hooks.command("uninstall", epilog=example("nicely hooks uninstall"))
def uninstall(json: Json = False) -> None:
    """Put back every file that install changed."""
    from nicely.install.hooks import uninstall

    files = uninstall(opened())
    emit({"files": files}) if json else say(
        GOOD, f"Uninstalled; put back {count(len(files), 'file')}"
    )


auth = typer.Typer(
    help="Keep a forge token, readable by you alone.", epilog=example("nicely auth login")
)
app.add_typer(auth, name="auth")
ForgeHost = Annotated[
    str | None, typer.Option("--host", metavar="HOST", help="By default, the remote's.")
]


@auth.command(
    "login", epilog=example("nicely auth login", "nicely auth login --forge gitea < token.txt")
)
def login(
    host: ForgeHost = None,
    forge: Annotated[
        str | None, typer.Option(metavar="KIND", help="github, gitlab or gitea.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="If it is not the usual one.")
    ] = None,
    json: Json = False,
) -> None:
    """Store a token, from a prompt or from stdin."""
    from nicely.flows.auth import target
    from nicely.forges import credentials

    name, kind = target(host, forge, api_url)
    if kind is None:
        raise UsageError(
            "usage",
            f"Say what {name} runs: github, gitlab or gitea.",
            "nicely auth login --forge gitea",
        )
    token = (
        typer.prompt(f"Token for {name}", hide_input=True, err=True)
        if sys.stdin.isatty()
        else sys.stdin.readline()
    )
    credentials.login(name, kind, api_url, token.removeprefix("\ufeff"))
    emit({"host": name, "forge": kind}) if json else say(
        GOOD, f"Stored the token for {name}. `nicely doctor` tries it."
    )


@auth.command("logout", epilog=example("nicely auth logout"))
def logout(host: ForgeHost = None, json: Json = False) -> None:
    """Forget a stored token."""
    from nicely.flows.auth import target
    from nicely.forges import credentials

    name, _ = target(host, None, None)
    removed = credentials.logout(name)
    emit({"host": name, "removed": removed}) if json else say(
        GOOD, f"No token is stored for {name} now"
    )
