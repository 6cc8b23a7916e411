"""The tables of a family with each of many further columns, in one pass over the rows.

Only the configurations that occur are counted, so a family may have any number of parents. The further
columns' states lie end to end along one axis of "slots". A continuous column has one slot: not missing.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmkit.data.cells import cell_blocks
from pgmkit.data.dataset import Dataset
from pgmkit.limits import check_cells, fits, row_blocks
from pgmkit.variable import Array

WIDE = 64  # a column with more states is counted on its own
_HEAVY = 1 << 14  # the greatest weight that is added in 16 bits
ALONE = np.ones(1, int)  # the `sizes` of a family without further columns
_CHUNK_CELLS = 1 << 21
DENSE_CELLS = 1024  # up to here, empty cells cost less than finding them


class Tables(NamedTuple):
    """One family's counts, split by each of some further columns.

    Attributes:
        counts: The family's cells that occur x slots, the child's state changing fastest.
        n_states: The child's number of states.
        numbers: The cells' numbers, whose last digit is the child's code; None if no cell is left out.
        sizes: The number of slots of each further column.
    """

    counts: Array
    n_states: int
    numbers: Array | None
    sizes: Array

    def digits(self) -> tuple[Array, Array]:
        """Each cell's row in `by_parents`, and the child's code in it."""
        numbers = np.arange(len(self.counts)) if self.numbers is None else self.numbers
        configurations, states = np.divmod(numbers, self.n_states)
        return (np.diff(configurations, prepend=configurations[0]) > 0).cumsum(), states

    def by_parents(self) -> Array:
        """The counts with the child summed out."""
        if self.numbers is None:
            return np.asarray(np.add.reduce(self.counts.reshape(-1, self.n_states, self.counts.shape[1]), axis=1))
        return np.add.reduceat(self.counts, np.flatnonzero(np.diff(self.numbers // self.n_states, prepend=-1)))

    def unextended(self) -> "Tables":
        """For each further column, the family's own table on the rows which that column fills."""
        return Tables(by_column(self.counts, self.sizes), self.n_states, self.numbers, np.ones_like(self.sizes))

    def unconditional(self) -> "Tables":
        """For each further column, the child's own table on the same rows."""
        counts = np.zeros((self.n_states, len(self.sizes)))
        np.add.at(counts, self.digits()[1], by_column(self.counts, self.sizes))
        return Tables(counts, self.n_states, None, np.ones_like(self.sizes))

    def subsets(self, n_states: Array, kept: Array) -> "Tables":
        """The tables given only each row of `kept`, a mask over the parents, one after another along the slots."""
        counts = merging(n_states, kept) @ self.counts.reshape(n_states.prod(), -1)
        counts = counts.reshape(len(kept), -1, self.counts.shape[1]).swapaxes(0, 1)
        return Tables(counts.reshape(len(counts), -1), self.n_states, None, np.tile(self.sizes, len(kept)))


def merging(sizes: Array, kept: Array) -> Array:
    """For each row of `kept`, the 0/1 matrix that sums the other parents out of all their configurations."""
    spans = np.where(kept, sizes, 1)
    numbers = (spans.cumprod(axis=1) // spans * kept) @ np.indices(sizes.tolist()).reshape(len(sizes), -1)
    return np.asarray(numbers[:, None] == np.arange(numbers.max() + 1)[:, None], float)


def by_column(slots: Array, sizes: Array) -> Array:
    """Sum the last axis over each column's slots."""
    return slots if slots.shape[-1] == len(sizes) else np.add.reduceat(slots, sizes.cumsum() - sizes, axis=-1)


def merged(data: Dataset) -> Dataset:
    """The same counts from fewer rows: a long, discrete table's repeated rows become one, with their weight."""

    def keys(codes: Array) -> Array:
        return _joint((column + 1 for column in codes), [size + 1 for size in data.schema.sizes], codes.shape[1])[0]

    if data.n_rows < 50_000 or len(data.schema.discrete) < len(data.names):
        return data
    sample = keys(data.cells.codes[:, :: data.n_rows // 8192])
    if len(np.unique(sample)) > 0.9 * len(sample):
        return data
    places = np.unique(keys(data.cells.codes), return_inverse=True)[1]
    weights = np.bincount(places, data.weights).astype(float)
    rows = np.empty(len(weights), int)
    rows[places] = np.arange(data.n_rows)
    if data.weights is None:  # heavy rows are cut up, so that they can be added in 16 bits
        pieces = np.ceil(weights / _HEAVY).astype(int)
        rows, last, weights = rows.repeat(pieces), weights - _HEAVY * (pieces - 1), np.full(pieces.sum(), float(_HEAVY))
        weights[pieces.cumsum() - 1] = last
    return Dataset.encoded(data.schema, data.cells.take(rows), weights)


def _joint(codes: Iterable[Array], sizes: Sequence[int], n_rows: int) -> tuple[Array, int]:
    """A number for each row's joint state, whose last digit is the last code, and a bound on those numbers."""
    total = math.prod(sizes)
    cells: Array = np.zeros(n_rows, np.int8 if total < 128 else np.int16 if total < 32768 else np.int64)
    count = 1
    for column, size in zip(codes, sizes, strict=True):
        if count * size >> 62:
            numbers, cells = np.unique(cells, return_inverse=True)
            count = len(numbers)
        cells *= size
        cells += column
        count *= size
    return cells, count


class Extender:
    """Counts families over some columns of a dataset, which it knows by their positions in `names`."""

    def __init__(self, data: Dataset, names: Sequence[str]) -> None:
        self.data, self.names = data, names
        self.discrete = np.array([data.variables[name].discrete for name in names], bool)
        self.gappy = np.array([name in data.gappy for name in names], bool)
        self.sizes = np.array([len(data.variables[name].states) or 1 for name in names], int)
        self._sizes: list[int] = self.sizes.tolist()
        self.real = frozenset(np.flatnonzero(~self.discrete).tolist())
        self._ends = self.sizes.cumsum()
        # A search asks next for the parts of the family that it has just counted.
        self._last: tuple[list[int], Array] = [], np.empty(0)
        self._pointers = np.arange(data.n_rows + 1, dtype=np.int32)
        zeros = np.zeros(data.n_rows, np.int8)
        self._codes = [
            np.ascontiguousarray(data.column(name)) if discrete else zeros - data.missing(name) if gappy else zeros
            for name, discrete, gappy in zip(names, self.discrete, self.gappy, strict=True)
        ]

    def n_configurations(self, columns: Iterable[int]) -> float:
        """The number of the columns' joint states."""
        return math.prod([float(self._sizes[at]) for at in columns])

    def n_cells(self, columns: Collection[int], n_rows: float = math.inf) -> float:
        """The most counts or sums of products that a family of these columns has."""
        return min(self.n_configurations(columns), n_rows) * (1 + len(self.real.intersection(columns))) ** 2

    def runs(self, family: Sequence[int], among: Array) -> Iterator[Array]:
        """Cut the further columns into runs of one kind, whose statistics have a bounded size."""
        per_slot = self.n_cells(family, self.data.n_rows)
        for run in filter(len, (among[self.discrete[among]], among[~self.discrete[among]])):
            ends = self.sizes[run].cumsum() * per_slot // _CHUNK_CELLS
            yield from np.split(run, np.flatnonzero(np.diff(ends)) + 1) if ends[-1] else [run]

    def cells(self, columns: Sequence[int]) -> tuple[Array, Array]:
        """Each row's cell among the columns' joint states, and each cell's number in the full table.

        The numbers rise, and their last digit is the last column's code. A row with a gap is in a spare last cell.
        """
        codes = (np.maximum(self._codes[at], 0) if self.gappy[at] else self._codes[at] for at in columns)
        cells, count = _joint(codes, [self._sizes[at] for at in columns], self.data.n_rows)
        if count <= DENSE_CELLS:
            numbers = np.arange(count)
        elif count <= 4 * len(cells):
            occurs = np.bincount(cells, minlength=count) > 0
            numbers, cells = np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1).take(cells)
        else:
            numbers, cells = np.unique(cells, return_inverse=True)
        for column in columns:
            if self.gappy[column]:
                np.maximum(cells, (self._codes[column] < 0) * cells.dtype.type(len(numbers)), out=cells)
        return cells.astype(np.int32, copy=False), numbers

    def tables(self, child: int, parents: Sequence[int], run: Array | None) -> Tables:
        """A discrete family's tables with a run of further columns; with None, its own table."""
        family, n_states = [*parents, child], self._sizes[child]
        scope, table = self._last
        if run is None and all(column in scope for column in family):
            own = np.einsum(table, range(len(scope)), [scope.index(column) for column in family])
            return Tables(own.reshape(-1, 1), n_states, None, ALONE)
        cells, numbers = self.cells(family)
        if run is None:
            counts, sizes = np.bincount(cells, self.data.weights, len(numbers) + 1)[:-1, None].astype(float), ALONE
        else:
            counts, sizes = self.sums(cells, len(numbers), None, run)[:, 0], self.sizes[run]
        if len(numbers) < self.n_configurations(family):
            return Tables(counts, n_states, numbers, sizes)
        if len(family) < 32 and not self.data.gappy:
            self._last = family, counts[:, : sizes[0]].sum(axis=1).reshape(self.sizes[family])
        return Tables(counts, n_states, None, sizes)

    def sums(self, cells: Array, n_cells: int, terms: Array | None, among: Array) -> Array:
        """Weighted sums of `terms` (terms x rows; None counts the rows), as cells x terms x slots of `among`."""
        weights = self.data.weights
        if terms is not None and weights is not None:
            terms = terms * weights
        # Nanoseconds a row: one bincount a column and term, against one product with all columns' indicators.
        depth, width = 1 if terms is None else len(terms), self._ends[-1] - len(self.sizes)
        by_product = 5 + width / 25 if terms is None else 8 + 2 * depth + width / 2
        cheaper = 2.2 * len(among) * depth > by_product and n_cells * depth * width <= 4 * _CHUNK_CELLS
        if cheaper and self.sizes[among].max() <= WIDE and self._indicators is not None:
            return self._sums_by_product(cells, n_cells, terms, among)
        parts = []
        for column in among.tolist():
            span = self._sizes[column] + 1  # slot 0 takes the gaps
            what = f"Counting {self.names[column]!r} against {n_cells:,} configurations"
            check_cells(4 * n_cells * depth * span, what, "Merge its states, or drop it.")
            joint = cells * span
            joint += self._codes[column] + 1
            rows = [weights] if terms is None else terms
            flat = np.array([np.bincount(joint, row, (n_cells + 1) * span) for row in rows], float)
            parts.append(flat.reshape(len(flat), -1, span)[:, :-1, 1:])
        return np.concatenate(parts, axis=2).transpose(1, 0, 2)

    def _sums_by_product(self, cells: Array, n_cells: int, terms: Array | None, among: Array) -> Array:
        from scipy.sparse import csc_array

        assert self._indicators is not None
        matrix, places = self._indicators
        stored = np.zeros((n_cells, 1 if terms is None else len(terms), matrix.shape[1]))
        if terms is None:
            weights, blocks = self._row_weights
            for block in blocks:
                n_rows = block.stop - block.start
                layout = weights[block], cells[block], self._pointers[: n_rows + 1]
                stored[:, 0] += (csc_array(layout, shape=(n_cells + 1, n_rows)) @ matrix[block])[:-1]
        else:
            for cell, rows in cell_blocks(cells, n_cells, matrix.shape[1]):
                stored[cell] += terms.take(rows, axis=1) @ matrix.take(rows, axis=0).astype(float)
        sizes = self.sizes[among]
        ends = sizes.cumsum()
        picked = places[(self._ends[among] - ends).repeat(sizes) + np.arange(ends[-1])]
        sums, rests = stored.take(picked, axis=2), picked[ends - 1] == matrix.shape[1] - 1
        sums[..., ends[rests] - 1] = 2 * stored[..., -1:] - by_column(sums, sizes)[..., rests]
        return np.asarray(np.maximum(sums, 0) if terms is None else sums)  # real weights leave rounding errors

    @cached_property
    def _indicators(self) -> tuple[Array, Array] | None:
        """Rows x states as 0 or 1, and each slot's place there; None if too large.

        A column without gaps leaves out its last state. Its place is a last column of ones, from whose total
        the other states are then taken.
        """
        kept = np.where(self.sizes > WIDE, 1, np.maximum(self.sizes - 1 + self.gappy, 1))
        width = kept.sum() // 8 * 8 + 8  # whole SIMD words, with room for the ones
        if not fits(self.data.n_rows * width / 2):
            return None
        starts = kept.cumsum() - kept
        owners = np.repeat(np.arange(len(kept)), self.sizes)
        states = np.arange(len(owners)) - (self._ends - self.sizes)[owners]
        stored = states < kept[owners]
        matrix = np.ones((self.data.n_rows, width), np.uint16)
        for rows in row_blocks(len(matrix), width / 4, least=2048):
            codes = np.array([column[rows] for column in self._codes])
            matrix[rows, : kept.sum()] = (codes[owners[stored]] == states[stored, None].astype(codes.dtype)).T
        return matrix, np.where(stored, starts[owners] + states, width - 1)

    @cached_property
    def _row_weights(self) -> tuple[Array, list[slice]]:
        """The weights and the blocks of rows. Small whole weights add up four times faster, in 16 bits."""
        weights = np.ones(self.data.n_rows) if self.data.weights is None else self.data.weights
        if weights.max() > _HEAVY or weights.mean() > 32 or (weights != weights.round()).any():
            return weights, list(row_blocks(len(weights), self.sizes.sum() / 4, least=2048))
        cuts = np.flatnonzero(np.diff(weights.cumsum() // (3 * _HEAVY))) + 1
        return weights.astype(np.uint16), [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(weights)])]
