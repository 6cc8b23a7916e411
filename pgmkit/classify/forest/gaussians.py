"""Linear-Gaussian members: complete graphs over the numeric features, which is one covariance for each class.

A class's scatter is its own rows' plus a share of the other classes' and a ridge. With the whole share the
boundaries are linear, and with none quadratic. Leaving a row out changes each scatter by rank one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pgmkit.classify.forest.grid import Grid, Rows
from pgmkit.cpd import LinearGaussianCPD, TabularCPD
from pgmkit.data import Dataset
from pgmkit.limits import row_blocks
from pgmkit.network import BayesNet
from pgmkit.variable import Array, Variable

MOST_FEATURES = 64
MOST_GAPS = 0.1  # fitting puts a column's mean in its gaps, which only a few of them leave harmless
# The share of the other classes' rows, a further share in rows for each feature, and the ridge in rows and by row.
SHAPES = ((1.0, 0.0, 1.0, 0.0), (0.0, 1.0, 1.0, 0.01), (0.0, 0.1, 0.3, 0.0))
SOFTNESS, FARTHEST = 3.0, 100.0


def softened(logs: Array) -> Array:
    """Log-scores (classes x rows) whose distance d below the best, at most 100, has become 3 log(1 + d / 3).

    A Gaussian's log-odds grow with the square of an outlier, and would otherwise outvote all other members.
    """
    logs = np.fmax(logs, -1e300)  # a square may have overflowed
    return np.asarray(-SOFTNESS * np.log1p(np.minimum(logs.max(axis=0) - logs, FARTHEST) / SOFTNESS))


@dataclass(frozen=True)
class Gaussian:
    """One member. `whitening[c] @ (x - means[c])` is standard normal in class c, and is lower triangular."""

    root: TabularCPD
    names: tuple[str, ...]
    means: Array
    whitening: Array

    @np.errstate(over="ignore", invalid="ignore")
    def log_joints(self, data: Dataset) -> Array:
        """Classes x rows, up to a constant for each row. Gaps are integrated out."""
        values = np.array([data.column(name) for name in self.names])
        gaps = np.isnan(values)
        n_gaps, found = gaps.sum(axis=0), np.empty((len(self.means), len(data)))
        for count in np.unique(n_gaps):
            alike = np.flatnonzero(n_gaps == count)
            for block in row_blocks(len(alike), self.means.size * (count + 1), least=256):
                rows = alike[block]
                deviations = values[:, rows] - self.means[..., None]
                white = self.whitening @ (np.nan_to_num(deviations) if count else deviations)
                found[:, rows] = np.einsum("cdn,cdn->cn", white, white)
                if count:
                    found[:, rows] += self._integrated(white, np.nonzero(gaps[:, rows].T)[1].reshape(-1, count))
        peaks = np.log(self.root.table) + np.log(np.einsum("cii->ci", self.whitening)).sum(axis=1)
        return np.asarray(peaks[:, None] - found / 2)

    def _integrated(self, white: Array, missing: Array) -> Array:
        """What integrating over the `missing` features (rows x gaps) adds to the squared distance, by Schur."""
        transposed = self.whitening.swapaxes(1, 2)
        shared = (missing == missing[0]).all()  # then one solve serves all rows
        patterns = missing[:1] if shared else missing
        precision = (transposed @ self.whitening)[:, patterns[:, :, None], patterns[:, None, :]]
        pull = (transposed @ white)[:, missing, np.arange(len(missing))[:, None]]
        pull = pull.reshape(len(pull), len(patterns), -1, missing.shape[1]).swapaxes(2, 3)
        explained = (pull * np.linalg.solve(precision, pull)).sum(axis=2).reshape(len(pull), -1)
        return np.asarray(np.linalg.slogdet(precision)[1] - explained)

    def network(self) -> BayesNet:
        """Each feature's regression on those before it, for each class."""
        target, variables, cpds = self.root.variable, tuple(map(Variable, self.names)), []
        for at, variable in enumerate(variables):
            precision = self.whitening[:, at, at]
            slopes = -self.whitening[:, at, :at] / precision[:, None]
            intercept = self.means[:, at] - (slopes * self.means[:, :at]).sum(axis=1)
            parameters = np.column_stack([intercept, slopes, precision**-2.0])
            cpds.append(LinearGaussianCPD.unchecked(variable, (target, *variables[:at]), parameters))
        return BayesNet([self.root, *cpds])


def gaussians(
    data: Dataset, root: TabularCPD, grid: Grid, rows: Rows, merit: Array
) -> Iterator[tuple[Gaussian, Array]]:
    """Each member, with its leave-one-out log-joints as classes x held-out rows."""
    names = _numeric(data, grid, rows, merit)
    if not names:
        return
    values = np.array([data.column(name)[rows.positions] for name in names])
    centre, scale = _standardise(values, rows.weights)
    n_classes, total, n_held = len(rows.totals), rows.totals.sum(), len(rows.removed)
    means, scatters = np.zeros((n_classes, len(names))), np.zeros((n_classes, len(names), len(names)))
    for code in np.flatnonzero(rows.totals):
        members = np.flatnonzero(rows.classes == code)
        own, weights = values.take(members, axis=1), rows.weights[members]
        means[code] = own @ weights / rows.totals[code]
        own -= means[code, :, None]
        scatters[code] = (own * weights) @ own.T
    classes, removed = rows.classes[:n_held], rows.removed
    is_own = classes == np.arange(n_classes)[:, None]
    stretch = rows.totals[classes] / np.maximum(rows.totals[classes] - removed, 1e-9 * removed)
    residuals = values[:, :n_held] - means[classes].T
    for fixed, borrowed, ridge, ridge_by_row in SHAPES:
        share = min(fixed + borrowed * len(names) / total, 1)
        count = (1 - share) * rows.totals + share * total
        ridges = ridge + max(ridge_by_row, 1e-9) * count
        scatter = (1 - share) * scatters + share * scatters.sum(axis=0) + ridges[:, None, None] * np.eye(len(names))
        count += ridges
        inverse = np.tril(np.linalg.inv(np.linalg.cholesky(scatter)))
        moved = inverse @ residuals
        white = (inverse @ (means.T - means[..., None])).take(classes, axis=2)
        white += moved
        # Sherman and Morrison's formula, for the scatter less the row's part in it.
        part = np.where(is_own, 1, share) * removed
        left = np.maximum(1 - part * stretch * np.einsum("cdn,cdn->cn", moved, moved), 1e-9)
        distance = np.einsum("cdn,cdn->cn", white, white)
        distance += part * stretch * np.einsum("cdn,cdn->cn", white, moved) ** 2 / left
        distance *= np.where(is_own, stretch**2, 1)
        kept = np.maximum(count[:, None] - part, ridge)
        peaks = np.log(root.table) + np.log(np.einsum("cii->ci", inverse)).sum(axis=1)
        logs = peaks[:, None] - (kept * distance + np.log(left) - len(names) * np.log(kept)) / 2
        yield Gaussian(root, names, centre + means * scale, inverse * np.sqrt(count)[:, None, None] / scale), logs


def _numeric(data: Dataset, grid: Grid, rows: Rows, merit: Array) -> tuple[str, ...]:
    """The numeric features that vary and have few gaps, the most informative first."""
    ends, most_gaps = grid.starts[1:], MOST_GAPS * rows.totals.sum()
    return tuple(
        axis.variable.name
        for at in np.argsort(-merit.round(6), kind="stable")
        if (axis := grid.axes[at]).edges is not None
        and axis.filled > 1
        and (axis.gap < 0 or rows.tallies[ends[at] - 1].sum() <= most_gaps)
        and 1e-100 < np.nanmax(np.abs(data.column(axis.variable.name))) < 1e100  # squares must not overflow
    )[:MOST_FEATURES]


def _standardise(values: Array, weights: Array) -> tuple[Array, Array]:
    """Bring each column to mean 0 and variance 1 in place, with 0 in its gaps. Returns the means and spreads."""
    gaps = np.isnan(values)
    filled = weights.sum() - gaps @ weights
    values[gaps] = 0
    centre = values @ weights / filled
    values -= centre[:, None]
    values[gaps] = 0
    scale = np.sqrt(np.einsum("dn,dn,n->d", values, values, weights) / filled)
    values /= scale[:, None]
    return centre, scale
