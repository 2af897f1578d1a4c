"""From a file to a typed DataFrame."""

from hpsearch.tables import limits
from hpsearch.tables.formats.delimited import decode_text
from hpsearch.tables.limits import check_limit
from hpsearch.tables.loading import (
    FRAME_NAME,
    LAST_COLUMN,
    Example,
    Source,
    Table,
    as_source,
    frame_of_records,
    load_table,
    read_table,
)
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
from hpsearch.tables.values.parsing import Parser, checked_numbers, in_trained_zone
from hpsearch.tables.writing import write_csv
