"""The questions that any network answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from pgmkit.data.cluster import by_partition
from pgmkit.data.table import is_dask
from pgmkit.errors import ImpossibleEvidenceError, InvalidValueError, check_number, listing
from pgmkit.inference import batch, case, sampling
from pgmkit.inference.model import Model
from pgmkit.inference.sampling import LikelihoodWeighting
from pgmkit.network import evidence as one
from pgmkit.network import frames
from pgmkit.network.distribution import Distribution, Marginals
from pgmkit.variable import Array, State, Variable, state_array

Given = Mapping[str, Any] | None


class Network(ABC):
    """An immutable model over named variables. Its answers are exact, and asking changes nothing.

    `given` is a dict of observed values. `likelihood` is uncertain evidence: for a discrete variable,
    how likely what was seen is under each of its states, as a dict or a list.
    """

    @abstractmethod
    def _build_model(self) -> Model: ...

    @cached_property
    def model(self) -> Model:
        """The engine's numbered form of this network."""
        return self._build_model()

    @cached_property
    def _compiled(self) -> case.Compiled:
        return case.Compiled(self.model)

    @property
    def _log_normaliser(self) -> float:
        return 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key not in ("model", "_compiled")}

    @property
    def nodes(self) -> tuple[str, ...]:
        """The variables' names."""
        return tuple(self.variables)

    @property
    def variables(self) -> dict[str, Variable]:
        """The variables by name."""
        return {variable.name: variable for variable in self.model.variables}

    def query(
        self,
        variables: str | Sequence[str],
        given: Given = None,
        *,
        likelihood: Given = None,
        method: LikelihoodWeighting | None = None,
    ) -> Any:
        """The posterior of one variable, or the joint of several with axes in the order asked.

        Returns:
            A `Distribution` for discrete variables, a `Mixture` for continuous ones, and a
            `MixedDistribution` for both.
        """
        model = one.with_likelihood(self.model, likelihood)
        targets, evidence = one.target_ids(model, variables), one.encode_case(model, given)
        if method is not None:
            return one.estimated(model, evidence, [targets], method)[0]
        try:
            if len(targets) == 1:
                return self._label(model.variables[targets[0]].name, self._marginals(model, evidence, targets)[0])
            if not model.discrete:
                return one.mixed_joint(model, evidence, targets)
            table = case.joint(model, self._compiled, evidence, targets)
        except ImpossibleEvidenceError:
            raise one.impossible(given, likelihood) from None
        return Distribution([model.variables[v] for v in targets], table)

    def marginals(
        self,
        given: Any = None,
        *,
        variables: str | Sequence[str] | None = None,
        likelihood: Given = None,
        method: LikelihoodWeighting | None = None,
    ) -> Marginals:
        """The posterior of every variable, or of those listed, in one pass.

        `given` is one case, or a table of cases in which gaps and absent columns are unobserved.
        """
        if isinstance(given, str) or (isinstance(given, list | tuple) and given and isinstance(given[0], str)):
            raise InvalidValueError("The first argument is the evidence. Name the variables with variables=.")
        model = one.with_likelihood(self.model, likelihood)
        if variables is None:
            wanted: Sequence[int] = [v for v, variable in enumerate(model.variables) if not variable.terms]
        else:
            wanted = one.target_ids(model, variables)
        names = [model.variables[v].name for v in wanted]
        if _is_table(model, given):
            if method is not None:
                raise InvalidValueError("An estimate is for one case at a time. Give a dict, or leave out method=.")
            data, index = frames.encode_table(model, given), frames.index_of(given)
            found = dict(zip(names, batch.marginals(model, data, wanted).values(), strict=True))
            known = self.variables
            return Marginals(found, lambda name, array: frames.posterior_frame(known[name], array, index), len(data))
        evidence = one.encode_case(model, given)
        try:
            if method is None:
                answers = self._marginals(model, evidence, wanted)
            else:
                answers = one.estimated(model, evidence, [(v,) for v in wanted], method)
        except ImpossibleEvidenceError:
            raise one.impossible(given, likelihood) from None
        return Marginals(dict(zip(names, answers, strict=True)), self._label)

    def _marginals(self, model: Model, evidence: dict[int, Any], wanted: Sequence[int]) -> list[Any]:
        if model.discrete:
            return case.marginals(model, self._compiled, evidence, wanted, whole=model is self.model)
        return one.mixed_marginals(model, evidence, wanted)

    def _slices(self, model: Model, evidence: dict[int, Any]) -> bool:
        """Whether the plan compiled for the whole network is the way to answer."""
        return model is self.model and model.discrete and self._compiled.is_cheap(evidence)

    def _label(self, name: str, answer: Any) -> Any:
        model = self.model
        return Distribution((model.variables[model.ids[name]],), answer) if type(answer) is np.ndarray else answer

    def most_probable(
        self, variables: str | Sequence[str] | None = None, given: Given = None, *, likelihood: Given = None
    ) -> dict[str, State]:
        """The jointly most probable states of some discrete variables, with all others summed out.

        By default these are all discrete variables that are not observed: the full explanation.
        """
        if isinstance(variables, Mapping):
            raise InvalidValueError("The first argument names the variables to explain. Pass evidence as given=.")
        model = one.with_likelihood(self.model, likelihood)
        evidence = one.encode_case(model, given)
        if variables is None:
            wanted: Sequence[int] = [v for v, size in enumerate(model.sizes) if size and v not in evidence]
        else:
            wanted = one.target_ids(model, variables)
        if real := [model.variables[v].name for v in wanted if not model.sizes[v]]:
            raise InvalidValueError(
                f"Only discrete variables have a most probable state. For {listing(real)} use query."
            )
        try:
            if variables is None and self._slices(model, evidence):
                codes = self._compiled.most_probable(evidence)
            else:
                codes = batch.most_probable(model, one.one_row(model, evidence), wanted)
        except ImpossibleEvidenceError:
            raise one.impossible(given, likelihood) from None
        return {model.variables[v].name: model.variables[v].states[codes[v][0]] for v in wanted}

    def log_probability(self, given: Given = None, *, likelihood: Given = None) -> float:
        """The log of the evidence's probability, or density where some is continuous. -inf if impossible."""
        model = one.with_likelihood(self.model, likelihood)
        evidence = one.encode_case(model, given)
        if self._slices(model, evidence):
            total = self._compiled.log_total(evidence)
        else:
            total = float(batch.log_joint(model, one.one_row(model, evidence))[0])
        return total + model.log_scale - self._log_normaliser

    def probability(self, given: Given = None, *, likelihood: Given = None) -> float:
        """The evidence's probability, or density where some is continuous."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_probability(given, likelihood=likelihood)))

    def log_likelihood(self, data: Any) -> Array:
        """One log-probability a row. Gaps and absent columns are summed out; an impossible row gets -inf."""
        if is_dask(data):
            return by_partition(self.log_likelihood, data, float)
        total = batch.log_joint(self.model, frames.encode_table(self.model, data))
        total += self.model.log_scale - self._log_normaliser
        return total

    def predict_proba(self, target: str, data: Any) -> Array:
        """A discrete variable's posterior, as rows x its states in order. Its own column is ignored."""
        v = one.variable_id(self.model, target)
        if not self.model.sizes[v]:
            raise InvalidValueError(f"{target!r} has no states. For a continuous variable use predict or marginals.")
        if is_dask(data):
            return by_partition(partial(self.predict_proba, target), data, float, self.model.variables[v].states)
        rows = frames.encode_table(self.model, data, ignored=target)
        return batch.normalised(batch.log_joint(self.model, rows, v, conditional=True))

    def predict(self, target: str, data: Any) -> Array:
        """For each row, a discrete variable's most probable state or a continuous one's posterior mean."""
        (v,) = one.target_ids(self.model, [target])
        if is_dask(data):
            dtype = state_array(self.model.variables[v].states).dtype if self.model.sizes[v] else float
            return by_partition(partial(self.predict, target), data, dtype)
        rows = frames.encode_table(self.model, data, ignored=target)
        if size := self.model.sizes[v]:
            best = batch.best_states(partial(batch.log_joint, self.model, target=v, conditional=True), rows, size)
            return np.asarray(state_array(self.model.variables[v].states).take(best))
        return np.asarray(batch.marginals(self.model, rows, [v])[v][0])

    def impute(self, data: Any) -> Any:
        """A copy of a table, as a pandas DataFrame, with the gaps in the network's columns filled.

        A row's discrete gaps get their jointly most probable states, so the row stays possible. A
        continuous gap gets its posterior mean given the row's observed cells.
        """
        model = self.model
        rows = frames.encode_table(model, data)
        labelled, reals = (
            [model.ids[n] for n in names if n in rows.gappy] for names in (rows.schema.discrete, rows.schema.continuous)
        )
        filled = batch.most_probable(model, rows, labelled) if labelled else {}
        if reals:
            filled |= {v: moments[0] for v, moments in batch.marginals(model, rows, reals).items()}
        return frames.filled_frame(data, {model.variables[v]: column for v, column in filled.items()})

    def sample(self, n_rows: int = 1, given: Given = None, *, likelihood: Given = None, seed: Any = None) -> Any:
        """Independent draws, exact under any evidence, as a pandas DataFrame."""
        check_number("The number of rows", n_rows, whole=True)
        model = one.with_likelihood(self.model, likelihood)
        row = one.one_row(model, one.encode_case(model, given))
        try:
            return frames.to_frame(model, sampling.sample(model, row, n_rows, sampling.generator(seed)))
        except ImpossibleEvidenceError:
            raise one.impossible(given, likelihood) from None


def _is_table(model: Model, given: Any) -> bool:
    """Whether `given` is many cases. A dict is, if its values are columns."""
    if not isinstance(given, Mapping):
        return given is not None and getattr(given, "ndim", 2) != 1
    for name, value in given.items():
        if name in model.ids and not model.variables[model.ids[name]].terms:
            return not isinstance(value, str | tuple) and np.ndim(value) > 0
    return False
