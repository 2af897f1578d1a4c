"""From a DataFrame to the matrix that a network takes."""

from hpsearch.features.diagnostics import count_shared_rows, missing_code_warnings
from hpsearch.features.encoder import TableEncoder
from hpsearch.features.frames import Columns, count_rows
from hpsearch.features.leakage import leakage_warnings
from hpsearch.features.numbers import NumberEncoding
from hpsearch.features.planning import ColumnPlan, plan_columns

__all__ = [
    "ColumnPlan",
    "Columns",
    "NumberEncoding",
    "TableEncoder",
    "count_rows",
    "count_shared_rows",
    "leakage_warnings",
    "missing_code_warnings",
    "plan_columns",
]
