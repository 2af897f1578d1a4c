"""Tune dense Keras networks on tabular data.

>>> run = hpsearch.classify("data/penguins.csv", target="species", time=30)
>>> run.predict(new_rows)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hpsearch import datasets, plots
    from hpsearch.api.calls import classify, default_space, regress
    from hpsearch.api.finished import FinishedRun, compare, load_run
    from hpsearch.errors import InputError
    from hpsearch.estimators import DNN, KerasClassifier, KerasRegressor
    from hpsearch.features import TableEncoder
    from hpsearch.models import DataShiftWarning, EnsembleClassifier, EnsembleRegressor, TableModel
    from hpsearch.search import (
        AdaptiveSearchCV,
        GridSearchCV,
        RandomizedSearchCV,
        make_ensemble,
    )
    from hpsearch.tables import read_table

__version__ = "0.3.0"

__all__ = [
    "DNN",
    "AdaptiveSearchCV",
    "DataShiftWarning",
    "EnsembleClassifier",
    "EnsembleRegressor",
    "FinishedRun",
    "GridSearchCV",
    "InputError",
    "KerasClassifier",
    "KerasRegressor",
    "RandomizedSearchCV",
    "TableEncoder",
    "TableModel",
    "classify",
    "compare",
    "datasets",
    "default_space",
    "load_run",
    "make_ensemble",
    "plots",
    "read_table",
    "regress",
]

# Names load on first use, so that `--help` and `predict` pay only for what they need.
_HOMES = {
    "classify": "api.calls",
    "regress": "api.calls",
    "default_space": "api.calls",
    "FinishedRun": "api.finished",
    "compare": "api.finished",
    "load_run": "api.finished",
    "DNN": "estimators",
    "KerasClassifier": "estimators",
    "KerasRegressor": "estimators",
    "AdaptiveSearchCV": "search",
    "DataShiftWarning": "models",
    "TableModel": "models",
    "EnsembleClassifier": "models",
    "EnsembleRegressor": "models",
    "GridSearchCV": "search",
    "RandomizedSearchCV": "search",
    "make_ensemble": "search",
    "TableEncoder": "features",
    "read_table": "tables",
    "InputError": "errors",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"hpsearch.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"hpsearch.{name}")
    raise AttributeError(f"module 'hpsearch' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
