import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pgmkit as pk

CLASS_IN_THE_MIDDLE = pk.DAG([("a", "y"), ("y", "b"), ("n", "b"), ("a", "n"), ("b", "u"), ("u", "v"), ("y", "v")])
CLASSIFIERS = {
    "naive": pk.BayesNetClassifier("naive"),
    "tan": pk.BayesNetClassifier("tan"),
    "kdb": pk.BayesNetClassifier("kdb", discretise="mdl"),
    "states": pk.BayesNetClassifier("tan", discretise="quantiles", gaps="state"),
    "aode": pk.BayesNetClassifier("aode"),
    "dag": pk.BayesNetClassifier(CLASS_IN_THE_MIDDLE),
    "forest": pk.BayesForestClassifier(3, random_state=0),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_contributions_sum_to_the_predicted_log_odds(name, mixed, gappy):
    clf = CLASSIFIERS[name].fit(gappy if name == "states" else mixed[0], mixed[1])
    rows = pd.concat([mixed[0][:2], gappy[:10]])
    for at, logs in enumerate(clf.predict_log_proba(rows)):
        found = clf.explain(rows.iloc[at])
        second, first = np.argsort(logs)[-2:]
        assert (found.label, found.against) == (clf.classes_[first], clf.classes_[second])
        assert found.log_odds == pytest.approx(logs[first] - logs[second], abs=1e-10)
        assert found.contributions.sum() == pytest.approx(found.log_odds, abs=1e-10)
        assert name == "aode" or "(pooling)" not in found.contributions


def test_a_familys_contribution_is_its_own_log_ratio_or_with_a_gap_the_summed_one(mixed):
    X, y = mixed
    clf = pk.BayesNetClassifier(pk.Augmented([("a", "b")])).fit(X[["a", "b"]], y)
    net, (high, low) = clf.network_, map(clf.network_["y"].states.index, ["high", "low"])
    a, b, prior = net["a"].table, net["b"].table, net["y"].table
    found = clf.explain({"a": "q", "b": "s"}, "high", "low").contributions
    ratios = {"y": prior[high] / prior[low], "a": a[high, 1] / a[low, 1], "b | a": b[high, 1, 0] / b[low, 1, 0]}
    assert np.exp(found).to_dict() == pytest.approx(ratios)
    found = clf.explain([None, "s"], "high", "low").contributions
    assert found["a"] == 0
    assert np.exp(found["b | a"]) == pytest.approx((a[high] @ b[high, :, 0]) / (a[low] @ b[low, :, 0]))


def test_any_form_of_row_gives_the_same_table(mixed):
    X, y = mixed
    clf = pk.BayesNetClassifier().fit(X, y)
    expected = clf.explain(X[:1])
    for row in (X.iloc[0], X.iloc[0].to_dict(), X.iloc[0].tolist(), X.to_numpy()[0], X[:1].to_dict("list")):
        pd.testing.assert_series_equal(clf.explain(row).contributions, expected.contributions)
    assert expected.to_frame()["total"].iloc[-1] == pytest.approx(expected.log_odds)
    assert f"Log-odds of {expected.label!r}" in str(expected)
    assert clf.explain(X[:1], against=expected.label).log_odds == pytest.approx(-expected.log_odds)


@pytest.mark.parametrize("name", ["tan", "aode", "forest"])
def test_the_ranking_is_the_mean_size_of_the_contributions(name, mixed, gappy):
    X, y = mixed
    clf = CLASSIFIERS[name].fit(X, y)
    each = [clf.explain(gappy.iloc[at]).contributions.rename(lambda label: label.split(" | ")[0]) for at in range(5)]
    expected = pd.concat(each, axis=1).reindex(X.columns).fillna(0).abs().mean(axis=1)
    assert clf.rank_features(gappy[:5]).to_dict() == pytest.approx(expected.to_dict())
    ranking = clf.rank_features(X)
    assert ranking.is_monotonic_decreasing
    assert ranking["noise"] < ranking["b"] / 2


def test_a_document_is_explained_by_its_terms():
    counts = pd.DataFrame({"cheap": [3, 0], "the": [2, 2], "lunch": [0, 3]})
    clf = pk.BayesNetClassifier("multinomial").fit(counts, ["spam", "ham"])
    found = clf.explain(sparse.csr_array([[2, 1, 0]]))
    assert found.contributions.to_dict() == pytest.approx({"counts: cheap": 2 * np.log(4), "class": 0})
    assert clf.rank_features(counts).to_dict() == pytest.approx({"cheap": np.log(8), "lunch": np.log(8), "the": 0})


def test_certainty_is_infinite_log_odds():
    clf = pk.BayesNetClassifier("naive", prior=None).fit({"a": list("uv")}, [0, 1])
    assert clf.explain({"a": "u"}).contributions.to_dict() == {"a": np.inf, "class": 0}


def test_mistakes_are_named(mixed):
    X, y = mixed
    with pytest.raises(pk.PgmkitError, match="not fitted"):
        pk.BayesNetClassifier().explain(X[:1])
    clf = pk.BayesNetClassifier().fit(X, y)
    for arguments, message in [
        ((X,), "one row"),
        ((X[:1], "hgih"), "no state"),
        ((X[:1], "low", "low"), "two classes"),
    ]:
        with pytest.raises(pk.PgmkitError, match=message):
            clf.explain(*arguments)
    with pytest.raises(pk.PgmkitError, match="has none"):
        clf.rank_features(X[:0])


def test_a_latent_parent_is_summed_out():
    X, y = {"x": list("aabbab" * 5)}, [0, 0, 1, 1, 1, 0] * 5
    fitted = pk.BayesNetClassifier(pk.DAG([("y", "h"), ("h", "x")]), method=pk.EM(latent={"h": 2}), target="y")
    explanation, (first, second) = fitted.fit(X, y).explain({"x": "a"}, 0, 1), fitted.predict_proba({"x": ["a"]})[0]
    assert explanation.contributions.sum() == pytest.approx(np.log(first / second))


def test_one_members_zero_leaves_an_ensembles_parts_finite():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(30, 3)), rng.integers(2, size=30)
    fitted = pk.BayesNetClassifier("aode", prior=None).fit(X, y)
    finite = [found for found in map(fitted.explain, X) if np.isfinite(found.log_odds)]
    assert len(finite) > 10
    for explanation in finite:
        assert explanation.contributions.sum(skipna=False) == pytest.approx(explanation.log_odds, abs=1e-8)
