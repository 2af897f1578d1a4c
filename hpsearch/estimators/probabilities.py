"""Any classifier's probabilities, lined up with a full list of classes."""

from typing import Any

import numpy as np


def class_probabilities(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """A column for each of `classes`, even one that the model's training rows lacked."""
    known = model.predict_proba(X)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = known
    return probabilities
