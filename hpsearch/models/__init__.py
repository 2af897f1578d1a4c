"""Fitted models: all that `predict` imports."""

from hpsearch.models.ensemble import EnsembleClassifier, EnsembleRegressor
from hpsearch.models.loading import load_model
from hpsearch.models.predictor import DataShiftWarning, Predictor
from hpsearch.models.table_model import TableModel

__all__ = [
    "DataShiftWarning",
    "EnsembleClassifier",
    "EnsembleRegressor",
    "Predictor",
    "TableModel",
    "load_model",
]
