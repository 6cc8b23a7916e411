"""The PC algorithm in its order-independent, "stable" form (Colombo and Maathuis, 2014).

Start with every pair joined. Part a pair when some of either's neighbours make them independent, trying
larger sets in each round and the neighbours as they stood at its start. Then direct what the sets imply.
"""

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.errors import InvalidValueError, check_number, unknown
from pgmkit.progress import Bar, progress
from pgmkit.structure.constraints import Constraints, Rules, check_constraints
from pgmkit.structure.equivalence import CPDAG, PartialGraph
from pgmkit.structure.independence import TESTS, Independence
from pgmkit.structure.scores import rows_of
from pgmkit.structure.space import Deadline
from pgmkit.variable import Array

_FIRST_BATCH, _BATCH = 3, 32  # the sets tested at once; the first few part most pairs
_HURRIED_LINKS = 8
_LEAST_ROWS = 0.2  # the share of a pair's rows that a test must keep


@dataclass(frozen=True)
class PC:
    """Learns a graph from tests of conditional independence. It returns one DAG of the class that it finds.

    Attributes:
        test: Any test that `Independence` takes, or a function from (data, first, second, given) to a p-value.
        constraints: What the graph must respect. A node with too many parents keeps the most significant.
        alpha: Two columns count as independent when the p-value is over this.
        max_given: The most columns to condition on, besides a classifier's class.
        max_seconds: Stop testing after about this long. Each node then keeps at most its 8 strongest links.
    """

    test: str | Callable[[Dataset, str, str, tuple[str, ...]], float] = "auto"
    constraints: Constraints | None = None
    alpha: float = 0.01
    max_given: int | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        check_constraints(self.constraints)
        Deadline(self.max_seconds)  # refuses a wrong value
        if not callable(self.test) and self.test not in TESTS:
            raise unknown("pgmkit", "independence test", self.test, TESTS)
        check_number("alpha", self.alpha)
        if not 0 < self.alpha < 1:
            raise InvalidValueError(f"alpha must lie between 0 and 1, not {self.alpha!r}.")
        if self.max_given is not None:
            check_number("max_given", self.max_given, whole=True)

    def __call__(self, data: Dataset, target: str | None = None) -> DAG:
        skeleton = _Skeleton(self, rows_of(data, self), target)
        arcs, _ = skeleton.directed().extension()
        return skeleton.rules.trimmed(sorted(arcs, key=skeleton.doubt))

    def cpdag(self, data: object, target: str | None = None) -> CPDAG:
        """The partly directed graph that the tests imply, before `max_parents` applies. `data` is any table."""
        rows = rows_of(data, self)
        skeleton = _Skeleton(self, rows, target)
        graph = skeleton.directed().frozen()
        return CPDAG((*graph.arcs, *skeleton.rules.dag().arcs), graph.edges, rows.names)


class _Skeleton:
    """The pairs that no test parts, and the sets that part the others."""

    def __init__(self, options: PC, data: Dataset, target: str | None) -> None:
        self._late = late = Deadline(options.max_seconds)
        self._options, self._data = options, data
        self._tester = None if callable(options.test) else Independence(data, options.test)
        self.rules = Rules(data, target, options.constraints)
        self._names = self.rules.names
        self._discrete = np.array([data.variables[name].discrete for name in self._names], bool)
        self._always = () if target is None else (self.rules.positions[target],)
        free = np.array([name != target and name not in data.constant for name in self._names], bool)
        self._required = self.rules.required | self.rules.required.T
        # Forbidden pairs are tested too: their separating sets direct other edges.
        self._joined = free[:, None] & free & ~np.eye(len(free), dtype=bool)
        self._p_values = np.where(self._required, 0.0, -1.0)  # each pair's greatest; -1 until it is tested
        self._statistics = np.where(self._required, 0.0, np.inf)  # its least, to rank p-values that round to zero
        self._n_rows = np.zeros(self._joined.shape)  # the rows that fill both
        self._sets: dict[tuple[int, int], tuple[int, ...]] = {}
        for size in range(len(free) if options.max_given is None else options.max_given + 1):
            groups = [(node, around) for node, around in self._neighbours(size) if len(around) > size]
            if late or not groups:
                break
            with progress(len(groups), f"PC, given {size}") as bar:
                for node, around in groups:
                    self._try_sets(node, around, size, bar)
        self._joined &= self._p_values >= 0
        if late:  # a half-thinned skeleton is too dense to direct in time, or to fit
            for node, around in list(self._neighbours(0)):
                self._joined[node, around[_HURRIED_LINKS:]] = self._joined[around[_HURRIED_LINKS:], node] = False

    def _neighbours(self, size: int) -> Iterator[tuple[int, Array]]:
        """Each node with its neighbours, strongest first: those part most pairs, so few sets need trying.

        Only a node on a path between two others can part them. So each biconnected block is taken on its own,
        which spares a hub all the subsets of its leaves.
        """
        blocks = [np.arange(len(self._names))]
        if size > 1:
            import networkx as nx

            graph = nx.Graph(np.argwhere(np.triu(self._joined)).tolist())
            blocks = [np.array(block) for block in sorted(map(sorted, nx.biconnected_components(graph)))]
        for block in blocks:
            for node in block.tolist():
                around = block[self._joined[node, block]]
                keys = -self._statistics[node, around].round(6), self._p_values[node, around].round(12)
                yield node, around[np.lexsort(keys)]

    def _try_sets(self, node: int, around: Array, size: int, bar: Bar) -> None:
        """Test a node against its neighbours, given each set of `size` of the others."""
        if self._tester and self._discrete[node]:
            # A discrete node has only discrete ancestors, so two of them are parted by discrete sets if at all.
            # A mixed pair is parted by the continuous one's parents, and is tested from its side.
            around = around[self._discrete[around]]
        among = around[~self._required[node, around]]
        if not size:  # both sides would run the same test
            among = among[(among > node) | (self._discrete[among] > self._discrete[node])]
        waiting, batch = combinations(around.tolist(), size), _FIRST_BATCH
        while len(among) and not self._late and (sets := list(islice(waiting, batch if self._tester else 1))):
            statistics, p_values = self._tested(node, among, sets)
            passed = p_values > self._options.alpha
            later = passed.cumsum(axis=0) > passed  # the first set to part a pair counts, whatever the batch
            statistics[later], p_values[later] = np.inf, -1
            found, best = p_values.max(axis=0), self._p_values[node, among]
            statistics = np.minimum(statistics.min(axis=0), self._statistics[node, among])
            self._statistics[node, among] = self._statistics[among, node] = statistics
            self._p_values[node, among] = self._p_values[among, node] = np.maximum(found, best)
            parts = passed.any(axis=0)
            self._joined[node, among[parts]] = self._joined[among[parts], node] = False
            # Both sides look for a set and the better one is kept, so it does not matter which goes first.
            for at in np.flatnonzero(parts & (found > best)).tolist() if size else ():
                self._sets[node, among[at]] = self._sets[among[at], node] = sets[p_values[:, at].argmax()]
            among, batch = among[~parts], _BATCH
            bar.update(0)
        bar.update()

    def _tested(self, node: int, among: Array, sets: Sequence[tuple[int, ...]]) -> tuple[Array, Array]:
        """The statistics and the p-values, as sets x `among`; infinity and -1 where there is no test."""
        sets = [(*self._always, *given) for given in sets]
        valid = (np.array(sets, int)[:, :, None] != among).all(axis=1)
        if self._tester is None:
            statistics, p_values = np.zeros((2, *valid.shape))
            p_values[valid] = [self._asked(node, among[at], sets[row]) for row, at in np.argwhere(valid)]
        else:
            statistics, _, p_values, n_rows = self._tester.tests_at(node, among, sets)
            if sets[0] == self._always:
                self._n_rows[node, among] = self._n_rows[among, node] = n_rows[0]
            # Given columns that are mostly gaps, any pair would look independent.
            valid &= n_rows >= _LEAST_ROWS * self._n_rows[node, among]
        return np.where(valid, statistics, np.inf), np.where(valid, p_values, -1)

    def _collide(self, first: int, middle: int, second: int) -> bool:
        """Whether two parted neighbours of `middle` both point at it: knowing it must make them dependent."""
        given = self._sets.get((first, second), ())
        if self._joined[first, second] or middle in given:
            return False
        node, other = (second, first) if self._discrete[first] else (first, second)
        if self._late or (self._tester and self._discrete[node] > self._discrete[middle]):  # no time, or no such test
            return True
        # A weak dependence that a test missed parts a pair too, and would pass for a v-structure.
        return bool(self._tested(node, np.array([other]), [(*given, middle)])[1].item() <= self._options.alpha)

    def _asked(self, first: int, second: int, given: Sequence[int]) -> float:
        names, test = self._names, self._options.test
        assert callable(test)
        found = test(self._data, names[first], names[second], tuple([names[at] for at in given]))
        p_value = getattr(found, "p_value", found)
        if not isinstance(p_value, numbers.Real | np.bool_) or not 0 <= float(p_value) <= 1:
            raise InvalidValueError(f"A test must return a p-value from 0 to 1, but {test!r} returned {found!r}.")
        return float(p_value)

    def doubt(self, arc: tuple[str, str]) -> tuple[float, float]:
        """A key that sorts the surest links first."""
        pair = self.rules.positions[arc[0]], self.rules.positions[arc[1]]
        return round(self._p_values[pair], 12), -round(self._statistics[pair], 6)

    def directed(self) -> PartialGraph:
        """The skeleton, directed by the rules, then by v-structures, then by what follows from those."""
        names, allowed, required = self._names, self.rules.allowed, self.rules.required.copy()
        required[list(self._always)] = False
        kept = self._joined & (allowed | allowed.T) & ~self._required

        def pairs(matrix: Array) -> list[tuple[str, str]]:
            return [(names[first], names[second]) for first, second in np.argwhere(matrix).tolist()]

        graph = PartialGraph(names, pairs(required), pairs(kept))
        for parent, child in sorted(pairs(kept & ~allowed.T), key=self.doubt):
            if not graph.direct(parent, child):
                graph.peers[parent].remove(child)
                graph.peers[child].remove(parent)
        colliders = [
            ((names[first], names[middle]), (names[second], names[middle]))
            for middle, around in enumerate(kept | required | required.T)
            for first, second in combinations(np.flatnonzero(around).tolist(), 2)
            if self._collide(first, middle, second)
        ]
        # Tests can contradict each other. The surest v-structures go first, and one that clashes is left out.
        for arcs in sorted(colliders, key=lambda arcs: max(map(self.doubt, arcs))):
            if all(child not in graph.parents[parent] for parent, child in arcs):
                for arc in arcs:
                    graph.direct(*arc)
        graph.complete()
        return graph
