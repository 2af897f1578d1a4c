"""What a run's folder knows of one of its models, for new rows to be set against."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from hpsearch.errors import InputError
from hpsearch.features.kinds.summaries import MIN_ROWS
from hpsearch.inspection import shifts
from hpsearch.models import Predictor
from hpsearch.runs.folder import files
from hpsearch.runs.folder.files import RunFolder


@dataclass
class Reference:
    """A model from outside a run's folder has none of this."""

    scored_by: dict[str, str | None] = field(default_factory=dict)  # as a task's
    holdout: dict[str, float] = field(default_factory=dict)  # its scores
    classes: list[object] | None = None  # also those that only the hold-out had
    importance: dict[str, float] = field(default_factory=dict)  # by column
    outputs: np.ndarray | None = None  # for the hold-out

    @classmethod
    def of(cls, model_file: Path) -> Self:
        folder = RunFolder(model_file.parent)
        name = next((name for name, file in files.MODELS.items() if file == model_file.name), None)
        if not (name and (folder / files.SUMMARY).is_file()):
            return cls()
        summary, roles = folder.read_summary(), folder.read_record().identity
        holdout = summary.holdout[name] | {
            f"{metric}_{target}": value
            for target, by_model in summary.holdout_by_target.items()
            for metric, value in by_model[name].items()
        }
        scored_by = {role: roles[role] for role in ("weight", "group") if roles.get(role)}
        reference = cls({"scoring": summary.scoring, **scored_by}, holdout, summary.classes)
        # A model that was trained again is not the one that predicted the hold-out.
        is_retrained = name == "model" and summary.model and summary.model.n_rows > summary.n_train
        with suppress(InputError, KeyError):  # a model works without the report's files
            reference.importance = folder.read_details().models[name].importance
            reference.outputs = None if is_retrained else folder.read_holdout(name).outputs
        return reference


def find_shifts(
    model: Predictor, X: pd.DataFrame, outputs: np.ndarray, read: Callable[[], Reference]
) -> list[str]:
    """A sentence for the predictions and for each column that has shifted, the gravest first."""
    reference = Reference()
    if len(X) >= MIN_ROWS:  # fewer are predicted sooner than the folder is read
        with suppress(InputError):
            reference = read()
    sentences = shifts.ranked(model.shifts(X), reference.importance)
    if reference.outputs is None:
        return sentences
    return shifts.of_predictions(model.task, outputs, reference.outputs) + sentences
