"""Choosing between the compiled engine and Keras, and training on either."""

import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from hpsearch import engine
from hpsearch.description import Network, Training
from hpsearch.engine import Snapshots
from hpsearch.errors import InputError, TooLarge
from hpsearch.estimators.lazy_keras import keras_side
from hpsearch.estimators.params.builders import DNNBuilder, InitialNetwork
from hpsearch.estimators.params.config import TYPICAL_ROWS, FitConfig
from hpsearch.estimators.params.options import plan_training, validation_share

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
    in_user_units: Callable[[Any], Any]  # wraps the Keras model for the user's callbacks
    snapshots: Sequence[float] = ()  # the values of `stop_at` whose weights to keep

    @property
    def first_epoch(self) -> int:
        """In `partial_fit` the count goes on, since a rate scheduler reads it."""
        return self.epochs_done if self.training.epochs == 1 else 0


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
    warnings: Sequence[str] = ()


def plan(
    config: FitConfig, model: Any, n_rows: int, seed: int, validates: bool
) -> tuple[Training, list[Any]]:
    """The training and the user's callbacks. `model` is the Keras model, if there is one."""
    callbacks = keras_side.make_callbacks(config.callbacks) if config.callbacks else []
    stops = bool(callbacks) and keras_side.stops_early(callbacks)
    sets_rate = bool(callbacks or model is not None) and keras_side.may_set_rate(model, callbacks)
    return plan_training(config.options, n_rows, seed, validates, stops, sets_rate), callbacks


def trains_without_keras(config: FitConfig, network: Network | None = None) -> bool:
    """Whether a fit on a typical table would run compiled, and need no Keras model.

    For a user's builder that is known only from the `network` that it made.
    """
    if isinstance(config.builder, DNNBuilder):
        network = config.builder.preview(config.options, config.estimator_type == "classifier")
    if network is None or config.options.engine == "keras":
        return False
    validates = config.validation_data is not None or bool(
        validation_share(config.options, TYPICAL_ROWS)
    )
    try:
        training, callbacks = plan(config, None, TYPICAL_ROWS, 0, validates)
    except InputError:  # which `fit` will report
        return False
    _, runs_callbacks, why_not = _for_compiled_engine(
        config, network, training, callbacks, validates
    )
    return why_not is None and not runs_callbacks


def train(inputs: TrainingInputs, config: FitConfig) -> TrainingResult:
    if inputs.snapshots and _may_stop(inputs.training, inputs.callbacks):
        raise InputError(
            "Snapshots and early stopping both choose how long to train. Give patience=None and no "
            "EarlyStopping callback, or take no snapshots."
        )
    result = _train_on_either(inputs, config)
    blind = []
    if inputs.callbacks and result.history:
        blind = keras_side.blind_callbacks(inputs.callbacks, result.history)
    problems = [
        f"{type(each).__name__} watches {each.monitor!r}, which is not measured, so it never "
        f"acts. Give it one of {', '.join(result.history)} as its monitor."
        for each in blind
    ]
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    may_stop = _may_stop(inputs.training, [each for each in inputs.callbacks if each not in blind])
    cut_short = may_stop and inputs.training.schedule == "constant" and not result.stopped_early
    return replace(result, cut_short=cut_short, warnings=problems)


def _may_stop(training: Training, callbacks: list[Any]) -> bool:
    return training.stopping is not None or bool(callbacks and keras_side.stops_early(callbacks))


def _train_on_either(inputs: TrainingInputs, config: FitConfig) -> TrainingResult:
    network, why_not = inputs.initial.network, inputs.initial.needs_keras
    training, wanted = inputs.training, config.options.engine
    if network is not None:
        _check_batch(network, training.batch_size)
    if network is not None and why_not is None and wanted != "keras":
        training, runs_callbacks, why_not = _for_compiled_engine(
            config, network, training, inputs.callbacks, inputs.validation is not None
        )
    if why_not and wanted == "compiled":
        raise InputError(
            f"The compiled engine cannot train this model: {why_not}. Use engine='auto'."
        )
    if why_not and wanted == "auto":
        _warn_once(f"Training on Keras, which is slower: {why_not}.")
    used = "keras" if why_not or wanted == "keras" else "compiled"
    if training.epochs == 0:
        weights = inputs.initial.weights
        snapshots = dict.fromkeys(inputs.snapshots, (weights, 0))
        return TrainingResult(used, weights, {}, inputs.optimizer_state, -1, False, snapshots)
    if network is None or used == "keras":
        return _train_on_keras(inputs, config)
    return _train_compiled(replace(inputs, training=training), network, config, runs_callbacks)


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
) -> tuple[Training, bool, str | None]:
    """The training with the user's callbacks read into it, whether they must be called between
    epochs, and why the fit needs Keras, if it does."""
    if config.keras_fit:
        return training, False, f"fit is given {', '.join(config.keras_fit)}"
    if network.optimizer.schedule and training.schedule != "constant":
        return training, False, "both the optimizer's schedule and lr_schedule set the rate"
    if (why_not := engine.unsupported(network)) or not callbacks:
        return training, False, why_not

    return keras_side.read_callbacks(callbacks, network, training, validates)


def _train_compiled(
    inputs: TrainingInputs, network: Network, config: FitConfig, runs_callbacks: bool
) -> TrainingResult:
    training, weights, before = inputs.training, inputs.initial.weights, inputs.optimizer_state
    rule, state = network.optimizer.rule, None
    rate = first_rate = network.optimizer.learning_rate
    if before and before.get("rule") == rule:
        state = engine.OptimizerState(before["step"], before["slots"])
        if before.get("first_rate") == first_rate:  # a rate that a callback lowered stays low
            rate = before["rate"]
            network = replace(network, optimizer=replace(network.optimizer, learning_rate=rate))
    rows = inputs.rows, inputs.validation
    run = partial(engine.train, network, training, weights, *rows, state, inputs.snapshots)
    if runs_callbacks:
        shown = _keras_model(inputs), network, inputs.in_user_units
        observer = keras_side.BetweenEpochs(inputs.callbacks, *shown, inputs.first_epoch)
        with observer.training(continuing=before is not None):
            trained = observer.finish(run(observer))
        rate = rate if observer.rate is None else observer.rate
    else:
        trained = run()
        if inputs.callbacks:
            outcome = training.stopping, trained.history, trained.stopped_early
            keras_side.report_to(inputs.callbacks, *outcome)
    if config.options.verbose:
        _print_history(trained.history, training.epochs)
    step, slots = trained.optimizer_state
    return TrainingResult(
        "compiled",
        trained.weights,
        trained.history,
        {"rule": rule, "step": int(step), "slots": slots, "first_rate": first_rate, "rate": rate},
        trained.kept_epoch,
        trained.stopped_early,
        trained.snapshots,
    )


def _print_history(history: dict[str, list[float]], epochs: int) -> None:
    for epoch, values in enumerate(zip(*history.values(), strict=True), start=1):
        figures = (f"{key}: {value:.4f}" for key, value in zip(history, values, strict=True))
        print(f"Epoch {epoch}/{epochs}", *figures, sep=" - ")


def _train_on_keras(inputs: TrainingInputs, config: FitConfig) -> TrainingResult:
    initial, training = inputs.initial, inputs.training
    model = _keras_model(inputs)
    rows, validation = inputs.rows, inputs.validation
    if (
        inputs.target_kind != "numbers"
        and initial.n_outputs > 1
        and keras_side.takes_class_numbers(model, inputs.target_kind == "labels")
    ):
        rows, validation = _with_class_numbers(rows), validation and _with_class_numbers(validation)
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
        **{"verbose": config.options.verbose, "initial_epoch": inputs.first_epoch}
        | config.keras_fit,
    )
    return TrainingResult("keras", model.get_weights(), *trained)


def _keras_model(inputs: TrainingInputs) -> Any:
    """The model to train, with its starting weights. One built here is dropped after the fit."""
    initial, model = inputs.initial, inputs.initial.model
    if model is None and initial.network is not None:
        with keras_side.seeded(inputs.training.seed):
            model = keras_side.build_model(initial.network)
    model.set_weights(initial.weights)
    return model


def _with_class_numbers(rows: engine.Rows) -> engine.Rows:
    return rows._replace(y=rows.y.argmax(axis=1, keepdims=True))
