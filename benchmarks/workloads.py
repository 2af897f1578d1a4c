"""The searches that every tool is given: the same candidates, folds and epochs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler, StratifiedKFold, train_test_split

from benchmarks.tables import TABLES
from hpsearch import TableEncoder, datasets, read_table

Params = dict[str, Any]

VALIDATION_SPLIT = 0.2
HIDDEN_LAYERS = 5
ENERGY_SPACE = {
    "init_mode": [None, "he_normal", "he_uniform"],
    "neurons": [50, 100, 150],
    "dropout_rate": [False, 0.3, 0.4],
    "activation": ["relu", "elu", "Leaky_relu"],
    "L2_regularizer": [True, False],
}
# All that scikit-learn's MLPClassifier can express of it.
PLAIN = {"init_mode": None, "dropout_rate": False, "activation": "relu"}


@dataclass(frozen=True)
class Workload:
    X: np.ndarray
    y: np.ndarray
    candidates: list[Params]
    epochs: int
    batch_size: int

    @property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return list(StratifiedKFold(2, shuffle=True, random_state=0).split(self.X, self.y))

    @property
    def grid(self) -> list[dict[str, list[Any]]]:
        return [{name: [value] for name, value in each.items()} for each in self.candidates]

    def flop(self, validation_split: float) -> float:
        """Of the matrix products alone: one for a validation row, and three for a training row,
        whose first layer needs only two."""
        total = 0.0
        for each in self.candidates:
            widths = [self.X.shape[1], *[each["neurons"]] * HIDDEN_LAYERS, 1]
            sizes = [inputs * units for inputs, units in pairwise(widths)]
            trained, watched = 3 * sum(sizes) - sizes[0], sum(sizes)
            total += (1 - validation_split) * trained + validation_split * watched
        return 2 * total * self.epochs * sum(len(train) for train, _ in self.folds)


def _prepared(frame: Any, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    y = np.unique(labels, return_inverse=True)[1]
    frame, _, y, _ = train_test_split(frame, y, test_size=0.2, stratify=y, random_state=0)
    return TableEncoder(scaling="standard").fit_transform(frame), y


def _energy() -> tuple[np.ndarray, np.ndarray]:
    frame = datasets.load("energy")
    return _prepared(frame.iloc[:, :8], frame["Binary Classes"])


def _candidates(count: int, **space: list[Any]) -> list[Params]:
    return list(ParameterSampler(ENERGY_SPACE | space, 40, random_state=0))[:count]


def small() -> Workload:
    """The first twelve candidates of the energy-classify search."""
    return Workload(*_energy(), _candidates(12), epochs=90, batch_size=32)


def medium() -> Workload:
    frame = read_table(TABLES["adult"].path)
    data = _prepared(frame.iloc[:, :-1], frame.iloc[:, -1])
    return Workload(*data, _candidates(2), epochs=15, batch_size=128)


def wide() -> Workload:
    (first,) = _candidates(1)
    candidates = [first | {"neurons": neurons} for neurons in (500, 1000)]
    return Workload(*_energy(), candidates, epochs=20, batch_size=32)


WORKLOADS = {"small": small, "medium": medium, "wide": wide}
