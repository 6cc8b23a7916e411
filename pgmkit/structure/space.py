"""What a score-based search moves through. Nodes are positions, and a set of nodes is an int with one bit each."""

import copy
import math
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.errors import InvalidValueError, check_number
from pgmkit.structure.constraints import Constraints, Rules
from pgmkit.structure.criteria import Score
from pgmkit.structure.scores import Scorer
from pgmkit.variable import Array


def members(nodes: int) -> Iterator[int]:
    """The positions in a set, rising."""
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


def as_set(positions: Iterable[int]) -> int:
    """The set of these distinct positions."""
    return sum(1 << int(position) for position in positions)


class Deadline:
    """True once `seconds` have passed; never, given None."""

    def __init__(self, seconds: float | None) -> None:
        check_number("max_seconds", 0 if seconds is None else seconds)
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    def __bool__(self) -> bool:
        return time.monotonic() >= self._end


class SearchSpace:
    """A score and the rules on one table: each node's possible parent sets, and what a change gains.

    Attributes:
        names: The nodes' names, by position.
        required: Each node's required parents.
        tolerance: Smaller differences in score are rounding errors, and count as ties.
    """

    def __init__(
        self, data: Dataset, target: str | None = None, score: Score = "bic", constraints: Constraints | None = None
    ) -> None:
        self.scorer = Scorer(data, score)
        self.rules = Rules(self.scorer.data, target, constraints)
        self.names, self._toll = self.rules.names, 0.0
        self.required = [as_set(np.flatnonzero(column)) for column in self.rules.required.T]
        self._optional = np.ascontiguousarray((self.rules.allowed & ~self.rules.required).T)  # children x parents
        scores = [self.score(child, parents) for child, parents in enumerate(self.required)]
        if -math.inf in scores:
            name = self.names[scores.index(-math.inf)]
            raise InvalidValueError(f"A search starts from {name!r} with only its required parents, which scores -inf.")
        self.tolerance = 1e-10 * max([*map(abs, scores), 1e-3 if callable(score) else self.scorer.data.total_weight])

    def with_toll(self, toll: float) -> "SearchSpace":
        """The same space, and the same cache, in which each arc costs this much more."""
        space = copy.copy(self)
        space._toll = toll
        return space

    def score(self, child: int, parents: int) -> float:
        """The score of one family."""
        return self.scorer.family_at(child, tuple(members(parents))) - self._toll * parents.bit_count()

    def total(self, parents: Sequence[int]) -> float:
        """The score of the graph in which each node has these parents."""
        return math.fsum(map(self.score, range(len(parents)), parents))

    def permits(self, child: int, parents: int) -> bool:
        """Whether the rules allow a node exactly these parents."""
        complete = not self.required[child] & ~parents and parents.bit_count() <= self.rules.max_parents
        return complete and bool(self.rules.allowed[list(members(parents)), child].all())

    def gains(self, child: int, parents: int) -> Array:
        """For each node, the gain from adding it to the parents, or dropping it from them; -inf against a rule."""
        given = tuple(members(parents))
        steps = np.ones(len(self.names))  # the change in the number of arcs
        steps[list(given)] = -1
        open_ = self._optional[child] if len(given) < self.rules.max_parents else self._optional[child] & (steps < 0)
        gains = np.full(len(self.names), -np.inf)
        gains[open_] = self.scorer.changes_at(child, given, open_.nonzero()[0])
        now = self.scorer.family_at(child, given)
        if now == -math.inf:  # the user's score has ruled this family out, so any drop is welcome
            return np.where(open_ & (steps < 0), 2 * self.tolerance, -np.inf)
        gains -= now + self._toll * steps
        return gains

    def ranked(self, gains: Array, floor: float) -> list[int]:
        """The nodes whose gain is over `floor`, best first. Ties break by name."""
        nodes = (gains > floor).nonzero()[0]
        return list(nodes[np.rint(gains[nodes] / -self.tolerance).argsort(kind="stable")].tolist())

    def parents_in(self, start: DAG | None) -> list[int]:
        """Each node's parents in a starting graph, plus the required ones and less those against a rule."""
        if start is None:
            return list(self.required)
        for node in start:
            self.scorer.data.variable(node)
        dag = self.rules.trimmed(start.arcs)
        found = [as_set(self.rules.positions[parent] for parent in dag.parents(name)) for name in self.names]
        return [own if self.score(at, own) > -math.inf else self.required[at] for at, own in enumerate(found)]

    def dag(self, parents: Sequence[int]) -> DAG:
        """The graph in which each node has these parents."""
        names = self.names
        return self.rules.dag(
            (names[at], name) for name, found in zip(names, parents, strict=True) for at in members(found)
        )
