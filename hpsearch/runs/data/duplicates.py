"""Telling copies of a row from rows that are equal by chance.

A hold-out row should have its equal in training as often as a new row would. In a table of a few
coarse columns that is often, and nothing needs doing. Copies make it happen far more often, and a
model that memorises them scores well on the hold-out and nowhere else.
"""

import numpy as np
import pandas as pd

MAX_CHANCE_FACTOR = 2  # the estimate of chance errs on the low side
COMMON_SHARE, MIN_COMMON_ROWS = 0.05, 20  # a row this frequent is a usual case, such as all zeros
MAX_VARIANTS = 10  # rows that may share their features and count as one, whatever their targets
FEW_TARGETS, NEARLY_ALWAYS = 20, 0.9
N_TRIALS, MIN_TRIALS = 2000, 100  # for each column
MIN_DISTINCT_ROWS = 20  # fewer are a list of cases, not a sample that was copied


def find_duplicates(features: pd.DataFrame, y: np.ndarray) -> np.ndarray | None:
    """A number for each row that its copies share, or None if no row repeats beyond chance."""
    rng = np.random.default_rng(0)
    inputs = [_hashed(column, rng) for _, column in features.items()]
    targets = [_hashed(column, rng) for _, column in pd.DataFrame(y).items()]
    by_features, by_row = _row_hashes(inputs), _row_hashes(inputs + targets)
    counts, feature_counts = _counts(by_row), _counts(by_features)
    is_common = counts > max(COMMON_SHARE * len(counts), MIN_COMMON_ROWS)
    repeated = np.mean((counts > 1) & ~is_common)
    if not repeated or len(pd.unique(by_row)) < MIN_DISTINCT_ROWS:
        return None
    chance_of_features, chance = _chances(inputs, targets, rng)
    if repeated <= MAX_CHANCE_FACTOR * chance and not _lacks_single_rows(by_row):
        return None
    if len(inputs) > 1 and np.mean(feature_counts > 1) > MAX_CHANCE_FACTOR * chance_of_features:
        # Otherwise the only twins left across a split would be those with another target.
        by_row = np.where(feature_counts <= MAX_VARIANTS, by_features, by_row)
    return pd.factorize(np.where(is_common, np.arange(len(by_row), dtype=np.uint64), by_row))[0]


def _chances(
    inputs: list[np.ndarray], targets: list[np.ndarray], rng: np.random.Generator
) -> tuple[float, float]:
    """How often a new row would match one of the table in its features, and in its target too."""
    by_features, by_target = _row_hashes(inputs), _row_hashes(targets)
    if len(inputs) > 1:
        of_features = _chance_of_a_match(inputs, rng)
    else:
        of_features = float(np.mean(_counts(by_features) > MAX_VARIANTS))
    of_rows = _chance_of_a_match(inputs + targets, rng)
    if of_features > NEARLY_ALWAYS or len(pd.unique(by_target)) <= FEW_TARGETS:
        # A target that follows from the features matches whenever they do. Distinct rows that
        # share their features show how often it does not.
        is_first = ~pd.Index(by_features + by_target).duplicated()
        of_rows = max(of_rows, of_features - float(np.mean(_counts(by_features[is_first]) > 1)))
    return of_features, of_rows


def _hashed(column: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """A random 64-bit number for each value. The sum of a row's numbers identifies it."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return rng.integers(2**64, size=len(values), dtype=np.uint64)[codes]


def _row_hashes(columns: list[np.ndarray]) -> np.ndarray:
    return sum(columns[1:], start=columns[0])


def _counts(hashes: np.ndarray) -> np.ndarray:
    """For each row, how many rows equal it, itself included."""
    numbers = pd.factorize(hashes)[0]
    return np.bincount(numbers)[numbers]


def _chance_of_a_match(columns: list[np.ndarray], rng: np.random.Generator) -> float:
    """How often a plausible new row equals one in the table.

    A new row is made by giving a row another row's value in one column. That keeps the relations
    between the other columns, and copies cannot raise the rate. A column that depends on the
    others gives implausible rows, so the column with the most matches is the best estimate.
    """
    hashes, rates = _row_hashes(columns), [0.0]
    known = pd.Index(pd.unique(hashes))
    for column in columns:
        rows, donors = rng.integers(len(hashes), size=(2, N_TRIALS))
        made = hashes[rows] - column[rows] + column[donors]
        made = made[(made != hashes[rows]) & (made != hashes[donors])]
        if len(made) >= MIN_TRIALS:
            rates.append(float(np.mean(known.get_indexer(made) >= 0)))
    return max(rates)


def _lacks_single_rows(hashes: np.ndarray) -> bool:
    """Whether most rows stand two to four times and hardly any once, which chance never does."""
    counts = np.bincount(pd.factorize(hashes)[0])
    few = np.sum((counts >= 2) & (counts <= 4))
    return bool(few >= max(50, len(counts) / 2) and np.sum(counts == 1) < few / 50)
