"""Rows in memory, encoded once."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data.cells import MANY_ROWS, joint_codes, overlapping
from pgmkit.data.counts import Counter, term_counts
from pgmkit.data.encode import Cells, Schema, as_selector, infinity_error
from pgmkit.data.hygiene import MANY, check_sizes, warn_of_measurement
from pgmkit.data.infer import Columns, Typing, infer
from pgmkit.data.moments import Moments, is_wide, joint_moments, pair_moments, stacked_moments
from pgmkit.data.source import Scope, Source, Statistic, Summary
from pgmkit.data.table import Column, Labels, Table, Tallies, is_chunks, is_dask, read_table, split_off
from pgmkit.data.weights import most_copies, weighted_rows
from pgmkit.errors import EmptyTableError, InvalidValueError, listing
from pgmkit.limits import check_cells, fits, row_blocks
from pgmkit.variable import Array


class Dataset(Source):
    """A table as compact integer codes and floats, with a type and ordered states for each column.

    Rows of weight zero and empty rows are dropped. Numeric arrays are viewed, not copied.

    Args:
        data: A pandas, Polars or Arrow table, a 2-D array, a dict of columns or a list of rows.
        weights: One weight a row, or the name of their column; weight k equals k copies.
        discrete: Columns to treat as discrete: names, positions, True for all, or a dict of their states.
        continuous: Columns to treat as continuous, likewise.
        dag: Read only this graph's nodes, and take whole-numbered parents of discrete nodes as discrete.
        target: A class column, which is discrete if it is whole-numbered.
    """

    schema: Schema
    cells: Cells
    weights: Array | None

    def __init__(
        self,
        data: Any,
        *,
        weights: Any = None,
        discrete: Columns = None,
        continuous: Columns = None,
        dag: DAG | None = None,
        target: str | None = None,
    ) -> None:
        table, weights = split_off(read_table(data), weights)
        table, weights = weighted_rows(table, weights)
        if not table.n_rows or not table.names:
            raise EmptyTableError(f"The table is empty: {table.n_rows} rows and {len(table.names)} columns.")
        typing = Typing.of(table.names, discrete, continuous, dag, target)
        self._hold(*infer(table, typing.wanted(table.names), typing, most_copies(weights)), weights)
        self.__dict__ = self.without_empty_rows().__dict__
        if not self.n_rows:
            raise EmptyTableError("The table is empty: every cell is missing.")
        most_states = max(MANY, self.n_rows * most_copies(weights) / 10)
        for name, variable in self.variables.items() if dag else ():
            if len(variable.states) > most_states and typing._replace(dag=None).guessed(name, self.variables, table):
                warn_of_measurement(variable)

    @classmethod
    def encoded(cls, schema: Schema, cells: Cells, weights: Array | None = None) -> "Dataset":
        """Wrap rows that are already encoded."""
        dataset = cls.__new__(cls)
        dataset._hold(schema, cells, weights)
        return dataset

    def _hold(self, schema: Schema, cells: Cells, weights: Array | None) -> None:
        self.schema, self.cells, self.weights, self.variables = schema, cells, weights, schema.variables
        self.n_rows: int = cells.codes.shape[1]
        self.gappy: frozenset[str] = frozenset(_find_gaps(schema, cells))

    def __len__(self) -> int:
        return self.n_rows

    def __repr__(self) -> str:
        kinds = f"discrete [{listing(self.schema.discrete)}], continuous [{listing(self.schema.continuous)}]"
        return f"Dataset({self.n_rows:,} rows; {kinds})"

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.names

    @property
    def total_weight(self) -> float:
        """The number of rows, by weight."""
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def column(self, name: str) -> Any:
        """One column: codes with -1 for a gap, floats with NaN for a gap, or a matrix of counts."""
        variable, slot = self.variable(name), self.schema.slots[name]
        if variable.continuous:
            return self.cells.values[slot].astype(float, copy=False)
        return self.cells.codes[slot] if variable.discrete else self.cells.tallies[slot]

    def missing(self, name: str) -> Array:
        """Which rows have a gap in this column."""
        if name not in self.gappy:
            return np.zeros(self.n_rows, bool)
        return np.asarray(self.column(name) < 0 if self.variables[name].discrete else np.isnan(self.column(name)))

    def incomplete(self, names: Iterable[str]) -> Array:
        """Which rows have a gap in any of these columns."""
        rows = np.zeros(self.n_rows, bool)
        for name in names:
            rows |= self.missing(name)
        return rows

    def take(self, rows: slice | Array) -> "Dataset":
        """The rows at these positions, with the same variables."""
        return Dataset.encoded(self.schema, self.cells.take(rows), None if self.weights is None else self.weights[rows])

    def select(self, names: Container[str]) -> "Dataset":
        """The same rows, with only those columns that are among `names`."""
        schema = Schema(variable for name, variable in self.variables.items() if name in names)
        codes, values, tallies = (
            [self.schema.slots[n] for n in kind] for kind in (schema.discrete, schema.continuous, schema.tallied)
        )
        cells = self.cells
        picked = (
            cells.codes[as_selector(codes)],
            cells.values[as_selector(values)],
            tuple(cells.tallies[at] for at in tallies),
        )
        return Dataset.encoded(schema, Cells(*picked), self.weights)

    def without_empty_rows(self) -> "Dataset":
        """The rows that have at least one value."""
        if len(self.gappy) < len(self.names):
            return self
        filled = (self.cells.codes >= 0).any(axis=0) | (self.cells.values == self.cells.values).any(axis=0)
        return self if filled.all() else self.take(np.flatnonzero(filled))

    def for_gaussians(self) -> "Dataset":
        """The same rows, refused if a continuous column is too small to be fitted as it is."""
        check_sizes(self.schema.continuous, self.cells.values)
        return self

    def to_table(self) -> Table:
        """The rows with their labels, so that they can be encoded for other variables."""

        def read(position: int) -> Column:
            variable, column = self.variables[self.names[position]], self.column(self.names[position])
            if variable.discrete:
                return Labels(column, list(variable.states), declared=True, categorical=True)
            return Tallies(column) if variable.terms else column

        return Table(self.names, self.n_rows, read)

    @cached_property
    def constant(self) -> frozenset[str]:
        """The columns that are empty or hold one value."""
        found: list[str] = []
        kinds = (self.schema.discrete, self.cells.codes), (self.schema.continuous, self.cells.values)
        for names, array in kinds:
            suspects = np.arange(len(names))
            for stride in (self.n_rows // 16 + 1, 1):  # a sample clears most columns unread
                if not len(suspects):
                    break
                cells = array[suspects, ::stride]
                least = cells.view(f"u{cells.itemsize}") if array is self.cells.codes else cells  # -1 is no least
                suspects = suspects[~(np.fmin.reduce(least, axis=1) < np.fmax.reduce(cells, axis=1))]
            found += [names[slot] for slot in suspects]
        return frozenset(found)

    def statistics(self, scopes: Sequence[Scope]) -> list[Statistic]:
        """The counts or moments of many scopes. One call is much faster than one call each."""
        if self._heaviest_first is not None:
            return self._heaviest_first.statistics(scopes)
        counted, alone, reals = [], [], set(self.schema.continuous)
        regressed: dict[tuple[Scope, int], dict[Scope, Scope]] = defaultdict(dict)
        for scope in scopes:
            if reals.isdisjoint(scope):
                counted.append(scope)
            elif len(scope) == 1:
                alone.append(scope)
            else:
                real = tuple(filter(reals.__contains__, scope))
                regressed[tuple(filterfalse(reals.__contains__, scope)), len(real)][scope] = real
        found = self._count(counted) if counted else {}
        wide: dict[tuple[Scope, frozenset[str]], dict[Scope, Scope]] = defaultdict(dict)
        for (given, width), families in regressed.items():
            self._check_size(next(iter(families)), (1 + width) ** 2)
            if is_wide(width, math.prod(self.schema.spans(given)), self.n_rows):
                for scope, real in families.items():
                    wide[given, self.gappy.intersection(real)][scope] = real
                continue
            stack = self.stacked_moments(list(families.values()), given)
            by_family = stack.packed.transpose(len(given), *range(len(given)), -1)
            found.update(zip(families, map(Moments, by_family), strict=True))
            if alone:  # a family without gaps has seen all of its last column, which saves a pass
                own = zip(families.items(), stack.of_last().pooled(tuple(range(len(given)))).packed, strict=True)
                found |= {real[-1:]: Moments(packed) for (scope, real), packed in own if self.gappy.isdisjoint(scope)}
        for (given, gaps), families in wide.items():
            found.update(zip(families, self._wide_moments(list(families.values()), given, gaps), strict=True))
        if rest := [scope for scope in alone if scope not in found]:
            found.update(zip(rest, map(Moments, self.stacked_moments(rest, ()).packed), strict=True))
        return [found[scope] for scope in scopes]

    def _check_size(self, scope: Scope, depth: int = 1) -> None:
        try:
            cells = depth * math.prod(self.schema.spans(scope))
        except (KeyError, TypeError):
            cells = len([self.variable(name) for name in scope])  # raises, naming the column
        if not fits(cells):
            what = f"The table of {scope[-1]!r} given its {len(scope) - 1} parents ({listing(scope[:-1], 5)})"
            check_cells(cells, what, "Give it fewer parents, or merge states.")

    def _count(self, scopes: list[Scope]) -> dict[Scope, Statistic]:
        for scope in scopes:
            self._check_size(scope)
        found = {scope: self._term_counts(scope) for scope in scopes if scope and self.variables[scope[-1]].terms}
        plain = [scope for scope in scopes if scope not in found]
        if len(plain) == 1 and self.n_rows < MANY_ROWS:  # setting up for many tables would cost more than this one
            shape, cells = self.schema.spans(plain[0]), self._configurations(plain[0], slice(0, self.n_rows))
            found[plain[0]] = np.bincount(cells, self.weights, math.prod(shape) + 1)[:-1].reshape(shape) * 1.0
        elif plain:
            slots = [tuple(map(self.schema.slots.__getitem__, scope)) for scope in plain]
            found.update(zip(plain, self._counter.tables(slots), strict=True))
        return found

    def _wide_moments(self, families: list[Scope], given: Scope, gaps: frozenset[str]) -> Iterator[Moments]:
        """The moments of families that have the same `gaps`, taken from those of the columns that they share."""
        shape, cells = self.schema.spans(given), self._configurations(given, slice(0, self.n_rows))
        cells[self.incomplete(gaps)] = math.prod(shape)
        for union, members in overlapping(families):
            self._check_size((*given, *union), (1 + len(union)) ** 2)
            slots = [self.schema.slots[name] for name in union]
            packed = joint_moments(self.cells.values, slots, cells, math.prod(shape), self.weights).packed
            joint, place = Moments(packed.reshape(*shape, -1)), {name: at for at, name in enumerate(union)}
            yield from (joint.of_columns([place[name] for name in family]) for family in families[members])

    def stacked_moments(self, families: Sequence[Scope], given: Scope) -> Moments:
        """The moments of equally long lists of continuous columns, as one axis a `given` column x families."""
        if self._heaviest_first is not None:
            return self._heaviest_first.stacked_moments(families, given)
        n_cells = math.prod(shape := self.schema.spans(given))
        places = [as_selector([self.schema.slots[name] for name in member]) for member in zip(*families, strict=True)]

        def blocks() -> Iterator[tuple[list[Array], Array, Array | None]]:
            for rows in row_blocks(self.n_rows, len(families) * len(places), least=max(n_cells, 256)):
                members = [self.cells.values[place, rows].T.astype(float, copy=False) for place in places]
                weights = None if self.weights is None else self.weights[rows]
                yield members, self._configurations(given, rows), weights

        gappy = not self.gappy.isdisjoint(chain.from_iterable(families))
        return Moments(stacked_moments(blocks(), n_cells, gappy).packed.reshape(*shape, len(families), -1))

    def pair_counts(self, left: Scope, right: Scope, given: str | None) -> Array:
        """All pair tables, as states of `given` x the left columns' states end to end x the right ones'."""
        slots = self.schema.slots
        sides = [tuple(slots[name] for name in side) for side in (left, right)]
        return self._counter.pairs(sides[0], sides[1], None if given is None else slots[given])

    def pair_moments(self, left: Scope, right: Scope, given: str | None) -> Moments:
        """The moments of all pairs of continuous columns, as states of `given` x left x right."""
        if self._heaviest_first is not None:
            return self._heaviest_first.pair_moments(left, right, given)
        first, second = ([self.schema.slots[name] for name in side] for side in (left, right))
        strata = [np.arange(self.n_rows)]
        if given is not None:
            strata = [np.flatnonzero(self.column(given) == code) for code in range(len(self.variable(given).states))]
        parts = [pair_moments(self.cells.values, first, second, rows, self.weights).packed for rows in strata]
        return Moments(np.array(parts))

    @cached_property
    def _heaviest_first(self) -> "Dataset | None":
        """The rows by falling weight, where it matters: moments are summed about the first rows, which must count."""
        weights = self.weights
        if weights is None or not self.schema.continuous or weights.min() >= 1e-4 * weights.max():
            return None
        return None if (weights[1:] <= weights[:-1]).all() else self.take(np.argsort(-weights, kind="stable"))

    @cached_property
    def _counter(self) -> Counter:
        gappy = {self.schema.slots[name] for name in self.gappy if self.variables[name].discrete}
        return Counter(self.cells.codes, self.schema.sizes, gappy, self.weights)

    def _configurations(self, given: Scope, rows: slice) -> Array:
        """Each row's place among the joint states of some discrete columns; one past the last for a gap."""
        columns = [self.cells.codes[self.schema.slots[name], rows] for name in given]
        cells = joint_codes(columns, self.schema.spans(given), rows.stop - rows.start, np.intp)
        if not self.gappy.isdisjoint(given):
            cells[np.minimum.reduce(columns) < 0] = math.prod(self.schema.spans(given))
        return cells

    def _term_counts(self, scope: Scope) -> Array:
        shape, cells = self.schema.spans(scope[:-1]), self._configurations(scope[:-1], slice(0, self.n_rows))
        return term_counts(self.column(scope[-1]), cells, math.prod(shape), self.weights).reshape(*shape, -1)


def as_source(
    data: Any, weights: Any = None, summarise: Callable[[Dataset], Summary] | None = None, **types: Any
) -> Source:
    """A table as a `Dataset`. Chunks or a Dask DataFrame become the merged statistics that `summarise` asks for.

    `types` are the options of `Dataset` that decide the columns' types.
    """
    if isinstance(data, Source):
        if any(option is not None for option in (weights, types.get("discrete"), types.get("continuous"))):
            raise InvalidValueError("A Dataset has its weights and types already. Give them when you make it.")
        return data.for_gaussians() if isinstance(data, Dataset) else data
    if summarise is not None and is_dask(data):
        from pgmkit.data.cluster import summarise_partitions

        return summarise_partitions(data, weights, summarise, **types)
    if summarise is not None and is_chunks(data):
        from pgmkit.data.stream import summarise_chunks

        return summarise_chunks(data, weights, summarise, **types)
    return Dataset(data, weights=weights, **types).for_gaussians()


def _find_gaps(schema: Schema, cells: Cells) -> list[str]:
    """The columns with gaps. Infinity is refused here, since the same pass finds it."""
    gappy = []
    if cells.codes.size and cells.codes.min() < 0:
        gappy = [schema.discrete[slot] for slot in np.flatnonzero(cells.codes.min(axis=1) < 0)]
    if cells.values.size and cells.values.dtype.kind == "f":
        has_gap = None
        for rows in row_blocks(cells.values.shape[1], len(cells.values) / 8):
            block = cells.values[:, rows]
            if not np.isfinite(block).all():
                if np.isinf(block).any():
                    raise infinity_error(schema.continuous[np.isinf(block).any(axis=1).argmax()])
                has_gap = np.isnan(block).any(axis=1) | (False if has_gap is None else has_gap)
        if has_gap is not None:
            gappy += [schema.continuous[slot] for slot in np.flatnonzero(has_gap)]
    return gappy
