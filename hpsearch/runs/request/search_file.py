"""Search files: TOML that says what to search, and how."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from hpsearch.bundled import bundled_folder
from hpsearch.datasets import DATASETS
from hpsearch.errors import InputError, did_you_mean
from hpsearch.runs.request.settings import Settings, TaskName, validated
from hpsearch.tables import decode_text

Params = dict[str, Any]
ParamsList = Annotated[list[Params], BeforeValidator(lambda t: [t] if isinstance(t, dict) else t)]


class SearchFile(Settings):
    description: str = ""
    fixed: Params = {}  # noqa: RUF012 (pydantic copies it)
    space: ParamsList = []  # noqa: RUF012
    start: ParamsList = []  # noqa: RUF012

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
