"""Cached, decomposable scores of families and graphs.

With gaps, a family is counted on the rows that are complete for it, and fewer rows have a higher
likelihood. So a family scores what the child alone does on all of its rows, plus what the parents gain
over no parents on the rows that they share. A dropped row gains nothing, and every parameter is paid for.
"""

import math
import numbers
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from pgmkit.cpd.base import check_arc
from pgmkit.dag import DAG
from pgmkit.data import Dataset, Source
from pgmkit.data.dataset import as_source
from pgmkit.data.extensions import WIDE, Extender, Tables, merged
from pgmkit.data.regressions import Products, Regressor
from pgmkit.data.table import is_chunks, is_dask
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing
from pgmkit.structure.criteria import Penalised, Score, check_score, criterion_of
from pgmkit.variable import Array, as_names

_CACHED_CELLS = 1 << 23


def check_in_memory(data: Any, user: object) -> None:
    """Refuse, in the name of its `user`, data that gives only counts and moments."""
    if not isinstance(data, Dataset) and (isinstance(data, Source) or is_dask(data) or is_chunks(data)):
        name = user if isinstance(user, str) else getattr(user, "__name__", type(user).__name__)
        raise InvalidTypeError(
            f"{name} needs the rows in memory, but chunks, Dask frames and summaries give only counts and moments. "
            "Pass one table, such as a sample of the rows, or use a template such as TAN() or ChowLiu()."
        )


def rows_of(data: Any, user: object, weights: Any = None, **options: Any) -> Dataset:
    """Any table as a `Dataset`, given `as_source`'s options."""
    check_in_memory(data, user)
    rows = cast(Dataset, as_source(data, weights, None, **options))
    if rows.total_weight > 1e15:
        raise InvalidValueError(f"Weights count rows, and {rows.total_weight:.3g} are too many. Scale them down.")
    if rows.weights is None or rows.total_weight > 1 + 1e-6:
        return rows
    # Shares, such as boosting gives, would leave BIC no penalty. They become Kish's effective number of rows.
    shares = rows.weights / rows.weights.max()
    return Dataset.encoded(rows.schema, rows.cells, shares * shares.sum() / (shares @ shares))


class Families:
    """What scores and tests share: the columns by position, and the statistics of their families.

    Attributes:
        data: The rows.
        names: The discrete and continuous columns, sorted, so that no result depends on their order.
    """

    def __init__(self, data: Any) -> None:
        self.data = rows_of(data, self)
        self.names = tuple(sorted(name for name, variable in self.data.variables.items() if not variable.terms))
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._extender = Extender(merged(self.data), self.names)

    def _located(self, names: str | Iterable[str]) -> list[int]:
        listed = as_names(names)
        if tallied := [name for name in listed if self.data.variable(name).terms]:
            raise InvalidValueError(f"{listing(tallied)} is a row of counts, which has no score or test. Drop it.")
        if len(set(listed)) < len(listed):
            raise InvalidValueError(f"Name each column once; got {listing(listed)}.")
        return [self._positions[name] for name in listed]

    @cached_property
    def _regressor(self) -> Regressor:
        return Regressor(self._extender)

    def _statistics(self, child: int, parents: Sequence[int], run: Array | None) -> Tables | Products:
        gather = self._extender.tables if self._extender.discrete[child] else self._regressor.products
        return gather(child, parents, run)


class Scorer(Families):
    """Scores families and graphs on one table, and remembers the answers. Higher is better.

    Args:
        data: Any table, or a `Dataset`.
        score: "bic", "aic", "loglik", "bdeu", "k2" or "bge"; a `BIC`, `BDeu`, `Dirichlet` or `BGe` with its
            options; or your own function from (data, child, parents) to a number.
    """

    def __init__(self, data: Any, score: Score = "bic") -> None:
        check_score(score)
        super().__init__(data)
        self._own = score if callable(score) else None
        self._criterion = None if callable(score) else criterion_of(score, self.data)
        self._families: dict[tuple[int, tuple[int, ...]], float] = {}
        self._changes: dict[tuple[int, tuple[int, ...]], Array] = {}

    def family(self, child: str, parents: str | Iterable[str] = ()) -> float:
        """The score of one node given its parents."""
        return self.family_at(*self._checked(child, parents))

    def extensions(
        self, child: str, parents: str | Iterable[str] = (), candidates: str | Iterable[str] | None = None
    ) -> dict[str, float]:
        """The family's score with each candidate as one more parent. One call is much faster than one each.

        The candidates are all columns by default. Those in the family or against the hybrid rule are left out.
        """
        node, given = self._checked(child, parents)
        discrete = self._extender.discrete
        among = self._located(self.names if candidates is None else candidates)
        among = [at for at in among if at != node and at not in given and discrete[at] >= discrete[node]]
        scores = self.changes_at(node, given, np.array(among, int))
        return {self.names[at]: score for at, score in zip(among, scores.tolist(), strict=True)}

    def total(self, dag: DAG) -> float:
        """The score of a graph: the sum over its families."""
        if not isinstance(dag, DAG):
            raise InvalidTypeError(f"Only a DAG has a score, not a {type(dag).__name__}. A network's is net.dag.")
        return math.fsum(self.family(node, dag.parents(node)) for node in dag)

    def family_at(self, child: int, parents: tuple[int, ...]) -> float:
        """`family` for inner loops: unchecked positions in `names`, the parents' in rising order."""
        if (child, parents) not in self._families:
            score = self._asked(child, parents) if self._criterion is None else self._computed(child, parents, None)[0]
            self._families[child, parents] = float(score)
        return self._families[child, parents]

    def changes_at(self, child: int, parents: tuple[int, ...], among: Array) -> Array:
        """`extensions` for inner loops, likewise: a score for each position in `among`. A parent there is dropped."""
        if (child, parents) not in self._changes:
            if len(self._changes) * len(self.names) > _CACHED_CELLS:
                self._changes.clear()
            self._changes[child, parents] = self._solved(child, parents)
        scores = self._changes[child, parents]
        if len(wanted := among[np.isnan(scores[among])]):
            alone = (self._extender.sizes > WIDE) | (self._criterion is None)
            alone[list(parents)] = True
            for run in self._extender.runs([*parents, child], wanted[~alone[wanted]]):
                scores[run] = self._computed(child, parents, run)
            for at in wanted[alone[wanted]].tolist():
                scores[at] = self.family_at(child, tuple(sorted({at}.symmetric_difference(parents))))
        return np.asarray(scores[among])

    def _solved(self, child: int, parents: tuple[int, ...]) -> Array:
        """The scores of those changes that one solve gives, and NaN for the others."""
        scores, extender, criterion = np.full(len(self.names), np.nan), self._extender, self._criterion
        real = ~extender.discrete
        if isinstance(criterion, Penalised) and real[child] and (fits := self._regressor.changes(child, parents)):
            scores[real] = criterion.of_fits(fits, extender.n_configurations(parents), extender.sizes[real])
            self._families.setdefault((child, parents), float(scores[child]))
        return scores

    def _checked(self, child: str, parents: str | Iterable[str]) -> tuple[int, tuple[int, ...]]:
        node, *given = self._located([child, *as_names(parents)])
        for at in given:
            check_arc(self.data.variables[self.names[at]], self.data.variables[child])
        return node, tuple(sorted(given))

    def _computed(self, child: int, parents: tuple[int, ...], run: Array | None) -> Array:
        assert self._criterion is not None
        found = self._statistics(child, parents, run)
        scores = self._criterion(found, self._extender.n_configurations(parents) * found.sizes)
        if self.data.gappy and self._extender.gappy[[*parents, *(() if run is None else run)]].any():
            scores += self.family_at(child, ()) - self._criterion(found.unconditional(), np.ones(len(scores)))
        return scores

    def _asked(self, child: int, parents: tuple[int, ...]) -> float:
        name, given = self.names[child], tuple([self.names[at] for at in parents])
        assert self._own is not None
        score = self._own(self.data, name, given)
        if not isinstance(score, numbers.Real) or not float(score) < math.inf:
            raise InvalidValueError(
                f"A score must be a finite number or -inf, but that of {name!r} given [{listing(given)}] is {score!r}."
            )
        return float(score)


def score(dag: DAG, data: Any, score: Score = "bic") -> float:
    """The score of a graph on a table. Higher is better. To score many, keep one `Scorer`."""
    return Scorer(rows_of(data, "score", dag=dag if isinstance(dag, DAG) else None), score).total(dag)
