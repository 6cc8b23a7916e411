"""The pooling weights: a logistic regression on the members' leave-one-out scores, with no weight negative."""

import numpy as np
from scipy.optimize import nnls

from pgmkit.variable import Array

_TOLERANCE = 0.02  # in nats, over all rows


def fit_weights(
    scores: Array, classes: Array, importance: Array, guess: Array, ridge: float, prices: Array | None = None
) -> tuple[Array, Array]:
    """The weights of least log-loss plus price, shrunk toward `guess`, by Newton's method within the bounds.

    `scores` is members x classes x rows. Also returns the standard error of the loss's slope in each weight.
    """
    prices = np.zeros(len(guess)) if prices is None else prices
    if not len(classes):
        return guess, prices
    scores = scores - scores[:, classes, np.arange(len(classes))][:, None]
    flat, importance = scores.reshape(len(scores), -1), importance.astype(scores.dtype)

    def evaluate(weights: Array) -> tuple[float, Array]:
        pooled = (weights.astype(flat.dtype) @ flat).reshape(scores.shape[1:])
        peak = pooled.max(axis=0)
        odds = np.exp(np.maximum(pooled - peak, -30))  # the floor keeps slow subnormal numbers out
        total = odds.sum(axis=0)
        penalty = ridge / 2 * ((weights - guess) ** 2).sum() + prices @ weights
        return float((peak + np.log(total)) @ importance) + penalty, odds / total

    weights = guess.copy()
    loss, posterior = evaluate(weights)
    for _ in range(30):
        weighted = scores * (posterior * importance)
        sums = weighted.sum(axis=1)
        gradient = sums.sum(axis=1) + ridge * (weights - guess) + prices
        hessian = (weighted.reshape(flat.shape) @ flat.T - (sums / importance) @ sums.T).astype(float)
        curvature, basis = np.linalg.eigh(hessian)
        root = np.sqrt(np.maximum(curvature, 1e-6 * abs(curvature[-1])) + ridge)
        step = nnls(root[:, None] * basis.T, root * (weights @ basis) - gradient @ basis / root, maxiter=10_000)[0]
        for _ in range(20):
            new_loss, posterior = evaluate(step)
            if new_loss <= loss:
                break
            step = (step + weights) / 2
        else:
            break
        gain, weights, loss = loss - new_loss, step, new_loss
        if gain < _TOLERANCE * max(importance.mean(), 1):
            break
    return weights, np.sqrt(np.abs(hessian.diagonal()))
