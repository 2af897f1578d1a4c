"""From a file to a DataFrame, and from a DataFrame to the matrix that a network takes."""

from hpsearch.tables.encoder import TableEncoder
from hpsearch.tables.giveaways import giveaway_warnings
from hpsearch.tables.names import find_column, label_meaning, name_key
from hpsearch.tables.options import Formats, ReadOptions
from hpsearch.tables.planning import ColumnPlan, plan_columns
from hpsearch.tables.reading import Table, load_table, read_table
from hpsearch.tables.suspicions import count_shared_rows, missing_code_warnings
from hpsearch.tables.writing import write_csv

__all__ = [
    "ColumnPlan",
    "Formats",
    "ReadOptions",
    "Table",
    "TableEncoder",
    "count_shared_rows",
    "find_column",
    "giveaway_warnings",
    "label_meaning",
    "load_table",
    "missing_code_warnings",
    "name_key",
    "plan_columns",
    "read_table",
    "write_csv",
]
