"""A network's parameters as if they had come from rows, so that an expert's model can be updated by data."""

import numpy as np

from pgmkit.cpd import LinearGaussianCPD
from pgmkit.cpd.gaussian import CONSTANT_VARIANCE
from pgmkit.data import Dataset, Moments, Summary
from pgmkit.data.encode import Cells, Schema
from pgmkit.errors import InvalidValueError, LimitError
from pgmkit.fit.expectation import expected_statistics
from pgmkit.inference.model import Model

_TRACE = 1e-12  # of the weight: it keeps the parameters of configurations that the network rules out


def imagined_statistics(model: Model, weight: float) -> Summary:
    """The statistics that `weight` rows drawn from the model would have on average."""
    for cpd, table in zip(model.cpds, model.tables, strict=True):
        if table is None:
            raise InvalidValueError(f"The CPD of {cpd.name!r} cannot be turned into rows, so it cannot be updated.")
    nothing = Dataset.encoded(Schema([]), Cells(np.empty((0, 1), np.int8), np.empty((0, 1))))
    try:
        summary = expected_statistics(model, nothing)[0]
    except LimitError as error:
        raise LimitError(
            "Weighing this network as a prior needs its exact marginals, which are over the memory limit. Stand a "
            "sample in for it: BayesNet.fit(net.dag, net.sample(100_000)).update(data, ess=...)."
        ) from error
    for cpd, table in zip(model.cpds, model.tables, strict=True):
        found = summary.tables[cpd.scope]
        if not isinstance(cpd, LinearGaussianCPD):
            summary.tables[cpd.scope] = found + _TRACE * table
        elif not found.count.all():
            whole = found.pooled(tuple(range(found.count.ndim)))
            # The parents keep their overall moments, and the child follows from them by its own regression.
            mixing = np.broadcast_to(np.eye(whole.width), found.scatter.shape).copy()
            mixing[..., -1, :-1], mixing[..., -1, -1] = table[..., 1:-1], 0
            mean, scatter = mixing @ whole.mean, mixing @ whole.scatter @ mixing.mT
            mean[..., -1] += table[..., 0]
            scatter[..., -1, -1] += table[..., -1]
            summary.tables[cpd.scope] = found + Moments.of(np.ones(()), mean, scatter) * _TRACE
    _keep_constants(model, summary)
    return summary * weight


def _keep_constants(model: Model, summary: Summary) -> None:
    """The variance that stands in for a constant column's none is no spread to learn from."""
    inert = {model.variables[v].name: model.tables[v] for v in range(len(model.cpds)) if model.is_inert(v)}
    constants = {name: table.item(0) for name, table in inert.items() if table.item(-1) == CONSTANT_VARIANCE}
    for scope, moments in summary.tables.items() if constants else ():
        for at, name in enumerate([name for name in scope if summary.variables[name].continuous]):
            if name in constants:
                moments.mean[..., at] = constants[name]
                moments.scatter[..., at, :] = moments.scatter[..., at] = 0
