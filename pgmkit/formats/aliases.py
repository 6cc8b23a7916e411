"""Names that a format cannot spell. Other programs get a legal alias, and a note in the file keeps the original."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from itertools import zip_longest

from pgmkit.errors import InvalidValueError, listing, warn
from pgmkit.formats.document import excerpt
from pgmkit.network import BayesNet
from pgmkit.variable import Variable

MARK = "pgmkit"
_LONGEST = 64
# Without these, '<5' and '>5', or '-1' and '1', would look alike.
_WORDS = {
    "<=": "le",
    ">=": "ge",
    "\u2264": "le",
    "\u2265": "ge",
    "<": "lt",
    ">": "gt",
    "+": "plus",
    "-": "minus",
    "%": "percent",
    ",": "to",
}
_PIECE = re.compile(r"\w+|[<>]=?|[+%\u2264\u2265]|(?<!\w)-(?=\S)|,(?=[^,]{1,30}[)\]]\Z)")

Rule = Callable[[str], object]  # whether a text is legal


def aliased(net: BayesNet, format: str, legal_name: Rule, legal_state: Rule) -> tuple[BayesNet, dict[str, str]]:
    """The network with legal names and states, and each changed node's note: `[alias, name, {alias: state}]`."""
    names = _aliases(net.dag.nodes, legal_name)
    state_lists = {cpd.states for cpd in net.cpds}
    if not names and all(map(legal_state, set().union(*state_lists))):
        return net, {}
    by_list = {states: _aliases(states, legal_state) for states in state_lists}
    variables, notes, changes = {}, {}, dict(names)
    for cpd in net.cpds:
        if (states := by_list[cpd.states]) or cpd.name in names:
            alias = names.get(cpd.name, cpd.name)
            variables[cpd.name] = _renamed(cpd.variable, alias, states)
            notes[alias] = json.dumps([alias, cpd.name, {new: old for old, new in states.items()}])
            changes |= states
    warn(
        f"{format} cannot spell {listing(changes, 3)}, so other programs will show {listing(changes.values(), 3)}. "
        "pgmkit loads the originals."
    )
    return BayesNet(cpd.with_variables(variables) for cpd in net.cpds), notes


def restored(net: BayesNet, notes: Iterable[str], owners: Iterable[str] = ()) -> BayesNet:
    """The inverse of `aliased`. What was renamed in another program since then keeps its new name.

    `owners` are the nodes that hold the notes, if the format says.
    """
    variables = {}
    for note, owner in zip_longest(notes, owners):
        try:
            alias, name, states = json.loads(note)
            if owner not in (None, alias):
                alias = name = owner
            if alias in net:
                variables[alias] = _renamed(net[alias].variable, name, states)
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise InvalidValueError(
                f"The note of original names {excerpt(note)} does not fit its node. Mend it or delete it."
            ) from None
    return BayesNet(cpd.with_variables(variables) for cpd in net.cpds) if variables else net


def as_comments(notes: dict[str, str], opening: str) -> list[str]:
    """Notes as lines that begin with a format's sign for a comment."""
    return [f"{opening} {MARK}: {note}" for note in notes.values()]


def in_comments(text: str, opening: str) -> list[str]:
    """The inverse of `as_comments`."""
    return re.findall(rf"{opening} {MARK}: (\[.*)", text) if MARK in text else []


def _renamed(variable: Variable, name: str, states: dict[str, str]) -> Variable:
    return Variable(name, [states.get(state, state) for state in variable.states] or None)


def _aliases(texts: Collection[str], legal: Rule) -> dict[str, str]:
    """An identifier for each illegal text, unlike every other."""
    aliases, taken, uses = {}, set(texts), Counter[str]()
    for text in [text for text in texts if not legal(text)]:
        alias = stem = _identifier(text, legal)
        while alias in taken:
            uses[stem] += 1
            alias = f"{stem}_{uses[stem] + 1}"
        taken.add(alias)
        aliases[text] = alias
    return aliases


def _identifier(text: str, legal: Rule) -> str:
    words = "_".join([_WORDS.get(piece, piece) for piece in _PIECE.findall(text)])[:_LONGEST]
    if not legal("x" + words):  # drop the accents, and then whatever is not ASCII
        words = re.sub(r"\W", "", unicodedata.normalize("NFKD", words), flags=re.ASCII)[:_LONGEST]
    return words if words[:1].isalpha() else "x" + words
