"""The built-in scores of a family, each as a formula over its counts or its sums of products. Higher is better."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from pgmkit.cpd import BDeu, Dirichlet
from pgmkit.cpd.priors import VARIANCE_FLOOR
from pgmkit.data import Dataset
from pgmkit.data.extensions import Tables, by_column
from pgmkit.data.regressions import Fits, Products, pivots
from pgmkit.errors import InvalidTypeError, InvalidValueError, check_number, listing, unknown
from pgmkit.variable import Array


@dataclass(frozen=True)
class BIC:
    """The log-likelihood less `penalty` x ln(N) / 2 for each parameter. A larger penalty gives fewer arcs."""

    penalty: float = 1.0

    def __post_init__(self) -> None:
        check_number("BIC's penalty", self.penalty)


@dataclass(frozen=True)
class BGe:
    """The marginal likelihood of Gaussian data under a normal-Wishart prior centred on the columns' means.

    Its prior expects variances near one, so unlike the other scores it depends on the units.

    Attributes:
        ess_mean: The rows that the prior on the means is worth.
        ess_precision: The Wishart's degrees of freedom. By default, the number of columns plus two.
    """

    ess_mean: float = 1.0
    ess_precision: float | None = None

    def __post_init__(self) -> None:
        check_number("BGe's ess_mean", self.ess_mean, least=1e-12)
        if self.ess_precision is not None:
            check_number("BGe's ess_precision", self.ess_precision)


Score: TypeAlias = str | BIC | BGe | BDeu | Dirichlet | Callable[[Dataset, str, tuple[str, ...]], float]
_NAMED: dict[str, Score] = {
    "loglik": BIC(0),
    "aic": "aic",
    "bic": BIC(),
    "bdeu": BDeu(),
    "k2": Dirichlet(),
    "bge": BGe(),
}


def check_score(score: object) -> None:
    """Refuse what is not a score."""
    if isinstance(score, str):
        if score not in _NAMED:
            raise unknown("pgmkit", "score", score, _NAMED)
    elif isinstance(score, BDeu | Dirichlet):
        check_number(f"As a score, the prior count of {score!r}", *vars(score).values(), least=1e-12)
    elif isinstance(score, type) or not (isinstance(score, BIC | BGe) or callable(score)):
        raise InvalidTypeError(
            f"A score is one of {listing(_NAMED)}, an object such as BDeu(10), or a function of "
            f"(data, child, parents); got {score!r}."
        )


# One score a further column, given each one's number of configurations of the discrete parents.
Criterion: TypeAlias = Callable[[Tables | Products, Array], Array]


def criterion_of(score: Score, data: Dataset) -> Criterion:
    """The formula of a built-in score, having checked that it suits the data."""
    chosen = _NAMED[score] if isinstance(score, str) else score
    if not isinstance(chosen, BDeu | Dirichlet | BGe):
        return Penalised(chosen.penalty * math.log(max(data.total_weight, 1)) / 2 if isinstance(chosen, BIC) else 1)
    kind, remedy = ("continuous", "pass continuous=") if isinstance(chosen, BGe) else ("discrete", "discretise")
    others = data.schema.discrete if isinstance(chosen, BGe) else data.schema.continuous
    if wrong := [name for name in others if name not in data.constant]:
        raise InvalidValueError(
            f"The score {score!r} is for {kind} data, not {listing(wrong)}. Use 'bic', or {remedy}."
        )
    if not isinstance(chosen, BGe):
        return partial(_multinomial, chosen)
    n_columns = len(data.names)
    spare = 2 if chosen.ess_precision is None else chosen.ess_precision - n_columns
    if spare <= 1:
        raise InvalidValueError(f"With {n_columns} columns, BGe's ess_precision must be over {n_columns + 1}.")
    return partial(_wishart, chosen.ess_mean, spare)


def table_likelihood(tables: Tables) -> Array:
    """The greatest log-likelihood of the child, for each further column."""

    def n_log_n(counts: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->j", counts, np.log(np.maximum(counts, 1e-300))))

    return by_column(n_log_n(tables.counts) - n_log_n(tables.by_parents()), tables.sizes)


@dataclass(frozen=True)
class Penalised:
    """The log-likelihood less a cost for each parameter."""

    per_parameter: float

    def __call__(self, found: Tables | Products, configurations: Array) -> Array:
        if isinstance(found, Tables):
            return table_likelihood(found) - self.per_parameter * (found.n_states - 1) * configurations
        return self.of_fits(found.fits(VARIANCE_FLOOR), configurations, found.sizes)

    def of_fits(self, fits: Fits, configurations: Array | float, sizes: Array) -> Array:
        """The scores of regressions that are fitted already."""
        spare = fits.n_rows - (fits.n_terms - 1)
        # Too few rows would fit their regression perfectly, so they get the column's own Gaussian.
        fitted = fits.n_rows * np.log(fits.residual / np.maximum(spare, 1e-9)) + spare
        cost = np.where(fits.sound(sizes), fitted, fits.total) + fits.n_rows * np.log(2 * np.pi * fits.variance)
        return by_column(cost.sum(axis=0), sizes) / -2 - self.per_parameter * configurations * fits.n_terms


def _multinomial(prior: BDeu | Dirichlet, found: Tables | Products, configurations: Array) -> Array:
    """The marginal likelihood of the counts under a Dirichlet prior."""
    from scipy.special import gammaln

    if isinstance(found, Products):  # a constant column
        return np.zeros(len(found.sizes))

    def rise(counts: Array, start: Array | float) -> Array:
        return np.asarray((gammaln(counts + start) - gammaln(start)).sum(axis=0))

    alpha = prior.ess / found.n_states / configurations.repeat(found.sizes) if isinstance(prior, BDeu) else prior.alpha
    return by_column(rise(found.counts, alpha) - rise(found.by_parents(), alpha * found.n_states), found.sizes)


def _wishart(ess_mean: float, spare: float, found: Tables | Products, configurations: Array) -> Array:
    """The ratio of the family's marginal likelihood to the parents' (Kuipers, Moffa and Heckerman, 2014).

    `spare` is the degrees of freedom beyond the number of columns.
    """
    from scipy.special import gammaln

    if isinstance(found, Tables):  # a constant column
        return np.zeros(len(found.sizes))
    sums = found.sums.sum(axis=2)
    count, n_parents = sums[0, 0].copy(), len(sums) - 2
    scale = ess_mean * (spare - 1) / (ess_mean + 1)
    prior = scale / found.variances
    prior[0] = ess_mean
    np.einsum("iis->is", sums)[...] += prior
    logs = np.log(np.maximum(pivots(sums, 0), prior) * found.variances)
    freedom = spare + n_parents + 1
    constant = np.log(ess_mean) - count * np.log(np.pi) + (freedom + n_parents) * np.log(scale)
    spread = logs[:-1].sum(axis=0) + (count + freedom) * logs[-1]
    score = gammaln((count + freedom) / 2) - gammaln(freedom / 2) + (constant - spread) / 2
    return by_column(score, found.sizes)
