import math
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.testing import strategies
from tests.structure.samples import TRUE, all_dags, table, with_gaps

# From bnlearn 5.1's score() on the same tables.
BNLEARN = [
    ("discrete", "loglik", -2258.52292754),
    ("discrete", "aic", -2323.52292754),
    ("discrete", "bic", -2466.42314134),
    ("discrete", pk.BIC(2), -2674.32335513),
    ("discrete", "bdeu", -2422.30977042),
    ("discrete", pk.BDeu(10), -2382.16464991),
    ("discrete", "k2", -2378.31076969),
    ("gaussian", "loglik", -3536.24946571),
    ("gaussian", "aic", -3552.24946571),
    ("gaussian", "bic", -3587.42490295),
    ("gaussian", "bge", -3599.37303611),
    ("gaussian", pk.BGe(3, 12), -3607.91882454),
    ("mixed", "loglik", -3301.18387109),
    ("mixed", "aic", -3331.18387109),
    ("mixed", "bic", -3397.13781592),
]
CASES = [
    ("discrete", "bic"),
    ("discrete", "bdeu"),
    ("discrete", "k2"),
    ("gaussian", "bic"),
    ("gaussian", "bge"),
    ("mixed", "bic"),
]


@pytest.mark.parametrize(("kind", "score", "expected"), BNLEARN)
def test_scores_equal_bnlearns(kind, score, expected):
    assert pk.score(TRUE, table(kind), score) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("kind", "score"), CASES)
def test_equivalent_graphs_score_the_same_except_under_k2(kind, score):
    scorer, classes = pk.Scorer(table(kind), score), defaultdict(list)
    for dag in all_dags("abcd"):
        if kind != "mixed" or not any(parent in "cd" and child in "ab" for parent, child in dag.arcs):
            classes[pk.cpdag(dag)].append(scorer.total(dag))
    assert (max(np.ptp(scores) for scores in classes.values()) < 1e-8) == (score != "k2")


def assert_extensions_match(data, score, most=2):
    together, apart = pk.Scorer(data, score), pk.Scorer(data, score)
    for child in together.names:
        possible = list(together.extensions(child))
        for parents in (subset for size in range(most + 1) for subset in combinations(possible[:3], size)):
            found = together.extensions(child, parents)
            assert found == pytest.approx({name: apart.family(child, [*parents, name]) for name in found}, abs=1e-6)


@pytest.mark.parametrize(("kind", "score"), CASES)
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    "weights", [None, np.arange(600) % 4, np.linspace(0.1, 3, 600)], ids=["plain", "whole", "real"]
)
def test_extensions_equal_single_families(kind, score, gaps, weights):
    frame = table(kind)
    frame = pd.concat([frame, frame[::-1].reset_index(drop=True).add_suffix("2")], axis=1)
    frame[["a", "c", "d2"]] = with_gaps(frame[["a", "c", "d2"]], gaps)
    assert_extensions_match(pk.Dataset(frame, weights=weights), score, most=1 + (weights is None))


@pytest.mark.parametrize(("kind", "n_noise"), [("discrete", 0), ("gaussian", 2), ("mixed", 2), ("mixed", 70)])
def test_gains_equal_differences_of_single_families(kind, n_noise):
    rng = np.random.default_rng(0)
    frame = table(kind).assign(twin=lambda rows: rows.c, **{f"n{at}": rng.normal(size=600) for at in range(n_noise)})
    data = pk.Dataset(frame, weights=rng.random(600) * 3)
    space, apart = pk.SearchSpace(data), pk.Scorer(data)
    for parents in map(set, ([], ["a", "c", "d"], ["a", "b", "d"], ["c", "twin"])):
        gains = space.gains(space.names.index("e"), sum(1 << space.names.index(name) for name in parents))
        now = apart.family("e", sorted(parents))
        expected = [-np.inf if n == "e" else apart.family("e", sorted(parents ^ {n})) - now for n in space.names]
        assert gains == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n_rows", [8, 15, 30])
def test_gains_where_configurations_have_too_few_rows(n_rows):
    frame = table("mixed", n_rows).round()
    frame = pd.concat([frame, frame[list("cde")][::-1].reset_index(drop=True).add_suffix("2")], axis=1)
    data = pk.Dataset(frame, continuous=list(frame)[2:])
    space, apart = pk.SearchSpace(data), pk.SearchSpace(data)
    for parents in range(128):
        expected = [apart.score(7, parents ^ 1 << at) - apart.score(7, parents) for at in range(7)]
        assert space.gains(7, parents)[:7] == pytest.approx(expected, abs=1e-2)


def test_a_family_among_many_continuous_columns_scores_as_it_does_alone():
    frame = table("mixed")
    wide = frame.join(pd.DataFrame(np.random.default_rng(0).normal(size=(600, 70))).add_prefix("n"))
    assert pk.Scorer(wide).total(TRUE) == pytest.approx(pk.score(TRUE, frame))


@settings(max_examples=20)
@given(st.data())
def test_extensions_on_any_network(data):
    net = data.draw(strategies.networks(min_nodes=2))
    assert_extensions_match(net.sample(data.draw(st.integers(30, 90)), seed=0), "bic")


def test_extensions_of_many_rows_many_states_and_little_memory(memory_limit):
    rng = np.random.default_rng(0)
    columns = {name: rng.random(70_000) < 0.99 for name in "defg"}  # a count over 2^16
    columns |= {name: rng.integers(size, size=70_000) for name, size in zip("abc", (300, 40, 50), strict=True)}
    data = pk.Dataset(columns, discrete=True)
    assert_extensions_match(data, "bic", most=0)
    expected = {name: pk.Scorer(data).family("a", ["b", name]) for name in "cdefg"}
    assert pk.Scorer(data).extensions("a", "b") == pytest.approx(expected)
    memory_limit(5e6)
    assert pk.Scorer(data).extensions("b") == pytest.approx({n: pk.Scorer(data).family("b", n) for n in "acdefg"})


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_long_table_of_repeated_rows_scores_as_their_weights(gaps):
    frame, weights = with_gaps(table("discrete"), gaps), np.append(70_000, np.arange(599) % 50 + 1)
    short, long = pk.Dataset(frame, weights=weights), frame.loc[frame.index.repeat(weights)]
    assert pk.Scorer(long).extensions("e", "c") == pytest.approx(pk.Scorer(short).extensions("e", "c"), rel=1e-12)


def test_extensions_keep_the_hybrid_rule_and_the_candidates():
    scorer = pk.Scorer(table("mixed"))
    assert list(scorer.extensions("a")) == ["b"]
    assert list(scorer.extensions("c", "a", candidates=["e", "a", "b"])) == ["e", "b"]


def test_a_huge_family_is_scored_from_the_rows():
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(200, 62))).add_prefix("x")
    frame = pd.concat([frame, frame.assign(x0=(frame.x0 + 1) % 3, x61=frame.x61 + 3)])
    scorer, parents = pk.Scorer(frame, "loglik"), [f"x{at}" for at in range(1, 61)]
    assert scorer.family("x0", parents) == pytest.approx(400 * math.log(0.5))
    assert scorer.extensions("x0", parents) == pytest.approx({"x61": 0})


@pytest.mark.parametrize(("kind", "score"), CASES)
def test_weights_equal_copies(kind, score):
    frame, weights = with_gaps(table(kind), 0.05), np.arange(600) % 3
    copies = frame.loc[frame.index.repeat(weights)]
    assert pk.score(TRUE, pk.Dataset(frame, weights=weights), score) == pytest.approx(pk.score(TRUE, copies, score))


@pytest.mark.parametrize(("kind", "score"), CASES)
@pytest.mark.parametrize("rate", [0.1, 0.5, 0.95])
def test_dropping_rows_is_no_gain(kind, score, rate):
    frame = table(kind)
    frame["noise"] = frame["a"].sample(frac=1, random_state=0).to_numpy()
    frame[["noise"]] = with_gaps(frame[["noise"]], rate)
    scorer = pk.Scorer(frame, score)
    assert scorer.family("c", ["a", "b", "noise"]) < scorer.family("c", ["a", "b"])
    assert scorer.family("c", "noise") < scorer.family("c") + 3


def test_dropping_the_unlikely_rows_is_no_gain():
    frame = table("discrete")
    frame["noise"] = frame["b"].where(frame["c"] == "s2")
    scorer = pk.Scorer(frame, "loglik")
    assert scorer.family("c", "noise") == pytest.approx(scorer.family("c"))


def test_units_origins_and_collinear_parents():
    frame = table("gaussian")
    moved = frame.assign(c=frame.c * 1e9, a=frame.a + 1e7)
    assert pk.score(TRUE, moved) == pytest.approx(pk.score(TRUE, frame) - 600 * math.log(1e9))
    scorer = pk.Scorer(frame.assign(twin=2 * frame.c))
    assert math.isfinite(scorer.family("twin", "c"))
    assert scorer.family("d", "c") - 4 < scorer.family("d", ["c", "twin"]) < scorer.family("d", "c")


def test_a_state_with_one_row_gains_nothing():
    frame = table("gaussian").assign(rare=["yes"] + ["no"] * 599)
    scorer = pk.Scorer(frame)
    assert scorer.family("c") - 10 < scorer.family("c", "rare") < scorer.family("c")


def test_own_score_is_asked_once_for_each_family():
    asked = []
    scorer = pk.Scorer(table("discrete"), lambda data, child, parents: asked.append((child, parents)) or -len(parents))
    assert scorer.extensions("a", "c") == {"b": -2, "d": -2, "e": -2}
    assert scorer.family("a", ["c", "b"]) == -2
    assert asked == [("a", ("b", "c")), ("a", ("c", "d")), ("a", ("c", "e"))]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pk.Scorer(table("discrete"), "bde"), "Did you mean 'bdeu'"),
        (lambda: pk.Scorer(table("discrete"), pk.BIC), "A score is one of"),
        (lambda: pk.Scorer(table("discrete"), pk.BDeu(0)), "prior count"),
        (lambda: pk.Scorer(table("mixed"), "k2"), "for discrete data, not 'c'"),
        (lambda: pk.Scorer(table("mixed"), "bge"), "for continuous data, not 'a'"),
        (lambda: pk.Scorer(table("gaussian"), pk.BGe(1, 6)), "must be over 6"),
        (lambda: pk.Scorer(table("mixed")).family("a", "c"), "continuous parent"),
        (lambda: pk.Scorer(table("mixed")).family("a", "a"), "each column once"),
        (lambda: pk.Scorer(table("mixed")).family("z"), "no column 'z'"),
        (lambda: pk.Scorer(table("mixed"), lambda *_: math.nan).family("a"), "finite number"),
        (lambda: pk.score([("a", "b")], table("mixed")), "Only a DAG"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pk.PgmkitError, match=message):
        call()
