"""What the readers share: declarations in, a checked network out."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import orjson

from pgmkit.cpd import CPD, LinearGaussianCPD, TabularCPD
from pgmkit.cpd.base import check_arc
from pgmkit.cpd.tabular import checked_rows
from pgmkit.errors import CycleError, InvalidValueError, PgmkitError, listing, unknown
from pgmkit.formats.document import MAX_CELLS, MAX_NODES, MAX_PARENTS, MAX_STATES, Document, check_limit, excerpt
from pgmkit.limits import check_cells, get_memory_limit
from pgmkit.network import BayesNet
from pgmkit.variable import Array, Variable

ROUNDING = 0.0100001  # how far a row may miss a sum of one: three times 0.33 is let through
# Separators become spaces, and whatever is no part of a number becomes a '?', which JSON refuses.
_AS_JSON = bytes(c if c in b"0123456789.eE+-" else ord(" " if c in b", \t\n" else "?") for c in range(256))

Parents = tuple[Variable, ...]


class Draft:
    """A network as far as it has been read. Each fact remembers its place in the document."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.variables: dict[str, Variable] = {}
        self._places: dict[str, object] = {}
        self._parents: dict[str, Parents] = {}
        self._shapes: dict[str, list[int]] = {}
        self._cpds: dict[str, CPD] = {}
        self._rows: dict[int, dict[str, Array]] = defaultdict(dict)
        self._cells = self._states = 0
        self._room = min(MAX_CELLS, get_memory_limit() // 8)

    def declare(self, name: str, states: Sequence[str] | None) -> None:
        """Add a variable: a continuous one if `states` is None."""
        self.add(Variable(name, states))

    def add(self, variable: Variable) -> None:
        """Add a variable of any kind."""
        if variable.name in self.variables:
            raise InvalidValueError(f"The variable {variable.name!r} is declared twice.")
        self._states += len(variable.states)
        if len(self.variables) >= MAX_NODES or self._states > MAX_STATES:
            check_limit(len(self.variables) + 1, MAX_NODES, "variables")
            check_limit(self._states, MAX_STATES, "states")
        self._places[variable.name] = self.document.at
        self.variables[variable.name] = variable

    def family(self, name: str, parent_names: Sequence[str]) -> tuple[Variable, Parents, int]:
        """Begin a variable's distribution. Returns it, its parents and the number of their configurations."""
        variables = self.variables
        try:
            variable, parents = variables[name], tuple(map(variables.__getitem__, parent_names))
        except KeyError as error:
            raise unknown("The file", "variable", error.args[0], variables) from None
        if name in self._parents:
            raise InvalidValueError(f"{name!r} is given a second distribution.")
        if name in parent_names or len(set(parent_names)) < len(parents):
            raise InvalidValueError(
                f"The parents of {name!r} must differ from it and each other; got {listing(parent_names)}."
            )
        sizes = [len(parent.states) for parent in parents if parent.states]
        if len(sizes) < len(parents):
            for parent in parents:
                check_arc(parent, variable)
        if len(sizes) > MAX_PARENTS:
            check_limit(len(sizes), MAX_PARENTS, f"discrete parents of one variable ({name!r})")
        n_rows = math.prod(sizes)
        self.reserve(n_rows * (len(variable.states) or len(parents) - len(sizes) + 2))
        self._places[name] = self.document.at
        self._parents[name], self._shapes[name] = parents, [*sizes, len(variable.states)]
        return variable, parents, n_rows

    def reserve(self, cells: int) -> None:
        """Count cells against the limits, before they are allocated."""
        self._cells += cells
        if self._cells > self._room:
            check_limit(self._cells, MAX_CELLS, "table cells")
            check_cells(self._cells, "This model", "Load a smaller one.")

    def set_rows(self, name: str, rows: Array) -> None:
        """Give a family its probabilities, as configurations x states with the last parent fastest."""
        self._rows[rows.shape[1]][name] = rows

    def set_table(self, name: str, text: str, *, child_slowest: bool = False) -> None:
        """Give a family its probabilities as one run of numbers."""
        shape = self._shapes[name]
        values = numbers(text, math.prod(shape), f"The table of {name!r}")
        self.set_rows(name, values.reshape(shape[-1], -1).T if child_slowest else values.reshape(-1, shape[-1]))

    def set_cpd(self, cpd: CPD) -> None:
        """Give a family its finished distribution."""
        self._cpds[cpd.name] = cpd

    def point_at(self, name: str) -> None:
        """Make a variable's distribution, or else its declaration, the place of the next error."""
        self.document.at = self._places[name]

    def network(self, hint: str = "") -> BayesNet:
        """The finished network, its nodes in the order declared. `hint` is a further remedy for a wrong row."""
        if not self.variables:
            raise InvalidValueError("The file declares no variables. If it is in another format, pass format=.")
        cpds = self._cpds
        for tables in self._rows.values():
            rows, start = self._checked(tables, hint), 0
            for name, table in tables.items():
                shaped = rows[start : start + len(table)].reshape(self._shapes[name])
                cpds[name] = TabularCPD.unchecked(self.variables[name], self._parents[name], shaped)
                start += len(table)
        if len(cpds) < len(self.variables):
            self.point_at(name := next(name for name in self.variables if name not in cpds))
            raise InvalidValueError(f"{name!r} is declared but has no distribution. Is the file cut short?")
        self.document.at = None
        try:
            return BayesNet([cpds[name] for name in self.variables])
        except CycleError:
            import networkx as nx

            graph = nx.DiGraph([(parent.name, name) for name, cpd in cpds.items() for parent in cpd.parents])
            self.point_at(nx.find_cycle(graph)[-1][1])
            raise

    def _checked(self, tables: dict[str, Array], hint: str) -> Array:
        """All rows of one width in one array, because a NumPy call for each table would be most of a load."""
        try:
            return checked_rows("A table", np.ascontiguousarray(np.concatenate([*tables.values()])), (), ROUNDING)
        except PgmkitError:
            for name, table in tables.items():
                self.point_at(name)
                shaped = table.reshape(self._shapes[name]).copy()
                try:
                    checked_rows(f"The table of {name!r}", shaped, self._parents[name], ROUNDING)
                except PgmkitError as error:
                    raise InvalidValueError(f"{error}{hint}") from None
            raise


def gaussian(name: str, parents: Parents, rows: Array) -> LinearGaussianCPD:
    """A checked CPD from each configuration's intercept, slopes and variance."""
    names = [parent.name for parent in parents if not parent.states]
    shaped = rows.reshape(*[len(parent.states) for parent in parents if parent.states], len(names) + 2)
    intercept, *slopes, variance = np.moveaxis(shaped, -1, 0)
    coefficients = dict(zip(names, slopes, strict=True))
    return LinearGaussianCPD(name, intercept=intercept, coefficients=coefficients, variance=variance, parents=parents)


def numbers(text: str, count: int, what: str) -> Array:
    """Exactly `count` numbers, from text in which commas or spaces part them."""
    spaced = text.encode(errors="replace").translate(_AS_JSON).strip()
    listed = b",".join(spaced.split()) if b"  " in spaced else spaced.replace(b" ", b",")
    try:  # most programs spell numbers as JSON does, and its parser is several times as fast as `float`
        values = orjson.loads(b"[%b]" % listed)
    except orjson.JSONDecodeError:
        values = [_number(word, what) for word in text.replace(",", " ").split()]
    if len(values) != count:
        raise InvalidValueError(f"{what} has {len(values):,} numbers, but needs {count:,}.")
    return np.fromiter(values, float, count)


def _number(word: str, what: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InvalidValueError(f"{what} holds {excerpt(word)}, which is not a number.") from None
