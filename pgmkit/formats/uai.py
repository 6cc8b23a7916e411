"""The UAI competitions' format: numbers only, with variables and states known by their positions."""

import math
import re
from itertools import accumulate

import numpy as np

from pgmkit.cpd import TabularCPD
from pgmkit.errors import InvalidValueError, warn
from pgmkit.formats.document import MAX_NODES, MAX_PARENTS, MAX_STATES, Document, check_limit, excerpt
from pgmkit.formats.draft import Draft, numbers
from pgmkit.formats.writing import bayes_net, number_rows
from pgmkit.network import BayesNet, Factor, MarkovNet


class _Words:
    """The file's words, in turn. Places become word numbers."""

    def __init__(self, document: Document) -> None:
        self.document, self.position = document, 0
        text = re.sub(r"#.*", "", document.text)
        self.words = text.split()

        def line_of(word: int) -> int:
            return 1 + sum(end <= word for end in accumulate(len(line.split()) for line in text.rstrip().split("\n")))

        document.line_of = line_of

    def take(self, count: int, what: str) -> list[str]:
        self.document.at = min(self.position, len(self.words) - 1)
        if self.position + count > len(self.words):
            raise InvalidValueError(f"The file ends before {what} is complete. Is it cut short?")
        self.position += count
        return self.words[self.position - count : self.position]

    def whole(self, what: str) -> int:
        (word,) = self.take(1, what)
        if not (word.isdecimal() and len(word) < 19):
            raise InvalidValueError(f"Expected {what}, a whole number, but found {excerpt(word)}.")
        return int(word)


def read(document: Document) -> BayesNet | MarkovNet:
    """The network in a UAI file. Variables and states are named '0', '1', ..."""
    words, draft = _Words(document), Draft(document)
    kind = words.take(1, "the first line")[0].upper()
    if kind not in ("BAYES", "MARKOV"):
        raise InvalidValueError(f"A UAI file begins with BAYES or MARKOV, not {excerpt(words.words[0])}.")
    check_limit(n_variables := words.whole("the number of variables"), MAX_NODES, "variables")
    sizes = [words.whole("a number of states") for _ in range(n_variables)]
    check_limit(sum(sizes), MAX_STATES, "states")
    labels = list(map(str, range(max(sizes, default=0))))
    for number, size in enumerate(sizes):
        draft.declare(str(number), labels[:size])
    scopes = []
    for _ in range(words.whole("the number of tables")):
        check_limit(length := words.whole("a scope's length"), MAX_PARENTS + 1, "variables in one table")
        scopes.append(scope := [words.whole("a variable's number") for _ in range(length)])
        if not sizes or max(scope, default=0) >= len(sizes) or (kind == "BAYES" and not scope):
            raise InvalidValueError(f"The scope {scope} must list variables from 0 to {len(sizes) - 1}.")
        if kind == "BAYES":
            draft.family(str(scope[-1]), list(map(str, scope[:-1])))
        else:
            draft.reserve(math.prod([sizes[v] for v in scope or [0]]))
    factors = []
    for scope in scopes:
        shape, what = [sizes[v] for v in scope], f"table over {scope}"
        if (count := words.whole(f"the size of the {what}")) != math.prod(shape):
            raise InvalidValueError(f"The {what} is said to have {count:,} numbers, but needs {math.prod(shape):,}.")
        values = numbers(" ".join(words.take(count, f"the {what}")), count, f"The {what}")
        if kind == "BAYES":
            draft.set_rows(str(scope[-1]), values.reshape(-1, shape[-1]))
        else:  # a factor over nothing is a constant, which any variable can carry
            table = values.reshape(shape) if scope else np.repeat(values, sizes[0])
            factors.append(Factor([draft.variables[str(v)] for v in scope or [0]], table))
    if words.position < len(words.words):
        raise InvalidValueError(f"{excerpt(words.take(1, 'the end')[0])} follows the last table.")
    if kind == "MARKOV" and sizes:
        return MarkovNet(factors, draft.variables.values())
    return draft.network(" If these are unnormalised factors, change BAYES to MARKOV.")


def write(model: object) -> str:
    """A discrete Bayesian or Markov network as UAI."""
    if isinstance(model, MarkovNet):
        kind, variables = "MARKOV", list(model.variables.values())
        tables = [(factor.names, factor.table) for factor in model.factors]
    else:
        net = bayes_net(model, "UAI")
        kind, variables = "BAYES", [cpd.variable for cpd in net.cpds]
        tables = [(cpd.scope, cpd.table) for cpd in net.cpds if isinstance(cpd, TabularCPD)]
    ids = {variable.name: str(number) for number, variable in enumerate(variables)}
    if any(v.name != ids[v.name] or v.states != tuple(map(str, range(len(v.states)))) for v in variables):
        warn("UAI holds no names: variables and states will load as '0', '1', ... in their order. .json keeps names.")
    lines = [kind, str(len(variables)), " ".join(str(len(v.states)) for v in variables), str(len(tables))]
    lines += [" ".join([str(len(scope)), *map(ids.__getitem__, scope)]) for scope, _ in tables]
    lines += [f"\n{table.size}\n{number_rows(table)}" for _, table in tables]
    return "\n".join(lines) + "\n"
