"""The contract of a learner, tried on small tables of each kind."""

import dataclasses
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from pgmkit.cpd import Dirichlet, GaussianPrior
from pgmkit.cpd.base import allows_arc
from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.errors import PgmkitError, PgmkitWarning
from pgmkit.network import BayesNet
from pgmkit.structure import Constraints, Learner
from pgmkit.structure.learn import run_learner
from pgmkit.testing.report import CheckError, Report, require

_ROWS = 240
_Columns = dict[str, Any]


def check_learner(learner: Learner, *, any_column_order: bool = False) -> None:
    """Raise a `CheckError` that lists what a learner breaks.

    It is run on discrete, Gaussian and mixed tables with the columns a to e and y, with and without the target y.
    It may refuse some of these with a `PgmkitError`, but not all. Where it accepts one, it must

    - return graphs over the data's columns that keep the hybrid rule, hold the target and can be fitted;
    - cope with gaps, a constant column, few rows and few columns;
    - leave the data unchanged, and give the same graphs again;
    - treat weight k as k copies of a row;
    - honour `Constraints`, if it is a dataclass with the field `constraints`.

    Args:
        learner: Any learner.
        any_column_order: Require as well that the order of the columns makes no difference.
    """
    report, refusals = Report(getattr(learner, "__name__", repr(learner))), []
    cases = list(product(("discrete", "Gaussian", "mixed"), (None, "y")))
    for kind, target in cases:
        columns, case = _table(kind, target), f"{kind} data, {'a' if target else 'no'} target"
        dags = None
        with report.check(case):
            try:
                run_learner(learner, Dataset(columns), target)
            except PgmkitError as error:
                refusals.append(error)
                continue
            dags = _learned(learner, columns, target)
        if dags is None:
            continue
        with report.check(case):
            require(_learned(learner, columns, target) == dags, "A second run gave another graph. Use a fixed seed.")
        with report.check(f"{case}, weights"):
            _check_weights(learner, columns, target)
        for name, awkward in _awkward(columns):
            with report.check(f"{case}, {name}"):
                _learned(learner, awkward, target)
        if any_column_order:
            with report.check(case):
                turned = _learned(learner, dict(reversed(columns.items())), target)
                require(set(turned) == set(dags), "The graph depends on the columns' order. Break ties by name.")
        if dataclasses.is_dataclass(learner) and hasattr(learner, "constraints"):
            with report.check(f"{case}, constraints"):
                _check_constraints(learner, columns, target)
    with report.check("every table"):
        if len(refusals) == len(cases):
            raise CheckError(f"It refused them all. {refusals[-1]}")
    report.conclude()


def _table(kind: str, target: str | None) -> _Columns:
    """y -> a -> b -> c -> d and y -> c, with e apart."""
    noise = np.random.default_rng(0).normal(size=(6, _ROWS))
    y = noise[0]
    a = y + noise[1]
    b = a + 0.7 * noise[2]
    c = b - y + 0.5 * noise[3]
    columns = {"c": c, "e": noise[4], "a": a, "y": y, "d": c + 0.4 * noise[5], "b": b}
    for name in {"discrete": "abcdey", "mixed": "aby", "Gaussian": target or ""}[kind]:
        columns[name] = np.array(["low", "mid", "high"], object)[np.digitize(columns[name], [-0.5, 0.5])]
    return columns


def _awkward(columns: _Columns) -> Iterator[tuple[str, _Columns]]:
    gaps = np.random.default_rng(1).random((len(columns), _ROWS)) < 0.1
    yield (
        "gaps",
        {
            name: column if name == "y" else np.where(gap, None if column.dtype == object else np.nan, column)
            for (name, column), gap in zip(columns.items(), gaps, strict=True)
        },
    )
    yield "a constant column", columns | {"e": columns["e"][:1].repeat(_ROWS)}
    yield "six rows", {name: column[:6] for name, column in columns.items()}
    yield "two columns", {name: columns[name] for name in "ay"}


def _learned(learner: Learner, columns: _Columns, target: str | None, weights: Any = None) -> list[DAG]:
    """The learner's graphs, having checked all that one run can show."""
    data, pristine = (Dataset({n: c.copy() for n, c in columns.items()}, weights=weights) for _ in range(2))
    dags = run_learner(learner, data, target)
    for name in pristine.names:
        same = np.array_equal(data.column(name), pristine.column(name), equal_nan=True)
        require(same, "It changed the data. Copy a column before you write to it.")
    for dag in dags:
        require(target is None or target in dag, "The graph has no node for the target.")
        for parent, child in dag.arcs:
            require(
                allows_arc(data.variables[parent], data.variables[child]),
                "It gave a discrete node a continuous parent. Ask Rules(data).allows(parent, child) first.",
            )
        BayesNet.fit(dag, data, prior=[Dirichlet(1), GaussianPrior(1)])
    return dags


def _check_weights(learner: Learner, columns: _Columns, target: str | None) -> None:
    # Heavy rows in which d follows e instead of c, so that a learner that ignores weights finds another graph.
    heavy = np.arange(_ROWS) < _ROWS // 5
    columns = columns | {"d": np.where(heavy, columns["e"], columns["d"])}
    if columns["d"].dtype != object:
        columns["d"] += 0.3 * np.random.default_rng(2).normal(size=_ROWS)
    weights = np.where(heavy, 20, 1)
    copies = {name: column.repeat(weights) for name, column in columns.items()}
    require(
        _learned(learner, columns, target, weights) == _learned(learner, copies, target),
        "Weight k did not act as k copies of a row. Use the data's counts and moments, or data.weights.",
    )


def _check_constraints(learner: Any, columns: _Columns, target: str | None) -> None:
    def graphs(**options: Any) -> list[DAG]:
        with warnings.catch_warnings(action="ignore", category=PgmkitWarning):  # the tiers mix the types on purpose
            return _learned(dataclasses.replace(learner, constraints=Constraints(**options)), columns, target)

    for dag in graphs(required=[("e", "d")], forbidden=[("a", "b"), ("b", "a")]):
        require(("e", "d") in dag.arcs, "A required arc is missing.")
        require(not {("a", "b"), ("b", "a")} & set(dag.arcs), "A forbidden arc is there.")
    for tiers in (["b", "d"], ["a", "c"]), (["a", "c"], ["b", "d"]):
        for dag in graphs(tiers=tiers):
            require(set(product(tiers[1], tiers[0])).isdisjoint(dag.arcs), "An arc goes to an earlier tier.")
    most = 0 if target is None else 1
    for cap in (most, most + 1):
        for dag in graphs(max_parents=cap):
            require(all(len(dag.parents(node)) <= cap for node in dag), "A node has more than max_parents parents.")
