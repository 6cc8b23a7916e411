"""A classifier fitted to a Dask DataFrame, from statistics that the workers collect."""

from functools import partial
from typing import Any

from pgmkit.classify.ensemble import Ensemble
from pgmkit.classify.features import Features
from pgmkit.classify.fitted import Fitted
from pgmkit.classify.recipe import Recipe
from pgmkit.classify.training import target_name
from pgmkit.data.cluster import open_meta, summarise_partitions, with_column
from pgmkit.data.infer import column_name
from pgmkit.errors import InvalidValueError


def fit_partitions(recipe: Recipe, frame: Any, y: Any, weights: Any) -> Fitted:
    """The fit that the same rows give in memory."""
    needs_rows = {
        f"the learner {recipe.learner!r}": not hasattr(recipe.learner, "summarise"),
        "'multinomial'": recipe.multinomial,
        "discretise=": recipe.discretise is not None,
        "gaps='state'": recipe.gaps != "marginalise",
        "EM": recipe.method is not None,
        "half_life=": recipe.half_life is not None,
    }
    if refused := [name for name, used in needs_rows.items() if used]:
        raise InvalidValueError(
            f"On a Dask DataFrame a classifier cannot use {' or '.join(refused)}. Fit on a table in memory, "
            "or use a DAG, 'naive', 'spode', 'tan' or 'aode' with the default options."
        )
    named = [column_name(column, open_meta(frame).names) for column in (y, weights) if isinstance(column, str)]
    y, weights = (frame[column] if isinstance(column, str) else column for column in (y, weights))
    frame = frame.drop(columns=named) if named else frame
    table = open_meta(frame)
    target = target_name(table, y, recipe.target, recipe.observed)
    summarise, typing = partial(recipe.learner.summarise, target=target), recipe.typing(table.names, target)
    summary = summarise_partitions(with_column(frame, target, y), weights, summarise, **typing._asdict())
    kept = summary if recipe.relearns(summary, first_batch=False) else None
    return Ensemble(target, recipe.learn(summary, target), kept).fitted(Features(table.names, table.named), y)
