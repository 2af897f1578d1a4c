"""Linear maps from TF-IDF vectors to a few inputs: main components, and ridge scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import randomized_svd

from hpsearch.features.targets import N_FOLDS, Targets

N_COMPONENTS = 16
COMPONENT_TERMS, COMPONENT_ROWS = 4_000, 10_000  # the components are found among so many
COMPONENT_SPREAD = 0.3  # below a number's, so that a network relies on them less

N_RIDGE_FOLDS = 5
PENALTIES = (6.0, 2.0, 0.6)  # tried in turn, while the out-of-fold error falls
MAX_OTHERS, OTHERS_ROWS = 300, 20_000  # inputs and rows of the other columns' linear model
MAX_DEVIATIONS = 10  # a target farther from the median, in typical deviations, is drawn in
MIN_EVIDENCE = 3.0  # in standard errors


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
        evidence = self._evidence((scores * self.goals[self.own_fold]).sum(axis=1))
        # Two rows are each in the other's score, so chance counts twice, and the variance doubles.
        return evidence > MIN_EVIDENCE * np.sqrt(2)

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
