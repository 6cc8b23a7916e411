"""Running a plan, forward and backward.

Forward gives the sum. Its derivative with respect to a factor, times that factor, is the posterior of the
factor's variables, so one pass backward gives all marginals. Walking backward with states chosen gives
samples, or the most probable states.

No input exceeds one, so underflow costs at most about 1e-308 in absolute terms, and an entry above `TINY` is
accurate. An array of such entries can be scaled up, which keeps long products in range. A result that is still
too small is computed again on logarithms, at several times the cost.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from pgmkit.data.cells import aligned
from pgmkit.inference.contraction import ROWS, SMALL, Contraction, log_of
from pgmkit.inference.model import Axes
from pgmkit.inference.plan import Plan
from pgmkit.variable import Array, Rng

TINY = 1e-250
_IN_RANGE = 1e-30  # an array that peaks between this and its inverse is left as it is
_ONE, _ZERO = np.ones(()), np.zeros(())


class Forward:
    """One forward pass of a plan, on plain numbers or on logarithms.

    Attributes:
        arrays: The plan's arrays by number.
        peaks: What each array that was scaled has been divided by.
    """

    def __init__(self, plan: Plan, log: bool) -> None:
        self.plan, self.log = plan, log
        self.arrays: Any = {}
        self.peaks: dict[int, Array] = {}

    def keep_all(self, inputs: Iterable[Array]) -> "Forward":
        """Run the plan and keep every array, for a backward pass."""
        plan, log = self.plan, self.log
        arrays = self.arrays = [*inputs, _ZERO if log else _ONE]
        for node, (left, right, step) in enumerate(plan.steps, len(arrays)):
            array = (step.log if log else step.linear)(arrays[left], arrays[right])
            arrays.append(self._in_range(node, array) if node in plan.rescaled else array)
        return self

    def keep_result(self, evaluate: Callable[[int], Array]) -> "Forward":
        """Run the plan, making each input when it is needed and letting every array go once used."""
        plan, log, arrays = self.plan, self.log, self.arrays
        arrays[plan.one] = _ZERO if log else _ONE

        def take(node: int) -> Any:
            return arrays.pop(node) if node > plan.one else evaluate(node) if node < plan.one else arrays[node]

        for node in plan.depth_first:
            left, right, step = plan.steps[node - plan.one - 1]
            array = (step.log if log else step.linear)(take(left), take(right))
            arrays[node] = self._in_range(node, array) if node in plan.rescaled else array
        arrays[plan.root] = take(plan.root)
        return self

    def _in_range(self, node: int, array: Array) -> Array:
        if self.log:
            return array
        axes = tuple([at for at, v in enumerate(self.plan.scopes[node]) if v not in self.plan.rescaled[node]])
        peak = np.maximum.reduce(array, axes, keepdims=True)
        if peak.min() > _IN_RANGE and peak.max() < 1 / _IN_RANGE:
            return array
        accurate = np.minimum.reduce(array, axes, keepdims=True) > TINY
        peak = np.where(accurate | (peak > 1), peak, 1)
        self.peaks[node] = peak.squeeze(axes)
        return np.asarray(array / peak)

    def is_accurate(self, everywhere: bool = False) -> bool:
        """Whether the result can be trusted: in every entry, or only beside its largest."""
        if self.log:
            return True
        result = self.arrays[self.plan.root]
        most = result.max() if result.ndim else result
        return bool(most < 1 / TINY and (result.min() if everywhere else most) > TINY)

    def log_result(self, axes: Axes = ()) -> Array:
        """The result's logarithm, laid out over `axes`."""
        plan = self.plan
        result, scope = self.arrays[plan.root], plan.scopes[plan.root]
        total = result if self.log else log_of(result)
        total = total if scope == axes else aligned(total, scope, axes)
        for node, peak in self.peaks.items():
            total = total + aligned(np.log(peak), plan.rescaled[node], axes)
        return np.asarray(total)

    def trace(self, rows: Array, rng: "Rng | None") -> dict[int, Array]:
        """States for each of `rows`, from log arrays: drawn with `rng`, else the maximised ones' best."""
        plan, states = self.plan, {ROWS: rows}
        for left, right, step in reversed(plan.steps):
            dropped = step.dropped
            if not dropped or (rng is None and not step.maximise):
                continue
            parts = []
            for node in (left, right):
                known = tuple([v for v in plan.scopes[node] if v not in dropped])
                parts.append(
                    aligned(self.arrays[node], plan.scopes[node], known + dropped)[tuple([states[v] for v in known])]
                )
            scores = parts[0] + parts[1] + np.zeros((len(rows), *[1] * len(dropped)))
            if rng is not None:
                scores += rng.gumbel(size=scores.shape)  # the largest perturbed log is an exact draw
            best = scores.reshape(len(rows), -1).argmax(axis=1)
            states.update(zip(dropped, np.unravel_index(best, scores.shape[1:]), strict=True))
        del states[ROWS]
        return states


class Backward:
    """The backward pass that gives posteriors, for (array, axes) pairs of a plan that keeps no variable.

    The posterior of an array that has no rows is summed over the rows.
    """

    def __init__(self, plan: Plan, reads: Sequence[tuple[int, Axes]]) -> None:
        self._root, self._root_has_rows = plan.root, ROWS in plan.scopes[plan.root]
        needed = {node for node, _ in reads}
        for node, (left, right, _) in enumerate(plan.steps, plan.one + 1):
            if left in needed or right in needed:
                needed.add(node)
        axes = {plan.root: plan.scopes[plan.root]}
        self._steps: list[tuple[int, int, int, Contraction]] = []
        for node in sorted((node for node in needed if node > plan.one), reverse=True):
            left, right, step = plan.steps[node - plan.one - 1]
            for operand, other in ((left, right), (right, left)):
                if operand in needed:
                    reach = axes[node] + plan.scopes[other]
                    axes[operand] = tuple([v for v in plan.scopes[operand] if v in reach])
                    back = Contraction(plan.scopes[other], axes[node], axes[operand], step.small)
                    self._steps.append((operand, other, node, back))
        self._reads = [
            (node, Contraction(plan.scopes[node], axes[node], out, plan.cells[node] <= SMALL)) for node, out in reads
        ]

    def __call__(self, forward: Forward, weights: Array | None = None) -> list[Array]:
        """The posteriors, each row's times its weight."""
        arrays, log, peaks = forward.arrays, forward.log, forward.peaks
        total = arrays[self._root]
        if weights is None:
            seed = -total if log else 1 / total
        else:
            weights = weights if self._root_has_rows else weights.sum()
            seed = log_of(weights) - total if log else weights / total
        slopes = {self._root: seed}
        for operand, other, node, step in self._steps:
            slope = slopes[node] / peaks[node] if node in peaks else slopes[node]
            slopes[operand] = (step.log if log else step.linear)(arrays[other], slope)
        if log:
            return [np.exp(step.log(arrays[node], slopes[node])) for node, step in self._reads]
        return [step.linear(arrays[node], slopes[node]) for node, step in self._reads]
