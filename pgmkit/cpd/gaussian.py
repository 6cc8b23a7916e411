"""A linear regression with Gaussian noise."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pgmkit.cpd.base import CPD, Family, by_configuration, frozen, scope_of
from pgmkit.cpd.priors import VARIANCE_FLOOR, GaussianPrior
from pgmkit.data import Moments, Summary
from pgmkit.data.moments import FEW_ROWS
from pgmkit.errors import InvalidTypeError, InvalidValueError, unknown
from pgmkit.variable import Array, Rng, Variable

CONSTANT_VARIANCE = 1e-9  # a constant column has no spread for a floor to be relative to


class LinearGaussianCPD(CPD):
    """A continuous variable: intercept + coefficients . continuous parents + Gaussian noise.

    Each parameter is one number, or one for each configuration of the discrete parents: a dict keyed
    like a `TabularCPD`'s table, or an array with one axis a discrete parent.

    Args:
        name: The variable's name.
        intercept: The mean when the continuous parents are zero.
        coefficients: A dict from each continuous parent's name to its slope.
        variance: The noise's variance, not its standard deviation. Zero fixes a variable without parents.
        parents: CPDs or Variables.
    """

    prior_type = GaussianPrior

    def __init__(
        self,
        name: str,
        *,
        intercept: Any = 0.0,
        coefficients: Mapping[str, Any] | None = None,
        variance: Any,
        parents: Iterable[CPD | Variable] = (),
    ) -> None:
        super().__init__(Variable(name), parents)
        given = self.discrete_parents
        slopes = self._slopes({} if coefficients is None else coefficients)
        columns = [
            by_configuration(f"The intercept of {name!r}", intercept, given),
            *(by_configuration(f"The coefficient of {p!r} in {name!r}", s, given) for p, s in slopes.items()),
            by_configuration(f"The variance of {name!r}", variance, given),
        ]
        if (least := columns[-1].min()) < 0 or (least == 0 and self._parents):
            raise InvalidValueError(f"The variance of {name!r} must be positive, not {least:g}.")
        self._parameters = np.stack(columns, axis=-1)

    def _slopes(self, coefficients: Mapping[Any, Any]) -> dict[str, Any]:
        names = [parent.name for parent in self.continuous_parents]
        if not isinstance(coefficients, Mapping):
            raise InvalidTypeError(f"Give the coefficients of {self.name!r} as a dict from parent name to slope.")
        rows = list(coefficients.values())
        if rows and all(isinstance(row, Mapping) and set(row) == set(names) for row in rows):
            # Configurations first, then parents, is just as clear.
            coefficients = {name: {key: row[name] for key, row in coefficients.items()} for name in names}
        for name in coefficients:
            if name not in names:
                raise unknown(repr(self.name), "continuous parent", name, names)
        for name in names:
            if name not in coefficients:
                raise InvalidValueError(f"{self.name!r} needs a coefficient for its continuous parent {name!r}.")
        return {name: coefficients[name] for name in names}

    @classmethod
    def unchecked(cls, variable: Variable, parents: tuple[Variable, ...], parameters: Array) -> Self:
        """Wrap `parameters` that are known to be valid. The array is taken over, not copied."""
        cpd = cls.__new__(cls)
        cpd._variable, cpd._parents, cpd._parameters = variable, parents, parameters
        return cpd

    @classmethod
    def estimate(
        cls, variable: Variable, parents: tuple[Variable, ...], summary: Summary, prior: GaussianPrior | None
    ) -> Self:
        """Least squares in each configuration. One without rows gets the column's own Gaussian."""
        return cls.estimate_all([(variable, parents)], summary, prior)[0]

    @classmethod
    def estimate_all(cls, families: Sequence[Family], summary: Summary, prior: GaussianPrior | None) -> list[Self]:
        """Solve all regressions of one shape in one call."""
        statistics = [found.packed for found in summary.statistics([scope_of(*family) for family in families])]
        alike = defaultdict(list)
        for position, packed in enumerate(statistics):
            alike[packed.shape].append(position)
        solved: dict[int, Array] = {}
        for shape, positions in alike.items():
            stack = Moments(np.array([statistics[position] for position in positions]))
            members = [v.name for at in positions for v in (*families[at][1], families[at][0]) if not v.states]
            spreads, layout = summary.spreads(members), (len(positions), *[1] * (len(shape) - 1), stack.width)
            parameters = _regress(stack, spreads.mean.reshape(layout), spreads.variance.reshape(layout), prior)
            solved.update(zip(positions, parameters, strict=True))
        return [cls.unchecked(variable, parents, solved[at]) for at, (variable, parents) in enumerate(families)]

    @property
    def parameters(self) -> Array:
        """One axis a discrete parent, then the intercept, the slopes in the parents' order, and the variance."""
        return frozen(self._parameters)

    @property
    def intercept(self) -> Array:
        """One axis a discrete parent."""
        return self.parameters[..., 0][()]

    @property
    def coefficients(self) -> dict[str, Array]:
        """Each continuous parent's slope, with one axis a discrete parent."""
        return {p.name: self.parameters[..., at][()] for at, p in enumerate(self.continuous_parents, 1)}

    @property
    def variance(self) -> Array:
        """One axis a discrete parent."""
        return self.parameters[..., -1][()]

    @property
    def fixed(self) -> bool:
        """Whether the variable is a constant, as after an intervention."""
        return not self._parents and not self._parameters[-1]

    @property
    def n_parameters(self) -> int:
        """An intercept, slopes and a variance for each configuration."""
        return self._parameters.size

    def _mean_and_variance(self, parents: Sequence[Array]) -> tuple[Array, Array]:
        columns = list(zip(self._parents, parents, strict=True))
        cell = tuple(column for parent, column in columns if parent.states)
        mean, *slopes, variance = (parameter[cell] for parameter in np.moveaxis(self._parameters, -1, 0))
        for slope, column in zip(slopes, (column for parent, column in columns if not parent.states), strict=True):
            mean = mean + slope * column
        return mean, variance

    def log_density(self, values: Array, parents: Sequence[Array]) -> Array:
        """The log-density of each row's value."""
        mean, variance = self._mean_and_variance(parents)
        if self.fixed:
            return np.where(values == mean, 0.0, -np.inf)
        return np.asarray(-0.5 * (np.log(2 * np.pi * variance) + (values - mean) ** 2 / variance))

    def sample(self, parents: Sequence[Array], n_rows: int, rng: Rng) -> Array:
        """One value a row."""
        mean, variance = self._mean_and_variance(parents)
        return np.asarray(mean + np.sqrt(variance) * rng.standard_normal(n_rows))

    def _parameter_table(self) -> tuple[Sequence[str], Array]:
        header = ["intercept", *(parent.name for parent in self.continuous_parents), "variance"]
        return header, self._parameters.reshape(-1, len(header))

    def _title(self) -> str:
        return f"{super()._title()}: linear Gaussian"


def _regress(moments: Moments, means: Array, variances: Array, prior: GaussianPrior | None) -> Array:
    """For families x configurations, regress the last column on the rest, given their own `means` and `variances`."""
    covariance = (prior or GaussianPrior(0)).covariance(moments, variances)
    spread = np.where(variances > 0, variances, CONSTANT_VARIANCE)
    centre = np.where(moments.count[..., None] > 0, moments.mean, means)
    intercept, slopes, share = centre[..., -1], centre[..., :0], covariance[..., -1, -1]
    negligible = 1e-9 * share
    if moments.width > 1:
        cross = covariance[..., :-1, -1]
        slopes = np.linalg.solve(covariance[..., :-1, :-1], cross[..., None])[..., 0]
        share = share - np.vecdot(slopes, cross)
        if prior is None:  # even an exact fit leaves what the ridge charges for its slopes
            negligible += 10 * VARIANCE_FLOOR * np.einsum("...i,...ii->...", slopes**2, covariance[..., :-1, :-1])
        slopes *= np.sqrt(spread[..., -1:] / spread[..., :-1])
        intercept = intercept - np.vecdot(slopes, centre[..., :-1])
    variance = np.maximum(share, VARIANCE_FLOOR) * spread[..., -1]
    parameters = np.concatenate([intercept[..., None], slopes, variance[..., None]], axis=-1)
    if prior is None and (by_chance := _exact_by_chance(moments, share < negligible, spread)).any():
        parameters[by_chance] = _regress(moments, means, variances, GaussianPrior(1))[by_chance]
    return parameters


def _exact_by_chance(moments: Moments, explained: Array, spread: Array) -> Array:
    """Where so few rows fit exactly that the fit, whose likelihood has no maximum, would be a mere spike."""
    count, own = moments.count, moments.variance[..., -1] / spread[..., -1]
    # EM's expected rows add no more to a spike than an echo of the floor.
    exact = (own == 0) | explained | ((own < VARIANCE_FLOOR) & (own > VARIANCE_FLOOR / (FEW_ROWS + 1)))
    noisy = ((count > 0) & ~exact).any(axis=tuple(range(1, exact.ndim)), keepdims=True)
    # Weights that sum to one are not one row.
    too_few = (count <= moments.width) & (count % 1 == 0) & ((own == 0) | ((count > 1) & explained))
    return np.asarray((count > 0) & (too_few | (exact & noisy & (count < max(FEW_ROWS, moments.width) + 1e-9))))
