"""GeNIe's XDSL: table, deterministic and noisy-MAX nodes."""

import re
from xml.etree.ElementTree import Element

import numpy as np

from pgmkit.cpd import noisy_max
from pgmkit.cpd.tabular import checked_rows
from pgmkit.errors import InvalidValueError, listing
from pgmkit.formats.aliases import MARK, aliased, restored
from pgmkit.formats.document import Document
from pgmkit.formats.draft import ROUNDING, Draft, Parents, numbers
from pgmkit.formats.markup import PROLOGUE, UNWRITABLE, escaped, only, parse, text_of
from pgmkit.formats.writing import named_net, number_rows, positions
from pgmkit.network import BayesNet
from pgmkit.variable import Array, Variable

# A letter, then letters, digits and '_'. To GeNIe, anything past ASCII is a letter.
_GENIE_ID = re.compile(r"(?![0-9_])[^\s\x00-/:-@\[-^`{-\x9f\ud800-\udfff\ufffe\uffff]+")
_LOOK = '<interior color="ffffff" /><outline color="000000" /><font color="000000" name="Arial" size="8" />'
_CONTENT = {"cpt": "probabilities", "deterministic": "resultingstates", "noisymax": "parameters"}


def read(document: Document) -> BayesNet:
    """The network in an XDSL file, its nodes named by their ids."""
    nodes, draft = only(parse(document, "smile"), "nodes"), Draft(document)
    for node in nodes:
        document.at = node
        if node.tag not in _CONTENT:
            raise InvalidValueError(
                f"{node.get('id', '')!r} is a <{node.tag}> node. "
                "Only <cpt>, <deterministic> and <noisymax> nodes can be read."
            )
        if node.get("dynamic") is not None:
            raise InvalidValueError(f"{_id(node)!r} is part of a dynamic network. Unroll it in GeNIe first.")
        draft.declare(_id(node), list(map(_id, node.findall("state"))))
    for node in nodes:
        document.at = node
        parent_names = text_of(only(node, "parents")).split() if node.findall("parents") else []
        variable, parents, n_rows = draft.family(_id(node), parent_names)
        document.at = only(node, _CONTENT[node.tag])
        content = text_of(document.at)
        if node.tag == "cpt":
            draft.set_table(variable.name, content)
        elif node.tag == "deterministic":
            draft.set_rows(variable.name, _deterministic(variable, content.split(), n_rows))
        else:
            strengths = text_of(only(node, "strengths")) if parents else ""
            draft.set_rows(variable.name, _noisy_max(variable, parents, strengths, content))
    notes = {_id(node): text_of(note) for node in nodes for note in node.iter("property") if note.get("id") == MARK}
    return restored(draft.network(), notes.values(), notes)


def _id(element: Element) -> str:
    if (found := element.get("id")) is None:
        raise InvalidValueError(f"<{element.tag}> needs an id.")
    return found


def _deterministic(variable: Variable, results: list[str], n_rows: int) -> Array:
    if len(results) != n_rows:
        raise InvalidValueError(f"{variable.name!r} has {len(results):,} resulting states, but needs {n_rows:,}.")
    rows = np.zeros((n_rows, len(variable.states)))
    rows[np.arange(n_rows), list(map(variable.index, results))] = 1
    return rows


def _noisy_max(variable: Variable, parents: Parents, strengths: str, parameters: str) -> Array:
    name, width, n_effects = variable.name, len(variable.states), sum(len(parent.states) for parent in parents)
    what = f"The <parameters> of {name!r}"
    rows = numbers(parameters, (n_effects + 1) * width, what).reshape(-1, width)
    # GeNIe's last state is 'absent', where ours is the first.
    effect_rows = iter(checked_rows(what, rows, (), ROUNDING)[:, ::-1])
    order = iter(numbers(strengths, n_effects, f"The <strengths> of {name!r}").tolist())
    effects = {}
    for parent in parents:
        codes = [next(order) for _ in parent.states]
        if sorted(codes) != list(range(len(codes))):
            raise InvalidValueError(f"The <strengths> of {name!r} must list each state of {parent.name!r} once.")
        effects[parent.name] = {parent.states[int(code)]: next(effect_rows) for code in codes}
    cpd = noisy_max(name, variable.states[::-1], effects, parents, leak=next(effect_rows))
    return cpd.table[..., ::-1].reshape(-1, width)


def write(model: object) -> str:
    """A discrete network as XDSL, every node a table."""
    original = named_net(model, "XDSL")
    if constant := [cpd.name for cpd in original.cpds if len(cpd.states) < 2]:
        raise InvalidValueError(
            f"XDSL cannot hold a node with only one state: {listing(constant)}. "
            "Leave it out or declare a second state, or save as .json."
        )
    net, notes = aliased(original, "XDSL", _GENIE_ID.fullmatch, _GENIE_ID.fullmatch)
    position = {name: number for number, name in enumerate(net)}
    parents_first = all(position[parent] < position[child] for parent, child in net.dag.arcs)
    lines = [PROLOGUE, '<smile version="1.0" id="unknown" numsamples="10000">', "  <nodes>"]
    for name in net if parents_first else net.dag.topological_order():
        cpd = net[name]
        lines += [f'    <cpt id="{name}">', *['      <state id="' + state + '" />' for state in cpd.states]]
        if cpd.parents:
            lines.append(f"      <parents>{' '.join(cpd.scope[:-1])}</parents>")
        lines.append(f"      <probabilities>{number_rows(cpd.table, between_rows=' ')}</probabilities>")
        if name in notes:  # a user property, unlike a comment, is part of the model in GeNIe
            lines.append(f'      <property id="{MARK}">{escaped(notes[name])}</property>')
        lines.append("    </cpt>")
    # pyAgrum cannot read a file without the layout.
    lines += ["  </nodes>", "  <extensions>", '    <genie version="1.0" app="pgmkit" name="unknown">']
    places = positions(net)
    for name, label in zip(net, original, strict=True):
        x, y = places[name]
        lines.append(
            f'      <node id="{name}"><name>{escaped(UNWRITABLE.sub(" ", label))}</name>{_LOOK}'
            f"<position>{x} {y} {x + 110} {y + 45}</position></node>"
        )
    return "\n".join([*lines, "    </genie>", "  </extensions>", "</smile>", ""])
