"""One table layout, for a terminal and for a notebook."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

MOST_ROWS = 60


class Layout(NamedTuple):
    """What to print. `rows` may be lazy, since only the first few are read."""

    title: str
    header: Sequence[object]
    rows: Iterable[Sequence[object]]
    n_rows: int


class Printable(ABC):
    """Prints as a table, given `_layout`."""

    __slots__ = ()

    @abstractmethod
    def _layout(self) -> Layout: ...

    def _formatted(self) -> tuple[str, list[list[str]], str]:
        title, header, rows, n_rows = self._layout()
        cells = [[str(cell) for cell in header]]
        for row in islice(rows, MOST_ROWS):
            cells.append([f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row])
        return title, cells, f"... {n_rows - MOST_ROWS:,} more rows" if n_rows > MOST_ROWS else ""

    def __repr__(self) -> str:
        title, cells, rest = self._formatted()
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
            for row in cells
        ]
        return "\n".join(line.rstrip() for line in [title, *lines, rest] if line)

    def _repr_html_(self) -> str:
        import html

        title, (header, *rows), rest = self._formatted()

        def line(tag: str, row: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

        body = "".join(line("td", row) for row in rows)
        # The classes stop a notebook from typesetting names that hold dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(title)}</caption>'
            f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>{rest}"
        )


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
