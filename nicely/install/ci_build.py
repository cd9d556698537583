"""The build of nicely that CI runs: a wheel in the repository, and its dependencies' versions.

The wheel is packed from the files that are running, so it does not matter how they were installed.
"""

import base64
import hashlib
import io
import re
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

import nicely
from nicely.system.errors import Unavailable, UsageError

DISTRIBUTION = "nicely-sessions"
FOLDER = ".nicely"
REQUIREMENTS = f"{FOLDER}/requirements.txt"
READS_OUR_RECEIPTS = Version("0.2.0.dev0")
"""The oldest version that can read the receipts that this one writes."""

_NAME = DISTRIBUTION.replace("-", "_")
_OWN = "# The build of nicely that CI runs. `nicely adopt` upgrades it.\n"
_PINNED = "# What CI installs as nicely. `nicely adopt --pin` moves it, and `--unpin` drops it.\n"
_ATTRIBUTES = b"* -filter\n*.whl binary\n"  # a job has no Git LFS
_SHIPPED = {".py", ".sh", ".html", ".js", ".just", ".md", ".toml", ".yml"}
_IN_CI = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}


def files(root: Path, pin: str | None, notices: list[str]) -> dict[Path, bytes | None]:
    """Return what to write, and None for what to delete. An empty `pin` drops an earlier one."""
    listing, wheel = root / REQUIREMENTS, f"{FOLDER}/{_NAME}-{nicely.__version__}-py3-none-any.whl"
    before = listing.read_text("utf-8-sig", "replace") if listing.exists() else ""
    wanted: dict[Path, bytes | None] = dict.fromkeys((root / FOLDER).glob(f"{_NAME}-*.whl"))
    wanted[root / FOLDER / ".gitattributes"] = _ATTRIBUTES
    if pin:
        return wanted | {listing: f"{_PINNED}{_checked(pin)}\n".encode()}
    if pin is None and before and f"{FOLDER}/{_NAME}-" not in before:
        notices.append(f"CI keeps the pin in {REQUIREMENTS}. `nicely adopt --unpin` drops it.")
        return {}
    if pin is None and (theirs := version_in(before)) and theirs > Version(nicely.__version__):
        notices.append(f"CI keeps nicely {theirs}, which is newer than this one.")
        return {}
    contents = _contents()
    if wheel in before and _unpacked(root / wheel) == contents:
        return {}  # a teammate's other versions of the dependencies are no upgrade
    lines = "".join(f"{line}\n" for line in (f"./{wheel}", *exact_dependencies()))
    return wanted | {root / wheel: _packed(contents), listing: f"{_OWN}{lines}".encode()}


def version_in(text: str) -> Version | None:
    """Return the version of nicely that a list of requirements or a workflow names, if any."""
    found = re.search(r"nicely[-_]sessions(?:-|\s*==\s*)(\d[\w.+]*)", text, re.I)
    try:
        return Version(found[1]) if found else None
    except InvalidVersion:
        return None


def _checked(pin: str) -> str:
    try:
        if pin.isprintable() and Requirement(pin):
            return pin.strip()
    except InvalidRequirement:
        pass
    example = f"{DISTRIBUTION} @ git+https://HOST/PATH@COMMIT"
    raise UsageError("bad-pin", f"--pin takes one requirement for pip, such as `{example}`.")


def _needs(name: str, extras: set[str]) -> list[Requirement]:
    try:
        listed = map(Requirement, metadata.requires(name) or ())
    except metadata.PackageNotFoundError:
        message = f"{name} is not installed as a package, so CI's build cannot name its version."
        raise Unavailable("ci-build", message, "nicely adopt --pin REQUIREMENT") from None
    settings = [_IN_CI | {"extra": extra} for extra in ("", *extras)]
    return [need for need in listed if not need.marker or any(map(need.marker.evaluate, settings))]


def exact_dependencies() -> list[str]:
    """Return all that nicely needs on Linux, each at the version that is installed here."""
    pending, exact = _needs(DISTRIBUTION, set()), set()
    for need in pending:
        pending += [more for more in _needs(need.name, need.extras) if more not in pending]
        exact.add(f"{canonicalize_name(need.name)}=={Version(metadata.version(need.name)).public}")
    return sorted(exact)


def _contents() -> dict[str, bytes]:
    package, info = Path(nicely.__file__).parent, f"{_NAME}-{nicely.__version__}.dist-info"
    contents = {
        f"nicely/{file.relative_to(package).as_posix()}": file.read_bytes()
        for file in sorted(package.rglob("*"))
        if file.suffix in _SHIPPED and not file.is_relative_to(package / "tests")
    }
    fields = ["Metadata-Version: 2.1", f"Name: {DISTRIBUTION}", f"Version: {nicely.__version__}"]
    fields.append(f"Requires-Python: {metadata.metadata(DISTRIBUTION)['Requires-Python']}")
    fields += sorted(f"Requires-Dist: {need}" for need in _needs(DISTRIBUTION, set()))
    described = {
        "METADATA": fields,
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", "nicely = nicely.__main__:main"],
    }
    contents |= {f"{info}/{name}": _text(lines) for name, lines in described.items()}
    rows = [f"{name},sha256={_digest(data)},{len(data)}" for name, data in contents.items()]
    return contents | {f"{info}/RECORD": _text([*rows, f"{info}/RECORD,,"])}


def _text(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def _packed(contents: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that a build can be repeated
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _unpacked(file: Path) -> dict[str, bytes] | None:
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist()}
