"""Named data sets: `load("concrete")` here, `hpsearch regress concrete` on the command line."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from hpsearch.errors import InputError, did_you_mean
from hpsearch.files import bundled_folder
from hpsearch.tables import read_table

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
HIGH_LOAD = 32.508
LEVEL_STARTS = (15.41, 28.3865, 35.007)


@dataclass(frozen=True)
class Dataset:
    description: str
    targets: tuple[str, ...]  # none of them is ever a feature
    default_target: dict[str, str]  # for "classify" and "regress", where the set suits the task
    read: Callable[[], pd.DataFrame]


@dataclass(frozen=True)
class Workbook:
    """A published workbook. It is known by its content, since saving it again changes its bytes."""

    name: str
    url: str
    n_rows: int
    means: dict[str, float]  # of its columns in order, under the names that they are given
    member: str | None = None  # its path, where the address gives an archive

    def read(self) -> pd.DataFrame:
        import pooch

        cache = pooch.os_cache("hpsearch")
        for folder in filter(None, [os.environ.get("HPSEARCH_DATA"), cache]):
            if (Path(folder) / self.name).is_file():
                return self._checked(Path(folder) / self.name)
        file = self.url.rpartition("/")[2]
        store = pooch.create(cache, "", registry={file: None}, urls={file: self.url})
        try:
            unzip = pooch.Unzip([self.member]) if self.member else None
            fetched = store.fetch(file, unzip, pooch.HTTPDownloader(timeout=30))
            return self._checked(Path(fetched[0] if self.member else fetched))
        except (OSError, BadZipFile, KeyError, InputError) as error:
            with suppress(OSError):
                (Path(cache) / file).unlink()
            cause = error if isinstance(error, OSError) else "it is not the published table"
            raise InputError(
                f"Could not download {self.url}: {cause}. Try again, or put {self.name} in a "
                "folder and name that folder in the environment variable HPSEARCH_DATA."
            ) from error

    def _checked(self, path: Path) -> pd.DataFrame:
        remedy = "Replace or remove it."
        try:
            frame = read_table(path)
        except InputError as error:
            raise InputError(f"{error} {remedy}") from error
        means = frame.mean(numeric_only=True, skipna=False)
        has_shape = frame.shape == (self.n_rows, len(means)) and len(means) == len(self.means)
        if not (has_shape and np.allclose(means, list(self.means.values()), rtol=1e-4)):
            raise InputError(f"{path} is not the published table of {self.n_rows} rows. {remedy}")
        return frame.set_axis(list(self.means), axis=1)


ENERGY = Workbook(
    "ENB2012_data.xlsx",
    f"{UCI}/00242/ENB2012_data.xlsx",
    768,
    {
        "Relative Compactness": 0.764167,
        "Surface Area": 671.708,
        "Wall Area": 318.5,
        "Roof Area": 176.604,
        "Overall Height": 5.25,
        "Orientation": 3.5,
        "Glazing Area": 0.234375,
        "Glazing Area Distribution": 2.8125,
        "Heating Load": 22.3072,
        "Cooling Load": 24.5878,
    },
)
POWER_PLANT = Workbook(
    "Folds5x2_pp.xlsx",
    f"{UCI}/00294/CCPP.zip",
    9568,
    {"AT": 19.6512, "V": 54.3058, "AP": 1013.26, "RH": 73.309, "PE": 454.365},
    member="CCPP/Folds5x2_pp.xlsx",
)


def load(name: str) -> pd.DataFrame:
    """The named data set, with its features and all of its targets.

    Examples
    --------
    >>> load("penguins").shape
    (344, 8)
    """
    if name not in DATASETS:
        hint = did_you_mean(name, DATASETS)
        raise InputError(f"There is no data set {name!r}, only {', '.join(DATASETS)}.{hint}")
    return DATASETS[name].read()


def _bundled(name: str) -> pd.DataFrame:
    return pd.read_csv(bundled_folder("data") / f"{name}.csv")


def _breast_cancer() -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    bunch = load_breast_cancer(as_frame=True)
    return bunch.data.rename(columns=str).assign(diagnosis=bunch.target_names[bunch.target])


def _energy() -> pd.DataFrame:
    frame = ENERGY.read()
    heating = frame["Heating Load"]
    frame["Binary Classes"] = np.where(heating > HIGH_LOAD, "High Level", "Low Level")
    frame["Multi-Classes"] = [f"Level {level + 1}" for level in np.digitize(heating, LEVEL_STARTS)]
    return frame


def _x_sin_x() -> pd.DataFrame:
    x = np.linspace(0, 5, 30)
    # RandomState's stream is frozen, so the points are the same under every NumPy.
    return pd.DataFrame({"x": x, "y": x * np.sin(x) + np.random.RandomState(0).standard_normal(30)})


DATASETS = {
    "breast-cancer": Dataset(
        "569 breast tumours, benign or malignant, by 30 measurements of cell nuclei",
        ("diagnosis",),
        {"classify": "diagnosis"},
        _breast_cancer,
    ),
    "concrete": Dataset(
        "1,030 concrete samples: strength by mixture and age",
        ("compressive_strength",),
        {"regress": "compressive_strength"},
        partial(_bundled, "concrete"),
    ),
    "housing": Dataset(
        "506 Boston census tracts: median house value by seven features",
        ("VALUE",),
        {"regress": "VALUE"},
        partial(_bundled, "housing"),
    ),
    "penguins": Dataset(
        "344 penguins: species by island, sex and size, with missing values",
        ("species",),
        {"classify": "species"},
        partial(_bundled, "penguins"),
    ),
    "energy": Dataset(
        "768 simulated buildings: heating and cooling load by shape (downloaded once)",
        ("Heating Load", "Cooling Load", "Binary Classes", "Multi-Classes"),
        {"classify": "Binary Classes", "regress": "Heating Load"},
        _energy,
    ),
    "power-plant": Dataset(
        "9,568 hours of a power plant: output by the weather (downloaded once)",
        ("PE",),
        {"regress": "PE"},
        POWER_PLANT.read,
    ),
    "x-sin-x": Dataset(
        "30 generated points of x sin x, with noise", ("y",), {"regress": "y"}, _x_sin_x
    ),
}
