"""Prediction intervals: conformal, on held-out residuals divided by the size that they are expected to have."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.9
ROWS_PER_KNOT = 30
MOST_KNOTS = 7
# Pulls neighbouring knots together, with the weight of this many rows.
SMOOTHING = 2.0
# No cell is taken to be surer than this share of the mean error.
FLOOR = 0.03


@dataclass(eq=False)
class Intervals:
    """ln(size of the error) is a broken line in the prediction, plus a rise with dissimilarity."""

    knots: np.ndarray
    log_sizes: np.ndarray
    rise: float
    # Dissimilarity counts up to here: nothing is known of errors beyond.
    farthest: float
    # The interval's half-width and the error's SD, in sizes.
    reach: float
    sd: float

    @classmethod
    def fit(cls, observed: np.ndarray, predicted: np.ndarray, dissimilarity: np.ndarray) -> "Intervals":
        errors, count = np.abs(observed - predicted), len(observed)
        knots = np.unique(
            np.quantile(predicted, np.linspace(0.02, 0.98, min(count // ROWS_PER_KNOT, MOST_KNOTS) or 1))
        )
        farthest = float(dissimilarity.max())
        basis = np.column_stack([np.interp(predicted, knots, unit) for unit in np.eye(len(knots))])
        sizes = errors + (FLOOR * errors.mean() or 1e-12)
        fitted = np.zeros(1)
        if count >= ROWS_PER_KNOT and farthest:
            fitted = _log_linear(np.column_stack([basis, dissimilarity / farthest]), sizes, len(knots))
        if fitted[-1] <= 0:
            fitted = np.append(_log_linear(basis, sizes, len(knots)), 0)
        intervals = cls(knots, fitted[:-1], float(fitted[-1]), farthest, 1, 1)
        scores = np.sort(errors / intervals.size(predicted, dissimilarity))
        intervals.sd = float(np.sqrt(np.mean(scores**2)))
        rank = ceil((count + 1) * LEVEL)
        # Under nine rows no rank is high enough, and Student's t stands in.
        student = stdtrit(count, (1 + LEVEL) / 2) * intervals.sd
        intervals.reach = float(scores[rank - 1] if rank <= count else max(scores[-1], student))
        return intervals

    def size(self, predicted: np.ndarray, dissimilarity: np.ndarray) -> np.ndarray:
        logs = np.interp(predicted, self.knots, self.log_sizes)
        if self.rise:
            logs += self.rise * np.minimum(dissimilarity / self.farthest, 1)
        return np.exp(logs)


def _log_linear(design: np.ndarray, sizes: np.ndarray, knots: int) -> np.ndarray:
    """A gamma regression with a log link, by Newton steps. Its first `knots` coefficients are kept alike."""
    steps = np.diff(np.eye(design.shape[1])[:knots], axis=0)
    penalty = SMOOTHING * (steps.T @ steps + 0.25 * np.diag(np.arange(design.shape[1]) >= knots))
    coefficients = np.where(np.arange(design.shape[1]) < knots, np.log(sizes.mean()), 0)
    for _ in range(50):
        ratios = sizes / np.exp(design @ coefficients)
        step = np.linalg.solve(
            (design.T * ratios) @ design + penalty, design.T @ (ratios - 1) - penalty @ coefficients
        )
        coefficients += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-9:
            break
    return coefficients


def coverage(
    observed: np.ndarray, predicted: np.ndarray, dissimilarity: np.ndarray, folds: np.ndarray
) -> float:
    """The share of rows inside an interval that was calibrated on other folds only."""
    parts = np.unique(folds, return_inverse=True)[1] % 10
    inside = np.zeros(len(observed), bool)
    for part in np.unique(parts):
        held = parts == part
        intervals = Intervals.fit(observed[~held], predicted[~held], dissimilarity[~held])
        half_width = intervals.reach * intervals.size(predicted[held], dissimilarity[held])
        inside[held] = np.abs(observed[held] - predicted[held]) <= half_width * (1 + 1e-9)
    return float(inside.mean())
