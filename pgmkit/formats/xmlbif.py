"""XMLBIF. Versions 0.2 and 0.3 are read, and 0.3 is written."""

from typing import Any
from xml.etree.ElementTree import Element

from pgmkit.errors import InvalidValueError, listing
from pgmkit.formats.document import Document
from pgmkit.formats.draft import Draft
from pgmkit.formats.markup import PROLOGUE, UNWRITABLE, escaped, only, parse, text_of
from pgmkit.formats.writing import RENAME, named_net, number_rows
from pgmkit.network import BayesNet

_CHILDREN = {
    "network": {"property", "name", "variable", "definition", "probability"},
    "variable": {"property", "name", "type", "outcome", "value", "observed"},
    "definition": {"property", "for", "given", "table"},
    "probability": {"property", "for", "given", "table"},  # version 0.2's, whose child changes slowest
}


def read(document: Document) -> BayesNet:
    """The network in an XMLBIF file."""
    network, draft = only(parse(document, "bif"), "network"), Draft(document)
    for variable in network.findall("variable"):
        document.at = variable
        name = text_of(only(variable, "name"))
        kinds = [value for key, value in variable.items() if key.lower() == "type"]
        for kind in (*kinds, *map(text_of, variable.findall("type"))):
            if kind.lower() not in ("nature", "chance", "discrete"):
                raise InvalidValueError(f"{name!r} is a {kind} node. Only discrete chance nodes can be read.")
        _check_children(document, variable)
        draft.declare(name, [text_of(child) for child in variable if child.tag in ("outcome", "value")])
    _check_children(document, network)
    for definition in network.findall("definition") + network.findall("probability"):
        document.at = definition
        _check_children(document, definition)
        name, table = text_of(only(definition, "for")), only(definition, "table")
        draft.family(name, list(map(text_of, definition.findall("given"))))
        document.at = table
        draft.set_table(name, text_of(table), child_slowest=definition.tag == "probability")
    return draft.network()


def _check_children(document: Document, element: Element) -> None:
    known = _CHILDREN[element.tag]
    for child in element:
        if child.tag not in known:
            document.at = child
            raise InvalidValueError(f"<{child.tag}> cannot be read inside <{element.tag}>.")


def write(model: object) -> str:
    """A discrete network as XMLBIF 0.3, with no DTD or namespace, since each defeats some reader."""
    net = named_net(model, "XMLBIF")
    texts = dict.fromkeys([*net, *[state for cpd in net.cpds for state in cpd.states]])
    if wrong := [text for text in texts if text != text.strip() or UNWRITABLE.search(text)]:
        raise InvalidValueError(
            f"XMLBIF cannot hold a name with outer spaces or control characters: {listing(wrong)}. {RENAME}"
        )
    spelled = {text: escaped(text) for text in texts}
    variables, definitions = [], []
    cpd: Any
    for cpd in net.cpds:
        name = spelled[cpd.name]
        outcomes = "".join([f"  <OUTCOME>{spelled[state]}</OUTCOME>\n" for state in cpd.states])
        given = "".join([f"  <GIVEN>{spelled[parent.name]}</GIVEN>\n" for parent in cpd.parents])
        table = f"  <TABLE>{number_rows(cpd.table)}</TABLE>\n"
        variables.append(f'<VARIABLE TYPE="nature">\n  <NAME>{name}</NAME>\n{outcomes}</VARIABLE>')
        definitions.append(f"<DEFINITION>\n  <FOR>{name}</FOR>\n{given}{table}</DEFINITION>")
    opening = [PROLOGUE, '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>unknown</NAME>"]
    return "\n".join([*opening, *variables, *definitions, "</NETWORK>", "</BIF>", ""])
