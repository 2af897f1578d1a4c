"""`export`: a fitted model as a file that plain Keras loads."""

from pathlib import Path

from hpsearch.errors import InputError
from hpsearch.models import Predictor, TableModel

FAR_SPREADS = 1000  # from zero; there, float32 resolves only about 1e-4 of a column's spread


def export(model: Predictor, out: Path) -> str:
    """Write a table model, or an ensemble of them, and say what the file takes and gives.

    Examples
    --------
    >>> print(export(load_model("results/housing/ensemble.joblib"), Path("housing.keras")))
    """
    if out.suffix != ".keras":
        raise InputError(f"--out is {out}, and Keras loads only files that end in .keras.")
    members, classes = model.weighted_members, model.classes
    if classes is not None and any(len(member.classes) < len(classes) for _, member in members):
        raise InputError(
            "Some of this ensemble's networks never saw every class, so Keras cannot average "
            "them. Export the run's best estimator instead."
        )
    from hpsearch import keras_side  # noqa: F401  # starts TensorFlow quietly
    from hpsearch.export.keras_file import export_model

    columns = _raw_columns(model)
    export_model([(share, m.encoder, m.network.to_keras()) for share, m in members], columns, out)
    lines = [f"It takes {_inputs(model, columns)}.", f"It gives {_outputs(model)}."]
    if columns and (far := _columns_far_from_zero(model)):
        lines.append(
            "Call it as model(array), with float64. Keras's model.predict(array) rounds to "
            f"float32, which loses digits that matter in: {', '.join(far)}."
        )
    return "\n".join(lines)


def _raw_columns(model: Predictor) -> list[str] | None:
    """The columns that the file takes. None if there are categories or dates."""
    needed = model.needed_columns
    return list(needed) if set(needed.values()) == {"number"} else None


def _inputs(model: Predictor, columns: list[str] | None) -> str:
    if columns:
        return f"these raw columns, with NaN for a missing value: {', '.join(columns)}"
    if isinstance(model, TableModel):
        matrix = "model[0].transform(frame)"
    else:
        matrix = "numpy.hstack([member[0].transform(frame) for member in model.members_])"
    return (
        "the encoded matrix, since Keras layers cannot encode this table's categories or dates. "
        f"With the joblib file loaded as `model`, that is {matrix}"
    )


def _outputs(model: Predictor) -> str:
    if model.classes is None:
        return f"{', '.join(model.targets or ['the target'])}, in the table's own units"
    if len(model.classes) == 2:
        return f"the probability of {model.classes[1]}"
    return f"the probabilities of {', '.join(map(str, model.classes))}"


def _columns_far_from_zero(model: Predictor) -> list[str]:
    far = {
        name
        for _, member in model.weighted_members
        for name, encoding in member.encoder.encodings_.items()
        if abs(encoding.centre) > FAR_SPREADS * encoding.spread
    }
    return [name for name in model.needed_columns if name in far]
