"""Rows in memory, encoded once."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data.collect import Collector
from pgmkit.data.encode import Cells, Schema, as_selector, infinity_error
from pgmkit.data.hygiene import MANY, check_sizes, warn_of_measurement
from pgmkit.data.infer import Columns, Typing, infer
from pgmkit.data.moments import Moments
from pgmkit.data.source import Scope, Source, Statistic, Summary
from pgmkit.data.table import Column, Labels, Table, Tallies, is_chunks, is_dask, read_table, split_off
from pgmkit.data.weights import most_copies, weighted_rows
from pgmkit.errors import EmptyTableError, InvalidValueError, listing
from pgmkit.limits import row_blocks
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

    @cached_property
    def _collector(self) -> Collector:
        return Collector(self.schema, self.cells, self.weights, self.gappy)

    def statistics(self, scopes: Sequence[Scope]) -> list[Statistic]:
        """The counts or moments of many scopes. One call is much faster than one call each."""
        return self._collector.statistics(scopes)

    def stacked_moments(self, families: Sequence[Scope], given: Scope) -> Moments:
        """The moments of equally long lists of continuous columns, as one axis a `given` column x families."""
        return self._collector.stacked_moments(families, given)

    def pair_counts(self, left: Scope, right: Scope, given: str | None) -> Array:
        """All pair tables, as states of `given` x the left columns' states end to end x the right ones'."""
        return self._collector.pair_counts(left, right, given)

    def pair_moments(self, left: Scope, right: Scope, given: str | None) -> Moments:
        """The moments of all pairs of continuous columns, as states of `given` x left x right."""
        return self._collector.pair_moments(left, right, given)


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
