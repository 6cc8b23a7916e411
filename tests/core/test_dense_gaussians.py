"""Families with many continuous parents, against dense Gaussian algebra."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import load_iris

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


def test_each_wide_family_uses_the_rows_that_are_complete_for_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 7)).cumsum(axis=1)
    X[rng.random(X.shape) < [0, 0.1, 0, 0, 0, 0.1, 0]] = np.nan
    net = pk.BayesNet.fit(pk.DAG([(f"x{i}", f"x{j}") for i, j in combinations(range(7), 2)]), X)
    for j in range(1, 7):
        own = X[~np.isnan(X[:, : j + 1]).any(axis=1)]
        slopes = np.linalg.lstsq(np.column_stack([np.ones(len(own)), own[:, :j]]), own[:, j])[0]
        assert_allclose(net[f"x{j}"].parameters[:-1], slopes, atol=1e-8)


def test_an_em_step_on_a_complete_graph_is_the_one_for_a_multivariate_normal():
    rng = np.random.default_rng(0)
    X, dag = rng.normal(size=(60, 8)).cumsum(axis=1), pk.DAG([(f"x{i}", f"x{j}") for i, j in combinations(range(8), 2)])
    start, mean, covariance = pk.BayesNet.fit(dag, X), X.mean(axis=0), np.cov(X.T, bias=True)
    gaps = rng.random(X.shape) < 0.15
    filled, unsure = X.copy(), np.zeros((8, 8))
    for row, out in zip(filled, gaps, strict=True):
        slopes = np.linalg.solve(covariance[~out][:, ~out], covariance[~out][:, out]).T
        row[out] = mean[out] + slopes @ (row - mean)[~out]
        unsure[np.ix_(out, out)] += covariance[out][:, out] - slopes @ covariance[~out][:, out]
    stepped = pk.BayesNet.fit(dag, np.where(gaps, np.nan, X), method=pk.EM(1, start=start))
    expected = stats.multivariate_normal(filled.mean(axis=0), np.cov(filled.T, bias=True) + unsure / 60)
    assert_allclose(stepped.log_likelihood(X), expected.logpdf(X))


def test_em_for_a_mixture_with_full_covariances_never_falls():
    X = load_iris().data
    X = np.column_stack([X, X[:, :3] ** 2])
    dag = pk.DAG([*(("z", f"x{j}") for j in range(7)), *((f"x{i}", f"x{j}") for i, j in combinations(range(7), 2))])
    for seed in range(3):
        net = pk.BayesNet.fit(dag, X, method=pk.EM(15, latent={"z": 8}, restarts=1, seed=seed))
        assert np.diff(net.history.objective).min() > -1e-2
