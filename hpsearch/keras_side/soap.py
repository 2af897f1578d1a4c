"""SOAP as a Keras optimizer. `description/soap.py` explains it."""

from typing import Any

import keras
from keras import ops

from hpsearch.description import soap
from hpsearch.keras_side import private

Side = tuple[keras.Variable, keras.Variable]  # a covariance, and a basis with a vector in each row


@keras.saving.register_keras_serializable("hpsearch")
class Soap(keras.optimizers.Adam):
    """Adam, with each Dense kernel's gradient rotated into the eigenbases of its covariances."""

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._sides = [
            [self._add_side(variable, size) for size in _rotated_sides(variable)]
            for variable in variables
        ]

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: Any) -> None:
        index, mean, square = private.adam_moments(self, variable)
        rows, columns = self._sides[index]
        if rows is None and columns is None:
            super().update_step(gradient, variable, learning_rate)
            return
        step = ops.cast(self.iterations + 1, "int32")
        left = self._updated_basis(rows, gradient, step)
        right = self._updated_basis(columns, ops.transpose(gradient), step)
        rotated = _rotate(left, gradient, right)

        self.assign_add(mean, (rotated - mean) * (1 - self.beta_1))
        self.assign_add(square, (ops.square(rotated) - square) * (1 - self.beta_2))
        epsilon = self.epsilon + soap.RELATIVE_EPSILON * ops.sqrt(ops.mean(ops.square(rotated)))
        direction = mean / (ops.sqrt(square) + epsilon)

        t = ops.cast(step, variable.dtype)
        correction = ops.sqrt(1 - ops.power(self.beta_2, t)) / (1 - ops.power(self.beta_1, t))
        left, right = (None if basis is None else ops.transpose(basis) for basis in (left, right))
        self.assign_sub(variable, learning_rate * correction * _rotate(left, direction, right))

    def _add_side(self, variable: keras.Variable, size: int) -> Side | None:
        if not size:
            return None
        name = variable.path.replace("/", "_")
        return (
            self.add_variable((size, size), "zeros", name=f"{name}_covariance"),
            self.add_variable((size, size), "identity", name=f"{name}_basis"),
        )

    def _updated_basis(self, side: Side | None, gradient: Any, step: Any) -> Any:
        """Update the side's covariance and basis where they are due, and return the basis."""
        if side is None:
            return None
        covariance, basis = side
        is_early = (step < soap.STEPS_PER_BASIS) & (ops.bitwise_and(step, step - 1) == 0)
        summed = ops.cond(
            is_early | (step % soap.STEPS_PER_COVARIANCE == 0),
            lambda: soap.COVARIANCE_DECAY * covariance + gradient @ ops.transpose(gradient),
            lambda: ops.convert_to_tensor(covariance),
        )
        turned = ops.cond(
            is_early | (step % soap.STEPS_PER_BASIS == 0),
            lambda: _power_iteration(summed, basis),
            lambda: ops.convert_to_tensor(basis),
        )
        self.assign(covariance, summed)
        self.assign(basis, turned)
        return turned


def _rotated_sides(variable: keras.Variable) -> tuple[int, int]:
    """`DNN` holds its embeddings in EinsumDense layers, whose kernels are tables."""
    is_kernel = variable.name == "kernel" and variable.ndim == 2
    if not is_kernel or "einsum_dense" in variable.path:
        return 0, 0
    return soap.rotated_sides(*variable.shape)


def _rotate(left: Any, matrix: Any, right: Any) -> Any:
    matrix = matrix if left is None else left @ matrix
    return matrix if right is None else matrix @ ops.transpose(right)


def _power_iteration(covariance: Any, basis: Any) -> Any:
    mean_variance = ops.mean(ops.diagonal(covariance)) + soap.MIN_VARIANCE
    stretched = ops.matmul(basis, covariance) / mean_variance + soap.DAMPING * basis
    vectors, triangle = ops.qr(ops.transpose(stretched))
    return ops.transpose(vectors * ops.sign(ops.diagonal(triangle)))  # each keeps its direction
