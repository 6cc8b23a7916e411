from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import pgmkit as pk
from pgmkit.fit.expectation import expected_statistics
from pgmkit.network.frames import encode_table
from pgmkit.testing.strategies import networks, tables
from tests.core.compare import assert_same_network
from tests.inference.test_rows import by_each_route, gappy, taking
from tests.oracle import Oracle, cases

fit = pk.BayesNet.fit


@by_each_route
@settings(max_examples=30)
@given(gappy(max_nodes=5))
def test_the_e_step_equals_enumeration(route, pair):
    net, frame = pair
    rows = encode_table(net.model, frame)
    weights = np.arange(1.0, len(frame) + 1)
    with taking(route):
        summary, value = expected_statistics(net.model, pk.Dataset.encoded(rows.schema, rows.cells, weights))
    oracles = [Oracle(net, row) for row in cases(frame)]
    assert value == pytest.approx(weights @ np.log([oracle.total for oracle in oracles]), abs=1e-8)
    for cpd in net.cpds:
        labelled = [name for name in cpd.scope if net[name].states]
        at = [oracles[0].reals.index(name) for name in cpd.scope if name not in labelled]
        for cell in product(*(range(len(net[name].states)) for name in labelled)):
            # The sums of 1, x and x x' are the blocks of one matrix.
            expected = np.zeros((len(at) + 1, len(at) + 1))
            for weight, oracle in zip(weights, oracles, strict=True):
                for world in oracle.worlds:
                    if all(world.states[n] == net[n].states[code] for n, code in zip(labelled, cell, strict=True)):
                        mean = np.append(1, world.mean[at])
                        second = np.outer(mean, mean) + np.pad(world.covariance[np.ix_(at, at)], (1, 0))
                        expected += weight * world.weight / oracle.total * second
            found = summary.tables[cpd.scope][cell]
            if at:
                mean = np.append(1, found.mean)
                found = found.count * np.outer(mean, mean) + np.pad(found.scatter, (1, 0))
            assert_allclose(found, expected, atol=1e-6)


@settings(max_examples=40)
@given(networks(min_nodes=2, max_nodes=5), st.data())
def test_the_objective_never_falls(net, data):
    frame = pd.concat([net.sample(60, seed=0), data.draw(tables(net, min_rows=40, max_rows=60))])
    prior = data.draw(
        st.sampled_from(
            [[pk.Dirichlet(0.5), pk.GaussianPrior(2)], [pk.BDeu(5), pk.GaussianPrior(0.1)], [pk.GaussianPrior(1)]]
        )
    )
    latent = {name: net[name].states or None for name in data.draw(st.lists(st.sampled_from(list(net)), max_size=1))}
    frame, weights = frame.drop(columns=list(latent)), np.arange(len(frame)) % 3
    fitted = fit(net.dag, frame, prior=prior, weights=weights, method=pk.EM(8, 0, latent, restarts=2))
    assert np.diff(fitted.history.objective).min() > -1e-7
    assert fitted.history.objective[-1] == max(fitted.history.restarts)
    updated = net.update(frame, ess=10, method=pk.EM(6, 0))
    assert np.diff(updated.history.objective).min() > -1e-7


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_gaussian_mixture_equals_scikit_learn_from_the_same_start():
    X, _ = make_blobs(300, centers=3, cluster_std=2.5, random_state=0)
    z = pk.TabularCPD("z", range(3), [0.2, 0.3, 0.5])
    x0 = pk.LinearGaussianCPD("x0", intercept=X[:3, 0], variance=2, parents=[z])
    x1 = pk.LinearGaussianCPD("x1", intercept=X[:3, 1], coefficients={"x0": 0}, variance=2, parents=[z, x0])
    start = pk.BayesNet([z, x0, x1])
    ours = fit(start.dag, X, method=pk.EM(max_iter=15, tol=0, start=start))
    options = {"weights_init": z.table, "means_init": X[:3], "precisions_init": [np.eye(2) / 2] * 3}
    theirs = GaussianMixture(3, max_iter=15, tol=0, reg_covar=0, **options).fit(X)
    assert_allclose(ours.predict_proba("z", X), theirs.predict_proba(X), atol=1e-8)
    assert_allclose(ours.query(["x0", "x1"]).covariances, theirs.covariances_, atol=1e-8)
    assert ours.history.objective[-1] == pytest.approx(theirs.score(X) * len(X))
    assert (len(ours.history.objective), ours.history.converged) == (16, False)


def test_gaps_that_depend_on_other_columns_do_not_bias_it(lawn):
    frame = lawn.sample(20_000, seed=0)
    frame.loc[(frame.air > 20) & (np.random.default_rng(0).random(len(frame)) < 0.8), "cloudy"] = np.nan
    counted, completed = fit(lawn.dag, frame), fit(lawn.dag, frame, method=pk.EM())
    assert completed.history.converged
    assert counted["cloudy"].table[0] < 0.25
    assert_allclose(completed["cloudy"].table, [0.5, 0.5], atol=0.02)
    assert_allclose(completed["air"].parameters, lawn["air"].parameters, atol=0.15)


def test_on_complete_rows_it_is_the_plain_fit(lawn):
    frame, prior = lawn.sample(200, seed=0), [pk.Dirichlet(2), pk.GaussianPrior(3)]
    assert_same_network(fit(lawn.dag, frame, prior=prior, method=pk.EM()), fit(lawn.dag, frame, prior=prior))
    assert_same_network(lawn.update(frame, ess=9, method=pk.EM()), lawn.update(frame, ess=9))


def test_latent_classes_are_found_and_the_seed_decides():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    answers = rng.random((600, 12)) < np.where(np.arange(12) % 3 == truth[:, None], 0.9, 0.1)
    blobs, centres = make_blobs(600, 12, centers=3, random_state=0)
    dag = pk.DAG([("group", f"x{at}") for at in range(12)])
    for X, groups in ((answers, truth), (blobs, centres)):
        nets = [fit(dag, X, method=pk.EM(latent={"group": 3}, seed=seed)) for seed in (0, 0, 1)]
        assert all(adjusted_rand_score(groups, net.predict("group", X)) > 0.95 for net in nets)
        assert nets[0].history == nets[1].history != nets[2].history


def test_a_continuous_latent_is_factor_analysis():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1)) * [2, -1, 1.5] + rng.normal(size=(3000, 3))
    net = fit(pk.DAG([("f", f"x{at}") for at in range(3)]), X, method=pk.EM(500, 1e-9, {"f": None}, restarts=1))
    assert_allclose(net.query(["x0", "x1", "x2"]).covariance, np.cov(X.T, ddof=0), atol=0.01)


def test_unlabelled_rows_help_a_classifier():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    labels = np.where(np.arange(1000) < 6, y, np.nan)
    reals, words = rng.normal(y[:, None], 1, (1000, 12)), rng.poisson(0.4 + 0.4 * (np.arange(40) % 2 == y[:, None]))
    for X, template in ((reals, "naive"), (words, "multinomial")):
        plain, helped = (
            pk.BayesNetClassifier(template, method=method).fit(X, labels).score(X, y) for method in (None, pk.EM())
        )
        assert helped > 0.93 > plain


def test_a_classifier_may_have_a_latent_node():
    rng = np.random.default_rng(0)
    X = rng.choice([-3, 3], (400, 2)) + rng.normal(size=(400, 2))
    y = X.prod(axis=1) > 0
    dag = pk.DAG([("y", "corner"), ("corner", "x0"), ("corner", "x1")])
    assert pk.BayesNetClassifier(dag, method=pk.EM(latent={"corner": 4})).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net, rows: fit(net.dag, rows, prior=pk.Backoff(), method=pk.EM()), "no objective"),
        (lambda net, rows: fit(net.dag, rows.drop(columns="wet"), method=pk.EM()), r"latent=\{'wet': 2\}"),
        (lambda net, rows: fit(net.dag, rows, method=pk.EM(latent={"wet": 2})), "not latent"),
        (lambda net, rows: fit(net.dag, iter([rows]), method=pk.EM()), "in memory"),
        (lambda net, rows: fit(net.dag.without_nodes("wet"), rows, method=pk.EM(start=net)), "same graph"),
        (lambda net, rows: pk.BayesNetClassifier(method=pk.EM()).partial_fit(rows, "wet"), "in memory"),
        (lambda net, rows: pk.EM(max_iter=0), "max_iter"),
    ],
)
def test_mistakes(lawn, mistake, message):
    with pytest.raises(pk.PgmkitError, match=message):
        mistake(lawn, lawn.sample(30, seed=0))


def test_rows_may_contradict_the_start():
    dag, old, new = pk.DAG([("a", "b")]), {"a": ["u", "v"], "b": ["p", "q"]}, {"a": ["u"], "b": ["q"]}
    assert_same_network(fit(dag, old).update(new, method=pk.EM()), fit(dag, old).update(new))


def test_a_whole_numbered_parent_of_a_latent_node_is_discrete():
    rows = {"k": [0, 50, 100] * 20, "b": ["u", "v"] * 30}
    assert fit(pk.DAG([("k", "z"), ("z", "b")]), rows, method=pk.EM(2, latent={"z": 2}))["k"].states == (0, 50, 100)


def test_a_gap_beside_a_lone_value_leaves_no_spike():
    rows = {"y": ["a"] * 100 + ["b"] * 2, "x": [*np.random.default_rng(0).normal(size=100), 2, None]}
    net = pk.BayesNet.fit(pk.DAG([("y", "x")]), rows, method=pk.EM())
    assert net["x"].variance[1] > 0.1


def test_the_start_keeps_its_own_kinds():
    class Own(pk.TabularCPD):
        pass

    start = pk.BayesNet([Own("a", ["u", "v"], [0.5, 0.5])])
    net = pk.BayesNet.fit(start.dag, {"a": ["u", "u", "u", "v"]}, method=pk.EM(start=start))
    assert (type(net["a"]), net["a"].table.tolist()) == (Own, [0.75, 0.25])
