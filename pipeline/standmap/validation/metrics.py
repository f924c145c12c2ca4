"""Scores of held-out predictions."""

from typing import Any

import numpy as np

# The R2 below which a model's skill is given each name.
SKILL = {"none": 0.05, "weak": 0.3, "moderate": 0.6, "good": np.inf}


def scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """`r2` is 1 - SSE/SST, `rrmse` is in percent, and `bias` is predicted - observed.

    >>> scores(np.array([1.0, 3.0]), np.array([2.0, 4.0]))
    {'rmse': 1.0, 'rrmse': 50.0, 'bias': 1.0, 'r2': 0.0, 'skill': 'none'}
    """
    errors = predicted - observed
    mse, mean, variance = float(np.mean(errors**2)), float(observed.mean()), float(observed.var())
    r2 = 1 - mse / variance if np.ptp(observed) else 0.0
    return {
        "rmse": mse**0.5,
        "rrmse": 100 * mse**0.5 / abs(mean) if mean else None,
        "bias": float(errors.mean()),
        "r2": r2,
        "skill": next(name for name, below in SKILL.items() if r2 < below),
    }
