"""Fitted models: all that `predict` imports."""

from hpsearch.models.ensemble import EnsembleClassifier, EnsembleRegressor

__all__ = ["EnsembleClassifier", "EnsembleRegressor"]
