"""The tables of many families at once, one parent more on each rung, with leave-one-out predictions.

A rung holds what `Backoff` gives for each family with that many parents beside the class. Its cells are those of
all its families end to end. A family's axes are its parents, the last first, then its own state, then the class.
Leaving a row out changes only its own class's entries, but for a slight shift in the class-free base, so the
other classes' predictions are plain look-ups.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pgmkit.classify.forest.draws import Draws
from pgmkit.classify.forest.grid import Grid, Rows
from pgmkit.cpd import Backoff
from pgmkit.variable import Array

PRIOR = Backoff(0.5)
_BATCH_CELLS = 1 << 19
_TINY = np.float32(1e-30)


class Rung(NamedTuple):
    """Some families' tables with `depth` parents beside the class.

    Attributes:
        lengths: Each family's number of cells.
        tables: Cells x classes.
        cells: Families x held-out rows.
        left_out: Likewise, the log-probability in the row's own class when the row is left out.
    """

    depth: int
    families: Array
    lengths: Array
    tables: Array
    cells: Array
    left_out: Array


def rungs(grid: Grid, rows: Rows, draws: Draws) -> Iterator[Rung]:
    """All rungs, in batches of families that fit a processor's cache."""
    n_features = len(grid.axes)
    batch = max(_BATCH_CELLS // max(len(rows.classes), len(rows.removed) * len(rows.totals) // 8), 1)
    step = max(batch // n_features, 1)
    weights = np.tile(rows.weights, min(batch, len(draws.sizes)))
    for draw in range(0, len(draws.coarse), step):
        codes = grid.states(rows.codes, draws.coarse[draw : draw + step])
        first = draw * n_features
        for families in np.array_split(np.arange(first, first + len(codes)), -(-len(codes) // batch)):
            deepest_first = families[np.argsort(-draws.depths[families], kind="stable")]
            yield from _climb(rows, draws, deepest_first, codes, first, weights)


def _climb(rows: Rows, draws: Draws, families: Array, codes: Array, first: int, weights: Array) -> Iterator[Rung]:
    """The rungs of one batch. `codes` has the families from `first` on, and `weights` the rows' for each."""
    n_classes, n_held, removed = len(rows.totals), len(rows.removed), rows.removed.astype(np.float32)
    sizes = lengths = draws.sizes[families]
    starts = lengths.cumsum() - lengths
    # Each row's entry in its family's table, and the same among all tables.
    local = codes[families - first] * np.int32(n_classes) + rows.classes.astype(np.int32)
    places = np.empty(local.shape, np.intp)
    shorter = held = np.empty(0)
    for depth in range(draws.depths[families[0]] + 1):
        if depth:
            going = np.count_nonzero(draws.depths[families] >= depth)
            families, sizes, lengths = families[:going], sizes[:going], lengths[:going]
            local, held = local[:going], held[:going]
            parents = draws.parents[families, depth - 1]
            local += codes[parents - first] * (lengths * n_classes).astype(np.int32)[:, None]
            fan = draws.sizes[parents]
            shorter = shorter.take(spans(starts[:going].repeat(fan), lengths.repeat(fan)), axis=0)
            lengths = lengths * fan
            starts = lengths.cumsum() - lengths
        places = np.add(local, (starts * n_classes).astype(np.int32)[:, None], out=places[: len(local)])
        counts = np.zeros(lengths.sum() * n_classes)
        np.add.at(counts, places.ravel(), weights[: places.size])
        table, mass = counts.reshape(-1, n_classes).astype(np.float32), (PRIOR.strength * sizes).astype(np.float32)
        own = np.ascontiguousarray(places[:, :n_held])
        cells = own.astype(np.int32) // n_classes
        if not depth:  # the base is each feature's distribution without the class
            pooled, total = table.sum(axis=1) + np.float32(PRIOR.strength), np.float32(rows.totals.sum())
            shorter = (pooled / (total + mass).repeat(sizes))[:, None]
            held = (pooled.take(cells) - removed) / (total - removed + mass[:, None])
        totals = row_sums(table, sizes.repeat(lengths // sizes))
        held_counts, held_totals = table.take(own, mode="wrap"), totals.take(own, mode="wrap")  # the fastest mode
        held_counts -= removed
        held_totals -= removed
        held = _backed_off(held_counts, held_totals, held, mass[:, None])
        shorter = _backed_off(table, totals, shorter, mass.repeat(lengths * n_classes).reshape(table.shape))
        yield Rung(depth, families, lengths, shorter, cells, np.log(held, out=held_totals))


def _backed_off(counts: Array, totals: Array, shorter: Array, mass: Array) -> Array:
    """Probabilities shrunk toward the `shorter` table's, which are worth `mass` rows. The counts are overwritten."""
    totals += mass
    counts += mass * shorter
    counts /= totals
    counts += _TINY
    return counts


def spans(starts: Array, lengths: Array) -> Array:
    """Ranges of positions, end to end."""
    ends = lengths.cumsum()
    return np.asarray(np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths))


def row_sums(table: Array, widths: Array) -> Array:
    """For each cell and class, the sum over its variable's states, given each configuration's number of them."""
    bounds = np.zeros(len(widths) + 1, np.int32)
    widths.cumsum(out=bounds[1:])
    summing = csr_array(
        (np.ones(len(table), table.dtype), np.arange(len(table), dtype=np.int32), bounds), (len(widths), len(table))
    )
    return np.asarray((summing @ table).repeat(widths, axis=0))
