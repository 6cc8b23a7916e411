import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pgmkit as pk
from pgmkit.testing.strategies import networks, tables
from tests.core.compare import assert_same_network, parameters

ARC = pk.DAG([("a", "b")])
ROWS = {"a": ["x", "x", "x", "y", None], "b": [1, 1, 2, None, 2]}


@pytest.mark.parametrize(
    ("prior", "root", "child"),
    [
        (None, [3 / 4, 1 / 4], [2 / 3, 1 / 3]),
        (pk.Dirichlet(2), [5 / 8, 3 / 8], [4 / 7, 3 / 7]),
        (pk.BDeu(4), [5 / 8, 3 / 8], [3 / 5, 2 / 5]),
        ({"b": pk.Dirichlet(1)}, [3 / 4, 1 / 4], [3 / 5, 2 / 5]),
        ([pk.Dirichlet(1), {"b": None}], [4 / 6, 2 / 6], [2 / 3, 1 / 3]),
    ],
)
def test_tables_from_the_rows_complete_for_each(prior, root, child):
    net = pk.BayesNet.fit(ARC, ROWS, prior=prior)
    assert_allclose(net["a"].table, root)
    assert_allclose(net["b"].table, [child, [0.5, 0.5]])
    assert net.unseen_configurations() == {"b": [{"a": "y"}]}


@pytest.mark.parametrize("ess", [0, 3])
def test_regressions_equal_penalised_least_squares(ess):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3)) * [1, 50, 3] + 7, columns=["u", "v", "y"])
    frame["g"] = pd.Categorical(rng.choice(["p", "q"], 40), ["q", "p", "unused"])
    dag = pk.DAG([("v", "y"), ("g", "y"), ("u", "y")])
    cpd = pk.BayesNet.fit(dag, frame, prior=pk.GaussianPrior(ess) if ess else pk.Dirichlet(1))["y"]
    rows, spread = frame[frame.g == "p"], frame[["v", "u", "y"]].std(ddof=0).to_numpy() * ess**0.5
    design = np.vstack([np.column_stack([np.ones(len(rows)), rows.v, rows.u]), np.diag([0, *spread[:2]])])
    solution, (squares,), *_ = np.linalg.lstsq(design, [*rows.y, 0, 0, 0])
    assert_allclose(cpd.parameters[1], [*solution, (squares + spread[2] ** 2) / (len(rows) + ess)], rtol=1e-7)
    assert_allclose(cpd.parameters[2], [frame.y.mean(), 0, 0, frame.y.var(ddof=0)])


def test_collinear_and_constant_parents_give_finite_results():
    x = np.random.default_rng(0).normal(size=50)
    table = {"x": x, "copy": 2 * x + 1, "flat": np.full(50, 0.1), "y": 3 * x}
    net = pk.BayesNet.fit(pk.DAG([("x", "y"), ("copy", "y"), ("flat", "y"), ("x", "copy")]), table)
    assert np.isfinite(net.log_likelihood(table)).all()
    assert_allclose(net.predict("y", table), 3 * x, atol=1e-6)
    assert net.query("x", {"y": 3.0}).mean == pytest.approx(1, abs=1e-5)


@settings(max_examples=25)
@given(networks(max_nodes=4, zeros=False))
def test_a_large_sample_recovers_the_network(net):
    fitted = pk.BayesNet.fit(net.dag, net.sample(200_000, seed=0))
    for cpd in net.cpds:
        statistic = fitted.statistics.tables[cpd.scope]
        rows = statistic.sum(axis=-1) if cpd.states else statistic.count
        errors = np.abs(parameters(fitted[cpd.name]) - parameters(cpd)).max(axis=-1)
        assert fitted[cpd.name].variable == cpd.variable
        assert (errors * rows**0.5 < (3 if cpd.states else 60)).all()


@given(networks(), st.data())
def test_weight_k_equals_k_copies(net, data):
    frame = pd.concat([net.sample(3, seed=0), data.draw(tables(net, min_rows=10, max_rows=20))])
    weights = [1, 2, 3, *data.draw(st.lists(st.integers(0, 3), min_size=len(frame) - 3, max_size=len(frame) - 3))]
    prior = [pk.BDeu(2), pk.GaussianPrior(1)]
    copies = frame.iloc[np.repeat(np.arange(len(frame)), weights)]
    assert_same_network(
        pk.BayesNet.fit(net.dag, frame, weights=weights, prior=prior), pk.BayesNet.fit(net.dag, copies, prior=prior)
    )


@pytest.mark.parametrize(
    ("dag", "table", "options", "message"),
    [
        (ARC, {"a": [1], "B": [1]}, {}, "no column 'b'.*Did you mean 'B'"),
        (ARC, {"a": [0.5], "b": ["x"]}, {}, "Discretise 'a'"),
        (ARC, {"a": [1], "b": [None]}, {}, "no values in 'b'"),
        (ARC, ROWS, {"prior": 1}, "Dirichlet"),
        (ARC, ROWS, {"prior": {"c": pk.BDeu()}}, "no node 'c'"),
        (ARC, ROWS, {"prior": {"a": pk.GaussianPrior()}}, "cannot take"),
        (ARC, ROWS, {"prior": [pk.BDeu(), pk.Dirichlet()]}, "Give one"),
        (ARC, ROWS, {"method": "em"}, "EM"),
        (ARC, pk.Dataset(ROWS), {"weights": [1] * 5}, "already"),
        ([("a", "b")], ROWS, {}, "needs a DAG"),
        (pk.DAG([(f"x{at}", "x40") for at in range(40)]), np.eye(41), {}, "'x40' given its 40 parents.*16 TiB"),
    ],
)
def test_mistakes(dag, table, options, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.BayesNet.fit(dag, table, **options)


def test_columns_match_by_name(lawn):
    frame = lawn.sample(20, seed=0)
    expected = lawn.predict_proba("rain", frame.drop(columns=["rain", "air"]))
    assert_allclose(lawn.predict_proba("rain", frame.iloc[:, ::-1].drop(columns="air").assign(rain="junk")), expected)
    assert_allclose(lawn.log_likelihood(frame.assign(day=pd.Timestamp(0))), lawn.log_likelihood(frame))
    with pytest.warns(pk.PgmkitWarning, match="lacks 'air'.*has 'Air'"):
        assert_allclose(lawn.predict_proba("rain", frame.rename(columns={"air": "Air"})), expected)
    with pytest.raises(KeyError, match=r"'wet' has no state 'Yes'. Its states are 'no', 'yes'. Did you mean 'yes'\?"):
        lawn.log_likelihood({"wet": ["Yes"]})
    with pytest.raises(ValueError, match="by name"):
        lawn.log_likelihood(np.zeros((1, 6)))


def test_a_used_network_pickles(lawn):
    frame = lawn.sample(5, seed=0)
    expected = lawn.log_likelihood(frame)
    assert pickle.loads(pickle.dumps(lawn)).log_likelihood(frame).tolist() == expected.tolist()
    assert lawn.sample(5, seed=0).equals(frame)
    assert not lawn.sample(5, seed=1).equals(frame)


def test_building_and_asking_load_no_heavy_library():
    code = """
import sys, pgmkit as pk
a = pk.TabularCPD("a", [0, 1], [0.5, 0.5])
net = pk.BayesNet([a, pk.LinearGaussianCPD("x", intercept=[0, 1], variance=2, parents=[a])])
net.query("a", {"x": 1}), net.marginals(), net.most_probable(), pk.BayesNet([a]).query("a")
print(*sorted({"pandas", "sklearn", "scipy", "networkx", "dask", "numpy.random"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_renaming_keeps_the_distribution(lawn):
    renamed = lawn.with_names({"air": "soil", "soil": "air", "rain": "showers"})
    assert renamed.query("showers", {"air": 15}) == lawn.query("rain", {"soil": 15})
    with pytest.raises(pk.PgmkitError, match="more than one"):
        lawn.with_names({"air": "wet"})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("unit", [1e-200, 1e-130, 1e130, 1e200])
def test_extreme_units_give_the_same_slope_or_are_refused(unit):
    cause, noise = np.random.default_rng(0).normal(size=(2, 50))
    rows, dag = {"a": cause * unit, "b": 2 * cause + noise}, pk.DAG([("a", "b")])
    if 1e-140 < unit < 1e140:
        slope = pk.BayesNet.fit(dag, rows)["b"].coefficients["a"]
        assert slope * unit == pytest.approx(np.polyfit(cause, rows["b"], 1)[0])
        return
    for job in (
        lambda: pk.BayesNet.fit(dag, rows),
        lambda: pk.learn(rows),
        lambda: pk.BayesNetClassifier().fit(rows, cause > 0),
    ):
        with pytest.raises(pk.PgmkitError, match="'a' are too"):
            job()


def test_a_classifier_runs_no_search_file_stream_or_em_code(lawn):
    frame, classifier, files = lawn.sample(200, seed=0), pk.BayesNetClassifier(), set()
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    sys.setprofile(lambda call, *_: files.add(call.f_globals.get("__name__")))
    try:
        classifier.fit(frame, "rain").predict_proba(frame)
    finally:
        sys.setprofile(None)
    ours = {name.removeprefix("pgmkit.") for name in files if name and name.startswith("pgmkit.")}
    assert {name for name in ours if name.startswith(("fit", "structure", "formats"))} == {
        "fit.estimate",
        "structure.learn",
        "structure.templates",
        "structure.weights",
    }
    assert ours.isdisjoint({"data.stream", "data.cluster", "classify.partitions"})


def test_a_few_rows_that_fit_exactly_are_no_spike():
    rows = {
        "g": list("aaaabbccc"),
        "x": [1.1, 2.3, 2.9, 4.2, 1.5, 2.5, 1, 2, 3],
        "y": [1.2, 1.9, 3.3, 3.8, 2.2, 2.6, 0, 0, 0],
    }
    dag = pk.DAG([("g", "y"), ("x", "y")])
    plain, smoothed = (pk.BayesNet.fit(dag, rows, prior=prior)["y"] for prior in (None, pk.GaussianPrior(1)))
    assert plain.coefficients["x"][0] == pytest.approx(np.polyfit(rows["x"][:4], rows["y"][:4], 1)[0])
    assert_allclose(plain.parameters[1:], smoothed.parameters[1:])
    prices = pk.BayesNet.fit(pk.DAG([("g", "y")]), {"g": list("aabb"), "y": [1.5, 1.5, 9.5, 9.5]})
    assert prices["y"].variance.max() < 1e-9


def test_a_measurement_that_becomes_states_is_named():
    rows = {"age": np.arange(200) % 50, "ill": np.arange(200) % 3 == 0}
    with pytest.warns(pk.PgmkitWarning, match="'age' has a discrete child"):
        assert len(pk.BayesNet.fit(pk.DAG([("age", "ill")]), rows)["age"].states) == 50


def test_a_small_scale_or_small_weights_are_not_taken_for_chance():
    rng = np.random.default_rng(0)
    cats, whales = rng.normal(4, 1, 15), rng.normal(1e5, 1e4, 15)
    net = pk.BayesNet.fit(pk.DAG([("kind", "kg")]), {"kind": ["cat"] * 15 + ["whale"] * 15, "kg": [*cats, *whales]})
    assert_allclose(net["kg"].variance, [cats.var(), whales.var()])
    doubled = pk.BayesNet.fit(pk.DAG([("x", "z")]), {"x": cats, "z": 2 * cats}, weights=np.full(15, 1 / 15))
    assert doubled["z"].coefficients["x"] == pytest.approx(2)


def test_no_more_rows_than_coefficients_are_no_spike():
    X, dag = np.random.default_rng(0).normal(size=(60, 5)), pk.DAG([(f"x{at}", "x4") for at in range(4)])
    X[4:, 0] = np.nan
    smoothed = pk.BayesNet.fit(dag, X, prior=pk.GaussianPrior(1))
    assert_allclose(pk.BayesNet.fit(dag, X)["x4"].parameters, smoothed["x4"].parameters)


def test_a_close_fit_whose_weights_sum_to_two_is_not_taken_for_chance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=64)
    z = 2 * x + 0.01 * rng.normal(size=64)
    cpd = pk.BayesNet.fit(pk.DAG([("x", "z")]), {"x": x, "z": z}, weights=np.full(64, 1 / 32))["z"]
    slope, intercept = np.polyfit(x, z, 1)
    assert_allclose(cpd.parameters, [intercept, slope, np.var(z - slope * x)], rtol=1e-5)


@pytest.mark.parametrize("closeness", [1, 1e-2, 1e-4])
def test_as_many_rows_as_coefficients_are_no_spike_on_nearly_collinear_parents(closeness):
    X, dag = np.random.default_rng(0).normal(size=(3, 3)), pk.DAG([("x0", "x2"), ("x1", "x2")])
    X[:, 1] = X[:, 0] + closeness * X[:, 1]
    smoothed = pk.BayesNet.fit(dag, X, prior=pk.GaussianPrior(1))
    assert_allclose(pk.BayesNet.fit(dag, X)["x2"].parameters, smoothed["x2"].parameters)
