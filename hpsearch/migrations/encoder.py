"""Migrations of the state of `TableEncoder`."""

from typing import Any


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    state = {"screen": False, "target_kind": None} | state  # the earliest files lack these
    if "codings_" in state:
        state["codings_"] = {
            name: {"kind": "target" if "means" in fields else state["kinds_"][name], **fields}
            for name, fields in state["codings_"].items()
        }
    return state
