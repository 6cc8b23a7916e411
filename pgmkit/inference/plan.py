"""A plan: a tree of pairwise contractions that sums a product of factors, and knows its cost beforehand.

Running the tree forward gives the sum. Its derivative with respect to a factor, times that factor, is
the posterior of the factor's variables, so one pass backward gives all marginals. Walking it backward
with states chosen gives samples, or the most probable states.

No factor exceeds one, so underflow costs at most about 1e-308 in absolute terms. A result above `TINY`
is therefore accurate, and any other is computed again on logarithms.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from pgmkit.data.cells import aligned
from pgmkit.inference.contraction import ROWS, SMALL, Contraction, log_of
from pgmkit.inference.model import Axes
from pgmkit.inference.order import HOPELESS, best_order
from pgmkit.limits import check_cells
from pgmkit.variable import Array, Rng

TINY = 1e-250
CALL = 3000  # nanoseconds of overhead for each step
_ONE, _ZERO = np.ones(()), np.zeros(())
Arrays: TypeAlias = Sequence[Array] | Mapping[int, Array]
Step: TypeAlias = tuple[int, int, Contraction]


class Cost(NamedTuple):
    """Estimated nanoseconds, cells kept alive, and the largest array's cells, all for one row."""

    work: float
    held: float
    widest: float


class Plan:
    """Sums out the variables of `order`, then maximises over those of `maximised`; the others are kept.

    Arrays are numbered: the inputs, the constant one, then each step's result.
    """

    def __init__(
        self,
        scopes: Sequence[Axes],
        sizes: Sequence[int],
        order: Collection[int],
        maximised: Collection[int] = (),
    ) -> None:
        self.scopes: list[Axes] = [*scopes, ()]
        self.steps: list[Step] = []
        self.one = len(scopes)
        self.sizes = [*sizes, 1]  # so that sizes[ROWS] is 1
        self._cells = [math.prod(map(self.sizes.__getitem__, scope)) for scope in self.scopes]
        self._large: list[Contraction] = []
        self._holders: dict[int, set[int]] = defaultdict(set)
        for node, scope in enumerate(scopes):
            for v in scope:
                self._holders[v].add(node)
        self._live = set(range(len(scopes)))
        self._free: set[int] = set()
        for variables, maximise in ((order, False), (maximised, True)):
            self._free.update(variables)
            for v in variables:
                # A variable of just one input goes when that input is next used, unless a maximum comes first.
                if len(self._holders[v]) > (not maximised):
                    self._join(self._holders[v], maximise)
        lone = next(iter(self._live)) if len(self._live) == 1 else None
        self.root = lone if lone is not None and self._free.isdisjoint(self.scopes[lone]) else self._join(self._live)
        self.sums = any(v in self._free for scope in scopes for v in scope)
        self.cost = self.cost_at(self.sizes)

    @classmethod
    def best(
        cls,
        scopes: Sequence[Axes],
        sizes: Sequence[int],
        keep: Collection[int] = (),
        maximised: Collection[int] = (),
        runs: float = 1,
    ) -> "Plan":
        """A plan from a searched order. It is refused if no machine could run it."""
        if {ROWS, *keep}.issuperset(chain.from_iterable(scopes)):
            return cls(scopes, sizes, ())
        order = best_order(([v for v in scope if v != ROWS] for scope in scopes), sizes, keep, maximised, runs)
        if order.cells >= HOPELESS:
            check_plan(order.cells)
        variables = order.neighbours
        return cls(
            scopes,
            sizes,
            [v for v in variables if v not in maximised],
            [v for v in variables if v in maximised],
        )

    def _join(self, nodes: Collection[int], maximise: bool = False) -> int:
        """Multiply some arrays together, the cheapest pairs first."""
        if len(nodes) < 2:
            return self._contract(next(iter(nodes), self.one), self.one, maximise)
        waiting = sorted(nodes, key=self._cells.__getitem__, reverse=True)
        with_rows = ROWS in self._holders
        while len(waiting) > 1:
            if 2 < len(waiting) < 6 and (self._cells[waiting[0]] > 64 or with_rows):
                pair = min(combinations(waiting, 2), key=self._joined_cells)
                waiting = [node for node in waiting if node not in pair]
            else:
                pair = waiting.pop(-2), waiting.pop()
            if with_rows and not waiting and self._joined_cells(pair) > 256 * 64:
                small, large = sorted(pair, key=self._cells.__getitem__)
                small = self._absorbed(small, large, maximise)
                pair = small, self._absorbed(large, small, maximise)
            waiting.append(self._contract(*pair, maximise))
        return waiting[0]

    def _joined_cells(self, pair: tuple[int, int]) -> int:
        axes = {*self.scopes[pair[0]], *self.scopes[pair[1]]}
        return math.prod([256 if v == ROWS else self.sizes[v] for v in axes])

    def _absorbed(self, node: int, partner: int, maximise: bool) -> int:
        """An array with rows, times each indicator that is all that keeps one of its variables from being summed."""
        for v in self.scopes[node][:-1] if ROWS in self.scopes[node] else ():
            others = self._holders[v] - {node, partner}
            if len(others) == 1 and v in self._free and self.scopes[(other := others.pop())] == (v, ROWS):
                node = self._contract(other, node, maximise)
        return node

    def _contract(self, left: int, right: int, maximise: bool) -> int:
        if ROWS in self.scopes[left]:
            left, right = right, left
        first, second, node = self.scopes[left], self.scopes[right], len(self.scopes)
        shared, own, out, cells, joined = [], [], [], 1, 1
        for v in dict.fromkeys(second + first):
            holders = self._holders[v]
            holders -= {left, right}
            joined *= self.sizes[v]
            if holders or v not in self._free:
                holders.add(node)
                cells *= self.sizes[v]
                if v not in second:
                    own.append(v)
                elif v in first and v != ROWS:
                    shared.append(v)
                else:
                    out.append(v)
        scope = (*shared, *own, *out)  # the order in which a matrix product leaves them
        step = Contraction(first, second, scope, joined <= SMALL and ROWS not in second, maximise)
        if not step.small:
            self._large.append(step)
        self.steps.append((left, right, step))
        self.scopes.append(scope)
        self._cells.append(cells)
        self._live -= {left, right}
        self._live.add(node)
        return node

    def cost_at(self, sizes: Sequence[int]) -> Cost:
        """The cost if the variables had these sizes, as when evidence slices them. Small steps are left out."""
        work = held = widest = 0.0
        size_of = sizes.__getitem__
        for step in self._large:
            left, right, out = (math.prod(map(size_of, scope)) for scope in (step.left, step.right, step.out))
            work += left + right + out + math.prod(map(size_of, {*step.left, *step.right})) / 16
            held += out
            widest = max(widest, out, right)
        return Cost(work, held + 2 * widest, widest)

    def __repr__(self) -> str:
        return f"Plan({len(self.steps)} steps, {8 * self.cost.held:,.0f} bytes and {self.cost.work:,.0f} ns a row)"

    def forward(self, inputs: Iterable[Array], log: bool) -> list[Array]:
        """All the arrays; the result is number `root`."""
        arrays = [*inputs, _ZERO if log else _ONE]
        for left, right, step in self.steps:
            arrays.append((step.log if log else step.linear)(arrays[left], arrays[right]))
        return arrays

    @cached_property
    def _depth_first(self) -> list[int]:
        """The steps' results in an order that finishes the larger branch first, so that few wait at once."""
        branch = [0] * (self.one + 1)
        for left, right, _ in self.steps:
            branch.append(branch[left] + branch[right] + 1)
        order, stack = [], [self.root]
        while stack:
            if (node := stack.pop()) > self.one:
                order.append(node)
                stack += sorted(self.steps[node - self.one - 1][:2], key=branch.__getitem__, reverse=True)
        return order[::-1]

    def forward_only(self, evaluate: Callable[[int], Array], log: bool) -> dict[int, Array]:
        """Just the result. Inputs are made when needed and every array is let go once used."""
        arrays: dict[int, Array] = {}

        def take(node: int) -> Array:
            return (
                arrays.pop(node) if node > self.one else evaluate(node) if node < self.one else _ZERO if log else _ONE
            )

        for node in self._depth_first:
            left, right, step = self.steps[node - self.one - 1]
            arrays[node] = (step.log if log else step.linear)(take(left), take(right))
        return {self.root: take(self.root)}

    def result(self, arrays: Arrays, axes: Axes) -> Array:
        """The result, laid out over `axes`."""
        scope = self.scopes[self.root]
        return arrays[self.root] if scope == axes else aligned(arrays[self.root], scope, axes)

    def smallest_holders(self) -> dict[int, int]:
        """For each variable, the smallest array that has it."""
        nodes = sorted(range(len(self.scopes)), key=self._cells.__getitem__, reverse=True)
        return {v: node for node in nodes for v in self.scopes[node]}

    @property
    def most_choices(self) -> int:
        """The most joint states that `trace` chooses among in one step."""
        return max((math.prod(self.sizes[v] for v in step.dropped) for _, _, step in self.steps), default=1)

    def trace(self, arrays: Arrays, rows: Array, rng: "Rng | None") -> dict[int, Array]:
        """States for each of `rows`, from log arrays: drawn with `rng`, else the maximised ones' best."""
        states = {ROWS: rows}
        for left, right, step in reversed(self.steps):
            dropped = step.dropped
            if not dropped or (rng is None and not step.maximise):
                continue
            parts = []
            for node in (left, right):
                known = tuple([v for v in self.scopes[node] if v not in dropped])
                parts.append(
                    aligned(arrays[node], self.scopes[node], known + dropped)[tuple([states[v] for v in known])]
                )
            scores = parts[0] + parts[1] + np.zeros((len(rows), *[1] * len(dropped)))
            if rng is not None:
                scores += rng.gumbel(size=scores.shape)  # the largest perturbed log is an exact draw
            best = scores.reshape(len(rows), -1).argmax(axis=1)
            states.update(zip(dropped, np.unravel_index(best, scores.shape[1:]), strict=True))
        del states[ROWS]
        return states


class Reading:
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
            (node, Contraction(plan.scopes[node], axes[node], out, plan._cells[node] <= SMALL)) for node, out in reads
        ]

    def __call__(self, arrays: Arrays, log: bool, weights: Array | None = None) -> list[Array]:
        """The posteriors, each row's times its weight."""
        total = arrays[self._root]
        if weights is None:
            seed = -total if log else 1 / total
        else:
            weights = weights if self._root_has_rows else weights.sum()
            seed = log_of(weights) - total if log else weights / total
        slopes = {self._root: seed}
        for operand, other, node, step in self._steps:
            slopes[operand] = (step.log if log else step.linear)(arrays[other], slopes[node])
        if log:
            return [np.exp(step.log(arrays[node], slopes[node])) for node, step in self._reads]
        return [step.linear(arrays[node], slopes[node]) for node, step in self._reads]


def check_plan(cells: float) -> None:
    """Refuse a plan that is over the memory limit."""
    check_cells(
        cells,
        "Exact inference for this question",
        "Too many unobserved variables are linked together. Observe more, ask about fewer, "
        "or estimate with method=pgmkit.LikelihoodWeighting().",
    )


def sliced(sizes: Sequence[int], known: Mapping[int, int]) -> list[int]:
    """The sizes, with one for each known variable."""
    result = list(sizes)
    for v in known:
        result[v] = 1
    return result
