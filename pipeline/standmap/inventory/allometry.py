"""Fitting ln y = b0 + b1 ln dbh + b2 ln height to felled trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from standmap.errors import InputError

SPARE_TREES = 3  # Beyond one for each coefficient.
MOST_CORRECTION = 2.0


@dataclass(frozen=True)
class Allometry:
    """A fitted equation. Arrays by tree are in the order given."""

    coefficients: np.ndarray
    standard_errors: np.ndarray
    residual_sd: float
    """On the scale of natural logarithms."""
    correction: float
    """exp(residual_sd^2 / 2), which turns the median that a fit to logarithms gives into the mean."""
    adjusted_r2: float
    """On the scale of logarithms, where the fit was made."""
    original_r2: float
    """Adjusted, on the scale of the measurements. This and all below include the correction."""
    syx_percent: float
    """The residual standard error, as a percentage of the mean."""
    bias_percent: float
    """How far the estimated total of these trees is above the observed one."""
    estimates: np.ndarray
    studentised: np.ndarray
    """Each residual of the logarithms, in standard deviations of the fit without that tree."""

    @property
    def n(self) -> int:
        return len(self.estimates)

    def settings(self) -> dict[str, Any]:
        """The equation as a target's `equation` takes it."""
        terms = {f"b{index}": round(float(value), 6) for index, value in enumerate(self.coefficients)}
        return {"form": "log-linear", **terms, "correction": round(self.correction, 6)}


def fit_allometry(dbh: ArrayLike, height: ArrayLike | None, measured: ArrayLike) -> Allometry:
    """Least squares on logarithms, for mass or volume. Without `height`, the equation has no b2.

    >>> dbh, height = np.array([8, 12, 17, 23, 30, 41]), np.array([9, 15, 14, 22, 21, 30])
    >>> fit_allometry(dbh, height, 0.05 * dbh**2 * height).coefficients.round(3).tolist()
    [-2.996, 2.0, 1.0]
    """
    values = np.array([measured, dbh, *([] if height is None else [height])], float)
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError("An equation is fitted to logarithms, so every value must be above 0.")
    terms, count = values.shape
    if count < terms + SPARE_TREES:
        raise InputError(f"The equation needs at least {terms + SPARE_TREES} complete trees, not {count}.")
    order = np.lexsort(values)
    observed, logs = values[0, order], np.log(values[:, order])
    design = np.column_stack([np.ones(count), *logs[1:]])
    if np.linalg.matrix_rank(design, rtol=1e-8) < terms or not np.ptp(observed):
        raise InputError(
            "The trees do not vary enough to fit: a column is constant, or the heights were computed from "
            "the diameters. In that case, leave height out."
        )
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ logs[0]
    residuals, freedom = logs[0] - design @ coefficients, count - terms
    variance = residuals @ residuals / freedom
    if variance / 2 > np.log(MOST_CORRECTION):
        raise InputError(
            f"The trees scatter by a factor of {np.exp(variance**0.5):.1f} around the equation, which is too "
            "much to use. Check that the columns are the right ones, each in one unit."
        )
    correction = float(np.exp(variance / 2))
    estimates = np.exp(design @ coefficients) * correction
    original_variance = np.sum((observed - estimates) ** 2) / freedom

    unexplained = np.maximum(1 - np.einsum("ij,ji->i", design, inverse), 1e-12)
    variance_without = np.maximum((freedom * variance - residuals**2 / unexplained) / (freedom - 1), 1e-12)
    back = np.argsort(order)
    return Allometry(
        coefficients=coefficients,
        standard_errors=np.sqrt(variance * (inverse**2).sum(axis=1)),
        residual_sd=float(np.sqrt(variance)),
        correction=correction,
        adjusted_r2=float(1 - variance / logs[0].var(ddof=1)),
        original_r2=float(1 - original_variance / observed.var(ddof=1)),
        syx_percent=float(100 * np.sqrt(original_variance) / observed.mean()),
        bias_percent=float(100 * (estimates.sum() / observed.sum() - 1)),
        estimates=estimates[back],
        studentised=(residuals / np.sqrt(variance_without * unexplained))[back],
    )
