"""The classifiers' discretisation, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from pgmkit.classify.base import NotFittedError
from pgmkit.classify.features import Features
from pgmkit.classify.training import check_width, class_column, feature_types, training_data
from pgmkit.data import Dataset
from pgmkit.data.discretise import Discretisation, Discretise, is_supervised
from pgmkit.data.infer import Columns
from pgmkit.data.table import Labels, read_table
from pgmkit.errors import InvalidValueError


class Discretiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Cuts continuous columns into intervals.

    A table with names becomes a pandas DataFrame of categoricals with readable labels. An array becomes an
    array of the states' positions, with NaN for a gap.

    Args:
        discretise: "mdl", which needs y; "quantiles"; a rule such as `Quantiles(4)`; or a dict from a column to
            one of those or to its cut points.
        gaps: "marginalise" leaves them gaps. "state" makes them a state in each column that had gaps in fitting.
        discrete: Columns to treat as discrete, and so not to cut.
        continuous: Columns to treat as continuous, though they hold few whole numbers.

    Attributes:
        discretisation_: The cut points and gap states.
        states_: Each column's states, in order; none for a column that stays continuous.
    """

    def __init__(
        self,
        discretise: Discretise = "mdl",
        *,
        gaps: str = "marginalise",
        discrete: Columns = None,
        continuous: Columns = None,
    ) -> None:
        self.discretise = discretise
        self.gaps = gaps
        self.discrete = discrete
        self.continuous = continuous

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the cut points. Weight k equals k copies of a row."""
        table = read_table(X)
        check_width(table)
        target = max(table.names, key=len) + " (class)"
        supervised = is_supervised(self.discretise)
        if y is None and supervised:
            raise InvalidValueError(
                "This rule requires y to be passed, but the target y is None. Pass y, or use 'quantiles'."
            )
        labels = class_column(y, "y", table.n_rows) if supervised else Labels(np.zeros(table.n_rows, np.int8), [0])
        typing = feature_types(table.names, self.discrete, self.continuous, self.discretise)
        data = training_data(table, labels, target, sample_weight, typing)
        if data.schema.tallied:
            raise InvalidValueError(f"{data.schema.tallied[0]!r} is a matrix of counts, which cannot be discretised.")
        self.discretisation_ = Discretisation.learn(data, target, self.discretise, self.gaps)
        variables = [self.discretisation_.variable(data.variables[name]) for name in table.names]
        self.states_ = {variable.name: variable.states for variable in variables}
        self._features = Features(table.names, table.named, variables, table.names, self.discretisation_)
        self.n_features_in_ = len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if table.named:
            self.feature_names_in_ = np.array(table.names, object)
        return self

    def transform(self, X: Any) -> Any:
        """The fitted columns, in their order. A state that fitting did not see becomes a gap, with a warning."""
        if "_features" not in self.__dict__:
            raise NotFittedError("This Discretiser is not fitted yet. Call fit first.")
        table = read_table(X)
        data: Dataset = self._features.read(table, type(self).__name__)
        if not table.named:
            return np.array([np.where(data.missing(name), np.nan, data.column(name)) for name in self.states_], float).T
        columns = {
            name: pd.Categorical.from_codes(data.column(name), list(states)) if states else data.column(name)
            for name, states in self.states_.items()
        }
        return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.target_tags.required = True, is_supervised(self.discretise)
        return tags
