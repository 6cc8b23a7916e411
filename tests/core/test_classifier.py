import copy
import pickle
import tracemalloc
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.datasets import load_wine, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pgmkit as pk
from pgmkit.testing.strategies import networks, tables
from tests.oracle import Oracle, cases
from tests.shared import UCI, needs_shared, read_uci

TEMPLATES = ["naive", "spode", "tan"]
Classifier = pk.BayesNetClassifier


@pytest.mark.filterwarnings("ignore::pgmkit.PgmkitWarning")
@parametrize_with_checks([Classifier(template) for template in TEMPLATES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@st.composite
def problems(draw):
    net = draw(networks(min_nodes=3, max_nodes=5, kinds=["mixed", "discrete"], zeros=False))
    frame = draw(tables(net, min_rows=30, max_rows=60))
    target = draw(st.sampled_from([name for name in net if net[name].states]))
    assume(frame[target].nunique() > 1)
    return net, frame.drop(columns=target), frame[target]


@given(problems(), st.sampled_from([*TEMPLATES, "own graph"]))
def test_posteriors_equal_brute_force(problem, template):
    net, X, y = problem
    classifier = Classifier(net.dag if template == "own graph" else template).fit(X, y)
    for row, found in zip(cases(X[:4]), classifier.predict_proba(X[:4]), strict=True):
        linked = {name: value for name, value in row.items() if classifier.network_.dag.markov_blanket(name)}
        exact = Oracle(classifier.network_, linked).joint([y.name])
        assert_allclose(found, [exact[label,] for label in classifier.classes_], atol=1e-8)


@settings(max_examples=40)
@given(problems(), st.sampled_from(TEMPLATES), st.integers(0, 99))
def test_what_must_not_matter(problem, template, seed):
    _, X, y = problem
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4, len(X))
    original = Classifier(template).fit(X, y, weights)
    other = X.iloc[:, ::-1].assign(flat=2.5, blank=None, same=pd.Categorical(["u"] * len(X), ["u", "v"]))
    for name in X:
        if X[name].dtype == float:
            other[name] = X[name] * rng.choice([1e9, 1e-9, -3]) + (1e3 * X[name].abs().max() if seed % 2 else 0) * 1e-9
        else:
            other[name] = X[name].cat.rename_categories(lambda state: f"<{state}>").cat.as_unordered()
            other[name] = other[name].cat.reorder_categories(other[name].cat.categories[::-1])
    rows = rng.permutation(np.repeat(np.arange(len(X)), weights))
    twin = Classifier(template, continuous=list(X.select_dtypes(float))).fit(other.iloc[rows], y.iloc[rows])
    assert set(twin.network_.dag.arcs) == set(original.network_.dag.arcs)
    assert_allclose(twin.predict_proba(other.iloc[:, ::-1].assign(blank="text")), original.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("n_rows", [100, 30_000])
def test_naive_bayes_equals_scikit_learn(n_rows):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(3, size=n_rows), rng.uniform(0.5, 2, n_rows)
    codes, reals = (rng.binomial(3, 0.4, (n_rows, 12)) + y[:, None]) % 4, rng.normal(y[:, None], 2, (n_rows, 5))
    shares = [0.2, 0.5, 0.3]
    for X, ours, theirs in (
        (
            codes,
            Classifier("naive", prior=pk.Dirichlet(0.5), class_prior=shares),
            CategoricalNB(alpha=0.5, class_prior=shares),
        ),
        (reals, Classifier("naive", prior=None), GaussianNB(var_smoothing=0)),
    ):
        assert_allclose(
            ours.fit(X, y, weights).predict_log_proba(X), theirs.fit(X, y, weights).predict_log_proba(X), atol=1e-8
        )


def test_one_gaussian_link_is_a_full_covariance():
    X, y = make_blobs(n_samples=400, centers=4, cluster_std=0.85, random_state=0)
    classifier = Classifier(pk.Augmented([(0, "x1")]), prior=None).fit(X, y)
    logs = [multivariate_normal(X[y == k].mean(axis=0), np.cov(X[y == k].T, ddof=0)).logpdf(X) for k in range(4)]
    assert_allclose(classifier.predict_proba(X), softmax(logs, axis=0).T, atol=1e-8)
    assert classifier.score(X, y) == 0.9675


@pytest.mark.parametrize("prior", ["auto", None])
def test_offsets_and_far_apart_classes_keep_their_accuracy(prior):
    X, y = load_wine(return_X_y=True)
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    plain, moved = (Classifier(prior=prior).fit(X + offset, y) for offset in (0, 1e9))
    for rows in (X, gappy):
        assert_allclose(moved.predict_proba(rows + 1e9), plain.predict_proba(rows), atol=1e-4)
    X[:, 0] += 1e5 * (y == 2)
    far = Classifier("naive", prior=prior).fit(X, y)
    assert_allclose(far.predict_proba(X)[:100], far.predict_proba(X[:100]), atol=1e-10)


def test_five_thousand_features_do_not_underflow():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    X = (rng.random((60, 5000)) < 0.2 + 0.3 * y[:, None]) * 1.0
    X[rng.random(X.shape) < 0.1] = np.nan
    classifier = Classifier("naive").fit(X, y)
    ones = np.array([(np.nansum(X[y == k], axis=0) + 1) / ((~np.isnan(X[y == k])).sum(axis=0) + 2) for k in range(3)])
    expected = log_softmax((X == 1) @ np.log(ones).T + (X == 0) @ np.log(1 - ones).T, axis=1)
    assert expected.min() < -1000
    assert_allclose(classifier.predict_log_proba(X), expected, atol=1e-7)


@needs_shared
@pytest.mark.parametrize("name", UCI)
def test_every_template_runs_on_real_data(name):
    X, y, fold = read_uci(name)
    train, test = fold > 0, fold == 0
    for template in TEMPLATES:
        with warnings.catch_warnings(action="ignore", category=pk.PgmkitWarning):
            classifier = Classifier(template).fit(X[train], y[train])
            assert_allclose(classifier.predict_proba(X[test]).sum(axis=1), 1)
            assert classifier.score(X[test], y[test]) > y[test].value_counts(normalize=True).max() - 0.1


@pytest.fixture
def problem(lawn):
    frame = lawn.sample(300, seed=0)
    return frame.drop(columns="rain"), frame["rain"]


def test_unseen_states_are_gaps_with_one_warning(problem):
    X, y = problem
    classifier = Classifier().fit(X, y)
    with pytest.warns(pk.PgmkitWarning, match="'cloudy' has 'fog'; 'wet' has 'damp'") as caught:
        found = classifier.predict_proba(X.assign(wet="damp", cloudy="fog"))
    assert len(caught) == 1
    assert_allclose(found, classifier.predict_proba(X.assign(wet=np.nan, cloudy=None)))


def test_labels_and_names(problem):
    X, y = problem
    expected = Classifier().fit(X, y).predict_proba(X)
    reordered = Classifier().fit(X, y.cat.set_categories(["yes", "never", "no"]))
    assert reordered.classes_.tolist() == ["no", "yes"]
    assert reordered.network_["rain"].states == ("yes", "no")
    assert_allclose(reordered.predict_proba(X), expected)
    assert_allclose(Classifier().fit(X.assign(rain=y), "rain").predict_proba(X.to_numpy()), expected)
    assert_allclose(Classifier().fit(pl.from_pandas(X), pl.from_pandas(y)).predict_proba(pl.from_pandas(X)), expected)
    assert Classifier().fit(X, (y == "yes").tolist()).predict(X).dtype == bool
    assert Classifier().fit(X, y.to_numpy()).target_ == "class"
    assert Classifier(target="t").fit(X, y).target_ == "t"
    assert Classifier(pk.DAG([("wet", "t")])).fit(X, y).target_ == "t"


def test_priors(problem):
    X, y = problem
    default, named, bare = (Classifier("naive", prior=prior).fit(X, y).network_ for prior in ("auto", pk.BDeu(9), None))
    rows = X.air[y == "no"]
    assert default["air"].variance[0] == pytest.approx(
        (rows.var(ddof=0) * len(rows) + X.air.var(ddof=0)) / (len(rows) + 1)
    )
    assert default["rain"].table[0] == pytest.approx((len(rows) + 1) / 302)
    assert named["air"].variance[0] == default["air"].variance[0] != bare["air"].variance[0]
    for class_prior, shares in (("uniform", [0.5, 0.5]), ({"yes": 0.9, "no": 0.1}, [0.1, 0.9])):
        assert Classifier(class_prior=class_prior).fit(X, y).network_["rain"].table.tolist() == shares


def test_pipelines_searches_and_copies():
    X, y = load_wine(return_X_y=True)

    def chain(data, target):
        features = [name for name in data.names if name != target]
        return pk.DAG([*((target, name) for name in features), *pairwise(features)])

    grid = {"bayesnetclassifier__structure": ["naive", pk.TAN(score="bic"), pk.DAG([("class", "x0")]), chain]}
    search = GridSearchCV(make_pipeline(StandardScaler(), Classifier()), grid, error_score="raise").fit(X, y)
    assert (search.cv_results_["mean_test_score"] > [0.95, 0.95, 0.6, 0.95]).all()
    fitted = Classifier(pk.SPODE(2)).fit(X, y)
    expected = fitted.predict_proba(X).tolist()
    for twin in (pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted), clone(fitted).fit(X, y)):
        assert twin.predict_proba(X).tolist() == expected


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda fitted, X, y: fitted.predict(X.rename(columns={"air": "Air"})), "lacks 'air'.*Did you mean 'Air'"),
        (lambda fitted, X, y: fitted.predict(X.assign(air="warm")), "'air' must hold numbers"),
        (lambda fitted, X, y: fitted.predict(X.assign(wet=1)), "'wet' holds numbers"),
        (lambda fitted, X, y: fitted.predict(X.assign(air=np.inf)), "'air' holds infinity"),
        (lambda fitted, X, y: fitted.fit(X.assign(rain=y), y), "column named 'rain'"),
        (lambda fitted, X, y: fitted.fit(X, y[:5]), "5 labels"),
        (lambda fitted, X, y: fitted.fit(X, X.air.to_numpy()), "continuous"),
        (lambda fitted, X, y: fitted.set_params(structure="TAN").fit(X, y), "Did you mean 'tan'"),
        (lambda fitted, X, y: fitted.set_params(class_prior={"no": 1}).fit(X, y), "no probability for 'yes'"),
        (lambda fitted, X, y: fitted.set_params(class_prior=[1]).fit(X, y), "class_prior"),
        (
            lambda fitted, X, y: fitted.set_params(structure=pk.DAG([("wet", "rain")]), class_prior="uniform").fit(
                X, y
            ),
            "has parents",
        ),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(problem, mistake, message):
    fitted = Classifier().fit(*problem)
    before = fitted.predict_proba(problem[0])
    with pytest.raises(pk.PgmkitError, match=message):
        mistake(fitted, *problem)
    assert_allclose(fitted.predict_proba(problem[0]), before)


def test_an_unfitted_classifier_says_so(problem):
    with pytest.raises(NotFittedError) as caught:
        Classifier().predict(problem[0])
    assert isinstance(caught.value, pk.PgmkitError)


@pytest.mark.parametrize("kind", ["categories", "floats"])
def test_extra_memory_stays_under_input_plus_output(kind):
    rng = np.random.default_rng(0)

    def excess(n_rows):
        X = rng.normal(size=(n_rows, 12))
        X = X if kind == "floats" else pd.DataFrame(X > 0).astype("category")
        y = pd.Categorical.from_codes(rng.integers(3, size=n_rows), list("abc"))
        tracemalloc.start()
        output = Classifier().fit(X, y).predict_proba(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - output.nbytes - (X.nbytes if kind == "floats" else X.size)

    assert excess(600_000) < 8e6


def test_integer_labels_match_by_label_and_arrays_by_position():
    X, y = load_wine(return_X_y=True)
    frame, expected = pd.DataFrame(X), Classifier().fit(X, y).predict_proba(X)
    backward = Classifier().fit(frame.iloc[:, ::-1], y)
    for classifier, rows in (
        (backward, frame),
        (backward, X[:, ::-1]),
        (Classifier().fit(frame, y), frame.iloc[:, ::-1]),
    ):
        assert_allclose(classifier.predict_proba(rows), expected, atol=1e-9)


def test_scoring_skips_unlabelled_rows(problem):
    X, y = problem
    classifier, weights = Classifier().fit(X, y), np.arange(len(X)) % 4
    expected = accuracy_score(y[9:], classifier.predict(X[9:]), sample_weight=weights[9:])
    assert classifier.score(X.assign(rain=y.mask(y.index < 9), w=weights), "rain", "w") == pytest.approx(expected)


def test_a_search_reaches_inside_learners_and_priors(problem):
    grid = {"structure__root": ["wet"], "prior__alpha": [7]}
    best = GridSearchCV(Classifier(pk.TAN(), prior=pk.Dirichlet()), grid).fit(*problem).best_estimator_
    assert (best.structure, best.prior) == (pk.TAN("wet"), pk.Dirichlet(7))
    with pytest.raises(pk.PgmkitError, match="no option 'k'"):
        best.set_params(structure__k=2)


@pytest.mark.parametrize("classifier", [pk.BayesNetClassifier(), pk.BayesForestClassifier(3, random_state=0)])
def test_labels_and_weights_may_name_columns(lawn, classifier):
    X = lawn.sample(200, seed=0)
    whole, y = X.assign(copies=np.arange(200) % 3), X.pop("rain")
    expected = classifier.fit(X, y, whole["copies"]).predict_proba(X)
    assert_allclose(classifier.fit(whole, "rain", "copies").predict_proba(X), expected)
    assert (classifier.target_, classifier.n_features_in_) == ("rain", X.shape[1])


def test_a_star_import_gives_the_late_names_and_no_modules():
    names = {}
    exec("from pgmkit import *", names)
    assert {"BayesNet", "BayesNetClassifier", "TAN", "draw", "load"} <= set(names)
    assert not {"typing", "importlib", "data"} & set(names)


def test_classes_are_predicted_where_all_their_probabilities_would_not_fit(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    fitted = pk.BayesNetClassifier("naive").fit(X, np.arange(3000) % 100)
    expected = fitted.predict_proba(X).argmax(axis=1)
    monkeypatch.setattr("pgmkit.limits._limit", 1e6)
    monkeypatch.setattr("pgmkit.inference.batch._HELD_SCORES", 70_000)
    assert fitted.predict(X).tolist() == fitted.network_.predict("class", X).tolist() == expected.tolist()
    with pytest.raises(pk.LimitError, match="3,000 rows"):
        fitted.predict_proba(X)
