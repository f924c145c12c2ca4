"""K nearest neighbours."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from standmap.models.base import Regressor, centre_and_scale, in_parts, tuning_folds
from standmap.models.distances import nearest, standardised
from standmap.models.parameters import draw_seed, one_of, whole_number

MOST_NEIGHBOURS = 50
TUNING_ROWS_PER_FOLD = 1000


class KNN(Regressor):
    """The mean of the `k` training rows nearest in standardised features, as in the Paiyashan and Gaofeng papers.

    Use it on a few selected features: each counts the same, useful or not. Without `k`, the number from 1 to 50
    with the lowest cross-validated error is taken (`k_`). `weights="distance"` weighs rows by 1 / distance.

    >>> KNN(k=2).fit([[0], [1], [10]], [2, 4, 100]).predict([[0.2]])
    array([3.])
    """

    def __init__(self, k: int | None = None, *, weights: str = "uniform", random_state: Any = None) -> None:
        self.k = k
        self.weights = weights
        self.random_state = random_state

    def describe(self, names: Sequence[str], target: str = "y") -> dict[str, Any]:
        return {"k": self.k_}

    def check_arrays(self) -> None:
        columns = self.n_features_in_
        self._expect(centre_=(columns,), scale_=(columns,), rows_=(None, columns))
        self._expect(observed_=(len(self.rows_),))
        if not isinstance(self.k_, int) or not 1 <= self.k_ <= len(self.rows_):
            raise self._damaged("k_")

    def _fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
        one_of("weights", self.weights, ("uniform", "distance"))
        self.centre_, self.scale_ = centre_and_scale(X)
        self.rows_, self.observed_ = standardised(X, self.centre_, self.scale_).T.copy(), y
        self.k_ = self._tune(groups) if self.k is None else min(whole_number("k", self.k, least=1), len(y))

    def _tune(self, groups: np.ndarray) -> int:
        folds = tuning_folds(groups, draw_seed(self.random_state))
        if not folds:
            return 1
        errors = np.zeros(min(MOST_NEIGHBOURS, *(len(train) for train, _ in folds)))
        for train, held in folds:
            held = held[:TUNING_ROWS_PER_FOLD]
            squares, rows = _finder(self.rows_[train], len(errors))(self.rows_[held].T.copy())
            for index, means in enumerate(self._running_means(squares, self.observed_[train][rows])):
                errors[index] += np.sum((means - self.observed_[held]) ** 2)
        return int(errors.argmin()) + 1

    def _predict(self, X: np.ndarray) -> np.ndarray:
        find, parts = _finder(np.array(self.rows_, np.float32, order="C"), self.k_), []
        for part in in_parts(X):
            squares, rows = find(standardised(part, self.centre_, self.scale_))
            *_, means = self._running_means(squares, self.observed_[rows])
            parts.append(means)
        return np.concatenate(parts)

    def _running_means(self, squares: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
        """The estimates from the nearest 1, 2, ... rows."""
        total, weights = np.zeros(len(values)), np.zeros(len(values))
        for square, value in zip(squares.T, values.T, strict=True):
            weight = 1 / np.sqrt(np.maximum(square, 1e-24, dtype=float)) if self.weights == "distance" else 1
            total += weight * value
            weights += weight
            yield total / weights


def _finder(rows: np.ndarray, count: int) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A search for the nearest rows. A tree pays only where rows far outnumber the corners of their space."""
    if rows.shape[1] > np.log2(len(rows) / 250):
        return lambda cells: nearest(cells, rows, count)
    tree = KDTree(rows)

    def find(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, numbers = tree.query(cells.T, range(1, count + 1))
        return distances**2, numbers

    return find
