"""A table made ready for a search: read, checked and split."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from math import inf
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from hpsearch.errors import InputError
from hpsearch.features import KINDS, ColumnPlan, TableEncoder, plan_columns, stray_value_warnings
from hpsearch.features.diagnostics import hash_frame
from hpsearch.metrics import Metric
from hpsearch.models.tasks import Task, new_task
from hpsearch.runs.data.duplicates import mark_copies_between, split_table, without_copies_of
from hpsearch.runs.data.identifiers import with_identifier
from hpsearch.runs.data.roles import Roles, find_roles, read_data, whole_rows
from hpsearch.runs.data.rows import LabelledRows, missing_target_notes
from hpsearch.runs.data.splits import (
    LARGE_ROWS,
    Split,
    count_repeats,
    effective_rows,
    grouped_by,
    make_folds,
    single_fold,
    time_warnings,
    with_units,
)
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Example, Formats, Table, load_table

# For each second of --time: the most cells for cross-validation, and for a single fold.
CV_CELLS_PER_SECOND, FOLD_CELLS_PER_SECOND = 300_000, 400_000
MIN_SECONDS = 4  # a shorter --time counts as this, so that a small table is always cross-validated
TRAINED, SCORED = 1, 2  # what a stored fold does with a row; 0 if it leaves the row out


@dataclass(frozen=True)
class Problem:
    """The data of a run."""

    task: Task
    roles: Roles
    columns: ColumnPlan
    formats: Formats
    train: LabelledRows
    test: LabelledRows
    folds: list[Split]  # repeat after repeat
    n_rows: int  # of the file
    n_repeats: int = 1
    n_without_target: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # found in columns or files not kept here
    examples: dict[str, Example] = field(default_factory=dict)  # of the features and targets

    @property
    def n_validation(self) -> int | None:
        """The rows of the validation set, if there is one in place of cross-validation."""
        return len(self.folds[0][1]) if len(self.folds) == 1 else None

    @cached_property
    def is_large(self) -> bool:
        """Whether it has one validation set whatever the `--time`."""
        return len(self.folds) == 1 and effective_rows(self.train, self.task) >= LARGE_ROWS

    @cached_property
    def encoder(self) -> TableEncoder:
        """Unfitted."""
        return TableEncoder(self.columns.used, self.formats, target_kind=self.task.target_kind)

    @cached_property
    def digest(self) -> str:
        """Of the values alone, so that `refit` still knows its data under another pandas."""
        frames = [
            each for rows in (self.train, self.test) for each in (rows.X, pd.DataFrame(rows.y))
        ]
        hashes = [hash_frame(frame, index=True) for frame in frames]
        return sha256(np.concatenate(hashes).astype("<u8").tobytes()).hexdigest()[:32]

    def split_arrays(self) -> dict[str, np.ndarray]:
        """The content of split.npz, from which `restore` makes this problem again."""
        folds = np.zeros((len(self.folds), len(self.train)), np.int8)
        for sides, (trained, scored) in zip(folds, self.folds, strict=True):
            sides[trained], sides[scored] = TRAINED, SCORED
        return self.train.as_arrays("train") | self.test.as_arrays("test") | {"folds": folds}

    def fit_params(self, rows: LabelledRows) -> dict[str, np.ndarray]:
        """The keywords for fitting a `TableModel`, or a search of one, on these rows."""
        params = {}
        if self.roles.weight:
            # A mean of 1 keeps the loss in proportion to the penalties, whatever the weights' unit.
            params["sample_weight"] = rows.weights / rows.weights.mean()
        if rows.groups is not None:
            params["encoder__groups"] = params["network__groups"] = rows.groups
        return params


def prepare(settings: Settings) -> Problem:
    """Read the table, hold rows out, choose the columns on the others, and cut those into folds."""
    problem = _prepared(settings)
    pa.default_memory_pool().release_unused()  # the file's text, which Arrow would hold on to
    return problem


def _prepared(settings: Settings) -> Problem:
    table = read_data(settings)
    roles = find_roles(settings, table)
    task = _task(settings, roles)
    rows = with_units(LabelledRows.of(table, task, roles.weight), roles, table)
    task.check_targets(rows.y, table)
    # The split is judged on every column, so that runs with other features hold out the same rows.
    whole = whole_rows(table, rows.X, roles, settings)
    roles, split_notes = with_identifier(whole, rows.y, table, roles, settings)
    if roles.group != task.group:
        task, rows = _task(settings, roles), grouped_by(rows, whole.pop(roles.group))
    tables = [table]
    if settings.test:
        columns = _plan(rows, table, roles, settings)
        test_table, test = _read_test(settings, table.formats, columns, task, rows.y)
        tables.append(test_table)
        train, test = mark_copies_between(rows, test, whole, columns, roles, settings)
    else:
        rows, split = split_table(rows, whole, task, roles, settings)
    n_rows, n_read = len(table.frame), sum(len(each.frame) for each in tables)
    notes = [n for each in tables for n in each.notes + missing_target_notes(each, roles.targets)]
    strays = [{n: stray_value_warnings(each, [n]) for n in each.frame} for each in tables]
    of_dates = [] if settings.test or roles.order else time_warnings(whole, rows.y)
    examples = table.examples(table.frame)
    if not settings.test:
        # Nothing else holds the columns now, so a large table is never in memory twice.
        table = replace(table, frame=table.frame[:0].copy(), cells=table.cells[:0].copy())
        del tables, whole
        train, test = rows.move_into(*split)
    n_without_target = n_read - len(train) - len(test)
    train, notes_on_copies = without_copies_of(test, train)
    _check_variation(train.y, roles)
    if not test.weights.any():
        raise InputError(f"Every hold-out row has the weight 0 in {roles.weight!r}. Remove them.")
    if not settings.test:
        columns = _plan(train, table, roles, settings)
    checked = [*task.targets, *columns.used]
    warnings = [warning for each in strays for name in checked for warning in each[name]] + of_dates
    train, test = (_narrowed(side, roles, columns) for side in (train, test))
    notes += [*columns.notes, *split_notes, *notes_on_copies]
    folds = _choose_folds(train, len(columns.used), task, settings)
    return Problem(
        task=task.for_split(train.y, test.y),
        roles=roles,
        columns=columns,
        formats=table.formats,
        train=train,
        test=test,
        folds=folds,
        n_repeats=count_repeats(len(train), settings) if len(folds) > 1 else 1,
        n_rows=n_rows,
        n_without_target=n_without_target,
        notes=notes,
        warnings=warnings,
        examples={name: each for name, each in examples.items() if name in checked},
    )


def restore(
    settings: Settings,
    roles: Roles,
    columns: ColumnPlan,
    formats: Formats,
    read_split: Callable[..., dict[str, np.ndarray]],
) -> Problem:
    """A finished run's problem. The table is read again, and nothing is decided again.

    `read_split` gets the columns and targets of each file, and gives the content of split.npz.
    """
    table, task = read_data(settings, formats), _task(settings, roles)
    named = [*columns.used, *roles.targets, roles.group, roles.order, roles.weight]
    for name in filter(None, named):
        table.find_column(name)  # refuses a table without it
    by_file = [LabelledRows.of(table, task, roles.weight)]
    if settings.test:
        by_file.append(_read_test(settings, formats, columns, task, by_file[0].y)[1])
    arrays = read_split(*((rows.X, rows.y) for rows in by_file))
    train = _narrowed(by_file[0].listed_in(arrays, "train"), roles, columns)
    test = _narrowed(by_file[-1].listed_in(arrays, "test"), roles, columns)
    folds = [
        (np.flatnonzero(sides == TRAINED), np.flatnonzero(sides == SCORED))
        for sides in arrays.get("folds", ())
    ]
    task = task.for_split(train.y, test.y)
    return Problem(task, roles, columns, table.formats, train, test, folds, len(table.frame))


def _task(settings: Settings, roles: Roles) -> Task:
    task = new_task(settings.task, roles.targets, settings.positive, settings.class_weight)
    scoring = settings.scoring and Metric.named(settings.scoring).scoring
    return replace(
        task, scoring=scoring, weight=roles.weight, group=roles.group, order_by=roles.order
    )


def _choose_folds(
    train: LabelledRows, n_columns: int, task: Task, settings: Settings
) -> list[Split]:
    """One validation set if that is precise enough, or if `--time` allows no more."""
    seconds = max(settings.time or inf, MIN_SECONDS)
    is_too_slow = len(train) * n_columns > CV_CELLS_PER_SECOND * seconds
    if not settings.chooses_folds and (is_too_slow or effective_rows(train, task) >= LARGE_ROWS):
        max_rows = FOLD_CELLS_PER_SECOND * seconds / n_columns
        if folds := single_fold(train, task, settings, max_rows):
            return folds
    return make_folds(train, task, settings)


def _plan(rows: LabelledRows, table: Table, roles: Roles, settings: Settings) -> ColumnPlan:
    eligible = rows.X.drop(columns=list(roles.not_features))
    if rows.copies is not None:  # a copied identifier is still an identifier
        eligible = eligible[~pd.Index(rows.copies).duplicated()]
    keep, categorical, text = (
        [name for name in map(table.find_column, names) if name in eligible]
        for names in (settings.keep, settings.categorical, settings.text)
    )
    plan = plan_columns(eligible, keep, categorical, text)
    dropped = roles.not_features | plan.dropped
    if not plan.used:
        left_out = "".join(f" {name!r} is left out: {why}." for name, why in dropped.items())
        raise InputError(f"No column is left to learn from.{left_out} --keep COL keeps one.")
    return replace(plan, dropped=dropped)


def _read_test(
    settings: Settings, training: Formats, columns: ColumnPlan, task: Task, training_y: np.ndarray
) -> tuple[Table, LabelledRows]:
    needed = [*columns.used, *task.targets, *filter(None, [task.weight])]
    path, frame = Path(str(settings.test)).expanduser(), settings.test_frame
    is_same_file = frame is None and path.resolve() == Path(settings.data).expanduser().resolve()
    if is_same_file or (frame is not None and frame is settings.frame):
        raise InputError(
            f"--test is the training file, {path}. Save the test rows as a file of their own."
        )
    source, options = path if frame is None else frame, settings.read_options
    table = load_table(source, options, training, needed=needed, targets=task.targets)
    rows = LabelledRows.of(table, task, task.weight)
    return table, replace(rows, y=task.match_targets(rows.y, training_y, str(settings.test)))


def _narrowed(rows: LabelledRows, roles: Roles, columns: ColumnPlan) -> LabelledRows:
    """Only the columns in use, with text as categories, which every fit then encodes faster."""
    wanted = {*columns.used, roles.weight, roles.group, roles.order}
    X = rows.X[[name for name in rows.X if name in wanted]]
    text = [name for name, kind in columns.used.items() if KINDS[kind].is_string]
    return replace(rows, X=X.astype(dict.fromkeys(text, "category")))


def _check_variation(y: np.ndarray, roles: Roles) -> None:
    for name, column in zip(roles.targets, y.reshape(len(y), -1).T, strict=True):
        if (column == column[0]).all():
            raise InputError(
                f"{name!r} is the same in every training row, so there is nothing to learn. "
                "Name another --target."
            )
