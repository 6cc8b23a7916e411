"""Statistics that grow batch by batch. The first values fix each column's type; its states may still grow."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pgmkit.data.dataset import Dataset
from pgmkit.data.encode import Cells, Encoder, used_labels
from pgmkit.data.hygiene import MANY, check_peaks, check_text
from pgmkit.data.infer import Typing, check_columns, has_small_span, infer
from pgmkit.data.source import Summary, united
from pgmkit.data.table import Labels, Table, read_table, split_off
from pgmkit.data.weights import faded, weighted_rows
from pgmkit.errors import EmptyTableError, InvalidValueError, listing, unknown
from pgmkit.variable import Array, State, Variable, sorted_states

_WAITING_CELLS = 1 << 18  # small batches wait until they fill this, since merging costs more than counting


class _Reader:
    """Encodes the batches that have these columns, while the variables stay as they are."""

    def __init__(self, summary: Summary, typing: Typing, names: tuple[str, ...]) -> None:
        check_columns(summary.variables, names)
        self.names, self.encoder = names, Encoder(summary.variables.values(), names)
        self.untyped = [name for name in summary.empty if name not in typing.continuous]


class Stream(NamedTuple):
    """A summary, and the rows that wait to join it. It never changes: `add` and `settled` return a new one."""

    summary: Summary
    typing: Typing
    half_life: float | None = None
    waiting: tuple[Dataset, ...] = ()
    reader: _Reader | None = None

    def settled(self) -> "Stream":
        """The stream whose summary has all rows so far."""
        if not self.waiting:
            return self
        return self._replace(summary=self.summary + self.summary.like(_joined(self.waiting)), waiting=())

    def widened(self, variables: Mapping[str, Variable]) -> "Stream":
        """The stream in which these variables have gained states, or their first type."""
        summary = self.settled().summary
        return Stream(summary.widened({**summary.variables, **variables}), self.typing, self.half_life)

    def add(self, table: Table, weights: Any = None) -> "Stream":
        """The stream after one more batch."""
        stream = self
        if self.half_life is not None:
            weights, stream = faded(weights, table.n_rows, self.half_life), self.settled()
            stream = stream._replace(summary=stream.summary * 0.5 ** (table.n_rows / self.half_life))
        table, weights = weighted_rows(table, weights, allow_zeros=True)
        return stream._with_rows(table, weights) if table.n_rows else stream

    def _with_rows(self, table: Table, weights: Array | None) -> "Stream":
        stream, reader = self, self.reader
        if reader is None or reader.names != table.names:
            stream = self.settled()
            reader = _Reader(stream.summary, self.typing, table.names)
        typed = {name: variable for name in reader.untyped if (variable := stream._first_type(name, table))}
        if any(variable.discrete for variable in typed.values()):
            return stream.widened(typed)._with_rows(table, weights)
        unseen: dict[str, list[State]] = {}
        cells = reader.encoder(table, unseen)
        if unseen:
            grown = {name: stream._grown(name, labels, table) for name, labels in unseen.items()}
            return stream.widened(grown)._with_rows(table, weights)
        batch = Dataset.encoded(reader.encoder.schema, cells, weights).without_empty_rows()
        check_peaks(batch.schema.continuous, cells.values)
        return stream._replace(reader=None if typed else reader)._queued(batch) if batch.n_rows else stream

    def _queued(self, batch: Dataset) -> "Stream":
        stream = self._replace(waiting=(*self.waiting, batch))
        cells = len(batch.names) * sum([part.n_rows + 64 for part in stream.waiting])
        if cells > _WAITING_CELLS or batch.schema.tallied or len(stream.waiting) > 256:
            return stream.settled()
        # The values may be a view of the caller's array, which may be filled again.
        batch.cells = batch.cells._replace(values=batch.cells.values.copy(order="K"))
        batch.weights = None if batch.weights is None else batch.weights.copy()
        return stream

    @property
    def _rows_so_far(self) -> float:
        """The number of rows; infinity if weights or forgetting hide it."""
        total = float(self.summary.total_weight + sum(part.total_weight for part in self.waiting))
        return total if total.is_integer() and self.half_life is None else float("inf")

    def _first_type(self, name: str, table: Table) -> Variable | None:
        """The variable of a column that has been empty so far, unless it still is."""
        target = name if self.typing.prefers_discrete(name, self.summary.variables) else None
        typing = self.typing._replace(dag=None, target=target)
        data = Dataset.encoded(*infer(table, [name], typing))
        if data.missing(name).all():
            return None
        check_first_batch(data, table, typing)
        return data.variables[name]

    def _grown(self, name: str, labels: list[State], table: Table) -> Variable:
        """A variable with states that arrive late, unless they contradict its type."""
        variables, column = self.summary.variables, table.column(name)
        old = variables[name]
        if self.typing.discrete.get(name) is not None:
            raise unknown(repr(name), "state", labels[0], old.states)
        if isinstance(column, Labels) and column.declared:
            used = {*old.states, *used_labels(column)}
            return united(old, Variable(name, [s for s in column.labels if name != self.typing.target or s in used]))
        new = united(old, Variable(name, sorted_states(labels)))
        was_small = self.typing.guessed(name, variables, table) and has_small_span(old.states)
        kinds = set(map(type, old.states))
        misfit = set(map(type, labels)) - {bool} if kinds == {bool} else kinds == {int} and float in map(type, labels)
        if name not in self.typing.discrete and (misfit or (was_small and not has_small_span(new.states))):
            raise InvalidValueError(
                f"Column {name!r} was taken as discrete, with states {listing(old.states)}, but this batch has "
                f"{listing(labels, 5)}. Start again with continuous=[{name!r}], or if these are states too, "
                f"pass discrete=[{name!r}]."
            )
        if name not in self.typing.discrete and name != self.typing.target and isinstance(labels[0], str):
            check_text(name, list(new.states), self._rows_so_far + table.n_rows)
        return new


def check_first_batch(data: Dataset, table: Table, typing: Typing) -> None:
    """Refuse to guess types from too few rows."""
    few = [name for name in data.schema.discrete if data.n_rows - np.count_nonzero(data.missing(name)) <= MANY]
    if unclear := [name for name in few if typing.guessed(name, data.variables, table)]:
        raise InvalidValueError(
            f"The first batch has too few values to tell whether the whole numbers in {listing(unclear)} are "
            f"states or quantities. Say so with discrete= or continuous=, or start with more than {MANY} rows."
        )


def no_chunks() -> InvalidValueError:
    """The refusal of chunks that hold no row."""
    return InvalidValueError("The chunks hold no rows. An iterator can be read only once; make it again.")


def chunk_tables(chunks: Iterable[Any], weights: Any) -> Iterator[tuple[Table, Any]]:
    """Each chunk as a table and its weights, given the name of their column, if any."""
    if weights is not None and not isinstance(weights, str):
        raise InvalidValueError("With chunks, put the weights in a column of each chunk and give its name.")
    for chunk in chunks:
        yield split_off(read_table(chunk), weights)


def summarise_chunks(
    chunks: Iterable[Any], weights: Any, summarise: Callable[[Dataset], Summary], **types: Any
) -> Summary:
    """One pass over the chunks, holding one at a time."""
    stream = None
    for table, own in chunk_tables(chunks, weights):
        if stream is not None:
            stream = stream.add(table, own)
            continue
        with suppress(EmptyTableError):
            first, typing = Dataset(table, weights=own, **types).for_gaussians(), Typing.of(table.names, **types)
            stream = Stream(summarise(first), typing)
            check_first_batch(first, table, typing)
    if stream is None:
        raise no_chunks()
    return stream.settled().summary


def _joined(parts: tuple[Dataset, ...]) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    codes = np.concatenate([part.cells.codes for part in parts], axis=1)
    values = np.concatenate([part.cells.values.T for part in parts]).T
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([np.ones(part.n_rows) if part.weights is None else part.weights for part in parts])
    return Dataset.encoded(parts[0].schema, Cells(codes, values), weights)
