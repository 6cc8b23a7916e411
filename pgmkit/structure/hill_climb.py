"""Greedy search over graphs, one arc at a time."""

import math
from collections import deque
from dataclasses import dataclass

from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.errors import InvalidTypeError, check_number
from pgmkit.progress import progress
from pgmkit.structure.completion import completed
from pgmkit.structure.constraints import Constraints, check_constraints
from pgmkit.structure.criteria import Score, check_score
from pgmkit.structure.scores import rows_of
from pgmkit.structure.space import Deadline, SearchSpace, members

Move = tuple[tuple[int, int], ...]  # the (child, parent) pairs to add or drop


@dataclass(frozen=True)
class HillClimb:
    """Adds, drops or reverses the arc that gains most, until none gains.

    Attributes:
        score: Any score that a `Scorer` takes.
        constraints: What the graph must respect.
        tabu: Walk on for this many steps without a new best, never returning to one of as many last graphs.
        seed: Fixes the draws that first fill the gaps, under a built-in score.
        start: The graph to start from. Its arcs that break a constraint are dropped.
        max_seconds: Stop after about this long, with the best graph so far.
    """

    score: Score = "bic"
    constraints: Constraints | None = None
    tabu: int = 0
    seed: int = 0
    start: DAG | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        check_score(self.score)
        check_constraints(self.constraints)
        check_number("tabu", self.tabu, whole=True)
        check_number("seed", self.seed, whole=True)
        if not isinstance(self.start, DAG | None):
            raise InvalidTypeError(f"start must be a DAG, not {self.start!r}.")
        Deadline(self.max_seconds)  # refuses a wrong value

    def __call__(self, data: Dataset, target: str | None = None) -> DAG:
        space, parents = climbed(self, rows_of(data, self), target, Deadline(self.max_seconds))
        return space.dag(parents)


def climbed(options: HillClimb, data: Dataset, target: str | None, late: Deadline) -> tuple[SearchSpace, list[int]]:
    """The space over the table with its gaps filled, and each node's parents after a climb there."""
    last: list[tuple[SearchSpace, list[int]]] = []

    def learn(rows: Dataset) -> DAG:
        space = SearchSpace(rows, target, options.score, options.constraints)
        parents = _climb(space, space.parents_in(options.start), late, options.tabu)
        if not (last and late):  # a whole climb beats one that was cut short
            last[:] = [(space, parents)]
        return space.dag(parents)

    learn(data if callable(options.score) else completed(data, learn, int(options.seed), late))
    return last[0]


def _climb(space: SearchSpace, start: list[int], late: Deadline, tabu: int) -> list[int]:
    """Each node's parents in the best graph that the walk from `start` meets."""
    walk, best, behind, idle = _Walk(space, start, tabu), start, 0.0, 0
    with progress(None, "Hill climbing") as bar:
        for node in range(len(start)):
            if late:
                return best
            walk.refresh(node)
            bar.update(0)
        while not late and (move := walk.best_move(-math.inf if idle < tabu else behind + space.tolerance)):
            behind, idle = behind - walk.make(move), idle + 1
            if behind < -space.tolerance / 2:
                best, behind, idle = walk.parents, 0.0, 0
            if idle > tabu + len(start):  # on nearly collinear columns, rounding can promise gains for ever
                break
            bar.update()
    return best


class _Walk:
    """The current graph, with each node's gains and ancestors."""

    def __init__(self, space: SearchSpace, parents: list[int], memory: int) -> None:
        self._space, self.parents = space, parents
        self._recent: deque[list[int]] = deque(maxlen=memory)
        self._gains: list[list[float]] = [[] for _ in parents]
        self._ranked: list[list[int]] = [[] for _ in parents]
        # The same, best last, less leading ones that would close a cycle; a lost descendant brings them back.
        self._open: list[list[int]] = [[] for _ in parents]
        self._listed = [list(members(found)) for found in parents]
        self._ancestors = [0] * len(parents)
        self._remote = [0] * len(parents)  # the parents' ancestors
        self._trace(list(range(len(parents))))

    def refresh(self, node: int) -> None:
        """Score the changes to one node's parents."""
        gains = self._space.gains(node, self.parents[node])
        self._gains[node] = gains.tolist()
        self._ranked[node] = self._space.ranked(gains, -math.inf if self._recent.maxlen else 0)
        self._open[node] = self._ranked[node][::-1]

    def best_move(self, floor: float) -> Move:
        """The legal move that gains most, if one gains over `floor`. The first of equal moves wins."""
        best: Move = ()
        gains, tolerance = self._gains, self._space.tolerance
        for child, ranked in enumerate(self._open):
            while ranked and self._ancestors[ranked[-1]] >> child & 1:
                ranked.pop()
            if not ranked or gains[child][ranked[-1]] <= floor:
                continue
            for parent in reversed(ranked):
                if gains[child][parent] <= floor:
                    break
                if not self._ancestors[parent] >> child & 1 and self._is_new(move := ((child, parent),)):
                    best, floor = move, gains[child][parent] + tolerance
        for child, parents in enumerate(self._listed):
            for parent in parents:
                gain = gains[child][parent] + gains[parent][child]
                if gain > floor and not self._remote[child] >> parent & 1:
                    reversal = (child, parent), (parent, child)
                    if self._is_new(reversal):
                        best, floor = reversal, gain + tolerance
        return best

    def make(self, move: Move) -> float:
        """Change the graph. Returns the gain, taken afresh so that rounding errors cannot drive an endless walk."""
        self._recent.append(self.parents)
        old, self.parents, score = self.parents, self._after(move), self._space.score
        for child, _ in move:
            self._listed[child] = list(members(self.parents[child]))
            self.refresh(child)
        changed = sum(1 << child for child, _ in move)
        self._trace([node for node, above in enumerate(self._ancestors) if above & changed] + [*members(changed)])
        return sum(score(child, self.parents[child]) - score(child, old[child]) for child, _ in move)

    def _after(self, move: Move) -> list[int]:
        parents = list(self.parents)
        for child, parent in move:
            parents[child] ^= 1 << parent
        return parents

    def _is_new(self, move: Move) -> bool:
        return not self._recent or self._after(move) not in self._recent

    def _trace(self, nodes: list[int]) -> None:
        """Find these nodes' ancestors again, each after those of its parents."""
        stale, freed = set(nodes), 0
        while nodes:
            node = nodes[-1]
            if waiting := stale.intersection(self._listed[node]):
                nodes += waiting
            elif nodes.pop() in stale:
                stale.remove(node)
                remote = 0
                for parent in self._listed[node]:
                    remote |= self._ancestors[parent]
                freed |= self._ancestors[node] & ~(remote | self.parents[node])
                self._remote[node], self._ancestors[node] = remote, remote | self.parents[node]
        for node in members(freed):
            self._open[node] = self._ranked[node][::-1]
