"""Domains: the values that a parameter may take, each with its canonical spelling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from hpsearch.errors import did_you_mean


def builtin(value: Any) -> Any:
    """Python's own scalar in place of NumPy's."""
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Domain:
    """A set of allowed values. In the union `a | b`, `a` spells the values that both hold."""

    description: str
    contains: Callable[[Any], bool]
    canonical: Callable[[Any], Any] = builtin
    words: tuple[str, ...] = ()  # to suggest in place of a misspelling

    def __or__(self, other: "Domain") -> "Domain":
        return Domain(
            f"{self.description}, or {other.description}",
            lambda value: self.contains(value) or other.contains(value),
            lambda value: (self if self.contains(value) else other).canonical(value),
            self.words + other.words,
        )

    def meaning(self, constant: Any) -> "Domain":
        """The same values, all of which stand for `constant`."""
        return Domain(self.description, self.contains, lambda _: constant, self.words)

    def refusal(self, name: str, value: Any) -> str:
        """The message for a value outside the domain."""
        items = value if is_list(value) else [value]
        wrong = [item for item in items if isinstance(item, str) and not self.contains(item)]
        hint = did_you_mean(wrong[0], self.words) if wrong else ""
        return f"{name}={value!r} is not allowed: it must be {self.description}.{hint}"


def is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not is_flag(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def whole(low: int, high: float = inf) -> Domain:
    description = f"a whole number from {low}" + (f" to {high}" if high < inf else "")
    return Domain(description, lambda value: is_whole(value) and low <= value <= high)


def number(description: str, test: Callable[[float], bool]) -> Domain:
    def contains(value: Any) -> bool:
        return (is_whole(value) or isinstance(value, float | np.floating)) and test(value)

    return Domain(description, contains, float)


def one_of(*words: str) -> Domain:
    description = ("one of " if len(words) > 1 else "") + ", ".join(map(repr, words))
    return Domain(description, lambda value: isinstance(value, str) and value in words, str, words)


def any_case(*words: str, synonyms: Mapping[str, str] | None = None) -> Domain:
    return Domain(
        one_of(*words).description,
        lambda value: isinstance(value, str) and value.lower() in words,
        lambda value: (synonyms or {}).get(value.lower(), value.lower()),
        words,
    )


def one_or_list(item: Domain) -> Domain:
    return item | Domain(
        "a list of those",
        lambda values: is_list(values) and all(map(item.contains, values)),
        lambda values: list(map(item.canonical, values)),
    )


AUTO = one_of("auto")
NONE = Domain("None", lambda value: value is None)
OFF = any_case("none").meaning(None) | NONE  # TOML has no null
TRUE = Domain("True", lambda value: is_flag(value) and bool(value))
FALSE = Domain("False", lambda value: is_flag(value) and not value)
FLAG = Domain(
    "True or False", lambda value: is_flag(value) or (is_whole(value) and value in (0, 1)), bool
)
POSITIVE = number("a number above 0", lambda value: 0 < value < inf)
NOT_NEGATIVE = number("a number from 0", lambda value: 0 <= value < inf)
FRACTION = number("a number from 0 to below 1", lambda value: 0 <= value < 1)
