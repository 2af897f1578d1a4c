"""The terms of a text as a few inputs. A term is a token, or two tokens in a row.

A text is first a TF-IDF vector. Its inputs are that vector's main components, and its scores:
ridge regressions of the targets on it. Both are linear, so a fitted column is one table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import randomized_svd

from hpsearch.features.kinds.tokens import Tokens
from hpsearch.features.targets import N_FOLDS, Targets

MAX_TERMS = 20_000
MAX_WORD_LENGTH = 40
MIN_ROWS_PER_TERM = 2
SAMPLE_TOKENS = 1_500_000  # the vocabulary comes from rows with about this many
BLOCK_TOKENS = 200_000  # counted at a time, to save memory

N_COMPONENTS = 16
COMPONENT_TERMS, COMPONENT_ROWS = 4_000, 10_000  # the components are found among so many
COMPONENT_SPREAD = 0.3  # smaller than a number's, so that a network turns to them last

N_RIDGE_FOLDS = 5
PENALTIES = (6.0, 2.0, 0.6)  # tried in turn, while the out-of-fold error falls
MAX_OTHERS, OTHERS_ROWS = 300, 20_000  # inputs and rows of the other columns' linear model
MAX_DEVIATIONS = 10  # a target farther from the median, in typical deviations, is drawn in
MIN_EVIDENCE = 3.0  # in standard errors


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The commonest terms of the training rows."""

    words: tuple[str, ...]  # numbered from 1; any other token is 0
    keys: np.ndarray  # of the terms, ascending: see `_keys`
    idf: np.ndarray

    @classmethod
    def fit(cls, tokens: Tokens, rows: np.ndarray) -> Self:
        """`rows` has the position of each row's string in `tokens`."""
        shuffled = np.random.default_rng(0).permutation(rows)
        sample = tokens.take(next(_blocks(tokens, shuffled, SAMPLE_TOKENS)))
        # An exported Keras model cannot hold NUL.
        is_word = np.array([0 < len(w) <= MAX_WORD_LENGTH and w != "\0" for w in tokens.words])
        base, n_rows = len(tokens.words), len(sample.starts) - 1
        keys = _keys(sample.ids * is_word[sample.ids], base).ravel()
        keys, columns = np.unique(keys, return_inverse=True)
        counts = _count(columns, 2 * sample.starts, len(keys))
        frequency = np.bincount(counts.indices, minlength=len(keys)) * (keys > 0)

        # A stable sort puts a pair after its words, which are at least as frequent.
        kept = np.argsort(-frequency, kind="stable")[:MAX_TERMS]
        kept = np.sort(kept[frequency[kept] >= MIN_ROWS_PER_TERM])
        first, second = np.divmod(keys[kept], base)
        ids = second[first == 0]
        first, second = (np.searchsorted(ids, each, side="right") for each in (first, second))
        idf = 1 + np.log((1 + n_rows) / (1 + frequency[kept]))
        words = tuple(tokens.words[at] for at in ids)
        return cls(words, (first * (len(words) + 1) + second).astype(np.int32), idf.astype("f2"))

    @cached_property
    def terms(self) -> tuple[str, ...]:
        words = ("", *self.words)
        pairs = (divmod(key, len(words)) for key in self.keys.tolist())
        return tuple(f"{words[first]} {words[second]}".lstrip(" ") for first, second in pairs)

    def vectors(self, tokens: Tokens, rows: np.ndarray) -> Iterator[sparse.csr_array]:
        """The rows' TF-IDF vectors of length 1, in blocks."""
        own_ids = np.array([self._ids.get(word, 0) for word in tokens.words])
        for block in map(tokens.take, _blocks(tokens, rows, BLOCK_TOKENS)):
            keys = _keys(own_ids[block.ids], len(self.words) + 1).ravel()
            columns = np.searchsorted(self.keys[:-1], keys.astype(np.int32))
            known = np.flatnonzero(self.keys[columns] == keys)
            matrix = _count(columns[known], known.searchsorted(2 * block.starts), len(self.keys))
            values = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
            owners = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
            matrix.data = values / np.sqrt(np.bincount(owners, values**2))[owners]
            yield matrix

    def trace(self, counts: Any, table: np.ndarray) -> Any:
        """`vectors @ table`, from an exported graph's counts of the terms."""
        values = np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0) * self.idf
        length = np.sqrt(np.square(values).sum(axis=1, keepdims=True))
        return values.dense(table) / np.maximum(length, 1)  # only a row without terms is shorter

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: at for at, word in enumerate(self.words, start=1)}


def _keys(ids: np.ndarray, base: int) -> np.ndarray:
    """For each token, its number and that of the pair which it starts. 0 stands for none."""
    keys = np.zeros((len(ids), 2), np.int64)
    keys[:, 0] = ids
    first, second = keys[:-1, 0], keys[1:, 0]
    keys[:-1, 1] = (first * base + second) * (first * second > 0)
    return keys


def _count(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    content = np.ones(len(columns)), columns.astype(np.int32), starts.astype(np.int32)
    counts = sparse.csr_array(content, shape=(len(starts) - 1, width))
    counts.sum_duplicates()
    return counts


def _blocks(tokens: Tokens, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The rows, in runs that have about `size` tokens."""
    n_tokens = int((tokens.starts[rows + 1] - tokens.starts[rows]).sum())
    step = max(1, len(rows) * size // max(1, n_tokens))
    return (rows[start : start + step] for start in range(0, max(1, len(rows)), step))


class Projection(NamedTuple):
    """Inputs that are `vectors @ table - centres`."""

    table: np.ndarray  # term × input
    centres: np.ndarray
    trained: np.ndarray  # row × input: what the training rows get


def fit_components(vectors: sparse.csr_array, idf: np.ndarray) -> Projection:
    """The directions in which texts differ most, as in latent semantic analysis."""
    common = np.argsort(idf, kind="stable")[:COMPONENT_TERMS]
    sample = vectors[:: 1 + vectors.shape[0] // COMPONENT_ROWS][:, common]
    _, sizes, directions = randomized_svd(sample, N_COMPONENTS, n_iter=2, random_state=0)
    directions = directions[sizes >= 1e-3 * sizes[0]]  # few different texts have few components
    table = np.zeros((len(idf), len(directions)), np.float32)
    table[common] = directions.T
    values = vectors @ table
    scale = COMPONENT_SPREAD / max(np.sqrt(values.var(axis=0).mean()), 0.01)
    centres = values.mean(axis=0)
    return Projection(table * scale, centres * scale, (values - centres) * scale)


class CrossFitting:
    """Ridge regressions of the targets, each without one fold of the training rows.

    A training row gets its score from the regression that lacks it: a score that held the row's
    own target would teach the network to trust it too much. New rows get the regressions' mean.
    Arrays have the shape (row or term, fold, target), so that one product serves all regressions.
    """

    def __init__(self, targets: Targets, others: np.ndarray | None = None) -> None:
        """With the inputs of `others`, the goal is what a linear model of those leaves over."""
        y = np.column_stack([_without_outliers(target) for target in targets.matrix.T])
        self.own_fold = np.arange(len(y)), targets.folds * N_RIDGE_FOLDS // N_FOLDS
        self.row_weights = np.ones(len(y)) if targets.weights is None else targets.weights
        self.weights = np.tile(self.row_weights.astype("f4")[:, None, None], (1, N_RIDGE_FOLDS, 1))
        self.weights[self.own_fold] = 0
        inputs = np.column_stack(
            [np.ones(len(y)), *([] if others is None else [others[:, :MAX_OTHERS]])]
        )
        self.goals = np.stack([_residuals(inputs, y, w) for w in self.weights.swapaxes(0, 1)], 1)
        self.unexplained = float(self.goals.var() / (y.var() or 1))
        self.goals /= self.goals.std() or 1

    def fit(self, matrices: Sequence[sparse.csr_array]) -> list[Projection]:
        """One regression on all the matrices, as the part of its scores that each contributes."""
        matrix = sparse.hstack(matrices, format="csr") if matrices[1:] else matrices[0]
        best = np.zeros((matrix.shape[1], *self.goals.shape[1:]), np.float32)
        least = np.inf
        for penalty in PENALTIES:
            coefficients = self._solve(matrix, penalty, start=best)
            errors = self._projection(matrix, coefficients).trained - self.goals[self.own_fold]
            if (error := self.row_weights @ np.square(errors).sum(axis=1)) >= least:
                break
            best, least = coefficients, error
        ends = np.cumsum([each.shape[1] for each in matrices])
        return list(map(self._projection, matrices, np.split(best, ends[:-1])))

    def is_predicted_by(self, scores: np.ndarray) -> bool:
        """Whether out-of-fold scores agree with the goals by more than chance would."""
        return self._evidence((scores * self.goals[self.own_fold]).sum(axis=1)) > MIN_EVIDENCE

    def correlates_with(self, values: np.ndarray) -> bool:
        products = (values - values.mean()) * self.goals[self.own_fold].T
        return any(abs(self._evidence(each)) > MIN_EVIDENCE for each in products)

    def _evidence(self, products: np.ndarray) -> float:
        weighted = products * self.row_weights
        return float(weighted.sum() / (np.linalg.norm(weighted) or 1))

    def _solve(self, matrix: sparse.csr_array, penalty: float, start: np.ndarray) -> np.ndarray:
        """The normal equations of all the regressions, by conjugate gradients."""
        transposed = matrix.T

        def onto_terms(by_row: np.ndarray) -> np.ndarray:
            return _product(transposed, by_row * self.weights).ravel()

        def left_side(flat: np.ndarray) -> np.ndarray:
            return onto_terms(_product(matrix, flat.reshape(start.shape))) + penalty * flat

        operator = LinearOperator((start.size, start.size), left_side, dtype=np.float32)
        solution, _ = cg(operator, onto_terms(self.goals), start.ravel(), rtol=0.02, maxiter=20)
        return solution.reshape(start.shape)

    def _projection(self, matrix: sparse.csr_array, coefficients: np.ndarray) -> Projection:
        scores = _product(matrix, coefficients)
        centres = scores.mean(axis=0)
        trained = (scores - centres)[self.own_fold]
        return Projection(coefficients.mean(axis=1), centres.mean(axis=0), trained)


def _without_outliers(target: np.ndarray) -> np.ndarray:
    """A few huge prices would otherwise decide every term's weight."""
    deviations = target - np.median(target)
    if not deviations.any():
        return deviations
    limit = MAX_DEVIATIONS * np.median(np.abs(deviations[deviations != 0]))
    clipped = deviations.clip(-limit, limit)
    return clipped - clipped.mean()


def _product(matrix: Any, by_fold: np.ndarray) -> np.ndarray:
    return (matrix @ by_fold.reshape(len(by_fold), -1)).reshape(-1, *by_fold.shape[1:])


def _residuals(inputs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What a lightly penalised linear model of the weighted rows leaves of each row's targets."""
    rows = slice(None, None, 1 + len(y) // OTHERS_ROWS)
    weighted = (inputs[rows] * weights[rows]).T
    gram = weighted @ inputs[rows] + np.eye(inputs.shape[1])
    coefficients = np.linalg.solve(gram, weighted @ y[rows])
    return (y - inputs @ coefficients).astype(np.float32)
