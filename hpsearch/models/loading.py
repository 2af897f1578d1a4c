"""Opening a saved model, from a run or from a search in Python."""

import warnings
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError
from hpsearch.estimators import KerasClassifier, KerasRegressor
from hpsearch.features import TableEncoder
from hpsearch.migrations.table_model import from_pipeline
from hpsearch.models.ensemble import Ensemble
from hpsearch.models.graphs.members import MAX_OFFSET, has_own_predict
from hpsearch.models.predictor import Predictor, encoder_of
from hpsearch.models.table_model import TableModel
from hpsearch.tables import positional_name

REMEDY = "Give a run's folder, or a .joblib file that hpsearch wrote."


def load_model(path: str | Path) -> Predictor:
    """Open a joblib file that holds a fitted model, as a `TableModel` or an ensemble of them.

    The file may also hold a fitted search, which stands for its best estimator; a `Pipeline` of a
    `TableEncoder` and a wrapper; a bare wrapper; or an ensemble of those.

    Like any pickle, the file can run code. Open only files that you trust.

    Examples
    --------
    >>> load_model("results/credit/ensemble.joblib").predict_proba(new_rows)
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no run or model at {path}. Check the path.")
    try:
        # A plain Pipeline is scikit-learn's, but holds nothing that its releases change.
        with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
            model = joblib.load(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # unpickling other bytes can raise anything
        if path.suffix == ".joblib" and isinstance(error, ImportError | AttributeError):
            raise InputError(
                f"{path} needs code that is not here, or is damaged ({error}). Of a search with "
                "your own builder, save the best_estimator_, which loads without it."
            ) from error
        raise InputError(f"{path} is no saved model, or is damaged. {REMEDY}") from error
    if hasattr(model, "cv_results_") and not hasattr(model, "best_estimator_"):
        raise InputError(f"{path} holds a search without a best estimator. Fit it with refit=True.")
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Ensemble):
        return _table_model(model, path)
    model.members_ = [_table_model(member, path) for member in model.members_]
    return model


def _table_model(saved: Any, path: str | Path) -> TableModel:
    if arguments := from_pipeline(saved):
        saved = TableModel(**arguments)
    elif encoder_of(saved) and not isinstance(saved, TableModel):
        saved = TableModel(saved[0], saved[1])
    elif isinstance(saved, KerasClassifier | KerasRegressor):
        saved = with_plain_encoder(saved)
    if isinstance(saved, Pipeline) and not isinstance(saved, TableModel):
        raise InputError(
            f"{path} holds a Pipeline with other steps than a TableEncoder and a network. Train "
            "a TableModel, or predict with it in Python."
        )
    if not isinstance(saved, TableModel):
        raise InputError(f"{path} holds a {type(saved).__name__}, not a run's model. {REMEDY}")
    if not saved.__sklearn_is_fitted__():
        raise InputError(f"{path} holds a model that was never fitted. Fit it before saving it.")
    return saved


def with_plain_encoder(wrapper: Any, kind: type[TableEncoder] = TableEncoder) -> TableModel:
    """Behind an encoder that takes over its scaling, and fills no missing value."""
    if not hasattr(wrapper, "n_features_in_"):
        return TableModel(TableEncoder(), wrapper)
    unnamed = map(positional_name, range(wrapper.n_features_in_))
    names = list(vars(wrapper).pop("feature_names_in_", unnamed))  # it gets an array from now on
    encoder = kind(dict.fromkeys(names, "number"), scaling="none")
    encoder.fit(pd.DataFrame(0.0, index=[0], columns=names))
    numbers: dict[str, Any] = encoder.encodings_
    encoder.encodings_ = {
        name: replace(numbers[name], fill=nan, centre=centre, spread=spread)
        for name, (centre, spread) in zip(names, _take_scaling(wrapper), strict=True)
    }
    encoder.summaries_ = {}  # nothing is known of the training rows
    return TableModel(encoder, wrapper)


def _take_scaling(wrapper: Any) -> list[tuple[float, float]]:
    """Each column's centre and spread, which the wrapper from now on leaves to its encoder.

    The encoder rounds to float32, which would leave an unscaled column near 1e9 few of its digits.
    """
    scaling = wrapper.fitted_.input_scaling if hasattr(wrapper, "fitted_") else None
    unscaled = [(0.0, 1.0)] * wrapper.n_features_in_
    if scaling is None or scaling.mean.ndim != 1:
        return unscaled
    if has_own_predict(wrapper):  # which may read the raw values
        if (abs(scaling.mean) > MAX_OFFSET * scaling.deviation).any():
            raise InputError(
                f"{type(wrapper).__name__} has its own predict, and a column so far from zero that "
                "float32 would lose its digits. Open it with joblib.load, or train a TableModel."
            )
        return unscaled
    # A mean within a deviation of zero stays with the wrapper. In a column with a long tail,
    # subtracting it before the rounding would merge the many small values.
    centre = np.where(abs(scaling.mean) > scaling.deviation, scaling.mean, 0)
    rest = (scaling.mean - centre) / scaling.deviation
    left = scaling._replace(mean=rest, deviation=np.ones_like(rest))
    wrapper.fitted_ = replace(wrapper.fitted_, input_scaling=left)
    return list(zip(centre.tolist(), scaling.deviation.tolist(), strict=True))
