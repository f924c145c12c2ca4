"""Ordinary kriging and inverse distance weighting over all the samples, with their leave-one-out errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from standmap.covariates.points.radial import INVERSE, SHAPES, profile, radial_sums

LAGS = 15
# Fewer samples than this cannot tell a nugget or a range.
FEWEST_FOR_VARIOGRAM = 20
# Keeps the system solvable when samples almost coincide.
LEAST_NUGGET = 1e-8
ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Variogram:
    model: str
    range: float
    sill: float
    nugget: float


@dataclass(frozen=True, eq=False)
class Surface:
    """A fitted interpolator. `weights` has one column for kriging, and a numerator and a denominator for IDW."""

    places: np.ndarray
    weights: np.ndarray
    shape: int
    parameter: float
    mean: float
    # Kriging can overshoot, but what is nowhere negative, such as rain, stays so.
    least: float

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        sums = radial_sums(x, y, self.places, self.weights, self.shape, self.parameter)
        return np.maximum(self.mean + (sums[0] / sums[1] if self.shape == INVERSE else sums[0]), self.least)


def _profile(squares: np.ndarray, shape: int, parameter: float) -> np.ndarray:
    profile(squares.reshape(-1), shape, float(parameter))
    return squares


def fit_variogram(places: np.ndarray, values: np.ndarray) -> Variogram:
    """The model closest to the sample variogram, with each lag weighted by its pairs over its distance squared."""
    extent, variance = float(np.hypot(*np.ptp(places, axis=0))) or 1.0, float(values.var()) or 1.0
    sums = np.zeros((3, LAGS + 1))
    for first in range(0, len(places), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        distances = cdist(places[rows], places[first:])
        # Lags reach a third of the way across, and widen with distance, so that a short range shows too.
        lags = np.minimum(np.sqrt(distances * (3 / extent)) * LAGS, LAGS).astype(np.intp)
        lags[np.tril_indices(len(lags))] = LAGS
        halves = (values[rows, None] - values[first:]) ** 2 / 2
        sums += [
            np.bincount(lags.ravel(), part, LAGS + 1) for part in (None, distances.ravel(), halves.ravel())
        ]
    pairs, distances, halves = _pooled(sums[:, :LAGS], fewest=min(30, len(places) // 2))
    if len(places) < FEWEST_FOR_VARIOGRAM or len(pairs) < 3 or not halves.any():
        # Nearly a straight line: the usual choice when nothing is known.
        return Variogram("exponential", 3 * extent, variance, 0.0)
    lags, weights = distances / pairs, np.sqrt(pairs) / (distances / pairs / extent)
    fits = []
    for model, shape in SHAPES.items():
        for reach in np.geomspace(2 * lags[0], 3 * extent, 80):
            design = np.column_stack([1 - _profile(lags**2, shape, reach), np.ones(len(lags))])
            parts, misfit = optimize.nnls(design * weights[:, None], halves / pairs / variance * weights)
            fits.append((misfit, Variogram(model, float(reach), *(parts * variance).tolist())))
    return min(fits, key=lambda fit: fit[0])[1]


def _pooled(sums: np.ndarray, *, fewest: int) -> np.ndarray:
    """Join each lag that has too few pairs to the next."""
    pooled, pending = [], np.zeros(3)
    for lag in sums.T:
        pending = pending + lag
        if pending[0] >= max(fewest, 1):
            pooled.append(pending)
            pending = np.zeros(3)
    return np.reshape(pooled, (-1, 3)).T


def krige(places: np.ndarray, values: np.ndarray, variogram: Variogram) -> tuple[Surface, np.ndarray]:
    """The surface, and each sample as predicted from the others (Dubrule 1983).

    The nugget is taken for noise, so the surface has no spike at a sample.
    """
    shape, count = SHAPES[variogram.model], len(values)
    shared = variogram.sill / (variogram.sill + variogram.nugget)
    covariances = _profile(cdist(places, places, "sqeuclidean"), shape, variogram.range)
    covariances *= shared
    covariances.flat[:: count + 1] = shared + max(1 - shared, LEAST_NUGGET)
    factor = linalg.cholesky(covariances.T, lower=True, overwrite_a=True, check_finite=False)
    centred = values - values.mean()
    solved, ones = linalg.cho_solve(
        (factor, True), np.column_stack([centred, np.ones(count)]), check_finite=False
    ).T
    shift = solved.sum() / ones.sum()
    weights = solved - shift * ones
    inverse, _ = linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
    precisions = np.einsum("ij,ij->j", inverse, inverse) - ones**2 / ones.sum()
    least = 0.0 if values.min() >= 0 else -np.inf
    held_out = np.maximum(values - weights / precisions, least) if count > 1 else np.full(1, np.nan)
    mean = float(values.mean() + shift)
    return Surface(places, (shared * weights)[:, None], shape, variogram.range, mean, least), held_out


def inverse_distance(places: np.ndarray, values: np.ndarray, power: float) -> tuple[Surface, np.ndarray]:
    """The surface, and each sample as predicted from the others."""
    held_out, mean = np.full(len(values), np.nan), float(values.mean())
    for first in range(0, len(places) if len(places) > 1 else 0, ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        weights = _profile(cdist(places[rows], places, "sqeuclidean"), INVERSE, power)
        np.fill_diagonal(weights[:, first:], 0)
        held_out[rows] = weights @ values / weights.sum(axis=1)
    both = np.column_stack([values - mean, np.ones(len(values))])
    return Surface(places, both, INVERSE, float(power), mean, float(values.min())), held_out


def scores(values: np.ndarray, held_out: np.ndarray) -> dict[str, Any]:
    """As JSON values, with None for what too few or equal samples leave undefined."""
    errors = held_out - values
    if len(values) < 2:
        return {"rmse": None, "bias": None, "r2": None}
    r2 = float(1 - np.mean(errors**2) / values.var()) if np.ptp(values) else None
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "bias": float(errors.mean()), "r2": r2}
