"""XML as a tree whose elements are the places of errors. No entity is ever expanded or fetched."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pgmkit.errors import InvalidValueError, LimitError, PgmkitError
from pgmkit.formats.document import MAX_DEPTH, MAX_STATES, Document, check_limit

MAX_ELEMENTS = 2 * MAX_STATES
PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>'
UNWRITABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_OLD_PROLOGUE = re.compile(rb"(\W{0,3})<\?XML VERSION[^>\n]*>")  # XMLBIF 0.2's, which is not well-formed


def parse(document: Document, root_tag: str) -> Element:
    """The document's root element. All tags are put in lower case, without a namespace."""
    # XML states its own encoding, unless the user overrules it.
    source, encoding = (document.text.encode(), "utf-8") if document.encoding else (document.data, None)
    if old := _OLD_PROLOGUE.match(source):
        source = old[1] + source[old.end() :]
    if len(source) > MAX_ELEMENTS:
        check_limit(source.count(b"<") - source.count(b"</"), MAX_ELEMENTS, "XML elements")
    root = _tree(document, source, encoding)
    _simplify_tags(root)

    def line_of(element: Element) -> int:  # by parsing again, so that only an error pays for lines
        parser, lines = expat.ParserCreate(encoding), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(source, True)
        return lines[list(root.iter()).index(element)]

    document.at, document.line_of = root, line_of
    if root.tag != root_tag:
        raise InvalidValueError(f"Expected <{root_tag}>, not <{root.tag}>. If this is another format, pass format=.")
    return root


def _tree(document: Document, source: bytes, encoding: str | None) -> Element:
    parser, builder = expat.ParserCreate(encoding), TreeBuilder()
    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity
    try:
        parser.Parse(source, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        document.at, document.line_of = parser.CurrentLineNumber, int
        if isinstance(error, PgmkitError):
            raise
        cause = str(error).partition(": line")[0]
        raise InvalidValueError(
            f"The XML cannot be read: {cause}. If the file is not in the encoding that it declares, or declares "
            "one of several bytes a character, pass encoding=."
        ) from None
    return builder.close()


def _simplify_tags(root: Element) -> None:
    """Going level by level, which also finds the depth."""
    level, depth = [root], 0
    tags: dict[str, str] = {}
    while level:
        check_limit(depth := depth + 1, MAX_DEPTH, "levels of nesting")
        children: list[Element] = []
        for element in level:
            element.tag = tags.get(tag := element.tag) or tags.setdefault(tag, tag.rpartition(":")[2].lower())
            children += element[:]
        level = children


def _refuse_entity(name: str, *_: object) -> None:
    raise LimitError(f"A model file may use no XML entity of its own, such as {name!r}. Write its text out.")


def only(element: Element, tag: str) -> Element:
    """The only child with this tag."""
    if len(found := element.findall(tag)) != 1:
        raise InvalidValueError(f"<{element.tag}> needs one <{tag}>, but has {len(found)}.")
    return found[0]


def text_of(element: Element) -> str:
    """The text of an element that may hold nothing else, without outer spaces."""
    if len(element):
        raise InvalidValueError(f"<{element.tag}> must hold only text, but holds <{element[0].tag}>.")
    return (element.text or "").strip()


def escaped(text: str) -> str:
    """Text for an element."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
