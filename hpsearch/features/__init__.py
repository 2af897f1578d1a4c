"""From a DataFrame to the matrix that a network takes."""

from hpsearch.features.kinds.categories import (
    ALL_MISSING_SPELLINGS,
    Labels,
    OneHotEncoding,
    OrdinalEncoding,
    TargetEncoding,
)
from hpsearch.features.diagnostics import count_shared_rows, missing_code_warnings
from hpsearch.features.encoder import TableEncoder
from hpsearch.features.frames import Columns, count_rows
from hpsearch.features.leakage import leakage_warnings
from hpsearch.features.matrix import prepare
from hpsearch.features.kinds.numbers import DateEncoding, NumberEncoding, calendar_wave, scale_softly
from hpsearch.features.planning import ColumnPlan, plan_columns

__all__ = [
    "ALL_MISSING_SPELLINGS",
    "ColumnPlan",
    "Columns",
    "DateEncoding",
    "Labels",
    "NumberEncoding",
    "OneHotEncoding",
    "OrdinalEncoding",
    "TableEncoder",
    "TargetEncoding",
    "calendar_wave",
    "count_rows",
    "count_shared_rows",
    "leakage_warnings",
    "missing_code_warnings",
    "plan_columns",
    "prepare",
    "scale_softly",
]
