"""`classify` and `regress`: from a table to a finished run, in one call."""

import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal

from hpsearch.api.notes import showing_notes
from hpsearch.errors import InputError
from hpsearch.process import shared

if TYPE_CHECKING:
    from hpsearch.api.finished import FinishedRun
    from hpsearch.runs.folder.files import RunFolder
    from hpsearch.runs.request.settings import Settings

TaskName = Literal["classify", "regress"]

log = logging.getLogger("hpsearch")


def classify(data: Any = None, target: Any = None, **flags: Any) -> "FinishedRun":
    """Search for a network that predicts a class, score it on a hold-out, and save the run.

    Parameters
    ----------
    data : path, pandas or polars DataFrame, or the name of a data set
    target : str or array-like, optional
        The column to predict; by default the last. Or its values, as in `classify(X, y)`.
    **flags
        Any flag of `python -m hpsearch classify`, with underscores, such as `time=60`,
        `out="results/credit"`, `drop=["id"]`, `scoring="roc_auc"` or `threshold="recall=0.8"`.
        `test` may be a DataFrame, and `param` a dict such as `{"neurons": [32, 64]}`.

    Returns
    -------
    FinishedRun

    Examples
    --------
    >>> run = hpsearch.classify("data/penguins.csv", target="species", time=30)
    >>> run.summary["holdout"]["ensemble"]["accuracy"]
    >>> run.predict(new_rows)
    """
    return _called("classify", data, {"target": target, **flags})


def regress(data: Any = None, target: Any = None, **flags: Any) -> "FinishedRun":
    """Search for a network that predicts a number, score it on a hold-out, and save the run.

    Parameters
    ----------
    data : path, pandas or polars DataFrame, or the name of a data set
    target : str, list of str or array-like, optional
        The columns to predict; by default the last. Or their values, as in `regress(X, y)`.
    **flags
        Any flag of `python -m hpsearch regress`, as for `classify`.

    Returns
    -------
    FinishedRun

    Examples
    --------
    >>> run = hpsearch.regress(houses, target="price", scoring="mape", time=30)
    >>> run.predict(new_houses, interval=0.9)
    """
    return _called("regress", data, {"target": target, **flags})


def default_space(task: TaskName, prefix: str = "") -> dict[str, Any]:
    """The networks that `classify` or `regress` searches, for a search of your own.

    Parameters
    ----------
    task : "classify" or "regress"
    prefix : str
        Goes before each name: "network__" for a `TableModel`, or a `Pipeline`'s step and "__".

    Returns
    -------
    dict
        `param_distributions` for `RandomizedSearchCV` or `AdaptiveSearchCV`. A parameter that all
        candidates share is a list of one value. The encoder's parameters are left out. As in a
        run, these searches begin with the default first candidates, and choose `stop_at` from
        snapshots of each fit.

    Examples
    --------
    >>> space = hpsearch.default_space("classify") | {"neurons": [32, 64]}
    >>> model = hpsearch.KerasClassifier()
    >>> hpsearch.AdaptiveSearchCV(model, space, n_iter=20, scoring="neg_log_loss").fit(X, y)
    """
    from hpsearch.runs.model import ENCODER_PARAMS
    from hpsearch.runs.request.request import read_request
    from hpsearch.search.space import RunDefaults

    if task not in ("classify", "regress"):
        raise InputError(f"The task is {task!r}. Give 'classify' or 'regress'.")
    request = read_request(task, {})
    space = request.space.with_fixed_in_grids()
    grid, *starts = (
        {prefix + name: values for name, values in each.items() if name not in ENCODER_PARAMS}
        for each in (space.distributions()[0], *space.starts)
    )
    return grid | {f"{prefix}stop_at": RunDefaults(request.settings.snapshots, grid, starts)}


def run_search(
    task: TaskName, flags: dict[str, Any], command: str
) -> tuple["RunFolder", "Settings"]:
    """A whole run and its report. `command` is kept in the summary."""
    started = monotonic()  # before the imports, which --time covers too
    with _importing():
        from hpsearch.api.notebook import progress_bar
        from hpsearch.runs.request.request import read_request
        from hpsearch.runs.request.settings import table_settings
        from hpsearch.runs.run import Run

    given = {name: value for name, value in flags.items() if _is_given(value)}
    if isinstance(given.get("out"), str | Path):  # no shell has expanded it
        given["out"] = Path(given["out"]).expanduser()
    search, params = given.pop("search", None), given.pop("param", ())
    given |= table_settings({key: given.get(key) for key in ("data", "test")})
    request = read_request(task, given, search and str(search), params)
    with showing_notes(request.settings.quiet), _without_numerical_warnings():
        if request.settings.strategy == "grid" and "n_iter" in given:
            log.warning(
                "Warning: a grid tries every combination, so --n-iter has no effect. To limit it, "
                "give --time."
            )
        run = Run(request, command, started)
        with progress_bar(run.search):
            folder = run.execute()
        try:
            with _importing():
                from hpsearch.report import write_report

            write_report(folder)
        except Exception as error:  # the models are saved, and no fault here may fail the run
            log.warning(
                "Warning: the report could not be written (%r). The run itself is complete.", error
            )
    return folder, request.settings


def _called(task: TaskName, data: Any, flags: dict[str, Any]) -> "FinishedRun":
    def shown(value: Any) -> str:
        return "frame" if hasattr(value, "columns") else repr(value)

    if _holds_values(flags["target"], data):
        data, flags["target"] = _joined(data, flags["target"])
    keywords = [f"{name}={shown(value)}" for name, value in flags.items() if _is_given(value)]
    command = f"hpsearch.{task}({', '.join([shown(data), *keywords])})"
    folder, settings = run_search(task, {"data": data, **flags}, command)
    from hpsearch.api.finished import FinishedRun

    return FinishedRun(folder.path, {"data": settings.frame, "test": settings.test_frame})


def _holds_values(target: Any, data: Any) -> bool:
    """Whether the second argument is scikit-learn's `y`, and not the names of columns."""
    if isinstance(data, str | PathLike | None) or isinstance(target, str | int | None):
        return False
    return len(target) == len(data) or len(target) > len(getattr(data, "columns", ()))


def _joined(X: Any, y: Any) -> tuple[Any, list[str]]:
    """One frame, and the names of its targets. Rows are paired by position, as in scikit-learn."""
    import pandas as pd

    from hpsearch.tables import positional_name

    features, targets = (
        pd.DataFrame(each.to_pandas() if hasattr(each, "to_pandas") else each) for each in (X, y)
    )
    if len(features) != len(targets):
        raise InputError(f"X has {len(features):,} rows and y {len(targets):,}. Give as many.")
    if isinstance(features.columns, pd.RangeIndex):
        features = features.rename(columns=positional_name)
    if isinstance(targets.columns, pd.RangeIndex):
        several = [f"target_{at + 1}" for at in targets]
        targets.columns = several if len(several) > 1 else ["target"]
    if both := [name for name in targets if name in features]:
        raise InputError(
            f"X and y both have {both[0]!r}. Take it out of X, or give its name as target."
        )
    return pd.concat([features, targets.set_axis(features.index)], axis=1), list(targets)


def _is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, tuple) and not value)


@shared
@contextmanager
def _without_numerical_warnings() -> Iterator[None]:
    """A run's results tell of diverged and failed fits. Keras's warnings and the user's show."""
    from sklearn.exceptions import FitFailedWarning

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(numpy|optuna|scipy|sklearn)\b")
        warnings.filterwarnings("ignore", category=RuntimeWarning, module=r"hpsearch\b")
        warnings.filterwarnings("ignore", category=FitFailedWarning)
        yield


@shared
@contextmanager
def _importing() -> Iterator[None]:
    """Imports make many objects and no garbage, and looking for it takes a tenth of their time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
