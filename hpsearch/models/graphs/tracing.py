"""NumPy code as a graph of operations, so that one piece of arithmetic serves every file format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

EXACT = 2**53  # float64 holds every whole number below this

# The NumPy functions that a format need not provide, in terms of those that it does.
COMPOSED: dict[str, Callable[..., Any]] = {
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "expm1": lambda x: np.exp(x) - 1,
    "log1p": lambda x: np.log(1 + x),
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
    "ndtr": lambda x: (1 + (x * 0.5**0.5).in_float32("erf")) / 2,
    "square": lambda x: x * x,
}


class Untraceable(Exception):
    """A step that cannot be written as operations of a graph."""


class Tracer(ABC):
    """Records the operations of one graph. A subclass writes them in its format.

    An operation that repeats an earlier one is not written again. So the members of an ensemble
    share whatever they have in common: an encoder, the labels of a column, or bins.
    """

    def __init__(self) -> None:
        self._traced: dict[Hashable, Array] = {}

    def apply(self, operation: str, *operands: Any, **settings: Any) -> "Array":
        """Operands are arrays of this graph, or constants. Settings are passed on as they are."""
        operands = tuple(
            x if isinstance(x, Array) else np.array(x, float, ndmin=1) for x in operands
        )
        key = (operation, *map(_key, operands), *settings, *map(_key, settings.values()))
        if key not in self._traced:
            values = [x.value if isinstance(x, Array) else x for x in operands]
            self._traced[key] = Array(self, self.write(operation, *values, **settings))
        return self._traced[key]

    @abstractmethod
    def write(self, operation: str, *operands: Any, **settings: Any) -> Any:
        """Add an operation to the file and return its result, or raise `Untraceable`."""


class Array(NDArrayOperatorsMixin):
    """A float64 array of a graph, whose first axis is the rows. NumPy's functions accept it.

    Only a comparison gives another type, for `numpy.where` or `astype`.
    """

    dtype = np.dtype(float)

    def __init__(self, tracer: Tracer, value: Any) -> None:
        self.tracer = tracer
        self.value = value
        self.identity = object()  # a key that, unlike `id(self)`, no later array can get

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise Untraceable(ufunc.__name__)
        return self._call(ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.concatenate:
            parts = args[0]
            return self.tracer.apply("concatenate", *parts, **options) if parts[1:] else parts[0]
        if function in (np.where, np.clip):
            return self._call(function.__name__, *args)
        raise Untraceable(function.__name__)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("a conversion to NumPy")

    def __bool__(self) -> NoReturn:
        raise Untraceable("a branch on the values")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # NumPy probes for its protocols
            raise AttributeError(name)
        raise Untraceable(name)

    def _call(self, name: str, *inputs: Any) -> "Array":
        return COMPOSED[name](*inputs) if name in COMPOSED else self.tracer.apply(name, *inputs)

    # As in NumPy.

    def __getitem__(self, key: tuple[slice, int]) -> "Array":
        """Only `x[:, column]`."""
        if not (isinstance(key, tuple) and key[0] == slice(None) and isinstance(key[1], int)):
            raise Untraceable("indexing")
        return self.tracer.apply("take", self, indices=np.array(key[1], np.int64), axis=1)

    def astype(self, dtype: type) -> "Array":
        return self.tracer.apply("astype", self, dtype=np.dtype(dtype).name)

    def clip(self, low: Any, high: Any) -> "Array":
        return self._call("clip", self, low, high)

    def take(self, indices: Sequence[int] | np.ndarray, axis: int) -> "Array":
        return self.tracer.apply("take", self, indices=np.array(indices, np.int64), axis=axis)

    def reshape(self, *shape: int) -> "Array":
        return self.tracer.apply("reshape", self, shape=shape)

    def transpose(self, *axes: int) -> "Array":
        return self.tracer.apply("transpose", self, axes=axes)

    def sum(self, axis: int, keepdims: bool = False) -> "Array":
        return self.tracer.apply("sum", self, axis=axis, keepdims=keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> "Array":
        return self.tracer.apply("mean", self, axis=axis, keepdims=keepdims)

    def var(self, axis: int, keepdims: bool = False) -> "Array":
        deviations = self - self.mean(axis, keepdims=True)
        return (deviations * deviations).mean(axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> "Array":
        return self.tracer.apply("max", self, axis=axis, keepdims=keepdims)

    def argmax(self, axis: int) -> "Array":
        return self.tracer.apply("argmax", self, axis=axis)

    def cumsum(self, axis: int) -> "Array":
        return self.tracer.apply("cumsum", self, axis=axis)

    # Beyond NumPy.

    def in_float32(self, function: str) -> "Array":
        """A function that ONNX Runtime has only in float32."""
        return self.tracer.apply(function, self.astype(np.float32)).astype(float)

    def dense(self, kernel: np.ndarray, bias: np.ndarray | None = None) -> "Array":
        """`self @ kernel + bias`. A format may store these as weights, not as constants."""
        return self.tracer.apply("dense", self, kernel=kernel, bias=bias)

    def rows_of(self, table: np.ndarray) -> "Array":
        """`table[self]`, for a matrix of whole numbers: the result has one more axis."""
        return self.tracer.apply("rows_of", self, table=table)

    def look_up(self, keys: Sequence[int]) -> "Array":
        """For whole numbers, each one's position in `keys` counted from 1, or 0 if it has none."""
        return self.tracer.apply("look_up", self, keys=tuple(keys))

    def entries_of(self, vector: Sequence[float] | np.ndarray) -> "Array":
        """`vector[self]`, for a matrix of whole numbers."""
        return self.rows_of(np.array(vector, float)[:, None]).sum(axis=2)

    # For strings, and the matrices of their words or characters, whose width varies by batch.

    def split_words(self, words: Sequence[str], lower: bool) -> "Array":
        """The position in `words`, counted from 2, of each word between ASCII white space.

        Any other word is 1. Zeros may stand anywhere. `lower` lowers ASCII letters first.
        """
        return self.tracer.apply("split_words", self, words=tuple(words), lower=lower)

    def split_characters(self, alphabet: str, limit: int) -> "Array":
        """The position in `alphabet`, counted from 2, of each of the first `limit` characters.

        Any other character is 1. Each row ends in one zero or more.
        """
        return self.tracer.apply("split_characters", self, alphabet=alphabet, limit=limit)

    def shift(self, places: int) -> "Array":
        """Each row moved to the right, or for negative `places` to the left. Zeros move in."""
        return self.tracer.apply("shift", self, places=places)

    def sorted(self) -> "Array":
        """Each row in rising order."""
        return self.tracer.apply("sort", self)

    def take_in_rows(self, positions: "Array") -> "Array":
        """`numpy.take_along_axis(self, positions, axis=1)`."""
        return self.tracer.apply("take_in_rows", self, positions)

    def count(self, n: int) -> "Array":
        """How often each row holds each whole number from 1 to `n`. Zeros are not counted."""
        return self.tracer.apply("count", self, n=n)


def pick(values: np.ndarray, positions: Any) -> Any:
    """`values[positions]`, whether the positions are traced or not."""
    if isinstance(positions, Array):
        return positions.tracer.apply("pick", positions, values=tuple(values.tolist()))
    return values[positions]


def narrowest(array: np.ndarray) -> np.ndarray:
    """The array in float32 if that loses nothing, as is so for weights. Otherwise in float64."""
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float32)
    return narrow if np.array_equal(narrow, array) else array.astype(np.float64)


def array_key(array: np.ndarray) -> Hashable:
    """Equal for equal arrays."""
    return array.dtype.str, array.shape, array.tobytes()


def _key(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return array_key(value)
    return value.identity if isinstance(value, Array) else value
