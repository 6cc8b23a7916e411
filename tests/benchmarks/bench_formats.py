"""Reading and writing model files."""

import gzip
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyagrum as gum

import pgmkit as pk
from tests.benchmarks.harness import heading, report, seconds
from tests.shared import NETWORKS, network_path

EXTENSIONS = ["json", "bif", "bifxml", "net", "xdsl", "uai"]


def random_network(n_nodes, n_states=4, n_parents=3):
    """No two rows are alike and every number has all its digits, unlike in the public networks."""
    rng, cpds = np.random.default_rng(0), []
    for node in range(n_nodes):
        parents = [cpds[at] for at in rng.choice(node, min(node, n_parents), replace=False)]
        table = rng.dirichlet(np.ones(n_states), [n_states] * len(parents))
        cpds.append(pk.TabularCPD(f"v{node}", [f"s{node}_{k}" for k in range(n_states)], table, parents))
    return pk.BayesNet(cpds)


def in_pyagrum(function, *arguments, repeats=3):
    """Its time, or None where it refuses."""
    try:
        return seconds(partial(function, *arguments), repeats)
    except gum.GumException:
        return None


def read_bif(folder):
    heading("Reading BIF")
    paths = [folder / f"{name}.bif" for name in NETWORKS]
    for path in paths:
        path.write_bytes(gzip.decompress(network_path(path.stem).read_bytes()))
    for name, net in {"random, 500 nodes": random_network(500), "random, binary": random_network(3000, 2, 2)}.items():
        paths.append(folder / f"{name}.bif")
        pk.save(net, paths[-1])
    for path in paths:
        size = path.stat().st_size / 1e6
        work, ours = f"{path.stem}, {size:.2g} MB", partial(pk.load, path)
        report(work, ours, {"pyAgrum": in_pyagrum(gum.loadBN, str(path))}, 2 if size > 1 else None)
        if size < 0.02 and find_spec("pgmpy"):
            from pgmpy.readwrite import BIFReader

            report(work, ours, {"pgmpy": lambda path=path: BIFReader(str(path)).get_model()}, 20)


def every_format(folder):
    heading("Every reader and writer")
    nets = {name: pk.load(network_path(name)) for name in ("asia", "alarm", "munin2", "diabetes") if name in NETWORKS}
    for name, net in (nets | {"random, 500 nodes": random_network(500)}).items():
        peer = gum.loadBN(str(folder / f"{name}.bif"))
        for extension in EXTENSIONS:
            path, theirs = folder / f"ours.{extension}", str(folder / f"theirs.{extension}")
            shared = extension != "json"
            writer = shared and in_pyagrum(
                partial(gum.saveBN, allowModificationWhenSaving=True), peer, theirs, repeats=1
            )
            report(f"{name}: write {extension}", partial(pk.save, net, path), {"pyAgrum": writer})
            reader = shared and in_pyagrum(gum.loadBN, str(path), repeats=1)
            report(f"{name}: read {extension}", partial(pk.load, path), {"pyAgrum": reader})


def growth(folder):
    print("\n### Ten times the nodes\n\n| Format | Writing takes | Reading takes |\n|---|---|---|")
    nets = [random_network(n_nodes, 3, 2) for n_nodes in (500, 5000)]
    for extension in EXTENSIONS:
        path = folder / f"growth.{extension}"
        small, large = ([seconds(partial(pk.save, net, path)), seconds(partial(pk.load, path))] for net in nets)
        print(f"| {extension} | {large[0] / small[0]:.1f}x | {large[1] / small[1]:.1f}x |", flush=True)


def run():
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for suite in (read_bif, every_format, growth):
            suite(Path(folder))
