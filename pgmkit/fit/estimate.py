"""The one routine that turns any DAG and its families' statistics into CPDs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pgmkit.cpd import CPD, LinearGaussianCPD, MultinomialCPD, Prior, TabularCPD
from pgmkit.cpd.base import Family, check_arc
from pgmkit.dag import DAG
from pgmkit.data import Source, Summary
from pgmkit.errors import InvalidTypeError, InvalidValueError, unknown
from pgmkit.variable import Variable

Priors: TypeAlias = Prior | Mapping[str, Prior | None] | Sequence[Prior | Mapping[str, Prior | None]] | None


def family_scopes(dag: DAG, data: Source) -> Sequence[tuple[str, ...]]:
    """Each node's parents and itself, having checked that the data can serve the graph."""
    variables = data.variables_of(dag)
    for parent, child in dag.arcs:
        if not variables[parent].discrete:
            check_arc(variables[parent], variables[child])
    return dag.families


@dataclass(frozen=True)
class Estimator:
    """Which kind of CPD, and which prior, each node gets.

    Attributes:
        general: Priors for every node of a kind that honours them; the last one that applies wins.
        by_node: Priors for single nodes, None meaning maximum likelihood.
        kinds: Kinds of CPD for single nodes. The others' follow from their variables.
        fixed: CPDs that are taken as they are, not fitted.
    """

    general: tuple[Prior, ...] = ()
    by_node: Mapping[str, Prior | None] = field(default_factory=dict)
    kinds: Mapping[str, type[CPD]] = field(default_factory=dict)
    fixed: Mapping[str, CPD] = field(default_factory=dict)

    @classmethod
    def of(
        cls, prior: Priors, kinds: Mapping[str, type[CPD]] | None = None, defaults: Sequence[Prior] = ()
    ) -> "Estimator":
        """Read the `prior` and `kinds` arguments that users give."""
        general: list[Any] = []
        by_node: dict[str, Prior | None] = {}
        for item in () if prior is None else prior if isinstance(prior, list | tuple) else [prior]:
            if isinstance(item, Mapping):
                by_node |= item
            else:
                general.append(item)
        for item in (*general, *(item for item in by_node.values() if item is not None)):
            if not isinstance(item, Prior):
                raise InvalidTypeError(
                    "A prior must be an object such as Dirichlet(1), BDeu(10) or GaussianPrior(1), a dict of "
                    f"them by node, a list of those, or None; got {item!r}."
                )
        for kind in (TabularCPD, LinearGaussianCPD):
            if len(rivals := [item for item in general if _honours(kind, item)]) > 1:
                raise InvalidValueError(f"{rivals} all apply to a {kind.__name__}. Give one, or a dict by node.")
        if not isinstance(kinds or {}, Mapping) or not all(
            isinstance(kind, type) and issubclass(kind, CPD) for kind in (kinds or {}).values()
        ):
            raise InvalidTypeError(f"kinds must be a dict from a node's name to a subclass of CPD, not {kinds!r}.")
        return cls((*defaults, *general), by_node, dict(kinds or {}))

    def kind_of(self, variable: Variable) -> type[CPD]:
        """The kind of CPD that a variable gets."""
        usual = TabularCPD if variable.states else MultinomialCPD if variable.terms else LinearGaussianCPD
        kind = self.kinds.get(variable.name, usual)
        if kind is not usual and kind in (TabularCPD, MultinomialCPD, LinearGaussianCPD):
            raise InvalidValueError(
                f"The type of {variable.name!r} makes it a {usual.__name__}, not a {kind.__name__}. "
                "Set its type with discrete= or continuous=."
            )
        return kind

    def general_prior(self, kind: type[CPD]) -> Prior | None:
        """The prior of a kind's nodes, unless they have their own."""
        return next((prior for prior in reversed(self.general) if _honours(kind, prior)), None)

    def prior_of(self, name: str, kind: type[CPD]) -> Prior | None:
        """The prior of one node."""
        if name not in self.by_node:
            return self.general_prior(kind)
        prior = self.by_node[name]
        if prior is not None and not _honours(kind, prior):
            raise InvalidValueError(f"{name!r} is a {kind.__name__}, which cannot take the prior {prior!r}.")
        return prior

    def estimate(self, dag: DAG, summary: Summary) -> list[CPD]:
        """One CPD a node, in the graph's order."""
        for name in (*self.by_node, *self.kinds):
            if name not in dag:
                raise unknown("The graph", "node", name, dag.nodes)
        alike: dict[tuple[type[CPD], str | None], list[Family]] = defaultdict(list)
        known = summary.variables.__getitem__
        for family in dag.families:
            variable = known(name := family[-1])
            key = self.kind_of(variable), name if name in self.by_node else None
            alike[key].append((variable, tuple(map(known, family[:-1]))))
        cpds: dict[str, CPD] = {}
        for (kind, _), families in alike.items():
            names = [variable.name for variable, _ in families]
            cpds.update(zip(names, kind.estimate_all(families, summary, self.prior_of(names[0], kind)), strict=True))
        for name, cpd in self.fixed.items():
            if (cpd.variable, cpd.parents) != (cpds[name].variable, cpds[name].parents):
                raise InvalidValueError(f"The CPD of {name!r} is fixed, so its states and parents cannot change.")
        return list(map((cpds | dict(self.fixed)).__getitem__, dag))


def _honours(kind: type[CPD], prior: Prior) -> bool:
    return kind.prior_type is not None and isinstance(prior, kind.prior_type)
