"""What a run searches: a search file's parameters, with `--param` laid over them."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from math import prod
from typing import Any

from hpsearch.errors import InputError
from hpsearch.runs.request.search_file import Params, RangeTable, SearchFile
from hpsearch.runs.request.settings import MAX_CANDIDATES

Grid = dict[str, list[Any] | RangeTable]


@dataclass(frozen=True)
class SpaceSpec:
    """A search space as the user wrote it, with its fixed parameters and first candidates."""

    fixed: Params
    grids: list[Grid]
    starts: list[Params]  # what a random or adaptive search tries first

    @classmethod
    def of(cls, search: SearchFile) -> "SpaceSpec":
        if both := [name for grid in search.space for name in grid if name in search.fixed]:
            raise InputError(f"{both[0]} is under both [fixed] and [space]. Remove one.")
        grids = [_grid(table) for table in search.space] or [{}]
        return cls(_with_none(search.fixed), grids, [_with_none(each) for each in search.starts])

    def searching(self, params: Params) -> "SpaceSpec":
        """With these values in the place of any that it had for the same parameters."""
        given, rest = _grid(params), self.without(set(params))
        starts = [
            start | {name: _nearest(values, old.get(name), at) for name, values in given.items()}
            for at, (start, old) in enumerate(zip(rest.starts, self.starts, strict=True))
        ]
        return SpaceSpec(rest.fixed, [grid | given for grid in rest.grids], starts)

    def fixing(self, fixed: Params) -> "SpaceSpec":
        rest = self.without(set(fixed))
        return SpaceSpec(rest.fixed | _with_none(fixed), rest.grids, rest.starts)

    def with_fixed_in_grids(self, names: set[str] | None = None) -> "SpaceSpec":
        """Move these fixed parameters, by default all, into the grids as lists of one value."""
        moved = {name: v for name, v in self.fixed.items() if names is None or name in names}
        return SpaceSpec(
            {name: value for name, value in self.fixed.items() if name not in moved},
            [{name: [value] for name, value in moved.items()} | grid for grid in self.grids],
            [moved | start for start in self.starts],
        )

    def varying(self, variants: list[Params]) -> "SpaceSpec":
        """Each grid once for each variant. The starts cycle through the variants."""
        space = self.with_fixed_in_grids({name for variant in variants for name in variant})
        grids = [grid | _grid(variant) for variant in variants for grid in space.grids]
        pairs = zip(cycle(space.starts), cycle(variants))
        n_starts = max(len(space.starts), len(variants))
        starts = [start | variant for start, variant in islice(pairs, n_starts)]
        return SpaceSpec(space.fixed, grids, starts)

    def without(self, names: set[str]) -> "SpaceSpec":
        unwanted = {_short(name) for name in names}

        def less(table: Params) -> Params:
            return {name: value for name, value in table.items() if _short(name) not in unwanted}

        return SpaceSpec(
            less(self.fixed), list(map(less, self.grids)), list(map(less, self.starts))
        )

    def listed(self) -> list[dict[str, list[Any]]]:
        grids = [
            {name: v.for_grid(name) if isinstance(v, RangeTable) else v for name, v in grid.items()}
            for grid in self.grids
        ]
        if (size := sum(prod(map(len, grid.values())) for grid in grids)) > MAX_CANDIDATES:
            raise InputError(
                f"The grid has {size:,} candidates, and the limit is {MAX_CANDIDATES:,}. "
                "List fewer values, or use --strategy random or adaptive."
            )
        return grids

    def distributions(self) -> list[Params]:
        return [
            {name: v.for_sampling() if isinstance(v, RangeTable) else v for name, v in grid.items()}
            for grid in self.grids
        ]


def _grid(table: Params) -> Grid:
    grid: Grid = {}
    for name, values in _with_none(table).items():
        if values == []:
            raise InputError(f"{name} has no values. For a linear model, write neurons = [[]].")
        if isinstance(values, dict):
            grid[name] = RangeTable.read(name, values)
        else:
            grid[name] = values if isinstance(values, list) else [values]
    return grid


def _with_none(table: Params) -> Params:
    """TOML has no null, so "none" stands for it, except where that is the value's name."""

    def read(value: Any, none: str | None) -> Any:
        if isinstance(value, list):
            return [read(item, none) for item in value]
        return none if isinstance(value, str) and value.lower() == "none" else value

    return {name: read(v, "none" if name == "scaling" else None) for name, v in table.items()}


def _nearest(values: list[Any] | RangeTable, wanted: Any, position: int) -> Any:
    choices = values.points(9) if isinstance(values, RangeTable) else values
    if all(isinstance(value, int | float) for value in (wanted, *choices)):
        return min(choices, key=lambda value: abs(value - wanted))
    return wanted if wanted in choices else choices[position % len(choices)]


def _short(name: str) -> str:
    return name.removeprefix("model__").replace("optimizer__learning_rate", "learning_rate")


def parse_params(flags: str | Iterable[str] | Params) -> Params:
    """`--param NAME=V1,V2` as a search file would hold it. From Python, a dict gives the values."""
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
