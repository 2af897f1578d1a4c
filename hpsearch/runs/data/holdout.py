"""Parting the training rows from the hold-out, so that no row has a copy on the other side."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.features import ColumnPlan
from hpsearch.models.tasks import Task
from hpsearch.runs.data.duplicates import find_duplicates, is_prose, joined
from hpsearch.runs.data.roles import DROPPED, Roles, parsed_again
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.data.splits import hold_out
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Table
from hpsearch.wording import counted


def whole_rows(table: Table, rows: LabelledRows, roles: Roles, settings: Settings) -> pd.DataFrame:
    """The rows with every column that could be a feature, as --drop and --keep might choose."""
    unusable = [name for name, why in roles.not_features.items() if why != DROPPED]
    names = [name for name in rows.X if name not in {*unusable, roles.group, roles.weight}]
    parsed = parsed_again(table, [*settings.drop, *settings.categorical, *settings.text], settings)
    return rows.X[names].assign(**{name: parsed[name] for name in parsed if name in names})


def split_table(
    rows: LabelledRows, whole: pd.DataFrame, task: Task, roles: Roles, settings: Settings
) -> tuple[LabelledRows, LabelledRows]:
    """The training rows and the hold-out, with their copies marked."""
    copies = _find_copies(whole, rows, roles, settings)
    train, test = hold_out(replace(rows, copies=copies), task, settings)
    # A model cannot tell apart rows that differ only in what --drop leaves out. Such copies do
    # not move the hold-out, but training goes without them.
    unseen = [name for name in whole if name in roles.not_features and not is_prose(whole[name])]
    hidden = _find_copies(whole.drop(columns=unseen), rows, roles, settings) if unseen else None
    if hidden is not None:
        copies = hidden if copies is None else joined(copies, hidden)
    rows = replace(rows, copies=copies)
    return rows.take(train), rows.take(test)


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
    names = [n for n in both.X if n in columns.used or (n in whole and is_prose(whole[n]))]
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
