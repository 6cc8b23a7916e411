"""Hugin's NET language, as Hugin, SamIam, GeNIe, bnlearn and pyAgrum write it. Continuous nodes included."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from pgmkit.cpd import LinearGaussianCPD, TabularCPD
from pgmkit.errors import InvalidValueError, listing, unknown, warn
from pgmkit.formats.aliases import aliased, as_comments, in_comments, restored
from pgmkit.formats.document import QUOTED, Document, excerpt, unquoted
from pgmkit.formats.draft import Draft, Parents, gaussian, numbers
from pgmkit.formats.writing import named_net, nested_numbers, positions
from pgmkit.network import BayesNet
from pgmkit.variable import Array

_GAP = r"\s*+(?:%[^\n]*+\s*+)*+"
_HEAD = re.compile(rf"{_GAP}(?P<head>(?:[^{{}};%]++|%[^\n]*+)*+)(?P<opened>\{{)?")
_ATTRIBUTE = re.compile(
    rf'{_GAP}(?P<start>)(?:(?P<end>\}})|(?P<key>[\w.]++){_GAP}=(?P<value>(?:[^;"%={{}}]++|{QUOTED}|%[^\n]*+)*+);)?',
    re.DOTALL,
)
_NODE = re.compile(r"(?:(?:discrete|(?P<continuous>continuous))\s+)?node\s+(?P<name>[^\s()|]+)")
_POTENTIAL = re.compile(r"potential\s*+\(\s*+(?P<name>[^\s()|]++)\s*+(?:\|(?P<parents>[^()|]*+))?\)")
_UNSUPPORTED = re.compile(r"(?:(?:discrete|continuous)\s+)?(decision|utility|function|class|temporal|instance)\b")
_STATE = re.compile(rf'({QUOTED})|%[^\n]*+|([^\s(),"%]++)', re.DOTALL)
_COMMENT = re.compile(r"%[^\n]*+")
_IDENTIFIER = re.compile(r"[^\W\d]\w*+")
_NUMBER = r"(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_NORMAL = re.compile(r"[\s()]*+(?:normal\s*+\((?P<mean>[^(),]++),(?P<variance>[^(),]++)\))?", re.IGNORECASE)
_TERM = re.compile(
    rf"""(?P<signs>[-+\s]*+)(?:
        (?P<before>{_NUMBER})(?:\s*+\*\s*+(?P<scaled>{_IDENTIFIER.pattern}))?
        | (?P<name>{_IDENTIFIER.pattern})(?:\s*+\*\s*+(?P<after>[-+]?{_NUMBER}))?
    )\s*+(?=[-+]|\Z)""",
    re.VERBOSE,
)
_LEGAL_NAME = re.compile(_IDENTIFIER.pattern, re.ASCII)
_UNSAFE = re.compile(r'["\\%{})]|node |(?:states *=?|potential) *\(|^ *\Z')  # syntax to bnlearn, even between quotes

Attributes = dict[str, re.Match[str]]


def read(document: Document) -> BayesNet:
    """The network in a NET file, its nodes named by their identifiers."""
    draft, potentials = Draft(document), []
    for start, head, attributes in _blocks(document):
        document.at = start
        if node := _NODE.fullmatch(head):
            draft.declare(node["name"], None if node["continuous"] else _states(attributes))
        elif potential := _POTENTIAL.fullmatch(head):
            potentials.append((start, potential, attributes))
        elif head != "net":
            raise InvalidValueError(f"Expected a net, node or potential block, but found {excerpt(head)}.")
    without_data = []
    for document.at, potential, attributes in potentials:
        name = potential["name"]
        variable, parents, n_rows = draft.family(name, (potential["parents"] or "").replace(",", " ").split())
        if "data" in attributes:
            document.at = attributes["data"].start("start")
            data = _COMMENT.sub("", attributes["data"]["value"])
            if variable.states:
                draft.set_table(name, data.replace("(", " ").replace(")", " "))
            else:
                draft.set_cpd(_regressions(name, parents, n_rows, data))
        elif "model_data" in attributes:
            raise InvalidValueError(f"{name!r} has model_data expressions and no data. Generate its table in Hugin.")
        elif variable.states:
            without_data.append(name)
            draft.set_rows(name, np.full((n_rows, len(variable.states)), 1 / len(variable.states)))
        else:
            raise InvalidValueError(f"The potential of the continuous {name!r} has no data.")
    net = restored(draft.network(), in_comments(document.text, "%"))
    if without_data:
        warn(f"The potentials of {listing(without_data)} have no data, which in a NET file means uniform tables.")
    return net


def _blocks(document: Document) -> Iterator[tuple[int, str, Attributes]]:
    """Each `head { key = value; ... }`, with its position."""
    text, position = document.text, 0
    while block := _HEAD.match(text, position):
        document.at = start = block.start("head")
        if start == len(text):
            return
        head = _COMMENT.sub("", block["head"]).strip()
        if feature := _UNSUPPORTED.match(head):
            raise InvalidValueError(f"{excerpt(head)} is a {feature[1]} block. Only plain chance nodes can be read.")
        if not block["opened"]:
            raise InvalidValueError(f"Expected a net, node or potential block, but found {excerpt(text, start)}.")
        attributes: Attributes = {}
        position = block.end()
        while attribute := _ATTRIBUTE.match(text, position):
            document.at, position, key = attribute.start("start"), attribute.end(), attribute["key"]
            if attribute["end"]:
                break
            if not key:
                raise InvalidValueError(f"Expected 'attribute = value;' or '}}', but found {excerpt(text, position)}.")
            if key in attributes and key in ("states", "data"):
                raise InvalidValueError(f"This block gives its {key} twice.")
            attributes[key] = attribute
        yield start, head, attributes


def _states(attributes: Attributes) -> list[str]:
    def listed(key: str) -> list[str]:
        found = _STATE.findall(attributes[key]["value"]) if key in attributes else []
        return [bare or unquoted(string) for string, bare in found if string or bare]

    labels = listed("states")
    if not any(labels) and (values := listed("state_values")):  # Hugin leaves numbered states unlabelled
        return [f"{low} - {high}" for low, high in pairwise(values)] if listed("subtype") == ["interval"] else values
    return labels


def _regressions(name: str, parents: Parents, n_rows: int, data: str) -> LinearGaussianCPD:
    """From one `normal ( mean, variance )` for each configuration of the discrete parents."""
    columns = {parent: at for at, parent in enumerate([p.name for p in parents if not p.states], 1)}
    rows: list[list[float]] = []
    position = 0
    while (normal := _NORMAL.match(data, position)) and normal["mean"] and len(rows) < n_rows:
        variance = numbers(normal["variance"], 1, f"The variance of {name!r}")
        rows.append([*_linear(name, normal["mean"], columns), *variance])
        position = normal.end()
    if len(rows) < n_rows or data[position:].replace(")", "").strip():
        raise InvalidValueError(
            f"{name!r} needs {n_rows:,} of 'normal ( mean, variance )', but after {len(rows):,} has "
            f"{excerpt(data, position)}."
        )
    return gaussian(name, parents, np.array(rows))


def _linear(name: str, mean: str, columns: dict[str, int]) -> list[float]:
    """The intercept and slopes of a sum such as `3 - 0.5 * D`."""
    weights, position = [0.0] * (len(columns) + 1), 0
    while position < len(mean):
        term = _TERM.match(mean, position)
        if not term:
            raise InvalidValueError(f"The mean of {name!r} must be linear in its parents, not {excerpt(mean)}.")
        parent = term["scaled"] or term["name"]
        if parent and parent not in columns:
            raise unknown(repr(name), "continuous parent", parent, columns)
        weight = float(term["before"] or term["after"] or 1)
        weights[columns.get(parent, 0)] += -weight if term["signs"].count("-") % 2 else weight
        position = term.end()
    return weights


def write(model: object) -> str:
    """A discrete, Gaussian or mixed network as NET."""
    original = named_net(model, "NET", (TabularCPD, LinearGaussianCPD))
    net, notes = aliased(original, "NET", _LEGAL_NAME.fullmatch, _is_legal_string)
    places = positions(net)
    top = max([y for _, y in places.values()])  # Hugin's y runs upward
    nodes, potentials = [], []
    cpd: Any
    for name, label, cpd in zip(net, original, net.cpds, strict=True):
        x, y = places[name]
        if cpd.states:
            states = '" "'.join(cpd.states)
            opening, data = f'node {name}\n{{\n  states = ( "{states}" );', _parenthesised(cpd.table)
        else:
            slots = _parenthesised(np.zeros_like(cpd.parameters[..., :1])).replace("(0.0)", "{}")
            opening, data = f"continuous node {name}\n{{", slots.format(*_normals(cpd))
        if label != name and _is_legal_string(label):
            opening += f'\n  label = "{label}";'
        given = " | " + " ".join(net.dag.parents(name)) if cpd.parents else ""
        nodes.append(f"{opening}\n  position = ({x} {top - y});\n}}")
        potentials.append(f"potential ( {name}{given} )\n{{\n  data = {data};\n}}")
    return "\n".join(["net\n{\n}", *nodes, *potentials, *as_comments(notes, "%"), ""])


def _is_legal_string(text: str) -> bool:
    return text.isprintable() and not _UNSAFE.search(text)


def _parenthesised(table: Array) -> str:
    return nested_numbers(table).replace("],", "]\n").replace(",", " ").replace("[", "(").replace("]", ")")


def _normals(cpd: LinearGaussianCPD) -> list[str]:
    entries, names = [], [parent.name for parent in cpd.continuous_parents]
    for intercept, *slopes, variance in cpd.parameters.reshape(-1, len(names) + 2).tolist():
        terms = [f" {'-' if b < 0 else '+'} {abs(b)!r} * {name}" for b, name in zip(slopes, names, strict=True)]
        entries.append(f"normal ( {intercept!r}{''.join(terms)}, {variance!r} )")
    return entries
