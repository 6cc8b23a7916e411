"""Running any learner. A learner is a callable from (data, target) to a DAG, or to several."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from pgmkit.dag import DAG
from pgmkit.data import Source
from pgmkit.data.dataset import as_source
from pgmkit.data.infer import Columns
from pgmkit.errors import InvalidTypeError, unknown
from pgmkit.structure.constraints import Constraints
from pgmkit.structure.order_search import OrderSearch
from pgmkit.structure.scores import check_in_memory

Learner: TypeAlias = Callable[[Any, str | None], DAG | Sequence[DAG]]


def learn(
    data: Any,
    learner: Learner | None = None,
    *,
    target: str | None = None,
    weights: Any = None,
    discrete: Columns = None,
    continuous: Columns = None,
) -> Any:
    """Learn a graph from a table.

    Args:
        data: Any table, or a `Dataset`. The templates also take an iterable of chunks, or a Dask DataFrame.
        learner: Any learner. The default is `OrderSearch()`.
        target: The class, for a classifier's graph.
        weights: One weight a row; weight k equals k copies.
        discrete: Columns to treat as discrete, or a dict of their states.
        continuous: Columns to treat as continuous.

    Returns:
        The DAG, or a list of them if the learner makes an ensemble.
    """
    learner = OrderSearch() if learner is None else learner
    summarise = partial(learner.summarise, target=target) if hasattr(learner, "summarise") else None
    if summarise is None:
        check_in_memory(data, learner)
    source = as_source(data, weights, summarise, discrete=discrete, continuous=continuous, target=target)
    dags = run_learner(learner, source, target)
    return dags[0] if len(dags) == 1 else dags


def run_learner(learner: Learner, data: Source, target: str | None) -> list[DAG]:
    """A learner's graphs, checked against the data."""
    if isinstance(learner, type) or not callable(learner):
        hint = f"Write {learner.__name__}()." if isinstance(learner, type) else "Pass one such as HillClimb() or TAN()."
        hint = "Pass OrderSearch(constraints=...)." if isinstance(learner, Constraints) else hint
        raise InvalidTypeError(f"A learner is a callable from (data, target) to a DAG, not {learner!r}. {hint}")
    result = learner(data, target)
    dags = list(result) if isinstance(result, Iterable) and not isinstance(result, DAG) else [result]
    if not dags or not all(isinstance(dag, DAG) for dag in dags):
        raise InvalidTypeError(f"A learner must return a DAG or a list of DAGs, but {learner!r} returned {result!r}.")
    for dag in dags:
        for node in dag:
            if node not in data.variables:
                raise unknown("The learner's graph does not fit: the data", "column", node, data.names)
    return dags
