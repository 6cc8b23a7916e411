"""The contract that every kind of conditional distribution keeps."""

import copy
import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from pgmkit.cpd.priors import Prior
from pgmkit.data import Summary
from pgmkit.data.table import is_number
from pgmkit.display import Layout, Printable
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing
from pgmkit.limits import check_cells, fits
from pgmkit.variable import Array, Rng, State, Variable

Family: TypeAlias = tuple[Variable, tuple[Variable, ...]]


class CPD(Printable):
    """The distribution of one variable given its parents. It never changes.

    A new kind supplies `estimate`, `log_density`, `sample` and `n_parameters`. The last three see a
    discrete variable as integer codes (positions among its states) and a continuous one as floats.
    """

    prior_type: ClassVar[type[Prior] | None] = None
    """The priors that `estimate` can honour."""

    def __init__(self, variable: Variable, parents: "Iterable[CPD | Variable]" = ()) -> None:
        self._variable = variable
        self._parents = checked_parents(variable, parents)

    @classmethod
    @abstractmethod
    def estimate(cls, variable: Variable, parents: tuple[Variable, ...], summary: Summary, prior: Any) -> Self:
        """Statistics to parameters. `summary` has the counts or moments of (*parents, variable)."""

    @abstractmethod
    def log_density(self, values: Any, parents: Sequence[Array]) -> Array:
        """The log-density of many rows. The arrays broadcast together, with the rows on the last axis."""

    @abstractmethod
    def sample(self, parents: Sequence[Array], n_rows: int, rng: Rng) -> Array:
        """One draw for each row of the parents' values."""

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The number of free parameters."""

    @classmethod
    def estimate_all(cls, families: Sequence[Family], summary: Summary, prior: Any) -> list[Self]:
        """`estimate` for many families. A kind overrides this only to be faster."""
        return [cls.estimate(variable, parents, summary, prior) for variable, parents in families]

    @property
    def variable(self) -> Variable:
        """The variable whose distribution this is."""
        return self._variable

    @property
    def parents(self) -> tuple[Variable, ...]:
        """The parents, in order."""
        return self._parents

    @property
    def name(self) -> str:
        """The variable's name."""
        return self._variable.name

    @property
    def states(self) -> tuple[State, ...]:
        """The variable's states; none if it is continuous."""
        return self._variable.states

    @property
    def scope(self) -> tuple[str, ...]:
        """The parents' names, then the variable's."""
        return scope_of(self._variable, self._parents)

    @property
    def discrete_parents(self) -> tuple[Variable, ...]:
        """The parents that have states."""
        return tuple([parent for parent in self._parents if parent.states])

    @property
    def continuous_parents(self) -> tuple[Variable, ...]:
        """The parents that have none."""
        return tuple([parent for parent in self._parents if not parent.states])

    def with_variables(self, replacements: Mapping[str, Variable]) -> Self:
        """A copy with the same parameters, in which the named members are these variables of the same shape."""
        other = copy.copy(self)
        *parents, other._variable = (replacements.get(v.name, v) for v in (*self._parents, self._variable))
        other._parents = checked_parents(other._variable, parents)
        return other

    def configurations(self) -> Iterator[tuple[State, ...]]:
        """The discrete parents' joint states, the last parent changing fastest."""
        return product(*(parent.states for parent in self.discrete_parents))

    def to_frame(self) -> Any:
        """The parameters as a pandas DataFrame, one row a configuration of the discrete parents."""
        import pandas as pd

        header, parameters = self._parameter_table()
        return pd.DataFrame(parameters.copy(), labelled_index(self.discrete_parents), pd.Index(header))

    def _parameter_table(self) -> tuple[Sequence[State], Array]:
        """The parameters' names, and their values as configurations x parameters, for display."""
        return [], np.empty((math.prod(len(parent.states) for parent in self.discrete_parents), 0))

    def _title(self) -> str:
        given = " | " + ", ".join(parent.name for parent in self._parents) if self._parents else ""
        return f"P({self.name}{given})"

    def _layout(self) -> Layout:
        header, parameters = self._parameter_table()
        rows = ((*map(str, key), *row) for key, row in zip(self.configurations(), parameters, strict=True))
        return Layout(self._title(), [*(p.name for p in self.discrete_parents), *header], rows, len(parameters))


def scope_of(variable: Variable, parents: Iterable[Variable]) -> tuple[str, ...]:
    """A family's names: the parents', then the variable's."""
    return (*[parent.name for parent in parents], variable.name)


def as_variables(items: "Iterable[CPD | Variable]", role: str) -> tuple[Variable, ...]:
    """The variables of some CPDs or variables."""
    listed = [items] if isinstance(items, str) or not isinstance(items, Iterable) else items
    variables = tuple([item.variable if isinstance(item, CPD) else item for item in listed])
    for variable in variables:
        if not isinstance(variable, Variable):
            raise InvalidTypeError(f"Give {role} as CPDs or Variables, which carry states; got {variable!r}.")
    return variables


def checked_parents(variable: Variable, parents: "Iterable[CPD | Variable]") -> tuple[Variable, ...]:
    """The parents as variables, refused if they repeat, break the hybrid rule or need too large a table."""
    checked = as_variables(parents, f"the parents of {variable.name!r}")
    scope = scope_of(variable, checked)
    if len(set(scope)) < len(scope):
        raise InvalidValueError(
            f"The parents of {variable.name!r} must differ from it and each other; got {listing(scope[:-1])}."
        )
    for parent in checked:
        if not parent.states:
            check_arc(parent, variable)
    cells = math.prod([len(member.states) or 1 for member in (*checked, variable)])
    if not fits(cells):
        what = f"The table of {variable.name!r} given its {len(checked)} parents"
        check_cells(cells, what, "Give it fewer parents, or merge states.")
    return checked


def allows_arc(parent: Variable, child: Variable) -> bool:
    """The hybrid rule: only a continuous variable may have a continuous parent."""
    return parent.discrete or (parent.continuous and child.continuous)


def check_arc(parent: Variable, child: Variable) -> None:
    """Refuse an arc that breaks the hybrid rule."""
    if parent.terms:
        raise InvalidValueError(f"{parent.name!r} is a row of counts, so it cannot be a parent of {child.name!r}.")
    if not allows_arc(parent, child):
        other = f" If {child.name!r} is a quantity, fit with continuous=[{child.name!r}]."
        raise InvalidValueError(
            f"Arc {parent.name} -> {child.name} gives the discrete {child.name!r} a continuous parent. "
            f"Discretise {parent.name!r}, or reverse the arc.{other * any(map(is_number, child.states))}"
        )


def by_configuration(what: str, given: Any, parents: Sequence[Variable], tail: tuple[int, ...] = ()) -> Array:
    """A parameter as a new array with one axis a discrete parent, then `tail`; a dict is placed by label."""
    shape = (*[len(parent.states) for parent in parents], *tail)
    if hasattr(given, "to_dict") and parents:  # pandas: its labels count, not its row order
        given = dict(zip(given.index, given.to_numpy(), strict=True))
    if not isinstance(given, Mapping):
        array = as_floats(what, given)
        if array.shape != shape and (tail or array.ndim):
            axes = f"one axis for each of {listing([p.name for p in parents])}" if parents else "no parent axis"
            raise InvalidValueError(
                f"{what} has shape {array.shape}, but needs {shape}: {axes}{', then the states' * bool(tail)}."
            )
        return array if array.shape == shape else np.full(shape, array)
    array = np.full(shape, np.nan)
    for key, entry in given.items():
        labels = key if isinstance(key, tuple) and not (len(parents) == 1 and key in parents[0].positions) else (key,)
        if len(labels) != len(parents):
            raise InvalidValueError(
                f"{what} has the key {key!r}, but a key needs one state for each discrete parent: "
                f"[{listing([parent.name for parent in parents])}]."
            )
        cell = tuple(parent.index(label) for parent, label in zip(parents, labels, strict=True))
        array[cell] = by_configuration(f"{what} for {key!r}", entry, (), tail)
    if np.isnan(array).any():
        raise InvalidValueError(f"{what} has no entry for {describe(parents, np.argwhere(np.isnan(array))[0])}.")
    return array


def as_floats(what: str, given: Any) -> Array:
    """Finite numbers as a new array."""
    try:
        array = np.array(given, float)
    except (TypeError, ValueError):
        raise InvalidValueError(f"{what} must be numbers, in rows of equal length.") from None
    if not np.isfinite(array).all():
        raise InvalidValueError(f"{what} must be finite, but holds NaN or infinity.")
    return array


def describe(variables: Sequence[Variable], cell: Iterable[int]) -> str:
    """A configuration in words."""
    return ", ".join(f"{v.name}={v.states[code]!r}" for v, code in zip(variables, cell, strict=False))


def labelled_index(variables: Sequence[Variable]) -> Any:
    """A pandas index over the joint states of discrete variables."""
    import pandas as pd

    levels = [pd.Index(variable.states, name=variable.name, tupleize_cols=False) for variable in variables]
    return pd.MultiIndex.from_product(levels) if len(levels) > 1 else next(iter(levels), None)


def frozen(array: Array) -> Array:
    """The same array, made read-only."""
    array.setflags(write=False)
    return array
