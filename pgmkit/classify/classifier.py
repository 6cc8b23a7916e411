"""The classifier: any learner's graph, fitted by the one routine and asked through the one engine."""

from collections.abc import Mapping
from typing import Any, Self

from pgmkit.classify.base import NetworkClassifier
from pgmkit.classify.batches import Batches, fit_chunks
from pgmkit.classify.ensemble import Ensemble
from pgmkit.classify.explain import Member
from pgmkit.classify.partitions import fit_partitions
from pgmkit.classify.recipe import Recipe
from pgmkit.cpd import CPD
from pgmkit.dag import DAG
from pgmkit.data import Dataset, Summary
from pgmkit.data.discretise import Discretisation, Discretise
from pgmkit.data.infer import Columns
from pgmkit.data.table import is_chunks, is_dask
from pgmkit.fit import Priors
from pgmkit.fit.em import EM
from pgmkit.network import BayesNet
from pgmkit.structure.learn import Learner
from pgmkit.variable import Variable


class BayesNetClassifier(NetworkClassifier):
    """A Bayesian network as a scikit-learn classifier, with exact posteriors for any pattern of gaps.

    Args:
        structure: A template's name ("naive", "spode", "tan", "aode", "kdb"), a `DAG`, or any learner. A
            learner that returns several graphs gives the mean of their joints. With "multinomial", X is a
            dense or sparse matrix of counts, which becomes one node.
        prior: As for `BayesNet.fit`. A kind of CPD that it does not cover keeps its default, `Dirichlet(1)`
            or `GaussianPrior(1)`. None is maximum likelihood throughout.
        class_prior: The classes' probabilities: a dict, a list in the order of `classes_`, or "uniform".
            By default they are fitted.
        target: The class node's name.
        discrete: Columns to treat as discrete: names, positions, True for all, or a dict of their states.
        continuous: Columns to treat as continuous, likewise.
        kinds: A subclass of `CPD` for each node that should not get the usual kind.
        discretise: How continuous columns become intervals: "mdl", "quantiles", a rule such as `Quantiles(4)`,
            or a dict from a column to one of those or to its cut points. By default they stay Gaussian.
        gaps: "marginalise" sums them out. "state" makes them a state in each column that had gaps in fitting.
        method: `EM()`, to fit the parameters to incomplete and unlabelled rows too.
        half_life: Forget: a row's weight halves for every so many rows that follow it.
    """

    def __init__(
        self,
        structure: str | DAG | Learner = "tan",
        *,
        prior: Priors | str = "auto",
        class_prior: Any = None,
        target: str | None = None,
        discrete: Columns = None,
        continuous: Columns = None,
        kinds: Mapping[str, type[CPD]] | None = None,
        discretise: Discretise = None,
        gaps: str = "marginalise",
        method: EM | None = None,
        half_life: float | None = None,
    ) -> None:
        self.structure = structure
        self.prior = prior
        self.class_prior = class_prior
        self.target = target
        self.discrete = discrete
        self.continuous = continuous
        self.kinds = kinds
        self.discretise = discretise
        self.gaps = gaps
        self.method = method
        self.half_life = half_life

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the graph and fit it.

        Args:
            X: Any table, a Dask DataFrame, or an iterable of chunks: tables, or (X, y) pairs.
            y: One label a row, or the name of their column. A row may lack its label.
            sample_weight: One weight a row, or the name of their column. Weight k equals k copies.
        """
        fit = fit_partitions if is_dask(X) else fit_chunks if is_chunks(X) else Recipe.fit
        return self._install(fit(Recipe(self), X, y, sample_weight))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. New states and classes may arrive at any time; `classes` names some early.

        The templates' graphs are learned again from all rows so far, except for KDB's. Any other graph, and
        any graph from `fit` but naive Bayes', is kept.
        """
        classes = () if classes is None else Variable("classes", classes).states
        batches = getattr(self, "_batches", Batches(None)).add(Recipe(self), X, y, sample_weight, classes)
        return self._install(batches.last, batches)

    def _ensemble(self) -> Ensemble:
        ensemble: Ensemble = self._fitted().model
        return ensemble

    @property
    def networks_(self) -> list[BayesNet]:
        """The fitted networks: one, or an ensemble's members."""
        return self._ensemble().networks

    @property
    def statistics_(self) -> Summary | None:
        """What `partial_fit` learns the graph from, or None if the graph is kept."""
        return self._ensemble().summary

    @property
    def discretisation_(self) -> Discretisation:
        """The cut points and gap states. Its `transform` gives rows as the networks know them."""
        return self._fitted().features.discretisation

    @property
    def network_(self) -> BayesNet:
        """The fitted network, an ordinary `BayesNet`. An ensemble has `networks_` instead."""
        if len(self.networks_) > 1:
            raise AttributeError(f"This classifier is an ensemble of {len(self.networks_)} networks. Use networks_.")
        return self.networks_[0]

    def _members(self, data: Dataset) -> list[Member]:
        return [Member(network, data) for network in self.networks_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        counts = isinstance(self.structure, str) and self.structure == "multinomial"
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.classifier_tags.poor_score = counts
        tags.input_tags.allow_nan = not counts
        return tags
