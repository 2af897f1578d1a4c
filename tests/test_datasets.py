import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pooch
import pytest

from hpsearch import InputError, datasets


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("breast-cancer", (569, 31)),
        ("concrete", (1030, 9)),
        ("housing", (506, 8)),
        ("penguins", (344, 8)),
        ("x-sin-x", (30, 2)),
    ],
)
def test_offline_sets(name, shape):
    frame, dataset = datasets.load(name), datasets.DATASETS[name]
    assert frame.shape == shape
    assert set(dataset.default_target.values()) <= set(dataset.targets) <= set(frame)
    assert frame.equals(datasets.load(name))


def test_a_misspelt_name():
    with pytest.raises(InputError, match="Did you mean 'concrete'"):
        datasets.load("concret")


def test_published_workbooks(real_tables):
    energy = datasets.load("energy")
    named = pd.read_csv(real_tables / "Building_Heating_Load.csv")
    pd.testing.assert_frame_equal(energy[named.columns], named, atol=0.01)
    assert datasets.load("power-plant").shape == (9568, 5)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A small workbook on a server of our own, with an empty cache."""
    folder = tmp_path / "served"
    folder.mkdir()
    pd.DataFrame({"a": [1, 3], "b": [2, 6]}).to_excel(folder / "t.xlsx", index=False)
    with zipfile.ZipFile(folder / "t.zip", "w") as archive:
        archive.write(folder / "t.xlsx", "inner/t.xlsx")
    (folder / "login.html").write_text("<html>Please sign in</html>")
    monkeypatch.delenv("HPSEARCH_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield lambda file: datasets.Workbook("t.xlsx", f"{address}/{file}", 2, {"a": 2, "b": 4})
        server.shutdown()


@pytest.mark.parametrize(("file", "member"), [("t.xlsx", None), ("t.zip", "inner/t.xlsx")])
def test_downloads_once(file, member, served, tmp_path):
    workbook = replace(served(file), member=member)
    first = workbook.read()
    (tmp_path / "served" / file).unlink()
    assert workbook.read().equals(first)
    assert first["b"].tolist() == [2, 6]


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("absent.xlsx", {}),
        ("login.html", {}),
        ("login.html", {"member": "inner/t.xlsx"}),
        ("t.xlsx", {"means": {"a": 2, "b": 5}}),
    ],
)
def test_a_failed_download_names_the_remedy_and_is_not_kept(file, changes, served, tmp_path):
    with pytest.raises(InputError, match=r"Could not download .* HPSEARCH_DATA"):
        replace(served(file), **changes).read()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_local_copy_comes_first_and_is_checked(served, tmp_path, monkeypatch):
    monkeypatch.setenv("HPSEARCH_DATA", str(tmp_path / "served"))
    assert len(served("absent.xlsx").read()) == 2
    with pytest.raises(InputError, match="not the published table of 3 rows"):
        replace(served("absent.xlsx"), n_rows=3).read()
