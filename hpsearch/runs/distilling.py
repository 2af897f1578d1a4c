"""Distilling an ensemble, the teacher, into one network, the student.

The student learns the teacher's outputs, on the training rows and on many made-up ones.
"""

from math import prod
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.estimators import forget_optimizer_state, on_engine
from hpsearch.features import KINDS, Columns, TableEncoder
from hpsearch.features.matrix import encode
from hpsearch.models import Predictor, TableModel
from hpsearch.models.tasks import Task
from hpsearch.runs import made_up_rows
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.model import model_for

STUDENT: dict[str, Any] = {
    "optimizer": "soap",
    "activation": "silu",
    "skip_connection": True,
    "init_mode": "data",
    "input_scale_rate": 8,
    "learning_rate": 0.018,
    "optimizer__weight_decay": 0.02,
    "optimizer__beta_2": 0.98,
    "batch_size": 256,
    "lr_schedule": "cosine",
    "warmup": 0.05,
    "patience": None,
    "weight_averaging": 0.1,
    "fan_in_rates": True,
    "regularization_schedule": "flat_cosine",
    "scale_inputs": False,
    "embedding": "piecewise_linear",
}
LAYERS, LAYERS_FOR_MANY_OUTPUTS, MANY_OUTPUTS = [96, 96, 96], [192, 192], 10
MIN_BINS, MIN_DIFFERENCES = 32, 16

WORK_PER_SECOND = 6e9  # weights times rows that one core trains
VISITS_PER_ROW = 16
MIN_MADE_UP_ROWS, MAX_MADE_UP_ROWS_PER_ROW, MAX_CELLS = 5_000, 150, 30_000_000
# A row is labelled by this many of the teacher's networks. Their errors average out over the rows.
NETWORKS_PER_ROW = 5
CHECKED_SHARE, MAX_CHECKED_ROWS, RARE_CLASS_ROWS = 0.1, 500, 20


def rows_to_check(task: Task, rows: LabelledRows, seed: int) -> np.ndarray:
    """The positions of some rows of every class, for the student not to learn from."""
    eligible = np.random.default_rng(seed).permutation(np.flatnonzero(rows.weights))
    share = min(CHECKED_SHARE, MAX_CHECKED_ROWS / len(eligible))
    labels = task.fold_strata(rows.y[eligible])
    by_class = pd.Series(eligible).groupby(np.zeros(len(eligible)) if labels is None else labels)
    sizes = by_class.transform("size")
    # A tenth of a rare class is checked, even where MAX_CHECKED_ROWS limits the others.
    wanted = np.maximum(share * sizes, np.minimum(CHECKED_SHARE * sizes, RARE_CLASS_ROWS))
    return np.sort(eligible[(by_class.cumcount() < wanted) & (sizes > 1)])


def is_affordable(teacher: Predictor, seconds: float) -> bool:
    """Whether a student could train about as long as the teacher's networks did, on average."""
    weights, members = zip(*teacher.weighted_members, strict=True)
    visits = [member.network.X_shape_[0] * member.network.current_epoch for member in members]
    planned = seconds * WORK_PER_SECOND / _count_weights(_fullest_encoder(teacher), LAYERS)
    return bool(planned >= np.average(visits, weights=weights))


def distil(teacher: Predictor, rows: LabelledRows, seconds: float, seed: int) -> TableModel:
    """A student that takes about `seconds` of one core. The same arguments give the same one."""
    task = teacher.task
    rng, rows = np.random.default_rng(seed), rows.take(np.flatnonzero(rows.weights))
    encoder = _fullest_encoder(teacher)
    row_shape = task.constant(rows.y, rows.weights).shape
    layers = LAYERS if prod(row_shape) <= MANY_OUTPUTS else LAYERS_FOR_MANY_OUTPUTS
    n_visits = int(seconds * WORK_PER_SECOND / _count_weights(encoder, layers))
    n_made_up = min(n_visits // VISITS_PER_ROW, MAX_MADE_UP_ROWS_PER_ROW * len(rows))
    n_made_up = min(max(n_made_up, MIN_MADE_UP_ROWS), MAX_CELLS // len(encoder.schema_.names))
    epochs = max(2, round(n_visits / (len(rows) + n_made_up)))
    own = {"neurons": layers, "epochs": epochs, "random_state": seed}
    params = STUDENT | _inherited(teacher) | own

    columns = _varied(encoder, task, rows, n_made_up, rng)
    outputs = _labelled(teacher, task, columns, (len(rows) + n_made_up, *row_shape), rng)
    inputs, categories = encode(columns, encoder.encodings_), encoder.schema_.categories
    network = task.fit_to_outputs(params, inputs, outputs, categories)
    forget_optimizer_state(network)
    return model_for(task, encoder, network)


def _fullest_encoder(teacher: Predictor) -> TableEncoder:
    """Of the members' fitted encoders, the one of the most rows, and then of the most columns."""
    members = [member for _, member in teacher.weighted_members]
    return max(members, key=lambda m: (m.network.X_shape_[0], len(m.used_columns))).encoder


def _inherited(teacher: Predictor) -> dict[str, Any]:
    """The student gets inputs as fine as its teacher's, or it could not follow them."""
    weights, members = zip(*teacher.weighted_members, strict=True)

    def values(name: str) -> list[int]:
        return [member.network.get_params().get(name) or 0 for member in members]

    bins = np.exp(
        np.average(np.log(np.maximum(values("embedding_bins"), MIN_BINS)), weights=weights)
    )
    return {
        "embedding_bins": round(bins),
        "differences": max(MIN_DIFFERENCES, *values("differences")),
        "principal_components": max(values("principal_components")),
    }


def _count_weights(encoder: TableEncoder, layers: list[int]) -> int:
    """Roughly. An embedded number is four inputs, and a one-hot label is one."""
    kinds = [feature.kind for feature in encoder.schema_.features]
    n_numbers = kinds.count("continuous") + kinds.count("label")
    n_inputs = len(kinds) + 3 * n_numbers + 4 * min(MIN_DIFFERENCES, n_numbers)
    return int(np.dot([n_inputs, *layers[:-1]], layers))


def _varied(
    encoder: TableEncoder, task: Task, rows: LabelledRows, n_made_up: int, rng: np.random.Generator
) -> Columns:
    """The real rows and the made-up ones. More are made near heavy rows and rare classes."""
    columns = encoder.parse(rows.X)
    inputs = np.delete(encode(columns, encoder.encodings_), list(encoder.schema_.categories), 1)
    chances = rows.weights.copy()
    if (labels := task.fold_strata(rows.y)) is not None:
        classes = task.as_numbers(labels)
        chances /= np.sqrt(np.bincount(classes, rows.weights)[classes])
    origins = rng.choice(len(rows), n_made_up, p=chances / chances.sum())
    neighbours = made_up_rows.nearest_neighbours(inputs, rng)
    varied = made_up_rows.with_made_up_rows(columns, neighbours, origins, rng)
    if task.order_by:
        times = [name for name, kind in encoder.kinds_.items() if KINDS[kind].is_time]
        made_up_rows.move_to_the_future(varied, len(rows), times, rng)
    return varied


def _labelled(
    teacher: Predictor,
    task: Task,
    columns: Columns,
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> np.ndarray:
    """The teacher's outputs, each from a few of its networks, which are drawn by their weights."""
    weights, members = zip(*teacher.weighted_members, strict=True)
    # The rows are shuffled and repeated, and each network takes a stretch as long as its weight.
    dealt = np.tile(rng.permutation(shape[0]), NETWORKS_PER_ROW)
    stretches = np.split(dealt, np.round(np.cumsum(weights)[:-1] * len(dealt)).astype(int))
    total = np.zeros(shape)
    for member, stretch in zip(members, stretches, strict=True):
        rows, counts = np.unique(stretch, return_counts=True)
        if len(rows):
            own = {name: column[rows] for name, column in columns.items()}
            outputs = task.outputs(
                on_engine(member.network), encode(own, member.encoder.encodings_)
            )
            total[rows] += (outputs.T * counts).T
    return task.finished(total / NETWORKS_PER_ROW)
