"""X and y into a `Dataset`."""

from typing import Any

import numpy as np

from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.data.discretise import Discretise, named_columns
from pgmkit.data.encode import to_labels, used_labels
from pgmkit.data.hygiene import check_spelling
from pgmkit.data.infer import Columns, Typing
from pgmkit.data.table import Labels, Table, Tallies, read_column, split_off
from pgmkit.data.weights import checked_weights
from pgmkit.errors import InvalidValueError, listing, no_label
from pgmkit.variable import State, checked_name, sorted_states


def split_columns(table: Table, y: Any, weights: Any) -> tuple[Table, Any, Any]:
    """The features, labels and weights, where the last two may be given as the names of columns."""
    table, labels = split_off(table, y)
    table, weights = split_off(table, weights)
    return table, labels, weights


def target_name(table: Table, y: Any, target: str | None, dag: DAG | None) -> str:
    """The class node: `target`, else the graph's one node that is no column, else y's name, else "class"."""
    absent = [] if dag is None else sorted(set(dag).difference(table.names))
    name = absent[0] if len(absent) == 1 else y if isinstance(y, str) else getattr(y, "name", None)
    name = checked_name(target) if target is not None else name if isinstance(name, str) and name else "class"
    if name in table.names:
        raise InvalidValueError(
            f"X has a column named {name!r}, as the class is. Drop that column if it is the class, "
            "or give the class another name with target=."
        )
    if dag is not None and name not in dag:
        raise InvalidValueError(
            f"The graph has no node for the class {name!r}; its nodes that are not columns of X are "
            f"[{listing(absent)}]. Add the class to the graph, or name it with target=."
        )
    return name


def class_column(y: Any, name: str, n_rows: int) -> Labels:
    """The labels, refused unless they are one class a row."""
    if y is None or isinstance(y, str):
        raise InvalidValueError(
            f"A classifier requires y to be passed, but the target y is {y!r}. Give one label a row."
        )
    if not isinstance(y, Labels) and (isinstance(y, list | tuple) or not hasattr(y, "__len__")):
        y = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if len(getattr(y, "shape", ())) == 2:
        from sklearn.utils.validation import column_or_1d

        if y.shape[1] != 1:
            raise InvalidValueError(f"y must have one label a row, but has shape {y.shape}.")
        y = column_or_1d(np.asarray(y), warn=True)
    column = to_labels(name, read_column(name, y))
    if len(column.codes) != n_rows:
        raise InvalidValueError(f"X has {n_rows} rows, but y has {len(column.codes)} labels.")
    if not column.categorical:
        if any(isinstance(label, float) for label in column.labels):
            raise InvalidValueError(
                "Unknown label type: y is continuous, but a classifier needs classes. "
                "For regression, fit a BayesNet and call its predict."
            )
        check_spelling(name, column.labels)
    return column


def check_width(table: Table) -> None:
    """Refuse a table without columns."""
    if not table.names:
        raise InvalidValueError(f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required.")


def feature_types(names: tuple[str, ...], discrete: Columns, continuous: Columns, discretise: Discretise) -> Typing:
    """What the options declare about the features. A column that `discretise` names is continuous."""
    typing = Typing.of(names, discrete, continuous)
    real = {*typing.continuous, *named_columns(discretise, names)}
    return Typing({name: None for name in names if name not in real} if discrete is True else typing.discrete, real)


def training_data(
    table: Table, labels: Labels, target: str, weights: Any, typing: Typing, expected: tuple[State, ...] = ()
) -> Dataset:
    """The features and, last, the class, whose states are the labels that have weight or are `expected`."""
    check_width(table)
    weights = checked_weights(weights, table.n_rows)
    classes = used_labels(labels if weights is None else labels._replace(codes=labels.codes[weights > 0]))
    if not classes and not expected:
        unquestioned = [name for name in table.names if not isinstance(table.column(name), Tallies)]
        Dataset(table, weights=weights, discrete=unquestioned)  # raises if it is just empty
        raise no_label(target, table.n_rows)
    known = {*classes, *expected}
    if len({isinstance(label, str) for label in known}) > len({isinstance(label, str) for label in classes or known}):
        raise InvalidValueError(
            f"classes has {listing(expected)}, but y has labels of another type: {listing(classes)}."
        )
    in_order = labels.declared and known.issubset(labels.labels)
    states = [label for label in labels.labels if label in known] if in_order else sorted_states(known)
    table, discrete = table.with_column(target, labels), {**typing.discrete, target: states}
    return Dataset(table, weights=weights, discrete=discrete, continuous=typing.continuous, dag=typing.dag)
