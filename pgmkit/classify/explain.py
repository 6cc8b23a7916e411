"""Why a classifier chose a class: the log-odds of two classes, split exactly among the nodes.

By the chain rule, a joint is the product of each observed node's probability given the observed nodes before
it. Where a node's parents are observed, that is its own CPD. Where one is missing, the engine sums it out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgmkit.cpd import MultinomialCPD
from pgmkit.data import Dataset
from pgmkit.data.table import is_sparse
from pgmkit.display import Layout, Printable
from pgmkit.errors import InvalidValueError
from pgmkit.inference.batch import log_joint, normalised
from pgmkit.network import BayesNet
from pgmkit.variable import Array, State, Variable, plain

POOLING = "(pooling)"


class Member(NamedTuple):
    """A network, the rows as it sees them, and its say in the prediction.

    Attributes:
        weight: The factor on its log-posteriors, or None in a mean of joints.
        link: What is done to its log-posteriors (classes x rows) before that.
    """

    network: BayesNet
    data: Dataset
    weight: float | None = None
    link: Callable[[Array], Array] | None = None

    def log_scores(self, target: str) -> Array:
        """Its own log-posteriors as classes x rows, up to a constant for each row."""
        model = self.network.model
        return log_joint(model, self.data, model.ids[target], conditional=True)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Printable):
    """The log-odds of `label` against another class for one row, and the parts that sum to it.

    Attributes:
        contributions: A pandas Series from each family's label to its part, the largest in size first.
        log_odds: log P(label | row) - log P(against | row), as the classifier predicts them.
        label: The class explained.
        against: The class that it is compared with.
    """

    contributions: Any
    log_odds: float
    label: State
    against: State

    def to_frame(self) -> Any:
        """The contributions and their running total, as a pandas DataFrame."""
        return self.contributions.to_frame().assign(total=self.contributions.cumsum())

    def _layout(self) -> Layout:
        title = f"Log-odds of {self.label!r} against {self.against!r}: {self.log_odds:.4g}"
        return Layout(title, ["family", "contribution"], self.contributions.items(), len(self.contributions))


def as_table(row: Any) -> Any:
    """One row, given as a dict, a Series or a flat list, as a table. A table stays as it is."""
    if hasattr(row, "to_frame") and hasattr(row, "items"):
        return row.to_frame().T
    if isinstance(row, dict):
        return {name: cell if np.ndim(cell) else [cell] for name, cell in row.items()}
    if isinstance(row, list | tuple):
        return row if row and isinstance(row[0], list | tuple | dict | np.ndarray) else [list(row)]
    return row.reshape(1, -1) if getattr(row, "ndim", 2) == 1 else row


def explain(members: Sequence[Member], target: str, scores: Array, label: State, against: State) -> Explanation:
    """Explain one row, given the classifier's log-scores for it as classes x rows."""
    import pandas as pd

    if scores.shape[1] != 1:
        raise InvalidValueError(f"explain takes one row, not {scores.shape[1]:,}. For many, use rank_features.")
    first = members[0].network
    variable = first[target].variable
    pair = _compared(variable, scores, label, against)
    parts = _contributions(members, target, pair)
    found: dict[str, float] = {}
    for name, part in parts.items():
        if len(members) > 1:
            found[name] = part[0]
        elif isinstance(first[name], MultinomialCPD):
            found |= _by_term(members[0], name, target, pair, part)
        else:
            given = [parent for parent in first.dag.parents(name) if parent != target]
            found[f"{name} | {', '.join(given)}" if given else name] = part[0]
    log_odds = float(scores[pair[0, 0], 0] - scores[pair[1, 0], 0])
    with np.errstate(invalid="ignore"):
        rest = log_odds - sum(found.values())
    if len(members) > 1 and abs(rest) > 1e-9:
        found[POOLING] = rest
    series = pd.Series(found, name="contribution", dtype=float).sort_values(key=lambda s: -s.abs(), kind="stable")
    return Explanation(series, log_odds, *(variable.states[code] for code in pair[:, 0]))


def rank_features(members: Sequence[Member], target: str, scores: Array, names: Sequence[str]) -> Any:
    """Each feature's mean absolute contribution to the log-odds of the predicted class against the runner-up."""
    import pandas as pd

    if not scores.shape[1]:
        raise InvalidValueError("The features are ranked on rows, but the table has none.")
    first = members[0].network
    pair = _compared(first[target].variable, scores, None, None)
    sizes = dict.fromkeys(names, 0.0)
    for name, part in _contributions(members, target, pair).items():
        if name != target and name in sizes and not (name in first and first[name].variable.terms):
            sizes[name] = float(np.abs(part).mean())
        elif name != target:
            total = sum(np.abs(parts) for parts in _term_parts(members[0], name, pair))
            sizes |= dict(zip(first[name].variable.terms, total / pair.shape[1], strict=True))
    return pd.Series(sizes, name="importance").sort_values(ascending=False, kind="stable")


def _compared(variable: Variable, scores: Array, label: State, against: State) -> Array:
    """The two classes' codes, as 2 x rows. One that is not given is the most probable of the rest."""
    if len(variable.states) < 2:
        raise InvalidValueError("Log-odds need two classes, but the classifier was fitted on one.")
    given = [None if state is None else variable.index(plain(state)) for state in (label, against)]
    if given[0] is not None and given[0] == given[1]:
        raise InvalidValueError(f"label and against are both {label!r}. Name two classes.")
    ranked = np.argsort(-normalised(scores.copy(), log=True), axis=1, kind="stable")
    free = iter(ranked[~np.isin(ranked, [code for code in given if code is not None])].reshape(len(ranked), -1).T)
    return np.array([next(free) if code is None else np.full(len(ranked), code) for code in given])


def _contributions(members: Sequence[Member], target: str, pair: Array) -> dict[str, Array]:
    """Each node's contribution in each row, summed over the members by their weights."""
    weights: Any = [1.0 if member.weight is None else member.weight for member in members]
    if len(members) > 1 and members[0].weight is None:  # each member counts by its posterior given the row
        weights = normalised(np.array([log_joint(member.network.model, member.data) for member in members])).T
    total: dict[str, Array] = {}
    for member, weight in zip(members, weights, strict=True):
        if member.link is not None:
            own = member.log_scores(target)
            before, after = (np.subtract(*np.take_along_axis(logs, pair, 0)) for logs in (own, member.link(own)))
            weight = weight * np.divide(after, before, out=np.ones_like(after), where=before != 0)
        for name, (first, second) in _chain(member, target, pair):
            with np.errstate(invalid="ignore"):
                part = np.where((first == second) | (weight == 0), 0, weight * (first - second))
                # One member's certainty is not the ensemble's, so it is left to the pooling.
                total[name] = total.get(name, 0) + (np.where(np.isfinite(part), part, 0) if len(members) > 1 else part)
    return total


def _chain(member: Member, target: str, pair: Array) -> Iterator[tuple[str, Array]]:
    """For each node that the class can affect, its log-probability given those before it, as 2 x rows."""
    net, data = member.network, member.data
    order = [name for name in net.dag.topological_order() if name == target or name in data.variables]
    for at, name in list(enumerate(order))[order.index(target) :]:
        cpd, logs = net[name], np.zeros(pair.shape)
        given = [parent for parent in cpd.scope[:-1] if parent != target]
        seen = np.ones(len(data), bool) if name == target else ~data.missing(name)
        whole = seen & ~data.incomplete(given) & all(parent in data.variables for parent in given)
        if len(rows := np.flatnonzero(whole)):
            *parents, own = (pair[:, rows] if n == target else data.column(n)[rows] for n in cpd.scope)
            logs[:, rows] = cpd.log_density(own, parents)
        if len(rows := np.flatnonzero(seen & ~whole)):
            after, before = (_log_prefix(member, order[:stop], target, rows, pair) for stop in (at + 1, at))
            logs[:, rows] = np.subtract(after, before, out=np.zeros_like(after), where=before > -np.inf)
        yield name, logs


def _log_prefix(member: Member, nodes: list[str], target: str, rows: Array, pair: Array) -> Array:
    """The log-probability of these nodes' observed values under each of the two classes."""
    model, data = member.network.model, member.data.take(rows).select(set(nodes))
    if target not in nodes:
        return np.tile(log_joint(model, data), (2, 1))
    return np.take_along_axis(log_joint(model, data, model.ids[target]), pair[:, rows], 0)


def _term_parts(member: Member, name: str, pair: Array) -> Iterator[Array]:
    """For each pair of classes that is compared, the terms' contributions summed over its rows."""
    cpd, counts = member.network[name], member.data.column(name)
    for first, second in np.unique(pair, axis=1).T:
        rows = counts[np.flatnonzero((pair[0] == first) & (pair[1] == second))]
        totals = np.asarray(rows.sum(axis=0)).ravel() if is_sparse(rows) else rows.sum(axis=0)
        table = cpd.table if cpd.parents else np.tile(cpd.table, (pair.max() + 1, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            yield np.where(
                (totals > 0) & (table[first] != table[second]), totals * np.log(table[first] / table[second]), 0
            )


def _by_term(member: Member, name: str, target: str, pair: Array, whole: Array) -> dict[str, float]:
    """One row's contribution from a row of counts, split among the terms that occur."""
    if member.network.dag.parents(name) != (target,):
        return {name: whole[0]}
    (parts,) = _term_parts(member, name, pair)
    terms = member.network[name].variable.terms
    return {f"{name}: {terms[at]}": parts[at] for at in np.flatnonzero(parts)}
