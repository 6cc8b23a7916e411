"""The linear-Gaussian JSON of the bnlearn repository, which pgmpy also reads and writes."""

import sys
from typing import Any

import numpy as np

from pgmkit.cpd import LinearGaussianCPD
from pgmkit.errors import InvalidValueError, listing
from pgmkit.formats import jsontree
from pgmkit.formats.document import Document
from pgmkit.formats.draft import Draft, gaussian
from pgmkit.formats.jsontree import field, items
from pgmkit.formats.writing import RENAME, bayes_net
from pgmkit.network import BayesNet

_INTERCEPT = "(Intercept)"


def read(document: Document) -> BayesNet:
    """The network in such a file."""
    return from_tree(document, jsontree.parse(document))


def from_tree(document: Document, tree: dict[str, Any]) -> BayesNet:
    """The network in such a file, once parsed."""
    if tree.get("type") in ("hybrid", "discrete"):
        raise InvalidValueError(
            f"This is bnlearn's JSON for a {tree['type']} network, and only its linear-Gaussian JSON can be read. "
            "Hugin NET holds both kinds of node."
        )
    draft = Draft(document)
    for name in items(tree, "nodes", str):
        draft.declare(name, None)
    for name, entry in field(tree, "cpds", dict).items():
        owner = f"The CPD of {name!r}"
        # R writes a list of one name as the name.
        lone = field(entry, "parents", object, owner)
        names = [lone] if isinstance(lone, str) else items(entry, "parents", str, owner)
        _, parents, _ = draft.family(name, names)
        coefficients = field(entry, "coefficients", dict, owner)
        if _INTERCEPT in names or set(coefficients) != {_INTERCEPT, *names}:
            raise InvalidValueError(
                f"{owner} needs coefficients for {listing([_INTERCEPT, *names])}, but has {listing(coefficients)}."
            )
        values = [*(coefficients[key] for key in (_INTERCEPT, *names)), field(entry, "variance", object, owner)]
        draft.set_cpd(gaussian(name, parents, np.array([_number(value, owner) for value in values])))
    net = draft.network()
    arcs = {_arc(arc) for arc in field(tree, "arcs", list)}
    if differing := sorted(arcs.symmetric_difference(net.dag.arcs)):
        raise InvalidValueError(f"The arcs and the CPDs' parents disagree on {listing(differing)}.")
    return net


def _number(value: Any, owner: str) -> float:
    number = value[0] if isinstance(value, list) and len(value) == 1 else value
    if type(number) not in (int, float) or not abs(number) <= sys.float_info.max:
        raise InvalidValueError(f"{owner} needs one finite number where it has {value!r:.40}.")
    return float(number)


def _arc(arc: Any) -> tuple[str, ...]:
    ends = [arc.get("from"), arc.get("to")] if isinstance(arc, dict) else arc
    if not isinstance(ends, list) or list(map(type, ends)) != [str, str]:
        raise InvalidValueError(f"An arc must be a pair of names, not {arc!r:.60}.")
    return tuple(ends)


def write(model: object) -> str:
    """A network of continuous nodes."""
    net = bayes_net(model, "Linear-Gaussian JSON", (LinearGaussianCPD,))
    if _INTERCEPT in net:
        raise InvalidValueError(f"Linear-Gaussian JSON cannot hold a name that is its own, {_INTERCEPT!r}. {RENAME}")
    cpds = {}
    for name in net:
        parents, (*weights, variance) = net.dag.parents(name), net[name].parameters.tolist()
        coefficients = {key: [weight] for key, weight in zip((_INTERCEPT, *parents), weights, strict=True)}
        cpds[name] = {"coefficients": coefficients, "variance": [variance], "parents": parents}
    return jsontree.dump({"nodes": list(net), "arcs": net.dag.arcs, "cpds": cpds}) + "\n"
