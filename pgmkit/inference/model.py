"""A network with its variables numbered, and the pruning of what a question does not need."""

import copy
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pgmkit.cpd import CPD, LinearGaussianCPD, TabularCPD
from pgmkit.errors import LimitError, listing
from pgmkit.variable import Array

Axes: TypeAlias = tuple[int, ...]
T = TypeVar("T")


class Cache:
    """Keeps the values last used, within a number of entries and of array cells. Threads may share it."""

    MOST_ENTRIES = 256
    MOST_CELLS = 1 << 24

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._cells = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        """The value for `key`, built if need be. A value's `stored_cells`, if any, is its size."""
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]  # type: ignore[no-any-return]
        value = build()
        with self._lock:
            if self._entries.setdefault(key, value) is value:
                self._cells += getattr(value, "stored_cells", 0)
            while len(self._entries) > (self.MOST_ENTRIES if self._cells <= self.MOST_CELLS else 1):
                self._cells -= getattr(self._entries.popitem(last=False)[1], "stored_cells", 0)
        return value

    def __len__(self) -> int:
        return len(self._entries)


class Model:
    """Variables and factors by number. Factor v is the CPD of variable v; later factors are potentials.

    Attributes:
        sizes: Each variable's number of states, or 0.
        members: Each factor's variables, a CPD's own last.
        axes: Its discrete members. `reals` has the others.
        tables: Its probabilities or Gaussian parameters, with one axis for each of `axes`. None for a kind
            of CPD that is known only through its `log_density`.
        fixed: The values of variables that an intervention has made constant.
        log_scale: The log of what the potentials were divided by, to keep them at most one.
        positive_cells: For the tables that `has_witness` has read, their positive cells as bits.
    """

    def __init__(self, cpds: Sequence[CPD], topological: Iterable[str]) -> None:
        self.cpds = cpds
        self.variables = [cpd.variable for cpd in cpds]
        self.ids = {variable.name: v for v, variable in enumerate(self.variables)}
        self.topological = [self.ids[name] for name in topological]
        self.sizes = [len(variable.states) for variable in self.variables]
        self.discrete = all(self.sizes)
        roots = [cpd for cpd in cpds if not cpd.parents and isinstance(cpd, LinearGaussianCPD)]
        self.fixed = {self.ids[cpd.name]: float(cpd.intercept) for cpd in roots if cpd.fixed}
        self.parents = [tuple([u for p in cpd.parents if (u := self.ids[p.name]) not in self.fixed]) for cpd in cpds]
        self.members = [(*parents, v) for v, parents in enumerate(self.parents)]
        self.axes = [tuple(filter(self.sizes.__getitem__, members)) for members in self.members]
        self.reals = [tuple(filterfalse(self.sizes.__getitem__, members)) for members in self.members]
        self.tables: list[Any] = [self._table(cpd) for cpd in cpds]
        self.children: list[list[int]] = [[] for _ in cpds]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                self.children[parent].append(child)
        self.log_scale = 0.0
        self.cache = Cache()
        self._zero_states: dict[int, frozenset[int]] = {}
        self.positive_cells: dict[int, int] = {}

    def _table(self, cpd: CPD) -> Array | None:
        if isinstance(cpd, LinearGaussianCPD):
            if not self.fixed:
                return cpd.parameters
            if cpd.fixed:
                return None
            values = [self.fixed.get(self.ids[parent.name]) for parent in cpd.continuous_parents]
            parameters = cpd.parameters.copy()
            parameters[..., 0] += parameters[..., 1:-1] @ np.array([value or 0.0 for value in values])
            return parameters[..., [True, *(value is None for value in values), True]]
        if isinstance(cpd, TabularCPD):
            return cpd.table
        if cpd.states:
            shape = [len(variable.states) for variable in (*cpd.parents, cpd.variable)]
            *parents, own = np.indices(shape).reshape(len(shape), -1)
            return np.asarray(np.exp(cpd.log_density(own, parents)).reshape(shape))
        return None

    def with_potentials(self, potentials: Iterable[tuple[Axes, Array]]) -> "Model":
        """A copy whose product has these further non-negative tables."""
        other = copy.copy(self)
        other.parents, other.members, other.axes = [*self.parents], [*self.members], [*self.axes]
        other.reals, other.tables, other.children = [*self.reals], [*self.tables], [*self.children]
        other.cache, other._zero_states = Cache(), dict(self._zero_states)
        other.positive_cells = dict(self.positive_cells)
        for axes, table in potentials:
            for v in axes:
                other.children[v] = [*other.children[v], len(other.tables)]
            for listed in (other.parents, other.members, other.axes):
                listed.append(axes)
            peak = float(table.max()) or 1.0
            if peak > 1 and table[table > 0].min() < peak * 1e-300:
                names = listing([self.variables[v].name for v in axes])
                raise LimitError(
                    f"The weights of {names} differ by more than a factor of 1e300, which floats cannot hold. "
                    "Split them into several factors, or make the negligible ones zero."
                )
            other.reals.append(())
            other.tables.append(table / peak)
            other.log_scale += math.log(peak)
        return other

    @property
    def potentials(self) -> range:
        """The factors that are not CPDs."""
        return range(len(self.cpds), len(self.tables))

    @cached_property
    def centres_and_scales(self) -> Array:
        """A rough mean and spread for each Gaussian variable, to expand squares about."""
        centres, scales = [math.nan] * len(self.cpds), [math.nan] * len(self.cpds)
        for v in self.topological:
            if self.reals[v] and self.tables[v] is not None:
                # Plain floats: the tables are small and there may be thousands.
                means, *slopes, noise = self.tables[v].reshape(-1, len(self.reals[v]) + 1).T.tolist()
                variance = sum(noise)
                for u, column in zip(self.reals[v], slopes, strict=False):
                    means = [mean + slope * centres[u] for mean, slope in zip(means, column, strict=True)]
                    variance += sum([slope * slope * scales[u] * scales[u] for slope in column])
                low, high = min(means) / 2, max(means) / 2
                centres[v], scales[v] = low + high, math.sqrt(variance / len(noise)) + (high - low)
        return np.array([centres, scales])

    def can_vanish(self, factor: int, state: Any = None) -> bool:
        """Whether observing this factor's variable (in `state`, if given) can have probability zero."""
        table = self.tables[factor]
        if self.reals[factor]:
            return table is None
        zeros = self._zero_states.get(factor)
        if zeros is None:
            least = table.reshape(-1, table.shape[-1] if table.ndim else 1).min(axis=0).tolist()
            zeros = self._zero_states[factor] = frozenset(code for code, p in enumerate(least) if not p)
        return bool(zeros) if state is None else state in zeros

    def is_inert(self, v: int) -> bool:
        """Whether a Gaussian variable neither follows its parents nor moves its children, as a constant column."""
        if v >= len(self.cpds) or self.sizes[v] or (table := self.tables[v]) is None:
            return False
        if table.item(0) != table.item(-table.shape[-1]) or (table.shape[-1] > 2 and table.item(1)):
            return False  # most are ruled out without a NumPy call
        for child in self.children[v]:
            if self.tables[child] is None or self.tables[child][..., 1 + self.reals[child].index(v)].any():
                return False
        return not table[..., 1:-1].any() and bool((table == table.flat[: table.shape[-1]]).all())

    def ancestral(self, variables: Iterable[int]) -> set[int]:
        """The potentials and these variables, with their ancestors. Every other CPD sums to one."""
        found = {*variables, *self.potentials}
        frontier, parents = found, self.parents
        while frontier:
            frontier = {parent for factor in frontier for parent in parents[factor]} - found
            found |= frontier
        return found

    def requisite(
        self, targets: Iterable[int], evidence: dict[int, Any], known: Collection[int]
    ) -> tuple[set[int], list[int]]:
        """The factors that the targets' posterior depends on, and the others that may make the evidence impossible.

        `evidence` has the variables that are observed in some row, with their state if there is just
        one row. `known` has those observed in every row, which block a path.
        """
        reached = [v for v in targets if v not in known]
        ancestral = self.ancestral([*reached, *evidence])
        found, visited = set(), {*reached, *known}
        for v in reached:
            for factor in (v, *self.children[v]):
                if factor in ancestral and factor not in found:
                    found.add(factor)
                    for member in self.members[factor]:
                        if member not in visited:
                            visited.add(member)
                            reached.append(member)
        risky = [f for f in (*evidence, *self.potentials) if f not in found and self.can_vanish(f, evidence.get(f))]
        visited.update(risky)
        for factor in risky:
            for parent in self.parents[factor]:
                if parent not in visited:
                    visited.add(parent)
                    risky.append(parent)
        return found, risky
