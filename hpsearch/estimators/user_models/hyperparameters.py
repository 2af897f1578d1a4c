"""The `hp` that a builder written for KerasTuner receives. It needs no KerasTuner."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from hpsearch.errors import InputError
from hpsearch.estimators.params.domains import builtin, is_list
from hpsearch.estimators.params.ranges import MAX_LISTED, Range


@dataclass(frozen=True)
class Choices:
    """The values of `hp.Choice`, `hp.Boolean` or `hp.Fixed`."""

    values: tuple[Any, ...]
    default: Any = field(compare=False)

    @property
    def size(self) -> int:
        return len(self.values)

    def ppf(self, quantile: float) -> Any:
        return self.values[min(int(quantile * self.size), self.size - 1)]

    def cdf(self, value: Any) -> float:
        return (self.values.index(value) + 0.5) / self.size

    def __contains__(self, value: Any) -> bool:
        return value in self.values


Declared = Choices | Range


def listed(declared: Declared, limit: int) -> list[Any]:
    """All its values; or, if there are more than `limit`, that many from one end to the other."""
    if declared.size <= limit:
        quantiles = (np.arange(declared.size) + 0.5) / declared.size
    else:
        quantiles = np.linspace(0, 1, limit)
    return list(dict.fromkeys(map(declared.ppf, quantiles.tolist())))


def covering(first: Declared, second: Declared) -> Declared:
    """One range to draw from, for a name that has these two on different branches.

    A drawn value that a branch lacks is moved to the same quantile of that branch's range.
    """
    if first == second:
        return first
    if max(first.size, second.size) <= MAX_LISTED:
        ours, theirs = listed(first, MAX_LISTED), listed(second, MAX_LISTED)
        if set(ours) & set(theirs):
            values = list(dict.fromkeys(ours + theirs))
            are_numbers = all(isinstance(value, Real) for value in values)
            return Choices(tuple(sorted(values) if are_numbers else values), first.default)
    larger = second if second.size > first.size else first
    if isinstance(first, Range) and isinstance(second, Range) and isinstance(larger, Range):
        low, high = min(first.low, second.low), max(first.high, second.high)
        if larger.size > MAX_LISTED:
            sampling = larger.sampling if low > 0 else "linear"
            return replace(larger, low=low, high=high, sampling=sampling)
    return larger


class HyperParameters:
    """KerasTuner's class of this name, as far as a builder uses it.

    `choose` gives the value of each hyperparameter that the builder asks for.

    Attributes
    ----------
    values : dict
        Of those that the builder has asked for, in that order, and that were active.
    declared : dict
        The range of each of them.
    conditions : list of tuple
        Each parent's name, with a value at which a conditional scope is active.
    """

    def __init__(self, choose: Callable[[str, Declared], Any]) -> None:
        self.values: dict[str, Any] = {}
        self.declared: dict[str, Declared] = {}
        self.conditions: list[tuple[str, Any]] = []
        self._choose = choose
        self._scopes: list[str] = []
        self._are_met: list[bool] = []
        self._inactive: set[str] = set()
        self._is_tunable = True

    def Choice(
        self,
        name: str,
        values: Sequence[Any],
        ordered: bool | None = None,
        default: Any = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        if not (options := tuple(map(builtin, values))):
            raise InputError(f"hp.Choice({name!r}) needs at least one value.")
        declared = Choices(options, options[0] if default is None else default)
        return self._ask(name, declared, parent_name, parent_values)

    def Int(
        self,
        name: str,
        min_value: int,
        max_value: int,
        step: int | None = None,
        sampling: str | None = "linear",
        default: int | None = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        declared = _range(name, int(min_value), int(max_value), step, sampling, True, default)
        return self._ask(name, declared, parent_name, parent_values)

    def Float(
        self,
        name: str,
        min_value: float,
        max_value: float,
        step: float | None = None,
        sampling: str | None = "linear",
        default: float | None = None,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        declared = _range(name, float(min_value), float(max_value), step, sampling, False, default)
        return self._ask(name, declared, parent_name, parent_values)

    def Boolean(
        self,
        name: str,
        default: bool = False,
        parent_name: str | None = None,
        parent_values: Any = None,
    ) -> Any:
        return self._ask(name, Choices((False, True), default), parent_name, parent_values)

    def Fixed(
        self, name: str, value: Any, parent_name: str | None = None, parent_values: Any = None
    ) -> Any:
        return self._ask(name, Choices((value,), value), parent_name, parent_values)

    @contextmanager
    def name_scope(self, name: str) -> Iterator[None]:
        self._scopes.append(name)
        try:
            yield
        finally:
            self._scopes.pop()

    @contextmanager
    def conditional_scope(self, parent_name: str, parent_values: Any) -> Iterator[None]:
        """The block always runs. Unless the parent has one of these values, it is given None."""
        parent = self._full_name(parent_name)
        if parent not in self.values and parent not in self._inactive:
            raise InputError(f"The parent {parent!r} must be declared before its condition.")
        allowed = list(parent_values) if is_list(parent_values) else [parent_values]
        self.conditions += [(parent, value) for value in allowed]
        self._are_met.append(parent in self.values and self.values[parent] in allowed)
        try:
            yield
        finally:
            self._are_met.pop()

    def copy(self) -> "HyperParameters":
        """For a `HyperModel` with `tunable=False`. What it asks the copy for is not searched."""
        twin = copy(self)  # which shares `values`, so that a given value still applies
        twin._is_tunable = False
        return twin

    def is_active(self, name: str) -> bool:
        return name in self.values

    def get(self, name: str) -> Any:
        name = self._full_name(name)
        if name in self._inactive and name not in self.values:
            raise ValueError(f"The hyperparameter {name!r} is inactive.")
        return self.values[name]

    __getitem__ = get

    def __contains__(self, name: str) -> bool:
        return self._full_name(name) in self.values

    def _full_name(self, name: str) -> str:
        return "/".join([*self._scopes, str(name)])

    def _ask(self, name: str, declared: Declared, parent: str | None, parent_values: Any) -> Any:
        name = self._full_name(name)
        with self.conditional_scope(parent, parent_values) if parent else nullcontext():
            if not all(self._are_met):
                self._inactive.add(name)
                return None
        if name not in self.values:
            if not self._is_tunable:
                declared = Choices((declared.default,), declared.default)
            value = builtin(self._choose(name, declared))
            is_whole = isinstance(declared, Range) and declared.is_whole
            if is_whole and isinstance(value, float) and value.is_integer():
                value = int(value)
            self.values[name], self.declared[name] = value, declared
        return self.values[name]


def _range(
    name: str,
    low: float,
    high: float,
    step: float | None,
    sampling: str | None,
    is_whole: bool,
    default: Any,
) -> Range:
    sampling = (sampling or "linear").lower()
    if sampling not in ("linear", "log", "reverse_log"):
        raise InputError(f"{name!r} has sampling={sampling!r}. Use linear, log or reverse_log.")
    if low > high:
        raise InputError(f"{name!r} has min_value={low} above max_value={high}.")
    if sampling == "linear":
        if step is not None and step <= 0:
            raise InputError(f"{name!r} needs a step above 0.")
        step = 1 if step is None and is_whole else step
    elif low <= 0 or (step is not None and step <= 1):
        raise InputError(f"On a log scale, {name!r} needs min_value above 0, and any step above 1.")
    return Range(low, high, step, sampling, is_whole, low if default is None else default)
