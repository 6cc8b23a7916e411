"""Any frame, array or dict as named columns of numbers or labels. A column is read only when asked for."""

import datetime
import numbers
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pgmkit.errors import InvalidTypeError, InvalidValueError, listing, unknown
from pgmkit.variable import Array, State, plain


class Labels(NamedTuple):
    """A column as positions in `labels`, with -1 for a gap."""

    codes: Array
    labels: list[State]
    declared: bool = False  # the labels are the states, in order, used or not
    categorical: bool = False


class Tallies(NamedTuple):
    """A column whose cells are rows of counts: a dense or sparse matrix of rows x terms."""

    matrix: Any


Column: TypeAlias = Array | Labels | Tallies


class Table(NamedTuple):
    """Named columns. `matrix` holds the leading ones as columns x rows, where they are numbers of one type."""

    names: tuple[str, ...]
    n_rows: int
    read: Callable[[int], Column]
    matrix: Array | None = None
    named: bool = True
    labelled: bool = True  # false for an array; a frame labelled 0, 1, ... is labelled but not named

    def column(self, name: str) -> Column:
        """One column, by name."""
        return self.read(self.names.index(name))

    def with_column(self, name: str, column: Column) -> "Table":
        """The table with one more column, last."""
        last = len(self.names)
        return self._replace(names=(*self.names, name), read=lambda at: column if at == last else self.read(at))

    def take(self, rows: Array) -> "Table":
        """The table with only the rows at these positions."""

        def read(position: int) -> Column:
            column = self.read(position)
            if isinstance(column, Labels):
                return column._replace(codes=column.codes[rows])
            return Tallies(column.matrix[rows]) if isinstance(column, Tallies) else column[rows]

        matrix = None if self.matrix is None else self.matrix[:, rows]
        return self._replace(n_rows=len(rows), read=read, matrix=matrix)


def read_table(data: Any) -> Table:
    """Open a pandas, Polars or Arrow table, a 2-D array, a dict of columns or a list of rows."""
    if isinstance(data, Table):
        return data
    if type(data) is np.ndarray and data.dtype.names is None:
        return _from_array(data)
    if _is_instance(data, "pandas", "DataFrame"):
        return _from_pandas(data)
    if is_sparse(data):  # before dicts, since a DOK matrix is one
        raise InvalidTypeError(
            "Only BayesNetClassifier('multinomial') takes sparse input, which it reads as counts. "
            "Use that, or make the matrix dense with .toarray()."
        )
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_columns({name: data[name] for name in data.dtype.names})
    if (
        isinstance(data, list | tuple)
        and data
        and all(isinstance(row, Mapping) for row in data)
        and not is_chunks(data)
    ):
        names = dict.fromkeys(name for row in data for name in row)
        return _from_columns({name: [row.get(name) for row in data] for name in names})
    if is_dask(data) or is_chunks(data):
        kind = "Dask data" if is_dask(data) else "chunks"
        raise InvalidTypeError(
            f"This call needs one table in memory, not {kind}. Pass one part at a time, or join them."
        )
    if _is_instance(data, "pyarrow", "Table", "RecordBatch"):  # narwhals takes no batch, nor repeated names
        return _from_columns(dict(zip(_checked_names(data.schema.names), data.columns, strict=True)))
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _from_columns(frame.to_dict())
    if isinstance(frame, nw.LazyFrame):
        raise InvalidTypeError("This call needs the rows in memory. Collect or compute the lazy frame first.")
    return _from_array(_as_array(data))


def split_off(table: Table, name: Any) -> tuple[Table, Any]:
    """If `name` is a column's, the table without that column, and the column. Else both as they are."""
    if not isinstance(name, str):
        return table, name
    if name not in table.names:
        raise unknown("The table", "column", name, table.names)
    at = table.names.index(name)
    names, matrix = table.names[:at] + table.names[at + 1 :], None if table.matrix is None else table.matrix[:at]
    rest = table._replace(names=names, read=lambda place: table.read(place + (place >= at)), matrix=matrix)
    return rest, table.read(at)


def is_dask(data: Any) -> bool:
    """Whether this is one of Dask's lazy collections."""
    return hasattr(type(data), "__dask_graph__")


def is_chunks(data: Any) -> bool:
    """Whether this is an iterable of tables, and not one table."""
    if not isinstance(data, list | tuple):
        return isinstance(data, Iterable) and not hasattr(data, "__len__") and not hasattr(data, "columns")
    first = data[0] if data else None
    first = first[0] if isinstance(first, tuple) and len(first) == 2 else first
    if isinstance(first, Mapping):
        return any(np.ndim(cells) for cells in first.values())
    return len(getattr(first, "shape", ())) == 2


def read_column(name: str, cells: Any) -> Column:
    """One column, from a series, an array or a list."""
    if isinstance(cells, Labels):
        return cells
    if _is_instance(cells, "pandas", "Series", "Index", "Categorical", "api.extensions.ExtensionArray"):
        return _from_series(name, cells)
    if is_sparse(cells):
        return Tallies(cells.tocsr())
    if not isinstance(cells, np.ndarray | list | tuple):
        import narwhals as nw

        if _is_instance(cells, "pyarrow", "Array"):
            cells = sys.modules["pyarrow"].chunked_array([cells])
        series = nw.from_native(cells, allow_series=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_narwhals(name, series)
    array = _as_array(cells)
    if array.ndim == 2 and array.dtype.kind in "biuf":
        return Tallies(array)
    if array.ndim != 1:
        raise InvalidValueError(f"Column {name!r} must be a flat list of cells, but has shape {array.shape}.")
    if array.dtype.kind in "iuf":
        return array
    if array.dtype.kind == "b":
        return Labels(array.astype(np.int8), [False, True])
    if array.dtype.kind in "mM":
        raise dates_error(name)
    return _numbers_or_labels(name, array)


def factorize(name: str, cells: Any) -> Labels:
    """The distinct values of a column, and each row's place among them."""
    import pandas as pd

    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        raise InvalidTypeError(
            f"Column {name!r} holds a cell that cannot be a state ({error}): "
            "each argument must be a string, a number or a boolean."
        ) from None
    return Labels(codes, [plain(label) for label in distinct.tolist()])


def is_number(label: State) -> bool:
    """Whether a label is a real number. A boolean is not."""
    return isinstance(label, numbers.Real | Decimal) and not isinstance(label, bool)


def as_numbers(column: Labels) -> Array:
    """A column whose labels are all numbers, as floats."""
    return np.array([*map(float, column.labels), np.nan]).take(column.codes)


def is_sparse(data: Any) -> bool:
    """Whether this is a SciPy sparse matrix."""
    return _is_instance(data, "scipy.sparse", "sparray", "spmatrix")


def dates_error(name: str) -> InvalidTypeError:
    """The refusal of a column of dates."""
    return InvalidTypeError(
        f"Column {name!r} holds dates or times. Drop it, or turn it into a number or a category such as the month."
    )


@lru_cache(maxsize=16)
def array_names(width: int) -> tuple[str, ...]:
    """The names of an array's columns."""
    return tuple(f"x{position}" for position in range(width))


def _is_instance(value: Any, module: str, *classes: str) -> bool:
    # A library that was never imported cannot have made the value, so it need not be loaded.
    return module in sys.modules and isinstance(value, attrgetter(*classes)(sys.modules[module]))


def _as_array(cells: Any) -> Array:
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(cells), np.array(None), cells.data)
    try:
        array = np.asarray(cells)
    except ValueError:
        raise InvalidValueError("The rows differ in length. Give every row one cell a column.") from None
    # NumPy turns a list of text and numbers, NaN among them, into text.
    return np.array(cells, object) if array.dtype.kind in "US" and array is not cells else array


def _checked_names(labels: Sequence[Any]) -> tuple[str, ...]:
    names = tuple(labels)
    if not {str}.issuperset(map(type, names)):
        names = tuple(f"x{label}" if isinstance(label, numbers.Integral) else str(label) for label in names)
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InvalidValueError(f"More than one column is named {listing(repeated)}. Rename or drop the copies.")
    return names


def _from_array(array: Array) -> Table:
    if array.ndim == 0:
        raise InvalidTypeError(
            f"Expected a table (a data frame, a 2-D array or a dict of columns), not a {type(array.item()).__name__}."
        )
    if array.ndim != 2:
        raise InvalidValueError(
            f"Expected a table of rows x columns, but got an array of shape {array.shape}. Reshape your data: "
            "array.reshape(1, -1) or frame.iloc[[i]] for one row, array.reshape(-1, 1) for one column."
        )
    names = array_names(array.shape[1])
    matrix = array.T if array.dtype.kind in "iuf" else None
    return Table(
        names, len(array), lambda at: read_column(names[at], array[:, at]), matrix, named=False, labelled=False
    )


def _from_pandas(frame: Any) -> Table:
    labels = frame.columns.tolist()
    names = _checked_names(labels)
    dtypes = frame.dtypes.tolist()
    uniform = dtypes and all(isinstance(dtype, np.dtype) and dtype == dtypes[0] for dtype in dtypes)
    matrix = frame.to_numpy().T if uniform and dtypes[0].kind in "iuf" else None
    named = labels != list(range(len(labels)))
    return Table(names, len(frame), lambda at: _from_series(names[at], frame[labels[at]]), matrix, named)


def _from_columns(columns: Mapping[Any, Any]) -> Table:
    names, cells = _checked_names(list(columns)), list(columns.values())
    lengths = {}
    for name, column in zip(names, cells, strict=True):
        if isinstance(column, str | Mapping) or not hasattr(column, "__len__"):
            raise InvalidTypeError(f"Column {name!r} must be a list of cells. For one row, write [{column!r}].")
        lengths[column.shape[0] if is_sparse(column) else len(column)] = name
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise InvalidValueError(f"The columns differ in length: {found}.")
    return Table(names, next(iter(lengths), 0), lambda at: read_column(names[at], cells[at]))


def _from_series(name: str, series: Any) -> Column:
    cells = getattr(series, "array", series)
    dtype = series.dtype
    if dtype.name == "category":
        return Labels(cells.codes, dtype.categories.tolist(), declared=True, categorical=True)
    if isinstance(dtype, np.dtype):
        return read_column(name, np.asarray(cells))
    if dtype.kind in "mM":
        raise dates_error(name)
    if dtype.name.startswith("dictionary<"):
        return read_column(name, cells.__arrow_array__())
    if dtype.kind == "f":
        return np.asarray(cells.to_numpy(float, na_value=np.nan))
    return _numbers_or_labels(name, cells)


def _from_narwhals(name: str, series: Any) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_temporal():
        raise dates_error(name)
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        # NumPy would hold these as floats, in which large integers merge.
        as_floats = dtype.is_integer() and (dtype in (nw.Int128, nw.UInt128) or 0 < series.null_count() < len(series))
        large = as_floats and (dtype in (nw.Int128, nw.UInt128) or max(series.max(), -series.min()) > 2**53)
        return read_column(name, np.array(series.to_list(), object) if large else series.to_numpy())
    native = series.to_native()
    if series.implementation.is_pyarrow():
        encoded = native.dictionary_encode().combine_chunks()
        codes, declared = encoded.indices.cast("int32").fill_null(-1).to_numpy(), dtype != nw.String
        return Labels(codes, encoded.dictionary.to_pylist(), declared, declared)
    # A Polars Categorical shares its categories with other columns, so only an Enum declares states.
    declared = dtype == nw.Enum
    if not declared and len(series) < 10_000:  # each Polars call costs as much as hashing this many cells
        return factorize(name, np.array(series.to_list(), object))._replace(categorical=dtype != nw.String)
    labels = list(dtype.categories) if declared else series.unique().drop_nulls().to_list()
    physical = series.cast(nw.Enum(labels)).to_native().to_physical()
    codes = nw.from_native(physical, series_only=True).cast(nw.Int32).fill_null(-1).to_numpy()
    return Labels(codes, labels, declared, dtype != nw.String)


def _numbers_or_labels(name: str, cells: Any) -> Column:
    column = factorize(name, cells)
    kinds = set(map(type, column.labels))
    if kinds <= {str, bool}:
        return column
    if complex in kinds:
        raise InvalidTypeError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if any(issubclass(kind, datetime.date | datetime.time | datetime.timedelta) for kind in kinds):
        raise dates_error(name)
    # Integers past 2**53 would merge as floats.
    exact = all(is_number(label) and not (type(label) is int and 2**53 < abs(label) < 2**64) for label in column.labels)
    return as_numbers(column) if exact else column
