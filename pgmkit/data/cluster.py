"""Dask DataFrames. Workers turn partitions into types, statistics or predictions; no row reaches the client."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from pgmkit.data.dataset import Dataset
from pgmkit.data.encode import Cells, Encoder, Schema, used_labels
from pgmkit.data.hygiene import check_text
from pgmkit.data.infer import Typing, has_small_span, infer
from pgmkit.data.source import Summary, united
from pgmkit.data.table import Labels, Table, is_dask, read_table, split_off
from pgmkit.data.weights import most_copies, weighted_rows
from pgmkit.errors import InvalidTypeError, InvalidValueError
from pgmkit.variable import Array, Variable

_FAN_IN = 8
_WEIGHTS = "pgmkit weights"


class _Vote(NamedTuple):
    """The type that some partitions give a column.

    Attributes:
        guessed: Whether it has whole numbers that were not declared to be states.
        preferred: Whether it has a discrete child in those partitions.
        text_cells: The cells of a text column that was not declared discrete.
    """

    variable: Variable
    guessed: bool = False
    preferred: bool = False
    text_cells: float = 0


def summarise_partitions(frame: Any, weights: Any, summarise: Callable[[Dataset], Summary], **types: Any) -> Summary:
    """Two passes: one gives each column the type that it would get in memory, and one merges statistics."""
    import dask

    if weights is not None and not isinstance(weights, str):
        frame, weights = with_column(frame, _WEIGHTS, weights), _WEIGHTS
    names = split_off(open_meta(frame), weights)[0].names
    typing = Typing.of(names, **types)
    names = typing.wanted(names)
    if typing.dag is not None:
        labels = dict(zip(open_meta(frame).names, frame.columns, strict=True))
        frame = frame[[labels[name] for name in (*names, *([weights] if weights else []))]]  # so that less is read
    parts = frame.to_delayed()
    votes = _reduced(
        [dask.delayed(_votes)(part, weights, dask.delayed(typing, traverse=False)) for part in parts], _agree
    )
    if not votes:
        raise InvalidValueError("The table is empty: no partition has a filled row of positive weight.")
    for name, vote in votes.items():
        if vote.text_cells:
            check_text(name, list(vote.variable.states), vote.text_cells)
    variables = {name: votes[name].variable if name in votes else Variable(name) for name in names}
    for name in reversed(typing.dag.topological_order()) if typing.dag else ():
        # A child may be discrete in each partition, and yet continuous in all together.
        wide = name in votes and votes[name].guessed and not has_small_span(variables[name].states)
        if wide and not typing.prefers_discrete(name, variables):
            variables[name] = Variable(name)
    schema = Schema(variables.values())
    gaps = Cells(np.full((len(schema.discrete), 1), -1, schema.code_type), np.full((len(schema.continuous), 1), np.nan))
    blank = dask.delayed(summarise(Dataset.encoded(schema, gaps)) * 0, traverse=False)
    summary: Summary = _reduced([dask.delayed(_statistics)(part, weights, blank) for part in parts], add)
    return summary


def by_partition(answer: Callable[[Any], Array], frame: Any, dtype: Any, header: Any = None) -> Array:
    """`answer` for each partition, as a lazy Dask Series, or with a `header` a DataFrame, on the same index."""
    open_meta(frame)
    meta = _labelled(np.empty((0,) if header is None else (0, len(header))), frame._meta, dtype, header)
    lazy: Array = frame.map_partitions(lambda part: _labelled(answer(part), part, dtype, header), meta=meta)
    return lazy


def _labelled(values: Array, partition: Any, dtype: Any, header: Any) -> Any:
    import pandas as pd

    if header is None:
        return pd.Series(values, partition.index, object if np.dtype(dtype).kind == "U" else dtype)
    return pd.DataFrame(values, partition.index, list(header), dtype)


def open_meta(frame: Any) -> Table:
    """A Dask DataFrame's columns, with no rows."""
    if not hasattr(frame, "columns"):
        raise InvalidTypeError(
            f"Of Dask's collections only a DataFrame can be used here, not a {type(frame).__name__}. "
            "Convert an array with dask.dataframe.from_dask_array."
        )
    return read_table(frame._meta)


def with_column(frame: Any, name: str, column: Any) -> Any:
    """A Dask DataFrame with one more column."""
    if not is_dask(column) or column.ndim != 1:
        raise InvalidTypeError("With a Dask DataFrame, give labels and weights as Dask Series or as column names.")
    return frame.assign(**{name: column})


def _reduced(parts: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    import dask

    while len(parts) > 1:
        parts = [dask.delayed(reduce)(merge, parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
    return parts[0].compute()


def _weighted(partition: Any, column: str | None) -> tuple[Table, Array | None]:
    return weighted_rows(*split_off(read_table(partition), column), allow_zeros=True)


def _votes(partition: Any, column: str | None, typing: Typing) -> dict[str, _Vote]:
    table, weights = _weighted(partition, column)
    if not table.n_rows:
        return {}
    copies = most_copies(weights)
    data = Dataset.encoded(*infer(table, table.names, typing, copies))
    empty = [name for name in data.schema.continuous if name not in typing.continuous and data.missing(name).all()]
    if empty and typing.dag is not None:  # they may be discrete elsewhere, and their parents with them
        typing = typing._replace(discrete={**typing.discrete, **dict.fromkeys(empty, (0,))})
        data = Dataset.encoded(*infer(table, table.names, typing, copies))
    votes = {}
    for name, variable in data.variables.items():
        if name in empty:
            continue
        if name == typing.target and variable.discrete:  # a class must occur, even if it is declared
            used = used_labels(Labels(data.column(name), list(variable.states)))
            variable = Variable(name, used) if used else Variable(name)
        if variable.discrete or not data.missing(name).all():
            undeclared = name not in typing.discrete and name != typing.target
            text = undeclared and variable.discrete and isinstance(variable.states[0], str)
            text = text and not getattr(table.column(name), "categorical", False)
            cells = float(np.count_nonzero(~data.missing(name)) + copies - 1) if text else 0
            guessed = typing._replace(dag=None).guessed(name, data.variables, table)
            votes[name] = _Vote(variable, guessed, typing.prefers_discrete(name, data.variables), cells)
    return votes


def _agree(first: dict[str, _Vote], second: dict[str, _Vote]) -> dict[str, _Vote]:
    votes = first | second
    for name in first.keys() & second.keys():
        pair = first[name], second[name]
        numeric = all(set(map(type, vote.variable.states)) <= {int} for vote in pair)
        if numeric and any(vote.variable.continuous for vote in pair):
            votes[name] = _Vote(Variable(name))
            continue
        variable, guessed = united(pair[0].variable, pair[1].variable), pair[0].guessed and pair[1].guessed
        preferred = pair[0].preferred and pair[1].preferred
        variable = Variable(name) if guessed and not preferred and not has_small_span(variable.states) else variable
        votes[name] = _Vote(variable, guessed, preferred, pair[0].text_cells + pair[1].text_cells)
    return votes


def _statistics(partition: Any, column: str | None, blank: Summary) -> Summary:
    table, weights = _weighted(partition, column)
    encoder = Encoder(blank.variables.values(), table.names)
    data = Dataset.encoded(encoder.schema, encoder(table), weights).without_empty_rows()
    return blank.like(data) if data.n_rows else blank
