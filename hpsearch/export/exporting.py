"""`export`: a saved model as a file that plain Keras loads."""

from pathlib import Path

from hpsearch.description import InputScaling
from hpsearch.errors import InputError
from hpsearch.runs.saved_model import SavedModel

FAR_SPREADS = 1000  # from zero; there, float32 resolves only about 1e-4 of a column's spread


def export(saved: SavedModel, out: Path) -> str:
    """Write the file, and say what it takes and gives."""
    if out.suffix != ".keras":
        raise InputError(f"--out is {out}, and Keras loads only files that end in .keras.")
    classes = saved.classes
    if classes is not None and any(len(m.classes_) < len(classes) for _, m in saved.members):
        raise InputError(
            "Some of this ensemble's networks never saw every class, so Keras cannot average "
            "them. Export the run's best estimator instead."
        )
    from hpsearch import keras_side  # noqa: F401  # starts TensorFlow quietly
    from hpsearch.export.keras_file import export_model

    members = [(share, m[0].input_scaling(), m[-1].to_keras()) for share, m in saved.members]
    export_model(members, out)
    scalings = [scaling for _, scaling, _ in members if scaling]
    return f"It takes {_inputs(saved)}\nIt gives {_outputs(saved)}.{_rounding(scalings)}"


def _inputs(saved: SavedModel) -> str:
    if scaling := saved.encoder.input_scaling():
        return f"these raw columns, with NaN for gaps: {', '.join(scaling.names)}."
    if isinstance(saved.model, type(saved.members[0][1])):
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


def _outputs(saved: SavedModel) -> str:
    if saved.classes is None:
        return f"{', '.join(saved.targets)}, in the table's own units"
    if len(saved.classes) == 2:
        return f"the probability of {saved.classes[1]}"
    return f"the probabilities of {', '.join(map(str, saved.classes))}"
