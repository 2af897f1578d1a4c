"""Migrations of the state of `TableEncoder`."""

from typing import Any

_ASSUMED: dict[str, dict[str, Any]] = {"date": {"first_year": 1969}, "time": {"style": "h:mm"}}
_TOTALS = ("total", "totals", "totale", "sum", "summe", "gesamt")
_TOTAL_LABELS = [*(p + word for p in ("", "sub", "grand ") for word in _TOTALS), "average", "mean"]


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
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


def from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    keys = filter(state.get, ("formats", "formats_"))
    return state | {key: formats_from_version_2(state[key]) for key in keys}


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
