"""The immutable directed acyclic graph."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

from pgmkit.errors import CycleError, InvalidTypeError, InvalidValueError, UnknownNameError, listing, unknown
from pgmkit.variable import as_names, checked_name

Arc: TypeAlias = tuple[str, str]


class DAG:
    """A directed acyclic graph over named nodes. It never changes: edits return a copy.

    Nodes keep the order in which they are first named, `nodes` before `arcs`, and a node's parents
    keep the order of its arcs. Two graphs are equal when they have the same nodes and arcs.

    Args:
        arcs: (parent, child) pairs.
        nodes: Further nodes, which may be isolated.
    """

    def __init__(self, arcs: Iterable[Sequence[str]] = (), nodes: Iterable[str] = ()) -> None:
        self._arcs = tuple(dict.fromkeys(checked_arcs(arcs)))
        names = dict.fromkeys(chain(as_names(nodes), chain.from_iterable(self._arcs)))
        parents: dict[str, list[str]] = {name: [] for name in names}
        self._children: dict[str, list[str]] = {name: [] for name in names}
        for parent, child in self._arcs:
            parents[child].append(parent)
            self._children[parent].append(child)
        self._parents = dict(zip(names, map(tuple, parents.values()), strict=True))
        self._order = self._sort()

    def _sort(self) -> tuple[str, ...]:
        # Not networkx: importing it would double the time to a first answer.
        waiting = {node: len(parents) for node, parents in self._parents.items()}
        order = [node for node, count in waiting.items() if not count]
        for node in order:
            for child in self._children[node]:
                waiting[child] -= 1
                if not waiting[child]:
                    order.append(child)
        if len(order) < len(waiting):
            raise self._cycle_error()
        return tuple(order)

    def _cycle_error(self) -> CycleError:
        import networkx as nx

        cycle = nx.find_cycle(self._graph)
        position = {arc: index for index, arc in enumerate(self._arcs)}
        last = max(range(len(cycle)), key=lambda index: position[cycle[index]])
        parent, child = cycle[last]
        path = " -> ".join([child, *(head for _, head in cycle[last + 1 :] + cycle[: last + 1])])
        return CycleError(f"Arc {parent} -> {child} would close the cycle {path}.")

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """The nodes' names."""
        return tuple(self._parents)

    @property
    def arcs(self) -> tuple[Arc, ...]:
        """The (parent, child) pairs."""
        return self._arcs

    def parents(self, node: str) -> tuple[str, ...]:
        """The nodes with an arc into `node`."""
        return self._parents[self._known(node)]

    @cached_property
    def families(self) -> tuple[tuple[str, ...], ...]:
        """For each node, its parents and then itself."""
        return tuple([(*parents, node) for node, parents in self._parents.items()])

    def children(self, node: str) -> tuple[str, ...]:
        """The nodes with an arc from `node`."""
        return tuple(self._children[self._known(node)])

    def ancestors(self, node: str) -> tuple[str, ...]:
        """The nodes with a directed path to `node`."""
        import networkx as nx

        return self._in_order(nx.ancestors(self._graph, self._known(node)))

    def descendants(self, node: str) -> tuple[str, ...]:
        """The nodes with a directed path from `node`."""
        import networkx as nx

        return self._in_order(nx.descendants(self._graph, self._known(node)))

    def topological_order(self) -> tuple[str, ...]:
        """All nodes, each after its parents."""
        return self._order

    def markov_blanket(self, node: str) -> tuple[str, ...]:
        """The parents, the children and the children's other parents."""
        children = self.children(node)
        spouses = {parent for child in children for parent in self._parents[child]}
        return self._in_order({*self._parents[node], *children, *spouses} - {node})

    def d_separated(
        self, first: str | Iterable[str], second: str | Iterable[str], given: str | Iterable[str] = ()
    ) -> bool:
        """Whether the graph makes `first` independent of `second` once `given` is known."""
        import networkx as nx

        left, right, known = (set(map(self._known, as_names(names))) for names in (first, second, given))
        if shared := left & right | left & known | right & known:
            raise InvalidValueError(f"The three sets must not overlap, but share {listing(sorted(shared))}.")
        return bool(nx.is_d_separator(self._graph, left, right, known))

    def with_arcs(self, arcs: Iterable[Sequence[str]]) -> "DAG":
        """A copy with more arcs, and any new nodes that they name."""
        return DAG([*self._arcs, *checked_arcs(arcs)], self.nodes)

    def without_arcs(self, arcs: Iterable[Sequence[str]]) -> "DAG":
        """A copy without these arcs. Their nodes stay."""
        dropped = dict.fromkeys(checked_arcs(arcs))
        for parent, child in dropped:
            if parent not in self.parents(child):
                raise UnknownNameError(f"The graph has no arc {parent} -> {child}.")
        return DAG([arc for arc in self._arcs if arc not in dropped], self.nodes)

    def with_reversed(self, arcs: Iterable[Sequence[str]]) -> "DAG":
        """A copy with these arcs turned around."""
        turned = checked_arcs(arcs)
        return self.without_arcs(turned).with_arcs((child, parent) for parent, child in turned)

    def with_nodes(self, nodes: str | Iterable[str]) -> "DAG":
        """A copy with more nodes."""
        return DAG(self._arcs, [*self.nodes, *as_names(nodes)])

    def without_nodes(self, nodes: str | Iterable[str]) -> "DAG":
        """A copy without these nodes and their arcs."""
        dropped = set(map(self._known, as_names(nodes)))
        arcs = [arc for arc in self._arcs if dropped.isdisjoint(arc)]
        return DAG(arcs, [node for node in self.nodes if node not in dropped])

    def to_networkx(self) -> Any:
        """The graph as a new `networkx.DiGraph`."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self._arcs)
        return graph

    @classmethod
    def from_networkx(cls, graph: Any) -> "DAG":
        """The DAG of a `networkx.DiGraph` whose nodes are strings."""
        if not hasattr(graph, "predecessors"):
            raise InvalidTypeError(f"Expected a directed networkx graph, not a {type(graph).__name__}.")
        return cls([(parent, node) for node in graph for parent in graph.predecessors(node)], list(graph))

    @cached_property
    def _graph(self) -> Any:
        return self.to_networkx()

    def _known(self, node: str) -> str:
        if not isinstance(node, str) or node not in self._parents:
            raise unknown("The graph", "node", node, self.nodes)
        return node

    def _in_order(self, names: set[str]) -> tuple[str, ...]:
        return tuple(node for node in self.nodes if node in names)

    def __contains__(self, node: object) -> bool:
        return isinstance(node, str) and node in self._parents

    def __iter__(self) -> Iterator[str]:
        return iter(self._parents)

    def __len__(self) -> int:
        return len(self._parents)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DAG) and set(self) == set(other) and set(self.arcs) == set(other.arcs)

    def __hash__(self) -> int:
        return hash((frozenset(self), frozenset(self._arcs)))

    def __reduce__(self) -> tuple[Any, ...]:
        return DAG, (self._arcs, self.nodes)

    def __repr__(self) -> str:
        isolated = [node for node in self if not self._parents[node] and not self._children[node]]
        rest = f", nodes=[{listing(isolated, 40)}]" if isolated else ""
        return f"DAG([{listing(self._arcs, 60)}]{rest})"


def checked_arcs(arcs: Iterable[Sequence[str]]) -> list[Arc]:
    """Any iterable of pairs of names, as a list of tuples."""
    hint = "Give the arcs as a list of (parent, child) pairs, such as [('a', 'b')]"
    if isinstance(arcs, Mapping) or not isinstance(arcs, Iterable):
        raise InvalidTypeError(f"{hint}, not as a {type(arcs).__name__}.")
    checked: list[Arc] = []
    for arc in arcs:
        if type(arc) is tuple and len(arc) == 2 and type(arc[0]) is type(arc[1]) is str:
            checked.append(arc)
            continue
        try:
            parent, child = () if isinstance(arc, str | set) else arc
        except (TypeError, ValueError):
            raise InvalidTypeError(f"{hint}; {arc!r} is not a pair.") from None
        checked.append((checked_name(parent), checked_name(child)))
    return checked
