"""What the user is told about their table before the search: what was read, and what to doubt."""

import numpy as np
import pandas as pd

from hpsearch.features import leakage_warnings, missing_code_warnings
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.targets import shown
from hpsearch.runs.data.splits import UNUSABLE_FOLD
from hpsearch.runs.request.settings import Settings

MAX_LISTED = 12


def describe(problem: Problem, settings: Settings) -> list[str]:
    kinds = pd.Series(problem.columns.used).value_counts()
    n_used = len(problem.columns.used)
    lines = [
        f"Read {problem.n_rows:,} rows from {settings.data}.",
        *problem.notes,
        f"Target: {', '.join(problem.roles.targets)} ({_target(problem)}).",
        f"Features: {n_used} ({', '.join(f'{kind} {n}' for kind, n in kinds.items())}).",
    ]
    left_out = [f"{name} ({why})" for name, why in problem.columns.dropped.items()]
    if left_out:
        lines.append(f"Left out: {_listed(left_out, '; ')}.")
    if problem.n_without_target:
        lines.append(f"Set aside {problem.n_without_target:,} rows without a target.")
    if n_skipped := settings.cv - len(problem.folds):
        lines.append(f"Skipped {n_skipped} of {settings.cv} folds, with {UNUSABLE_FOLD}.")
    lines.append(
        f"Searching on {len(problem.train):,} rows in {len(problem.folds)} folds; holding out "
        f"{len(problem.test):,} ({holdout_method(settings)})."
    )
    return lines


def holdout_method(settings: Settings) -> str:
    if settings.test:
        return "your test file"
    if settings.order_by:
        return f"the latest by {settings.order_by}" + ", in whole groups" * bool(settings.group)
    return f"whole groups of {settings.group}" if settings.group else "stratified"


def class_counts(problem: Problem) -> pd.Series:
    return pd.Series(np.concatenate([problem.train.y, problem.test.y])).value_counts()


def data_warnings(problem: Problem) -> list[str]:
    train, names, kinds = problem.train, problem.roles.targets, problem.columns.used
    features = train.X[list(kinds)]
    targets = pd.DataFrame(train.y, index=features.index, columns=names)
    classifies = problem.classes is not None
    warnings = [w for n in names for w in leakage_warnings(features, targets[n], kinds, classifies)]
    warnings += missing_code_warnings(features if classifies else features.join(targets))
    return warnings + _split_warnings(problem)


def _split_warnings(problem: Problem) -> list[str]:
    train, test, roles, warnings = problem.train, problem.test, problem.roles, []
    if problem.classes is not None and (unseen := set(problem.classes) - set(train.y)):
        labels = _listed(sorted(map(shown, unseen)), ", ")
        warnings.append(f"Only the hold-out has the class {labels}, so no model can predict it.")
    if roles.group in test.X and set(train.X[roles.group]) & set(test.X[roles.group]):
        warnings.append(f"The test file shares groups of {roles.group!r} with the training file.")
    if roles.group and roles.order and test.units is not None:
        times = [part.X[roles.order].to_numpy() for part in (train, test)]
        if times[0].max() > times[1].min():
            warnings.append(
                f"Groups of {roles.group!r} overlap in {roles.order!r}, so the hold-out is the "
                "groups that end last, and some training rows are later than some of its rows."
            )
    return warnings


def _target(problem: Problem) -> str:
    if problem.classes is None:
        return f"from {problem.train.y.min():.6g} to {problem.train.y.max():.6g} in training"
    counts = class_counts(problem)
    return _listed([f"{label} {n / counts.sum():.1%}" for label, n in counts.items()], ", ")


def _listed(items: list[str], separator: str) -> str:
    more = [f"and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    return separator.join(items[:MAX_LISTED] + more)
