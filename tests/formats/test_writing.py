"""What we write comes back whole, reads the same in the peers, or is refused."""

import enum
import os
import stat

import numpy as np
import pyagrum as gum
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.testing.strategies import networks
from tests.formats.helpers import assert_same, lopsided, parameters, reloaded
from tests.shared import needs_shared, network_path

pytestmark = pytest.mark.filterwarnings("ignore::pgmkit.PgmkitWarning")
KINDS = {
    "bif": ["discrete"],
    "xmlbif": ["discrete"],
    "xdsl": ["discrete"],
    "net": ["mixed", "discrete", "gaussian"],
    "gaussian-json": ["gaussian"],
    "json": ["mixed", "discrete", "gaussian"],
}
NAMED = ["bif", "xmlbif", "xdsl", "net"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@pytest.mark.parametrize("format", KINDS)
@given(data=st.data())
def test_round_trip(folder, format, data):
    net = data.draw(networks(kinds=KINDS[format]))
    assume(format != "xdsl" or all(len(cpd.states) > 1 for cpd in net.cpds))
    saved = net if format == "json" else net.with_text_states()
    loaded = reloaded(saved, folder / data.draw(st.sampled_from(["model", "model.gz"])), format)
    assert_same(loaded, net, None if format == "json" else str)
    assert format == "xdsl" or list(loaded) == list(net)


@given(networks(kinds=["discrete"]))
def test_uai_round_trip(folder, net):
    ids = {name: str(number) for number, name in enumerate(net)}
    bayes, markov = reloaded(net, folder / "b.uai"), reloaded(net.to_markov(), folder / "m.uai")
    for cpd, other, factor in zip(net.cpds, bayes.cpds, markov.factors, strict=True):
        assert other.scope == factor.names == tuple(map(ids.get, cpd.scope))
        assert np.array_equal(other.table, cpd.table)
        assert np.array_equal(factor.table, cpd.table)


PIECES = [*"ab1 ,;|(){}[]\"'\\%#<>&=/*.-_é雨\n\t\xa0\u2028\ufeff", "//", "/*", "*/", "property", "table", "&amp;"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=4).map("".join)


@pytest.mark.parametrize("format", [*NAMED, "json"])
@given(
    names=st.lists(TEXTS, min_size=3, max_size=3, unique=True) | st.just(["p", "q", "r"]),
    states=st.lists(TEXTS, min_size=1, max_size=3, unique=True),
)
def test_any_text_comes_back_or_is_refused(folder, format, names, states):
    row = np.full(len(states), 1 / len(states))
    cpds = []
    for name in names:
        cpds.append(pk.TabularCPD(name, states, np.broadcast_to(row, [len(states)] * (len(cpds) + 1)), cpds))
    try:
        pk.save(pk.BayesNet(cpds), folder / "text", format)
    except pk.PgmkitError as error:
        assert {"xmlbif": "cannot hold a name", "xdsl": "only one state"}[format] in str(error)
    else:
        assert_same(pk.load(folder / "text", format), pk.BayesNet(cpds))


@pytest.mark.parametrize("format", NAMED)
def test_awkward_states_are_not_refused(tmp_path, format):
    net = pk.BayesNet([pk.TabularCPD("雨", ['a "b"', "c:\\", "<&>; }", "(0.5, 1]", "% // #"], [0.2] * 5)])
    assert_same(reloaded(net, tmp_path / "model", format), net)


@pytest.mark.parametrize("format", NAMED)
def test_every_digit_and_any_layout_in_memory_survive(tmp_path, format):
    small = np.append(np.random.default_rng(0).random(323) * 10.0 ** -np.arange(323), [5e-324, -0.0])
    a = pk.TabularCPD("a", [f"s{k}" for k in range(len(small))], np.full(len(small), 1 / len(small)))
    b = pk.TabularCPD.unchecked(pk.Variable("b", ["x", "y"]), (a.variable,), np.array([small, 1 - small]).T)
    assert_same(reloaded(net := pk.BayesNet([a, b]), tmp_path / "model", format), net)
    assert "-0.0" not in (tmp_path / "model").read_text()


def test_the_most_parents_allowed(tmp_path):
    parents = [pk.TabularCPD(f"p{k}", ["x"], [1]) for k in range(60)]
    net = pk.BayesNet([*parents, pk.TabularCPD("c", ["x", "y"], np.reshape([0.2, 0.8], [1] * 60 + [2]), parents)])
    assert_same(reloaded(net, tmp_path / "model.net"), net)


@pytest.mark.parametrize("format", ["net", "json"])
def test_a_fixed_variable_survives(tmp_path, lawn, format):
    net = reloaded(lawn.do({"air": -2.5}), tmp_path / "model", format)
    assert net["air"].fixed
    assert net.query("soil").mean == pytest.approx(3 - 0.7 * 2.5)


@pytest.mark.parametrize("extension", ["bif", "bifxml", "net"])  # its XDSL and UAI readers reverse the parents
@pytest.mark.parametrize("name", [None, pytest.param("hepar2", marks=needs_shared)])
def test_pyagrum_reads_what_we_write(tmp_path, extension, name):
    net = pk.load(network_path(name)) if name else lopsided()
    pk.save(net, path := tmp_path / f"model.{extension}")
    peer = gum.loadBN(str(path))
    engine, marginals = gum.LazyPropagation(peer), net.marginals()
    for cpd in net.cpds:
        assert tuple(peer.variable(cpd.name).labels()) == cpd.states
        ours = [marginals[cpd.name][state] for state in cpd.states]
        assert engine.posterior(cpd.name).tolist() == pytest.approx(ours, abs=1e-6)


def test_pyagrum_reads_our_xdsl_where_parents_have_no_order(tmp_path):
    a = pk.TabularCPD("a", ["x", "y"], [0.2, 0.8])
    pk.save(pk.BayesNet([a, pk.TabularCPD("b", ["u", "v"], [[0.1, 0.9], [0.7, 0.3]], [a])]), tmp_path / "m.xdsl")
    peer = gum.loadBN(str(tmp_path / "m.xdsl"))
    assert gum.getPosterior(peer, target="b")[0] == pytest.approx(0.58)


@pytest.mark.parametrize("reader", ["BIF", "XMLBIF", "NET", "XDSL"])
def test_pgmpy_reads_what_we_write(tmp_path, reader):
    readers = pytest.importorskip("pgmpy.readwrite")
    pk.save(net := lopsided(), path := tmp_path / "model", reader)
    model = getattr(readers, f"{reader}Reader")(str(path)).get_model()
    for b, a in net["c"].configurations():
        theirs = [model.get_cpds("c").get_value(c=c, b=b, a=a) for c in net["c"].states]
        assert theirs == pytest.approx([net.query("c", {"b": b, "a": a})[c] for c in net["c"].states])


def test_pgmpy_reads_our_gaussian_json(tmp_path):
    models = pytest.importorskip("pgmpy.models")
    x = pk.LinearGaussianCPD("x", intercept=1, variance=4)
    y = pk.LinearGaussianCPD("y", intercept=2, coefficients={"x": -3}, variance=9, parents=[x])
    pk.save(pk.BayesNet([x, y]), tmp_path / "m.json", "gaussian-json")
    theirs = models.LinearGaussianBayesianNetwork.load(str(tmp_path / "m.json")).get_cpds("y")
    assert [*theirs.beta, theirs.std**2] == pytest.approx(parameters(y))


def one(name, states):
    return pk.BayesNet([pk.TabularCPD(name, states, [0.5, 0.5])])


def test_what_a_format_cannot_hold_is_refused(tmp_path, lawn):
    words = pk.BayesNet([pk.MultinomialCPD("words", ["a", "b"], [0.5, 0.5])])
    classifier = pk.BayesNetClassifier("naive").fit([[0], [1]], [0, 1])
    cases = [
        *((lawn, format, "'air', which is continuous") for format in ("bif", "xmlbif", "xdsl", "uai")),
        *((lopsided().to_markov(), format, "MarkovNet") for format in NAMED),
        *((one("a", [1, "1"]), format, "with_text_states") for format in NAMED),
        (lawn, "gaussian-json", "'cloudy'"),
        (pk.BayesNet([pk.LinearGaussianCPD("(Intercept)", intercept=0, variance=1)]), "gaussian-json", "with_names"),
        (words, "net", "MultinomialCPD"),
        (classifier, "bif", "network_"),
        (pk.BayesNet([pk.TabularCPD("a", ["x"], [1])]), "xdsl", "only one state: 'a'"),
        (one("a", [" x", "y"]), "xmlbif", "' x'"),
        (pk.BayesNet([]), "json", "no variables"),
    ]
    for model, format, message in cases:
        with pytest.raises(pk.PgmkitError, match=message):
            pk.save(model, tmp_path / "model", format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("states", "format", "message"),
    [(["x", "y"], "uai", "no names"), (["<5", "y"], "xdsl", "'<5', so other programs will show 'lt_5'")],
)
def test_no_change_is_silent(tmp_path, states, format, message):
    with pytest.warns(pk.PgmkitWarning, match=message):
        pk.save(one("a", states), tmp_path / "model", format)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_save_leaves_the_old_file(tmp_path, lawn, monkeypatch, step):
    def fail(*_):
        raise OSError(28, "No space left on device")

    pk.save(lawn, path := tmp_path / "model.json")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(pk.PgmkitError, match=r"No space.*model\.json"):
        pk.save(lopsided(), path)
    assert_same(pk.load(path), lawn)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_save_keeps_links_and_permissions(tmp_path, lawn):
    pk.save(lopsided(), path := tmp_path / "model.json")
    path.chmod(0o600)
    (link := tmp_path / "link.json").symlink_to(path)
    pk.save(lawn, link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert_same(pk.load(path), lawn)


def test_mistaken_calls(tmp_path, lawn):
    (tmp_path / "folder.json").mkdir()
    cases = [
        (lambda: pk.load(tmp_path / "absent.bif"), FileNotFoundError, r"absent\.bif"),
        (lambda: pk.save(lawn, tmp_path / "absent" / "m.json"), FileNotFoundError, r"m\.json"),
        (lambda: pk.load(tmp_path / "folder.json"), OSError, "folder"),
        (lambda: pk.save(lawn, tmp_path / "folder.json"), ValueError, "folder"),
        (lambda: pk.save(lawn, tmp_path / "m.txt"), ValueError, "format="),
        (lambda: pk.save(lawn, tmp_path / "m", "jsn"), ValueError, "Did you mean 'json'"),
        (lambda: pk.save(tmp_path / "m.json", lawn), TypeError, "first"),
        (lambda: pk.save(lawn.dag, tmp_path / "m.json"), TypeError, "DAG"),
        (lambda: pk.load(3), TypeError, "path"),
        (lambda: pk.load("network n {\n}", "bif"), ValueError, "not its content"),
    ]
    for call, kind, message in cases:
        with pytest.raises(kind, match=message) as caught:
            call()
        assert isinstance(caught.value, pk.PgmkitError)


def test_a_node_renamed_in_xdsl_keeps_its_original_states(tmp_path):
    pk.save(pk.BayesNet([pk.TabularCPD("dose", ["\u2264 5", ">5"], [0.7, 0.3])]), path := tmp_path / "dose.xdsl")
    path.write_text(text := path.read_text("utf-8").replace('id="dose"', 'id="D"'), "utf-8")
    assert '"le_5"' in text
    assert pk.load(path)["D"].states == ("\u2264 5", ">5")


@pytest.mark.parametrize("format", ["bif", "xmlbif", "net", "xdsl"])
def test_states_that_are_enum_members_are_written_by_value(tmp_path, format):
    level = enum.Enum("Level", {"A": "lo", "B": "hi"}, type=str)
    pk.save(pk.BayesNet([pk.TabularCPD("dose", list(level), [0.7, 0.3])]), path := tmp_path / f"dose.{format}")
    assert pk.load(path)["dose"].states == ("lo", "hi")
