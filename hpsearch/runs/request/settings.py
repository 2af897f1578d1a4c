"""A run's settings. Each is a key of a search file, and most are flags of the command line."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf, ValidationError

from hpsearch.errors import InputError, did_you_mean
from hpsearch.tables import FRAME_NAME, ReadOptions, Source, as_source

DEFAULT_N_ITER = {"classify": 14, "regress": 8}  # a regression trains for longer
MAX_CANDIDATES = 100_000

TaskName = Literal["classify", "regress"]
Model = TypeVar("Model", bound=BaseModel)


def as_names(given: Any) -> list[str]:
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]


Names = Annotated[tuple[str, ...], BeforeValidator(as_names)]
Label = Annotated[str, BeforeValidator(str)]  # a search file may write 1 or true unquoted

# These do not change the result of any fit.
NOT_IDENTITY = {"n_iter", "time", "out", "overwrite", "n_jobs", "scheduler", "quiet", "threshold"}


class Settings(BaseModel):
    """All that a run is told, except for the parameters to search."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    task: TaskName
    data: str
    target: Names = ()
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    text: Names = ()

    sheet: str | int | None = None
    missing: Names = ()
    delimiter: str | None = None
    header: bool | None = None
    header_row: int | None = None
    keep_totals: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    clock: str | None = None
    encoding: str | None = None

    test_size: float = Field(default=0.2, gt=0, lt=1)
    test: str | None = None
    split_duplicates: bool = False
    cv: int = Field(default=5, ge=2, le=1000)
    repeats: int | None = Field(default=None, ge=1, le=100)
    group: str | None = None
    order_by: str | None = None
    weight: str | None = None
    class_weight: Literal["balanced"] | None = None
    positive: Label | None = None
    threshold: Label | None = None
    scoring: str | None = None
    train_scores: bool = False
    seed: int = Field(default=0, ge=0, lt=2**31)

    model: str | None = None
    engine: Literal["auto", "compiled", "keras"] = "auto"
    strategy: Literal["random", "grid", "adaptive"] = "random"
    n_iter: int | None = Field(default=None, ge=1, le=MAX_CANDIDATES)
    snapshots: tuple[Annotated[float, Field(gt=0, le=1)], ...] = ()
    time: float | None = Field(default=None, gt=0)

    out: Path | None = None
    overwrite: bool = False
    n_jobs: int = Field(default=-1, ge=-1, le=1024)
    scheduler: str | None = None
    quiet: bool = False

    # A DataFrame that Python gave as `data` or `test`, which then holds FRAME_NAME.
    frame: InstanceOf[pd.DataFrame] | None = Field(default=None, exclude=True, repr=False)
    test_frame: InstanceOf[pd.DataFrame] | None = Field(default=None, exclude=True, repr=False)

    @property
    def source(self) -> Source:
        return self.data if self.frame is None else self.frame

    @property
    def test_source(self) -> Source | None:
        return self.test if self.test_frame is None else self.test_frame

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{each.name: getattr(self, each.name) for each in fields(ReadOptions)})

    @property
    def holds_out_latest(self) -> bool:
        """Whether the hold-out is the table's latest rows."""
        return bool(self.order_by and not self.test)

    @property
    def chooses_folds(self) -> bool:
        """Whether the user asked for folds, which a large table otherwise goes without."""
        return "cv" in self.model_fields_set or self.repeats is not None

    @property
    def n_candidates(self) -> int | None:
        """None is as many as the time allows."""
        unlimited = self.strategy == "adaptive" and self.time is not None
        return self.n_iter or (None if unlimited else DEFAULT_N_ITER[self.task])


def table_settings(tables: dict[str, Any]) -> dict[str, Any]:
    """The settings for a "data" and a "test" table, each a path, a DataFrame or None."""
    settings: dict[str, Any] = {}
    for key, field in (("data", "frame"), ("test", "test_frame")):
        if tables.get(key) is None:
            continue
        if isinstance(source := as_source(tables[key]), pd.DataFrame):
            settings |= {key: FRAME_NAME, field: source}
        else:
            settings[key] = os.fspath(source)
    return settings


def merge_settings(task: TaskName, from_file: dict[str, Any], flags: dict[str, Any]) -> Settings:
    """Flags win over the search file."""
    if {"test", "test_size"} <= flags.keys():
        raise InputError("--test and --test-size both choose the hold-out. Give only one.")
    values = {"data": "breast-cancer" if task == "classify" else "concrete", **from_file, **flags}
    if "test_size" in flags:
        values.pop("test", None)
    if "time" in values and "n_iter" not in values:
        values.setdefault("strategy", "adaptive")
    if values.get("n_jobs") == 0:
        raise InputError("--n-jobs is 0. Give a number of workers, or -1 for all cores.")
    return validated(Settings, {**values, "task": task}, where=None)


def validated(model: type[Model], values: dict[str, Any], where: str | None) -> Model:
    """`where` names the file that holds the values; without it, they were flags."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        problems = {_explain(error, model, where) for error in failure.errors()}
        raise InputError((f"{where}: " if where else "") + " ".join(sorted(problems))) from None


def _explain(error: Any, model: type[BaseModel], where: str | None) -> str:
    key = str(error["loc"][0]) if error["loc"] else "it"
    name = key if where else "--" + key.replace("_", "-")
    if error["type"] == "extra_forbidden":
        place = "under [fixed] or [space]" if where else "in `param`"
        hint = did_you_mean(key, model.model_fields) or f" Parameters go {place}."
        return f"There is no setting {key!r}.{hint}"
    if error["type"] == "missing":
        return f"{name!r} is missing."
    return f"{name} is {error['input']!r}. {error['msg']}."
