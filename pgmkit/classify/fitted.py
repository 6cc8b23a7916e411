"""All that a fitted classifier knows, as one value, so that a failed fit leaves the old one whole."""

from typing import Any

import numpy as np

from pgmkit.classify.features import Features
from pgmkit.data import Dataset
from pgmkit.variable import Array, Variable, sorted_states, state_array


class Fitted:
    """The features, the class, and the model that links them.

    Attributes:
        model: Its `log_scores(data)` are the target's states x rows, up to a constant for each row.
        classes: The labels, sorted, and of the type of `y` if that holds them all.
        order: Each label's position among the target's states, or None if it is its own.
    """

    def __init__(self, features: Features, target: Variable, model: Any, y: Any) -> None:
        self.features, self.target, self.model = features, target, model
        labels = sorted_states(target.states)
        self.classes = state_array(labels)
        alike = "iuf" if self.classes.dtype.kind in "iuf" else "U"
        if isinstance(dtype := getattr(y, "dtype", None), np.dtype) and dtype.kind in alike:
            typed = self.classes.astype(dtype.kind if dtype.kind == "U" else dtype)
            self.classes = typed if typed.tolist() == labels else self.classes
        self.order = None if tuple(labels) == target.states else [target.index(label) for label in labels]

    def log_scores(self, data: Dataset) -> Array:
        """Classes x rows: log-posteriors up to a constant for each row."""
        scores: Array = self.model.log_scores(data)
        return scores if self.order is None else scores[self.order]
