"""The forest, with its settings chosen by grid search."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from standmap.models.base import Regressor
from standmap.models.forest import Forest
from standmap.models.parameters import draw_seed, features_tried


class TunedForest(Regressor):
    """The forest with the lowest out-of-bag error among all combinations of the listed settings.

    Use it when few of many features matter, or the target is very noisy. Each setting is one value or a list.
    All forests share their bootstraps, so their differences are not luck. `trials_` lists every score.

    >>> X = np.random.default_rng(0).random((100, 9))
    >>> TunedForest(max_features=[1, 9], random_state=0).fit(X, X[:, 0]).forest_.max_features
    9
    """

    def __init__(
        self,
        n_estimators: Any = 500,
        *,
        max_features: Any = ("sqrt", 1 / 3, 2 / 3),
        min_samples_leaf: Any = (1, 3, 8),
        min_samples_split: Any = 3,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.n_jobs = n_jobs
        self.random_state = random_state

    def describe(self, names: Sequence[str], target: str = "y") -> dict[str, Any]:
        return {**_settings(self.forest_), "trials": self.trials_}

    def check_arrays(self) -> None:
        self._expect_model("forest_", Forest, self.n_features_in_)

    def _fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
        grid = {
            "n_estimators": _listed(self.n_estimators),
            "max_features": sorted({features_tried(each, X.shape[1]) for each in _listed(self.max_features)}),
            "min_samples_leaf": _listed(self.min_samples_leaf),
            "min_samples_split": _listed(self.min_samples_split),
        }
        if not all(grid.values()):
            raise ValueError("Each setting needs at least one value to try.")
        seed, best = draw_seed(self.random_state), None
        self.trials_: list[dict[str, Any]] = []
        for values in product(*grid.values()):
            settings = dict(zip(grid, values, strict=True))
            forest = Forest(**settings, oob_score=True, n_jobs=self.n_jobs, random_state=seed).fit(
                X, y, groups
            )
            errors = (forest.oob_prediction_ - y)[~np.isnan(forest.oob_prediction_)]
            rmse = float(np.sqrt(np.mean(errors**2))) if len(errors) else np.inf
            self.trials_.append({**_settings(forest), "oob_rmse": rmse if len(errors) else None})
            if best is None or rmse < best:
                best, self.forest_ = rmse, forest.set_params(n_jobs=None)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self.forest_.predict(X)


def _listed(setting: Any) -> list[Any]:
    return list(setting) if isinstance(setting, list | tuple) else [setting]


def _settings(forest: Forest) -> dict[str, Any]:
    names = ("max_features", "min_samples_leaf", "min_samples_split")
    return {"trees": forest.n_estimators} | {name: getattr(forest, name) for name in names}
