"""Discrete undirected models."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np

from pgmkit.cpd import CPD, TabularCPD
from pgmkit.cpd.base import as_variables, by_configuration, frozen
from pgmkit.display import Layout, Printable
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing
from pgmkit.inference import batch
from pgmkit.inference.model import Model
from pgmkit.limits import check_cells
from pgmkit.network.base import Network
from pgmkit.network.evidence import one_row
from pgmkit.variable import Variable


class Factor(Printable):
    """A non-negative weight for each joint state of some discrete variables.

    Args:
        variables: Variables or CPDs.
        table: An array with one axis a variable, or a dict keyed by their states.
    """

    def __init__(self, variables: Iterable[Variable | CPD], table: Any) -> None:
        self.variables = as_variables(variables, "a factor's variables")
        self.names = tuple(variable.name for variable in self.variables)
        what = f"The factor over {listing(self.names) or 'nothing'}"
        if not self.names or len(set(self.names)) < len(self.names) or not all(v.states for v in self.variables):
            raise InvalidValueError(f"{what} needs one or more different discrete variables.")
        check_cells(math.prod(len(v.states) for v in self.variables), what, "Split it into smaller factors.")
        self.table = frozen(by_configuration(what, table, self.variables))
        if self.table.min() < 0:
            raise InvalidValueError(f"{what} has a negative entry.")

    def _layout(self) -> Layout:
        keys = product(*(variable.states for variable in self.variables))
        rows = ((*map(str, key), weight) for key, weight in zip(keys, self.table.flat, strict=True))
        return Layout("", [*self.names, "weight"], rows, self.table.size)


class MarkovNet(Network, Printable):
    """The normalised product of some factors. It answers the same questions as a `BayesNet`.

    Args:
        factors: The factors.
        variables: Variables to list first, which may be in no factor.
    """

    def __init__(self, factors: Iterable[Factor], variables: Iterable[Variable | CPD] = ()) -> None:
        self.factors = tuple(factors) if isinstance(factors, Iterable) else (factors,)
        if not all(isinstance(factor, Factor) for factor in self.factors):
            raise InvalidTypeError("A MarkovNet is built from a list of Factors.")
        self._variables: dict[str, Variable] = {}
        for variable in (
            *as_variables(variables, "the variables"),
            *(v for f in self.factors for v in f.variables),
        ):
            if not variable.discrete:
                raise InvalidValueError(f"A MarkovNet is discrete, but {variable.name!r} is not.")
            if (first := self._variables.setdefault(variable.name, variable)) != variable:
                raise InvalidValueError(f"The factors disagree on a variable: {first!r} against {variable!r}.")

    @property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """The pairs of variables that share a factor, each once."""
        pairs = (pair for factor in self.factors for pair in combinations(sorted(factor.names), 2))
        return tuple(dict.fromkeys(pairs))

    @cached_property
    def log_partition_function(self) -> float:
        """The log of the sum, over all joint states, of the factors' product."""
        total = float(batch.log_joint(self.model, one_row(self.model, {}))[0]) + self.model.log_scale
        return total + sum(map(math.log, self.model.sizes))

    @property
    def partition_function(self) -> float:
        """The sum, over all joint states, of the factors' product; infinity if too large for a float."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_partition_function))

    @property
    def _log_normaliser(self) -> float:
        if self.log_partition_function == -math.inf:
            raise InvalidValueError("The factors' product is zero everywhere, so it is no distribution.")
        return self.log_partition_function - sum(map(math.log, self.model.sizes))

    def _build_model(self) -> Model:
        # To the engine this is independent uniform variables, weighted by the factors.
        uniform = [
            TabularCPD.unchecked(v, (), np.full(len(v.states), 1 / len(v.states))) for v in self._variables.values()
        ]
        model = Model(uniform, self._variables)
        return model.with_potentials((tuple(model.ids[name] for name in f.names), f.table) for f in self.factors)

    def _layout(self) -> Layout:
        title = f"MarkovNet: {len(self._variables):,} variables, {len(self.factors):,} factors"
        return Layout(title, ["factor"], ([", ".join(factor.names)] for factor in self.factors), len(self.factors))
