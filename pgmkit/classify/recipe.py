"""How a `BayesNetClassifier` is fitted: a table to a `Dataset`, that to graphs, and those to networks."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from pgmkit.classify.counts import as_one_column, counts_node, read_counts, with_terms
from pgmkit.classify.ensemble import Ensemble, member_statistics
from pgmkit.classify.features import Features
from pgmkit.classify.fitted import Fitted
from pgmkit.classify.training import check_width, class_column, feature_types, split_columns, target_name, training_data
from pgmkit.cpd import Dirichlet, GaussianPrior, LinearGaussianCPD, TabularCPD
from pgmkit.dag import DAG
from pgmkit.data import Dataset, Source
from pgmkit.data.discretise import Discretisation
from pgmkit.data.hygiene import MANY
from pgmkit.data.infer import Typing
from pgmkit.data.stream import check_first_batch
from pgmkit.data.table import Labels, Table, read_table
from pgmkit.data.weights import faded
from pgmkit.errors import InvalidValueError, listing, unknown
from pgmkit.fit import Estimator, family_scopes
from pgmkit.network import BayesNet
from pgmkit.network.training import checked_method
from pgmkit.structure.aode import AODE
from pgmkit.structure.kdb import KDB
from pgmkit.structure.learn import Learner, run_learner
from pgmkit.structure.templates import SPODE, TAN, Given, NaiveBayes
from pgmkit.variable import State, Variable, plain, sorted_states

TEMPLATES: dict[str, Learner] = {
    "naive": NaiveBayes(),
    "spode": SPODE(),
    "tan": TAN(),
    "aode": AODE(),
    "kdb": KDB(),
    "multinomial": NaiveBayes(),
}
DEFAULT_PRIORS = (Dirichlet(1), GaussianPrior(1))


class Recipe:
    """A classifier's options as they stand at one call, so that a later `set_params` changes no fit."""

    def __init__(self, options: Any) -> None:
        self.owner, self.target, self.half_life = type(options).__name__, options.target, options.half_life
        self.discrete, self.continuous = options.discrete, options.continuous
        self.discretise, self.gaps = options.discretise, options.gaps
        self.class_prior, self.method = options.class_prior, checked_method(options.method)
        prior = [] if isinstance(options.prior, str) and options.prior == "auto" else options.prior
        self.estimator = Estimator.of(prior, options.kinds, () if prior is None else DEFAULT_PRIORS)
        structure = options.structure
        self.multinomial = isinstance(structure, str) and structure == "multinomial"
        self.given = self.observed = structure if isinstance(structure, DAG) else None
        if self.given is not None and self.method is not None and self.method.latent:
            self.observed = self.given.without_nodes(self.method.latent)
        self.learner = self._with_priors(structure) if self.observed is None else Given(self.observed)

    def _with_priors(self, structure: str | Learner) -> Any:
        """The learner, made to weigh arcs under the priors that will fit them."""
        if isinstance(structure, str) and structure not in TEMPLATES:
            raise unknown(self.owner, "template", structure, TEMPLATES)
        learner: Any = TEMPLATES[structure] if isinstance(structure, str) else structure
        if isinstance(learner, KDB) and learner.table_prior is None:
            table_prior: Any = self.estimator.general_prior(TabularCPD) or Dirichlet(0)
            learner = dataclasses.replace(learner, table_prior=table_prior)
        if isinstance(learner, TAN | SPODE | KDB) and learner.prior is None:
            prior: Any = self.estimator.general_prior(LinearGaussianCPD)
            learner = dataclasses.replace(learner, prior=prior)
        return learner

    def fit(self, X: Any, y: Any, weights: Any, first_batch: bool = False, classes: tuple[State, ...] = ()) -> Fitted:
        """Fit to one table. A `first_batch` keeps what later ones need, and has these `classes` at least."""
        table, labels, weights = self.open(X, y, weights)
        # A term may share the class's name, since terms are not nodes.
        target = target_name(table._replace(names=()) if self.multinomial else table, y, self.target, self.observed)
        if self.half_life is not None:
            weights = faded(weights, table.n_rows, self.half_life)
        classes += tuple(map(plain, self.class_prior)) if isinstance(self.class_prior, Mapping) else ()
        raw = self._rows(table, class_column(labels, target, table.n_rows), target, weights, classes)
        if first_batch:
            self._check_first(raw, table, target)
        discretisation = Discretisation.learn(raw, target, self.discretise, self.gaps)
        data = discretisation.dataset(raw).for_gaussians()
        summary = self.learner.summarise(data, target) if self.relearns(data, first_batch) else None
        counts = counts_node(target) if self.multinomial else None
        columns = Features(table.names, table.named, discretisation=discretisation, counts=counts)
        return Ensemble(target, self.learn(summary or data, target), summary).fitted(columns, labels)

    def relearns(self, data: Source, first_batch: bool) -> bool:
        """Whether to keep the learner's statistics, so that later batches learn the graph again."""
        if isinstance(self.learner, NaiveBayes):  # its graph changes only if a constant feature comes to vary
            return self.method is None and bool(data.constant)
        return first_batch and hasattr(self.learner, "summarise")

    def open(self, X: Any, y: Any, weights: Any) -> tuple[Table, Any, Any]:
        """The features, labels and weights, with named columns split off."""
        return split_columns(read_counts(X) if self.multinomial else read_table(X), y, weights)

    def typing(self, names: tuple[str, ...], target: str) -> Typing:
        """What the options declare about these columns."""
        typing = feature_types(names, self.discrete, self.continuous, self.discretise)
        return typing._replace(dag=self.observed, target=target)

    def _rows(self, table: Table, labels: Labels, target: str, weights: Any, classes: tuple[State, ...]) -> Dataset:
        if not self.multinomial:
            return training_data(table, labels, target, weights, self.typing(table.names, target), classes)
        if self.gaps == "state" or any(x is not None for x in (self.discrete, self.continuous, self.discretise)):
            raise InvalidValueError(
                "'multinomial' reads all columns as counts, so leave out discrete=, continuous=, discretise= and gaps=."
            )
        check_width(table)
        node = counts_node(target)
        counts = as_one_column(table, node, table.names)
        return with_terms(training_data(counts, labels, target, weights, Typing({}, set()), classes), node, table.names)

    def _check_first(self, data: Dataset, table: Table, target: str) -> None:
        check_first_batch(data, table, self.typing(table.names, target))
        if not hasattr(self.learner, "summarise") and data.n_rows <= MANY and data.constant:
            raise InvalidValueError(
                f"The first batch fixes the graph of {self.learner!r}, but is too small for "
                f"{listing(sorted(data.constant))} to vary. Start with more rows, or use a template such as 'tan'."
            )

    def learn(self, data: Source, target: str) -> list[BayesNet]:
        """The learner's graphs, fitted."""
        dags = run_learner(self.learner, data, target)
        if not all(target in dag for dag in dags):
            raise InvalidValueError(f"The learner's graph has no node for the class {target!r}.")
        nodes = list(filter(set().union(*dags).__contains__, data.names))
        dags = dags if self.given is None else [self.given]
        return self.estimate([_tidied(dag, nodes, data.constant - {target}) for dag in dags], data, target)

    def estimate(self, dags: list[DAG], data: Source, target: str) -> list[BayesNet]:
        """These graphs, fitted."""
        estimator = self.estimator
        if self.class_prior is not None:
            if any(dag.parents(target) for dag in dags):
                raise InvalidValueError(f"class_prior cannot be honoured, since the class {target!r} has parents.")
            estimator = dataclasses.replace(estimator, fixed={target: self._class_cpd(data.variables[target])})
        if self.method is not None and isinstance(data, Dataset):
            if self.method.start is not None:
                raise InvalidValueError("A classifier chooses its own start for EM, so leave out start=.")
            return [BayesNet.by_em(dag, data.select(dag), estimator, self.method) for dag in dags]
        statistics = member_statistics(data, [family_scopes(dag, data) for dag in dags], target)
        return [BayesNet.from_statistics(dag, own, estimator) for dag, own in zip(dags, statistics, strict=True)]

    def _class_cpd(self, variable: Variable) -> TabularCPD:
        classes, given = sorted_states(variable.states), self.class_prior
        if isinstance(given, str) and given == "uniform":
            given = np.full(len(classes), 1 / len(classes))
        if isinstance(given, Mapping) and (lacking := [label for label in classes if label not in given]):
            raise InvalidValueError(f"class_prior has no probability for {listing(lacking)}. Give one for each class.")
        try:
            by_class = dict(zip(classes, TabularCPD(variable.name, classes, given).table, strict=True))
        except (InvalidValueError, KeyError) as error:
            raise InvalidValueError(
                f"class_prior needs one probability for each class, or 'uniform'. {error}"
            ) from None
        return TabularCPD(variable.name, variable.states, by_class)


def _tidied(dag: DAG, nodes: list[str], constant: frozenset[str]) -> DAG:
    """The graph over all of `nodes`, so that an ensemble's joints are comparable, with constants unconnected."""
    arcs = [arc for arc in dag.arcs if constant.isdisjoint(arc)] if constant else dag.arcs
    return dag if len(arcs) == len(dag.arcs) and len(nodes) == len(dag) else DAG(arcs, [*dag.nodes, *nodes])
