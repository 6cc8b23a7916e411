"""One network, or several whose joints are averaged, as AODE's are."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from pgmkit.classify.features import Features
from pgmkit.classify.fitted import Fitted
from pgmkit.data import Dataset, Source, Summary
from pgmkit.data.source import Scope
from pgmkit.inference.batch import log_joint
from pgmkit.limits import fits, row_blocks
from pgmkit.network import BayesNet
from pgmkit.variable import Array

_HELD_CELLS = 1 << 21


class Ensemble(NamedTuple):
    """The networks, and the statistics from which further batches learn their graphs again, unless those are kept."""

    target: str
    networks: list[BayesNet]
    summary: Summary | None = None

    def fitted(self, columns: Features, y: Any) -> Fitted:
        """The fit that reads, of these columns, the ones that can sway the class."""
        first = self.networks[0]
        linked = set(chain.from_iterable(chain.from_iterable(net.dag.arcs for net in self.networks))) - {self.target}
        variables = [cpd.variable for name, cpd in zip(first, first.cpds, strict=True) if name in linked]
        required = columns.names if columns.counts else tuple(filter(set(first).__contains__, columns.names))
        features = columns.reading(tuple(variables), required)
        return Fitted(features, first[self.target].variable, self, y)

    def log_scores(self, data: Dataset) -> Array:
        """The log of the joints' sum, as classes x rows, up to a constant for each row."""
        held: list[Array] = []
        for count, net in enumerate(self.networks, 1):
            held.append(log_joint(net.model, data, net.model.ids[self.target], conditional=len(self.networks) == 1))
            if len(held) > 1 and (count == len(self.networks) or len(held) * held[0].size > _HELD_CELLS):
                held = [_log_sum(held)]
        return held[0]


def member_statistics(data: Source, scopes: Sequence[Sequence[Scope]], target: str) -> list[Summary]:
    """Each graph's statistics, given its families' scopes. What graphs share is counted once."""
    wanted = dict.fromkeys(scope for families in scopes for scope in families)
    if len(scopes) == 1:
        return [data.summarise(wanted)]
    paired = _from_pairs(data, wanted, target) if isinstance(data, Dataset) else {}
    rest = data.summarise(scope for scope in wanted if scope not in paired)
    summary = Summary(data.variables.values(), rest.tables | paired, rest.total_weight)
    return [summary.summarise(families) for families in scopes]


def _from_pairs(data: Dataset, scopes: Iterable[Scope], target: str) -> dict[Scope, Array]:
    """The tables of the class and two features, where they are so many that counting all pairs is faster."""
    discrete = set(data.schema.discrete)
    triples = [scope for scope in scopes if len(scope) == 3 and scope[0] == target and discrete.issuperset(scope)]
    sizes = {name: len(data.variables[name].states) for scope in triples for name in scope[1:]}
    starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    cells = sum(sizes.values()) ** 2
    if cells >= 4 * sum(sizes[a] * sizes[b] for _, a, b in triples) or not fits(
        4 * cells * len(data.variables[target].states)
    ):
        return {}
    counts = data.pair_counts(tuple(sizes), tuple(sizes), target)
    spans = {name: slice(start, start + sizes[name]) for name, start in starts.items()}
    return {(target, a, b): counts[:, spans[a], spans[b]].copy() for _, a, b in triples}


def _log_sum(logs: list[Array]) -> Array:
    """The log of the sum of exponentials, in the first array's memory. It is several times as fast as `logaddexp`."""
    for rows in row_blocks(logs[0].shape[1], len(logs) * len(logs[0])):
        block = np.array([part[:, rows] for part in logs])
        peak = block.max(axis=0)
        block -= np.maximum(peak, -1e300)
        np.exp(np.maximum(block, -700, out=block), out=block)
        logs[0][:, rows] = peak + np.log(block.sum(axis=0))
    return logs[0]
