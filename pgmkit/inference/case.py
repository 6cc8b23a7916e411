"""Exact answers for one case in a discrete network, where slicing the tables replaces the axis of rows."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from pgmkit.data.cells import aligned
from pgmkit.errors import ImpossibleEvidenceError
from pgmkit.inference.contraction import log_of
from pgmkit.inference.model import Axes, Model
from pgmkit.inference.order import HOPELESS, best_order
from pgmkit.inference.passes import Backward, Forward
from pgmkit.inference.plan import CALL, Plan, check_plan, sliced
from pgmkit.inference.witness import has_witness
from pgmkit.limits import fits
from pgmkit.variable import Array

_ALL = slice(None)
_MERGED_CELLS = 512
_PLANNING = 5 * CALL  # nanoseconds for each factor, to plan in a known order and run
_SEARCHING = 20 * CALL  # and to search for a better order


class Compiled:
    """One plan for the whole network, which any evidence only slices. Small cliques are multiplied beforehand."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.order = best_order(model.axes, model.sizes, runs=10)
        self.usable = self.order.cells < HOPELESS
        self.rank = {v: position for position, v in enumerate(self.order.neighbours)}
        self._backward: dict[int | None, Backward] = {}

    @cached_property
    def _clusters(self) -> list[tuple[Axes, list[int]]]:
        model, rank = self._model, self.rank
        cliques = {v: {v, *later} for v, later in self.order.neighbours.items()}
        members: dict[int, list[int]] = {v: [] for v in cliques}
        for factor, axes in enumerate(model.axes):
            members[min(axes, key=rank.__getitem__)].append(factor)
        clusters = []
        for v, later in self.order.neighbours.items():
            parent = min(later, key=rank.__getitem__, default=None)
            if parent is not None and self._is_small(cliques[v] | cliques[parent]):
                cliques[parent] |= cliques[v]
                members[parent] += members[v]
            elif members[v]:
                union = tuple({u: None for factor in members[v] for u in model.axes[factor]})
                clusters += (
                    [(union, members[v])] if self._is_small(union) else [(model.axes[f], [f]) for f in members[v]]
                )
        return clusters

    def _is_small(self, variables: Iterable[int]) -> bool:
        return math.prod([max(self._model.sizes[v], 2) for v in variables]) <= _MERGED_CELLS

    @cached_property
    def plan(self) -> Plan:
        return Plan([axes for axes, _ in self._clusters], self._model.sizes, self.rank)

    @cached_property
    def _maximising(self) -> Plan:
        return Plan([axes for axes, _ in self._clusters], self._model.sizes, (), self.rank)

    @cached_property
    def _tables(self) -> list[Array]:
        return [self._merged(axes, factors, log=False) for axes, factors in self._clusters]

    @cached_property
    def _logs(self) -> list[Array]:
        return [self._merged(axes, factors, log=True) for axes, factors in self._clusters]

    @cached_property
    def _selectors(self) -> list["itemgetter[Any]"]:
        return [itemgetter(*axes) for axes, _ in self._clusters]

    def _merged(self, axes: Axes, factors: list[int], log: bool) -> Array:
        model = self._model
        parts = [
            aligned(model.tables[f], model.axes[f], axes) if len(factors) > 1 else model.tables[f] for f in factors
        ]
        return np.asarray(sum(map(log_of, parts)) if log else math.prod(parts[1:], start=parts[0]))

    @cached_property
    def _holders(self) -> dict[int, int]:
        return self.plan.smallest_holders()

    def suits(self, evidence: dict[int, int], budget: float) -> bool:
        """Whether this plan, sliced, fits in memory and takes at most `budget` nanoseconds."""
        if not self.usable:
            return False
        cost, budget = self.plan.cost, budget - CALL * len(self.plan.steps)
        if budget > 0 and (cost.work > budget or not fits(2 * cost.held)):
            cost = self.plan.cost_at(sliced(self.plan.sizes, evidence))
        return cost.work <= budget and fits(2 * cost.held)

    def _sliced(self, tables: list[Array], evidence: dict[int, int]) -> list[Array]:
        index = [_ALL] * len(self.rank)
        for v, code in evidence.items():
            index[v] = slice(code, code + 1)
        return [table[select(index)] for table, select in zip(tables, self._selectors, strict=True)]

    def _forward(self, evidence: dict[int, int]) -> Forward:
        plain = Forward(self.plan, log=False).keep_all(self._sliced(self._tables, evidence))
        return (
            plain if plain.is_accurate() else Forward(self.plan, log=True).keep_all(self._sliced(self._logs, evidence))
        )

    def log_total(self, evidence: dict[int, int]) -> float:
        """The log of the factors' sum under the evidence."""
        return float(self._forward(evidence).log_result())

    def marginals(self, evidence: dict[int, int], only: int | None) -> list[Array]:
        """The posterior of `only`, or of every variable. An observed variable's has just the one entry."""
        if only not in self._backward:
            variables = range(len(self.rank)) if only is None else [only]
            self._backward[only] = Backward(self.plan, [(self._holders[v], (v,)) for v in variables])
        return self._backward[only](_possible(self._forward(evidence)))

    def most_probable(self, evidence: dict[int, int]) -> dict[int, Array]:
        """The codes of the unobserved variables' jointly most probable states."""
        forward = Forward(self._maximising, log=True).keep_all(self._sliced(self._logs, evidence))
        return _possible(forward).trace(np.zeros(1, int), None)

    def is_cheap(self, evidence: dict[int, int]) -> bool:
        """Whether this plan takes less time than a search for a better one would."""
        return self.suits(evidence, len(self._model.sizes) * _SEARCHING / 2)


def marginals(
    model: Model, compiled: Compiled, evidence: dict[int, int], wanted: Sequence[int], whole: bool
) -> list[Array]:
    """Each wanted variable's posterior. `compiled` may be used only if it is for the `whole` of this model."""
    hidden = [v for v in wanted if v not in evidence]
    only = hidden[0] if len(hidden) == 1 else None
    # Slicing the compiled plan has no planning to pay for; a pruned plan may be much smaller.
    budget = len(model.sizes) * _SEARCHING / 2 if only is None else 25 * CALL
    factors = None
    if not (whole and len(model.sizes) * CALL < 2 * budget and compiled.suits(evidence, budget)):
        factors = _needed(model, hidden, evidence)
        if whole and len(factors) > len(model.sizes) / 10 and compiled.suits(evidence, _PLANNING * len(factors)):
            factors = None
    if factors is None:
        answers = compiled.marginals(evidence, only)
        found = answers if only is None else {only: answers[0]}
    else:
        forward = _pruned(model, compiled, evidence, factors, () if only is None else (only,))
        if only is None:
            holders = forward.plan.smallest_holders()
            backward = Backward(forward.plan, [(holders[v], (v,)) for v in hidden])
            found = dict(zip(hidden, backward(forward), strict=True))
        else:
            found = {only: _posterior(forward, (only,))}
    return [_certain(model.sizes[v], evidence[v]) if v in evidence else found[v] for v in wanted]


def joint(model: Model, compiled: Compiled, evidence: dict[int, int], targets: Axes) -> Array:
    """The joint posterior of some variables."""
    hidden = tuple(v for v in targets if v not in evidence)
    check_plan(math.prod(model.sizes[v] for v in targets))
    forward = _pruned(model, compiled, evidence, _needed(model, hidden, evidence), hidden)
    result = np.zeros([model.sizes[v] for v in targets])
    result[tuple(evidence.get(v, _ALL) for v in targets)] = _posterior(forward, hidden)
    return result


def _needed(model: Model, targets: Sequence[int], evidence: dict[int, int]) -> set[int]:
    """The factors for the targets' posterior, with those that must be multiplied to know that it exists."""
    factors, risky = model.requisite(targets, evidence, evidence)
    if len(risky) > max(len(factors) / 2, 4) and has_witness(model, risky, evidence):
        return factors
    return factors.union(risky)


def _pruned(model: Model, compiled: Compiled, evidence: dict[int, int], factors: set[int], keep: Axes) -> Forward:
    """Plan and run the product of some factors, cut down to the evidence, which is refused if impossible."""
    passes = 1 if keep else 3  # with nothing kept, a backward pass follows
    scopes, inputs = [], []
    for factor in sorted(factors):
        axes, table = model.axes[factor], model.tables[factor]
        scope = tuple([v for v in axes if v not in evidence])
        if len(scope) < len(axes):
            table = table[tuple([evidence.get(v, _ALL) for v in axes])]
        if scope:
            scopes.append(scope)
            inputs.append(table)
        elif not table:
            raise ImpossibleEvidenceError
    plan = None
    if compiled.usable and len(keep) < 3:
        variables = {v for scope in scopes for v in scope}.difference(keep)
        plan = Plan(scopes, model.sizes, sorted(variables, key=compiled.rank.__getitem__))
    if plan is None or passes * plan.cost.work > _SEARCHING * len(scopes) or not fits(passes * plan.cost.held):
        searched = Plan.best(scopes, model.sizes, keep, runs=passes)
        plan = searched if plan is None or searched.cost < plan.cost else plan
    check_plan(min(passes, 2) * plan.cost.held)
    plain = Forward(plan, log=False).keep_all(inputs)
    return plain if plain.is_accurate() else _possible(Forward(plan, log=True).keep_all(map(log_of, inputs)))


def _posterior(forward: Forward, axes: Axes) -> Array:
    result = aligned(forward.arrays[forward.plan.root], forward.plan.scopes[forward.plan.root], axes)
    result = np.exp(result - result.max()) if forward.log else result
    return np.asarray(result / result.sum())


def _certain(size: int, code: int) -> Array:
    probabilities = np.zeros(size)
    probabilities[code] = 1
    return probabilities


def _possible(forward: Forward) -> Forward:
    if forward.log and forward.arrays[forward.plan.root].max() == -math.inf:
        raise ImpossibleEvidenceError
    return forward
