"""A classifier's batches and chunks, which all become one merged summary."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pgmkit.classify.ensemble import Ensemble
from pgmkit.classify.fitted import Fitted
from pgmkit.classify.recipe import Recipe
from pgmkit.classify.training import class_column
from pgmkit.data import Summary
from pgmkit.data.encode import to_labels
from pgmkit.data.source import united
from pgmkit.data.stream import Stream, no_chunks
from pgmkit.data.table import Table, split_off
from pgmkit.errors import EmptyTableError, InvalidValueError, listing, warn
from pgmkit.variable import State, Variable, sorted_states


@dataclass(eq=False)
class Batches:
    """The last fit, if any, and the rows since. `add` returns new batches, so one that fails changes nothing.

    Attributes:
        stream: The statistics of all rows; None until a batch follows a fit.
        pending: How to fit the networks again when they are next needed; None while they are up to date.
    """

    last: Any
    stream: Stream | None = None
    pending: Recipe | None = None

    def add(self, recipe: Recipe, X: Any, y: Any, weights: Any, classes: tuple[State, ...] = ()) -> "Batches":
        """These batches and one more."""
        if recipe.method is not None:
            raise InvalidValueError("EM reads the rows many times, so it needs one table in memory. Use fit.")
        if self.last is None:
            return Batches(recipe.fit(X, y, weights, first_batch=True, classes=classes))
        table, y, weights = recipe.open(X, y, weights)
        table, target = self.last.features.prepared(table, recipe.owner), self.last.target
        table = split_off(table, target.name)[0] if target.name in table.names else table
        typing = recipe.typing(self.last.features.names, target.name)
        stream = self.stream or Stream(_seen(self.last), typing)
        stream = stream._replace(typing=typing, half_life=recipe.half_life)
        before = stream.summary.variables
        if new := set(classes).difference(target.states):
            stream = stream.widened({target.name: united(target, Variable(target.name, sorted_states(new)))})
        if recipe.gaps == "state":
            _check_no_late_gaps(table, stream.summary)
        stream = stream.add(table.with_column(target.name, class_column(y, target.name, table.n_rows)), weights)
        # Fitting waits only where it has worked before on the same variables, so that faults show at their batch.
        if self.stream is not None and stream.reader is not None and stream.summary.variables == before:
            return Batches(self.last, stream, recipe)
        stream = stream.settled()
        return Batches(_refitted(self.last, recipe, stream.summary), stream)

    def fitted(self) -> Fitted:
        """The fit to all rows so far."""
        if (recipe := self.pending) is not None and self.stream is not None:
            stream = self.stream.settled()
            self.last = _refitted(self.last, recipe, stream.summary)
            self.stream, self.pending = stream, None
        last: Fitted = self.last
        return last


def fit_chunks(recipe: Recipe, chunks: Iterable[Any], y: Any, weights: Any) -> Fitted:
    """Fit from the start, one chunk at a time."""
    if not all(column is None or isinstance(column, str) for column in (y, weights)):
        raise InvalidValueError("With chunks, give the names of the columns that hold the labels and the weights.")
    batches = Batches(None)
    for chunk in chunks:
        X, labels = chunk if y is None and isinstance(chunk, tuple) and len(chunk) == 2 else (chunk, y)
        with suppress(EmptyTableError):
            batches = batches.add(recipe, X, labels, weights)
    if batches.last is None:
        raise no_chunks()
    return batches.fitted()


def _seen(fitted: Fitted) -> Summary:
    """The statistics of a classifier that was just fitted or loaded."""
    _, networks, summary = fitted.model
    tables = {scope: table for net in networks for scope, table in net.statistics.tables.items()}
    return summary or Summary(networks[0].statistics.variables.values(), tables, networks[0].statistics.total_weight)


def _refitted(last: Fitted, recipe: Recipe, summary: Summary) -> Fitted:
    target, networks, learns_from = last.model
    if learns_from is not None:
        model = Ensemble(target, recipe.learn(summary, target), summary)
    else:
        _warn_of_stranded(networks, summary, target)
        model = Ensemble(target, recipe.estimate([net.dag for net in networks], summary, target))
    return model.fitted(last.features, last.classes)


def _warn_of_stranded(networks: list[Any], summary: Summary, target: str) -> None:
    """A kept graph has no arcs for the features that were constant when it was learned."""
    linked = {node for net in networks for arc in net.dag.arcs for node in arc}
    alone = [(name,) for name in networks[0] if name != target and name not in linked]
    if alone and (woken := networks[0].statistics.summarise(alone).constant - summary.summarise(alone).constant):
        warn(
            f"{listing(sorted(woken))} had one value when the graph was learned, and stays unconnected since the graph "
            "is kept. To use it, fit again, or start with partial_fit and a template such as 'tan'."
        )


def _check_no_late_gaps(table: Table, summary: Summary) -> None:
    """With gaps as a state, those that remain are in columns that have no such state."""
    read = set(summary.variables).difference(summary.empty)
    columns = ((name, to_labels(name, table.read(at))) for at, name in enumerate(table.names) if name in read)
    if late := [name for name, column in columns if (column.codes < 0).any()]:
        raise InvalidValueError(
            f"{listing(late)} had no gaps in the first batch, so it has no state for them. Start with a batch "
            "that has such a gap, or use gaps='marginalise'."
        )
