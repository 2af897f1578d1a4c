"""The checksums of saved models. Version 1 had none, and version 2's covered only the arrays."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np


def of_version_2(value: Any, crc: int = 0) -> int:
    if type(value) in (dict, list, tuple):
        for item in value.values() if type(value) is dict else value:
            crc = of_version_2(item, crc)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufSU":
        crc = zlib.crc32(np.ascontiguousarray(value, value.dtype.newbyteorder("<")).data, crc)
    elif isinstance(value, bytes):
        crc = zlib.crc32(value, crc)
    return crc


EARLIER_CHECKSUMS: dict[int, Callable[[Any], int | None]] = {1: lambda state: None, 2: of_version_2}
