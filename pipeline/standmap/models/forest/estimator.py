"""The forest as a scikit-learn estimator."""

import operator
import threading
from numbers import Integral
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from standmap.models.forest.importance import KINDS, error_curve, importance
from standmap.models.forest.prediction import Plan, link, make_plan, predict
from standmap.models.forest.training import Growth, Table, Trees, mean_errors
from standmap.models.parameters import (
    check_jobs,
    draw_seed,
    features_tried,
    one_of,
    row_count,
    whole_number,
)

# Plans are derived, so they live beside the forests and are neither saved nor sent to workers.
_PLANS: "WeakKeyDictionary[Forest, tuple[Trees, Plan]]" = WeakKeyDictionary()
_PLANS_LOCK = threading.Lock()


class Forest(RegressorMixin, BaseEstimator):
    """A random forest for regression, quick enough to refit thousands of times and to map a region.

    Use it in place of scikit-learn's `RandomForestRegressor`, or with `splitter="random", bootstrap=False`
    in place of `ExtraTreesRegressor`. Parameters mean what they mean there, except that
    `max_features="sqrt"` rounds to the nearest whole number. Features are compared as float32, and NaN is
    refused. Neither `n_jobs` nor the order of the rows changes a result.

    With `oob_score`, fitting sets `oob_prediction_` (NaN for a row that no tree left out) and `oob_score_`,
    its R2. `docs/forest.md` describes the other fitted attributes, which are the saved format.

    >>> X = np.random.default_rng(0).random((200, 3))
    >>> y = 10 * X[:, 1]
    >>> forest = Forest(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.9, int(forest.oob_importance(X, y).argmax())
    (True, 1)
    """

    def __init__(
        self,
        n_estimators: int = 500,
        max_features: int | float | str | None = 1 / 3,
        min_samples_split: int | float = 3,
        oob_score: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        min_samples_leaf: int | float = 1,
        splitter: str = "best",
        bootstrap: bool = True,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.min_samples_leaf = min_samples_leaf
        self.splitter = splitter
        self.bootstrap = bootstrap

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Grow the trees. With `groups`, such as clusters of plots, the bootstrap draws whole groups."""
        count = whole_number("n_estimators", self.n_estimators, least=1)
        oob = bool(one_of("oob_score", self.oob_score, (True, False)))
        check_jobs(self.n_jobs)
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        growth = Growth(
            seed=draw_seed(self.random_state),
            tried=features_tried(self.max_features, X.shape[1]),
            min_split=row_count("min_samples_split", self.min_samples_split, len(X), least=2),
            min_leaf=row_count("min_samples_leaf", self.min_samples_leaf, len(X), least=1),
            random_cuts=one_of("splitter", self.splitter, ("best", "random")) == "random",
            bootstrap=bool(one_of("bootstrap", self.bootstrap, (True, False))),
        )
        if oob and not growth.bootstrap:
            raise ValueError("oob_score needs bootstrap=True: without it no row is out of bag.")
        table = Table(X, y, groups)
        trees, errors = table.grow_forest(growth, range(X.shape[1]), count, oob=oob, n_jobs=self.n_jobs)
        self.tree_sizes_, self.node_features_, self.node_values_ = trees
        self.seed_ = growth.seed
        self.training_checksum_ = table.checksum()
        for stale in ("oob_prediction_", "oob_score_"):
            self.__dict__.pop(stale, None)
        if oob:
            predicted = table.y + mean_errors(errors)
            seen = ~np.isnan(predicted)
            self.oob_prediction_ = predicted[np.argsort(table.order)]
            self.oob_score_ = float(r2_score(table.y[seen], predicted[seen])) if seen.sum() > 1 else np.nan
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The mean of the trees for each row. Several threads may call this at once."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        with _PLANS_LOCK:
            trees = self._trees()
            if self not in _PLANS or not all(map(operator.is_, _PLANS[self][0], trees)):
                self.check_arrays()
                _PLANS[self] = trees, make_plan(trees, self.n_features_in_)
            plan = _PLANS[self][1]
        return predict(plan, X, self.n_jobs)

    def oob_curve(self, X: Any, y: Any, groups: Any = None) -> np.ndarray:
        """The out-of-bag MSE of the first 1, 2, ... trees, to see whether there are enough.

        Pass what `fit` was given.
        """
        return error_curve(self._training_table(X, y, groups), self._trees(), self.seed_)

    def oob_importance(self, X: Any, y: Any, groups: Any = None, *, kind: str = "scaled") -> np.ndarray:
        """How much each tree's out-of-bag MSE rises when a feature is shuffled. Pass what `fit` was given.

        `kind` is "scaled", the mean rise over its standard error (R's %IncMSE, a z-score despite its name);
        "raw", the mean rise in squared units of the target; or "percent", the mean of each tree's rise as a
        percentage of its own MSE.
        """
        one_of("kind", kind, KINDS)
        table = self._training_table(X, y, groups)
        return importance(table, self._trees(), self.seed_, kind=kind, n_jobs=self.n_jobs)

    def check_arrays(self) -> None:
        """Raise ValueError unless the fitted attributes describe whole trees. Call it after loading them."""
        layout = {"tree_sizes_": np.int64, "node_features_": np.int32, "node_values_": np.float64}
        for name, dtype in layout.items():
            array = getattr(self, name, None)
            if not isinstance(array, np.ndarray) or array.dtype != dtype or array.ndim != 1 or not array.size:
                raise ValueError(f"The forest is damaged: {name} is not a list of {dtype.__name__} numbers.")
        sizes, features, values = trees = self._trees()
        columns = getattr(self, "n_features_in_", None)
        if not isinstance(columns, Integral) or not 0 < int(columns) < 2**31:
            raise ValueError("The forest is damaged: n_features_in_ is not a number of features.")
        if sizes.min() < 1 or not sum(sizes.tolist()) == len(features) == len(values) < 2**32:
            raise ValueError("The forest is damaged: tree_sizes_ does not match the number of nodes.")
        if features.min() < -1 or features.max() >= columns:
            raise ValueError("The forest is damaged: node_features_ names a feature that does not exist.")
        splits = features >= 0
        if not np.isfinite(values).all() or (np.abs(values[splits]) > np.finfo(np.float32).max).any():
            raise ValueError("The forest is damaged: node_values_ holds a number that is not finite.")
        roots, children = link(trees)
        counted = np.add.reduceat(splits, roots[:-1], dtype=np.int64)
        if (sizes != 2 * counted + 1).any() or (splits & (children <= np.arange(len(splits)))).any():
            raise ValueError("The forest is damaged: node_features_ does not describe whole trees.")

    def _trees(self) -> Trees:
        return Trees(self.tree_sizes_, self.node_features_, self.node_values_)

    def _training_table(self, X: Any, y: Any, groups: Any) -> Table:
        check_is_fitted(self)
        if not self.bootstrap:
            raise ValueError("Out-of-bag results need bootstrap=True: without it no row is out of bag.")
        self.check_arrays()
        X, y = validate_data(self, X, y, dtype=np.float32, y_numeric=True, reset=False)
        table = Table(X, y, groups)
        if table.checksum() != self.training_checksum_:
            raise ValueError(
                "Out-of-bag results need the same X, y and groups that the forest was fitted to."
            )
        return table
