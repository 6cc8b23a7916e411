"""The Bayesian network."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from operator import methodcaller
from types import MappingProxyType
from typing import Any

import numpy as np

from pgmkit.cpd import CPD, LinearGaussianCPD, TabularCPD
from pgmkit.dag import DAG
from pgmkit.data import Dataset, Moments, Summary
from pgmkit.data.dataset import as_source
from pgmkit.data.infer import Columns, Typing
from pgmkit.data.stream import Stream, chunk_tables
from pgmkit.data.table import is_chunks
from pgmkit.display import Layout, Printable
from pgmkit.errors import InvalidTypeError, InvalidValueError, check_number, listing, suggestion, unknown
from pgmkit.fit import Estimator, Priors, family_scopes
from pgmkit.fit.em import EM, History
from pgmkit.fit.expert import imagined_statistics
from pgmkit.inference.model import Model
from pgmkit.network.base import Network
from pgmkit.network.evidence import encode_case
from pgmkit.network.markov import Factor, MarkovNet
from pgmkit.network.training import check_filled, checked_method, declared_nodes, em_rows, kinds_of, with_weights
from pgmkit.variable import State, Variable


class BayesNet(Network, Printable):
    """A Bayesian network: one CPD a node, with the arcs following from their parents. `net[name]` is a CPD.

    Attributes:
        dag: The graph.
        statistics: The counts and moments that it was fitted to, or None if it was built by hand.
        estimator: The priors and kinds of CPD that it was fitted with, or None.
        history: How EM went, or None if it did not run.
        declared: The nodes that were declared discrete, each with whether its states were given and so are final.
    """

    statistics: Summary | None = None
    estimator: Estimator | None = None
    history: History | None = None
    declared: Mapping[str, bool] = MappingProxyType({})

    def __init__(self, cpds: Iterable[CPD]) -> None:
        self._cpds: dict[str, CPD] = {}
        for cpd in cpds if isinstance(cpds, Iterable) and not isinstance(cpds, DAG) else [cpds]:
            if not isinstance(cpd, CPD):
                raise InvalidTypeError(
                    f"A BayesNet is built from a list of CPDs, not from a {type(cpd).__name__}. "
                    "To fit a graph to data, use BayesNet.fit."
                )
            if cpd.name in self._cpds:
                raise InvalidValueError(f"{cpd.name!r} has more than one CPD.")
            self._cpds[cpd.name] = cpd
        for cpd in self._cpds.values():
            for parent in cpd.parents:
                self._check_parent(cpd, parent)
        self.dag = DAG([(p.name, name) for name, cpd in self._cpds.items() for p in cpd.parents], self._cpds)

    def _check_parent(self, cpd: CPD, parent: Variable) -> None:
        if parent.name not in self._cpds:
            raise InvalidValueError(f"{cpd.name!r} has the parent {parent.name!r}, which has no CPD. Add one.")
        own = self._cpds[parent.name].variable
        if own is not parent and own != parent:
            raise InvalidValueError(
                f"{cpd.name!r} takes its parent to be {parent!r}, but that node's own CPD is for {own!r}. "
                "The states and their order must agree."
            )

    @classmethod
    def fit(
        cls,
        dag: DAG,
        data: Any,
        *,
        prior: Priors = None,
        weights: Any = None,
        discrete: Columns = None,
        continuous: Columns = None,
        kinds: Mapping[str, type[CPD]] | None = None,
        method: EM | None = None,
    ) -> "BayesNet":
        """Fit a graph to a table. Each family uses the rows that are complete for it.

        Args:
            dag: The graph. Its nodes name the columns; other columns are ignored.
            data: Any table, a `Dataset`, an iterable of chunks or a Dask DataFrame.
            prior: None for maximum likelihood; a prior for all nodes of its kind; a dict of priors by
                node; or a list of those.
            weights: One weight a row, or the name of their column; weight k equals k copies.
            discrete: Columns to treat as discrete, or a dict of their states.
            continuous: Columns to treat as continuous.
            kinds: A subclass of `CPD` for each node that should not get the usual kind.
            method: `EM()`, to use incomplete rows too and to allow latent variables.
        """
        if not isinstance(dag, DAG) or not len(dag):
            raise InvalidTypeError(
                f"Fit needs a DAG with at least one node, such as DAG([('a', 'b')]), not this {type(dag).__name__}."
                + " Pass its .dag." * hasattr(dag, "dag")
                + " Pass its .to_dag()." * hasattr(dag, "to_dag")
            )
        estimator = Estimator.of(prior, kinds)
        declared = declared_nodes(dag, discrete)
        if checked_method(method) is not None:
            rows = em_rows(method, dag, data, weights, discrete, continuous)
            estimator = Estimator.of(prior, kinds_of(getattr(method, "start", None)) | dict(estimator.kinds))
            return cls.by_em(dag, rows, estimator, method)._declaring(declared)
        summarise = methodcaller("summarise", dag.families)
        source = as_source(data, weights, summarise, discrete=discrete, continuous=continuous, dag=dag)
        summary = source.summarise(family_scopes(dag, source))
        check_filled(summary.empty)
        return cls.from_statistics(dag, summary, estimator)._declaring(declared)

    @classmethod
    def from_statistics(cls, dag: DAG, statistics: Summary, estimator: Estimator) -> "BayesNet":
        """The network that `fit` gives, from its families' statistics."""
        net = cls.__new__(cls)
        net._cpds = dict(zip(dag, estimator.estimate(dag, statistics), strict=True))
        net.dag, net.statistics, net.estimator = dag, statistics, estimator
        return net

    @classmethod
    def by_em(
        cls, dag: DAG, data: Dataset, estimator: Estimator, method: Any, base: Summary | None = None
    ) -> "BayesNet":
        """The network that `fit` gives with `method=`, from encoded rows."""
        fitted = method.run(dag, data, estimator, base)
        net = cls(fitted.cpds)
        net.statistics, net.estimator, net.history = fitted.statistics, estimator, fitted.history
        return net

    def update(
        self,
        data: Any,
        *,
        ess: float | None = None,
        weights: Any = None,
        half_life: float | None = None,
        discrete: Columns = None,
        method: EM | None = None,
    ) -> "BayesNet":
        """A new network that has also seen these rows. For a fitted one, it equals one fit to all rows.

        Args:
            data: Any table, or an iterable of chunks.
            ess: How many rows this network is worth. One that was built by hand needs it, and is then
                the prior. For a fitted one it rescales the rows seen.
            weights: One weight a row, or the name of their column.
            half_life: Forget: a row's weight halves for every so many rows that follow it.
            discrete: Whole-numbered columns whose new values are states, however far apart.
            method: `EM()`, to use incomplete rows too and to allow absent columns.
        """
        if ess is not None:
            check_number("ess", ess, least=1e-9)
        declared = dict.fromkeys(Typing.of(self.dag.nodes, discrete).discrete, False) | dict(self.declared)
        if self.statistics is not None:
            seen = self.statistics if ess is None else self.statistics * (ess / self.statistics.total_weight)
        elif ess is None:
            raise InvalidValueError(
                "This network has no statistics, since it was typed in, imported or edited. Give its weight, the "
                "number of rows that it is worth, as in update(data, ess=100)."
            )
        else:
            seen, declared = imagined_statistics(self.model, ess), {cpd.name: True for cpd in self.cpds if cpd.states}
        estimator = self.estimator or Estimator()
        if checked_method(method) is not None:
            if half_life is not None or discrete is not None:
                raise InvalidValueError(
                    "An update by EM keeps the states and all rows: leave out half_life= and discrete=."
                )
            method = dataclasses.replace(method, start=self)  # type: ignore[type-var]
            rows = em_rows(method, self.dag, data, weights, None, None)
            return self.by_em(self.dag, rows, estimator, method, seen)._declaring(declared)
        states = {name: self[name].states if final else None for name, final in declared.items()}
        stream = Stream(seen, Typing(states, set(seen.variables), self.dag), half_life)
        for table, own in chunk_tables(data, weights) if is_chunks(data) else [with_weights(data, weights)]:
            if absent := sorted(set(self.dag).difference(table.names)):
                raise InvalidValueError(
                    f"The table lacks {listing(absent)}.{suggestion(absent[0], set(table.names).difference(self.dag))} "
                    "To learn without such a column, pass method=pgmkit.EM()."
                )
            stream = stream.add(table, own)
        return self.from_statistics(self.dag, stream.settled().summary, estimator)._declaring(declared)

    def _declaring(self, declared: Mapping[str, bool]) -> "BayesNet":
        self.declared = {name: final for name, final in declared.items() if name in self and self[name].states}
        return self

    @property
    def cpds(self) -> tuple[CPD, ...]:
        """The CPDs, in the order of the graph's nodes."""
        return tuple(self._cpds.values())

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(cpd.n_parameters for cpd in self.cpds)

    def unseen_configurations(self) -> dict[str, list[dict[str, State]]]:
        """For each node that has any, the configurations of its discrete parents that no row filled."""
        if self.statistics is None:
            raise InvalidValueError("This network was not fitted to data, so it has seen no rows.")
        found = {}
        for cpd in self.cpds:
            statistic = self.statistics.tables[cpd.scope]
            counts = statistic.count if isinstance(statistic, Moments) else statistic.sum(axis=-1)
            parents = cpd.discrete_parents
            if cells := np.argwhere(counts == 0).tolist():
                found[cpd.name] = [
                    {p.name: p.states[code] for p, code in zip(parents, cell, strict=True)} for cell in cells
                ]
        return found

    def with_cpds(self, cpds: Iterable[CPD]) -> "BayesNet":
        """A copy in which these CPDs replace those of the same names, or are added. It has no statistics."""
        return BayesNet((self._cpds | {cpd.name: cpd for cpd in cpds}).values())

    def with_names(self, names: Mapping[str, str]) -> "BayesNet":
        """A copy in which these nodes have new names. Like any edited copy, it has no statistics."""
        old = [self[name].variable for name in names]
        new = {v.name: Variable(names[v.name], v.states or None, terms=v.terms) for v in old}
        return BayesNet(cpd.with_variables(new) for cpd in self.cpds)

    def with_text_states(self) -> "BayesNet":
        """A copy whose states are strings, as other tools' files need. It has no statistics."""
        new = {cpd.name: Variable(cpd.name, map(str, cpd.states)) for cpd in self.cpds if cpd.states}
        return BayesNet(cpd.with_variables(new) for cpd in self.cpds)

    def do(self, interventions: Mapping[str, Any]) -> "BayesNet":
        """The network in which these variables are set to these values: their incoming arcs are cut."""
        if not hasattr(interventions, "items"):
            raise InvalidTypeError(f"Give do a dict from names to the values to set, not {interventions!r}.")
        values = encode_case(self.model, interventions)
        forced: list[CPD] = []
        for name, value in interventions.items():
            variable, v = self[name].variable, self.model.ids[name]
            if v not in values or variable.terms:
                raise InvalidValueError(f"{name!r} cannot be set to {value!r}. Give one state or number.")
            if variable.discrete:
                forced.append(TabularCPD(name, variable.states, np.arange(len(variable.states)) == values[v]))
            else:
                forced.append(LinearGaussianCPD(name, intercept=values[v], variance=0))
        return self.with_cpds(forced)

    def to_markov(self) -> MarkovNet:
        """The same distribution as a `MarkovNet`, with one factor a family."""
        if real := [cpd.name for cpd in self.cpds if not cpd.states]:
            raise InvalidValueError(f"A MarkovNet is discrete, but {listing(real)} is not.")
        tables = zip(self.cpds, self.model.tables, strict=True)
        factors = [Factor([*cpd.parents, cpd.variable], table) for cpd, table in tables]
        return MarkovNet(factors, self.cpds)

    def _build_model(self) -> Model:
        return Model(self.cpds, self.dag.topological_order())

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise unknown("The network", "node", name, self._cpds)
        return self._cpds[name]

    def __contains__(self, name: object) -> bool:
        return name in self.dag

    def __iter__(self) -> Iterator[str]:
        return iter(self._cpds)

    def __len__(self) -> int:
        return len(self._cpds)

    def _layout(self) -> Layout:
        def kind(variable: Variable) -> str:
            other = "continuous" if variable.continuous else f"counts of {len(variable.terms):,} terms"
            return listing(variable.states, 6) or other

        rows = ([cpd.name, kind(cpd.variable), ", ".join(cpd.scope[:-1])] for cpd in self.cpds)
        title = f"BayesNet: {len(self):,} nodes, {len(self.dag.arcs):,} arcs, {self.n_parameters:,} parameters"
        return Layout(title, ["node", "states", "parents"], rows, len(self))
