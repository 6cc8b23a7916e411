"""What a learner may and must do: the user's constraints, the hybrid rule and a classifier's class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pgmkit.cpd.base import check_arc
from pgmkit.dag import DAG, Arc, checked_arcs
from pgmkit.data import Source
from pgmkit.errors import InvalidTypeError, InvalidValueError, check_number, listing, warn
from pgmkit.limits import check_cells
from pgmkit.structure.equivalence import reachable
from pgmkit.structure.templates import class_of
from pgmkit.variable import Array, as_names


@dataclass(frozen=True)
class Constraints:
    """Knowledge that a learned graph must respect. Contradictions are refused.

    Attributes:
        required: (parent, child) arcs that must be there.
        forbidden: Arcs that must not. Their reverses stay allowed.
        tiers: Lists of names, earliest first. No arc goes to an earlier tier; other columns are free.
        max_parents: The most parents that a node may have, a classifier's class included.
    """

    required: Sequence[Arc] = ()
    forbidden: Sequence[Arc] = ()
    tiers: Sequence[Sequence[str]] = ()
    max_parents: int | None = None

    def __post_init__(self) -> None:
        for field in ("required", "forbidden"):
            arcs = getattr(self, field)
            arcs = checked_arcs(arcs.arcs if isinstance(arcs, DAG) else arcs)
            object.__setattr__(self, field, tuple(sorted(set(arcs))))
        if isinstance(self.tiers, str) or not isinstance(self.tiers, Sequence):
            raise InvalidTypeError(f"Give the tiers as a list of lists of names, earliest first, not {self.tiers!r}.")
        object.__setattr__(self, "tiers", tuple(map(as_names, self.tiers)))
        if self.max_parents is not None:
            check_number("max_parents", self.max_parents, whole=True)
        ranks: dict[str, int] = {}
        for rank, tier in enumerate(self.tiers):
            for name in tier:
                if ranks.setdefault(name, rank) != rank:
                    raise InvalidValueError(f"{name!r} is in more than one tier. Keep it in one.")
        required, forbidden = DAG(self.required), set(self.forbidden)
        for parent, child in self.required:
            if (parent, child) in forbidden:
                raise InvalidValueError(f"Arc {parent} -> {child} is both required and forbidden. Drop one.")
            if parent in ranks and ranks[parent] > ranks.get(child, len(self.tiers)):
                raise InvalidValueError(
                    f"The required arc {parent} -> {child} goes to an earlier tier. Reverse it, or change the tiers."
                )
            if self.max_parents is not None and len(required.parents(child)) > self.max_parents:
                raise InvalidValueError(
                    f"{child!r} must have the parents {listing(required.parents(child))}, but max_parents is "
                    f"{self.max_parents}. Raise it, or require fewer."
                )


def _warn_of_unlinkable(names: Sequence[str], continuous: Array, discrete: Array) -> None:
    if continuous.any() and discrete.any():
        causes, effects = (list(compress(names, chosen)) for chosen in (continuous, discrete))
        warn(
            f"The continuous {listing(causes, 3)} is in an earlier tier than the discrete {listing(effects, 3)}, and a "
            f"discrete node has only discrete parents, so no arc can join them. If one may act on the other, "
            f"discretise {causes[0]!r}."
        )


def check_constraints(constraints: object) -> None:
    """Refuse a `constraints` argument of the wrong kind."""
    if constraints is not None and not isinstance(constraints, Constraints):
        raise InvalidTypeError(f"Give the constraints as Constraints(required=..., ...), not {constraints!r}.")


class Rules:
    """All that binds a learner on one table: the constraints, the hybrid rule and the target.

    A target has no parents and is a parent of every feature, unless that arc is forbidden. Constant columns
    get only their required arcs.

    Attributes:
        names: The discrete and continuous columns, sorted as in a `Scorer`.
        positions: Each one's place among them.
        allowed: Whether each arc may be there, as parents x children.
        required: Whether each arc must be there, likewise.
        max_parents: The most parents that a node may have.
    """

    def __init__(self, data: Source, target: str | None = None, constraints: Constraints | None = None) -> None:
        check_constraints(constraints)
        given = constraints or Constraints()
        for name in (name for names in (*given.required, *given.forbidden, *given.tiers) for name in names):
            data.variable(name)
        for parent, child in given.required:
            check_arc(data.variables[parent], data.variables[child])
        self.names = tuple(sorted(name for name, variable in data.variables.items() if not variable.terms))
        check_cells(len(self.names) ** 2, f"Comparing all pairs of {len(self.names):,} columns", "Use fewer.")
        self.max_parents = len(self.names) if given.max_parents is None else given.max_parents
        self.positions = {name: position for position, name in enumerate(self.names)}
        self._columns, self._target = data.names, target
        self._fixed = given.required if target is None else _with_class(data, target, given)
        varies = np.array([name not in data.constant for name in self.names], bool)
        discrete = np.array([data.variables[name].discrete for name in self.names], bool)
        self.required = self._matrix(self._fixed)
        self.allowed: Array = (discrete[:, None] >= discrete) & varies[:, None] & varies
        self.allowed &= ~self._matrix(given.forbidden)
        earlier = np.zeros(len(self.names), bool)
        for tier in given.tiers:
            members = np.isin(self.names, tier)
            self.allowed[np.ix_(members, earlier)] = False
            _warn_of_unlinkable(self.names, earlier & ~discrete & varies, members & discrete & varies)
            earlier |= members
        if target is not None:
            self.allowed[:, self.positions[target]] = False
        np.fill_diagonal(self.allowed, False)
        self.allowed = self.allowed & ~self.required.T | self.required

    def allows(self, parent: str, child: str) -> bool:
        """Whether this arc may be there."""
        if parent in self.positions and child in self.positions:
            return bool(self.allowed[self.positions[parent], self.positions[child]])
        return (parent, child) in self._fixed

    def dag(self, arcs: Iterable[Arc] = ()) -> DAG:
        """The graph over all columns with the required arcs and these. The class is a feature's first parent."""
        ordered = sorted({*self._fixed, *arcs}, key=lambda arc: (arc[0] != self._target, arc))
        return DAG(ordered, self._columns)

    def trimmed(self, arcs: Iterable[Arc]) -> DAG:
        """Like `dag`, but skips each arc, in the order given, that breaks a rule or closes a cycle."""
        parents: dict[str, set[str]] = {name: set() for name in self._columns}
        for parent, child in self._fixed:
            parents[child].add(parent)
        for parent, child in arcs:
            room = len(parents[child]) < self.max_parents
            if room and self.allows(parent, child) and child not in reachable(parents, parent):
                parents[child].add(parent)
        return self.dag((parent, child) for child, found in parents.items() for parent in found)

    def _matrix(self, arcs: Iterable[Arc]) -> Array:
        matrix = np.zeros((len(self.names),) * 2, bool)
        for parent, child in arcs:
            if parent in self.positions and child in self.positions:
                matrix[self.positions[parent], self.positions[child]] = True
        return matrix


def _with_class(data: Source, target: str, given: Constraints) -> Sequence[Arc]:
    """The required arcs and the class's, checked against the other constraints."""
    class_of(given, data, target)
    for parent, child in given.required:
        if child == target:
            raise InvalidValueError(f"The class {target!r} has no parents, so {parent} -> {child} cannot be required.")
    features = [name for name in data.names if name != target and name not in data.constant]
    arcs = {(target, name) for name in features}.difference(given.forbidden)
    try:
        return Constraints([*given.required, *arcs], given.forbidden, given.tiers, given.max_parents).required
    except InvalidValueError as error:
        raise InvalidValueError(f"The class {target!r} is a required parent of every feature. {error}") from None
