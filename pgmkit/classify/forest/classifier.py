"""The forest's scikit-learn face."""

from functools import cache
from typing import Any, Self

import numpy as np

from pgmkit.classify.base import NetworkClassifier
from pgmkit.classify.explain import Member
from pgmkit.classify.features import Features
from pgmkit.classify.fitted import Fitted
from pgmkit.classify.forest.grove import Grove
from pgmkit.classify.forest.pool import Pool
from pgmkit.classify.training import class_column, split_columns, target_name, training_data
from pgmkit.data import Dataset
from pgmkit.data.discretise import Discretisation
from pgmkit.data.hygiene import check_row_counters
from pgmkit.data.infer import Columns, Typing
from pgmkit.data.table import Table, read_table
from pgmkit.errors import InvalidTypeError, check_number, listing
from pgmkit.inference.sampling import generator
from pgmkit.network import BayesNet
from pgmkit.variable import Array


class BayesForestClassifier(NetworkClassifier):
    """Randomised network classifiers, pooled and calibrated. It needs no preprocessing and no tuning.

    Each member's posterior is exact, but the pooled probabilities are not the posterior of any one network.
    For the discrete members a gap is a state, which favours a class only as far as many training rows support it.

    Args:
        n_draws: How many random structures are drawn. Each gives a few members, of different sizes.
        k: The most parents that a discrete member's feature has beside the class.
        gaussian: Whether up to three linear-Gaussian members may join.
        target: The class node's name.
        discrete: Numeric columns whose values are mere labels, as for `BayesNetClassifier`.
        random_state: A seed or a NumPy generator.

    Attributes:
        networks_: The members, ordinary `BayesNet`s, the weightiest first. They are built on first use.
        discretisations_: For each member, the cut points and gap states through which it sees a table.
        weights_: Each member's weight. They sum to 1.
        temperature_: What the weighted mean of the members' log-posteriors is divided by.
    """

    def __init__(
        self,
        n_draws: int = 20,
        *,
        k: int = 4,
        gaussian: bool = True,
        target: str | None = None,
        discrete: Columns = None,
        random_state: Any = None,
    ) -> None:
        self.n_draws = n_draws
        self.k = k
        self.gaussian = gaussian
        self.target = target
        self.discrete = discrete
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw, fit and weigh the members. X is any table, in which `y` and `sample_weight` may name columns."""
        check_number("n_draws", self.n_draws, least=1, whole=True)
        check_number("k", self.k, whole=True)
        if not isinstance(self.gaussian, bool | np.bool_):
            raise InvalidTypeError(f"gaussian must be True or False, not {self.gaussian!r}.")
        rng, (table, labels, weights) = generator(self.random_state), split_columns(read_table(X), y, sample_weight)
        target = target_name(table, y, self.target, None)
        data = self._training_data(table._replace(read=cache(table.read)), labels, target, weights)
        grove = Grove.fit(data, target, self.n_draws, self.k, bool(self.gaussian), rng)
        features = Features(table.names, table.named, [axis.variable for axis in grove.grid.axes], table.names)
        return self._install(Fitted(features, data.variables[target], grove, labels))

    def _training_data(self, table: Table, y: Any, target: str, weights: Any) -> Dataset:
        """The labelled rows. Numbers stay numbers even where they have few values, since their order helps."""
        labels, states = class_column(y, target, table.n_rows), Typing.of(table.names, self.discrete).discrete
        numeric = {
            name
            for at, name in enumerate(table.names)
            if name not in states and (table.matrix is not None or isinstance(table.read(at), np.ndarray))
        }
        data = training_data(table, labels, target, weights, Typing(states, numeric))
        if data.schema.tallied:
            raise InvalidTypeError(
                f"{listing(data.schema.tallied)} is a matrix of counts, which only BayesNetClassifier models."
            )
        check_row_counters(data.schema.continuous, data.cells.values, set())
        return data.take(np.flatnonzero(~data.missing(target))) if target in data.gappy else data

    @property
    def _pool(self) -> Pool:
        model: Grove | Pool = self._fitted().model
        return model if isinstance(model, Pool) else model.pool

    @property
    def networks_(self) -> list[BayesNet]:
        """The members."""
        return list(self._pool.networks)

    @property
    def discretisations_(self) -> list[Discretisation]:
        """Each member's cut points and gap states."""
        return list(self._pool.discretisations)

    @property
    def weights_(self) -> Array:
        """Each member's weight."""
        return np.array(self._pool.weights)

    @property
    def temperature_(self) -> float:
        """Above 1 it makes the pooled probabilities less sure, and below 1 more."""
        return self._pool.temperature

    def _members(self, data: Dataset) -> list[Member]:
        return self._pool.members(data)
