"""A column with too many labels for an input each, such as postcodes.

The commonest keep their inputs. The others are told apart by their rows' mean target.
"""

from dataclasses import dataclass

import numpy as np

from hpsearch.features.categories import CategoryCoding, Labels
from hpsearch.features.targets import Supervision

MAX_LABELS = 30_000  # positions are int16
PRIOR_ROWS = 3  # of the overall mean, added to each label's own


@dataclass(frozen=True)
class MeanCoding:
    common: CategoryCoding
    known: CategoryCoding
    means: np.ndarray  # a row for each known label, and zeros for any other

    @classmethod
    def fit(cls, labels: Labels, common: CategoryCoding, supervision: Supervision) -> "MeanCoding":
        known = CategoryCoding.fit(labels, MAX_LABELS)
        targets = supervision.numbers[:, : len(common.levels) // 5]  # fewer where room is short
        return cls(common, known, _means(known.positions(labels), targets, len(known.levels)))

    @property
    def suffixes(self) -> list[str]:
        return self.common.suffixes + [f"_mean_{at + 1}" for at in range(self.means.shape[1])]

    def look_up(self, labels: Labels, supervision: Supervision | None) -> np.ndarray:
        """For each row, its position among the common labels, and its means.

        Training rows come with their targets, and get the means of other rows: a mean that held the
        row's own target would teach the network to trust it too much.
        """
        position, label = self.common.positions(labels), self.known.positions(labels)
        means = self.means[label]
        if supervision:
            targets = supervision.numbers[:, : means.shape[1]]
            for own in supervision.parts():
                means[own] = _means(label[~own], targets[~own], len(self.known.levels))[label[own]]
        # Beside a label's own input, the mean of its other rows would give the row's target away.
        means[position < len(self.common.levels)] = 0
        return np.column_stack([position, means])

    def write(self, looked_up: np.ndarray, out: np.ndarray) -> None:
        start = len(self.common.suffixes)
        self.common.write(looked_up[:, 0], out[:start])
        out[start:] = looked_up[:, 1:].T


def _means(label: np.ndarray, targets: np.ndarray, n_known: int) -> np.ndarray:
    sums = np.column_stack([np.bincount(label, column, n_known + 1) for column in targets.T])
    sums[n_known] = 0
    return (sums / (np.bincount(label, minlength=n_known + 1) + PRIOR_ROWS)[:, None]).astype("f4")
