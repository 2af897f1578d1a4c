"""Automatic training on a small table, where one validation set is too noisy to decide anything.

Short trial fits on a few folds choose the number of epochs. A second round, trained as the final
fit will be, shows how far its outputs should be trusted. They are shrunk towards a constant
prediction by that factor, which goes into the output layer's weights.
"""

from dataclasses import replace
from math import ceil, sqrt

import numpy as np
from scipy.special import log_expit, log_softmax, logit

from hpsearch import engine
from hpsearch.description import Activation, EarlyStopping, Network
from hpsearch.estimators.fit.backends import TrainingInputs, TrainingResult, train
from hpsearch.estimators.fit.data import split_rows, validation_folds, validation_mask
from hpsearch.estimators.params.config import FitConfig

MAX_ROWS = 3000
N_FOLDS = 5
ENOUGH_VALIDATION_ROWS = 400  # no more folds are trained once they have held this many
TRIAL_PATIENCE = 15
FACTORS = np.linspace(0.05, 1, 20)  # never zero, which would lose the order of the predictions
# The log likelihood that full trust must gain over a constant before it is preferred.
SCEPTICISM = 3.0
_TINY = 1e-12


def input_clip(n_rows: int, classifies: bool) -> float | None:
    """A value far outside a few rows' range would give a classifier certainty that it lacks."""
    return max(3.0, sqrt(n_rows) / 5) if classifies else None


def train_cross_validated(
    final: TrainingInputs,
    config: FitConfig,
    rows: engine.Rows,
    strata: np.ndarray,
    groups: np.ndarray | None,
) -> TrainingResult:
    """Train `final` for a length chosen on all the `rows`, and calibrate the result."""
    folds = _folds(final, config, rows, strata, groups)
    if not folds:
        return train(final, config)
    quiet = replace(config, options=replace(config.options, verbose=0))
    training = replace(final.training, epochs=_choose_epochs(final, quiet, folds), stopping=None)
    final = replace(final, training=training)
    result = train(final, config)

    network = final.initial.network
    if network is None or (link := _link(network)) is None:
        return result
    outputs = []
    for trained, held in folds:
        weights = train(replace(final, rows=trained, validation=None), quiet).weights
        outputs.append(engine.predict(network.layers, weights, held.X))
    held = engine.Rows(*map(np.concatenate, zip(*(held for _, held in folds), strict=True)))
    constant = _logits(np.average(rows.y, axis=0, weights=rows.weight), link)
    factor = _choose_factor(_logits(np.concatenate(outputs), link), constant, held, link)

    *hidden, kernel, bias = result.weights
    bias = (factor * bias + (1 - factor) * constant).astype(bias.dtype)
    return replace(result, weights=[*hidden, factor * kernel, bias])


def _folds(
    final: TrainingInputs,
    config: FitConfig,
    rows: engine.Rows,
    strata: np.ndarray,
    groups: np.ndarray | None,
) -> list[tuple[engine.Rows, engine.Rows]]:
    counted = rows.weight > 0
    rows = engine.Rows(*(part[counted] for part in rows))
    strata, groups = strata[counted], None if groups is None else groups[counted]
    if config.options.validation_rows == "last":  # no trial may train on later rows
        masks = [validation_mask(strata, groups, 1 / N_FOLDS, last=True, seed=0)]
    else:
        masks = validation_folds(strata, groups, N_FOLDS, final.training.seed)
    needed = ceil(N_FOLDS * ENOUGH_VALIDATION_ROWS / len(strata))
    return [split_rows(rows, mask) for mask in masks[:needed] if mask.any()]


def _choose_epochs(
    final: TrainingInputs, config: FitConfig, folds: list[tuple[engine.Rows, engine.Rows]]
) -> int:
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


def _choose_factor(logits: np.ndarray, constant: np.ndarray, held: engine.Rows, link: str) -> float:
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

    return float(
        min(FACTORS, key=lambda each: negative_log_likelihood(each) + SCEPTICISM * each**2)
    )
