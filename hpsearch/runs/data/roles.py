"""Reading a run's table, and finding the columns that its settings name."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from hpsearch import datasets
from hpsearch.errors import InputError, did_you_mean
from hpsearch.runs.request.settings import Settings
from hpsearch.tables import Formats
from hpsearch.tables.loading import LAST_COLUMN, Table, load_table
from hpsearch.tables.names import name_key

DROPPED, GROUPS = "left out by --drop", "it names the groups"  # reasons to leave a column out


@dataclass(frozen=True)
class Roles:
    """The columns that have another job than being a feature, and those that are left out."""

    targets: list[str]
    group: str | None
    order: str | None
    weight: str | None
    not_features: dict[str, str] = field(default_factory=dict)  # with the reason; targets aside


def named_dataset(data: str) -> datasets.Dataset | None:
    return None if Path(data).is_file() else datasets.DATASETS.get(data)


def read_data(settings: Settings, like: Formats | None = None) -> Table:
    """The run's table. With `like`, it is read as an earlier run read it."""
    data = settings.data
    if settings.frame is None and named_dataset(data):
        return load_table(datasets.load(data), settings.read_options, like, name=data)
    if settings.frame is None and not Path(data).expanduser().exists():
        raise InputError(
            f"There is no file {data!r}. Check the path, or name a data set: "
            f"{', '.join(datasets.DATASETS)}.{did_you_mean(data, datasets.DATASETS)}"
        )
    valued = {name_key(name) for name in (settings.order_by, settings.weight) if name}
    named = filter(None, [*settings.categorical, *settings.text, *settings.drop, settings.group])
    as_text = [name for name in named if name_key(name) not in valued and not like]
    targets = settings.target or LAST_COLUMN
    return load_table(settings.source, settings.read_options, like, text=as_text, targets=targets)


def whole_rows(table: Table, X: pd.DataFrame, roles: Roles, settings: Settings) -> pd.DataFrame:
    """`X` with every column that could be a feature, as --drop and --keep might choose.

    Those that `read_data` left as text are parsed, where they can be.
    """
    unusable = [name for name, why in roles.not_features.items() if why != DROPPED]
    names = [name for name in X if name not in {*unusable, roles.group, roles.weight}]
    # Totals were removed in the first reading.
    parsed, options = {}, replace(settings.read_options, keep_totals=True)
    for name in map(table.find_column, [*settings.drop, *settings.categorical, *settings.text]):
        if name in names and X[name].dtype.kind == "O":
            with suppress(InputError):
                parsed[name] = load_table(table.cells[[name]], options).frame.iloc[:, 0]
    return X[names].assign(**parsed)


def find_roles(settings: Settings, table: Table) -> Roles:
    def find(name: str | None) -> str | None:
        return None if name is None else table.find_column(name)

    targets = _find_targets(settings, table)
    group, order, weight = find(settings.group), find(settings.order_by), find(settings.weight)
    dropped = dict.fromkeys(map(find, settings.drop), DROPPED)
    if clash := {group, order, weight, *dropped} & set(targets):
        raise InputError(
            f"{clash.pop()!r} is the target, so no other flag can take it. The target is the last "
            "column unless --target names another."
        )
    if order in map(find, settings.categorical):
        raise InputError(
            f"--order-by holds out the latest values of {order!r}, which as categories would all "
            "be new to the model. Take it out of --categorical."
        )
    dataset = named_dataset(settings.data)
    siblings = dict.fromkeys(dataset.targets if dataset else (), "another target of this data set")
    kept = set(map(find, settings.keep))
    reasons = {group: GROUPS, weight: "it holds the weights"}
    reasons = {name: why for name, why in reasons.items() if name not in kept} | siblings | dropped
    not_features = {name: why for name, why in reasons.items() if name and name not in targets}
    return Roles(targets, group, order, weight, not_features)


def _find_targets(settings: Settings, table: Table) -> list[str]:
    names = settings.target
    if not names and (dataset := named_dataset(settings.data)):
        by_task = dataset.default_target
        names = (by_task.get(settings.task) or dataset.targets[0],)
    targets = list(dict.fromkeys(table.find_column(name) for name in names))
    return targets or [table.frame.columns[-1]]
