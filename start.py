"""Run hpsearch from this checkout, installing it into .venv first if need be.

python start.py classify    # or any other hpsearch command
python start.py test        # the tests; further arguments go to pytest
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
ENVIRONMENT = CHECKOUT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(requirement: str, stamp_name: str) -> None:
    """The stamp holds the pyproject.toml that was installed, so a changed one installs again."""
    stamp, wanted = ENVIRONMENT / stamp_name, (CHECKOUT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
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
        child = subprocess.Popen([str(PYTHON), "-m", "hpsearch", *arguments])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the child, which saves its work
    return child.wait()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this file runs before anything checks)
        sys.exit("hpsearch needs Python 3.11 or later.")
    sys.exit(main(sys.argv[1:]))
