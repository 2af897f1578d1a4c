import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy import special

from hpsearch.engine.kernels import activations, functions, matrices


def for_python(kernel):
    """A kernel is compiled without the wrapper that Python would call it through."""
    return njit(kernel.py_func, fastmath=kernel.targetoptions["fastmath"], error_model="numpy")


multiply, transpose, drop = map(
    for_python, (matrices.multiply, matrices.transpose, activations.drop)
)
sides = st.integers(1, 70)


@given(sides, sides, sides, st.booleans())
def test_product_equals_numpys_and_writes_nowhere_else(n_rows, n_inner, n_columns, transposed):
    rng = np.random.default_rng(0)
    left = rng.standard_normal((n_rows, n_inner), np.float32)
    right = rng.standard_normal((n_inner, n_columns), np.float32)
    padded = np.full((n_rows + 2, n_columns), 7, np.float32)
    multiply(np.asfortranarray(left) if transposed else left, right, padded[1:-1])
    np.testing.assert_allclose(padded[1:-1], left @ right, atol=1e-4)
    assert (padded[[0, -1]] == 7).all()


def test_product_is_right_on_a_processor_without_wide_vectors():
    program = """
import numpy as np
from numba import njit
from hpsearch.engine.kernels.matrices import LANES, multiply
left, right = np.random.default_rng(0).standard_normal((2, 37, 37), np.float32)
out = np.empty_like(left)
njit(multiply.py_func)(left, right, out)
assert LANES == 16 and np.allclose(out, left @ right, atol=1e-4)
"""
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, "-c", program], env=generic, check=True)


@given(sides, sides)
def test_transpose(n_rows, n_columns):
    source = np.arange(n_rows * n_columns, dtype=np.float32).reshape(n_rows, n_columns)
    out = np.empty((n_columns, n_rows), np.float32)
    transpose(source, out)
    np.testing.assert_array_equal(out, source.T)


@pytest.mark.parametrize(
    ("ours", "reference", "absolute"),
    [
        (functions.exp, np.exp, 0),
        (functions.expm1, np.expm1, 0),
        (functions.tanh, np.tanh, 0),
        (functions.sigmoid, special.expit, 0),
        (functions.softplus, lambda x: np.logaddexp(x, 0), 0),
        (functions.tanh_of_softplus, lambda x: np.tanh(np.logaddexp(x, 0)), 0),
        (functions.normal_cdf, special.ndtr, 3e-7),
    ],
)
def test_functions_have_float32_accuracy_for_tiny_and_large_values(ours, reference, absolute):
    sizes = np.geomspace(1e-12, 80, 500, dtype=np.float32)
    x = np.concatenate([-sizes, sizes])
    ours = for_python(ours)
    computed = [ours(value) for value in x]
    np.testing.assert_allclose(computed, reference(x.astype(float)), rtol=5e-6, atol=absolute)
    assert np.isnan(ours(np.float32("nan")))


def test_cosine_and_sine_are_accurate_over_many_turns():
    turns = np.linspace(-40, 40, 2001, dtype=np.float32)
    cosines, sines = np.array(list(map(for_python(functions.cosine_and_sine), turns))).T
    np.testing.assert_allclose(
        cosines + 1j * sines, np.exp(2j * np.pi * turns.astype(float)), atol=5e-6
    )


def test_dropout_masks_have_the_rate_and_are_independent():
    ones = np.ones(100_000, np.float32)
    masks = np.empty((3, len(ones)), np.float32)
    for key, mask in enumerate(masks):
        drop(np.float32(0.3), key, ones, mask)
    np.testing.assert_allclose(np.unique(masks), [0, 1 / 0.7], rtol=1e-6)
    np.testing.assert_allclose((masks == 0).mean(axis=1), 0.3, atol=0.005)
    related = [*masks, np.roll(masks[0], 1), np.roll(masks[0], 32)]
    np.testing.assert_allclose(np.corrcoef(related), np.eye(5), atol=0.015)
