"""The hyperparameters of `DNN`, each declared once, and what can be wrong with them."""

# ruff: noqa: RUF009  # `param` makes a dataclass field

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hpsearch.description import (
    ACTIVATIONS,
    INITIALIZERS,
    LINKS,
    LOSSES,
    METRICS,
    Cosine,
    PiecewiseLinear,
)
from hpsearch.estimators.params.declaration import (
    REQUIRED,
    DeclaredParams,
    ParamProblem,
    ProblemKind,
    bad_combination,
    param,
)
from hpsearch.estimators.params.domains import (
    FALSE,
    FLAG,
    FRACTION,
    NONE,
    NOT_NEGATIVE,
    OFF,
    POSITIVE,
    TRUE,
    Domain,
    any_case,
    is_whole,
    one_or_list,
    whole,
)
from hpsearch.estimators.params.optimizers import (
    LEARNING_RATE,
    OPTIMIZERS,
)

MAX_LAYERS = 1000
MAX_BINS = 10_000
FROM_DATA = "data"  # an `init_mode`: LeCun normal, which a wrapper then standardizes on its rows
# The embeddings of numbers that each value of `embedding` stands for.
EMBEDDINGS: dict[str | None, tuple[type, ...]] = {
    None: (),
    "piecewise_linear": (PiecewiseLinear,),
    "cosine": (Cosine,),
    "both": (PiecewiseLinear, Cosine),
}

_LONG_NAMES = {"mean_squared_error": "mse", "mean_absolute_error": "mae"}
# The wrappers encode the labels, so the two categorical cross-entropies are one loss to them.
_LOSS_NAMES = {
    **{name: name for name in LOSSES},
    **_LONG_NAMES,
    "sparse_categorical_crossentropy": "categorical_crossentropy",
}
METRIC_NAMES = {
    **{name: name for name in METRICS},
    **_LONG_NAMES,
    "acc": "accuracy",
    "root_mean_squared_error": "rmse",
}

_KERAS_OBJECT = Domain("a Keras object", lambda item: callable(item) or hasattr(item, "get_config"))
_ZERO = (FALSE | NONE).meaning(0.0)
_STRENGTH = NOT_NEGATIVE | TRUE.meaning(0.01) | _ZERO
_METRIC = Domain("a metric's name", lambda item: isinstance(item, str)) | _KERAS_OBJECT
_LOSS = any_case(*_LOSS_NAMES, synonyms=_LOSS_NAMES) | _KERAS_OBJECT
_CATEGORIES = Domain(
    "a dict from a column's position to its number of labels",
    lambda value: (
        isinstance(value, dict)
        and all(is_whole(at) and is_whole(count) and at >= 0 < count for at, count in value.items())
    ),
    lambda value: {int(at): int(count) for at, count in sorted(value.items())},
)
_ACTIVATION = any_case(*ACTIVATIONS, "leakyrelu", synonyms={"leakyrelu": "leaky_relu"})


def _is_linear(dnn: "DNNParams") -> bool:
    return not dnn.widths


@dataclass(frozen=True)
class DNNParams(DeclaredParams):
    """The arguments of `DNN`, in the order of its signature. New ones go last."""

    input_dim: int = param(REQUIRED, whole(1), "The number of inputs.")
    neurons: int | Sequence[int] = param(
        50,
        one_or_list(whole(1)),
        "The width of the hidden layers, or a list of widths, where `[]` is a linear model.",
        inactive=lambda dnn: _is_linear(dnn) and not isinstance(dnn.neurons, list),
        expanded=lambda dnn: dnn.widths,
    )
    hidden_layers: int = param(
        5,
        whole(0, MAX_LAYERS),
        "The number of hidden layers, unless `neurons` is a list.",
        inactive=lambda dnn: isinstance(dnn.neurons, list),
        part_of="neurons",
    )
    activation: str | Sequence[str] = param(
        "relu",
        one_or_list(_ACTIVATION),
        "The activation of all hidden layers, or of each.",
        inactive=_is_linear,
        expanded=lambda dnn: dnn.activations,
    )
    leaky_slope: float = param(
        0.2,
        NOT_NEGATIVE,
        'The slope of "leaky_relu" below zero.',
        inactive=lambda dnn: "leaky_relu" not in (*dnn.activations, dnn.activation_out),
    )
    init_mode: str | Sequence[str | None] | None = param(
        None,
        one_or_list(any_case(*INITIALIZERS, FROM_DATA) | OFF.meaning("glorot_uniform")),
        "The initializer of all hidden kernels, or of each, with an optional last for the output "
        'layer. None means Glorot uniform. With "data", a wrapper scales all layers to its rows.',
        inactive=lambda dnn: _is_linear(dnn) and dnn.init_mode in INITIALIZERS,
        expanded=lambda dnn: dnn.initializers,
    )
    dropout_rate: float = param(
        0.0, FRACTION | _ZERO, "The rate of dropout after each hidden layer.", inactive=_is_linear
    )
    L1_regularizer: float = param(
        0.0, _STRENGTH, "The L1 penalty on hidden kernels. True means 0.01.", inactive=_is_linear
    )
    L2_regularizer: float = param(
        0.0, _STRENGTH, "The L2 penalty on hidden kernels. True means 0.01.", inactive=_is_linear
    )
    BatchOpt: bool = param(False, FLAG, "Whether to add batch normalization.", inactive=_is_linear)
    optimizer: Any = param("adam", any_case(*OPTIMIZERS) | _KERAS_OBJECT, "The optimizer.")
    learning_rate: float | None = param(
        None, LEARNING_RATE, "The learning rate. None means the optimizer's default in Keras."
    )
    Nout: int = param(1, whole(1), "The number of outputs.")
    activation_out: str | None = param(
        "sigmoid",
        any_case(*ACTIVATIONS, "softmax") | OFF.meaning("linear"),
        "The activation of the output layer.",
    )
    loss: Any = param("binary_crossentropy", _LOSS, "The loss.")
    metrics: Sequence[Any] | None = param(
        ("accuracy",),
        one_or_list(_METRIC) | NONE,
        "The metrics to record in the history.",
        expanded=lambda dnn: dnn.metric_list,
    )
    embedding: str | None = param(
        None,
        any_case(*filter(None, EMBEDDINGS)) | OFF,
        "The learned embedding that each number gets beside its own value.",
    )
    embedding_bins: int = param(
        48,
        whole(1, MAX_BINS),
        "The most quantile bins of a piecewise-linear embedding.",
        inactive=lambda dnn: PiecewiseLinear not in EMBEDDINGS[dnn.embedding],
    )
    frequency_scale: float = param(
        0.2,
        POSITIVE,
        "The standard deviation of a cosine embedding's starting frequencies.",
        inactive=lambda dnn: Cosine not in EMBEDDINGS[dnn.embedding],
    )
    categories: dict[int, int] | None = param(
        None,
        _CATEGORIES | NONE,
        "The columns that hold labels numbered from 0, each of which gets a learned embedding.",
    )
    category_size: int = param(4, whole(1), "The number of values in a label's embedding.")
    input_scale_rate: float = param(
        0.0,
        NOT_NEGATIVE | _ZERO,
        "Above 0, each input gets a learned scale, which learns this many times as fast.",
    )
    parametric_activation: bool = param(
        False,
        FLAG,
        "Whether each hidden unit learns a mix of its activation and the identity, as in PReLU.",
        inactive=_is_linear,
    )
    fan_in_rates: bool = param(
        False, FLAG, "Whether a Dense layer's learning rate falls with the root of its inputs."
    )
    skip_connection: bool = param(
        False,
        FLAG,
        "Whether the output layer also reads the embedded inputs, as in a wide and deep network.",
        inactive=_is_linear,
    )
    input_dropout_rate: float = param(
        0.0, FRACTION | _ZERO, "The rate of dropout of the inputs and their embeddings."
    )
    differences: int = param(
        0, whole(0), "The most differences between correlated columns to add to the inputs."
    )
    principal_components: int = param(
        0, whole(0), "The most principal components of the columns to add to the inputs."
    )

    @property
    def n_combinations(self) -> int:
        return self.differences + self.principal_components

    @property
    def needs_statistics(self) -> bool:
        return bool(self.embedding or self.n_combinations)

    @property
    def widths(self) -> list[int]:
        return _per_layer(self.neurons, self.hidden_layers)

    @property
    def activations(self) -> list[str]:
        return _per_layer(self.activation, len(self.widths))

    @property
    def initializers(self) -> list[str]:
        """One per hidden layer, then the output layer's."""
        depth = len(self.widths)
        last = FROM_DATA if self.init_mode == FROM_DATA else "glorot_uniform"
        return [*_per_layer(self.init_mode, depth), last][: depth + 1]

    @property
    def metric_list(self) -> list[Any]:
        return [] if self.metrics is None else _per_layer(self.metrics, 1)

    def hidden_layer_problems(self) -> Iterator[ParamProblem]:
        depth = len(self.widths)
        if depth > MAX_LAYERS:
            message = f"neurons lists {depth} layers, and the limit is {MAX_LAYERS}."
            yield ParamProblem(ProblemKind.BAD_VALUE, ("neurons",), message)
        if isinstance(self.init_mode, list) and FROM_DATA in self.init_mode:
            message = f"init_mode={FROM_DATA!r} is for all layers at once. Give it without a list."
            yield ParamProblem(ProblemKind.BAD_VALUE, ("init_mode",), message)
        for name, lengths in ("activation", [depth]), ("init_mode", [depth, depth + 1]):
            if isinstance(value := getattr(self, name), list) and len(value) not in lengths:
                yield bad_combination(
                    *(name, "neurons", "hidden_layers"),
                    message=f"{name}={value!r} lists {len(value)}, but the network has {depth} "
                    f"hidden layers. List {' or '.join(map(str, lengths))}, or give one name.",
                )

    def input_and_output_problems(self) -> Iterator[ParamProblem]:
        if (last := max(self.categories or [0])) >= self.input_dim:
            message = f"categories names column {last}, but there are {self.input_dim} columns."
            yield bad_combination("categories", "input_dim", message=message)
        loss, output = self.loss, self.activation_out
        if isinstance(loss, str) and LINKS.get(loss, output) != output:
            yield bad_combination(
                *("loss", "activation_out"),
                message=f"loss={loss!r} needs activation_out={LINKS[loss]!r}, not "
                f"{output!r}. For regression, use loss='mse', which SciKeras's own wrappers pass "
                "on only as model__loss.",
            )
        if output == "softmax" and self.Nout == 1:
            message = "activation_out='softmax' needs Nout of 2 or more, one per class."
            yield bad_combination("activation_out", "Nout", message=message)


def _per_layer(value: Any, depth: int) -> list[Any]:
    return value if isinstance(value, list) else [value] * depth


def output_activation_of(loss: Any) -> str | None:
    """The activation that a cross-entropy expects, whether named or a Keras object or class."""
    if isinstance(loss, str):
        return LINKS.get(_LOSS.canonical(loss))
    for definition in (loss, *(loss if isinstance(loss, type) else type(loss)).__mro__):
        name = getattr(definition, "__name__", "").lower()
        if "crossentropy" in name:
            return "sigmoid" if "binary" in name else "softmax"
    return None


# `DNN`'s defaults within a wrapper. An argument that the wrapper takes from the data is None.
DNN_DEFAULTS = {
    name: each.default for name, each in DNNParams.declarations().items()
} | dict.fromkeys(("input_dim", "Nout", "activation_out", "loss", "metrics"))
