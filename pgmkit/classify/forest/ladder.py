"""The tables of many families at once, one parent more on each rung, with leave-one-out predictions.

A rung backs each family off to the rung below, as `Backoff` does. Alone, that makes a state seen once near-proof
of its class, so a share of rows is taken to fall in each state by accident. The share is added to the state's
probability in every class. Where the state is a parent's, those rows join the prior and follow the shorter table.

A rung's cells are those of all its families end to end. A family's axes are its parents, the last first, then its
own state, then the class. Leaving a row out changes only its own class's entries, but for slight shifts in the
class-free base and the accidents, so the other classes' predictions are plain look-ups.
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


class Rung(NamedTuple):
    """Some families' tables with `depth` parents beside the class.

    Attributes:
        lengths: Each family's number of cells.
        tables: Cells x classes: probabilities, times a factor for each family.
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
    batch = max(_BATCH_CELLS // max(len(rows.classes), len(rows.removed) * max(len(rows.totals) // 8, 2)), 1)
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
    # Each row's entry in its family's table, and the same among all tables.
    local = codes[families - first] * np.int32(n_classes) + rows.classes.astype(np.int32)
    places = np.empty(local.shape, np.intp)
    shorter = held = held_accidents = totals = np.empty(0)
    firsts = draws.sizes.cumsum() - draws.sizes
    accidents = draws.accidents.take(spans(firsts[families], sizes))
    # For each configuration of parents and each class: the accidental rows, and their ratio to the counted ones.
    strays, dilution = np.zeros((2, len(families), n_classes), np.float32)
    for depth in range(draws.depths[families[0]] + 1):
        if depth:
            going = np.count_nonzero(draws.depths[families] >= depth)
            families, sizes, lengths = families[:going], sizes[:going], lengths[:going]
            local, held = local[:going], held[:going]
            parents = draws.parents[families, depth - 1]
            local += codes[parents - first] * (lengths * n_classes).astype(np.int32)[:, None]
            fan = draws.sizes[parents]
            shorter, accidents = _repeated(lengths, fan, shorter, accidents)
            strays, dilution = _repeated(lengths // sizes, fan, totals, strays / np.maximum(totals, 1e-9))
            strays *= draws.accidents.take(spans(firsts[parents], fan)).repeat((lengths // sizes).repeat(fan))[:, None]
            lengths = lengths * fan
        starts, widths = lengths.cumsum() - lengths, sizes.repeat(lengths // sizes)
        places = np.add(local, (starts * n_classes).astype(np.int32)[:, None], out=places[: len(local)])
        counts = np.zeros(lengths.sum() * n_classes)
        np.add.at(counts, places.ravel(), weights[: places.size])
        table, mass = counts.reshape(-1, n_classes).astype(np.float32), (PRIOR.strength * widths).astype(np.float32)
        own = np.ascontiguousarray(places[:, :n_held])
        if not depth:  # the base is each feature's distribution without the class
            pooled, total = table.sum(axis=1) + np.float32(PRIOR.strength), np.float32(rows.totals.sum())
            shorter = (pooled / (total + mass).repeat(sizes))[:, None]
            held, held_accidents = (part.repeat(n_classes).take(own, mode="wrap") for part in (pooled, accidents))
            held = (held - removed) / (total - removed + mass[:, None])
        totals = row_sums(table, widths)
        strays += dilution * totals
        seen, mass = totals.repeat(widths, axis=0), (strays + mass[:, None]).repeat(widths, axis=0)
        held_counts, held_seen, held_mass = (part.take(own, mode="wrap") for part in (table, seen, mass))  # fastest
        held_counts -= removed
        held_seen -= removed
        held, shorter = _backed_off(held_counts, held_seen, held, held_mass), _backed_off(table, seen, shorter, mass)
        tables = np.add(shorter, accidents.repeat(n_classes).reshape(table.shape), out=seen)
        left_out = np.add(held, held_accidents[: len(held)], out=held_seen)
        yield Rung(depth, families, lengths, tables, own.astype(np.int32) // n_classes, np.log(left_out, out=left_out))


def _repeated(lengths: Array, fan: Array, *stacks: Array) -> Iterator[Array]:
    """Each family's part of each stack, once for each state of its new parent."""
    places = spans((lengths.cumsum() - lengths).repeat(fan), lengths.repeat(fan))
    return (stack.take(places, axis=0) for stack in stacks)


def _backed_off(counts: Array, totals: Array, shorter: Array, mass: Array) -> Array:
    """Probabilities shrunk toward the `shorter` table's, which are worth `mass` rows. The others are overwritten."""
    totals += mass
    counts += np.multiply(mass, shorter, out=mass)
    counts /= totals
    return counts


def spans(starts: Array, lengths: Array) -> Array:
    """Ranges of positions, end to end."""
    ends = lengths.cumsum()
    return np.asarray(np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths))


def row_sums(table: Array, widths: Array) -> Array:
    """For each configuration of parents and each class, the sum over the variable's `widths` states."""
    bounds = np.zeros(len(widths) + 1, np.int32)
    widths.cumsum(out=bounds[1:])
    summing = csr_array(
        (np.ones(len(table), table.dtype), np.arange(len(table), dtype=np.int32), bounds), (len(widths), len(table))
    )
    return np.asarray(summing @ table)
