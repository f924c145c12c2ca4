"""Recursive elimination by the weights of a support vector regression, as in the Gaofeng paper."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.svm import LinearSVR

from standmap.models.parameters import whole_number
from standmap.selection.base import Selector, standardise

# Above this many features, a tenth of the excess goes at each step.
ONE_BY_ONE = 128


class SupportVectorElimination(Selector):
    """Drop the feature with the smallest weight in a linear SVR and refit, until `features` are left.

    Use it for a set of fixed size where effects are near linear. Features and target are standardised, so `cost`
    (the SVR's C) and `epsilon` have no unit. Errors beyond `epsilon` count squared. `ranking_` is 1 for the
    strongest feature, and highest for the first dropped.

    >>> X = np.random.default_rng(0).random((100, 8))
    >>> SupportVectorElimination(2).fit(X, X[:, 1] - X[:, 4]).get_support(indices=True).tolist()
    [1, 4]
    """

    def __init__(self, features: int = 12, *, cost: float = 1.0, epsilon: float = 0.1) -> None:
        self.features = features
        self.cost = cost
        self.epsilon = epsilon

    def fit(self, X: Any, y: Any) -> Self:
        wanted = whole_number("features", self.features, least=1)
        X, y = map(standardise, self._numbers(X, y))
        # The primal solver draws no random numbers, which liblinear shares between threads.
        machine = LinearSVR(
            C=self.cost, epsilon=self.epsilon, loss="squared_epsilon_insensitive", dual=False, random_state=0
        )
        order, left = np.arange(X.shape[1]), X.shape[1]
        while True:
            weights = machine.fit(X[:, order[:left]], y).coef_
            order[:left] = order[:left][np.argsort(-np.abs(weights), kind="stable")]
            if left <= wanted:
                break
            left = max(wanted, left - 1 - max(0, left - ONE_BY_ONE) // 10)
        self.ranking_ = np.argsort(order) + 1
        self._keep(order[:left])
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {"ranking": [labels[column] for column in np.argsort(self.ranking_)]}
