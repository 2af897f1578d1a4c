"""Rows as a caller gives them: a file, a pandas or polars DataFrame, or records."""

from os import PathLike
from typing import Any, TypeAlias

import pandas as pd

from hpsearch.errors import InputError
from hpsearch.tables import frame_of_records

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
