"""A plan: a tree of pairwise contractions that sums a product of factors, and knows its cost beforehand."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import NamedTuple, TypeAlias

from pgmkit.inference.contraction import ROWS, SMALL, Contraction
from pgmkit.inference.model import Axes
from pgmkit.inference.order import HOPELESS, best_order
from pgmkit.limits import check_cells

CALL = 3000  # nanoseconds of overhead for each step
_RESCALE_EVERY = 32  # inputs
Step: TypeAlias = tuple[int, int, Contraction]


class Cost(NamedTuple):
    """Estimated nanoseconds, cells kept alive, and the largest array's cells, all for one row."""

    work: float
    held: float
    widest: float


class Plan:
    """Sums out the variables of `order`, then maximises over those of `maximised`; the others are kept.

    Arrays are numbered: the inputs, the constant one, then each step's result.

    Attributes:
        scopes: Each array's axes, and `cells` its size for one row.
        rescaled: The arrays that are the product of so many inputs that they may have to be scaled back, each
            with the axes over which its scale may vary.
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
        self.cells = [math.prod(map(self.sizes.__getitem__, scope)) for scope in self.scopes]
        self.rescaled: dict[int, Axes] = {}
        self._unscaled = [1] * len(self.scopes)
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
        for node in self.rescaled:
            if ROWS in self.scopes[node]:
                self.rescaled[node] = tuple([v for v in self.scopes[node] if v not in self._free])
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
        waiting = sorted(nodes, key=self.cells.__getitem__, reverse=True)
        with_rows = ROWS in self._holders
        while len(waiting) > 1:
            if 2 < len(waiting) < 6 and (self.cells[waiting[0]] > 64 or with_rows):
                pair = min(combinations(waiting, 2), key=self._joined_cells)
                waiting = [node for node in waiting if node not in pair]
            else:
                pair = waiting.pop(-2), waiting.pop()
            if with_rows and not waiting and self._joined_cells(pair) > 256 * 64:
                small, large = sorted(pair, key=self.cells.__getitem__)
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
        self.cells.append(cells)
        # An observed variable's other states are zeros until it is summed out, and zeros prevent scaling.
        unscaled = self._unscaled[left] + self._unscaled[right]
        if unscaled >= _RESCALE_EVERY * (1 if cells < joined else 2):
            self.rescaled[node], unscaled = (), 0
        self._unscaled.append(unscaled)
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

    @cached_property
    def depth_first(self) -> list[int]:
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

    def smallest_holders(self) -> dict[int, int]:
        """For each variable, the smallest array that has it."""
        nodes = sorted(range(len(self.scopes)), key=self.cells.__getitem__, reverse=True)
        return {v: node for node in nodes for v in self.scopes[node]}

    @property
    def most_choices(self) -> int:
        """The most joint states that `trace` chooses among in one step."""
        return max((math.prod(self.sizes[v] for v in step.dropped) for _, _, step in self.steps), default=1)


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
