"""Other programs open a file whatever its names, and pgmkit gets the originals back."""

import os
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pyagrum as gum
import pytest

import pgmkit as pk
from tests.formats.helpers import assert_same, lopsided, reloaded

pytestmark = pytest.mark.filterwarnings("ignore::pgmkit.PgmkitWarning")
STATES = ["(0.5, 2]", "[2, 3)", "1", "-1", "<5", ">5", "lt_5", "50%", 'a "b"', "{", "0 to 35", "lymph node c", "", "\n"]


def odd():
    rng = np.random.default_rng(0)
    a = pk.TabularCPD("blood pressure", STATES, rng.dirichlet(np.ones(len(STATES))))
    b = pk.TabularCPD("blood_pressure", ["no", "yes"], [1e-9, 1 - 1e-9])
    c = pk.TabularCPD("c", ["z", "x", "y"], rng.dirichlet(np.ones(3), (2, len(STATES))), [b, a])
    return pk.BayesNet([a, b, c, pk.TabularCPD("2² é-雨", ["1", "0"], rng.dirichlet(np.ones(2), 3), [c])])


@pytest.mark.parametrize("format", ["bif", "net", "xdsl"])
def test_the_originals_come_back(tmp_path, format):
    assert_same(reloaded(odd(), tmp_path / "model", format), odd())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["bif", "net", "xdsl"])
def test_legal_names_are_left_alone(tmp_path, format):
    pk.save(lopsided(), path := tmp_path / "model", format)
    assert '["' not in path.read_text()


def test_continuous_parents_have_aliases(tmp_path, lawn):
    net = lawn.with_names({"air": "air (°C)"})
    assert_same(reloaded(net, tmp_path / "model.net"), net)


def test_genie_gets_legal_and_telling_ids(tmp_path):
    pk.save(odd(), path := tmp_path / "model.xdsl")
    root = ElementTree.parse(path).getroot()
    for element in root.findall(".//*[@id]"):
        assert re.fullmatch(r"[A-Za-z\x80-\uffff][0-9_A-Za-z\x80-\uffff]*", element.get("id"))
    node = root.find("nodes/cpt")
    assert [child.tag for child in node] == ["state"] * len(STATES) + ["probabilities", "property"]
    ids = [state.get("id") for state in node.findall("state")]
    assert ids[:8] == ["x0_5_to_2", "x2_to_3", "x1", "minus_1", "lt_5_2", "gt_5", "lt_5", "x50_percent"]
    assert len(set(ids)) == len(STATES)
    assert [name.text for name in root.iter("name")] == list(odd())


def test_edits_in_another_program_stand(tmp_path, read):
    pk.save(pk.BayesNet([pk.TabularCPD("a b", ["1", "2", "3"], [0.2, 0.3, 0.5])]), path := tmp_path / "first.xdsl")
    text = path.read_text()
    edited = text.replace('id="x1"', 'id="low"').replace('id="x3"', 'id="x1"')
    assert read("xdsl", edited)["a b"].states == ("low", "2", "1")
    assert list(read("xdsl", text.replace('id="a_b"', 'id="copy"'))) == ["copy"]
    for damaged in (text.replace('"a b", ', ""), text.replace('"x1": "1"', '"x1": "2"')):
        with pytest.raises(pk.PgmkitError, match="note of original names"):
            read("xdsl", damaged)


def test_pyagrum_reads_the_aliases(tmp_path):
    pk.save(net := odd(), path := tmp_path / "model.net")
    loaded = gum.loadBN(str(path))  # its posteriors point into it, so it must outlive them
    theirs = gum.getPosterior(loaded, target="c").tolist()
    assert theirs == pytest.approx([net.query("c")[state] for state in net["c"].states])


@pytest.mark.skipif("RSCRIPT" not in os.environ, reason="RSCRIPT names no Rscript with bnlearn")
@pytest.mark.parametrize("format", ["bif", "net"])
def test_bnlearn_reads_the_same_tables(tmp_path, format):
    pk.save(net := odd(), path := tmp_path / "model", format)
    script = f"""options(warn = 2)
        for (node in bnlearn::read.{format}(commandArgs(TRUE))) cat(sprintf("%.17g", node$prob), fill = 1e5)"""
    command = [os.environ["RSCRIPT"], "-e", script.replace("\n", ";"), path]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    for cpd, line in zip(net.cpds, lines, strict=True):
        np.testing.assert_allclose(np.array(line.split(), float), np.moveaxis(cpd.table, -1, 0).ravel("F"), 1e-12)
