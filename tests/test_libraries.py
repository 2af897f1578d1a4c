import shutil
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest

import hpsearch
from hpsearch.libraries import is_library, library_version, source_hash


@pytest.mark.parametrize("module", ["builtins", "json.decoder", "math", "hpsearch.errors", "numpy"])
def test_python_hpsearch_and_installed_packages_are_libraries(module):
    import_module(module)
    assert is_library(module)


@pytest.mark.parametrize("module", [None, "__main__", __name__, "no_such_module"])
def test_scripts_and_loose_files_are_not(module):
    assert not is_library(module)


def test_the_version_comes_from_the_metadata():
    assert library_version("sklearn.base") == version("scikit-learn")


@pytest.mark.parametrize(
    ("metadata", "listing", "expected"),
    [
        ("other_name-1.2.dist-info/RECORD", "a.py,,\nplugin/__init__.py,,\n", "1.2"),
        ("plugin-1.2.egg-info/top_level.txt", "plugin\n", "1.2"),
        ("plugin-1.2.dist-info/RECORD", "__editable__.plugin-1.2.pth,,\n", None),
        ("plugin.egg-info/top_level.txt", "plugin\n", None),
    ],
)
def test_metadata_decides_in_any_folder(tmp_path, monkeypatch, metadata, listing, expected):
    for name, text in (metadata, listing), ("plugin/__init__.py", ""):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert library_version("plugin") == expected


def test_an_edit_anywhere_changes_the_source_hash(tmp_path):
    def hash_of_copy():
        code = "from hpsearch.libraries import source_hash; print(source_hash())"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)

    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(hpsearch.__file__).parent, tmp_path / "hpsearch", ignore=ignored)
    assert hash_of_copy().strip() == source_hash()
    with (copy / "runs" / "__init__.py").open("a") as file:
        file.write("EDITED = True\n")
    assert hash_of_copy().strip() != source_hash()
