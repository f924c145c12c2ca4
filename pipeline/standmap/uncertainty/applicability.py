"""The area of applicability: where cells are as close to the training rows as held-out rows were."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from standmap.samples import Samples, thinned
from standmap.uncertainty.nearest import Boxes

MOST_ROWS_PAIRED = 2000
# The index of a class that no plot has, or of a value too large to measure.
FAR = 1e6


@dataclass(eq=False)
class Applicability:
    # The training rows' values of the model's features, the most important first.
    training: dict[str, np.ndarray]
    # Multiplies a feature: its importance over its SD, over the mean distance between training rows.
    weights: dict[str, float]
    categorical: list[str]
    threshold: float

    @classmethod
    def fit(
        cls, samples: Samples, importance: Mapping[str, float], folds: np.ndarray
    ) -> tuple["Applicability", np.ndarray]:
        """Also gives each training row's dissimilarity to the rows of the other folds."""
        training = {name: samples.values[name].to_numpy() for name in importance}
        categorical = [name for name in importance if samples.features[name].categorical]
        flat = not any(importance.values())
        weights = {}
        for name, values in training.items():
            # Like a standardised number, two rows drawn at random then differ by a mean square of 2.
            shares = np.unique(values, return_counts=True)[1] / len(values)
            spread = np.sqrt(1 - shares @ shares) if name in categorical else values.std(dtype=float)
            weights[name] = float((1 if flat else importance[name]) / spread) if np.ptp(values) else 0.0
        points = cls(training, weights, categorical, 0)._points(training)
        typical = pdist(points[thinned(len(points), MOST_ROWS_PAIRED)]).mean() or 1.0
        fitted = cls(training, {name: weight / typical for name, weight in weights.items()}, categorical, 0)
        points = fitted._points(training)
        held_out = Boxes.of(points, folds).distances(points, folds)
        lower, upper = np.percentile(held_out, [25, 75])
        fitted.threshold = float(min(upper + 1.5 * (upper - lower), held_out.max()))
        return fitted, held_out

    def dissimilarity(self, values: Mapping[str, Any]) -> np.ndarray:
        """For rows without holes: the distance to the nearest training row, over the mean between those rows."""
        index = np.minimum(self._boxes.distances(self._points(values)), FAR)
        for name in self.categorical:
            index[~np.isin(values[name], self._classes[name])] = FAR
        return np.asarray(index)

    @cached_property
    def _classes(self) -> dict[str, np.ndarray]:
        return {name: np.unique(self.training[name]) for name in self.categorical}

    @cached_property
    def _centres(self) -> dict[str, np.float32]:
        return {name: np.float32(values.mean(dtype=float)) for name, values in self.training.items()}

    @cached_property
    def _boxes(self) -> Boxes:
        return Boxes.of(self._points(self.training))

    def _points(self, values: Mapping[str, Any]) -> np.ndarray:
        columns = []
        for name, weight in self.weights.items():
            column = np.asarray(values[name], np.float32)
            if name in self.categorical:
                columns += [(column == code) * np.float32(weight) for code in self._classes[name]]
            else:
                columns.append((column - self._centres[name]) * np.float32(weight))
        return np.array(columns, np.float32).T
