"""Shows cheaply that evidence is possible, by finding states at which no table is zero.

A set of a table's cells is the bits of one integer, so that trying a state costs no NumPy call.
"""

import math
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from pgmkit.inference.model import Model
from pgmkit.variable import Array

_MOST_CELLS = 1 << 12
_MOST_ATTEMPTS = 20


def has_witness(model: Model, factors: Collection[int], evidence: dict[int, int]) -> bool:
    """Whether a greedy search finds these tables' product to be positive somewhere. False proves nothing."""
    allowed: dict[int, int] = {}
    links: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
    for factor in factors:
        if (table := model.tables[factor]).size > _MOST_CELLS:
            return False
        cells = model.positive_cells.get(factor) or model.positive_cells.setdefault(factor, _as_bits(table > 0))
        for v, by_state in zip(model.axes[factor], _cells_by_state(table.shape), strict=True):
            if v in evidence:
                cells &= by_state[evidence[v]]
            else:
                links[v].append((factor, by_state))
        if not cells:
            return False
        allowed[factor] = cells
    order = list(filter(links.__contains__, model.topological))
    for _ in range(_MOST_ATTEMPTS):
        left = dict(allowed)
        stuck = [v for v in order if not _choose(model.sizes[v], links[v], left)]
        if not stuck or len(stuck) > 2 + len(order) / 8:
            break
        order = list(dict.fromkeys(stuck + order))  # those that were left no state get to choose first
    return not stuck


def _choose(n_states: int, links: list[tuple[int, list[int]]], left: dict[int, int]) -> bool:
    """Give a variable the first state that leaves each of its tables a cell, if there is one."""
    for state in range(n_states):
        for factor, by_state in links:
            if not left[factor] & by_state[state]:
                break
        else:
            for factor, by_state in links:
                left[factor] &= by_state[state]
            return True
    return False


@lru_cache(256)
def _cells_by_state(shape: tuple[int, ...]) -> list[list[int]]:
    """For each axis and each of its states, the cells that have that state."""
    everything, found, stride = (1 << math.prod(shape)) - 1, [], 1
    for size in reversed(shape):
        first = everything // ((1 << stride * size) - 1) * ((1 << stride) - 1)  # `stride` ones in every period
        found.append([first << stride * state for state in range(size)])
        stride *= size
    return found[::-1]


def _as_bits(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
