"""What values a parameter may take, and the sentence that says so."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from hpsearch.errors import InputError, did_you_mean


@dataclass(frozen=True)
class Rule:
    allowed: str
    accepts: Callable[[Any], bool]
    words: tuple[str, ...] = ()

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.allowed}, or {other.allowed}",
            lambda value: self.accepts(value) or other.accepts(value),
            self.words + other.words,
        )

    def complaint(self, name: str, value: Any) -> str:
        items = value if is_list(value) else [value]
        wrong = [item for item in items if isinstance(item, str) and not self.accepts(item)]
        hint = did_you_mean(wrong[0], self.words) if wrong else ""
        return f"{name}={value!r} is not allowed: it must be {self.allowed}.{hint}"


def is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not is_flag(value)


def is_number(value: Any) -> bool:
    return is_whole(value) or isinstance(value, float | np.floating)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def whole(least: int) -> Rule:
    return Rule(f"a whole number from {least}", lambda value: is_whole(value) and value >= least)


def one_of(*words: str) -> Rule:
    allowed = ("one of " if len(words) > 1 else "") + ", ".join(map(repr, words))
    return Rule(allowed, lambda value: isinstance(value, str) and value in words, words)


def any_case(*words: str) -> Rule:
    allowed = one_of(*words).allowed
    return Rule(allowed, lambda value: isinstance(value, str) and value.lower() in words, words)


def one_or_list(rule: Rule) -> Rule:
    listed = Rule("a list of those", lambda value: is_list(value) and all(map(rule.accepts, value)))
    return rule | listed


AUTO = one_of("auto")
NONE = Rule("None", lambda value: value is None)
FALSE = Rule("False", lambda value: is_flag(value) and not value)
FLAG = Rule("True or False", lambda value: is_flag(value) or (is_whole(value) and value in (0, 1)))
POSITIVE = Rule("a number above 0", lambda value: is_number(value) and 0 < value < inf)
NOT_NEGATIVE = Rule("a number from 0", lambda value: is_number(value) and 0 <= value < inf)
FRACTION = Rule("a number from 0 to below 1", lambda value: is_number(value) and 0 <= value < 1)


def complaints(values: Mapping[str, Any], rules: Mapping[str, Rule]) -> list[str]:
    """A sentence for each value that has a rule and breaks it."""
    return [
        rules[name].complaint(name, value)
        for name, value in values.items()
        if name in rules and not rules[name].accepts(value)
    ]


def refuse(problems: Iterable[str]) -> None:
    """Raise one error that lists all the problems, if there are any."""
    if message := "\n".join(problems):
        raise InputError(message)
