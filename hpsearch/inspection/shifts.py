"""The shifts of new rows, in the order in which they matter to a model. No targets are needed."""

from collections.abc import Mapping

import numpy as np

from hpsearch.features.kinds.numbers import NumberSummary
from hpsearch.features.kinds.summaries import Shift, largest
from hpsearch.models.tasks import Task


def ranked(shifts: list[Shift], importance: Mapping[str, float]) -> list[str]:
    """Sentences, by each shift's size times its column's share of all importance."""
    positive = {name: value for name, value in importance.items() if value > 0}
    if not (total := sum(positive.values())):
        return [shift.sentence for shift in shifts]
    shares = {shift: positive.get(shift.column, 0) / total for shift in shifts}
    return [
        f"{shift.sentence} It has {shares[shift]:.0%} of the columns' importance."
        for shift in sorted(shifts, key=lambda shift: -shift.size * shares[shift])
    ]


def of_predictions(task: Task, outputs: np.ndarray, on_holdout: np.ndarray) -> list[str]:
    """A sentence, if the outputs are distributed otherwise than the model's for its hold-out."""
    if task.group:  # a hold-out of a few whole groups is no random sample of the rows
        return []
    new, old = (each.reshape(len(each), -1).astype(float) for each in (outputs, on_holdout))
    if new.shape[1] != old.shape[1]:  # the hold-out had a class that the model never saw
        return []
    findings = [
        finding._replace(phrase=f"The prediction of {task.output_label(name)} {finding.phrase}.")
        for at, name in task.main_outputs.items()
        for finding in NumberSummary.of(old[:, at]).moved(new[:, at], "on the hold-out")
    ]
    found = largest(findings, len(task.main_outputs))
    return [found.phrase] if found else []
