"""What keeps a saved model loadable for good: public names, plain data and a format version."""

import zlib
from typing import Any, TypeVar

import numpy as np

from hpsearch.errors import InputError
from hpsearch.migrations import EARLIER_CHECKSUMS, FORMAT_VERSION, check_format, migrate

_SCALARS = {type(None), bool, int, float, str}

Named = TypeVar("Named")


def public(definition: Named) -> Named:
    """Pickle a class or function as `hpsearch.<name>`, so that the module behind it may move."""
    definition.__module__ = "hpsearch"
    return definition


class PlainState:
    """Pickles as versioned plain data. List it before `BaseEstimator` among the bases.

    Plain data is None, numbers, strings, bytes, lists, tuples, dicts, NumPy arrays and instances
    of public classes. A class that holds anything else overrides the two private methods.
    """

    def _to_plain(self) -> dict[str, Any]:
        return dict(vars(self))

    def _from_plain(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        state = self._to_plain()
        return {"format_version": FORMAT_VERSION, "checksum": _checksum(state), "state": state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        version, state = saved["format_version"], saved["state"]
        check_format(version, "This model")
        if saved.get("checksum") != EARLIER_CHECKSUMS.get(version, _checksum)(state):
            raise InputError(
                "This model is damaged: its content is not what was saved. "
                "Restore the file from a copy, or train it again."
            )
        self._from_plain(migrate(_public_name(type(self)), version, state))


def _public_name(cls: type) -> str:
    """A user's subclass is stored as the public class that it extends."""
    return next((base for base in cls.__mro__ if base.__module__ == "hpsearch"), cls).__name__


def _checksum(value: Any, crc: int = 0) -> int:
    """A CRC of plain data. An instance of a public class adds nothing, since it has its own."""
    if type(value) is dict:
        return _checksum([*value, *value.values()], crc)
    if type(value) in (list, tuple):
        crc = zlib.crc32(ascii([item for item in value if type(item) in _SCALARS]).encode(), crc)
        for item in value:
            if type(item) not in _SCALARS:
                crc = _checksum(item, crc)
    elif isinstance(value, bytes):
        crc = zlib.crc32(value, crc)
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufSU":
        # joblib loads an array in the machine's own byte order.
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        crc = zlib.crc32(array.data, _checksum((array.dtype.str, *array.shape), crc))
    elif isinstance(value, np.ndarray) and value.dtype == object:
        crc = _checksum(value.ravel().tolist(), crc)
    return crc
