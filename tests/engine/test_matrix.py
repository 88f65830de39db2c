import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from glmreport.engine.matrix import Coded, Matrix
from glmreport.engine.separation import _ranges


@given(st.integers(0, 10**6), st.integers(0, 3), st.booleans(), st.booleans())
def test_coded_columns_act_as_their_dummies(seed, width, first_sums, second_sums):
    rng, n = np.random.default_rng(seed), 40
    first, second = rng.integers(4 + first_sums, size=n), rng.integers(6 + second_sums, size=n)
    values = rng.normal(size=n)
    dense, split = rng.normal(size=(n, width)), min(width, 1)
    x = Matrix(
        dense,
        (
            Coded(split, 3, first, shared=-first_sums),
            Coded(width + 3, 5, second, values, -second_sums),
        ),
    )
    full = np.column_stack(
        [
            dense[:, :split],
            np.vstack([np.eye(4, 3), -np.ones(3)])[first],
            dense[:, split:],
            np.vstack([np.eye(6, 5), -np.ones(5)])[second] * values[:, None],
        ]
    )
    weights, stack = rng.normal(size=n), rng.normal(size=(3, x.ncols))
    kept, groups = rng.random(x.ncols) < 0.6, rng.integers(7, size=n)
    sums = np.eye(7)[groups].T @ (full * weights[:, None])

    assert_allclose(x.to_array(), full)
    assert_allclose(x.keep(kept).to_array(), full[:, kept])
    assert_allclose(x.take(weights > 0).to_array(), full[weights > 0])
    assert_allclose(x.times(stack), stack @ full.T, atol=1e-12)
    assert_allclose(x.sums(weights), weights @ full, atol=1e-12)
    assert_allclose(x.sums(stack @ full.T), stack @ full.T @ full, atol=1e-10)
    assert_allclose(x.gram(weights), full.T * weights @ full, atol=1e-12)
    assert_allclose(x.gram_of_sums(groups, weights), sums.T @ sums, atol=1e-10)
    assert_allclose(x.squared_lengths(stack.T), ((full @ stack.T) ** 2).sum(axis=1))
    assert_allclose(x.absolute(2).to_array(), full**2)
    assert_allclose(x.sums_by([(groups, weights)], 20)[:7], sums, atol=1e-12)
    assert_allclose(_ranges(x), [full.min(axis=0), full.max(axis=0)])


@pytest.mark.parametrize("in_runs", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(2048, 1), (5000, 0), (5003, 21), (4096, 40)])
def test_cross_products_are_the_same_on_any_processor(monkeypatch, in_runs, order, shape):
    monkeypatch.setattr("glmreport.engine.matrix.has_small_kernels", lambda: in_runs)
    rng = np.random.default_rng(0)
    block = np.asarray(rng.normal(size=(shape[0] + 9, shape[1])), order=order)[9:]
    for weights in (rng.random(len(block)), rng.normal(size=len(block))):
        expected = np.einsum("ij,i,ik->jk", block, weights, block)
        assert_allclose(Matrix(block).gram(weights), expected, atol=1e-10)
