"""What a careless CSV import leaves in a column is named here, before it can be modelled."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container

import numpy as np

from pgmkit.data.table import dates_error, is_number
from pgmkit.errors import InvalidValueError, listing, warn
from pgmkit.variable import Array, State, Variable

MANY = 20
_SMALLEST = 1e-140
_GAP_MARKERS = {"", "?", "-", "--", ".", "na", "n/a", "nan", "null", "none", "missing", "unknown"}
_CELL_ERROR = re.compile(r"#(n/a|[a-z/0]+[!?])")
_NUMBER = re.compile(r"[-+\u2212]?[$€£]?(?=[.,]?\d)[\d.,'\s]*(e[-+]?\d+)?[%€]?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([t ]\d\d?:\d\d.*)?"
)
READING = (
    "Read the file again with its gap marker and decimal mark (na_values= and decimal= in pandas, "
    "null_values= and decimal_comma= in Polars), or strip spaces and symbols and convert the column."
)


def check_text(name: str, labels: list[State], n_cells: float) -> None:
    """Question a column that was not declared discrete, given its labels and its number of filled cells."""
    words = {label: word for label in labels if not _is_marker(word := str(label).strip().lower())}
    remedy = f"If each value is a state, pass discrete=[{name!r}]."
    if words and all(map(_DATE.fullmatch, words.values())):
        raise dates_error(name)
    n_numbers = sum(1 for word in words.values() if _NUMBER.fullmatch(word))
    if n_numbers and n_numbers >= 0.9 * len(words) and any(isinstance(label, str) for label in labels):
        odd = [label for label in labels if not _is_plain_number(label)]
        found = f"Column {name!r} holds numbers stored as text, such as {listing((odd or labels)[:3])}."
        if len(labels) > MANY:
            raise InvalidValueError(f"{found} {READING} {remedy}")
        if set(odd).difference(["?", ""]):
            warn(f"{found} They are taken as states. {READING} {remedy}")
    if len(labels) > MANY and len(labels) >= n_cells:
        raise InvalidValueError(
            f"Column {name!r} differs in every row, so it looks like an identifier. Drop it. {remedy}"
        )
    if len(labels) > MANY and len(labels) >= 0.9 * n_cells:
        warn(f"Column {name!r} differs in nearly every row. If it is an identifier, drop it. {remedy}")
    check_spelling(name, labels)


def check_spelling(name: str, labels: list[State]) -> None:
    """Warn of states that look like a gap, or like each other."""
    if {int, bool}.issuperset(map(type, labels)):
        return
    spellings = defaultdict(list)
    for label in labels:
        word = unicodedata.normalize("NFKC", str(label)).strip().casefold()
        spellings[word.removesuffix(".") or word].append(label)
    markers = [
        x for word, group in spellings.items() if word in ("?", "") or _CELL_ERROR.fullmatch(word) for x in group
    ]
    if markers:
        warn(
            f"Column {name!r} has the state {listing(markers)}. If that marks a gap, read the file with "
            f"na_values={markers!r} (null_values= in Polars)."
        )
    if twins := [label for group in spellings.values() if len(group) > 1 for label in group]:
        warn(
            f"Column {name!r} has states that differ only by case, outer spaces, a last full stop or Unicode form: "
            f"{listing(twins)}. They are kept apart; clean the column if they mean the same."
        )


def warn_of_measurement(parent: Variable) -> None:
    """Warn that numbers which were made discrete for a discrete child's sake look like a measurement."""
    warn(
        f"{parent.name!r} has a discrete child, so each of its {len(parent.states):,} values becomes a state with "
        f"few rows. Discretise it or reverse the arc; if they are states, pass discrete=[{parent.name!r}]."
    )


def check_row_counters(names: list[str], values: Array, declared: Container[str]) -> None:
    """Warn of undeclared continuous columns (`values` is columns x rows) that number the rows, in any order."""
    if values.shape[1] <= MANY or not len(values):
        return
    whole = np.flatnonzero(may_be_whole(values))
    head = np.sort(values[whole, :256], axis=1)
    for suspect in whole[may_be_whole(head, 256) & (head[:, 1:] != head[:, :-1]).all(axis=1)] if len(whole) else ():
        filled = values[suspect][~np.isnan(values[suspect])]
        if names[suspect] in declared or len(filled) <= MANY:
            continue
        # Among so many whole numbers so close together, chance would have repeated one.
        span = float(filled.max()) - float(filled.min())
        if span < min(5, len(filled) / MANY) * len(filled) and np.diff(np.sort(filled)).min() >= 1:
            warn(f"Column {names[suspect]!r} counts the rows. If it is an index or an identifier, drop it.")


def check_sizes(names: list[str], values: Array) -> None:
    """Refuse a column (`values` is columns x rows) whose squares would vanish, so that it would seem constant."""
    if values.dtype == np.float64 and values.size:
        sample = np.fmax.reduce(np.abs(values[:, :: values.shape[1] // 32 + 1]), axis=1)
        for suspect in ((sample < _SMALLEST) & (sample > 0)).nonzero()[0]:
            if np.nanmax(np.abs(values[suspect])) < _SMALLEST:
                raise size_error(names[suspect], "small")


def check_peaks(names: list[str], values: Array) -> None:
    """Refuse a column whose squares would overflow, for rows that could not be taken back once they are summed."""
    if values.size and max(float(np.fmax.reduce(values, None)), -float(np.fmin.reduce(values, None))) > 1 / _SMALLEST:
        raise size_error(names[np.nanargmax(np.abs(values)) // values.shape[1]], "large")


def size_error(name: str, fault: str) -> InvalidValueError:
    """The refusal of values that are too large or too small."""
    return InvalidValueError(
        f"The values of {name!r} are too {fault} for floats to hold their squares. Change the column's units, or "
        f"take logarithms, so that the largest in size is between {_SMALLEST:g} and {1 / _SMALLEST:g}."
    )


def may_be_whole(values: Array, n_rows: int = 4) -> Array:
    """For each column (`values` is columns x rows), whether its first few cells have no fraction."""
    return ~np.logical_or.reduce(np.floor(values[:, :n_rows]) < values[:, :n_rows], axis=1)  # type: ignore[no-any-return]


def _is_marker(word: str) -> bool:
    return word in _GAP_MARKERS or bool(_CELL_ERROR.fullmatch(word))


def _is_plain_number(label: State) -> bool:
    return is_number(label) or bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", str(label)))
