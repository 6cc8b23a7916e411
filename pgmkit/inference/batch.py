"""Exact answers for every row of a table."""

from collections.abc import Callable, Sequence

import numpy as np

from pgmkit.data import Dataset
from pgmkit.errors import ImpossibleEvidenceError, listing
from pgmkit.inference.contraction import finite_peak
from pgmkit.inference.model import Model
from pgmkit.inference.pieces import runs
from pgmkit.inference.program import Question
from pgmkit.limits import check_cells, fits, row_blocks
from pgmkit.variable import Array

_HELD_SCORES = 1 << 23


def log_joint(model: Model, data: Dataset, target: int | None = None, conditional: bool = False) -> Array:
    """log P(target, row) as states x rows, or log P(row). If `conditional`, up to a constant for each row."""
    keep = () if target is None else (target,)
    if target is not None:
        _check_answer(data, model.sizes[target])
    total = np.zeros((*[model.sizes[v] for v in keep], data.n_rows))
    for run, rows in runs(model, data, Question(keep, conditional=conditional)):
        total[..., rows] += run.log_joint()
    return total


def normalised(logs: Array, log: bool = False) -> Array:
    """Log-joints (states x rows) as posteriors or their logs (rows x states), in the same memory."""
    for rows in row_blocks(logs.shape[1], len(logs)):
        block = logs[:, rows]
        peak = finite_peak(block)
        if not peak.min() > -1e300:
            check_possible(logs.max(axis=0), start=rows.start)
        block -= peak
        if log:
            block -= np.log(np.add.reduce(np.exp(block), axis=0))
        else:
            np.exp(block, out=block)
            block /= np.add.reduce(block, axis=0)
    return logs.T


def best_states(log_scores: Callable[[Dataset], Array], data: Dataset, n_states: int) -> Array:
    """Each row's best state, given its log-scores as states x rows, which are never held for all rows at once."""
    best, peaks, step = np.empty(data.n_rows, np.intp), np.empty(data.n_rows), max(_HELD_SCORES // n_states, 1)
    for start in range(0, data.n_rows, step):
        rows = slice(start, start + step)
        scores = log_scores(data if step >= data.n_rows else data.take(rows))
        peaks[rows] = scores.max(axis=0)
        best[rows] = (scores == peaks[rows]).argmax(axis=0)
    check_possible(peaks)
    return best


def marginals(model: Model, data: Dataset, wanted: Sequence[int]) -> dict[int, Array]:
    """Each variable's probabilities (states x rows), or its mean and variance (2 x rows)."""
    _check_answer(data, sum(model.sizes[v] or 2 for v in wanted))
    found = {}
    for v in wanted:
        name = model.variables[v].name
        found[v] = np.zeros((model.sizes[v] or 2, data.n_rows))
        if name in data.variables and model.sizes[v]:
            found[v][...] = data.column(name) == np.arange(model.sizes[v])[:, None]
    total = np.zeros(data.n_rows)
    for run, rows in runs(model, data, Question(wanted=uncertain(model, data, wanted), conditional=True)):
        total[rows] += run.log_joint()
        posteriors = run.posteriors()
        for v, at in run.program.indicators.items():
            if at in posteriors:
                found[v][:, rows] = posteriors[at]
        for at, group in run.program.groups.items():
            if not found.keys().isdisjoint(group.fronts):
                weights, gaussian = posteriors[at].reshape(group.size, -1), group.posterior(run.cells)
                for v in found.keys() & group.fronts.keys():
                    means = gaussian.means[v]
                    found[v][0, rows] = mean = means[0] + (weights * (means - means[0])).sum(axis=0)
                    found[v][1, rows] = (weights * (gaussian.blocks[v][0, 0] + (means - mean) ** 2)).sum(axis=0)
    check_possible(total)
    for v in wanted:
        if not model.sizes[v] and (name := model.variables[v].name) in data.variables:
            np.copyto(found[v][0], data.column(name), where=~data.missing(name))
    return found


def most_probable(model: Model, data: Dataset, wanted: Sequence[int]) -> dict[int, Array]:
    """The codes of the jointly most probable states of discrete variables, with all else summed out."""
    names = {v: model.variables[v].name for v in wanted}
    found = {
        v: data.column(n).astype(int) if n in data.variables else np.zeros(data.n_rows, int) for v, n in names.items()
    }
    total = np.zeros(data.n_rows)
    question = Question(wanted=uncertain(model, data, wanted), maximise=True, conditional=True)
    for run, rows in runs(model, data, question, log=True):
        total[rows] += run.log_joint()
        for v, codes in run.forward.trace(np.arange(len(run.scale)), None).items():
            found[v][rows] = codes
    check_possible(total)
    return found


def uncertain(model: Model, data: Dataset, variables: Sequence[int]) -> tuple[int, ...]:
    """Those of the variables that some row does not give."""
    names = ((v, model.variables[v].name) for v in variables)
    return tuple(v for v, name in names if name in data.gappy or name not in data.variables)


def _check_answer(data: Dataset, cells_per_row: int) -> None:
    if not fits(cells := data.n_rows * cells_per_row):
        check_cells(cells, f"The answer for {data.n_rows:,} rows", "Ask about fewer rows or variables at a time.")


def check_possible(log_totals: Array, start: int = 0) -> None:
    """Refuse the rows, from `start` on, whose probability is zero."""
    rows = (start + np.flatnonzero(~(log_totals[start:] > -1e300))).tolist()
    if rows:
        raise ImpossibleEvidenceError(
            f"The evidence in {'row' if len(rows) == 1 else 'rows'} {listing(rows)} (counting from 0) is "
            "impossible: the network gives it probability zero. Correct the data, or fit with a prior such as "
            "Dirichlet(1), which leaves no zeros."
        )
