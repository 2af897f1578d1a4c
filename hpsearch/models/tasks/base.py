"""What the tasks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.metrics import Measure, Metric, RowLoss
from hpsearch.tables import Table

AnyTask = TypeVar("AnyTask", bound="Task")


class OutOfFoldRows(NamedTuple):
    """Training rows, with a model's outputs from folds that did not train on them."""

    y: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    checked: np.ndarray  # the positions of those that a student did not learn from


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """What is predicted, and how predictions are judged.

    A model's *outputs* are a regressor's predictions, or the probabilities of all classes.
    """

    name: ClassVar[str]  # the command
    target_kind: ClassVar[str]  # as the encoder names it
    loss: ClassVar[Metric]  # the default scoring, and what an ensemble is blended for
    plain_score: ClassVar[Callable[..., float]]  # what scikit-learn's `score` methods give
    usual_scorings: ClassVar[str]
    has_intervals: ClassVar[bool] = False  # whether a prediction can have one
    output_type: ClassVar[type]  # precise enough for outputs that are kept in bulk

    targets: list[str] = field(default_factory=list)
    scoring: str | None = None  # scikit-learn's name for the metric that the run searched
    # The columns that the run's flags of the same names gave, which scores on new rows use too.
    weight: str | None = None
    group: str | None = None
    order_by: str | None = None
    # These three stay None in a regression.
    classes: Any = None  # an array of labels, in the order of the probabilities
    positive_class: Any = None  # of two classes, the one that recall and the like are about
    threshold: float | None = None  # the probability from which that class is predicted

    @property
    def metric(self) -> Metric:
        return Metric(self.scoring) if self.scoring else self.loss

    @property
    def scored_by(self) -> dict[str, str | None]:
        """The fields that a saved model holds under this name."""
        return {name: getattr(self, name) for name in ("scoring", "weight", "group", "order_by")}

    @property
    def is_binary(self) -> bool:
        """Whether there are two classes, so that a threshold can decide between them."""
        return False

    def required_as(self, kind: type[AnyTask], refusal: str) -> AnyTask:
        """This task, for work that only one kind of task has. Any other kind is bad input."""
        if not isinstance(self, kind):
            raise InputError(refusal)
        return self

    @abstractmethod
    def read_targets(self, table: Table, rows: pd.Index) -> np.ndarray:
        """The targets of these rows of a table."""

    def check_targets(self, y: np.ndarray, table: Table) -> None:  # noqa: B027
        """Refuse a training file's targets if they are for another task."""

    def match_targets(self, y: np.ndarray, training: np.ndarray, source: str) -> np.ndarray:
        """Another file's targets, spelt as the training file's are."""
        return y

    def known_targets(self, y: np.ndarray, table: Table, rows: pd.Index) -> np.ndarray:
        """The targets of these rows of a table, as a fitted model knows them."""
        return y

    def lower_bounds_of(self, y: np.ndarray) -> np.ndarray | None:
        """The least that a model of these training targets should predict, if there is a least."""
        return None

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

    def outputs(self, model: Any, X: Any) -> np.ndarray:
        """Any fitted estimator's outputs. Our own models give them without a warning."""
        is_ours = hasattr(model, "weighted_members")
        return self.widened(model.outputs(X) if is_ours else self._own_outputs(model, X), model)

    @abstractmethod
    def _own_outputs(self, estimator: Any, X: Any) -> np.ndarray: ...

    @abstractmethod
    def finished(self, average: np.ndarray) -> np.ndarray:
        """A model's outputs, from the weighted average of its members'."""

    @abstractmethod
    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """Labels, or values in the target's units."""

    def widened(self, outputs: np.ndarray, model: Any) -> np.ndarray:
        """A model's own outputs, with zeros for the classes that it never saw."""
        return outputs

    @abstractmethod
    def as_numbers(self, y: np.ndarray) -> np.ndarray:
        """The targets as floats, or each label's position among the classes."""

    @abstractmethod
    def from_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """The reverse of `as_numbers`."""

    @abstractmethod
    def ideal_outputs(self, y: np.ndarray) -> np.ndarray:
        """The outputs of a model that is always right."""

    @abstractmethod
    def encode(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the outputs in the form that a `Metric` takes."""

    def measure(self, metric: Metric, y: np.ndarray, outputs: np.ndarray) -> Measure:
        return metric.measure(*self.judged(metric, y, outputs))

    def judged(self, metric: Metric, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """`encode`, with the threshold applied if the metric judges labels."""
        return self.encode(y, outputs)

    def unit_free(self, values: np.ndarray) -> np.ndarray:
        """Targets or outputs as models are compared on them. Several targets count alike."""
        return values

    @property
    def unit_free_label(self) -> str:
        """What the run's metric is called on such values."""
        return self.metric.label

    @property
    def blend_loss(self) -> RowLoss | None:
        """The loss that an ensemble's weights minimise. None means the default."""
        return self.metric.blend_loss

    def deciding_at(self, threshold: float | None) -> Self:
        """This task, for a model that predicts the positive class from this probability."""
        return self

    @abstractmethod
    def network(self, params: dict[str, Any], own_builder: bool) -> Any:
        """An unfitted wrapper."""

    @abstractmethod
    def fit_to_outputs(
        self, params: dict[str, Any], X: np.ndarray, outputs: np.ndarray, categories: dict[int, int]
    ) -> Any:
        """A wrapper that has learnt to give another model's outputs for these encoded rows."""

    @abstractmethod
    def extra_loss(
        self, student: np.ndarray, teacher: np.ndarray, unseen: np.ndarray, folds: OutOfFoldRows
    ) -> np.ndarray:
        """What a student adds to its teacher's error in each row, as a share of that in `folds`.

        `unseen` has outputs of models that never saw these rows. For real rows, (student -
        teacher)² would overstate the extra error, since the teacher has learnt their noise. So it
        is estimated by (student - teacher) × (student - unseen).
        """

    def shortfall(self, student: np.ndarray, teacher: np.ndarray, folds: OutOfFoldRows) -> float:
        """The mean extra loss of the `checked` rows. With several targets, the largest counts."""
        extra = self.extra_loss(student, teacher, folds.outputs[folds.checked], folds)
        # Rare classes have more than their share of the checked rows.
        labels = self.fold_strata(folds.y)
        strata = np.zeros(len(folds.y), int) if labels is None else self.as_numbers(labels)
        own, weights = strata[folds.checked], folds.weights[folds.checked]
        weights = weights * np.bincount(strata, folds.weights)[own] / np.bincount(own, weights)[own]
        return float(np.max(np.average(extra, axis=0, weights=weights)))

    @abstractmethod
    def constant(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The best outputs for a row whose features are not known."""

    @abstractmethod
    def prediction_columns(self, outputs: np.ndarray, y: np.ndarray | None) -> dict[str, Any]:
        """The columns of a predictions file, with `actual` if `y` is given."""

    def columns_by_target(self, columns: dict[str, np.ndarray]) -> dict[str, Any]:
        """These columns as they are, or with several targets one of each for each target."""
        if len(self.targets) <= 1:
            return {name: values.ravel() for name, values in columns.items()}
        return {
            f"{name}_{target}": values[:, at]
            for at, target in enumerate(self.targets)
            for name, values in columns.items()
        }

    @abstractmethod
    def named_outputs(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """What an ONNX file gives. The outputs may be an array that is being traced."""

    def exported_properties(self) -> dict[str, object]:
        """The task's own entries in an ONNX file's metadata."""
        return {"targets": self.targets or None}

    @abstractmethod
    def describe_outputs(self) -> str:
        """What the outputs are, in words."""

    def describe_decision(self, given: int | None = None) -> list[str]:
        """How a threshold applies, for a reader who has all outputs, or only the one at `given`."""
        return []

    @property
    @abstractmethod
    def main_outputs(self) -> dict[int, str]:
        """The outputs that belong in one figure: each one's name, by its position."""

    @abstractmethod
    def explained(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """For each explanation that a row gets: the position of its output, in every row.

        The key ends the names of that explanation's columns. It is empty if there is only one.
        """

    def additive(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs on the scale on which the effects of columns come nearest to adding up."""
        return outputs

    def outputs_about(self, target: int, n_outputs: int) -> dict[int, str]:
        """`main_outputs`, for the target at this position if there can be several."""
        return self.main_outputs

    def output_name(self, position: int) -> str:
        """The target or the class that an output is about."""
        return self.targets[position]

    def output_label(self, name: str) -> str:
        """An output as an axis names it."""
        return name

    @abstractmethod
    def describe(self, train: np.ndarray, test: np.ndarray) -> str:
        """The targets' range or shares, in words."""

    @abstractmethod
    def summarise(self, y: np.ndarray) -> dict[str, Any]:
        """The task's own entries in summary.json."""

    def split_warnings(self, train: np.ndarray, test: np.ndarray) -> list[str]:
        """What deserves a look in how the targets were split."""
        return []
