"""Rows as a caller gives them: a file, a pandas or polars DataFrame, or records."""

from collections.abc import Collection
from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables import Formats, ReadOptions, Table, frame_of_records, load_table

FRAME_NAME = "DataFrame"  # where a file's name would stand

Source: TypeAlias = str | PathLike[str] | pd.DataFrame


def as_source(data: Any) -> Source:
    """A path as it is, and anything else as a pandas DataFrame."""
    if (records := frame_of_records(data)) is not None:
        return records
    source = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not isinstance(source, str | PathLike | pd.DataFrame):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, or a pandas or polars DataFrame, "
            "a dict of columns or a list of records."
        )
    return source


def read_source(
    source: Source,
    options: ReadOptions,
    like: Formats | None = None,
    **columns: Collection[Any],
) -> Table:
    """The arguments are those of `load_table`."""
    return load_table(source, options, like, **columns)
