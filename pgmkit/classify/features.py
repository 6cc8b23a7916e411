"""The columns of later tables into the features that were fitted."""

from collections.abc import Iterable
from typing import Any

from pgmkit.classify.counts import as_one_column, read_counts
from pgmkit.data import Dataset
from pgmkit.data.discretise import Discretisation
from pgmkit.data.encode import Encoder
from pgmkit.data.table import Table, array_names, read_table
from pgmkit.errors import InvalidValueError, listing, suggestion, warn
from pgmkit.variable import State, Variable


class Features:
    """The columns that a classifier was fitted on, and the variables among them that it reads.

    Attributes:
        discretisation: Applied to each table before it is encoded as `variables`.
        counts: The one variable whose terms are all the columns, if there is one.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        named: bool,
        variables: Iterable[Variable] = (),
        required: Iterable[str] = (),
        discretisation: Discretisation | None = None,
        counts: str | None = None,
    ) -> None:
        self.discretisation, self.counts = discretisation or Discretisation(), counts
        self.names, self.named = names, named
        self.variables, self.required = tuple(variables), tuple(required)
        self._last: tuple[tuple[str, ...], Encoder] | None = None

    def reading(self, variables: tuple[Variable, ...], required: tuple[str, ...]) -> "Features":
        """The same columns, of which these are read and these required."""
        if (variables, required) == (self.variables, self.required):
            return self  # with its encoder
        return Features(self.names, self.named, variables, required, self.discretisation, self.counts)

    def read(self, X: Any, owner: str) -> Dataset:
        """Any table as the fitted variables."""
        return self.encode(self.prepared(read_table(X) if self.counts is None else read_counts(X), owner))

    def prepared(self, table: Table, owner: str) -> Table:
        """A table whose columns are the networks' nodes."""
        if self.counts is not None:
            return as_one_column(self.matched(table, owner), self.counts, self.names)
        return self.discretisation.table(self.matched(table, owner))

    def matched(self, table: Table, owner: str) -> Table:
        """The table under the fitted names: by name where both sides have names, else by position."""
        if (table.named and self.named) or (table.labelled and self._are_in(table)):
            if table.names != self.names and (absent := sorted(set(self.required).difference(table.names))):
                raise InvalidValueError(
                    f"X lacks {listing(absent)}, which {owner} was fitted on."
                    f"{suggestion(absent[0], set(table.names).difference(self.names))} "
                    "If the values are unknown, add the column and fill it with None."
                )
            return table
        if len(table.names) != len(self.names):
            raise InvalidValueError(
                f"X has {len(table.names)} features, but {owner} is expecting {len(self.names)} features as input."
            )
        if table.named and self.names == array_names(len(self.names)):
            warn(f"{owner} was fitted on an array, so the columns of X are taken by position, not by name.")
        return table if table.names is self.names else table._replace(names=self.names)

    def _are_in(self, table: Table) -> bool:
        fits = table.named or len(table.names) == len(self.names)
        return fits and set(table.names).issuperset(self.required)

    def encode(self, table: Table) -> Dataset:
        """A matched table as the fitted variables. An unseen state becomes a gap, with one warning."""
        last = self._last
        if last is None or last[0] != table.names:
            last = self._last = table.names, Encoder(self.variables, table.names)
        unseen: dict[str, list[State]] = {}
        cells = last[1](table, unseen)
        if unseen:
            found = "; ".join(f"{name!r} has {listing(labels, 5)}" for name, labels in unseen.items())
            warn(f"Values that were not seen in fitting are treated as missing: {found}.")
        return Dataset.encoded(last[1].schema, cells)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_last": None}
