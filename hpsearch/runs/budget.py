"""`--time`: how a command's seconds are shared out."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic

import numpy as np
import pandas as pd

from hpsearch.runs.data.problem import Problem
from hpsearch.search import TimeBudget

BASELINE_SHARE = 0.1
MAX_BASELINE_SECONDS = 10.0
# They can take longer than planned, and the summary and the report then take this many seconds.
BASELINES_SLACK, BASELINES_MARGIN = 1.5, 1.0
STUDENT_SHARE, FIXED_SECONDS = 0.15, 4.0  # its share is of what starting and closing leave
STUDENT_SECONDS, STUDENT_ROWS_PER_SECOND, MIN_ROWS_CHARGED = (0.8, 30.0), 3000, 3600
LABELLING_SHARE = 0.7  # of the student's time, on top of it, for the teacher to label its rows
LABELLING_SECONDS_PER_CHARACTER = 5e-7  # each of the teacher's encoders reads the text anew
CLOSING_SHARE_BESIDE_STUDENT = 0.3
# Held back for what follows the final models: scoring, saving, and drawing the report.
CLOSING_SECONDS = 0.9
CLOSING_SECONDS_PER_HOLDOUT_ROW = 7e-5  # each of the ensemble's members predicts it
FEW_MEMBERS_SHARE = 0.3  # of that, on a large table
CLOSING_SECONDS_PER_TRAINING_CELL = 5e-8  # hashing them, by which a model knows its rows
CLOSING_SECONDS_PER_OUTPUT = 5e-7  # of the prediction files
CLOSING_SECONDS_PER_COLUMN, MAX_COLUMNS_CHARGED = 0.006, 150  # the report shuffles each in turn
# The search leaves time for one round of refits, and a long one for more of the ensemble's.
SECONDS_PER_REFIT_ROUND, MAX_REFIT_ROUNDS = 15.0, 3.0
# In time order, an ensemble is many refits of unlike lengths. They get a share of the time,
# and more if the leader is slow.
TIME_ORDER_SHARE, TIME_ORDER_REFITS = 0.14, 0.5
ALL_ROWS_FACTOR = 1.25  # the time that a refit takes with the hold-out's rows, against without
# A model that comes late is better than none, so these are granted even if the time is up.
MIN_SEARCH_SHARE, MIN_SEARCH_SECONDS = 0.25, 2.0
MIN_ENSEMBLE_SECONDS = 1.0
MIN_COMPILING_SECONDS = 4.0  # loading the compiled engine from its cache is far quicker


def closing_seconds(problem: Problem) -> float:
    labels = problem.task.fold_strata(problem.train.y)
    n_predicted = len(problem.test) + (problem.n_validation or len(problem.train))
    per_row = CLOSING_SECONDS_PER_HOLDOUT_ROW * (FEW_MEMBERS_SHARE if problem.is_large else 1)
    n_outputs = n_predicted * (1 if labels is None else len(pd.unique(labels)))
    return (
        CLOSING_SECONDS
        + per_row * len(problem.test)
        + CLOSING_SECONDS_PER_OUTPUT * n_outputs
        + CLOSING_SECONDS_PER_TRAINING_CELL * len(problem.train) * (problem.train.X.shape[1] + 10)
        + CLOSING_SECONDS_PER_COLUMN * min(len(problem.columns.used), MAX_COLUMNS_CHARGED)
    )


def _count_characters(problem: Problem) -> float:
    """In the training rows' text columns, estimated from a sample."""
    X, used = problem.train.X, problem.columns.used
    sample = X[[name for name in used if used[name] == "text"]].iloc[:: 1 + len(X) // 200]
    return len(X) * sum(len(str(cell)) for cell in sample.to_numpy().flat) / len(sample)


class Budget:
    """The clock of a whole command. Each step asks it how long that step may take."""

    def __init__(
        self,
        seconds: float | None,
        started: float,
        closing: float = CLOSING_SECONDS,
        trains_twice: bool = False,
    ) -> None:
        self._seconds = seconds or inf
        self._started = started
        self._closing = closing
        # In time order, the final models are trained again with the hold-out's rows.
        self._second_training = ALL_ROWS_FACTOR if trains_twice else 0.0
        self._models_due = started + self._seconds - closing

    def elapsed(self) -> float:
        return monotonic() - self._started

    def left(self) -> float:
        """Seconds until the final models are due."""
        return self._models_due - monotonic()

    @contextmanager
    def excusing_compilation(self) -> Iterator[None]:
        """The block's time is given back if it compiled the engine, which a machine does once."""
        started = monotonic()
        yield
        if (seconds := monotonic() - started) > MIN_COMPILING_SECONDS:
            self._models_due += seconds

    def for_baselines(self) -> float:
        """Seconds of one core. It does not depend on the clock, so a seed repeats the baselines."""
        return min(BASELINE_SHARE * self._seconds, MAX_BASELINE_SECONDS)

    def for_search(self, n_folds: int = 5, in_time_order: bool = False) -> TimeBudget | None:
        """All that is left, less the time for the refits, each as long as the leader's."""
        if self._seconds == inf:
            return None
        seconds = self.left()
        rounds = min(max(1.0, self._seconds / SECONDS_PER_REFIT_ROUND), MAX_REFIT_ROUNDS, n_folds)
        refits = rounds * (1 + self._second_training)
        if in_time_order and n_folds > 1:
            seconds *= 1 - TIME_ORDER_SHARE * (1 + self._second_training)
            refits = TIME_ORDER_REFITS
        seconds = max(seconds, MIN_SEARCH_SHARE * self._seconds, MIN_SEARCH_SECONDS)
        return TimeBudget(seconds, refits)

    def for_student(self, n_rows: int) -> float:
        """Seconds of one core. As for the baselines, the clock has no part in it."""
        if self._seconds == inf:
            return float(
                np.clip(max(n_rows, MIN_ROWS_CHARGED) / STUDENT_ROWS_PER_SECOND, *STUDENT_SECONDS)
            )
        return float(np.clip(STUDENT_SHARE * (self._seconds - FIXED_SECONDS), *STUDENT_SECONDS))

    def hold_back_for_student(self, problem: Problem) -> None:
        """Reserve the student's time, less what overlaps with the closing steps."""
        seconds = self.for_student(len(problem.train))
        of_text = min(seconds, LABELLING_SECONDS_PER_CHARACTER * _count_characters(problem))
        # In time order, the student of all rows has the other core.
        beside = 0 if self._second_training else CLOSING_SHARE_BESIDE_STUDENT * self._closing
        self._models_due -= max(0.0, seconds * (1 + LABELLING_SHARE) + of_text - beside)

    def hold_back_for_baselines(self) -> None:
        """After a growing search, they are fitted beside the closing steps."""
        seconds = BASELINES_SLACK * self.for_baselines() + BASELINES_MARGIN
        self._models_due -= max(0.0, seconds - self._closing)

    def hold_back_for_all_rows(self) -> None:
        """After the search: leave the second training its share of what is left."""
        if self._seconds < inf:
            self._models_due -= (
                max(0.0, self.left()) * self._second_training / (1 + self._second_training)
            )

    def for_ensemble(self) -> float:
        return max(self.left(), MIN_ENSEMBLE_SECONDS)
