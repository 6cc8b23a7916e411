"""Random k-dependence structures: intervals, an order of the features, and parents among the earlier ones."""

from dataclasses import dataclass

import numpy as np

from pgmkit.classify.forest.grid import Axis, Grid, Rows
from pgmkit.data import Dataset
from pgmkit.data.discretise import MDL, nearest_boundaries
from pgmkit.data.encode import Cells, Schema
from pgmkit.limits import get_memory_limit
from pgmkit.structure.weights import arc_weights, class_weights
from pgmkit.variable import Array, Variable

MOST_BINS = 1.5  # x the cube root of the rows
SNAPPED = 0.3  # the share of cuts that move to the nearest MDL cut
ORDER_NOISE, PARENT_NOISE = 0.7, 0.5  # the scale of the Gumbel noise on log-information
# A table gets no parent that takes its cells past any of these.
CLASS_CELLS = 40  # for one class, x the root of the rows
ROW_CELLS, TABLE_CELLS, ALL_CELLS = 8, 100_000, 1 << 25  # for each row, in one table, and in all tables
FEW_ROWS = 500  # a table is cheap enough with the cells that this many rows allow
FAVOURED = 10  # later features in a draw's order get less room
STRAY_ROWS, BLANKED = 3.0, 0.03  # by accident, any state gets this many rows, and a gap this share of rows besides
MOST_LINKED = 128  # only the most informative features have arcs among them


@dataclass(frozen=True)
class Draws:
    """All draws. Family `draw x features + feature` is that feature as that draw sees it.

    Attributes:
        coarse: Draws x the grid's codes: the state that each code falls in.
        sizes: Each family's number of states.
        ranks: Each family's place in its draw's order.
        parents: Families x places: the parents, as families, strongest first. Only the first `depths` count.
        depths: Each family's number of parents beside the class.
        merit: Each feature's information about the class.
        accidents: For all families' states end to end, the share of rows that fall in each whatever their class.
    """

    coarse: Array
    sizes: Array
    ranks: Array
    parents: Array
    depths: Array
    merit: Array
    accidents: Array

    @classmethod
    def of(cls, grid: Grid, rows: Rows, n_draws: int, k: int, rng: np.random.Generator) -> "Draws":
        """Draw them, guided by one set of pair counts."""
        n_features, total, n_classes = len(grid.axes), rows.totals.sum(), len(rows.totals)
        tallies = np.split(rows.tallies, grid.starts[1:-1])
        most_bins = np.clip(MOST_BINS * min(total, 4 * len(rows.classes)) ** (1 / 3), 3, 100)
        bins = np.rint(2 * (most_bins / 2) ** ((np.arange(n_draws) + 0.5) / n_draws)).astype(int)
        states = [_states(axis, own, rng.permutation(bins), rng) for axis, own in zip(grid.axes, tallies, strict=True)]
        sizes = np.array([own[:, -1] + 1 for own in states], int).T.ravel()

        room = min(ALL_CELLS, get_memory_limit() / 32) / len(sizes)
        most_cells = min(CLASS_CELLS * total**0.5, min(ROW_CELLS * max(total, FEW_ROWS), TABLE_CELLS, room) / n_classes)
        merit, linked, affinity = _information(grid, rows, tallies, most_cells / 2)
        order = np.argsort(-np.log(merit) - ORDER_NOISE * rng.gumbel(size=(n_draws, n_features)), axis=1)
        ranks = np.argsort(order, axis=1)
        appeal = np.log(affinity) + PARENT_NOISE * rng.gumbel(size=(n_draws, *affinity.shape))
        earlier = ranks[:, None, linked] < ranks[:, linked, None]
        best = np.argsort(np.where(earlier, -appeal, np.inf), axis=2)[..., :k]
        parents, counts = np.zeros((n_draws, n_features, best.shape[2]), int), np.zeros((n_draws, n_features), int)
        parents[:, linked], counts[:, linked] = linked[best], earlier.sum(axis=2)
        families = (parents + np.arange(n_draws)[:, None, None] * n_features).reshape(len(sizes), -1)
        allowed = most_cells * np.minimum(FAVOURED / (ranks.reshape(-1, 1) + 1), 1) ** 2
        affordable = (sizes[:, None] * sizes[families].cumprod(axis=1, dtype=float) <= allowed).sum(axis=1)
        coarse = np.hstack(states).astype(np.min_scalar_type(-sizes.max() - 1))
        accidents = np.full(sizes.sum(), STRAY_ROWS / total, np.float32)
        gaps, firsts = np.array([axis.gap for axis in grid.axes]), (sizes.cumsum() - sizes).reshape(n_draws, -1)
        accidents[(firsts + coarse[:, grid.starts[:-1] + gaps])[:, gaps >= 0]] += BLANKED
        return cls(coarse, sizes, ranks.ravel(), families, np.minimum(counts.ravel(), affordable), merit, accidents)


def _states(axis: Axis, tallies: Array, bins: Array, rng: np.random.Generator) -> Array:
    """Draws x codes: one cut at a random quantile in each of `bins` - 1 equal strata, some moved to an MDL cut."""
    if axis.edges is None or axis.filled < 3:
        return np.broadcast_to(np.arange(axis.size), (len(bins), axis.size))
    draws, strata = np.nonzero(np.arange(bins.max()) < bins[:, None] - 1)
    filled = tallies[: axis.filled]
    places = nearest_boundaries(filled.sum(axis=1), (strata + rng.random(len(draws))) / (bins[draws] - 1))
    moved = rng.random(len(draws)) < SNAPPED
    if len(sharp := MDL().places(filled)):
        places[moved] = sharp[np.abs(places[moved, None] - sharp).argmin(axis=1)]
    opens = np.zeros((len(bins), axis.size), np.int16)
    opens[draws, places + 1] = opens[:, axis.filled :] = 1
    return opens.cumsum(axis=1)


def _information(grid: Grid, rows: Rows, tallies: list[Array], most_states: float) -> tuple[Array, Array, Array]:
    """N x I(Xi; class) for all features; those that may be linked; and N x I(Xi; Xj | class) among those.

    Numbers are taken in quartiles. Leave-one-out cannot see through a structure that was chosen on the same rows, so
    each figure is only what exceeds luck, plus a floor. Features and arcs that fall short are drawn at random.
    """
    n_classes = len(rows.totals)
    dtype = np.promote_types(rows.codes.dtype, np.min_scalar_type(-n_classes))
    codes, sizes = np.empty((len(tallies) + 1, len(rows.classes)), dtype), []
    for axis, own, fine, column in zip(grid.axes, tallies, rows.codes, codes, strict=False):
        opens = own.sum(axis=1) > 0
        if axis.edges is not None:
            opens[1 : axis.filled] = False
            opens[nearest_boundaries(own[: axis.filled].sum(axis=1), np.array([0.25, 0.5, 0.75])) + 1] = True
        column[:] = (opens.cumsum() - 1).take(fine)
        sizes.append(int(opens.sum()))
    codes[-1] = rows.classes
    *names, target = map(str, range(len(codes)))
    schema = Schema(map(Variable, [*names, target], map(range, [*sizes, n_classes])))
    weights = None if (rows.weights == 1).all() else rows.weights
    data = Dataset.encoded(schema, Cells(codes, np.empty((0, codes.shape[1]))), weights)
    freedom = np.array(sizes) - 1
    merit = _beyond_luck(class_weights(data, names, target), freedom * (n_classes - 1)) + min(2 / len(names), 1)
    best = np.argsort(-merit.round(6), kind="stable")
    linked = np.sort(best[np.array(sizes)[best] <= most_states][:MOST_LINKED])
    gains = arc_weights(data, [names[at] for at in linked], target)
    return merit, linked, _beyond_luck(gains, np.outer(freedom[linked], freedom[linked]) * n_classes) + 1


def _beyond_luck(gains: Array, freedom: Array) -> Array:
    """What exceeds about the best that noise achieves among this many rivals. Its doubled gain is chi-squared."""
    rarity = np.log(max(len(gains) / 2, 1))
    return np.asarray(np.maximum(gains - freedom / 2 - np.sqrt(freedom * rarity) - rarity, 0))
