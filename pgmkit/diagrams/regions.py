"""A classifier's decision regions over two features.

scikit-learn's `DecisionBoundaryDisplay` needs a classifier of exactly two numeric features. A network classifier
can leave all other features open, and its two may be discrete.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmkit.data.discretise import GAP
from pgmkit.data.encode import infinity_error, to_codes, to_labels, to_values, used_labels
from pgmkit.data.infer import column_name
from pgmkit.data.table import Labels, Table, is_number, read_column, read_table
from pgmkit.diagrams.axes import VERBATIM, axes
from pgmkit.diagrams.palette import CLASS_COLOURS, GREY, SLATE, WHITE
from pgmkit.diagrams.text import width
from pgmkit.errors import InvalidTypeError, InvalidValueError, check_number, listing, unknown
from pgmkit.limits import check_cells, row_blocks
from pgmkit.variable import Array, State, Variable, plain, sorted_states, state_array

MARKERS = "os^DvPX<"
MOST_POINTS, LEGEND_ROWS = 5000, 16


class Axis(NamedTuple):
    """One feature along one side of the plot.

    Attributes:
        points: Each row's place, or NaN for a gap.
        pixels: The places at which the regions are painted.
        values: The values that the classifier is asked about.
        nearest: For each pixel, its position in `values`.
    """

    name: str
    states: Sequence[State]
    points: Array
    pixels: Array
    values: Array
    nearest: Array


def plot_regions(
    classifier: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[str | int] | None = None,
    given: Mapping[str | int, Any] | None = None,
    resolution: int = 200,
    ax: Any = None,
) -> Any:
    """Plot the most probable class over two features, paler where it is less sure, with the rows of X on top.

    Args:
        classifier: A fitted classifier, or a pipeline that ends in one.
        X: Any table. It sets the ranges, and gives the points: at most 5,000, drawn at random.
        y: The rows' classes, which colour the points.
        features: Two names or positions, the horizontal one first. They are needed if X has more than two columns.
        given: Values at which to hold other features. The rest are gaps, which the classifier sums out.
        resolution: The number of steps along each side.
        ax: The matplotlib axes to draw on. By default, a new figure's.

    Returns:
        The axes.
    """
    if hasattr(classifier, "_fitted"):
        classifier._fitted()
    if not hasattr(classifier, "classes_") or not hasattr(classifier, "predict_proba"):
        raise InvalidTypeError(f"Decision regions need a fitted classifier, not a {type(classifier).__name__}.")
    check_number("resolution", resolution, least=2, whole=True)
    classes = Variable("y", classifier.classes_)
    check_cells(resolution**2 * (len(classes.states) + 4), "The plot's grid", "Lower the resolution.")
    table, names = _matched(classifier, read_table(X))
    across, up = (_axis(classifier, table, name, resolution) for name in _two(features, table.names, names))
    held = _held(given, names, (across.name, up.name))
    codes = np.full(table.n_rows, -1) if y is None else to_codes(classes, read_column("y", y))
    if len(codes) != table.n_rows:
        raise InvalidValueError(f"X has {table.n_rows} rows, but y has {len(codes)} labels.")
    probabilities = _probabilities(classifier, names, held, across, up)

    n_columns = -(-len(classes.states) // LEGEND_ROWS)
    ax = axes(ax, 5.2 + n_columns * (0.7 + 0.08 * max(map(width, classes.states))), 4.4)
    colours = _colours(len(classes.states))
    _paint(ax, probabilities, across.pixels, up.pixels, colours)
    _scatter(ax, across.points, up.points, codes, classes.states, colours)
    for side, axis in ((ax.xaxis, across), (ax.yaxis, up)):
        side.set_label_text(axis.name, **VERBATIM)
        if axis.states:
            side.set_ticks(range(len(axis.states)), map(str, axis.states), **VERBATIM)
    if sum(len(str(state)) + 2 for state in across.states) > 50:
        ax.tick_params(axis="x", labelrotation=90)
    return ax


def _matched(classifier: Any, table: Table) -> tuple[Table, tuple[str, ...]]:
    """The table under the names that the classifier knows, and all of those names."""
    names = tuple(getattr(classifier, "feature_names_in_", ()))
    if names and table.named:
        return table, names
    if len(table.names) != (expected := getattr(classifier, "n_features_in_", len(table.names))):
        raise InvalidValueError(f"X has {len(table.names)} features, but the classifier was fitted on {expected}.")
    return table._replace(names=names or table.names), names or table.names


def _two(features: Any, columns: tuple[str, ...], fitted: tuple[str, ...]) -> list[str]:
    if features is None:
        features = [name for name in columns if name in fitted]
    listed = features if np.iterable(features) and not isinstance(features, str) else [features]
    chosen = [column_name(feature, columns) for feature in listed]
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise InvalidValueError(f"Pick two different columns with features=; got [{listing(chosen)}].")
    for name in chosen:
        if name not in fitted:
            raise unknown("The classifier", "feature", name, fitted)
    return chosen


def _held(given: Any, names: tuple[str, ...], plotted: tuple[str, str]) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise InvalidTypeError(f"given must be a dict from features to values, not a {type(given).__name__}.")
    held = {} if given is None else {column_name(key, names): plain(value) for key, value in given.items()}
    if both := [name for name in plotted if name in held]:
        raise InvalidValueError(f"{listing(both)} cannot be both plotted and given. Leave it out of given.")
    if several := [name for name, value in held.items() if np.ndim(value)]:
        raise InvalidValueError(f"given must have one value for {listing(several)}.")
    return held


def _axis(classifier: Any, table: Table, name: str, resolution: int) -> Axis:
    position = table.names.index(name)
    column = table.read(position)
    labels = to_labels(name, column)
    seen = used_labels(labels)
    if not seen:
        raise InvalidValueError(f"Column {name!r} has no values to plot.")
    node = name if hasattr(classifier, "feature_names_in_") else f"x{position}"
    states = next((net[node].states for net in getattr(classifier, "networks_", ()) if node in net), ())
    states = tuple(state for state in states if state != GAP or state in seen)
    # A discretised feature's states are intervals, none of which is in the column.
    if set(states).isdisjoint(seen):
        numeric = all(map(is_number, seen)) and not (isinstance(column, Labels) and column.categorical)
        states = () if numeric else sorted_states(seen)
    steps = (np.arange(resolution) + 0.5) / resolution
    if states:
        codes = to_codes(Variable(name, states), labels, {})
        jitter = np.random.default_rng(position).uniform(-0.35, 0.35, len(codes))
        points, pixels = np.where(codes < 0, np.nan, codes + jitter), steps * len(states) - 0.5
        return Axis(name, states, points, pixels, state_array(states), (steps * len(states)).astype(int))
    points = np.asarray(to_values(name, column), float)
    if np.isinf(points).any():
        raise infinity_error(name)
    low, high = np.nanmin(points), np.nanmax(points)
    span = high - low or abs(high) or 1
    pixels = (low + high) / 2 + 1.12 * span * (steps - 0.5)
    return Axis(name, (), points, pixels, pixels, np.arange(resolution))


def _probabilities(classifier: Any, names: tuple[str, ...], held: dict[str, Any], across: Axis, up: Axis) -> Array:
    """The posteriors as pixel rows x pixel columns x classes."""
    import pandas as pd

    row, column = np.indices((len(up.values), len(across.values))).reshape(2, -1)
    blocks = []
    for cells in row_blocks(len(row), 1, held=len(names)):
        plotted = {across.name: across.values[column[cells]], up.name: up.values[row[cells]]}
        frame = pd.DataFrame(dict.fromkeys(names, np.nan) | held | plotted)
        blocks.append(classifier.predict_proba(frame if hasattr(classifier, "feature_names_in_") else frame.to_numpy()))
    grid = np.concatenate(blocks).reshape(len(up.values), len(across.values), -1)
    return np.asarray(grid[np.ix_(up.nearest, across.nearest)])


def _colours(n_classes: int) -> Array:
    from matplotlib import colormaps, colors

    if n_classes <= len(CLASS_COLOURS):
        return colors.to_rgba_array(CLASS_COLOURS[:n_classes])[:, :3]
    return np.asarray(colormaps["turbo"](np.linspace(0, 1, n_classes))[:, :3])


def _paint(ax: Any, probabilities: Array, xs: Array, ys: Array, colours: Array) -> None:
    best, chance = probabilities.argmax(axis=-1), 1 / len(colours)
    sureness = (probabilities.max(axis=-1, keepdims=True) - chance) / (1 - chance or 1)
    extent = [end for at in (xs, ys) for end in (at[0] - (at[1] - at[0]) / 2, at[-1] + (at[1] - at[0]) / 2)]
    image = 1 - (0.06 + 0.3 * sureness) * (1 - colours[best])
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
    for code in np.unique(best)[1:]:
        lead = probabilities[..., code] - np.delete(probabilities, code, axis=-1).max(axis=-1)
        ax.contour(xs, ys, lead, [0], colors=SLATE, linewidths=0.8)


def _scatter(ax: Any, xs: Array, ys: Array, codes: Array, classes: Sequence[State], colours: Array) -> None:
    rows = np.flatnonzero(~np.isnan(xs + ys))
    if len(rows) > MOST_POINTS:
        rows = np.random.default_rng(0).choice(rows, MOST_POINTS, replace=False)
    size = np.clip(400 / np.sqrt(len(rows) + 1), 6, 28)

    def dots(code: int, colour: Any, marker: str) -> Any:
        own = rows[codes[rows] == code]
        return ax.scatter(xs[own], ys[own], size, color=colour, marker=marker, edgecolors=WHITE, linewidths=size / 60)

    dots(-1, GREY, "o")
    handles = [dots(code, colour, MARKERS[code % len(MARKERS)]) for code, colour in enumerate(colours)]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": -(-len(classes) // LEGEND_ROWS)}
    # The labels are set afterwards, since a legend may skip one that begins with an underscore.
    legend = ax.legend(handles, [" "] * len(classes), frameon=False, markerscale=np.sqrt(40 / size), **place)
    for text, label in zip(legend.get_texts(), classes, strict=True):
        text.set(text=str(label), **VERBATIM)
