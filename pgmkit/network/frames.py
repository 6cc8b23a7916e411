"""Tables into a network, and pandas frames out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmkit.cpd.base import labelled_index
from pgmkit.data import Dataset
from pgmkit.data.encode import Encoder
from pgmkit.data.table import Table, read_table
from pgmkit.errors import InvalidValueError, listing, warn
from pgmkit.inference.model import Model
from pgmkit.variable import Array, Variable


def encode_table(model: Model, data: Any, ignored: str | None = None) -> Dataset:
    """A table's columns that are the model's variables, but for the `ignored` one."""
    table = data.to_table() if isinstance(data, Dataset) else read_table(data)

    def build() -> tuple[Encoder, list[str], list[str]]:
        variables = [variable for variable in model.variables if variable.name != ignored]
        encoder = Encoder(variables, table.names)
        absent = [variable.name for variable in variables if variable.name not in encoder.schema.variables]
        return encoder, absent, [name for name in table.names if name not in model.ids]

    encoder, absent, extra = model.cache.get((table.names, ignored), build)
    if absent and extra:
        if not table.named and not encoder.schema.names:
            raise InvalidValueError(
                f"Columns match nodes by name, and an array's are x0, x1, ... Give a table with {listing(absent)}."
            )
        warn(
            f"The table lacks {listing(absent)}, which is summed out, and has {listing(extra)}, "
            "which is ignored. Is a name misspelt?"
        )
    return Dataset.encoded(encoder.schema, encoder(table))


def index_of(data: Any) -> Any:
    """A pandas frame's index, or None for any other table."""
    return data.index if hasattr(data, "iloc") else None


def to_frame(model: Model, columns: Mapping[int, Array]) -> Any:
    """Codes and values as a DataFrame, with a categorical column for each discrete variable and none for counts."""
    import pandas as pd

    shown = [(v, variable) for v, variable in enumerate(model.variables) if not variable.terms]
    return pd.DataFrame({variable.name: _labelled(variable, columns[v]) for v, variable in shown}, copy=False)


def posterior_frame(variable: Variable, posterior: Array, index: Any) -> Any:
    """One variable's posterior (states x rows, or mean and variance x rows) as a DataFrame."""
    import pandas as pd

    header = labelled_index([variable]) if variable.discrete else ["mean", "variance"]
    return pd.DataFrame(posterior.T, index, header, copy=True)


def filled_frame(data: Any, filled: Mapping[Variable, Array]) -> Any:
    """A copy of a table as a DataFrame, with these variables' columns replaced."""
    import narwhals as nw
    import pandas as pd

    table: Table = read_table(data)
    if isinstance(data, pd.DataFrame):
        frame = data.copy()
    else:
        native = nw.from_native(data, pass_through=True)
        columns = native.to_dict(as_series=False) if isinstance(native, nw.DataFrame) else data
        columns = columns.to_pydict() if hasattr(columns, "to_pydict") else columns
        if isinstance(columns, Mapping):  # by position, as they were read, not aligned by a Series' index
            columns = {name: getattr(cells, "array", cells) for name, cells in columns.items()}
        frame = pd.DataFrame(columns, copy=True)
        frame.columns = list(table.names)
    for variable, column in filled.items():
        position = table.names.index(variable.name)
        old, new = frame.iloc[:, position], pd.Series(_labelled(variable, column), frame.index)
        if isinstance(old.dtype, pd.CategoricalDtype) and variable.discrete:
            added = [state for state in new.unique() if state not in old.cat.categories]
            new = new.cat.set_categories([*old.cat.categories, *added], ordered=old.cat.ordered)
        elif variable.discrete:
            new = new.astype(old.dtype if old.notna().any() else new.cat.categories.dtype)
        frame.isetitem(position, new)
    return frame


def _labelled(variable: Variable, column: Array) -> Any:
    import pandas as pd

    if not variable.discrete:
        return np.asarray(column, float)
    dtype = pd.CategoricalDtype(pd.Index(variable.states, tupleize_cols=False))
    return pd.Categorical.from_codes(column, dtype=dtype, validate=False)
