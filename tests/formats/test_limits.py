"""Files past a limit are refused before they cost much, and damage only ever raises a PgmkitError."""

import contextlib
import gc
import gzip
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmkit as pk
from pgmkit.formats import files, markup
from tests.formats import samples
from tests.formats.helpers import lopsided


def wide_bif(n_parents, states):
    names = [f"v{number}" for number in range(n_parents + 1)]
    declared = "".join(f"variable {v} {{ type discrete [{len(states)}] {{ {' '.join(states)} }}; }}\n" for v in names)
    return f"{declared}probability ( {' '.join(names)} ) {{ default 1 {'0 ' * (len(states) - 1)}; }}"


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        ("bif", wide_bif(40, "ab"), "table cells"),
        ("bif", wide_bif(70, "a"), "parents"),
        ("uai", "BAYES 1 9999999999", "states"),
        ("uai", "BAYES 9999999999", "variables"),
        ("uai", "MARKOV 3 9999 9999 9999 1 3 0 1 2", "table cells"),
        ("xml", "<a>" * 100_000 + "</a>" * 100_000, "nesting"),
        ("json", "[" * 100_000, "nesting"),
        ("json", '{"a": ' + "[" * 150 + "]" * 150 + "}", "nesting"),
        ("xml", '<!DOCTYPE BIF [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF>&b;</BIF>', "entity"),
    ],
    ids=lambda value: value[:12],
)
def test_limits(read, extension, text, message):
    with pytest.raises(pk.LimitError, match=message):
        read(extension, text)


def test_the_memory_limit_applies(read, memory_limit):
    memory_limit(1000)
    with pytest.raises(pk.LimitError, match="set_memory_limit"):
        read("bif", wide_bif(10, "ab"))


def test_size_counts_once_unpacked_and_on_saving(read, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 200)
    for content in (b" " * 201, gzip.compress(b" " * 10_000)):
        with pytest.raises(pk.LimitError, match="200 bytes"):
            read("bif.gz", content)
    with pytest.raises(pk.LimitError, match="200 bytes"):
        pk.save(lopsided(), tmp_path / "large.bif.gz")


def test_xml_elements_are_counted(read, monkeypatch):
    monkeypatch.setattr(markup, "MAX_ELEMENTS", 10)
    with pytest.raises(pk.LimitError, match="10 XML elements"):
        read("xml", samples.XMLBIF)


@pytest.mark.parametrize("text", [samples.BIF, "}"], ids=["read", "refused"])
def test_the_garbage_collector_is_left_as_it_was(read, text):
    for switch, enabled in [(gc.disable, False), (gc.enable, True)]:
        switch()
        with contextlib.suppress(pk.PgmkitError):
            read("bif", text)
        assert gc.isenabled() is enabled


def test_a_cut_gzip(read):
    with pytest.raises(pk.PgmkitError, match="cut short"):
        read("bif.gz", gzip.compress(samples.BIF.encode())[:-20])


def test_no_external_entity_is_loaded(read, tmp_path):
    (tmp_path / "name.txt").write_text("b")
    (tmp_path / "names.dtd").write_text('<!ENTITY name "b">')
    body = samples.XMLBIF.split("\n", 2)[2].replace(">b<", ">&name;<")
    for doctype in (f'[<!ENTITY name SYSTEM "{tmp_path / "name.txt"}">]', f'SYSTEM "{tmp_path / "names.dtd"}"'):
        with pytest.raises(pk.PgmkitError, match="entity"):
            read("xml", f"<!DOCTYPE BIF {doctype}>{body}")


JUNK = [*'{}()[];,|"\\%#<>/=&\n\0 ', "/*", "//", "-1", "0", "1e999", "nan", "9" * 30, "9" * 5000, "²", "null", "[]"]


@pytest.mark.filterwarnings("ignore::pgmkit.PgmkitWarning")
@pytest.mark.parametrize(("extension", "text"), samples.ALL, ids=lambda value: value[:4])
@given(rng=st.randoms(use_true_random=True))
def test_mutations_raise_only_our_errors(tmp_path_factory, extension, text, rng):
    path, original = tmp_path_factory.getbasetemp() / f"mutant.{extension}", re.findall(r"[\w.]+|\s+|.", text)
    for _ in range(5):
        words = list(original)
        for _ in range(rng.choice([1, 1, 2, 4])):
            start = rng.randrange(len(words) + 1)
            copied = original[(source := rng.randrange(len(original))) : source + rng.choice([1, 1, 20])]
            words[start : start + rng.choice([0, 1, 1, 1, 5, 999])] = rng.choice([[], [rng.choice(JUNK)], copied])
        path.write_bytes("".join(words).encode())
        with contextlib.suppress(pk.PgmkitError):
            assert pk.load(path).variables
