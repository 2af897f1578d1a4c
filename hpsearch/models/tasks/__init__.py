"""Classification and regression: all that differs between the two."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from hpsearch.errors import InputError
from hpsearch.models.tasks.base import Task
from hpsearch.models.tasks.classification import Classification, MultiLabel
from hpsearch.models.tasks.regression import Regression

__all__ = ["Classification", "Regression", "Task", "new_task", "task_for", "task_of"]


def new_task(
    name: str, targets: list[str], positive: str | None = None, class_weight: str | None = None
) -> Task:
    """The task of a command. The other arguments are the flags of the same names."""
    if name == Classification.name:
        if len(targets) > 1:
            raise InputError("classify takes one --target. Run it once for each.")
        return Classification(targets, positive_class=positive, class_weight=class_weight)
    if class_weight:
        raise InputError("--class-weight needs classes. For regress, use --weight COL.")
    if positive is not None:
        raise InputError("--positive needs two classes. Use classify, or leave it out.")
    return Regression(targets)


def task_of(model: Any) -> Task:
    """The task of any fitted estimator, with as much as that estimator knows of it."""

    def known(*names: str) -> dict[str, Any]:
        return {name: getattr(model, name, None) for name in names}

    shared: dict[str, Any] = {"targets": getattr(model, "targets", None) or []}
    shared |= getattr(model, "scored_by", None) or {}
    if not is_classifier(model):
        return Regression(**shared, **known("lower_bounds"))
    kind = MultiLabel if _is_multilabel(model) else Classification
    return kind(
        **shared, **known("positive_class", "threshold"), classes=np.asarray(model.classes_)
    )


def task_for(estimator: Any, y: Any) -> Task | None:
    """The task of an unfitted estimator, if it is a regression or has one target's classes."""
    if y is not None and is_regressor(estimator):
        return Regression()
    if y is not None and is_classifier(estimator) and np.shape(y)[1:] in [(), (1,)]:
        return Classification(classes=np.unique(pd.unique(np.ravel(y))))
    return None


def _is_multilabel(model: Any) -> bool:
    network = model.steps[-1][1] if hasattr(model, "steps") else model
    return hasattr(network, "fitted_") and network.fitted_.targets.kind == "multilabel"
