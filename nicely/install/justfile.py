"""Add nicely's recipes to a justfile without harming what is there."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from nicely.install import templates

_NAMES = ("justfile", ".justfile")


def just() -> str | None:
    return shutil.which("just") or shutil.which("just", path=sysconfig.get_path("scripts"))


def added(root: Path, notices: list[str]) -> dict[Path, bytes]:
    """Return the justfile with the missing recipes at its end, so that its default stays."""
    file = next(
        (path for path in sorted(root.iterdir()) if path.name.lower() in _NAMES), root / "justfile"
    )
    before = file.read_bytes() if file.exists() else b""
    dump = _dump(root, before) if before.strip() else {}
    if dump is None:
        notices.append(
            f"just cannot read {file.name}, so it is unchanged. Mend it and adopt again."
        )
        return {}
    taken = {name for table in ("recipes", "aliases", "modules") for name in dump.get(table, ())}
    blocks = {
        block.split("\n")[-2].split()[0]: block
        for block in templates.read("recipes.just").strip().split("\n\n")
    }
    if dump.get("settings", {}).get("shell"):  # another shell may not know "$@"
        blocks = {
            name: text.replace("    @", "    #!/bin/sh\n    exec ") for name, text in blocks.items()
        }
    for name in sorted(blocks.keys() & taken):
        if f"nicely {name}".encode() not in before:
            notices.append(
                f"{file.name} has its own `{name}`, which is unchanged. Run `nicely {name}` itself."
            )
    missing = [block for name, block in blocks.items() if name not in taken]
    if not missing:
        return {}
    gap = "" if not before.strip() else "\n" if before.endswith(b"\n") else "\n\n"
    addition = gap + "\n\n".join(missing) + "\n"
    after = before + addition.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
    if before.strip() and _dump(root, after) is None:
        notices.append(f"This just does not accept nicely's recipes, so {file.name} is unchanged.")
        return {}
    return {file: after}


def _dump(root: Path, text: bytes) -> dict[str, Any] | None:
    """Return what a justfile defines, imports and sets. Dumping it runs none of it."""
    probe = root / ".nicely-justfile-probe"
    try:
        probe.write_bytes(text)
        options = ["--unstable", "--justfile", str(probe), "--dump", "--dump-format=json"]
        argv = [just() or "just", *options]
        return dict(json.loads(subprocess.run(argv, capture_output=True, check=True).stdout))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None
    finally:
        probe.unlink(missing_ok=True)
