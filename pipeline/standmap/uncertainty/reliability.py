"""Everything that turns a model's prediction into one with an error. It is saved with the model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from standmap.grid import Grid
from standmap.method.fitted import TargetModel
from standmap.projection import ground_points
from standmap.samples import Samples, thinned
from standmap.uncertainty.applicability import Applicability
from standmap.uncertainty.correlation import Correlation
from standmap.uncertainty.importance import importance
from standmap.uncertainty.intervals import Intervals, coverage

MOST_ROWS_PAIRED = 1500


class Judged(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray
    sd: np.ndarray
    dissimilarity: np.ndarray
    applicable: np.ndarray


@dataclass(eq=False)
class Reliability:
    importance: dict[str, float]
    applicability: Applicability
    intervals: Intervals
    coverage: float
    # With `applicability.training`, what it takes to refit the model. The plots' positions are not kept.
    observed: np.ndarray
    groups: np.ndarray
    # None without a grid.
    correlation: Correlation | None
    # The SD of the error at each row, and the variance and held-out value of their mean.
    sds: np.ndarray
    level_variance: float
    bias: float

    @classmethod
    def fit(
        cls,
        model: TargetModel,
        samples: Samples,
        held_out: np.ndarray,
        folds: np.ndarray,
        grid: Grid | None,
        *,
        seed: int,
        workers: int = 1,
    ) -> "Reliability":
        """`held_out` has a prediction for every row, made without the rows of its fold."""
        weights = importance(model, samples, seed=seed, workers=workers)
        applicability, dissimilarity = Applicability.fit(samples, weights, folds)
        observed, errors = samples.observed, samples.observed - held_out
        intervals = Intervals.fit(observed, held_out, dissimilarity)
        covered = coverage(observed, held_out, dissimilarity, folds)
        correlation, level, sizes = None, 0.0, intervals.size(held_out, dissimilarity)
        sds = intervals.sd * sizes
        if grid:
            points = ground_points(samples.places[:, 0], samples.places[:, 1], grid.crs)
            some = thinned(len(sds), MOST_ROWS_PAIRED)
            correlation = Correlation.fit(
                errors / sizes, points, samples.groups, cell=grid.cell_metres, seed=seed
            )
            level = correlation.mean_variance(sds[some], points[some], population=len(sds))
        rows = observed, samples.groups
        return cls(
            weights, applicability, intervals, covered, *rows, correlation, sds, level, float(errors.mean())
        )

    def judge(self, values: Mapping[str, Any], predicted: np.ndarray, lowest: float | None) -> Judged:
        """For rows without holes."""
        dissimilarity = self.applicability.dissimilarity(values)
        size = self.intervals.size(predicted, dissimilarity)
        lower, upper = predicted - self.intervals.reach * size, predicted + self.intervals.reach * size
        lower = lower if lowest is None else np.maximum(lower, lowest)
        applicable = dissimilarity <= self.applicability.threshold
        return Judged(lower, upper, self.intervals.sd * size, dissimilarity, applicable)

    def to_parts(self) -> dict[str, Any]:
        """Plain values and arrays."""
        return _parts(self)

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> "Reliability":
        kinds = {"applicability": Applicability, "intervals": Intervals, "correlation": Correlation}
        return cls(**parts | {name: kind(**parts[name]) for name, kind in kinds.items() if parts[name]})


def _parts(whole: Any) -> dict[str, Any]:
    parts = {field.name: getattr(whole, field.name) for field in fields(whole)}
    return {name: _parts(part) if is_dataclass(part) else part for name, part in parts.items()}
