"""Decides each column's type and states, and encodes it in the same pass.

The first match wins: the user's `discrete=` or `continuous=`; text, booleans and categoricals are
discrete; a target, or a parent of a discrete node, is discrete if whole-numbered; whole numbers that
span at most `MOST_SPAN` are discrete; all else is continuous.
"""

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data import encode, hygiene
from pgmkit.data.encode import Cells, Schema
from pgmkit.data.table import Column, Labels, Table, Tallies, array_names
from pgmkit.errors import InvalidValueError, listing, unknown
from pgmkit.limits import row_blocks
from pgmkit.variable import Array, State, Variable, checked_name, sorted_states

MOST_SPAN = 10
Columns: TypeAlias = bool | str | int | Iterable[str | int] | Mapping[str, Sequence[State] | None] | None


def column_name(column: str | int, names: Sequence[str]) -> str:
    """A column's name, given that name or its position."""
    if isinstance(column, numbers.Integral) and not isinstance(column, bool) and 0 <= column < len(names):
        return names[column]
    if column not in names:
        raise unknown("The table", "column", column, names)
    return str(column)


def check_columns(wanted: Iterable[str], names: Sequence[str]) -> None:
    """Refuse a table that lacks one of these columns."""
    if absent := set(wanted).difference(names):
        raise unknown("The table", "column", min(absent), names)


class Typing(NamedTuple):
    """What the user has declared about a table's columns.

    Attributes:
        discrete: The columns called discrete, each with its states or None.
        continuous: The columns called continuous.
        dag: A graph whose nodes are the only columns to read.
        target: The class column.
    """

    discrete: Mapping[str, Sequence[State] | None]
    continuous: Set[str]
    dag: DAG | None = None
    target: str | None = None

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        discrete: Columns = None,
        continuous: Columns = None,
        dag: DAG | None = None,
        target: str | None = None,
    ) -> "Typing":
        """Read the options that users give, for a table with these columns."""
        states, real = _listed(discrete, names), set(_listed(continuous, names))
        if discrete is True:
            states = dict.fromkeys(name for name in names if name not in real)
        if continuous is True:
            real = {name for name in names if name not in states or discrete is True}
        if both := sorted(real.intersection(states)):
            raise InvalidValueError(f"{listing(both)} cannot be both discrete and continuous.")
        return cls(states, real, dag, target)

    def wanted(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """The columns to read. A node or a class that has no column is refused."""
        if self.dag is not None:
            check_columns(self.dag, names)
            names = tuple(name for name in names if name in self.dag)
        if self.target is not None:
            column_name(checked_name(self.target), names)
        return names

    def prefers_discrete(self, name: str, variables: Mapping[str, Variable]) -> bool:
        """Whether a column is the class or a parent of a discrete node."""
        children = self.dag.children(name) if self.dag is not None and name in self.dag else ()
        return name == self.target or any(variables[child].discrete for child in children)

    def guessed(self, name: str, variables: Mapping[str, Variable], table: Table) -> bool:
        """Whether a column is discrete only because its numbers are whole and close together."""
        states = variables[name].states
        if name in self.discrete or set(map(type, states)) != {int} or self.prefers_discrete(name, variables):
            return False
        return not isinstance(table.column(name), Labels)


def _listed(columns: Columns, names: Sequence[str]) -> dict[str, Any]:
    if columns is None or isinstance(columns, bool):
        return {}
    if not isinstance(columns, Mapping):
        columns = dict.fromkeys([columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else columns)
    known = set(names)
    return {str(key) if key in known else column_name(key, names): states for key, states in columns.items()}


def infer(table: Table, names: Sequence[str], typing: Typing, copies: float = 1) -> tuple[Schema, Cells]:
    """Type and encode the named columns. `copies` is the most rows that one weighted row stands for."""
    position = {name: at for at, name in enumerate(table.names)}
    matrix = np.empty((0, table.n_rows)) if table.matrix is None else table.matrix
    whole = set(compress(table.names, hygiene.may_be_whole(matrix).tolist())).difference(typing.continuous)
    block = [name for name in names if name in whole and typing.discrete.get(name) is None]
    typed = _small_ranges(block, matrix, [position[name] for name in block]) if block else {}
    for name in names:
        if name in typed:
            continue
        at = position[name]
        column = matrix[at] if at < len(matrix) else table.read(at)
        if name in typing.continuous:
            typed[name] = Variable(name), encode.to_values(name, column)
        elif name in typing.discrete:
            typed[name] = _discrete(name, column, typing.discrete[name])
        elif at < len(matrix):
            typed[name] = Variable(name), column
        else:
            typed[name] = _by_its_cells(name, column, copies)

    variables = {name: typed[name][0] for name in names}
    # Children come first, since a parent that turns discrete passes that on to its own parents.
    for name in reversed(typing.dag.topological_order()) if typing.dag else filter(None, [typing.target]):
        free = variables[name].continuous and name not in typing.continuous
        if free and typing.prefers_discrete(name, variables) and is_whole(typed[name][1]):
            typed[name] = _discrete(name, typed[name][1])
            variables[name] = typed[name][0]

    schema = Schema(variables.values())
    codes = np.empty((len(schema.discrete), table.n_rows), schema.code_type)
    for slot, name in enumerate(schema.discrete):
        codes[slot] = typed.pop(name)[1]
    places = [position[name] for name in schema.continuous]
    if max(places, default=0) < len(matrix):
        values = matrix[encode.as_selector(places)]
    else:
        values = encode.stack_values([typed[name][1] for name in schema.continuous], table.n_rows)
    hygiene.check_row_counters(schema.continuous, values, typing.continuous)
    return schema, Cells(codes, values, tuple(typed[name][1] for name in schema.tallied))


def _by_its_cells(name: str, column: Column, copies: float) -> tuple[Variable, Any]:
    """The variable and the encoded cells of a column about which nothing is declared."""
    if isinstance(column, Labels):
        return _discrete(name, column, None, copies)
    if isinstance(column, Tallies):
        variable = Variable(name, terms=array_names(column.matrix.shape[1]))
        return variable, encode.to_tallies(variable, column)
    return _small_ranges([name], column[None], [0]).get(name) or (Variable(name), column)


def has_small_span(states: Collection[State]) -> bool:
    """Whether these numbers are discrete by default."""
    return set(map(type, states)) == {int} and max(states) - min(states) <= MOST_SPAN


def is_whole(values: Array) -> bool:
    """Whether every filled cell is a whole number."""
    return values.dtype.kind != "f" or not (np.floor(values) < values).any()


def _discrete(
    name: str, column: Column, states: Sequence[State] | None = None, copies: float | None = None
) -> tuple[Variable, Array]:
    """A discrete variable and its codes. With `copies`, text is questioned first."""
    column = encode.to_labels(name, column)
    if states is None:
        states = column.labels if column.declared else sorted_states(encode.used_labels(column))
        if not states:
            return Variable(name), np.full(len(column.codes), np.nan, np.float32)
        if copies is not None and not column.categorical:
            hygiene.check_text(name, states, np.count_nonzero(column.codes >= 0) + copies - 1)
    variable = Variable(name, states)
    return variable, encode.to_codes(variable, column)


def _small_ranges(names: list[str], matrix: Array, places: list[int]) -> dict[str, tuple[Variable, Any]]:
    """Those of a matrix's named columns that hold whole numbers of a small span, with their codes."""
    # A sample rules out most continuous columns unread, and guesses the others' least value.
    sample = matrix[encode.as_selector(places), :: max(matrix.shape[1] // 512, 1)].astype(float)
    low, high = np.fmin.reduce(sample, axis=1), np.fmax.reduce(sample, axis=1)
    with np.errstate(invalid="ignore"):
        unlikely = (np.floor(sample) < sample).any(axis=1) | (high - low > MOST_SPAN) | np.isinf(low)
    likely = np.flatnonzero(~unlikely).tolist()
    if not likely:
        return {}
    origins = np.nan_to_num(low[likely]).clip(-(2**52), 2**52).astype(np.int64)
    steps = np.empty((len(likely), matrix.shape[1]), np.int8)
    encode.offsets(matrix, encode.as_selector([places[at] for at in likely]), origins, steps)
    present = np.zeros(len(likely), np.int16)
    for rows in row_blocks(matrix.shape[1], len(likely) / 8):
        present |= np.bitwise_or.reduce(np.int16(1) << steps[:, rows], axis=1)  # a gap's shift gives 0
    found = {}
    for at, origin, bits, top, codes in zip(
        likely, origins.tolist(), present.tolist(), steps.max(axis=1).tolist(), steps, strict=True
    ):
        name, column = names[at], matrix[places[at]]
        if top <= MOST_SPAN and bits:
            labels = Labels(codes, list(range(origin, origin + top + 1)))
            variable = Variable(name, [origin + step for step in range(top + 1) if bits >> step & 1])
            found[name] = variable, codes if len(variable.states) > top else encode.to_codes(variable, labels)
        elif top > 0 and np.nanmax(column).item() - np.nanmin(column).item() <= MOST_SPAN and is_whole(column):
            found[name] = _discrete(name, column)
    return found
