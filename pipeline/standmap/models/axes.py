"""The spaces in which the default model measures how alike two cells are."""

import numpy as np

from standmap.models.base import centre_and_scale
from standmap.models.distances import softened

# Bounds the cost of mapping.
MOST_AXES = 48
# A trend is followed this far past the training range, as a share of the span of its middle 80%.
MARGIN = 0.3
# A value further from the median than this many such spans counts as that far: it is likely a mistake.
WILD = 8


def learn_limits(X: np.ndarray) -> np.ndarray:
    """For each feature, a column of its lowest and highest value that counts, its centre and its stretch."""
    low, lower, median, upper, high = np.percentile(X.astype(float), [0, 10, 50, 90, 100], axis=0)
    width = np.where(upper > lower, np.maximum(upper - lower, 1e-9 * (high - low)), high - low)
    # Two SDs of a normal feature become 1.
    stretch = np.divide(1.28, width, out=np.zeros_like(width), where=width > 0)
    low, high = np.maximum(low, median - WILD * width), np.minimum(high, median + WILD * width)
    return np.array([low - MARGIN * width, high + MARGIN * width, median, stretch])


def soften(X: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The features, one a row, held near the training range and with long tails drawn in."""
    return softened(np.array(X.T, np.float32, order="C"), np.array(limits, float, order="C"))


def weighted_axes(cells: np.ndarray, importance: np.ndarray) -> np.ndarray:
    """The most important features, each stretched by a power of its importance."""
    scale = _scales(cells.T)
    weights = np.maximum(importance, 0) ** 0.3 if importance.max() > 0 else np.ones(len(scale))
    kept = np.argsort(-weights, kind="stable")[: min(MOST_AXES, np.count_nonzero(weights))]
    axes = np.zeros((len(scale), len(kept)))
    axes[kept, np.arange(len(kept))] = (scale * weights / weights.max())[kept]
    return axes


def component_axes(cells: np.ndarray) -> np.ndarray:
    """Principal components, half whitened: what correlated bands have in common no longer hides their contrasts."""
    points, scale = cells.T, _scales(cells.T)
    _, singular, axes = np.linalg.svd(
        (points - points.mean(axis=0, dtype=float)) * scale, full_matrices=False
    )
    variances = singular[:MOST_AXES] ** 2 / len(points)
    return scale[:, None] * axes[:MOST_AXES].T / (variances + 0.05) ** 0.25


def _scales(points: np.ndarray) -> np.ndarray:
    """Factors that give each feature an SD of 1. A class gets a step of 2, as a rare one would dwarf the rest."""
    scale, low, high = centre_and_scale(points)[1], points.min(axis=0), points.max(axis=0)
    binary = ((points == low) | (points == high)).all(axis=0) & (high > low)
    return np.divide(2, high - low, out=scale, where=binary)
