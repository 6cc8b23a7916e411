"""What a forest is: ordinary networks, the states that each sees, and how their posteriors are pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np

from pgmkit.classify.explain import Member
from pgmkit.classify.forest.gaussians import Gaussian, softened
from pgmkit.classify.forest.grid import Grid
from pgmkit.classify.forest.predictor import Lookup, Predictor
from pgmkit.cpd import LinearGaussianCPD, TabularCPD
from pgmkit.data import Dataset
from pgmkit.data.discretise import Discretisation
from pgmkit.errors import InvalidValueError
from pgmkit.network import BayesNet
from pgmkit.network.frames import encode_table
from pgmkit.variable import Array, Variable


@dataclass(eq=False)
class Pool:
    """A class's log-score is the weighted mean of the networks' log-posteriors, over the temperature.

    Those of a network with continuous nodes are `softened` first. These five fields are a forest's whole model.
    """

    target: str
    networks: Sequence[BayesNet]
    discretisations: Sequence[Discretisation]
    weights: Sequence[float]
    temperature: float
    _predictor: Predictor | None = field(default=None, init=False, repr=False)

    def log_scores(self, data: Dataset) -> Array:
        """Classes x rows, up to a constant for each row. Every call's rows have the same variables."""
        if self._predictor is None:
            self._predictor = self._compiled(data.variables)
        return self._predictor.log_scores(data)

    def members(self, data: Dataset) -> list[Member]:
        """Each network with the rows as it sees them."""
        table, members = data.to_table(), []
        # Networks of one draw share their cut points, so each column is cut once for them all.
        tables = {id(cuts): cuts.table(table) for cuts in self.discretisations}
        tables = {key: cut._replace(read=cache(cut.read)) for key, cut in tables.items()}
        for net, cuts, weight in zip(self.networks, self.discretisations, self.weights, strict=True):
            rows = encode_table(net.model, tables[id(cuts)], self.target)
            members.append(Member(net, rows, weight / self.temperature, None if net.model.discrete else softened))
        return members

    @np.errstate(divide="ignore")
    def _compiled(self, inputs: Mapping[str, Variable]) -> Predictor:
        """The members in the form that predicts. A table that several share is taken once."""
        target, gaussians = self.networks[0][self.target].variable, []
        draws: dict[int, tuple[Discretisation, dict[Any, float]]] = {}
        for net, cuts, weight in zip(self.networks, self.discretisations, self.weights, strict=True):
            if any(cpd.variable.continuous for cpd in net.cpds):
                gaussians.append((_gaussian(net, target, inputs), weight / self.temperature))
                continue
            _, factors = draws.setdefault(id(cuts), (cuts, {}))
            for cpd in net.cpds:
                factors[cpd] = factors.get(cpd, 0) + weight / self.temperature
        lookup = _lookup(list(draws.values()), target, inputs) if draws else None
        return Predictor(np.zeros(len(target.states)), lookup, gaussians)


def _lookup(
    draws: Sequence[tuple[Discretisation, dict[Any, float]]], target: Variable, inputs: Mapping[str, Variable]
) -> Lookup:
    """Stack each discretisation's weighted CPDs. A gap is a state in all of them, so none needs to back off."""
    used = [{cpd.name for cpd in weighted}.intersection(cuts.gap_states, inputs) for cuts, weighted in draws]
    features = {name: at for at, name in enumerate(sorted(set().union(*used)))}
    grid, coarse = Grid.spanning([inputs[name] for name in features], [cuts for cuts, _ in draws])
    scopes, logs, factors, n_classes = [], [], [], len(target.states)
    for draw, (cuts, weighted) in enumerate(draws):
        families = {cuts.variable(inputs[name]): draw * len(features) + features[name] for name in used[draw]}
        for cpd, factor in weighted.items():
            axes = [*cpd.parents, cpd.variable]
            if not isinstance(cpd, TabularCPD) or any(axis not in families for axis in axes if axis != target):
                raise _unfit(cpd.name)
            if target in axes:
                logs.append(np.log(np.moveaxis(cpd.table, axes.index(target), -1), order="C").reshape(-1, n_classes))
                scopes.append([(families[axis], len(axis.states)) for axis in reversed(axes) if axis != target])
                factors.append(factor)
    padded = np.array(list(zip_longest(*scopes, fillvalue=(0, 1))), int).reshape(-1, len(scopes), 2)
    starts = np.cumsum([[0, *map(len, logs[:-1])]], axis=1)
    return Lookup(grid, coarse, padded[..., 0], padded[..., 1], starts, np.array(factors), np.concatenate(logs))


def _gaussian(net: BayesNet, target: Variable, inputs: Mapping[str, Variable]) -> Gaussian:
    """The inverse of `Gaussian.network`."""
    root, *cpds = net.cpds
    if not isinstance(root, TabularCPD) or root.scope != (target.name,):
        raise _unfit(root.name)
    names = tuple(cpd.name for cpd in cpds)
    variables = (target, *map(inputs.get, names))
    means = np.zeros((len(target.states), len(names)))
    whitening = np.zeros((*means.shape, len(names)))
    for at, cpd in enumerate(cpds):
        if not isinstance(cpd, LinearGaussianCPD) or (*cpd.parents, cpd.variable) != variables[: at + 2]:
            raise _unfit(cpd.name)
        slopes, precision = cpd.parameters[:, 1:-1], cpd.variance**-0.5
        means[:, at] = cpd.intercept + (slopes * means[:, :at]).sum(axis=1)
        whitening[:, at, :at], whitening[:, at, at] = -slopes * precision[:, None], precision
    return Gaussian(root, names, means, whitening)


def _unfit(name: str) -> InvalidValueError:
    return InvalidValueError(f"The node {name!r} of a member is not as a forest fits it. Load an unedited file.")
