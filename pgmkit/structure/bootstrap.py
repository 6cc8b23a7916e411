"""How sure each arc is: the share of resampled tables on which a learner finds it (Friedman et al., 1999)."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.dag import DAG, Arc
from pgmkit.data import Dataset
from pgmkit.data.infer import Columns
from pgmkit.display import Layout, Printable
from pgmkit.errors import InvalidValueError, check_number
from pgmkit.limits import get_memory_limit, set_memory_limit
from pgmkit.progress import progress
from pgmkit.structure.constraints import Constraints, Rules
from pgmkit.structure.equivalence import PartialGraph, pattern
from pgmkit.structure.learn import Learner, run_learner
from pgmkit.structure.order_search import OrderSearch
from pgmkit.structure.scores import rows_of
from pgmkit.structure.space import Deadline

_HEADER = ["parent", "child", "strength", "direction"]
_FRESH = 10  # the searches from scratch. With one start for all, they would share its wrong directions.


@dataclass(frozen=True, repr=False)
class ArcStrengths(Printable):
    """The result of `bootstrap`.

    Attributes:
        dag: The averaged network: the links whose strength is over the threshold.
        strengths: For each (parent, child) found, the share of graphs that join the two in either direction.
        directions: The share of those graphs that point this way. An arc that could point either way counts half.
        dags: The graphs that were learned.
    """

    dag: DAG
    strengths: Mapping[Arc, float]
    directions: Mapping[Arc, float]
    dags: tuple[DAG, ...]

    def strength(self, first: str, second: str) -> float:
        """The share of the graphs that join two nodes, in either direction; zero if none does."""
        self.dag.parents(first), self.dag.parents(second)  # refuses a misspelt name
        return self.strengths.get((first, second), self.strengths.get((second, first), 0.0))

    def to_frame(self) -> Any:
        """Every arc that was found, the strongest first, as a pandas DataFrame."""
        import pandas as pd

        rows = [(*arc, share, self.directions[arc]) for arc, share in self.strengths.items()]
        return pd.DataFrame(sorted(rows, key=lambda row: (-row[2], -row[3])), columns=_HEADER)

    def _layout(self) -> Layout:
        rows = [(*arc, self.strengths[arc], self.directions[arc]) for arc in self.dag.arcs]
        rows.sort(key=lambda row: -row[2])
        return Layout(f"Arcs of the network averaged over {len(self.dags):,} graphs", _HEADER, rows, len(rows))


def bootstrap(
    data: Any,
    learner: Learner | None = None,
    *,
    n_resamples: int = 100,
    threshold: float = 0.5,
    seed: int = 0,
    n_jobs: int | None = None,
    max_seconds: float | None = None,
    target: str | None = None,
    weights: Any = None,
    discrete: Columns = None,
    continuous: Columns = None,
) -> ArcStrengths:
    """Learn a graph from each of many resamples of the rows, and average the graphs.

    Args:
        data: Any table, or a `Dataset`.
        learner: Any learner; the average keeps its `constraints`. By default `OrderSearch(rounds=1)` learns ten
            graphs, and a quick `OrderSearch(rounds=0)` starts from each of them in turn for the other resamples.
        n_resamples: The number of resamples, each as large as the table.
        threshold: The averaged network has the links that more than this share of the graphs have.
        seed: Fixes the resamples.
        n_jobs: The number of processes, as in joblib; -1 is one a core. It does not change the result.
        max_seconds: Start no more resamples after this long.
        target: As for `learn`.
        weights: As for `learn`.
        discrete: As for `learn`.
        continuous: As for `learn`.
    """
    from joblib import Parallel, delayed

    check_number("n_resamples", n_resamples, least=1, whole=True)
    check_number("seed", seed, whole=True)
    check_number("threshold", threshold)
    if threshold >= 1:
        raise InvalidValueError(f"threshold is a share of the graphs, so it must be under 1, not {threshold!r}.")
    if n_jobs is not None and (type(n_jobs) is not int or not n_jobs):
        raise InvalidValueError(f"n_jobs must be a number of processes, or -1 for one a core, not {n_jobs!r}.")
    late = Deadline(max_seconds)
    rows = rows_of(data, "bootstrap", weights, discrete=discrete, continuous=continuous, target=target)
    constraints = None if learner is None else getattr(learner, "constraints", False)
    rules = Rules(rows, target, constraints) if isinstance(constraints, Constraints | None) else Rules(rows)
    dags: list[DAG] = []

    def task(at: int) -> Any:
        chosen = learner
        if chosen is None:
            chosen = OrderSearch(rounds=1) if at < _FRESH else OrderSearch(rounds=0, start=dags[at % _FRESH])
        return delayed(_learn_resample)(chosen, rows, target, (seed, at), get_memory_limit())

    with progress(n_resamples, "Bootstrap") as bar:
        for stage in range(n_resamples)[:_FRESH], range(_FRESH, n_resamples):
            for found in Parallel(n_jobs, return_as="generator")(task(at) for at in stage if not (at and late)):
                dags += found
                bar.update()
    return _averaged(dags, rules, target, threshold)


def _learn_resample(
    learner: Learner, data: Dataset, target: str | None, seed: tuple[int, int], limit: int
) -> list[DAG]:
    set_memory_limit(limit)  # a worker process starts with the default
    shares = np.ones(data.n_rows) if data.weights is None else data.weights
    copies = np.random.default_rng(seed).multinomial(max(round(data.total_weight), 1), shares / shares.sum())
    drawn = np.flatnonzero(copies)
    resample = Dataset.encoded(data.schema, data.cells.take(drawn), copies[drawn].astype(float))
    return run_learner(learner, resample, target)


def _averaged(dags: list[DAG], rules: Rules, target: str | None, threshold: float) -> ArcStrengths:
    halves: Counter[Arc] = Counter()
    for dag, times in Counter(dags).items():
        # A learner picks among equivalent graphs by name, which says nothing about direction.
        graph = pattern(dag, [arc for arc in dag.arcs if arc[0] == target or not rules.allows(arc[1], arc[0])])
        for parent, child in dag.arcs:
            open_ = child in graph.peers[parent]
            halves.update({(parent, child): times * (2 - open_), (child, parent): times * open_})
    arcs = sorted(arc for arc, count in halves.items() if count)
    strengths = {arc: (halves[arc] + halves[arc[::-1]]) / (2 * len(dags)) for arc in arcs}
    directions = {arc: halves[arc] / (halves[arc] + halves[arc[::-1]]) for arc in arcs}
    kept = sorted((arc for arc in arcs if strengths[arc] > threshold), key=lambda arc: -halves[arc])
    # Clear directions are fixed first; the rest are chosen so as to add no v-structure.
    graph = PartialGraph({node for arc in kept for node in arc}, (), kept)
    for arc in kept:
        if directions[arc] >= 0.6:
            graph.direct(*arc)
    chosen = sorted(graph.extension()[0], key=lambda arc: -strengths.get(arc, strengths.get(arc[::-1], 0)))
    averaged = rules.trimmed([*chosen, *kept])
    for arc in averaged.arcs:  # one may have been turned, against all the graphs, to avoid a cycle
        strengths.setdefault(arc, strengths.get(arc[::-1], 0.0))
        directions.setdefault(arc, 0.0)
    return ArcStrengths(averaged, strengths, directions, tuple(dags))
