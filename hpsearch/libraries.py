"""Which code is an installed library and which is the user's own, and a hash of hpsearch's."""

import re
import sys
import sysconfig
from functools import cache
from hashlib import sha256
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path


def is_library(module: str | None) -> bool:
    """Whether the named module belongs to Python, to hpsearch or to an installed distribution.

    A script, a loose file and an editable install are the user's own code.
    """
    return library_version(module) is not None


def library_version(module: str | None) -> str | None:
    """The version of the library that holds the named module; None for the user's own code."""
    package = (module or "__main__").partition(".")[0]
    if package == "__main__":
        return None
    if package == "hpsearch":
        return ""  # `source_hash` tells its versions apart
    file = _file_of(module or package) or _file_of(package)
    if package in sys.stdlib_module_names and (
        file is None or file.is_relative_to(Path(sysconfig.get_path("stdlib")).parent)
    ):
        return ""
    return _version_of(file) if file else None


@cache
def source_hash(*subpackages: str) -> str:
    """A hash of hpsearch's source, or part of it, for cache keys: a checkout keeps its version."""
    package, digest = Path(__file__).parent, sha256()
    files = (file for folder in subpackages or [""] for file in (package / folder).rglob("*.py"))
    for name in sorted(file.relative_to(package).as_posix() for file in files):
        digest.update(f"{name}\0{(package / name).read_text(encoding='utf-8')}\0".encode())
    return digest.hexdigest()


def _file_of(module: str) -> Path | None:
    if module in sys.modules:
        file = getattr(sys.modules[module], "__file__", None)
    else:  # Finding a submodule would import its package.
        spec = find_spec(module) if module.isidentifier() else None
        file = spec.origin if spec and spec.has_location else None
    return Path(file) if isinstance(file, str) else None


@cache
def _version_of(file: Path) -> str | None:
    for entry in (file, *file.parents):
        if (version := _version_of_entry(entry)) is not None:
            return version
    return None


@cache
def _version_of_entry(entry: Path) -> str | None:
    """The version of the distribution that installed this file or folder beside its metadata.

    `packages_distributions` takes a second, and counts editable installs and shadowed names.
    """
    listed = re.compile(rf"^(?:{re.escape(entry.name)}[/,]|{re.escape(entry.stem)}$)", re.MULTILINE)
    # The metadata that a build leaves in a source folder has no version in its name.
    found = [*entry.parent.glob("*-*.dist-info"), *entry.parent.glob("*-*.egg-info")]
    for path in sorted(found, key=lambda path: not path.name.startswith(f"{entry.stem}-")):
        distribution = Distribution.at(path)
        files = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
        if listed.search(files):
            version = path.stem.partition("-")[2]
            if distribution.read_text("direct_url.json"):  # from a folder, so it may have changed
                return f"{version}+{sha256(files.encode()).hexdigest()}"
            return version
    return None
