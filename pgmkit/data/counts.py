"""Weighted contingency tables: of chosen families, and of all pairs of columns. Kernels are picked by cost."""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from pgmkit.data.cells import MANY_ROWS, CellIndex, Slots, joint_codes, pack, packed_cells, runs
from pgmkit.data.moments import indicator
from pgmkit.data.table import is_sparse
from pgmkit.limits import row_blocks
from pgmkit.variable import Array


class Counter:
    """Counts over `codes` (columns x rows). A row with a gap counts for the tables that it fills."""

    def __init__(self, codes: Array, sizes: Sequence[int], gappy: Collection[int], weights: Array | None):
        self._codes, self._sizes, self._gappy, self._weights = codes, sizes, gappy, weights
        self._n_rows = codes.shape[1]
        self._spans = [size + (slot in gappy) for slot, size in enumerate(sizes)]  # a gap as one more state

    def tables(self, scopes: Sequence[Slots]) -> list[Array]:
        """One table a scope, with one axis a slot."""
        if self._n_rows < MANY_ROWS:
            return self._count(scopes)
        # Each member is summed out of its group's table, so those stay smaller than for look-ups.
        groups = pack(scopes, self._sizes, self._gappy, min(packed_cells(self._n_rows), 1 << 14))
        tables: dict[int, Array] = {}
        for (union, members), joint in zip(groups, self._count([union for union, _ in groups]), strict=True):
            for member in members:
                axes = [union.index(slot) for slot in scopes[member]]
                tables[member] = np.einsum(joint, range(len(union)), axes)
        return [tables[position] for position in range(len(scopes))]

    def _count(self, scopes: Sequence[Slots]) -> list[Array]:
        index = CellIndex(scopes, self._sizes, self._gappy)
        flat = np.zeros(index.n_cells + 1)
        for rows in row_blocks(self._n_rows, len(scopes) / 2, least=4 * index.n_cells // len(scopes)):
            weights = None if self._weights is None else np.tile(self._weights[rows], len(scopes))
            flat += np.bincount(index(self._codes[:, rows]).ravel(), weights, len(flat))
        starts = index.starts.tolist()
        return [
            flat[start:stop].reshape([self._sizes[slot] for slot in scope])
            for scope, start, stop in zip(scopes, starts, starts[1:], strict=False)
        ]

    def pairs(self, left: Slots, right: Slots, given: int | None) -> Array:
        """All pair tables, as states of `given` x the left columns' states end to end x the right ones'."""
        strata = np.zeros(self._n_rows, np.int8) if given is None else self._codes[given]
        n_strata = 1 if given is None else self._sizes[given]
        height, width = (sum(self._sizes[slot] for slot in side) for side in (left, right))
        most = math.isqrt(min(self._n_rows // 8, 1 << 17) // n_strata)
        left_runs, right_runs = list(runs(left, self._spans, most)), list(runs(right, self._spans, most))
        # Nanoseconds: a bincount for each pair of runs, against one matrix product of indicators.
        by_runs = len(left_runs) * len(right_runs) * (15_000 + 2 * self._n_rows)
        by_product = self._n_rows * (height * width / 50 + 2 * (height + width))
        result = np.zeros((n_strata, height, width))
        if by_runs < by_product:
            self._pairs_by_runs(result, strata, left_runs, right_runs)
        else:
            self._pairs_by_product(result, strata, left, right)
        return result

    def _joined(self, run: Slots, rows: slice) -> Array:
        """A run's joint codes."""
        spans = [self._spans[slot] for slot in run]
        columns = (self._codes[slot, rows] + 1 if slot in self._gappy else self._codes[slot, rows] for slot in run)
        return joint_codes(columns, spans, rows.stop - rows.start, np.min_scalar_type(-math.prod(spans) - 1))

    def _unjoined(self, table: Array, run: Slots) -> Array:
        """A table whose last axis is a run's joint states, with the columns' own states end to end instead."""
        if len(run) == 1:
            return table[..., -self._sizes[run[0]] :]
        digits = np.indices([self._spans[slot] for slot in run]).reshape(len(run), -1, 1)
        states = [np.arange(self._sizes[slot]) + (slot in self._gappy) for slot in run]
        return np.asarray(table @ np.hstack([d == s for d, s in zip(digits, states, strict=True)]).astype(float))

    def _pairs_by_runs(self, result: Array, strata: Array, left: list[Slots], right: list[Slots]) -> None:
        tops, sides = (
            [0, *accumulate(sum(self._sizes[slot] for slot in run) for run in side)] for side in (left, right)
        )
        widths = [math.prod(map(self._spans.__getitem__, run)) for run in right]
        for i, run in enumerate(left):
            height = math.prod(map(self._spans.__getitem__, run))
            partners = range(i if left == right else 0, len(right))
            flats = {j: np.zeros((len(result) + 1) * height * widths[j]) for j in partners}
            for rows in row_blocks(self._n_rows, 1 / 2, least=len(result) * height * max(widths)):
                weights = None if self._weights is None else self._weights[rows]
                outer = (strata[rows].astype(np.int32) + 1) * height + self._joined(run, rows)  # stratum 0 takes gaps
                for j, flat in flats.items():
                    cells = outer * widths[j]
                    cells += self._joined(right[j], rows)
                    flat += np.bincount(cells, weights, len(flat))
            for j, flat in flats.items():
                mirrored = self._unjoined(self._unjoined(flat.reshape(-1, height, widths[j])[1:], right[j]).mT, run)
                result[:, tops[i] : tops[i + 1], sides[j] : sides[j + 1]] = mirrored.mT
                if left == right:
                    result[:, sides[j] : sides[j + 1], tops[i] : tops[i + 1]] = mirrored

    def _pairs_by_product(self, result: Array, strata: Array, left: Slots, right: Slots) -> None:
        dtype = np.float32 if self._weights is None else np.float64  # a block's counts are exact in float32

        def indicators(slots: Slots, rows: Array) -> Array:
            sizes = [self._sizes[slot] for slot in slots]
            states = np.arange(sum(sizes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            codes = self._codes[np.array(slots)[:, None], rows].repeat(sizes, axis=0)
            return np.asarray(codes == states.astype(codes.dtype)[:, None], dtype)

        for stratum, out in enumerate(result):
            members = np.flatnonzero(strata == stratum)
            for block in row_blocks(len(members), sum(out.shape), least=2048):
                first = indicators(left, members[block])
                second = first if left == right else indicators(right, members[block])
                out += (first if self._weights is None else first * self._weights[members[block]]) @ second.T


def term_counts(matrix: Any, cells: Array, n_cells: int, weights: Array | None) -> Array:
    """The rows of a matrix of counts, summed into their cells (`n_cells` for a gap), as cells x terms."""
    width, sparse = matrix.shape[1], is_sparse(matrix)
    total = np.zeros((n_cells + 1, width))
    for rows in row_blocks(len(cells), matrix.nnz / len(cells) if sparse else width):
        shares = None if weights is None else weights[rows]
        if not sparse:
            total[:-1] += indicator(cells[rows], n_cells, shares) @ matrix[rows]
            continue
        ends = matrix.indptr[rows.start : rows.stop + 1]
        lengths, entries = np.diff(ends), slice(ends[0], ends[-1])
        places = (cells[rows] * width).repeat(lengths)
        places += matrix.indices[entries]
        counts = matrix.data[entries].astype(float, copy=False)
        np.add.at(total.ravel(), places, counts if shares is None else counts * shares.repeat(lengths))
    return total[:-1]
