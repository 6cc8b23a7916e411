"""The errors and the warning that users can cause. Each error is also its built-in kind."""

import numbers
import os
import sys
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any


class PgmkitError(Exception):
    """The base of every error that a user can cause."""


class InvalidValueError(PgmkitError, ValueError):
    """An argument, or a cell of a table, has a value that cannot be used."""


class InvalidTypeError(PgmkitError, TypeError, ValueError):
    """An argument or a column is of the wrong kind."""


class UnknownNameError(PgmkitError, KeyError, ValueError):
    """A node, column or state does not exist."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class EmptyTableError(InvalidValueError):
    """A table has no row to learn from."""


class CycleError(InvalidValueError):
    """The arcs would form a directed cycle."""


class ImpossibleEvidenceError(InvalidValueError):
    """The evidence has probability zero, so there is no posterior."""


class LimitError(PgmkitError, MemoryError, ValueError):
    """A table, plan or file is over a stated limit."""


class PgmkitWarning(UserWarning):
    """The data can be used, but may not be what was meant."""


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PgmkitWarning, stacklevel=level)


def listing(items: Collection[object], most: int = 12) -> str:
    """Quote the first few items for a message."""
    shown = ", ".join(repr(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(wanted: object, choices: Iterable[object]) -> str:
    """A 'did you mean' sentence, or nothing where no choice is close."""
    import difflib

    by_text = {str(choice).strip().lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(wanted).strip().lower(), by_text, n=1, cutoff=0.7)
    return f" Did you mean {by_text[close[0]]!r}?" if close else ""


def unknown(owner: str, kind: str, wanted: object, choices: Collection[object]) -> UnknownNameError:
    """The error for a name that is not among `choices`."""
    known = f"Its {kind}s are {listing(choices)}." if len(choices) else f"It has no {kind}s."
    return UnknownNameError(f"{owner} has no {kind} {wanted!r}. {known}{suggestion(wanted, choices)}")


def no_label(target: str, n_rows: float) -> InvalidValueError:
    """The refusal of rows that all lack their class."""
    return InvalidValueError(
        f"There is nothing to learn from: {target!r} has no label in these {n_rows:,.0f} rows. "
        "If they are the first of several batches or chunks, start with one that has labels."
    )


def check_number(name: str, value: Any, *, least: float = 0, whole: bool = False) -> None:
    """Refuse an option that is not a finite number of at least `least`."""
    kind = numbers.Integral if whole else numbers.Real
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= float(value) < float("inf"):
        noun = "whole number" if whole else "finite number"
        raise InvalidValueError(f"{name} must be a {noun} of at least {least:g}, not {value!r}.")
