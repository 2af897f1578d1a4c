"""Digests that are equal in any process for the same data, settings and code.

`joblib.hash` will not do: it knows a function by its name alone, so an edited builder would be
taken for the old one.
"""

import copyreg
import hashlib
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from secrets import token_hex
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_CHUNK = 1 << 20
_THIS_PROCESS = token_hex(8)
_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def fingerprint(*values: Any) -> str:
    return _digest(values, {})[:32]


def _digest(value: Any, enclosing: dict[int, int]) -> str:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) in _ATOMS:
        return repr(value)
    if id(value) in enclosing:
        return f"cycle {enclosing[id(value)]}"
    if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
        return _array_digest(value)
    inside = {**enclosing, id(value): len(enclosing)}
    parts = [_digest(part, inside) for part in _parts(value)]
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
        return list(value.items())
    if isinstance(value, pd.DataFrame):
        return [value.index, *((name, column.array) for name, column in value.items())]
    if isinstance(value, pd.Series):
        return [value.index, value.name, value.array]
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return _column_parts(value.array if isinstance(value, pd.Index) else value)
    if isinstance(value, ModuleType):
        return [value.__name__, _version(value.__name__)]
    if isinstance(value, type | FunctionType):
        return _definition_parts(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    return _instance_parts(value)


def _column_parts(column: Any) -> list[Any]:
    if isinstance(column, pd.Categorical):
        return [column.categories, column.ordered, column.codes]
    if isinstance(column, pd.arrays.DatetimeArray):  # as objects, a million would take seconds
        return [str(column.dtype), column.to_numpy(f"datetime64[{column.unit}]")]
    in_numpy = type(column) is pd.arrays.NumpyExtensionArray
    return [str(column.dtype), column.to_numpy(dtype=None if in_numpy else object)]


def _instance_parts(value: Any) -> list[Any]:
    kind = type(value)
    if isinstance(value, property):
        return [value.fget]
    if hasattr(value, "__wrapped__"):  # a static method, or a function behind a cache
        return [kind, value.__wrapped__]
    if hasattr(kind, "get_params"):
        return [kind, vars(value)]
    try:
        if any(_package(base.__module__) == "keras" for base in kind.__mro__):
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
        if _is_library(module):
            return [module, name, _version(module)]
        return [name, definition.__bases__, _members(definition)]
    cells = [cell.cell_contents for cell in definition.__closure__ or () if cell != CellType()]
    if _is_library(definition.__globals__.get("__name__")):
        wrapped = getattr(definition, "__wrapped__", None)
        return [module, name, _version(module), wrapped, cells if "<" in name else None]
    defaults = definition.__defaults__, definition.__kwdefaults__
    return [definition.__code__, defaults, cells, _globals_used(definition)]


def _members(cls: type) -> dict[str, Any]:
    """A class's methods and constants, without the caches that Python and libraries add to it."""
    return {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType | property | staticmethod | classmethod)
        or (isinstance(member, (*_ATOMS, tuple, list, dict)) and not name.startswith("__"))
    }


def _globals_used(function: FunctionType) -> dict[str, Any]:
    names = set(_names_in(function.__code__))
    used = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    imported = [sys.modules[name] for name in names & sys.modules.keys()]
    modules = [value for value in (*used.values(), *imported) if isinstance(value, ModuleType)]
    for module in modules:  # grows, to follow `package.module.helper`
        if _is_library(module.__name__):
            continue
        for name in names & vars(module).keys():
            used[f"{module.__name__}.{name}"] = member = vars(module)[name]
            if isinstance(member, ModuleType) and member not in modules:
                modules.append(member)
    return used


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get(_package(module)), "__version__", ""))


@cache
def _is_library(module: str | None) -> bool:
    package = _package(module)
    if package in ("hpsearch", "builtins", *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return package != "__main__" and file.startswith(_LIBRARY_FOLDERS)
