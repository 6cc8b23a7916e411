"""Families with many continuous parents, against dense Gaussian algebra."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pgmkit as pk


@pytest.mark.parametrize("n_rows", [150, 3000])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_complete_graph_is_one_covariance_for_each_class(n_rows, offset):
    rng = np.random.default_rng(0)
    y, copies = rng.integers(3, size=n_rows), rng.integers(1, 4, size=n_rows)
    X = np.einsum("rij,rj->ri", (np.eye(9) + rng.normal(0, 0.2, (3, 9, 9)))[y], rng.normal(size=(n_rows, 9))) + offset
    fitted = pk.BayesNetClassifier(pk.Augmented(list(combinations(range(9), 2))), prior=None).fit(X, y, copies)
    asked = X.copy()
    asked[::3, -1] = np.nan

    logs = np.empty((n_rows, 3))
    for label in range(3):
        own = X[y == label].repeat(copies[y == label], axis=0)
        mean, covariance = own.mean(axis=0), np.cov(own.T, bias=True)
        logs[:, label] = stats.multivariate_normal(mean, covariance).logpdf(X)
        logs[::3, label] = stats.multivariate_normal(mean[:-1], covariance[:-1, :-1]).logpdf(X[::3, :-1])
        logs[:, label] += np.log(len(own) / copies.sum())
    assert_allclose(fitted.predict_proba(asked), special.softmax(logs, axis=1), atol=1e-6)
    assert_allclose(fitted.network_.log_likelihood(asked), special.logsumexp(logs, axis=1), atol=1e-5)


def test_a_long_band_is_one_regression_a_node():
    X = np.random.default_rng(0).normal(size=(400, 90)).cumsum(axis=1)
    net = pk.BayesNet.fit(pk.DAG([(f"x{i}", f"x{j}") for j in range(90) for i in range(max(j - 5, 0), j)]), X)
    total = 0
    for j in range(90):
        design = np.column_stack([np.ones(400), X[:, max(j - 5, 0) : j]])
        slopes = np.linalg.lstsq(design, X[:, j])[0]
        residual = X[:, j] - design @ slopes
        assert_allclose(net[f"x{j}"].parameters, [*slopes, residual.var()], atol=1e-7)
        total += stats.norm(scale=residual.std()).logpdf(residual)
    assert_allclose(net.log_likelihood(X), total)
