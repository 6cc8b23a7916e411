"""Faults that are easy to make, limits, and the labelled answers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import pgmkit as pk
from pgmkit.inference.model import Cache

COPY = [[1, 0], [0, 1]]


def coin(name, parents=(), table=(0.5, 0.5)):
    return pk.TabularCPD(name, [0, 1], table, parents)


def grid(side, seed=0):
    rng, cells = np.random.default_rng(seed), {}
    for row, column in np.ndindex(side, side):
        parents = [cells[near] for near in ((row - 1, column), (row, column - 1)) if near in cells]
        cells[row, column] = coin(f"{row},{column}", parents, rng.dirichlet([3, 3], [2] * len(parents)))
    return pk.BayesNet(cells.values())


@pytest.mark.parametrize("padding", [0, 400])  # a large network is pruned first
def test_pruning_hides_no_contradiction(padding):
    lung, tub = coin("lung"), coin("tub")
    either = pk.noisy_or("either", [0, 1], {"lung": 1, "tub": 1}, [lung, tub])
    net = pk.BayesNet(
        [lung, tub, either, coin("xray", [either], COPY), *(coin(f"far{at}") for at in range(padding + 1))]
    )
    for evidence in ({"either": 1, "lung": 0, "tub": 0}, {"xray": 1, "lung": 0, "tub": 0}):
        with pytest.raises(pk.ImpossibleEvidenceError, match="lung=0, tub=0"):
            net.query("far0", evidence)
        with pytest.raises(pk.ImpossibleEvidenceError, match="row 1 "):
            net.predict_proba("far0", [dict.fromkeys(evidence, 0), evidence])


def test_identical_tables_and_exact_copies_each_count():
    ill, test = coin("ill"), [[0.9, 0.1], [0.2, 0.8]]
    net = pk.BayesNet([ill, coin("a", [ill], test), coin("b", [ill], test)])
    assert net.query("ill", {"a": 1, "b": 1})[1] == pytest.approx(64 / 65)
    copies = [coin(name, [ill], COPY) for name in "ab"]
    total = pk.TabularCPD("sum", [0, 1, 2], np.eye(3)[[[0, 1], [1, 2]]], copies)
    assert pk.BayesNet([ill, *copies, total]).query("sum") == {0: 0.5, 1: 0, 2: 0.5}


def test_the_others_are_summed_out_not_maximised():
    first = coin("first", table=[0.4, 0.6])
    net = pk.BayesNet([first, coin("second", [first], [[1, 0], [0.5, 0.5]])])
    assert (net.most_probable()["first"], net.most_probable("first")) == (0, {"first": 1})


def test_a_state_far_below_underflow_can_still_win():
    cause = coin("cause")
    signs = [coin(f"s{at}", [cause], [[0.99, 0.01], [0.01, 0.99]]) for at in range(400)]
    middle = coin("middle", [cause], COPY)
    net = pk.BayesNet([cause, *signs, middle, coin("proof", [middle], COPY)])
    evidence = {sign.name: 0 for sign in signs} | {"proof": 1}
    assert net.query("cause", evidence)[1] == net.marginals(evidence)["middle"][1] == pytest.approx(1)
    assert net.predict_proba("cause", [evidence]).tolist() == [[0, 1]]
    assert net.log_probability(evidence) == pytest.approx(np.log(0.5) + 400 * np.log(0.01))


def test_likelihood_evidence_leaves_no_trace(lawn):
    net = pk.BayesNet(lawn.cpds[:4])
    before = net.query("rain")
    assert net.query("rain", likelihood={"rain": {"yes": 3, "no": 1}})["yes"] == pytest.approx(0.75)
    with pytest.raises(pk.ImpossibleEvidenceError):
        net.query("rain", {"wet": "yes"}, likelihood={"wet": [1, 0]})
    assert net.query("rain") == before


def test_a_query_that_needs_terabytes_is_refused_and_can_be_estimated():
    net = grid(45)
    with pytest.raises(pk.LimitError, match=r"at least \S+ TiB.*LikelihoodWeighting"):
        net.query("44,44")
    with pytest.raises(MemoryError):
        net.marginals()
    with pytest.raises(pk.LimitError):
        net.query([f"0,{column}" for column in range(45)])
    assert_allclose(net.query("1,1"), pk.BayesNet([net[n] for n in ("0,0", "0,1", "1,0", "1,1")]).query("1,1"))
    assert net.query("44,44", method=pk.LikelihoodWeighting(200)).effective_sample_size == pytest.approx(200)


def test_rows_are_refused_only_if_their_own_plan_is_too_large():
    net = grid(36)
    rows = net.sample(6, seed=0)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.15)
    expected = [net.query("18,18", row.drop("18,18").dropna()) for _, row in rows.iterrows()]
    # Between them the rows miss every column, so no shared plan fits.
    others = net.sample(60, seed=1)
    others = others.mask(np.arange(60)[:, None] == np.random.default_rng(1).integers(60, size=len(net)))
    assert_allclose(net.predict_proba("18,18", pd.concat([rows, others]))[:6], expected)
    others.iloc[0, :-1] = np.nan
    with pytest.raises(pk.LimitError):
        net.predict_proba("18,18", others)


def test_the_limit_can_be_set(memory_limit):
    net = grid(14)
    expected = net.query("13,13")
    memory_limit(20_000)
    with pytest.raises(pk.LimitError, match=r"19\.5 KiB"):
        net.query("13,13")
    memory_limit(2**30)
    assert net.query("13,13") == expected


def test_threads_share_a_network_and_its_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(Cache, "MOST_ENTRIES", 8)
    net, rng = grid(4), np.random.default_rng(0)
    cases = [{name: 1 for name in list(net)[1:] if rng.random() < 0.4} | {"3,3": 0} for _ in range(60)]

    def ask(net, case):
        return [net.query("0,0", case)[1], net.predict_proba("0,0", [case])[0, 1], net.marginals(case)["0,0"][1]]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda case: ask(net, case), cases))
    assert found == [ask(grid(4), case) for case in cases]
    assert len(net.model.cache) == 8


def test_an_estimate_is_near_the_exact_answer(lawn):
    asked = {"given": {"wet": "yes", "soil": 17}, "likelihood": {"sprinkler": [1, 3]}}
    exact, estimate = lawn.marginals(**asked), lawn.marginals(**asked, method=pk.LikelihoodWeighting())
    assert_allclose(estimate.to_frame(), exact.to_frame(), atol=0.01, rtol=0.03)
    assert_allclose(estimate["air"].interval(), exact["air"].interval(), atol=0.1)
    assert exact["rain"].effective_sample_size is None
    assert 1000 < estimate["rain"].effective_sample_size < 50_000
    assert "Estimate" in repr(estimate["rain"])


def test_answers_carry_their_labels(lawn):
    joint = lawn.query(["wet", "sprinkler"], {"rain": "no", "air": None})
    assert (
        joint.to_frame()["probability"]["no", "off"]
        == joint["no", "off"]
        == np.asarray(joint)[0, 0]
        == pytest.approx(0.58)
    )
    assert joint.mode == ("no", "off")
    assert joint.marginal("sprinkler")["on"] == pytest.approx(0.42)
    assert repr(joint).splitlines()[1].split() == ["no", "off", "0.58"]
    mixed = lawn.query(["air", "cloudy"])
    assert_allclose(mixed.to_frame(), [[0.5, 24, 2], [0.5, 17, 2]])
    assert lawn.query(["soil", "air"]).to_frame().loc["air"].tolist() == pytest.approx([20.5, 16.25])
    assert "<td>air</td>" in lawn.marginals()._repr_html_()
    rows = pd.DataFrame({"cloudy": ["yes", None]}, index=["mon", "tue"])
    table = pickle.loads(pickle.dumps(lawn.marginals(rows, variables=["rain", "air"]))).to_frame()
    assert_allclose(table.loc["tue"], [0.5, 0.5, 20.5, 16.25])
    assert_allclose(lawn.marginals(rows.to_dict("list"))["rain"]["yes"], [0.8, 0.5])
    assert lawn.predict("rain", rows[:1]).tolist() == ["yes"]


def test_imputing_keeps_the_table(lawn):
    columns = {"note": ["a", None], "cloudy": ["yes", None], "rain": [None, None], "air": [None, 25]}
    for table in (columns, pa.record_batch(columns), pd.DataFrame(columns), pd.DataFrame(columns).convert_dtypes()):
        with pytest.warns(pk.PgmkitWarning):
            filled = lawn.impute(table)
        assert filled.drop(columns="note").to_numpy().tolist() == [["yes", "yes", pytest.approx(17)], ["no", "no", 25]]
        assert filled["note"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net: net.query("Rain"), "Did you mean 'rain'"),
        (lambda net: net.query(["rain", "rain"]), "only once"),
        (lambda net: net.query("rain", {"wet": 1}), "no state 1"),
        (lambda net: net.query("rain", {"air": "warm"}), "finite number"),
        (lambda net: net.query("rain", ["wet"]), "dict"),
        (lambda net: net.query("rain", likelihood={"wet": [0, 0]}), "positive"),
        (lambda net: net.query("rain", likelihood={"air": [1]}), "continuous"),
        (lambda net: net.query("rain", method="gibbs"), "LikelihoodWeighting"),
        (lambda net: net.query("air", {"air": 1}).pdf(1), "no density"),
        (lambda net: net.query("air").quantile(2), "between 0 and 1"),
        (lambda net: net.query(["air", "soil"]).interval(), "one variable"),
        (lambda net: net.most_probable("air"), "use query"),
        (lambda net: net.predict_proba("air", {"wet": ["no"]}), "use predict"),
        (lambda net: net.do({"air": None}), "cannot be set"),
        (lambda net: net.do({"air": 1}).query("rain", {"air": 2}), "impossible"),
        (lambda net: net.sample(-1), "whole number"),
        (lambda net: net.sample(10**12), "Draw fewer"),
        (lambda net: net.to_markov(), "discrete"),
        (lambda net: pk.Factor([net["wet"]], [1, -1]), "negative"),
        (lambda net: pk.MarkovNet([pk.Factor([net["wet"]], [0, 0])]).probability(), "zero everywhere"),
    ],
)
def test_mistakes(lawn, mistake, message):
    with pytest.raises(pk.PgmkitError, match=message):
        mistake(lawn)


def test_weights_that_would_underflow_are_refused():
    a = pk.Variable("a", [0, 1])
    balanced = pk.MarkovNet([pk.Factor([a], [1e140, 1e-140]), pk.Factor([a], [1e-140, 3e140])])
    assert_allclose(balanced.query("a").to_numpy(), [0.25, 0.75])
    with pytest.raises(pk.LimitError, match="weights of 'a' differ"):
        pk.MarkovNet([pk.Factor([a], [1e300, 1e-300])]).query("a")


@pytest.mark.parametrize("observed", [0.01, 0.9])
def test_long_chains_neither_overflow_nor_underflow(observed):
    rng, length, size = np.random.default_rng(0), 900, 6
    switch = pk.TabularCPD("switch", [0, 1], [0.5, 0.5])
    tables, cpds = rng.dirichlet(np.full(size, 30), (length, 2, size)), []
    for at, table in enumerate(tables):
        cpds.append(pk.TabularCPD(f"n{at}", range(size), table if at else table[:, 0], [switch, *cpds[-1:]]))
    net = pk.BayesNet([switch, *cpds])
    codes = np.where(rng.random(length) < observed, rng.integers(size, size=length), -1)
    codes[-1] = 0
    totals = []
    for side in (0, 1):  # the forward algorithm
        belief, total = np.eye(size)[0], np.log(0.5)
        for table, code in zip(tables, codes, strict=True):
            belief = belief @ table[side] * (1 if code < 0 else np.arange(size) == code)
            total += np.log(belief.sum())
            belief /= belief.sum()
        totals.append(total)
    seen = {f"n{at}": code for at, code in enumerate(codes.tolist()) if code >= 0}
    rows = {name: [code, code, None] for name, code in seen.items()}
    assert_allclose(net.log_likelihood(rows | {"switch": [0, 1, 0]}), [*totals, np.log(0.5)], rtol=1e-10)
    posterior = np.exp(totals - np.logaddexp(*totals))
    assert_allclose(net.predict_proba("switch", rows)[0], posterior, rtol=1e-8)
    assert_allclose(net.marginals(rows, variables="switch")["switch"].iloc[0], posterior, rtol=1e-8)
    assert_allclose(net.marginals(seen)["switch"].to_numpy(), posterior, rtol=1e-8)
    assert net.log_probability(seen) == pytest.approx(np.logaddexp(*totals))


@pytest.mark.parametrize("arcs", [[("c", "flat")], [("c", "flat"), ("x", "flat"), ("flat", "z")]])
@pytest.mark.parametrize("n_rows", [3, 300])
def test_a_constant_column_that_later_varies_swamps_no_evidence(arcs, n_rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"c": rng.choice(["a", "b", "c"], 300), "flat": 0.1})
    table["x"] = rng.normal(size=300) + 3 * (table["c"] == "b")
    table["z"] = table["x"] + rng.normal(size=300)
    others = [("c", "x"), ("x", "z")]
    net, without = pk.BayesNet.fit(pk.DAG(others + arcs), table), pk.BayesNet.fit(pk.DAG(others), table)
    given, expected = {"z": 3.0, "flat": 1e7}, without.query("c", {"z": 3.0}).to_numpy()
    assert_allclose(net.query("c", given).to_numpy(), expected)
    assert net.query("x", given).mean == pytest.approx(without.query("x", {"z": 3.0}).mean)
    assert net.query(["x", "flat"], given).mean[1] == pytest.approx(1e7)
    assert net.most_probable("c", given) == {"c": "b"}
    assert_allclose(net.query("c", given, method=pk.LikelihoodWeighting()).to_numpy(), expected, atol=0.02)
    drawn = net.sample(20_000, given, seed=0)
    assert_allclose(drawn["c"].value_counts(normalize=True, sort=False), expected, atol=0.02)
    assert (drawn["flat"] == 1e7).all()
    assert net.log_probability(given) == pytest.approx(-(1e7**2) / 2e-9, rel=1e-6)

    rows = pd.DataFrame({"z": 3.0, "flat": np.resize([1e7, np.nan, -1e3], n_rows)})
    assert_allclose(net.predict_proba("c", rows), np.tile(expected, (n_rows, 1)))
    marginals = net.marginals(rows)
    assert_allclose(marginals["c"], np.tile(expected, (n_rows, 1)))
    assert_allclose(marginals["flat"]["mean"], rows["flat"].fillna(0.1))


def test_a_constant_column_stays_constant_when_the_network_is_the_prior():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"c": rng.choice(["a", "b", "c"], 300), "flat": 1000.1})
    table["x"], table["z"] = rng.normal(size=(2, 300)) + (table["c"] == "b").to_numpy()
    dag = pk.DAG([("c", "x"), ("c", "flat"), ("x", "flat"), ("flat", "z"), ("c", "z")])
    net = pk.BayesNet(pk.BayesNet.fit(dag, table).cpds).update(table[:50], ess=100)
    given = {"x": 1.0, "z": 0.5}
    assert_allclose(net.query("c", given | {"flat": 1e6}).to_numpy(), net.query("c", given).to_numpy())


def test_draws_given_a_row_of_counts_follow_the_posterior():
    net = pk.BayesNetClassifier("multinomial").fit(np.array([[1, 0, 2], [0, 3, 1]]), ["a", "b"]).network_
    given, odds = {"counts": [1, 1, 1]}, (2 * 1 * 3 / 6**3) / (1 * 4 * 2 / 7**3)
    expected = pytest.approx(odds / (1 + odds), abs=0.02)
    drawn = net.sample(20_000, given, seed=0)
    assert list(drawn) == ["class"]
    assert (drawn["class"] == "a").mean() == expected
    assert net.query("class", given, method=pk.LikelihoodWeighting())["a"] == expected
