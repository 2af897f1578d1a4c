"""The old home of `compile_kwargs`, until its last user has moved."""

from hpsearch.keras_side.scikeras_compat import compile_kwargs

__all__ = ["compile_kwargs"]
