"""Numbers to intervals, and gaps to a state: the rules that find cut points, and the value that applies them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from pgmkit.data.dataset import Dataset
from pgmkit.data.encode import Encoder, infinity_error, to_labels, to_values
from pgmkit.data.infer import column_name
from pgmkit.data.table import Column, Labels, Table, is_number, read_table
from pgmkit.errors import InvalidTypeError, InvalidValueError, check_number, listing, unknown
from pgmkit.limits import check_cells
from pgmkit.variable import Array, Variable

GAP = "(missing)"
Rule: TypeAlias = Callable[[Array, Array], Iterable[float]]
"""From a column's sorted distinct values, and their weights as values x classes, to cut points."""
Discretise: TypeAlias = str | Rule | Mapping[Any, str | Rule | Sequence[float]] | None


@dataclass(frozen=True)
class Quantiles:
    """Cuts a column into `bins` intervals of about equal weight, or fewer where values are tied."""

    bins: int = 5

    def __post_init__(self) -> None:
        check_number("The number of bins", self.bins, least=2, whole=True)

    def __call__(self, values: Array, counts: Array) -> list[float]:
        bins = min(self.bins, 1 << 20)
        places = np.unique(nearest_boundaries(counts.sum(axis=1), np.arange(1, bins) / bins))
        return list(midpoints(values, places))


@dataclass(frozen=True)
class MDL:
    """Fayyad and Irani's rule: split where the class's entropy falls most, while that shortens the description."""

    def __call__(self, values: Array, counts: Array) -> list[float]:
        return list(midpoints(values, self.places(counts)))

    def places(self, counts: Array) -> Array:
        """The distinct values after which to cut, in order."""
        # The best cut never lies between two values that are both of one and the same class.
        only = np.where(np.count_nonzero(counts, axis=1) == 1, counts.argmax(axis=1), -1)
        ends = np.flatnonzero(np.append((only[1:] != only[:-1]) | (only[1:] < 0), True))
        below = np.zeros((counts.shape[1], len(ends) + 1))
        below[:, 1:] = counts.cumsum(axis=0)[ends].T
        places, spans = [], [(0, len(ends))]
        for start, stop in spans:
            if stop - start > 1 and (at := self._split(below[:, start + 1 : stop + 1] - below[:, start, None])):
                places.append(ends[start + at - 1])
                spans += [(start, start + at), (start + at, stop)]
        return np.array(sorted(places), int)

    def _split(self, below: Array) -> int:
        """How many runs go left, or 0 if no cut pays, given the running totals as classes x runs."""
        sides = np.array([below, below[:, -1:] - below])
        totals = sides.sum(axis=1)
        # Each side's weight x the class's entropy in it.
        bits = totals * np.log2(totals + 1e-300) - np.einsum("ski,ski->si", sides, np.log2(sides + 1e-300))
        total, costs = totals[0, -1], bits[0, :-1] + bits[1, :-1]
        best = int((costs <= costs.min() + 1e-10 * total).argmax())
        parts = [0, 0, 1], [-1, best, best]
        classes = (sides[parts[0], :, parts[1]] > 1e-12 * total).sum(axis=1)
        whole, left, right = (classes * bits[parts] / (totals[parts] + 1e-300)).tolist()
        price = math.log2(max(total - 1, 1)) + math.log2(3 ** int(classes[0]) - 2) - whole + left + right
        return best + 1 if bits[0, -1] - costs[best] > max(price, 1e-9) else 0


RULES: dict[str, Rule] = {"mdl": MDL(), "quantiles": Quantiles()}


@dataclass(frozen=True)
class Discretisation:
    """Learned cut points, ready for any later table. `dataclasses.asdict` gives JSON that rebuilds it.

    Attributes:
        cuts: Each discretised column's rising cut points. A value at a cut goes to the interval below.
        gap_states: The columns whose gaps are the state "(missing)".
    """

    cuts: Mapping[str, Sequence[float]] = field(default_factory=dict)
    gap_states: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", {name: _checked_cuts(name, cuts) for name, cuts in self.cuts.items()})
        object.__setattr__(self, "gap_states", tuple(self.gap_states))

    @classmethod
    def learn(cls, data: Dataset, target: str, discretise: Discretise, gaps: str) -> "Discretisation":
        """Follow a classifier's `discretise` and `gaps` options on these rows."""
        if gaps not in ("marginalise", "state"):
            raise InvalidValueError(f"gaps must be 'marginalise' or 'state', not {gaps!r}.")
        features = [name for name in data.names if name != target]
        if isinstance(discretise, Mapping):
            rules = dict(zip(named_columns(discretise, features), discretise.values(), strict=True))
        elif discretise is None:
            rules = {}
        else:
            rules = dict.fromkeys([name for name in features if data.variables[name].continuous], _rule(discretise))
        cuts = {name: _follow(rule, data, name, target) for name, rule in rules.items()}
        gappy = [name for name in features if name in data.gappy] if gaps == "state" else []
        real = [name for name in gappy if name not in cuts and data.variables[name].continuous]
        if stuck := [name for name in real if not data.missing(name).all()]:
            raise InvalidValueError(
                f"The gaps of {listing(stuck)} cannot be a state, since a continuous column has no states. "
                "Pass discretise='mdl', or gaps='marginalise'."
            )
        return cls(cuts, [name for name in gappy if name not in real])

    def variable(self, raw: Variable) -> Variable:
        """What becomes of a variable."""
        states = intervals(tuple(self.cuts[raw.name])) if raw.name in self.cuts else raw.states
        if raw.name in self.gap_states and GAP not in states:
            states = (*states, GAP)
        return raw if states is raw.states else Variable(raw.name, states)

    def table(self, table: Table) -> Table:
        """A table with these columns as labels, and all others as they were."""
        if not self.cuts and not self.gap_states:
            return table
        gap_states = set(self.gap_states)

        def read(position: int) -> Column:
            name, column = table.names[position], table.read(position)
            if name in self.cuts:
                cuts, values = tuple(self.cuts[name]), to_values(name, column)
                if np.isinf(values).any():
                    raise infinity_error(name)
                column = Labels(interval_codes(values, cuts), list(intervals(cuts)), declared=True, categorical=True)
            if name in gap_states:
                column = to_labels(name, column)
                labels = column.labels if GAP in column.labels else [*column.labels, GAP]
                codes = np.where(column.codes < 0, np.int32(labels.index(GAP)), column.codes)
                column = column._replace(codes=codes, labels=labels)
            return column

        return table._replace(read=read, matrix=None)

    def dataset(self, data: Dataset) -> Dataset:
        """The same rows and weights, discretised."""
        if not self.cuts and not self.gap_states:
            return data
        encoder = Encoder(map(self.variable, data.variables.values()), data.names)
        return Dataset.encoded(encoder.schema, encoder(self.table(data.to_table())), data.weights)

    def transform(self, data: Any) -> Any:
        """Any table as a pandas DataFrame of the states that a network fitted with these cut points knows."""
        import pandas as pd

        table = self.table(read_table(data))
        columns = {}
        for position, name in enumerate(table.names):
            column = table.read(position)
            columns[name] = pd.Categorical.from_codes(*column[:2]) if isinstance(column, Labels) else column
        return pd.DataFrame(columns, data.index if isinstance(data, pd.DataFrame) else None)


def named_columns(discretise: Discretise, names: Sequence[str]) -> list[str]:
    """The columns that the option names, which are read as numbers even if they have few values."""
    return [column_name(column, names) for column in discretise] if isinstance(discretise, Mapping) else []


def is_supervised(discretise: Discretise) -> bool:
    """Whether the option has a rule that may read the class: any but `Quantiles`."""
    given = discretise.values() if isinstance(discretise, Mapping) else [discretise]
    return any(not isinstance(_rule(rule), Quantiles) for rule in given if isinstance(rule, str) or callable(rule))


@lru_cache(maxsize=4096)
def intervals(cuts: tuple[float, ...]) -> tuple[str, ...]:
    """The intervals' labels, which state the cut points exactly."""
    ends = ["-inf", *(repr(cut).removesuffix(".0") for cut in cuts)]
    return (*(f"({low}, {high}]" for low, high in pairwise(ends)), f"({ends[-1]}, inf)")


def interval_codes(values: Array, cuts: Sequence[float] | Array) -> Array:
    """Each value's interval, or -1 for a gap."""
    codes = np.searchsorted(np.asarray(cuts, float), values).astype(np.min_scalar_type(-len(cuts) - 2))
    codes[values != values] = -1
    return codes


def nearest_boundaries(weights: Array, shares: Array) -> Array:
    """For each share of the total, the distinct value after which the running weight comes closest to it."""
    if len(weights) < 2:
        return np.empty(0, int)
    below = weights.cumsum() / weights.sum()
    return np.searchsorted(((below[:-2] + below[1:-1]) / 2).round(12), shares.round(12))


def midpoints(values: Array, places: Array) -> Array:
    """Cuts half way from these sorted distinct values to the next, rounded to a thousandth of the step."""
    low, high = values[places], values[places + 1]
    middle = low / 2 + high / 2
    with np.errstate(all="ignore"):
        decimals = 3 - np.floor(np.log10(high - low))
        up, down = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
        short = np.rint(middle * up / down) * down / up + 0.0
    return np.where((low <= short) & (short < high), short, np.where(middle < high, middle, low))


def _rule(given: Any) -> Rule:
    if isinstance(given, str):
        if given not in RULES:
            raise unknown("discretise", "rule", given, RULES)
        return RULES[given]
    if isinstance(given, type) or not callable(given):
        raise InvalidTypeError(
            "discretise must be 'mdl', 'quantiles', a rule such as Quantiles(4), or a dict from a column to one of "
            f"those or to its cut points; got {given!r}."
        )
    rule: Rule = given
    return rule


def _follow(given: Any, data: Dataset, name: str, target: str) -> Any:
    """One column's cut points: those given, or those that a rule finds."""
    if not isinstance(given, str) and not callable(given):
        return given
    rule, values = _rule(given), data.column(name)
    classes, n_classes = data.column(target), len(data.variables[target].states)
    rows = (values == values) & (classes >= 0)
    if isinstance(rule, Quantiles):  # it reads only the totals
        classes, n_classes = np.zeros_like(classes), 1
    distinct, places = np.unique(values[rows], return_inverse=True)
    if len(distinct) < 2:
        return ()
    what = f"Cutting the {len(distinct):,} values of {name!r} by {n_classes:,} classes"
    check_cells(8 * len(distinct) * n_classes, what, "Round the values, or use 'quantiles'.")
    weights = None if data.weights is None else data.weights[rows]
    counts = np.bincount(places * n_classes + classes[rows], weights, len(distinct) * n_classes)
    return rule(distinct, counts.reshape(-1, n_classes).astype(float))


def _checked_cuts(name: str, given: Any) -> tuple[float, ...]:
    cuts = tuple(given) if isinstance(given, Iterable) else None
    if cuts is None or not all(is_number(cut) and math.isfinite(cut) for cut in cuts):
        raise InvalidValueError(f"The cut points of {name!r} must be a list of finite numbers, not {given!r}.")
    if any(low >= high for low, high in pairwise(cuts)):
        raise InvalidValueError(f"The cut points of {name!r} must rise, but are {listing(cuts)}.")
    return tuple(map(float, cuts))
