"""Distilling an ensemble, the teacher, into one network, the student.

The student learns the teacher's outputs, on the training rows and on many made-up ones.
"""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from hpsearch.estimators import forget_optimizer_state, on_engine
from hpsearch.features import KINDS, Columns, TableEncoder
from hpsearch.models import Predictor, TableModel
from hpsearch.models.tasks import Task
from hpsearch.runs import made_up_rows
from hpsearch.runs.data.rows import LabelledRows
from hpsearch.runs.jobs import run_jobs
from hpsearch.runs.model import model_for

STUDENT: dict[str, Any] = {
    "optimizer": "soap",
    "activation": "silu",
    "skip_connection": True,
    "init_mode": "data",
    "input_scale_rate": 8,
    "learning_rate": 0.02,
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
WIDTHS, DEPTH, VISITS_TO_WIDEN = (96, 128, 192), 3, 1_500_000
LAYERS_FOR_MANY_OUTPUTS, MANY_OUTPUTS = [192, 192], 10
MIN_BINS, MIN_DIFFERENCES = 32, 16

WORK_PER_SECOND = 5.4e9  # weights times rows that one core trains
VISITS_PER_ROW = 12
MIN_MADE_UP_ROWS, MAX_MADE_UP_ROWS_PER_ROW, MAX_CELLS = 5_000, 300, 30_000_000
# A row is labelled by a few of the teacher's networks, whose errors average out over the rows.
NETWORKS_PER_ROW, NETWORKS_PER_SECOND = (4, 10), 3
MANY_INPUTS = 40  # with more, fewer networks label a row, as each takes longer
N_MADE_UP_TO_CHECK = 1000
REACH_TO_CHECK = 0.5  # rows for the check stay nearer to real ones, as new rows will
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
    planned = _count_visits(_fullest_encoder(teacher), [WIDTHS[0]] * DEPTH, seconds)
    return bool(planned >= np.average(visits, weights=weights))


def distil(teacher: Predictor, rows: LabelledRows, seconds: float, seed: int) -> TableModel:
    """A student that takes about `seconds` of one core. The same arguments give the same one."""
    task = teacher.task
    rng, rows = np.random.default_rng(seed), rows.take(np.flatnonzero(rows.weights))
    encoder = _fullest_encoder(teacher)
    row_shape = task.constant(rows.y, rows.weights).shape
    affordable = [
        w for w in WIDTHS if _count_visits(encoder, [w] * DEPTH, seconds) > VISITS_TO_WIDEN
    ]
    layers = [max(affordable, default=WIDTHS[0])] * DEPTH
    layers = layers if prod(row_shape) <= MANY_OUTPUTS else LAYERS_FOR_MANY_OUTPUTS
    n_visits = _count_visits(encoder, layers, seconds)
    n_made_up = min(n_visits // VISITS_PER_ROW, MAX_MADE_UP_ROWS_PER_ROW * len(rows))
    n_made_up = min(max(n_made_up, MIN_MADE_UP_ROWS), MAX_CELLS // len(encoder.schema_.names))
    epochs = max(2, round(n_visits / (len(rows) + n_made_up)))
    own = {"neurons": layers, "epochs": epochs, "random_state": seed}
    params = STUDENT | _inherited(teacher) | own

    chances = _chances(task, rows)
    columns = _varied(encoder, task, rows.X, rng.choice(len(rows), n_made_up, p=chances), rng)
    wanted = NETWORKS_PER_SECOND * seconds * min(1, MANY_INPUTS / len(encoder.schema_))
    per_row = round(np.clip(wanted, *NETWORKS_PER_ROW))
    shares = _dealt_shares(_weights(teacher), len(rows) + n_made_up, per_row, rng)
    outputs = _labelled(teacher, columns, shares)
    inputs, categories = encoder.encode(columns), encoder.schema_.categories
    network = task.fit_to_outputs(params, inputs, outputs, categories)
    forget_optimizer_state(network)
    return model_for(task, encoder, network)


def outputs_near(
    unseen: np.ndarray, X: pd.DataFrame, student: TableModel, teacher: Predictor
) -> tuple[np.ndarray, np.ndarray]:
    """The outputs of both models for new made-up rows around the rows at `unseen`."""
    rng, task = np.random.default_rng(0), teacher.task
    near = np.union1d(unseen, rng.permutation(len(X))[: made_up_rows.BLOCK_ROWS - MAX_CHECKED_ROWS])
    origins = rng.choice(near.searchsorted(unseen), N_MADE_UP_TO_CHECK)
    columns = _varied(student.encoder, task, X.iloc[near], origins, rng, REACH_TO_CHECK)
    columns = {name: each[len(near) + np.arange(len(origins))] for name, each in columns.items()}
    student_shares, teacher_shares = (
        np.outer(_weights(model), np.ones(len(origins))) for model in (student, teacher)
    )
    return _labelled(student, columns, student_shares), _labelled(teacher, columns, teacher_shares)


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


def _count_visits(encoder: TableEncoder, layers: list[int], seconds: float) -> int:
    """The rows trained in that time. An embedded number counts as four inputs."""
    kinds = [feature.kind for feature in encoder.schema_.features]
    n_numbers = kinds.count("continuous") + kinds.count("label")
    n_inputs = len(kinds) + 3 * n_numbers + 4 * min(MIN_DIFFERENCES, n_numbers)
    return int(seconds * WORK_PER_SECOND / np.dot([n_inputs, *layers[:-1]], layers))


def _chances(task: Task, rows: LabelledRows) -> np.ndarray:
    """More rows are made up near heavy rows and rare classes."""
    chances = rows.weights.copy()
    if (labels := task.fold_strata(rows.y)) is not None:
        classes = task.as_numbers(labels)
        chances /= np.sqrt(np.bincount(classes, rows.weights)[classes])
    return chances / chances.sum()


def _varied(
    encoder: TableEncoder,
    task: Task,
    X: pd.DataFrame,
    origins: np.ndarray,
    rng: np.random.Generator,
    reach: float = 1.0,
) -> Columns:
    """The real rows, and then a made-up one near each of `origins`."""
    columns = encoder.parse(X)
    inputs = np.delete(encoder.encode(columns), list(encoder.schema_.categories), 1)
    neighbours = made_up_rows.nearest_neighbours(inputs, rng)
    varied = made_up_rows.with_made_up_rows(columns, neighbours, origins, rng, reach)
    if task.order_by:
        times = [name for name, kind in encoder.kinds_.items() if KINDS[kind].is_time]
        made_up_rows.move_to_the_future(varied, len(X), times, rng)
    return varied


def _weights(model: Predictor) -> np.ndarray:
    return np.array([weight for weight, _ in model.weighted_members])


def _dealt_shares(
    weights: np.ndarray, n_rows: int, per_row: int, rng: np.random.Generator
) -> np.ndarray:
    """Network × row: its share in the row's label. Networks are drawn by their weights."""
    # The rows are shuffled and repeated, and each network takes a stretch as long as its weight.
    dealt = np.tile(rng.permutation(n_rows), per_row)
    ends = np.round(np.cumsum(weights)[:-1] * len(dealt)).astype(int)
    counts = [
        np.bincount(each, minlength=n_rows).astype(np.uint8) for each in np.split(dealt, ends)
    ]
    return np.array(counts) / np.float32(per_row)


def _labelled(teacher: Predictor, columns: Columns, shares: np.ndarray) -> np.ndarray:
    """The teacher's outputs. Each encoder encodes the rows once, for all of its networks."""
    task, members = teacher.task, [member for _, member in teacher.weighted_members]
    by_encoder: dict[TableEncoder, list[int]] = {}
    for at, member in enumerate(members):
        by_encoder.setdefault(member.encoder, []).append(at)

    def label(encoder: TableEncoder, positions: list[int]) -> np.ndarray:
        rows = np.flatnonzero(shares[positions].any(axis=0))
        inputs = encoder.encode({name: column[rows] for name, column in columns.items()})
        total = None
        for at in positions:
            own = np.flatnonzero(shares[at, rows])
            outputs = task.outputs(on_engine(members[at].network), inputs[own])
            total = np.zeros((shares.shape[1], *outputs.shape[1:])) if total is None else total
            total[rows[own]] += (outputs.T * shares[at, rows[own]]).T
        return np.asarray(total)

    jobs = [partial(label, encoder, positions) for encoder, positions in by_encoder.items()]
    return task.finished(np.sum(run_jobs(jobs, members[:1]), axis=0))
