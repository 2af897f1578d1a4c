"""What an exported file takes and gives, in words for its user and as data for a program."""

import numpy as np

from hpsearch.features import KINDS
from hpsearch.models import Predictor
from hpsearch.models.graphs.members import (
    columns_beyond_float32,
    count_outputs,
    gives_one_probability,
    takes_matrix,
)
from hpsearch.tables import MISSING_SPELLINGS, ColumnFormat
from hpsearch.tables.values.dates import MANY_ZONES, NO_ZONE

POSIX_FIRST_YEAR = 1969  # of the hundred that two-digit years mean, for a column without a format
FORMS = {name: kind.export_form for name, kind in KINDS.items()} | {
    "time": "times, as float64 seconds with NaN for a missing value"
}


def example_outputs(model: Predictor) -> dict[str, np.ndarray]:
    """An ONNX file's outputs for one row, which show their names, types and shapes."""
    return model.task.named_outputs(np.zeros((1, count_outputs(model))))


def onnx_inputs(model: Predictor) -> dict[str, str]:
    """Each column's input. It has the column's name, unless ONNX needs that for an output."""
    columns = model.needed_columns
    names = {column: column for column in columns}
    for column in names.keys() & {"", *example_outputs(model)}:
        while names[column] in columns:
            names[column] += "_input"
    return names


def metadata(model: Predictor) -> dict[str, object]:
    """The properties of an ONNX file."""
    inputs = onnx_inputs(model)
    return {
        "columns": {inputs[name]: kind for name, kind in _kinds(model).items()},
        "units": {inputs[name]: unit for name, unit in _units(model).items()},
        "formats": {inputs[name]: form for name, form in _written_forms(model).items()},
        **model.task.exported_properties(),
    }


def onnx_usage(model: Predictor) -> str:
    task = model.task
    lines = ["It takes one input per raw column, under the column's name, of shape (rows, 1):"]
    lines += _column_lines(model) + _value_lines(model)
    lines += [
        f"The input of the column {column!r} is named {name!r}, since an output has that name."
        for column, name in onnx_inputs(model).items()
        if name != column
    ]
    outputs = ", and ".join(f"`{name}`" for name in example_outputs(model))
    lines.append(f"It gives {outputs}: {task.describe_outputs()}.")
    return "\n".join(lines + task.describe_decision())


def keras_usage(model: Predictor) -> str:
    kinds, task = model.needed_columns, model.task
    if takes_matrix(model):
        missing = "" if model.complete_columns else ", with NaN for a missing value"
        lines = [f"It takes a matrix of these raw columns{missing}: {', '.join(kinds)}."]
    else:
        lines = ["It takes a dict of the raw columns, each a flat array under the column's name:"]
        lines += _column_lines(model)
    lines += _value_lines(model)
    if any(KINDS[kind].is_string for kind in kinds.values()):
        lines.append("For model.predict, pass the strings through keras.ops.convert_to_tensor.")
    if gives_one_probability(model):
        lines.append(f"It gives the probability of {task.classes[1]}.")
        lines += task.describe_decision(given=1)
    else:
        lines.append(f"It gives {task.describe_outputs()}.")
        lines += task.describe_decision()
    return "\n".join(lines + _precision_lines(model))


def _formats(model: Predictor) -> dict[str, ColumnFormat]:
    """How each needed column was written in the training file."""
    forms = (
        form for _, each in model.weighted_members for form in each.encoder.formats_["columns"]
    )
    needed = model.needed_columns
    return {form["name"]: form for form in forms if form["name"] in needed}


def _kinds(model: Predictor) -> dict[str, str]:
    """Each column's kind, with times apart from dates."""
    times = {name for name, form in _formats(model).items() if form["kind"] == "time"}
    return {
        name: "time" if name in times and KINDS[kind].is_time else kind
        for name, kind in model.needed_columns.items()
    }


def _written_forms(model: Predictor) -> dict[str, dict[str, object]]:
    """What a program needs to turn each column's text, as training had it, into its input."""
    formats, given = _formats(model), model.weighted_members[0][1].encoder.missing_
    written: dict[str, dict[str, object]] = {}
    for name, kind in _kinds(model).items():
        is_string = KINDS[model.needed_columns[name]].is_string
        form = formats.get(name, ColumnFormat(name=name, kind="text", as_written=is_string))
        usual = () if form.get("as_written") else MISSING_SPELLINGS
        missing = sorted({*usual, *given, *form.get("missing", ())})
        written[name] = {"column": name, "kind": kind, "missing": missing}
        if not is_string:
            written[name] |= _notation(kind, form)
    return written


def _notation(kind: str, form: ColumnFormat) -> dict[str, object]:
    style = form.get("style")
    if kind == "time":
        return {"clock": style or "h:mm"}
    if KINDS[kind].is_time:
        zone, year_first = form.get("zone", NO_ZONE), form.get("year_first", False)
        return {
            "order": "ymd" if year_first else style or "mdy",
            "first_year": form.get("first_year", POSIX_FIRST_YEAR),
            "zone": "UTC" if zone in (NO_ZONE, MANY_ZONES) else zone,
        }
    unit = form.get("unit", "").replace(" ", "")
    factors = {"": 1, unit: form.get("scale", 1), **form.get("magnitudes", {})}
    return {"decimal": style or ".", "factors": factors}


def _units(model: Predictor) -> dict[str, str]:
    units, formats = {}, _formats(model)
    for name, kind in _kinds(model).items():
        if kind == "time" or KINDS[kind].is_time:
            units[name] = "seconds" if kind == "time" else "seconds since 1970"
        elif KINDS[kind].is_number and name in formats and (unit := formats[name].get("unit")):
            units[name] = "fraction" if formats[name].get("scale") == 0.01 else unit
    return units


def _column_lines(model: Predictor) -> list[str]:
    kinds = _kinds(model)
    forms = FORMS | {"number": "numbers, as float64"} if model.complete_columns else FORMS
    by_kind = {kind: [name for name in kinds if kinds[name] == kind] for kind in forms}
    return [f"- {forms[kind]}: {', '.join(names)}" for kind, names in by_kind.items() if names]


def _value_lines(model: Predictor) -> list[str]:
    lines = []
    if fractions := [name for name, unit in _units(model).items() if unit == "fraction"]:
        lines.append(f"Give 12% as 0.12 in: {', '.join(fractions)}.")
    if model.complete_columns:
        lines.append("The model cannot fill in a missing value: a row with NaN gives NaN.")
    return lines


def _precision_lines(model: Predictor) -> list[str]:
    if not (columns := ", ".join(columns_beyond_float32(model))):
        return []
    if takes_matrix(model):
        return [
            "Call it as model(inputs), with float64. Keras's model.predict(inputs) rounds to "
            f"float32, which loses digits that matter in: {columns}."
        ]
    return [
        "These columns have more digits than float32, to which Keras rounds: "
        f"{columns}. Give each as two numbers per row, which the model adds: "
        'np.column_stack([x.astype("float32"), x - x.astype("float32")]).'
    ]
