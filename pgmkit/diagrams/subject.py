"""Everything that can be drawn, brought to one form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pgmkit.dag import DAG, Arc
from pgmkit.errors import InvalidTypeError, InvalidValueError, check_number, unknown
from pgmkit.network import BayesNet, MarkovNet
from pgmkit.variable import Variable, as_names


@dataclass(frozen=True)
class Subject:
    """A graph with directed `arcs` and undirected `edges`, and whatever else is known about it."""

    nodes: tuple[str, ...]
    arcs: tuple[Arc, ...] = ()
    edges: tuple[Arc, ...] = ()
    network: BayesNet | MarkovNet | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)
    classifier: Any = None
    member: int = 0
    strengths: Mapping[Arc, float] | None = None

    @cached_property
    def links(self) -> dict[frozenset[str], Arc | None]:
        """Each pair of adjacent nodes, with its arc or, if it is undirected, None."""
        return {frozenset(arc): arc for arc in self.arcs} | dict.fromkeys(map(frozenset, self.edges))

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(self.nodes)

    def known(self, names: str | Iterable[str]) -> tuple[str, ...]:
        """One name or several, refused unless they are nodes."""
        listed = as_names(names)
        for name in listed:
            if name not in self._names:
                raise unknown("The graph", "node", name, self.nodes)
        return listed

    def chosen(self, names: bool | str | Iterable[str] | None) -> tuple[str, ...]:
        """The nodes that an option picks: all, none, or those that it names."""
        return self.nodes if names is True else () if names is False or names is None else self.known(names)

    def pair(self, key: Any, option: str) -> Arc:
        """The key of an option, refused unless it is two nodes."""
        if not isinstance(key, tuple) or len(key) != 2:
            raise InvalidTypeError(f"The keys of {option} must be (parent, child) pairs, not {key!r}.")
        parent, child = self.known(key)
        return parent, child

    def blanket_links(self, centre: str) -> set[frozenset[str]]:
        """The links that join a node to its Markov blanket: its own, and the other arcs into its children."""
        children = {child for parent, child in self.arcs if parent == centre}
        return {pair for pair, arc in self.links.items() if centre in pair or (arc and arc[1] in children)}


def subject_of(model: Any, member: int | None = None) -> Subject:
    """What there is to draw of a model, or of one member of an ensemble."""
    if hasattr(model, "_fitted") and not isinstance(model, type):
        return replace(subject_of(_member(model.networks_, member)), classifier=model, member=member or 0)
    if isinstance(model, list | tuple) and model and all(isinstance(item, DAG | BayesNet) for item in model):
        return subject_of(_member(model, member))
    if member is not None:
        raise InvalidValueError(f"member= picks from an ensemble, but this is one {type(model).__name__}.")
    if isinstance(model, DAG):
        return Subject(model.nodes, model.arcs)
    if isinstance(model, BayesNet):
        return replace(subject_of(model.dag), network=model, variables={c.name: c.variable for c in model.cpds})
    if isinstance(model, MarkovNet):
        return Subject(model.nodes, edges=model.edges, network=model, variables=model.variables)
    if _has(model, "dag", "strengths"):
        return replace(subject_of(model.dag), strengths=model.strengths)
    if _has(model, "nodes", "arcs", "edges"):
        return Subject(tuple(model.nodes), _in_order(model.arcs), _in_order(model.edges))
    hints = {"steps": " Pass its last step.", "best_estimator_": " Pass its best_estimator_."}
    hints |= {"predecessors": " Convert it with DAG.from_networkx.", "__fspath__": " Read it with pgmkit.load."}
    raise InvalidTypeError(
        "A diagram shows a DAG, a CPDAG, a network, a fitted classifier or bootstrap strengths, "
        f"not a {type(model).__name__}.{next((hint for sign, hint in hints.items() if hasattr(model, sign)), '')}"
    )


def _has(model: Any, *attributes: str) -> bool:
    return not isinstance(model, type) and all(hasattr(model, attribute) for attribute in attributes)


def _in_order(pairs: Iterable[Any]) -> tuple[Arc, ...]:
    """The pairs in an order that does not depend on hashing, since the layout follows it."""
    listed = [tuple(sorted(pair) if isinstance(pair, frozenset) else pair) for pair in pairs]
    return tuple(sorted(listed) if isinstance(pairs, set | frozenset) else listed)


def _member(members: Any, member: int | None) -> Any:
    choice = f"Pick one with member=, from 0 to {len(members) - 1}."
    if member is None and len(members) > 1:
        raise InvalidValueError(f"This is an ensemble of {len(members)} networks. {choice}")
    if member is not None:
        check_number("member", member, whole=True)
        if member >= len(members):
            raise InvalidValueError(f"There is no member {member}. {choice}")
    return members[member or 0]
