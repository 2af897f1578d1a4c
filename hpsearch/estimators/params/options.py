"""The wrappers' own parameters: how to train, whatever the network."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hpsearch.description import SCHEDULES
from hpsearch.estimators.params import domains as rules
from hpsearch.estimators.params.domains import AUTO, FLAG, NONE, Rule, is_whole, one_of, whole


@dataclass(frozen=True)
class Options:
    epochs: Any = "auto"
    epoch_scale: float = 1.0
    batch_size: Any = "auto"
    shuffle: bool = True
    lr_schedule: str = "auto"
    warmup: Any = "auto"
    patience: Any = "auto"
    min_delta: float = 0.0
    validation_split: Any = "auto"
    validation_rows: str = "random"
    scale_inputs: Any = "auto"
    scale_target: Any = "auto"
    class_weight: Any = None
    label_smoothing: float = 0.0
    random_state: Any = None
    warm_start: bool = False
    verbose: Any = 0
    engine: str = "auto"


OPTION_DEFAULTS = {field.name: field.default for field in fields(Options)}
# SciKeras has these too. It would hand any other name to the builder.
SCIKERAS_OPTIONS = frozenset(
    {"epochs", "batch_size", "shuffle", "validation_split", "class_weight", "verbose"}
    | {"random_state", "warm_start"}
)

_ALL_ROWS = Rule("-1 for all rows", lambda value: is_whole(value) and value == -1)
_CLASS_WEIGHTS = Rule(
    "a dict from label to a weight from 0",
    lambda value: isinstance(value, dict) and all(map(rules.NOT_NEGATIVE.accepts, value.values())),
)
_RANDOM_STATE = Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
OPTION_RULES = {
    "epochs": whole(0) | AUTO,
    "epoch_scale": rules.POSITIVE,
    "batch_size": whole(1) | _ALL_ROWS | AUTO | NONE,
    "shuffle": FLAG,
    "lr_schedule": one_of(*SCHEDULES, "auto"),
    "warmup": rules.FRACTION | AUTO,
    "patience": whole(0) | one_of("auto", "none") | NONE,
    "min_delta": rules.NOT_NEGATIVE,
    "validation_split": rules.FRACTION | AUTO | NONE,
    "validation_rows": one_of("random", "last"),
    "scale_inputs": FLAG | AUTO,
    "scale_target": FLAG | AUTO,
    "class_weight": one_of("balanced", "none") | _CLASS_WEIGHTS | NONE,
    "label_smoothing": rules.FRACTION,
    "random_state": whole(0) | _RANDOM_STATE | NONE,
    "warm_start": FLAG,
    "verbose": whole(0) | FLAG | AUTO,
    "engine": one_of("auto", "compiled", "keras"),
}


def read_options(values: dict[str, Any]) -> Options:
    """Valid values as options. "none" is None, since TOML has no null."""
    nones = [name for name, value in values.items() if isinstance(value, str) and value == "none"]
    read: dict[str, Any] = values | dict.fromkeys(nones)
    return Options(**read)
