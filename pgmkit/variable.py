"""Variables and their ordered states."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgmkit.errors import InvalidTypeError, InvalidValueError, listing, unknown

Array: TypeAlias = NDArray[Any]
State: TypeAlias = Any
Rng: TypeAlias = "np.random.Generator"  # in quotes, since numpy.random takes as long to load as this package


@dataclass(frozen=True, init=False, repr=False)
class Variable:
    """A named variable: discrete if it has `states`, a row of counts if it has `terms`, else continuous."""

    name: str
    states: tuple[State, ...]
    terms: tuple[str, ...]
    discrete: bool = field(compare=False)
    continuous: bool = field(compare=False)

    def __init__(self, name: str, states: Iterable[State] | None = None, *, terms: Iterable[str] = ()):
        labels = () if states is None else _checked_states(name, states)
        terms = tuple(terms)
        own = self.__dict__
        own["name"], own["states"], own["terms"] = checked_name(name), labels, terms
        own["discrete"], own["continuous"] = bool(labels), not (labels or terms)

    @cached_property
    def positions(self) -> dict[State, int]:
        """Each state's position."""
        return {state: position for position, state in enumerate(self.states)}

    def index(self, state: State) -> int:
        """The position of a state, given its label."""
        try:
            return self.positions[state]
        except (KeyError, TypeError):
            raise unknown(repr(self.name), "state", plain(state), self.states) from None

    def __repr__(self) -> str:
        if self.terms:
            return f"Variable({self.name!r}, terms=[{listing(self.terms)}])"
        return f"Variable({self.name!r}" + (f", [{listing(self.states)}])" if self.states else ")")


def checked_name(name: object) -> str:
    """A node's name as a plain string."""
    if not isinstance(name, str):
        raise InvalidTypeError(f"A node's name must be a string, not {name!r}.")
    return str(name)


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name, or several, as a tuple."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (checked_name(names),)
    listed = tuple(sorted(names, key=str) if isinstance(names, Set) else names)
    return listed if {str}.issuperset(map(type, listed)) else tuple(map(checked_name, listed))


def plain(label: Any) -> State:
    """A label as a plain Python value, whole floats as ints, so that 1 and 1.0 are one state."""
    if isinstance(label, np.number | np.bool_ | np.str_):
        label = label.item()
    return int(label) if isinstance(label, float) and label.is_integer() else label


def is_gap(value: Any) -> bool:
    """Whether one value stands for 'missing': None, NaN or pandas' NA."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def sorted_states(labels: Iterable[State]) -> list[State]:
    """Labels in their natural order; where kinds are mixed, by kind and then as text."""
    labels = list(labels)
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _checked_states(name: str, states: Iterable[State]) -> tuple[State, ...]:
    if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
        raise InvalidTypeError(f"The states of {name!r} must be a list of labels, in order, not {states!r}.")
    labels = tuple(states)
    if not labels:
        raise InvalidValueError(f"{name!r} needs at least one state.")
    if not {str, int}.issuperset(map(type, labels)):
        labels = tuple(map(plain, labels))
        if any(is_gap(label) or type(label).__hash__ is None for label in labels):
            raise InvalidValueError(
                f"The states of {name!r} must be text, numbers or booleans, and none may be missing; "
                f"got {listing(labels)}."
            )
    if len(set(labels)) < len(labels):
        repeated = [label for label, count in Counter(labels).items() if count > 1]
        raise InvalidValueError(f"{name!r} lists the state {listing(repeated)} more than once.")
    return labels


def state_array(states: Sequence[State]) -> Array:
    """States as an array that keeps their types."""
    kinds = set(map(type, states))
    if kinds in ({int}, {bool}, {float}, {int, float}):
        return np.array(states)
    return np.fromiter(states, object)
