"""Digests that are equal in any process for the same data, settings and code.

`joblib.hash` will not do: it knows a function by its name alone, so an edited builder would be
taken for the old one.
"""

import copyreg
import dis
import hashlib
import pickle
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import resolve_name
from secrets import token_hex
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.libraries import is_library, library_version

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_CHUNK = 1 << 20
_THIS_PROCESS = token_hex(8)


def fingerprint(*values: Any) -> str:
    """A hash of the values' content, and of the user's own code that they refer to."""
    return _digest(values, {}, {})[:32]


def refers_to_users_code(*values: Any) -> bool:
    """Whether the values lead to a class or a function that is no library's."""
    definitions: dict[Any, int] = {}
    _digest(values, {}, definitions)
    return bool(definitions)


def _digest(value: Any, enclosing: dict[int, int], definitions: dict[Any, int]) -> str:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) in _ATOMS:
        return repr(value)
    if id(value) in enclosing:
        return f"cycle {enclosing[id(value)]}"
    if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
        return _array_digest(value)
    if isinstance(value, type | FunctionType) and not is_library(value.__module__):
        if value in definitions:  # Following every path to it would take exponential time.
            return f"definition {definitions[value]}"
        definitions[value] = len(definitions)
    inside = {**enclosing, id(value): len(enclosing)}
    parts = [_digest(part, inside, definitions) for part in _parts(value)]
    if type(value) in (dict, set, frozenset):
        parts.sort()
    return hashlib.sha256(repr((type(value).__name__, parts)).encode()).hexdigest()


def _array_digest(array: np.ndarray) -> str:
    digest = hashlib.sha256(repr((array.dtype, array.shape)).encode())
    rows = np.atleast_1d(array)
    step = max(1, _CHUNK // max(1, rows[:1].size))
    for start in range(0, len(rows), step):
        chunk = rows[start : start + step]
        if chunk.dtype.hasobject:
            pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
            pickler.fast = True  # or the bytes would depend on which equal strings are one object
            pickler.dump(chunk.tolist())
        else:
            digest.update(chunk.tobytes())
    return digest.hexdigest()


def _parts(value: Any) -> list[Any]:
    """What makes `value` what it is."""
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if type(value) is dict:
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, pd.DataFrame):
        return [value.index, *((name, column.array) for name, column in value.items())]
    if isinstance(value, pd.Series):
        return [value.index, value.name, value.array]
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return _column_parts(value.array if isinstance(value, pd.Index) else value)
    if isinstance(value, ModuleType):
        return [value.__name__, library_version(value.__name__)]
    if isinstance(value, type | FunctionType):
        return _definition_parts(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if hasattr(type(value), "__arrow_c_stream__") and hasattr(type(value), "__len__"):
        return _arrow_parts(value)
    return _instance_parts(value)


def _column_parts(column: Any) -> list[Any]:
    if isinstance(column, pd.Categorical):
        return [column.categories, column.ordered, column.codes]
    if isinstance(column, pd.arrays.DatetimeArray):  # as objects, a million would take seconds
        return [str(column.dtype), column.to_numpy(f"datetime64[{column.unit}]")]
    in_numpy = type(column) is pd.arrays.NumpyExtensionArray
    return [str(column.dtype), column.to_numpy(dtype=None if in_numpy else object)]


def _arrow_parts(table: Any) -> list[Any]:
    """A table or a column of polars, PyArrow or the like. Its pickle depends on its chunks."""
    import pyarrow

    stream = pyarrow.chunked_array(table)
    columns = stream.flatten() if pyarrow.types.is_struct(stream.type) else [stream]
    parts: list[Any] = [str(stream.type)]
    for column in columns:
        if column.null_count or not pyarrow.types.is_primitive(column.type):
            parts.append(np.fromiter(column.to_pylist(), object))  # NumPy has no missing integer
        else:
            parts.append(column.to_numpy())
    return parts


def _instance_parts(value: Any) -> list[Any]:
    kind = type(value)
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(value, "__wrapped__"):  # a static method, or a function behind a cache
        return [kind, value.__wrapped__]
    if hasattr(kind, "get_params"):
        return [kind, vars(value)]
    try:
        if any(base.__module__.partition(".")[0] == "keras" for base in kind.__mro__):
            from hpsearch import keras_side

            return [kind, *keras_side.identity_of(value)]
        reducer = copyreg.dispatch_table.get(kind)
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # What cannot be looked into is equal only to itself.
        return [_THIS_PROCESS, id(value)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _definition_parts(definition: type | FunctionType) -> list[Any]:
    """A library's class or function is known by name and version; a user's own, by its code."""
    module, name = definition.__module__, definition.__qualname__
    if isinstance(definition, type):
        if is_library(module):
            return [module, name, library_version(module)]
        return [name, definition.__bases__, _members(definition)]
    cells = [cell.cell_contents for cell in definition.__closure__ or () if cell != CellType()]
    if is_library(definition.__globals__.get("__name__")):
        wrapped = getattr(definition, "__wrapped__", None)
        return [module, name, library_version(module), wrapped, cells if "<" in name else None]
    defaults = [*(definition.__defaults__ or ()), *(definition.__kwdefaults__ or {}).values()]
    used = _globals_used(definition, [*cells, *defaults])
    return [definition.__code__, defaults, cells, _members(definition), used]


def _members(definition: type | FunctionType) -> dict[str, Any]:
    """Its methods and attributes, without the caches that Python adds to a class."""
    return {
        name: member
        for name, member in vars(definition).items()
        if isinstance(member, FunctionType | property | staticmethod | classmethod)
        or not name.startswith(("__", "_abc_"))
    }


def _globals_used(function: FunctionType, bound: list[Any]) -> dict[str, Any]:
    """The globals that the function names, in its own module and in the user's other modules."""
    codes = list(_codes_in(function.__code__))
    names = {name for code in codes for name in code.co_names}
    if names & {"getattr", "globals", "vars"}:  # which take a name as a string
        names |= {text for code in codes for text in code.co_consts if isinstance(text, str)}
    used = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    package = function.__globals__.get("__package__")
    imported = [module for code in codes for module in _own_imports(code, package)]
    modules = [each for each in (*used.values(), *bound, *imported) if isinstance(each, ModuleType)]
    for module in modules:  # grows, to follow `package.module.helper`
        if is_library(module.__name__):
            continue
        for name in names & vars(module).keys():
            used[f"{module.__name__}.{name}"] = member = vars(module)[name]
            if isinstance(member, ModuleType) and member not in modules:
                modules.append(member)
    return {name: value for name, value in used.items() if name != "__builtins__"}


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _own_imports(code: CodeType, package: str | None) -> list[ModuleType]:
    """The user's modules that the code imports when it runs, which it may not have done yet."""
    modules = []
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, wanted, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(Exception):  # The fit will report a module that cannot be imported.
                name = resolve_name("." * level.argval + step.argval, package)
                if not is_library(name):
                    top = __import__(name, fromlist=wanted.argval)
                    modules += [top, import_module(name)]
    return modules
