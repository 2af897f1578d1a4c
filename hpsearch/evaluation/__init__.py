"""Judging a model: scores with their intervals, baselines, the verdict, and thresholds."""
