"""A row of counts, such as a document's words."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from pgmkit.cpd.base import CPD, by_configuration, frozen, scope_of
from pgmkit.cpd.priors import TablePrior, normalised
from pgmkit.cpd.tabular import checked_rows
from pgmkit.data import Summary
from pgmkit.data.table import is_sparse
from pgmkit.errors import InvalidValueError
from pgmkit.variable import Array, Rng, Variable

_FEW = 3  # up to so many configurations, SciPy multiplies faster by one vector at a time


class MultinomialCPD(CPD):
    """The probability of each term, for each configuration of the discrete parents.

    A row's length is not modelled: its density is that of its terms in one fixed order. The column is a
    dense or sparse matrix of rows x terms, and is never made dense.

    Args:
        name: The variable's name.
        terms: The names of what is counted.
        table: As for a `TabularCPD`, with one probability a term.
        parents: CPDs or Variables.
    """

    prior_type = TablePrior

    def __init__(self, name: str, terms: Iterable[str], table: Any, parents: Iterable[CPD | Variable] = ()) -> None:
        super().__init__(Variable(name, terms=terms), parents)
        what = f"The table of {name!r}"
        array = by_configuration(what, table, self._parents, (len(self._variable.terms),))
        self._table = checked_rows(what, array, self._parents)

    @classmethod
    def estimate(
        cls, variable: Variable, parents: tuple[Variable, ...], summary: Summary, prior: TablePrior | None
    ) -> Self:
        """Each term's share of all counts, after adding the prior's."""
        (counts,) = summary.statistics([scope_of(variable, parents)])
        cpd = cls.__new__(cls)  # the table is valid as it is, and may be large
        cpd._variable, cpd._parents, cpd._table = variable, parents, normalised(np.ascontiguousarray(counts), prior)
        return cpd

    @property
    def table(self) -> Array:
        """The probabilities: one axis a parent, in order, and the terms last."""
        return frozen(self._table)

    @property
    def n_parameters(self) -> int:
        """One less than the terms, for each row."""
        return self._table.size - self._table.size // len(self._variable.terms)

    @cached_property
    def _logs(self) -> tuple[Array, Array | None]:
        """Terms x configurations: the logs, and apart from them the zeros, since 0 x log 0 must be 0."""
        table = self._table.reshape(-1, self._table.shape[-1]).T
        zeros = None if table.min() > 0 else (table == 0) * 1.0
        logs = np.log(table if zeros is None else table + zeros)
        return logs if table.shape[1] <= _FEW else np.ascontiguousarray(logs), zeros

    def log_density(self, values: Any, parents: Sequence[Array]) -> Array:
        """The sum of count x log-probability over each row's terms."""
        logs, zeros = self._logs
        if is_sparse(values) and logs.shape[1] <= _FEW:
            scores = np.array([values @ column for column in logs.T]).T
        else:
            scores = values @ logs
        if zeros is not None:
            scores[values @ zeros > 0] = -np.inf
        cells = np.ravel_multi_index(tuple(parents), self._table.shape[:-1]) if parents else 0
        if np.ndim(cells) == 2 and np.shape(cells)[1] == 1:  # each configuration for all rows
            return np.asarray(scores.T[np.ravel(cells)])
        return np.asarray(scores[np.arange(len(scores)), cells])

    def sample(self, parents: Sequence[Array], n_rows: int, rng: Rng) -> Array:
        """Refused, since the model says nothing of a row's length."""
        raise InvalidValueError(
            f"{self.name!r} is a row of counts whose length is not modelled, so it cannot be sampled. "
            "Draw rows of a chosen length from its table with numpy's multinomial."
        )

    def _parameter_table(self) -> tuple[Sequence[str], Array]:
        return self._variable.terms, self._table.reshape(-1, self._table.shape[-1])
