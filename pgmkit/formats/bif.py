"""The Bayesian Interchange Format, in the dialects of bnlearn, JavaBayes, pyAgrum and pgmpy.

Reading takes two passes, since a block may use a variable that is declared after it: the first finds
the blocks, the second fills the tables. Large files are nearly all `(a, b) 0.1, 0.9;` rows, so a
block of nothing else is cut up by string methods, and the numbers of all such blocks are parsed
together. Any other block is read a statement at a time, which is also what finds a fault's line.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from pgmkit.cpd.base import describe
from pgmkit.errors import InvalidValueError
from pgmkit.formats.aliases import aliased, as_comments, in_comments, restored
from pgmkit.formats.document import QUOTED, Document, excerpt, unquoted
from pgmkit.formats.draft import Draft, Parents, numbers
from pgmkit.formats.writing import named_net, number_rows
from pgmkit.network import BayesNet
from pgmkit.variable import Array, Variable

_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_LONGEST_BARE = 255
_GAP = rf"\s*+(?:(?:{_COMMENT})\s*+)*+"


def _until(stops: str) -> str:
    """A pattern for text up to one of some characters, outside quotes and comments."""
    return rf'(?:[^{stops}"/]++|{QUOTED}|{_COMMENT}|/(?!\*))*+'


_BLOCK = re.compile(
    rf"""{_GAP}(?:
        (?P<variable>variable)\ (?P<word>\w++)\ \{{\s*+type\ discrete\ ?\[\ ?(?P<size>\d{{1,9}})\ ?\]
            \ \{{(?P<states>[^{{}}";/]*+)\}};\s*+\}}
        | (?P<probability>probability){_GAP}\((?P<family>{_until("{};")})(?P<opened>\{{)?
        | (?P<kind>variable|network)\b{_GAP}(?P<name>{QUOTED}|(?:[^{{}};"/\n]|/(?![/*])){{0,{_LONGEST_BARE}}}+){_GAP}\{{
    )""",
    re.DOTALL | re.VERBOSE,
)
_FREE_TEXT = re.compile(rf"{_GAP}(?:(?P<fault>[{{}}]|/\*)|[^\s/{{}}]++|/|\Z)", re.DOTALL)
_STATEMENT = re.compile(
    rf"""{_GAP}(?P<start>)(?:
        (?P<end>\}})
        | \((?P<row>{_until(";{}")});
        | (?P<word>table|default)\b(?P<values>{_until(";{}")});
        | type{_GAP}discrete{_GAP}\[{_GAP}(?P<size>\d{{1,9}}){_GAP}\]{_GAP}\{{(?P<states>{_until(";{}")})\}}{_GAP};?
        | property\b(?P<property>(?:[^;"\\\n]++|{QUOTED}|\\"?|"|\n\s*+(?!property\b|\}}|type\s++discrete))*+);?
        | ;
    )?""",
    re.DOTALL | re.VERBOSE,
)
_QUOTED_OR_COMMENT = re.compile(rf"({QUOTED})|{_COMMENT}", re.DOTALL)
_ANY_COMMENT = re.compile(rf"{_COMMENT}|/\*.*", re.DOTALL)
_LABEL = re.compile(rf'({QUOTED})|([^\s,|"][^,|"]*+)', re.DOTALL)
# bnlearn knows no quotes, and looks for its keywords anywhere in a line.
_UNSAFE = re.compile(r'[,|;"(){}\\]|//|/\*|variable |type +discrete|^ | \Z|^\Z')


def read(document: Document) -> BayesNet:
    """The network in a BIF file."""
    return restored(_Reader(document).network(), in_comments(document.text, "//"))


def write(model: object) -> str:
    """A discrete network as BIF, in named rows, which every tool reads alike."""
    net, notes = aliased(named_net(model, "BIF"), "BIF", _is_legal_name, _is_legal_state)
    lines = ["network unknown {", "}"]
    for cpd in net.cpds:
        states = ", ".join(cpd.states)
        lines += [f"variable {cpd.name} {{", f"  type discrete [ {len(cpd.states)} ] {{ {states} }};", "}"]
    for name in net:
        cpd = net[name]
        given = " | " + ", ".join(cpd.scope[:-1]) if cpd.parents else ""
        keys = [f"({', '.join(key)})" for key in cpd.configurations()] if cpd.parents else ["table"]
        rows = [f"  {key} {row};" for key, row in zip(keys, number_rows(cpd.table, ", ").split("\n"), strict=True)]
        lines += [f"probability ( {name}{given} ) {{", *rows, "}"]
    return "\n".join([*lines, *as_comments(notes, "//"), ""])


def _is_legal_name(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_BARE and all(c.isalpha() or c in "_0123456789" for c in name)


def _is_legal_state(state: str) -> bool:
    return state.isprintable() and not _UNSAFE.search(state)


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document, self.text, self.draft = document, document.text, Draft(document)
        self.keys: dict[object, list[str]] = {}

    def network(self) -> BayesNet:
        document, draft = self.document, self.draft
        plain = defaultdict(list)
        for block, body in list(self.probability_blocks()):
            document.at = block.start("probability")
            family = draft.family(*self.family_names(block["family"]))
            rows = self.plain_rows(body, *family[1:]) if body else None
            if rows:
                plain[len(family[0].states)].append((block.end(), family, rows))
            else:
                self.fill(block.end(), *family)
        for width, blocks in plain.items():
            values, first = _parse_rows([row for _, _, rows in blocks for row in rows], width), 0
            for start, family, rows in blocks:
                if values is None:
                    self.fill(start, *family)
                else:
                    draft.set_rows(family[0].name, values[first : first + len(rows)])
                    first += len(rows)
        return draft.network()

    def probability_blocks(self) -> Iterator[tuple[re.Match[str], str | None]]:
        """Declare the variables, and give each other block's head, with its body if that is plain."""
        document, text, position = self.document, self.text, 0
        while position < len(text):
            block = _BLOCK.match(text, position)
            if block is None:
                position = self.skip_word(position)
                continue
            position = block.end()
            if block["variable"]:
                document.at = block.start("variable")
                self.declare(block["word"], block["size"], block["states"])
            elif block["kind"]:
                position = self.declaration(block)
            elif not block["opened"]:
                document.at = block.start("probability")
                raise _bad_head(block["family"])
            else:
                end = text.find("}", position)
                body = _plain_body(text[position : end + 1])
                yield block, body
                position = end + 1 if body else max(statement.end() for statement in self.statements(position))

    def skip_word(self, position: int) -> int:
        """Pass a word of the free text that may stand between blocks."""
        word = _FREE_TEXT.match(self.text, position)
        assert word is not None
        if word["fault"]:
            self.document.at = word.start("fault")
            line = excerpt(self.text, self.text.rfind("\n", 0, word.end()) + 1)
            raise InvalidValueError(f"Expected a network, variable or probability block, but found {line}.")
        return word.end()

    def statements(self, position: int) -> Iterator[re.Match[str]]:
        """A block's statements, its closing brace the last."""
        while True:
            statement = _STATEMENT.match(self.text, position)
            assert statement is not None
            start, position = statement.start("start"), statement.end()
            self.document.at = start
            if start == position:
                raise self.unexpected()
            yield statement
            if statement["end"]:
                return

    def unexpected(self) -> InvalidValueError:
        found = excerpt(self.text, self.document.at or 0)
        return InvalidValueError(f"Expected one of this block's statements, ended by ';', or '}}', but found {found}.")

    def declaration(self, block: re.Match[str]) -> int:
        """Read a network or variable block, and return its end."""
        name = unquoted(block["name"]) if block["name"].startswith('"') else block["name"].strip()
        for statement in self.statements(block.end()):
            if statement["size"] and block["kind"] == "variable":
                self.declare(name, statement["size"], statement["states"])
            elif statement["size"] or statement["word"] or statement["row"] is not None:
                raise self.unexpected()
        if block["kind"] == "variable" and name not in self.draft.variables:
            raise InvalidValueError(f"{name!r} needs a line such as 'type discrete [ 2 ] {{ yes, no }};'.")
        return statement.end()

    def declare(self, name: str, size: str, listed: str) -> None:
        states = _labels(listed, int(size))
        if len(states) != int(size):
            raise InvalidValueError(f"{name!r} is declared with {size} states, but lists {len(states)}.")
        self.draft.declare(name, states)

    def family_names(self, head: str) -> tuple[str, list[str]]:
        inside, closed, rest = _uncommented(head).rpartition(")")
        if '"' in inside:
            names = _labels(inside)
        else:  # spaces part names, unless a variable was declared with them
            parts = [part.strip() for part in inside.replace("|", ",").split(",")]
            names = [name for part in parts for name in ([part] if part in self.draft.variables else part.split())]
        if not closed or rest.strip() or not names:
            raise _bad_head(head)
        return names[0], names[1:]

    def plain_rows(self, body: str, parents: Parents, n_rows: int) -> list[str] | None:
        """Each configuration's numbers as text, if the body is just those rows, all written alike."""
        if not parents:
            word, _, rest = body.strip().partition(" ")
            return [rest[:-1]] if word in ("table", "default") and rest.endswith(";") else None
        parts = body.replace(")", ";").split(";")
        if len(parts) != 2 * n_rows + 1 or parts.pop().strip():
            return None
        found = list(map(str.lstrip, parts[::2]))
        opening, closing = "( " if found[0].startswith("( ") else "(", " " * found[0].endswith(" ")
        comma = ", " if ", " in found[0] else ","
        pattern = (opening, closing, comma, *[parent.states for parent in parents])
        if (keys := self.keys.get(pattern)) is None:
            keys = [opening + comma.join(states) + closing for states in product(*pattern[3:])]
            self.keys[pattern] = keys
        rows = dict(zip(found, parts[1::2], strict=True))
        try:
            return [rows[key] for key in keys] if len(rows) == n_rows else None
        except KeyError:
            return None

    def fill(self, position: int, variable: Variable, parents: Parents, n_rows: int) -> None:
        """Read a probability block by its statements. Rows override a default, which overrides a table."""
        name, width = variable.name, len(variable.states)
        general: dict[str, Array] = {}
        rows: dict[int, Array] = {}
        for statement in self.statements(position):
            if word := statement["word"]:
                if word in general:
                    raise InvalidValueError(f"{name!r} has a second {word}.")
                count = width * n_rows if word == "table" else width
                values = numbers(_uncommented(statement["values"]), count, f"The {word} of {name!r}")
                general[word] = values.reshape(width, -1).T
            elif statement["row"] is not None:
                key, _, listed = _uncommented(statement["row"]).rpartition(")")
                row = _row_number(name, parents, key)
                if row in rows:
                    raise InvalidValueError(f"{name!r} has a second row for ({key}).")
                rows[row] = numbers(listed, width, f"The row ({key}) of {name!r}")
            elif statement["size"]:
                raise self.unexpected()
            elif (statement["property"] or "").replace('"', " ").replace("=", " ").split()[:1] == ["function"]:
                raise InvalidValueError(
                    f"{name!r} has 'property {statement['property'].strip()}', a noisy-MAX or other function whose "
                    "rows BIF does not define. Export the network with full tables, or as XDSL."
                )
        if not general and len(rows) < n_rows:
            self.draft.point_at(name)
            cell = np.unravel_index(next(r for r in range(n_rows) if r not in rows), [len(p.states) for p in parents])
            where = f" for {describe(parents, map(int, cell))}" if parents else ""
            raise InvalidValueError(f"{name!r} has no probabilities{where}. Add a row or a default.")
        table = np.empty((n_rows, width))
        table[:] = general.get("default", general.get("table", 0))
        if rows:
            table[list(rows)] = list(rows.values())
        self.draft.set_rows(name, table)


def _plain_body(text: str) -> str | None:
    """A block's text without comments, given it up to the first '}', if that brace is sure to be its end."""
    if '"' in text or "{" in text:
        return None
    if "/" in text:
        if "property" in text:  # a property may hold a web address
            return None
        text = _ANY_COMMENT.sub(" ", text)
    return text[:-1] if text.endswith("}") else None


def _bad_head(head: str) -> InvalidValueError:
    return InvalidValueError(f"Expected 'probability ( child | parents ) {{', but found {excerpt('(' + head)}.")


def _parse_rows(rows: list[str], width: int) -> Array | None:
    """Rows of text as rows x width numbers, or None if any is amiss. A repeated row is parsed once."""
    distinct = {row: number for number, row in enumerate(dict.fromkeys(rows))}
    if not rows[0].strip():
        return None
    try:
        values = np.loadtxt(list(distinct), delimiter="," if "," in rows[0] else None, comments=None, ndmin=2)
    except ValueError:
        return None
    if values.shape != (len(distinct), width):
        return None
    return values.take(np.fromiter(map(distinct.__getitem__, rows), np.intp, len(rows)), axis=0)


def _row_number(name: str, parents: Parents, key: str) -> int:
    labels, row = _labels(key, len(parents)), 0
    if len(labels) != len(parents):
        raise InvalidValueError(f"The row {excerpt(f'({key})')} of {name!r} needs one state for each of its parents.")
    for parent, label in zip(parents, labels, strict=True):
        row = row * len(parent.states) + parent.index(label)
    return row


def _uncommented(text: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda match: match[1] or " ", text) if "/" in text else text


def _labels(text: str, expected: int | None = None) -> list[str]:
    """A list of names. Where commas part them, or only one is `expected`, a bare name may hold spaces."""
    text = _uncommented(text)
    spaced = expected == 1 or "," in text
    if '"' not in text:
        return [label for part in text.split(",") if (label := part.strip())] if spaced else text.split()
    labels: list[str] = []
    for string, bare in _LABEL.findall(text):
        labels += [unquoted(string)] if string else [bare.strip()] if spaced else bare.split()
    return labels
