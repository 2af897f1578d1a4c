"""What a table model and an ensemble of table models have in common."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hpsearch.estimators import class_probabilities
from hpsearch.persistence import public
from hpsearch.tables import Formats

if TYPE_CHECKING:
    from hpsearch.models.table_model import TableModel


@public
class DataShiftWarning(UserWarning):
    """A column of the rows to predict is unlike that column in training."""


class Predictor:
    """A weighted average of one or more fitted table models: what `predict` and `export` use."""

    targets: list[str] | None
    positive_class: Any

    @property
    def weighted_members(self) -> list[tuple[float, "TableModel"]]:
        """The table models, with weights that sum to 1."""
        raise NotImplementedError

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, in the order of the probabilities. None for a regressor."""
        return getattr(self, "classes_", None)

    @property
    def formats(self) -> Formats:
        """How the training file was written."""
        return self.weighted_members[0][1].encoder.formats_

    @property
    def needed_columns(self) -> dict[str, str]:
        """The columns that new rows must have, each with its kind."""
        return {n: k for _, each in self.weighted_members for n, k in each.encoder.kinds_.items()}

    @property
    def used_columns(self) -> dict[str, str]:
        """The needed columns that affect a prediction: those that screening kept."""
        used = {name for _, each in self.weighted_members for name in each.encoder.codings_}
        return {name: kind for name, kind in self.needed_columns.items() if name in used}

    def check(self, X: Any) -> list[str]:
        """One sentence for each column of `X` that is unlike that column in training."""
        return []

    def outputs(self, X: Any) -> np.ndarray:
        """The probabilities of `classes`, or a regressor's predictions. It never warns."""
        total: Any = 0
        for weight, member in self.weighted_members:
            inputs = member.encoder.transform(X)
            if self.classes is None:
                total += weight * np.asarray(member.network.predict(inputs), np.float64)
            else:
                total += weight * class_probabilities(member.network, inputs, self.classes)
        return total
