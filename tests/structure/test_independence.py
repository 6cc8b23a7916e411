from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import pgmkit as pk
from tests.structure.samples import table, with_gaps


# From bnlearn 5.1's ci.test() on the same tables.
@pytest.mark.parametrize(
    ("kind", "given", "test", "expected"),
    [
        ("discrete", "c", "auto", (4.78418002424, 16, 0.996726190325)),
        ("discrete", ["b", "c"], "chi2", (7.14960481492, 32, 0.999998798248)),
        ("gaussian", ["b", "c"], "auto", (2.0289855438, 595, 0.0424597627617)),
        ("gaussian", "c", "g2", (9.95625188961, 1, 0.00160304081893)),
    ],
)
def test_tests_equal_bnlearns(kind, given, test, expected):
    for pair in ("ad", "da"):
        assert pk.independence_test(table(kind), *pair, given, test)[:3] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("test", "power"), [("g2", 0), ("chi2", 1)])
def test_tables_with_gaps_equal_scipys(test, power):
    frame = with_gaps(table("discrete"), 0.2)
    frame["a"] = pd.Categorical(frame["a"], ["unused", "s0", "s1", "s2"])
    expected = stats.chi2_contingency(pd.crosstab(frame.a, frame.d), correction=False, lambda_=power)
    found = pk.independence_test(frame, "a", "d", test=test)
    assert found == pytest.approx((expected.statistic, expected.dof, expected.pvalue, len(frame[["a", "d"]].dropna())))


def test_mixed_g2_is_the_likelihood_ratio_of_the_fitted_networks():
    frame = with_gaps(table("mixed"), 0.1)
    rows = frame[["a", "b", "c", "d"]].dropna()
    null = pk.DAG([("b", "d"), ("c", "d")], ["a"])
    low, high = (pk.BayesNet.fit(dag, rows).log_likelihood(rows).sum() for dag in (null, null.with_arcs([("a", "d")])))
    assert pk.independence_test(frame, "a", "d", ["b", "c"])[:2] == pytest.approx((2 * (high - low), 12))


@pytest.mark.parametrize(
    ("kind", "test"), [("discrete", "g2"), ("discrete", "chi2"), ("gaussian", "auto"), ("mixed", "auto")]
)
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_batch_equals_single_tests(kind, test, gaps):
    frame = table(kind)
    frame = pd.concat([frame, frame[::-1].reset_index(drop=True).add_suffix("2")], axis=1)
    frame[["a", "d2", "e"]] = with_gaps(frame[["a", "d2", "e"]], gaps)
    tester = pk.Independence(pk.Dataset(frame, weights=np.arange(600) % 3), test)
    names, among = tester.names, np.arange(9)
    for size in (1, 2, 3):
        sets = list(combinations(range(9), size))[:: size**2]
        for given, outcomes in zip(sets, tester.tests_at(9, among, sets).transpose(1, 2, 0), strict=True):
            for other in set(among).difference(given):
                single = tester.test(names[9], names[other], [names[at] for at in given])
                assert outcomes[other] == pytest.approx(single, abs=1e-6)


def test_information():
    frame = table("discrete")
    assert pk.mutual_information(frame, "a", "c") == pytest.approx(mutual_info_score(frame.a, frame.c))
    parts = [len(rows) / 600 * mutual_info_score(rows.a, rows.b) for _, rows in frame.groupby("c")]
    assert pk.mutual_information(frame, "a", "b", given="c") == pytest.approx(sum(parts))
    frame = with_gaps(table("gaussian"), 0.1)
    assert pk.mutual_information(frame, "c", "d") == pytest.approx(-np.log(1 - frame.c.corr(frame.d) ** 2) / 2)


def test_a_copy_is_dependent_and_a_constant_is_not():
    frame = table("mixed").assign(twin=lambda rows: rows.c, same="x")
    assert pk.independence_test(frame, "c", "twin").p_value == 0
    assert pk.independence_test(frame, "a", "same").p_value == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a", "c", (), "chi2"), "for discrete columns, not 'c'"),
        (("a", "c", (), "fisher-z"), "for continuous columns, not 'a'"),
        (("a", "b", "c"), "Discretise"),
        (("a", "b", "a"), "each column once"),
        (("a", "b", (), "t"), "no independence test"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.independence_test(table("mixed"), *arguments)


def test_the_mixed_test_keeps_its_level_in_small_groups():
    rng, groups = np.random.default_rng(0), np.array([f"g{at}" for at in range(50)]).repeat(10)
    tables = ({"x": rng.normal(size=500), "y": rng.normal(size=500), "group": groups} for _ in range(200))
    p_values = [pk.independence_test(rows, "x", "y", "group").p_value for rows in tables]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
