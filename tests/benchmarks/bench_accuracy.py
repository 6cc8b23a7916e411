"""The classifiers' accuracy beside their peers', and their speed on one thread.

WEKA_EXAMPLES may name the folder of Weka's example files, which adds four sets that no default was tuned on.
"""

import importlib.util
import os
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import arff
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import MultinomialNB
from threadpoolctl import threadpool_limits

import pgmkit as pk
from tests.benchmarks.harness import heading, report, seconds
from tests.shared import SHARED, UCI, network_path, read_uci

FORESTS = {
    "Bayes forest": partial(pk.BayesForestClassifier, random_state=0),
    "Random forest": partial(RandomForestClassifier, random_state=0),
}
SINGLE = {
    "Selective KDB": partial(pk.BayesNetClassifier, pk.KDB(3, select=True), discretise="mdl"),
    "TAN": partial(pk.BayesNetClassifier, "tan", discretise="mdl"),
    "AODE": partial(pk.BayesNetClassifier, "aode", discretise="mdl"),
}
PRIORS = {
    "Dirichlet(1)": pk.Dirichlet(1),
    "Dirichlet(0.5)": pk.Dirichlet(0.5),
    "Backoff(0.5, 0.5)": pk.Backoff(0.5, 0.5),
}
PEERS = {"random_forest": "Random forest", "weka_tan": "Weka TAN", "weka_aode": "Weka AODE"}


def cross_validated(make, X, y, folds, blanked=0):
    """Accuracy, log-loss, and the seconds that fitting and predicting took. A peer's encoding is not timed.

    `blanked` is the share of the test rows' cells that become gaps, at random.
    """
    hits, losses, spent = [], [], 0.0
    tested = X.mask(np.random.default_rng(0).random(X.shape) < blanked) if blanked else X
    for fold in range(5):
        model, train, test = make(), X[folds != fold], tested[folds == fold]
        if isinstance(model, RandomForestClassifier):
            means = pd.get_dummies(train, dtype=float).mean()
            train, test = (pd.get_dummies(part, dtype=float).fillna(means).to_numpy() for part in (train, test))
        labels = np.asarray(y)
        start = time.perf_counter()
        found = model.fit(train, labels[folds != fold]).predict_proba(test)
        spent += time.perf_counter() - start
        truth = model.classes_ == labels[folds == fold, None]
        hits.extend(truth[np.arange(len(found)), found.argmax(axis=1)])
        losses.extend(-np.log(np.maximum((found * truth).sum(axis=1), 1e-6)))
    return np.mean(hits), np.mean(losses), spent


def scores_of(models, sets):
    """Model -> set -> accuracy, log-loss and seconds. The models take turns, so that they meet the same load."""
    found = {model: {} for model in models}
    for name, data in sets.items():
        for model, make in models.items():
            found[model][name] = cross_validated(make, *data)
    return found


def print_scores(title, scores):
    print(f"\n### {title}: accuracy / log-loss\n\n| Set | {' | '.join(scores)} |\n{'|---' * (len(scores) + 1)}|")
    names = list(next(iter(scores.values())))
    table = np.array([[own[name][:2] for own in scores.values()] for name in names])
    for name, row in zip([*names, "**Mean**"], [*table, table.mean(axis=0)], strict=True):
        print(f"| {name} | {' | '.join(f'{accuracy:.3f} / {loss:.3f}' for accuracy, loss in row)} |", flush=True)


def other_sets():
    """Sets that played no part in choosing the defaults, in five stratified folds."""
    tables = {
        name: getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        for name in ("iris", "wine", "breast_cancer")
    }
    for name in ("contact-lenses", "labor", "supermarket", "unbalanced") if "WEKA_EXAMPLES" in os.environ else ():
        frame = pd.DataFrame(arff.loadarff(Path(os.environ["WEKA_EXAMPLES"], f"{name}.arff"))[0])
        for column in frame.select_dtypes(object):
            frame[column] = frame[column].str.decode("utf-8").where(lambda cells: cells != "?").astype("category")
        tables[name] = frame.iloc[:, :-1], frame.iloc[:, -1]
    for name, (X, y) in tables.items():
        order = np.lexsort((np.random.default_rng(0).random(len(y)), pd.factorize(y)[0]))
        yield name, (X, y, np.argsort(order) % 5)


def accuracy():
    """Print the tables, and return the two forests' seconds for each UCI set."""
    scores = scores_of(FORESTS | SINGLE, {name: read_uci(name) for name in UCI})
    spent = {name: [scores[model][name][2] for model in FORESTS] for name in UCI}
    for row in pd.read_csv(SHARED / "uci/peers.tsv", sep="\t").itertuples():
        if row.model in PEERS:
            scores.setdefault(PEERS[row.model], {})[row.dataset] = row.accuracy, row.log_loss
    print_scores("UCI", scores)
    print_scores("Other sets", scores_of(FORESTS | SINGLE, dict(other_sets())))
    return spent


def print_means(label, models, sets):
    means = [np.mean(list(own.values()), axis=0) for own in scores_of(models, sets).values()]
    print(f"| {label} | {' | '.join(f'{mean[0]:.3f} / {mean[1]:.3f}' for mean in means)} |", flush=True)


def gaps():
    models = {name: (FORESTS | SINGLE)[name] for name in ("Bayes forest", "TAN")}
    print(f"\n### Test cells blanked: mean accuracy / log-loss\n\n| Blanked | {' | '.join(models)} |\n{'|---' * 3}|")
    for share in (0, 0.1, 0.3):
        print_means(f"{share:.0%}", models, {name: (*read_uci(name), share) for name in UCI})


def priors():
    sets = {name: read_uci(name) for name in UCI}
    print(f"\n### Priors, with MDL: mean accuracy / log-loss\n\n| Template | {' | '.join(PRIORS)} |\n{'|---' * 4}|")
    for template in ("naive", "tan", "kdb", "aode"):
        make = partial(pk.BayesNetClassifier, template, discretise="mdl")
        print_means(template, {name: partial(make, prior=prior) for name, prior in PRIORS.items()}, sets)


def both_steps(model, X, y):
    return lambda: model.fit(X, y).predict_proba(X)


def speed():
    frame = pk.load(network_path("alarm")).sample(100_000, seed=0)
    codes = pd.DataFrame({name: column.cat.codes for name, column in frame.items()}, dtype=int)
    y, X = codes.pop("BP").to_numpy(), np.ascontiguousarray(codes)
    ours, theirs = (both_steps(make(), X, y) for make in FORESTS.values())
    report("Forest, alarm 100k: fit and predict", ours, {"scikit-learn": theirs})
    fitted, theirs = (make().fit(X[:5000], y[:5000]) for make in FORESTS.values())
    with tempfile.TemporaryDirectory() as folder:
        pk.save(fitted, path := Path(folder, "forest.json"))
        report("Forest, alarm 5k: load JSON and predict one row", lambda: pk.load(path).predict_proba(X[:1]))
        loaded = pk.load(path)
    for work, rows in [("one row", X[:1]), ("100k rows", X)]:
        peers = {"scikit-learn": seconds(partial(theirs.predict_proba, rows))}
        for kind, model in [("Forest", fitted), ("Loaded forest", loaded)]:
            report(f"{kind}, alarm 5k: predict {work}", partial(model.predict_proba, rows), peers)
    peers = {}
    if importlib.util.find_spec("skbn"):
        from skbn import AnDE

        peers["scikit-bayes"] = both_steps(AnDE(categorical_features=list(range(X.shape[1]))), X, y)
    report("AODE, alarm 100k: fit and predict", both_steps(pk.BayesNetClassifier("aode"), X, y), peers, 10)
    rng = np.random.default_rng(0)
    for n_rows, n_terms, n_classes in [(1000, 2000, 3), (20_000, 50_000, 20), (100_000, 2**20, 2)]:
        rows = np.arange(n_rows).repeat(60)
        terms = (n_terms * rng.random(len(rows)) ** 3).astype(int)
        X = sparse.csr_array((np.ones_like(rows), (rows, terms)), (n_rows, n_terms))
        y = rng.integers(n_classes, size=n_rows)
        ours, theirs = (both_steps(model, X, y) for model in (pk.BayesNetClassifier("multinomial"), MultinomialNB()))
        work = f"Multinomial, {n_rows:,} x {n_terms:,}, {n_classes} classes: fit and predict"
        report(work, ours, {"scikit-learn": theirs}, 1)


def run():
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", pk.PgmkitWarning)
        spent = accuracy()
        gaps()
        priors()
        heading("Classifiers, on one thread")
        ours, theirs = np.sum(list(spent.values()), axis=0)
        report("Forest, all UCI folds: fit and predict", ours, {"scikit-learn": theirs}, 2)
        worst = min(spent, key=lambda name: spent[name][1] / spent[name][0])
        report(f"Forest, its worst set ({worst})", spent[worst][0], {"scikit-learn": spent[worst][1]})
        speed()
