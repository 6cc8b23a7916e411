"""The exact posterior of continuous variables: a mixture of Gaussians."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pgmkit.cpd.base import as_floats
from pgmkit.data.table import is_number
from pgmkit.display import Layout, Printable
from pgmkit.errors import InvalidValueError, listing, unknown
from pgmkit.limits import row_blocks
from pgmkit.variable import Array


class Mixture(Printable):
    """A Gaussian mixture. For one variable its moments are floats; for a joint, arrays in the order asked.

    Attributes:
        names: The variables.
        weights: One a component.
        means: Components x variables.
        covariances: Components x variables x variables. Zero for an observed variable.
        effective_sample_size: None for an exact answer.
    """

    def __init__(
        self,
        names: Sequence[str],
        weights: Array,
        means: Array,
        covariances: Array,
        effective_sample_size: float | None = None,
    ) -> None:
        self.names, self.effective_sample_size = tuple(names), effective_sample_size
        used = weights > 0
        self.weights, self.means, self.covariances = (
            weights[used] / weights.sum(),
            means[used],
            covariances[used],
        )

    def restricted(self, components: Array) -> "Mixture":
        """The mixture of only the components that a mask selects."""
        return Mixture(self.names, self.weights * components, self.means, self.covariances, self.effective_sample_size)

    def __getitem__(self, name: str) -> "Mixture":
        if name not in self.names:
            raise unknown("The answer", "variable", name, self.names)
        at = slice(self.names.index(name), self.names.index(name) + 1)
        return Mixture([name], self.weights, self.means[:, at], self.covariances[:, at, at], self.effective_sample_size)

    def _shaped(self, values: Array) -> Any:
        return float(values[0]) if len(self.names) == 1 else values

    @property
    def mean(self) -> Any:
        """The mean."""
        return self._shaped(self.means[0] + self.weights @ (self.means - self.means[0]))

    @property
    def covariance(self) -> Array:
        """The covariance matrix."""
        offsets = self.means - self.mean
        return np.asarray(np.tensordot(self.weights, self.covariances, 1) + (offsets.T * self.weights) @ offsets)

    @property
    def variance(self) -> Any:
        """The variance."""
        return self._shaped(self.covariance.diagonal().copy())

    @property
    def std(self) -> Any:
        """The standard deviation."""
        return self.variance**0.5

    def log_pdf(self, points: Any) -> Any:
        """The log-density at one point or many. For a joint, the last axis has one value a variable."""
        from scipy.special import logsumexp

        try:
            roots = np.linalg.cholesky(self.covariances)
        except np.linalg.LinAlgError:
            raise InvalidValueError(
                f"The answer about {listing(self.names)} has no density: it is observed, fixed or sampled. "
                "Use cdf or quantile."
            ) from None
        whiten = np.linalg.inv(roots)
        norms = np.log(self.weights) - np.log(np.sqrt(2 * np.pi) * np.einsum("kii->ki", roots)).sum(axis=1)

        def evaluate(block: Array) -> Array:
            standard = np.einsum("kij,nkj->nki", whiten, block[:, None] - self.means)
            return np.asarray(logsumexp(norms - 0.5 * (standard**2).sum(axis=2), axis=1))

        return self._at(points, evaluate)

    def pdf(self, points: Any) -> Any:
        """The density at one point or many."""
        return np.exp(self.log_pdf(points))

    def cdf(self, points: Any) -> Any:
        """The probability of a value at most this, for one variable."""
        from scipy.special import ndtr

        spread = self._spreads("cdf")

        def evaluate(block: Array) -> Array:
            offsets = block - self.means[:, 0]
            return np.asarray(
                np.where(spread > 0, ndtr(offsets / (spread + (spread == 0))), offsets >= 0) @ self.weights
            )

        return self._at(points, evaluate)

    def quantile(self, probabilities: Any) -> Any:
        """The value below which this share of the probability lies, for one variable."""
        from scipy.special import ndtri

        spread, levels = self._spreads("quantile"), as_floats("A quantile's probability", probabilities)
        if ((levels <= 0) | (levels >= 1)).any():
            raise InvalidValueError(f"A quantile's probability must lie between 0 and 1, not {probabilities!r}.")
        # The mixture's quantile lies between its components' least and greatest.
        own = self.means[:, 0] + spread * ndtri(levels)[..., None]
        low, high = own.min(axis=-1), own.max(axis=-1)
        for _ in range(80 if len(self.weights) > 1 else 0):
            middle = (low + high) / 2
            below = self.cdf(middle) < levels
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high if high.ndim else float(high)

    def interval(self, probability: float = 0.95) -> tuple[float, float]:
        """The central credible interval, for one variable."""
        if not is_number(probability) or not 0 < probability < 1:
            raise InvalidValueError(f"An interval's probability must lie between 0 and 1, not {probability!r}.")
        low, high = self.quantile([(1 - probability) / 2, (1 + probability) / 2]).tolist()
        return low, high

    def to_numpy(self) -> Array:
        """Variables x (mean, variance)."""
        return np.column_stack([self.mean, self.variance])

    def to_frame(self) -> Any:
        """A DataFrame with each variable's mean and variance."""
        import pandas as pd

        return pd.DataFrame(self.to_numpy(), list(self.names), ["mean", "variance"])

    def _spreads(self, method: str) -> Array:
        if len(self.names) > 1:
            raise InvalidValueError(f"{method} is for one variable. Select it first: answer[{self.names[0]!r}].")
        return np.sqrt(self.covariances[:, 0, 0])

    def _at(self, points: Any, evaluate: Callable[[Array], Array]) -> Any:
        try:
            array = np.asarray(points, float)
        except (TypeError, ValueError):
            raise InvalidValueError(f"The points must be numbers, not {points!r}.") from None
        array = array[..., None] if len(self.names) == 1 else array
        if array.shape[-1:] != (len(self.names),):
            raise InvalidValueError(f"Each point needs one value for each of {listing(self.names)}.")
        flat = array.reshape(-1, len(self.names))
        result = np.empty(len(flat))
        for rows in row_blocks(len(flat), self.means.size, least=1):
            result[rows] = evaluate(flat[rows])
        return result.reshape(array.shape[:-1]) if array.ndim > 1 else float(result[0])

    def _layout(self) -> Layout:
        exact = "Gaussian" if len(self.weights) == 1 else f"Mixture of {len(self.weights):,} Gaussians"
        rows = ([name, self[name].mean, self[name].std, *self[name].interval()] for name in self.names)
        header = ["variable", "mean", "std", "2.5%", "97.5%"]
        return Layout(estimate_note(self.effective_sample_size) or exact, header, rows, len(self.names))


def estimate_note(effective_sample_size: float | None) -> str:
    """The title that marks an answer as sampled."""
    return "" if effective_sample_size is None else f"Estimate, effective sample size {effective_sample_size:,.0f}"
