"""What fitting and the templates ask of data, and the `Summary` that answers without keeping rows."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from pgmkit.data.hygiene import size_error
from pgmkit.data.moments import Moments
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing, unknown
from pgmkit.limits import check_cells
from pgmkit.variable import Array, Variable, sorted_states

Scope: TypeAlias = tuple[str, ...]
Statistic: TypeAlias = Any  # counts as an array, or Moments where the scope has a continuous column


class Source(ABC):
    """Named variables with weighted counts and moments. Each statistic uses the rows complete for it."""

    variables: Mapping[str, Variable]
    """The variables by name, in column order."""

    @property
    @abstractmethod
    def total_weight(self) -> float:
        """The number of rows, by weight."""

    @abstractmethod
    def statistics(self, scopes: Sequence[Scope]) -> list[Statistic]:
        """The counts or moments of many scopes. One call is much faster than one call each."""

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names."""
        return tuple(self.variables)

    def variable(self, name: str) -> Variable:
        """The variable of one column."""
        if not isinstance(name, str) or name not in self.variables:
            raise unknown("The data", "column", name, self.names)
        return self.variables[name]

    def variables_of(self, names: Iterable[str]) -> dict[str, Variable]:
        """The variables of some columns."""
        known = self.variables
        return {name: known[name] if name in known else self.variable(name) for name in names}

    def counts(self, *names: str) -> Array:
        """The contingency table of discrete columns, with one axis a column."""
        if real := [name for name in names if self.variable(name).continuous]:
            raise InvalidTypeError(f"Only discrete columns have counts; for {listing(real)} use moments().")
        return np.asarray(self.statistics([names])[0])

    def moments(self, *names: str) -> Moments:
        """The moments of the continuous columns named, for each configuration of the discrete ones."""
        if not any([self.variable(name).continuous for name in names]):  # noqa: C419 - check every name
            raise InvalidTypeError(f"Moments need a continuous column; for {listing(names)} use counts().")
        moments: Moments = self.statistics([names])[0]
        return moments

    def spreads(self, names: Iterable[str]) -> Moments:
        """Each continuous column's own moments, stacked."""
        scopes = [(name,) for name in names]
        packed = np.array([found.packed for found in self.statistics(scopes)]).reshape(-1, 3)
        if not np.abs(packed).max(initial=0) < 1e300:
            raise size_error(scopes[(np.abs(packed) < 1e300).all(axis=1).argmin()][0], "large")
        return Moments(packed)

    @cached_property
    def constant(self) -> frozenset[str]:
        """The columns that are empty or hold one value."""
        discrete = [name for name, variable in self.variables.items() if variable.discrete]
        reals = [name for name, variable in self.variables.items() if variable.continuous]
        varied = [np.count_nonzero(counts) > 1 for counts in self.statistics([(name,) for name in discrete])]
        varied += (self.spreads(reals).variance[:, 0] > 0).tolist() if reals else []
        return frozenset(name for name, varies in zip(discrete + reals, varied, strict=True) if not varies)

    def stacked_moments(self, families: Sequence[Scope], given: Scope) -> Moments:
        """The moments of equally long lists of continuous columns, as one axis a `given` column x families."""
        found = self.statistics([(*given, *family) for family in families])
        return Moments(np.stack([moments.packed for moments in found], axis=-2))

    def pair_counts(self, left: Scope, right: Scope, given: str | None) -> Array:
        """All pair tables, as states of `given` x the left columns' states end to end x the right ones'."""
        raise InvalidValueError("The statistics of all pairs of columns were not kept. Learn from the rows.")

    def pair_moments(self, left: Scope, right: Scope, given: str | None) -> Moments:
        """The moments of all pairs of continuous columns, as states of `given` x left x right."""
        raise InvalidValueError("The statistics of all pairs of columns were not kept. Learn from the rows.")

    def summarise(self, scopes: Iterable[Scope]) -> "Summary":
        """Keep the statistics of some scopes, and of each continuous column in them."""
        wanted = dict.fromkeys(scopes)
        variables = self.variables_of(dict.fromkeys(chain.from_iterable(wanted)))
        wanted |= {(name,): None for name, variable in variables.items() if variable.continuous}
        tables = dict(zip(wanted, self.statistics(list(wanted)), strict=True))
        return Summary([v for name, v in self.variables.items() if name in variables], tables, self.total_weight)


class Summary(Source):
    """The statistics of some scopes. `a + b` is the summary of both sets of rows, aligned by label."""

    def __init__(self, variables: Iterable[Variable], tables: Mapping[Scope, Statistic], total_weight: float):
        self.variables = {variable.name: variable for variable in variables}
        self.tables = dict(tables)
        self._total_weight = total_weight

    @property
    def total_weight(self) -> float:
        """The number of rows, by weight."""
        return self._total_weight

    def statistics(self, scopes: Sequence[Scope]) -> list[Statistic]:
        """The stored counts or moments of these scopes."""
        try:
            return [self.tables[scope] for scope in scopes]
        except KeyError as error:
            raise InvalidValueError(f"The statistics of {error} were not kept. Fit from the rows instead.") from None

    @property
    def empty(self) -> list[str]:
        """The columns without a value, which count as continuous until one shows their type."""
        return [
            name for name, variable in self.variables.items() if variable.continuous and not self.tables[name,].count
        ]

    def like(self, data: Source) -> "Summary":
        """The same statistics of other rows."""
        tables = dict(zip(self.tables, data.statistics(list(self.tables)), strict=True))
        return Summary(self.variables.values(), tables, data.total_weight)

    def widened(self, variables: Mapping[str, Variable]) -> "Summary":
        """The same statistics over variables that have more states, or were empty and now have a type."""
        changed = {
            name for name, old in self.variables.items() if variables[name] is not old and variables[name] != old
        }
        if not changed:
            return self
        tables = dict(self.tables)
        for scope, table in self.tables.items():
            if changed.isdisjoint(scope):
                continue
            labelled, n_reals = (
                [variables[n] for n in scope if variables[n].discrete],
                sum(variables[n].continuous for n in scope),
            )
            tail = (
                [1 + n_reals + n_reals**2]
                if n_reals
                else [len(variables[n].terms) for n in scope if variables[n].terms]
            )
            shape = [*(len(variable.states) for variable in labelled), *tail]
            check_cells(math.prod(shape), f"The table of {scope[-1]!r}", "Give it fewer parents, or merge states.")
            array = np.zeros(shape)
            if all(self.variables[variable.name].discrete for variable in labelled):
                places = [np.array([v.index(state) for state in self.variables[v.name].states]) for v in labelled]
                array[np.ix_(*places)] = table.packed if n_reals else table
            tables[scope] = Moments(array) if n_reals else array
        return Summary([variables[name] for name in self.variables], tables, self._total_weight)

    def __add__(self, other: "Summary") -> "Summary":
        if type(self) is not type(other) or self.tables.keys() != other.tables.keys():
            raise InvalidValueError("Only summaries of the same scopes can be merged.")
        if self.variables == other.variables:
            return self._plus(other)
        variables = {name: united(mine, other.variables[name]) for name, mine in self.variables.items()}
        return self.widened(variables)._plus(other.widened(variables))

    def _plus(self, other: "Summary") -> "Summary":
        tables = dict(self.tables)
        alike = defaultdict(list)
        for scope, table in self.tables.items():
            if isinstance(table, Moments):
                alike[table.packed.shape].append(scope)
            else:
                tables[scope] = table + other.tables[scope]
        for scopes in alike.values():
            both = Moments(np.array([[part.tables[scope].packed for scope in scopes] for part in (self, other)]))
            tables.update(zip(scopes, map(Moments, (both[0] + both[1]).packed), strict=True))
        return Summary(self.variables.values(), tables, self._total_weight + other._total_weight)

    def __mul__(self, factor: float) -> "Summary":
        tables = {scope: table * factor for scope, table in self.tables.items()}
        return Summary(self.variables.values(), tables, self._total_weight * factor)


def united(first: Variable, second: Variable) -> Variable:
    """One variable with the states of both: in the order of one that has all, or sorted if both are, or
    else the first's and then the new ones.
    """
    if first is second or first == second:
        return first
    is_text = [{isinstance(state, str) for state in variable.states} for variable in (first, second)]
    if is_text[0].isdisjoint(is_text[1]):
        raise InvalidTypeError(f"Column {first.name!r} has one type in some rows and another in the rest.")
    for wider, other in ((first, second), (second, first)):
        if wider.positions.keys() >= other.positions.keys():
            return wider
    states = list(dict.fromkeys(first.states + second.states))
    in_order = all(list(variable.states) == sorted_states(variable.states) for variable in (first, second))
    return Variable(first.name, sorted_states(states) if in_order else states)
