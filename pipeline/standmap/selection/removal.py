"""Recursive removal of the least important feature, as in the Rio Grande paper."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from standmap.models.forest.importance import importance
from standmap.models.forest.training import oob_mse
from standmap.models.parameters import draw_seed
from standmap.selection.base import ForestSelector
from standmap.selection.scoring import growth_for


class RecursiveRemoval(ForestSelector):
    """Drop the feature with the lowest %IncMSE and refit, down to one; keep the set with the lowest OOB MSE.

    Use it to prune features with no settings to tune. It grows one forest of `trees` trees per feature.
    `path_` lists each step's `n_features` and `mse`, and `ranking_` is 1 for the last feature left, 2 for the
    one removed before it, and so on. The lowest MSE of the path is flattered by the search: validate outside it.

    >>> X = np.random.default_rng(0).random((150, 8))
    >>> y = X[:, 1] + X[:, 4] - X[:, 5]
    >>> RecursiveRemoval(random_state=0).fit(X, y).get_support(indices=True).tolist()
    [1, 4, 5]
    """

    def __init__(
        self,
        *,
        trees: int = 200,
        max_features: int | float | str | None = "sqrt",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.trees = trees
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Run the removal. With `groups`, such as clusters of plots, whole groups are left out of bag."""
        table = self._table(X, y, groups)
        seed = draw_seed(self.random_state)
        constant = table.ordered[:, 0] == table.ordered[:, -1]
        left = list(range(self.n_features_in_))
        self.path_: list[dict[str, Any]] = []
        self.ranking_ = np.empty(len(left), np.int64)
        while left:
            growth = growth_for(len(left), self.max_features, seed)
            trees, errors = table.grow_forest(growth, left, self.trees, oob=True, n_jobs=self.n_jobs)
            self.path_.append({"n_features": len(left), "mse": oob_mse(errors)})
            scores = importance(table, trees, seed, kind="scaled", n_jobs=self.n_jobs)
            # A constant scores 0, which would outlast features that score below 0 by chance.
            weakest = left[int(np.argmin(np.where(constant, -np.inf, scores)[left]))]
            self.ranking_[weakest] = len(left)
            left.remove(weakest)
        best = min(self.path_, key=lambda step: (step["mse"], step["n_features"]))
        self.fitness_ = best["mse"]
        self._keep(np.flatnonzero(self.ranking_ <= best["n_features"]))
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {"path": self.path_, "ranking": [labels[column] for column in np.argsort(self.ranking_)]}
