"""Splits a question about many rows into programs whose log-sums add up.

One program normally serves all rows, treating every column that has a gap as hidden. Where that costs
too much, each row's missing variables fall into connected sets, and rows that share a set share its program.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from pgmkit.data import Dataset
from pgmkit.errors import LimitError
from pgmkit.inference.model import Model
from pgmkit.inference.plan import CALL
from pgmkit.inference.program import NoClosedFormError, Program, Question, Run, size_class
from pgmkit.inference.terms import Columns
from pgmkit.limits import fits
from pgmkit.variable import Array

Piece: TypeAlias = tuple[Program, range | Array]
_GROUPING = 300  # nanoseconds for each factor and row, to find the sets and run them
_PLANNING = 40 * CALL  # nanoseconds for each factor of a new program
_GROUPED_CELLS = 1 << 21


def runs(model: Model, data: Dataset, question: Question, log: bool = False) -> Iterator[tuple[Run, slice | Array]]:
    """Forward passes with their rows. A row's log-joint is the sum over the passes that include it."""
    for program, rows in _pieces(model, data, question):
        on_logs = log
        for block in program.blocks(rows):
            run = program.run(data.cells.take(block), on_logs)
            on_logs = run.forward.log  # once one block has underflowed, the next would too
            yield run, block


class _Shared:
    """The pruned factors for one set of columns and gaps, and the one program for all rows, if there is one."""

    def __init__(self, model: Model, data: Dataset, gaps: frozenset[str], question: Question, n_rows: int) -> None:
        slots = {model.ids[name]: slot for name, slot in data.schema.slots.items()}
        gappy = frozenset(model.ids[name] for name in gaps)
        self.columns = Columns(model, data.schema, slots, gappy)
        self.targets = {*question.keep, *question.wanted}
        known = slots.keys() - gappy - self.targets
        if question.conditional:
            factors = set().union(*model.requisite(sorted(self.targets), dict.fromkeys(slots), known))
        else:
            factors = model.ancestral([*self.targets, *slots])
        self.factors = sorted(factors)
        # A childless variable is not hidden for its gaps: its factor just drops out of those rows.
        hidden = {v for factor in factors for v in model.parents[factor] if v not in known} | self.targets
        self.partly = hidden & slots.keys()
        self.program: Program | None = None
        try:
            self.program = Program(self.columns, self.factors, hidden, self.partly, question, n_rows)
        except (LimitError, NoClosedFormError):
            if gappy.isdisjoint(self.partly):
                raise
        self.stored_cells = self.program.stored_cells if self.program else 0


def _shared(model: Model, data: Dataset, gaps: frozenset[str], question: Question, n_rows: int) -> _Shared:
    rough = size_class(n_rows)
    return model.cache.get(
        (data.schema.names, gaps, question, rough), lambda: _Shared(model, data, gaps, question, rough)
    )


def _pieces(model: Model, data: Dataset, question: Question) -> Iterator[Piece]:
    rows: range | Array = range(data.n_rows)
    shared = _shared(model, data, data.gappy, question, len(rows))
    program = shared.program
    troubled = [model.variables[v].name for v in shared.partly & shared.columns.gappy]
    if program and not troubled:
        yield program, rows
        return
    if program and not fits(program.held):
        program = None
    if not program or program.work * len(rows) > _PLANNING * len(shared.factors):
        # Rows that are complete where it matters have a far cheaper program of their own.
        incomplete = data.incomplete(troubled)
        if incomplete.mean() < 0.9:
            rows, complete = np.flatnonzero(incomplete), np.flatnonzero(~incomplete)
            rest = question._replace(wanted=tuple(v for v in question.wanted if v not in shared.columns.gappy))
            simple = _shared(model, data, data.gappy.difference(troubled), rest, len(complete)).program
            assert simple is not None
            yield simple, complete
    if program and (program.work - _GROUPING * len(shared.factors)) * len(rows) < _PLANNING * len(shared.factors):
        yield program, rows
        return
    step = max(_GROUPED_CELLS // len(shared.factors), 1)
    for start in range(0, len(rows), step):
        chunk = np.asarray(rows[start : start + step])
        sets = _missing_sets(shared, data, chunk, question)
        if program and program.work * len(chunk) < _PLANNING * sum(len(factors) + 2 for factors, _, _ in sets):
            yield program, chunk
        else:
            yield from _grouped(shared, chunk, sets, question)


def _grouped(
    shared: _Shared, rows: Array, sets: list[tuple[list[int], list[int], Array]], question: Question
) -> Iterator[Piece]:
    model, schema, slots, _ = columns = shared.columns

    def program(factors: list[int], missing: list[int], n_rows: int, columns: Columns) -> Program:
        rough = size_class(n_rows)
        key = (schema.names, columns.gappy, question, rough, tuple(factors), tuple(missing))
        keep = [v for v in question.keep if any(v in model.members[factor] for factor in factors)]
        return model.cache.get(key, lambda: Program(columns, factors, {*missing, *keep}, (), question, rough))

    # The families that a row has in full; a gap drops a family here, and one of the sets takes it up.
    whole = [f for f in shared.factors if all(v in slots or v in question.keep for v in model.members[f])]
    yield program(whole, [], len(rows), columns), rows
    for factors, missing, members in sets:
        if question.conditional and all(shared.targets.isdisjoint(model.members[f]) for f in factors):
            factors = sorted(_risky(model, factors, set(missing)))
            missing = [v for v in missing if v in factors]
        if factors:
            yield program(factors, missing, len(members), columns._replace(gappy=frozenset())), members


def _risky(model: Model, factors: list[int], missing: set[int]) -> set[int]:
    """Of a set that no target depends on, the factors that may yet make the row impossible."""
    observed = [factor for factor in factors if factor not in missing]
    return model.ancestral(f for f in observed if model.can_vanish(f)).intersection(factors) if observed else set()


def _missing_sets(
    shared: _Shared, data: Dataset, rows: Array, question: Question
) -> list[tuple[list[int], list[int], Array]]:
    """Each distinct connected set of missing variables, as its factors, its variables and its rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    model, _, slots, _ = shared.columns
    place = {factor: at for at, factor in enumerate(shared.factors)}
    part = data.take(rows)
    missing = np.zeros((len(place), len(rows)), bool)
    for v in model.topological:
        if v in place and v not in question.keep:
            missing[place[v]] = part.missing(model.variables[v].name) if v in slots else True
    needed = ~missing
    needed[[place[v] for v in shared.targets if v in place]] = True
    active = missing & needed
    tails, heads = [np.empty(0, int)], [np.empty(0, int)]
    for factor in (*model.potentials, *reversed(model.topological)):
        for parent in model.parents[factor] if factor in place else ():
            if parent in place:
                linked = missing[place[parent]] & needed[place[factor]]
                for flags, at in ((needed, parent), (active, parent), (active, factor)):
                    flags[place[at]] |= linked
                tails.append(place[parent] * len(rows) + np.flatnonzero(linked))
                heads.append(tails[-1] + (place[factor] - place[parent]) * len(rows))
    cells = np.flatnonzero(active)
    if not len(cells):
        return []
    number = np.cumsum(active.ravel()) - 1
    arcs = number[np.concatenate(tails)], number[np.concatenate(heads)]
    _, labels = connected_components(coo_array((np.ones(len(arcs[0])), arcs), (len(cells),) * 2), directed=False)
    cells = cells[np.argsort(labels, kind="stable")]
    bounds = np.concatenate([[0], np.bincount(labels).cumsum()])
    # A set is spelled by its factors in order, each with a bit that says whether its variable is missing.
    spelled = (2 * (cells // len(rows)) + missing.ravel()[cells]).astype(np.int32).tobytes()
    found: dict[bytes, list[int]] = {}
    starts = (4 * bounds).tolist()
    for start, stop, row in zip(starts, starts[1:], rows[cells[bounds[:-1]] % len(rows)].tolist(), strict=False):
        found.setdefault(spelled[start:stop], []).append(row)
    sets = []
    for key, members in found.items():
        letters = np.frombuffer(key, np.int32).tolist()
        factors = [shared.factors[letter >> 1] for letter in letters]
        sets.append(
            (
                factors,
                [f for f, letter in zip(factors, letters, strict=True) if letter & 1],
                np.array(members),
            )
        )
    return sets
