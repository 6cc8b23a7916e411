"""The fine intervals from which every draw takes its cut points, and the training rows on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from pgmkit.data import Dataset
from pgmkit.data.discretise import GAP, Discretisation, interval_codes, midpoints, nearest_boundaries
from pgmkit.variable import Array, Variable

FINE_BINS = 255
CHANCE = 0.05  # how often a row must be expected, under naive Bayes, to recur by chance
FEW_ROWS = 16


class Axis(NamedTuple):
    """One feature. Its codes are its states or intervals and then, if training rows had gaps, the gap's."""

    variable: Variable
    edges: Array | None
    gap: int

    @property
    def filled(self) -> int:
        """The number of states or intervals."""
        return len(self.variable.states) if self.edges is None else len(self.edges) + 1

    @property
    def size(self) -> int:
        """The number of codes."""
        return max(self.filled, self.gap + 1)


@dataclass(frozen=True)
class Grid:
    """The features that vary, in order of name."""

    axes: tuple[Axis, ...]

    @classmethod
    def learn(cls, data: Dataset, target: str) -> "Grid":
        """Cut each numeric column between its distinct values, or at quantiles where those are many."""
        axes = []
        for name in sorted(set(data.names) - {target}):
            variable, gaps = data.variables[name], data.missing(name)
            if gaps.all() or (name in data.constant and not gaps.any()):
                continue
            edges = None
            if variable.continuous:
                values, counts = _distinct(data.column(name), ~gaps, data.weights)
                places = np.arange(len(values) - 1)
                if len(values) > FINE_BINS:
                    places = np.unique(nearest_boundaries(counts, np.arange(1, FINE_BINS) / FINE_BINS))
                edges = midpoints(values, places)
            axis = Axis(variable, edges, -1)
            axes.append(axis._replace(gap=variable.positions.get(GAP, axis.filled if gaps.any() else -1)))
        return cls(tuple(axes))

    @classmethod
    def spanning(cls, variables: Iterable[Variable], draws: Sequence[Discretisation]) -> tuple["Grid", Array]:
        """The grid of all the draws' cut points, with a code for every gap, and draws x codes: each code's state."""
        axes, states = [], [np.empty((len(draws), 0), int)]
        for variable in variables:
            cuts = [draw.cuts.get(variable.name, ()) for draw in draws]
            axis = Axis(variable, np.unique(np.concatenate(cuts)) if variable.continuous else None, -1)
            axes.append(axis := axis._replace(gap=variable.positions.get(GAP, axis.filled)))
            if axis.edges is None:
                states.append(np.tile(np.arange(axis.size), (len(draws), 1)))
            else:
                states.append(np.array([[*np.searchsorted(own, axis.edges), len(own), len(own) + 1] for own in cuts]))
        coarse = np.hstack(states)
        return cls(tuple(axes)), coarse.astype(np.min_scalar_type(-coarse.max(initial=0) - 1))

    @cached_property
    def starts(self) -> Array:
        """Where each feature's codes start when all are numbered end to end, and then their total."""
        return np.cumsum([0, *(axis.size for axis in self.axes)])

    def codes(self, data: Dataset) -> Array:
        """Features x rows, with -1 for a gap that has no code."""
        dtype = np.min_scalar_type(-max([axis.size for axis in self.axes], default=0) - 1)
        found = np.empty((len(self.axes), len(data)), dtype)
        for codes, (variable, edges, gap) in zip(found, self.axes, strict=True):
            column = data.column(variable.name)
            codes[:] = column if edges is None else interval_codes(column, edges)
            if gap >= 0 and variable.name in data.gappy:
                codes[codes < 0] = gap
        return found

    def states(self, codes: Array, coarse: Array) -> Array:
        """Families x rows, from the codes as features x rows and each code's state as draws x codes."""
        if codes.size < 1 << 20:
            return coarse.take(codes + self.starts[:-1, None], axis=1).reshape(-1, codes.shape[1])
        return np.array([own[at:].take(row) for own in coarse for at, row in zip(self.starts, codes, strict=False)])

    def discretisation(self, states: Array) -> Discretisation:
        """The cut points that put the codes in these states. Every feature has a state for gaps."""
        cuts = {
            axis.variable.name: axis.edges[np.diff(own[: axis.filled]) > 0].tolist()
            for axis, own in zip(self.axes, np.split(states, self.starts[1:-1]), strict=True)
            if axis.edges is not None
        }
        return Discretisation(cuts, [axis.variable.name for axis in self.axes])


@dataclass(frozen=True)
class Rows:
    """The distinct training rows, in an order that depends on their content alone, with the held-out ones first.

    So neither the rows' order nor weights in place of copies change a digit of the fit.

    Attributes:
        positions: Where each row is in the training data.
        codes: Features x rows.
        tallies: The classes' weights for each code of each feature, end to end, as codes x classes.
        totals: Each class's weight.
        removed: For each held-out row, the weight that leaving it out removes.
        importance: For each held-out row, its weight in the loss.
    """

    positions: Array
    codes: Array
    classes: Array
    weights: Array
    tallies: Array
    totals: Array
    removed: Array
    importance: Array

    @classmethod
    def of(cls, data: Dataset, target: str, grid: Grid, most_held: int) -> "Rows":
        """Merge copies, and choose the rows to hold out: evenly from the classes, so that rare ones count."""
        codes, classes, n_classes = grid.codes(data), data.column(target), len(data.variables[target].states)
        positions, weights, disputed = _merged(data, grid, codes, classes)
        classes = classes[positions].astype(np.intp)
        totals, members = np.bincount(classes, weights, n_classes), np.bincount(classes, minlength=n_classes)
        turn = np.empty(len(classes))
        turn[np.argsort(classes, kind="stable")] = np.arange(len(classes)) - np.repeat(
            members.cumsum() - members, members
        )
        turn[((members < 2) & (totals < 2))[classes]] = np.inf  # nothing would be left to predict a class's only row
        order, n_held = np.argsort(turn, kind="stable"), min(most_held, np.count_nonzero(turn < np.inf))
        positions, classes, weights = positions[order], classes[order], weights[order]
        codes = codes.take(positions, axis=1)
        tables = [
            np.bincount(column * np.intp(n_classes) + classes, weights, axis.size * n_classes)
            for column, axis in zip(codes, grid.axes, strict=True)
        ]
        tallies = np.concatenate([np.empty(0), *tables]).reshape(-1, n_classes)

        own, weight = classes[:n_held], weights[:n_held]
        shares = tallies[codes[:, :n_held] + grid.starts[:-1, None], own] / totals[own]
        # A copy left behind would flatter the deepest tables, so all copies go. But a row that recurs by chance
        # will recur in use too: one that is likely, that also has another label, or whose class has few kinds of row.
        by_chance = np.log(shares).sum(axis=0) + np.log(members[own]) > np.log(CHANCE)
        by_chance |= disputed[order[:n_held]] | (members[own] < FEW_ROWS)
        # Copies are no further evidence either, so the typical row's copies together weigh one.
        unit = np.median(np.where(by_chance, np.minimum(weight, 1), weight)) if n_held else weights.min()
        weights, weight, tallies, totals = weights / unit, weight / unit, tallies / unit, totals / unit
        removed = np.where(by_chance, np.minimum(weight, 1), weight)
        importance = weight * totals[own] / np.bincount(own, weight)[own] * weight.sum() / totals.sum()
        return cls(positions, codes, classes, weights, tallies, totals, removed, importance)


def _distinct(column: Array, filled: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        return np.unique(column[filled], return_counts=True)
    values, places = np.unique(column[filled], return_inverse=True)
    return values, np.bincount(places, weights[filled])


def _merged(data: Dataset, grid: Grid, codes: Array, classes: Array) -> tuple[Array, Array, Array]:
    """For each distinct row: one position, the weight of all its copies, and whether it has another label too."""
    reals = (data.column(axis.variable.name) for axis in grid.axes if axis.edges is not None)
    coarse = _digest(codes, len(data))
    exact = _digest((np.where(column == column, column + 0.0, np.inf).view(np.int64) for column in reals), len(data))
    # The codes decide the order, since they do not depend on units; the numbers only tell rows apart.
    features = (coarse >> 24 << 24) | ((coarse ^ exact) >> 40)
    order = np.lexsort((classes, features))
    features, classes = features[order], classes[order]
    starts = np.flatnonzero(np.append(True, (features[1:] != features[:-1]) | (classes[1:] != classes[:-1])))
    weights = np.add.reduceat(np.ones(len(order)) if data.weights is None else data.weights[order], starts)
    twins = features[starts[1:]] == features[starts[:-1]]
    return order[starts], weights, np.append(twins, False) | np.append(False, twins)


def _digest(columns: Iterable[Array], n_rows: int) -> Array:
    """A well-mixed 64-bit number for each row of some integer columns."""
    digest = np.ones(n_rows, np.uint64)
    for column in chain(columns, [np.zeros(1, int)] * 2):
        digest += column.astype(np.uint64)
        digest *= np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> 29
    return digest
