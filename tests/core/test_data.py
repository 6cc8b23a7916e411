"""Tables of every kind become the same Dataset, by the rules for data."""

import io
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pgmkit as pk

COLUMNS = {
    "text": ["b", "a", None, "b"],
    "whole": [3, None, 1, 3],
    "flag": [True, False, None, True],
    "real": [0.5, 1.5, None, 2.0],
    "wide": [0, 100, 7, None],
}
FORMS = {
    "dict": lambda: COLUMNS,
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "object": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow-backed": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"text": pl.Categorical}),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow in chunks": lambda: pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
    "record batch": lambda: pa.record_batch(COLUMNS),
    "records": lambda: pd.DataFrame(COLUMNS).to_dict("records"),
    "rows": lambda: list(zip(*COLUMNS.values(), strict=True)),
    "array": lambda: pd.DataFrame(COLUMNS).to_numpy(),
    "empty rows": lambda: pd.DataFrame(COLUMNS).reindex([9, 0, 1, 8, 2, 3]),
}


def states(data):
    return [variable.states for variable in data.variables.values()]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_alike(form):
    data = pk.Dataset(FORMS[form]())
    assert repr(states(data)) == "[('a', 'b'), (1, 3), (False, True), (), ()]"
    expected = [[1, 0, -1, 1], [1, -1, 0, 1], [1, 0, -1, 1], [0.5, 1.5, np.nan, 2], [0, 100, 7, np.nan]]
    assert_array_equal([data.column(name) for name in data.names], expected)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": pd.Categorical(["low", "high", None], ["low", "mid", "high"]), "y": 1}),
        pl.DataFrame({"x": pl.Series(["low", "high", None], dtype=pl.Enum(["low", "mid", "high"])), "y": 1}),
        pa.table({"x": pa.DictionaryArray.from_arrays([0, 2, None], ["low", "mid", "high"]), "y": [1] * 3}),
    ],
)
def test_declared_order_and_unused_states_are_kept(table):
    data = pk.Dataset(table)
    assert data.variables["x"].states == ("low", "mid", "high")
    assert data.column("x").tolist() == [0, 2, -1]


@given(
    st.lists(st.integers(0, 12), min_size=1, max_size=8),
    st.sampled_from([0, -5, 120, 250, 2020, 10**9]),
    st.sampled_from([float, np.int64, object]),
    st.sampled_from([1, 700]),
)
def test_whole_numbers_of_small_span_are_discrete(values, offset, dtype, repeats):
    # Rare values sit where a sample of the rows would miss them.
    column = np.array([values[0]] * repeats * 3 + values + [values[0]] * repeats) + offset
    data = pk.Dataset(np.column_stack([column, column[::-1]]).astype(dtype))
    expected = tuple(sorted({value + offset for value in values})) if max(values) - min(values) <= 10 else ()
    assert states(data) == [expected] * 2
    assert_array_equal(np.take(expected, data.column("x0")) if expected else data.column("x0"), column)


def test_what_overrides_the_guess():
    table = {"age": [20, 45, 70], "score": [1, 2, 3], "ill": ["y", "n", "y"]}
    assert states(pk.Dataset(table, discrete="age", continuous=[1]))[:2] == [(20, 45, 70), ()]
    assert states(pk.Dataset(table, discrete={"ill": ["y", "n", "?"]}))[2] == ("y", "n", "?")
    assert states(pk.Dataset(table, discrete=True, continuous="score"))[:2] == [(20, 45, 70), ()]
    assert states(pk.Dataset(table, target="age"))[0] == (20, 45, 70)
    assert states(pk.Dataset(table, dag=pk.DAG([("age", "ill")])))[0] == (20, 45, 70)
    assert states(pk.Dataset({"x": [1, 2, 2.5, 90]}, weights=[1, 1, 0, 0])) == [(1, 2)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{n}.5" for n in range(30)] + ["?"], r"numbers stored as text, such as '\?'"),
        ([f"{n},5" for n in range(30)] * 2, "decimal mark"),
        ([f"{n % 30}.5" for n in range(90)] + ["#DIV/0!", "<0.1"], "such as '#DIV/0!', '<0.1'"),
        ([f"{n % 30}%" for n in range(90)], "numbers stored as text"),
        ([f"{n}.5" + " " * (n == 9) for n in range(30)], "such as '9.5 '"),
        (["Jan 3, 2020", "4 January 2020"], "dates"),
        ([f"id-{n}" for n in range(30)], "identifier"),
        (pd.date_range("2020-01-01", periods=3), "dates"),
        (pd.date_range("2020-01-01", periods=3, tz="UTC"), "dates"),
        (list(pd.date_range("2020-01-01", periods=3).date), "dates"),
        (["2020-01-01", "2020-01-02"], "dates"),
        (["31/01/2020", "1/2/2020"], "dates"),
        ([1.5, np.inf], "infinity"),
        ([1.0, -np.inf], "infinity"),
        ([[1], {}], "cannot be a state|differ in length"),
    ],
)
def test_careless_columns_are_refused_by_name(cells, message):
    with pytest.raises(pk.PgmkitError, match=message) as caught:
        pk.Dataset(pd.DataFrame({"odd": cells}))
    assert "'odd'" in str(caught.value)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a", "?"], r"state '\?'"),
        (["Yes", "yes"], "only by case"),
        ([">50K", ">50K."], "full stop"),
        (["caf\u00e9", "cafe\u0301"], "Unicode form"),
        (["a", " a"], "outer spaces"),
        (range(30), "counts the rows"),
        (np.random.default_rng(0).permutation(300)[:200], "counts the rows"),
        (["1,5", "2,5"], "numbers stored as text"),
        (["1.5", "NA"], "numbers stored as text"),
        (["x", "#N/A"], "state '#N/A'"),
        ([f"r{n}" for n in range(40)] + ["r1"], "nearly every row"),
    ],
)
def test_doubtful_columns_warn_unless_declared(cells, message):
    frame = pd.DataFrame({"odd": cells})
    with pytest.warns(pk.PgmkitWarning, match=message):
        pk.Dataset(frame)
    with warnings.catch_warnings(action="error"):
        pk.Dataset(frame.astype("category"))
        pk.Dataset(frame, discrete=["odd"])


def test_a_frequency_table_is_no_identifier():
    assert len(pk.Dataset({"town": [f"t{n}" for n in range(30)]}, weights=[5] * 30).counts("town")) == 30


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "More than one column is named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), {}, "'a'"),
        ({"a": [1, 2], "b": [1]}, {}, "differ in length"),
        ({"a": []}, {}, "empty"),
        ({"a": [None]}, {}, "empty"),
        (np.arange(3), {}, "Reshape"),
        ("table.csv", {}, "Expected a table"),
        ({"a": [1]}, {"weights": [-1]}, "row 0"),
        ({"a": [1]}, {"weights": [1, 1]}, "one weight"),
        ({"a": [1]}, {"discrete": "A"}, "Did you mean 'a'"),
        ({"a": [1]}, {"discrete": "a", "continuous": "a"}, "both"),
        ({"a": ["x"]}, {"continuous": "a"}, "must hold numbers"),
        ({"a": ["x"]}, {"discrete": {"a": ["y"]}}, "no state 'x'"),
        (pl.DataFrame({"a": [1]}).lazy(), {}, "in memory"),
    ],
)
def test_mistakes(table, options, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.Dataset(table, **options)


def test_one_blank_cell_changes_no_state():
    data = pk.Dataset(pd.read_csv(io.StringIO("a,b\n1,True\n,\n2,False\n,True")))
    assert repr(states(data)) == "[(1, 2), (False, True)]"


def gappy_frame(n_rows, share, offset=0.0):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"d{at}": rng.integers(size, size=n_rows) for at, size in enumerate([2, 3, 9, 2, 4, 3])})
    frame[["r0", "r1", "r2"]] = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, 3)) + offset
    return frame.mask(rng.random(frame.shape) < share), rng.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize("n_rows", [300, 60_000])  # each takes other kernels
@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("weighted", [False, True])
def test_counts_equal_a_histogram(n_rows, share, weighted):
    frame, weights = gappy_frame(n_rows, share)
    weights = weights if weighted else None
    data = pk.Dataset(frame, weights=weights)

    def histogram(*names):
        edges = [np.arange(len(data.variables[name].states) + 1) - 0.5 for name in names]
        return np.histogramdd(frame[list(names)].fillna(-9).to_numpy(), edges, weights=weights)[0]

    scopes = [("d2", "d0"), ("d0", "d1", "d2"), ("d5",), ("d4", "d3", "d1")]
    for scope, table in zip(scopes, data.statistics(scopes), strict=True):
        assert_allclose(table, histogram(*scope))
    names = ("d1", "d2", "d3", "d4", "d5")
    for left, right in ((names, names), (names[:2], names[2:])):
        assert_allclose(
            data.pair_counts(left, right, "d0"), np.block([[histogram("d0", a, b) for b in right] for a in left])
        )
    assert_allclose(data.pair_counts(("d1",), ("d2",), None)[0], histogram("d1", "d2"))


@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_moments_equal_numpy_and_merge(share, offset):
    frame, weights = gappy_frame(40_000, share, offset)
    data, scope = pk.Dataset(frame, weights=weights), ("r2", "d2", "r0", "d1")
    halves = [
        pk.Dataset(frame[rows], weights=weights[rows]).summarise([scope]) for rows in (frame.d2 > 4, ~(frame.d2 > 4))
    ]
    pairs = data.pair_moments(("r1", "r2"), ("r0",), "d1")
    for moments, rows in (
        (data.moments(*scope)[7, 1], (frame.d2 == 7) & (frame.d1 == 1)),
        ((halves[0] + halves[1]).moments(*scope).pooled(0)[1], frame.d2.notna() & (frame.d1 == 1)),
        (pairs[2, 1, 0], frame.d1 == 2),
    ):
        rows &= frame.r0.notna() & frame.r2.notna()
        values = frame.loc[rows, ["r2", "r0"]].to_numpy() - offset
        assert moments.count == pytest.approx(weights[rows].sum())
        assert_allclose(moments.mean - offset, np.average(values, axis=0, weights=weights[rows]), atol=1e-6)
        assert_allclose(moments.scatter / moments.count, np.cov(values.T, aweights=weights[rows], ddof=0), atol=1e-7)


def test_long_polars_text_reads_like_short():
    table = pl.DataFrame({"text": COLUMNS["text"] * 5000, "other": 1})
    for dtype in (pl.String, pl.Categorical):
        assert pk.Dataset(table.cast({"text": dtype})).column("text").tolist() == [1, 0, -1, 1] * 5000


def test_large_integers_and_arrow_categories_keep_their_states():
    for dtype in (pl.Int64, pl.Int128):
        table = pl.DataFrame({"c": pl.Series([2**60, 2**60 + 1, None], dtype=dtype), "d": 1})
        assert states(pk.Dataset(table))[0] == (2**60, 2**60 + 1)
    column = pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays([0, 2], ["z", "m", "a"]))
    assert states(pk.Dataset(pd.DataFrame({"c": column}))) == [("z", "m", "a")]
