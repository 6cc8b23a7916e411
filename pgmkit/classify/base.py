"""What all classifiers share: every prediction derives from one array of log-scores."""

import dataclasses
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError as SklearnNotFittedError

from pgmkit.classify.batches import Batches
from pgmkit.classify.explain import Explanation, Member, as_table, explain, rank_features
from pgmkit.classify.fitted import Fitted
from pgmkit.classify.training import class_column, split_columns
from pgmkit.data import Dataset
from pgmkit.data.cluster import by_partition
from pgmkit.data.encode import to_codes
from pgmkit.data.table import is_dask, read_table
from pgmkit.data.weights import checked_weights
from pgmkit.errors import InvalidValueError, PgmkitError
from pgmkit.inference.batch import best_states, normalised
from pgmkit.variable import Array, State, Variable


class NotFittedError(PgmkitError, SklearnNotFittedError):  # type: ignore[misc]
    """A classifier was used before `fit`."""


class NetworkClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier made of Bayesian networks.

    Attributes:
        classes_: The labels, sorted as scikit-learn's metrics expect. They order the columns of `predict_proba`.
        target_: The class node's name.
    """

    _batches: Batches  # the fit, and any rows that `partial_fit` has added since

    @abstractmethod
    def _members(self, data: Dataset) -> list[Member]:
        """Each network, with the rows as it sees them."""

    def _install(self, fitted: Fitted, batches: Batches | None = None) -> Self:
        """Take on a fit, with the attributes that scikit-learn expects, in one step."""
        names = fitted.features.names
        state = self.__dict__ | {"_batches": batches or Batches(fitted), "classes_": fitted.classes}
        state.update(target_=fitted.target.name, n_features_in_=len(names))
        state.pop("feature_names_in_", None)
        if fitted.features.named:
            state["feature_names_in_"] = np.array(names, object)
        self.__dict__ = state
        return self

    def _fitted(self) -> Fitted:
        """The current fit."""
        if "_batches" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._batches.fitted()

    def _encode(self, X: Any) -> Dataset:
        return self._fitted().features.read(X, type(self).__name__)

    def _posterior(self, X: Any, log: bool) -> Array:
        fitted = self._fitted()
        if is_dask(X):
            return by_partition(partial(self._posterior, log=log), X, float, fitted.classes.tolist())
        return normalised(fitted.log_scores(fitted.features.read(X, type(self).__name__)), log)

    def _best(self, X: Any) -> Array:
        fitted = self._fitted()
        return best_states(fitted.log_scores, self._encode(X), len(fitted.classes))

    def predict_proba(self, X: Any) -> Array:
        """Each class's posterior, as rows x `classes_`. Gaps are summed or integrated out."""
        return self._posterior(X, log=False)

    def predict_log_proba(self, X: Any) -> Array:
        """The log-posteriors, which stay finite where a probability underflows."""
        return self._posterior(X, log=True)

    def predict(self, X: Any) -> Array:
        """Each row's most probable class."""
        if is_dask(X):
            return by_partition(self.predict, X, self._fitted().classes.dtype)
        best = self._best(X)
        return np.asarray(self.classes_.take(best))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label. `y` and `sample_weight` may name columns of X."""
        if isinstance(y, str) or isinstance(sample_weight, str):
            X, y, sample_weight = split_columns(read_table(X), y, sample_weight)
        best = self._best(X)
        labels, weights = class_column(y, self.target_, len(best)), checked_weights(sample_weight, len(best))
        rows = labels.codes >= 0
        if not (rows if weights is None else weights[rows]).any():
            raise InvalidValueError("No row has both a label and a weight, so there is nothing to score.")
        truth = to_codes(Variable(self.target_, self.classes_), labels, unseen={})
        return float(np.average((truth == best)[rows], weights=None if weights is None else weights[rows]))

    def set_params(self, **params: Any) -> Self:
        """Set options. A learner's or a prior's own are named as in a pipeline, such as `structure__k`."""
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        for key, value in params.items():
            name, _, field = key.partition("__")
            option: Any = getattr(self, name, None)
            if field and dataclasses.is_dataclass(option) and field in (f.name for f in dataclasses.fields(option)):
                setattr(self, name, dataclasses.replace(option, **{field: value}))  # type: ignore[type-var]
            elif field and hasattr(option, "set_params"):
                option.set_params(**{field: value})
            elif field:
                raise InvalidValueError(
                    f"{name}={option!r} has no option {field!r}. Give an object that has, such as KDB() or Dirichlet()."
                )
        return self

    def explain(self, row: Any, label: State = None, against: State = None) -> Explanation:
        """Each family's exact contribution to one row's log-odds.

        Args:
            row: A dict, a Series, a flat list, or a table of one row.
            label: The class to explain. By default, the most probable.
            against: The class to compare it with. By default, the most probable of the rest.
        """
        fitted, data = self._fitted(), self._encode(as_table(row))
        return explain(self._members(data), self.target_, fitted.model.log_scores(data), label, against)

    def rank_features(self, X: Any) -> Any:
        """A pandas Series, largest first: each feature's mean absolute contribution over the rows of X."""
        fitted, data = self._fitted(), self._encode(X)
        return rank_features(self._members(data), self.target_, fitted.model.log_scores(data), fitted.features.names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
