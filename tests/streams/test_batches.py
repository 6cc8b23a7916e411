"""Any split into batches equals one fit."""

import io
import pickle
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.naive_bayes import MultinomialNB

import pgmkit as pk
from pgmkit.data import stream
from pgmkit.testing.strategies import networks, tables
from tests.core.compare import assert_same_network

Classifier = pk.BayesNetClassifier


def assert_same_classifier(first, second):
    assert first.classes_.tolist() == second.classes_.tolist()
    for mine, theirs in zip(first.networks_, second.networks_, strict=True):
        assert_same_network(mine, theirs)


@st.composite
def split_tables(draw):
    """A network, a gappy table of plain labels, weights, and the rows of each batch."""
    net = draw(networks(min_nodes=2, max_nodes=5, kinds=["mixed", "discrete"]))
    frame = draw(tables(net, min_rows=8, max_rows=30))
    frame = frame.astype(dict.fromkeys([name for name in net if net[name].states], object))
    cuts = draw(st.one_of(st.just(range(1, len(frame))), st.sets(st.integers(1, len(frame) - 1), max_size=4)))
    weights = np.array(
        [1, *draw(st.lists(st.sampled_from([1, 0, 2.5]), min_size=len(frame) - 1, max_size=len(frame) - 1))]
    )
    return net, frame, weights, np.split(np.arange(len(frame)), sorted(cuts))


@settings(max_examples=120)
@given(
    split_tables(),
    st.sampled_from(["naive", "spode", "tan", "aode", "own graph"]),
    st.sampled_from([None, 5]),
    st.booleans(),
)
def test_partial_fit_equals_fit(split, template, half_life, peek):
    net, frame, weights, batches = split
    target = next(name for name in net if net[name].states)
    X, y = frame.drop(columns=target), frame[target]
    assume(pd.notna(y[0]))
    options = {"discrete": [name for name in X if net[name].states], "half_life": half_life}
    structure = net.dag if template == "own graph" else template
    streamed = Classifier(structure, **options)
    for rows in batches:
        streamed.partial_fit(X.iloc[rows], y.iloc[rows], sample_weight=weights[rows])
        if peek:
            streamed = pickle.loads(pickle.dumps(streamed))
            assert streamed.networks_
    assert_same_classifier(streamed, Classifier(structure, **options).fit(X, y, weights))


@given(split_tables(), st.randoms())
def test_updates_and_merges_in_any_order_equal_one_fit(split, random):
    net, frame, _, batches = split
    first = net.sample(1, seed=0).astype(frame.dtypes)
    options = {"discrete": [name for name in net if net[name].states], "prior": [pk.BDeu(3), pk.GaussianPrior(1)]}
    whole = pk.BayesNet.fit(net.dag, pd.concat([first, frame]), **options)
    random.shuffle(batches)
    start = pk.BayesNet.fit(net.dag, first, **options)
    assert_same_network(reduce(lambda net, rows: net.update(frame.iloc[rows]), batches, start), whole)
    assert start.statistics.total_weight == 1
    parts = [
        pk.BayesNet.fit(
            net.dag, pd.concat([first, frame.iloc[rows]]), weights=[1 / len(batches), *[1] * len(rows)], **options
        )
        for rows in batches
    ]
    merged = reduce(add, (part.statistics for part in parts))
    assert_same_network(pk.BayesNet.from_statistics(net.dag, merged, whole.estimator), whole)


@pytest.fixture
def frame(lawn):
    frame = lawn.sample(3000, seed=0).sort_values(["rain", "wet"], ascending=False)
    return frame.assign(level=(frame.air / 4).round())


def test_chunks_equal_one_table(frame, lawn, monkeypatch):
    monkeypatch.setattr(stream, "_WAITING_CELLS", 5000)
    text = frame.assign(air=frame.air + 1e9, copies=np.arange(len(frame)) % 3).to_csv(index=False)
    table = pd.read_csv(io.StringIO(text))

    def csv():
        return pd.read_csv(io.StringIO(text), chunksize=250)

    def batches():
        return iter(pa.Table.from_pandas(table).to_batches(700))

    for chunks in (csv, batches):
        whole = pk.BayesNet.fit(lawn.dag, table, weights="copies")
        assert_same_network(pk.BayesNet.fit(lawn.dag, chunks(), weights="copies"), whole, 1e-6)
        assert_same_network(
            Classifier().fit(chunks(), "rain", "copies").network_,
            Classifier().fit(table, "rain", "copies").network_,
            1e-6,
        )
        for learner in (pk.TAN(), pk.ChowLiu(), pk.SPODE()):
            assert pk.learn(chunks(), learner, target="rain") == pk.learn(table, learner, target="rain")
    pairs = [(part.drop(columns="rain"), part.rain) for part in csv()]
    assert Classifier().fit(pairs).network_.dag == Classifier().fit(table, "rain").network_.dag


def test_a_buffer_may_be_filled_again():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 3)), np.arange(90) % 2
    buffer, streamed = np.empty((30, 3)), Classifier()
    for start in (0, 30, 60):
        buffer[:] = X[start : start + 30]
        streamed.partial_fit(buffer, y[:30])
    assert_same_classifier(streamed, Classifier().fit(X, y))


def test_counts_stream_as_in_scikit_learn():
    X, y = sparse.csr_array(np.random.default_rng(0).poisson(0.5, (60, 9))), np.arange(60) % 3
    ours, theirs = Classifier("multinomial", class_prior="uniform"), MultinomialNB(fit_prior=False)
    for rows in (slice(0, 1), slice(1, 40), slice(40, 60)):
        for model in (ours, theirs):
            model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_a_plain_fit_keeps_its_graph_and_cuts(frame):
    first, rest = frame.sample(30, random_state=0), frame
    fitted = Classifier(discretise="quantiles", class_prior="uniform").fit(first, "rain")
    dag, cuts = fitted.network_.dag, dict(fitted.discretisation_.cuts)
    assert dag != Classifier(discretise=cuts).fit(pd.concat([first, rest]), "rain").network_.dag
    expected = Classifier(dag, discretise=cuts, class_prior="uniform").fit(pd.concat([first, rest]), "rain")
    assert_same_classifier(fitted.partial_fit(rest, "rain"), expected)


def test_forgetting_follows_a_drift():
    before, after = {"x": ["a", "b"] * 200, "y": [0, 1] * 200}, {"x": ["a", "b"] * 25, "y": [1, 0] * 25}
    for half_life, expected in ((None, 0), (20, 1)):
        streamed = Classifier(half_life=half_life).partial_fit(before, "y").partial_fit(after, "y")
        assert streamed.predict({"x": ["a"]}) == [expected]
    net = pk.BayesNet.fit(pk.DAG(nodes="x"), {"x": ["old"]}).update({"x": ["new", "new"]}, half_life=1)
    assert net.query("x")["old"] == pytest.approx(0.25 / 1.75)


def test_a_small_first_batch_asks_for_types():
    with pytest.raises(pk.PgmkitError, match=r"'x0' are states or quantities.*discrete= or continuous="):
        Classifier().partial_fit([[1, 0.5]], ["a"])
    assert Classifier(continuous=[0]).partial_fit([[1, 0.5]], ["a"]).network_["x0"].states == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"level": 2.5}, r"continuous=\['level'\]"),
        ({"level": 99}, r"continuous=\['level'\]"),
        ({"air": "warm"}, "must hold numbers"),
        ({"wet": 1}, "states are text"),
        ({"wet": "damp", "air": np.inf}, "infinity"),
        ({"sprinkler": "drip"}, "no state 'drip'"),
        ({"rain": "hail"}, "class_prior"),
    ],
)
def test_a_batch_that_contradicts_leaves_the_model_unharmed(frame, change, message):
    frame = frame.sample(200, random_state=0)
    options = {"discrete": {"sprinkler": ["on", "off"]}, "class_prior": [0.5, 0.5]}
    streamed = Classifier(**options).partial_fit(frame[:100], "rain").partial_fit(frame[100:150], "rain")
    with pytest.raises(pk.PgmkitError, match=message):
        streamed.partial_fit(frame[:5].assign(**change), "rain")
    assert_same_classifier(streamed.partial_fit(frame[150:], "rain"), Classifier(**options).fit(frame, "rain"))


@pytest.mark.parametrize("where", ["pgmkit.data.source.Summary._plus", "pgmkit.fit.estimate.Estimator.estimate"])
def test_an_interrupted_batch_leaves_the_model_as_it_was(frame, where):
    def interrupt(*_):
        raise KeyboardInterrupt

    streamed = Classifier().partial_fit(frame[:100], "rain").partial_fit(frame[100:200], "rain")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(where, interrupt)
        streamed.partial_fit(frame[200:], "rain")
    assert_same_classifier(streamed, Classifier().fit(frame[:200], "rain"))


def test_pair_statistics_keep_to_the_memory_limit(memory_limit):
    X, y = np.random.default_rng(0).normal(size=(30, 200)), np.arange(30) % 2
    memory_limit(5e6)
    with pytest.raises(pk.LimitError, match="all pairs of 201 columns"):
        Classifier().partial_fit(X, y)
    assert Classifier().fit(X, y).partial_fit(X, y).statistics_ is None


def test_an_expert_network_is_worth_its_weight_in_rows(lawn):
    with pytest.raises(pk.PgmkitError, match="ess=100"):
        lawn.update(lawn.sample(1))
    row = {"cloudy": ["no"], "sprinkler": ["off"], "rain": ["yes"], "wet": ["no"], "air": [30], "soil": [None]}
    updated = lawn.update(row, ess=20)
    assert_allclose(updated["cloudy"].table, [11 / 21, 10 / 21])
    assert_allclose(updated["rain"].table, [[8 / 11, 3 / 11], [0.2, 0.8]])
    assert_allclose(updated["air"].parameters, [[270 / 11, (40 + 36 * 10 / 11) / 11], [17, 4]])
    assert_allclose(updated["soil"].parameters, lawn["soil"].parameters)
    assert_same_network(updated.update(row), lawn.update(row, weights=[2], ess=20))
    assert_same_network(updated.update(row, ess=1e12), updated)
    with pytest.raises(KeyError, match="no state 'fog'"):
        lawn.update(row | {"cloudy": ["fog"]}, ess=20)


@given(networks())
def test_without_new_rows_an_expert_network_stays_whole(net):
    assert_same_network(net.update({name: [None] for name in net}, ess=10), net, 1e-6)


def test_late_classes_keep_their_labels_and_their_prior():
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.repeat([200, 201, 0], 20)
    streamed = Classifier(class_prior={0: 0.2, 200: 0.3, 201: 0.5}).partial_fit(X[:5], [None] * 5)
    for rows in (slice(0, 40), slice(40, 60)):
        streamed.partial_fit(X[rows], y[rows].astype(np.int8 if rows.start else int))
    assert streamed.classes_.tolist() == [0, 200, 201]
    assert streamed.network_["class"].table.tolist() == [0.2, 0.3, 0.5]


def test_chunks_without_information_are_passed_over(frame, lawn):
    chunks = [frame[:50].assign(w=0), frame[:0].assign(w=1), frame.assign(w=1)]
    assert_same_network(pk.BayesNet.fit(lawn.dag, chunks, weights="w"), pk.BayesNet.fit(lawn.dag, frame))
    assert_same_classifier(Classifier().fit(chunks, "rain", "w"), Classifier().fit(frame, "rain"))


@pytest.mark.parametrize(
    ("cells", "message"),
    [([f"id{n}" for n in range(60)], "identifier"), ([True, False] * 15 + [0.5] * 30, "continuous=")],
)
def test_a_column_is_questioned_however_it_is_split(cells, message):
    with pytest.raises(pk.PgmkitError, match=message):
        Classifier().fit([({"x": cells[at : at + 10]}, [0, 1] * 5) for at in range(0, 60, 10)])


def test_a_column_that_fills_late_is_checked_at_once():
    rows = {"a": [None, None], "b": ["u", "v"]}
    streamed = Classifier(pk.Augmented([("a", "b")])).partial_fit(rows, [0, 1])
    with pytest.raises(pk.PgmkitError, match="Discretise 'a'"):
        streamed.partial_fit(rows | {"a": [0.5, 1.5]}, [0, 1])
    assert streamed.predict(rows).tolist() == [0, 1]


def test_a_kept_graph_names_the_features_that_it_leaves_out(frame):
    fitted = Classifier().fit(frame.assign(air=0.5), "rain")
    with pytest.warns(pk.PgmkitWarning, match="'air' had one value"):
        assert fitted.partial_fit(frame, "rain").network_.dag.parents("air") == ()
    with pytest.raises(pk.PgmkitError, match="first batch fixes the graph"):
        Classifier("kdb", continuous="level").partial_fit(frame[:1], "rain")


def test_updates_remember_what_was_declared(lawn, tmp_path):
    rows = lawn.sample(5, seed=0)
    pk.save(lawn.update(rows, ess=10), tmp_path / "net.json")
    with pytest.raises(KeyError, match="no state 'maybe'"):
        pk.load(tmp_path / "net.json").update(rows.assign(wet="maybe"))
    net = pk.BayesNet.fit(pk.DAG(nodes="b"), {"b": [1, 2]}, discrete=["b"])
    assert net.update({"b": [50]})["b"].states == (1, 2, 50)


def test_naive_bayes_connects_a_feature_that_was_constant_in_a_plain_fit(frame):
    first = frame.assign(air=0.5)
    resumed = Classifier("naive").fit(first, "rain").partial_fit(frame, "rain")
    assert resumed.network_.dag.parents("air") == ("rain",)
    assert_same_classifier(resumed, Classifier("naive").fit(pd.concat([first, frame]), "rain"))


def test_options_set_after_a_batch_do_not_reach_back(frame):
    changed, kept = Classifier("tan"), Classifier("tan")
    for streamed in (changed, kept):
        for _ in range(3):
            streamed.partial_fit(frame, "rain")
    assert_same_classifier(changed.set_params(prior=pk.Dirichlet(500)), kept)


def test_a_prior_that_was_not_loaded_fails_at_the_batch(frame, tmp_path):
    class Half(pk.TablePrior):
        def pseudo_counts(self, counts):
            return 0.5

    fitted = Classifier(prior=Half()).fit(frame, "rain")
    pk.save(fitted, tmp_path / "model.json")
    loaded = pk.load(tmp_path / "model.json")
    with pytest.raises(pk.PgmkitError, match="custom="):
        loaded.partial_fit(frame, "rain")
    assert_same_classifier(loaded, fitted)


@pytest.mark.parametrize("marker", [1e200, -np.finfo(float).max])
def test_a_huge_value_is_refused_at_its_batch_and_spoils_nothing(marker):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)
    spoiled, classifier = X[:50].copy(), pk.BayesNetClassifier("naive")
    spoiled[7, 1], spoiled[0, 0] = marker, np.nan
    for start in range(0, 200, 50):
        classifier.partial_fit(X[start : start + 50], y[start : start + 50])
        with pytest.raises(ValueError, match="'x1' are too large"):
            classifier.partial_fit(spoiled, y[:50])
    assert_allclose(classifier.predict_proba(X), pk.BayesNetClassifier("naive").fit(X, y).predict_proba(X))


@pytest.mark.parametrize("classes", [["a", "b"], [0, 1], [False, True]])
def test_a_batch_whose_labels_are_all_nan_leaves_the_classes_alone(classes):
    X, y, gaps = np.random.default_rng(0).normal(size=(40, 2)), np.resize(classes, 40), np.full(5, np.nan)
    streamed = Classifier("naive").partial_fit(X, y).partial_fit(X[:5], gaps)
    assert (streamed.classes_.dtype, streamed.classes_.tolist()) == (y.dtype, classes)
    assert_same_classifier(streamed, Classifier("naive").fit(np.vstack([X, X[:5]]), [*y.tolist(), *[None] * 5]))
    assert Classifier("naive").partial_fit(X[:5], gaps, classes=classes).classes_.tolist() == classes


def test_counts_without_labels_are_refused_for_that():
    with pytest.raises(pk.PgmkitError, match="label"):
        Classifier("multinomial").fit(np.ones((5, 3)), [None] * 5)


def test_a_first_chunk_without_labels_is_refused_unless_it_is_blank(frame):
    unlabelled, blank = frame.assign(rain=None), frame[:3].where(np.zeros((3, frame.shape[1]), bool))
    for job in (
        lambda rows: pk.learn(rows, pk.TAN(), target="rain"),
        lambda rows: Classifier().fit(rows, "rain").network_.dag,
    ):
        with pytest.raises(pk.PgmkitError, match="start with one that has labels"):
            job(iter([unlabelled, frame]))
        assert job(iter([frame[:0], blank, frame])) == job(frame)


@pytest.mark.parametrize("structure", ["tan", "spode", "aode"])
def test_batches_match_columns_by_name(frame, structure):
    half, turned = len(frame) // 2, frame[frame.columns[::-1]]
    streamed = Classifier(structure).partial_fit(frame[:half], "rain").partial_fit(turned[half:], "rain")
    assert_same_classifier(streamed, Classifier(structure).fit(frame, "rain"))


def test_options_set_between_batches_apply_from_then_on(frame):
    streamed = Classifier().partial_fit(frame, "rain").partial_fit(frame, "rain")
    streamed.set_params(half_life=10).partial_fit(frame[:10], "rain")
    expected = len(frame) + sum(0.5 ** (age / 10) for age in range(10))
    assert streamed.network_.statistics.total_weight == pytest.approx(expected)


@pytest.mark.parametrize("step", [5000, 100_000])
@pytest.mark.parametrize("structure", ["tan", pk.Augmented([(0, 3), (1, 3), (2, 3)])])
def test_forgotten_rows_leave_no_trace_however_far_off(structure, step):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100_000, 4)).cumsum(axis=1), rng.integers(2, size=100_000)
    X[:70_000] += 1e9
    streamed = Classifier(structure, half_life=100)
    for start in range(0, len(X), step):
        streamed.partial_fit(X[start : start + step], y[start : start + step])
    assert_same_classifier(streamed, Classifier(structure, half_life=100).fit(X[70_000:], y[70_000:]))


def test_a_class_that_has_faded_keeps_its_mean():
    streamed = Classifier("naive", half_life=1).partial_fit([[10.5], [0.5]], ["old", "new"])
    for _ in range(3):
        streamed.partial_fit(np.linspace(-1, 1, 1000)[:, None], ["new"] * 1000)
    assert streamed.network_["x0"].intercept[1] == pytest.approx(10.5)
