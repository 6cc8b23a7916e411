"""A real cluster of worker processes on loopback gives the model that one table gives."""

import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pgmkit as pk
from tests.core.compare import assert_same_network

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def frame(lawn):
    """Sorted, so that each partition sees other states, spans and gaps."""
    frame = lawn.sample(2400, seed=0).sort_values(["rain", "air"], ignore_index=True)
    frame = frame.astype(dict.fromkeys(["cloudy", "rain", "wet"], str))
    frame.loc[:450, "sprinkler"] = np.nan
    return frame.assign(whole=frame.air.round(), level=(frame.air / 4).round(), copies=frame.index % 3 * 1.0)


def partitioned(frame, prepare=lambda part, at: part):
    def part(at):
        rows = frame[at * 200 : at * 200 + 200].copy()
        rows["sprinkler"] = rows["sprinkler"].cat.remove_unused_categories()
        return prepare(rows, at)

    meta = dd.utils.clear_known_categories(frame[:0])
    return dd.from_delayed([dask.delayed(part)(at) for at in range(13)], meta, verify_meta=False)


def test_fitting_and_learning(client, frame, lawn):
    lazy = partitioned(frame)
    assert_same_network(
        pk.BayesNet.fit(lawn.dag, lazy, weights=lazy.copies), pk.BayesNet.fit(lawn.dag, frame, weights="copies")
    )
    assert pk.learn(lazy, pk.TAN(), target="rain", weights="copies") == pk.learn(
        frame, pk.TAN(), target="rain", weights="copies"
    )


@pytest.mark.parametrize(
    "structure", ["naive", "tan", "aode", pk.DAG([("wet", "rain"), ("rain", "air"), ("level", "air")])], ids=str
)
def test_classifiers_with_lazy_predictions(client, frame, structure):
    lazy = partitioned(frame)
    local = pk.BayesNetClassifier(structure).fit(frame, "rain", "copies")
    remote = pk.BayesNetClassifier(structure).fit(lazy.drop(columns="rain"), lazy.rain, "copies")
    for mine, theirs in zip(remote.networks_, local.networks_, strict=True):
        assert_same_network(mine, theirs)
    probabilities = remote.predict_proba(lazy)
    assert dask.is_dask_collection(probabilities)
    assert_allclose(probabilities.compute(), local.predict_proba(frame), atol=1e-9)
    assert remote.predict(lazy).compute().tolist() == local.predict(frame).tolist()


def test_a_network_answers_lazily(client, frame, lawn):
    lazy = partitioned(frame)
    assert_allclose(lawn.predict_proba("wet", lazy).compute(), lawn.predict_proba("wet", frame))
    assert_allclose(lawn.log_likelihood(lazy).compute(), lawn.log_likelihood(frame))
    assert_allclose(lawn.predict("air", lazy).compute(), lawn.predict("air", frame))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda lazy: pk.BayesNetClassifier("kdb").fit(lazy, "rain"), "KDB"),
        (lambda lazy: pk.BayesNetClassifier(discretise="mdl").fit(lazy, "rain"), "discretise="),
        (lambda lazy: pk.BayesNetClassifier().fit(lazy.drop(columns="rain"), pd.Series([1] * 2400)), "Dask Series"),
        (lambda lazy: pk.BayesNet.fit(pk.DAG(nodes="air"), lazy, method=pk.EM()), "EM"),
        (lambda lazy: pk.learn(dd.from_dict({"id": [f"r{n}" for n in range(30)]}, 6), pk.ChowLiu()), "identifier"),
        (lambda lazy: pk.learn(lazy, lambda data, target: pk.DAG()), "Dask"),
    ],
)
def test_what_needs_the_rows_is_refused_by_name(frame, mistake, message):
    with pytest.raises(pk.PgmkitError, match=message):
        mistake(partitioned(frame))


def test_a_worker_that_stops_in_mid_fit_changes_nothing(client, frame, tmp_path):
    def stop_once(part, at):
        # The second reading of a partition is the pass that collects the statistics.
        with (tmp_path / str(at)).open("a") as log:
            log.write(".")
        if at == 7 and (tmp_path / "7").read_text() == "..":
            import os

            time.sleep(0.2)
            os._exit(1)
        return part

    remote = pk.BayesNetClassifier().fit(partitioned(frame, stop_once), "rain")
    assert (tmp_path / "7").read_text() == "..."
    assert_same_network(remote.network_, pk.BayesNetClassifier().fit(frame, "rain").network_)


def test_a_child_that_is_discrete_only_within_partitions_leaves_its_parent_continuous():
    rows = pd.DataFrame({"age": np.random.default_rng(0).integers(18, 90, 400), "year": np.arange(400) // 10})
    dag = pk.DAG([("age", "year")])
    assert_same_network(pk.BayesNet.fit(dag, dd.from_pandas(rows, npartitions=8)), pk.BayesNet.fit(dag, rows))


def test_a_child_that_is_empty_in_a_partition_still_makes_its_parent_discrete():
    rows = pd.DataFrame({"p": [10, 50, 90] * 20, "c": [None] * 30 + ["u", "v"] * 15})
    dag = pk.DAG([("p", "c")])
    assert_same_network(pk.BayesNet.fit(dag, dd.from_pandas(rows, npartitions=2)), pk.BayesNet.fit(dag, rows))
