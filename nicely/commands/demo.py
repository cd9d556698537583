"""`nicely demo`."""

import typer

from nicely.commands.common import example
from nicely.ui.output import say

app = typer.Typer()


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
