"""`--threshold`: the probability from which a model predicts the positive class."""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from hpsearch.errors import InputError
from hpsearch.evaluation.uncertainty import design_effect

MIN_FLAGGED = 10  # the precision of fewer rows is too noisy
TAIL_ROWS = 5  # of the least likely positive rows, whose spacing tells how far lower ones lie
MIN_MISSED = 0.001  # stands in for recall=1, which only flagging every row could promise


@dataclass(frozen=True)
class ThresholdRule:
    """What a threshold has to achieve."""

    kind: str  # "fixed", "f1", "recall", "precision" or "cost"
    amount: float = 0.0  # the threshold, the share to reach, or a miss's cost in false alarms
    false_alarm: float = 1.0  # its cost, in the user's units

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
                    return cls(kind, miss / false_alarm, false_alarm)
        except ValueError:
            pass
        raise InputError(
            f"--threshold is {text!r}. Give a probability such as 0.3, or f1, recall=0.8, "
            "precision=0.9, or cost=5:1 (a missed positive against a false alarm)."
        )

    def choose(
        self,
        is_positive: np.ndarray,
        probability: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> float:
        """The threshold that meets the rule on new rows, from out-of-fold probabilities.

        A threshold that just meets a target on these rows falls short on others. So, as in
        conformal prediction, the target must be met even with one more row that goes wrong.
        """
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
            recalls = hits / (positives + _one_more(is_positive, level, weights, groups))
            if positives and recalls[-1] < self.amount - 1e-12:
                return self._below_all(probability[is_positive], missed=1 - recalls[-1])
            at = np.argmax(recalls >= self.amount - 1e-12)
        else:
            counts = np.bincount(level).cumsum()
            is_enough = counts >= min(MIN_FLAGGED, is_positive.sum())
            self._check_reached(hits[is_enough] / flagged[is_enough])
            is_likely = flagged[level] <= max(positives, flagged[0])
            extra = _one_more(is_likely, is_positive, weights, groups)
            is_met = is_enough & (hits >= self.amount * (flagged + extra))
            # If it is met only by luck, the surest few rows are the best that can be done.
            at = (
                np.flatnonzero(is_met)[-1] if is_met.any() else np.argmax(counts >= MIN_FLAGGED / 2)
            )
        # Half-way to the next probability, so that rounding moves no row across.
        return float(-(negated[at] + np.append(negated, 0)[at + 1]) / 2)

    def _below_all(self, of_positives: np.ndarray, missed: float) -> float:
        """For a recall that too few positive rows can show. Their lowest probability would miss
        the share `missed`, and below it the log odds are taken to thin out exponentially."""
        lowest = logit(np.sort(of_positives)[: TAIL_ROWS + 1].clip(1e-12, 1 - 1e-12))
        scale = np.mean(lowest[-1] - lowest[:-1]) if len(lowest) > 1 else 1.0
        step = scale * np.log(missed / min(missed, max(1 - self.amount, MIN_MISSED)))
        return float(expit(lowest[0] - step - 1e-6))

    def _check_reached(self, precisions: np.ndarray) -> None:
        if precisions.max() < self.amount:
            raise InputError(
                f"No threshold reaches a precision of {self.amount:g}: out of fold, the highest is "
                f"{np.floor(1000 * precisions.max()) / 1000:g}. Ask for less. Finished fits are "
                "kept, and a command with another --threshold carries on from them."
            )


def _one_more(
    rows: np.ndarray, values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> float:
    """The weight of one more row like these. More, if a group's rows have like `values`."""
    if not rows.any():
        return 1.0
    weight = np.average(weights[rows], weights=weights[rows])
    if groups is None:
        return float(weight)
    ranks, numbers = pd.Series(values[rows]).rank().to_numpy(), pd.factorize(groups[rows])[0]
    return float(weight * design_effect(ranks, weights[rows], numbers))
