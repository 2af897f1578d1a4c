"""Rows as a caller gives them: a file, or a pandas or polars DataFrame."""

from collections.abc import Collection
from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables import Formats, ReadOptions, Table, load_table

FRAME_NAME = "DataFrame"  # where a file's name would stand

Source: TypeAlias = str | PathLike[str] | pd.DataFrame


def as_source(data: Any) -> Source:
    """A path or a pandas DataFrame as it is, and a polars DataFrame as one of pandas."""
    source = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not isinstance(source, str | PathLike | pd.DataFrame):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, or a pandas or polars DataFrame."
        )
    return source


def read_source(
    source: Source,
    options: ReadOptions,
    like: Formats | None = None,
    **columns: Collection[Any],
) -> Table:
    """The arguments are those of `load_table`."""
    if isinstance(source, pd.DataFrame):
        return Table.from_frame(source, FRAME_NAME, options.missing, like, **columns)
    return load_table(source, options, like, **columns)
