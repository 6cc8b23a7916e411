"""Stacks of like Gaussian families, each written as an equation whose residual is standard normal."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations_with_replacement, compress
from typing import Any

import numpy as np

from pgmkit.data import Moments
from pgmkit.data.cells import overlapping
from pgmkit.data.encode import Cells, as_selector
from pgmkit.inference.model import Axes, Model
from pgmkit.inference.terms import Columns, Term, stacked_rows
from pgmkit.variable import Array

_MOST_CANCELLATION = 1e5  # times the float precision, this bounds the error of expanded squares


class Regressions(Term):
    """Families with the same hidden variables in the same places. A gap in any other member drops its family.

    Each has residual = sum(weight x member) + offset, and log-density = norm - residual^2 / 2.
    `unknown` gives the hidden continuous variable in each place, or None.
    """

    def __init__(
        self,
        columns: Columns,
        factors: Sequence[int],
        scope: Axes,
        unknown: Sequence[int | None],
        partly: Collection[int],
    ) -> None:
        model = columns.model
        super().__init__(model, factors, scope)
        self.unknown = unknown
        self.seen, tables = stacked_rows(model, factors, scope)
        self.index = columns.cell_index(self.seen) if any(self.seen) else None
        parts = _equations(np.concatenate(tables))
        self._table = np.zeros((len(parts), self.size, parts.shape[-1] + 1))
        self._table[..., :-1] = parts
        self.members = list(zip(*(model.reals[factor] for factor in factors), strict=True))
        self._places = [
            as_selector([columns.slots[v] for v in member]) if hidden is None or hidden in partly else None
            for member, hidden in zip(self.members, unknown, strict=True)
        ]
        self._gappy = [not columns.gappy.isdisjoint(member) for member in self.members]
        self.width = len(factors) * self.size * (1 if self.index is None else len(parts))
        self.stored_cells = self._table.size

    def observed(self, cells: Cells) -> tuple[list[Any], list[Any], Array | None]:
        """Each place's values (zero in gaps) and gaps, as families x rows, and which families count."""
        values: list[Any] = []
        gaps: list[Any] = []
        active = None
        for place, gappy, hidden in zip(self._places, self._gappy, self.unknown, strict=True):
            value = None if place is None else cells.values[place]
            gap = np.isnan(value) if gappy and value is not None else None
            if gap is not None and value is not None:
                value = np.where(gap, 0, value)
                if hidden is None:
                    active = ~gap if active is None else active & ~gap
            values.append(value)
            gaps.append(gap)
        return values, gaps, active

    def equations(self, cells: Cells) -> tuple[dict[int, Array], Array, Array]:
        """The hidden variables' weights and the known part, as configurations x families x rows, and the norms' sum."""
        table = (
            self._table[..., :-1, None] if self.index is None else self._table.take(self.index(cells.codes), axis=-1)
        )
        *weights, offset, norm = table
        values, gaps, active = self.observed(cells)
        known, unknown = None, {}
        for weight, value, gap, hidden in zip(weights, values, gaps, self.unknown, strict=True):
            if value is not None:
                part = weight * np.ascontiguousarray(value)
                known = np.add(part, offset if known is None else known, out=part)
            if hidden is not None:
                free = True if value is None else False if gap is None else gap
                unknown[hidden] = weight * (free if active is None else free & active)
        if known is None:
            known = np.broadcast_to(offset, (*offset.shape[:2], cells.codes.shape[1]))
        if active is not None:
            known *= active
            norm = norm * active
        return unknown, known, norm.sum(axis=1)

    def log(self, cells: Cells) -> Array:
        _, residual, norm = self.equations(cells)
        return np.asarray(norm - 0.5 * np.einsum("kfr,kfr->kr", residual, residual))


class Quadratics(Regressions):
    """The same for many rows, by matrix products on expanded squares, where those lose no accuracy."""

    def __init__(self, columns: Columns, factors: Sequence[int], scope: Axes, n_members: int) -> None:
        super().__init__(columns, factors, scope, [None] * n_members, ())
        self.expanded = False
        if self.index is None:
            weights, (offset, norm) = self._table[:-2, :, :-1], self._table[-2:, :, :-1]
            self._centres, scales = columns.model.centres_and_scales.take(self.members, axis=1)
            offset = offset + np.einsum("mkf,mf->kf", weights, self._centres)
            reach = np.abs(offset) + np.einsum("mkf,mf->kf", np.abs(weights), scales)
            self.expanded = bool(reach.max() ** 2 < _MOST_CANCELLATION)
        if self.expanded:
            self._constant, self._linear = norm - 0.5 * offset**2, [-offset * weight for weight in weights]
            pairs = combinations_with_replacement(range(n_members), 2)
            self._square = {(i, j): -weights[i] * weights[j] / (2 if i == j else 1) for i, j in pairs}
            self.width = max(len(factors) * n_members, self.size)

    def log(self, cells: Cells) -> Array:
        if not self.expanded:
            return super().log(cells)
        centred, active = self._centred(cells)
        total = self._constant.sum(axis=1, keepdims=True) if active is None else self._constant @ active
        for coefficients, value in zip(self._linear, centred, strict=True):
            total = total + coefficients @ value
        for (i, j), coefficients in self._square.items():
            total += coefficients @ (centred[i] * centred[j])
        return np.asarray(total)

    def moments(self, cells: Cells, weights: Array) -> Iterator[Moments]:
        """Each family's moments, given each row's weight in each configuration. The squares must be `expanded`."""
        centred, active = self._centred(cells)
        count = weights.sum(axis=1, keepdims=True) if active is None else weights @ active.T
        sums = np.stack([weights @ value.T for value in centred], axis=-1)
        products = np.empty((*sums.shape, len(centred)))
        for i, j in self._square:
            products[..., i, j] = products[..., j, i] = weights @ (centred[i] * centred[j]).T
        return map(Moments, Moments.about(self._centres.T, count, sums, products).packed.swapaxes(0, 1))

    def _centred(self, cells: Cells) -> tuple[list[Array], Array | None]:
        values, _, active = self.observed(cells)
        centred = [value - centre[:, None] for value, centre in zip(values, self._centres, strict=True)]
        return (centred, None) if active is None else ([value * active for value in centred], active * 1.0)


class Residuals(Term):
    """Families with many continuous members, all observed, and no observed discrete one: a matrix product a run."""

    def __init__(self, columns: Columns, factors: Sequence[int], scope: Axes) -> None:
        model = columns.model
        super().__init__(model, factors, scope)
        families, tables = [model.reals[factor] for factor in factors], stacked_rows(model, factors, scope)[1]
        self._runs: list[tuple[Any, ...]] = []
        self._places: list[list[list[int]]] = []
        self.complete = all(columns.gappy.isdisjoint(family) for family in families)
        for union, members in overlapping(families):
            place = {v: at for at, v in enumerate(union)}
            weights = np.zeros((self.size, members.stop - members.start, len(union) + 2))
            uses = np.zeros(weights.shape[1:], np.float32)[:, 2:]
            self._places.append([[place[v] for v in family] for family in families[members]])
            for at, (places, table) in enumerate(zip(self._places[-1], tables[members], strict=True)):
                weights[:, at, [*places, -2, -1]], uses[at, places] = _equations(table)[..., 0].T, 1
            slots, gappy = as_selector([columns.slots[v] for v in union]), not columns.gappy.isdisjoint(union)
            matrix = weights[..., :-2].reshape(-1, len(union))
            self._runs.append((slots, matrix, weights[..., -2:-1], weights[..., -1], uses if gappy else None))
            self.width = max(self.width, self.size * max(uses.shape))
            self.stored_cells += weights.size

    def log(self, cells: Cells) -> Array:
        total = np.zeros((self.size, cells.codes.shape[1]))
        for slots, matrix, offset, norm, uses in self._runs:
            values = cells.values[slots]
            gaps = None if uses is None else np.isnan(values)
            residual = (matrix @ (values if gaps is None else np.where(gaps, 0, values))).reshape(*norm.shape, -1)
            residual += offset
            if gaps is None:
                total += norm.sum(axis=1, keepdims=True)
            else:
                residual *= (active := uses @ gaps == 0)
                total += norm @ active
            total -= 0.5 * np.einsum("kfr,kfr->kr", residual, residual)
        return total

    def moments(self, cells: Cells, weights: Array) -> Iterator[Moments]:
        """Each family's moments, given each row's weight in each configuration. The rows must be `complete`."""
        count = weights.sum(axis=1)
        for (slots, *_), families in zip(self._runs, self._places, strict=True):
            values = np.ascontiguousarray(cells.values[slots])
            means = weights @ values.T / np.maximum(count, 1e-300)[:, None]
            deviations = values - means[..., None]
            weighted = deviations * weights[:, None]
            joint = Moments.about(means, count, weighted.sum(axis=2), weighted @ deviations.mT)
            yield from map(joint.of_columns, families)


def split_by_width(model: Model, factors: list[int], scope: Axes) -> tuple[list[int], list[int]]:
    """The families that suit `Residuals`, with those that read only the same columns, and the rest."""
    most_pairs = min(4 * math.prod([model.sizes[v] for v in scope]), 36)  # past these, expanded squares cost more
    read = {v for factor in factors if len(model.reals[factor]) ** 2 > most_pairs for v in model.reals[factor]}
    if not read:
        return [], factors
    covered = [read.issuperset(model.reals[factor]) for factor in factors]
    return list(compress(factors, covered)), [f for f, is_in in zip(factors, covered, strict=True) if not is_in]


def _equations(parameters: Array) -> Array:
    """From rows x configurations x parameters: (members' weights, offset, norm) x configurations x rows."""
    intercept, slopes, variance = parameters.T[:1], parameters.T[1:-1], parameters.T[-1:]
    scale = 1 / np.sqrt(variance)
    return np.concatenate([slopes * -scale, scale, intercept * -scale, -0.5 * np.log(2 * np.pi * variance)])
