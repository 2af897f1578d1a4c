"""Run hpsearch from this checkout, installing it into .venv first if need be.

python start.py classify    # or any other hpsearch command
python start.py test        # the tests; further arguments go to pytest
"""

from __future__ import annotations  # so that an old Python gets as far as the message

import os
import platform
import shlex
import signal
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
ENVIRONMENT = CHECKOUT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Where every dependency has a wheel. TensorFlow's are the fewest.
OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64"), ("Windows", "AMD64")}
SUPPORTED = (
    "Python 3.11 to 3.14 on Linux (x86-64 or ARM64), macOS (Apple silicon) or Windows (x86-64)"
)


def check_platform(python: tuple[int, int], system: str, machine: str) -> None:
    """Say, before pip does so less clearly, that there may be no wheels to install."""
    if OLDEST_PYTHON <= python <= NEWEST_PYTHON and (system, machine) in PLATFORMS:
        return
    message = (
        f"hpsearch's dependencies have wheels for {SUPPORTED}. "
        f"This is Python {python[0]}.{python[1]} on {system} ({machine})."
    )
    if python < OLDEST_PYTHON:
        sys.exit(f"{message} Run start.py with a newer Python.")
    # Wheels for more may have been released since.
    print(f"{message} Trying anyway; if that fails, use one of those.", file=sys.stderr)


def install(requirement: str, stamp_name: str) -> None:
    """The stamp holds the pyproject.toml that was installed, so a changed one installs again."""
    stamp, wanted = ENVIRONMENT / stamp_name, (CHECKOUT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    # A 32-bit Python reports the machine that it runs on, whose wheels it cannot use.
    machine = platform.machine() if sys.maxsize > 2**32 else "32-bit"
    check_platform(sys.version_info[:2], platform.system(), machine)
    print(f"Installing hpsearch into {ENVIRONMENT}. This takes a few minutes.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", requirement]
    if subprocess.run(pip, cwd=CHECKOUT, stdout=sys.stderr).returncode:
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install(".[test]", "installed-for-tests")
        pytest = [str(PYTHON), "-m", "pytest", "-n", "2", "--dist", "worksteal", *arguments[1:]]
        child = subprocess.Popen(pytest, cwd=CHECKOUT)
    else:
        install(".", "installed")
        # The commands that hpsearch offers must work without activating .venv.
        program = shlex.join([Path(sys.executable).name, Path(sys.argv[0]).as_posix()])
        command = [str(PYTHON), "-m", "hpsearch", *arguments]
        child = subprocess.Popen(command, env=os.environ | {"HPSEARCH_PROGRAM": program})
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the child, which saves its work
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
