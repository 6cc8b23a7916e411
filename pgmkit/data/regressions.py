"""The regressions of a continuous family with each of many further columns, from sums of products.

Columns are standardised first, so the sums are well scaled whatever the units and origins.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from pgmkit.data.cells import cell_blocks
from pgmkit.data.extensions import ALONE, DENSE_CELLS, Extender, by_column, merging
from pgmkit.data.moments import FEW_ROWS
from pgmkit.limits import check_cells, row_blocks
from pgmkit.variable import Array

_CACHED_CELLS = 1 << 23
_LEAST_SHARE = 1e-6  # a term with less of its variance unexplained is too nearly collinear to solve for
_EXACT = 1e-11  # a regression that leaves less of the variance is at its floor
_FEW_TERMS = 64  # up to here, all products cost little more than reading the rows


class Fits(NamedTuple):
    """Regressions of one standardised child. The arrays broadcast to configurations x slots."""

    n_rows: Array
    residual: Array  # the sum of squares that is left
    total: Array  # the child's own
    n_terms: Array | int
    variance: Array  # by which the child was standardised

    def sound(self, sizes: Array) -> Array:
        """Which count: they have more rows than coefficients, and are no chance exact fit beside a noisy one."""
        enough = self.n_rows > self.n_terms - 1 + 1e-9
        if not (exact := enough & (self.residual < _EXACT * self.n_rows)).any():
            return enough
        noisy = (by_column((enough & ~exact).sum(axis=0), sizes) > 0).repeat(sizes)
        return np.asarray(enough & ~(exact & noisy & (self.n_rows < FEW_ROWS + 1e-9)))


class Products(NamedTuple):
    """One family's sums of products, with each of some further columns of one kind.

    Attributes:
        sums: Terms x terms x configurations of the discrete parents x slots. The terms are 1, the continuous
            parents, the further column if it is continuous, and the child.
        variances: Terms x slots: the variances by which the terms were standardised.
        sizes: The number of slots of each further column.
    """

    sums: Array
    variances: Array
    sizes: Array

    def only(self, terms: Sequence[int]) -> "Products":
        """Some of the terms, on the same rows, without the split by a further discrete column."""
        sums, variances = self.sums[np.ix_(terms, terms)], self.variances[list(terms)]
        return Products(by_column(sums, self.sizes), variances[:, self.sizes.cumsum() - 1], np.ones_like(self.sizes))

    def unconditional(self) -> "Products":
        """For each further column, the child alone on the same rows."""
        alone = self.only([0, -1])
        return alone._replace(sums=alone.sums.sum(axis=2, keepdims=True))

    def subsets(self, n_states: Array, kept: Array) -> "Products":
        """As for `Tables`. Each subset has equally many continuous parents, which have no states."""
        used, real = np.ones((len(kept), len(self.sums)), bool), n_states == 0
        used[:, 1 : 1 + real.sum()] = kept[:, real]
        terms = used.nonzero()[1].reshape(len(kept), -1).T
        sums = (merging(n_states + real, kept) @ self.sums[terms[:, None], terms]).swapaxes(2, 3)
        variances = self.variances[terms].reshape(len(terms), -1)
        return Products(sums.reshape(*sums.shape[:3], -1), variances, np.tile(self.sizes, len(kept)))

    def fits(self, least_share: float) -> Fits:
        """The child's regressions on the other terms. Each leaves at least this share of its variance."""
        n_rows = np.maximum(self.sums[0, 0], 0)
        floor = least_share * np.maximum(n_rows, 1)
        residual = np.maximum(pivots(self.sums, floor)[-1], floor)
        return Fits(n_rows, residual, self.sums[-1, -1], len(self.sums), self.variances[-1])


def pivots(sums: Array, floor: Array | float) -> Array:
    """Each term's residual sum of squares given those before it. One of at most `floor` explains nothing."""
    found = np.empty(sums.shape[1:])
    for term in range(len(found) - 1):
        found[term] = pivot = sums[0, 0]
        sums = sums[1:, 1:] - sums[1:, :1] * (sums[:1, 1:] / np.where(pivot > floor, pivot, np.inf))
    found[-1] = sums[0, 0]
    return found


class Regressor:
    """Sums products for continuous families over an extender's columns."""

    def __init__(self, extender: Extender) -> None:
        self._extender, self._data = extender, extender.data
        names = [extender.names[column] for column in sorted(extender.real)]
        check_cells(len(names) ** 2, f"Comparing all pairs of {len(names):,} columns", "Use fewer.")
        spreads = self._data.spreads(names)
        self._slots = [self._data.schema.slots[name] for name in names]
        self._terms = np.cumsum(~extender.discrete)  # each continuous column's term; term 0 is the constant
        self._grouping = frozenset(np.flatnonzero(extender.discrete | extender.gappy).tolist())
        self._means = spreads.mean
        self._variances = np.concatenate([[1], np.where(spreads.variance > 0, spreads.variance, 1)[:, 0]])
        self._cells = lru_cache(8)(extender.cells)
        self._cached: dict[Hashable, dict[Hashable, Array]] = {}
        self._cached_cells = 0

    def products(self, child: int, parents: Sequence[int], run: Array | None) -> Products:
        """A continuous family's sums with a run of further columns; with None, its own."""
        extender, (group, terms) = self._extender, self._parted([*parents, child])
        crossed, squares = self._crossed(group, terms)
        sums, variances = crossed[:, :, terms].transpose(0, 2, 1)[..., None], self._variances[terms, None]
        if run is None:
            return Products(sums, variances, ALONE)
        sizes = extender.sizes[run]
        if extender.discrete[run[0]] or extender.gappy[run].any():
            sums = self._by_slot(group, terms, run)
        if extender.discrete[run[0]]:
            return Products(sums, variances.repeat(sizes.sum(), axis=1), sizes)
        added, old = self._terms[run], np.array([*range(len(terms) - 1), len(terms)])
        wider = np.empty((len(terms) + 1, len(terms) + 1, len(squares), len(run)))
        wider[old[:, None], old] = sums
        wider[old, -2] = wider[-2, old] = crossed[:, :, added]
        wider[-2, -2] = squares[:, added]
        scales = np.empty((len(wider), len(run)))
        scales[old], scales[-2] = variances, self._variances[added]
        return Products(wider, scales, sizes)

    def changes(self, child: int, parents: Sequence[int]) -> Fits | None:
        """From one solve, the family with each continuous column added or dropped; at the child's, unchanged.

        A change that is nearly singular gets NaN. With gaps, or if the family itself is so, there is no answer.
        """
        if self._data.gappy:
            return None
        group, terms = self._parted([*parents, child])
        crossed, squares = self._crossed(group, terms)
        own, columns, outside = terms[-1], crossed.swapaxes(0, 1), np.ones(len(self._variances))
        matrix, n_rows = columns.take(terms, axis=2), columns[:, 0, :1].copy()
        # Dropping a term changes the inverse as would adding its unit vector, with a sum of squares of zero.
        columns[:, :, terms], outside[terms] = np.eye(len(terms)), 0
        try:
            solved = np.linalg.solve(matrix, columns)
        except np.linalg.LinAlgError:
            return None
        least = _LEAST_SHARE * np.maximum(n_rows, 1)
        if not (np.abs(solved.take(terms, axis=2)) * least[..., None]).max() <= 1:  # the inverse
            return None
        left = squares * outside - np.vecdot(solved.mT, columns.mT)
        gained = solved[:, -1] ** 2 / np.where((left < least) * outside, np.nan, left)
        n_terms = len(terms) - 1 + 2 * outside
        gained[:, own], n_terms[own] = 0, len(terms)
        residual = 1 / (solved[:, -1, own, None] + gained[:, 1:])
        return Fits(n_rows, residual, squares[:, own, None], n_terms[1:], self._variances[own])

    def _parted(self, family: list[int]) -> tuple[tuple[int, ...], list[int]]:
        """The columns that decide which rows count and in which configuration, and the regression's terms."""
        if self._cached_cells > _CACHED_CELLS:
            self._cached, self._cached_cells = {}, 0
        terms = self._terms.take([at for at in family if at in self._extender.real]).tolist()
        return tuple(sorted(self._grouping.intersection(family))), [0, *terms]

    def _by_slot(self, group: tuple[int, ...], terms: list[int], run: Array) -> Array:
        """The family's sums within each slot of the further columns."""
        # Neighbouring families share most of their pairs of terms, so each pair is kept on its own.
        known = self._cached.setdefault((group, run.tobytes()), {})
        pairs = [(min(first, second), max(first, second)) for first in terms for second in terms]
        if new := sorted(set(pairs).difference(known)):
            products = np.array([self._columns[first] * self._columns[second] for first, second in new])
            cells, numbers = self._cells(group)
            found = self._extender.sums(cells, len(numbers), products, run)
            known.update(zip(new, found.transpose(1, 0, 2), strict=True))
            self._cached_cells += found.size
        return np.array([known[pair] for pair in pairs]).reshape(len(terms), len(terms), *known[0, 0].shape)

    def _crossed(self, group: tuple[int, ...], terms: list[int]) -> tuple[Array, Array]:
        """The sums of these terms times all, as terms x configurations x all, and the sums of all squares."""
        if not group:
            return self._gram[terms, None], self._gram.diagonal()[None]
        known, width, weights = self._cached.setdefault(group, {}), len(self._variances), self._data.weights
        if new := sorted(set(terms).difference(known)):
            cells, numbers = self._cells(group)
            if width <= _FEW_TERMS and len(numbers) <= DENSE_CELLS:
                new = list(range(width))
            found = np.zeros((len(new) + 1, len(numbers), width))
            for cell, rows in cell_blocks(cells, len(numbers), width):
                values = self._rows.take(rows, axis=0)
                weighted = values if weights is None else values * weights[rows, None]
                found[:-1, cell] += (weighted if len(new) == width else weighted[:, new]).T @ values
                found[-1, cell] += np.einsum("ij,ij->j", weighted, values)
            known.update(zip([*new, "squares"], found, strict=True))
            self._cached_cells += found.size
        return np.array([known[term] for term in terms]), known["squares"]

    def _standardised(self, rows: slice) -> Array:
        """Terms x rows, with zero for a gap."""
        values = np.ones((len(self._variances), rows.stop - rows.start))
        np.subtract(self._data.cells.values[self._slots, rows], self._means, out=values[1:])
        values /= np.sqrt(self._variances)[:, None]
        return np.nan_to_num(values, copy=False) if self._data.gappy else values

    @cached_property
    def _columns(self) -> Array:
        return self._standardised(slice(0, self._data.n_rows))

    @cached_property
    def _rows(self) -> Array:
        return np.ascontiguousarray(self._columns.T)  # whole rows are gathered faster

    @cached_property
    def _gram(self) -> Array:
        gram = np.zeros((len(self._variances),) * 2)
        for rows in row_blocks(self._data.n_rows, len(gram), least=2048):
            values = self._standardised(rows)
            if self._data.weights is not None:
                values *= np.sqrt(self._data.weights[rows])
            gram += values @ values.T
        return gram
