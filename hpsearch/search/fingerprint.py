"""Digests that are equal in any process for the same data, settings and code.

`joblib.hash` will not do: it knows a function by its name alone, so an edited builder would be
taken for the old one. Here the user's function is known by its own code, defaults and closure, but
not by the globals or files that it reads.
"""

import copyreg
import hashlib
import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property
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
    """A hash of the values' content, with the code of the user's functions among them."""
    return _digest(values, {}, {})[:32]


def refers_to_users_code(*values: Any, apart_from: Iterable[object] = ()) -> bool:
    """Whether the values hold a class or a function that is no library's."""
    definitions: dict[Any, int] = {}
    _digest(values, dict.fromkeys(map(id, apart_from), 0), definitions)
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
    """The values that tell this one from others of its type."""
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
    return [module, name, definition.__code__, defaults, cells, _members(definition)]


def _members(definition: type | FunctionType) -> dict[str, Any]:
    """Its methods and attributes, without the caches that Python adds to a class."""
    return {
        name: member
        for name, member in vars(definition).items()
        if isinstance(member, FunctionType | property | staticmethod | classmethod)
        or not name.startswith(("__", "_abc_"))
    }
