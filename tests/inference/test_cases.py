"""Every question about one case, against brute force."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import pgmkit as pk
from pgmkit.inference import case, passes, plan
from pgmkit.testing.strategies import networks
from tests.oracle import Oracle


@st.composite
def questions(draw, **options):
    """A network, some evidence that may be impossible, and some likelihoods."""
    net = draw(networks(**options))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    evidence, likelihood = {}, {}
    for name in net:
        states = net[name].states
        if rng.random() < 0.35:
            evidence[name] = states[rng.integers(len(states))] if states else rng.normal(0, 2)
        if states and rng.random() < 0.15:
            likelihood[name] = rng.permutation([5, *rng.choice([0, 0.3, 2], len(states) - 1)]).tolist()
    return net, evidence, likelihood


def some(data, names):
    return data.draw(st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True))


def check_marginal(answer, net, oracle, name):
    if net[name].states:
        assert answer.states == net[name].states
        assert_allclose(answer.to_numpy(), oracle.probabilities(net, name), atol=1e-9)
    else:
        mean, covariance = oracle.moments([name])
        assert_allclose([answer.mean, answer.variance], [mean[0], covariance[0, 0]], atol=1e-7)


@given(questions(max_nodes=7), st.booleans(), st.booleans())
def test_marginals_and_single_queries(question, compiled, rescaled):
    net, evidence, likelihood = question
    oracle = Oracle(net, evidence, likelihood)
    with pytest.MonkeyPatch.context() as patch:
        if not compiled:
            patch.setattr(case.Compiled, "suits", lambda *_: False)
        if rescaled:
            patch.setattr(plan, "_RESCALE_EVERY", 1)
            patch.setattr(passes, "_IN_RANGE", 1)
            patch.setattr(case, "_MERGED_CELLS", 1)
        assert net.probability(evidence, likelihood=likelihood) == pytest.approx(oracle.total, rel=1e-7, abs=0)
        if oracle.total == 0:
            asks = [net.marginals, net.most_probable, net.sample, *(lambda n=n, **o: net.query(n, **o) for n in net)]
            for ask in asks:
                with pytest.raises(pk.ImpossibleEvidenceError, match="impossible"):
                    ask(given=evidence, likelihood=likelihood)
            return
        marginals = net.marginals(evidence, likelihood=likelihood)
        assert list(marginals) == list(net)
        for name in net:
            check_marginal(marginals[name], net, oracle, name)
            check_marginal(net.query(name, evidence, likelihood=likelihood), net, oracle, name)


@given(questions(min_nodes=2), st.data())
def test_joints(question, data):
    net, evidence, likelihood = question
    oracle, names = Oracle(net, evidence, likelihood), some(data, list(net))
    if oracle.total == 0:
        with pytest.raises(pk.ImpossibleEvidenceError):
            net.query(names, evidence, likelihood=likelihood)
        return
    answer = net.query(names, evidence, likelihood=likelihood)
    labelled, reals = [n for n in names if net[n].states], [n for n in names if not net[n].states]
    if labelled:
        table = answer.discrete if reals else answer
        assert table.to_numpy().shape == tuple(len(net[name].states) for name in labelled)
        for states, probability in oracle.joint(labelled).items():
            assert table[states] == pytest.approx(probability, abs=1e-9)
            if reals and probability > 1e-6:
                within = Oracle(net, evidence | dict(zip(labelled, states, strict=True)), likelihood)
                assert_allclose(answer[states].covariance, within.moments(reals)[1], atol=1e-7)
    if reals:
        mixture, (mean, covariance) = answer.continuous if labelled else answer, oracle.moments(reals)
        assert_allclose(mixture.mean, mean, atol=1e-7)
        assert_allclose(mixture.covariance, covariance, atol=1e-7)


@given(questions(kinds=["mixed", "gaussian"], min_nodes=2, zeros=False), st.data())
def test_density_and_quantiles(question, data):
    net, evidence, _ = question
    oracle = Oracle(net, evidence)
    assume(hidden := [name for name in oracle.reals if name not in evidence])
    names = some(data, hidden)
    answer = net.query(names, evidence)
    point = np.atleast_1d(answer.mean) + 0.3
    ratio = Oracle(net, evidence | dict(zip(names, point, strict=True))).total / oracle.total
    assert answer.pdf(point if len(names) > 1 else point[0]) == pytest.approx(ratio, rel=1e-6)
    at = oracle.reals.index(names[0])
    for level, end in zip([0.05, 0.95], answer[names[0]].interval(0.9), strict=True):
        mass = sum(w.weight * stats.norm.cdf(end, w.mean[at], w.covariance[at, at] ** 0.5) for w in oracle.worlds)
        assert mass / oracle.total == pytest.approx(level, abs=1e-7)


@given(questions(kinds=["discrete", "mixed"], max_nodes=9), st.data())
def test_most_probable(question, data):
    net, evidence, likelihood = question
    likelihood = data.draw(st.sampled_from([{}, likelihood]))
    oracle = Oracle(net, evidence, likelihood)
    assume(oracle.total > 0)
    for names in (None, some(data, oracle.discrete)):
        best = net.most_probable(names, evidence, likelihood=likelihood)
        assert list(best) == (names or [name for name in oracle.discrete if name not in evidence])
        table = oracle.joint(best)
        assert table[tuple(best.values())] == pytest.approx(max(table.values()), rel=1e-7)


@given(questions())
def test_samples_follow_the_posterior(question):
    net, evidence, likelihood = question
    oracle = Oracle(net, evidence, likelihood)
    assume(oracle.total > 0)
    n_rows = 4000
    frame = net.sample(n_rows, evidence, likelihood=likelihood, seed=1)
    if oracle.discrete:
        exact = oracle.joint(oracle.discrete)
        counts = frame.value_counts(oracle.discrete)
        for states in {*exact, *counts.index[counts > 0]}:
            low, high = stats.binom.interval(1 - 1e-9, n_rows, min(exact[states], 1))
            assert low <= counts.get(states, 0) <= high
    if oracle.reals:
        mean, covariance = oracle.moments(oracle.reals)
        spread = np.sqrt(np.abs(covariance.diagonal())) + 1e-4
        assert (np.abs(frame[oracle.reals].mean() - mean) < 0.1 * spread).all()
        assert (np.abs(frame[oracle.reals].cov().to_numpy() - covariance) < 0.5 * np.outer(spread, spread)).all()


@given(questions(min_nodes=2, zeros=False), st.data())
def test_interventions_cut_arcs(question, data):
    net, evidence, _ = question
    settings = {name: net[name].states[-1] if net[name].states else 1.5 for name in some(data, list(net))}
    evidence = {name: value for name, value in evidence.items() if name not in settings}
    # Setting a variable equals observing it once it has been given no parents.
    roots = [
        pk.TabularCPD(name, states, np.ones(len(states)) / len(states))
        if (states := net[name].states)
        else pk.LinearGaussianCPD(name, variance=2)
        for name in settings
    ]
    oracle, forced = Oracle(net.with_cpds(roots), evidence | settings), net.do(settings)
    marginals, drawn = forced.marginals(evidence), forced.sample(2, evidence, seed=0)
    for name in net:
        check_marginal(marginals[name], net, oracle, name)
    for name, value in settings.items():
        assert forced.dag.parents(name) == ()
        assert drawn[name].tolist() == [value, value]


@given(questions(kinds=["discrete"]))
def test_a_converted_markov_net_agrees(question):
    net, evidence, likelihood = question
    oracle, markov = Oracle(net, evidence, likelihood), net.to_markov()
    assert markov.partition_function == pytest.approx(1)
    assert markov.probability(evidence, likelihood=likelihood) == pytest.approx(oracle.total, abs=1e-12)
    if oracle.total == 0:
        with pytest.raises(pk.ImpossibleEvidenceError):
            markov.query(markov.nodes[0], evidence, likelihood=likelihood)
        return
    for name, answer in markov.marginals(evidence, likelihood=likelihood).items():
        check_marginal(answer, net, oracle, name)
