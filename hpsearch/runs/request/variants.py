"""Which of a log target and a Poisson loss a default search tries, for a target and a metric."""

import numpy as np
from scipy.stats import skew

from hpsearch.metrics import Metric
from hpsearch.runs.request.search_file import Params

# Whoever gives one of these decides how the target is learnt.
TARGET_PARAMS = {"log_target", "loss", "scale_target", "activation_out"}
MIN_SKEW = 1.0

PLAIN: Params = {"log_target": False}
LOG: Params = {"log_target": True}
POISSON: Params = {"log_target": False, "loss": "poisson"}

_RELATIVE_METRICS = ("rmsle", "mean_squared_log_error", "mape", "mean_gamma_deviance")
_MEDIAN_METRICS = ("mae", "median_absolute_error", "d2_absolute_error_score")


def target_variants(y: np.ndarray, metric: Metric) -> list[Params]:
    """The likeliest to win comes first, and one that is listed twice is tried twice as often."""
    if y.min() < 0:
        return []
    if metric.name in _RELATIVE_METRICS:
        return [LOG, LOG, PLAIN]
    if metric.name == "poisson":
        return [POISSON, POISSON, PLAIN]
    if np.min(skew(y / y.max())) < MIN_SKEW:
        return []
    # A log target leads towards the median, and a Poisson loss towards the mean.
    return [LOG, PLAIN, POISSON] if metric.name in _MEDIAN_METRICS else [PLAIN, POISSON, PLAIN, LOG]
