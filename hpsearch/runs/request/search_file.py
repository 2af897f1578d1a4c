"""Search files: TOML that says what to search, and how."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hpsearch.datasets import DATASETS
from hpsearch.errors import InputError, did_you_mean
from hpsearch.estimators.params.ranges import Range
from hpsearch.files import bundled_folder
from hpsearch.runs.request.settings import MAX_CANDIDATES, Settings, TaskName, as_names, validated
from hpsearch.tables.formats.delimited import decode_text

Params = dict[str, Any]
ParamsList = Annotated[list[Params], BeforeValidator(lambda t: [t] if isinstance(t, dict) else t)]


class RangeTable(BaseModel):
    """A range as a search file writes it. Two whole numbers make a range of whole numbers."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    low: int | float
    high: int | float
    log: bool = False
    integer: bool | None = None
    steps: int | None = Field(None, ge=2, le=MAX_CANDIDATES)

    @classmethod
    def read(cls, name: str, table: Params) -> Self:
        read = validated(cls, table, where=f"The range of {name}")
        if not read.low < read.high or (read.log and read.low <= 0):
            raise InputError(
                f"The range of {name} is {read.low} to {read.high}. `low` must be below `high`, "
                "and above 0 on a log scale."
            )
        return read

    @property
    def is_whole(self) -> bool:
        both_whole = isinstance(self.low, int) and isinstance(self.high, int)
        return both_whole if self.integer is None else self.integer

    def points(self, count: int) -> list[Any]:
        points = (np.geomspace if self.log else np.linspace)(self.low, self.high, count)
        rounded = [round(point) if self.is_whole else float(f"{point:.12g}") for point in points]
        return list(dict.fromkeys(rounded))

    def for_grid(self, name: str) -> list[Any]:
        if self.steps:
            return self.points(self.steps)
        if self.is_whole and not self.log and self.high - self.low < MAX_CANDIDATES:
            return self.points(int(self.high - self.low) + 1)
        raise InputError(f"A grid cannot try every {name} in a range. List values, or add `steps`.")

    def for_sampling(self) -> list[Any] | Range:
        if self.steps:
            return self.points(self.steps)
        low, high = (round(self.low), round(self.high)) if self.is_whole else (self.low, self.high)
        step = 1 if self.is_whole and not self.log else None
        return Range(low, high, step, "log" if self.log else "linear", self.is_whole)


class SearchFile(Settings):
    description: str = ""
    fixed: Params = {}  # noqa: RUF012 (pydantic copies it)
    space: ParamsList = []  # noqa: RUF012
    start: ParamsList = []  # noqa: RUF012
    start_in_order: ParamsList = []  # noqa: RUF012 (with `order_by`, they follow the first start)
    start_base: Params = {}  # noqa: RUF012

    @property
    def starts(self) -> list[Params]:
        """Each is `start_base` with its own values, less the names that it lists as `without`."""
        listed = [*self.start[:1], *(self.start_in_order if self.order_by else ()), *self.start[1:]]
        starts = [self.start_base | each for each in listed]
        left_out = [{"without", *as_names(each.get("without", ()))} for each in starts]
        return [
            {name: value for name, value in start.items() if name not in names}
            for start, names in zip(starts, left_out, strict=True)
        ]

    def given_settings(self) -> dict[str, Any]:
        given = self.model_dump(include=set(Settings.model_fields), exclude_unset=True)
        return {name: value for name, value in given.items() if value != ""}


def named_searches() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled_folder("searches").glob("*.toml"))}


def read_search(name: str, task: TaskName) -> SearchFile:
    """A named search, or a file. Paths in a file count from that file's folder."""
    named = named_searches()
    path = Path(name).expanduser()
    if not path.is_file():
        if name not in named:
            raise InputError(
                f"There is no search file {name!r}, and the named searches are "
                f"{', '.join(named)}.{did_you_mean(name, named)}"
            )
        path = named[name]
    values = _anchored(parse_toml(path), path.parent)
    search = validated(SearchFile, {"task": task, "data": "", **values}, where=name)
    if search.task != task:
        raise InputError(f"{name} is a search for `{search.task}`. Run it with that command.")
    return search


def parse_toml(path: Path) -> dict[str, Any]:
    # Detecting the encoding of our own files would delay every command.
    encoding = "utf-8" if path.parent == bundled_folder("searches") else None
    try:
        return tomllib.loads(decode_text(path.read_bytes(), str(path), encoding))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in quotes and Windows paths in single "
            'quotes, and write true, false and "none".'
        ) from None


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    paths = {
        key: str(folder / Path(value).expanduser())
        for key in ("data", "test", "out", "model")
        if isinstance(value := values.get(key), str) and not (key == "data" and value in DATASETS)
    }
    fixed = values.get("fixed")
    if isinstance(fixed, dict) and isinstance(callbacks := fixed.get("callbacks"), str):
        anchored = str(folder / Path(callbacks).expanduser())
        values = values | {"fixed": fixed | {"callbacks": anchored}}
    return values | paths
