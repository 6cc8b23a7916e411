"""Search over orders of the nodes: the default learner.

Given an order, each node picks its parents among the nodes before it, and no choice can make a cycle. Moving
one node in the order can turn many arcs at once, which single-arc moves cannot do without passing through
worse graphs. The search moves each node to its best place until none gains. Then it shakes up one small
connected group after another, settles the order again, and keeps the result unless it is worse.

The first rounds charge a toll for each arc, and lower it step by step. So the strong arcs find their directions
while the graph is sparse, before weak arcs that make up for a wrong direction can lock it in.
"""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.errors import check_number
from pgmkit.progress import progress
from pgmkit.structure.constraints import Constraints
from pgmkit.structure.criteria import Score
from pgmkit.structure.hill_climb import HillClimb, climbed
from pgmkit.structure.scores import rows_of
from pgmkit.structure.space import Deadline, SearchSpace, as_set, members

EXACT_NODES = 8
_SHAKES = 700  # about as many shakes end the search, by default
_TOLL_QUANTILES = (0.5, 0.3, 0.15, 0.05)
_GROUP = 6  # the most nodes that are shaken up at once
_PATIENCE = 2  # the losing places that a node tries in each direction


@dataclass(frozen=True)
class OrderSearch:
    """Finds the order of the nodes whose best parents score highest.

    It is exact on up to 8 columns, or on up to 5 with your own score. Under a built-in score, gaps are first
    filled by stochastic structural EM.

    Attributes:
        score: Any score that a `Scorer` takes.
        constraints: What the graph must respect.
        rounds: How often the order is shaken up around each node at the end. By default 2 to 12, more for fewer nodes.
        seed: Fixes the random choices.
        start: The graph to start from. Its arcs that break a constraint are dropped.
        max_seconds: Stop after about this long, with the best graph so far.
    """

    score: Score = "bic"
    constraints: Constraints | None = None
    rounds: int | None = None
    seed: int = 0
    start: DAG | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        self._greedy()  # refuses wrong values of the shared options
        check_number("rounds", 0 if self.rounds is None else self.rounds, whole=True)

    def _greedy(self) -> HillClimb:
        return HillClimb(self.score, self.constraints, seed=self.seed, start=self.start, max_seconds=self.max_seconds)

    def __call__(self, data: Dataset, target: str | None = None) -> DAG:
        late = Deadline(self.max_seconds)
        space, greedy = climbed(self._greedy(), rows_of(data, self), target, late)
        n_nodes = len(space.names)
        # A user's own score may be slow, or build a family's whole table.
        if late or n_nodes <= (5 if callable(self.score) else EXACT_NODES):
            return space.dag(_exact(space, late) or greedy)
        rounds = min(max(_SHAKES // n_nodes, 2), 12) if self.rounds is None else self.rounds
        stages = [(toll, 1) for toll in _tolls(space, greedy) if rounds and self.start is None] + [(0.0, rounds)]
        rng, parents = random.Random(int(self.seed)), greedy
        with progress(n_nodes * sum(repeats for _, repeats in stages), "Order search") as bar:
            for toll, repeats in stages:
                order = _Order(space.with_toll(toll), parents, rng, late)
                order.settle(range(n_nodes))
                for node in (node for _ in range(repeats) for node in rng.sample(range(n_nodes), n_nodes)):
                    if late:
                        break
                    order.shake(node)
                    bar.update()
                parents = order.parents
                if late:
                    break
        better = space.total(parents) > space.total(greedy) + space.tolerance
        return space.dag(_by_name(space, parents, late) if better else greedy)


def _tolls(space: SearchSpace, parents: list[int]) -> list[float]:
    """Falling costs of an arc, on the scale of what a graph's arcs are worth."""
    worth = [
        space.score(node, found) - space.score(node, found ^ 1 << parent)
        for node, found in enumerate(parents)
        for parent in members(found & ~space.required[node])
    ]
    worth = sorted(filter(math.isfinite, worth))
    return [0.9 * worth[int(share * len(worth))] for share in _TOLL_QUANTILES if worth]


def _by_name(space: SearchSpace, parents: list[int], late: Deadline) -> list[int]:
    """Replace each parent by the first node that serves exactly as well, so that of two copies one gets all arcs."""
    for node in range(len(parents)):
        for parent in () if late else members(parents[node] & ~space.required[node]):
            rest = parents[node] ^ 1 << parent
            gains = space.gains(node, rest)
            if not gains[parent] > space.tolerance:
                continue
            for other in np.flatnonzero(np.abs(gains[:parent] - gains[parent]) <= space.tolerance).tolist():
                if not rest >> other & 1 and node not in _after_parents([other], parents):
                    parents[node] = rest | 1 << other
                    break
    return parents


class _Family(NamedTuple):
    parents: int
    score: float
    changes: list[int]  # the nodes that it would gain to add or drop, best first, each as a set
    wanted: int  # those of them that are not parents


class _Order:
    """An order, and for each node a family that no one change within the order improves."""

    def __init__(self, space: SearchSpace, parents: list[int], rng: random.Random, late: Deadline) -> None:
        self._space, self._rng, self._late = space, rng, late
        self._nodes: list[int] = []
        self._before: list[int] = []  # for each node, the set of those before it
        self._known: list[dict[int, _Family]] = [{} for _ in parents]
        self._families = [self._family(node, found) for node, found in enumerate(parents)]
        self._arrange(_after_parents(range(len(parents)), parents))

    @property
    def parents(self) -> list[int]:
        """Each node's parents."""
        return [family.parents for family in self._families]

    def settle(self, nodes: Iterable[int]) -> None:
        """Move these nodes to their best places, and then those that this affects, until none gains."""
        waiting = list(dict.fromkeys(nodes))
        while waiting and not self._late:
            node = waiting.pop(self._rng.randrange(len(waiting)))
            waiting += [other for other in members(self._move(node)) if other != node and other not in waiting]

    def shake(self, centre: int) -> None:
        """Reorder a group around this node and settle the order; undo that if it loses."""
        saved = list(self._nodes), list(self._before), list(self._families)
        group = self._group(centre)
        nodes = self._gathered(group)
        places = [place for place, node in enumerate(nodes) if group >> node & 1]
        shaken = [nodes[place] for place in reversed(places)]
        if self._rng.random() < 0.5:
            self._rng.shuffle(shaken)
        for place, node in zip(places, shaken, strict=True):
            nodes[place] = node
        self.settle([*members(self._arrange(_after_parents(nodes, self._space.required))), *shaken])
        gain = math.fsum([new.score - old.score for new, old in zip(self._families, saved[2], strict=True)])
        if gain < -self._space.tolerance:  # an equal graph is kept: it opens other moves
            self._nodes, self._before, self._families = saved

    def _group(self, node: int) -> int:
        """A random connected set of nodes around this one."""
        links = [family.parents & ~fixed for family, fixed in zip(self._families, self._space.required, strict=True)]
        group, near = 1 << node, 0
        for _ in range(self._rng.randrange(1, _GROUP)):
            near |= links[node] | as_set([child for child, found in enumerate(links) if found >> node & 1])
            # A lone node goes with any other, so that it can still come to be joined.
            node = self._rng.choice(list(members(near & ~group)) or range(len(links)))
            group |= 1 << node
        return group

    def _gathered(self, group: int) -> list[int]:
        """An order for the same graph in which the group stands together, so that little else is in its way."""
        above = below = group
        for node in self._nodes:
            if self._families[node].parents & below:
                below |= 1 << node
        for node in reversed(self._nodes):
            if above >> node & 1:
                above |= self._families[node].parents
        ranks = (self._rng.choice((0, 2)), 0, 2, 1)  # unrelated nodes, ancestors, descendants, both
        return sorted(self._nodes, key=lambda node: ranks[(above >> node & 1) + 2 * (below >> node & 1)])

    def _arrange(self, nodes: list[int]) -> int:
        """Take this order. Returns the ends of the arcs that changed."""
        self._nodes, self._before = nodes, [0] * len(nodes)
        before = touched = 0
        for node in nodes:
            family = self._families[node]
            if family.parents & ~before or family.wanted & before:
                self._families[node] = self._best(node, family.parents, before)
                touched |= 1 << node | family.parents ^ self._families[node].parents
            self._before[node] = before
            before |= 1 << node
        return touched

    def _move(self, node: int) -> int:
        """Move one node to its best place. Returns the ends of the arcs that changed."""
        nodes, families, before, required = self._nodes, self._families, self._before, self._space.required
        origin, bit, tolerance = nodes.index(node), 1 << node, self._space.tolerance
        best, goal, changes = tolerance, origin, []
        for earlier, places in (True, range(origin - 1, -1, -1)), (False, range(origin + 1, len(nodes))):
            own, gain, passed, losses = families[node], -families[node].score, [], 0
            watched = own.parents if earlier else own.wanted
            for place in places:
                other = nodes[place]
                theirs = families[other]
                # Passing another node matters only if one of the two has, or wants, the other as a parent.
                affects_other = (theirs.wanted if earlier else theirs.parents) & bit
                if not (affects_other or watched >> other & 1):
                    continue
                if required[node] >> other & 1 or required[other] & bit:
                    break
                if affects_other:
                    passed.append((other, self._best(other, theirs.parents, before[other] ^ bit)))
                    gain += passed[-1][1].score - theirs.score
                own = self._best(node, own.parents, before[other] if earlier else before[other] ^ bit | 1 << other)
                watched = own.parents if earlier else own.wanted
                if gain + own.score > best:
                    best, goal, changes = gain + own.score + tolerance, place, [*passed, (node, own)]
                losses += gain + own.score < -tolerance
                if losses >= _PATIENCE:
                    break
        if goal == origin:
            return 0
        nodes.insert(goal, nodes.pop(origin))
        for other in nodes[min(origin, goal) : max(origin, goal) + 1]:
            before[other] ^= bit
        before[node] = before[nodes[goal - 1]] | 1 << nodes[goal - 1] if goal else 0
        touched = 0
        for other, family in changes:
            touched |= 1 << other | family.parents ^ families[other].parents
            families[other] = family
        return touched

    def _best(self, node: int, parents: int, allowed: int) -> _Family:
        """Grow and shrink the parents, within those allowed, while that gains."""
        family = self._family(node, parents & allowed)
        while True:
            for change in family.changes:
                # The second test guards against rounding: nearly collinear parents can promise a false gain.
                if change & allowed and (other := self._family(node, family.parents ^ change)).score >= family.score:
                    family = other
                    break
            else:
                return family

    def _family(self, node: int, parents: int) -> _Family:
        family = self._known[node].get(parents)
        if family is None:
            space = self._space
            changes = [1 << other for other in space.ranked(space.gains(node, parents), space.tolerance)]
            family = _Family(parents, space.score(node, parents), changes, sum(changes) & ~parents)
            self._known[node][parents] = family
        return family


def _after_parents(nodes: Iterable[int], parents: list[int]) -> list[int]:
    """The nodes in the same order, except that each one's parents are brought in front of it."""
    order, placed, stack = [], 0, list(nodes)[::-1]
    while stack:
        if lacking := parents[stack[-1]] & ~placed:
            stack += members(lacking)
        elif not placed >> (node := stack.pop()) & 1:
            order.append(node)
            placed |= 1 << node
    return order


def _exact(space: SearchSpace, late: Deadline) -> list[int] | None:
    """The best graph of all, by dynamic programming over sets (Silander and Myllymäki, 2006); None if late."""
    n_nodes, tolerance = len(space.names), space.tolerance
    within: dict[tuple[int, int], tuple[float, int]] = {}  # a node's best parents among a set, with their score
    graphs = {0: (0.0, [0] * n_nodes)}  # the best graph over a set
    for nodes in range(1, 1 << n_nodes):
        if late:
            return None
        graphs[nodes] = -math.inf, []
        for sink in members(nodes):
            rest, best = nodes ^ 1 << sink, (-math.inf, 0)
            for other in members(rest):
                if within[sink, rest ^ 1 << other][0] > best[0] + tolerance:
                    best = within[sink, rest ^ 1 << other]
            if space.permits(sink, rest) and space.score(sink, rest) > best[0] + tolerance:
                best = space.score(sink, rest), rest
            within[sink, rest] = best
            total, parents = graphs[rest]
            if total + best[0] >= graphs[nodes][0] - tolerance:  # among equals, the last name is the sink
                graphs[nodes] = total + best[0], [*parents[:sink], best[1], *parents[sink + 1 :]]
    return graphs[(1 << n_nodes) - 1][1]
