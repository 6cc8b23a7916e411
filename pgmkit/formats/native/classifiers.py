"""Fitted classifiers: their options, the columns that they read, and their networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgmkit.classify import BayesForestClassifier, BayesNetClassifier, Discretisation
from pgmkit.classify.ensemble import Ensemble
from pgmkit.classify.features import Features
from pgmkit.classify.fitted import Fitted
from pgmkit.classify.forest.pool import Pool
from pgmkit.errors import InvalidTypeError, InvalidValueError
from pgmkit.formats.jsontree import field, items, nth, quantity
from pgmkit.formats.native.networks import read_networks, write_networks
from pgmkit.formats.native.statistics import read_summary, write_summary
from pgmkit.formats.native.values import Decoder, Encoder, Tree, built
from pgmkit.network import BayesNet
from pgmkit.variable import Variable

_CLASSIFIERS = {"BayesNetClassifier": BayesNetClassifier, "BayesForestClassifier": BayesForestClassifier}
_CLASS_TYPES = {np.dtype(code).name: code for code in "bhiqBHIQefd"} | {"str": "U"}


def write(classifier: Any, encoder: Encoder) -> Tree:
    """The members of a fitted classifier."""
    kind = type(classifier).__name__
    if _CLASSIFIERS.get(kind) is not type(classifier):
        raise InvalidTypeError(
            f"Only networks and pgmkit's own classifiers can be saved, not a {kind}. "
            "Save the pgmkit classifier or the networks inside it, or pickle it."
        )
    features, dtype = classifier._fitted().features, classifier.classes_.dtype
    tree = {
        "model": kind,
        "options": {key: encoder.value(value, key) for key, value in classifier.get_params(deep=False).items()},
        "target": classifier.target_,
        "class_type": "str" if dtype.kind == "U" else dtype.name if dtype.name in _CLASS_TYPES else None,
        "features": _write_features(features),
        "networks": write_networks(classifier.networks_, encoder),
    }
    if isinstance(classifier, BayesForestClassifier):
        tree["pool"] = _write_pool(classifier, encoder)
    elif classifier.statistics_ is not None:
        tree["statistics"] = write_summary(classifier.statistics_, encoder, _variables(classifier.networks_))
    return tree


def read(kind: str, tree: Tree, decoder: Decoder) -> Any:
    """The inverse of `write`."""
    if kind not in _CLASSIFIERS:
        raise InvalidValueError(f"The model {kind!r} is not known. If a newer pgmkit wrote the file, upgrade.")
    options = {key: decoder.value(value) for key, value in field(tree, "options", dict).items()}
    classifier: Any = built("The options", lambda: _CLASSIFIERS[kind](**options))
    networks, target = read_networks(items(tree, "networks", dict), decoder), field(tree, "target", str)
    classes = {net[target].variable for net in networks}
    if len(classes) != 1 or not (variable := classes.pop()).states:
        raise InvalidValueError(f"A classifier needs networks that agree on the states of {target!r}.")
    labels = np.empty(0, _CLASS_TYPES.get(str(tree.get("class_type")), "O"))
    if isinstance(classifier, BayesForestClassifier):
        pool = _read_pool(field(tree, "pool", dict), target, networks, decoder)
        inputs = list(map(decoder.variable, items(tree["pool"], "inputs", dict, "The pool")))
        features = _read_features(field(tree, "features", dict), inputs)
        return classifier._install(built("The classes", Fitted, features, variable, pool, labels))
    features, summary = _read_features(field(tree, "features", dict)), None
    if "statistics" in tree:
        summary = read_summary(field(tree, "statistics", dict), decoder, _variables(networks))
    return classifier._install(built("The classifier", Ensemble(target, networks, summary).fitted, features, labels))


def _variables(networks: Sequence[BayesNet]) -> dict[str, Variable]:
    return {cpd.name: cpd.variable for cpd in networks[0].cpds}


def _write_features(features: Features) -> Tree:
    return {
        "columns": list(features.names),
        "named": features.named,
        "discretisation": _write_cuts(features.discretisation),
        "counts_node": features.counts,
    }


def _read_features(tree: Tree, variables: Sequence[Variable] = ()) -> Features:
    owner = "The features"
    names = tuple(items(tree, "columns", str, owner))
    counts = None if tree.get("counts_node") is None else field(tree, "counts_node", str, owner)
    cuts = _read_cuts(field(tree, "discretisation", dict, owner))
    return Features(names, field(tree, "named", bool, owner), variables, names, cuts, counts)


def _write_cuts(discretisation: Discretisation) -> Tree:
    cuts = {name: list(map(float, points)) for name, points in discretisation.cuts.items()}
    return {"cuts": cuts, "gap_states": list(discretisation.gap_states)}


def _read_cuts(tree: Tree) -> Discretisation:
    owner = "A discretisation"
    return built(owner, Discretisation, field(tree, "cuts", dict, owner), items(tree, "gap_states", str, owner))


def _write_pool(forest: BayesForestClassifier, encoder: Encoder) -> Tree:
    distinct = {id(cuts): cuts for cuts in forest.discretisations_}
    numbers = {key: number for number, key in enumerate(distinct)}
    return {
        "inputs": list(map(encoder.variable, forest._fitted().features.variables)),
        "weights": forest.weights_.tolist(),
        "temperature": float(forest.temperature_),
        "discretisations": list(map(_write_cuts, distinct.values())),
        "sees": [numbers[id(cuts)] for cuts in forest.discretisations_],
    }


def _read_pool(tree: Tree, target: str, networks: Sequence[BayesNet], decoder: Decoder) -> Pool:
    owner = "The pool"
    distinct = list(map(_read_cuts, items(tree, "discretisations", dict, owner)))
    seen = [nth(distinct, number, "discretisation") for number in items(tree, "sees", int, owner)]
    weights = decoder.array(tree, "weights", [len(networks)], owner).tolist()
    temperature = quantity(tree, "temperature", owner)
    if len(seen) != len(networks) or not temperature:
        raise InvalidValueError(f"{owner} needs a discretisation for each network, and a positive temperature.")
    return Pool(target, networks, seen, weights, temperature)
