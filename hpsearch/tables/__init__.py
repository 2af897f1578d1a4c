"""From a file to a typed DataFrame."""

from hpsearch.tables.names import find_column, label_meaning, name_key
from hpsearch.tables.options import Formats, ReadOptions
from hpsearch.tables.reading import Table, load_table, read_table
from hpsearch.tables.writing import write_csv

__all__ = [
    "Formats",
    "ReadOptions",
    "Table",
    "find_column",
    "label_meaning",
    "load_table",
    "name_key",
    "read_table",
    "write_csv",
]
