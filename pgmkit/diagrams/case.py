"""The evidence that a diagram shows. A classifier reads it as in `predict_proba`, so a number finds its interval."""

from typing import Any

from pgmkit.data import Dataset
from pgmkit.data.encode import to_labels, used_labels
from pgmkit.data.table import read_table
from pgmkit.diagrams.subject import Subject
from pgmkit.errors import InvalidValueError
from pgmkit.variable import is_gap


def evidence_of(subject: Subject, given: Any) -> tuple[Any, dict[str, Any]]:
    """The evidence as the network knows it, and the values of the features that a classifier leaves unconnected."""
    if subject.classifier is None or given is None:
        return given, {}
    features = subject.classifier._fitted().features
    by_name = hasattr(given, "items") and not hasattr(given, "columns")
    by_name = by_name and all(isinstance(name, str) for name, _ in given.items())
    if features.counts and not by_name:
        return {features.counts: _read(subject, given).column(features.counts)[0]}, {}
    stated, names = dict(given.items()) if by_name else _cells(subject, given), set(features.names)
    raw = {name: value for name, value in stated.items() if name in names and not _is_label(subject, name, value)}
    evidence = {name: value for name, value in stated.items() if name not in raw}
    if not raw:
        return evidence, {}
    data = _read(subject, dict.fromkeys(features.names, 0 if features.counts else None) | raw)
    for name, variable in data.variables.items():
        if name in subject.variables and (variable.terms or name in raw) and not data.missing(name)[0]:
            cell = data.column(name)[0]
            evidence[name] = variable.states[cell] if variable.discrete else cell
    unread = [name for name in raw if name in subject.variables and name not in data.variables]
    return evidence, {name: raw[name] for name in unread if not is_gap(raw[name])}


def _is_label(subject: Subject, name: str, value: Any) -> bool:
    """Whether a value is already one of the network's states, such as an interval's label."""
    return isinstance(value, str) and name in subject.variables and value in subject.variables[name].positions


def _cells(subject: Subject, row: Any) -> dict[str, Any]:
    """A list, an array or a table of one row, by feature."""
    from pgmkit.classify.explain import as_table

    features = subject.classifier._fitted().features
    table = features.matched(read_table(as_table(row)), type(subject.classifier).__name__)
    _check_one(table.n_rows)
    names = set(features.names)
    columns = {name: table.read(at) for at, name in enumerate(table.names) if name in names}
    return {name: next(iter(used_labels(to_labels(name, column))), None) for name, column in columns.items()}


def _read(subject: Subject, row: Any) -> Dataset:
    """One row as the drawn member sees it."""
    from pgmkit.classify.explain import as_table

    data: Dataset = subject.classifier._members(subject.classifier._encode(as_table(row)))[subject.member].data
    _check_one(len(data))
    return data


def _check_one(n_rows: int) -> None:
    if n_rows != 1:
        raise InvalidValueError(f"A diagram shows one case, but given has {n_rows:,} rows. Pick one.")
