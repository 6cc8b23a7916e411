"""Priors: how statistics become parameters when rows are few."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pgmkit.data import Moments
from pgmkit.errors import check_number
from pgmkit.variable import Array

VARIANCE_FLOOR = 1e-12  # as a share of the column's own variance


class Prior:
    """The base of all priors. A kind of CPD names the subclass that it honours."""

    conjugate: ClassVar[bool] = False
    """Whether it acts as a fixed set of imagined rows, which gives EM an objective."""


class TablePrior(Prior, ABC):
    """A prior for tables of probabilities."""

    @abstractmethod
    def pseudo_counts(self, counts: Array) -> Array | float:
        """What to add to `counts` (one axis a parent, then the states) before each row is normalised."""


@dataclass(frozen=True)
class Dirichlet(TablePrior):
    """Adds `alpha` to every cell: (count + alpha) / (total + alpha x states)."""

    alpha: float = 1.0
    conjugate: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number("Dirichlet's alpha", self.alpha)

    def pseudo_counts(self, counts: Array) -> float:
        """The same for every cell."""
        return self.alpha


@dataclass(frozen=True)
class BDeu(TablePrior):
    """Spreads an equivalent sample size of `ess` rows evenly over each table's cells."""

    ess: float = 1.0
    conjugate: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number("BDeu's ess", self.ess)

    def pseudo_counts(self, counts: Array) -> float:
        """Less for each cell of a larger table."""
        return self.ess / counts.size


@dataclass(frozen=True)
class GaussianPrior(Prior):
    """The conjugate normal-inverse-gamma prior for a regression, flat in the intercept.

    It is worth `ess` rows in which the columns are unrelated and have their own overall variances.
    Slopes get a ridge of `ess` x the parent's variance, and the residual variance is
    (penalised RSS + `ess` x the column's variance) / (n + `ess`). Units and origins do not matter.
    """

    ess: float = 1.0
    conjugate: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number("GaussianPrior's ess", self.ess)

    def covariance(self, moments: Moments, variances: Array) -> Array:
        """The members' covariance in each configuration, in units of the columns' own `variances`.

        It is positive definite, and the identity where there are no rows or a column is constant.
        """
        varies, count = variances > 0, moments.count[..., None]
        scale, weight = varies / np.sqrt(variances + ~varies), np.where(count > 0, self.ess, 1)
        covariance: Array = moments.scatter * scale[..., :, None] * scale[..., None, :]
        diagonal = np.einsum("...ii->...i", covariance)
        diagonal += weight
        covariance /= (count + weight)[..., None]
        # The small ridge keeps collinear parents solvable.
        diagonal[...] = np.where(varies, np.maximum(diagonal * (1 + VARIANCE_FLOOR), VARIANCE_FLOOR), 1)
        return covariance


def normalised(counts: Array, prior: TablePrior | None) -> Array:
    """Counts to probabilities along the last axis. A row without counts is uniform."""
    smoothed = counts if prior is None else np.add(counts, prior.pseudo_counts(counts), dtype=float)
    totals = np.add.reduce(smoothed, axis=-1, keepdims=True)
    if not totals.all():
        smoothed, totals = smoothed + 1.0 * (totals == 0), np.where(totals == 0, counts.shape[-1], totals)
    return np.asarray(smoothed / totals if smoothed is counts else np.true_divide(smoothed, totals, out=smoothed))
