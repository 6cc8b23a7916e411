"""A file's content, and how far a reader has come in it."""

import io
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from pgmkit.errors import InvalidValueError, LimitError

MAX_BYTES = 256 << 20
MAX_CELLS = 1 << 26
MAX_NODES = 500_000
MAX_STATES = 2_000_000
MAX_PARENTS = 60  # an array has at most 64 axes
MAX_DEPTH = 100

QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_ESCAPE = re.compile(r'\\(["\\])')


class Document:
    """A reader keeps `at` up to date, so that any error can be given its line.

    Attributes:
        data: The bytes.
        encoding: The user's choice, if any.
        custom: The user's own classes and learners.
        at: The place being read: a position in `text`, unless the reader replaces `line_of`.
        line_of: From a place to its line number.
    """

    def __init__(self, data: bytes, encoding: str | None, custom: Iterable[object] = ()) -> None:
        self.data, self.encoding, self.custom = data, encoding, custom
        self.at: Any = None
        self.line_of: Callable[[Any], int] | None = None

    @cached_property
    def text(self) -> str:
        """The characters, with plain newlines and no byte-order mark."""
        encoding = self.encoding or "utf-8"
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding).read().removeprefix("\ufeff")
        except (LookupError, TypeError):
            raise InvalidValueError(f"encoding={encoding!r} is not a text encoding that Python knows.") from None
        except ValueError as error:
            self.at, self.line_of = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1, int
            raise InvalidValueError(
                f"This is not {encoding} text. Pass the file's own encoding, such as encoding='latin-1'."
            ) from None

    def place(self) -> str:
        """The line in words, to follow the file's name."""
        if self.at is None:
            return ""
        line = self.line_of(self.at) if self.line_of else self.text.count("\n", 0, self.at) + 1
        return f", line {line}"


def check_limit(count: float, limit: int, what: str) -> None:
    """Refuse more of something than a model file may hold."""
    if count > limit:
        raise LimitError(f"A model file may have at most {limit:,} {what}, and this one has more.")


def unquoted(string: str) -> str:
    """The text of a string of BIF or NET."""
    return _ESCAPE.sub(r"\1", string[1:-1]) if "\\" in string else string[1:-1]


def excerpt(text: str, start: int = 0) -> str:
    """What stands at a position, for a message."""
    shown = text[start : start + 200].strip().partition("\n")[0]
    return repr(shown[:40] + "..." * (len(shown) > 40)) if shown else "nothing"
