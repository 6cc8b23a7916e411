"""The arguments of fitting and updating, checked and turned into rows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pgmkit.cpd import CPD, LinearGaussianCPD, MultinomialCPD, TabularCPD
from pgmkit.dag import DAG
from pgmkit.data import Dataset
from pgmkit.data.dataset import as_source
from pgmkit.data.infer import Columns
from pgmkit.data.table import Labels, Table, is_chunks, is_dask, read_table, split_off
from pgmkit.data.weights import weighted_rows
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing, suggestion
from pgmkit.fit.em import EM
from pgmkit.network.frames import encode_table


def checked_method(method: Any) -> EM | None:
    """The `method` argument of a fit."""
    if method is not None and not isinstance(method, EM):
        raise InvalidTypeError(f"method must be None or pgmkit.EM(), not {method!r}.")
    return method


def declared_nodes(dag: DAG, discrete: Any) -> dict[str, bool]:
    """The nodes that `discrete=` names, each with whether its states are given."""
    if isinstance(discrete, Mapping):
        return {name: states is not None for name, states in discrete.items()}
    if discrete is True:
        return dict.fromkeys(dag, False)
    listed = discrete if isinstance(discrete, Collection) and not isinstance(discrete, str) else [discrete]
    return {name: False for name in listed if name in dag}


def kinds_of(start: Any) -> dict[str, type[CPD]]:
    """The users' own kinds of CPD in EM's start, if there is one."""
    usual = (TabularCPD, LinearGaussianCPD, MultinomialCPD)
    return {cpd.name: type(cpd) for cpd in getattr(start, "cpds", ()) if type(cpd) not in usual}


def with_weights(data: Any, weights: Any) -> tuple[Table, Any]:
    """A table and its weights: a Dataset's own, a named column, or those given."""
    if isinstance(data, Dataset):
        as_source(data, weights)
        return data.to_table(), data.weights
    return split_off(read_table(data), weights)


def em_rows(method: Any, dag: DAG, data: Any, weights: Any, discrete: Columns, continuous: Columns) -> Dataset:
    """The rows for EM: typed as its start has them, else as for any fit."""
    if is_dask(data) or is_chunks(data):
        raise InvalidTypeError("EM reads the rows many times, so it needs one table in memory, not chunks or Dask.")
    table, weights = with_weights(data, weights)
    if method.start is not None:
        if discrete is not None or continuous is not None:
            raise InvalidValueError("start= fixes the types, so leave out discrete= and continuous=.")
        table, weights = weighted_rows(table, weights)
        rows = encode_table(method.start.model, table)
        if not (rows := Dataset.encoded(rows.schema, rows.cells, weights).without_empty_rows()).n_rows:
            raise InvalidValueError("The table has no value for any of the network's nodes.")
        return rows
    latent = [variable.name for variable in method.latent_variables(dag)]
    if clash := [name for name in latent if name in table.names]:
        raise InvalidValueError(f"{listing(clash)} is a column of the data, so it is not latent.")
    if absent := [name for name in dag if name not in table.names and name not in latent]:
        raise InvalidValueError(
            f"The data has no column {listing(absent)}. If it is latent, give its number of states, "
            f"as in EM(latent={{{absent[0]!r}: 2}}).{suggestion(absent[0], table.names)}"
        )
    for variable in method.latent_variables(dag):  # as columns of gaps, so that their parents are typed as usual
        gaps = Labels(np.full(table.n_rows, -1, np.int8), list(variable.states), declared=True, categorical=True)
        table = table.with_column(variable.name, gaps)
    rows = Dataset(table, weights=weights, discrete=discrete, continuous=continuous, dag=dag)
    rows = rows.select(set(dag).difference(latent)).for_gaussians()
    check_filled([name for name in rows.schema.continuous if rows.missing(name).all()])
    return rows


def check_filled(empty: list[str]) -> None:
    """Refuse columns that have neither a value nor declared states."""
    if empty:
        raise InvalidValueError(
            f"There are no values in {listing(empty)}. Drop the node, or give its states with "
            f"discrete={{{empty[0]!r}: [...]}}."
        )
