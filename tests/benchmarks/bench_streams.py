"""EM, batches, chunks and a Dask cluster."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pyagrum as gum
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import CategoricalNB, GaussianNB

import pgmkit as pk
from tests.benchmarks.agrum import to_agrum
from tests.benchmarks.bench_core import floats, integers, with_gaps
from tests.benchmarks.harness import heading, report, seconds
from tests.shared import network_path

# In a process of its own, so that its peak memory is that of the stream alone.
STREAMED = """
import json, sys, time, pgmkit as pk
net, fit, spent = pk.load(sys.argv[1]), pk.BayesNetClassifier("tan").fit, [0.0]
def chunks():
    for seed in range(int(sys.argv[2])):
        start = time.perf_counter()
        chunk = net.sample(1_000_000, seed=seed)
        spent[0] += time.perf_counter() - start
        yield chunk
start = time.perf_counter()
fit(chunks(), "BP")
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([time.perf_counter() - start - spent[0], peak / 1e3]))
"""


def em(net):
    frame, theirs = with_gaps(net.sample(5000, seed=0)), to_agrum(net)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder) / "gaps.csv", index=False, na_rep="?")
        learner = gum.BNLearner(str(path), theirs, ["?"])
        learner.useSmoothingPrior(1)
        learner.useEM(1e-12)
        learner.EMsetMaxIter(2)
        start = time.perf_counter()
        learner.learnParameters(theirs.dag())
        each = (time.perf_counter() - start) / learner.EMnbrIterations()
    ours = seconds(lambda: pk.BayesNet.fit(net.dag, frame, prior=pk.Dirichlet(1), method=pk.EM(2, 0))) / 2
    report("An EM iteration, alarm, 5,000 rows, a fifth missing", ours, {"pyAgrum": each}, 50)

    X = floats(50_000, 8)[0]
    naive, method = [("z", f"x{at}") for at in range(8)], pk.EM(10, 0, {"z": 5}, restarts=1)
    complete = [(f"x{first}", f"x{second}") for first, second in combinations(range(8), 2)]
    for kind, arcs in ("diag", naive), ("full", naive + complete):
        peer = GaussianMixture(5, covariance_type=kind, max_iter=10, tol=0, init_params="k-means++", random_state=0)
        fit = partial(pk.BayesNet.fit, pk.DAG(arcs), X, method=method)
        ours, theirs = seconds(fit) / (len(fit().history.objective) - 1), seconds(partial(peer.fit, X)) / 10
        report(f"An EM iteration, 5 Gaussians, 50k x 8, {kind} covariance", ours, {"scikit-learn": theirs})


def batches():
    for kind, (X, y), peer in (
        ("integers", integers(200_000, 36), CategoricalNB),
        ("floats", floats(200_000, 30), GaussianNB),
    ):

        def stream(model, ask_each, X=X, y=y):
            for start in range(0, len(X), 1000):
                model.partial_fit(X[start : start + 1000], y[start : start + 1000], classes=np.arange(y[:99].max() + 1))
                if ask_each or start + 1000 == len(X):
                    model.predict_proba(X[:1000])

        for ask_each, when in ((False, "at the end"), (True, "after each")):
            report(
                f"Naive Bayes, 200 batches of 1,000 {kind}, predicting {when}",
                lambda each=ask_each, stream=stream: stream(pk.BayesNetClassifier("naive"), each),
                {"scikit-learn": lambda each=ask_each, stream=stream, peer=peer: stream(peer(), each)},
                None if ask_each else 2,
            )


def chunks():
    for millions in (10, 100):
        output = subprocess.check_output([sys.executable, "-c", STREAMED, network_path("alarm"), str(millions)])
        spent, peak = json.loads(output)
        report(f"TAN from {millions}M rows x 36 in chunks of 1M (memory of the whole process)", spent, memory=peak)


def cluster(net):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    times, models = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(24):
            net.sample(1_000_000, seed=seed).to_parquet(Path(folder) / f"{seed:02}.parquet")
        for workers in (1, 2):
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=workers, **options) as local, Client(local):
                models.append(pk.BayesNetClassifier("tan"))
                times[workers] = seconds(lambda: models[-1].fit(dd.read_parquet(folder), "BP"), repeats=2)
    first, second = (model.network_ for model in models)
    assert all(np.array_equal(cpd.table, second[cpd.name].table) for cpd in first.cpds)
    report("TAN from 24M rows of Parquet on Dask, two workers", times[2], {"one worker": times[1]}, 1.6)


def run():
    heading("Incomplete, arriving and large data")
    net = pk.load(network_path("alarm"))
    em(net)
    batches()
    chunks()
    cluster(net)
