"""Structure learning beside bnlearn, pyAgrum and PyBNesian, on rows sampled from known networks.

Slow peers are left out: bnlearn on arth150, its pc.stable on andes, and all of them on the largest tables,
where pgmkit's slower learners get ten seconds each.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyagrum as gum

import pgmkit as pk
from tests.benchmarks.harness import duration, heading, outside, report, seconds
from tests.shared import SHARED, network_path

DISCRETE = ("child", "alarm", "hailfinder", "hepar2", "andes")
ROWS = 20_000


def random_network(n_discrete, n_continuous):
    """Each node has up to three earlier ones as parents."""
    rng, cpds = np.random.default_rng(0), []
    for at in range(n_discrete + n_continuous):
        parents = [cpds[other] for other in rng.permutation(at)[: rng.choice([1, 1, 2, 2, 3])]]
        shape = [len(parent.states) for parent in parents if parent.states]
        if at < n_discrete:
            states = list("abc")[: rng.integers(2, 4)]
            cpds.append(pk.TabularCPD(f"v{at}", states, rng.dirichlet(np.ones(len(states)), shape), parents))
        else:
            slopes = {parent.name: rng.uniform(-1, 1, shape) for parent in parents if not parent.states}
            options = {"intercept": rng.normal(size=shape), "coefficients": slopes, "variance": 1}
            cpds.append(pk.LinearGaussianCPD(f"v{at}", parents=parents, **options))
    return pk.BayesNet(cpds)


def sampled(net, seed, n_rows=ROWS):
    """Rows with shuffled columns, and names that hide the true order too, since pgmkit breaks ties by name."""
    rng = np.random.default_rng(seed)
    names = dict(zip(net, (f"n{at:04}" for at in rng.permutation(len(net))), strict=True))
    frame = net.sample(n_rows, seed=seed).rename(columns=names).sample(frac=1, axis=1, random_state=seed)
    for name in (names[cpd.name] for cpd in net.cpds if cpd.states):
        column = frame[name].astype("category").cat.remove_unused_categories()
        frame[name] = column.cat.rename_categories([f"s{at}" for at in range(len(column.cat.categories))])
    return pk.DAG([(names[parent], names[child]) for parent, child in net.dag.arcs], names.values()), frame


def peers_on(frame, algorithms, others):
    """Each peer's seconds and arcs. Reading the rows is not timed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        frame.to_csv(path, index=False)
        runs = outside("RSCRIPT", "structure.R", path, *algorithms) if algorithms else {}
        found = {f"bnlearn {name}": run for name, run in runs.items()}
        if others and (run := outside("PYBNESIAN_PYTHON", "structure_pybnesian.py", path)):
            found["PyBNesian"] = run
        if others and all(frame.dtypes == "category"):
            learner = gum.BNLearner(str(path))
            learner.useGreedyHillClimbing().useScoreBIC().useNoPrior()
            start = time.perf_counter()
            arcs = [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]
            took = time.perf_counter() - start
            found["pyAgrum"] = {"seconds": took if took > 1 else seconds(learner.learnDAG), "arcs": arcs}
    return found


def timed(frame, learner):
    start = time.perf_counter()
    dag = pk.learn(frame, learner)
    return dag, time.perf_counter() - start


def quality(name, seed, true, frame, peers):
    """Print the default learner's row, and return its SHD and that of bnlearn's tabu."""
    scorer, (dag, took) = pk.Scorer(frame), timed(frame, None)
    graphs = {peer: pk.DAG(run["arcs"], true.nodes) for peer, run in peers.items() if "pc" not in peer}
    best = max(
        (f"{scorer.total(graph) - scorer.total(true):+,.0f}" for graph in graphs.values()), key=number, default=""
    )
    tabu = pk.shd(graphs["bnlearn tabu"], true) if "bnlearn tabu" in graphs else None
    theirs = " | " if tabu is None else f"{tabu} | {duration(peers['bnlearn tabu']['seconds'])}"
    gain = round(scorer.total(dag) - scorer.total(true))
    print(f"| {name} | {seed} | {gain:+,} | {pk.shd(dag, true)} | {duration(took)} | {best} | {theirs} |", flush=True)
    return pk.shd(dag, true), tabu or 0


def number(text):
    return float(text.replace(",", ""))


def run():
    nets = {name: pk.load(network_path(name)) for name in DISCRETE}
    nets |= {name: pk.load(SHARED / f"model-files/json/{name}.json") for name in ("ecoli70", "arth150")}
    nets["mixed 15 + 25"] = random_network(15, 25)
    pk.learn(nets["child"].sample(1000, seed=0), pk.PC())  # the late imports

    print("\n### The default learner, 20,000 rows; BIC less the true graph's\n")
    print("| Network | Seed | BIC | SHD | Time | Best peer's BIC | bnlearn tabu: SHD | Time |\n" + "|---" * 8 + "|")
    firsts, totals = {}, np.zeros(2, int)
    for name, net in nets.items():
        for seed in range(3 if name in DISCRETE else 1):
            true, frame = sampled(net, seed)
            algorithms = [] if name == "arth150" else ["tabu"] + ["hc"] * (seed == 0)
            algorithms += ["pc.stable"] * (seed == 0 and name not in ("andes", "arth150"))
            peers = peers_on(frame, algorithms, others=seed == 0 or name != "andes")
            firsts.setdefault(name, (frame, {peer: run["seconds"] for peer, run in peers.items()}))
            distances = quality(name, seed, true, frame, peers)
            totals += distances if name in DISCRETE else 0
    print(f"| All discrete | | | {totals[0]} | | | {totals[1]} | |")

    heading("HillClimb and PC, 20,000 rows")
    for name, (frame, times) in firsts.items():
        climb = seconds(lambda frame=frame: pk.learn(frame, pk.HillClimb()))
        report(f"HillClimb, {name}", climb, {"bnlearn": times.get("bnlearn hc")}, 10 if name == "andes" else 4)
        report(f"HillClimb, {name}", climb, {peer: times.get(peer) for peer in ("pyAgrum", "PyBNesian")}, 2)
        tests = seconds(lambda frame=frame: pk.learn(frame, pk.PC(alpha=0.05)))  # bnlearn's level
        report(f"PC, {name}", tests, {"bnlearn": times.get("bnlearn pc.stable")}, 4)

    heading("Bootstrap, 100 resamples of 2,000 rows")
    for name in ("alarm", "ecoli70"):
        true, frame = sampled(nets[name], 0, 2000)
        start = time.perf_counter()
        report(f"{name} (SHD {pk.shd(pk.bootstrap(frame).dag, true)})", time.perf_counter() - start)

    heading("Large tables")
    large = {
        "alarm, 1M rows": (nets["alarm"], 1_000_000),
        "ecoli70, 1M rows": (nets["ecoli70"], 1_000_000),
        "1,000 discrete variables, 5,000 rows": (random_network(1000, 0), 5000),
        "1,000 Gaussian variables, 5,000 rows": (random_network(0, 1000), 5000),
    }
    for name, (net, n_rows) in large.items():
        true, frame = sampled(net, 0, n_rows)
        for learner in (pk.HillClimb(), pk.PC(max_seconds=10), pk.OrderSearch(max_seconds=10)):
            dag, took = timed(frame, learner)
            report(f"{type(learner).__name__}, {name} (SHD {pk.shd(dag, true)})", took)
