"""A fitted forest in compact form. It predicts without networks, and builds its `Pool` on demand."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pgmkit.classify.forest.draws import Draws
from pgmkit.classify.forest.gaussians import MOST_FEATURES, gaussians, softened
from pgmkit.classify.forest.grid import Grid, Rows
from pgmkit.classify.forest.ladder import PRIOR
from pgmkit.classify.forest.pool import Pool
from pgmkit.classify.forest.predictor import Predictor
from pgmkit.classify.forest.tables import Tables
from pgmkit.classify.forest.weighing import prefix_lengths, weigh
from pgmkit.cpd import TabularCPD
from pgmkit.cpd.priors import normalised
from pgmkit.data import Dataset
from pgmkit.data.discretise import Discretisation
from pgmkit.limits import check_cells
from pgmkit.network import BayesNet
from pgmkit.variable import Array

MOST_HELD, HELD_CELLS = 1500, 40_000  # the rows that fit the weights: fewer where classes are many


@dataclass(frozen=True, eq=False)
class Grove:
    """All members. `root_weight` is the factor on the classes' log-shares, apart from the Gaussian members'."""

    root: TabularCPD
    root_weight: float
    grid: Grid
    predictor: Predictor
    tables: Tables | None = None

    @classmethod
    def fit(cls, data: Dataset, target: str, n_draws: int, k: int, gaussian: bool, rng: np.random.Generator) -> "Grove":
        """Draw the members, fit them, and weigh them by their leave-one-out predictions."""
        grid, variable = Grid.learn(data, target), data.variables[target]
        n_classes = len(variable.states)
        rows = Rows.of(data, target, grid, int(np.clip(HELD_CELLS // n_classes, 300, MOST_HELD)))
        root = TabularCPD.unchecked(variable, (), normalised(rows.totals, PRIOR))
        prior = np.log(root.table)
        if not grid.axes or n_classes == 1:
            return cls(root, 1.0, grid, Predictor(prior))
        _check_memory(grid, rows, n_draws, k, min(len(data.schema.continuous), MOST_FEATURES) * gaussian)
        draws = Draws.of(grid, rows, n_draws, k, rng)
        smooth = list(gaussians(data, root, grid, rows, draws.merit)) if gaussian else []
        others = np.array([np.tile(prior[:, None], len(rows.removed)), *(softened(logs) for _, logs in smooth)])
        ladder, shapes, (root_weight, *weights) = weigh(grid, rows, draws, others, rng)
        tables = Tables.of(grid, draws, ladder, shapes, rows.tallies.sum(axis=1)) if shapes.includes.any() else None
        kept = tuple((member, weight) for (member, _), weight in zip(smooth, weights, strict=True) if weight)
        root_weight = root_weight if root_weight or tables or kept else 1.0
        predictor = Predictor(root_weight * prior, tables.lookup() if tables else None, kept)
        return cls(root, root_weight, grid, predictor, tables)

    def log_scores(self, data: Dataset) -> Array:
        """Classes x rows, up to a constant for each row."""
        return self.predictor.log_scores(data)

    @cached_property
    def pool(self) -> Pool:
        """The members as ordinary networks, the weightiest first."""
        found, counted = [], 0.0
        if self.tables is not None:
            # Each network brings the classes' shares, which are flattened where that would count them too often.
            counted = self.tables.shapes.weights.sum() * len(self.tables.draws.coarse)
            shares = normalised(self.root.table ** min(self.root_weight / counted, 1), None)
            found = self.tables.networks(TabularCPD.unchecked(self.root.variable, (), shares))
        for member, weight in self.predictor.gaussians:
            found.append((member.network(), Discretisation(), weight))
        if self.root_weight > counted:
            found.append((BayesNet([self.root]), Discretisation(), self.root_weight - counted))
        networks, cuts, weights = zip(*sorted(found, key=lambda entry: (len(entry[0]) == 1, -entry[2])), strict=True)
        total = float(sum(weights))
        return Pool(self.root.name, networks, cuts, [float(weight / total) for weight in weights], 1 / total)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key != "pool"}


def _check_memory(grid: Grid, rows: Rows, n_draws: int, k: int, n_reals: int) -> None:
    """Refuse a fit whose shortest tables, held-out scores and Gaussians are already over the limit."""
    n_classes, n_features, n_held = len(rows.totals), len(grid.axes), len(rows.removed)
    n_shapes = min(k + 1, n_features) * len(prefix_lengths(n_features))
    cells = n_classes * (n_draws * grid.starts[-1] / 2 + 2 * n_shapes * n_held + 3 * n_reals * (n_held + 2 * n_reals))
    check_cells(cells, f"A forest of {n_draws:,} draws for {n_classes:,} classes", "Use fewer draws or classes.")
