"""A table made ready for a search. Every choice here is made on the training rows alone."""

from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.features import ColumnPlan, TableEncoder, plan_columns
from hpsearch.runs.data.roles import Roles, find_roles, read_data
from hpsearch.runs.data.targets import Labelled, check_classes, labelled_rows, set_aside_note, spelt_as
from hpsearch.runs.data.splits import Split, hold_out, make_folds, with_units
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Table, find_column, load_table


@dataclass(frozen=True)
class Problem:
    roles: Roles
    columns: ColumnPlan
    encoder: TableEncoder  # unfitted
    train: Labelled
    test: Labelled
    folds: list[Split]
    classes: np.ndarray | None
    n_rows: int  # of the file
    n_without_target: int
    notes: list[str]
    digest: str

    def fit_params(self, rows: Labelled) -> dict[str, Any]:
        params = {}
        if self.roles.weight:
            # A mean of 1 keeps the loss in proportion to the penalties, whatever the weights' unit.
            params["network__sample_weight"] = rows.weights / rows.weights.mean()
        if rows.units is not None:
            params["encoder__groups"] = params["network__groups"] = rows.units
        return params


def prepare(settings: Settings) -> Problem:
    table = read_data(settings)
    roles = find_roles(settings, table)
    rows = with_units(labelled_rows(table, roles, settings.classifies), roles, table)
    if settings.classifies:
        check_classes(rows.y, table.frame[roles.targets[0]])
    train_rows, test_rows = (None, None) if settings.test else hold_out(rows, settings)
    train = rows if train_rows is None else rows.take(train_rows)
    _check_variation(train.y, roles)
    columns = _plan(train.X, roles, settings)
    n_without_target = len(table.frame) - len(rows)
    notes = table.notes + set_aside_note(table, roles.targets)
    if test_rows is None:
        own = _read_test(settings, table, roles, columns)
        test = labelled_rows(own, roles, settings.classifies)
        n_without_target += len(own.frame) - len(test)
        notes += own.notes + set_aside_note(own, roles.targets)
        if settings.classifies:
            test = replace(test, y=spelt_as(test.y, train.y, str(settings.test)))
    else:
        test = rows.take(test_rows)
    train, test = (_narrowed(part, roles, columns) for part in (train, test))
    if not test.weights.any():
        raise InputError(f"Every hold-out row has the weight 0 in {roles.weight!r}. Remove them.")
    return Problem(
        roles=roles,
        columns=columns,
        encoder=TableEncoder(
            columns.used,
            {**table.formats, "targets": roles.targets},
            target_kind="category" if settings.classifies else "number",
        ),
        train=train,
        test=test,
        folds=make_folds(train, settings),
        classes=_classes(train, test) if settings.classifies else None,
        n_rows=len(table.frame),
        n_without_target=n_without_target,
        notes=notes,
        digest=_digest(train, test),
    )


def _plan(X: pd.DataFrame, roles: Roles, settings: Settings) -> ColumnPlan:
    def features(names: tuple[str, ...]) -> list[str]:
        found = (find_column(X.head(0).reindex(columns=[*X, *roles.targets]), n) for n in names)
        return [name for name in found if name in offered]

    offered = X.drop(columns=list(roles.not_features))
    plan = plan_columns(offered, features(settings.keep), features(settings.categorical))
    dropped = roles.not_features | plan.dropped
    if not plan.used:
        left_out = "".join(f" {name!r} is left out: {why}." for name, why in dropped.items())
        raise InputError(f"No column is left to learn from.{left_out} --keep COL keeps one.")
    return ColumnPlan(plan.used, dropped)


def _read_test(settings: Settings, training: Table, roles: Roles, columns: ColumnPlan) -> Table:
    needed = [*columns.used, *roles.targets, *filter(None, [roles.weight])]
    path, options = Path(str(settings.test)).expanduser(), settings.read_options
    if path.resolve() == Path(settings.data).expanduser().resolve():
        raise InputError(
            f"--test is the training file, {path}. Save the test rows as a file of their own."
        )
    return load_table(path, options, training.formats, needed=needed)


def _narrowed(rows: Labelled, roles: Roles, columns: ColumnPlan) -> Labelled:
    """Only the columns in use, with text as categories, which every fit then encodes faster."""
    wanted = {*columns.used, roles.weight, roles.group, roles.order}
    X = rows.X[[name for name in rows.X if name in wanted]]
    text = [name for name, kind in columns.used.items() if kind == "category"]
    return replace(rows, X=X.astype(dict.fromkeys(text, "category")))


def _digest(*parts: Labelled) -> str:
    """Of the values alone, so that `refit` still knows its data under another pandas."""
    frames = [frame for part in parts for frame in (part.X, pd.DataFrame(part.y))]
    hashes = [pd.util.hash_pandas_object(frame).to_numpy() for frame in frames]
    return sha256(np.concatenate(hashes).astype("<u8").tobytes()).hexdigest()[:32]


def _classes(train: Labelled, test: Labelled) -> np.ndarray:
    return np.union1d(pd.unique(train.y), pd.unique(test.y))


def _check_variation(y: np.ndarray, roles: Roles) -> None:
    for name, column in zip(roles.targets, y.reshape(len(y), -1).T, strict=True):
        if (column == column[0]).all():
            raise InputError(
                f"{name!r} is the same in every training row, so there is nothing to learn. "
                "Name another --target."
            )
