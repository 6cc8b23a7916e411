"""Each format's rules, on files typed out by hand."""

import gzip
from itertools import product

import numpy as np
import pytest

import pgmkit as pk
from tests.formats import samples
from tests.formats.helpers import assert_same, lopsided
from tests.formats.samples import BIF, GAUSSIAN_JSON, MIXED_NET, NET, NOISY_XDSL, UAI, XDSL, XMLBIF

SAVED_AS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "tabs": lambda text: text.replace("  ", "\t").rstrip().encode(),
}
EACH = pytest.mark.parametrize(("extension", "text"), samples.LOPSIDED, ids=lambda x: x[:4])


@pytest.mark.parametrize("way", SAVED_AS)
@EACH
def test_every_dialect_gives_the_same_network(read, extension, text, way):
    net = read(extension.upper() + ".GZ" * (way == "gzip"), SAVED_AS[way](text))
    assert_same(net, lopsided())
    assert list(net) == ["b", "a", "c"]


@pytest.mark.parametrize(("extension", "text"), [("bif", BIF), ("net", NET), ("xml", XMLBIF), ("xdsl", XDSL)])
def test_encodings(read, extension, text):
    def named(state):
        return text.replace("{ w,", f"{{ {state},").replace('"w"', f'"{state}"').replace(">w<", f">{state}<")

    for state, encoding in [("é", "latin-1"), ("雨", "gbk"), ("雨", "utf-16")]:
        assert read(extension, named(state))["c"].states[0] == state
        assert read(extension, named(state).encode(encoding), encoding=encoding)["c"].states[0] == state
    with pytest.raises(pk.PgmkitError, match=r"line \d+: .*encoding="):
        read(extension, named("é").encode("latin-1"))
    for wrong in ("no-such", "hex", 3):
        with pytest.raises(pk.PgmkitError, match="encoding="):
            read(extension, text, encoding=wrong)


def test_xml_declares_its_encoding(read):
    text = XDSL.replace("?>", ' encoding="ISO-8859-1"?>').replace('"w"', '"é"')
    assert read("xdsl", text.encode("latin-1"))["c"].states[0] == "é"
    with pytest.raises(pk.PgmkitError, match="encoding="):
        read("xdsl", XDSL.replace("?>", ' encoding="GBK"?>'))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("b, a )", "b a )"),
        (", ", ","),
        (", ", " , "),
        (", ", " "),
        ("  (", "\n  ( "),
        (") 0", " )\n0"),
        (";\n", "; // } (y, q) 1;\n"),
        (";\n", "; /* } */\n"),
        (";\n", "; // a\n"),
        (", 0.", ", /* ; */ 0."),
    ],
)
def test_bif_spacing(read, old, new):
    assert_same(read("bif", BIF.replace(old, new)), lopsided())


def test_bif_bare_names_with_spaces(read):
    net = read("bif", BIF.replace("variable b", "variable b 2").replace("( b )", "( b 2 )").replace("| b", "| b 2"))
    assert net["c"].scope == ("b 2", "a", "c")


@pytest.mark.parametrize("extension", ["bif", "net", "xml", "xdsl", "uai", "json"])
def test_an_empty_file(read, extension):
    with pytest.raises(pk.PgmkitError, match="empty"):
        read(extension, "\n")


def test_bif_default_fills_the_rows_not_listed(read):
    assert_same(read("bif", BIF.replace("(x, q)", "default")), lopsided())


@pytest.mark.parametrize("state", ["0 to 35", "(0.5_1]", "(1_2)", "a/b", "property", "<5", "a|b", "property tax"])
def test_bif_bare_states(read, state):
    net = read("bif", BIF.replace("{ y,", f"{{ {state},").replace("(y,", f"({state},"))
    assert net["b"].states == (state, "x")
    np.testing.assert_array_equal(net["c"].table, lopsided()["c"].table)


@pytest.mark.parametrize("spelled", ["0.25,0.75", ".25 +0.75", "25e-2\n\t 7.5E-01", "00.25 , 0.750,"])
def test_spellings_of_numbers(read, spelled):
    assert_same(read("net", NET.replace("0.25 0.75", spelled)), lopsided())


def test_rounded_rows_are_rescaled(read):
    assert read("bif", BIF.replace("0.3, 0.3, 0.4", "0.33, 0.33, 0.33"))["c"].table[0, 1] == pytest.approx(1 / 3)


def test_net_means_are_any_linear_sum(read):
    net = read("net", MIXED_NET)
    assert net["y"].parameters.tolist() == [[3, -0.5, 0.25], [1, 3, 9]]
    assert net["e1"].parameters.tolist() == [-0.1, 4]


def test_net_without_data_is_uniform_and_says_so(read):
    with pytest.warns(pk.PgmkitWarning, match="'b' have no data"):
        assert read("net", NET.replace("data = ( 0.25 0.75 );", ""))["b"].table.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("subtype", "values", "states"), [("number", "3 1.5", ("3", "1.5")), ("interval", "0 1 5", ("0 - 1", "1 - 5"))]
)
def test_net_unlabelled_states_take_their_values(read, subtype, values, states):
    text = NET.replace('("y" "x");', f'("" ""); subtype = {subtype}; state_values = ({values});')
    assert read("net", text)["b"].states == states


def test_xdsl_deterministic_and_noisy_max(read):
    net = read("xdsl", NOISY_XDSL)
    assert net["d"].table[..., 1].tolist() == [[0, 1], [0, 0]]
    by_c = [[0.1, 0.5, 0.4], [0, 0, 1], [0.6, 0.3, 0.1]]
    by_a, leak = [[0, 0, 1], [0.2, 0.1, 0.7]], [0.01, 0.04, 0.95]
    expected = np.zeros((3, 2, 3))
    for c, a, i, j, k in product(range(3), range(2), *[range(3)] * 3):
        expected[c, a, min(i, j, k)] += by_c[c][i] * by_a[a][j] * leak[k]
    np.testing.assert_allclose(net["m"].table, expected, atol=1e-15)


def test_uai(read):
    net = read("uai", UAI)
    assert (net["2"].scope, net["2"].states) == (("0", "1", "2"), ("0", "1", "2"))
    np.testing.assert_array_equal(net["2"].table, lopsided()["c"].table)
    markov = read("uai", samples.MARKOV_UAI)
    assert markov.nodes == ("0", "1", "2")
    assert markov.partition_function == pytest.approx(210)
    assert markov.query("0")["0"] == pytest.approx(9 / 21)


def test_gaussian_json_looks_coefficients_up_by_name(read):
    answer = read("json", GAUSSIAN_JSON).query("y")
    assert (answer.mean, answer.variance) == pytest.approx((1 + 200 - 30, 4 + 4 * 9 + 9 * 0.25))


DAMAGE = [
    ("bif", BIF, "0.5, 0.4, 0.1", "0.5, 0.4, O.1", "line 21: .*'O.1'"),
    ("bif", BIF, "0.5, 0.4, 0.1", "0.5, 0.5", "line 21: .*2 numbers, but needs 3"),
    ("bif", BIF, "0.5, 0.4, 0.1", "0.5, 0.4, 0.3", "line 18: .*b='x', a='q' sums to 1.2"),
    ("bif", BIF, "0.5, 0.4, 0.1", "0.5, 0.6, -0.1", "line 18: .*negative"),
    ("bif", BIF, "0.5, 0.4, 0.1", "0.5, 0.5, nan", "line 18: .*nan"),
    ("bif", BIF, "0.7;\n  (x, q) 0.5,", "0.7, 0.5;\n  (x, q)", "line 20: .*4 numbers"),
    ("bif", BIF, "(x, q)", "(x, p)", "line 21: .*second row"),
    ("bif", BIF, "(x, q)", "(x, r)", "line 21: 'a' has no state 'r'"),
    ("bif", BIF, "(x, q)", "(x)", "line 21: .*one state for each"),
    ("bif", BIF, "  (x, q) 0.5, 0.4, 0.1;\n", "", "line 18: .*no probabilities for b='x', a='q'"),
    ("bif", BIF, "| b, a", "| b, z", "line 18: .*no variable 'z'"),
    ("bif", BIF, "| b, a", "| b, b", "line 18: .*must differ"),
    ("bif", BIF, "[ 3 ]", "[ 4 ]", "line 9: .*4 states, but lists 3"),
    ("bif", BIF, "w, u, v", "w, u, u", "line 9: .*more than once"),
    ("bif", BIF, "variable a", "variable b", "line 6: .*twice"),
    ("bif", BIF, "variable a", "varable a", "line 6: .*'varable a"),
    ("bif", BIF, "( a )", "( b )", "line 15: .*second distribution"),
    ("bif", BIF, "probability ( a ) {\n  table 0.1, 0.9;\n}", "", "line 6: 'a' .*no distribution"),
    ("bif", BIF, "( a ) {\n  table", "( a | c ) {\n  default", "line 1[58]: .*cycle"),
    ("bif", BIF, "0.4;\n}\n", "0.", "line 22: Expected"),
    ("bif", BIF, "probability ( a )", "/* probability ( a )", r"line 15: .*/\*"),
    ("bif", BIF, "discrete [ 3 ]", "continuous [ 3 ]", "line 10: .*continuous"),
    ("bif", BIF, "(x, p)", "property function max; (x, p)", "line 19: .*noisy-MAX"),
    ("bif", XMLBIF, "", "", "no variables.*format="),
    ("net", NET, "0.25 0.75 );", "0.25 0.75 )", "line 9: Expected"),
    ("net", NET, "0.25 0.75", "true false", "line 9: .*'true'"),
    ("net", NET, "0.25 0.75", "0.25-0 0.75", "line 9: .*'0.25-0'"),
    ("net", NET, "0 0.2 0.8", "0.2 0.8", "line 14: .*11 numbers, but needs 12"),
    ("net", NET, "data = ( 0.25 0.75 )", "model_data = ( Binomial(1, 0.5) )", "line 9: .*model_data"),
    ("net", NET, "discrete node", "decision", "line 3: .*decision"),
    ("net", NET, "discrete node a", "instance i : K(x = b; y = c)", "line 3: .*instance"),
    ("net", MIXED_NET, "0.5 * e1", "e1 * e1", "line 6: .*linear"),
    ("net", MIXED_NET, "0.5 * e1", "0.5 * z", "line 6: .*no continuous parent 'z'"),
    ("net", MIXED_NET, "0.25", "-0.25", "line 6: .*positive"),
    ("net", MIXED_NET, "normal ( 3 - 0.5 * e1, 0.25 )", "", "line 6: .*needs 2"),
    ("net", MIXED_NET, "(d)", "(d | e1)", "line 4: .*continuous parent"),
    ("xml", XMLBIF, 'nature"><N', 'utility"><N', "line 4: .*utility"),
    ("xml", XMLBIF, "0.75</TABLE>", "0.75", "line 7: .*mismatched tag"),
    ("xml", XMLBIF, "<GIVEN>a</GIVEN>", "<PARENT>a</PARENT>", "line 9: <parent>"),
    ("xml", XMLBIF, "0 0.2 0.8", "0.2 0.8", "line 10: .*11 numbers"),
    ("xml", XDSL, "", "", "line 2: .*<smile>.*format="),
    ("xdsl", XDSL, "</nodes>", '<equation id="e"/></nodes>', "line 7: 'e' is a <equation>"),
    ("xdsl", XDSL, 'id="a"', 'id="a" dynamic="plate"', "line 4: .*dynamic"),
    ("xdsl", NOISY_XDSL, "2 0 1 1 0", "2 0 0 1 0", "line 11: .*each state of 'c' once"),
    ("xdsl", NOISY_XDSL, "no yes no no", "no yes no maybe", "line 8: .*'maybe'"),
    ("uai", UAI, "BAYES", "BAYS", "line 1: .*BAYES or MARKOV"),
    ("uai", UAI, "1 1\n", "1 3\n", "line 7: .*0 to 2"),
    ("uai", UAI, "12", "11", "line 9: .*needs 12"),
    ("uai", UAI, " 0.9\n", "\n", "line 12: .*cut short"),
    ("uai", UAI, " 0.9\n", " 0.9\n7", "line 13: '7' follows"),
    ("json", GAUSSIAN_JSON, '"variance": [0.25],', '"variance": [0.25]', "line 3: "),
    ("json", GAUSSIAN_JSON, '["u", "y"], ["81', '["81', r"disagree on \('u', 'y'\)"),
    ("json", GAUSSIAN_JSON, '"u": [-3]', '"v": [-3]', "needs coefficients"),
    ("json", GAUSSIAN_JSON, '"u": [-3]', '"u": [-3], "u": [3]', "'u' twice"),
    ("json", GAUSSIAN_JSON, "[4]", "[NaN]", "finite"),
]


@pytest.mark.parametrize(("extension", "text", "old", "new", "message"), DAMAGE, ids=[case[4] for case in DAMAGE])
def test_damage_gives_file_line_and_cause(read, extension, text, old, new, message):
    assert old in text
    with pytest.raises(pk.PgmkitError, match=rf"model\.{extension}.*{message}"):
        read(extension, text.replace(old, new))
