"""Tables from one number, or one row, a cause: the causes act independently and the strongest effect wins."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pgmkit.cpd.base import CPD, as_floats, by_configuration, checked_parents
from pgmkit.cpd.tabular import TabularCPD, checked_rows
from pgmkit.errors import InvalidTypeError, InvalidValueError, unknown
from pgmkit.variable import Array, State, Variable


def noisy_max(
    name: str,
    states: Iterable[State],
    effects: Mapping[str, Mapping[State, Any]],
    parents: Iterable[CPD | Variable],
    *,
    leak: Any = None,
) -> TabularCPD:
    """A noisy-MAX table. `states` run from 'absent' to the most severe.

    Args:
        name: The effect's name.
        states: Its states, in rising order.
        effects: For each parent's name, a dict from its active states to the effect's distribution when
            that cause acts alone. States that are left out cause nothing.
        parents: CPDs or Variables.
        leak: The effect's distribution when no cause acts. By default it is then absent.
    """
    variable = Variable(name, states)
    causes = checked_parents(variable, parents)
    _check_causes(name, effects, causes)

    def cumulative(what: str, row: Any) -> Array:
        return checked_rows(what, by_configuration(what, row, (), (len(variable.states),)), ()).cumsum()

    # P(effect <= s) is the product of that probability over the causes.
    at_most = np.ones(len(variable.states)) if leak is None else cumulative(f"The leak of {name!r}", leak)
    for cause in causes:
        if not isinstance(effects[cause.name], Mapping):
            raise InvalidTypeError(f"Give the effect of {cause.name!r} as a dict from its states to distributions.")
        rows = np.ones((len(cause.states), len(variable.states)))
        for state, row in effects[cause.name].items():
            rows[cause.index(state)] = cumulative(f"The effect of {cause.name}={state!r} on {name!r}", row)
        at_most = at_most[..., None, :] * rows
    return TabularCPD(name, variable.states, np.diff(at_most, prepend=0), causes)


def noisy_or(
    name: str,
    states: Iterable[State],
    effects: Mapping[str, float | Mapping[State, float]],
    parents: Iterable[CPD | Variable],
    *,
    leak: float = 0.0,
) -> TabularCPD:
    """A noisy-OR table. `states` are 'absent', then 'present'.

    Args:
        name: The effect's name.
        states: Its two states.
        effects: For each parent's name, the probability that it alone brings about the effect. One
            number applies to a two-state parent's second state; a dict names the active states.
        parents: CPDs or Variables.
        leak: The probability of the effect when no cause acts.
    """
    variable = Variable(name, states)
    if len(variable.states) != 2:
        raise InvalidValueError(f"A noisy-OR has two states, but {name!r} has {len(variable.states)}. Use noisy_max.")
    if _affirms(variable.states[0]):
        raise InvalidValueError(f"List the absent state of {name!r} first, and then {variable.states[0]!r}.")
    causes = checked_parents(variable, parents)
    _check_causes(name, effects, causes)

    def row(probability: Any) -> list[Array]:
        present = as_floats(f"A probability of {name!r}", probability)
        return [1 - present, present]

    rows = {}
    for cause in causes:
        effect = effects[cause.name]
        if not isinstance(effect, Mapping):
            if len(cause.states) != 2:
                raise InvalidValueError(f"{cause.name!r} does not have two states, so name the active ones in a dict.")
            if _affirms(cause.states[0]):
                raise InvalidValueError(
                    f"One number would make {cause.name}={cause.states[1]!r} the cause, as the second state. "
                    f"Name the active state, as in {{{cause.states[0]!r}: {effect!r}}}."
                )
            effect = {cause.states[1]: effect}
        rows[cause.name] = {state: row(probability) for state, probability in effect.items()}
    return noisy_max(name, variable.states, rows, causes, leak=row(leak))


def _affirms(state: State) -> bool:
    return str(state).lower() in ("yes", "y", "true", "t", "on", "present", "positive")


def _check_causes(name: str, effects: Mapping[str, Any], causes: tuple[Variable, ...]) -> None:
    names = [cause.name for cause in causes]
    if not isinstance(effects, Mapping):
        raise InvalidTypeError(f"Give the effects on {name!r} as a dict keyed by the parents' names.")
    for cause in effects:
        if cause not in names:
            raise unknown(repr(name), "parent", cause, names)
    for cause in names:
        if cause not in effects:
            raise InvalidValueError(f"{name!r} needs an effect for its parent {cause!r}.")
