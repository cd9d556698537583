"""The user's own folder holds the signing key, forge tokens and settings. None is shared."""

import os
from pathlib import Path


def path(name: str) -> Path:
    root = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    # A relative folder would put the key in whichever repository the command is run in.
    return (root if root.is_absolute() else Path.home() / ".config") / "nicely" / name


def write(target: Path, data: bytes, *, replace: bool = True) -> None:
    """Write a whole file, mode 0600, or nothing. Without `replace` the first writer wins."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(6).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, target)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)
