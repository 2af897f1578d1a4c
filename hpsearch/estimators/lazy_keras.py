"""`keras_side`, imported on first use, since most fits do without starting TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _LazyKerasSide:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # which `inspect` and `doctest` ask of every global
            raise AttributeError(name)
        return getattr(import_module("hpsearch.keras_side"), name)


if TYPE_CHECKING:
    from hpsearch import keras_side
else:
    keras_side = _LazyKerasSide()
