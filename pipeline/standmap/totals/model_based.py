"""The error of a map's mean where the plots are no probability sample: the model's own, plus its residuals'."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from standmap.grid import Grid
from standmap.models.fitted import TargetModel, encode, project
from standmap.projection import ground_points
from standmap.threads import thread_map
from standmap.totals.tally import Tally
from standmap.uncertainty.reliability import Reliability

HALVES = 12


def model_based_errors(
    model: TargetModel, reliability: Reliability, tally: Tally, grid: Grid, *, seed: int, workers: int
) -> pd.DataFrame:
    """By part: `se`, the standard error of the mean, and its degrees of freedom `df`."""
    assert reliability.correlation is not None
    sample, sums = tally.sample, tally.sums
    errors = pd.DataFrame(np.nan, index=sums.index, columns=["se", "df"])
    if sample.empty:
        return errors
    parts = sample["#part"].to_numpy(int)
    means = pd.DataFrame(_half_predictions(model, reliability, sample, seed, workers).T).groupby(parts).mean()
    # A fit to a random half differs from the full fit about as much as that differs from the truth.
    refits = means.var(axis=1).fillna(0)
    of_model = np.maximum(refits, reliability.level_variance)

    sds, points = sample["#sd"].to_numpy(), ground_points(sample["x"], sample["y"], grid.crs)
    cells = (sums["mapped"] ** 2 / sums["squares"]).to_numpy()
    of_residuals = [
        reliability.correlation.mean_variance(sds[rows], points[rows], population=cells[part])
        for part, rows in sorted(sample.groupby(parts).indices.items())
    ]
    variance = of_model + of_residuals
    groups = len(np.unique(reliability.groups))
    errors.loc[variance.index, "se"] = np.sqrt(variance)
    errors.loc[variance.index, "df"] = np.fmin((HALVES - 1) * (variance / refits) ** 2, groups - 1)
    return errors


def _half_predictions(
    model: TargetModel, reliability: Reliability, sample: pd.DataFrame, seed: int, workers: int
) -> np.ndarray:
    training = reliability.applicability.training
    labels, groups = np.unique(reliability.groups, return_inverse=True)
    values = {name: sample[name].to_numpy(np.float32) for name in model.features}

    def predict(half: int) -> np.ndarray:
        chosen = np.random.default_rng([seed, half]).permutation(len(labels))[groups] < (len(labels) + 1) // 2
        rows = {name: column[chosen] for name, column in training.items()}
        try:
            return _refitted(model, rows, reliability.observed[chosen]).predict(values)
        except ValueError:
            # Half of a handful of rows is too few for some models; `level_variance` still holds.
            return np.full(len(sample), np.nan)

    with threadpool_limits(1):
        return np.array(thread_map(predict, range(HALVES), workers))


def _refitted(model: TargetModel, rows: dict[str, np.ndarray], observed: np.ndarray) -> TargetModel:
    inputs = project(encode(rows, model.columns), model.projection)
    return replace(model, estimator=clone(model.estimator).fit(inputs, observed))
