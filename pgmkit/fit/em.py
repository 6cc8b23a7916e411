"""Expectation-maximisation, around the one fitting routine."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmkit.cpd import CPD, Dirichlet, GaussianPrior, LinearGaussianCPD, TablePrior, TabularCPD
from pgmkit.cpd.priors import normalised
from pgmkit.dag import DAG
from pgmkit.data import Dataset, Moments, Summary
from pgmkit.data.encode import Cells, Schema
from pgmkit.errors import ImpossibleEvidenceError, InvalidTypeError, InvalidValueError, check_number, unknown
from pgmkit.fit.estimate import Estimator, family_scopes
from pgmkit.fit.expectation import expected_statistics
from pgmkit.inference.model import Model
from pgmkit.inference.sampling import generator
from pgmkit.progress import Bar, progress
from pgmkit.variable import Array, Rng, State, Variable

LATENT_RESTARTS = 4


class History(NamedTuple):
    """How EM went.

    Attributes:
        objective: The log-likelihood plus the priors' terms, at the start and after each iteration.
        converged: Whether the last gain was within the tolerance.
        restarts: The final objective of every start; the best was kept.
    """

    objective: tuple[float, ...]
    converged: bool
    restarts: tuple[float, ...] = ()


@dataclasses.dataclass(frozen=True)
class EM:
    """Fits to all that is observed, where there are gaps or latent variables. Pass it as `method=`.

    Attributes:
        max_iter: The most iterations from each start.
        tol: Stop once the objective gains no more than this for each row.
        latent: For each node that has no column: its states, their number, or None if it is continuous.
        restarts: The number of starts. By default 4 with latent variables, else 1.
        seed: Seeds the starts.
        start: A `BayesNet` on the same graph to start from. It also gives the variables' types, states and kinds.
    """

    max_iter: int = 100
    tol: float = 1e-6
    latent: Mapping[str, int | Sequence[State] | None] | None = None
    restarts: int | None = None
    seed: int | None = 0
    start: Any = None

    def __post_init__(self) -> None:
        check_number("max_iter", self.max_iter, least=1, whole=True)
        check_number("tol", self.tol)
        check_number("restarts", 1 if self.restarts is None else self.restarts, least=1, whole=True)
        if not isinstance(self.latent or {}, Mapping):
            raise InvalidTypeError(f"Give latent= as a dict such as {{'cluster': 3}}, not {self.latent!r}.")
        if self.start is not None and not hasattr(self.start, "cpds"):
            raise InvalidTypeError(f"start= must be a BayesNet, not a {type(self.start).__name__}.")
        if self.start is not None and (self.latent or (self.restarts or 1) > 1):
            raise InvalidValueError("start= fixes the variables and the one start, so leave out latent= and restarts=.")

    def latent_variables(self, dag: DAG) -> list[Variable]:
        """The nodes that have no column."""
        variables = []
        for name, states in (self.latent or {}).items():
            if name not in dag:
                raise unknown("The graph", "node", name, dag.nodes)
            variables.append(Variable(name, range(states) if isinstance(states, numbers.Integral) else states))  # type: ignore[arg-type]
        return variables

    def run(self, dag: DAG, data: Dataset, estimator: Estimator, base: Summary | None = None) -> "Fitted":
        """The best of the starts. `base` has statistics from earlier rows, which count as observed."""
        latent, rng = self.latent_variables(dag), generator(self.seed)
        if self.start is not None and self.start.dag != dag:
            raise InvalidValueError("start= must be a network on the same graph as the one to fit.")
        n_starts = self.restarts or (LATENT_RESTARTS if latent else 1)
        results = []
        with progress(n_starts * self.max_iter, "EM") as bar:
            for attempt in range(n_starts):
                cpds = self.start.cpds if self.start is not None else _start(dag, data, latent, estimator, rng, attempt)
                results.append(self._climb(dag, data, estimator, cpds, base, bar))
        finals = tuple(result.history.objective[-1] for result in results)
        best = results[finals.index(max(finals))]
        return best._replace(history=best.history._replace(restarts=finals))

    def _climb(
        self, dag: DAG, data: Dataset, estimator: Estimator, cpds: Sequence[CPD], base: Summary | None, bar: Bar
    ) -> "Fitted":
        # A start may list a node's parents in another order, and statistics follow it.
        by_name = {cpd.name: cpd for cpd in cpds}
        dag = DAG([(parent.name, name) for name in dag for parent in by_name[name].parents], dag.nodes)
        spreads = _own_spreads(cpds, data, base)
        variances = {name: float(spread.variance[0]) for name, spread in spreads.items()}
        # Smoothing a chance exact fit could lower the objective, so that waits until the end.
        plain = [name for name, prior in estimator.by_node.items() if prior is None and name not in estimator.kinds]
        unsmoothed = {name: GaussianPrior(0) for name in plain if name in spreads}
        climbing = dataclasses.replace(
            estimator, general=(GaussianPrior(0), *estimator.general), by_node={**estimator.by_node, **unsmoothed}
        )
        objective: list[float] = []
        used = softened = None
        while True:
            try:
                statistics, value = expected_statistics(Model(cpds, dag.topological_order()), data)
            except ImpossibleEvidenceError:
                if objective or cpds is softened:
                    raise
                cpds = softened = [cpd if cpd.name in estimator.fixed else _without_zeros(cpd) for cpd in cpds]
                continue
            objective.append(value + sum(_log_prior(cpd, estimator, variances, base) for cpd in cpds))
            converged = used is not None and objective[-1] - objective[-2] <= self.tol * data.total_weight
            if used is not None and (converged or len(objective) > self.max_iter):
                bar.update(self.max_iter + 1 - len(objective))
                cpds = estimator.estimate(dag, _Anchored(used, spreads)) if spreads else cpds
                return Fitted(dag, cpds, used, History(tuple(objective), converged))
            used = statistics if base is None else base + statistics
            cpds = climbing.estimate(dag, _Anchored(used, spreads))
            bar.update()


class Fitted(NamedTuple):
    """What EM found: the CPDs, and the expected statistics that gave them."""

    dag: DAG
    cpds: Sequence[CPD]
    statistics: Summary
    history: History


class _Anchored(Summary):
    """Expected statistics whose columns' spreads stay put, since a prior that moved could lower the objective."""

    def __init__(self, summary: Summary, spreads: Mapping[str, Moments]) -> None:
        super().__init__(summary.variables.values(), summary.tables, summary.total_weight)
        self._spreads = spreads

    def spreads(self, names: Iterable[str]) -> Moments:
        return Moments(np.array([self._spreads[name].packed for name in names]))


def _without_zeros(cpd: CPD) -> CPD:
    """A start that the rows contradict has no posterior, so its zeros become small."""
    if not isinstance(cpd, TabularCPD):
        return cpd
    return TabularCPD.unchecked(cpd.variable, cpd.parents, normalised(cpd.table, Dirichlet(1e-6)))


def _own_spreads(cpds: Sequence[CPD], data: Dataset, base: Summary | None) -> dict[str, Moments]:
    """Each continuous column's observed moments; for a latent one, those of a standard normal."""
    spreads = {}
    for name in (cpd.name for cpd in cpds if cpd.variable.continuous):
        parts = [source.moments(name) for source in (data, base) if source is not None and name in source.variables]
        total = sum(parts[1:], parts[0]) if parts else None
        spreads[name] = total if total is not None and total.count else Moments(np.array([1.0, 0.0, 1.0]))
    return spreads


def _log_prior(cpd: Any, estimator: Estimator, variances: Mapping[str, float], base: Summary | None) -> float:
    """The term that the prior and any earlier rows add to the log-likelihood that the M-step maximises."""
    prior = None if cpd.name in estimator.fixed else estimator.prior_of(cpd.name, type(cpd))
    if prior is not None and not prior.conjugate:
        raise InvalidValueError(
            f"EM cannot honour {prior!r}, which has no objective to raise. Use Dirichlet, BDeu or GaussianPrior."
        )
    if isinstance(cpd, LinearGaussianCPD):
        intercept, slopes, variance = cpd.parameters[..., 0], cpd.parameters[..., 1:-1], cpd.parameters[..., -1]
        weights = np.concatenate([-slopes, np.ones_like(variance)[..., None]], axis=-1)
        count = prior.ess if isinstance(prior, GaussianPrior) else 0.0
        squares = count * weights**2 @ [variances[name] for name in cpd.scope if name in variances]
        if base is not None:
            seen = base.tables[cpd.scope]
            squares = squares + np.einsum("...i,...ij,...j", weights, seen.scatter, weights)
            squares = squares + seen.count * ((weights * seen.mean).sum(axis=-1) - intercept) ** 2
            count = count + seen.count
        return float(-0.5 * (count * np.log(2 * np.pi * variance) + squares / variance).sum())
    if not hasattr(cpd, "table"):
        if prior is not None or base is not None:
            raise InvalidValueError(f"EM fits the {type(cpd).__name__} of {cpd.name!r} by maximum likelihood only.")
        return 0.0
    from scipy.special import xlogy

    counts = prior.pseudo_counts(cpd.table) if isinstance(prior, TablePrior) else 0.0
    return float(xlogy(counts if base is None else counts + base.tables[cpd.scope], cpd.table).sum())


def _start(dag: DAG, data: Dataset, latent: list[Variable], estimator: Estimator, rng: Rng, attempt: int) -> list[CPD]:
    """A smoothed fit to the rows, with latent columns guessed and, after the first attempt, weights shaken."""
    # A column that is all gaps is latent too, and would otherwise start with all its states alike.
    blank = [v for name, v in data.variables.items() if name in data.gappy and data.missing(name).all()]
    observed = [name for name in data.names if name in dag and data.variables[name] not in blank]
    guesses = {}
    for variable in (*latent, *blank):
        near = [name for name in dag.markov_blanket(variable.name) if name in observed] or observed
        guesses[variable.name] = _guess(variable, data, [name for name in near if not data.variables[name].terms], rng)
    schema = Schema([*data.variables.values(), *latent])
    codes, values, tallies = (
        [guesses[name] if name in guesses else data.column(name) for name in names]
        for names in (schema.discrete, schema.continuous, schema.tallied)
    )
    shape = (-1, data.n_rows)
    cells = Cells(
        np.array(codes, schema.code_type).reshape(shape), np.array(values, float).reshape(shape), tuple(tallies)
    )
    weights = data.weights
    if attempt and not guesses:
        weights = rng.gamma(1 if weights is None else weights, size=data.n_rows)
    filled = Dataset.encoded(schema, cells, weights)
    smoothed = dataclasses.replace(estimator, general=(Dirichlet(1), GaussianPrior(1)), by_node={})
    return smoothed.estimate(dag, filled.summarise(family_scopes(dag, filled)))


def _guess(variable: Variable, data: Dataset, near: list[str], rng: Rng) -> Array:
    """A latent column from those near it: a random projection, or the nearest of well-spread rows (k-means++)."""
    reals = [name for name in near if data.variables[name].continuous]
    spreads = np.sqrt(data.spreads(reals).variance[:, 0]) if reals else np.empty(0)
    scale = {name: 1 / (spread or 1) for name, spread in zip(reals, spreads, strict=True)}
    chances = np.ones(data.n_rows) if data.weights is None else data.weights

    def distance(row: int) -> Array:
        total = rng.random(data.n_rows) * 1e-3  # breaks ties
        for name in near:
            column = data.column(name)
            if name in scale:
                total += np.nan_to_num(((column - column[row]) * scale[name]) ** 2, nan=1.0)
            else:
                total += np.where((column < 0) | (column[row] < 0), 1, 2 * (column != column[row]))
        return total

    def seeded(odds: Array) -> Array:
        return distance(rng.choice(data.n_rows, p=odds / odds.sum()))

    nearest, states = seeded(chances), np.zeros(data.n_rows, int)
    if variable.continuous:
        contrast = nearest - seeded(chances * nearest)
        return np.asarray((contrast - contrast.mean()) / (contrast.std() or 1) + 0.3 * rng.standard_normal(data.n_rows))
    for state in range(1, len(variable.states)):
        distances = seeded(chances * nearest)
        states[distances < nearest], nearest = state, np.minimum(distances, nearest)
    return states
