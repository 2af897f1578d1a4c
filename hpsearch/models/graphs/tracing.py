"""NumPy code as a graph of operations, so that one piece of arithmetic serves every file format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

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


class Unsupported(Exception):
    """A step that cannot be written as operations of a graph."""


class Graph(ABC):
    """The operations of one file. A format says how to write each; all are named as in NumPy.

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
        """Add an operation to the file and return its result, or raise `Unsupported`."""


class Array(NDArrayOperatorsMixin):
    """A float64 array of a graph, whose first axis is the rows. NumPy's functions accept it.

    Only a comparison gives another type, for `numpy.where` or `astype`.
    """

    def __init__(self, graph: Graph, value: Any) -> None:
        self.graph = graph
        self.value = value
        self.identity = object()  # for keys: `id(self)` is used again once the array is let go

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise Unsupported(ufunc.__name__)
        return self._call(ufunc.__name__, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.concatenate:
            return self.graph.apply("concatenate", *args[0], **options)
        if function in (np.where, np.clip):
            return self._call(function.__name__, *args)
        raise Unsupported(function.__name__)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise Unsupported("a conversion to NumPy")

    def __bool__(self) -> NoReturn:
        raise Unsupported("a branch on the values")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # NumPy probes for its protocols
            raise AttributeError(name)
        raise Unsupported(name)

    def _call(self, name: str, *inputs: Any) -> "Array":
        return COMPOSED[name](*inputs) if name in COMPOSED else self.graph.apply(name, *inputs)

    # As in NumPy.

    def astype(self, dtype: type) -> "Array":
        return self.graph.apply("astype", self, dtype=np.dtype(dtype).name)

    def clip(self, low: Any, high: Any) -> "Array":
        return self._call("clip", self, low, high)

    def take(self, indices: Sequence[int] | np.ndarray, axis: int) -> "Array":
        return self.graph.apply("take", self, indices=np.array(indices, np.int64), axis=axis)

    def reshape(self, *shape: int) -> "Array":
        return self.graph.apply("reshape", self, shape=shape)

    def transpose(self, *axes: int) -> "Array":
        return self.graph.apply("transpose", self, axes=axes)

    def sum(self, axis: int, keepdims: bool = False) -> "Array":
        return self.graph.apply("sum", self, axis=axis, keepdims=keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> "Array":
        return self.graph.apply("mean", self, axis=axis, keepdims=keepdims)

    def var(self, axis: int, keepdims: bool = False) -> "Array":
        deviations = self - self.mean(axis, keepdims=True)
        return (deviations * deviations).mean(axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> "Array":
        return self.graph.apply("max", self, axis=axis, keepdims=keepdims)

    # Beyond NumPy.

    def in_float32(self, function: str) -> "Array":
        """A function that ONNX Runtime has only in float32."""
        return self.graph.apply(function, self.astype(np.float32)).astype(float)

    def dense(self, kernel: np.ndarray, bias: np.ndarray | None = None) -> "Array":
        """`self @ kernel + bias`. A format may store these as weights, not as constants."""
        return self.graph.apply("dense", self, kernel=kernel, bias=bias)

    def rows_of(self, table: np.ndarray) -> "Array":
        """`table[self]`, for a matrix of whole numbers: the result has one more axis."""
        return self.graph.apply("rows_of", self, table=table)

    def look_up(self, keys: Sequence[int]) -> "Array":
        """For whole numbers, each one's position in `keys` counted from 1, or 0 if it has none."""
        return self.graph.apply("look_up", self, keys=tuple(keys))

    def look_up_words(self, words: Sequence[str], n_words: int, lower: bool) -> "Array":
        """For a column of strings, the positions in `words` of their first words, counted from 2.

        Any other word is 1, and 0 fills the row. With `lower`, ASCII letters are lowered first.
        """
        settings = {"words": tuple(words), "n_words": n_words, "lower": lower}
        return self.graph.apply("look_up_words", self, **settings)


def pick(values: np.ndarray, positions: Any) -> Any:
    """`values[positions]`, whether the positions are traced or not."""
    if isinstance(positions, Array):
        return positions.graph.apply("pick", positions, values=tuple(values.tolist()))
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
