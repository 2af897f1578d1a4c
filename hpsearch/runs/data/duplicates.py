"""Telling copies of a row from chance repeats, and keeping them on one side of the hold-out.

A hold-out row should have its equal in training as often as a new row would. In a table of a few
coarse columns that is often, and nothing needs doing. Copies make it happen far more often, and a
model that memorises them scores well on the hold-out and nowhere else.

Copies need not be exact. They may differ in an identifier, in a timestamp, or by rounding.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hpsearch.errors import InputError
from hpsearch.features import ColumnPlan
from hpsearch.features.diagnostics import hash_frame
from hpsearch.models.tasks import Task
from hpsearch.runs.data.roles import Roles
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.data.splits import Split, hold_out
from hpsearch.runs.request.settings import Settings
from hpsearch.wording import counted

MAX_CHANCE_FACTOR = 2  # the estimate of chance errs on the low side
COMMON_SHARE, MIN_COMMON_ROWS = 0.05, 20  # a row this frequent is a usual case, such as all zeros
MAX_VARIANTS = 10  # rows that may share their features and count as one, whatever their targets
FEW_TARGETS, NEARLY_ALWAYS = 20, 0.9
N_TRIALS, MIN_TRIALS = 2000, 100  # for each column
MIN_DISTINCT_ROWS = 20  # fewer are a list of cases, not a sample that was copied
MIN_INEXACT_SHARE = 0.02  # of the rows. Fewer inexact copies cannot move a score
TOLERANCES = (0.1, 0.01, 0.001)  # for rounding, in standard deviations of a column
GAP = 3  # other rows lie at least so many tolerances from a set of copies
BOX_ROWS = 1000

Finder = Callable[[np.ndarray], np.ndarray | None]  # numbers the copies among the given rows


def split_table(
    rows: LabelledRows, whole: pd.DataFrame, task: Task, roles: Roles, settings: Settings
) -> tuple[LabelledRows, Split]:
    """The rows with their copies marked, and the positions of training's and the hold-out's."""
    copies = _find_copies(whole, rows, roles, settings)
    split = hold_out(replace(rows, copies=copies), task, settings)
    # A model cannot tell apart rows that differ only in what --drop leaves out. Such copies do
    # not move the hold-out, but training goes without them.
    unseen = [name for name in whole if name in roles.not_features and not _is_prose(whole[name])]
    hidden = _find_copies(whole.drop(columns=unseen), rows, roles, settings) if unseen else None
    if copies is None:
        copies = hidden
    elif hidden is not None:  # rows that either numbering links share a number
        copies = _components(copies, len(rows) + hidden, 2 * len(rows))[copies]
    return replace(rows, copies=copies), split


def mark_copies_between(
    train: LabelledRows,
    test: LabelledRows,
    whole: pd.DataFrame,
    columns: ColumnPlan,
    roles: Roles,
    settings: Settings,
) -> tuple[LabelledRows, LabelledRows]:
    """The rows of the two files, with the copies within and between them marked."""
    both = train.followed_by(test)
    names = [n for n in both.X if n in columns.used or (n in whole and _is_prose(whole[n]))]
    if (copies := _find_copies(both.X[names], both, roles, settings)) is None:
        return train, test
    return replace(train, copies=copies[: len(train)]), replace(test, copies=copies[len(train) :])


def _find_copies(
    columns: pd.DataFrame, rows: LabelledRows, roles: Roles, settings: Settings
) -> np.ndarray | None:
    if settings.split_duplicates:
        return None
    copies = find_duplicates(columns, rows.y, roles.order, rows.units if roles.group else None)
    # Target encoding takes groups in the order of their numbers, which must not be the file's.
    return (
        None if copies is None else np.random.default_rng(0).permutation(copies.max() + 1)[copies]
    )


def without_copies_of(test: LabelledRows, train: LabelledRows) -> tuple[LabelledRows, list[str]]:
    """The training rows and a note. Groups, times or a test file may put copies on both sides."""
    if train.copies is None or test.copies is None:
        return train, []
    n_copies = pd.Index(np.append(train.copies, test.copies)).duplicated().sum()
    leaks = np.isin(train.copies, test.copies)
    if leaks.all():
        raise InputError(
            "Every training row has a copy in the hold-out, so no score would be honest. Give "
            "the hold-out rows of its own, or add --split-duplicates."
        )
    left_out = f", so training goes without {counted(leaks.sum(), 'row')}" if leaks.any() else ""
    note = (
        f"Found {counted(n_copies, 'duplicate row')}. Copies of a row stay on one side of the "
        f"hold-out and of every fold{left_out}. --split-duplicates turns that off."
    )
    return train.take(np.flatnonzero(~leaks)), [note]


def find_duplicates(
    features: pd.DataFrame,
    y: np.ndarray,
    order: str | None = None,
    groups: np.ndarray | None = None,
) -> np.ndarray | None:
    """A number for each row that its copies share, or None if no row repeats beyond chance.

    `order` names a column of times. Repeats within one of the `groups` are no sign of copying.
    """
    names = [name for name in features if not _names_rows(features[name])]
    lasting = [name for name in names if not _is_timestamp(features[name], name == order)]
    copies, is_found = np.arange(len(y)), False
    finders: list[Finder] = []
    if names and _may_repeat(features[lasting], y):
        rng = np.random.default_rng(0)
        inputs = {name: _hashed(features[name], rng) for name in names}
        targets = [_hashed(column, rng) for _, column in pd.DataFrame(y).items()]
        if groups is not None:
            copies = _codes(_row_hashes([groups.astype(np.uint64), *targets, *inputs.values()]))
        finders.append(partial(_equal_rows, list(inputs.values()), targets, 0, rng))
        if 0 < len(lasting) < len(names):
            untimed = [inputs[name] for name in lasting]
            finders.append(partial(_equal_rows, untimed, targets, MIN_INEXACT_SHARE, rng))
    finders.append(partial(_near_rows, features[lasting], y))
    for finder in finders:
        # Each finder sees one row of each set that is known so far, and may join those sets.
        if (found := finder(_first_rows(copies))) is not None:
            copies, is_found = _codes(found[copies]), True
    return copies if is_found else None


def _is_prose(column: pd.Series) -> bool:
    """Whether a column holds many different words or sentences, as opposed to codes or labels."""
    if column.dtype.kind != "O":
        return False
    texts = [str(text) for text in column.dropna().head(1000).unique()]
    has_words = sum(" " in text or not text.isascii() for text in texts) > len(texts) / 2
    return has_words and len(texts) > MIN_DISTINCT_ROWS


def _names_rows(column: pd.Series) -> bool:
    """Whether a column is an identifier or a row number, which a copy may have of its own."""
    if column.dtype.kind == "O":
        return _seldom_repeats(column.dropna(), 0.5) and not _is_prose(column)
    return _is_whole(column) and column.head(1000).is_unique and column.is_unique


def _is_timestamp(column: pd.Series, is_order: bool) -> bool:
    """Whether a column holds dates, or whole numbers that seldom repeat, as a clock's seconds."""
    if is_order:  # in monthly snapshots, an unchanged customer is no copy of last month's
        return _seldom_repeats(column, 0.5)
    return column.dtype.kind == "M" or (_is_whole(column) and _seldom_repeats(column, 0.9))


def _seldom_repeats(column: pd.Series, share: float) -> bool:
    """Whether the different values are many, and over this share of the rows."""
    spread_out = column.iloc[:: max(1, len(column) // 1000)]  # which settles most columns quickly
    return all(
        each.nunique() > max(MIN_DISTINCT_ROWS, share * len(each)) for each in (spread_out, column)
    )


def _may_repeat(features: pd.DataFrame, y: np.ndarray) -> bool:
    """False if the columns of floats alone tell all rows apart, which is quick to see."""
    columns = [*features.items(), *pd.DataFrame(y, features.index).items()]
    floats = {at: column for at, (_, column) in enumerate(columns) if column.dtype == float}
    return not floats or len(_sizes(hash_frame(pd.DataFrame(floats, copy=False)))) < len(y)


def _is_whole(column: pd.Series) -> bool:
    head = column.head(1000)
    return column.dtype.kind in "iuf" and bool((head == head.round()).all())


def _codes(values: pd.Series | np.ndarray) -> np.ndarray:
    """Each value's number, counting up from 0 in the order of appearance."""
    return pd.factorize(values, use_na_sentinel=False)[0]


def _first_rows(numbers: np.ndarray) -> np.ndarray:
    """Where each of the numbers that `_codes` gave first occurs."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def _equal_rows(
    inputs: list[np.ndarray],
    targets: list[np.ndarray],
    min_share: float,
    rng: np.random.Generator,
    rows: np.ndarray,
) -> np.ndarray | None:
    """Numbers for those of the rows that are equal, if they are more than chance would give."""
    if len(rows) < len(targets[0]):
        inputs, targets = [each[rows] for each in inputs], [each[rows] for each in targets]
    by_features, by_row = _row_hashes(inputs), _row_hashes(inputs + targets)
    sizes, common = _sizes(by_row), max(COMMON_SHARE * len(by_row), MIN_COMMON_ROWS)
    repeated = sizes[(sizes > 1) & (sizes <= common)].sum() / len(by_row)
    if repeated <= min_share or len(sizes) < MIN_DISTINCT_ROWS:
        return None
    chance_of_features, chance = _chances(inputs, targets, rng)
    if repeated <= MAX_CHANCE_FACTOR * chance and not _lacks_single_rows(sizes):
        return None
    is_common, feature_counts = _counts(by_row) > common, _counts(by_features)
    if len(inputs) > 1 and np.mean(feature_counts > 1) > MAX_CHANCE_FACTOR * chance_of_features:
        # Rows with equal features and another target join the copies. Left alone, they would be
        # the only equal rows across a split, and would make the score too low.
        by_row = np.where(feature_counts <= MAX_VARIANTS, by_features, by_row)
    return pd.factorize(np.where(is_common, np.arange(len(by_row), dtype=np.uint64), by_row))[0]


def _chances(
    inputs: list[np.ndarray], targets: list[np.ndarray], rng: np.random.Generator
) -> tuple[float, float]:
    """How often a new row would match one of the table in its features, and in its target too."""
    by_features, by_target = _row_hashes(inputs), _row_hashes(targets)
    if len(inputs) > 1:
        of_features = _chance_of_a_match(inputs, rng)
    else:
        of_features = float(np.mean(_counts(by_features) > MAX_VARIANTS))
    of_rows = _chance_of_a_match(inputs + targets, rng)
    if of_features > NEARLY_ALWAYS or len(pd.unique(by_target)) <= FEW_TARGETS:
        # A target that follows from the features matches whenever they do. Distinct rows that
        # share their features show how often it does not.
        is_first = ~pd.Index(by_features + by_target).duplicated()
        sizes = _sizes(by_features[is_first])
        of_rows = max(of_rows, of_features - float(sizes[sizes > 1].sum() / sizes.sum()))
    return of_features, of_rows


def _hashed(column: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """A random 64-bit number for each value. The sum of a row's numbers identifies it."""
    codes = _codes(column)
    return rng.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes]


def _row_hashes(columns: list[np.ndarray]) -> np.ndarray:
    return sum(columns[1:], start=columns[0])


def _sizes(hashes: np.ndarray) -> np.ndarray:
    """How often each different hash occurs. Sorting millions is quicker than a hash table."""
    return np.unique(hashes, return_counts=True)[1]


def _counts(hashes: np.ndarray) -> np.ndarray:
    """For each row, how many rows equal it, itself included."""
    numbers = pd.factorize(hashes)[0]
    return np.bincount(numbers)[numbers]


def _chance_of_a_match(columns: list[np.ndarray], rng: np.random.Generator) -> float:
    """How often a plausible new row equals one in the table.

    A new row is made by giving a row another row's value in one column. That keeps the relations
    between the other columns, and copies cannot raise the rate. A column that depends on the
    others gives implausible rows, so the column with the most matches is the best estimate.
    """
    hashes, rates = _row_hashes(columns), [0.0]
    known = np.sort(hashes)
    for column in columns:
        rows, donors = rng.integers(len(hashes), size=(2, N_TRIALS))
        made = hashes[rows] - column[rows] + column[donors]
        made = made[(made != hashes[rows]) & (made != hashes[donors])]
        if len(made) >= MIN_TRIALS:
            rates.append(
                float(np.mean(known.searchsorted(made, "right") > known.searchsorted(made)))
            )
    return max(rates)


def _lacks_single_rows(counts: np.ndarray) -> bool:
    """Whether most rows occur two to four times and hardly any once, which chance never does."""
    few = np.sum((counts >= 2) & (counts <= 4))
    return bool(few >= max(50, len(counts) / 2) and np.sum(counts == 1) < few / 50)


def _near_rows(features: pd.DataFrame, y: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """Numbers for the rows that differ only by rounding.

    By chance, more rows have a neighbour a few tolerances away than within one tolerance. Copies
    do the opposite: they lie very close together, with nothing else near them.
    """
    numbers = [name for name in features if features[name].dtype.kind in "iuf"]
    if not numbers:
        return None
    box = rows
    for step, name in enumerate(cycle(numbers)):
        if len(box) <= BOX_ROWS:
            break
        # Unlike a random sample, a box of values holds its rows' neighbours too.
        by_value = np.argpartition(features[name].to_numpy()[box], len(box) // 2)
        box = np.array_split(box[by_value], 2)[step // len(numbers) % 2]
    # Equal features are left to `_equal_rows`. Their targets are often close without any copying.
    points, first = np.unique(_points(features, box), axis=0, return_index=True)
    points = np.hstack([points, _points(pd.DataFrame(y), box[first])])
    distances = _neighbours(points, GAP * TOLERANCES[0])[0][:, 1:]  # without the point itself
    for tolerance in TOLERANCES:
        is_close, is_near = distances <= tolerance, distances <= GAP * tolerance
        is_crowded = (is_near & ~is_close).any(axis=1) | is_close[:, -1]
        n_isolated = np.sum(is_close[:, 0] & ~is_crowded)
        enough = max(MIN_DISTINCT_ROWS, MIN_INEXACT_SHARE * len(points))
        if n_isolated >= max(enough, MAX_CHANCE_FACTOR * is_crowded.sum()):
            distances, neighbours = _neighbours(_points(features, rows), tolerance)
            is_linked = np.isfinite(distances)
            sets = _components(is_linked.nonzero()[0], neighbours[is_linked], len(rows))
            is_small = _counts(sets) <= MAX_VARIANTS
            return np.where(is_small, sets, -1 - np.arange(len(rows)))
    return None


def _points(table: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """The rows in standard deviations. Different labels, and a missing number, lie far apart."""
    sample = np.random.default_rng(0).integers(len(table), size=10 * BOX_ROWS)
    numbers = [name for name in table if table[name].dtype.kind in "iuf"]
    points = [pd.factorize(table[name].iloc[rows])[0] for name in table if name not in numbers]
    for name in numbers:
        values = table[name].to_numpy(np.float64)
        with np.errstate(all="ignore"):  # of a constant column, or of huge values
            scaled = values[rows] / _spread(pd.Series(values[sample]))
        points.append(np.where(np.isfinite(scaled), scaled, 1e9))
    return np.column_stack(points)


def _spread(values: pd.Series) -> float:
    """The standard deviation, unless far values inflate it and make all others look alike."""
    quartiles = values.quantile([0.25, 0.75]).to_numpy()
    return float(min(values.std(), np.ptp(quartiles) or np.inf))


def _neighbours(points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the distances and positions of those within the radius in every column."""
    return KDTree(points).query(points, MAX_VARIANTS + 1, p=np.inf, distance_upper_bound=radius)


def _components(starts: np.ndarray, ends: np.ndarray, n_nodes: int) -> np.ndarray:
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(n_nodes, n_nodes))
    return connected_components(links, directed=False)[1]
