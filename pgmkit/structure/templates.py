"""Classifier templates. Each is only a learner: it returns a DAG, and reads only counts and moments.

The class is every feature's first parent. Empty and constant features stay unconnected. `summarise`
gives the statistics that a template reads, which is how it can learn from a stream or a cluster.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from pgmkit.cpd import GaussianPrior
from pgmkit.cpd.base import allows_arc, check_arc
from pgmkit.dag import DAG, Arc
from pgmkit.data import Source, Summary
from pgmkit.data.infer import column_name
from pgmkit.data.pairs import PairSummary
from pgmkit.errors import InvalidTypeError, InvalidValueError, LimitError, no_label, unknown
from pgmkit.structure.weights import arc_weights, class_weights
from pgmkit.variable import Array


@dataclass(frozen=True)
class NaiveBayes:
    """The class is each feature's only parent."""

    def __call__(self, data: Source, target: str | None) -> DAG:
        return augmented(data, class_of(self, data, target), [])

    def summarise(self, data: Source, target: str | None) -> Summary:
        """The statistics that this learner, and the fitting of its graph, need."""
        return Augmented([]).summarise(data, class_of(self, data, target))


@dataclass(frozen=True)
class Augmented:
    """Naive Bayes plus your own arcs between features, given by name or position."""

    arcs: Sequence[tuple[str | int, str | int]]

    def __post_init__(self) -> None:
        pairs = self.arcs.arcs if isinstance(self.arcs, DAG) else self.arcs
        pairs = tuple(pairs) if isinstance(pairs, Iterable) else (pairs,)
        if not all(isinstance(arc, tuple | list) and len(arc) == 2 and all(map(np.isscalar, arc)) for arc in pairs):
            raise InvalidTypeError(f"Give the arcs as a list of (parent, child) pairs, not {self.arcs!r}.")
        object.__setattr__(self, "arcs", tuple(map(tuple, pairs)))

    def __call__(self, data: Source, target: str | None) -> DAG:
        target = class_of(self, data, target)
        arcs = [arc for arc in self._named(data, target) if data.constant.isdisjoint(arc)]
        for parent, child in arcs:
            check_arc(data.variables[parent], data.variables[child])
        return augmented(data, target, arcs)

    def _named(self, data: Source, target: str) -> tuple[Arc, ...]:
        names = {end: feature_name(data, target, end) for end in dict.fromkeys(chain.from_iterable(self.arcs))}
        return DAG([(names[parent], names[child]) for parent, child in self.arcs]).arcs

    def summarise(self, data: Source, target: str | None) -> Summary:
        """The statistics that this learner, and the fitting of its graph, need."""
        target = class_of(self, data, target)
        arcs = [*((target, name) for name in data.names if name != target), *self._named(data, target)]
        return Given(DAG(arcs, data.names)).summarise(data, target)


@dataclass(frozen=True)
class Given:
    """The learner that returns your own graph."""

    dag: DAG

    def __call__(self, data: Source, target: str | None) -> DAG:
        return self.dag

    def summarise(self, data: Source, target: str | None) -> Summary:
        """The families, each also without any of its parents that are constant so far and may stay so."""
        scopes: list[tuple[str, ...]] = [(name,) for name in self.dag]
        for name in self.dag:
            parents = self.dag.parents(name)
            choices = [[(p,), ()] if p in data.constant and p != target else [(p,)] for p in parents]
            if math.prod(map(len, choices)) > 1024:
                raise LimitError(
                    f"More than 10 parents of {name!r} may yet prove constant. Fit on a table in memory first."
                )
            scopes += [(*chain.from_iterable(kept), name) for kept in product(*choices)]
        return data.summarise(scopes)


class ReadsPairs:
    """A learner that reads only the statistics of pairs of features, given the class."""

    def summarise(self, data: Source, target: str | None) -> Summary:
        """The statistics that this learner, and the fitting of its graphs, need."""
        return PairSummary.of(data, None if target is None else class_of(self, data, target))


@dataclass(frozen=True)
class SPODE(ReadsPairs):
    """Naive Bayes in which one feature, the super-parent, is also a parent of all the others.

    Attributes:
        super_parent: A name or position. By default, the feature whose arcs weigh most in sum.
        prior: Smooths the weights of Gaussian arcs. A classifier fills in its own.
    """

    super_parent: str | int | None = None
    prior: GaussianPrior | None = None

    def __call__(self, data: Source, target: str | None) -> DAG:
        target = class_of(self, data, target)
        features = linkable(data, target)
        if self.super_parent is not None:
            chosen = _checked_root(data, target, features, self.super_parent)
        elif features:
            sums = arc_weights(data, features, target, self.prior).sum(axis=1)
            chosen = features[np.where(_eligible(data, features), _rounded(sums, data), -np.inf).argmax()]
        else:
            chosen = None
        return augmented(data, target, [(chosen, name) for name in features if chosen and name != chosen])


@dataclass(frozen=True)
class TAN(ReadsPairs):
    """Tree-augmented naive Bayes: the features' maximum spanning tree on I(Xi; Xj | class).

    Without a target it is the Chow-Liu tree. No discrete feature gets a continuous parent.

    Attributes:
        root: A name or position. By default, the eligible feature most informative about the class.
        score: "loglik" for a tree; "aic" or "bic" for the forest of the arcs that repay their parameters.
        prior: Smooths the weights of Gaussian arcs. A classifier fills in its own.
    """

    root: str | int | None = None
    score: str = "loglik"
    prior: GaussianPrior | None = None

    def __post_init__(self) -> None:
        if self.score not in ("loglik", "aic", "bic"):
            raise unknown(type(self).__name__, "score", self.score, ("loglik", "aic", "bic"))

    def __call__(self, data: Source, target: str | None) -> DAG:
        target = None if target is None else class_of(self, data, target)
        features = linkable(data, target)
        root = None if self.root is None else _checked_root(data, target, features, self.root)
        penalty = {"loglik": 0, "aic": 1, "bic": math.log(max(data.total_weight, 1)) / 2}[self.score]
        weights = _rounded(arc_weights(data, features, target, self.prior, penalty), data)
        merit = np.zeros(len(features))
        if target is not None:
            merit = _rounded(class_weights(data, features, target, self.prior), data)
        if root is not None:
            merit[features.index(root)] = np.inf
        tree = _spanning(weights, merit, _eligible(data, features), -np.inf if self.score == "loglik" else 0)
        return augmented(data, target, [(features[parent], features[child]) for parent, child in tree])


@dataclass(frozen=True)
class ChowLiu(TAN):
    """The maximum spanning tree on I(Xi; Xj) over all columns. A target is its default root, and no more."""

    def __call__(self, data: Source, target: str | None = None) -> DAG:
        return TAN(target if self.root is None else self.root, self.score, self.prior)(data, None)

    def summarise(self, data: Source, target: str | None) -> Summary:
        """The statistics that this learner, and the fitting of its graph, need."""
        return PairSummary.of(data, None)


def class_of(learner: object, data: Source, target: str | None) -> str:
    """The target, which a template needs, and needs to be discrete."""
    if target is None:
        raise InvalidValueError(f"{type(learner).__name__} needs a class. Pass target=.")
    if not data.variable(target).discrete:
        if data.variables[target].continuous and not data.moments(target).count:
            raise no_label(target, data.total_weight)
        raise InvalidValueError(f"The class {target!r} is continuous. Discretise it, or pass discrete=[{target!r}].")
    return target


def feature_name(data: Source, target: str | None, feature: str | int) -> str:
    """A feature's name, given that or its position among the features."""
    if feature == target:
        raise InvalidValueError(f"{target!r} is the class, which is already a parent of all. Name a feature.")
    return column_name(feature, [name for name in data.names if name != target])


def linkable(data: Source, target: str | None) -> list[str]:
    """The features that may have arcs to each other, sorted so that ties break by name."""
    return sorted(n for n, v in data.variables.items() if n != target and n not in data.constant and not v.terms)


def augmented(data: Source, target: str | None, arcs: Iterable[Arc]) -> DAG:
    """Naive Bayes over all columns, plus these arcs."""
    features = [name for name in data.names if name != target and name not in data.constant]
    return DAG([*((target, name) for name in features if target is not None), *arcs], data.names)


def _checked_root(data: Source, target: str | None, features: list[str], given: str | int) -> str | None:
    """The user's root or super-parent; None if it is constant, and so must stay unconnected."""
    root = feature_name(data, target, given)
    if root not in features:
        return None
    for name in features:
        if not allows_arc(data.variables[root], data.variables[name]):
            raise InvalidValueError(
                f"{root!r} is continuous, so the discrete {name!r} cannot descend from it. "
                f"Discretise {root!r}, or choose a discrete feature."
            )
    return root


def _eligible(data: Source, features: list[str]) -> Array:
    """Which features may head the others: the discrete ones, if there are any."""
    discrete = np.array([data.variables[name].discrete for name in features], bool)
    return discrete if discrete.any() else ~discrete


def _rounded(weights: Array, data: Source) -> Array:
    """Weights for each row, without the last digits, which depend on the order of the sums."""
    weights /= data.total_weight
    return weights.round(10, out=weights)


def _spanning(weights: Array, merit: Array, first: Array, floor: float) -> list[tuple[int, int]]:
    """Prim's algorithm on the arcs above `floor`; each new tree starts at the node of greatest merit.

    The nodes marked `first` are all placed before the rest, so none of them gets a parent among those.
    """
    best, parents = np.full(len(merit), floor, float), np.zeros(len(merit), int)
    arcs = []
    for group in (first, ~first):
        waiting = group.copy()
        for _ in range(np.count_nonzero(group)):
            node = int(np.where(waiting, best, -np.inf).argmax())
            if waiting[node] and best[node] > floor:
                arcs.append((int(parents[node]), node))
            else:
                node = int(np.where(waiting, merit, -np.inf).argmax())
            waiting[node] = False
            parents[weights[node] > best] = node
            np.maximum(best, weights[node], out=best)
    return arcs
