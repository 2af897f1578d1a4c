"""`DNN`, the built-in builder, and the network that its hyperparameters describe."""

from collections.abc import Iterator, Mapping
from inspect import Parameter, Signature, cleandoc
from math import sqrt
from typing import Any

from hpsearch.description import (
    Activation,
    BatchNorm,
    Concatenate,
    Dense,
    Dropout,
    Graph,
    Loss,
    Mix,
    Network,
    TrainingMetric,
)
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.declaration import ParamProblem, ProblemKind, refuse
from hpsearch.estimators.params.dnn_params import FROM_DATA, METRIC_NAMES, DNNParams
from hpsearch.estimators.params.input_layers import InputStatistics, add_input_layers
from hpsearch.estimators.params.optimizers import (
    OPTIMIZERS,
    describe_optimizer,
)
from hpsearch.persistence import public

MAX_WEIGHTS = 100_000_000
REFERENCE_FAN_IN = 64  # under `fan_in_rates`, a layer with this many inputs has the given rate


def describe(
    dnn: DNNParams,
    optimizer_settings: Mapping[str, Any],
    label_smoothing: float = 0.0,
    statistics: InputStatistics | None = None,
) -> tuple[Network, dict[str, Any]]:
    """The network; and, in SciKeras's spelling, the arguments of `compile` that no
    description can hold, such as a loss given as a Keras object."""
    keras_only = {
        name: value
        for name, value in (("optimizer", dnn.optimizer), ("loss", dnn.loss))
        if not isinstance(value, str)
    }
    if not all(isinstance(each, str) and each in METRIC_NAMES for each in dnn.metric_list):
        keras_only["metrics"] = dnn.metric_list

    settings = dict(optimizer_settings)
    if dnn.learning_rate is not None:
        settings["learning_rate"] = dnn.learning_rate
    if "optimizer" in keras_only:
        optimizer = OPTIMIZERS["adam"]  # a placeholder, as is the loss below
    else:
        optimizer, settings = describe_optimizer(dnn.optimizer, settings)
    keras_only |= {f"optimizer__{name}": value for name, value in settings.items()}

    loss = Loss("mse" if "loss" in keras_only else dnn.loss, label_smoothing)
    names = [] if "metrics" in keras_only else dnn.metric_list
    metrics = tuple(TrainingMetric(METRIC_NAMES[name], name) for name in names)
    graph = _graph(dnn, statistics)
    network = Network(dnn.input_dim, graph.layers, optimizer, loss, metrics, graph.sources)
    return network, keras_only


def _graph(dnn: DNNParams, statistics: InputStatistics | None) -> Graph:
    graph = Graph(dnn.input_dim)
    node = inputs = add_input_layers(graph, dnn, statistics)
    for units, initializer, activation in zip(
        dnn.widths, dnn.initializers, dnn.activations, strict=False
    ):
        penalties = dnn.L1_regularizer, dnn.L2_regularizer
        sums = _add_dense(dnn, graph, node, units, initializer, *penalties)
        _add_activation(dnn, graph, activation)
        if dnn.parametric_activation and activation != "linear":
            graph.add(Mix(), graph.last, sums)
        if dnn.BatchOpt:
            graph.add(BatchNorm())
        if dnn.dropout_rate:
            graph.add(Dropout(dnn.dropout_rate))
        node = graph.last
    if dnn.skip_connection and dnn.widths:
        node = graph.merge(Concatenate(), node, inputs)
    _add_dense(dnn, graph, node, dnn.Nout, dnn.initializers[-1])
    _add_activation(dnn, graph, str(dnn.activation_out))
    return graph


def _add_dense(
    dnn: DNNParams, graph: Graph, source: int, units: int, initializer: str, *penalties: Any
) -> int:
    initializer = "lecun_normal" if initializer == FROM_DATA else initializer
    rate = sqrt(REFERENCE_FAN_IN / graph.widths[source]) if dnn.fan_in_rates else 1.0
    return graph.add(Dense(units, initializer, *penalties, rate_factor=rate), source)


def _add_activation(dnn: DNNParams, graph: Graph, name: str) -> None:
    if name == "leaky_relu":
        graph.add(Activation(name, dnn.leaky_slope))
    elif name != "linear":
        graph.add(Activation(name))


def size_problems(network: Network) -> Iterator[ParamProblem]:
    """A network past the limit is refused before anything is allocated for it."""
    if (count := network.n_weights) > MAX_WEIGHTS:
        yield ParamProblem(
            ProblemKind.TOO_LARGE,
            ("neurons", "hidden_layers"),
            f"The network has {count:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Use fewer neurons or layers.",
        )


SIGNATURE = Signature(
    DNNParams.signature_parameters(DNNParams.declarations(), Parameter.POSITIONAL_OR_KEYWORD)
)


@public
def DNN(*args: Any, **kwargs: Any) -> Any:
    """A compiled dense Keras model. Each hidden layer is Dense, activation, batch norm, dropout.

    Only a wrapper fits an embedding's bins and `init_mode="data"` to the rows, adds differences
    and principal components, and gives layers rates of their own. Called directly, `DNN` expects
    standardized inputs.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> DNN(8, neurons=[64, 32], dropout_rate=0.1).count_params()
    2689
    """
    given = SIGNATURE.bind(*args, **kwargs).arguments
    refuse(DNNParams.value_problems(given))
    dnn = DNNParams.of(given)
    refuse([*dnn.hidden_layer_problems(), *dnn.input_and_output_problems()])
    network, keras_only = describe(dnn, {})
    refuse(size_problems(network))
    if isinstance(loss := given.get("loss"), str) and loss.lower().startswith("sparse"):
        keras_only["loss"] = loss.lower()  # no wrapper encodes the labels here
    return keras_side.build_model(network, overrides=keras_only)


vars(DNN)["__signature__"] = SIGNATURE
DNN.__doc__ = cleandoc(DNN.__doc__ or "").format(
    parameters=DNNParams.numpydoc(DNNParams.declarations())
)
