"""The fitted discrete members, as a look-up for predicting and as networks for users."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pgmkit.classify.forest.draws import Draws
from pgmkit.classify.forest.grid import Grid
from pgmkit.classify.forest.ladder import PRIOR, Rung, row_sums, spans
from pgmkit.classify.forest.predictor import Lookup
from pgmkit.classify.forest.weighing import Shapes
from pgmkit.cpd import TabularCPD
from pgmkit.cpd.priors import normalised
from pgmkit.data.discretise import Discretisation
from pgmkit.network import BayesNet
from pgmkit.variable import Array

UNSEEN_GAP = 1e-12  # the probability, in every class, of a gap in a feature that had none in fitting


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables that the weighted networks have, and those that they back off to.

    Attributes:
        counts: The weight of the rows for each of the grid's codes.
        logs: Cells x classes: a row of zeros for gaps, and then the tables' logs end to end.
        starts: Where each table starts, as its number of features x families. Without features it is the zeros.
    """

    grid: Grid
    draws: Draws
    shapes: Shapes
    counts: Array
    logs: Array
    starts: Array

    @classmethod
    def of(cls, grid: Grid, draws: Draws, ladder: list[Rung], shapes: Shapes, counts: Array) -> "Tables":
        """Keep what is needed of the rungs."""
        and_deeper = shapes.factors(draws)[::-1].cumsum(axis=0)[::-1]
        needed = [(rung, np.flatnonzero(and_deeper[rung.depth, rung.families])) for rung in ladder]
        logs = np.zeros((sum(rung.lengths[kept].sum() for rung, kept in needed) + 1, ladder[0].tables.shape[1]))
        starts, end = np.zeros((len(and_deeper) + 1, len(draws.sizes)), int), 1
        for rung, kept in needed:
            if len(kept):
                families, lengths, tables = rung.families[kept], rung.lengths[kept], rung.tables
                if len(kept) < len(rung.families):
                    tables = tables.take(spans((rung.lengths.cumsum() - rung.lengths)[kept], lengths), axis=0)
                starts[rung.depth + 1, families] = end + lengths.cumsum() - lengths
                out, sizes = logs[end : (end := end + len(tables))], draws.sizes[families]
                out[...] = tables
                widths = sizes.repeat(lengths // sizes)
                out /= row_sums(out, widths).repeat(widths, axis=0)
                np.log(out, out=out)
        return cls(grid, draws, shapes, counts, logs, starts)

    def lookup(self) -> Lookup:
        """The tables that have weight. Where a gap has no counts, a child's keeps only the parents before it."""
        factors = self.shapes.factors(self.draws)
        depths, own = np.nonzero(factors)
        families = np.vstack([own, self.draws.parents[own, : depths.max()].T])
        n_axes = np.arange(len(families) + 1)[:, None]
        sizes = np.where(n_axes[:-1] <= depths, self.draws.sizes[families], 1)
        starts = self.starts[np.minimum(n_axes, depths + 1), own]
        return Lookup(self.grid, self.draws.coarse, families, sizes, starts, factors[depths, own], self.logs)

    def networks(self, root: TabularCPD) -> list[tuple[BayesNet, Discretisation, float]]:
        """The distinct networks, with their cut points and weights. They share their CPDs."""
        grid, draws, n_features = self.grid, self.draws, len(self.grid.axes)
        seen = [grid.discretisation(states) for states in draws.coarse]
        variables = [cuts.variable(axis.variable) for cuts in seen for axis in grid.axes]

        @cache
        def linked(family: int, depth: int) -> TabularCPD:
            """A table as a CPD, with the rows and the state for gaps that backing off stands for."""
            parents = draws.parents[family, :depth]
            given = (root.variable, *(variables[at] for at in parents))
            shape, start = draws.sizes[[*parents[::-1], family]].tolist(), self.starts[depth + 1, family]
            fitted = np.exp(self.logs[start : start + math.prod(shape)]).reshape(*shape, -1)
            table = np.empty([len(variable.states) for variable in (*given, variables[family])])
            if depth:
                table[...] = linked(family, depth - 1).table[..., None, :]
            table[:, *map(slice, draws.sizes[parents])] = _padded(np.moveaxis(fitted.T, 1, -1), table.shape[-1])
            return TabularCPD.unchecked(variables[family], given, table)

        @cache
        def unlinked(family: int) -> TabularCPD:
            """A parent of which the class is no parent."""
            draw, feature = divmod(family, n_features)
            codes, variable = slice(*grid.starts[feature : feature + 2]), variables[family]
            counts = np.bincount(draws.coarse[draw, codes], self.counts[codes])
            return TabularCPD.unchecked(variable, (), _padded(normalised(counts, PRIOR), len(variable.states)))

        found: dict[Any, tuple[BayesNet, Discretisation, float]] = {}
        orders = np.argsort(draws.ranks.reshape(-1, n_features), axis=1) + n_features * np.arange(len(seen))[:, None]
        for depth, weight, includes in zip(*self.shapes, strict=True):
            for order, cuts in zip(orders, seen, strict=True):
                families = order[includes[order]]
                depths = np.minimum(depth, draws.depths[families])
                parents = draws.parents[families][np.arange(draws.parents.shape[1]) < depths[:, None]]
                own = [*map(unlinked, np.setdiff1d(parents, families)), *map(linked, families, depths)]
                alike = frozenset((cpd.variable, cpd.parents) for cpd in own)
                net, cuts, before = found.get(alike) or (BayesNet([root, *own]), cuts, 0.0)
                found[alike] = net, cuts, before + weight
        return list(found.values())


def _padded(table: Array, n_states: int) -> Array:
    """A table with a last state for gaps, if it lacks one."""
    if table.shape[-1] == n_states:
        return table
    return np.concatenate([table * (1 - UNSEEN_GAP), np.full((*table.shape[:-1], 1), UNSEEN_GAP)], axis=-1)
