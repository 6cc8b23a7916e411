"""From encoded rows to the counts and moments that are asked for, with like scopes gathered into one pass."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse

import numpy as np

from pgmkit.data.cells import MANY_ROWS, joint_codes, overlapping
from pgmkit.data.counts import Counter, term_counts
from pgmkit.data.encode import Cells, Schema, as_selector
from pgmkit.data.moments import Moments, is_wide, joint_moments, pair_moments, stacked_moments
from pgmkit.data.source import Scope, Statistic
from pgmkit.errors import listing, unknown
from pgmkit.limits import check_cells, fits, row_blocks
from pgmkit.variable import Array


class Collector:
    """Answers a `Dataset`'s questions about statistics, as `Source` describes them."""

    def __init__(self, schema: Schema, cells: Cells, weights: Array | None, gappy: frozenset[str]) -> None:
        if weights is not None and schema.continuous and weights.min() < 1e-4 * weights.max():
            order = np.argsort(-weights, kind="stable")  # moments are summed about the first rows, so those must count
            cells, weights = cells.take(order), weights[order]
        self.schema, self.cells, self.weights, self.gappy = schema, cells, weights, gappy
        self.n_rows = cells.codes.shape[1]

    def statistics(self, scopes: Sequence[Scope]) -> list[Statistic]:
        counted, alone, reals = [], [], set(self.schema.continuous)
        regressed: dict[tuple[Scope, int], dict[Scope, Scope]] = defaultdict(dict)
        for scope in scopes:
            if reals.isdisjoint(scope):
                counted.append(scope)
            elif len(scope) == 1:
                alone.append(scope)
            else:
                real = tuple(filter(reals.__contains__, scope))
                regressed[tuple(filterfalse(reals.__contains__, scope)), len(real)][scope] = real
        found = self._count(counted) if counted else {}
        wide: dict[tuple[Scope, frozenset[str]], dict[Scope, Scope]] = defaultdict(dict)
        for (given, width), families in regressed.items():
            self._check_size(next(iter(families)), (1 + width) ** 2)
            if is_wide(width, math.prod(self.schema.spans(given)), self.n_rows):
                for scope, real in families.items():
                    wide[given, self.gappy.intersection(real)][scope] = real
                continue
            stack = self.stacked_moments(list(families.values()), given)
            by_family = stack.packed.transpose(len(given), *range(len(given)), -1)
            found.update(zip(families, map(Moments, by_family), strict=True))
            if alone:  # a family without gaps has seen all of its last column, which saves a pass
                own = zip(families.items(), stack.of_last().pooled(tuple(range(len(given)))).packed, strict=True)
                found |= {real[-1:]: Moments(packed) for (scope, real), packed in own if self.gappy.isdisjoint(scope)}
        for (given, gaps), families in wide.items():
            found.update(zip(families, self._wide_moments(list(families.values()), given, gaps), strict=True))
        if rest := [scope for scope in alone if scope not in found]:
            found.update(zip(rest, map(Moments, self.stacked_moments(rest, ()).packed), strict=True))
        return [found[scope] for scope in scopes]

    def _check_size(self, scope: Scope, depth: int = 1) -> None:
        try:
            cells = depth * math.prod(self.schema.spans(scope))
        except (KeyError, TypeError):
            absent = next(name for name in scope if name not in self.schema.names)
            raise unknown("The data", "column", absent, self.schema.names) from None
        if not fits(cells):
            what = f"The table of {scope[-1]!r} given its {len(scope) - 1} parents ({listing(scope[:-1], 5)})"
            check_cells(cells, what, "Give it fewer parents, or merge states.")

    def _count(self, scopes: list[Scope]) -> dict[Scope, Statistic]:
        for scope in scopes:
            self._check_size(scope)
        found = {
            scope: self._term_counts(scope) for scope in scopes if scope and self.schema.variables[scope[-1]].terms
        }
        plain = [scope for scope in scopes if scope not in found]
        if len(plain) == 1 and self.n_rows < MANY_ROWS:  # setting up for many tables would cost more than this one
            shape, cells = self.schema.spans(plain[0]), self._configurations(plain[0], slice(0, self.n_rows))
            found[plain[0]] = np.bincount(cells, self.weights, math.prod(shape) + 1)[:-1].reshape(shape) * 1.0
        elif plain:
            slots = [tuple(map(self.schema.slots.__getitem__, scope)) for scope in plain]
            found.update(zip(plain, self._counter.tables(slots), strict=True))
        return found

    def _wide_moments(self, families: list[Scope], given: Scope, gaps: frozenset[str]) -> Iterator[Moments]:
        """The moments of families that have the same `gaps`, taken from those of the columns that they share."""
        shape, cells = self.schema.spans(given), self._configurations(given, slice(0, self.n_rows))
        for name in gaps:
            cells[np.isnan(self.cells.values[self.schema.slots[name]])] = math.prod(shape)
        for union, members in overlapping(families):
            self._check_size((*given, *union), (1 + len(union)) ** 2)
            slots = [self.schema.slots[name] for name in union]
            packed = joint_moments(self.cells.values, slots, cells, math.prod(shape), self.weights).packed
            joint, place = Moments(packed.reshape(*shape, -1)), {name: at for at, name in enumerate(union)}
            yield from (joint.of_columns([place[name] for name in family]) for family in families[members])

    def stacked_moments(self, families: Sequence[Scope], given: Scope) -> Moments:
        n_cells = math.prod(shape := self.schema.spans(given))
        places = [as_selector([self.schema.slots[name] for name in member]) for member in zip(*families, strict=True)]

        def blocks() -> Iterator[tuple[list[Array], Array, Array | None]]:
            for rows in row_blocks(self.n_rows, len(families) * len(places), least=max(n_cells, 256)):
                members = [self.cells.values[place, rows].T.astype(float, copy=False) for place in places]
                weights = None if self.weights is None else self.weights[rows]
                yield members, self._configurations(given, rows), weights

        gappy = not self.gappy.isdisjoint(chain.from_iterable(families))
        return Moments(stacked_moments(blocks(), n_cells, gappy).packed.reshape(*shape, len(families), -1))

    def pair_counts(self, left: Scope, right: Scope, given: str | None) -> Array:
        slots = self.schema.slots
        sides = [tuple(slots[name] for name in side) for side in (left, right)]
        return self._counter.pairs(sides[0], sides[1], None if given is None else slots[given])

    def pair_moments(self, left: Scope, right: Scope, given: str | None) -> Moments:
        first, second = ([self.schema.slots[name] for name in side] for side in (left, right))
        strata = [np.arange(self.n_rows)]
        if given is not None:
            codes = self.cells.codes[self.schema.slots[given]]
            ends = np.bincount(codes + 1, minlength=len(self.schema.variables[given].states) + 1).cumsum()
            strata = np.split(codes.argsort(kind="stable"), ends[:-1])[1:]  # the gaps come first
        parts = [pair_moments(self.cells.values, first, second, rows, self.weights).packed for rows in strata]
        return Moments(np.array(parts))

    @cached_property
    def _counter(self) -> Counter:
        gappy = {self.schema.slots[name] for name in self.gappy if self.schema.variables[name].discrete}
        return Counter(self.cells.codes, self.schema.sizes, gappy, self.weights)

    def _configurations(self, given: Scope, rows: slice) -> Array:
        """Each row's place among the joint states of some discrete columns; one past the last for a gap."""
        columns = [self.cells.codes[self.schema.slots[name], rows] for name in given]
        cells = joint_codes(columns, self.schema.spans(given), rows.stop - rows.start, np.intp)
        if not self.gappy.isdisjoint(given):
            cells[np.minimum.reduce(columns) < 0] = math.prod(self.schema.spans(given))
        return cells

    def _term_counts(self, scope: Scope) -> Array:
        shape, cells = self.schema.spans(scope[:-1]), self._configurations(scope[:-1], slice(0, self.n_rows))
        matrix = self.cells.tallies[self.schema.slots[scope[-1]]]
        return term_counts(matrix, cells, math.prod(shape), self.weights).reshape(*shape, -1)
