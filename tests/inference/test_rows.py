"""Every question about a table of cases, against brute force, by each route that rows can take."""

from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pgmkit as pk
from pgmkit.inference import contraction, passes, pieces, plan, program, terms
from pgmkit.testing.strategies import networks, tables
from tests.oracle import Oracle, cases

ROUTES = {
    "shared": [],
    "grouped": [(pieces, "_GROUPING", -1e9), (pieces, "_PLANNING", 0)],
    "many rows": [(terms, "MANY_ROWS", 1), (program, "SOME_ROWS", 1)],
    "matrices": [(contraction, "SMALL", 0), (plan, "SMALL", 0)],
    "logarithms": [(passes, "TINY", 2), (contraction, "_MOST_LOG_CELLS", 8)],
    "rescaled": [(plan, "_RESCALE_EVERY", 1), (passes, "_IN_RANGE", 1)],
}
by_each_route = pytest.mark.parametrize("route", ROUTES)


@contextmanager
def taking(route):
    with pytest.MonkeyPatch.context() as patch:
        for change in ROUTES[route]:
            patch.setattr(*change)
        yield


@st.composite
def gappy(draw, **options):
    net = draw(networks(**options))
    frame = draw(tables(net, max_rows=5))
    return net, frame.drop(columns=draw(st.lists(st.sampled_from(list(net)), max_size=1)))


@by_each_route
@given(gappy(), st.data())
def test_posteriors_and_likelihoods(route, pair, data):
    net, frame = pair
    target = data.draw(st.sampled_from(list(net)))
    others = [Oracle(net, row) for row in cases(frame.drop(columns=target, errors="ignore"))]
    with taking(route):
        assert_allclose(net.log_likelihood(frame), np.log([Oracle(net, row).total for row in cases(frame)]), atol=1e-8)
        if net[target].states:
            assert_allclose(net.predict_proba(target, frame), [o.probabilities(net, target) for o in others], atol=1e-9)
        else:
            assert_allclose(net.predict(target, frame), [o.moments([target])[0][0] for o in others], atol=1e-7)


@by_each_route
@given(gappy())
def test_marginals_and_imputation(route, pair):
    net, frame = pair
    with taking(route):
        marginals, imputed = net.marginals(frame), net.impute(frame)
    assert imputed.dtypes.equals(frame.dtypes)
    for at, (row, filled) in enumerate(zip(cases(frame), cases(imputed), strict=True)):
        oracle = Oracle(net, row)
        assert list(filled) == list(frame)
        for name in oracle.discrete:
            assert_allclose(marginals[name].iloc[at], oracle.probabilities(net, name), atol=1e-9)
        for name in oracle.reals:
            (mean,), ((variance,),) = oracle.moments([name])
            assert_allclose(marginals[name].iloc[at], [mean, variance], atol=1e-7)
            assert filled.get(name, mean) == pytest.approx(mean, abs=1e-7)
        table = oracle.joint(names := [name for name in oracle.discrete if name in filled])
        assert table[tuple(filled[name] for name in names)] == pytest.approx(max(table.values()), rel=1e-7)
        assert row.items() <= filled.items()


@by_each_route
@given(gappy(kinds=["discrete"], min_nodes=3), st.integers(0, 99))
def test_impossible_rows_are_named(route, pair, seed):
    net, frame = pair
    rng = np.random.default_rng(seed)
    for name in frame:
        frame.loc[rng.random(len(frame)) < 0.4, name] = net[name].states[0]
    target = next(iter(net))
    frame = frame.drop(columns=target, errors="ignore")
    totals = np.array([Oracle(net, row).total for row in cases(frame)])
    with taking(route):
        assert_allclose(np.exp(net.log_likelihood(frame)), totals, atol=1e-12)
        for ask in (lambda: net.predict_proba(target, frame), lambda: net.marginals(frame)):
            if totals.all():
                ask()
                continue
            with pytest.raises(ValueError, match=rf"rows? {', '.join(map(str, np.flatnonzero(totals == 0)))} \("):
                ask()


@by_each_route
def test_a_fixed_variable_may_have_gaps(route, lawn):
    forced = lawn.do({"air": 10.0})
    frame = forced.sample(4, seed=0).assign(air=[10, None, None, 10], soil=[None, None, 9, 9])
    with taking(route):
        assert_allclose(forced.impute(frame)[["air", "soil"]], [[10, 10], [10, 10], [10, 9], [10, 9]])


def test_a_dense_gaussian_network_equals_its_covariance():
    rng, size = np.random.default_rng(0), 14
    frame = pd.DataFrame(rng.normal(size=(99, size)) @ rng.normal(size=(size, size))).add_prefix("x")
    net = pk.BayesNet.fit(pk.DAG(combinations(frame, 2)), frame)
    rows = frame[:5].mask(rng.random((5, size)) < 0.6)
    oracles = [Oracle(net, row) for row in cases(rows)]
    assert_allclose(net.log_likelihood(rows), np.log([oracle.total for oracle in oracles]))
    assert_allclose(net.impute(rows), [oracle.moments(list(frame))[0] for oracle in oracles], atol=1e-7)
