"""The weights of rows. Weight k equals k copies."""

import math
from typing import Any

import numpy as np

from pgmkit.data.table import Table
from pgmkit.errors import EmptyTableError, InvalidValueError, check_number
from pgmkit.variable import Array


def checked_weights(weights: Any, n_rows: int, allow_zeros: bool = False) -> Array | None:
    """One finite, non-negative weight a row; by default not all zero."""
    if weights is None:
        return None
    try:
        array = np.asarray(weights, float)
    except (TypeError, ValueError):
        raise InvalidValueError("The weights must be numbers, one a row.") from None
    if array.shape != (n_rows,):
        raise InvalidValueError(f"Expected one weight for each of {n_rows} rows, but got shape {array.shape}.")
    if len(wrong := np.flatnonzero(~(np.isfinite(array) & (array >= 0)))):
        raise InvalidValueError(f"Weights must be finite and not negative, but row {wrong[0]} has {array[wrong[0]]}.")
    if n_rows and not allow_zeros and not array.any():
        raise EmptyTableError("Every weight is zero. At least one row needs a positive weight.")
    return array


def weighted_rows(table: Table, given: Any, allow_zeros: bool = False) -> tuple[Table, Array | None]:
    """The rows of positive weight, and their checked weights."""
    weights = checked_weights(given, table.n_rows, allow_zeros)
    if weights is None or weights.all():
        return table, weights
    return table.take(np.flatnonzero(weights)), weights[weights > 0]


def most_copies(weights: Array | None) -> int:
    """The most rows that one weighted row stands for."""
    return 1 if weights is None else math.floor(max(weights.max(), 1))


def faded(given: Any, n_rows: int, half_life: float | None) -> Array | None:
    """The weights, each halved for every `half_life` rows that follow its own."""
    weights = checked_weights(given, n_rows, allow_zeros=True)
    if half_life is None:
        return weights
    check_number("half_life", half_life, least=1e-9)
    # The floor keeps the oldest rows' states, which a weight of zero would drop.
    decay = 0.5 ** np.minimum(np.arange(n_rows)[::-1] / half_life, 300)
    return decay if weights is None else weights * decay
