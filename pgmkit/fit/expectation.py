"""The exact E-step: each family's statistics, expected under a network's posterior for every row."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgmkit.data import Dataset, Moments, Summary
from pgmkit.data.cells import aligned
from pgmkit.data.counts import term_counts
from pgmkit.data.encode import Cells
from pgmkit.data.moments import indicator, is_wide, joint_moments, stacked_moments
from pgmkit.inference.batch import check_possible, uncertain
from pgmkit.inference.gaussian import GaussianPosterior
from pgmkit.inference.model import Model
from pgmkit.inference.pieces import runs
from pgmkit.inference.program import Question, Run
from pgmkit.inference.regressions import Quadratics, Residuals
from pgmkit.inference.terms import Static, Term
from pgmkit.variable import Array


def expected_statistics(model: Model, data: Dataset) -> tuple[Summary, float]:
    """The expected summary of the model's families, and the rows' log-likelihood."""
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    question = Question(wanted=uncertain(model, data, range(len(model.cpds))), by_family=True)
    parts: dict[int, list[Any]] = defaultdict(list)
    logs = np.zeros(data.n_rows)
    for run, rows in runs(model, data, question):
        logs[rows] += run.log_joint()
        for factor, statistic in _statistics(run, weights[rows]):
            parts[factor].append(statistic)
            if len(parts[factor]) > 16 or not isinstance(statistic, Moments):  # moments merge faster many at a time
                parts[factor] = [_total(parts[factor])]
    check_possible(logs)
    tables = {cpd.scope: _total(parts[factor]) for factor, cpd in enumerate(model.cpds)}
    for cpd in model.cpds:
        if cpd.variable.continuous:
            family = tables[cpd.scope]
            tables[cpd.name,] = family.pooled(tuple(range(family.count.ndim))).of_last()
    return Summary(model.variables, tables, float(weights.sum())), float(weights @ logs)


def _total(parts: list[Any]) -> Any:
    if isinstance(parts[0], Moments) and len(parts) > 1:
        return Moments(np.array([part.packed for part in parts])).pooled(0)
    return sum(parts[1:], parts[0])


def _statistics(run: Run, weights: Array) -> Iterator[tuple[int, Any]]:
    for at, posterior in run.posteriors(weights).items():
        term, group = run.program.terms[at], run.program.groups.get(at)
        if isinstance(term, Static):
            yield term.factors[0], posterior
            continue
        if (isinstance(term, Quadratics) and term.expanded) or (isinstance(term, Residuals) and term.complete):
            for factor, found in zip(
                term.factors, term.moments(run.cells, posterior.reshape(term.size, -1)), strict=True
            ):
                axes = run.program.columns.model.axes[factor]
                yield factor, Moments(aligned(found.packed.reshape(*term.shape, -1), term.scope, axes))
            continue
        gaussian = None if group is None else group.posterior(run.cells)
        for factor in term.factors:
            yield factor, _family(run, term, factor, posterior.reshape(term.size, -1), gaussian)


def _family(run: Run, term: Term, factor: int, weights: Array, gaussian: GaussianPosterior | None) -> Any:
    """One family's statistic, counting each row once for each configuration of the term's hidden variables."""
    model, _, slots, _ = run.program.columns
    cells: Cells = run.cells
    grid = dict(zip(term.scope, np.indices(term.shape).reshape(len(term.scope), term.size, 1), strict=True))
    shape = [model.sizes[v] for v in model.axes[factor]]
    n_cells = int(np.prod(shape))
    index, gaps = np.zeros(weights.shape, np.intp), np.zeros(weights.shape[1], bool)
    for v in model.axes[factor]:
        codes = grid[v] if v in grid else cells.codes[slots[v]]
        index *= model.sizes[v]
        index += codes
        gaps |= False if v in grid else codes < 0
    if model.variables[factor].terms:
        index[:, gaps] = n_cells
        matrix = cells.tallies[slots[factor]]
        parts = [term_counts(matrix, own, n_cells, share) for own, share in zip(index, weights, strict=True)]
        return np.sum(parts, axis=0).reshape(*shape, -1)
    reals = model.reals[factor]
    hidden = [v for v in reals if gaussian and v in gaussian.means]
    means = [gaussian.means[v] if gaussian and v in hidden else cells.values[slots[v]] for v in reals]
    for v, mean in zip(reals, means, strict=True):
        gaps |= False if v in hidden else np.isnan(mean)
    index[:, gaps] = n_cells  # a row with a gap here is counted by another pass
    if not reals:
        return np.bincount(index.ravel(), weights.ravel(), n_cells + 1)[:-1].reshape(shape)
    found = _moments([np.broadcast_to(mean, weights.shape).ravel() for mean in means], index, n_cells, weights)
    if gaussian and hidden:  # a hidden member's uncertainty adds to the scatter
        covariances = gaussian.covariance(hidden).reshape(len(hidden) ** 2, -1)
        added = indicator(index.ravel(), n_cells, weights.ravel()) @ covariances.T
        places = np.array([reals.index(v) for v in hidden])
        found.scatter[:, places[:, None], places] += added.reshape(n_cells, len(hidden), -1)
    return Moments(found.packed.reshape(*shape, -1))


def _moments(columns: list[Array], index: Array, n_cells: int, weights: Array) -> Moments:
    cells, shares = index.ravel(), weights.ravel()
    if is_wide(len(columns), n_cells, len(cells)):
        return joint_moments(np.array(columns), list(range(len(columns))), cells, n_cells, shares)
    members = [np.where(cells < n_cells, column, 0.0)[:, None] for column in columns]
    return stacked_moments([(members, cells, shares)], n_cells, gappy=False)[:, 0]
