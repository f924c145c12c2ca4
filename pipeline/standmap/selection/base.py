"""What the selectors share.

Every selector has `get_support()`, the input columns that it needs, and `findings(labels)`, what it found on the
way as JSON values. One that makes components also has `projection_`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from standmap.models.forest.training import Table
from standmap.models.parameters import check_jobs, whole_number

# With fewer, too many rows are never left out for errors to be compared.
FEWEST_TREES = 10


class Selector(SelectorMixin, BaseEstimator):
    """Keeps some of the features, and always at least one. `fit` sets `support_`, a mask of those kept."""

    support_: np.ndarray

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        """What the fit found, as JSON values. `labels` names the input columns."""
        return {}

    def _numbers(self, X: Any, y: Any, dtype: Any = np.float64) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, dtype=dtype, y_numeric=True, ensure_min_samples=2)
        return X, y.astype(np.float64)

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


class ForestSelector(Selector):
    """A selector that judges features by out-of-bag error."""

    trees: int
    n_jobs: int | None

    def _table(self, X: Any, y: Any, groups: Any) -> Table:
        whole_number("trees", self.trees, least=FEWEST_TREES)
        check_jobs(self.n_jobs)
        return Table(*self._numbers(X, y, np.float32), groups)


class Projector(TransformerMixin, BaseEstimator):
    """Gives `(X[:, support_] - centre) @ weights`, from `projection_`; or those columns, where that is None."""

    support_: np.ndarray
    projection_: dict[str, np.ndarray] | None
    component_names_: list[str]

    def get_support(self, indices: bool = False) -> np.ndarray:
        """The input columns that are needed, as a mask or as their numbers."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        kept = validate_data(self, X, dtype=np.float64, reset=False)[:, self.support_]
        if self.projection_ is None:
            return np.asarray(kept)
        return np.asarray((kept - self.projection_["centre"]) @ self.projection_["weights"])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        kept = SelectorMixin.get_feature_names_out(self, input_features)
        return np.asarray(kept if self.projection_ is None else self.component_names_, dtype=object)


def fit_inner(selector: Any, X: np.ndarray, y: Any, groups: Any, **parameters: Any) -> Any:
    """Fit a selector inside another, with those of the outer one's parameters that are set and that it takes."""
    takes = selector.get_params(deep=False)
    selector.set_params(
        **{name: value for name, value in parameters.items() if name in takes and value is not None}
    )
    return selector.fit(X, y, **({"groups": groups} if has_fit_parameter(selector, "groups") else {}))


def standardise(values: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and variance 1. A constant one is all 0."""
    centred = values - values.mean(axis=0)
    return np.divide(
        centred, values.std(axis=0), out=np.zeros_like(centred), where=np.ptp(values, axis=0) > 0
    )


def correlations(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Pearson's r of each column with y; 0 where either is constant."""
    return np.asarray(np.clip(standardise(X).T @ standardise(y) / len(y), -1, 1))


def by_label(labels: Sequence[str], values: np.ndarray, where: Any = None) -> dict[str, float]:
    """Each column's value by name, the largest in size first."""
    order = np.argsort(-np.abs(values), kind="stable")
    return {labels[column]: float(values[column]) for column in order if where is None or where[column]}
