"""Any target as columns of numbers, for the steps of encoding that look at it."""

import numpy as np
import pandas as pd

MOST_CLASSES = 20  # a numeric target with more distinct values is an amount


def as_numbers(y: np.ndarray) -> np.ndarray:
    """Amounts standardised, and classes as centred indicators of the commonest, in that order."""
    parts = []
    for _, column in pd.DataFrame(y).infer_objects().items():
        codes, distinct = pd.factorize(column)
        if pd.api.types.is_numeric_dtype(column) and len(distinct) > MOST_CLASSES:
            parts.append((column - column.mean()) / column.std())
        else:
            commonest = pd.Series(codes).value_counts().index[:MOST_CLASSES]
            parts += [codes == code for code in commonest[: 1 if len(distinct) == 2 else None]]
    numbers = np.column_stack(parts).astype(np.float32)
    return numbers - numbers.mean(axis=0, dtype=np.float64).astype(np.float32)
