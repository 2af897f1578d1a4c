"""Predicting a class."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit, softmax
from sklearn.metrics import accuracy_score

from hpsearch.errors import InputError
from hpsearch.estimators import KerasClassifier
from hpsearch.metrics import LOG_LOSS, Metric
from hpsearch.models.graphs.tracing import pick
from hpsearch.models.tasks.base import OutOfFoldRows, Task
from hpsearch.models.tasks.labels import (
    check_classes,
    find_positive_class,
    read_labels,
    shown,
    spelt_as,
)
from hpsearch.tables import Table, listed
from hpsearch.wording import abridged

MIN_HOLDOUT_ROWS_PER_CLASS = 10
LEAST_PROBABILITY = 1e-7
TEMPERATURE = 2
MAX_CLASS_SHORTFALL = 0.1  # a student may trade a little of one class for another


@dataclass(frozen=True, eq=False)
class Classification(Task):
    name = "classify"
    target_kind = "category"
    loss = LOG_LOSS
    plain_score = staticmethod(accuracy_score)
    usual_scorings = "log_loss, accuracy or f1_macro"
    output_type = np.float32

    class_weight: str | None = None

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    def read_targets(self, table: Table, rows: pd.Index) -> np.ndarray:
        return read_labels(table.frame.loc[rows, self.targets[0]], table)

    def check_targets(self, y: np.ndarray, table: Table) -> None:
        check_classes(y, table.frame[self.targets[0]])

    def match_targets(self, y: np.ndarray, training: np.ndarray, source: str) -> np.ndarray:
        return spelt_as(y, training, source)

    def known_targets(self, y: np.ndarray, table: Table, rows: pd.Index) -> np.ndarray:
        y = spelt_as(y, self.classes, table.places.source)
        if (unknown := np.flatnonzero(self.as_numbers(y) < 0)).size:
            row, (target,) = int(rows[unknown[0]]), self.targets
            raise InputError(
                f"{table.where(row, target)}: {table.written(target)[row]!r} is none of the "
                f"model's classes, {listed(self.classes.tolist())}. Correct or remove such rows, "
                "or search again on a table that has this class."
            )
        return y

    def strata(self, y: np.ndarray, max_bins: int) -> np.ndarray:
        return pd.factorize(y, sort=True)[0]

    def fold_strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def for_split(self, train: np.ndarray, test: np.ndarray) -> Self:
        classes = np.union1d(pd.unique(train), pd.unique(test))
        # Until now, `positive_class` was the user's spelling of it.
        positive = find_positive_class(classes, train, self.positive_class)
        return replace(self, classes=classes, positive_class=positive)

    @property
    def positive(self) -> int:
        """The positive class's position among two classes. By default it is the second."""
        return 0 if self.positive_class == self.classes[0] else 1

    @property
    def metrics(self) -> list[Metric]:
        metrics = [LOG_LOSS, Metric("accuracy"), Metric("balanced_accuracy")]
        if self.is_binary:
            metrics += map(Metric, ("roc_auc", "precision", "recall", "f1", "average_precision"))
        return metrics

    def _own_outputs(self, estimator: Any, X: Any) -> np.ndarray:
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(X)
        return np.reshape(estimator.predict(X), (-1, 1)) == estimator.classes_

    def widened(self, outputs: np.ndarray, model: Any) -> np.ndarray:
        if np.array_equal(self.classes, model.classes_):
            return np.asarray(outputs, np.float64)
        widened = np.zeros((len(outputs), len(self.classes)))
        widened[:, np.searchsorted(self.classes, model.classes_)] = outputs
        return widened

    def finished(self, average: np.ndarray) -> np.ndarray:
        return average / average.sum(axis=-1, keepdims=True)  # members may round in float32

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """The position of each row's predicted class."""
        if self.threshold is None:
            return outputs.argmax(axis=1)
        if not self.is_binary:
            raise InputError(f"A threshold needs two classes, and there are {len(self.classes)}.")
        is_flagged = outputs[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, 1 - self.positive)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return pick(self.classes, self.decide(outputs))

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        # Given the types, pandas does not look at each label to infer them.
        return pd.Index(self.classes, self.classes.dtype).get_indexer(pd.Index(y, y.dtype))

    def from_numbers(self, numbers: np.ndarray) -> np.ndarray:
        return self.classes[numbers]

    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        return (y.reshape(-1, 1) == self.classes).astype(np.float64)

    def encode(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.positive == 0:
            return 1 - self.as_numbers(y), outputs[:, ::-1]
        return self.as_numbers(y), outputs

    def judged(self, metric: Metric, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.threshold is not None and metric.judges_labels:
            outputs = np.eye(2)[self.decide(outputs)]
        return self.encode(y, outputs)

    def deciding_at(self, threshold: float | None) -> Self:
        return replace(self, threshold=threshold)

    def network(self, params: dict[str, Any], own_builder: bool) -> KerasClassifier:
        return KerasClassifier(**params, class_weight=self.class_weight)

    def fit_to_outputs(
        self, params: dict[str, Any], X: np.ndarray, outputs: np.ndarray, categories: dict[int, int]
    ) -> KerasClassifier:
        """It learns softened probabilities, and its logits are then scaled back. That teaches it
        the small ones too, which decide the log loss of a surprise (Hinton and others, 2015)."""
        softened = softmax(np.log(outputs.clip(LEAST_PROBABILITY)) / TEMPERATURE, axis=1)
        network = KerasClassifier(**params)
        network.fit(X, softened, categories=categories, classes=self.classes)
        *hidden, kernel, bias = network.fitted_.weights
        scaled = [*hidden, kernel * TEMPERATURE, bias * TEMPERATURE]
        network.fitted_ = network.fitted_.with_weights(scaled)
        return network

    def extra_loss(
        self, student: np.ndarray, teacher: np.ndarray, unseen: np.ndarray, folds: OutOfFoldRows
    ) -> np.ndarray:
        """In log loss."""
        log_ratios = np.log(student.clip(LEAST_PROBABILITY) / unseen.clip(LEAST_PROBABILITY))
        return ((student - teacher) * log_ratios).sum(axis=1) / 2 / self._loss_in(folds)

    def shortfall(self, student: np.ndarray, teacher: np.ndarray, folds: OutOfFoldRows) -> float:
        """A single class's shortfall counts instead if it is large and significant."""
        labels = self.as_numbers(folds.y[folds.checked])
        own, unseen = (
            -np.log(each[np.arange(len(labels)), labels].clip(LEAST_PROBABILITY))
            for each in (student, folds.outputs[folds.checked])
        )
        by_class = pd.DataFrame({"extra": own - unseen, "loss": unseen}).groupby(labels)
        means, errors = by_class.mean(), by_class.sem()
        worst = ((means.extra - 3 * errors.extra) / (means.loss + self._loss_in(folds))).max()
        overall = super().shortfall(student, teacher, folds)
        return max(overall, worst) if worst > MAX_CLASS_SHORTFALL else overall

    def _loss_in(self, folds: OutOfFoldRows) -> float:
        return float(self.measure(self.loss, folds.y, folds.outputs)(folds.weights))

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.as_numbers(y), weights, len(self.classes)) / weights.sum()

    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        return {
            **({} if y is None else {"actual": y}),
            "predicted": self.predictions(outputs),
            **{f"proba_{label}": outputs[:, at] for at, label in enumerate(self.classes)},
        }

    def named_outputs(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": self.predictions(outputs), "probabilities": outputs}

    def exported_properties(self) -> dict[str, object]:
        classes = [x if isinstance(x, int | float) else str(x) for x in self.classes.tolist()]
        return super().exported_properties() | {
            "classes": classes,
            "positive_class": classes[self.positive] if len(classes) == 2 else None,
            "threshold": None if self.threshold is None else float(self.threshold),
        }

    def describe_outputs(self) -> str:
        return f"the probabilities of {', '.join(map(str, self.classes))}"

    def describe_decision(self, given: int | None = None) -> list[str]:
        if self.threshold is None:
            return []
        if given in (None, self.positive):
            rule = f"its probability is {self.threshold:.10g} or more"
        else:
            rule = f"the probability of {self.classes[given]} is {1 - self.threshold:.10g} or less"
        return [f"The label is {self.classes[self.positive]} where {rule}."]

    @property
    def main_outputs(self) -> dict[int, str]:
        positions = [self.positive] if self.is_binary else range(len(self.classes))
        return {at: str(self.classes[at]) for at in positions}

    def explained(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        is_binary = len(self.classes) == 2
        return {"": np.full(len(outputs), self.positive) if is_binary else self.decide(outputs)}

    def additive(self, outputs: np.ndarray) -> np.ndarray:
        return logit(outputs.clip(1e-15, 1 - 1e-15))

    def output_name(self, position: int) -> str:
        return str(self.classes[position])

    def output_label(self, name: str) -> str:
        return f"P({name})"

    def describe(self, train: np.ndarray, test: np.ndarray) -> str:
        shares = pd.Series(np.concatenate([train, test])).value_counts(normalize=True)
        text = abridged([f"{label} {share:.1%}" for label, share in shares.items()])
        positive = self.positive_class
        return text if positive is None else f"{text}; the positive class is {positive}"

    def summarise(self, y: np.ndarray) -> dict[str, Any]:
        counts = np.bincount(self.as_numbers(y), minlength=len(self.classes))
        return {
            "classes": self.classes,
            "class_counts": counts,
            "positive_class": self.positive_class,
        }

    def split_warnings(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        trained, held = (
            pd.Series(y).value_counts().reindex(self.classes, fill_value=0) for y in (train, test)
        )
        warnings = []
        if unseen := [shown(label) for label in trained.index[trained == 0]]:
            warnings.append(
                f"Only the hold-out has the class {abridged(unseen)}, so the scored models cannot "
                "predict it."
            )
        scarce = held[held < MIN_HOLDOUT_ROWS_PER_CLASS].sort_values(kind="stable")
        if counts := [f"{count} of {shown(label)}" for label, count in scarce.items()]:
            warnings.append(
                f"The hold-out has too few rows of a class to judge it by: {abridged(counts)}. "
                "Bring more rows, or raise --test-size."
            )
        return warnings


@dataclass(frozen=True, eq=False)
class MultiLabel(Classification):
    """A row has any number of the classes, each with its own probability. Only a wrapper that was
    fitted in Python has this task."""

    def finished(self, average: np.ndarray) -> np.ndarray:
        return average

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > (0.5 if self.threshold is None else self.threshold)).astype(int)

    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        columns = {"predicted": self.predictions(outputs), "proba": outputs}
        return {
            f"{name}_{label}": values[:, at]
            for name, values in columns.items()
            for at, label in enumerate(self.classes)
        }
