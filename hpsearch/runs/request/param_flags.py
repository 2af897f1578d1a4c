"""`--param NAME=V1,V2`, read into what a search file would hold."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from hpsearch.errors import InputError


def parse_params(flags: str | Iterable[str] | dict[str, Any]) -> dict[str, Any]:
    """From Python, a dict gives the values as they are."""
    if isinstance(flags, dict):
        return {name: _as_lists(values) for name, values in flags.items()}
    params = {}
    for flag in [flags] if isinstance(flags, str) else flags:
        name, _, text = (part.strip() for part in flag.partition("="))
        if not (name and text):
            raise InputError(f"--param is {flag!r}. Write NAME=V1,V2, such as neurons=50,100.")
        if name in params:
            raise InputError(f"--param gives {name} twice. List its values once: {name}=V1,V2.")
        values = [_value(item) for item in _items(text)]
        params[name] = values[0] if text.startswith("{") and len(values) == 1 else values
    return params


def _as_lists(value: Any) -> Any:
    if isinstance(value, list | tuple | range):
        return [_as_lists(item) for item in value]
    if hasattr(value, "rvs"):
        raise InputError("param takes lists, and ranges such as {'low': 0.1, 'high': 0.5}.")
    return value.tolist() if hasattr(value, "tolist") else value


def _items(text: str) -> Iterator[str]:
    """Split at the commas that no bracket encloses."""
    depth, start = 0, 0
    for at, character in enumerate(text + ","):
        depth += (character in "[({") - (character in "])}")
        if character == "," and depth == 0:
            if item := text[start:at].strip():
                yield item
            start = at + 1
    if depth:
        raise InputError(f"--param has brackets that do not match in {text!r}.")


def _value(text: str) -> Any:
    if text[0] in "[(":
        return [_value(item) for item in _items(text[1:-1])]
    if text[0] == "{":
        try:
            return tomllib.loads(f"range = {text}")["range"]
        except tomllib.TOMLDecodeError:
            raise InputError(f"--param has {text!r}. A range is {{low=0.1,high=0.5}}.") from None
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text.strip("'\""))
