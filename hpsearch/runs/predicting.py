"""Opening a model that a run saved, and predicting with it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError
from hpsearch.features import TableEncoder
from hpsearch.runs.folder.files import BEST_ESTIMATOR, RunFolder
from hpsearch.metrics import outputs_of
from hpsearch.tables import ReadOptions, find_column, load_table


@dataclass(frozen=True)
class SavedModel:
    model: Any
    members: list[tuple[float, Pipeline]]  # one, or those of an ensemble, with their weights

    @classmethod
    def load(cls, path: Path) -> "SavedModel":
        """`path` is a model's file, or a run's folder for its best estimator."""
        if path.is_dir():
            path = RunFolder.finished(path) / BEST_ESTIMATOR
        if not path.is_file():
            raise InputError(f"There is no run or model at {path}. Check the path.")
        remedy = "Give a run's folder, or a .joblib file that hpsearch wrote."
        try:
            # Only the Pipeline is scikit-learn's, and it holds nothing that a version changes.
            with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
                model = joblib.load(path)
        except InputError:
            raise
        except Exception as error:  # unpickling other bytes can raise anything
            raise InputError(f"{path} is no saved model, or is damaged. {remedy}") from error
        pipelines = getattr(model, "members_", [model])
        if not all(map(_is_from_a_run, pipelines)):
            raise InputError(f"{path} holds a {type(model).__name__}, not a run's model. {remedy}")
        return cls(model, list(zip(getattr(model, "weights_", [1.0]), pipelines, strict=True)))

    @property
    def encoder(self) -> TableEncoder:
        return self.members[0][1][0]

    @property
    def classes(self) -> np.ndarray | None:
        return getattr(self.model, "classes_", None)

    @property
    def targets(self) -> list[str]:
        return self.encoder.get_params()["formats"]["targets"]

    def predict_file(
        self, data: Path, options: ReadOptions, copy: Sequence[str]
    ) -> tuple[pd.DataFrame, list[str]]:
        """A row for each of the file's, and the reader's notes."""
        encoder, classes = self.encoder, self.classes
        table = load_table(
            data, options, encoder.formats_, needed=list(encoder.kinds_), targets=self.targets
        )
        outputs = outputs_of(self.model, table.frame, classes)
        predictions = predictions_table(table.frame.index, outputs, self.targets, classes)
        for at, given in enumerate(dict.fromkeys(find_column(table.frame, c) for c in copy)):
            name = f"input_{given}" if given in predictions else given
            predictions.insert(1 + at, name, table.written(given))
        return predictions, table.notes


def predictions_table(
    rows: Any,
    outputs: np.ndarray,
    targets: list[str],
    classes: np.ndarray | None,
    actual: np.ndarray | None = None,
) -> pd.DataFrame:
    predicted = outputs if classes is None else classes[outputs.argmax(axis=1)]
    columns = {"row": np.asarray(rows)}
    for at, target in enumerate(targets):
        suffix = f"_{target}" if len(targets) > 1 else ""
        for name, values in (("actual", actual), ("predicted", predicted)):
            if values is not None:
                columns[name + suffix] = values.reshape(len(values), -1)[:, at]
    if classes is not None:
        columns |= {f"proba_{label}": outputs[:, at] for at, label in enumerate(classes)}
    return pd.DataFrame(columns).sort_values("row")


def _is_from_a_run(model: Any) -> bool:
    starts_right = isinstance(model, Pipeline) and isinstance(model[0], TableEncoder)
    return starts_right and "targets" in (model[0].formats or {})
