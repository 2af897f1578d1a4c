"""The kinds of column. Each has a module, and an entry in `KINDS`."""

from hpsearch.features.kinds.base import ColumnKind
from hpsearch.features.kinds.categories import CategoryKind
from hpsearch.features.kinds.dates import DateKind
from hpsearch.features.kinds.numbers import NumberKind
from hpsearch.features.kinds.text.kind import TextKind

# By the name that users give and models store. A column gets the first kind that suits it.
KINDS: dict[str, ColumnKind] = {
    "number": NumberKind(),
    "date": DateKind(),
    "text": TextKind(),
    "category": CategoryKind(),
}
