"""`DNN`, the built-in builder, and how its arguments become a description."""

from collections.abc import Iterator, Mapping, Sequence
from inspect import signature
from typing import Any

from hpsearch.description import Activation, BatchNorm, Dense, Dropout, Layer, Loss, Metric, Network
from hpsearch.estimators import dnn_arguments as spelling
from hpsearch.estimators.limits import check_weights
from hpsearch.estimators.params.domains import refuse
from hpsearch.estimators.params.optimizers import describe_optimizer, optimizer_name
from hpsearch.persistence import public


@public
def DNN(
    input_dim: int,
    neurons: int | Sequence[int] = 50,
    hidden_layers: int = 5,
    activation: str | Sequence[str] = "relu",
    leaky_slope: float = 0.2,
    init_mode: str | Sequence[str | None] | None = None,
    dropout_rate: float = 0.0,
    L1_regularizer: float = 0.0,
    L2_regularizer: float = 0.0,
    BatchOpt: bool = False,
    optimizer: Any = "adam",
    learning_rate: float | None = None,
    Nout: int = 1,
    activation_out: str | None = "sigmoid",
    loss: Any = "binary_crossentropy",
    metrics: Sequence[Any] | None = ("accuracy",),
) -> Any:
    """A compiled dense Keras model. Each hidden layer is Dense, activation, batch norm, dropout.

    Parameters
    ----------
    input_dim, Nout
        The number of inputs and of outputs.
    neurons, hidden_layers
        The width and the number of hidden layers; or `neurons` as a list of widths, where `[]`
        is a linear model.
    activation, leaky_slope
        A name, or a list with one a hidden layer; and the slope of "leaky_relu".
    init_mode
        The hidden kernels' initializer (None is Glorot uniform); or a list with one a hidden
        layer and an optional last for the output layer.
    dropout_rate, BatchOpt
        The rate of dropout, and whether to add batch normalization.
    L1_regularizer, L2_regularizer
        The strength of a penalty on hidden kernels. True is 0.01.
    optimizer, learning_rate
        A name or a Keras optimizer, and its rate (None is its default in Keras).
    activation_out, loss, metrics
        The output layer's activation, and what Keras's `compile` is told.
    """
    arguments = dict(locals())
    refuse(spelling.value_problems(arguments) or spelling.combination_problems(arguments))
    network, keras_parts = describe(arguments, {})
    if isinstance(loss, str) and loss.lower().startswith("sparse"):
        keras_parts["loss"] = loss.lower()

    from hpsearch import keras_side

    return keras_side.compile_model(
        keras_side.build_model(network, compile=False), network, keras_parts
    )


DEFAULTS = {name: argument.default for name, argument in signature(DNN).parameters.items()}


def describe(
    arguments: Mapping[str, Any], optimizer_settings: Mapping[str, Any], smoothing: float = 0.0
) -> tuple[Network, dict[str, Any]]:
    """The network of a full set of valid arguments; and, in SciKeras's spelling, the parts of
    its compilation that no description holds, such as a loss given as a Keras object."""
    plain = spelling.canonical(arguments)
    settings = dict(optimizer_settings)
    if arguments["learning_rate"] is not None:
        settings["learning_rate"] = arguments["learning_rate"]

    keras_parts = spelling.keras_objects(plain)
    if "optimizer" in keras_parts:
        optimizer, keras_only = describe_optimizer("adam", {})[0], settings
    else:
        optimizer, keras_only = describe_optimizer(
            optimizer_name(plain["optimizer"]) or "", settings
        )
    keras_parts |= {f"optimizer__{name}": value for name, value in keras_only.items()}

    loss = Loss("mse" if "loss" in keras_parts else plain["loss"], smoothing)
    names = [] if "metrics" in keras_parts else plain["metrics"]
    metrics = tuple(Metric(spelling.METRIC_NAMES[name], name) for name in names)
    network = Network(int(plain["input_dim"]), tuple(_layers(plain)), optimizer, loss, metrics)
    check_weights(network)
    return network, keras_parts


def _layers(plain: Mapping[str, Any]) -> Iterator[Layer]:
    for units, initializer, activation in zip(
        plain["neurons"], plain["init_mode"], plain["activation"], strict=False
    ):
        yield Dense(units, initializer, plain["L1_regularizer"], plain["L2_regularizer"])
        yield from _activation(activation, plain["leaky_slope"])
        if plain["BatchOpt"]:
            yield BatchNorm()
        if plain["dropout_rate"]:
            yield Dropout(plain["dropout_rate"])
    yield Dense(int(plain["Nout"]), plain["init_mode"][-1])
    yield from _activation(plain["activation_out"], plain["leaky_slope"])


def _activation(name: str, slope: float) -> list[Layer]:
    if name == "linear":
        return []
    return [Activation(name, slope) if name == "leaky_relu" else Activation(name)]
