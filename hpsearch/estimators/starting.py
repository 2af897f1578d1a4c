"""The untrained network of one fit: described where it can be, and built in Keras where needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpsearch import engine
from hpsearch.description import Network
from hpsearch.errors import InputError
from hpsearch.estimators import dnn_arguments
from hpsearch.estimators.fit.targets import Labels, Targets
from hpsearch.estimators.params.builders import is_keras_model, signature_of
from hpsearch.estimators.params.config import Settings
from hpsearch.estimators.params.dnn import DEFAULTS, DNN, describe
from hpsearch.estimators.params.domains import refuse


@dataclass
class Start:
    weights: list[np.ndarray]
    n_outputs: int
    network: Network | None  # None if only Keras can run the layers
    model: Any = None  # a compiled Keras model, if the description does not tell everything
    needs_keras: str | None = None  # why the compiled engine cannot train it
    link: str | None = None  # "sigmoid" or "softmax", if the outputs are logits

    def replace_weights(self, weights: Sequence[Any], source: str) -> None:
        arrays = [np.array(array) for array in weights]
        given, needed = ([array.shape for array in each] for each in (arrays, self.weights))
        if given != needed:
            raise InputError(f"{source} have the shapes {given}, but the network needs {needed}.")
        self.weights = [
            new.astype(old.dtype) for new, old in zip(arrays, self.weights, strict=True)
        ]


def start_network(
    settings: Settings, X: np.ndarray, y: np.ndarray, targets: Targets, seed: int
) -> Start:
    if settings.builder is DNN:
        return _start_dnn(settings, X.shape[1], targets, seed)

    from hpsearch import keras_side

    with keras_side.seeded(seed):
        model = _call_builder(settings, _meta(X, y, targets))
        n_outputs = keras_side.count_outputs(model, X)
    keras_side.ensure_compiled(model, settings.compiling, passed_on=settings.arguments)
    network, why_not = keras_side.read_model(model)
    return Start(
        model.get_weights(),
        n_outputs,
        network,
        model,
        why_not,
        keras_side.link_of(model),
    )


def _start_dnn(settings: Settings, n_inputs: int, targets: Targets, seed: int) -> Start:
    stated = settings.arguments
    arguments = DEFAULTS | {"input_dim": n_inputs} | targets.dnn_defaults(stated) | stated
    refuse(
        [*dnn_arguments.combination_problems(arguments), *_misfits(arguments, n_inputs, targets)]
    )
    smoothing = float(settings.options.label_smoothing)
    network, keras_parts = describe(arguments, settings.optimizer_settings, smoothing)
    if smoothing and network.loss.name not in dnn_arguments.OUTPUT_OF_LOSS:
        raise InputError(
            f"label_smoothing needs a cross-entropy by name, not loss={arguments['loss']!r}."
        )

    start = Start(engine.initial_weights(network, seed), network.widths[-1], network)
    if keras_parts := keras_parts | settings.beside_optimizer:
        from hpsearch import keras_side

        with keras_side.seeded(seed):
            start.model = keras_side.build_model(network, compile=False)
        keras_side.compile_model(start.model, network, keras_parts)
        read, start.needs_keras = keras_side.read_model(start.model)
        start.network = read or network
    return start


def _misfits(arguments: dict[str, Any], n_inputs: int, targets: Targets) -> list[str]:
    problems = []
    if arguments["input_dim"] != n_inputs:
        problems.append(
            f"input_dim={arguments['input_dim']}, but X has {n_inputs} columns. Leave it out."
        )
    output = arguments["activation_out"]
    if isinstance(targets, Labels) and str(output).lower() not in ("sigmoid", "softmax"):
        problems.append(f"A classifier's activation_out is 'sigmoid' or 'softmax', not {output!r}.")
    return problems


def _call_builder(settings: Settings, meta: dict[str, Any]) -> Any:
    from hpsearch import keras_side

    if is_keras_model(settings.builder):
        return keras_side.copy_model(settings.builder)
    signature = signature_of(settings.builder)
    supplied: dict[str, Any] = {}
    if signature.takes("meta"):
        supplied["meta"] = meta
    if signature.takes("params"):
        supplied["params"] = dict(settings.params)
    if signature.takes("compile_kwargs"):
        supplied["compile_kwargs"] = keras_side.compile_kwargs(settings.compiling)
    if signature.requires("input_dim"):
        supplied["input_dim"] = meta["n_features_in_"]
    return settings.builder(**(supplied | settings.arguments))


def _meta(X: np.ndarray, y: np.ndarray, targets: Targets) -> dict[str, Any]:
    """What SciKeras tells a builder about the data."""
    return {
        "n_features_in_": X.shape[1],
        "X_shape_": X.shape,
        "X_dtype_": X.dtype,
        "y_dtype_": y.dtype,
        "y_ndim_": y.ndim,
        "n_outputs_expected_": 1,
        **targets.meta(),
    }
