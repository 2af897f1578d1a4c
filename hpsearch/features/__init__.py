"""From a DataFrame to the matrix that a network takes."""

from hpsearch.features.diagnostics import (
    count_shared_rows,
    hash_rows,
    leakage_warnings,
    missing_code_warnings,
    stray_value_warnings,
)
from hpsearch.features.encoder import TableEncoder
from hpsearch.features.frames import count_rows
from hpsearch.features.kinds import KINDS
from hpsearch.features.kinds.base import Columns, Encoding
from hpsearch.features.kinds.categories import ALL_MISSING_SPELLINGS, Labels
from hpsearch.features.kinds.dates import DateEncoding
from hpsearch.features.kinds.numbers import NumberEncoding, find_strays
from hpsearch.features.kinds.text.kind import TellingTerms
from hpsearch.features.kinds.tokens import MAX_CHARACTERS, alphabet
from hpsearch.features.planning import ColumnPlan, plan_columns
