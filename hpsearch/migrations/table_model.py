"""Migrations of a saved `TableModel`, of its encoder and wrapper, and of their checksums."""

import zlib
from copy import copy
from typing import Any

import numpy as np

_ASSUMED: dict[str, dict[str, Any]] = {"date": {"first_year": 1969}, "time": {"style": "h:mm"}}
_TOTALS = ("total", "totals", "totale", "sum", "summe", "gesamt")
_TOTAL_LABELS = [*(p + word for p in ("", "sub", "grand ") for word in _TOTALS), "average", "mean"]


def encoder_from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    state = {"screen": False, "target_kind": None} | state  # the earliest files lack these
    state["max_one_hot"] = None
    if "codings_" not in state:
        return state
    codings = state.pop("codings_")
    return state | {
        "encodings_": {name: _encoding(state["kinds_"][name], codings[name]) for name in codings},
        "summaries_": {},
        "missing_": [*state["formats_"]["missing"], "None"],  # version 1 had no label "None"
    }


def encoder_from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    if "summaries_" in state:
        summaries = {name: _with_shares(each) for name, each in state["summaries_"].items()}
        state = state | {"summaries_": summaries, "label_inputs_": None}
    keys = filter(state.get, ("formats", "formats_"))
    formats = {key: formats_from_version_2(state[key]) for key in keys}
    return state | formats | {"numeric_labels": False, "pairs": False}


def _with_shares(summary: dict[str, Any]) -> dict[str, Any]:
    """Version 2 kept no counts of labels, and of the quantiles only the median without its sign."""
    if summary["kind"] != "number_summary":
        return summary | ({"counts": ()} if summary["kind"] == "label_summary" else {})
    summary = dict(summary)
    magnitudes = summary.pop("magnitudes")
    is_positive = magnitudes and summary["bounds"][0] > 0
    return summary | {"n_zeros": 0, "quantiles": (magnitudes[1],) if is_positive else ()}


def formats_from_version_2(formats: dict[str, Any]) -> dict[str, Any]:
    """Store what the reader took for granted, so that it reads this model's rows as it did."""
    columns = []
    for form in formats["columns"]:
        scale = {"scale": 1.0} if form.get("unit") == "%" else {}  # version 1 took 5% as 5
        columns.append({**_ASSUMED.get(form["kind"], {}), **scale, **form})
    return formats | {"columns": columns, "total_labels": _TOTAL_LABELS}


def _encoding(column_kind: str, coding: dict[str, Any]) -> dict[str, Any]:
    if column_kind == "number":
        names = {"flag_gaps": "flag_missing", "ramp_means": "bin_means"}
        return {"kind": "number"} | {names.get(key, key): value for key, value in coding.items()}
    if column_kind == "date":
        trend = _encoding("number", coding["trend"])
        return coding | {"kind": "date", "trend": trend, "exact_waves": False}
    if "means" in coding:
        parts = {key: _encoding("category", coding[key]) for key in ("common", "known")}
        return coding | {"kind": "target"} | parts
    return coding | {"kind": "one_hot"}


def wrapper_from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Regression targets name their kind, as classes did, and a scaling gains its limits."""
    if "fitted_" not in state:
        return state
    fitted = dict(state["fitted_"])
    if "classes" not in fitted["targets"]:
        fitted["targets"] = fitted["targets"] | {"kind": "numbers"}
    added = {
        "input_scaling": {"clip": None},
        "target_scaling": {"log_offset": None, "not_negative": False},
    }
    for name, fields in added.items():
        fitted[name] = fitted[name] and fitted[name] | fields
    if fitted["network"]:
        fitted["network"] = fitted["network"] | {"sources": None}  # a chain
    return state | {"fitted_": fitted}


def from_pipeline(saved: Any) -> dict[str, Any] | None:
    """The arguments of a `TableModel`, if this is the `Pipeline` that a run of version 1 saved.

    It kept the names of the targets among the encoder's formats.
    """
    is_pipeline = type(saved).__module__ == "sklearn.pipeline"
    if not is_pipeline or "targets" not in getattr(saved[0], "formats_", {}):
        return None
    (_, encoder), (_, network) = saved.steps
    encoder = copy(encoder)  # an ensemble's members may share it
    targets = encoder.formats["targets"]
    encoder.formats = {key: value for key, value in encoder.formats.items() if key != "targets"}
    encoder.formats_ = {key: value for key, value in encoder.formats_.items() if key != "targets"}
    classes = list(getattr(network, "classes_", ()))
    return {
        "encoder": encoder,
        "network": network,
        "targets": targets,
        "positive_class": classes[1] if len(classes) == 2 else None,  # the one that was scored
    }


def from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"scored_by": None}


def checksum_of_version_2(value: Any, crc: int = 0) -> int:
    """It covered only arrays and bytes."""
    if type(value) in (dict, list, tuple):
        for item in value.values() if type(value) is dict else value:
            crc = checksum_of_version_2(item, crc)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufSU":
        crc = zlib.crc32(np.ascontiguousarray(value, value.dtype.newbyteorder("<")).data, crc)
    elif isinstance(value, bytes):
        crc = zlib.crc32(value, crc)
    return crc
