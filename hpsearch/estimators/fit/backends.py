"""Choosing between the compiled engine and Keras, and training on either."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from hpsearch import engine
from hpsearch.description import Network, Training
from hpsearch.engine import Snapshots
from hpsearch.errors import InputError, TooLarge
from hpsearch.estimators.params.auto import plan_training, validation_share
from hpsearch.estimators.params.builders import InitialNetwork
from hpsearch.estimators.params.config import TYPICAL_ROWS, FitConfig

MAX_BATCH_VALUES = 500_000_000  # the outputs of all layers for one batch


@dataclass(frozen=True)
class TrainingInputs:
    """All that either engine needs for one run of epochs."""

    initial: InitialNetwork
    training: Training
    rows: engine.Rows
    validation: engine.Rows | None
    callbacks: list[Any]
    target_kind: str
    optimizer_state: dict[str, Any] | None  # of the fit before, in a warm start
    epochs_done: int  # by the fits before
    in_user_units: Callable[[Any], Any]  # from the Keras model to the one that callbacks see
    snapshots: Sequence[float] = ()  # the values of `stop_at` whose weights to keep


@dataclass(frozen=True)
class TrainingResult:
    engine: str
    weights: list[np.ndarray]
    history: dict[str, list[float]]
    optimizer_state: dict[str, Any] | None
    kept_epoch: int
    stopped_early: bool
    snapshots: Snapshots = field(default_factory=dict)
    cut_short: bool = False


def plan(
    config: FitConfig, model: Any, n_rows: int, seed: int, validates: bool
) -> tuple[Training, list[Any]]:
    """The training and the user's callbacks. `model` is the Keras model, if there is one."""
    if not config.callbacks and model is None:
        return plan_training(config.options, n_rows, seed, validates=validates), []

    from hpsearch import keras_side

    callbacks = keras_side.make_callbacks(config.callbacks)
    training = plan_training(
        config.options,
        n_rows,
        seed,
        validates=validates,
        user_stops=keras_side.stops_early(callbacks),
        user_sets_rate=keras_side.may_set_rate(model, callbacks),
    )
    return training, callbacks


def trains_without_keras(config: FitConfig) -> bool:
    """Whether a fit on a typical table would run compiled, and build no Keras model."""
    if config.options.engine == "keras":
        return False
    network = config.builder.preview(config.options, config.estimator_type == "classifier")
    if network is None:
        return False
    validates = config.validation_data is not None or bool(
        validation_share(config.options, TYPICAL_ROWS)
    )
    try:
        training, callbacks = plan(config, None, TYPICAL_ROWS, 0, validates)
    except InputError:  # which `fit` will report
        return False
    return _for_compiled_engine(config, network, training, callbacks, validates)[1] is None


def train(inputs: TrainingInputs, config: FitConfig) -> TrainingResult:
    may_stop = inputs.training.stopping is not None
    if inputs.callbacks:
        from hpsearch import keras_side

        may_stop = may_stop or keras_side.stops_early(inputs.callbacks)
    if may_stop and inputs.snapshots:
        raise InputError(
            "Snapshots and early stopping both choose how long to train. Give patience=None and no "
            "EarlyStopping callback, or take no snapshots."
        )
    result = _train_on_either(inputs, config)
    is_constant = inputs.training.schedule == "constant"
    return replace(result, cut_short=may_stop and is_constant and not result.stopped_early)


def _train_on_either(inputs: TrainingInputs, config: FitConfig) -> TrainingResult:
    network, why_not = inputs.initial.network, inputs.initial.needs_keras
    if network is not None:
        _check_batch(network, inputs.training.batch_size)
    if config.options.engine == "keras":
        return _train_on_keras(inputs, config)
    if network is not None and why_not is None:
        training, why_not = _for_compiled_engine(
            config, network, inputs.training, inputs.callbacks, inputs.validation is not None
        )
        if why_not is None:
            return _train_compiled(replace(inputs, training=training), network, config)
    if config.options.engine == "compiled":
        raise InputError(
            f"The compiled engine cannot train this model: {why_not}. Use engine='auto'."
        )
    _warn_once(f"Training on Keras, which is slower: {why_not}.")
    return _train_on_keras(inputs, config)


def _check_batch(network: Network, batch_size: int) -> None:
    if (count := batch_size * sum(network.widths)) > MAX_BATCH_VALUES:
        raise TooLarge(
            f"A batch of {batch_size:,} rows takes {count:,} values in this network, and the "
            f"limit is {MAX_BATCH_VALUES:,}. Use a smaller batch_size."
        )


@cache
def _warn_once(line: str) -> None:
    logging.getLogger("hpsearch").warning(line)


def _for_compiled_engine(
    config: FitConfig, network: Network, training: Training, callbacks: list[Any], validates: bool
) -> tuple[Training, str | None]:
    """The training with the user's callbacks read into it, and why it needs Keras, if it does."""
    if config.keras_fit:
        return training, f"fit is given {', '.join(config.keras_fit)}"
    if (why_not := engine.unsupported(network)) or not callbacks:
        return training, why_not

    from hpsearch import keras_side

    return keras_side.read_callbacks(callbacks, network, training, validates)


def _train_compiled(inputs: TrainingInputs, network: Network, config: FitConfig) -> TrainingResult:
    training, weights, before = inputs.training, inputs.initial.weights, inputs.optimizer_state
    if training.epochs == 0:
        return TrainingResult(
            "compiled",
            weights,
            {},
            before,
            -1,
            False,
            dict.fromkeys(inputs.snapshots, (weights, 0)),
        )
    rule, state = network.optimizer.rule, None
    if before and before.get("rule") == rule:
        state = engine.OptimizerState(before["step"], before["slots"])
    trained = engine.train(
        network, training, weights, inputs.rows, inputs.validation, state, inputs.snapshots
    )
    if inputs.callbacks and training.stopping:
        from hpsearch import keras_side

        (callback,) = inputs.callbacks
        keras_side.report_to(callback, training.stopping, trained.history, trained.stopped_early)
    if config.options.verbose:
        _print_history(trained.history, training.epochs)
    step, slots = trained.optimizer_state
    return TrainingResult(
        "compiled",
        trained.weights,
        trained.history,
        {"rule": rule, "step": int(step), "slots": slots},
        trained.kept_epoch,
        trained.stopped_early,
        trained.snapshots,
    )


def _print_history(history: dict[str, list[float]], epochs: int) -> None:
    for epoch, values in enumerate(zip(*history.values(), strict=True), start=1):
        figures = (f"{key}: {value:.4f}" for key, value in zip(history, values, strict=True))
        print(f"Epoch {epoch}/{epochs}", *figures, sep=" - ")


def _train_on_keras(inputs: TrainingInputs, config: FitConfig) -> TrainingResult:
    from hpsearch import keras_side

    initial, training = inputs.initial, inputs.training
    # A model that is built here is let go afterwards, with its traced graphs.
    model = initial.model
    if model is None and initial.network is not None:
        with keras_side.seeded(training.seed):
            model = keras_side.build_model(initial.network)
    model.set_weights(initial.weights)
    rows, validation = inputs.rows, inputs.validation
    if (
        inputs.target_kind != "numbers"
        and initial.n_outputs > 1
        and keras_side.takes_class_numbers(model, inputs.target_kind == "labels")
    ):
        rows, validation = _with_class_numbers(rows), validation and _with_class_numbers(validation)
    # Epoch by epoch, a callback such as a rate scheduler needs the count to go on.
    first_epoch = inputs.epochs_done if training.epochs == 1 else 0
    trained = keras_side.train(
        model,
        initial.network,
        training,
        rows,
        validation,
        inputs.optimizer_state,
        inputs.callbacks,
        inputs.in_user_units(model) if inputs.callbacks else model,
        inputs.snapshots,
        **{"verbose": config.options.verbose, "initial_epoch": first_epoch} | config.keras_fit,
    )
    return TrainingResult("keras", model.get_weights(), *trained)


def _with_class_numbers(rows: engine.Rows) -> engine.Rows:
    return rows._replace(y=rows.y.argmax(axis=1, keepdims=True))
