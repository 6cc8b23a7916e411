"""Which networks join the forest, and with what weights. Both come from leave-one-out scores.

First each shape of network (a depth, and a number of first features) gets a weight, shared by all draws. Then each
feature gets a factor, which discounts redundant ones. A network cannot scale one family, so a feature is instead
left out of a share of the networks, in proportion.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmkit.classify.forest.draws import MOST_LINKED, Draws
from pgmkit.classify.forest.grid import Grid, Rows
from pgmkit.classify.forest.ladder import Rung, rungs
from pgmkit.classify.forest.stacking import fit_weights
from pgmkit.variable import Array

MOST_SHAPES = 4  # each shape that has weight costs a network in every draw
GUESS = 0.3  # the weight of the networks with all features, until rows say otherwise
RIDGE, FEATURE_RIDGE = 10.0, 4.0
DOUBT = 1.0  # in standard errors


class Shapes(NamedTuple):
    """The discrete members: one network for each shape and draw.

    Attributes:
        depths: Each shape's most parents beside the class.
        weights: The weight of each of a shape's networks.
        includes: Shapes x families: whether the class is the family's parent.
    """

    depths: Array
    weights: Array
    includes: Array

    def factors(self, draws: Draws) -> Array:
        """Depths x families: each table's weight. A family with few parents serves the deeper networks too."""
        found = np.zeros((draws.depths.max() + 1, len(draws.depths)))
        for depth, weight, includes in zip(*self, strict=True):
            found[np.minimum(depth, draws.depths), np.arange(len(includes))] += weight * includes
        return found


def prefix_lengths(n_features: int) -> Array:
    """How many of a draw's first features a network may keep."""
    return np.unique(np.minimum(2 ** np.arange(1, n_features.bit_length() + 1), n_features))


def weigh(
    grid: Grid, rows: Rows, draws: Draws, others: Array, rng: np.random.Generator
) -> tuple[list[Rung], Shapes, Array]:
    """The rungs, the discrete members, and the weights of the `others`.

    `others` has further held-out scores as members x classes x rows, the classes' log-shares first.
    """
    n_draws, n_features, classes = len(draws.coarse), len(grid.axes), rows.classes[: len(rows.removed)]
    lengths = prefix_lengths(n_features)
    ladder, by_shape = _shape_scores(grid, rows, draws, lengths)
    depths, ends = np.indices(by_shape.shape[:2]).reshape(2, -1)
    weights = np.where(ends == ends.max(), GUESS / len(by_shape), 0)
    rest = np.eye(len(others))[0]

    def refit(scores: Array, guess: Array, ridge: float, prices: Array | None = None) -> tuple[Array, Array, Array]:
        both = np.concatenate([scores, others], dtype=np.float32)
        found, errors = fit_weights(both, classes, rows.importance, np.concatenate([guess, rest]), ridge, prices)
        return found[: len(guess)], found[len(guess) :], errors

    by_shape = by_shape.reshape(len(weights), *others.shape[1:]) / n_draws
    weights, rest, errors = refit(by_shape, weights, RIDGE)
    best = np.argsort(-weights, kind="stable")[: min(np.count_nonzero(weights), MOST_SHAPES)]
    # Structures were chosen on these same rows, so a member is charged for the luck that it may have had.
    prices = DOUBT * np.concatenate([errors[best], [0], errors[len(weights) + 1 :]])
    weights, rest, _ = refit(by_shape[best], weights[best], RIDGE, prices)
    best, weights = best[weights > 0], weights[weights > 0]
    shapes = Shapes(depths[best], weights / n_draws, draws.ranks < lengths[ends[best], None])
    if not len(best) or not len(classes) or n_features > MOST_LINKED:
        return ladder, shapes, rest

    by_feature = _feature_scores(ladder, rows, shapes.factors(draws), n_features)
    prices = np.concatenate([np.zeros(n_features), prices[-len(others) :]])
    merits, rest, _ = refit(by_feature, np.ones(n_features), FEATURE_RIDGE, prices)
    top = merits.max()
    bars = (rng.permuted(np.tile(np.arange(n_draws), (len(best), 1)), axis=1) + 0.5) / n_draws * top
    kept = (merits > bars[..., None]).reshape(shapes.includes.shape)
    return ladder, Shapes(shapes.depths, shapes.weights * top, shapes.includes & kept), rest


def _shape_scores(grid: Grid, rows: Rows, draws: Draws, lengths: Array) -> tuple[list[Rung], Array]:
    """The rungs, and the held-out log-likelihoods summed over draws, as depths x lengths x classes x rows."""
    # Families are summed by their block of ranks, and apart if this rung is their last.
    blocks, ladder = np.searchsorted(lengths, draws.ranks, side="right"), []
    sums = _Sums(2 * len(lengths) * (draws.depths.max() + 1), rows)
    for rung in rungs(grid, rows, draws):
        ended = draws.depths[rung.families] == rung.depth
        sums.add(rung, blocks[rung.families] + len(lengths) * (2 * rung.depth + ended), np.ones(len(ended)))
        ladder.append(rung if len(grid.axes) <= MOST_LINKED else rung._replace(cells=np.empty(0), left_out=np.empty(0)))
    total = sums.total()
    going, last = total.reshape(draws.depths.max() + 1, 2, len(lengths), *total.shape[1:]).swapaxes(0, 1)
    going += _running_sums(last)
    return ladder, _running_sums(going.swapaxes(0, 1)).swapaxes(0, 1)


def _running_sums(layers: Array) -> Array:
    """Accumulate along the first axis in place. On a few large layers `cumsum` is ten times slower."""
    for before, layer in pairwise(layers):
        layer += before
    return layers


def _feature_scores(ladder: list[Rung], rows: Rows, factors: Array, n_features: int) -> Array:
    """Each feature's part in the weighted held-out scores, as features x classes x rows."""
    sums = _Sums(n_features, rows)
    for rung in ladder:
        if (weights := factors[rung.depth, rung.families]).any():
            sums.add(rung, rung.families % n_features, weights)
    return sums.total()


class _Sums:
    """Adds up families' held-out log-probabilities, by group."""

    def __init__(self, n_groups: int, rows: Rows) -> None:
        self._classes, self._n_classes = rows.classes[: len(rows.removed)], len(rows.totals)
        # NumPy copies rows of 8, 16 or 32 bytes three times as fast as others.
        width = self._n_classes if self._n_classes > 8 else 1 << (self._n_classes - 1).bit_length()
        self._all = np.zeros((n_groups, len(self._classes), width), np.float32)
        self._own = np.zeros(self._all.shape[:2], np.float32)

    def add(self, rung: Rung, groups: Array, weights: Array) -> None:
        """Add each of a rung's families to its group."""
        logs = np.log(rung.tables)
        if self._all.shape[2] > self._n_classes:
            logs = logs @ np.eye(self._n_classes, self._all.shape[2], dtype=np.float32)  # the fastest padding
        weights = weights.astype(np.float32)
        for group in set(groups[weights > 0].tolist()):
            members = np.flatnonzero((groups == group) & (weights > 0))
            found = logs.take(rung.cells[members], axis=0, mode="wrap").reshape(len(members), -1)
            self._all[group] += weights[members].dot(found).reshape(self._all.shape[1:])
            self._own[group] += weights[members].dot(rung.left_out[members])

    def total(self) -> Array:
        """Groups x classes x rows."""
        self._all[:, np.arange(len(self._classes)), self._classes] = self._own
        return np.ascontiguousarray(self._all[..., : self._n_classes].swapaxes(1, 2))
