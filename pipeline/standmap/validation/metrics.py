"""Scores of held-out predictions."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

# The R2 below which a model's skill is given each name.
SKILL = {"none": 0.05, "weak": 0.3, "moderate": 0.6, "good": np.inf}
# Noise in n independent plots seldom gives a held-out R2 above this over n.
CHANCE = 8


def scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """The scores of the rows that have a prediction.

    `bias` is predicted - observed. `r2` is 1 - SSE/SST, and `r2_pearson` the squared correlation, or 0 where that
    is negative. `rrmse` and `mre`, the mean of |error / observed| where that is not 0, are in percent.

    >>> scores(np.array([1.0, 4.0]), np.array([2.0, 5.0]))  # doctest: +NORMALIZE_WHITESPACE, +ELLIPSIS
    {'rmse': 1.0, 'rrmse': 40.0, 'bias': 1.0, 'mae': 1.0, 'mre': 62.5, 'r2': 0.555..., 'r2_pearson': 1.0,
     'skill': 'moderate'}
    """
    observed, predicted = observed[~np.isnan(predicted)], predicted[~np.isnan(predicted)]
    errors, measured = predicted - observed, observed != 0
    mse, mean, variance = float(np.mean(errors**2)), float(observed.mean()), float(observed.var())
    r2 = 1 - mse / variance if np.ptp(observed) else 0.0
    correlation = (
        float(np.corrcoef(observed, predicted)[0, 1]) if np.ptp(observed) and predicted.std() else 0.0
    )
    return {
        "rmse": mse**0.5,
        "rrmse": 100 * mse**0.5 / abs(mean) if mean else None,
        "bias": float(errors.mean()),
        "mae": float(np.abs(errors).mean()),
        "mre": 100 * float(np.abs(errors[measured] / observed[measured]).mean()) if measured.any() else None,
        "r2": r2,
        "r2_pearson": round(max(correlation, 0.0) ** 2, 12),
        "skill": next(name for name, below in SKILL.items() if round(r2, 2) < below),
    }


def rmse_difference(
    observed: np.ndarray, predicted: np.ndarray, rival: np.ndarray, units: np.ndarray, *, level: float = 0.95
) -> tuple[float, float]:
    """How much higher the RMSE of `predicted` is than that of `rival`, and half the width of its interval.

    The rows of one of `units`, such as a cluster, count as one draw. With a single unit the width is NaN.

    >>> observed = np.zeros(4)
    >>> rmse_difference(observed, observed + 3, observed + 1, np.arange(4))
    (2.0, 0.0)
    """
    held = ~np.isnan(predicted)
    first, second = (predicted - observed)[held] ** 2, (rival - observed)[held] ** 2
    # The difference of two roots is the difference of the squares over the sum of the roots.
    paired = (first - second) / (first.mean() ** 0.5 + second.mean() ** 0.5 or 1.0)
    totals = np.bincount(np.unique(units[held], return_inverse=True)[1], paired - paired.mean())
    if len(totals) < 2:
        return float(paired.mean()), np.nan
    error = np.sqrt((totals**2).sum() * len(totals) / (len(totals) - 1)) / len(paired)
    return float(paired.mean()), float(error * stdtrit(len(totals) - 1, (1 + level) / 2))


def within_chance(
    r2: float, observed: np.ndarray, predicted: np.ndarray, baseline: np.ndarray, groups: np.ndarray
) -> bool:
    """Whether so few groups could give this R2 by luck, with no sure gain over the baseline to say otherwise."""
    if r2 >= min(CHANCE / len(np.unique(groups[~np.isnan(predicted)])), SKILL["moderate"]):
        return False
    change, margin = rmse_difference(observed, predicted, baseline, groups, level=0.99)
    return not change + margin < 0
