"""From a file to a typed DataFrame."""

from hpsearch.tables import limits
from hpsearch.tables.formats.decoding import decode_text
from hpsearch.tables.limits import check_limit
from hpsearch.tables.loading import LAST_COLUMN, Table, load_table, read_table
from hpsearch.tables.names import (
    IDENTIFIER_NAME,
    absent_columns,
    find_column,
    label_meaning,
    listed,
    match_names,
    name_key,
    positional_name,
    tidy,
)
from hpsearch.tables.options import (
    ColumnFormat,
    Formats,
    ReadOptions,
    has_known_scale,
    is_unscaled,
    on_trained_scale,
)
from hpsearch.tables.values.dates import HOUR, microseconds
from hpsearch.tables.values.missing import MISSING_SPELLINGS, missing_codes
from hpsearch.tables.values.parsing import Parser, checked_numbers
from hpsearch.tables.writing import write_csv

__all__ = [
    "HOUR",
    "IDENTIFIER_NAME",
    "LAST_COLUMN",
    "MISSING_SPELLINGS",
    "ColumnFormat",
    "Formats",
    "Parser",
    "ReadOptions",
    "Table",
    "absent_columns",
    "check_limit",
    "checked_numbers",
    "decode_text",
    "find_column",
    "has_known_scale",
    "is_unscaled",
    "label_meaning",
    "limits",
    "listed",
    "load_table",
    "match_names",
    "microseconds",
    "missing_codes",
    "name_key",
    "on_trained_scale",
    "positional_name",
    "read_table",
    "tidy",
    "write_csv",
]
