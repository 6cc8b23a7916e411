from itertools import cycle

import numpy as np
import pytest

import pgmkit as pk
from tests.shared import needs_shared, network_path
from tests.structure.samples import table


def test_the_average_is_the_true_graph_and_can_be_drawn(lawn):
    found = pk.bootstrap(lawn.sample(3000, seed=0), pk.OrderSearch(), n_resamples=10)
    assert pk.shd(found.dag, lawn.dag) == 0
    assert found.strengths["rain", "wet"] == 1 and len(found.dags) == 10
    assert pk.draw(found).source.count("->") >= len(found.dag.arcs)
    assert "strength" in repr(found)


@needs_shared
def test_the_default_is_more_often_right_than_hill_climbing():
    net = pk.load(network_path("alarm"))
    frame = net.sample(2000, seed=0)
    default, greedy = (pk.bootstrap(frame, learner, n_resamples=14) for learner in (None, pk.HillClimb()))
    assert pk.shd(default.dag, net.dag) < pk.shd(greedy.dag, net.dag) / 2
    assert len(set(default.dags)) > 10


def test_shares_count_an_open_direction_as_half():
    graphs = cycle([pk.DAG([("a", "c"), ("b", "c")]), pk.DAG([("a", "c")]), pk.DAG([("c", "a")]), pk.DAG()])

    def average(threshold):
        return pk.bootstrap(table("discrete"), lambda data, target: next(graphs), n_resamples=4, threshold=threshold)

    found = average(0.5)
    assert found.strengths == {("a", "c"): 0.75, ("c", "a"): 0.75, ("b", "c"): 0.25}
    assert found.directions == pytest.approx({("a", "c"): 2 / 3, ("c", "a"): 1 / 3, ("b", "c"): 1})
    assert found.dag.arcs == (("a", "c"),)
    assert average(0.1).dag.arcs == (("a", "c"), ("b", "c"))


def test_the_average_keeps_the_constraints_and_the_class():
    learner = pk.HillClimb(constraints=pk.Constraints(forbidden=[("c", "d")], max_parents=2))
    dag = pk.bootstrap(table("mixed", 80), learner, n_resamples=15, threshold=0, target="b").dag
    assert all(dag.parents(name)[0] == "b" and len(dag.parents(name)) <= 2 for name in "acde")
    assert ("c", "d") not in dag.arcs


def test_the_seed_decides_and_the_processes_do_not():
    frame = table("discrete", 100)
    alone = pk.bootstrap(frame, n_resamples=12)
    assert alone == pk.bootstrap(frame, n_resamples=12, n_jobs=2)
    assert alone.dags != pk.bootstrap(frame, n_resamples=12, seed=1).dags
    assert len(pk.bootstrap(frame, max_seconds=0).dags) == 1


def test_resamples_follow_the_weights():
    counts = []

    def learner(data, target):
        counts.append(data.counts("x"))
        return pk.DAG()

    pk.bootstrap({"x": ["a", "b"]}, learner, weights=[300, 100], n_resamples=200)
    assert set(np.sum(counts, axis=1)) == {400}
    assert np.mean(counts, axis=0) == pytest.approx([300, 100], abs=3)
    assert np.var(counts, axis=0) == pytest.approx(75, rel=0.3)


@pytest.mark.parametrize("options", [{"n_resamples": 0}, {"threshold": 50}, {"n_jobs": 0}, {"seed": -1}])
def test_refusals(options):
    with pytest.raises(pk.PgmkitError, match=next(iter(options))):
        pk.bootstrap(table("discrete"), **options)


def test_any_pair_has_a_strength(lawn):
    found = pk.bootstrap(lawn.sample(3000, seed=0), n_resamples=5)
    assert (found.strength("soil", "air"), found.strength("air", "soil"), found.strength("soil", "wet")) == (1, 1, 0)
    assert found.to_frame().set_index(["parent", "child"])["strength"].to_dict() == found.strengths
    assert "soil" in pk.draw(found).source
    with pytest.raises(KeyError, match="Did you mean 'air'"):
        found.strength("Air", "soil")


def test_an_arc_turned_to_avoid_a_cycle_keeps_its_strength():
    ring = [("a", "b"), ("b", "c"), ("c", "a")]
    graphs = cycle(pk.DAG([(parent, child), (f"only {child}", child)]) for parent, child in ring)
    rows = {name: [0, 1] * 5 for name in ("a", "b", "c", "only a", "only b", "only c")}
    found = pk.bootstrap(rows, lambda *_: next(graphs), n_resamples=3, threshold=0.2)
    (turned,) = (arc for arc in found.dag.arcs if arc[::-1] in ring)
    assert (found.strengths[turned], found.directions[turned]) == (pytest.approx(1 / 3), 0)
    assert "0.333" in repr(found)
