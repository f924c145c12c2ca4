"""Screening by correlation with the target, and by collinearity, as in the Paiyashan and rice yield papers."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import betainc

from standmap.models.parameters import probability
from standmap.selection.base import Selector, by_label, correlations, standardise

# A feature with a higher VIF is a combination of the others, to within rounding.
DEPENDENT = 1e6


class PearsonFilter(Selector):
    """Keep the features whose correlation with the target is above `threshold` in size, with p below `significance`.

    Use it as a quick screen where effects are near linear. With `vif`, the feature with the highest variance
    inflation factor is then dropped until none is above it; of equals, the one less correlated with the target.
    If no feature passes, the best correlated is kept. `correlations_` holds every feature's r.

    >>> X = np.random.default_rng(0).random((100, 4))
    >>> X[:, 3] = X[:, 1] + 0.1 * X[:, 0]
    >>> PearsonFilter().fit(X, X[:, 1]).get_support(indices=True).tolist()
    [1, 3]
    >>> PearsonFilter(vif=10).fit(X, X[:, 1]).get_support(indices=True).tolist()
    [1]
    """

    def __init__(
        self, threshold: float = 0.5, *, significance: float = 0.01, vif: float | None = None
    ) -> None:
        self.threshold = threshold
        self.significance = significance
        self.vif = vif

    def fit(self, X: Any, y: Any) -> Self:
        threshold = probability("threshold", self.threshold)
        significance = probability("significance", self.significance)
        if self.vif is not None and not (isinstance(self.vif, Real) and self.vif >= 1):
            raise ValueError(f"vif must be a number of at least 1, or None, not {self.vif!r}.")
        X, y = self._numbers(X, y)
        self.correlations_ = correlations(X, y)
        strength = np.abs(self.correlations_)
        self.p_values_ = (
            betainc(len(y) / 2 - 1, 0.5, 1 - strength**2) if len(y) > 2 else np.ones_like(strength)
        )
        self.passed_ = (strength > threshold) & (self.p_values_ <= significance)
        kept = np.flatnonzero(self.passed_) if self.passed_.any() else strength.argmax(keepdims=True)
        if self.vif is not None:
            kept = kept[np.argsort(strength[kept], kind="stable")]
            kept = kept[_independent(standardise(X[:, kept]), self.vif)]
        self._keep(kept)
        return self

    def findings(self, labels: Sequence[str]) -> dict[str, Any]:
        return {
            "passed": int(self.passed_.sum()),
            "correlation": by_label(labels, self.correlations_, self.passed_ | self.support_),
        }


def _independent(standard: np.ndarray, limit: float) -> list[int]:
    """The columns left when none has a VIF above the limit. Of equals, the first goes."""
    left = list(range(standard.shape[1]))
    # The ridge lets a singular matrix be inverted, and is too small to move a VIF near any useful limit.
    between = standard.T @ standard / len(standard) + 1e-10 * np.eye(len(left))
    while len(left) > 1:
        inflation = np.minimum(np.linalg.inv(between[np.ix_(left, left)]).diagonal(), DEPENDENT)
        if inflation.max() <= limit:
            break
        del left[int(np.argmax(inflation >= inflation.max() * (1 - 1e-6)))]
    return left
