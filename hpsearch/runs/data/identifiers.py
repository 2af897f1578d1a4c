"""Finding the column that names the patient, customer or machine to which several rows belong.

A model that has seen some rows of a customer recognises the others, so a split that parts them
says little about new customers. A category with many labels is another matter: new rows will have
those labels again. The counts tell the two apart. A category has a few very common labels and
many rare ones, whereas each customer has a few rows.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from hpsearch.runs.data.roles import GROUPS, Roles
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Table, load_table
from hpsearch.tables.names import IDENTIFIER_NAME
from hpsearch.wording import quoted

PERSON_NAME = re.compile(
    r"(?i)(account|client|cust|customer|member|participant|patient|student|subject|user)"
    r"[\W_]?(id|no|nr|nbr|number|name)?"
)
# Rows of one period are alike too, but the period is a feature, and --order-by is for later ones.
PERIOD_NAME = re.compile(
    r"(?i)(^|[\W_])(year|quarter|month|week|day|hour|period|season)s?($|[\W_])"
)
MIN_VALUES = 21
MAX_ROWS_EACH = 30
MIN_SHARED = 0.05  # of the rows. Fewer that share a value cannot move a score
MAX_MISSING = 0.1
# How many times more rows the value of a random row has than the average value has. Counts that
# fall off geometrically stay below 2.
MAX_IMBALANCE = 2.0
SAMPLE_ROWS = 1000
ALIKE, UNLIKE = 0.4, 0.7  # squared differences of two rows, against those of any two


def with_identifier(
    whole: pd.DataFrame, y: np.ndarray, table: Table, roles: Roles, settings: Settings
) -> tuple[Roles, list[str]]:
    """The roles, with a repeated identifier as the group, and a note of what was decided."""
    named = [*settings.keep, *settings.categorical, *settings.text]
    kept = {*map(table.find_column, named), str(roles.order)}
    if roles.group or not (name := _find_identifier(whole, y, kept)):
        return roles, []
    found = f"{name!r} looks like an identifier, with {whole[name].nunique():,} values"
    if roles.order or _recurs_in_test(name, table, roles, settings):
        return roles, [
            f"{found}. The hold-out may share them with training, so its scores count on knowing "
            f"them. To score on new ones, give --group {quoted(name)}."
        ]
    note = (
        f"{found}. Rows that share one stay on one side of every split, so the scores are for new "
        f"ones. If the model will meet the same ones again, give --keep {quoted(name)}."
    )
    return replace(roles, group=name, not_features={name: GROUPS} | roles.not_features), [note]


def _recurs_in_test(name: str, table: Table, roles: Roles, settings: Settings) -> bool:
    """Whether most rows of the test file, if there is one, have a value that training has too."""
    if settings.test_source is None:
        return False
    options, targets = settings.read_options, roles.targets
    test = load_table(settings.test_source, options, table.formats, needed=(), targets=targets)
    return name in test.frame and test.written(name).isin(table.written(name)).mean() > 0.5


def _find_identifier(columns: pd.DataFrame, y: np.ndarray, kept: set[str]) -> str | None:
    """Of several, the one with the fewest values: orders lie within their customers."""
    found = [name for name in columns if name not in kept and _is_identifier(name, columns, y)]
    return min(found, key=lambda name: columns[name].nunique(), default=None)


def _is_identifier(name: str, columns: pd.DataFrame, y: np.ndarray) -> bool:
    column = columns[name]
    is_number, is_person = column.dtype.kind in "iuf", bool(PERSON_NAME.fullmatch(name))
    if not (is_number or column.dtype.kind == "O") or PERIOD_NAME.search(name):
        return False
    # A sample rules out most columns, without a pass over a long table.
    positions = np.random.default_rng(0).integers(len(column), size=SAMPLE_ROWS)
    sample = pd.Series(column.iloc[positions].dropna().unique())
    too_few = len(sample) < min(SAMPLE_ROWS, len(column) / MAX_ROWS_EACH) / 2
    if (too_few and not is_person) or (is_number and (sample != sample.round()).any()):
        return False
    counts = column.value_counts(sort=False).loc[lambda count: count > 0]
    if (
        len(counts) < max(MIN_VALUES, counts.mean())
        or counts[counts > 1].sum() < MIN_SHARED * len(column)
        or counts.sum() < (1 - MAX_MISSING) * len(column)
    ):
        return False
    if is_person:
        return True
    rows_each, imbalance = counts.mean(), (counts**2).mean() / counts.mean() ** 2
    if rows_each > min(MAX_ROWS_EACH, len(counts) / 3) or imbalance > MAX_IMBALANCE:
        return False
    if IDENTIFIER_NAME.fullmatch(name):
        return True
    if is_number:
        return _are_serial(counts.index) and _marks_sets_of_rows(name, columns, y)
    # Words may be brands or places, unless each has the same number of rows as if by design.
    return _are_codes(sample.astype(str).astype(object)) or (
        rows_each >= 2 and counts.var() < rows_each / 4
    )


def _are_codes(labels: pd.Series) -> bool:
    """Whether nearly all labels have one form, as C0042, 9f3b2c1e or e-mail addresses do."""
    prefixes = labels.str.extract(r"^(\D*)\d+$")[0]
    lengths = labels.str.len().where(
        labels.str.fullmatch(r"[\w-]{6,}") & labels.str.contains(r"\d")
    )
    addresses = labels.str.extract(r"^\S+(@)\S+$")[0]
    return any(
        (form.value_counts() >= 0.9 * len(labels)).any() for form in (prefixes, lengths, addresses)
    )


def _are_serial(numbers: pd.Index) -> bool:
    """Whether whole numbers run without gaps, or are long and all of one length."""
    lowest, highest = int(numbers.min()), int(numbers.max())
    is_long = len(str(lowest)) == len(str(highest)) >= 6
    return is_long or len(numbers) >= 0.95 * (highest - lowest + 1)


def _marks_sets_of_rows(name: str, columns: pd.DataFrame, y: np.ndarray) -> bool:
    """Whether rows of one number are alike, in their target or in an attribute such as an age,
    while those of the next number are not. A quantity or a time has neighbours that are alike."""
    targets, numbers = pd.DataFrame(y), columns[name].to_numpy(np.float64)
    shuffled = np.random.default_rng(0).permutation(len(numbers))
    order = shuffled[np.argsort(numbers[shuffled])][: 20 * SAMPLE_ROWS]
    is_same = np.diff(numbers[order]) == 0

    def steps(column: pd.Series) -> tuple[float, float]:
        """The mean squared step within a number, and to the next. Chance makes each 1."""
        values = column.iloc[order]
        ranks = pd.Series(pd.factorize(values, sort=True)[0]).rank().to_numpy()
        squares = (
            np.diff(ranks) ** 2 / (2 * ranks.var()) if np.ptp(ranks) else np.ones(len(is_same))
        )
        return squares[is_same].mean(), squares[~is_same].mean()

    if is_same.all() or not is_same.any():
        return False
    of_targets = [steps(column) for _, column in targets.items()]
    others = (column for other, column in columns.items() if other != name)
    of_others = (steps(column) for column in others if column.nunique() >= MIN_VALUES)
    if any(across < UNLIKE for _, across in of_targets):
        return False
    return any(within < ALIKE for within, _ in of_targets) or any(
        within == 0 and across >= UNLIKE for within, across in of_others
    )
