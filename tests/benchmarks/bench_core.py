"""Classifiers, fitting, likelihood and sampling, with input conversion counted."""

import json
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyagrum as gum
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import pgmkit as pk
from tests.benchmarks.agrum import to_agrum
from tests.benchmarks.harness import heading, outside, report, seconds
from tests.shared import network_path

ROWS = 1_000_000


def integers(n_rows, n_columns, n_states=3, n_classes=3):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    return (
        rng.binomial(n_states - 1, 0.4, (n_rows, n_columns)) + y[:, None] * rng.integers(2, size=n_columns)
    ) % n_states, y


def floats(n_rows, n_columns, n_classes=5):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    return rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_classes, n_columns))[y], y


def with_gaps(X, share=0.2):
    gaps = np.random.default_rng(1).random(X.shape) < share
    return X.mask(gaps) if isinstance(X, pd.DataFrame) else np.where(gaps, np.nan, X)


def classifier(work, X, y, peer=None, target=None, template="naive", **options):
    ours = pk.BayesNetClassifier(template, **options)
    report(f"{work}: fit", lambda: ours.fit(X, y), {"scikit-learn": peer and (lambda: peer.fit(X, y))}, target)
    theirs = {"scikit-learn": peer and (lambda: peer.predict_proba(X))}
    report(f"{work}: predict", lambda: ours.predict_proba(X), theirs, target)
    return ours


def fold(work, X, y, peer):
    """One fold of a cross-validation, in which the first prediction also pays for the plan."""
    ours, theirs = (
        lambda model=model: model.fit(X, y).predict_proba(X) for model in (pk.BayesNetClassifier("naive"), peer)
    )
    report(f"{work}: fit and first prediction", ours, {"scikit-learn": theirs})


def one_row(work, ours, peer, row):
    report(f"{work}: one row", lambda: ours.predict_proba(row), {"scikit-learn": lambda: peer.predict_proba(row)}, 2)


def on_alarm():
    net = pk.load(network_path("alarm"))
    frame = net.sample(ROWS, seed=0)
    X, y = frame.drop(columns="BP"), frame["BP"]
    with tempfile.TemporaryDirectory() as folder:
        pl.from_pandas(frame).write_csv(path := Path(folder) / "alarm.csv")
        model = "".join(f"[{n}{'|' * bool(net[n].parents)}{':'.join(net.dag.parents(n))}]" for n in net)
        bnlearn = outside("RSCRIPT", "core.R", path, "BP", model)
        pybnesian = outside("PYBNESIAN_PYTHON", "core_pybnesian.py", path, json.dumps(net.dag.arcs))

    def peers(key):
        return {"bnlearn": bnlearn.get(key), "PyBNesian": pybnesian.get(key)}

    tan = pk.BayesNetClassifier("tan")
    report("TAN, alarm 1M x 36: fit", lambda: tan.fit(X, y), peers("tan_fit"), 4)
    report("TAN, alarm 1M x 36: predict", lambda: tan.predict_proba(X), peers("tan_predict"), 4)
    report("alarm 1M: fit tables", lambda: pk.BayesNet.fit(net.dag, frame), peers("fit"), 2)
    report("alarm 1M: log-likelihood", lambda: net.log_likelihood(frame), peers("log_likelihood"), 2)
    converted = "alarm 1M, the peer's input converted beforehand"
    report(f"{converted}: fit tables", lambda: pk.BayesNet.fit(net.dag, frame), peers("fit_arrow"))
    report(f"{converted}: log-likelihood", lambda: net.log_likelihood(frame), peers("log_likelihood_arrow"))
    report("alarm 1M: sample", lambda: net.sample(ROWS, seed=1), peers("sample"), 2)

    gappy = with_gaps(X[:100_000])
    rows = [row.dropna().to_dict() for _, row in gappy[:300].iterrows()]
    theirs, times = to_agrum(tan.network_), {}
    for kind in (gum.LazyPropagation, gum.VariableElimination, gum.ShaferShenoyInference):
        engine = kind(theirs)
        engine.addTarget("BP")

        def ask(engine=engine):
            for row in rows:
                engine.setEvidence(row)
                engine.posterior("BP")

        times[f"pyAgrum {kind.__name__}"] = seconds(ask) * len(gappy) / len(rows)
    report(
        "TAN, 100k rows, a fifth missing: predict (peer scaled from 300 rows)",
        lambda: tan.predict_proba(gappy),
        times,
        50,
    )
    return X, y


def targets():
    heading("Classifiers and fitting")
    X, y = on_alarm()
    codes, labels = np.column_stack([X[name].cat.codes for name in X]).astype(np.int64), y.cat.codes.to_numpy(np.int64)
    ours = classifier("Naive Bayes, integers 1M x 36", codes, labels, peer := CategoricalNB(), 3)
    one_row("Naive Bayes, 36 integers", ours, peer, codes[:1])
    reals, labels = floats(ROWS, 30)
    ours = classifier("Naive Bayes, floats 1M x 30", reals, labels, peer := GaussianNB(), 3)
    one_row("Naive Bayes, 30 floats", ours, peer, reals[:1])


def shapes():
    heading("Other shapes")
    classifier("Naive Bayes, integers 200 x 20", *integers(200, 20), CategoricalNB())
    classifier("Naive Bayes, floats 200 x 20", *floats(200, 20), GaussianNB())
    for n_rows, n_columns in (200, 20), (5000, 2000):
        fold(f"Naive Bayes, integers {n_rows:,} x {n_columns:,}", *integers(n_rows, n_columns), CategoricalNB())
        fold(f"Naive Bayes, floats {n_rows:,} x {n_columns:,}", *floats(n_rows, n_columns), GaussianNB())
    classifier("Naive Bayes, integers 100k x 30, 26 classes", *integers(100_000, 30, 4, 26), CategoricalNB())
    classifier("Naive Bayes, floats 100k x 30, 26 classes", *floats(100_000, 30, 26), GaussianNB())
    classifier("Naive Bayes, 100k x 30, 100 states", *integers(100_000, 30, 100), CategoricalNB(), discrete=True)
    classifier("Naive Bayes, integers 5k x 2,000", *integers(5000, 2000), CategoricalNB())
    classifier("Naive Bayes, floats 5k x 2,000", *floats(5000, 2000), GaussianNB())
    classifier("Naive Bayes, floats 2k x 8,000, 20 classes", *floats(2000, 8000, 20), GaussianNB())
    for n_rows, n_columns, n_classes in (100_000, 20, 3), (5000, 64, 10):
        complete = pk.Augmented(list(combinations(range(n_columns), 2)))  # a covariance for each class
        work, peer = f"Complete graph, floats {n_rows:,} x {n_columns}", QuadraticDiscriminantAnalysis()
        classifier(work, *floats(n_rows, n_columns, n_classes), peer, template=complete)
    codes, y = integers(100_000, 30)
    text = pd.DataFrame(np.array(["low", "mid", "high"])[codes]).add_prefix("f")
    ours = classifier(
        "Naive Bayes, pandas strings 100k x 30", text, y, peer := make_pipeline(OrdinalEncoder(), CategoricalNB())
    )
    one_row("Naive Bayes, pandas strings", ours, peer, text[:1])
    classifier("Naive Bayes, Polars strings 100k x 30", pl.from_pandas(text), y, peer)
    reals, y = floats(100_000, 30)
    frame = pd.DataFrame(reals).add_prefix("f")
    ours = classifier("Naive Bayes, pandas floats 100k x 30", frame, y, peer := GaussianNB())
    one_row("Naive Bayes, pandas floats", ours, peer, frame[:1])
    classifier("Naive Bayes, Polars floats 100k x 30", pl.from_pandas(frame), y, peer)


def without_peers():
    heading("TAN on other shapes")
    for work, (X, y) in {
        "integers 200 x 20": integers(200, 20),
        "integers 100k x 36": integers(100_000, 36),
        "integers 1M x 36": integers(ROWS, 36),
        "integers 100k x 30, 26 classes": integers(100_000, 30, 4, 26),
        "integers 5k x 2,000": integers(5000, 2000),
        "floats 100k x 30": floats(100_000, 30),
        "floats 5k x 2,000": floats(5000, 2000),
    }.items():
        classifier(work, X, y, template="tan")
    X, y = integers(100_000, 30, 100)
    classifier("100k x 30, 100 states", X, y, template="tan", discrete=True)
    classifier(
        "10k x 30, 100 states, a fifth missing", with_gaps(X[:10_000]), y[:10_000], template="tan", discrete=True
    )
    reals, y = floats(100_000, 15)
    classifier(
        "mixed 100k x 30, a fifth missing", with_gaps(np.hstack([reals, integers(100_000, 15)[0]])), y, template="tan"
    )


def run():
    targets()
    shapes()
    without_peers()
