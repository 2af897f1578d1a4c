"""Opening the file of a table model, or of an ensemble of them."""

import warnings
from pathlib import Path
from typing import Any

import joblib
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError
from hpsearch.models.ensemble import Ensemble
from hpsearch.models.predictor import Predictor, encoder_of
from hpsearch.models.table_model import TableModel
from hpsearch.persistence import migrate

REMEDY = "Give a run's folder, or a .joblib file that hpsearch wrote."


def load_model(path: str | Path) -> Predictor:
    """Open a joblib file that holds a fitted `TableModel` or an ensemble of them.

    Like any pickle, the file can run code. Open only files that you trust.

    Examples
    --------
    >>> load_model("results/credit/ensemble.joblib").predict_proba(new_rows)
    """
    if not Path(path).is_file():
        raise InputError(f"There is no run or model at {path}. Check the path.")
    try:
        # A version 1 Pipeline is scikit-learn's, and holds nothing that its versions change.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            model = joblib.load(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # unpickling other bytes can raise anything
        raise InputError(f"{path} is no saved model, or is damaged. {REMEDY}") from error
    if not isinstance(model, Ensemble):
        return _table_model(model, path)
    model.members_ = [_table_model(member, path) for member in model.members_]
    return model


def _table_model(saved: Any, path: str | Path) -> TableModel:
    if _is_pipeline_of_version_1(saved):
        saved = TableModel(**migrate("Pipeline", 1, vars(saved)))
    if not isinstance(saved, TableModel):
        raise InputError(f"{path} holds a {type(saved).__name__}, not a run's model. {REMEDY}")
    if not saved.__sklearn_is_fitted__():
        raise InputError(f"{path} holds a model that was never fitted. Fit it before saving it.")
    return saved


def _is_pipeline_of_version_1(saved: Any) -> bool:
    return type(saved) is Pipeline and "targets" in getattr(encoder_of(saved), "formats_", {})
