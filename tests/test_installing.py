"""start.py, and the versions that the project asks for."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import start

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "where",
    [((3, 11), "Linux", "x86_64"), ((3, 13), "Darwin", "arm64"), ((3, 14), "Windows", "AMD64")],
)
def test_nothing_is_said_where_there_are_wheels(where, capsys):
    start.check_platform(*where)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("where", "named"),
    [
        (((3, 15), "Linux", "x86_64"), "Python 3.15 on Linux (x86_64)"),
        (((3, 12), "Darwin", "x86_64"), "Python 3.12 on Darwin (x86_64)"),
        (((3, 12), "Windows", "ARM64"), "Python 3.12 on Windows (ARM64)"),
    ],
)
def test_a_platform_without_wheels_is_named_beside_those_with_them(where, named, capsys):
    start.check_platform(*where)
    said = capsys.readouterr().err
    assert named in said
    assert start.SUPPORTED in said


def test_an_old_python_is_refused_before_anything_is_installed(tmp_path):
    for name in ("start.py", "pyproject.toml"):
        shutil.copy(CHECKOUT / name, tmp_path)
    program = "import start, sys; sys.version_info = (3, 10, 0); start.main(['classify'])"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1
    assert b"This is Python 3.10" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_the_lowest_versions_that_are_tested_are_the_declared_bounds():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = (CHECKOUT / ".ci/lowest.txt").read_text(encoding="utf-8").splitlines()
    assert versions(line for line in lines if line[0] != "#") == versions(project["dependencies"])


def versions(lines):
    return {
        requirement.name: Version(specifier.version)
        for requirement in map(Requirement, lines)
        for specifier in requirement.specifier
    }
