"""How every forest predicts, fitted or loaded: all its tables are looked up at once, and its Gaussians follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pgmkit.classify.forest.gaussians import Gaussian, softened
from pgmkit.classify.forest.grid import Grid
from pgmkit.data import Dataset
from pgmkit.limits import row_blocks
from pgmkit.variable import Array


@dataclass(frozen=True, eq=False)
class Lookup:
    """A weighted sum of log-tables.

    Attributes:
        coarse: Draws x the grid's codes: the state that each code falls in.
        families: Axes x tables: each axis as `draw x features + feature`, the fastest first.
        sizes: Likewise, each axis's number of states. It is 1 beyond a table's last axis.
        starts: Its last row has where each table starts in `logs`. A gap without a code, in axis i, leaves the
            table over the axes before it, which starts at row i.
        factors: Each table's weight.
        logs: Cells x classes.
    """

    grid: Grid
    coarse: Array
    families: Array
    sizes: Array
    starts: Array
    factors: Array
    logs: Array

    def log_scores(self, data: Dataset) -> Array:
        """Classes x rows."""
        codes, n_classes = self.grid.codes(data), self.logs.shape[1]
        total = np.zeros((len(data), n_classes))
        for rows in row_blocks(len(data), len(self.factors) / 2, least=64):
            cells = self._cells(codes[:, rows])
            for part in row_blocks(len(cells), cells.shape[1] * n_classes, least=1):
                found = self.logs.take(cells[part], axis=0)
                total[rows] += (self.factors[part] @ found.reshape(len(found), -1)).reshape(-1, n_classes)
        return total.T

    @cached_property
    def _strides(self) -> Array:
        cells = self.sizes.cumprod(axis=0)
        strides = cells // self.sizes * (self.sizes > 1)
        return np.asarray(strides[..., None], np.min_scalar_type(-cells.max(initial=1) - 1))

    def _cells(self, codes: Array) -> Array:
        """Tables x rows, from the grid's features x rows."""
        steps = self.grid.states(np.maximum(codes, 0), self.coarse)[self.families] * self._strides
        starts = self.starts[-1, :, None]
        if (gaps := codes < 0).any():
            known = ~gaps[self.families % len(codes)]
            for before, axis in pairwise(known):
                axis &= before
            steps *= known
            starts = np.take_along_axis(self.starts.T, known.sum(axis=0, dtype=np.int16), axis=1)
        return np.asarray(starts + steps.sum(axis=0, dtype=steps.dtype))


@dataclass(frozen=True, eq=False)
class Predictor:
    """The log-scores of the classes alone, and what the discrete and the weighted Gaussian members add."""

    prior: Array
    lookup: Lookup | None = None
    gaussians: Sequence[tuple[Gaussian, float]] = ()

    def log_scores(self, data: Dataset) -> Array:
        """Classes x rows, up to a constant for each row."""
        total = np.tile(self.prior[:, None], len(data))
        if self.lookup is not None:
            total += self.lookup.log_scores(data)
        for member, weight in self.gaussians:
            total += weight * softened(member.log_joints(data))
        return total
