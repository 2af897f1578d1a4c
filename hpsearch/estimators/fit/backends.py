"""Choosing between the two engines, and giving them one face."""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from hpsearch import engine
from hpsearch.description import Network, Training
from hpsearch.errors import InputError
from hpsearch.estimators.fit.targets import Labels, Targets
from hpsearch.estimators.limits import check_batch
from hpsearch.estimators.params.config import Settings
from hpsearch.estimators.starting import Start


@dataclass
class Job:
    start: Start
    training: Training
    rows: engine.Rows
    validation: engine.Rows | None
    callbacks: list[Any]
    optimizer_state: dict[str, Any] | None  # of the fit before, in a warm start
    targets: Targets
    first_epoch: int  # the number that Keras's callbacks are told


@dataclass
class Outcome:
    engine: str
    weights: list[np.ndarray]
    history: dict[str, list[float]]
    optimizer_state: dict[str, Any] | None
    kept_epoch: int
    stopped_early: bool
    model: Any = None


def train(job: Job, settings: Settings) -> Outcome:
    network, chosen = job.start.network, settings.options.engine
    if network is not None:
        check_batch(network, job.training.batch_size)
    if chosen != "keras":
        training, why_not = _for_compiled_engine(job, settings)
        if network is not None and why_not is None:
            return _train_compiled(replace(job, training=training), network, settings)
        if chosen == "compiled":
            raise InputError(
                f"The compiled engine cannot train this model: {why_not}. Use engine='auto'."
            )
        _say_once(f"Training on Keras, which is slower: {why_not}.")
    return _train_on_keras(job, settings)


@cache
def _say_once(line: str) -> None:
    logging.getLogger("hpsearch").warning(line)


def _for_compiled_engine(job: Job, settings: Settings) -> tuple[Training, str | None]:
    """The training with the user's callbacks read into it, and why that cannot be, if so."""
    network = job.start.network
    if network is None or job.start.needs_keras:
        return job.training, job.start.needs_keras
    if settings.keras_fit:
        return job.training, f"fit is given {', '.join(settings.keras_fit)}"
    if (why_not := engine.unsupported(network)) or not job.callbacks:
        return job.training, why_not

    from hpsearch import keras_side

    return keras_side.read_callbacks(
        job.callbacks, network, job.training, job.validation is not None
    )


def _train_compiled(job: Job, network: Network, settings: Settings) -> Outcome:
    if job.training.epochs == 0:
        return Outcome(
            "compiled", job.start.weights, {}, job.optimizer_state, -1, False, job.start.model
        )
    rule, before = network.optimizer.rule, job.optimizer_state
    state = None
    if before and before.get("rule") == rule:
        state = engine.OptimizerState(before["step"], before["slots"])
    trained = engine.train(
        network, job.training, job.start.weights, job.rows, job.validation, state
    )
    step, slots = trained.optimizer_state
    if job.callbacks and job.training.stopping:
        from hpsearch import keras_side

        (callback,) = job.callbacks
        keras_side.report_to(
            callback, job.training.stopping, trained.history, trained.stopped_early
        )
    if settings.options.verbose:
        _print_history(trained.history, job.training.epochs)
    return Outcome(
        "compiled",
        trained.weights,
        trained.history,
        {"rule": rule, "step": int(step), "slots": slots},
        trained.kept_epoch,
        trained.stopped_early,
        job.start.model,
    )


def _print_history(history: dict[str, list[float]], epochs: int) -> None:
    for epoch, values in enumerate(zip(*history.values(), strict=True), start=1):
        figures = (f"{key}: {value:.4f}" for key, value in zip(history, values, strict=True))
        print(f"Epoch {epoch}/{epochs}", *figures, sep=" - ")


def _train_on_keras(job: Job, settings: Settings) -> Outcome:
    from hpsearch import keras_side

    model = job.start.model
    if model is None and job.start.network is not None:
        with keras_side.seeded(job.training.seed):
            model = keras_side.build_model(job.start.network)
    model.set_weights(job.start.weights)
    rows, validation = job.rows, job.validation
    if (
        isinstance(job.targets, Labels)
        and job.start.n_outputs > 1
        and keras_side.takes_class_numbers(model, job.targets.kind == "labels")
    ):
        rows, validation = _numbered(rows), validation and _numbered(validation)
    trained = keras_side.train(
        model,
        job.training,
        rows,
        validation,
        job.optimizer_state,
        job.callbacks,
        **{"verbose": settings.options.verbose, "initial_epoch": job.first_epoch}
        | settings.keras_fit,
    )
    # A model that the description tells in full is let go, with its traced graphs.
    return Outcome("keras", model.get_weights(), *trained, model=job.start.model)


def _numbered(rows: engine.Rows) -> engine.Rows:
    return rows._replace(y=rows.y.argmax(axis=1, keepdims=True))
