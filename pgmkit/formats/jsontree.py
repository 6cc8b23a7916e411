"""Strict JSON in and out, and taking typed fields from it."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

from pgmkit.errors import InvalidValueError, PgmkitError
from pgmkit.formats.document import MAX_DEPTH, Document, check_limit, excerpt

T = TypeVar("T")
_NOUNS = {dict: "an object", list: "a list", str: "a string", int: "a whole number", bool: "true or false"}


def parse(document: Document) -> dict[str, Any]:
    """The document's top object."""
    text = document.text
    try:
        tree = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        document.at = error.pos
        raise InvalidValueError(f"The JSON cannot be read: {error.msg}, at {excerpt(text, error.pos)}.") from None
    except PgmkitError:
        raise
    except ValueError:
        raise InvalidValueError("The JSON holds a number with thousands of digits.") from None
    except RecursionError:
        check_limit(MAX_DEPTH + 1, MAX_DEPTH, "levels of nesting")
    check_depth(tree)
    if not isinstance(tree, dict):
        raise InvalidValueError("A model in JSON is an object, in braces.")
    return tree


def check_depth(tree: object) -> None:
    """Refuse nesting past the limit."""
    level: list[Any] = [tree]
    for _ in range(MAX_DEPTH + 1):
        members = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not members:
            return
        level = [item for items in members for item in items if type(item) is not float]
    check_limit(MAX_DEPTH + 1, MAX_DEPTH, "levels of nesting")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        repeated = next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        raise InvalidValueError(f"An object has the key {repeated!r} twice.")
    return members


def field(tree: object, key: str, kind: type[T], owner: str = "The file") -> T:
    """A member that must be there, and of this kind."""
    if not isinstance(tree, dict) or key not in tree or (kind is not object and type(tree[key]) is not kind):
        raise InvalidValueError(f"{owner} needs {key!r}" + (f", as {_NOUNS[kind]}." if kind in _NOUNS else "."))
    value: T = tree[key]
    return value


def items(tree: object, key: str, kind: type[T], owner: str = "The file") -> list[T]:
    """A member that must be a list of this kind."""
    listed = field(tree, key, list, owner)
    if not {kind}.issuperset(map(type, listed)):
        raise InvalidValueError(f"{owner} needs each of its {key!r} to be {_NOUNS[kind]}.")
    return listed


def quantity(tree: object, key: str, owner: str) -> float:
    """A member that must be a finite number, and not negative."""
    value: Any = field(tree, key, object, owner)
    if type(value) not in (int, float) or not 0 <= value <= sys.float_info.max:
        raise InvalidValueError(f"{owner} needs {key!r}, as a finite number of at least 0.")
    return float(value)


def nth(listed: Sequence[T], number: int, what: str) -> T:
    """The item that a number in the file stands for."""
    if not 0 <= number < len(listed):
        raise InvalidValueError(f"There is no {what} number {number}.")
    return listed[number]


def dump(tree: Any, levels: int = 2, indent: str = "") -> str:
    """JSON with a line for each member of the outer `levels`, so that a node or a table is one line."""
    if not (levels and tree and isinstance(tree[0] if isinstance(tree, list) else tree, dict)):
        return json.dumps(tree)
    inner = indent + " "
    if isinstance(tree, list):
        lines, (opening, closing) = [dump(item, levels - 1, inner) for item in tree], ("[", "]")
    else:
        lines = [f"{json.dumps(key)}: {dump(item, levels - 1, inner)}" for key, item in tree.items()]
        opening, closing = "{", "}"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"
