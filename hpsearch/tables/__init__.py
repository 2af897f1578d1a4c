"""From a file to a typed DataFrame."""

from hpsearch.tables.loading import (
    FRAME_NAME,
    Example,
    Source,
    Table,
    as_source,
    load_table,
    read_table,
)
from hpsearch.tables.names import label_meaning, listed, positional_name
from hpsearch.tables.options import ColumnFormat, Formats, ReadOptions, has_known_scale, is_unscaled
from hpsearch.tables.values.dates import HOUR, microseconds
from hpsearch.tables.values.missing import MISSING_SPELLINGS
from hpsearch.tables.writing import write_csv
