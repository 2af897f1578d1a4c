"""What an exported file takes and gives, in words for its user and as data for a program."""

from typing import Any

import numpy as np

from hpsearch.estimators.params.input_layers import statistics_of
from hpsearch.features import KINDS, DateEncoding, NumberEncoding
from hpsearch.models.graphs.members import Exportable, Member
from hpsearch.models.loading import MAX_OFFSET
from hpsearch.tables import HOUR

SECONDS_PER_DAY = 86_400
DAY = 24 * HOUR
MAX_DURATION = 7 * DAY  # float32 holds this to a twentieth of a second
FORMS = {name: kind.export_form for name, kind in KINDS.items()} | {
    "time": "times, as float64 seconds with NaN for a missing value"
}


def takes_matrix(model: Exportable) -> bool:
    """Whether a Keras file takes one matrix, and not a dict of columns."""
    return all(KINDS[kind].is_number for kind in model.kinds.values())


def gives_one_probability(model: Exportable) -> bool:
    """Whether a Keras file gives only the probability of the second of two classes."""
    return model.target_kind == "labels" and model.n_outputs == 2


def onnx_inputs(model: Exportable) -> dict[str, str]:
    """Each column's input. It has the column's name, unless ONNX needs that for an output."""
    reserved = ["", "prediction"] if model.classes is None else ["", "label", "probabilities"]
    names = {column: column for column in model.kinds}
    for column in names.keys() & reserved:
        while names[column] in model.kinds:
            names[column] += "_input"
    return names


def metadata(model: Exportable) -> dict[str, Any]:
    """The properties of an ONNX file."""
    inputs = onnx_inputs(model)
    properties: dict[str, Any] = {
        "columns": {inputs[name]: kind for name, kind in _kinds(model).items()},
        "units": {inputs[name]: unit for name, unit in _units(model).items()},
        "targets": model.targets,
    }
    if model.classes is not None:
        classes = [x if isinstance(x, int | float) else str(x) for x in model.classes.tolist()]
        positive = None if model.positive is None else classes[model.positive]
        properties |= {"classes": classes, "positive_class": positive, "threshold": model.threshold}
    return properties


def onnx_usage(model: Exportable) -> str:
    names = onnx_inputs(model)
    lines = ["It takes one input per raw column, under the column's name, of shape (rows, 1):"]
    lines += _column_lines(model)
    lines += [
        f"The input of the column {column!r} is named {name!r}, since an output has that name."
        for column, name in names.items()
        if name != column
    ]
    if model.classes is None:
        lines.append(f"It gives `prediction`: {_outputs(model)}.")
    else:
        lines.append(f"It gives `label`, and `probabilities`: {_outputs(model)}.")
    return "\n".join(lines + _threshold_lines(model))


def keras_usage(model: Exportable) -> str:
    if takes_matrix(model):
        columns = ", ".join(model.kinds)
        lines = [
            f"It takes a matrix of these raw columns, with NaN for a missing value: {columns}."
        ]
        lines += _fraction_lines(model)
    else:
        lines = ["It takes a dict of the raw columns, each a flat array under the column's name:"]
        lines += _column_lines(model)
        if any(KINDS[kind].is_string for kind in model.kinds.values()):
            lines.append("For model.predict, pass the strings through keras.ops.convert_to_tensor.")
    if gives_one_probability(model):
        lines.append(f"It gives the probability of {np.asarray(model.classes)[1]}.")
    else:
        lines.append(f"It gives {_outputs(model)}.")
    lines += _threshold_lines(model)
    precise = ", ".join(columns_beyond_float32(model))
    if precise and takes_matrix(model):  # the first release's programs pass this matrix
        lines.append(
            "Call it as model(inputs), with float64. Keras's model.predict(inputs) rounds to "
            f"float32, which loses digits that matter in: {precise}."
        )
    elif precise:
        lines.append(
            "These columns have more digits than float32, to which Keras rounds: "
            f"{precise}. Give each as two numbers per row, which the model adds: "
            'np.column_stack([x.astype("float32"), x - x.astype("float32")]).'
        )
    return "\n".join(lines)


def _kinds(model: Exportable) -> dict[str, str]:
    """Each column's kind, with times apart from dates."""
    times = {name for name, form in model.formats.items() if form["kind"] == "time"}
    return {name: "time" if name in times else kind for name, kind in model.kinds.items()}


def _units(model: Exportable) -> dict[str, str]:
    units, formats = {}, model.formats
    for name, kind in _kinds(model).items():
        if KINDS[model.kinds[name]].is_time:
            units[name] = "seconds" if kind == "time" else "seconds since 1970"
        elif KINDS[kind].is_number and name in formats and (unit := formats[name].get("unit")):
            units[name] = "fraction" if formats[name].get("scale") == 0.01 else unit
    return units


def _column_lines(model: Exportable) -> list[str]:
    kinds = _kinds(model)
    by_kind = {kind: [name for name in kinds if kinds[name] == kind] for kind in FORMS}
    lines = [f"- {FORMS[kind]}: {', '.join(names)}" for kind, names in by_kind.items() if names]
    return lines + _fraction_lines(model)


def _fraction_lines(model: Exportable) -> list[str]:
    names = [name for name, unit in _units(model).items() if unit == "fraction"]
    return [f"Give 12% as 0.12 in: {', '.join(names)}."] if names else []


def _outputs(model: Exportable) -> str:
    if model.classes is None:
        return f"{', '.join(model.targets or ['the target'])}, in the table's own units"
    return f"the probabilities of {', '.join(map(str, model.classes))}"


def _threshold_lines(model: Exportable) -> list[str]:
    if model.threshold is None:
        return []
    positive = np.asarray(model.classes)[model.positive]
    return [f"The label is {positive} where its probability is {model.threshold:.6g} or more."]


def date_columns(model: Exportable) -> list[str]:
    return [name for name, kind in _kinds(model).items() if kind != "time" and KINDS[kind].is_time]


def columns_beyond_float32(model: Exportable) -> list[str]:
    """The columns that Keras's `predict` would round. In a dict, each is given as two numbers."""
    found = set()
    for member in model.members:
        scales: list[tuple[str, float, float]] = []
        for name, encoding in member.encoder.encodings_.items() if member.encoder else ():
            if isinstance(encoding, NumberEncoding):
                scales.append((name, encoding.centre, encoding.spread))
            elif isinstance(encoding, DateEncoding) and _holds_timestamps(encoding):
                found.add(name)
        if not member.encoder and (scaling := member.network.fitted_.input_scaling):
            scales = list(zip(member.kinds, scaling.mean, scaling.deviation, strict=True))
        gains = _gains(member)
        found |= {
            name
            for name, centre, spread in scales
            if abs(centre) * gains.get(name, 1) > MAX_OFFSET * spread
        }
    return [name for name in model.kinds if name in found]


def _gains(member: Member) -> dict[str, float]:
    """By how much a difference of close columns magnifies each one's rounding error."""
    network = member.network.fitted_.network
    if not (network and (layer := statistics_of(network).combinations)):
        return {}
    encoder, gains = member.encoder, {}
    names = [each.column for each in encoder.schema_.features] if encoder else list(member.kinds)
    for at, weights in zip(layer.columns, layer.kernel, strict=True):
        gains[names[at]] = max(1.0, float(abs(weights).max()))
    return gains


def _holds_timestamps(encoding: DateEncoding) -> bool:
    """Whether the column has instants within days. Times of day and durations are small numbers."""
    centre, spread = encoding.trend.centre, encoding.trend.spread
    has_times = "day" in encoding.cycles or bool(centre % DAY or spread % DAY)
    return has_times and abs(centre) + spread > MAX_DURATION
