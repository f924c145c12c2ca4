"""What the forest-based selectors share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from standmap.models.forest.parameters import check_jobs, whole_number
from standmap.models.forest.training import Table

# With fewer, too many rows are never left out for errors to be compared.
FEWEST_TREES = 10


class ForestSelector(SelectorMixin, BaseEstimator):
    """A selector that judges features by out-of-bag error. `fit` sets `support_`, a mask of those kept."""

    trees: int
    n_jobs: int | None
    support_: np.ndarray

    def _table(self, X: Any, y: Any, groups: Any) -> Table:
        whole_number("trees", self.trees, least=FEWEST_TREES)
        check_jobs(self.n_jobs)
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True, ensure_min_samples=2)
        return Table(X, y, groups)

    def _keep(self, subset: Any) -> None:
        self.support_ = np.isin(np.arange(self.n_features_in_), subset)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
