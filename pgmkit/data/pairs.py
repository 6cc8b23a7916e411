"""The statistics of all pairs of columns given the class, from which a stream's tree is learned again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pgmkit.data.moments import Moments
from pgmkit.data.source import Scope, Source, Statistic, Summary
from pgmkit.errors import InvalidValueError
from pgmkit.limits import check_cells
from pgmkit.variable import Array, Variable


class PairSummary(Summary):
    """A summary that also has every scope of `given` and two other columns.

    Each array's first axis is the states of `given`, or has length one without it. An axis of "states"
    runs over the other discrete columns' states end to end, and one of "reals" over the continuous columns.

    Attributes:
        given: The class, if any.
        pair_tables: Counts as states x states.
        pair_reals: Moments of two columns, as reals x reals.
        pair_mixed: Moments of one column, as states x reals.
    """

    def __init__(self, plain: Summary, given: str | None, tables: Array, reals: Moments, mixed: Moments) -> None:
        super().__init__(plain.variables.values(), plain.tables, plain.total_weight)
        self.given, self.pair_tables, self.pair_reals, self.pair_mixed = given, tables, reals, mixed
        self._keys = _axis_keys(self.variables, given)
        self._places: dict[str, list[int]] = {}
        for keys in self._keys[1:]:
            for place, (name, _) in enumerate(keys):
                self._places.setdefault(name, []).append(place)

    @classmethod
    def of(cls, data: Source, given: str | None) -> "PairSummary":
        """Collect the statistics from rows."""
        strata, states, reals = map(len, _axis_keys(data.variables, given))
        cells = strata * (states**2 + 7 * reals**2 + 3 * states * reals)
        what = f"Keeping the statistics of all pairs of {len(data.names):,} columns"
        check_cells(3 * cells, what, "Use fewer features, or fit once so that later batches keep the graph.")
        head = () if given is None else (given,)
        discrete = tuple(name for name, v in data.variables.items() if v.discrete and name != given)
        continuous = tuple(name for name, v in data.variables.items() if v.continuous)
        tables = data.pair_counts(discrete, discrete, given) if discrete else np.zeros((strata, 0, 0))
        pairs = data.pair_moments(continuous, continuous, given) if reals else Moments(np.zeros((strata, 0, 0, 7)))
        mixed = np.zeros((strata, states, reals, 3))
        if states and reals:
            columns = [(name,) for name in continuous]
            parts = [data.stacked_moments(columns, (*head, name)).packed for name in discrete]
            np.concatenate([part.reshape(strata, -1, reals, 3) for part in parts], axis=1, out=mixed)
        scopes = [scope for name in data.names for scope in ((name,), (*head, name) * (name != given)) if scope]
        return cls(data.summarise(scopes), given, tables, pairs, Moments(mixed))

    def like(self, data: Source) -> "PairSummary":
        """The same statistics of other rows."""
        return PairSummary.of(data, self.given)

    def _select(self, given: str | None, left: Iterable[str], right: Iterable[str]) -> tuple[Any, ...]:
        if given != self.given:
            raise InvalidValueError(f"Pair statistics were kept given {self.given!r}, not {given!r}.")
        rows, columns = ([place for name in side for place in self._places[name]] for side in (left, right))
        return slice(None), np.array(rows)[:, None], np.array(columns)

    def pair_counts(self, left: Scope, right: Scope, given: str | None) -> Array:
        """All pair tables, as states of `given` x the left columns' states end to end x the right ones'."""
        return np.asarray(self.pair_tables[self._select(given, left, right)])

    def pair_moments(self, left: Scope, right: Scope, given: str | None) -> Moments:
        """The moments of all pairs of continuous columns, as states of `given` x left x right."""
        return self.pair_reals[self._select(given, left, right)]

    def statistics(self, scopes: Sequence[Scope]) -> list[Statistic]:
        """The counts or moments of these scopes."""
        return [self._statistic(scope) for scope in scopes]

    def _statistic(self, scope: Scope) -> Statistic:
        head = () if self.given is None else (self.given,)
        if scope in self.tables or scope[:-2] != head or len(scope) < 2 or not set(scope[-2:]) <= self._places.keys():
            return super().statistics([scope])[0]
        first, second = sorted(scope[-2:], key=lambda name: self.variables[name].continuous)
        where = self._select(self.given, [first], [second])
        found: Statistic
        if self.variables[first].continuous:
            found = self.pair_reals[where][:, 0, 0]
        else:
            found = self.pair_tables[where] if self.variables[second].discrete else self.pair_mixed[where][:, :, 0]
        return found if head else found[0]

    def widened(self, variables: Mapping[str, Variable]) -> "PairSummary":
        """The same statistics over variables that have more states, or were empty and now have a type."""
        if all(variables[name] == old for name, old in self.variables.items()):
            return self
        return self._laid_out(super().widened(variables))

    def _laid_out(self, plain: Summary) -> "PairSummary":
        """These pair statistics with another summary's, along its variables and states, in their order."""
        keys = _axis_keys(plain.variables, self.given)

        def moved(array: Array, axes: tuple[int, int, int]) -> Array:
            # A new key reads from one further layer of zeros.
            padded = np.pad(array, [(0, axis < 3) for axis in range(array.ndim)])
            places = [{key: place for place, key in enumerate(self._keys[axis])} for axis in axes]
            picks = [
                np.array([old.get(key, -1) for key in keys[axis]], int) for old, axis in zip(places, axes, strict=True)
            ]
            return np.asarray(padded[np.ix_(*picks)])

        reals, mixed = moved(self.pair_reals.packed, (0, 2, 2)), moved(self.pair_mixed.packed, (0, 1, 2))
        return PairSummary(plain, self.given, moved(self.pair_tables, (0, 1, 1)), Moments(reals), Moments(mixed))

    def _plus(self, other: Any) -> "PairSummary":
        if other._keys != self._keys:  # its columns came in another order
            other = other._laid_out(Summary(self.variables.values(), other.tables, other.total_weight))
        tables, reals = self.pair_tables + other.pair_tables, self.pair_reals + other.pair_reals
        return PairSummary(super()._plus(other), self.given, tables, reals, self.pair_mixed + other.pair_mixed)

    def __mul__(self, factor: float) -> "PairSummary":
        tables, reals, mixed = self.pair_tables * factor, self.pair_reals * factor, self.pair_mixed * factor
        return PairSummary(super().__mul__(factor), self.given, tables, reals, mixed)


def _axis_keys(variables: Mapping[str, Variable], given: str | None) -> tuple[list[tuple[Any, Any]], ...]:
    """(column, state) for each place on the axes of strata, of states and of reals."""
    strata = [(given, state) for state in ([None] if given is None else variables[given].states)]
    states = [(name, state) for name, v in variables.items() if name != given for state in v.states]
    return strata, states, [(name, None) for name, v in variables.items() if v.continuous]
