import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import pgmkit as pk
from pgmkit.classify.forest import draws, gaussians, ladder, stacking
from pgmkit.classify.forest.grid import Grid, Rows
from tests.shared import needs_shared, read_uci


def forest(n_draws=4, random_state=0, **options):
    return pk.BayesForestClassifier(n_draws, random_state=random_state, **options)


def members(clf):
    return zip(clf.networks_, clf.discretisations_, clf.weights_, strict=True)


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(clf, edit=lambda tree: None):
        pk.save(clf, path := tmp_path / "forest.json")
        edit(tree := json.loads(path.read_text()))
        path.write_text(json.dumps(tree))
        return pk.load(path)

    return through_a_file


def pooled(clf, X):
    """The documented formula, through the members' public methods."""
    total = 0
    for net, cuts, weight in members(clf):
        logs = np.log(net.predict_proba(clf.target_, cuts.transform(X)) + 1e-300)
        if any(cpd.variable.continuous for cpd in net.cpds):
            logs = -3 * np.log1p(np.minimum(logs.max(axis=1, keepdims=True) - logs, 100) / 3)
        total = total + weight * logs[:, [net[clf.target_].states.index(label) for label in clf.classes_]]
    return softmax(total / clf.temperature_, axis=1)


@pytest.mark.parametrize("fit_with_gaps", [False, True])
def test_fitted_or_loaded_it_predicts_the_pool_of_its_members_posteriors(fit_with_gaps, mixed, gappy, reloaded):
    X, y = mixed
    clf = forest().fit(gappy.assign(u=X.u, v=X.v) if fit_with_gaps else X, y.astype(pd.CategoricalDtype(y.unique())))
    assert {net.model.discrete for net in clf.networks_} == {True, False}
    assert clf.weights_.sum() == pytest.approx(1)
    rows = pd.concat([X, gappy, X[:1].mask(X[:1].notna())])
    cuts = [cut for own in clf.discretisations_ for cut in own.cuts.get("u", ())]
    loaded = reloaded(clf)
    for table in (rows, X.assign(u=np.nan, n=np.nan), X[: len(cuts)].assign(u=cuts)):
        for model in (clf, loaded):
            np.testing.assert_allclose(model.predict_proba(table), pooled(clf, table), atol=1e-10)
    assert loaded.predict_proba(X[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    "edit",
    [
        lambda tree: [cuts["gap_states"].clear() for cuts in tree["pool"]["discretisations"]],
        lambda tree: [points.pop() for cuts in tree["pool"]["discretisations"] for points in cuts["cuts"].values()],
        lambda tree: [entry.get("states", []).reverse() for entry in tree["pool"]["inputs"]],
        lambda tree: [net["nodes"].reverse() for net in tree["networks"] if "parameters" in net["nodes"][-1]],
        lambda tree: tree["pool"]["inputs"].clear(),
    ],
)
def test_members_that_do_not_match_their_file_are_refused(edit, mixed, reloaded):
    with pytest.raises(pk.PgmkitError, match="not as a forest fits it"):
        reloaded(forest().fit(*mixed), edit).predict_proba(mixed[0])


def test_but_for_accidents_a_member_is_what_generic_fitting_gives_and_can_be_asked_and_drawn(mixed, gappy, monkeypatch):
    monkeypatch.setattr(draws, "STRAY_ROWS", 0)
    monkeypatch.setattr(draws, "BLANKED", 0)
    y = mixed[1]
    clf = forest(gaussian=False).fit(gappy, y)
    for net, cuts, _ in members(clf):
        states = {name: net[name].states for name in net}
        again = pk.BayesNet.fit(net.dag, cuts.transform(gappy).assign(y=y), prior=pk.Backoff(0.5), discrete=states)
        for name in set(net) - {"y"}:
            np.testing.assert_allclose(net[name].table, again[name].table, rtol=1e-5)
    first = clf.networks_[0]
    assert type(first) is pk.BayesNet
    assert "->" in pk.draw(first).source
    assert sum(first.query("y")[label] for label in clf.classes_) == pytest.approx(1)


@pytest.fixture
def parts(mixed):
    X, y = mixed
    data = pk.Dataset(X.assign(y=y)[:60], weights=np.tile([1, 1, 1, 2, 3], 12), continuous=["n"])
    grid = Grid.learn(data, "y")
    return data, grid, Rows.of(data, "y", grid, 8)


def test_the_tables_and_their_leave_one_out_follow_the_formula(mixed, gappy):
    data = pk.Dataset(gappy.assign(y=mixed[1]), weights=np.tile([1, 1, 1, 2, 3], 60), continuous=["n"])
    rows = Rows.of(data, "y", grid := Grid.learn(data, "y"), 20)
    drawn = draws.Draws.of(grid, rows, 2, 3, np.random.default_rng(0))
    codes = grid.states(rows.codes, drawn.coarse)
    accidents = 3 / rows.weights.sum() + 0.03 * (codes == drawn.sizes[:, None] - 1)

    def probability(row, family, depth, weights):
        same, alike = codes[family] == codes[family, row], rows.classes == rows.classes[row]
        mass, strays = drawn.sizes[family] / 2, 0
        found = (weights @ same + 0.5) / (weights.sum() + mass)
        for parent in [None, *drawn.parents[family, :depth]]:
            if parent is not None:
                before, alike = rows.weights @ alike, alike & (codes[parent] == codes[parent, row])
                strays = strays * (rows.weights @ alike) / before + accidents[parent, row] * before
            found = (weights @ (alike & same) + (mass + strays) * found) / (weights @ alike + mass + strays)
        return found + accidents[family, row]

    assert drawn.depths.max() >= 2
    for rung in ladder.rungs(grid, rows, drawn):
        for at, row in np.ndindex(rung.cells.shape):
            rest = rows.weights - rows.removed[row] * (np.arange(len(rows.weights)) == row)
            expected = [probability(row, rung.families[at], rung.depth, weights) for weights in (rows.weights, rest)]
            found = rung.tables[rung.cells[at, row], rows.classes[row]], np.exp(rung.left_out[at, row])
            assert found == pytest.approx(expected, rel=1e-5)


def noisy(values, rng, kept=0.8):
    return np.where(rng.random(len(values)) < kept, values, 1 - values)


@pytest.mark.parametrize(("rare", "n_rare", "slack"), [(None, 1, 0.1), (None, 2, 0.1), ("once", 1, 0.2)])
def test_a_rare_gap_or_state_is_weak_evidence(rare, n_rare, slack):
    y = (rng := np.random.default_rng(0)).integers(2, size=1000)
    X = pd.DataFrame({name: noisy(y, rng) for name in "abc"}).map("ny".__getitem__)
    X.loc[np.flatnonzero(y)[:n_rare], "a"] = rare
    found = forest(20).fit(X, y).predict_proba({"a": [rare] * 2, "b": ["n", "y"], "c": ["y", "n"]})
    assert np.abs(found - 0.5).max() < slack


def test_a_declared_state_without_rows_does_not_favour_the_small_class():
    y = ((rng := np.random.default_rng(0)).random(2000) < 0.1).astype(int)
    X = pd.DataFrame({name: pd.Categorical(noisy(y, rng), [0, 1, 2]) for name in "abc"})
    assert forest(20).fit(X, y).predict_proba({"a": [2], "b": [0], "c": [1]})[0, 1] == pytest.approx(0.1, abs=0.05)


def test_a_rare_gap_in_a_parent_leaves_its_children_their_say():
    y = (rng := np.random.default_rng(0)).integers(2, size=2000)
    hub = noisy(y, rng)
    X = pd.DataFrame({f"c{at}": np.where(rng.random(2000) < 0.6, hub, noisy(y, rng, 0.75)) for at in range(10)})
    X = X.assign(hub=hub).map("ny".__getitem__)
    gappy = X.assign(hub=X.hub.mask(X.index.isin(np.flatnonzero(y)[:2])))
    without, with_two = (
        log_loss(y[1000:], forest(20).fit(table[:1000], y[:1000]).predict_proba(X[1000:].assign(hub=None)))
        for table in (X, gappy)
    )
    assert with_two < without + 0.03


def test_many_gaps_are_evidence():
    y = (rng := np.random.default_rng(0)).integers(2, size=1000)
    X = pd.DataFrame({"a": rng.normal(size=1000), "b": rng.normal(size=1000)})
    clf = forest(20).fit(X.assign(a=X.a.mask(noisy(y, rng, 0.9) == 1)), y)
    assert clf.predict_proba({"a": [0, None], "b": [0, 0]})[:, 1] == pytest.approx([0.1, 0.9], abs=0.05)


@needs_shared
@pytest.mark.parametrize("name", ["colic", "heart-c", "soybean"])
def test_with_cells_blanked_its_log_loss_is_below_tans(name):
    X, y, folds = read_uci(name)
    blanked = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)[folds < 2]
    ours, tans = (
        log_loss(y[folds < 2], clf.fit(X[folds >= 2], y[folds >= 2]).predict_proba(blanked))
        for clf in (forest(20), pk.BayesNetClassifier("tan", discretise="mdl"))
    )
    assert ours < tans


def test_the_gaussians_leave_one_out_equals_refitting(parts, monkeypatch):
    data, grid, rows = parts
    # The ridge is relative to the columns' spreads, which are not refitted, so it is taken away here.
    monkeypatch.setattr(gaussians, "SHAPES", [(share, 0, 1e-9, 0) for share in (0, 0.3, 1)])
    merit, root = np.ones(len(grid.axes)), pk.TabularCPD("y", data.variables["y"].states, [0.2, 0.3, 0.5])
    found = [logs for _, logs in gaussians.gaussians(data, root, grid, rows, merit)]
    for row, position in enumerate(rows.positions[:8]):
        rest = data.take(np.arange(60))
        rest.weights[position] *= 1 - rows.removed[row] / rows.weights[row]
        rest = rest.take(np.flatnonzero(rest.weights))
        for logs, (member, _) in zip(
            found, gaussians.gaussians(rest, root, grid, Rows.of(rest, "y", grid, 8), merit), strict=True
        ):
            expected = member.log_joints(data.take(np.array([position])))[:, 0]
            assert log_softmax(logs[:, row]) == pytest.approx(log_softmax(expected), abs=1e-5)


def test_stacking_reaches_the_optimum_that_scipy_finds():
    rng = np.random.default_rng(0)
    classes, importance, guess = rng.integers(3, size=200), rng.random(200) + 0.5, np.array([0.3, 0, 0, 0])
    scores = rng.normal(size=(4, 3, 200)) + np.array([1, 0.5, 0, -1])[:, None, None] * np.eye(3)[classes].T

    prices = np.array([0, 9, 0, 0])

    def loss(weights):
        logs = log_softmax(np.tensordot(weights, scores, 1), axis=0)[classes, np.arange(200)]
        return 5 * ((weights - guess) ** 2).sum() + prices @ weights - logs @ importance

    best = minimize(loss, guess, bounds=[(0, None)] * 4).x
    assert stacking.fit_weights(scores, classes, importance, guess, 10, prices)[0] == pytest.approx(best, abs=2e-3)
    assert best[-1] == 0


def test_order_weights_for_copies_units_and_idle_columns_change_nothing(mixed):
    X, y = mixed
    weights = np.random.default_rng(0).integers(3, size=len(X))
    expected = forest().fit(X, y, weights).predict_proba(X)
    copies = np.random.default_rng(0).permutation(X.index.repeat(weights))
    assert (forest().fit(X.loc[copies, X.columns[::-1]], y[copies]).predict_proba(X) == expected).all()
    changed = X.assign(u=X.u * 1e9, n=X.n + 1e9, constant=1.5, empty=np.nan)
    seen = weights > 0  # a new value may lie within the rounding of a cut
    np.testing.assert_allclose(
        forest().fit(changed, y, weights).predict_proba(changed)[seen], expected[seen], atol=1e-4
    )


@pytest.mark.parametrize(
    "options", [{"n_draws": 5}, {"k": 0}, {"gaussian": False}, {"discrete": ["n"]}, {"random_state": 1}], ids=str
)
def test_each_option_changes_the_result(options, mixed):
    X, y = mixed
    assert np.abs(forest(**options).fit(X, y).predict_proba(X) - forest().fit(X, y).predict_proba(X)).max() > 0.01


def test_uneven_classes_and_redundant_features_are_not_counted_too_often():
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.15
    a, b = (np.where(rng.random(3000) < 0.8, y, ~y) for _ in range(2))
    X = pd.DataFrame({"a": a} | {f"b{at}": b for at in range(6)})
    clf = forest(20, k=0).fit(X, y)
    exact = 1 / (1 + 0.85 / 0.15 * 4.0 ** (2 - 2 * a - 2 * b))
    assert np.abs(clf.predict_proba(X)[:, 1] - exact).mean() < 0.03
    np.testing.assert_allclose(clf.predict_proba(X), pooled(clf, X), atol=1e-10)


@pytest.mark.parametrize("scale", [1 / 300, 1e9])
def test_the_scale_of_the_weights_of_distinct_rows_does_not_matter(scale):
    X, y = load_wine(return_X_y=True)
    plain, scaled = (forest().fit(X, y, np.full(len(y), weight)).predict_proba(X) for weight in (1, scale))
    np.testing.assert_allclose(scaled, plain, atol=0.05)


def test_copied_rows_do_not_make_it_overconfident():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 8))
    y = X[:, 0] + rng.normal(size=2200) > 0
    once, tenfold = (forest(10).fit(X[:200].repeat(n, 0), y[:200].repeat(n)).predict_proba(X[200:]) for n in (1, 10))
    assert log_loss(y[200:], tenfold) < log_loss(y[200:], once) + 0.04 < 0.6


@pytest.mark.parametrize(("n_bits", "n_copies"), [(5, 0), (3, 12)])
def test_rows_that_recur_by_chance_are_learned_by_heart(n_bits, n_copies):
    X = np.random.default_rng(0).integers(2, size=(1000, n_bits))
    X, y = np.hstack([X, X[:, [0] * n_copies]]), X[:, :3].sum(axis=1) % 2
    assert log_loss(y, forest(20).fit(X, y).predict_proba(X)) < 0.1


@pytest.mark.parametrize(
    ("n_rows", "n_features", "shares", "discrete"),
    [
        (600, 10, [0.8, 0.2], None),
        (100, 100, [0.5, 0.5], None),
        (100, 100, [0.5, 0.5], True),
        (100, 30, [0.2] * 5, True),
    ],
)
def test_noise_gives_about_the_classes_shares(n_rows, n_features, shares, discrete):
    excess = []
    for rng in map(np.random.default_rng, range(4)):
        X, y = rng.integers(3, size=(n_rows + 300, n_features)), rng.choice(len(shares), n_rows, p=shares)
        found = forest(20, discrete=discrete).fit(X[:n_rows], y).predict_proba(X[n_rows:])
        excess.append(np.log(np.bincount(y) / n_rows / found).mean(axis=0) @ shares)
    assert np.mean(excess) < (0.02 if n_rows > 100 else 0.06)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ({"a": [0.5, 1.5]}, [0, 1]),
        ({"a": ["u", "v", "w"], "b": [1, 2, None]}, [0, 1, 2]),
        ({"a": [None, 1, None, 1]}, [0, 1, 0, 1]),
        ({"a": ["(missing)", "u", None, "u"]}, [0, 1, 0, 1]),
        ({"a": [1e300, -1e300, 1e299, -1e299]}, [0, 1, 0, 1]),
        ({"a": [1, 1, 1]}, [7, 7, 7]),
    ],
)
def test_tiny_tables_are_learned(X, y, reloaded):
    clf = forest().fit(X, y)
    assert clf.predict(X).tolist() == y
    for model in (clf, reloaded(clf)):
        np.testing.assert_allclose(model.predict_proba(X), pooled(clf, X))


def test_unlabelled_rows_unseen_states_and_far_outliers(mixed):
    X, y = mixed
    clf = forest().fit(X, y.mask(y.index >= 250))
    assert (clf.predict_proba(X) == forest().fit(X[:250], y[:250]).predict_proba(X)).all()
    with pytest.warns(pk.PgmkitWarning, match="'a' has 'new'"):
        assert (clf.predict_proba(X.assign(a="new")) == clf.predict_proba(X.assign(a=None))).all()
    assert np.isfinite(clf.predict_log_proba(X.assign(u=1e200))).all()
    assert clf.predict_proba(X[:0]).shape == (0, 3)


def test_a_pickle_leaves_out_the_built_networks(mixed):
    X, y = mixed
    clf = forest().fit(X, y)
    size, expected = len(pickle.dumps(clf)), pooled(clf, X)
    assert len(pickle.dumps(clf)) < 1.02 * size
    np.testing.assert_allclose(pickle.loads(pickle.dumps(clf)).predict_proba(X), expected)


def test_mistakes_are_named_and_leave_the_forest_as_it_was(mixed):
    X, y = mixed
    clf = forest().fit(X, y)
    expected = clf.predict_proba(X)
    for name, value in [("n_draws", 0), ("k", 1.5), ("gaussian", "no"), ("n_draws", 10**9)]:
        with pytest.raises(pk.PgmkitError, match=name.removeprefix("n_")):
            clf.set_params(**forest().get_params() | {name: value}).fit(X, y)
    assert (clf.predict_proba(X) == expected).all()
    with pytest.raises(pk.PgmkitError, match="not fitted"):
        _ = forest().networks_


def test_it_is_accurate_on_wine():
    X, y = load_wine(return_X_y=True)
    assert log_loss(y[1::2], forest(20).fit(X[::2], y[::2]).predict_proba(X[1::2])) < 0.1


@needs_shared
@pytest.mark.parametrize(("name", "random_forests"), [("vehicle", 0.5153), ("car", 0.1784), ("soybean", 0.2181)])
def test_its_log_loss_is_below_the_random_forests(name, random_forests):
    X, y, folds = read_uci(name)
    found = np.empty((len(y), y.nunique()))
    for fold in range(5):
        found[folds == fold] = forest(20).fit(X[folds != fold], y[folds != fold]).predict_proba(X[folds == fold])
    assert log_loss(y, found) < 0.8 * random_forests


@pytest.mark.filterwarnings("ignore::pgmkit.PgmkitWarning")
def test_scikit_learns_checks():
    assert check_estimator(pk.BayesForestClassifier(), on_skip=None)


def test_a_feature_that_is_the_class_is_believed():
    y = np.arange(1000) % 10
    X = {"same": [f"s{label}" for label in y]}
    assert pk.BayesForestClassifier(random_state=0).fit(X, y).predict_proba(X)[np.arange(1000), y].min() > 0.9
