"""The hold-out and the folds. They depend on targets, groups, times and which rows are copies."""

import warnings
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
from hpsearch.models.tasks import Task
from hpsearch.models.tasks.labels import shown
from hpsearch.runs.data.roles import Roles
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Table
from hpsearch.wording import counted

Split = tuple[np.ndarray, np.ndarray]

TINY_TABLE_ROWS, TINY_TABLE_REPEATS, FEW_FOLDS = 300, 3, 5
SCORED_ROWS_WANTED = 100  # of each class, in a sampled fold
MAX_SCORED_GROWTH = 10
GROUP_DRAWS = 30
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


def hold_out(rows: LabelledRows, task: Task, settings: Settings) -> Split:
    """The positions of the training rows, and of the hold-out's."""
    n_test = int(np.ceil(settings.test_size * len(rows)))
    if len(rows) - n_test < settings.cv:
        raise InputError(
            f"{len(rows)} rows are too few for a hold-out of {settings.test_size:.0%} and "
            f"{settings.cv} folds. Bring more rows, or lower --cv or --test-size."
        )
    smaller_side = min(n_test, len(rows) - n_test)
    strata = task.strata(rows.y, smaller_side)
    if rows.units is not None:
        _check_units(rows.units, 2, settings)
        if not settings.order_by:
            return _hold_out_groups(strata, rows.units, settings)
        (cut,) = _cuts(rows.units, [len(rows) - n_test])
        return np.arange(cut), np.arange(cut, len(rows))
    if (labels := task.fold_strata(rows.y)) is not None:
        _check_class_sizes(labels, settings, 1 - settings.test_size)
        if smaller_side <= strata.max():
            raise InputError(f"{n_test} hold-out rows cannot hold every class. Raise --test-size.")
    if rows.copies is not None:
        turns = _dealing_order(rows.copies, strata, settings.seed)
        share = np.clip(settings.test_size, 1 / (turns.max() + 1), turns.max() / (turns.max() + 1))
        start = np.random.default_rng(settings.seed).random()
        return _split_by((start + turns * share) % 1 < share)
    train, test = train_test_split(
        np.arange(len(rows)), test_size=n_test, stratify=strata, random_state=settings.seed
    )
    return np.sort(train), np.sort(test)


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
    """Without those that every candidate would fail, such as a time before the second class."""
    if len(rows) < settings.cv:
        raise InputError(f"{len(rows)} rows are too few for {settings.cv} folds. Lower --cv.")
    labels = task.fold_strata(rows.y)
    seeds = range(settings.seed, settings.seed + count_repeats(len(rows), settings))
    folds = [fold for seed in seeds for fold in _folds(rows, labels, settings, seed)]
    if (copies := rows.copies) is not None:  # groups and times may put copies on both sides
        folds = [(train[~np.isin(copies[train], copies[held])], held) for train, held in folds]
    folds = [fold for fold in folds if _is_usable(fold, rows.weights, labels)]
    if (n_usable := len(folds) // len(seeds)) < 2:
        raise InputError(
            f"Only {n_usable} of {settings.cv} folds can be used: the others have "
            f"{UNUSABLE_FOLD}. Raise --cv, or choose another --group, --order-by or --weight."
        )
    return folds


def sampled_folds(
    folds: list[Split], share: float, labels: np.ndarray | None, weights: np.ndarray, seed: int
) -> list[Split]:
    """Each side of each fold, cut to a share of its rows.

    All classes keep the same share, or probabilities and precision would be those of another
    table. Scoring is cheap, so that side keeps a larger share where a class is rare.
    """
    rng = np.random.default_rng(seed)
    classes = np.zeros(len(weights), int) if labels is None else pd.factorize(labels)[0]
    strata = 2 * classes + (weights > 0)  # each keeps a row, so a usable fold stays usable

    def sample(rows: np.ndarray, share: float) -> np.ndarray:
        shuffled = pd.Series(rng.permutation(rows))
        by_stratum = shuffled.groupby(strata[shuffled])
        return np.sort(shuffled[by_stratum.cumcount() < share * by_stratum.transform("size")])

    def scored_share(rows: np.ndarray) -> float:
        rarest = np.unique(classes[rows[weights[rows] > 0]], return_counts=True)[1].min()
        return float(np.clip(SCORED_ROWS_WANTED / rarest, share, MAX_SCORED_GROWTH * share))

    return [(sample(train, share), sample(scored, scored_share(scored))) for train, scored in folds]


def _is_usable(fold: Split, weights: np.ndarray, labels: np.ndarray | None) -> bool:
    train, scored = (part[weights[part] > 0] for part in fold)
    if not (len(train) and len(scored)):
        return False
    return labels is None or bool((labels[train] != labels[train[0]]).any())


def _folds(
    rows: LabelledRows, labels: np.ndarray | None, settings: Settings, seed: int
) -> list[Split]:
    shuffled = {"n_splits": settings.cv, "shuffle": True, "random_state": seed}
    if rows.units is not None:
        _check_units(rows.units, settings.cv + bool(settings.order_by), settings)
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
        turns = _dealing_order(rows.copies, strata, seed)
        return [_split_by(turns % settings.cv == fold) for fold in range(settings.cv)]
    splitter = KFold if labels is None else StratifiedKFold
    return list(splitter(**shuffled).split(rows.X, labels))


def _dealing_order(copies: np.ndarray, strata: np.ndarray, seed: int) -> np.ndarray:
    """Each row's turn, which its copies share. Turns go by stratum, then by the number of copies,
    then by chance, so rows dealt out in turn give every part its share of each kind."""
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
    rows = counted(count, "training row" if training_share == 1 else "row")
    raise InputError(
        f"The class {shown(label)} has only {rows}, too few to stratify over a hold-out and "
        f"{settings.cv} folds. {remedy} that class with another, or remove it.{otherwise}"
    )
