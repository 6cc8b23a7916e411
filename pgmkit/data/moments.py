"""Weighted, mergeable means and scatter matrices. Sums are taken about nearby points, so offsets cost nothing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.data.cells import cell_blocks
from pgmkit.limits import row_blocks
from pgmkit.variable import Array

_FAINT = 1e-250
FEW_ROWS = 20  # up to so many rows, ties or rounding can make a regression fit exactly by chance


@dataclass(eq=False, slots=True)
class Moments:
    """The moments of some continuous columns, for each configuration of some discrete ones.

    `packed` has one axis a discrete column, then one that holds count, means and scatter end to end.
    Zeros stand for no rows. Indexing selects configurations, and `+` merges two sets of rows.
    """

    packed: Array

    @classmethod
    def of(cls, count: Array, mean: Array, scatter: Array) -> "Moments":
        """Pack the three parts."""
        *shape, width = mean.shape
        packed = np.empty((*shape, 1 + width + width**2))
        packed[..., 0], packed[..., 1 : 1 + width] = count, mean
        packed[..., 1 + width :] = scatter.reshape(*shape, width**2)
        return cls(packed)

    @classmethod
    def about(cls, origin: Array, count: Array, sums: Array, products: Array) -> "Moments":
        """From the sums, and sums of products, of deviations from `origin`."""
        drift = sums / _nonzero(count)[..., None]
        mean = np.where(count[..., None] > 0, origin + drift, 0)
        return cls.of(count, mean, products - drift[..., :, None] * sums[..., None, :])

    @property
    def width(self) -> int:
        """The number of continuous columns."""
        return math.isqrt(self.packed.shape[-1] - 1)

    @property
    def count(self) -> Array:
        """The weight of the rows in each configuration."""
        return self.packed[..., 0]

    @property
    def mean(self) -> Array:
        """Configurations x columns."""
        return self.packed[..., 1 : 1 + self.width]

    @property
    def scatter(self) -> Array:
        """Sums of products of deviations from the mean, as configurations x columns x columns."""
        width = self.width
        return self.packed[..., 1 + width :].reshape(*self.packed.shape[:-1], width, width)

    @property
    def variance(self) -> Array:
        """Configurations x columns, dividing by the count. Exactly zero for a constant column."""
        width = self.width
        variance = np.abs(self.packed[..., 1 + width :: width + 1]) / _nonzero(self.packed[..., :1])
        return np.where(np.sqrt(variance) > 1e-15 * np.abs(self.mean), variance, 0)

    def of_columns(self, positions: list[int]) -> "Moments":
        """The moments of some of the columns."""
        at = np.array(positions)
        squares = 1 + self.width + (at[:, None] * self.width + at).ravel()
        return Moments(self.packed.take(np.concatenate([[0], 1 + at, squares]), axis=-1))

    def of_last(self) -> "Moments":
        """The moments of the last column alone."""
        return self if self.width == 1 else self.of_columns([self.width - 1])

    def pooled(self, axis: int | tuple[int, ...]) -> "Moments":
        """Merge the configurations along some leading axes, counted from the front."""
        count, mean, total = self.packed[..., :1], self.mean, np.add.reduce
        merged = total(count, axis, keepdims=True)
        rough = total(count * mean, axis, keepdims=True) / _nonzero(merged)
        gap = mean - rough
        sums = count * gap
        products = total(self.scatter + sums[..., :, None] * gap[..., None, :], axis)
        return Moments.about(rough.squeeze(axis), merged.squeeze(axis)[..., 0], total(sums, axis), products)

    def __getitem__(self, index: Any) -> "Moments":
        return Moments(self.packed[index])

    def __add__(self, other: "Moments") -> "Moments":
        total = Moments(self.packed + other.packed)
        gap, share = other.mean - self.mean, (other.count / _nonzero(total.count))[..., None]
        # The mean starts from the heavier side's, whose last digits are the ones that matter.
        mean = np.where(share > 0.5, other.mean + gap * (share - 1), self.mean + gap * share)
        between = (self.count[..., None] * share * gap)[..., None] * gap[..., None, :]
        return Moments.of(total.count, mean, total.scatter + between)

    def __mul__(self, factor: float) -> "Moments":
        # Forgetting never takes the last of the weight, or a configuration would lose its mean.
        factors = np.maximum(factor, _FAINT / np.maximum(self.count, _FAINT))
        return Moments.of(self.count * factors, self.mean, self.scatter * factors[..., None, None])


def stacked_moments(blocks: Iterable[tuple[list[Array], Array, Array | None]], n_cells: int, gappy: bool) -> Moments:
    """The moments of like families, as cells x families.

    Each block gives its members' values (each rows x families), the rows' cells (`n_cells` for a gap)
    and their weights.
    """
    totals: list[Array] = []
    for members, cells, weights in blocks:
        if not totals:
            shape, width = (n_cells, members[0].shape[1]), len(members)
            totals = [np.zeros(s) for s in ((width, *shape), shape, (width, *shape), (width, width, *shape))]
        origin, count, sums, products = totals
        summing = indicator(cells, n_cells, weights)
        filled = None
        if gappy:
            filled = np.logical_and.reduce([member == member for member in members])
            members = [np.where(filled, member, 0) for member in members]
        arrived = np.bincount(cells, weights, n_cells + 1)[:-1, None] if filled is None else summing @ (filled * 1.0)
        fresh = (count == 0) & (arrived > 0)
        if fresh.any():  # a cell's origin is the mean of the first rows to reach it
            for point, member in zip(origin, members, strict=True):
                np.divide(summing @ member, arrived, out=point, where=fresh)
        count += arrived
        deviations = [point.take(cells, axis=0, mode="clip") for point in origin]
        for i, deviation in enumerate(deviations):
            np.subtract(members[i], deviation, out=deviation)
            if filled is not None:
                deviation *= filled
            sums[i] += summing @ deviation
        for i, deviation in enumerate(deviations):
            for j in range(i + 1, len(members)):
                products[j, i] = products[i, j] = products[i, j] + summing @ (deviation * deviations[j])
            products[i, i] += summing @ np.square(deviation, out=deviation)
    origin, count, sums, products = totals
    return Moments.about(origin.transpose(1, 2, 0), count, sums.transpose(1, 2, 0), products.transpose(2, 3, 0, 1))


def is_wide(n_columns: int, n_cells: int, n_rows: int) -> bool:
    """Whether a matrix product for each cell beats multiplying the columns pair by pair."""
    return n_columns > 3 and n_cells <= max(n_rows / 256, n_columns**2 / 2)


def joint_moments(values: Array, slots: list[int], cells: Array, n_cells: int, weights: Array | None) -> Moments:
    """The moments of many columns for each cell (`n_cells` for a gap), by matrix products."""
    origin, sums = np.zeros((2, n_cells, len(slots)))
    count, products = np.zeros(n_cells), np.zeros((n_cells, len(slots), len(slots)))
    for cell, rows in cell_blocks(cells, n_cells, len(slots)):
        block, weight = values[np.array(slots)[:, None], rows], np.ones(len(rows)) if weights is None else weights[rows]
        if not count[cell]:
            origin[cell] = block @ weight / (weight.sum() or 1)
        deviations = block - origin[cell, :, None]
        count[cell] += weight.sum()
        sums[cell] += deviations @ weight
        products[cell] += (deviations if weights is None else deviations * weight) @ deviations.T
    return Moments.about(origin, count, sums, products)


def pair_moments(values: Array, left: list[int], right: list[int], rows: Array, weights: Array | None) -> Moments:
    """The moments of every (left, right) pair of columns over the rows that fill both, as left x right."""
    shape = (len(left), len(right))
    count, sums, products = np.zeros(shape), np.zeros((2, *shape)), np.zeros((2, 2, *shape))
    origins = [np.full(len(side), np.nan) for side in (left, right)]
    for block in row_blocks(len(rows), len(left) + len(right), least=2048):
        weight = np.ones(block.stop - block.start) if weights is None else weights[rows[block]]
        sides: list[tuple[Array, Array]] = []
        for slots, origin in zip((left, right), origins, strict=True):
            if sides and left == right:
                origin[:] = origins[0]
                sides.append(sides[0])
                continue
            cells = values[np.array(slots)[:, None], rows[block]].astype(float, copy=False)
            filled = cells == cells
            np.copyto(origin, cells[np.arange(len(slots)), filled.argmax(axis=1)], where=np.isnan(origin))
            cells -= origin[:, None]
            # Without gaps one row of ones stands for every column's mask.
            sides.append((cells, filled[:1] * 1.0) if filled.all() else (np.where(filled, cells, 0), filled * 1.0))
        (x, has_x), (y, has_y) = sides
        weighted, has_x = x * weight, has_x * weight
        count += has_x @ has_y.T
        sums[0] += weighted @ has_y.T
        sums[1] += has_x @ y.T
        products[0, 0] += (weighted * x) @ has_y.T
        products[0, 1] += weighted @ y.T
        products[1, 1] += has_x @ (y * y).T
    products[1, 0] = products[0, 1]
    origin = np.stack(np.broadcast_arrays(origins[0][:, None], origins[1]), axis=-1)
    return Moments.about(origin, count, sums.transpose(1, 2, 0), products.transpose(2, 3, 0, 1))


def indicator(cells: Array, n_cells: int, weights: Array | None) -> Any:
    """The cells x rows matrix that sums rows into their cells, leaving out those whose cell is `n_cells`."""
    if n_cells < 16:
        dense = np.eye(n_cells + 1, n_cells).take(cells, axis=0).T
        return dense if weights is None else dense * weights
    from scipy.sparse import csc_array

    entries = (cells < n_cells) * (1.0 if weights is None else weights)
    return csc_array((entries, np.minimum(cells, n_cells - 1), np.arange(len(cells) + 1)), shape=(n_cells, len(cells)))


def _nonzero(count: Array) -> Array:
    return np.where(count, count, 1)
