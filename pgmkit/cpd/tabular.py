"""A table of probabilities."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pgmkit.cpd.base import CPD, by_configuration, describe, frozen, scope_of
from pgmkit.cpd.priors import TablePrior, normalised
from pgmkit.data import Summary
from pgmkit.data.cells import joint_codes
from pgmkit.errors import InvalidValueError
from pgmkit.limits import row_blocks
from pgmkit.variable import Array, Rng, State, Variable

TOLERANCE = 1e-4
_SLICES = 256


class TabularCPD(CPD):
    """A discrete variable's distribution for each configuration of its discrete parents.

    Args:
        name: The variable's name.
        states: Its states, in order.
        table: A dict from a parent's state (or a tuple, one state a parent) to a row of probabilities; or
            an array with one axis a parent and the variable's own axis last. Rows must sum to one.
        parents: CPDs or Variables.
    """

    prior_type = TablePrior

    def __init__(self, name: str, states: Iterable[State], table: Any, parents: Iterable[CPD | Variable] = ()):
        super().__init__(Variable(name, () if states is None else states), parents)
        what = f"The table of {name!r}"
        array = by_configuration(what, self._rows_in_state_order(table), self._parents, (len(self.states),))
        self._table = checked_rows(what, array, self._parents)

    def _rows_in_state_order(self, table: Any) -> Any:
        """Rows may be labelled too: dicts or Series from state to probability, or a DataFrame's."""

        def ordered(row: Any) -> Any:
            if not hasattr(row, "items"):
                return row
            placed = {self._variable.index(state): probability for state, probability in row.items()}
            return [placed.get(code, 0) for code in range(len(self.states))]

        if hasattr(table, "iterrows"):
            table = dict(table.iterrows()) if self._parents else table.squeeze(axis=0)
        if self._parents and isinstance(table, Mapping):
            return {key: ordered(row) for key, row in table.items()}
        return ordered(table)

    @classmethod
    def unchecked(cls, variable: Variable, parents: tuple[Variable, ...], table: Array) -> Self:
        """Wrap a table that is known to be valid. The array is taken over, not copied."""
        cpd = cls.__new__(cls)
        cpd._variable, cpd._parents, cpd._table = variable, parents, table
        return cpd

    @classmethod
    def estimate(
        cls, variable: Variable, parents: tuple[Variable, ...], summary: Summary, prior: TablePrior | None
    ) -> Self:
        """Relative frequencies, after adding the prior's counts."""
        (counts,) = summary.statistics([scope_of(variable, parents)])
        return cls.unchecked(variable, parents, normalised(counts, prior))

    @property
    def table(self) -> Array:
        """The probabilities: one axis a parent, in order, and the variable's own axis last."""
        return frozen(self._table)

    @property
    def n_parameters(self) -> int:
        """One less than the states, for each row."""
        return self._table.size - self._table.size // len(self.states)

    def log_density(self, values: Array, parents: Sequence[Array]) -> Array:
        """The log-probability of each row's state."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._table[(*parents, values)]))

    def sample(self, parents: Sequence[Array], n_rows: int, rng: Rng) -> Array:
        """One code a row."""
        bounds = self._table.reshape(-1, len(self.states)).cumsum(axis=1)
        bounds /= bounds[:, -1:]  # so that a last state of probability zero is never drawn
        guided = len(bounds) * _SLICES * len(self.states) < n_rows
        cells = joint_codes(parents, self._table.shape[:-1], n_rows, np.min_scalar_type(-len(bounds) * _SLICES - 1))
        drawn = np.empty(n_rows, np.min_scalar_type(-len(self.states) - 1))
        if not guided:
            for rows in row_blocks(n_rows, len(self.states)):
                drawn[rows] = _invert(bounds, cells[rows], rng.random(rows.stop - rows.start))
            return drawn
        # One random byte picks a slice of the unit interval. Most slices lie within one state, so a
        # look-up settles the row; the few others draw a place within their slice.
        edges = np.arange(_SLICES + 1)[:, None] / _SLICES
        first, last = (bounds[:, None] <= edges[:-1]).sum(axis=2), (bounds[:, None] < edges[1:]).sum(axis=2)
        guide = np.where(first == last, first, -1).astype(drawn.dtype).ravel()
        cells *= _SLICES
        cells += rng.integers(2**64, size=n_rows // 8 + 1, dtype=np.uint64).view(np.uint8)[:n_rows]
        for rows in row_blocks(n_rows, 1):
            guide.take(cells[rows], out=drawn[rows], mode="wrap")
        unsettled = np.flatnonzero(drawn < 0)
        row, part = np.divmod(cells[unsettled], _SLICES)
        drawn[unsettled] = _invert(bounds, row, (part + rng.random(len(row))) / _SLICES)
        return drawn

    def _parameter_table(self) -> tuple[Sequence[State], Array]:
        return self.states, self._table.reshape(-1, len(self.states))


def checked_rows(what: str, table: Array, parents: Sequence[Variable], tolerance: float = TOLERANCE) -> Array:
    """Refuse rows that are not probabilities; rescale, in place, those that only rounding has spoiled."""
    totals = np.add.reduce(table, axis=-1, keepdims=True)
    error = np.abs(totals - 1)
    worst = error.max()
    if not (worst <= tolerance and table.min() >= 0):
        cell = tuple(np.argwhere(~(error <= tolerance) | (table < 0))[0][:-1])
        where = f" for {describe(parents, cell)}" if parents else ""
        fault = "has a negative entry" if table[cell].min() < 0 else f"sums to {totals[cell][0]:.6g}"
        turned = table.ndim > 1 and np.allclose(table.sum(axis=0), 1, atol=tolerance)
        hint = " The columns do, so move the variable's own axis last." * turned
        raise InvalidValueError(f"{what}{where} {fault}. Each row must be probabilities that sum to 1.{hint}")
    if worst > 1e-13:
        table /= totals
    return table


def _invert(bounds: Array, cells: Array, uniform: Array) -> Array:
    return np.asarray((bounds.T[:-1].take(cells, axis=1) <= uniform).sum(axis=0))
