"""`export`: a fitted model as a file that ONNX Runtime or plain Keras loads."""

from copy import copy
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from sklearn.pipeline import Pipeline

from hpsearch.errors import InputError
from hpsearch.export.usage import keras_usage, onnx_usage
from hpsearch.files import SIGNATURE, atomic_path, check_replaceable
from hpsearch.models import Predictor, TableModel
from hpsearch.models.ensemble import Ensemble
from hpsearch.models.graphs.encoders import ExactEncoder
from hpsearch.models.graphs.members import NEVER_FITTED, check_members, check_network
from hpsearch.models.loading import with_plain_encoder
from hpsearch.models.predictor import encoder_of


def export(model: Any, out: str | Path, *, overwrite: bool = False) -> str:
    """Write a fitted model as a file that takes raw columns and needs no hpsearch.

    Parameters
    ----------
    model : estimator
        A `TableModel`, an ensemble, a `KerasClassifier` or a `KerasRegressor`, a `Pipeline` of a
        `TableEncoder` and one of those two, or a search whose best estimator is any of these.
    out : str or Path
        The file. Its suffix, `.onnx` or `.keras`, chooses the format.
    overwrite : bool
        Replace a file even if hpsearch did not write it.

    Returns
    -------
    str
        A few lines that say what the file takes and gives.

    Examples
    --------
    >>> print(export(load_model("results/housing/ensemble.joblib"), "housing.onnx"))
    """
    out = Path(out).expanduser()
    if out.suffix not in (".onnx", ".keras"):
        raise InputError(f"--out is {out}. Give a file name that ends in .onnx or .keras.")
    check_replaceable(out, overwrite)
    predictor = _as_predictor(getattr(model, "best_estimator_", model))
    check_members(predictor)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(out) as draft:
        # Each format imports its own library: ONNX is written without TensorFlow.
        if out.suffix == ".onnx":
            from hpsearch.export.onnx_file import write_onnx

            write_onnx(predictor, draft)
            return onnx_usage(predictor)
        from hpsearch.keras_side import save_portably
        from hpsearch.models.graphs.keras_model import keras_model

        save_portably(keras_model(predictor), draft)
        with ZipFile(draft, "a") as archive:
            archive.comment = SIGNATURE
        return keras_usage(predictor)


def _as_predictor(model: Any) -> Predictor:
    """A table model, or an ensemble of them. The model that was given stays as it is."""
    if not isinstance(model, Ensemble):
        return _as_table_model(model)
    if not hasattr(model, "weights_"):
        raise InputError(NEVER_FITTED)
    ensemble = copy(model)
    ensemble.members_ = [_as_table_model(member) for member in model.members_]
    return ensemble


def _as_table_model(model: Any) -> TableModel:
    encoder = encoder_of(model)
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    for step in steps[1:] if encoder else steps:
        check_network(step)
    if isinstance(model, TableModel):
        return model
    if encoder:
        return TableModel(encoder, steps[-1])
    return with_plain_encoder(copy(steps[-1]), ExactEncoder)
