"""The search that shows evidence to be possible, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import pgmkit as pk
from pgmkit.inference import case
from pgmkit.inference.witness import has_witness
from tests.inference.test_cases import questions
from tests.oracle import Oracle


@given(questions(kinds=["discrete"], max_nodes=7))
def test_a_witness_is_never_false_and_is_found_where_nothing_is_zero(question):
    net, evidence, _ = question
    codes = {net.model.ids[name]: net[name].states.index(state) for name, state in evidence.items()}
    if has_witness(net.model, range(len(net)), codes):
        assert Oracle(net, evidence).total > 0
    else:
        assert not all(cpd.table.all() for cpd in net.cpds)


def pedigree(size, rng):
    """Each animal's copies of an allele, under Mendel's law."""
    passes = np.array([[1, 0], [0.5, 0.5], [0, 1]])
    mendel = [[np.convolve(sire, dam) for dam in passes] for sire in passes]
    animals = [pk.TabularCPD(f"a{at}", [0, 1, 2], [0.25, 0.5, 0.25]) for at in range(size // 4)]
    while len(animals) < size:
        parents = [animals[at] for at in rng.permutation(len(animals))[:2]]
        animals.append(pk.TabularCPD(f"a{len(animals)}", [0, 1, 2], mendel, parents))
    return pk.BayesNet(animals)


def test_skipping_the_proof_changes_no_answer_and_no_refusal(monkeypatch):
    rng, found, refused = np.random.default_rng(0), [], 0
    net = pedigree(40, rng)
    monkeypatch.setattr(case.Compiled, "suits", lambda *_: False)
    monkeypatch.setattr(case, "has_witness", lambda *arguments: found.append(has_witness(*arguments)) or found[-1])
    for _ in range(150):
        target, *observed = rng.permutation(net.nodes)[:13].tolist()
        evidence = {name: int(rng.integers(3)) for name in observed}
        if total := net.probability(evidence):
            expected = [net.probability(evidence | {target: state}) / total for state in range(3)]
            assert_allclose(net.query(target, evidence).to_numpy(), expected, atol=1e-12)
        else:
            refused += 1
            with pytest.raises(pk.ImpossibleEvidenceError):
                net.query(target, evidence)
    assert min(refused, found.count(True), found.count(False)) >= 5
