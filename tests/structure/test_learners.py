import dataclasses
import os
import subprocess
import sys
from functools import cache
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import pgmkit as pk
from pgmkit.structure import completion, order_search, space
from pgmkit.testing import strategies
from tests.shared import needs_shared, network_path
from tests.structure.samples import TRUE, table, with_gaps

GENERAL = [pk.OrderSearch(), pk.HillClimb(), pk.HillClimb(tabu=5), pk.PC()]


@cache
def sampled(name, n_rows):
    net = pk.load(network_path(name))
    return net.dag, net.sample(n_rows, seed=0).sample(frac=1, axis=1, random_state=0)


def best_total(scorer):
    """The best score of all graphs: every order, with every set of earlier nodes as parents."""

    @cache
    def best(child, earlier):
        possible = sorted(earlier.intersection(scorer.extensions(child)))
        sets = (parents for size in range(len(possible) + 1) for parents in combinations(possible, size))
        return max(scorer.family(child, parents) for parents in sets)

    orders = permutations(scorer.names)
    return max(sum(best(child, frozenset(order[:at])) for at, child in enumerate(order)) for order in orders)


@settings(max_examples=30)
@given(strategies.networks(max_nodes=5), st.sampled_from([0, 0.1]))
def test_default_learner_equals_exhaustive_search(net, gaps):
    data = pk.Dataset(with_gaps(net.sample(300, seed=0), gaps))
    scorer = pk.Scorer(data)
    with pytest.MonkeyPatch.context() as patch:  # gaps are otherwise filled first, which changes the scores
        patch.setattr("pgmkit.structure.hill_climb.completed", lambda rows, *_: rows)
        assert scorer.total(pk.learn(data)) == pytest.approx(best_total(scorer), abs=1e-5)


@needs_shared
@pytest.mark.parametrize("name", ["asia", "child"])
def test_a_few_gaps_cost_the_default_learner_little(name):
    net = pk.load(network_path(name))
    frame = net.sample(5000, seed=0)
    assert pk.shd(pk.learn(with_gaps(frame, 0.05)), net.dag) <= pk.shd(pk.learn(frame), net.dag) + 1


@needs_shared
def test_gaps_cost_hill_climbing_no_arcs():
    true, frame = sampled("child", 5000)
    whole, gappy = (pk.compare(pk.learn(rows, pk.HillClimb()), true) for rows in (frame, with_gaps(frame, 0.1)))
    assert len(gappy.missing) <= len(whole.missing)


def test_the_seed_decides_how_gaps_are_filled():
    frame = with_gaps(table("gaussian", 60), 0.4)
    assert len({pk.learn(frame, pk.HillClimb(seed=seed)) for seed in range(4)}) > 1


def test_a_budget_that_ends_while_gaps_are_filled_keeps_the_last_graph(monkeypatch):
    frame, draw, rounds = with_gaps(table("discrete"), 0.05), completion._draw, []

    def slow(net, *arguments):
        if net.dag.arcs:
            rounds.append(net.dag)
            monkeypatch.setattr(space.Deadline, "__bool__", lambda self: True)
        return draw(net, *arguments)

    monkeypatch.setattr(completion, "_draw", slow)
    assert [pk.learn(frame, pk.HillClimb(max_seconds=1000))] == rounds


def test_columns_that_go_missing_together_stay_apart():
    found = 0
    for rng in map(np.random.default_rng, range(20)):
        cells = np.column_stack([rng.integers(3, size=(2000, 2)), rng.normal(size=(2000, 2))])
        cells[::2, :3] = cells[::3, 1:] = np.nan
        found += len(pk.learn(cells).arcs)
    assert found <= 2  # of 120 pairs; BIC joins about one independent Gaussian pair in 170


@pytest.mark.parametrize("kind", ["discrete", "gaussian", "mixed"])
def test_the_search_itself_finds_the_best_graph(kind, monkeypatch):
    monkeypatch.setattr(order_search, "EXACT_NODES", 0)
    scorer = pk.Scorer(table(kind))
    assert scorer.total(pk.learn(table(kind))) == pytest.approx(best_total(scorer))


@needs_shared
def test_default_learner_passes_the_true_graph_of_alarm():
    true, frame = sampled("alarm", 5000)
    scorer = pk.Scorer(frame)
    greedy, settled, found = (
        pk.learn(frame, how) for how in (pk.HillClimb(), pk.OrderSearch(rounds=0), pk.OrderSearch(rounds=4))
    )
    assert scorer.total(greedy) < scorer.total(settled) < scorer.total(found) > scorer.total(true)
    assert pk.shd(found, true) < pk.shd(greedy, true) / 2


@settings(max_examples=20)
@given(strategies.networks(min_nodes=3, kinds=["discrete", "gaussian"]))
def test_no_single_change_improves_on_hill_climbing(net):
    scorer = pk.Scorer(net.sample(200, seed=0))
    dag = pk.learn(scorer.data, pk.HillClimb())
    for arc in permutations(dag, 2):
        for change in (dag.without_arcs, dag.with_reversed) if arc in dag.arcs else (dag.with_arcs,):
            try:
                assert scorer.total(change([arc])) <= scorer.total(dag) + 1e-6
            except pk.CycleError:
                continue


@needs_shared
def test_tabu_and_start_leave_a_local_optimum():
    true, frame = sampled("child", 5000)
    greedy = pk.score(pk.learn(frame, pk.HillClimb()), frame)
    assert pk.score(pk.learn(frame, pk.HillClimb(tabu=20)), frame) > greedy
    for learner in (pk.HillClimb(start=true), pk.OrderSearch(start=true, rounds=0)):
        assert pk.score(pk.learn(frame, learner), frame) >= pk.score(true, frame) > greedy


@pytest.mark.parametrize("kind", [pk.OrderSearch, pk.HillClimb])
def test_the_score_is_used(kind):
    def own(data, child, parents):
        return len(parents) if set(parents) <= set(TRUE.parents(child)) else -np.inf

    frame = table("discrete").assign(**{f"n{at}": "x" for at in range(5)})
    wide = pk.learn(frame, kind(lambda data, child, parents: own(data, child, parents) if child in TRUE else 0))
    assert set(wide.arcs) == set(TRUE.arcs)
    assert pk.learn(table("discrete"), kind(own)) == TRUE
    assert len(pk.learn(table("discrete"), kind("loglik")).arcs) == 10
    assert not pk.learn(table("discrete"), kind(pk.BIC(1000))).arcs


@pytest.mark.parametrize("learner", GENERAL)
def test_a_spent_budget_gives_the_required_arcs(learner):
    hurried = dataclasses.replace(learner, max_seconds=0, constraints=pk.Constraints(required=[("e", "a")]))
    assert pk.learn(table("discrete"), hurried).arcs == (("e", "a"),)


@pytest.mark.parametrize("learner", GENERAL)
def test_gaps_attract_no_arcs(learner):
    frame = table("discrete")
    frame["noise"] = np.where(np.arange(600) % 5, None, frame["a"][::-1])
    assert not pk.learn(frame, learner).markov_blanket("noise")


@pytest.mark.parametrize("learner", GENERAL)
def test_exact_and_near_copies_end_the_search(learner):
    frame = table("gaussian")
    frame = frame.assign(
        f=frame.a, g=frame.a + frame.b, h=frame.c + 1e-6 * frame.e, i=frame.d - frame.e + 1e-7 * frame.b
    )
    dag = pk.learn(frame, learner)
    assert "f" in dag.markov_blanket("a")


@pytest.mark.parametrize("learner", GENERAL)
def test_with_a_target_it_is_a_classifier(learner):
    frame = table("mixed").assign(same=1.5)
    clf = clone(pk.BayesNetClassifier(learner)).fit(frame.drop(columns="b"), frame["b"])
    dag = clf.network_.dag
    assert [dag.parents(name)[0] for name in "acde"] == ["b"] * 4
    assert len(dag.arcs) > 4 and not dag.markov_blanket("same")
    assert clf.score(frame.drop(columns="b"), frame["b"]) > 0.65


@st.composite
def constraints(draw, dag):
    """Random constraints that this graph satisfies."""
    order = dag.topological_order()
    absent = [arc for arc in permutations(order, 2) if arc not in dag.arcs]
    cut = draw(st.integers(0, len(order)))
    required = [arc for arc in dag.arcs if draw(st.integers(0, 3)) == 0]
    least = max(len(pk.DAG(required, order).parents(node)) for node in order)
    forbidden = draw(st.lists(st.sampled_from(absent), max_size=20))
    return pk.Constraints(required, forbidden, [order[:cut:2], order[cut::2]], least + draw(st.integers(0, 2)))


@pytest.mark.filterwarnings("ignore:.*earlier tier")
@pytest.mark.parametrize("learner", [pk.OrderSearch(rounds=2), *GENERAL[2:]])
@settings(max_examples=15)
@given(st.data())
def test_constraints_hold(learner, data):
    net = data.draw(strategies.networks(min_nodes=9, max_nodes=10))
    rules = data.draw(constraints(net.dag))
    dag = pk.learn(net.sample(200, seed=0), dataclasses.replace(learner, constraints=rules))
    assert set(rules.required) <= set(dag.arcs)
    assert set(rules.forbidden).isdisjoint(dag.arcs)
    assert not any(parent in rules.tiers[1] and child in rules.tiers[0] for parent, child in dag.arcs)
    assert max(len(dag.parents(node)) for node in dag) <= rules.max_parents
    assert all(net[parent].states or not net[child].states for parent, child in dag.arcs)


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, None, "both required and forbidden"),
        ({"required": [("a", "b"), ("b", "a")]}, None, "cycle"),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, None, "earlier tier"),
        ({"required": [("a", "c"), ("b", "c")], "max_parents": 1}, None, "max_parents is 1"),
        ({"tiers": [["a"], ["a"]]}, None, "more than one tier"),
        ({"required": ("a", "b")}, None, "not a pair"),
        ({"required": [("c", "a")]}, None, "continuous parent"),
        ({"forbidden": [("a", "z")]}, None, "no column 'z'"),
        ({"required": [("a", "b")]}, "b", "has no parents"),
        ({"max_parents": 0}, "b", "required parent of every feature"),
        ({}, "c", "is continuous"),
    ],
)
def test_contradictions_are_refused(options, target, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.learn(table("mixed"), pk.HillClimb(constraints=pk.Constraints(**options)), target=target)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pk.HillClimb(tabu=-1),
        lambda: pk.HillClimb(start=[("a", "b")]),
        lambda: pk.HillClimb(constraints={"max_parents": 1}),
        lambda: pk.OrderSearch("mdl"),
        lambda: pk.OrderSearch(max_seconds="1"),
        lambda: pk.PC(alpha=5),
        lambda: pk.PC("t"),
        lambda: pk.PC(max_seconds=-1),
        lambda: pk.OrderSearch(seed=0.5),
    ],
)
def test_wrong_options_are_refused_at_once(make):
    with pytest.raises(pk.PgmkitError):
        make()


@pytest.mark.parametrize("learner", GENERAL)
def test_data_without_rows_is_refused_by_name(learner):
    frame = table("discrete")
    for data in (iter([frame, frame]), pk.Dataset(frame).summarise([("a", "b")])):
        with pytest.raises(pk.PgmkitError, match=f"{type(learner).__name__} needs the rows"):
            pk.learn(data, learner)


def test_a_template_learns_from_chunks():
    frame = table("discrete")
    assert pk.learn(iter([frame[:300], frame[300:]]), pk.TAN(), target="a") == pk.learn(frame, pk.TAN(), target="a")


def test_the_graph_ignores_hash_seeds_and_column_order_and_nothing_is_printed():
    code = """
import sys, numpy as np, pgmkit as pk, pgmkit.progress
pk.progress.PATIENCE = 0
rng = np.random.default_rng(0)
x = rng.normal(size=(200, 10)) @ (np.eye(10) + (rng.random((10, 10)) < 0.2)) > 0
columns = dict(list(zip("abcdefghij", x.T))[:: int(sys.argv[1])])
print([pk.learn(columns, learner).arcs for learner in (pk.OrderSearch(rounds=2), pk.HillClimb(tabu=3), pk.PC())])
"""
    first, second = (
        subprocess.run(
            [sys.executable, "-c", code, step],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        )
        for step, seed in (("1", "1"), ("-1", "2"))
    )
    assert first.stdout == second.stdout != b""
    assert not first.stderr


def oracle(dag):
    frame = pd.DataFrame({name: [0, 1] for name in dag})
    return frame, lambda data, first, second, given: dag.d_separated(first, second, given)


@given(strategies.dags(max_nodes=8))
def test_pc_with_an_oracle_finds_the_true_class(dag):
    frame, test = oracle(dag)
    assert pk.PC(test).cpdag(frame) == pk.cpdag(dag)
    assert pk.shd(pk.learn(frame, pk.PC(test)), dag) == 0


@given(strategies.dags(min_nodes=2, max_nodes=7), st.data())
def test_pc_with_an_oracle_and_true_knowledge_stays_in_the_class(dag, data):
    frame, test = oracle(dag)
    rules = dataclasses.replace(data.draw(constraints(dag)), max_parents=None)
    learner = pk.PC(test, constraints=rules)
    assert set(learner.cpdag(frame).arcs) <= set(dag.arcs)
    assert pk.shd(pk.learn(frame, learner), dag) == 0


@pytest.mark.parametrize("names", ["abcdef", "fedcba"])
def test_pc_recovers_a_mixed_network(lawn, names):
    new = dict(zip(lawn, names, strict=True))
    found = pk.learn(lawn.sample(5000, seed=0).rename(columns=new), pk.PC())
    assert pk.shd(found, pk.DAG((new[parent], new[child]) for parent, child in lawn.dag.arcs)) == 0


@needs_shared
def test_pc_does_not_depend_on_the_names():
    frame = sampled("alarm", 2000)[1]
    new = dict(zip(sorted(frame), sorted(frame, reverse=True), strict=True))
    first, second = (pk.learn(rows, pk.PC()) for rows in (frame, frame.rename(columns=new)))
    assert {frozenset(map(new.get, arc)) for arc in first.arcs} == set(map(frozenset, second.arcs))


@needs_shared
def test_pc_finds_what_it_would_one_set_at_a_time(monkeypatch):
    frame = sampled("alarm", 2000)[1]
    batched = pk.PC().cpdag(frame)
    monkeypatch.setattr("pgmkit.structure.pc._FIRST_BATCH", 1)
    monkeypatch.setattr("pgmkit.structure.pc._BATCH", 1)
    assert pk.PC().cpdag(frame) == batched


def test_pc_parts_no_pair_for_want_of_rows():
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    sparse = np.where(np.arange(2000) < 25, a + 0.3 * rng.normal(size=2000), np.nan)
    dag = pk.learn({"a": a, "b": 0.15 * a + rng.normal(size=2000), "sparse": sparse}, pk.PC())
    assert dag.markov_blanket("a") == ("b", "sparse")


def test_pc_options_change_the_result():
    frame = table("discrete")
    usual = len(pk.learn(frame, pk.PC()).arcs)
    assert len(pk.learn(frame, pk.PC(alpha=1e-60)).arcs) < usual < len(pk.learn(frame, pk.PC(max_given=0)).arcs)


def test_tiers_that_rule_out_both_directions_are_named():
    rows = {"age": np.linspace(20, 80, 50), "ill": np.arange(50) > 25}
    with pytest.warns(pk.PgmkitWarning, match="'age' is in an earlier tier than the discrete 'ill'"):
        assert not pk.learn(rows, pk.HillClimb(constraints=pk.Constraints(tiers=[["age"], ["ill"]]))).arcs


@pytest.mark.parametrize("learner", [pk.HillClimb(), pk.PC()])
def test_a_tie_in_a_rare_group_is_no_arc_but_a_function_is(learner):
    group, values = np.repeat(list("abc"), [100, 100, 3]), np.random.default_rng(0).normal(size=203).round(1)
    values[-3:] = 0.1
    assert not pk.learn({"group": group, "value": values}, learner).arcs
    assert pk.learn({"group": list("abc") * 8, "value": [0.5, 1.5, 4.5] * 8}, learner).arcs == (("group", "value"),)


def test_the_class_of_a_mixed_network_can_be_fitted():
    net = pk.BayesNet([z := pk.TabularCPD("z", [0, 1], [0.5, 0.5]), pk.LinearGaussianCPD("a", variance=1, parents=[z])])
    assert (pk.cpdag(net).to_dag(), pk.cpdag(net.dag).arcs) == (net.dag, ())
    assert pk.shd(net.dag, net) == 0


def test_a_climb_ends_on_nearly_collinear_columns():
    for seed in range(10):
        price = np.random.default_rng(seed).normal(100, 20, 500)
        rows = {name: (price * rate).round(2) for name, rate in zip("abcd", [1, 1.0837, 0.8571, 0.9412], strict=True)}
        assert len(pk.learn(rows).arcs) >= 3


def test_weights_that_sum_to_one_are_shares():
    rows = table("mixed")
    assert pk.learn(rows, weights=np.full(len(rows), 1 / len(rows))) == pk.learn(rows)
