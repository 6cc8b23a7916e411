import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pgmkit as pk

A, B, X = pk.Variable("a", [1, 0]), pk.Variable("b", ["lo", "mid", "hi"]), pk.Variable("x")


def test_rows_are_placed_by_label():
    rows = {(a, b): [p := 0.1 * a + 0.2 * len(b) + 0.01 * (b == "hi"), 1 - p] for b in B.states[::-1] for a in (0, 1)}
    cpd = pk.TabularCPD("c", [True, False], rows, parents=[A, B])
    assert_allclose(cpd.table[..., 0], [[0.5, 0.7, 0.51], [0.4, 0.6, 0.41]])
    assert cpd.to_frame().loc[(0, "hi")][True] == pytest.approx(0.41)
    assert_allclose(pk.TabularCPD("c", [True, False], cpd.to_frame().iloc[::-1, ::-1], [A, B]).table, cpd.table)
    assert pk.TabularCPD("c", [1, 0], {0: 0.2, 1: 0.8}).table.tolist() == [0.8, 0.2]
    assert cpd.n_parameters == 6


def test_a_cpd_cannot_be_changed():
    source = np.array([0.25, 0.75])
    cpd = pk.TabularCPD("c", ["x", "y"], source)
    source[0] = 9
    for twin in (cpd, copy.deepcopy(cpd), pickle.loads(pickle.dumps(cpd))):
        assert twin.table.tolist() == [0.25, 0.75]
        with pytest.raises(ValueError, match="read-only"):
            twin.table[0] = 1


def test_a_gaussian_takes_a_variance():
    cpd = pk.LinearGaussianCPD("y", intercept={0: 5, 1: 1}, coefficients={"x": [2, 3]}, variance=4, parents=[X, A])
    found = cpd.log_density(np.array([3.0, 3.0]), [np.array([0.5, 0.5]), np.array([0, 1])])
    assert_allclose(found, stats.norm.logpdf(3, [2, 6.5], 2))
    assert cpd.n_parameters == 6


@pytest.mark.parametrize("n_rows", [2000, 400_000])  # each takes another route
def test_tables_are_sampled_exactly(n_rows):
    table = np.array([[0.001, 0, 0.699, 0.3, 0], [0, 0.5, 0.25, 0.2499, 0.0001]])
    parents = np.arange(n_rows) % 2
    drawn = pk.TabularCPD("c", range(5), table, [A]).sample([parents], n_rows, np.random.default_rng(0))
    low, high = stats.binom.interval(1 - 1e-6, n_rows // 2, table)
    counts = np.array([np.bincount(drawn[parents == row], minlength=5) for row in (0, 1)])
    assert ((low <= counts) & (counts <= high)).all()


def test_printing_keeps_text_as_text():
    odd = pk.Variable("<b>", ["a&b", "中文"])
    for cpd in (
        pk.TabularCPD("c", ["x", "<y>"], [[0.25, 0.75]] * 2, [odd]),
        pk.LinearGaussianCPD("c", intercept=0.25, variance=0.75, parents=[odd]),
    ):
        assert repr(cpd).splitlines()[2].split() == ["a&b", "0.25", "0.75"]
        assert "<th>&lt;b&gt;</th>" in cpd._repr_html_()
        assert "<td>a&amp;b</td>" in cpd._repr_html_()
    assert repr(pk.TabularCPD("c", [0], np.ones((99, 1)), [pk.Variable("p", range(99))])).endswith("39 more rows")


def test_noisy_or_and_max_equal_their_definitions():
    cpd = pk.noisy_or("fever", ["no", "yes"], {"a": 0.8, "b": {"mid": 0.3, "hi": 0.6}}, [A, B], leak=0.1)
    assert_allclose(cpd.table[..., 0], 0.9 * np.outer([1, 0.2], [1, 0.7, 0.4]))
    first, second, leak = [0.2, 0.5, 0.3], [0.6, 0.1, 0.3], [0.9, 0.1, 0]
    cpd = pk.noisy_max("pain", [0, 1, 2], {"a": {1: first}, "b": {"hi": second}}, [A, B], leak=leak)
    strongest = np.indices((3, 3, 3)).max(axis=0).ravel()
    assert_allclose(cpd.table[0, 2], np.bincount(strongest, np.einsum("i,j,k", first, second, leak).ravel()))
    assert_allclose(cpd.table[1, 0], leak, atol=1e-15)


FORTY = [pk.Variable(f"p{at}", [0, 1]) for at in range(40)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: pk.TabularCPD("c", "xy", [0.5, 0.5]), "list of labels"),
        (lambda: pk.TabularCPD("c", [1, 1.0], [0.5, 0.5]), "more than once"),
        (lambda: pk.TabularCPD("c", ["x", None], [0.5, 0.5]), "missing"),
        (lambda: pk.TabularCPD("c", [0, 1], [[0.5, 0.5], [0.5, 0.4]], [A]), "for a=0 sums to 0.9"),
        (lambda: pk.TabularCPD("c", [0, 1], [1.5, -0.5]), "negative"),
        (lambda: pk.TabularCPD("c", [0, 1], [np.nan, 1]), "finite"),
        (lambda: pk.TabularCPD("c", [0, 1], np.ones((2, 3)) / 2, [B]), r"needs \(3, 2\)"),
        (lambda: pk.TabularCPD("c", [0, 1], {"lo": [1, 0], "hi": [1, 0]}, [B]), "no entry for b='mid'"),
        (lambda: pk.TabularCPD("c", [0, 1], {"Lo": [1, 0]}, [B]), "Did you mean 'lo'"),
        (lambda: pk.TabularCPD("c", [0, 1], {1: [1, 0]}, [A, B]), "one state for each"),
        (lambda: pk.TabularCPD("c", [0, 1], [1, 0], ["a"]), "CPDs or Variables"),
        (lambda: pk.TabularCPD("c", [0, 1], [1, 0], [X]), "Discretise 'x'"),
        (lambda: pk.TabularCPD("c", [0, 1], [1, 0], [A, A]), "must differ"),
        (lambda: pk.TabularCPD("c", [0, 1], {}, FORTY), "16 TiB"),
        (lambda: pk.noisy_or("c", [0, 1], {parent.name: 0.5 for parent in FORTY}, FORTY), "40 parents"),
        (lambda: pk.noisy_or("c", [0, 1], {"b": 0.5}, [B]), "name the active"),
        (lambda: pk.noisy_or("c", [0, 1], {"a": 1.5}, [A]), "negative"),
        (lambda: pk.LinearGaussianCPD("y", variance=-1), "positive"),
        (lambda: pk.LinearGaussianCPD("y", variance=1, parents=[X]), "needs a coefficient"),
        (lambda: pk.LinearGaussianCPD("y", variance=1, coefficients={"a": 1}, parents=[A]), "no continuous parent"),
        (lambda: pk.BayesNet([pk.TabularCPD("c", [0], [[1], [1]], [A])]), "'a', which has no CPD"),
        (lambda: pk.BayesNet([pk.TabularCPD("a", [0, 1], [1, 0]), pk.TabularCPD("c", [0], [[1], [1]], [A])]), "agree"),
        (lambda: pk.BayesNet([pk.TabularCPD("a", [0], [1])] * 2), "more than one"),
        (lambda: pk.Dirichlet(-1), "alpha"),
    ],
)
def test_a_mistake_is_refused_where_it_is_made(mistake, message):
    with pytest.raises(pk.PgmkitError, match=message):
        mistake()


def test_a_noisy_or_does_not_take_no_for_the_cause():
    smoker = pk.Variable("smoker", ["yes", "no"])
    with pytest.raises(pk.PgmkitError, match="Name the active state"):
        pk.noisy_or("cough", ["no", "yes"], {"smoker": 0.8}, [smoker])
    with pytest.raises(pk.PgmkitError, match="absent state"):
        pk.noisy_or("cough", ["yes", "no"], {"smoker": {"yes": 0.8}}, [smoker])
    assert_allclose(pk.noisy_or("cough", ["no", "yes"], {"smoker": {"yes": 0.8}}, [smoker]).table[:, 1], [0.8, 0])


def test_a_table_with_its_own_axis_first_is_recognised():
    with pytest.raises(pk.PgmkitError, match="own axis last"):
        pk.TabularCPD("c", [0, 1], [[0.9, 0.2], [0.1, 0.8]], parents=[A])
