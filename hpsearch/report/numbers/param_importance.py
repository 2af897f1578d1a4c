"""How much of the candidates' order each parameter explains, by the Kruskal–Wallis test.

Ranks keep one diverged candidate from deciding everything, and with no model to fit there is
nothing to overfit on twenty candidates.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from hpsearch.report.ranking import Candidates, choices, is_range

MIN_CANDIDATES = 6
SIGNIFICANCE = 0.05  # shared between the parameters, since each is another chance of a fluke


class Importance(NamedTuple):
    name: str
    share: float  # of the variance in rank, beyond what chance would explain
    clear: bool  # whether chance is an unlikely cause


def param_importance(candidates: Candidates) -> list[Importance]:
    """The most important first; empty if there are too few candidates to tell."""
    merit = np.where(candidates.status == "failed", -np.inf, candidates.estimates)
    if np.sum(~np.isnan(merit)) < MIN_CANDIDATES:
        return []
    found = []
    for name in candidates.varied:
        rows, values = candidates.values_of(name)
        known = ~np.isnan(merit[rows])
        share, p_value = _explained(rankdata(merit[rows][known]), _groups(values)[known])
        found.append(Importance(name, share, p_value < SIGNIFICANCE / len(candidates.varied)))
    return sorted(found, key=lambda each: -each.share)


def _groups(values: list[Any]) -> np.ndarray:
    """Each choice is a group. A range is cut into parts of equal count."""
    n_parts = int(np.clip(len(values) // 6, 2, 6))
    if is_range(values, most_choices=int(np.clip(len(values) // 3, 2, 10))):
        return ((rankdata(values) - 0.5) * n_parts // len(values)).astype(int)
    return choices(values)[1]


def _explained(ranks: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    n, n_groups = len(ranks), len(set(groups))
    if not 1 < n_groups < n or ranks.var() == 0:
        return 0.0, 1.0
    group_means = np.bincount(groups, ranks)[groups] / np.bincount(groups)[groups]
    statistic = (n - 1) * group_means.var() / ranks.var()
    share = (statistic - (n_groups - 1)) / (n - n_groups)
    return float(max(share, 0.0)), float(chdtrc(n_groups - 1, statistic))
