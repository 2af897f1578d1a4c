"""`--threshold`: the probability from which a model predicts the positive class."""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from hpsearch.errors import InputError

MIN_FLAGGED = 10  # the precision of fewer rows is chance


@dataclass(frozen=True)
class ThresholdRule:
    """What a threshold has to achieve."""

    kind: str  # "fixed", "f1", "recall", "precision" or "cost"
    amount: float = 0.0  # the threshold, the share to reach, or a miss's cost in false alarms

    @classmethod
    def read(cls, text: str) -> Self:
        kind, is_named, amount = text.lower().replace(" ", "").partition("=")
        try:
            if (kind, is_named) == ("f1", ""):
                return cls(kind)
            if not is_named and 0 <= float(kind) <= 1:
                return cls("fixed", float(kind))
            if kind in ("recall", "precision") and 0 < float(amount) <= 1:
                return cls(kind, float(amount))
            if kind == "cost":
                miss, false_alarm = map(float, amount.split(":"))
                if 0 < miss < inf and 0 < false_alarm < inf:
                    return cls(kind, miss / false_alarm)
        except ValueError:
            pass
        raise InputError(
            f"--threshold is {text!r}. Give a probability such as 0.3, or f1, recall=0.8, "
            "precision=0.9, or cost=5:1 (a missed positive against a false alarm)."
        )

    def choose(
        self, is_positive: np.ndarray, probability: np.ndarray, weights: np.ndarray
    ) -> float:
        """The threshold that meets the rule on these out-of-fold probabilities."""
        if self.kind == "fixed":
            return self.amount
        # Each distinct probability, from the highest down, flags the rows at or above it.
        negated, level = np.unique(-probability, return_inverse=True)
        hits, flagged = (np.bincount(level, w).cumsum() for w in (weights * is_positive, weights))
        positives = hits[-1]
        if self.kind == "f1":
            at = np.argmax(hits / (flagged + positives))
        elif self.kind == "cost":
            costs = self.amount * (positives - hits) + flagged - hits
            if costs.min() > self.amount * positives:  # flagging nothing is cheapest
                return float(max(1 / (1 + self.amount), (1 - negated[0]) / 2))
            at = np.argmin(costs)
        elif self.kind == "recall":
            at = np.argmax(hits >= self.amount * positives * (1 - 1e-12))
        else:
            is_enough = np.bincount(level).cumsum() >= min(MIN_FLAGGED, is_positive.sum())
            at = self._last_precise(np.where(is_enough, hits / flagged, 0))
        # Half-way to the next probability, so that rounding moves no row across.
        return float(-(negated[at] + np.append(negated, 0)[at + 1]) / 2)

    def _last_precise(self, precisions: np.ndarray) -> np.intp:
        if precisions.max() < self.amount:
            raise InputError(
                f"No threshold reaches a precision of {self.amount:g}: out of fold, the highest is "
                f"{np.floor(1000 * precisions.max()) / 1000:g}. Ask for less. Finished fits are "
                "kept, and a command with another --threshold carries on from them."
            )
        return np.flatnonzero(precisions >= self.amount)[-1]
