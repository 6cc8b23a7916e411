"""Mutual information and tests of conditional independence. Each uses the rows complete for its columns.

G² is twice the gain in log-likelihood when one column joins the other's parents, which is 2N times their
conditional mutual information. Where a column is continuous, the likelihood is that of its linear regressions.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmkit.cpd.priors import VARIANCE_FLOOR
from pgmkit.data.extensions import DENSE_CELLS, Tables, by_column
from pgmkit.data.regressions import Fits, Products
from pgmkit.errors import InvalidValueError, listing, unknown
from pgmkit.structure.criteria import table_likelihood
from pgmkit.structure.scores import Families
from pgmkit.variable import Array, as_names

_KINDS = {"chi2": "discrete", "fisher-z": "continuous"}  # the other tests take any columns
TESTS = ("auto", "g2", *_KINDS)


class Outcome(NamedTuple):
    """The result of an independence test on `n_rows` complete rows. A small `p_value` speaks against independence."""

    statistic: float
    dof: float
    p_value: float
    n_rows: float


class Independence(Families):
    """Tests independence, and measures information, on one table.

    Args:
        data: Any table, or a `Dataset`.
        test: "g2" for any columns, "chi2" for discrete ones or "fisher-z" for continuous ones. "auto" is
            Fisher's z where all the columns in a test are continuous, and else G².
    """

    def __init__(self, data: Any, test: str = "auto") -> None:
        if test not in TESTS:
            raise unknown("pgmkit", "independence test", test, TESTS)
        super().__init__(data)
        self._test = test
        # A declared state that never occurs is no degree of freedom.
        self._levels = np.ones(len(self.names))
        tables = self.data.statistics([(name,) for name in self.names if self.data.variables[name].discrete])
        self._levels[self._extender.discrete] = [np.count_nonzero(table) or 1 for table in tables]

    def test(self, first: str, second: str, given: str | Iterable[str] = ()) -> Outcome:
        """Test whether two columns are independent once the `given` ones are known."""
        child, others, known = self._checked(first, second, given)
        return Outcome(*self.tests_at(child, others, [known]).ravel().tolist())

    def information(self, first: str, second: str, given: str | Iterable[str] = ()) -> float:
        """The mutual information of two columns once the `given` ones are known, in nats."""
        child, others, known = self._checked(first, second, given)
        found = self._statistics(child, known, others)
        return float(self._gain(found, others)[0] / (_rows(found)[0] or 1))

    def tests_at(self, child: int, among: Array, sets: Sequence[Sequence[int]]) -> Array:
        """Many tests at once, by unchecked positions in `names`, as `Outcome`'s fields x `sets` x `among`.

        The sets to condition on are equally large. If any of the columns is continuous, `child` must be.
        """
        outcomes, extender = np.empty((4, len(sets), len(self.names))), self._extender
        for union, members in self._bundles(child, sets):
            given = np.array([sets[member] for member in members], int)
            for run in extender.runs([*union, child], among):
                found = self._statistics(child, union, run)
                if len(members) > 1:
                    n_states = extender.sizes[union] * extender.discrete[union]
                    found = found.subsets(n_states, (given[:, :, None] == union).any(axis=1))
                tested = *self._tested(found, child, run, given), _rows(found)
                outcomes[:, np.array(members)[:, None], run] = np.reshape(tested, (4, len(members), -1))
        return outcomes.take(among, axis=2)

    def _bundles(self, child: int, sets: Sequence[Sequence[int]]) -> list[tuple[list[int], list[int]]]:
        """Small unions of the sets, each with its members. One pass over the rows serves them all."""
        alike: dict[tuple[int, ...], list[tuple[set[int], list[int]]]] = {}
        for member, given in enumerate(sets):
            # Members must have equally many terms, and the same complete rows.
            key = len(self._extender.real.intersection(given)), *[at for at in given if self._extender.gappy[at]]
            bundles = alike.setdefault(key, [])
            for union, members in bundles:
                if self._extender.n_cells({child, *union, *given}) <= DENSE_CELLS:
                    union.update(given)
                    members.append(member)
                    break
            else:
                bundles.append((set(given), [member]))
        return [(sorted(union), members) for bundles in alike.values() for union, members in bundles]

    def _checked(self, first: str, second: str, given: str | Iterable[str]) -> tuple[int, Array, list[int]]:
        child, other, *known = self._located([first, second, *as_names(given)])
        discrete = self._extender.discrete
        if discrete[child]:
            child, other = other, child
        if discrete[child] and (real := [self.names[at] for at in known if not discrete[at]]):
            raise InvalidValueError(
                f"The discrete {first!r} and {second!r} cannot be conditioned on the continuous {listing(real)}. "
                "Discretise it."
            )
        return child, np.array([other]), known

    def _tested(self, found: Tables | Products, child: int, among: Array, given: Array) -> tuple[Array, ...]:
        from scipy.special import chdtrc, ndtr

        columns = [child, among[0], *given[0]]
        discrete = self._extender.discrete[columns]
        if self._test in _KINDS and (wrong := np.array(columns)[discrete != (self._test == "chi2")].tolist()):
            kind, names = _KINDS[self._test], listing([self.names[at] for at in wrong])
            raise InvalidValueError(f"The test {self._test!r} is for {kind} columns, not {names}. Use 'g2'.")
        gain = _pearson(found) / 2 if isinstance(found, Tables) and self._test == "chi2" else self._gain(found, among)
        if isinstance(found, Products) and not discrete.any() and self._test != "g2":
            count = np.maximum(found.sums[0, 0, 0], 1e-300)
            dof = np.maximum(count - given.shape[1] - 3, 0)
            # atanh of the partial correlation r, given that gain = -N/2 ln(1 - r²); this form keeps large r finite
            z = (gain / count + np.log1p(np.sqrt(-np.expm1(-2 * gain / count)))) * np.sqrt(dof)
            return z, dof, 2 * ndtr(-z)
        each = self._levels[child] - 1 if isinstance(found, Tables) else len(found.sums)
        added = each * (self._levels[among] - 1) if discrete[1] else np.ones(len(among))
        dof = np.outer(self._levels[given].prod(axis=1), added).ravel()
        scaled = 2 * gain
        if isinstance(found, Products) and discrete.any():
            # Regressions on few rows each gain more by chance than their degrees of freedom say.
            scaled = scaled / np.maximum(2 * self._gain(found, among, by_chance=True) / np.maximum(dof, 1), 1)
        return 2 * gain, dof, np.where(dof > 0, chdtrc(np.maximum(dof, 1), scaled), 1)

    def _gain(self, found: Tables | Products, among: Array, by_chance: bool = False) -> Array:
        """The log-likelihood that each further column adds, or for regressions what it would on average by chance."""
        if isinstance(found, Tables):
            return np.asarray(np.maximum(table_likelihood(found) - table_likelihood(found.unextended()), 0))
        terms = list(range(len(found.sums)))
        if not self._extender.discrete[among[0]]:
            del terms[-2]
        after, pooled = found.fits(VARIANCE_FLOOR), found.only(terms).fits(VARIANCE_FLOOR)
        sound = after.sound(found.sizes)  # too few rows would fit their regression perfectly, so they gain nothing
        if by_chance:
            after, pooled = _typical(after), _typical(pooled)
        before = (pooled.residual / np.maximum(pooled.n_rows, 1e-300)).repeat(found.sizes, axis=-1)
        gains = after.n_rows * np.log(np.where(sound, before * after.n_rows / after.residual, 1))
        return np.asarray(np.maximum(by_column(gains.sum(axis=0), found.sizes) / 2, 0))


def _typical(fits: Fits) -> Fits:
    """The fits with the residual that unit noise leaves, by geometric mean."""
    from scipy.special import digamma

    return fits._replace(residual=2 * np.exp(digamma(np.maximum(fits.n_rows - fits.n_terms + 1, 0.5) / 2)))


def _rows(found: Tables | Products) -> Array:
    """The weight of the complete rows, for each further column."""
    return by_column((found.counts if isinstance(found, Tables) else found.sums[0, 0]).sum(axis=0), found.sizes)


def _pearson(tables: Tables) -> Array:
    """Pearson's statistic: the sum of observed² / expected, less the rows. Empty cells add nothing to that sum."""
    rows, own = tables.digits()[0], tables.unextended()
    share = own.counts / np.maximum(own.by_parents(), 1e-300)[rows]
    expected = share.repeat(tables.sizes, axis=1) * tables.by_parents()[rows]
    terms = tables.counts**2 / np.where(expected > 0, expected, np.inf) - tables.counts
    return np.asarray(np.maximum(by_column(terms.sum(axis=0), tables.sizes), 0))


def mutual_information(data: Any, first: str, second: str, given: str | Iterable[str] = ()) -> float:
    """The mutual information of two columns in nats, conditional on the `given` ones."""
    return Independence(data).information(first, second, given)


def independence_test(
    data: Any, first: str, second: str, given: str | Iterable[str] = (), test: str = "auto"
) -> Outcome:
    """Test whether two columns are independent once the `given` ones are known. For many, keep an `Independence`."""
    return Independence(data, test).test(first, second, given)
