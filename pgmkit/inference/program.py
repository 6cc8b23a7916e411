"""One question for one set of columns: its terms and its plan, built once and run on any block of rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmkit.data.cells import MANY_ROWS
from pgmkit.data.encode import Cells
from pgmkit.errors import InvalidValueError
from pgmkit.inference.contraction import ROWS
from pgmkit.inference.gaussian import GaussianGroup
from pgmkit.inference.model import Axes, Model
from pgmkit.inference.passes import Backward, Forward
from pgmkit.inference.plan import Plan, check_plan
from pgmkit.inference.regressions import Quadratics, Regressions, Residuals, split_by_width
from pgmkit.inference.terms import Columns, Density, Indicator, Lookups, Static, Term
from pgmkit.limits import row_blocks
from pgmkit.variable import Array

SOME_ROWS = 256


class NoClosedFormError(InvalidValueError):
    """A continuous variable would have to be integrated through a CPD that is not linear-Gaussian."""


class Question(NamedTuple):
    """What is asked of every row.

    Attributes:
        keep: Discrete variables whose joint with the row is wanted. Their own columns must be absent.
        wanted: Variables whose posterior, or best state, is wanted.
        linked: Wanted variables whose joint posterior is wanted, at least one of them continuous.
        maximise: Whether the wanted discrete variables are maximised over, not summed.
        conditional: Whether a constant factor may be left out, provided that it is not zero.
        by_family: Whether each factor's own posterior will be read.
    """

    keep: Axes = ()
    wanted: Axes = ()
    linked: Axes = ()
    maximise: bool = False
    conditional: bool = False
    by_family: bool = False

    @property
    def goes_back(self) -> bool:
        """Whether a backward pass follows, for which every array must be kept."""
        return bool(self.wanted) or self.by_family or self.maximise


def size_class(n_rows: int) -> int:
    """The number of rows, as coarsely as a program depends on it."""
    for least in (48 * MANY_ROWS, 12 * MANY_ROWS, MANY_ROWS, SOME_ROWS):
        if n_rows >= least:
            return least
    return 1


class Program:
    """The sum over the `hidden` variables of the product of some factors.

    Of the hidden variables, the `partly` observed ones are held to their value in the rows that have one.
    """

    def __init__(
        self,
        columns: Columns,
        factors: Sequence[int],
        hidden: Collection[int],
        partly: Collection[int],
        question: Question,
        n_rows: int,
    ) -> None:
        model = columns.model
        self.columns, self.question = columns, question
        self.terms: list[Term] = []
        wanted = {v for v in question.wanted if v in hidden}
        self.indicators = {}
        for v in sorted(hidden):
            if model.sizes[v] and (v in partly or (v in wanted and not question.maximise and not question.by_family)):
                self.indicators[v] = len(self.terms)
                self.terms.append(Indicator(model, v, columns.slots[v] if v in partly else None))
        observed = filter(columns.slots.__contains__, factors) if question.conditional else ()
        self._inert = {columns.slots[v]: model.tables[v].item(0) for v in observed if model.is_inert(v)}
        stacks = self._add_terms(factors, hidden, partly, n_rows)
        self.groups: dict[int, GaussianGroup] = {}
        for variables, members, scope in _groups(model, stacks, hidden, question.linked):
            group = GaussianGroup(
                columns, members, variables, scope, partly, [v for v in question.linked if v in variables]
            )
            self.groups[len(self.terms)] = group
            self.terms.append(group)
        maximised = {v for v in wanted if model.sizes[v]} if question.maximise else ()
        self.plan = Plan.best([term.axes for term in self.terms], model.sizes, question.keep, maximised, n_rows)
        work, held, widest = self.plan.cost
        widths = [term.width for term in self.terms]
        in_groups = sum(group.held for group in self.groups.values())
        self.widest = max([widest, *widths])
        if question.goes_back:
            self.held = 2 * held + self.widest + in_groups + sum(term.size for term in self.terms if term.width)
        else:  # depth first, an array waits for each doubling of the steps
            self.held = min(held, widest * (3 + len(self.terms).bit_length())) + self.widest + in_groups
        if question.maximise:
            self.held += 2 * self.plan.most_choices
        self.work = work + sum(widths) + 4 * in_groups
        self.stored_cells = sum(term.stored_cells + 256 for term in self.terms)

    def _add_terms(
        self, factors: Sequence[int], hidden: Collection[int], partly: Collection[int], n_rows: int
    ) -> list[Regressions]:
        """Stack like factors into terms. Returns the stacks that have a hidden continuous variable."""
        columns, model = self.columns, self.columns.model
        alike: dict[tuple[Axes, tuple[int | None, ...]], list[int]] = defaultdict(list)
        regressions: dict[Axes, list[int]] = defaultdict(list)  # with only their discrete members hidden, and all those
        for factor in factors:
            scope = tuple(sorted(filter(hidden.__contains__, model.axes[factor])))
            unknown = tuple([v if v in hidden else None for v in model.reals[factor]])
            if model.tables[factor] is None:
                if factor not in model.fixed and any(v is not None for v in unknown):
                    raise _no_closed_form(model, factor, hidden)
                if factor in columns.slots and (factor not in hidden or factor in partly):
                    self.terms.append(Density(columns, factor, scope))
            elif not unknown and len(scope) == len(model.axes[factor]):
                self.terms.append(Static(model, factor))
            elif unknown and unknown.count(None) == len(unknown) and len(scope) == len(model.axes[factor]):
                regressions[scope].append(factor)
            else:
                alike[scope, unknown].append(factor)
        for scope, members in regressions.items():
            wide, narrow = split_by_width(model, members, scope)
            self.terms += [Residuals(columns, wide, scope)] if wide else []
            for factor in narrow:
                alike[scope, (None,) * len(model.reals[factor])].append(factor)
        stacks = []
        for (scope, unknown), members in alike.items():
            if not unknown:
                self.terms.append(Lookups(columns, members, scope, n_rows))
            elif any(v is not None for v in unknown):
                stacks.append(Regressions(columns, members, scope, unknown, partly))
            elif n_rows >= SOME_ROWS:
                self.terms.append(Quadratics(columns, members, scope, len(unknown)))
            else:
                self.terms.append(Regressions(columns, members, scope, unknown, partly))
        return stacks

    def blocks(self, rows: range | Array) -> Iterator[slice | Array]:
        """Cut some rows into blocks, having checked that one row fits in memory."""
        check_plan(self.held)
        least = min(256 * len(self.terms), 2048)
        for block in row_blocks(len(rows), self.widest, least, self.held):
            part = rows[block]
            yield slice(part.start, part.stop) if isinstance(part, range) else part

    def run(self, cells: Cells, log: bool = False) -> "Run":
        """The forward pass, on logarithms if that is asked for or needed."""
        log = log or not self.plan.sums
        scale = np.zeros(cells.codes.shape[1])
        if self._inert:  # such a value tells nothing, but far from its mean its density would round all else away
            slots, values = list(self._inert), cells.values.astype(float)
            values[slots] = 0 * values[slots] + np.array([*self._inert.values()])[:, None]  # gaps stay
            cells = cells._replace(values=values)

        def evaluate(at: int) -> Array:
            array, shift = self.terms[at].evaluate(cells, log)
            if not isinstance(shift, float):
                np.add(scale, shift, out=scale)
            return array

        forward = Forward(self.plan, log)
        # A value whose square overflows has density zero, and a sum that overflows is not accurate.
        with np.errstate(over="ignore", invalid="ignore"):
            if self.question.goes_back:
                forward.keep_all(map(evaluate, range(len(self.terms))))
            else:
                forward.keep_result(evaluate)
        return Run(self, cells, forward, scale) if forward.is_accurate(everywhere=True) else self.run(cells, log=True)

    @cached_property
    def backward(self) -> tuple[list[int], Backward]:
        """The terms whose posteriors the question needs, and the pass that gives them."""
        nodes = [at for v, at in self.indicators.items() if v in self._wanted] + list(self.groups)
        if self.question.by_family:
            nodes = [at for at, term in enumerate(self.terms) if term.factors]
        return nodes, Backward(self.plan, [(at, self.terms[at].axes) for at in nodes])

    @cached_property
    def _wanted(self) -> set[int]:
        return set(self.question.wanted)


class Run(NamedTuple):
    """A program's forward pass over one block of rows."""

    program: Program
    cells: Cells
    forward: Forward
    scale: Array

    def log_joint(self) -> Array:
        """The log of the sum, as one axis for each kept variable x rows. An axis may have length one."""
        result = self.forward.log_result((*self.program.question.keep, ROWS))
        return result if self.forward.log else result + self.scale

    def posteriors(self, weights: Array | None = None) -> dict[int, Array]:
        """The posterior over each needed term's axes, by the term's position. Impossible rows give NaN."""
        nodes, backward = self.program.backward
        with np.errstate(invalid="ignore", over="ignore"):
            return dict(zip(nodes, backward(self.forward, weights), strict=True))


def _groups(
    model: Model, stacks: list[Regressions], hidden: Collection[int], linked: Axes
) -> Iterator[tuple[set[int], list[Regressions], Axes]]:
    """Each connected set of hidden continuous variables, with its stacks and their hidden discrete variables."""
    group_of = {v: {v} for v in sorted(hidden) if not model.sizes[v]}
    for link in (*(stack.unknown for stack in stacks), linked):
        groups = sorted((group_of[v] for v in link if v in group_of), key=len)
        for smaller in groups[:-1]:
            groups[-1] |= smaller
            group_of |= dict.fromkeys(smaller, groups[-1]) if smaller is not groups[-1] else {}
    members: dict[int, list[Regressions]] = defaultdict(list)
    for stack in stacks:
        members[id(next(group_of[v] for v in stack.unknown if v is not None))].append(stack)
    for key, group in {id(group): group for group in group_of.values()}.items():
        scope = {v for stack in members[key] for v in stack.scope}
        if not group.isdisjoint(linked):
            scope.update(v for v in linked if model.sizes[v])
        yield group, members[key], tuple(sorted(scope))


def _no_closed_form(model: Model, factor: int, hidden: Collection[int]) -> NoClosedFormError:
    missing = next(model.variables[v].name for v in model.reals[factor] if v in hidden)
    cpd = model.cpds[factor]
    return NoClosedFormError(
        f"{missing!r} is not observed, and cannot be integrated exactly through the {type(cpd).__name__} of "
        f"{cpd.name!r}. Observe it, or estimate with method=pgmkit.LikelihoodWeighting()."
    )
