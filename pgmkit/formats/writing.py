"""What the writers of other tools' formats share: refusing what would not come back, and numbers as text."""

from itertools import chain

import numpy as np
import orjson

from pgmkit.cpd import LinearGaussianCPD, TabularCPD
from pgmkit.errors import InvalidTypeError, InvalidValueError, listing
from pgmkit.formats.document import MAX_CELLS, MAX_NODES, MAX_PARENTS, MAX_STATES, check_limit
from pgmkit.network import BayesNet, MarkovNet
from pgmkit.variable import Array

_REMEDY = "Save it as .json, which holds everything."
RENAME = "Rename with net.with_names, or save as .json."


def check_loadable(model: object) -> None:
    """Refuse a network that is past the limits of `load`, rather than write a file that nothing opens."""
    if isinstance(model, BayesNet):
        variables = [cpd.variable for cpd in model.cpds]
        scopes = [cpd.discrete_parents for cpd in model.cpds if len(cpd.parents) > MAX_PARENTS]
        cells = sum([cpd.table.size for cpd in model.cpds if isinstance(cpd, TabularCPD)])
    elif isinstance(model, MarkovNet):
        variables, scopes = list(model.variables.values()), [factor.variables[1:] for factor in model.factors]
        cells = sum(factor.table.size for factor in model.factors)
    else:
        return
    if not variables:
        raise InvalidValueError("This network has no variables, so there is nothing to save.")
    check_limit(len(variables), MAX_NODES, "variables")
    check_limit(sum(len(variable.states) for variable in variables), MAX_STATES, "states")
    check_limit(max(map(len, scopes), default=0), MAX_PARENTS, "discrete parents of one variable")
    check_limit(cells, MAX_CELLS, "table cells")


def bayes_net(model: object, format: str, kinds: tuple[type, ...] = (TabularCPD,)) -> BayesNet:
    """The model, if it is a Bayesian network whose CPDs are all of these kinds."""
    if not isinstance(model, BayesNet):
        remedy = "Save its network_, or save it as .json." if hasattr(model, "network_") else _REMEDY
        raise InvalidTypeError(f"{format} cannot hold a {type(model).__name__}. {remedy}")
    for cpd in model.cpds:
        # A subclass may behave otherwise than its parameters say.
        if type(cpd) not in kinds:
            what = "continuous" if type(cpd) is LinearGaussianCPD else f"a {type(cpd).__name__}"
            remedy = "Save it as .json, or in Hugin's format as .net." if what == "continuous" else _REMEDY
            raise InvalidValueError(f"{format} cannot hold {cpd.name!r}, which is {what}. {remedy}")
    return model


def named_net(model: object, format: str, kinds: tuple[type, ...] = (TabularCPD,)) -> BayesNet:
    """As `bayes_net`, for a format that holds the states, and holds them as text."""
    net = bayes_net(model, format, kinds)
    kinds_of_state = set(map(type, chain.from_iterable([cpd.states for cpd in net.cpds])))
    if wrong := {kind for kind in kinds_of_state if not issubclass(kind, str)}:
        retyped = [cpd.name for cpd in net.cpds if wrong.intersection(map(type, cpd.states))]
        raise InvalidValueError(
            f"{format} holds states only as text, and those of {listing(retyped)} are not. "
            "Save net.with_text_states(), or save as .json, which keeps their types."
        )
    return net


def positions(net: BayesNet) -> dict[str, tuple[int, int]]:
    """Each node's x and y, with parents in rows above their children, so that an editor shows no heap."""
    depths, filled, places = dict.fromkeys(net, 0), [0] * len(net), {}
    for name in net.dag.topological_order():
        depth = 0
        for parent in net.dag.parents(name):
            depth = max(depth, depths[parent])
        depths[name] = depth + 1
        places[name] = 20 + 140 * filled[depth], 20 + 100 * depth
        filled[depth] += 1
    return places


def nested_numbers(table: Array) -> str:
    """A table as `[[0.1,0.9],[0.5,0.5]]`, in the fewest digits that lose nothing. `repr` takes 20 times as long."""
    unsigned_zeros = np.add(table, 0.0, order="C")
    return orjson.dumps(unsigned_zeros, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def number_rows(table: Array, between_numbers: str = " ", between_rows: str = "\n") -> str:
    """A table's rows, the last parent changing fastest."""
    rows = nested_numbers(table.reshape(-1, table.shape[-1]))[2:-2]
    return rows.replace("],[", between_rows).replace(",", between_numbers)
