"""From rows of codes to cells of many tables at once: the index behind both counting and look-up."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pgmkit.limits import BLOCK_CELLS
from pgmkit.variable import Array

Slots: TypeAlias = tuple[int, ...]
T = TypeVar("T")
MANY_ROWS = 20_000  # from here on, packing tables together repays its cost


class CellIndex:
    """Numbers the cells of several tables end to end. A row with a gap gets the spare cell `n_cells`.

    Args:
        scopes: For each table, the slots of the columns that are its axes.
        sizes: Each slot's number of states.
        gappy: The slots that may hold gaps.
    """

    def __init__(self, scopes: Sequence[Slots], sizes: Sequence[int], gappy: Collection[int]) -> None:
        used = set(chain.from_iterable(scopes))
        has_gaps = not used.isdisjoint(gappy)
        self._first: tuple[Array, Array] | None = None
        if not has_gaps and max(map(len, scopes)) > 4 and max(map(sizes.__getitem__, used)) < 128:
            # Long scopes are first joined in runs that fit a byte, where the arithmetic is fastest.
            parts = [list(runs(scope, sizes, 127)) for scope in scopes]
            number = {run: at for at, run in enumerate(dict.fromkeys(run for part in parts for run in part))}
            columns, strides, sizes = _digits(list(number), sizes)
            self._first = columns, strides.astype(np.int8)
            scopes = [tuple([number[run] for run in part]) for part in parts]
        self._columns, strides, cells = _digits(scopes, sizes)
        self.starts = np.array([0, *accumulate(cells)])
        self.n_cells = int(self.starts[-1])
        dtype = np.min_scalar_type(-max(self.n_cells, 128) - 1)
        self._strides, self._offsets = strides.astype(dtype), self.starts[:-1, None].astype(dtype)
        self._used = strides > 0 if has_gaps else None

    def __call__(self, codes: Array) -> Array:
        """The cell of each table in each row, as tables x rows."""
        if self._first is not None:
            codes = _weighted_sum(codes[self._first[0]], self._first[1])
        picked = codes[self._columns]
        gaps = None if self._used is None else ((picked < 0) & self._used).any(axis=0)
        cells = _weighted_sum(picked, self._strides)
        cells += self._offsets
        if gaps is not None:
            cells += gaps * (self.n_cells - cells)
        return cells


def _digits(scopes: Sequence[Slots], sizes: Sequence[int]) -> tuple[Array, Array, list[int]]:
    """The scopes' slots and strides as places x scopes, and their cells. Short ones are padded at stride zero."""
    filler = next((scope[0] for scope in scopes if scope), 0)
    columns, strides, cells = [], [], [1] * len(scopes)
    for place in reversed(range(max(map(len, scopes)))):
        columns.append([scope[place] if place < len(scope) else filler for scope in scopes])
        strides.append([count if place < len(scope) else 0 for count, scope in zip(cells, scopes, strict=True)])
        cells = [stride * sizes[slot] or n for stride, slot, n in zip(strides[-1], columns[-1], cells, strict=True)]
    shape = (len(columns), len(scopes))
    return np.array(columns, np.intp).reshape(shape), np.array(strides, np.int64).reshape(*shape, 1), cells


def _weighted_sum(digits: Array, strides: Array) -> Array:
    digits = digits.astype(strides.dtype, copy=False)
    digits *= strides
    return np.add.reduce(digits, axis=0, dtype=digits.dtype)  # type: ignore[no-any-return]


def joint_codes(columns: Iterable[Array], sizes: Iterable[int], n_rows: int, dtype: Any) -> Array:
    """Each row's place among the joint states of some columns of codes, the last changing fastest."""
    joint = np.zeros(n_rows, dtype)
    for codes, size in zip(columns, sizes, strict=True):
        joint *= size
        joint += codes
    return joint


def cell_blocks(cells: Array, n_cells: int, width: int) -> Iterator[tuple[int, Array]]:
    """Each cell with its rows, in cache-sized blocks. Dense products over these beat one sparse product."""
    order = cells.astype(np.min_scalar_type(n_cells)).argsort(kind="stable")  # a radix sort, on small integers
    ends, step = np.bincount(cells, minlength=n_cells)[:n_cells].cumsum().tolist(), max(BLOCK_CELLS // width, 256)
    for cell, (start, stop) in enumerate(pairwise([0, *ends])):
        for first in range(start, stop, step):
            yield cell, order[first : min(first + step, stop)]


def overlapping(families: Sequence[Collection[T]]) -> Iterator[tuple[list[T], slice]]:
    """Cut the families into runs, each with the union of its members, which is small enough for a dense product."""
    union: dict[T, None] = {}
    start = 0
    for at, family in enumerate(families):
        if union and len(union.keys() | family) > max(32, 4 * len(family)):
            yield list(union), slice(start, at)
            union, start = {}, at
        union.update(dict.fromkeys(family))
    if union:
        yield list(union), slice(start, len(families))


def runs(slots: Slots, sizes: Sequence[int], most: int) -> Iterator[Slots]:
    """Cut the slots into runs whose joint states number at most `most`, or that are one slot."""
    start, cells = 0, 1
    for at, slot in enumerate(slots):
        cells *= sizes[slot]
        if cells > most and at > start:
            yield slots[start:at]
            start, cells = at, sizes[slot]
    yield slots[start:]


def pack(
    scopes: Sequence[Slots], sizes: Sequence[int], apart: Collection[int], most: int
) -> list[tuple[Slots, list[int]]]:
    """Group scopes into unions of at most `most` cells, so that one table serves several.

    Returns each union with the positions of its members. A scope with a slot in `apart` stays alone.
    """
    alone: list[tuple[Slots, list[int]]] = []
    groups: list[tuple[dict[int, None], list[int]]] = []
    cells: list[int] = []
    for position, scope in enumerate(scopes):
        if any(slot in apart for slot in scope):
            alone.append((scope, [position]))
            continue
        best, least = None, math.inf
        for at in range(max(len(groups) - 8, 0), len(groups)):  # a window keeps this linear
            growth = math.prod([sizes[slot] for slot in scope if slot not in groups[at][0]])
            if growth < least and growth * cells[at] <= most:
                best, least = at, growth
        if best is None:
            groups.append((dict.fromkeys(scope), [position]))
            cells.append(math.prod([sizes[slot] for slot in scope]))
        else:
            groups[best][0].update(dict.fromkeys(scope))
            groups[best][1].append(position)
            cells[best] *= int(least)
    return alone + [(tuple(union), members) for union, members in groups]


def packed_cells(n_rows: int) -> int:
    """How large a packed table may be: small beside the rows that it serves, and within a core's cache."""
    return min(n_rows // 16, 1 << 16)


def aligned(table: Array, scope: Sequence[object], axes: Sequence[object]) -> Array:
    """A view of a table whose leading axes are `scope`, laid out to broadcast over `axes`."""
    order = [scope.index(axis) for axis in axes if axis in scope]
    view = table.transpose(*order, *range(len(scope), table.ndim))
    return view[(*(slice(None) if axis in scope else None for axis in axes), ...)]
