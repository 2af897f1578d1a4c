"""The hold-out and the folds. They depend on targets, groups, times and which rows are copies."""

import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    train_test_split,
)

from hpsearch.errors import InputError
from hpsearch.models.tasks import Task
from hpsearch.models.tasks.labels import shown
from hpsearch.runs.data.roles import Roles
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Table
from hpsearch.wording import counted, quoted

Split = tuple[np.ndarray, np.ndarray]

TINY_TABLE_ROWS, TINY_TABLE_REPEATS, FEW_FOLDS = 300, 3, 5
LARGE_ROWS = 60_000  # from here on, one validation set tells candidates apart
ROWS_PER_CASE = 30  # a group, or a row outside the commonest class, counts as so many rows at most
VALIDATION_SHARE, VALIDATION_ROWS, MAX_VALIDATION_SHARE = 0.05, (8_000, 20_000), 0.2
HUGE_ROWS = 1_000_000
GROUP_DRAWS = 30
MIN_DATE_STEPS = 10
UNUSABLE_FOLD = "one class to learn from, or no rows of any weight on one side"
# Past this, chance balances the classes, and StratifiedGroupKFold takes many seconds.
MAX_GROUPS_TO_STRATIFY = 2000


def with_units(rows: LabelledRows, roles: Roles, table: Table) -> LabelledRows:
    """Number the groups, or the moments in time. With an order, sort the rows by that number."""
    groups = _codes(rows.X[roles.group], table, "--group") if roles.group else None
    if roles.order is None:
        return replace(rows, units=groups)
    if rows.X[roles.order].dtype.kind not in "iufMm":
        raise InputError(f"--order-by needs numbers or dates, and {roles.order!r} holds text.")
    units = _codes(rows.X[roles.order], table, "--order-by")
    if groups is not None:
        last_seen = pd.Series(units).groupby(groups).transform("max").to_numpy()
        units = np.unique(last_seen * (groups.max() + 1) + groups, return_inverse=True)[1]
    return replace(rows, units=units).take(np.argsort(units, kind="stable"))


def grouped_by(rows: LabelledRows, identifier: pd.Series) -> LabelledRows:
    """The rows in groups. One without a value is a group of its own."""
    codes = pd.factorize(identifier, sort=True)[0]
    return replace(rows, units=np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes))


def hold_out(rows: LabelledRows, task: Task, settings: Settings) -> Split:
    """The positions of the training rows, and of the hold-out's."""
    n_test = int(np.ceil(settings.test_size * len(rows)))
    if len(rows) - n_test < settings.cv:
        raise InputError(
            f"{len(rows)} rows are too few for a hold-out of {settings.test_size:.0%} and "
            f"{settings.cv} folds. Bring more rows, or lower --cv or --test-size."
        )
    if rows.units is not None:
        _check_units(rows.units, 2, task, settings)
        if not settings.order_by:
            return _hold_out_groups(rows.units, task.fold_strata(rows.y), settings)
        (cut,) = _cuts(rows.units, [len(rows) - n_test])
        return np.arange(cut), np.arange(cut, len(rows))
    smaller_side = min(n_test, len(rows) - n_test)
    labels, is_huge = task.fold_strata(rows.y), len(rows) > HUGE_ROWS
    # Chance balances a huge table's quantities, and sorting them would take seconds.
    is_balanced = is_huge and labels is None
    strata = np.zeros(len(rows), np.int16) if is_balanced else task.strata(rows.y, smaller_side)
    if labels is not None:
        _check_class_sizes(labels, settings, 1 - settings.test_size)
        if smaller_side <= strata.max():
            raise InputError(f"{n_test} hold-out rows cannot hold every class. Raise --test-size.")
    if rows.copies is not None:
        # Take every k-th set of copies from a random start, so all are as likely to be held out.
        places = _stratified_order(rows.copies, strata, settings.seed)
        n_sets = places.max() + 1
        share = np.clip(settings.test_size, 1 / n_sets, (n_sets - 1) / n_sets)
        start = np.random.default_rng(settings.seed).random()
        return _split_by((start + places * share) % 1 < share)
    if is_huge:  # the same kind of draw as below, in a fraction of the time and memory
        order = np.random.default_rng(settings.seed).permutation(len(rows))
        order = order[strata.astype(np.int16)[order].argsort(kind="stable")]
        is_held = np.zeros(len(rows), bool)
        is_held[order[((np.arange(n_test) + 0.5) * len(rows) / n_test).astype(int)]] = True
        return _split_by(is_held)
    train, test = train_test_split(
        np.arange(len(rows)), test_size=n_test, stratify=strata, random_state=settings.seed
    )
    return np.sort(train), np.sort(test)


def time_warnings(rows: pd.DataFrame, y: np.ndarray) -> list[str]:
    """A warning if a date orders the rows. A random hold-out then says little of later dates."""
    for name, dates in rows.items():
        if dates.dtype.kind == "M" and _orders_rows(dates, y):
            return [
                f"The rows follow {name!r}, and the hold-out is drawn from the same dates as "
                f"training, {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}. So its scores are "
                "for dates like these, and later ones may fare much worse. To score on later "
                f"dates, give --order-by {quoted(name)}."
            ]
    return []


def _orders_rows(dates: pd.Series, y: np.ndarray) -> bool:
    """Whether the file is sorted by the date, if only within each series, or the target drifts
    with it. Neither is usual for a date of birth."""
    is_dated = dates.notna().to_numpy()
    times = dates[is_dated].astype("int64").to_numpy()
    steps = np.sign(np.diff(times))
    if np.count_nonzero(steps) < MIN_DATE_STEPS:
        return False
    if abs(steps.sum()) >= 0.6 * np.count_nonzero(steps):  # four steps in five go one way
        return True
    sample = np.random.default_rng(0).choice(len(times), min(len(times), 5000), replace=False)
    first_target = y.reshape(len(y), -1)[is_dated, 0][sample[np.argsort(times[sample])]]
    ranks = pd.factorize(first_target, sort=True)[0]
    # Neighbours in time differ by half as much as any two rows do, or less.
    return bool(np.mean(np.diff(ranks) ** 2) < ranks.var())


def count_repeats(n_rows: int, settings: Settings) -> int:
    """How often the training rows are shuffled into folds.

    On a tiny table, an adaptive search would soon fit the luck of one shuffle. The count does not
    depend on `--time`, so that a longer time continues a search.
    """
    if settings.order_by:
        if (settings.repeats or 1) > 1:
            raise InputError("--order-by fixes the folds, so they cannot repeat. Drop --repeats.")
        return 1
    if settings.repeats:
        return settings.repeats
    # A few groups would fall into the same folds again, and many folds need no repeats.
    is_tiny = n_rows <= TINY_TABLE_ROWS and not settings.group and settings.cv <= FEW_FOLDS
    return TINY_TABLE_REPEATS if is_tiny and settings.strategy == "adaptive" else 1


def make_folds(rows: LabelledRows, task: Task, settings: Settings) -> list[Split]:
    """The folds on which a candidate can be trained and scored. An early one may have one class."""
    if len(rows) < settings.cv:
        raise InputError(f"{len(rows)} rows are too few for {settings.cv} folds. Lower --cv.")
    labels = task.fold_strata(rows.y)
    seeds = range(settings.seed, settings.seed + count_repeats(len(rows), settings))
    folds = [fold for seed in seeds for fold in _folds(rows, task, settings, seed)]
    if (copies := rows.copies) is not None:  # groups and times may put copies on both sides
        folds = [(train[~np.isin(copies[train], copies[held])], held) for train, held in folds]
    folds = [fold for fold in folds if _is_usable(fold, rows.weights, labels)]
    if (n_usable := len(folds) // len(seeds)) < 2:
        raise InputError(
            f"Only {n_usable} of {settings.cv} folds can be used: the others have "
            f"{UNUSABLE_FOLD}. Raise --cv, or choose another --group, --order-by or --weight."
        )
    return folds


def effective_rows(rows: LabelledRows, task: Task) -> int:
    """The rows that a score's precision goes by: fewer if there are few groups, or rare classes."""
    counted = rows.weights > 0
    cases = [len(pd.unique(rows.units[counted]))] if task.group and rows.units is not None else []
    if (labels := task.fold_strata(rows.y)) is not None:
        cases.append(counted.sum() - pd.Series(labels[counted]).value_counts().max())
    return int(min([counted.sum(), *(ROWS_PER_CASE * count for count in cases)]))


def single_fold(rows: LabelledRows, task: Task, settings: Settings, max_rows: float) -> list[Split]:
    """One validation set, drawn as the hold-out is, and up to `max_rows` others to train on.

    The list is empty if that fold cannot be used.
    """
    n_rows, labels = max(1, effective_rows(rows, task)), task.fold_strata(rows.y)
    share = np.clip(VALIDATION_SHARE * n_rows, *VALIDATION_ROWS) / n_rows
    share = MAX_VALIDATION_SHARE if settings.order_by else min(share, MAX_VALIDATION_SHARE)
    train, scored = hold_out(rows, task, settings.model_copy(update={"test_size": share, "cv": 2}))
    if rows.copies is not None:
        train = train[~np.isin(rows.copies[train], rows.copies[scored])]
    if len(train) > max_rows:
        shuffled = np.random.default_rng(settings.seed).permutation(train[rows.weights[train] > 0])
        is_kept = np.arange(len(shuffled)) < max_rows
        if labels is not None:  # every class keeps a row
            is_kept |= ~pd.Index(labels[shuffled]).duplicated()
        train = np.sort(shuffled[is_kept])
    return [(train, scored)] if _is_usable((train, scored), rows.weights, labels) else []


def _is_usable(fold: Split, weights: np.ndarray, labels: np.ndarray | None) -> bool:
    train, scored = (part[weights[part] > 0] for part in fold)
    if not (len(train) and len(scored)):
        return False
    return labels is None or bool((labels[train] != labels[train[0]]).any())


def _folds(rows: LabelledRows, task: Task, settings: Settings, seed: int) -> list[Split]:
    labels = task.fold_strata(rows.y)
    shuffled = {"n_splits": settings.cv, "shuffle": True, "random_state": seed}
    if rows.units is not None:
        _check_units(rows.units, settings.cv + bool(settings.order_by), task, settings)
        if settings.order_by:
            return _forward_folds(rows.units, settings.cv)
        stratifies = labels is not None and len(np.unique(rows.units)) <= MAX_GROUPS_TO_STRATIFY
        splitter = StratifiedGroupKFold if stratifies else GroupKFold
        with warnings.catch_warnings(action="ignore"):  # of a rare class; `make_folds` judges that
            return list(splitter(**shuffled).split(rows.X, labels, rows.units))
    if labels is not None:
        _check_class_sizes(labels, settings, 1)
    if rows.copies is not None:
        strata = np.zeros(len(rows), int) if labels is None else pd.factorize(labels, sort=True)[0]
        places = _stratified_order(rows.copies, strata, seed)
        return [_split_by(places % settings.cv == fold) for fold in range(settings.cv)]
    splitter = KFold if labels is None else StratifiedKFold
    return list(splitter(**shuffled).split(rows.X, labels))


def _stratified_order(copies: np.ndarray, strata: np.ndarray, seed: int) -> np.ndarray:
    """For each row, the place of its set of copies when the sets are sorted by stratum, then by
    size, then at random. Every k-th set in that order makes a stratified sample."""
    _, first, of_row, sizes = np.unique(
        copies, return_index=True, return_inverse=True, return_counts=True
    )
    chance = np.random.default_rng(seed).random(len(first))
    return np.lexsort((chance, sizes, strata[first])).argsort()[of_row]


def _split_by(is_held: np.ndarray) -> Split:
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def _codes(column: pd.Series, table: Table, flag: str) -> np.ndarray:
    if column.hasnans:
        where = table.where(int(column.isna().idxmax()), str(column.name))
        raise InputError(f"{where} is empty, and {flag} needs a value in every row. Fill it in.")
    return pd.factorize(column, sort=True)[0]


def _hold_out_groups(groups: np.ndarray, labels: np.ndarray | None, settings: Settings) -> Split:
    """Random groups, as many as come nearest to the hold-out's size.

    Groups are drawn again only if a side lacks a class, or the size is off by a factor of two. A
    draw chosen for its typical targets would be easier to predict than new groups are.
    """
    rng, sizes = np.random.default_rng(settings.seed), np.bincount(groups)
    classes = np.zeros(len(groups), int) if labels is None else pd.factorize(labels)[0]
    wanted, draws = settings.test_size * len(groups), []
    for _ in range(GROUP_DRAWS):
        order = rng.permutation(len(sizes))
        n_held = 1 + np.abs(sizes[order].cumsum()[:-1] - wanted).argmin()
        split = _split_by(np.isin(groups, order[:n_held]))
        n_missing = [classes.max() + 1 - np.count_nonzero(np.bincount(classes[s])) for s in split]
        size_factor = max(len(split[1]) / wanted, wanted / len(split[1]), 2)
        if not any(n_missing) and size_factor == 2:
            return split
        draws.append((n_missing, size_factor, split))
    return min(draws, key=lambda draw: draw[:2])[2]


def _forward_folds(units: np.ndarray, n_folds: int) -> list[Split]:
    """Each fold trains on the past and is scored on the stretch that follows."""
    cuts = _cuts(units, [len(units) * part // (n_folds + 1) for part in range(1, n_folds + 1)])
    stretches = pairwise([*cuts, len(units)])
    return [(np.arange(start), np.arange(start, stop)) for start, stop in stretches]


def _cuts(units: np.ndarray, wanted: list[int]) -> list[int]:
    """For each wanted row, the nearest row where a moment or group begins. None is used twice."""
    free, cuts = np.flatnonzero(np.diff(units)) + 1, []
    for row in wanted:
        nearest = np.abs(free - row).argmin()
        cuts.append(int(free[nearest]))
        free = np.delete(free, nearest)
    return sorted(cuts)


def _check_units(units: np.ndarray, needed: int, task: Task, settings: Settings) -> None:
    if (count := len(np.unique(units))) < needed:
        raise InputError(
            f"{task.group or task.order_by!r} leaves {count} different values to split, "
            f"too few for a hold-out and {settings.cv} folds. Lower --cv, or name another column."
        )


def _check_class_sizes(y: np.ndarray, settings: Settings, training_share: float) -> None:
    counts = pd.Series(y).value_counts()
    label, count = counts.idxmin(), int(counts.min())
    if (left := round(count * training_share)) >= settings.cv:
        return
    remedy = f"Use --cv {left}, or merge" if left >= 2 else "Merge"
    otherwise = " If the target is a quantity, use regress." if y.dtype.kind in "iu" else ""
    rows = counted(count, "training row" if training_share == 1 else "row")
    raise InputError(
        f"The class {shown(label)} has only {rows}, too few to stratify over a hold-out and "
        f"{settings.cv} folds. {remedy} that class with another, or remove it.{otherwise}"
    )
