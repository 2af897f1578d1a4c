"""The hold-out and the folds. They depend on targets, groups and times, never on features."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    train_test_split,
)

from hpsearch.errors import InputError
from hpsearch.runs.data.roles import Roles
from hpsearch.runs.data.targets import Labelled, shown
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Table

Split = tuple[np.ndarray, np.ndarray]

TARGET_BINS = 10
GROUP_DRAWS = 30
UNUSABLE_FOLD = "one class to learn from, or no rows of any weight on one side"
# Past this, chance balances the classes, and StratifiedGroupKFold takes many seconds.
MAX_GROUPS_TO_STRATIFY = 2000


def with_units(rows: Labelled, roles: Roles, table: Table) -> Labelled:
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


def hold_out(rows: Labelled, settings: Settings) -> Split:
    n_test = int(np.ceil(settings.test_size * len(rows)))
    if len(rows) - n_test < settings.cv:
        raise InputError(
            f"{len(rows)} rows are too few for a hold-out of {settings.test_size:.0%} and "
            f"{settings.cv} folds. Bring more rows, or lower --cv or --test-size."
        )
    strata = _strata(rows.y, settings.classifies, min(n_test, len(rows) - n_test))
    if rows.units is not None:
        _check_units(rows.units, 2, settings)
    if rows.units is not None and settings.order_by:
        (cut,) = _cuts(rows.units, [len(rows) - n_test])
        return np.arange(cut), np.arange(cut, len(rows))
    if rows.units is not None:
        return _hold_out_groups(strata, rows.units, settings)
    if settings.classifies:
        _check_class_sizes(rows.y, settings, 1 - settings.test_size)
        if min(n_test, len(rows) - n_test) <= strata.max():
            raise InputError(f"{n_test} hold-out rows cannot hold every class. Raise --test-size.")
    train, test = train_test_split(
        np.arange(len(rows)), test_size=n_test, stratify=strata, random_state=settings.seed
    )
    return np.sort(train), np.sort(test)


def make_folds(rows: Labelled, settings: Settings) -> list[Split]:
    """Without those that every candidate would fail, such as a time before the second class."""
    if len(rows) < settings.cv:
        raise InputError(f"{len(rows)} rows are too few for {settings.cv} folds. Lower --cv.")
    folds = [fold for fold in _folds(rows, settings) if _is_usable(fold, rows, settings.classifies)]
    if len(folds) < 2:
        raise InputError(
            f"Only {len(folds)} of {settings.cv} folds can be used: the others have "
            f"{UNUSABLE_FOLD}. Raise --cv, or choose another --group, --order-by or --weight."
        )
    return folds


def _is_usable(fold: Split, rows: Labelled, classifies: bool) -> bool:
    train, scored = (part[rows.weights[part] > 0] for part in fold)
    if not (len(train) and len(scored)):
        return False
    return not classifies or bool((rows.y[train] != rows.y[train[0]]).any())


def _folds(rows: Labelled, settings: Settings) -> list[Split]:
    if rows.units is None:
        splitter = StratifiedKFold if settings.classifies else KFold
        if settings.classifies:
            _check_class_sizes(rows.y, settings, 1)
    else:
        _check_units(rows.units, settings.cv + bool(settings.order_by), settings)
        if settings.order_by:
            return _forward_folds(rows.units, settings.cv)
        few = len(np.unique(rows.units)) <= MAX_GROUPS_TO_STRATIFY
        splitter = StratifiedGroupKFold if settings.classifies and few else GroupKFold
    groups = {} if rows.units is None else {"groups": rows.units}
    shuffled = splitter(settings.cv, shuffle=True, random_state=settings.seed)
    return list(shuffled.split(rows.X, rows.y, **groups))


def _codes(column: pd.Series, table: Table, flag: str) -> np.ndarray:
    if column.hasnans:
        where = table.where(int(column.isna().idxmax()), str(column.name))
        raise InputError(f"{where} is empty, and {flag} needs a value in every row. Fill it in.")
    return pd.factorize(column, sort=True)[0]


def _strata(y: np.ndarray, classifies: bool, most_bins: int) -> np.ndarray:
    """Classes, or quantile bins of the first target. Bins by rank are even, whatever the ties."""
    if classifies:
        return pd.factorize(y, sort=True)[0]
    ranks = y.reshape(len(y), -1)[:, 0].argsort(kind="stable").argsort()
    return ranks * min(TARGET_BINS, most_bins) // len(y)


def _hold_out_groups(strata: np.ndarray, groups: np.ndarray, settings: Settings) -> Split:
    """Of some random draws of whole groups, the nearest to a stratified hold-out."""
    wanted = settings.test_size * np.bincount(strata)
    n_groups = groups.max() + 1
    n_held = int(np.clip(round(settings.test_size * n_groups), 1, n_groups - 1))
    draws = GroupShuffleSplit(GROUP_DRAWS, test_size=n_held, random_state=settings.seed)

    def misfit(split: Split) -> float:
        held = np.bincount(strata[split[1]], minlength=len(wanted))
        return float(((held - wanted) ** 2 / wanted).sum())

    return min(draws.split(strata, groups=groups), key=misfit)


def _forward_folds(units: np.ndarray, n_folds: int) -> list[Split]:
    """Each fold trains on the past and is scored on the stretch that follows."""
    cuts = _cuts(units, [len(units) * part // (n_folds + 1) for part in range(1, n_folds + 1)])
    stretches = pairwise([*cuts, len(units)])
    return [(np.arange(start), np.arange(start, stop)) for start, stop in stretches]


def _cuts(units: np.ndarray, wanted: list[int]) -> list[int]:
    """Distinct row numbers where a unit begins, each as near as can be to one that is wanted."""
    free, cuts = np.flatnonzero(np.diff(units)) + 1, []
    for row in wanted:
        nearest = np.abs(free - row).argmin()
        cuts.append(int(free[nearest]))
        free = np.delete(free, nearest)
    return sorted(cuts)


def _check_units(units: np.ndarray, needed: int, settings: Settings) -> None:
    if (count := len(np.unique(units))) < needed:
        raise InputError(
            f"{settings.group or settings.order_by!r} leaves {count} different values to split, "
            f"too few for a hold-out and {settings.cv} folds. Lower --cv, or name another column."
        )


def _check_class_sizes(y: np.ndarray, settings: Settings, training_share: float) -> None:
    counts = pd.Series(y).value_counts()
    label, count = counts.idxmin(), int(counts.min())
    if (left := round(count * training_share)) >= settings.cv:
        return
    remedy = f"Use --cv {left}, or merge" if left >= 2 else "Merge"
    otherwise = " If the target is a quantity, use regress." if y.dtype.kind in "iu" else ""
    rows = f"{count} {'training ' * (training_share == 1)}row{'s' * (count != 1)}"
    raise InputError(
        f"The class {shown(label)} has only {rows}, too few to stratify over a hold-out and "
        f"{settings.cv} folds. {remedy} that class with another, or remove it.{otherwise}"
    )
