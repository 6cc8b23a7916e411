"""Answers about discrete variables, with their labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from pgmkit.cpd.base import describe, labelled_index
from pgmkit.display import Layout, Printable
from pgmkit.errors import ImpossibleEvidenceError, UnknownNameError, listing, unknown
from pgmkit.network.mixture import Mixture, estimate_note
from pgmkit.variable import Array, State, Variable, as_names


class Distribution(Printable, Mapping[State, float]):
    """Probabilities by state: `answer["yes"]`, or `answer["yes", "off"]` for a joint.

    Attributes:
        variables: The variables, in the order asked.
        effective_sample_size: None for an exact answer.
    """

    __slots__ = ("_probabilities", "effective_sample_size", "variables")

    def __init__(self, variables: Sequence[Variable], probabilities: Array, effective_sample_size: float | None = None):
        self.variables, self._probabilities = variables, probabilities
        self.effective_sample_size = effective_sample_size

    @property
    def names(self) -> tuple[str, ...]:
        """The variables' names."""
        return tuple(variable.name for variable in self.variables)

    @property
    def states(self) -> tuple[State, ...]:
        """The states in order; tuples of them for a joint."""
        return tuple(self)

    @property
    def mode(self) -> State:
        """The most probable state."""
        return self.states[self._probabilities.argmax()]

    def marginal(self, names: str | Sequence[str]) -> "Distribution":
        """The distribution of some of the variables."""
        for name in as_names(names):
            if name not in self.names:
                raise unknown("The answer", "variable", name, self.names)
        axes = [self.names.index(name) for name in dict.fromkeys(as_names(names))]
        table = np.einsum(self._probabilities, list(range(len(self.names))), axes)
        return Distribution([self.variables[axis] for axis in axes], table, self.effective_sample_size)

    def to_numpy(self) -> Array:
        """A new array with one axis a variable."""
        return self._probabilities.copy()

    def to_frame(self) -> Any:
        """A pandas DataFrame of the probabilities, indexed by state."""
        import pandas as pd

        return pd.DataFrame({"probability": self._probabilities.flatten()}, labelled_index(self.variables))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._probabilities, dtype)

    def cell(self, key: State) -> tuple[int, ...]:
        """The position of a state, or of one state a variable."""
        if len(self.variables) == 1 and not (type(key) is tuple and len(key) == 1):
            return (self.variables[0].index(key),)
        if not isinstance(key, tuple) or len(key) != len(self.variables):
            raise UnknownNameError(f"Give one state for each of {listing(self.names)}, not {key!r}.")
        return tuple(variable.index(state) for variable, state in zip(self.variables, key, strict=True))

    def __getitem__(self, key: State) -> float:
        return self._probabilities.item(self.cell(key))  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[State]:
        states = [variable.states for variable in self.variables]
        return iter(states[0]) if len(states) == 1 else product(*states)

    def __len__(self) -> int:
        return self._probabilities.size

    def _layout(self) -> Layout:
        keys = product(*(variable.states for variable in self.variables))
        rows = ((*map(str, key), p) for key, p in zip(keys, self._probabilities.flat, strict=True))
        return Layout(estimate_note(self.effective_sample_size), [*self.names, "probability"], rows, len(self))


class MixedDistribution(Printable):
    """A joint over discrete and continuous variables: `answer[state]` is the continuous ones' `Mixture` there.

    Attributes:
        discrete: The discrete variables' distribution.
        continuous: The continuous variables' distribution.
    """

    def __init__(self, discrete: Distribution, continuous: Mixture, cells: Array) -> None:
        self.discrete, self.continuous, self._cells = discrete, continuous, cells
        self.effective_sample_size = discrete.effective_sample_size

    def __getitem__(self, key: State) -> Mixture:
        cell = self.discrete.cell(key)
        if not self.discrete[key]:
            raise ImpossibleEvidenceError(f"{describe(self.discrete.variables, cell)} has probability zero.")
        shape = [len(variable.states) for variable in self.discrete.variables]
        return self.continuous.restricted(self._cells == np.ravel_multi_index(cell, shape))

    def _rows(self) -> Iterator[list[Any]]:
        for key in product(*(variable.states for variable in self.discrete.variables)):
            moments = [np.nan] * 2 * len(self.continuous.names)
            if self.discrete[key]:
                moments = np.column_stack([self[key].mean, self[key].std]).ravel().tolist()
            yield [*key, self.discrete[key], *moments]

    def _layout(self) -> Layout:
        moments = [f"{name} {moment}" for name in self.continuous.names for moment in ("mean", "std")]
        header = [*self.discrete.names, "probability", *moments]
        return Layout(estimate_note(self.effective_sample_size), header, self._rows(), len(self.discrete))

    def to_frame(self) -> Any:
        """A DataFrame with each joint state's probability, means and standard deviations."""
        import pandas as pd

        _, header, rows, _ = self._layout()
        return pd.DataFrame(rows, columns=header).set_index(list(self.discrete.names))


class Marginals(Printable, Mapping[str, Any]):
    """Each variable's posterior, by name. All numbers are computed; only their labels are added on access.

    For one case a value is a `Distribution` or a `Mixture`. For a table of cases it is a DataFrame with one
    row a case, and one column a state, or the columns "mean" and "variance".
    """

    def __init__(self, found: Mapping[str, Any], label: Callable[[str, Any], Any], n_cases: int | None = None):
        self._found, self._label, self._n_cases = found, label, n_cases

    def __getitem__(self, name: str) -> Any:
        if name not in self._found:
            raise unknown("The answer", "variable", name, self._found)
        return self._label(name, self._found[name])

    def __contains__(self, name: object) -> bool:
        return name in self._found

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def __reduce__(self) -> tuple[Any, ...]:
        return Marginals, (dict(self), _already_labelled, self._n_cases)

    def _entries(self, name: str) -> dict[State, float]:
        answer = self[name]
        return {"mean": answer.mean, "variance": answer.variance} if isinstance(answer, Mixture) else dict(answer)

    def to_frame(self) -> Any:
        """A pandas DataFrame with one row a (variable, state), or for many cases one such column."""
        import pandas as pd

        if self._n_cases is not None:
            return pd.concat(dict(self), axis=1, names=["variable", "state"])
        entries = {(name, key): value for name in self for key, value in self._entries(name).items()}
        return pd.Series(entries).rename_axis(["variable", "state"]).to_frame("value")

    def _layout(self) -> Layout:
        if self._n_cases is not None:
            return Layout(f"Marginals of {self._n_cases:,} cases", ["variable"], ([name] for name in self), len(self))
        rows = ([name, ", ".join(f"{key} {p:.4g}" for key, p in self._entries(name).items())] for name in self)
        return Layout("", ["variable", "posterior"], rows, len(self))


def _already_labelled(name: str, answer: Any) -> Any:
    return answer
