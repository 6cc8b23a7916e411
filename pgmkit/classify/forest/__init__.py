"""An ensemble of randomised network classifiers.

Each draw (`draws`) gives the features its own intervals, order and parents. Cutting a draw off after some
features, at some number of parents, gives a k-dependence network; its tables are rungs of one back-off `ladder`,
so all of a draw's networks are fitted together. A few linear-Gaussian networks (`gaussians`) add smooth
boundaries. Every network's leave-one-out predictions come from its counts or moments, and `weighing` chooses
the members and their weights from those.

`grove` runs the fit and keeps the chosen `tables`. `pool` is the same model as ordinary networks: what users see,
and what a file holds. A grove builds its pool only when asked. Both predict through `predictor`.
"""

from pgmkit.classify.forest.classifier import BayesForestClassifier

__all__ = ["BayesForestClassifier"]
