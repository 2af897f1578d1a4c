"""`export`: a fitted model as a file that ONNX Runtime or plain Keras loads."""

from pathlib import Path
from typing import Any

from hpsearch.errors import InputError
from hpsearch.export.usage import keras_usage, onnx_usage
from hpsearch.files import atomic_path
from hpsearch.models.graphs.members import Exportable


def export(model: Any, out: str | Path) -> str:
    """Write a fitted model as a file that takes raw columns and needs no hpsearch.

    Parameters
    ----------
    model : estimator
        A `TableModel`, an ensemble, a `KerasClassifier` or a `KerasRegressor`, a `Pipeline` of a
        `TableEncoder` and one of those two, or a search whose best estimator is any of these.
    out : str or Path
        The file. Its suffix, `.onnx` or `.keras`, chooses the format.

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
    if out.is_dir():
        raise InputError(f"--out is {out}, which is a folder. Give a file's name.")
    exportable = Exportable.of(model)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(out) as draft:
        if out.suffix == ".onnx":
            from hpsearch.export.onnx_file import write_onnx

            write_onnx(exportable, draft)
            return onnx_usage(exportable)
        from hpsearch import keras_side  # noqa: F401  # starts TensorFlow quietly
        from hpsearch.models.graphs.keras_model import write_keras

        write_keras(exportable, draft)
        return keras_usage(exportable)
