"""Columns to compact codes and floats, for variables that are already known."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmkit.data.hygiene import READING
from pgmkit.data.table import Column, Labels, Table, Tallies, as_numbers, factorize, is_number, is_sparse
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing, unknown
from pgmkit.limits import row_blocks
from pgmkit.variable import Array, State, Variable

OUT_OF_RANGE = 127


class Schema:
    """Variables in column order. A variable's slot is its row among the codes, values or tallies."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables: dict[str, Variable] = {}
        self.slots: dict[str, int] = {}
        self.discrete: list[str] = []
        self.continuous: list[str] = []
        self.tallied: list[str] = []
        for variable in variables:
            kind = self.discrete if variable.discrete else self.continuous if variable.continuous else self.tallied
            self.variables[variable.name], self.slots[variable.name] = variable, len(kind)
            kind.append(variable.name)
        self.names = tuple(self.variables)
        self.sizes = [len(self.variables[name].states) for name in self.discrete]
        self.code_type = np.min_scalar_type(-max(self.sizes, default=1) - 1)

    def spans(self, names: Iterable[str]) -> list[int]:
        """Each variable's number of states or terms; one if it is continuous."""
        return [len(v.states or v.terms) or 1 for v in map(self.variables.__getitem__, names)]


class Cells(NamedTuple):
    """Encoded rows. `codes` (-1 for a gap) and `values` (NaN for a gap) are columns x rows."""

    codes: Array
    values: Array
    tallies: tuple[Any, ...] = ()

    def take(self, rows: slice | Array) -> "Cells":
        """Some of the rows."""
        if isinstance(rows, slice):
            if rows == slice(0, self.codes.shape[1]):
                return self
            codes, values = self.codes[:, rows], self.values[:, rows]
        else:
            codes, values = self.codes.take(rows, axis=1), self.values[:, rows]
        return Cells(codes, values, tuple(_rows_of(matrix, rows) for matrix in self.tallies))


def _rows_of(matrix: Any, rows: slice | Array) -> Any:
    if not is_sparse(matrix) or not isinstance(rows, slice) or rows.step is not None:
        return matrix[rows]
    # SciPy's own slicing scans and copies, and its constructor copies views: each costs as much as the product.
    start, stop, _ = rows.indices(matrix.shape[0])
    ends, part = matrix.indptr[start : stop + 1], type(matrix)((stop - start, matrix.shape[1]))
    entries = slice(ends[0], ends[-1])
    part.data = matrix.data[entries].astype(float, copy=False)
    part.indices, part.indptr = matrix.indices[entries], ends - ends[0]
    return part


class Encoder:
    """Encodes tables that have the given column names. Build it once and call it often."""

    def __init__(self, variables: Iterable[Variable], names: Sequence[str]) -> None:
        self._position = {name: position for position, name in enumerate(names)}
        by_name = {variable.name: variable for variable in variables}
        self.schema = Schema([by_name[name] for name in names if name in by_name])
        self._discrete = [self._position[name] for name in self.schema.discrete]
        places = [self._position[name] for name in self.schema.continuous]
        self._continuous, self._last_continuous = as_selector(places), max(places, default=-1)
        self._ranges: dict[int, SmallRanges] = {}

    def __call__(self, table: Table, unseen: dict[str, list[State]] | None = None) -> Cells:
        """Encode a table. An unseen state is an error, or with `unseen` a gap that is recorded there."""
        schema = self.schema

        def read(name: str) -> Column:
            return table.read(self._position[name])

        codes = np.empty((len(schema.discrete), table.n_rows), schema.code_type)
        pending: Iterable[int] = range(len(codes))
        if table.matrix is not None and codes.size and self._discrete[0] < len(table.matrix):
            width = len(table.matrix)
            if width not in self._ranges:
                places = [place for place in self._discrete if place < width]
                self._ranges[width] = SmallRanges(places, [schema.variables[name].states for name in schema.discrete])
            pending = self._ranges[width].encode(table.matrix, codes)
        if table.matrix is not None and self._last_continuous < len(table.matrix):
            values = table.matrix[self._continuous]
        else:
            values = stack_values([to_values(name, read(name)) for name in schema.continuous], table.n_rows)
        for slot in pending:
            name = schema.discrete[slot]
            codes[slot] = to_codes(schema.variables[name], read(name), unseen)
        return Cells(codes, values, tuple(to_tallies(schema.variables[n], read(n)) for n in schema.tallied))


class SmallRanges:
    """Encodes, all at once, the columns of a matrix whose states are whole numbers close together."""

    def __init__(self, places: list[int], states: Sequence[tuple[State, ...]]) -> None:
        self._columns = as_selector(places)
        self._origins = np.zeros(len(places), np.int64)
        self._sizes = np.zeros(len(places), np.int8)
        self._relabel: dict[int, Array] = {}
        for slot, labels in enumerate(states[: len(places)]):
            if {int, bool}.issuperset(map(type, labels)):
                low, high = min(labels), max(labels)
                if high - low < OUT_OF_RANGE and abs(low) < 2**52:
                    self._origins[slot], self._sizes[slot] = low, len(labels)
                    if labels != tuple(range(low, high + 1)):
                        self._relabel[slot] = np.full(OUT_OF_RANGE + 2, OUT_OF_RANGE, np.int8)
                        self._relabel[slot][[*(label - low for label in labels), -1]] = [
                            *range(len(labels)),
                            -1,
                        ]

    def encode(self, matrix: Array, out: Array) -> list[int]:
        """Fill the first slots of `out`. Returns the slots that must still be encoded one by one."""
        codes = out[: len(self._origins)]
        offsets(matrix, self._columns, self._origins, codes)
        for slot, positions in self._relabel.items():
            codes[slot] = positions.take(codes[slot])
        return [*(codes.max(axis=1) >= self._sizes).nonzero()[0].tolist(), *range(len(codes), len(out))]


def offsets(matrix: Array, columns: slice | Array, origins: Array, out: Array) -> None:
    """Each cell less its column's origin, into `out`: -1 for a gap, OUT_OF_RANGE unless a small whole number."""
    shifted = np.count_nonzero(origins)
    with np.errstate(invalid="ignore"):
        for rows in row_blocks(matrix.shape[1], len(origins)):
            block = matrix[columns, rows] - origins[:, None] if shifted else matrix[columns, rows]
            small = block.astype(np.int8)
            small &= OUT_OF_RANGE
            wrong = small != block
            if wrong.any():
                small = np.where(wrong, np.where(block != block, np.int8(-1), np.int8(OUT_OF_RANGE)), small)
            out[:, rows] = small


def as_selector(positions: Sequence[int]) -> slice | Array:
    """Positions as a slice where they run on, since a slice selects without copying."""
    first = positions[0] if len(positions) else 0
    if list(positions) == list(range(first, first + len(positions))):
        return slice(first, first + len(positions))
    return np.array(positions)


def stack_values(columns: Sequence[Array], n_rows: int) -> Array:
    """Columns of numbers as one array of columns x rows."""
    return np.array(columns) if columns else np.empty((0, n_rows))


def to_labels(name: str, column: Column) -> Labels:
    """Any column of single cells as labels, some of which may be unused."""
    if isinstance(column, Tallies):
        raise InvalidTypeError(f"Column {name!r} must have one value a row, but is a matrix.")
    if isinstance(column, Labels):
        return column
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise infinity_error(name)
    if column.dtype.kind in "iu" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low < min(len(column), 128):  # offsets are codes already, which saves hashing
            return Labels(np.subtract(column, column.dtype.type(low)).astype(np.int8), list(range(low, high + 1)))
    return factorize(name, column)


def used_labels(column: Labels) -> list[State]:
    """The labels that occur."""
    used = np.zeros(len(column.labels) + 1, bool)
    for rows in row_blocks(len(column.codes), 1):
        used[column.codes[rows]] = True
        if used[:-1].all():
            break
    return [label for label, occurs in zip(column.labels, used.tolist(), strict=False) if occurs]


def to_codes(variable: Variable, column: Column, unseen: dict[str, list[State]] | None = None) -> Array:
    """A column as positions among the variable's states."""
    column = to_labels(variable.name, column)
    positions = [variable.positions.get(label, -1) for label in column.labels]
    if positions == list(range(len(positions))):
        return column.codes
    if -1 in positions and (new := [x for x in used_labels(column) if x not in variable.positions]):
        _check_kind(variable, new)
        if unseen is None:
            raise unknown(repr(variable.name), "state", new[0], variable.states)
        unseen[variable.name] = new
    return np.array([*positions, -1], np.min_scalar_type(-len(variable.states) - 1)).take(column.codes)


def to_values(name: str, column: Column) -> Array:
    """A column as numbers."""
    if isinstance(column, np.ndarray):
        return column
    column = to_labels(name, column)
    numeric = [is_number(label) or isinstance(label, bool) for label in column.labels]
    if text := [x for x in used_labels(column) if not (is_number(x) or isinstance(x, bool))]:
        raise InvalidTypeError(
            f"Column {name!r} must hold numbers, but holds text such as {listing(text[:3])}. {READING}"
        )
    labels = [label if usable else 0 for label, usable in zip(column.labels, numeric, strict=True)]
    return as_numbers(column._replace(labels=labels))


def to_tallies(variable: Variable, column: Column) -> Any:
    """A column as a matrix of counts."""
    if not isinstance(column, Tallies) or column.matrix.shape[1] != len(variable.terms):
        raise InvalidValueError(f"{variable.name!r} must be a matrix of counts with {len(variable.terms)} columns.")
    counts = column.matrix.data if is_sparse(column.matrix) else column.matrix
    if counts.size and counts.min() < 0:
        raise InvalidValueError(f"Negative values in data: {variable.name!r} must hold counts.")
    if counts.size and counts.dtype.kind == "f" and not np.isfinite(counts.max()):
        raise InvalidValueError(f"{variable.name!r} must hold counts, but holds NaN or infinity.")
    return column.matrix


def infinity_error(name: str) -> InvalidValueError:
    """The refusal of an infinite cell."""
    return InvalidValueError(f"Column {name!r} holds infinity. Replace it with a number, or with NaN for a gap.")


def _check_kind(variable: Variable, labels: list[State]) -> None:
    fitted = {isinstance(state, str) for state in variable.states}
    if wrong := [label for label in labels if isinstance(label, str) not in fitted]:
        found, expected = ("text", "numbers") if isinstance(wrong[0], str) else ("numbers", "text")
        found = "booleans" if isinstance(wrong[0], bool) else found
        remedy = ", as by reading the file with dtype=str" if expected == "text" else ""
        raise InvalidTypeError(
            f"Column {variable.name!r} holds {found} such as {listing(wrong[:3])}, but its states are {expected}: "
            f"{listing(variable.states)}. Give the column the same type as the states{remedy}."
        )
