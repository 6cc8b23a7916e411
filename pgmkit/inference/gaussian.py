"""Integrates a connected group of hidden continuous variables out, which leaves a discrete term.

The group's density is exp(-|Ax + b|^2 / 2) times a constant, for each configuration of its hidden
discrete parents and each row. A sparse QR factorisation of [A b] eliminates one variable at a time. It
never forms A'A, so it stays accurate where variances differ by many orders. Where a row observes a
variable, its column is moved into b and it gets a unit pivot, so every pattern of gaps takes the same steps.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmkit.data.cells import aligned
from pgmkit.data.encode import Cells
from pgmkit.inference.model import Axes
from pgmkit.inference.order import best_order
from pgmkit.inference.regressions import Regressions
from pgmkit.inference.terms import Columns, Term
from pgmkit.variable import Array, Rng


@dataclass
class Front:
    """The dense block in which `columns[0]` is eliminated, from its own equations and its children's."""

    columns: list[int]
    stacks: list[Regressions] = field(default_factory=list)
    children: list["Front"] = field(default_factory=list)

    @cached_property
    def height(self) -> int:
        """The number of equations."""
        return sum(len(stack.factors) for stack in self.stacks) + sum(child.passed for child in self.children)

    @property
    def compresses(self) -> bool:
        """Whether to triangularise what is passed on. In a wide front that pays only once equations have piled up."""
        return len(self.columns) < 4 or 2 * self.height > 3 * len(self.columns)

    @property
    def passed(self) -> int:
        """The number of equations that go to the parent."""
        return len(self.columns) - 1 if self.compresses else self.height


class Conditional(NamedTuple):
    """A variable given the later ones of its front; each part is (... x) configurations x rows."""

    intercept: Array
    slopes: Array
    spread: Array


class GaussianGroup(Term):
    """The integral over `variables` of the stacks' product. `linked` variables share a front."""

    def __init__(
        self,
        columns: Columns,
        stacks: Sequence[Regressions],
        variables: Collection[int],
        scope: Axes,
        partly: Collection[int],
        linked: Sequence[int],
    ) -> None:
        super().__init__(columns.model, [factor for stack in stacks for factor in stack.factors], scope)
        self.stacks, self._fixed = stacks, columns.model.fixed
        self._slots = {v: columns.slots[v] for v in variables if v in partly}
        unknown = [[v for v in stack.unknown if v is not None] for stack in stacks]
        links = [*unknown, linked, *([v] for v in variables)]
        # Sizes near one make the search prefer few neighbours without ever finding the graph hopeless.
        order = best_order(links, dict.fromkeys(variables, 1 + 1e-3), runs=0).neighbours  # type: ignore[arg-type]
        rank = {v: position for position, v in enumerate(order)}
        self.fronts = {v: Front([v, *sorted(later, key=rank.__getitem__)]) for v, later in order.items()}
        for stack, members in zip(stacks, unknown, strict=True):
            self.fronts[min(members, key=rank.__getitem__)].stacks.append(stack)
        for front in self.fronts.values():
            if len(front.columns) > 1:
                self.fronts[front.columns[1]].children.append(front)
        blocks = [(front.height + len(front.columns)) * (len(front.columns) + 1) for front in self.fronts.values()]
        self.width, self.held = self.size * max(blocks), self.size * sum(blocks)
        self.stored_cells = sum(stack.stored_cells for stack in stacks)

    def log(self, cells: Cells) -> Array:
        return self._eliminate(cells, None)

    def _spread_over_scope(self, array: Array, stack: Regressions) -> Array:
        if stack.scope == self.scope:
            return array
        view = aligned(array.reshape(*stack.shape, *array.shape[1:]), stack.scope, self.scope)
        return np.broadcast_to(view, (*self.shape, *array.shape[1:])).reshape(self.size, *array.shape[1:])

    def _eliminate(self, cells: Cells, conditionals: dict[int, Conditional] | None) -> Array:
        total = np.zeros((self.size, cells.codes.shape[1]))
        passed: dict[int, Array] = {}
        for v, front in self.fronts.items():
            width = len(front.columns)
            block = np.zeros((width + 1, front.height, *total.shape))  # columns x equations x ...
            top = 0
            for stack in front.stacks:
                weights, known, norm = stack.equations(cells)
                total += self._spread_over_scope(norm, stack)
                for place, part in [
                    *((front.columns.index(u), w) for u, w in weights.items()),
                    (width, known),
                ]:
                    block[place, top : top + len(stack.factors)] = self._spread_over_scope(part, stack).swapaxes(0, 1)
                top += len(stack.factors)
            for child in front.children:
                places = [*map(front.columns.index, child.columns[1:]), width]
                block[places, top : top + child.passed] = passed.pop(child.columns[0])
                top += child.passed
            triangle = _triangularise(block, width if front.compresses else 1)
            passed[v] = triangle[1:, 1:] if front.compresses else block[1:]
            if front.compresses:
                total -= 0.5 * np.einsum("ekr,ekr->kr", block[-1], block[-1])
            value = self._fixed.get(v, cells.values[self._slots[v]] if v in self._slots else np.nan)
            free = np.isnan(value)
            pivot = triangle[0, 0] + ~free
            total += 0.5 * math.log(2 * math.pi) * free - np.log(pivot)
            if conditionals is not None:
                intercept = np.where(free, -triangle[-1, 0] / pivot, value)
                conditionals[v] = Conditional(intercept, -triangle[1:-1, 0] / pivot, free / pivot)
        return total

    def _conditionals(self, cells: Cells) -> list[tuple[int, Conditional]]:
        conditionals: dict[int, Conditional] = {}
        self._eliminate(cells, conditionals)
        return list(reversed(conditionals.items()))

    def posterior(self, cells: Cells) -> "GaussianPosterior":
        """Means and covariances, for each configuration and row."""
        found = GaussianPosterior({}, {}, self.fronts)
        for v, (intercept, slopes, spread) in self._conditionals(cells):
            later = self.fronts[v].columns[1:]
            found.means[v] = intercept + sum(slope * found.means[u] for slope, u in zip(slopes, later, strict=True))
            block = found.blocks[v] = np.empty((len(later) + 1, len(later) + 1, *intercept.shape))
            if later:
                block[1:, 1:] = found.covariance(later)
            block[0, 1:] = block[1:, 0] = np.einsum("ikr,ijkr->jkr", slopes, block[1:, 1:])
            block[0, 0] = spread**2 + np.einsum("ikr,ikr->kr", slopes, block[0, 1:])
        return found

    def sample(self, cells: Cells, states: dict[int, Array], rows: Array, rng: Rng) -> dict[int, Array]:
        """One draw of every variable for each of `rows`, given the hidden discrete `states`."""
        at = (np.ravel_multi_index([states[v] for v in self.scope], self.shape) if self.scope else 0, rows)
        drawn: dict[int, Array] = {}
        for v, (intercept, slopes, spread) in self._conditionals(cells):
            drawn[v] = intercept[at] + spread[at] * rng.standard_normal(len(rows))
            for slope, u in zip(slopes, self.fronts[v].columns[1:], strict=True):
                drawn[v] += slope[at] * drawn[u]
        return drawn


class GaussianPosterior(NamedTuple):
    """Each variable's mean, and the covariance of each front's variables."""

    means: dict[int, Array]
    blocks: dict[int, Array]
    fronts: dict[int, Front]

    def covariance(self, variables: Sequence[int]) -> Array:
        """Variables x variables x configurations x rows, for those of one family or those that were linked."""
        first = next(v for v in variables if set(self.fronts[v].columns).issuperset(variables))
        places = [self.fronts[first].columns.index(v) for v in variables]
        return self.blocks[first][np.ix_(places, places)]


def _triangularise(block: Array, steps: int) -> Array:
    """The first rows of R for [A b], by modified Gram-Schmidt, as columns x rows. `block` keeps the remainder."""
    triangle = np.zeros((len(block), steps, *block.shape[2:]))
    for j in range(steps):
        products = np.einsum("ekr,cekr->ckr", block[j], block[j:])
        inverse = 1 / (products[0] + (products[0] < 1e-300))  # a column of zeros changes nothing
        np.multiply(products, np.sqrt(inverse), out=triangle[j:, j])
        block[j + 1 :] -= (products[1:] * inverse)[:, None] * block[j]
    return triangle
