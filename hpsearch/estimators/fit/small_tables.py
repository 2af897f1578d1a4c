"""Automatic training on a small table, where one validation set is too noisy to decide anything.

Short trial fits on a few folds choose the number of epochs. A second round, trained as the final
fit will be, shows how far its outputs should be trusted. They are shrunk towards a constant
prediction by that factor, which goes into the output layer's weights. Inputs are clipped too.
"""

from dataclasses import replace
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, log_softmax, logit

from hpsearch import engine
from hpsearch.description import Activation, EarlyStopping, Network
from hpsearch.estimators.fit.backends import TrainingInputs, TrainingResult, train
from hpsearch.estimators.fit.data import (
    Scaling,
    split_rows,
    standardise,
    validation_folds,
    validation_mask,
)
from hpsearch.estimators.params.config import FitConfig

MAX_ROWS = 3000
N_FOLDS = 5
ENOUGH_VALIDATION_ROWS = 400  # no more folds are trained once they have held this many
TRIAL_PATIENCE = 15
# Calibration shrinks the outputs by one of these. Zero would lose their order.
FACTORS = np.linspace(0.01, 1, 34)
# A factor costs this much log likelihood, times its square root. A few rows can show a small gain
# by chance, and the penalty then keeps the predictions near a constant.
FACTOR_PENALTY = 12.0
TRUSTED = 0.87  # a factor above this shows no overconfidence
EXTRAPOLATION = 1.5  # how far a regressor follows a column, as a multiple of its training range
_TINY = 1e-12

TrialFold = tuple[engine.Rows, engine.Rows]  # the rows to train on, and the validation set


class Shrinkage(NamedTuple):
    cost: float  # the negative log likelihood of the validation sets, plus the penalty
    factor: float


def with_clipping(scaling: Scaling, X: np.ndarray, classifies: bool) -> Scaling:
    """Limit the inputs, since a value far outside a few rows' range gives a wild prediction."""
    clip = np.full(X.shape[1], max(3.0, sqrt(len(X)) / 5))
    if not classifies:  # a target may follow a long tail, and a trend may go on for a while
        clip = EXTRAPOLATION * np.maximum(clip, np.abs(standardise(X, scaling)).max(axis=0))
    return scaling._replace(clip=clip)


def train_cross_validated(
    final: TrainingInputs,
    config: FitConfig,
    rows: engine.Rows,
    strata: np.ndarray,
    groups: np.ndarray | None,
) -> TrainingResult:
    """Train `final` for a length chosen on all the `rows`, and calibrate the result."""
    folds = _folds(final, config, rows, strata, groups)
    network = final.initial.network
    if not folds or network is None:
        return train(final, config)
    quiet = replace(config, options=replace(config.options, verbose=0))

    def lasting(epochs: int) -> TrainingInputs:
        return replace(final, training=replace(final.training, epochs=epochs, stopping=None))

    epochs = _choose_epochs(final, quiet, folds)
    if (link := _link(network)) is None:
        return train(lasting(epochs), config)
    constant = _logits(np.average(rows.y, axis=0, weights=rows.weight), link)
    held = engine.Rows(*map(np.concatenate, zip(*(held for _, held in folds), strict=True)))

    def calibration(epochs: int) -> Shrinkage:
        outputs = []
        for trained, validation in folds:
            result = train(replace(lasting(epochs), rows=trained, validation=None), quiet)
            outputs.append(network.predict(result.weights, validation.X))
        return _calibrate(_logits(np.concatenate(outputs), link), constant, held, link)

    # A network that shows no overconfidence may repay longer training than the trials found.
    best = calibration(epochs)
    while best.factor > TRUSTED and epochs < final.training.epochs:
        longer = min(3 * epochs, final.training.epochs)
        if (tried := calibration(longer)).cost >= best.cost:
            break
        epochs, best = longer, tried

    result = train(lasting(epochs), config)
    *hidden, kernel, bias = result.weights
    bias = (best.factor * bias + (1 - best.factor) * constant).astype(bias.dtype)
    return replace(result, weights=[*hidden, best.factor * kernel, bias])


def _folds(
    final: TrainingInputs,
    config: FitConfig,
    rows: engine.Rows,
    strata: np.ndarray,
    groups: np.ndarray | None,
) -> list[TrialFold]:
    counted = rows.weight > 0
    rows = engine.Rows(*(part[counted] for part in rows))
    strata, groups = strata[counted], None if groups is None else groups[counted]
    if config.options.validation_rows == "last":  # no trial may train on later rows
        masks = [validation_mask(strata, groups, 1 / N_FOLDS, last=True, seed=0)]
    else:
        masks = validation_folds(strata, groups, N_FOLDS, final.training.seed)
    needed = ceil(N_FOLDS * ENOUGH_VALIDATION_ROWS / len(strata))
    return [split_rows(rows, mask) for mask in masks[:needed] if mask.any()]


def _choose_epochs(final: TrainingInputs, config: FitConfig, folds: list[TrialFold]) -> int:
    stopping = EarlyStopping(TRIAL_PATIENCE, config.options.min_delta)
    trial = replace(final.training, schedule="constant", warmup=0.0, stopping=stopping)
    best = [
        train(replace(final, training=trial, rows=rows, validation=held), config).kept_epoch + 1
        for rows, held in folds
    ]
    # A cosine schedule's rate is on average half of its peak.
    stretch = 2 if final.training.schedule == "cosine" else 1
    return min(final.training.epochs, round(stretch * float(np.median(best))))


def _link(network: Network) -> str | None:
    """The output activation, if the loss is the log likelihood that goes with it."""
    last = network.layers[-1]
    link = last.name if isinstance(last, Activation) else "linear"
    pairs = {
        "binary_crossentropy": "sigmoid",
        "categorical_crossentropy": "softmax",
        "mse": "linear",
    }
    return link if pairs.get(network.loss.name) == link else None


def _logits(outputs: np.ndarray, link: str) -> np.ndarray:
    if link == "linear":
        return outputs
    probabilities = outputs.clip(_TINY, 1 - _TINY)
    return logit(probabilities) if link == "sigmoid" else np.log(probabilities)


def _calibrate(logits: np.ndarray, constant: np.ndarray, held: engine.Rows, link: str) -> Shrinkage:
    def negative_log_likelihood(factor: float) -> float:
        z, y = constant + factor * (logits - constant), held.y
        if link == "softmax":
            losses = -y * log_softmax(z, axis=1)
        elif link == "sigmoid":
            losses = -y * log_expit(z) - (1 - y) * log_expit(-z)
        else:
            losses = (z - y) ** 2
        mean = np.average(losses.sum(axis=1), weights=held.weight)
        # A regression's errors are taken as normal, with the variance that they show.
        return len(y) * (np.log(mean + _TINY) / 2 if link == "linear" else mean)

    return min(
        Shrinkage(negative_log_likelihood(factor) + FACTOR_PENALTY * sqrt(factor), factor)
        for factor in FACTORS.tolist()
    )
