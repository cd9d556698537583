import os
import sys


def main() -> None:
    try:
        from nicely import commands

        commands.main()
    except KeyboardInterrupt:  # while loading; later, Typer sees to it
        sys.exit(130)
    except SystemExit as done:
        # All is written by now, and unloading the libraries would take a twentieth of a check.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(done.code if isinstance(done.code, int) else int(bool(done.code)))


if __name__ == "__main__":
    main()
