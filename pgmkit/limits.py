"""The memory limit, and the size of the blocks in which rows are processed."""

from collections.abc import Iterator

import numpy as np

from pgmkit.errors import LimitError, check_number

BLOCK_CELLS = 1 << 16  # a few float arrays of this size stay in a core's cache
_limit = 2 << 30

# glibc hands freed memory back to the system until it has seen one large block freed. Until then each block of
# rows faults its pages in again, which can triple the time. This array is never touched, so it costs nothing.
np.empty(1 << 24, np.uint8)


def get_memory_limit() -> int:
    """The most bytes that one table or one inference plan may take. It starts at 2 GiB."""
    return _limit


def set_memory_limit(n_bytes: float) -> None:
    """Set the memory limit for this process."""
    global _limit
    check_number("The memory limit", n_bytes, least=1)
    _limit = int(n_bytes)


def fits(cells: float) -> bool:
    """Whether this many floats are within the limit."""
    return 8 * cells <= _limit


def check_cells(cells: float, what: str, remedy: str) -> None:
    """Refuse, before anything is allocated, a number of floats that is over the limit."""
    if not fits(cells):
        raise LimitError(
            f"{what} needs at least {_in_units(8 * cells)}, over the memory limit of {_in_units(_limit)}. "
            f"{remedy} To raise the limit, call pgmkit.set_memory_limit."
        )


def row_blocks(n_rows: int, cells_per_row: float, least: int = 256, held: float = 0) -> Iterator[slice]:
    """Cut the rows into cache-sized blocks, but of `least` rows where memory allows, so that calls pay.

    `held` is the cells that a row keeps alive in all, where that is more than its widest array.
    """
    if 0 < n_rows * max(cells_per_row, held, 1) <= min(BLOCK_CELLS, _limit // 8):
        return iter([slice(0, n_rows)])
    room = min(128 * BLOCK_CELLS, _limit // 8) / max(cells_per_row, held, 1)
    step = max(int(min(max(BLOCK_CELLS / max(cells_per_row, 1), least), room)), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def _in_units(n_bytes: float) -> str:
    size = float(min(n_bytes, 1e300))
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"
