"""Equivalence classes of graphs, and how far apart two graphs are.

DAGs with the same skeleton and the same v-structures state the same independences, so data alone cannot
tell them apart. Their CPDAG keeps the directions on which they all agree (Meek, 1995).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from pgmkit.dag import DAG, Arc, checked_arcs
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing
from pgmkit.network import BayesNet
from pgmkit.variable import as_names


@dataclass(frozen=True, eq=False)
class CPDAG:
    """A partly directed graph. Two are equal when they have the same nodes, arcs and edges.

    Attributes:
        arcs: The directed (parent, child) pairs, sorted.
        edges: The undirected pairs, each in the order of its names, sorted.
        nodes: All nodes.
    """

    arcs: tuple[Arc, ...] = ()
    edges: tuple[Arc, ...] = ()
    nodes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        arcs = sorted(set(checked_arcs(self.arcs)))
        edges = sorted({(min(edge), max(edge)) for edge in checked_arcs(self.edges)})
        seen: set[frozenset[str]] = set()
        for pair in (*arcs, *edges):
            if pair[0] == pair[1] or frozenset(pair) in seen:
                raise InvalidValueError(f"Two different nodes may be linked once, but {pair} is a loop or a repeat.")
            seen.add(frozenset(pair))
        nodes = dict.fromkeys([*as_names(self.nodes), *(name for pair in (*arcs, *edges) for name in pair)])
        self.__dict__.update(arcs=tuple(arcs), edges=tuple(edges), nodes=tuple(nodes))

    def to_dag(self) -> DAG:
        """A consistent extension: a DAG that keeps the arcs and directs the edges without a new v-structure."""
        graph = PartialGraph(self.nodes, self.arcs, self.edges)
        arcs, stuck = graph.extension()
        if stuck:
            raise InvalidValueError(
                f"No DAG extends this graph: among {listing(stuck)}, every way to direct the edges makes a cycle "
                "or a new v-structure. Direct some of them yourself."
            )
        return DAG(arcs, self.nodes)

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, CPDAG) and (self.arcs, self.edges) == (other.arcs, other.edges)
        return same and isinstance(other, CPDAG) and set(self.nodes) == set(other.nodes)

    def __hash__(self) -> int:
        return hash((self.arcs, self.edges, frozenset(self.nodes)))


class PartialGraph:
    """A partly directed graph under construction."""

    def __init__(self, nodes: Iterable[str], arcs: Iterable[Arc], edges: Iterable[Arc]) -> None:
        self.parents: dict[str, set[str]] = {node: set() for node in nodes}
        self.children: dict[str, set[str]] = {node: set() for node in self.parents}
        self.peers: dict[str, set[str]] = {node: set() for node in self.parents}
        for first, second in edges:
            self.peers[first].add(second)
            self.peers[second].add(first)
        for parent, child in arcs:
            self.link(parent, child)

    def adjacent(self, first: str, second: str) -> bool:
        """Whether an arc or an edge joins the two."""
        return second in self.peers[first] or second in self.parents[first] or second in self.children[first]

    def direct(self, parent: str, child: str) -> bool:
        """Turn an edge into an arc, unless there is no such edge or the arc would close a cycle."""
        if child not in self.peers[parent] or parent in reachable(self.children, child):
            return False
        self.link(parent, child)
        return True

    def complete(self) -> None:
        """Direct each edge whose other direction would force a cycle or a new v-structure: Meek's four rules."""
        changed = True
        while changed:
            pairs = sorted((node, peer) for node, peers in self.peers.items() for peer in peers)
            changed = any([self._forced(*pair) and self.direct(*pair) for pair in pairs])  # noqa: C419 - try all

    def extension(self) -> tuple[list[Arc], list[str]]:
        """All links as arcs, by taking off sinks (Dor and Tarsi, 1992). This empties the graph.

        Also gives the nodes that were left when first no sink would do; the arcs are then no consistent extension.
        """
        arcs: list[Arc] = []
        stuck: list[str] = []
        left = sorted(self.parents, reverse=True)
        while left:
            sinks = [node for node in left if not self.children[node]]
            sink = next((node for node in sinks if not self._new_colliders(node)), None)
            if sink is None:
                stuck = stuck or sorted(left)
                sink = min(sinks or left, key=self._new_colliders)
            left.remove(sink)
            for other in self.parents[sink] | self.peers[sink] | self.children[sink]:
                arcs.append((other, sink))
                for links in (self.parents, self.peers, self.children):
                    links[other].discard(sink)
        return sorted(arcs), stuck

    def frozen(self) -> CPDAG:
        """The graph as it stands."""
        arcs = [(parent, child) for child, parents in self.parents.items() for parent in parents]
        edges = [(node, peer) for node, peers in self.peers.items() for peer in peers]
        return CPDAG(tuple(arcs), tuple(edges), tuple(self.parents))

    def link(self, parent: str, child: str) -> None:
        """Add an arc, in place of any edge, unchecked."""
        self.peers[parent].discard(child)
        self.peers[child].discard(parent)
        self.parents[child].add(parent)
        self.children[parent].add(child)

    def _forced(self, tail: str, head: str) -> bool:
        between = self.peers[tail] & self.parents[head]
        return (
            any(not self.adjacent(parent, head) for parent in self.parents[tail])
            or not self.children[tail].isdisjoint(self.parents[head])
            or any(not self.adjacent(*pair) for pair in combinations(between, 2))
            or any(
                not self.adjacent(peer, head)
                for near in self.parents[head]
                if self.adjacent(tail, near)
                for peer in self.peers[tail] & self.parents[near] - {head}
            )
        )

    def _new_colliders(self, node: str) -> int:
        around = self.peers[node] | self.parents[node]
        return sum(other != peer and not self.adjacent(peer, other) for peer in self.peers[node] for other in around)


def reachable(links: dict[str, set[str]], start: str) -> set[str]:
    """The node and all that its links lead to."""
    found, frontier = {start}, {start}
    while frontier := {other for node in frontier for other in links[node]} - found:
        found |= frontier
    return found


def cpdag(model: DAG | BayesNet) -> CPDAG:
    """A graph's equivalence class. Given a network, arcs from discrete to continuous nodes keep their direction."""
    if isinstance(model, BayesNet):
        fixed = [(p.name, cpd.name) for cpd in model.cpds if not cpd.states for p in cpd.discrete_parents]
        return pattern(model.dag, fixed).frozen()
    if not isinstance(model, DAG):
        raise InvalidTypeError(f"Expected a DAG or a BayesNet, not a {type(model).__name__}.")
    return pattern(model).frozen()


def pattern(dag: DAG, known: Iterable[Arc] = ()) -> PartialGraph:
    """The skeleton with its v-structures, the `known` arcs, and the directions that follow from them."""
    graph = PartialGraph(dag, known, dag.arcs)
    for child in dag:
        for first, second in combinations(dag.parents(child), 2):
            if not graph.adjacent(first, second):
                graph.link(first, child)
                graph.link(second, child)
    graph.complete()
    return graph


@dataclass(frozen=True)
class Comparison:
    """How a learned graph differs from the true one. An undirected edge appears in the order of its names.

    Attributes:
        correct: The links that agree, in direction too.
        missing: The true links between nodes that the learned graph does not join.
        extra: The learned links between nodes that the true graph does not join.
        misdirected: The learned links that join the right nodes in another way.
    """

    correct: tuple[Arc, ...]
    missing: tuple[Arc, ...]
    extra: tuple[Arc, ...]
    misdirected: tuple[Arc, ...]

    @property
    def shd(self) -> int:
        """The structural Hamming distance: the pairs of nodes on which the graphs differ."""
        return len(self.missing) + len(self.extra) + len(self.misdirected)

    @property
    def precision(self) -> float:
        """The share of the learned links that are correct; 1 if there are none."""
        return self._share(self.extra)

    @property
    def recall(self) -> float:
        """The share of the true links that were learned correctly; 1 if there are none."""
        return self._share(self.missing)

    def _share(self, wrong: tuple[Arc, ...]) -> float:
        total = len(self.correct) + len(self.misdirected) + len(wrong)
        return len(self.correct) / total if total else 1.0


def compare(learned: DAG | CPDAG, true: DAG | CPDAG, *, equivalence: bool = True) -> Comparison:
    """Compare two graphs over the same nodes: their CPDAGs, or without `equivalence` their arcs as they are."""
    found, wanted = _links(learned, equivalence), _links(true, equivalence)
    if odd := sorted(set(learned.nodes) ^ set(true.nodes)):
        raise InvalidValueError(f"Only one of the graphs has {listing(odd)}. Add them to the other with with_nodes.")
    return Comparison(
        correct=tuple(link[0] for pair, link in found.items() if wanted.get(pair) == link),
        missing=tuple(link[0] for pair, link in wanted.items() if pair not in found),
        extra=tuple(link[0] for pair, link in found.items() if pair not in wanted),
        misdirected=tuple(link[0] for pair, link in found.items() if wanted.get(pair, link) != link),
    )


def shd(learned: DAG | CPDAG, true: DAG | CPDAG) -> int:
    """The structural Hamming distance between two graphs' CPDAGs. It is zero for equivalent DAGs."""
    return compare(learned, true).shd


def _links(graph: DAG | CPDAG | BayesNet, equivalence: bool) -> dict[frozenset[str], tuple[Arc, bool]]:
    graph = graph.dag if isinstance(graph, BayesNet) else graph  # the other side may know no types
    if not isinstance(graph, CPDAG):
        graph = CPDAG(graph.arcs) if isinstance(graph, DAG) and not equivalence else cpdag(graph)
    links = [(arc, True) for arc in graph.arcs] + [(edge, False) for edge in graph.edges]
    return {frozenset(link[0]): link for link in links}
