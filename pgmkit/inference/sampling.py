"""Drawing cases: forward, exactly given evidence, or weighted by likelihood."""

from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from pgmkit.data import Dataset
from pgmkit.errors import InvalidValueError, check_number
from pgmkit.inference.batch import check_possible
from pgmkit.inference.contraction import log_of
from pgmkit.inference.model import Model
from pgmkit.inference.pieces import runs
from pgmkit.inference.program import Question
from pgmkit.limits import check_cells, row_blocks
from pgmkit.variable import Array, Rng


@dataclass(frozen=True)
class LikelihoodWeighting:
    """Asks for an estimate from `n_samples` weighted draws. The answer reports its effective sample size."""

    n_samples: int = 100_000
    seed: int | None = 0

    def __post_init__(self) -> None:
        check_number("n_samples", self.n_samples, least=1, whole=True)


def generator(seed: Any) -> Rng:
    """A generator from a seed, another generator, or None for fresh randomness."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidValueError(f"The seed must be a whole number of at least 0, or None, not {seed!r}.") from None


def sample(model: Model, case: Dataset, n_rows: int, rng: Rng) -> dict[int, Array]:
    """Independent draws of every variable, given the one row of `case`."""
    drawn = _observed(model, case, n_rows)
    # The evidence's ancestors come from their exact posterior; all else then follows forward.
    wanted = tuple(sorted(model.ancestral(drawn).difference(drawn, model.potentials)))
    question = Question(wanted=wanted, conditional=True, by_family=True)
    for run, _ in runs(model, case, question, log=True) if drawn or wanted else ():
        check_possible(run.log_joint())
        plan, parts = run.program.plan, []
        for block in row_blocks(max(n_rows, 1), plan.most_choices, least=4096):
            rows = np.zeros(block.stop - block.start, int)
            parts.append(run.forward.trace(rows, rng))
            for group in run.program.groups.values():
                parts[-1] |= group.sample(run.cells, parts[-1], rows, rng)
        drawn |= {v: np.concatenate([part[v] for part in parts])[:n_rows] for v in wanted}
    return _forward(model, drawn, model.topological, n_rows, rng)


def weighted(
    model: Model, case: Dataset, wanted: tuple[int, ...], method: LikelihoodWeighting
) -> tuple[dict[int, Array], Array]:
    """Draws with the evidence held fixed, and their normalised weights."""
    n_rows = method.n_samples
    observed = _observed(model, case, n_rows)
    needed = model.ancestral([*wanted, *observed])
    drawn = _forward(model, observed, [v for v in model.topological if v in needed], n_rows, generator(method.seed))
    logs = np.zeros(n_rows)
    for v in filterfalse(model.is_inert, observed):
        logs += model.cpds[v].log_density(drawn[v], _parents(model, drawn, v, n_rows))
    for factor in model.potentials:
        logs += log_of(model.tables[factor][tuple(drawn[v] for v in model.axes[factor])])
    if logs.max() == -np.inf:
        raise InvalidValueError(
            f"None of the {n_rows:,} samples agrees with the evidence, which is impossible or very unlikely. "
            "Raise n_samples, or ask for the exact answer."
        )
    weights = np.exp(logs - logs.max())
    return drawn, weights / weights.sum()


def _observed(model: Model, case: Dataset, n_rows: int) -> dict[int, Array]:
    cells = n_rows * sum(1 / 8 if size else 1 for size in model.sizes)
    check_cells(cells, f"A sample of {n_rows:,} rows", "Draw fewer at a time.")
    columns = {model.ids[name]: case.column(name) for name in case.names}
    # One row of counts broadcasts, and may be far too wide to repeat.
    return {v: column if model.variables[v].terms else column.repeat(n_rows) for v, column in columns.items()}


def _forward(model: Model, known: dict[int, Array], order: list[int], n_rows: int, rng: Rng) -> dict[int, Array]:
    drawn = dict(known)
    for v in order:
        if v not in drawn:
            drawn[v] = model.cpds[v].sample(_parents(model, drawn, v, n_rows), n_rows, rng)
    return drawn


def _parents(model: Model, drawn: dict[int, Array], v: int, n_rows: int) -> list[Array]:
    parents = [model.ids[parent.name] for parent in model.cpds[v].parents]
    return [np.full(n_rows, model.fixed[u]) if u in model.fixed else drawn[u] for u in parents]
