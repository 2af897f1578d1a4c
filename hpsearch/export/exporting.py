"""`export`: a saved model as a file that plain Keras loads."""

from pathlib import Path

from hpsearch.description import InputScaling
from hpsearch.errors import InputError
from hpsearch.models import Predictor, TableModel

FAR_SPREADS = 1000  # from zero; there, float32 resolves only about 1e-4 of a column's spread


def export(model: Predictor, out: Path) -> str:
    """Write the file, and say what it takes and gives."""
    if out.suffix != ".keras":
        raise InputError(f"--out is {out}, and Keras loads only files that end in .keras.")
    model = _predictor(model)
    classes = model.classes
    if classes is not None and any(
        len(m.classes_) < len(classes) for _, m in model.weighted_members
    ):
        raise InputError(
            "Some of this ensemble's networks never saw every class, so Keras cannot average "
            "them. Export the run's best estimator instead."
        )
    from hpsearch import keras_side  # noqa: F401  # starts TensorFlow quietly
    from hpsearch.export.keras_file import export_model

    members = [
        (share, m.encoder.input_scaling(), m.network.to_keras())
        for share, m in model.weighted_members
    ]
    export_model(members, out)
    scalings = [scaling for _, scaling, _ in members if scaling]
    return f"It takes {_inputs(model)}\nIt gives {_outputs(model)}.{_rounding(scalings)}"


def _predictor(model: Predictor) -> Predictor:
    """Until the commands call `load_model`, they pass a `SavedModel`."""
    from hpsearch.models.loading import _table_model

    if isinstance(model, Predictor):
        return model
    model = model.model
    if not isinstance(model, Predictor):
        return _table_model(model, "")
    model.members_ = [_table_model(member, "") for member in model.members_]
    return model


def _inputs(model: Predictor) -> str:
    if scaling := model.weighted_members[0][1].encoder.input_scaling():
        return f"these raw columns, with NaN for gaps: {', '.join(scaling.names)}."
    if isinstance(model, TableModel):
        matrix = "model[0].transform(frame)"
    else:
        matrix = "numpy.hstack([member[0].transform(frame) for member in model.members_])"
    return (
        "the encoded matrix, since Keras layers cannot encode this table's categories or dates. "
        f"With the joblib file loaded as `model`, that is {matrix}."
    )


def _rounding(scalings: list[InputScaling]) -> str:
    far = dict.fromkeys(
        name
        for scaling in scalings
        for name, column in zip(scaling.names, scaling.columns, strict=True)
        if column and abs(column.centre) > FAR_SPREADS * column.spread
    )
    return (
        "\nCall it as model(array), with float64. Keras's model.predict(array) rounds to float32, "
        f"which loses digits that matter in: {', '.join(far)}."
    ) * bool(far)


def _outputs(model: Predictor) -> str:
    if model.classes is None:
        return f"{', '.join(model.targets or ['the target'])}, in the table's own units"
    if len(model.classes) == 2:
        return f"the probability of {model.classes[1]}"
    return f"the probabilities of {', '.join(map(str, model.classes))}"
