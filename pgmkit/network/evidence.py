"""One case's evidence, from labels to numbers, and the answers about that case."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pgmkit.cpd.base import as_floats, by_configuration
from pgmkit.data import Dataset
from pgmkit.data.encode import Cells, Schema, to_tallies
from pgmkit.data.table import Tallies, is_number, is_sparse
from pgmkit.errors import ImpossibleEvidenceError, InvalidTypeError, InvalidValueError, listing, unknown
from pgmkit.inference import batch, sampling
from pgmkit.inference.contraction import log_sum
from pgmkit.inference.model import Axes, Model
from pgmkit.inference.pieces import runs
from pgmkit.inference.program import Question
from pgmkit.limits import check_cells
from pgmkit.network.distribution import Distribution, MixedDistribution
from pgmkit.network.mixture import Mixture
from pgmkit.variable import Array, Variable, as_names, is_gap, plain


def variable_id(model: Model, name: str) -> int:
    """A variable's number."""
    try:
        return model.ids[name]
    except (KeyError, TypeError):
        raise unknown("The network", "node", name, model.ids) from None


def encode_case(model: Model, given: Any) -> dict[int, Any]:
    """Each observed variable's code or value. A gap is no observation."""
    if given is None:
        return {}
    if not hasattr(given, "items") or hasattr(given, "columns"):
        raise InvalidTypeError(f"Give the evidence as a dict from names to values, not as a {type(given).__name__}.")
    evidence = {}
    for name, value in given.items():
        try:
            v = model.ids[name]
            evidence[v] = model.variables[v].positions[value]
        except (KeyError, TypeError):
            v = variable_id(model, name)
            if not is_gap(value):
                evidence[v] = _encode_value(model.variables[v], value)
    return evidence


def _encode_value(variable: Variable, value: Any) -> Any:
    if variable.discrete and isinstance(value, Mapping | list | set):
        raise InvalidTypeError(f"given takes one state of {variable.name!r}. For uncertain evidence, pass likelihood=.")
    if variable.discrete:
        return variable.index(value)
    if variable.terms:
        counts = value.tocsr() if is_sparse(value) else as_floats(f"The counts of {variable.name!r}", value)
        return to_tallies(variable, Tallies(counts.reshape(1, -1)))
    if not is_number(value) or not math.isfinite(value):
        raise InvalidTypeError(f"{variable.name!r} is continuous, so its value must be a finite number, not {value!r}.")
    return float(value)


def with_likelihood(model: Model, likelihood: Mapping[str, Any] | None) -> Model:
    """The model times each state's likelihood."""
    if likelihood is None:
        return model
    if not isinstance(likelihood, Mapping):
        raise InvalidTypeError("Give the likelihood as a dict from a name to one number for each of its states.")
    potentials = []
    for name, weights in likelihood.items():
        v = variable_id(model, name)
        if not model.sizes[v]:
            raise InvalidValueError(
                f"{name!r} is continuous. Model a noisy reading of it as a child, and observe that."
            )
        table = by_configuration(f"The likelihood of {name!r}", weights, [model.variables[v]])
        if table.min() < 0 or not table.any():
            raise InvalidValueError(f"The likelihood of {name!r} must have no negative entry and a positive one.")
        potentials.append(((v,), table))
    return model.with_potentials(potentials) if potentials else model


def one_row(model: Model, evidence: dict[int, Any]) -> Dataset:
    """The evidence as a table."""
    schema = Schema(model.variables[v] for v in sorted(evidence))
    codes, values, tallies = (
        [evidence[model.ids[name]] for name in names] for names in (schema.discrete, schema.continuous, schema.tallied)
    )
    cells = Cells(np.array(codes, schema.code_type)[:, None], np.array(values, float)[:, None], tuple(tallies))
    return Dataset.encoded(schema, cells)


def impossible(given: Any, likelihood: Any) -> ImpossibleEvidenceError:
    """The refusal of one case's evidence."""
    stated = [] if given is None else [f"{name}={plain(value)!r}" for name, value in given.items()]
    stated += [f"the likelihood of {name}" for name in likelihood or ()]
    shown = ", ".join(stated[:12]) + (f" and {len(stated) - 12:,} more" if len(stated) > 12 else "")
    return ImpossibleEvidenceError(
        f"The evidence ({shown or 'none'}) is impossible: the network gives it probability zero. "
        "Correct or leave out some of it."
    )


def mixed_marginals(model: Model, evidence: dict[int, Any], wanted: Sequence[int]) -> list[Any]:
    """For each variable, its probabilities or its `Mixture`, in any kind of network."""
    found: dict[int, Any] = {}
    for v in evidence.keys() & wanted:
        if model.sizes[v]:
            found[v] = (np.arange(model.sizes[v]) == evidence[v]) * 1.0
        else:
            found[v] = Mixture([model.variables[v].name], np.ones(1), np.full((1, 1), evidence[v]), np.zeros((1, 1, 1)))
    hidden = tuple(v for v in wanted if v not in evidence)
    for run, _ in runs(model, one_row(model, evidence), Question(wanted=hidden, conditional=True)):
        batch.check_possible(run.log_joint())
        posteriors = run.posteriors()
        found |= {v: posteriors[at][:, 0] for v, at in run.program.indicators.items()}
        for at, group in run.program.groups.items():
            gaussian = group.posterior(run.cells)
            for v in group.fronts.keys() & hidden:
                variances = gaussian.blocks[v][0, 0, :, :, None]
                found[v] = Mixture([model.variables[v].name], posteriors[at].ravel(), gaussian.means[v], variances)
    return [found[v] for v in wanted]


def mixed_joint(model: Model, evidence: dict[int, Any], targets: Axes) -> Distribution | Mixture | MixedDistribution:
    """The joint posterior of any variables, in any kind of network."""
    reals, case = [v for v in targets if not model.sizes[v]], one_row(model, evidence)
    question = (
        Question(wanted=targets, linked=targets, conditional=True) if reals else Question(targets, conditional=True)
    )
    ((run, _),) = runs(model, case, question)
    logs = run.log_joint()[..., 0]
    total = log_sum(logs.reshape(-1, 1))
    batch.check_possible(total)
    if not reals:
        return Distribution([model.variables[v] for v in targets], np.exp(logs - total[0]))
    at, group = next((at, group) for at, group in run.program.groups.items() if reals[0] in group.fronts)
    gaussian = group.posterior(run.cells)
    states = dict(zip(group.scope, np.indices(group.shape).reshape(-1, group.size), strict=True))
    covariances = gaussian.covariance(reals)[..., 0].transpose(2, 0, 1)
    columns = states | {v: np.full(group.size, evidence.get(v, gaussian.means[v][:, 0])) for v in reals}
    return _from_components(model, targets, run.posteriors()[at].ravel(), columns, covariances, None)


def estimated(model: Model, evidence: dict[int, Any], joints: Sequence[Axes], method: Any) -> list[Any]:
    """An estimate of each joint, from one set of weighted samples."""
    method = sampling.LikelihoodWeighting() if method == "likelihood_weighting" else method
    if not isinstance(method, sampling.LikelihoodWeighting):
        raise InvalidValueError(f"method must be None (exact) or pgmkit.LikelihoodWeighting(), not {method!r}.")
    wanted = tuple(v for targets in joints for v in targets)
    drawn, weights = sampling.weighted(model, one_row(model, evidence), wanted, method)
    size = float(1 / (weights @ weights))
    return [_from_components(model, targets, weights, drawn, None, size) for targets in joints]


def _from_components(
    model: Model,
    targets: Axes,
    weights: Array,
    columns: dict[int, Array],
    covariances: Array | None,
    size: float | None,
) -> Distribution | Mixture | MixedDistribution:
    """An answer from weighted components, each with the targets' states or means."""
    labelled, reals = [v for v in targets if model.sizes[v]], [v for v in targets if not model.sizes[v]]
    if reals:
        covariances = np.zeros((len(weights), len(reals), len(reals))) if covariances is None else covariances
        means = np.column_stack([columns[v] for v in reals])
        mixture = Mixture([model.variables[v].name for v in reals], weights, means, covariances, size)
        if not labelled:
            return mixture
    shape = [model.sizes[v] for v in labelled]
    check_cells(math.prod(shape), f"The joint of {len(shape)} variables", "Ask about fewer.")
    cells = np.ravel_multi_index([columns[v] for v in labelled], shape)
    table = np.bincount(cells, weights, math.prod(shape)).reshape(shape)
    discrete = Distribution([model.variables[v] for v in labelled], table, size)
    return MixedDistribution(discrete, mixture, cells[weights > 0]) if reals else discrete


def target_ids(model: Model, names: str | Sequence[str]) -> Axes:
    """The numbers of the variables asked about."""
    targets = (
        (variable_id(model, names),)
        if isinstance(names, str)
        else tuple([variable_id(model, n) for n in as_names(names)])
    )
    if not targets or len(set(targets)) < len(targets):
        raise InvalidValueError(f"Ask about at least one variable, and about each only once; got [{listing(names)}].")
    for v in targets:
        if model.variables[v].terms:
            raise InvalidValueError(f"{model.variables[v].name!r} is a row of counts, which can only be observed.")
    return targets
