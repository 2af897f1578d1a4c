"""The wrappers' own hyperparameters: how to train, whatever the network.

The functions work out what "auto" means. Whatever the user gives is taken literally.
"""

# ruff: noqa: RUF009  # `param` makes a dataclass field

from dataclasses import dataclass
from math import log2
from typing import Any

import numpy as np

from hpsearch.description import REGULARIZATION_SCHEDULES, SCHEDULES, EarlyStopping, Training
from hpsearch.estimators.params.declaration import DeclaredParams, EstimatorType, param
from hpsearch.estimators.params.domains import (
    AUTO,
    FLAG,
    FRACTION,
    NONE,
    NOT_NEGATIVE,
    OFF,
    POSITIVE,
    Domain,
    is_auto,
    is_whole,
    number,
    one_of,
    whole,
)

_ALL_ROWS = Domain("-1 for all rows", lambda value: is_whole(value) and value == -1)
_CLASS_WEIGHTS = Domain(
    "a dict from label to a weight from 0",
    lambda value: isinstance(value, dict) and all(map(NOT_NEGATIVE.contains, value.values())),
)
SHARE = number("a number above 0, and at most 1", lambda value: 0 < value <= 1)
_RANDOM_STATE = Domain("a RandomState", lambda value: isinstance(value, np.random.RandomState))
KERAS_BATCH_SIZE = 32
VALIDATION_SPLIT = 0.1
MIN_ROWS_TO_SPLIT = 100
WARMUP = 0.05
FEW_EPOCHS = 4
MAX_EPOCHS = 1000  # when early stopping is to decide


@dataclass(frozen=True)
class TrainingOptions(DeclaredParams):
    """A parameter is declared inactive only if no argument of `fit` could make it active."""

    epochs: int | str = param("auto", whole(0) | AUTO, "The most passes over the rows.")
    epoch_scale: float = param(
        1.0,
        POSITIVE,
        "A factor on the automatic number of epochs.",
        inactive=lambda options: not options.has_automatic_length or bool(options.row_visits),
    )
    row_visits: int | None = param(
        None,
        whole(1) | NONE,
        "The rows to train on over all automatic epochs. Fewer than the table has are a sample.",
        inactive=lambda options: not options.has_automatic_length,
    )
    stop_at: float = param(
        1.0, SHARE, "The share of the epochs after which training stops. Schedules span them all."
    )
    batch_size: int | str | None = param(
        "auto", whole(1) | _ALL_ROWS | AUTO | NONE, "The rows per gradient step."
    )
    batch_scale: float = param(
        1.0,
        POSITIVE,
        "A factor on the automatic batch size.",
        inactive=lambda options: not is_auto(options.batch_size),
    )
    shuffle: bool = param(True, FLAG, "Whether each epoch takes the rows in a new order.")
    lr_schedule: str = param(
        "auto", one_of(*SCHEDULES, "auto"), "How the learning rate changes during training."
    )
    warmup: float | str = param(
        "auto",
        FRACTION | AUTO,
        "The share of a cosine schedule in which the rate rises from zero.",
        inactive=lambda options: options.schedule() == "constant",
    )
    regularization_schedule: str = param(
        "constant",
        one_of(*REGULARIZATION_SCHEDULES),
        'With "flat_cosine", dropout and weight decay fall to zero over the second half.',
    )
    weight_averaging: float = param(
        0.0,
        FRACTION,
        "Above 0, the result is a moving average of the weights over about this share of training.",
        inactive=lambda options: options.stops_early,
    )
    patience: int | str | None = param(
        "auto",
        whole(0) | AUTO | OFF,
        "The epochs without a lower validation loss after which training stops.",
    )
    min_delta: float = param(
        0.0,
        NOT_NEGATIVE,
        "The least fall of the validation loss that counts.",
        inactive=lambda options: not options.stops_early,
    )
    validation_split: float | str | None = param(
        "auto", FRACTION | AUTO | NONE, "The share of the rows that forms the validation set."
    )
    validation_rows: str = param(
        "random", one_of("random", "last"), "Which rows form the validation set."
    )
    scale_inputs: bool | str = param("auto", FLAG | AUTO, "Whether to standardise the columns.")
    scale_target: bool | str = param(
        "auto", FLAG | AUTO, "Whether to standardise the targets.", only="regressor"
    )
    log_target: bool = param(
        False,
        FLAG,
        "Whether to learn the targets' logarithm, or log(1 + y) if any is zero.",
        only="regressor",
    )
    class_weight: dict[Any, float] | str | None = param(
        None,
        one_of("balanced") | _CLASS_WEIGHTS | OFF,
        "A factor on the weights of each class's rows.",
        only="classifier",
    )
    label_smoothing: float = param(
        0.0, FRACTION, "As in Keras's cross-entropies, for `DNN`.", only="classifier"
    )
    multilabel: bool | str = param(
        "auto",
        FLAG | AUTO,
        "Whether a row of zeros and ones in `y` may hold any number of ones.",
        only="classifier",
    )
    random_state: int | np.random.RandomState | None = param(
        None,
        whole(0) | _RANDOM_STATE | NONE,
        "The seed of the weights, the validation set, the shuffles and the dropout.",
    )
    warm_start: bool = param(
        False, FLAG, "Whether to go on from the last fit's weights, optimizer state and scaling."
    )
    verbose: int | str = param(0, whole(0) | FLAG | AUTO, "Above 0, each epoch's figures print.")
    engine: str = param("auto", one_of("auto", "compiled", "keras"), "What trains the network.")

    @classmethod
    def names_for(cls, estimator_type: EstimatorType) -> list[str]:
        return [
            name for name, each in cls.declarations().items() if each.only in (None, estimator_type)
        ]

    @property
    def has_automatic_length(self) -> bool:
        return is_auto(self.epochs) and not self.trains_until_stopped()

    @property
    def stops_early(self) -> bool:
        if not is_auto(self.patience):
            return self.patience is not None
        return is_auto(self.epochs) and self.stop_at == 1 and not self.weight_averaging

    def schedule(self, user_stops: bool = False, user_sets_rate: bool = False) -> str:
        """The flags tell what the user's callbacks or optimizer already do."""
        if not is_auto(self.lr_schedule):
            return self.lr_schedule
        overruled = is_whole(self.patience) or user_stops or user_sets_rate
        return "cosine" if is_auto(self.epochs) and not overruled else "constant"

    def trains_until_stopped(self, user_stops: bool = False) -> bool:
        """Whether a stopping rule that the user gave is all that decides the length."""
        has_rule = is_whole(self.patience) or user_stops
        return is_auto(self.epochs) and has_rule and self.schedule(user_stops) == "constant"


def validation_share(options: TrainingOptions, n_rows: int) -> float:
    """The share of the rows to keep out of training, when no validation data is given."""
    if not is_auto(options.validation_split):
        return float(options.validation_split or 0)
    too_few = is_auto(options.patience) and n_rows < MIN_ROWS_TO_SPLIT
    return VALIDATION_SPLIT if options.stops_early and not too_few else 0.0


def plan_training(
    options: TrainingOptions,
    n_rows: int,
    seed: int = 0,
    validates: bool = True,
    user_stops: bool = False,
    user_sets_rate: bool = False,
) -> Training:
    """`user_stops` and `user_sets_rate` tell what the user's callbacks or optimizer already do."""
    schedule = options.schedule(user_stops, user_sets_rate)
    warmup = options.warmup
    if is_auto(warmup):
        warmup = WARMUP if is_auto(options.lr_schedule) else 0.0

    if not is_auto(options.epochs):
        epochs = int(options.epochs)
    elif options.trains_until_stopped(user_stops):
        epochs = MAX_EPOCHS
    elif options.row_visits:
        epochs = max(1, round(options.row_visits / n_rows))
    else:
        epochs = max(1, round(_epochs(n_rows) * options.epoch_scale))

    stopping = None
    if validates and is_whole(options.patience):
        stopping = EarlyStopping(int(options.patience or 0), options.min_delta)
    elif validates and options.stops_early and not user_stops:
        # Generous, because a decaying rate makes its gains late.
        stopping = EarlyStopping(max(10, epochs // 2), options.min_delta)

    return Training(
        epochs=epochs,
        batch_size=_batch_size(options, n_rows),
        shuffle=options.shuffle,
        schedule=schedule,
        warmup=float(warmup) if schedule == "cosine" else 0.0,
        stopping=stopping,
        seed=seed,
        regularization_schedule=options.regularization_schedule,
        weight_averaging=0.0 if stopping else options.weight_averaging,
        stop_at=options.stop_at,
    )


def rows_to_visit(options: TrainingOptions, n_rows: int) -> int:
    """Epochs are whole, so a few of them make up `row_visits` by leaving rows out."""
    if not (options.row_visits and options.has_automatic_length):
        return n_rows
    epochs = plan_training(options, n_rows).epochs
    return min(n_rows, options.row_visits // epochs) if epochs <= FEW_EPOCHS else n_rows


def _epochs(n_rows: int) -> float:
    """200 at 700 rows, 30 at 25,000, 4 at a million."""
    return min(max(200 * (n_rows / 700) ** -0.53, 3), 400)


def _batch_size(options: TrainingOptions, n_rows: int) -> int:
    size = options.batch_size
    if is_auto(size) and is_auto(options.epochs):  # a power of two: 32 at 700 rows, 256 at 25,000
        size = min(max(2 ** round(log2(32 * (n_rows / 700) ** 0.58)), 32), 1024)
    elif is_auto(size) or size is None:
        size = KERAS_BATCH_SIZE
    if is_auto(options.batch_size):
        size = max(1, round(int(size) * options.batch_scale))
    return n_rows if size == -1 else min(int(size), n_rows)
