"""Classification and regression: all that differs between the two."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from hpsearch.errors import InputError
from hpsearch.estimators import KerasClassifier, KerasRegressor
from hpsearch.metrics import LOG_LOSS, RMSE, Measure, Metric
from hpsearch.models import Predictor, decide
from hpsearch.runs.data.targets import (
    check_classes,
    outlier_warning,
    positive_class,
    read_labels,
    read_numbers,
    shown,
    spelt_as,
)
from hpsearch.tables import Table
from hpsearch.wording import abridged

TARGET_BINS = 10
MIN_HOLDOUT_ROWS_PER_CLASS = 10


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """What is predicted, and how predictions are judged.

    A model's *outputs* are a regressor's predictions, or the probabilities of all classes.
    """

    name: ClassVar[str]  # the command
    target_kind: ClassVar[str]  # as the encoder names it
    loss: ClassVar[Metric]  # the default scoring, and what an ensemble is blended for
    usual_scorings: ClassVar[str]

    targets: list[str] = field(default_factory=list)

    @abstractmethod
    def read_targets(self, table: Table, rows: pd.Index) -> np.ndarray:
        """The targets of these rows of a table."""

    def check_targets(self, y: np.ndarray, table: Table) -> None:  # noqa: B027
        """Refuse a training file's targets if they are for another task."""

    def match_targets(self, y: np.ndarray, training: np.ndarray, source: str) -> np.ndarray:
        """Another file's targets, spelt as the training file's are."""
        return y

    @abstractmethod
    def strata(self, y: np.ndarray, max_bins: int) -> np.ndarray:
        """A number for each row. A hold-out takes the same share of each."""

    def fold_strata(self, y: np.ndarray) -> np.ndarray | None:
        """The labels that each fold needs its share of, if any."""
        return None

    def for_split(self, train: np.ndarray, test: np.ndarray) -> Self:
        """This task, with what it learns from the targets once they are split."""
        return self

    @property
    @abstractmethod
    def metrics(self) -> list[Metric]:
        """Those that every hold-out is scored by."""

    @abstractmethod
    def outputs(self, model: Any, X: Any) -> np.ndarray:
        """Any fitted estimator's outputs."""

    def widened(self, outputs: np.ndarray, model: Any) -> np.ndarray:
        """A model's own outputs, with zeros for the classes that it never saw."""
        return outputs

    @abstractmethod
    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        """The targets as floats, or each label's position among the classes."""

    @abstractmethod
    def encode(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the outputs in the form that a `Metric` takes."""

    def measure(self, metric: Metric, y: np.ndarray, outputs: np.ndarray) -> Measure:
        return metric.measure(*self.encode(y, outputs))

    def deciding_at(self, threshold: float | None) -> Self:
        """This task, for a model that predicts the positive class from this probability."""
        return self

    @abstractmethod
    def network(self, params: dict[str, Any], own_builder: bool) -> Any:
        """An unfitted wrapper."""

    @abstractmethod
    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The best outputs for a row whose features are not known."""

    @abstractmethod
    def linear_model(self, max_iter: int) -> Any: ...

    @abstractmethod
    def boosted_trees(self, **params: Any) -> Any: ...

    @abstractmethod
    def staged_outputs(self, trees: Any, X: Any) -> Iterator[np.ndarray]:
        """The outputs of fitted boosted trees after each of their rounds."""

    @abstractmethod
    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        """The columns of a predictions file, with `actual` if `y` is given."""

    @abstractmethod
    def describe(self, train: np.ndarray, test: np.ndarray) -> str:
        """The targets' range or shares, in words."""

    @abstractmethod
    def summarise(self, y: np.ndarray) -> dict[str, Any]:
        """The task's own entries in summary.json."""

    def split_warnings(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """What deserves a look in how the targets were split."""
        return []

    def table_warnings(self, table: Table) -> list[str]:
        """What deserves a look among a file's targets."""
        return []

    @property
    def positive_class(self) -> Any:
        return None


@dataclass(frozen=True, eq=False)
class Classification(Task):
    name = "classify"
    target_kind = "category"
    loss = LOG_LOSS
    usual_scorings = "log_loss, accuracy or f1_macro"

    classes: np.ndarray = field(default_factory=lambda: np.array([]))
    positive: Any = None  # as the user gave it, until `for_split` finds it among the classes
    class_weight: str | None = None
    threshold: float | None = None

    def read_targets(self, table: Table, rows: pd.Index) -> np.ndarray:
        return read_labels(table.frame.loc[rows, self.targets[0]], table)

    def check_targets(self, y: np.ndarray, table: Table) -> None:
        check_classes(y, table.frame[self.targets[0]])

    def match_targets(self, y: np.ndarray, training: np.ndarray, source: str) -> np.ndarray:
        return spelt_as(y, training, source)

    def strata(self, y: np.ndarray, max_bins: int) -> np.ndarray:
        return pd.factorize(y, sort=True)[0]

    def fold_strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def for_split(self, train: np.ndarray, test: np.ndarray) -> Self:
        classes = np.union1d(pd.unique(train), pd.unique(test))
        positive = positive_class(classes, train, self.positive)
        return replace(self, classes=classes, positive=positive)

    @property
    def positive_class(self) -> Any:
        return self.positive

    @property
    def metrics(self) -> list[Metric]:
        metrics = [LOG_LOSS, Metric("accuracy"), Metric("balanced_accuracy")]
        if len(self.classes) == 2:
            metrics += map(Metric, ("roc_auc", "precision", "recall", "f1", "average_precision"))
        return metrics

    def outputs(self, model: Any, X: Any) -> np.ndarray:
        known = model.outputs(X) if isinstance(model, Predictor) else model.predict_proba(X)
        return self.widened(known, model)

    def widened(self, outputs: np.ndarray, model: Any) -> np.ndarray:
        widened = np.zeros((len(outputs), len(self.classes)))
        widened[:, np.searchsorted(self.classes, model.classes_)] = outputs
        return widened

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        # Given the types, pandas does not look at each label to infer them.
        return pd.Index(self.classes, self.classes.dtype).get_indexer(pd.Index(y, y.dtype))

    def encode(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.positive is not None and self.positive == self.classes[0]:
            return 1 - self.as_numbers(y), outputs[:, ::-1]
        return self.as_numbers(y), outputs

    def measure(self, metric: Metric, y: np.ndarray, outputs: np.ndarray) -> Measure:
        if self.threshold is not None and metric.judges_labels:
            outputs = np.eye(2)[self._decide(outputs)]
        return super().measure(metric, y, outputs)

    def deciding_at(self, threshold: float | None) -> Self:
        return replace(self, threshold=threshold)

    def _decide(self, outputs: np.ndarray) -> np.ndarray:
        return decide(outputs, self.classes, self.positive, self.threshold)

    def network(self, params: dict[str, Any], own_builder: bool) -> KerasClassifier:
        return KerasClassifier(**params, class_weight=self.class_weight)

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.bincount(self.as_numbers(y), weights, len(self.classes)) / weights.sum()

    def linear_model(self, max_iter: int) -> Any:
        from sklearn.linear_model import LogisticRegression  # `predict` does without

        return LogisticRegression(max_iter=max_iter, class_weight=self.class_weight)

    def boosted_trees(self, **params: Any) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        # A rare class has almost no curvature, and without a penalty its steps have no bound.
        penalty = 10 * params["learning_rate"]
        return HistGradientBoostingClassifier(
            **params, l2_regularization=penalty, class_weight=self.class_weight
        )

    def staged_outputs(self, trees: Any, X: Any) -> Iterator[np.ndarray]:
        return (self.widened(stage, trees) for stage in trees.staged_predict_proba(X))

    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        return {
            **({} if y is None else {"actual": y}),
            "predicted": self.classes[self._decide(outputs)],
            **{f"proba_{label}": outputs[:, at] for at, label in enumerate(self.classes)},
        }

    def describe(self, train: np.ndarray, test: np.ndarray) -> str:
        shares = pd.Series(np.concatenate([train, test])).value_counts(normalize=True)
        text = abridged([f"{label} {share:.1%}" for label, share in shares.items()])
        return text if self.positive is None else f"{text}; the positive class is {self.positive}"

    def summarise(self, y: np.ndarray) -> dict[str, Any]:
        counts = np.bincount(self.as_numbers(y), minlength=len(self.classes))
        return {"classes": self.classes, "class_counts": counts, "positive_class": self.positive}

    def split_warnings(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        trained, held = (
            pd.Series(y).value_counts().reindex(self.classes, fill_value=0) for y in (train, test)
        )
        warnings = []
        if unseen := [shown(label) for label in trained.index[trained == 0]]:
            warnings.append(
                f"Only the hold-out has the class {abridged(unseen)}, so no model can predict it."
            )
        scarce = held[held < MIN_HOLDOUT_ROWS_PER_CLASS].sort_values(kind="stable")
        if counts := [f"{count} of {shown(label)}" for label, count in scarce.items()]:
            warnings.append(
                f"The hold-out has too few rows of a class to judge it by: {abridged(counts)}. "
                "Its scores are less sure than their intervals say. Bring more rows, or raise "
                "--test-size."
            )
        return warnings


@dataclass(frozen=True, eq=False)
class Regression(Task):
    name = "regress"
    target_kind = "number"
    loss = RMSE
    usual_scorings = "rmse, mae or r2"

    def read_targets(self, table: Table, rows: pd.Index) -> np.ndarray:
        remedy = "Use classify, or name another --target."
        read = [
            read_numbers(table.frame.loc[rows, name], table, "regress", remedy)
            for name in self.targets
        ]
        return read[0] if len(read) == 1 else np.column_stack(read)

    def strata(self, y: np.ndarray, max_bins: int) -> np.ndarray:
        """Quantile bins of the first target. Bins by rank are even, whatever the ties."""
        ranks = y.reshape(len(y), -1)[:, 0].argsort(kind="stable").argsort()
        return ranks * min(TARGET_BINS, max_bins) // len(y)

    @property
    def metrics(self) -> list[Metric]:
        return [RMSE, Metric("neg_mean_absolute_error"), Metric("r2")]

    def outputs(self, model: Any, X: Any) -> np.ndarray:
        predicted = model.outputs(X) if isinstance(model, Predictor) else model.predict(X)
        return np.asarray(predicted, np.float64)

    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y, np.float64)

    def encode(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.as_numbers(y).reshape(outputs.shape), outputs

    def network(self, params: dict[str, Any], own_builder: bool) -> KerasRegressor:
        for_the_report = {} if own_builder else {"metrics": ["mse"]}
        return KerasRegressor(**params | for_the_report)

    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(np.average(y, axis=0, weights=weights))

    def linear_model(self, max_iter: int) -> Any:
        from sklearn.linear_model import Ridge  # `predict` does without

        return Ridge()

    def boosted_trees(self, **params: Any) -> Any:
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.multioutput import MultiOutputRegressor

        trees = HistGradientBoostingRegressor(**params)
        return MultiOutputRegressor(trees) if len(self.targets) > 1 else trees

    def staged_outputs(self, trees: Any, X: Any) -> Iterator[np.ndarray]:
        if len(self.targets) == 1:
            return trees.staged_predict(X)
        stages = zip(*(each.staged_predict(X) for each in trees.estimators_), strict=True)
        return (np.column_stack(stage) for stage in stages)

    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        parts = {"predicted": outputs} if y is None else {"actual": y, "predicted": outputs}
        return self.columns_by_target(parts)

    def columns_by_target(self, parts: dict[str, np.ndarray]) -> dict[str, Any]:
        """A column for each part, or with several targets one for each part and target."""
        if len(self.targets) <= 1:
            return {name: values.ravel() for name, values in parts.items()}
        return {
            f"{name}_{target}": values[:, at]
            for at, target in enumerate(self.targets)
            for name, values in parts.items()
        }

    def describe(self, train: np.ndarray, test: np.ndarray) -> str:
        return f"from {train.min():.6g} to {train.max():.6g} in training"

    def summarise(self, y: np.ndarray) -> dict[str, Any]:
        return {"classes": None, "class_counts": None, "positive_class": None}

    def table_warnings(self, table: Table) -> list[str]:
        found = (outlier_warning(table, name) for name in self.targets)
        return [warning for warning in found if warning]


def new_task(
    name: str, targets: list[str], positive: str | None = None, class_weight: str | None = None
) -> Task:
    """The task of a command. The other arguments are the flags of the same names."""
    if name == Classification.name:
        if len(targets) > 1:
            raise InputError("classify takes one --target. Run it once for each.")
        return Classification(targets, positive=positive, class_weight=class_weight)
    if class_weight:
        raise InputError("--class-weight needs classes. For regress, use --weight COL.")
    if positive is not None:
        raise InputError("--positive needs two classes. Use classify, or leave it out.")
    return Regression(targets)


def task_of(model: Any) -> Task:
    """The task of any fitted estimator."""
    targets = getattr(model, "targets", None) or []
    if is_classifier(model):
        task = Classification(targets, model.classes_, getattr(model, "positive_class", None))
        return task.deciding_at(getattr(model, "threshold", None))
    return Regression(targets)
