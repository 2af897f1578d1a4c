"""What the user is told about their table before the search: what was read, and what to doubt."""

import re
from collections import Counter

import pandas as pd

from hpsearch.features import KINDS, leakage_warnings, missing_code_warnings
from hpsearch.runs.data.problem import Problem
from hpsearch.runs.data.splits import UNUSABLE_FOLD
from hpsearch.runs.request.settings import Settings
from hpsearch.wording import abridged, counted


def describe(problem: Problem, settings: Settings) -> list[str]:
    task = problem.task
    lines = [
        f"Read {problem.n_rows:,} rows from {settings.data}.",
        *problem.notes,
        f"Target: {', '.join(task.targets)} ({task.describe(problem.train.y, problem.test.y)}).",
        _count_features(problem.columns.used),
    ]
    if left_out := [f"{name} ({why})" for name, why in problem.columns.dropped.items()]:
        lines.append(f"Left out: {abridged(left_out, '; ')}.")
    if problem.n_without_target:
        lines.append(f"Set aside {problem.n_without_target:,} rows without a target.")
    n_folds = settings.cv * problem.n_repeats
    if not problem.n_validation and (n_skipped := n_folds - len(problem.folds)):
        lines.append(f"Skipped {n_skipped} of {n_folds} folds, with {UNUSABLE_FOLD}.")
    lines.append(
        f"Searching on {len(problem.train):,} rows{_validation(problem)}; "
        f"holding out {len(problem.test):,} ({holdout_method(settings, problem.roles.group)})."
    )
    return lines


def _validation(problem: Problem) -> str:
    if problem.n_validation:
        return (
            f": candidates learn from {len(problem.folds[0][0]):,} and are compared on one "
            f"validation set of {problem.n_validation:,} (--cv 5 cross-validates)"
        )
    shuffles = f" of {problem.n_repeats} shuffles" if problem.n_repeats > 1 else ""
    return f" in {len(problem.folds)} folds{shuffles}"


def _count_features(kinds: dict[str, str]) -> str:
    """Such as "30 features, all numbers." or "7 features: 5 numbers, 2 categories."."""
    counts = Counter(kind.replace("text", "text column") for kind in kinds.values()).most_common()
    names = [kind if n == 1 else re.sub("y$", "ie", kind) + "s" for kind, n in counts]
    if len(counts) == 1:
        return f"{counted(len(kinds), 'feature')}, {'a' if len(kinds) == 1 else 'all'} {names[0]}."
    each = (f"{n:,} {name}" for (_, n), name in zip(counts, names, strict=True))
    return f"{len(kinds):,} features: {', '.join(each)}."


def holdout_method(settings: Settings, group: str | None = None) -> str:
    """`group` is the run's, which it may have found itself."""
    group, order = group or settings.group, settings.order_by
    if settings.test:
        return "your test file"
    if order:
        return f"the latest by {order}{', in whole groups' if group else ''}"
    return f"whole groups of {group}" if group else "stratified"


def data_warnings(problem: Problem) -> list[str]:
    train, task, kinds = problem.train, problem.task, problem.columns.used
    features = train.X[list(kinds)]
    targets = pd.DataFrame(train.y, index=features.index, columns=task.targets)
    are_labels = KINDS[task.target_kind].is_string
    return [
        *(w for n in targets for w in leakage_warnings(features, targets[n], kinds, are_labels)),
        *missing_code_warnings(features if are_labels else features.join(targets)),
        *problem.warnings,
        *task.split_warnings(train.y, problem.test.y),
        *_group_warnings(problem),
    ]


def _group_warnings(problem: Problem) -> list[str]:
    train, test, roles, warnings = problem.train, problem.test, problem.roles, []
    if roles.group in test.X and set(train.X[roles.group]) & set(test.X[roles.group]):
        warnings.append(f"The test file shares groups of {roles.group!r} with the training file.")
    if roles.group and roles.order and test.units is not None:
        times = [part.X[roles.order].to_numpy() for part in (train, test)]
        if times[0].max() > times[1].min():
            warnings.append(
                f"Groups of {roles.group!r} overlap in {roles.order!r}. The hold-out is the whole "
                f"groups that end last, so its scores are for new values of {roles.group!r}, at "
                "times that training has seen. To score on the future of the same ones, as with "
                "the sales of many stores, give --order-by without --group."
            )
    return warnings
